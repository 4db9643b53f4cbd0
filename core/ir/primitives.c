/* The primitives as ops call them: each works out its result's dtype and layout. */
#include "ir/builder.h"
#include "tensor/scalar.h"

static FbDtype
compute_dtype (FbValue *const *operands, int n, gboolean real)
{
  FbDtype compute = real ? FB_F32 : FB_I64;

  for (int i = 0; i < n; i++)
    compute = fb_dtype_promote (compute, fb_dtype_compute (operands[i]->type.dtype));
  return compute;
}

/* Dense, with the shape and the axis order of @model. */
static FbType
type_like (const FbType *model, FbDtype dtype)
{
  FbType type = fb_type (dtype, model->rank, model->shape);

  fb_type_follow (&type, model);
  return type;
}

static FbType
reduced_type (const FbType *x, FbDtype dtype, guint axes)
{
  gint64 shape[FB_MAX_RANK];

  for (int axis = 0; axis < x->rank; axis++)
    shape[axis] = axes >> axis & 1 ? 1 : x->shape[axis];
  return fb_type (dtype, x->rank, shape);
}

static FbValue *
add_row_major (FbBuilder *b, FbPrim *prim, int slot, FbDtype dtype, int rank, const gint64 *shape)
{
  FbType type = fb_type (dtype, rank, shape);

  return fb_builder_add_output (b, prim, slot, &type);
}

FbValue *
fb_input (FbBuilder *b, const FbType *type, const FbFill *fill)
{
  FbPrim *prim = fb_builder_append (b, FB_PRIM_INPUT, fb_dtype_compute (type->dtype), NULL, 0);

  if (fill)
    fb_fill_copy (&prim->fill, fill);
  return fb_builder_add_output (b, prim, 0, type);
}

/* @cell holds one element of @dtype. */
static FbValue *
constant (FbBuilder *b, FbDtype dtype, const gint64 *cell)
{
  FbDtype compute = fb_dtype_compute (dtype);
  FbPrim *prim = fb_builder_append (b, FB_PRIM_CONSTANT, compute, NULL, 0);

  prim->params.constant.real = fb_load_f64 (cell, 0, dtype);
  prim->params.constant.whole = compute == FB_I64 ? fb_load_i64 (cell, 0, dtype) : 0;
  return add_row_major (b, prim, 0, dtype, 1, (gint64[]){ 1 });
}

FbValue *
fb_real (FbBuilder *b, FbDtype dtype, double value)
{
  g_autofree gint64 *cell = g_new0 (gint64, 1);

  fb_store_f64 (cell, 0, dtype, value);
  return constant (b, dtype, cell);
}

FbValue *
fb_whole (FbBuilder *b, FbDtype dtype, gint64 value)
{
  g_autofree gint64 *cell = g_new0 (gint64, 1);

  fb_store_i64 (cell, 0, dtype, value);
  return constant (b, dtype, cell);
}

static FbValue *
view (FbBuilder *b, FbValue *x, FbViewKind kind, const FbType *type)
{
  FbPrim *prim = fb_builder_append (b, FB_PRIM_VIEW, compute_dtype (&x, 1, FALSE), &x, 1);
  FbValue *y = fb_builder_add_output (b, prim, 0, type);

  prim->params.view.kind = kind;
  y->base = x->base;
  y->offset = x->offset;
  return y;
}

FbValue *
fb_slice (FbBuilder *b, FbValue *x, const gint64 *start, const gint64 *step, const gint64 *shape)
{
  FbValue *y;

  if (fb_type_splits_byte (&x->type, start)) {
    y =
      fb_slice (b, fb_convert (b, x, fb_dtype_unpacked (x->type.dtype), FALSE), start, step, shape);
    return fb_convert (b, y, x->type.dtype, FALSE);
  }
  y = view (b, x, FB_VIEW_SLICE, &x->type);
  for (int axis = 0; axis < x->type.rank; axis++) {
    y->prim->params.view.start[axis] = start[axis];
    y->prim->params.view.step[axis] = step[axis];
    y->offset += start[axis] * x->type.strides[axis];
    y->type.shape[axis] = shape[axis];
    y->type.strides[axis] *= step[axis];
  }
  return y;
}

FbValue *
fb_transpose (FbBuilder *b, FbValue *x, const int *perm)
{
  FbValue *y = view (b, x, FB_VIEW_TRANSPOSE, &x->type);

  for (int axis = 0; axis < x->type.rank; axis++) {
    y->prim->params.view.perm[axis] = perm[axis];
    y->type.shape[axis] = x->type.shape[perm[axis]];
    y->type.strides[axis] = x->type.strides[perm[axis]];
  }
  return y;
}

