/* The gradients of convolutions and of the grouped matmul. */
#include "ir/backward.h"
#include "ir/formula.h"

/* The float dtype in which a gradient meets @x and @y. */
static FbDtype
common_dtype (const FbValue *x, const FbValue *y)
{
  FbDtype dtype = fb_dtype_promote (x->type.dtype, y->type.dtype);

  return fb_dtype_is_float (dtype) ? dtype : FB_F32;
}

static FbValue *
narrowed (FbBuilder *b, const FbPrim *product, FbValue *dy)
{
  return fb_convert (b, dy, common_dtype (product->operands[0], product->operands[1]), FALSE);
}

FbValue *
fb_conv_weights (FbBuilder *b, FbValue *x, FbValue *dy, const FbStencil *window, gint64 groups)
{
  FbDtype dtype = common_dtype (x, dy);
  FbValue *operands[2];
  FbType type = x->type;
  FbPrim *prim;

  operands[0] = fb_convert (b, x, dtype, FALSE);
  operands[1] = fb_convert (b, dy, dtype, FALSE);
  prim = fb_builder_append (b, FB_PRIM_CONV_WEIGHTS, fb_dtype_compute (dtype), operands, 2);
  prim->params.conv.window = *window;
  prim->params.conv.groups = groups;
  type.dtype = prim->compute;
  type.shape[0] = dy->type.shape[1];
  type.shape[1] /= groups;
  for (int axis = 2; axis < type.rank; axis++)
    type.shape[axis] = window->size[axis - 2];
  fb_type_follow (&type, &x->type);
  return fb_builder_add_output (b, prim, 0, &type);
}

/* A transposed convolution's output_padding takes the place of padding, or adds cells that nothing
 * was spread to. Without either, the convolution back has no more windows than @small has cells. */
static FbValue *
without_spare_cells (FbBuilder *b, FbValue *image, const FbType *small, FbStencil *window)
{
  static const gint64 starts[FB_MAX_RANK], steps[] = { 1, 1, 1, 1, 1 };
  FbType type = image->type;

  for (int i = 0; i < type.rank - 2; i++) {
    gint64 most = small->shape[2 + i] * window->stride[i] - window->pre[i]
                  + (window->size[i] - 1) * window->dilation[i];

    type.shape[2 + i] = CLAMP (most, 1, type.shape[2 + i]);
    window->post[i] = CLAMP (most - type.shape[2 + i], 0, window->post[i]);
  }
  return fb_type_same_shape (&type, &image->type) ? image
                                                  : fb_slice (b, image, starts, steps, type.shape);
}

/* The three primitives are the gradients of Σ features · conv (image, filter), each by one of its
 * three factors. */
void
fb_conv_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d, FbValue **grads)
{
  enum { IMAGE, FILTER, FEATURES };
  const int *roles = forward->kind == FB_PRIM_CONV ? (const int[]){ IMAGE, FILTER, FEATURES }
                     : forward->kind == FB_PRIM_CONV_TRANSPOSE
                       ? (const int[]){ FEATURES, FILTER, IMAGE }
                       : (const int[]){ IMAGE, FEATURES, FILTER };
  FbStencil window = forward->params.conv.window;
  gint64 groups = forward->params.conv.groups;
  FbValue *factors[3];

  factors[roles[0]] = forward->operands[0];
  factors[roles[1]] = forward->operands[1];
  factors[roles[2]] = narrowed (b, forward, d[0]);
  if (forward->kind == FB_PRIM_CONV_TRANSPOSE)
    factors[IMAGE] = without_spare_cells (b, factors[IMAGE], &factors[FEATURES]->type, &window);
  for (int slot = 0; slot < 2; slot++) {
    gboolean is_image = roles[slot] == IMAGE;

    grads[slot] = roles[slot] == FILTER
                    ? fb_conv_weights (b, factors[IMAGE], factors[FEATURES], &window, groups)
                    : fb_conv (b, factors[is_image ? FEATURES : IMAGE], factors[FILTER], &window,
                               groups, is_image, forward->operands[slot]->type.shape);
  }
}

static FbValue *
pick (FbBuilder *b, FbValue *x, FbValue *indices)
{
  return fb_gather (b, x, indices, 0, FB_INDICES_VALID);
}

