/* Turns a primitive into the arguments of its reference kernel. */
#include "gpu/reference/reference.h"
#include "plan/group.h"

typedef struct {
  const FbReferenceRun *run;
  const FbPrim *prim;
  FbPlainArgs args;
} Call;

/* A computed b is held in f32 and has a bound, and the narrow tile takes neither. */
static gboolean
is_narrow_product (const FbGpu *gpu, const FbPrim *prim)
{
  if (gpu->arch < 80 || prim->compute != FB_F32
      || (prim->kind != FB_PRIM_MATMUL && prim->kind != FB_PRIM_GROUPED_MATMUL))
    return FALSE;
  for (int slot = 0; slot < 2; slot++) {
    FbDtype dtype = prim->operands[slot]->type.dtype;

    if (!fb_dtype_is_float (dtype) || fb_dtype_bits (dtype) > 16)
      return FALSE;
  }
  return prim->operands[1]->prim->kind == FB_PRIM_INPUT;
}

FbPlainFile
fb_reference_file (const FbGpu *gpu, const FbPrim *prim)
{
  switch (prim->kind) {
  case FB_PRIM_INPUT:
  case FB_PRIM_VIEW:
  case FB_PRIM_POINTWISE:
  case FB_PRIM_CONCAT:
    return FB_PLAIN_MAP;
  case FB_PRIM_CONSTANT:
  case FB_PRIM_INDEX:
  case FB_PRIM_POOL:
  case FB_PRIM_INTERPOLATE:
  case FB_PRIM_GATHER:
  case FB_PRIM_GATHER_ELEMENTS:
  case FB_PRIM_ROUTING:
    return FB_PLAIN_PICK;
  case FB_PRIM_SCATTER:
  case FB_PRIM_SORT:
  case FB_PRIM_SCAN:
  case FB_PRIM_BITCAST:
    return FB_PLAIN_ORDER;
  case FB_PRIM_REDUCE:
  case FB_PRIM_SOFTMAX:
  case FB_PRIM_NORM:
    return FB_PLAIN_ROW;
  case FB_PRIM_MATMUL:
    return is_narrow_product (gpu, prim) ? FB_PLAIN_NARROW_MATMUL_FILE : FB_PLAIN_MATMUL_FILE;
  case FB_PRIM_GROUPED_MATMUL:
    return is_narrow_product (gpu, prim) ? FB_PLAIN_NARROW_GROUPED_FILE : FB_PLAIN_GROUPED_FILE;
  case FB_PRIM_ATTENTION:
    return FB_PLAIN_ATTENTION_FILE;
  case FB_PRIM_CONV:
    return FB_PLAIN_CONV_FILE;
  case FB_PRIM_CONV_TRANSPOSE:
    return FB_PLAIN_CONV_TRANSPOSE_FILE;
  case FB_PRIM_CONV_WEIGHTS:
    return FB_PLAIN_CONV_WEIGHTS_FILE;
  case FB_PRIM_GROUPED_WEIGHTS:
    return FB_PLAIN_GROUPED_WEIGHTS_FILE;
  case FB_PRIM_ATTENTION_BACKWARD:
    return FB_PLAIN_ATTENTION_BACKWARD_FILE;
  case FB_PRIM_NORM_TRAINING:
  case FB_PRIM_NORM_BACKWARD:
  case FB_PRIM_POOL_BACKWARD:
    break;
  }
  g_assert_not_reached ();
}

static gboolean
launch (Call *c, const char *name, gint64 blocks, int threads, GError **error)
{
  CUfunction kernel = fb_plain_kernel (c->run->gpu, fb_reference_file (c->run->gpu, c->prim),
                                       c->prim->compute, name, error);

  return kernel
         && FB_CUDA (cuLaunchKernel (kernel, blocks, 1, 1, threads, 1, 1, 0, c->run->stream,
                                     (void *[]){ &c->args }, NULL),
                     error);
}

static gboolean
launch_cells (Call *c, const char *name, GError **error)
{
  return launch (c, name, fb_plain_blocks (c->run->gpu, c->args.count), 256, error);
}

