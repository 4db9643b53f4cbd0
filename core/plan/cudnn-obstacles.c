/* What cuDNN cannot be told, or would misread. */
#include "base/error.h"
#include "ir/backward.h"
#include "plan/attention-access.h"
#include "plan/conversion.h"
#include "plan/cudnn-form.h"
#include "plan/spell-attention.h"

#define MAX_POSITION_STEPS 6

static gboolean
comes_from_positions (const FbPrim *prim, int depth)
{
  for (int slot = 0; depth && prim->kind == FB_PRIM_POINTWISE && slot < prim->n_operands; slot++)
    if (comes_from_positions (prim->operands[slot]->prim, depth - 1))
      return TRUE;
  return prim->kind == FB_PRIM_INDEX;
}

gboolean
fb_comes_from_positions (const FbPrim *prim)
{
  return comes_from_positions (prim, MAX_POSITION_STEPS);
}

static const char *
dtype_obstacle (const FbPrim *prim)
{
  if (fb_prim_scales_blocks (prim) || fb_prim_widens_for_product (prim))
    return NULL;
  if (fb_prim_touches_storage (prim))
    return "cuDNN takes 4 bits and f8e8m0 only where a product dequantises them";
  if (prim->compute == FB_F64 && prim->kind != FB_PRIM_CONV && prim->kind != FB_PRIM_CONV_TRANSPOSE
      && prim->kind != FB_PRIM_CONV_WEIGHTS)
    return "cuDNN computes in f64 only for a plain convolution; use f32";
  if (prim->compute == FB_I64 && !fb_prim_is_product (prim) && !fb_comes_from_positions (prim)
      && !fb_function_is_test (prim->kind == FB_PRIM_POINTWISE ? prim->params.pointwise.fn : 0))
    return prim->kind == FB_PRIM_POINTWISE && prim->params.pointwise.fn == FB_FN_IDENTITY
             ? "cuDNN is not asked to copy or convert integers, since it may not keep them exact"
             : "cuDNN has no exact, wrapping integer arithmetic; cast to a float first";
  for (int slot = 0; slot < prim->n_operands; slot++) {
    const FbValue *x = prim->operands[slot];

    if (x && x->prim->kind == FB_PRIM_INPUT && x->type.dtype == FB_BOOL)
      return "cuDNN keeps a bool tensor in memory as bits, not bytes; compare a number in this "
             "group instead";
  }
  if (fb_prim_output (prim)->is_result && fb_prim_output (prim)->type.dtype == FB_BOOL)
    return "cuDNN keeps a bool tensor in memory as bits, not bytes; give it a numeric dtype";
  return NULL;
}

static const char *
function_obstacle (FbFunction fn)
{
  if (fn == FB_FN_ROUND)
    return "cuDNN's pointwise operations round only up or down";
  if (fn == FB_FN_FLOOR_DIV)
    return "cuDNN has no floor division; floor (a / b) differs where the quotient rounds up";
  if (fn == FB_FN_BIT_AND || fn == FB_FN_BIT_OR || fn == FB_FN_BIT_XOR || fn == FB_FN_SHIFT_LEFT
      || fn == FB_FN_SHIFT_RIGHT)
    return "cuDNN has no operations on bits";
  return NULL;
}

static const char *
attention_obstacle (const FbPrim *prim)
{
  const FbValue *len_q = prim->operands[FB_ATTENTION_LEN_Q];
  const FbValue *len_kv = prim->operands[FB_ATTENTION_LEN_KV];
  gboolean has_queries = len_q || prim->operands[FB_ATTENTION_OFFSETS_Q];
  gboolean has_keys = len_kv || prim->operands[FB_ATTENTION_OFFSETS_KV];

  if (!fb_dtype_is_fp8 (prim->params.attention.weights)
      && (prim->operands[FB_ATTENTION_RESULT_SCALE]
          || fb_dtype_is_fp8 (fb_prim_output (prim)->type.dtype)
          || fb_prim_output_at (prim, FB_ATTENTION_AMAX_S)
          || fb_prim_output_at (prim, FB_ATTENTION_AMAX_O)))
    return "cuDNN's attention has a result in FP8, its scale and the amaxes only for FP8 operands";
  if (has_queries != has_keys)
    return "cuDNN takes the lengths of both the queries and the keys, or of neither";
  if (!fb_attention_can_be_spelt (prim))
    return fb_access_obstacle (prim);
  if (len_q && len_kv && (len_q->type.dtype != FB_I32 || len_kv->type.dtype != FB_I32))
    return "cuDNN takes the lengths of sequences only as i32";
  return NULL;
}

