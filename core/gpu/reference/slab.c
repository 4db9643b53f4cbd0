#include "gpu/reference/slab.h"

/* In place of an operand's axis: all of the operand is read, or the primitive cannot be cut. */
enum { WHOLE = -1, UNCUT = -2 };

typedef struct {
  guint input;
  gint64 offset,
    step; /* in elements: of the slab at position 0, and from each position to the next */
} Source;

typedef struct {
  const FbProgram *whole;
  gint64 count;
  FbSlab *slab;
  FbValue **copies; /* by the whole value's id, and then by axis from WHOLE on */
} Cutter;

static int
broadcast_axis (const FbType *x, const FbType *y, int axis)
{
  int own = axis - (y->rank - x->rank);

  return own < 0 || x->shape[own] == 1 ? WHOLE : x->shape[own] == y->shape[axis] ? own : UNCUT;
}

static int
product_axis (const FbPrim *prim, int slot, const FbType *y, int axis)
{
  if (prim->kind == FB_PRIM_MATMUL) {
    if (axis < y->rank - 2)
      return broadcast_axis (&prim->operands[slot]->type, y, axis);
    /* An override counts rows and columns from the first. */
    return slot > 1 ? UNCUT : slot == axis - (y->rank - 2) ? axis : WHOLE;
  }
  if (prim->kind == FB_PRIM_GROUPED_MATMUL)
    return axis == 0 ? UNCUT : slot == 1 ? 2 : WHOLE;
  if (prim->kind != FB_PRIM_CONV && prim->kind != FB_PRIM_CONV_TRANSPOSE)
    return UNCUT;
  if (axis == 0)
    return slot == 0 ? 0 : WHOLE;
  if (axis > 1 || prim->params.conv.groups > 1)
    return UNCUT;
  return slot == 0 ? WHOLE : prim->kind == FB_PRIM_CONV ? 0 : 1;
}

/* For those that work along one axis, and treat each line of it by itself. */
static int
line_axis (const FbPrim *prim, int slot, const FbType *y, int axis)
{
  int own = broadcast_axis (&prim->operands[slot]->type, y, axis);
  gboolean repeats = prim->kind == FB_PRIM_SCATTER && slot == 1;

  return axis == prim->params.axis || (own == WHOLE && !repeats) ? UNCUT : own;
}

static int
pick_axis (const FbPrim *prim, int slot, const FbType *y, int axis)
{
  int along = prim->params.axis;

  if (prim->kind == FB_PRIM_POOL || prim->kind == FB_PRIM_INTERPOLATE)
    return axis < 2 ? axis : UNCUT;
  if (prim->kind == FB_PRIM_CONCAT || prim->kind == FB_PRIM_GATHER_ELEMENTS)
    return line_axis (prim, slot, y, axis);
  if (prim->kind != FB_PRIM_GATHER)
    return UNCUT;

  int n_indices = prim->operands[1]->type.rank;
  if (axis >= along && axis < along + n_indices)
    return slot == 1 ? axis - along : WHOLE;
  return slot == 1 ? WHOLE : axis < along ? axis : axis - n_indices + 1;
}

/* The band depends on a query's position, and any attention can be cut along the values' depth. */
static int
attention_axis (const FbPrim *prim, int slot, const FbType *y, int axis)
{
  gboolean is_paged =
    prim->operands[FB_ATTENTION_PAGES_K] && (slot == FB_ATTENTION_KT || slot == FB_ATTENTION_V);

  if (axis >= 2)
    return axis == 2 ? UNCUT : slot == FB_ATTENTION_V ? 3 : WHOLE;
  return axis == 0 && is_paged ? WHOLE : broadcast_axis (&prim->operands[slot]->type, y, axis);
}

