#include "plan/index/survey.h"

#define COSTLY_INSTRUCTIONS 14
/* The cells that share what does not vary within a thread's vector, or within its part of a row. */
#define VECTOR_CELLS 8
#define ROW_CELLS 16

typedef struct {
  const FbValue *value;
  FbCoordinates c;
} Visit;

typedef struct {
  FbSection *section;
  FbIndexPool *pool;
  FbCoordinates space, *places;
  int fastest_axis;
  GHashTable *visits;
  int *accesses; /* for each input value, one more than its place among the section's */
  guint n_variables;
} Survey;

static gboolean
varies_along (const Survey *s, const FbCoordinates *c, int rank, guint space_axes)
{
  for (int own = 0; own < rank; own++)
    for (int axis = 0; axis < s->section->anchor->type.rank; axis++)
      if (space_axes >> axis & 1 && fb_index_depends_on (c->at[own], s->space.at[axis]))
        return TRUE;
  return FALSE;
}

static const FbIndex *
unknown (Survey *s, gint64 extent)
{
  char name[16];

  g_snprintf (name, sizeof name, "u%u", s->n_variables++);
  return fb_index_variable (s->pool, name, extent);
}

static void
add_access (Survey *s, const FbType *type, const FbCoordinates *c)
{
  const FbIndex *offset = fb_coordinates_offset (c, type);
  FbAccess access = { (int)fb_dtype_bytes (type->dtype, 1) };

  for (int axis = 0; axis < s->section->anchor->type.rank; axis++)
    access.strides[axis] = fabs (fb_index_slope (offset, s->space.at[axis]));
  g_array_append_val (s->section->accesses, access);
}

static void
count_bytes (FbAccess *access, const FbType *type, double cells)
{
  access->bytes =
    MIN (access->bytes + cells * access->cell_bytes,
         (double)MIN (fb_type_count (type) * access->cell_bytes, fb_type_span (type)));
}

static void
load (Survey *s, const FbValue *input, const FbCoordinates *c, double times)
{
  int *place = &s->accesses[input->id];

  if (!*place) {
    add_access (s, &input->type, c);
    *place = (int)s->section->accesses->len;
  }
  count_bytes (&g_array_index (s->section->accesses, FbAccess, *place - 1), &input->type, times);
}

static gboolean visit (Survey *s, const FbValue *value, const FbCoordinates *c, double times);

static gboolean
visit_operands (Survey *s, const FbPrim *prim, const FbType *type, const FbCoordinates *c,
                double times)
{
  for (int slot = 0; slot < prim->n_operands; slot++) {
    const FbValue *x = prim->operands[slot];
    FbCoordinates own = x ? fb_coordinates_align (c, type, &x->type) : *c;

    if (x && !visit (s, x, &own, times))
      return FALSE;
  }
  return TRUE;
}

/* Whether the rows of @prim are the section's, and the cell @c of its output lies in our own. */
static gboolean
is_own_row (const Survey *s, const FbPrim *prim, const FbCoordinates *c)
{
  const FbType *x = &prim->operands[0]->type;
  FbCoordinates across = s->places[prim->operands[0]->id];
  gint64 length = 1;

  if (!across.at[0] || fb_type_count (x) != fb_type_count (&s->section->anchor->type))
    return FALSE;
  for (int axis = 0; axis < x->rank; axis++)
    if (prim->params.row.axes >> axis & 1) {
      length *= x->shape[axis];
      across.at[axis] = fb_index_constant (s->pool, 0);
    } else if (across.at[axis] != c->at[axis]) {
      return FALSE;
    }
  return s->section->row_axes && length == fb_section_row_length (s->section)
         && !varies_along (s, &across, x->rank, s->section->row_axes);
}

static gboolean
visit_row (Survey *s, const FbValue *value, const FbCoordinates *c, double times)
{
  FbPrim *prim = value->prim;
  const FbValue *x = prim->operands[0];
  double cells = (double)fb_type_count (&x->type);

  if (!is_own_row (s, prim, c))
    return FALSE;
  if (!g_ptr_array_find (s->section->rows, prim, NULL)) {
    if (!visit_operands (s, prim, &x->type, &s->places[x->id], cells))
      return FALSE;
    g_ptr_array_add (s->section->rows, prim);
    s->section->work += 2 * cells;
  }
  return prim->kind == FB_PRIM_REDUCE || value != prim->outputs[0]
         || visit_operands (s, prim, &x->type, c, times);
}