static const char *
attention_backward_obstacle (const FbPrim *prim)
{
  const FbAttention *how = &prim->params.attention;
  FbValue *const *in = prim->operands;

  if (!fb_attention_can_be_spelt (prim))
    return "cuDNN's backward pass of attention takes no pages, and is not given offsets";
  if (in[FB_ATTENTION_DSTATS])
    return "cuDNN's backward pass of attention takes no gradient of the stats";
  if (how->weights != FB_F16 && how->weights != FB_BF16)
    return "cuDNN has the backward pass of attention only for f16 and bf16";
  if (in[FB_ATTENTION_Q]->type.shape[3] % 8 != 0 || in[FB_ATTENTION_V]->type.shape[3] % 8 != 0)
    return "cuDNN's backward pass of attention needs heads that are a multiple of 8 wide";
  if (how->softcap != 0)
    return "cuDNN is not given the backward pass of attention with a soft cap";
  if (in[FB_ATTENTION_SCORE_SCALE] || in[FB_ATTENTION_VALUE_SCALE] || in[FB_ATTENTION_RESULT_SCALE]
      || how->value_scale == 0)
    return "cuDNN's backward pass of attention takes its scales only as numbers, and above 0";
  for (int slot = FB_ATTENTION_KT; slot <= FB_ATTENTION_V; slot++)
    if (in[slot]->type.shape[0] != in[FB_ATTENTION_Q]->type.shape[0])
      return "cuDNN does not sum the gradient of keys or values that a batch shares";
  for (int slot = 0; slot < prim->n_operands; slot++)
    if (slot != FB_ATTENTION_V && in[slot] == in[FB_ATTENTION_V])
      return "cuDNN reads v transposed, so the same tensor cannot be another operand too";
  return attention_obstacle (prim);
}

static gboolean
is_spread_source (const FbValue *input)
{
  FB_EACH (FbPrim, copy, input->users)
    FB_EACH (FbPrim, view, fb_prim_output (copy)->users)
      if (fb_is_spread (fb_prim_output (view)))
        return TRUE;
  return FALSE;
}