/* The axis of an operand whose range alone is read for a range of @y along @axis. */
static int
operand_axis (const FbPrim *prim, int slot, const FbType *y, int axis)
{
  const FbType *x = &prim->operands[slot]->type;

  switch (fb_prim_traits (prim->kind)->family) {
  case FB_FAMILY_MAP:
    return prim->kind == FB_PRIM_POINTWISE ? broadcast_axis (x, y, axis) : UNCUT;
  case FB_FAMILY_ROW:
    return prim->params.row.axes >> axis & 1 ? UNCUT : broadcast_axis (x, y, axis);
  case FB_FAMILY_PRODUCT:
    return product_axis (prim, slot, y, axis);
  case FB_FAMILY_PICK:
    return pick_axis (prim, slot, y, axis);
  case FB_FAMILY_OWN:
    if (prim->kind == FB_PRIM_SCATTER || prim->kind == FB_PRIM_SORT || prim->kind == FB_PRIM_SCAN)
      return line_axis (prim, slot, y, axis);
    if (prim->kind == FB_PRIM_GROUPED_WEIGHTS)
      return axis == 0 ? UNCUT : slot == axis - 1 ? slot : WHOLE;
    return prim->kind == FB_PRIM_ATTENTION ? attention_axis (prim, slot, y, axis) : UNCUT;
  case FB_FAMILY_VIEW:
    for (int own = 0; own < x->rank; own++)
      if (x->strides[own] == y->strides[axis] && x->shape[own] == y->shape[axis])
        return own;
    break;
  case FB_FAMILY_SOURCE:
  case FB_FAMILY_COMPOSITE:
    break;
  }
  return UNCUT;
}

/* Makes @view, a copy of a view into a dense value, fit that value's slab. There all that steps
 * over the whole axis has shrunk. FALSE if another axis of the view runs across that one. */
static gboolean
shrink_view (FbValue *view, const FbType *whole, int axis)
{
  gint64 stride = whole->strides[axis], old = stride * whole->shape[axis];
  gint64 new = stride * view->type.shape[axis], reach = view->offset % old;

  view->offset = view->offset / old * new + reach;
  for (int other = 0; other < whole->rank; other++) {
    gint64 step = whole->strides[other];

    if (other == axis || whole->shape[other] == 1)
      continue;
    if (step < 0)
      return FALSE;
    if (step % old == 0)
      view->type.strides[other] = step / old * new;
    else
      reach += step * (whole->shape[other] - 1);
  }
  return reach < stride;
}

static FbValue **
copy_of (Cutter *c, const FbValue *value, int axis)
{
  return &c->copies[value->id * (FB_MAX_RANK + 1) + axis - WHOLE];
}

/* Takes @operands. The outputs are absent. */
static FbPrim *
add_prim (Cutter *c, const FbPrim *model, FbValue **operands, int n_operands)
{
  FbPrim *prim = g_memdup2 (model, sizeof *model);

  prim->operands = operands;
  prim->n_operands = n_operands;
  prim->outputs = g_new0 (FbValue *, prim->n_outputs);
  g_ptr_array_add (c->slab->program.prims, prim);
  return prim;
}

static FbValue *
add_value (Cutter *c, FbPrim *prim, int slot, const FbValue *model)
{
  FbValue *value = prim->outputs[slot] = g_memdup2 (model, sizeof *model);

  value->id = c->slab->program.values->len;
  value->prim = prim;
  g_ptr_array_add (c->slab->program.values, value);
  return value;
}

/* @value is @input or a view of it, and keeps its strides. */
static FbValue *
cut_input (Cutter *c, const FbValue *input, const FbValue *value, int axis)
{
  FbValue *copy = add_value (c, add_prim (c, input->prim, NULL, 0), 0, value);
  Source source = { 0, value->offset - input->offset };

  g_ptr_array_find (c->whole->inputs, input, &source.input);
  if (axis != WHOLE) {
    source.step = value->type.strides[axis];
    copy->type.shape[axis] = c->count;
  }
  g_ptr_array_add (c->slab->program.inputs, copy);
  g_array_append_val (c->slab->sources, source);
  return copy;
}

static const FbValue *
look_through_views (const FbValue *value)
{
  while (value->prim->kind == FB_PRIM_VIEW)
    value = value->prim->operands[0];
  return value;
}

static FbValue *cut (Cutter *c, const FbValue *value, int axis);