static gboolean
visit_concat (Survey *s, const FbPrim *prim, const FbCoordinates *c, double times)
{
  int axis = prim->params.axis;
  const FbIndex *at = c->at[axis];
  gint64 start = 0;

  for (int slot = 0; slot < prim->n_operands; slot++) {
    const FbValue *x = prim->operands[slot];
    FbCoordinates own = *c;

    if (at->high >= start && at->low < start + x->type.shape[axis]) {
      own.at[axis] = fb_index_scale (at, 1, -start);
      if (!visit (s, x, &own, times))
        return FALSE;
    }
    start += x->type.shape[axis];
  }
  return TRUE;
}

/* One unknown tap stands for all of a window's. */
static gboolean
visit_window (Survey *s, const FbPrim *prim, const FbCoordinates *c, double times)
{
  const FbValue *x = prim->operands[0];
  const FbStencil *window = fb_prim_window (prim);
  FbCoordinates own = *c, filter = { { c->at[1], fb_index_constant (s->pool, 0) } };
  gint64 taps = 1;

  for (int axis = 2; axis < x->type.rank; axis++) {
    FbSampling sampling = { 0, 1, 1 };
    gint64 size;

    if (prim->kind == FB_PRIM_INTERPOLATE) {
      sampling = fb_prim_sampling (prim, axis - 2);
      size = prim->params.interpolate.mode == FB_SAMPLE_LINEAR ? 2 : 1;
    } else {
      sampling.step = window->stride[axis - 2];
      size = window->size[axis - 2];
    }
    filter.at[axis] = unknown (s, MAX (size, 2));
    own.at[axis] =
      fb_index_add (fb_index_divide (fb_index_scale (c->at[axis], sampling.step, 0), sampling.unit),
                    1, filter.at[axis]);
    taps *= size;
  }
  times *= (double)taps;
  s->section->taps = MAX (s->section->taps, taps);
  s->section->work += times;
  if (prim->kind != FB_PRIM_CONV)
    return visit (s, x, &own, times);
  own.at[1] = fb_index_divide (c->at[1], prim->outputs[0]->type.shape[1] / x->type.shape[1]);
  return visit (s, x, &own, times) && visit (s, prim->operands[1], &filter, times);
}

static gboolean
visit_gather (Survey *s, const FbPrim *prim, const FbCoordinates *c, double times)
{
  const FbIndex *index = unknown (s, prim->operands[0]->type.shape[prim->params.axis]);
  FbCoordinates of_indices = fb_coordinates_of_indices (prim, c),
                of_x = fb_coordinates_of_gathered (prim, c, index);

  return visit (s, prim->operands[1], &of_indices, times)
         && visit (s, prim->operands[0], &of_x, times);
}

static void
count_work (Survey *s, const FbValue *value, const FbCoordinates *c, double times)
{
  const FbPrim *prim = value->prim;
  guint row_axes = s->section->row_axes;
  gboolean is_costly =
    prim->kind == FB_PRIM_POINTWISE && !fb_function_is_cheap (prim->params.pointwise.fn);

  if (row_axes && !varies_along (s, c, value->type.rank, row_axes))
    times /= (double)MIN (fb_section_row_length (s->section), ROW_CELLS);
  else if (!varies_along (s, c, value->type.rank, 1U << s->fastest_axis))
    times /= VECTOR_CELLS;
  if (prim->kind != FB_PRIM_VIEW && prim->kind != FB_PRIM_CONSTANT)
    s->section->work += times * (is_costly ? COSTLY_INSTRUCTIONS : 1);
}