FbValue *
fb_reshape (FbBuilder *b, FbValue *x, int rank, const gint64 *shape)
{
  FbType type;

  g_assert (x);
  if (!fb_type_reshape (&x->type, rank, shape, &type)) {
    FbDtype dtype = x->type.dtype;
    FbType copy;

    type = fb_type (dtype, rank, shape);
    if (!fb_type_reshape (&type, x->type.rank, x->type.shape, &copy)) {
      /* The old axes run across the padding of the new rows. */
      x = fb_convert (b, x, fb_dtype_unpacked (dtype), FALSE);
      return fb_copy (b, fb_reshape (b, x, rank, shape), &type);
    }
    x = fb_copy (b, x, &copy);
  }
  return view (b, x, FB_VIEW_RESHAPE, &type);
}

static FbValue *
raise_rank (FbBuilder *b, FbValue *x, int rank)
{
  gint64 shape[FB_MAX_RANK];
  int added = rank - x->type.rank;

  for (int axis = 0; axis < rank; axis++)
    shape[axis] = axis < added ? 1 : x->type.shape[axis - added];
  return added ? fb_reshape (b, x, rank, shape) : x;
}

FbValue *
fb_expand (FbBuilder *b, FbValue *x, int rank, const gint64 *shape)
{
  FbValue *raised = raise_rank (b, x, rank);
  FbType type = fb_type_expand (&raised->type, rank, shape);

  return fb_type_same_shape (&type, &raised->type) ? raised
                                                   : view (b, raised, FB_VIEW_EXPAND, &type);
}

FbValue *
fb_builder_repeat_view_as (FbBuilder *b, const FbPrim *prim, FbValue *x, const gint64 *shape)
{
  int rank = prim->outputs[0]->type.rank;
  FbValue *y = NULL;

  fb_builder_set_node (b, prim->node);
  switch (prim->params.view.kind) {
  case FB_VIEW_SLICE:
    y = fb_slice (b, x, prim->params.view.start, prim->params.view.step, shape);
    break;
  case FB_VIEW_TRANSPOSE:
    y = fb_transpose (b, x, prim->params.view.perm);
    break;
  case FB_VIEW_RESHAPE:
    y = fb_reshape (b, x, rank, shape);
    break;
  case FB_VIEW_EXPAND:
    y = fb_expand (b, x, rank, shape);
    break;
  }
  return y;
}

FbValue *
fb_builder_repeat_view (FbBuilder *b, const FbPrim *prim, FbValue *x)
{
  const FbValue *model = prim->outputs[0];
  FbValue *y = fb_builder_repeat_view_as (b, prim, x, model->type.shape);

  fb_builder_set_port (b, y, model->port);
  return y;
}

FbValue *
fb_copy (FbBuilder *b, FbValue *x, const FbType *type)
{
  FbPrim *prim = fb_builder_append (b, FB_PRIM_POINTWISE, compute_dtype (&x, 1, FALSE), &x, 1);

  prim->params.pointwise.fn = FB_FN_IDENTITY;
  return fb_builder_add_output (b, prim, 0, type);
}

FbValue *
fb_convert (FbBuilder *b, FbValue *x, FbDtype dtype, gboolean rounded)
{
  FbType type = type_like (&x->type, dtype);
  gboolean is_exact =
    x->rounded || x->base != x || fb_prim_is_source (x->prim) || dtype == x->prim->compute;
  FbValue *y;

  if (x->type.dtype == dtype && (is_exact || !rounded))
    return x;
  y = fb_copy (b, x, &type);
  y->rounded |= rounded;
  return y;
}

FbValue *
fb_arrange (FbBuilder *b, FbValue *x, const FbType *type)
{
  return fb_type_equal (&x->type, type) ? x : fb_copy (b, x, type);
}

static FbValue *
pointwise (FbBuilder *b, FbFunction fn, FbValue *const *operands)
{
  int n = fb_function_arity (fn), skipped = fn == FB_FN_SELECT;
  FbDtype compute = compute_dtype (operands + skipped, n - skipped, fb_function_needs_real (fn));
  FbPrim *prim = fb_builder_append (b, FB_PRIM_POINTWISE, compute, operands, n);
  FbType type = fb_type (fb_function_is_test (fn) ? FB_BOOL : compute, 1, (gint64[]){ 1 });

  prim->params.pointwise.fn = fn;
  for (int i = 0; i < n; i++)
    fb_type_broadcast (&type, &operands[i]->type);
  for (int i = 0; i < n; i++)
    if (fb_type_same_shape (&type, &operands[i]->type)) {
      fb_type_follow (&type, &operands[i]->type);
      break;
    }
  return fb_builder_add_output (b, prim, 0, &type);
}

FbValue *
fb_activation (FbBuilder *b, FbFunction fn, FbValue *x, double p, double q)
{
  FbValue *y = pointwise (b, fn, (FbValue *[3]){ x });

  y->prim->params.pointwise.p = p;
  y->prim->params.pointwise.q = q;
  return y;
}