static FbValue *
cut_computed (Cutter *c, const FbValue *value, int axis)
{
  const FbPrim *model = value->prim;
  g_autofree FbValue **operands = g_new0 (FbValue *, model->n_operands);
  FbValue *copy = NULL;

  if (axis != WHOLE && !model->n_operands
      && (model->kind != FB_PRIM_INDEX || axis == model->params.axis))
    return NULL;
  for (int slot = 0; slot < model->n_operands; slot++)
    if (model->operands[slot]
        && !(operands[slot] =
               cut (c, model->operands[slot],
                    axis == WHOLE ? WHOLE : operand_axis (model, slot, &value->type, axis))))
      return NULL;

  FbPrim *prim = add_prim (c, model, g_steal_pointer (&operands), model->n_operands);
  for (int slot = 0; slot < model->n_outputs; slot++)
    if (model->outputs[slot] == value)
      copy = add_value (c, prim, slot, value);
    else if (model->outputs[slot] && axis == WHOLE)
      *copy_of (c, model->outputs[slot], WHOLE) = add_value (c, prim, slot, model->outputs[slot]);
  if (!copy || axis == WHOLE)
    return copy;

  copy->type.shape[axis] = c->count;
  if (model->kind != FB_PRIM_VIEW) {
    fb_type_follow (&copy->type, &value->type);
    return copy;
  }
  /* The rows of 4-bit cells are padded, which shrink_view does not reckon with. */
  return !fb_dtype_is_packed (value->type.dtype)
             && fb_type_is_dense (&look_through_views (value)->type)
             && shrink_view (copy, &value->type, axis)
           ? copy
           : NULL;
}

/* The slab of @value along @axis, or all of it. */
static FbValue *
cut (Cutter *c, const FbValue *value, int axis)
{
  const FbValue *seen = look_through_views (value);

  if (axis == UNCUT)
    return NULL;

  FbValue **copy = copy_of (c, value, axis);
  if (!*copy)
    *copy = seen->prim->kind == FB_PRIM_INPUT ? cut_input (c, seen, value, axis)
                                              : cut_computed (c, value, axis);
  return *copy;
}

gboolean
fb_slab_is_total (const FbValue *value)
{
  return value->prim->kind == FB_PRIM_REDUCE && fb_type_count (&value->type) == 1 && !value->rounded
         && value->prim->params.row.mode <= FB_REDUCE_NORM2;
}

const FbType *
fb_slab_space (const FbValue *value)
{
  return fb_slab_is_total (value) ? &value->prim->operands[0]->type : &value->type;
}

static FbValue *
cut_total (Cutter *c, const FbValue *total, int axis)
{
  FbValue *x = cut (c, total->prim->operands[0], axis);

  return x ? add_value (c, add_prim (c, total->prim, g_memdup2 (&x, sizeof (FbValue *)), 1), 0,
                        total)
           : NULL;
}

static void
prim_free (gpointer data)
{
  g_autofree FbPrim *prim = data;

  g_free (prim->operands);
  g_free (prim->outputs);
}

FbSlab *
fb_slab_new (const FbProgram *program, const FbValue *value, int axis, gint64 count)
{
  g_autoptr (FbSlab) slab = g_new0 (FbSlab, 1);
  g_autofree FbValue **copies = g_new0 (FbValue *, program->values->len * (FB_MAX_RANK + 1));
  Cutter c = { program, count, slab, copies };

  slab->program = *program;
  slab->program.prims = g_ptr_array_new_with_free_func (prim_free);
  slab->program.values = g_ptr_array_new_with_free_func (g_free);
  slab->program.inputs = g_ptr_array_new ();
  slab->sources = g_array_new (FALSE, FALSE, sizeof (Source));
  slab->value = fb_slab_is_total (value) ? cut_total (&c, value, axis) : cut (&c, value, axis);
  return slab->value ? g_steal_pointer (&slab) : NULL;
}

void
fb_slab_free (FbSlab *slab)
{
  g_ptr_array_unref (slab->program.prims);
  g_ptr_array_unref (slab->program.values);
  g_ptr_array_unref (slab->program.inputs);
  g_array_unref (slab->sources);
  g_free (slab);
}

CUdeviceptr *
fb_slab_locate (const FbSlab *slab, const CUdeviceptr *inputs, gint64 first)
{
  CUdeviceptr *addresses = g_new (CUdeviceptr, slab->sources->len + 1);

  for (guint i = 0; i < slab->sources->len; i++) {
    const Source *source = &g_array_index (slab->sources, Source, i);
    const FbValue *input = slab->program.inputs->pdata[i];

    addresses[i] = inputs[source->input]
                   + fb_dtype_bytes (input->type.dtype, source->offset + first * source->step);
  }
  return addresses;
}