/* Gives every tensor the axes of @space, in @order, with stride 0 where it repeats. */
static void
stretch_all (Call *c, const FbType *space, const int *order)
{
  for (int i = 0; i < 10; i++) {
    FbPlainTensor *t = i < 5 ? &c->args.in[i] : &c->args.out[i - 5], old = *t;

    for (int place = 0; old.rank && place < space->rank; place++) {
      int own = order[place] - (space->rank - old.rank);

      t->rank = space->rank;
      t->shape[place] = space->shape[order[place]];
      t->strides[place] = own >= 0 && old.shape[own] > 1 ? old.strides[own] : 0;
    }
  }
}

static gboolean
launch_map (Call *c, const char *name, const FbType *space, GError **error)
{
  int order[FB_MAX_RANK];

  fb_type_axis_order (space, order);
  stretch_all (c, space, order);
  fb_plain_merge (
    (FbPlainTensor *[]){ &c->args.out[0], &c->args.in[0], &c->args.in[1], &c->args.in[2] }, 4);
  c->args.count = fb_type_count (space);
  return launch_cells (c, name, error);
}

/* cuDNN uses the hardware's tanh, which promises 2^-11 and on Hopper errs by about 2^-17. */
float
fb_reference_function_error (const FbProgram *program, FbDtype compute)
{
  gboolean is_narrow = FALSE;

  FB_EACH (FbResult, result, program->results)
    is_narrow |= fb_dtype_bits (result->value->type.dtype) <= 16
                 && fb_dtype_is_float (result->value->type.dtype);
  return compute != FB_F32 ? 0x1p-48F : is_narrow ? 0x1p-10F : 0x1p-15F;
}

static FbPlainTensor
part_of (FbPlainTensor t, const FbType *view, gint64 offset)
{
  t.data = (char *)t.data + fb_dtype_bytes (t.dtype, offset);
  t.bound = t.bound ? t.bound + offset : NULL;
  t.rank = view->rank;
  memcpy (t.shape, view->shape, sizeof t.shape);
  memcpy (t.strides, view->strides, sizeof t.strides);
  return t;
}

static gboolean
launch_concat (Call *c, GError **error)
{
  const FbPlainTensor whole = c->args.out[0];
  int axis = c->prim->params.axis;
  gint64 offset = 0;

  for (int slot = 0; slot < c->prim->n_operands; slot++) {
    const FbValue *part = c->prim->operands[slot];

    c->args = (FbPlainArgs){ .in = { c->run->tensors[part->id] },
                             .out = { part_of (whole, &c->prim->outputs[0]->type, offset) } };
    offset += part->type.shape[axis] * whole.strides[axis];
    if (!launch_map (c, "pointwise", &part->type, error))
      return FALSE;
  }
  return TRUE;
}

static gboolean
launch_gather (Call *c, GError **error)
{
  const FbType *space = &c->prim->outputs[0]->type;
  const FbPlainTensor x = c->args.in[0], indices = c->args.in[1];
  int axis = c->prim->params.axis, after = axis + indices.rank;

  c->args.extent = x.shape[axis];
  c->args.length = x.strides[axis];
  c->args.in[0].rank = c->args.in[1].rank = space->rank;
  for (int i = 0; i < space->rank; i++) {
    gboolean is_index = i >= axis && i < after;

    c->args.in[0].shape[i] = c->args.in[1].shape[i] = space->shape[i];
    c->args.in[0].strides[i] = is_index ? 0 : x.strides[i < axis ? i : i - indices.rank + 1];
    c->args.in[1].strides[i] = is_index ? indices.strides[i - axis] : 0;
  }
  return launch_map (c, "gather", space, error);
}

static gboolean
launch_gather_elements (Call *c, GError **error)
{
  FbPlainTensor *x = &c->args.in[0];
  int axis = c->prim->params.axis;

  c->args.extent = x->shape[axis];
  c->args.length = x->strides[axis];
  x->strides[axis] = 0;
  return launch_map (c, "gather", &c->prim->outputs[0]->type, error);
}