/* The kernel as a whole needs the cell @c of @value so many @times. */
static gboolean
visit (Survey *s, const FbValue *value, const FbCoordinates *c, double times)
{
  const FbPrim *prim = value->prim;
  Visit key = { value, fb_coordinates_align (c, &value->type, &value->type) };
  FbCoordinates own;

  if (!g_hash_table_add (s->visits, g_bytes_new (&key, sizeof key)))
    return TRUE;
  c = &key.c;
  count_work (s, value, c, times);
  switch (prim->kind) {
  case FB_PRIM_INPUT:
    load (s, value, c, times);
    return TRUE;
  case FB_PRIM_CONSTANT:
  case FB_PRIM_INDEX:
    return TRUE;
  case FB_PRIM_VIEW:
    own = fb_coordinates_of_source (prim, c);
    return visit (s, prim->operands[0], &own, times);
  case FB_PRIM_POINTWISE:
    return visit_operands (s, prim, &value->type, c, times);
  case FB_PRIM_REDUCE:
  case FB_PRIM_SOFTMAX:
  case FB_PRIM_NORM:
    return visit_row (s, value, c, times);
  case FB_PRIM_CONV:
  case FB_PRIM_POOL:
  case FB_PRIM_INTERPOLATE:
    return visit_window (s, prim, c, times);
  case FB_PRIM_CONCAT:
    return visit_concat (s, prim, c, times);
  case FB_PRIM_GATHER:
  case FB_PRIM_GATHER_ELEMENTS:
    return visit_gather (s, prim, c, times);
  case FB_PRIM_MATMUL:
  case FB_PRIM_GROUPED_MATMUL:
  case FB_PRIM_CONV_TRANSPOSE:
  case FB_PRIM_ATTENTION:
  case FB_PRIM_SCATTER:
  case FB_PRIM_SORT:
  case FB_PRIM_SCAN:
  case FB_PRIM_BITCAST:
  case FB_PRIM_ROUTING:
  case FB_PRIM_ATTENTION_BACKWARD:
  case FB_PRIM_CONV_WEIGHTS:
  case FB_PRIM_GROUPED_WEIGHTS:
  case FB_PRIM_NORM_TRAINING:
  case FB_PRIM_NORM_BACKWARD:
  case FB_PRIM_POOL_BACKWARD:
    break;
  }
  return FALSE;
}

static int
by_id (gconstpointer a, gconstpointer b)
{
  return (int)(*(FbPrim *const *)a)->id - (int)(*(FbPrim *const *)b)->id;
}

static gboolean
visit_results (Survey *s)
{
  FbSection *section = s->section;
  double cells = (double)fb_type_count (&section->anchor->type);

  for (FB_IN (guint, result, section->results)) {
    const FbValue *value = fb_program_result (section->program, *result);

    if (!s->places[value->id].at[0])
      return FALSE;
    add_access (s, &value->type, &s->places[value->id]);
    count_bytes (&g_array_index (section->accesses, FbAccess, section->accesses->len - 1),
                 &value->type, cells);
  }
  for (FB_IN (guint, result, section->results)) {
    const FbValue *value = fb_program_result (section->program, *result);

    if (!visit (s, value, &s->places[value->id], cells))
      return FALSE;
  }
  g_ptr_array_sort (section->rows, by_id);
  return TRUE;
}

gboolean
fb_section_survey (FbSection *section)
{
  const FbType *space = &section->anchor->type;
  g_autoptr (FbIndexPool) pool = fb_index_pool_new ();
  g_autoptr (GHashTable) visits =
    g_hash_table_new_full (g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
  g_autofree int *accesses = g_new0 (int, section->program->values->len);
  g_autofree FbCoordinates *places = NULL;
  Survey s = { section, pool, .visits = visits, .accesses = accesses };

  for (int axis = 0; axis < space->rank; axis++) {
    s.space.at[axis] = unknown (&s, space->shape[axis]);
    if (space->shape[s.fastest_axis] == 1
        || (space->shape[axis] > 1 && space->strides[axis] < space->strides[s.fastest_axis]))
      s.fastest_axis = axis;
  }
  s.places = places = fb_section_place (section, &s.space);
  g_ptr_array_set_size (section->rows, 0);
  g_array_set_size (section->accesses, 0);
  section->work = 0;
  section->taps = 1;
  return visit_results (&s);
}