FbValue *
fb_unary (FbBuilder *b, FbFunction fn, FbValue *x)
{
  return fb_activation (b, fn, x, fn == FB_FN_ELU || fn == FB_FN_SOFTPLUS,
                        fn == FB_FN_RELU ? INFINITY : 0);
}

FbValue *
fb_binary (FbBuilder *b, FbFunction fn, FbValue *x, FbValue *y)
{
  return pointwise (b, fn, (FbValue *[3]){ x, y });
}

FbValue *
fb_select (FbBuilder *b, FbValue *cond, FbValue *x, FbValue *y)
{
  return pointwise (b, FB_FN_SELECT, (FbValue *[]){ cond, x, y });
}

FbValue *
fb_index (FbBuilder *b, const FbType *like, int axis)
{
  FbPrim *prim = fb_builder_append (b, FB_PRIM_INDEX, FB_I64, NULL, 0);
  FbType type = type_like (like, FB_I32);

  prim->params.axis = axis;
  return fb_builder_add_output (b, prim, 0, &type);
}

FbValue *
fb_reduce (FbBuilder *b, FbReduceMode mode, FbValue *x, guint axes)
{
  FbDtype compute = compute_dtype (&x, 1, fb_reduce_traits (mode).needs_real);
  FbPrim *prim = fb_builder_append (b, FB_PRIM_REDUCE, compute, &x, 1);
  FbType type = reduced_type (&x->type, compute, axes);

  prim->params.row.mode = mode;
  prim->params.row.axes = axes;
  return fb_builder_add_output (b, prim, 0, &type);
}

FbPrim *
fb_softmax (FbBuilder *b, FbValue *x, FbValue *sink, int axis)
{
  FbDtype compute = compute_dtype (&x, 1, TRUE);
  FbPrim *prim = fb_builder_append (b, FB_PRIM_SOFTMAX, compute, (FbValue *[]){ x, sink }, 2);
  FbType full = type_like (&x->type, compute), row = reduced_type (&x->type, compute, 1U << axis);

  prim->params.row.axes = 1U << axis;
  for (int slot = 0; slot < 4; slot++)
    fb_builder_add_output (b, prim, slot, slot ? &row : &full);
  return prim;
}

FbValue *
fb_norm (FbBuilder *b, FbValue *x, FbValue *scale, FbValue *bias, guint axes, gboolean centered,
         double epsilon)
{
  FbDtype compute = compute_dtype (&x, 1, TRUE);
  FbPrim *prim = fb_builder_append (b, FB_PRIM_NORM, compute, (FbValue *[]){ x, scale, bias }, 3);
  FbType type = type_like (&x->type, compute);

  prim->params.row.axes = axes;
  prim->params.row.centered = centered;
  prim->params.row.epsilon = epsilon;
  return fb_builder_add_output (b, prim, 0, &type);
}

FbValue *
fb_matmul (FbBuilder *b, FbValue *x, FbValue *y, FbValue *const *overrides, double padding_value)
{
  int rank = MAX (x->type.rank, y->type.rank);
  FbValue *operands[5] = { NULL };
  gint64 shape[FB_MAX_RANK] = { 0 }, ones[FB_MAX_RANK] = { 0 };
  FbPrim *prim;

  operands[0] = x = raise_rank (b, x, rank);
  operands[1] = y = raise_rank (b, y, rank);
  for (int axis = 0; axis < rank; axis++) {
    shape[axis] = axis < rank - 2 ? MAX (x->type.shape[axis], y->type.shape[axis]) : 1;
    ones[axis] = 1;
  }
  for (int i = 0; overrides && i < 3; i++) {
    FbType batch = fb_type (FB_I32, rank, shape);
    gint64 count = overrides[i] ? fb_type_count (&overrides[i]->type) : 0;

    operands[2 + i] = count == 1 || count == fb_type_count (&batch)
                        ? fb_reshape (b, overrides[i], rank, count > 1 ? shape : ones)
                        : overrides[i];
  }
  prim = fb_builder_append (b, FB_PRIM_MATMUL, compute_dtype (operands, 2, FALSE), operands, 5);
  prim->params.padding_value = padding_value;
  shape[rank - 2] = x->type.shape[rank - 2];
  shape[rank - 1] = y->type.shape[rank - 1];
  return add_row_major (b, prim, 0, prim->compute, rank, shape);
}