static gboolean
launch_rows (Call *c, GError **error)
{
  const FbPrim *prim = c->prim;
  const FbType *space = &prim->operands[0]->type;
  int order[FB_MAX_RANK], n = 0;

  c->args.count = c->args.length = 1;
  for (guint along = 0; along < 2; along++) {
    c->args.axis = n;
    for (int axis = 0; axis < space->rank; axis++)
      if ((prim->params.row.axes >> axis & 1) == along) {
        order[n++] = axis;
        *(along ? &c->args.length : &c->args.count) *= space->shape[axis];
      }
  }
  stretch_all (c, space, order);
  c->args.mode = prim->kind == FB_PRIM_REDUCE    ? FB_PLAIN_REDUCE
                 : prim->kind == FB_PRIM_SOFTMAX ? FB_PLAIN_SOFTMAX
                 : prim->params.row.centered     ? FB_PLAIN_LAYER_NORM
                                                 : FB_PLAIN_RMS_NORM;
  c->args.variant = prim->params.row.mode;
  c->args.p = prim->params.row.epsilon;
  return launch (c, "rows", MIN (c->args.count, 1 << 20),
                 (int)CLAMP (fb_round_up (c->args.length / 16, 32), 32, 1024), error);
}

/* Adds unit axes after the others, until there are three spatial ones. */
static void
complete_window (Call *c)
{
  FbPlainTensor *tensors[] = { &c->args.in[0], &c->args.in[1], &c->args.out[0] };
  FbStencil *window = &c->args.window;

  *window = c->prim->params.conv.window;
  for (int s = tensors[0]->rank - 2; s < FB_MAX_SPATIAL; s++) {
    window->stride[s] = window->dilation[s] = 1;
    window->pre[s] = 0;
    for (int i = 0; i < 3; i++)
      tensors[i]->shape[tensors[i]->rank++] = 1;
  }
}

static gboolean
launch_product (Call *c, GError **error)
{
  const FbPrim *prim = c->prim;
  const FbType *y = &prim->outputs[0]->type;
  FbDtype dtype = prim->operands[0]->type.dtype;
  gint64 rows = y->shape[y->rank - 2], columns = y->shape[y->rank - 1];
  int side = is_narrow_product (c->run->gpu, prim) ? FB_PLAIN_NARROW_TILE : FB_PLAIN_TILE;

  c->args.length = fb_product_depth (prim);
  if (fb_dtype_is_fp8 (dtype)) {
    /* Hopper's FP8 tensor cores add 32 terms a step, and keep 13 bits. */
    c->args.term_error = 0x1p-10F;
    c->args.step_error = 0x1p-18F;
  } else if (dtype == FB_F32 && prim->compute == FB_F32 && c->run->program->tf32) {
    c->args.term_error = 0x1p-9F;
  }

  if (prim->kind == FB_PRIM_MATMUL) {
    c->args.p = prim->params.padding_value;
  } else if (prim->kind == FB_PRIM_GROUPED_MATMUL) {
    c->args.mode = prim->params.grouped.mode;
    c->args.extent = prim->params.grouped.top_k;
  } else if (prim->kind == FB_PRIM_GROUPED_WEIGHTS) {
    c->args.length = fb_prim_grouped_rows (prim);
  } else {
    complete_window (c);
    c->args.extent = prim->params.conv.groups;
    columns = y->shape[prim->kind == FB_PRIM_CONV_WEIGHTS ? 0 : 1];
    rows = fb_type_count (y) / columns;
    columns /= c->args.extent;
  }
  return launch (c, "product",
                 fb_type_count (y) / rows / columns * fb_ceil_div (rows, side)
                   * fb_ceil_div (columns, side),
                 4 * side, error);
}

static gboolean
launch_window (Call *c, GError **error)
{
  const FbPrim *prim = c->prim;
  gboolean is_pool = prim->kind == FB_PRIM_POOL;

  c->args.mode = is_pool ? (int)prim->params.pool.mode : (int)prim->params.interpolate.mode;
  c->args.length = 1;
  if (is_pool) {
    c->args.window = prim->params.pool.window;
    c->args.variant = prim->params.pool.padding;
  }
  for (int s = 0; s < prim->operands[0]->type.rank - 2; s++)
    if (is_pool)
      c->args.length *= c->args.window.size[s];
    else
      c->args.sampling[s] = fb_prim_sampling (prim, s);
  return launch_cells (c, is_pool ? "pool" : "interpolate", error);
}

