/* Chooses schedules for generated kernels, and runs them. */
#include "gpu/generate/generate.h"

#include "gpu/generate/emit.h"
#include "gpu/generate/schedule.h"
#include "gpu/runtime/compiler.h"
#include "plan/axes.h"

/* A kernel's parameters may take 4 KiB. */
#define MAX_POINTERS 480
/* Cells of a row that one thread can keep without spilling registers. */
#define MAX_RESIDENT_CELLS 64

typedef struct {
  FbCandidate candidate;
  FbSchedule schedule;
  CUmodule module;
  CUfunction kernel;
} Generated;

/* Picks need the axes as they are; anything else runs over as few as it can. */
static FbProgram *
simplify (const FbProgram *program, const FbPrim **pick)
{
  FbAxisMap map;

  *pick = NULL;
  FB_EACH (FbPrim, prim, program->prims)
    if (!fb_prim_is_source (prim) && !fb_prim_is_map (prim) && !fb_prim_is_row (prim))
      *pick = prim;
  if (*pick)
    return NULL;
  map = fb_axis_map_collapse (program);
  return fb_program_remap (program, &map);
}

static char *
generated_source (FbCandidate *candidate)
{
  const FbPrim *pick;
  g_autoptr (FbProgram) simple = simplify (candidate->program, &pick);

  return fb_schedule_emit (&((Generated *)candidate)->schedule,
                           simple ? simple : candidate->program);
}

static gboolean
generated_build (FbCandidate *candidate, GError **error)
{
  Generated *self = (Generated *)candidate;
  const FbSchedule *s = &self->schedule;
  g_autofree char *source = generated_source (candidate);

  if (s->splits > 1)
    candidate->workspace = fb_count_passes (candidate->program) * s->rows * s->splits * s->width
                           * (gint64)sizeof (double);
  self->kernel = fb_gpu_kernel (candidate->gpu, source, "fused", &self->module, error);
  return self->kernel != NULL;
}

static gboolean
generated_launch (FbCandidate *candidate, const FbLaunch *launch, GError **error)
{
  Generated *self = (Generated *)candidate;
  const FbSchedule *s = &self->schedule;
  guint n_inputs = candidate->program->inputs->len;
  int last = s->splits > 1 ? fb_count_passes (candidate->program) : 0;
  gint64 blocks = fb_ceil_div (s->rows, s->threads / s->lanes * s->repeats);
  CUdeviceptr args[MAX_POINTERS + 1] = { 0 }, partials = launch->workspace;

  for (guint i = 0; i < n_inputs; i++)
    args[i] = launch->inputs[i];
  memcpy (args + MAX (n_inputs, 1), launch->results,
          candidate->program->results->len * sizeof *args);
  for (int phase = 0; phase <= last; phase++)
    if (!FB_CUDA (cuLaunchKernel (self->kernel, blocks, s->splits, 1, s->threads, 1, 1, 0,
                                  launch->stream, (void *[]){ args, &partials, &phase }, NULL),
                  error))
      return FALSE;
  return TRUE;
}

static void
generated_unbuild (FbCandidate *candidate)
{
  g_clear_pointer (&((Generated *)candidate)->module, fb_module_free);
}

static const FbCandidateClass generated_class = {
  .by = "kernel",
  .build = generated_build,
  .launch = generated_launch,
  .unbuild = generated_unbuild,
  .source = generated_source,
};

typedef struct {
  FbGpu *gpu;
  const FbProgram *program, *simple;
  GPtrArray *candidates;
} Proposal;

static void
add (Proposal *p, const FbSchedule *s, const char *style)
{
  g_autoptr (GString) id = g_string_new (NULL);
  Generated *self;

  g_string_printf (id, "%s %dx%" G_GINT64_FORMAT "x%d", style, s->threads, s->items * s->repeats,
                   s->width);
  if (s->lanes > 1)
    g_string_append_printf (id, ", %d per row", s->lanes * s->splits);
  FB_EACH (FbCandidate, other, p->candidates)
    if (g_str_equal (other->id, id->str))
      return;
  self = fb_candidate_add (p->candidates, &generated_class, sizeof *self, p->gpu, p->program, "%s",
                           id->str);
  self->schedule = *s;
  json_object_set_int_member (self->candidate.knobs, "threads", s->threads);
  json_object_set_int_member (self->candidate.knobs, "vector", s->width);
  json_object_set_int_member (self->candidate.knobs, "threads_per_row", s->lanes);
  json_object_set_int_member (self->candidate.knobs, "blocks_per_row", s->splits);
  json_object_set_int_member (self->candidate.knobs, "vectors_per_thread", s->items * s->repeats);
}

static void
count_vectors (FbSchedule *s)
{
  s->rows = s->columns = 1;
  for (int axis = 0; axis < s->space.rank; axis++)
    *(s->row_axes >> axis & 1 ? &s->columns : &s->rows) *= fb_schedule_extent (s, axis);
}

static int
allowed_width (const FbProgram *program, int axis, int width)
{
  FB_EACH (FbPrim, prim, program->prims)
    width = fb_pick_width (prim, axis, width);
  return width;
}

/* Vectors of at most @width neighbouring cells. */
static void
set_width (FbSchedule *s, const FbProgram *program, int width)
{
  while (width > 1 && s->space.shape[s->vector_axis] % width)
    width /= 2;
  s->width = allowed_width (program, s->vector_axis, width);
  s->lane_step = 1;
  count_vectors (s);
}

static int
fastest_axis (const FbType *type)
{
  int order[FB_MAX_RANK], i = type->rank - 1;

  fb_type_axis_order (type, order);
  while (i > 0 && type->shape[order[i]] == 1)
    i--;
  return order[i];
}