FbValue *
fb_grouped_matmul (FbBuilder *b, FbValue *const *operands, FbGroupedMode mode, gint64 top_k)
{
  FbValue *used[5] = { operands[0], operands[1], operands[2],
                       mode != FB_GROUPED_NONE ? operands[3] : NULL,
                       mode == FB_GROUPED_SCATTER ? operands[4] : NULL };
  FbPrim *prim =
    fb_builder_append (b, FB_PRIM_GROUPED_MATMUL, compute_dtype (used, 2, FALSE), used, 5);
  gint64 rows = operands[mode == FB_GROUPED_GATHER ? 3 : 0]->type.shape[0];

  prim->params.grouped.mode = mode;
  prim->params.grouped.top_k = top_k;
  return add_row_major (b, prim, 0, prim->compute, 2,
                        (gint64[]){ rows, operands[1]->type.shape[2] });
}

FbValue *
fb_conv (FbBuilder *b, FbValue *x, FbValue *w, const FbStencil *window, gint64 groups,
         gboolean transposed, const gint64 *shape)
{
  FbValue *operands[] = { x, w };
  FbPrim *prim = fb_builder_append (b, transposed ? FB_PRIM_CONV_TRANSPOSE : FB_PRIM_CONV,
                                    compute_dtype (operands, 2, FALSE), operands, 2);
  FbType type = fb_type (prim->compute, x->type.rank, shape);

  prim->params.conv.window = *window;
  prim->params.conv.groups = groups;
  for (int axis = 2; axis < w->type.rank; axis++)
    prim->params.conv.window.size[axis - 2] = w->type.shape[axis];
  fb_type_follow (&type, &x->type);
  return fb_builder_add_output (b, prim, 0, &type);
}

static void
add_resampled (FbBuilder *b, FbPrim *prim, int slot, FbDtype dtype, const gint64 *shape)
{
  FbValue *y = add_row_major (b, prim, slot, dtype, prim->operands[0]->type.rank, shape);

  fb_type_set_layout (&y->type, FB_CHANNELS_LAST);
}

FbPrim *
fb_pool (FbBuilder *b, FbValue *x, FbPoolMode mode, const FbStencil *window, FbPadding padding,
         const gint64 *shape)
{
  FbPrim *prim =
    fb_builder_append (b, FB_PRIM_POOL, compute_dtype (&x, 1, mode != FB_POOL_MAX), &x, 1);
  double cells = 1;

  prim->params.pool.window = *window;
  prim->params.pool.mode = mode;
  prim->params.pool.padding = mode == FB_POOL_AVG_EXCLUDE ? FB_PAD_ZERO : padding;
  for (int axis = 0; axis < x->type.rank - 2; axis++) {
    prim->params.pool.window.dilation[axis] = 1;
    cells *= (double)window->size[axis];
  }
  add_resampled (b, prim, 0, prim->compute, shape);
  if (mode == FB_POOL_MAX)
    add_resampled (b, prim, 1, cells > 128 ? FB_I32 : FB_I8, shape);
  return prim;
}

FbValue *
fb_interpolate (FbBuilder *b, FbValue *x, FbSampleMode mode, const FbFraction *origin,
                const FbFraction *step, const gint64 *shape)
{
  FbDtype compute = compute_dtype (&x, 1, mode == FB_SAMPLE_LINEAR);
  FbPrim *prim = fb_builder_append (b, FB_PRIM_INTERPOLATE, compute, &x, 1);

  prim->params.interpolate.mode = mode;
  for (int axis = 0; axis < x->type.rank - 2; axis++) {
    prim->params.interpolate.origin[axis] = origin[axis];
    prim->params.interpolate.step[axis] = step[axis];
  }
  add_resampled (b, prim, 0, compute, shape);
  return prim->outputs[0];
}

FbValue *
fb_concat (FbBuilder *b, FbValue *const *parts, int n_parts, int axis)
{
  FbPrim *prim =
    fb_builder_append (b, FB_PRIM_CONCAT, compute_dtype (parts, n_parts, FALSE), parts, n_parts);
  FbType type = parts[0]->type;

  prim->params.axis = axis;
  for (int i = 1; i < n_parts; i++)
    type.shape[axis] += parts[i]->type.shape[axis];
  return add_row_major (b, prim, 0, prim->compute, type.rank, type.shape);
}

FbPrim *
fb_routing (FbBuilder *b, FbValue *scores, gint64 top_k)
{
  FbPrim *prim =
    fb_builder_append (b, FB_PRIM_ROUTING, compute_dtype (&scores, 1, FALSE), &scores, 1);
  gint64 tokens = scores->type.shape[0], rows = tokens * top_k;

  prim->params.grouped.top_k = top_k;
  add_row_major (b, prim, 0, FB_I32, 1, &scores->type.shape[1]);
  add_row_major (b, prim, 1, FB_I32, 1, &rows);
  add_row_major (b, prim, 2, FB_I32, 1, &rows);
  add_row_major (b, prim, 3, prim->compute, 2, (gint64[]){ tokens, top_k });
  add_row_major (b, prim, 4, FB_I32, 2, (gint64[]){ tokens, top_k });
  return prim;
}
