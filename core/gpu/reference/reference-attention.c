/* The arguments of plain-attention.cu and plain-attention-backward.cu. */
#include "gpu/reference/reference.h"
#include "ir/attention.h"

G_STATIC_ASSERT (sizeof (FbPlainAttention) <= 4096); /* what a kernel's parameters may take */

static FbPlainTensor
tensor_of (const FbReferenceRun *run, const FbValue *value)
{
  FbPlainTensor t = value ? run->tensors[value->id] : (FbPlainTensor){ 0 };

  for (int axis = 0; axis < t.rank; axis++)
    t.strides[axis] *= t.shape[axis] > 1;
  return t;
}

/* The errors that docs/gpu.md allows to a product and to a sum. */
static void
allow_errors (FbPlainAttention *args, const FbProgram *program, FbDtype compute)
{
  FbDtype weights = args->how.weights;
  double epsilon = fb_dtype_epsilon (compute), keys = (double)args->shape.keys;
  double depth = (double)args->shape.depth;
  gboolean is_tf32 = weights == FB_F32 && program->tf32;
  double term = is_tf32 ? 0x1p-9 : 0;
  double drift = MIN (keys * epsilon / 8, 0.05);

  args->term_error = (float)(epsilon * (8 + sqrt (depth) + depth / 8) + term);
  args->weight_error =
    (float)(epsilon * (32 + sqrt (keys)) + drift + term + fb_dtype_epsilon (weights) / 2);
  args->least_weight = (float)MAX (fb_dtype_tiny (weights), 1e-37);
  args->function_error = fb_reference_function_error (program, compute);
}

static gboolean
clear (const FbReferenceRun *run, void *cell, GError **error)
{
  return !cell || FB_CUDA (cuMemsetD32Async ((CUdeviceptr)cell, 0, 1, run->stream), error);
}

gboolean
fb_reference_attend (const FbReferenceRun *run, const FbPrim *prim, GError **error)
{
  FbPlainAttention args = { .how = prim->params.attention, .shape = fb_attention_shape (prim) };
  const FbAttentionShape *shape = &args.shape;
  gint64 tiles = fb_ceil_div (shape->queries * shape->group, FB_PLAIN_TILE);
  CUfunction kernel =
    fb_plain_kernel (run->gpu, FB_PLAIN_ATTENTION_FILE, prim->compute, "attention", error);

  for (int slot = 0; slot < prim->n_operands; slot++)
    args.in[slot] = tensor_of (run, prim->operands[slot]);
  for (int slot = 0; slot < prim->n_outputs; slot++)
    args.out[slot] = tensor_of (run, prim->outputs[slot]);
  args.modifies_scores = args.in[FB_ATTENTION_SCORE_SCALE].data || args.how.softcap != 0
                         || args.in[FB_ATTENTION_BIAS].data || args.in[FB_ATTENTION_MASK].data;
  allow_errors (&args, run->program, prim->compute);

  for (int slot = FB_ATTENTION_AMAX_S; kernel && slot < FB_ATTENTION_N_OUTPUTS; slot++)
    if (!clear (run, args.out[slot].data, error) || !clear (run, args.out[slot].bound, error))
      return FALSE;

  /* Each sequence that lies end to end with others may end in a tile that is not full. */
  tiles =
    prim->operands[FB_ATTENTION_OFFSETS_Q] ? tiles + shape->sequences : tiles * shape->sequences;
  return kernel
         && FB_CUDA (cuLaunchKernel (kernel,
                                     tiles * (shape->heads / shape->group)
                                       * fb_ceil_div (shape->value_depth, FB_PLAIN_ATTENTION_WIDTH),
                                     1, 1, 4 * FB_PLAIN_TILE, 1, 1, 0, run->stream,
                                     (void *[]){ &args }, NULL),
                     error);
}

static FbPlainOperand
operand_of (const FbReferenceRun *run, const FbPrim *prim, int slot)
{
  FbPlainTensor t = tensor_of (run, prim->operands[slot]);
  FbPlainOperand operand = { t.data, t.dtype };

  for (int axis = 0; axis < t.rank; axis++) {
    int own = slot == FB_ATTENTION_KT && axis >= 2 ? 5 - axis : axis;

    operand.shape[axis] = t.shape[own];
    operand.strides[axis] = t.strides[own];
  }
  return operand;
}

gboolean
fb_reference_attend_backward (const FbReferenceRun *run, const FbPrim *prim, GError **error)
{
  static const char *const kernels[] = { [FB_ATTENTION_DQ] = "by_query",
                                         [FB_ATTENTION_DK] = "by_key",
                                         [FB_ATTENTION_DV] = "by_key",
                                         [FB_ATTENTION_DBIAS] = "by_score" };
  FbPlainAttentionBackward args = { .how = prim->params.attention,
                                    .shape = fb_attention_shape (prim) };
  FbPlainAttention longest = { .how = args.how, .shape = args.shape };

  /* Here dot products also run along the values, and sums also over the queries. */
  longest.shape.depth = MAX (args.shape.depth, args.shape.value_depth);
  longest.shape.keys = MAX (args.shape.keys, args.shape.queries * args.shape.group);
  allow_errors (&longest, run->program, prim->compute);
  args.term_error = longest.term_error;
  args.weight_error = longest.weight_error;
  args.function_error = longest.function_error;
  args.least_weight = longest.least_weight;
  for (int slot = 0; slot < prim->n_operands; slot++)
    args.in[slot] = operand_of (run, prim, slot);

  for (args.slot = 0; args.slot <= FB_ATTENTION_DBIAS; args.slot++) {
    int width = args.slot == FB_ATTENTION_DBIAS ? FB_PLAIN_BACKWARD_TILE : FB_PLAIN_ATTENTION_WIDTH;
    const FbExtent *shape = args.out.shape;
    CUfunction kernel;

    if (!prim->outputs[args.slot])
      continue;
    args.out = tensor_of (run, prim->outputs[args.slot]);
    kernel = fb_plain_kernel (run->gpu, FB_PLAIN_ATTENTION_BACKWARD_FILE, prim->compute,
                              kernels[args.slot], error);
    if (!kernel
        || !FB_CUDA (
          cuLaunchKernel (kernel,
                          shape[0] * shape[1] * fb_ceil_div (shape[2], FB_PLAIN_BACKWARD_TILE)
                            * fb_ceil_div (shape[3], width),
                          1, 1, FB_PLAIN_BACKWARD_TILE * FB_PLAIN_BACKWARD_TILE, 1, 1, 0,
                          run->stream, (void *[]){ &args }, NULL),
          error))
      return FALSE;
  }
  return TRUE;
}