/* @extent entries of zeros, with each entry of @parts added to the one that @places names. */
static FbValue *
add_up (FbBuilder *b, FbValue *parts, FbValue *places, gint64 extent)
{
  FbType type = parts->type, list = type;
  FbValue *zeros;

  type.shape[0] = extent;
  for (int axis = 1; axis < list.rank; axis++)
    list.shape[axis] = 1;
  zeros = fb_expand (b, fb_real (b, type.dtype, 0), type.rank, type.shape);
  return fb_scatter (b, zeros, fb_reshape (b, places, list.rank, list.shape), parts, 0, TRUE,
                     FB_INDICES_VALID);
}

static FbValue *
turn (FbBuilder *b, FbValue *x)
{
  return fb_transpose (b, x, x->type.rank == 2 ? (int[]){ 1, 0 } : (int[]){ 0, 2, 1 });
}

/* @token and @dy have their rows in the groups' order. */
static FbValue *
weight_gradient (FbBuilder *b, FbValue *token, FbValue *dy, FbValue *offsets, gint64 experts)
{
  FbDtype dtype = common_dtype (token, dy);
  FbValue *operands[] = { turn (b, fb_convert (b, token, dtype, FALSE)), NULL, offsets }, *sums;
  gint64 groups = offsets->type.shape[0], k = token->type.shape[1], n = dy->type.shape[1];
  FbType type = FB_TYPE (fb_dtype_compute (dtype), groups, k, n);

  operands[1] = fb_convert (b, dy, dtype, FALSE);
  sums = fb_builder_add_output (
    b, fb_builder_append (b, FB_PRIM_GROUPED_WEIGHTS, type.dtype, operands, 3), 0, &type);
  if (groups == experts)
    return sums;
  /* The groups go through the experts several times. */
  sums = fb_reshape (b, sums, 4, (gint64[]){ groups / experts, experts, k, n });
  return fb_reshape (b, fb_reduce (b, FB_REDUCE_SUM, sums, 1), 3, (gint64[]){ experts, k, n });
}

void
fb_grouped_weights_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d,
                              FbValue **grads)
{
  FbValue *const *in = forward->operands, *dw = narrowed (b, forward, d[0]);
  FbValue *by_dy[5] = { in[1], turn (b, dw), in[2] }, *by_token[5] = { NULL, dw, in[2] };

  by_token[0] = turn (b, in[0]);
  grads[0] = turn (b, fb_grouped_matmul (b, by_dy, FB_GROUPED_NONE, 1));
  grads[1] = fb_grouped_matmul (b, by_token, FB_GROUPED_NONE, 1);
}

void
fb_grouped_matmul_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d,
                             FbValue **grads)
{
  enum { TOKEN, WEIGHT, OFFSETS, INDEX, KS };
  FbValue *const *in = forward->operands;
  FbGroupedMode mode = forward->params.grouped.mode;
  gint64 experts = in[WEIGHT]->type.shape[0];
  FbValue *token = in[TOKEN], *dy = narrowed (b, forward, d[0]);
  FbValue *back[] = { dy, turn (b, in[WEIGHT]), in[OFFSETS], NULL, NULL };

  if (mode == FB_GROUPED_GATHER)
    token = fb_convert (b, pick (b, token, in[INDEX]), token->type.dtype, FALSE);
  if (mode == FB_GROUPED_SCATTER) {
    FbValue *first = fb_with_whole (b, FB_FN_MUL, in[INDEX], forward->params.grouped.top_k);

    dy = fb_convert (b, pick (b, dy, fb_plus (b, first, in[KS])), dy->type.dtype, FALSE);
    back[TOKEN] = dy;
  }
  grads[TOKEN] = fb_grouped_matmul (b, back, FB_GROUPED_NONE, 1);
  if (mode == FB_GROUPED_GATHER)
    grads[TOKEN] = add_up (b, fb_convert (b, grads[TOKEN], dy->type.dtype, FALSE), in[INDEX],
                           in[TOKEN]->type.shape[0]);
  /* The gradient lies as the weight does. */
  if (in[WEIGHT]->type.strides[1] < in[WEIGHT]->type.strides[2])
    grads[WEIGHT] = turn (b, fb_convert (b, weight_gradient (b, dy, token, in[OFFSETS], experts),
                                         dy->type.dtype, FALSE));
  else
    grads[WEIGHT] = weight_gradient (b, token, dy, in[OFFSETS], experts);
}