static void
propose_interleaved (Proposal *p, FbSchedule s)
{
  FB_EACH (FbPrim, prim, p->simple->prims)
    if (prim->kind == FB_PRIM_CONCAT)
      return;
  for (s.width = 4; s.width <= 8; s.width *= 2) {
    s.lane_step = s.space.shape[s.vector_axis] / s.width;
    if (s.lane_step < 8 || allowed_width (p->simple, s.vector_axis, s.width) < s.width)
      return;
    count_vectors (&s);
    add (p, &s, "interleaved");
  }
}

static void
propose_maps (Proposal *p, FbSchedule s, gboolean has_pick)
{
  /* Enough bytes in flight to fill the memory's pipeline, while there are blocks to go round. */
  gboolean is_large = s.rows > 2048LL * p->gpu->multiprocessors;
  int repeats = !is_large || has_pick ? 1 : s.width > 2 ? 2 : 8;

  if (is_large && s.width <= 2)
    propose_interleaved (p, s);
  s.repeats = repeats;
  add (p, &s, "map");
  for (int i = 0; is_large && i < 2; i++) {
    s.repeats = i ? 2 * repeats : MAX (repeats / 2, 1);
    s.threads = i ? 256 : 128;
    add (p, &s, "map");
  }
  if (is_large && has_pick) {
    s.repeats = 4;
    add (p, &s, "map");
  }

  /* Where an input lies the other way, neighbouring threads follow it, and each stores whole
   * sectors. */
  FB_EACH (FbValue, input, p->simple->inputs)
    if (!has_pick && fb_type_same_shape (&input->type, &s.space)
        && fastest_axis (&input->type) != s.vector_axis) {
      fb_type_axis_order (&input->type, s.order);
      s.repeats = 1;
      set_width (&s, p->simple, 16);
      add (p, &s, "transpose");
      break;
    }
}

static int
power_of_two_from (gint64 n, int most)
{
  int power = 1;

  while (power < n && power < most)
    power *= 2;
  return power;
}

static void
propose_rows (Proposal *p, FbSchedule s)
{
  /* The first gives the time after an edit, and compiling takes longer with each cell and step. */
  gboolean is_long = p->program->prims->len - p->program->inputs->len > 1;
  const int cells_per_thread[] = { is_long ? 8 : 16, 32, is_long ? 16 : 8 };
  gint64 enough_threads = 1024LL * p->gpu->multiprocessors;

  for (gsize i = 0; i < G_N_ELEMENTS (cells_per_thread); i++) {
    gint64 lanes = fb_ceil_div (s.columns, MAX (cells_per_thread[i] / s.width, 1));

    if (s.is_strided)
      s.lanes = power_of_two_from (
        MIN (fb_ceil_div (s.columns, 8), fb_ceil_div (enough_threads << i, s.rows)),
        s.rows < 8 ? 64 : 32);
    else
      s.lanes =
        lanes > 32 ? (int)MIN (fb_round_up (lanes, 32), 1024) : power_of_two_from (lanes, 32);
    s.threads = (int)fb_round_up (s.is_strided ? 256 : 128, s.lanes);
    s.items = fb_ceil_div (s.columns, s.lanes);
    s.splits = 1;
    s.is_resident =
      s.items * s.width <= (s.lanes > 512 ? MAX_RESIDENT_CELLS / 2 : MAX_RESIDENT_CELLS);
    if (!s.is_resident) {
      s.lanes = MIN (s.lanes, 256 << i % 2);
      s.threads = MAX (s.lanes, 256);
      s.splits = (int)CLAMP (MIN (2 * enough_threads / (s.rows * s.lanes), s.columns / s.lanes / 8),
                             1, 1024);
      s.items = fb_ceil_div (s.columns, (gint64)s.lanes * s.splits);
    }
    s.unrolled = i == 0 && s.width > 2 ? 1 : 4;
    add (p, &s, s.is_resident ? "row" : s.unrolled > 1 ? "long row" : "rolled long row");
  }
}

void
fb_propose_generated (FbGpu *gpu, const FbProgram *program, GPtrArray *candidates)
{
  const FbPrim *pick;
  g_autoptr (FbProgram) simple = NULL;
  Proposal p = { gpu, program, program, candidates };
  FbSchedule s = {
    .threads = 256, .lanes = 1, .items = 1, .unrolled = 4, .splits = 1, .repeats = 1
  };
  int narrowest = 8;

  FB_EACH (FbPrim, prim, program->prims)
    if (!fb_prim_is_source (prim) && !fb_prim_is_map (prim) && !fb_prim_is_row (prim)
        && !fb_prim_is_pick (prim))
      return;
  if (program->inputs->len + program->results->len > MAX_POINTERS)
    return;

  simple = simplify (program, &pick);
  p.simple = simple ? simple : program;
  s.space = simple ? fb_program_space (simple) : fb_prim_output (pick)->type;
  FB_EACH (FbValue, value, p.simple->values) {
    if (fb_prim_is_row (value->prim))
      s.row_axes = value->prim->params.row.axes;
    if ((value->is_result || value->prim->kind == FB_PRIM_INPUT)
        && fb_type_same_shape (&value->type, &s.space))
      narrowest = MIN (narrowest, fb_dtype_size (value->type.dtype));
  }
  if (pick)
    narrowest = MIN (narrowest, fb_dtype_size (pick->operands[0]->type.dtype));
  fb_type_axis_order (&s.space, s.order);
  s.vector_axis = fastest_axis (&s.space);
  s.is_strided = !(s.row_axes >> s.vector_axis & 1);
  set_width (&s, p.simple, MIN (16 / narrowest, 8));

  if (fb_count_passes (program))
    propose_rows (&p, s);
  else
    propose_maps (&p, s, pick != NULL);
}