/* Why one operation graph cannot state @prim, or NULL. */
static const char *
obstacle (const FbPrim *prim)
{
  switch (prim->kind) {
  case FB_PRIM_INPUT:
    if (is_spread_source (prim->outputs[0]))
      return "cuDNN takes block scales only without zero points, in front of a product";
    return fb_type_repeats (&prim->outputs[0]->type)
             ? "cuDNN broadcasts axes of extent 1, not axes of stride 0"
             : NULL;
  case FB_PRIM_CONSTANT:
    return NULL;
  case FB_PRIM_VIEW:
    return prim->params.view.kind == FB_VIEW_EXPAND ? "cuDNN has no operation that repeats an axis"
                                                    : NULL;
  case FB_PRIM_GATHER:
  case FB_PRIM_GATHER_ELEMENTS:
    return "cuDNN has no gather operation";
  case FB_PRIM_SCATTER:
    return "cuDNN scatters only the rows of a grouped matmul";
  case FB_PRIM_SORT:
    return "cuDNN has no operation that sorts";
  case FB_PRIM_SCAN:
    return "cuDNN has no running sum";
  case FB_PRIM_BITCAST:
    return "cuDNN converts values between dtypes, and cannot reinterpret their bits";
  case FB_PRIM_ROUTING:
    return "cuDNN has no operation that routes tokens";
  case FB_PRIM_GROUPED_WEIGHTS:
    return "cuDNN has the gradient of a grouped matmul's weights only from 9.22 on, and is not "
           "asked for it";
  case FB_PRIM_ATTENTION:
    if (attention_obstacle (prim))
      return attention_obstacle (prim);
    break;
  case FB_PRIM_ATTENTION_BACKWARD:
    if (attention_backward_obstacle (prim))
      return attention_backward_obstacle (prim);
    break;
  case FB_PRIM_NORM:
  case FB_PRIM_NORM_TRAINING:
  case FB_PRIM_NORM_BACKWARD:
    if (!prim->operands[FB_NORM_SCALE])
      return "cuDNN's norms need a scale; wire one";
    if (prim->kind == FB_PRIM_NORM_TRAINING && prim->params.row.per_channel
        && !prim->operands[FB_NORM_BIAS])
      return "cuDNN's batch norm needs a bias; wire one";
    break;
  case FB_PRIM_POOL:
    if (!prim->outputs[0])
      return "cuDNN cannot give a pooling's index without its values";
    break;
  case FB_PRIM_INTERPOLATE:
    if (prim->params.interpolate.mode == FB_SAMPLE_ROUND)
      return "cuDNN's resampling cannot round to the nearest cell; use align origin";
    break;
  case FB_PRIM_GROUPED_MATMUL:
    for (int slot = 2; slot < prim->n_operands; slot++)
      if (prim->operands[slot]
          && (prim->operands[slot]->prim->kind != FB_PRIM_INPUT
              || prim->operands[slot]->type.dtype != FB_I32))
        return "cuDNN takes offsets and indices only as i32 inputs";
    break;
  case FB_PRIM_POINTWISE:
    if (function_obstacle (prim->params.pointwise.fn))
      return function_obstacle (prim->params.pointwise.fn);
    break;
  case FB_PRIM_INDEX:
  case FB_PRIM_REDUCE:
  case FB_PRIM_SOFTMAX:
  case FB_PRIM_MATMUL:
  case FB_PRIM_CONV:
  case FB_PRIM_CONV_TRANSPOSE:
  case FB_PRIM_CONCAT:
  case FB_PRIM_CONV_WEIGHTS:
  case FB_PRIM_POOL_BACKWARD:
    break;
  }
  return dtype_obstacle (prim);
}

static gboolean
has_unit_stride (const FbType *type)
{
  for (int axis = 0; axis < type->rank; axis++)
    if (type->shape[axis] > 1 && type->strides[axis] == 1)
      return TRUE;
  return fb_type_count (type) == 1;
}

/* The product whose epilogue computes @value, or NULL. */
static const FbPrim *
find_product (const FbValue *value)
{
  while (fb_prim_is_map (value->prim) && value->prim->n_operands > 0) {
    const FbValue *computed = NULL;

    for (int slot = 0; slot < value->prim->n_operands; slot++)
      if (value->prim->operands[slot] && !fb_prim_is_source (value->prim->operands[slot]->prim))
        computed = value->prim->operands[slot];
    if (!computed)
      return NULL;
    value = computed;
  }
  return fb_prim_is_product (value->prim) ? value->prim : NULL;
}

/* Such as a U-Net's time embedding. */
static gboolean
has_one_cell_for_each_image (const FbType *x, const FbType *y)
{
  return x->rank == y->rank && x->rank > 2 && x->shape[0] > 1
         && fb_type_count (x) == x->shape[0] * x->shape[1]
         && fb_type_count (y) > y->shape[0] * y->shape[1];
}

static gboolean
has_one_cell_for_each_row (const FbType *x, const FbType *y)
{
  return x->shape[x->rank - 1] == 1
         && fb_type_count (x) * y->shape[y->rank - 1] == fb_type_count (y);
}

static gboolean
repeats_along_fastest_axis (const FbType *x, const FbType *y)
{
  for (int axis = 0; axis < y->rank && fb_type_count (x) > 1; axis++)
    if (y->shape[axis] > 1 && y->strides[axis] == 1)
      return axis < y->rank - x->rank || x->shape[axis - y->rank + x->rank] == 1;
  return FALSE;
}