static gboolean
launch_routing (Call *c, GError **error)
{
  const FbType *scores = &c->prim->operands[0]->type;

  c->args.in[1].data = (void *)c->run->scratch;
  c->args.count = fb_type_count (scores);
  c->args.extent = c->prim->params.grouped.top_k;
  c->args.length = scores->shape[0] * c->args.extent;
  return launch_cells (c, "choose", error) && launch (c, "route", scores->shape[1], 512, error);
}

static FbPlainTensor
tensor_of (const FbReferenceRun *run, const FbValue *value)
{
  return value ? run->tensors[value->id] : (FbPlainTensor){ 0 };
}

gboolean
fb_reference_launch (const FbReferenceRun *run, const FbPrim *prim, GError **error)
{
  const FbType *space = &fb_prim_output (prim)->type;
  Call c = { run, prim, { .count = fb_type_count (space) } };

  for (int slot = 0; slot < (int)G_N_ELEMENTS (c.args.in); slot++)
    c.args.in[slot] = tensor_of (run, fb_prim_operand (prim, slot));
  for (int slot = 0; slot < (int)G_N_ELEMENTS (c.args.out); slot++)
    c.args.out[slot] = tensor_of (run, fb_prim_output_at (prim, slot));

  switch (prim->kind) {
  case FB_PRIM_CONSTANT:
    c.args.p = prim->params.constant.real;
    c.args.extent = prim->params.constant.whole;
    return launch_cells (&c, "constant", error);
  case FB_PRIM_INDEX:
    c.args.in[0] = c.args.out[0];
    for (int axis = 0; axis < space->rank; axis++)
      c.args.in[0].strides[axis] = axis == prim->params.axis;
    return launch_map (&c, "index", space, error);
  case FB_PRIM_POINTWISE:
    c.args.mode = prim->params.pointwise.fn;
    c.args.p = prim->params.pointwise.p;
    c.args.q = prim->params.pointwise.q;
    c.args.function_error = fb_reference_function_error (run->program, prim->compute);
    return launch_map (&c, "pointwise", space, error);
  case FB_PRIM_CONCAT:
    return launch_concat (&c, error);
  case FB_PRIM_GATHER:
    return launch_gather (&c, error);
  case FB_PRIM_GATHER_ELEMENTS:
    return launch_gather_elements (&c, error);
  case FB_PRIM_SCATTER:
    return fb_reference_scatter (run, prim, error);
  case FB_PRIM_SORT:
    return fb_reference_sort (run, prim, error);
  case FB_PRIM_SCAN:
    return fb_reference_scan (run, prim, error);
  case FB_PRIM_BITCAST:
    return fb_reference_bitcast (run, prim, error);
  case FB_PRIM_POOL:
  case FB_PRIM_INTERPOLATE:
    return launch_window (&c, error);
  case FB_PRIM_ATTENTION:
    return fb_reference_attend (run, prim, error);
  case FB_PRIM_ROUTING:
    return launch_routing (&c, error);
  case FB_PRIM_VIEW:
    c.args.in[0] =
      part_of (c.args.in[0], space, prim->outputs[0]->offset - prim->operands[0]->offset);
    return launch_map (&c, "pointwise", space, error);
  case FB_PRIM_REDUCE:
  case FB_PRIM_SOFTMAX:
  case FB_PRIM_NORM:
    return launch_rows (&c, error);
  case FB_PRIM_MATMUL:
  case FB_PRIM_GROUPED_MATMUL:
  case FB_PRIM_CONV:
  case FB_PRIM_CONV_TRANSPOSE:
  case FB_PRIM_CONV_WEIGHTS:
  case FB_PRIM_GROUPED_WEIGHTS:
    return launch_product (&c, error);
  case FB_PRIM_ATTENTION_BACKWARD:
    return fb_reference_attend_backward (run, prim, error);
  case FB_PRIM_NORM_TRAINING:
  case FB_PRIM_NORM_BACKWARD:
  case FB_PRIM_POOL_BACKWARD:
    g_assert_not_reached ();
  case FB_PRIM_INPUT:
    break;
  }
  return TRUE;
}