static gboolean
is_all_pointwise (const FbProgram *program)
{
  FB_EACH (FbPrim, prim, program->prims)
    if (!fb_prim_is_source (prim) && prim->kind != FB_PRIM_POINTWISE)
      return FALSE;
  return TRUE;
}

/* Of the operand @x of the pointwise step that gives @y, behind @product if there is one. */
static const char *
misread_operand (const FbProgram *program, const FbPrim *product, const FbValue *x,
                 const FbValue *y)
{
  gboolean is_in_memory = x->prim->kind == FB_PRIM_INPUT;

  if (is_in_memory && x->type.dtype == FB_I64 && y->prim->compute != FB_I64)
    return "the kernel that cuDNN generates for an operand of i64 does not compile";
  if (product && fb_prim_has_window (product) && has_one_cell_for_each_image (&x->type, &y->type))
    return "behind a convolution, cuDNN misreads an operand that varies with the image but not "
           "with the pixel, and can fault";
  if (product && product->kind == FB_PRIM_GROUPED_MATMUL && is_in_memory
      && !has_one_cell_for_each_row (&x->type, &y->type))
    return "behind a grouped matmul, cuDNN reads an operand rightly only if it has one value for "
           "each row";
  if (!fb_prim_is_source (x->prim) && repeats_along_fastest_axis (&x->type, &y->type)
      && is_all_pointwise (program))
    return "cuDNN's pointwise engine is wrong where a value that it computes is then repeated "
           "along the fastest axis";
  return NULL;
}

/* What cuDNN can be told and accepts, but means otherwise. Verifying would find each of these out,
 * after compiling every engine. */
static const char *
misreading (const FbProgram *program, const FbPrim *prim)
{
  const FbValue *y = fb_prim_output (prim);
  FbDtype dtype = y->type.dtype;

  if ((y->is_result || prim->kind == FB_PRIM_INPUT) && !has_unit_stride (&y->type))
    return "cuDNN's engines misread a tensor that has stride 1 along none of its axes; pack it";
  if (prim->kind == FB_PRIM_POINTWISE && prim->compute != FB_I64 && !fb_dtype_is_float (dtype)
      && dtype != FB_BOOL)
    return "cuDNN rounds a float to the nearest integer, where a cast truncates";
  if (fb_prim_is_product (prim) && prim->compute == FB_I64
      && fb_dtype_size (prim->operands[0]->type.dtype) > 1)
    return "cuDNN multiplies integers only of 8 bits";
  if (prim->kind == FB_PRIM_NORM_TRAINING
      && prim->operands[FB_NORM_SCALE] == fb_prim_operand (prim, FB_NORM_BIAS))
    return "cuDNN fails on a norm with statistics whose scale is also its bias";
  if (prim->kind != FB_PRIM_POINTWISE)
    return NULL;

  const FbPrim *product = find_product (y);
  const char *why = NULL;

  for (int slot = 0; !why && slot < prim->n_operands; slot++)
    why = misread_operand (program, product, prim->operands[slot], y);
  return why;
}

gboolean
fb_cudnn_can_state (const FbProgram *program, gboolean as_written, GError **error)
{
  FB_EACH (FbPrim, prim, program->prims) {
    const char *why = obstacle (prim);

    if (!why && prim->kind == FB_PRIM_ATTENTION_BACKWARD
        && program->prims->len > program->inputs->len + 1)
      why = "cuDNN runs the backward pass of attention only as a graph by itself";
    if (!why && prim->kind == FB_PRIM_ATTENTION && !fb_attention_can_be_spelt (prim)
        && program->prims->len > program->inputs->len + 1)
      why = "cuDNN is given paged and ragged attention only as a graph by itself";
    if (!why && !as_written)
      why = misreading (program, prim);
    if (why)
      return fb_fail (error, FB_ERROR_REFUSED, "%s (in %s)", why, prim->node);
  }
  return TRUE;
}
