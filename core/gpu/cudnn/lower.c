#include "gpu/cudnn/lowering.h"
#include "gpu/runtime/device.h"
#include "ir/backward.h"
#include "plan/attention-access.h"
#include "plan/cudnn-form.h"

#define WORKSPACE_ALIGNMENT 256

static cudnnDataType_t
data_type (FbDtype dtype)
{
  switch (dtype) {
  case FB_F64:
    return CUDNN_DATA_DOUBLE;
  case FB_F32:
    return CUDNN_DATA_FLOAT;
  case FB_F16:
    return CUDNN_DATA_HALF;
  case FB_BF16:
    return CUDNN_DATA_BFLOAT16;
  case FB_F8E4M3:
    return CUDNN_DATA_FP8_E4M3;
  case FB_F8E5M2:
    return CUDNN_DATA_FP8_E5M2;
  case FB_I64:
    return CUDNN_DATA_INT64;
  case FB_I32:
    return CUDNN_DATA_INT32;
  case FB_I8:
    return CUDNN_DATA_INT8;
  case FB_U8:
    return CUDNN_DATA_UINT8;
  case FB_BOOL:
    return CUDNN_DATA_BOOLEAN;
  case FB_F4E2M1:
    return CUDNN_DATA_FP4_E2M1;
  case FB_F8E8M0:
    return CUDNN_DATA_FP8_E8M0;
  case FB_I4:
    return CUDNN_DATA_INT4;
  case FB_U4:
    return CUDNN_DATA_UINT4;
  }
  g_assert_not_reached ();
}

#define SAME(NAME)                                                                                 \
  case FB_FN_##NAME:                                                                               \
    return CUDNN_POINTWISE_##NAME
#define FORWARD(NAME)                                                                              \
  case FB_FN_##NAME:                                                                               \
    return CUDNN_POINTWISE_##NAME##_FWD
#define COMPARE(NAME)                                                                              \
  case FB_FN_##NAME:                                                                               \
    return CUDNN_POINTWISE_CMP_##NAME
#define LOGICAL(NAME)                                                                              \
  case FB_FN_##NAME:                                                                               \
    return CUDNN_POINTWISE_LOGICAL_##NAME

static cudnnPointwiseMode_t
pointwise_mode (FbFunction fn)
{
  switch (fn) {
    SAME (IDENTITY);
    SAME (ABS);
    SAME (NEG);
    SAME (CEIL);
    SAME (FLOOR);
    SAME (EXP);
    SAME (LOG);
    SAME (SQRT);
    SAME (RSQRT);
    SAME (RECIPROCAL);
    SAME (SIN);
    SAME (COS);
    SAME (TAN);
    SAME (ERF);
    SAME (ADD);
    SAME (SUB);
    SAME (MUL);
    SAME (DIV);
    SAME (POW);
    SAME (MOD);
    SAME (MAX);
    SAME (MIN);
    SAME (ATAN2);
    SAME (ADD_SQUARE);
    FORWARD (TANH);
    FORWARD (SIGMOID);
    FORWARD (GELU);
    FORWARD (RELU);
    FORWARD (ELU);
    FORWARD (SOFTPLUS);
    COMPARE (EQ);
    COMPARE (LT);
    COMPARE (LE);
    COMPARE (GT);
    COMPARE (GE);
    LOGICAL (NOT);
    LOGICAL (AND);
    LOGICAL (OR);
  case FB_FN_NE:
    return CUDNN_POINTWISE_CMP_NEQ;
  case FB_FN_SILU:
    return CUDNN_POINTWISE_SWISH_FWD;
  case FB_FN_GELU_TANH:
    return CUDNN_POINTWISE_GELU_APPROX_TANH_FWD;
  case FB_FN_SELECT:
    return CUDNN_POINTWISE_BINARY_SELECT;
  /* These cannot be in the form. */
  case FB_FN_ROUND:
  case FB_FN_FLOOR_DIV:
  case FB_FN_BIT_AND:
  case FB_FN_BIT_OR:
  case FB_FN_BIT_XOR:
  case FB_FN_SHIFT_LEFT:
  case FB_FN_SHIFT_RIGHT:
    break;
  }
  g_assert_not_reached ();
}

static FbDescriptor
tensor (FbLowering *l, const FbType *type, gint64 uid, int alignment, gboolean is_virtual,
        const FbScalarValue *scalar, FbDescriptor ragged_offsets)
{
  if (scalar) {
    g_array_append_val (l->graph->uids, uid);
    g_array_append_vals (l->graph->scalars, scalar, 1);
  }
  return FB_DESCRIPTOR (
    l->s, TENSOR, FB_ENUM (TENSOR_DATA_TYPE, DATA_TYPE, data_type (type->dtype)),
    FB_LIST (TENSOR_DIMENSIONS, INT64, type->rank, type->shape),
    FB_LIST (TENSOR_STRIDES, INT64, type->rank, type->strides), FB_INT (TENSOR_UNIQUE_ID, uid),
    FB_INT (TENSOR_BYTE_ALIGNMENT, alignment), FB_PART (TENSOR_RAGGED_OFFSET_DESC, ragged_offsets),
    FB_ONE (TENSOR_IS_VIRTUAL, BOOLEAN, guint8, is_virtual),
    FB_ONE (TENSOR_IS_BY_VALUE, BOOLEAN, guint8, scalar && !scalar->is_on_device));
}

static gint64
uid_of (const FbValue *value)
{
  return value->id + 1;
}

/* Engines take the alignment of a tensor's first row for that of all. Most work the others' out
 * from the shape of a packed tensor, but attention's do not, and none looks at gaps. */
static int
row_alignment (const FbLowering *l, const FbValue *value)
{
  const FbType *type = &value->type;
  gint64 bytes = value->prim->alignment;

  if (!value->is_result && value->prim->kind != FB_PRIM_INPUT)
    return 16;
  for (int axis = 0; (l->n_products > 1 || !fb_type_is_dense (type)) && axis < type->rank; axis++)
    if (type->shape[axis] > 1 && type->strides[axis] > 1
        && (type->shape[type->rank - 1] > 1 || l->n_products < 2))
      bytes |= fb_dtype_bytes (type->dtype, type->strides[axis]);
  return (int)(bytes & -bytes);
}

FbDescriptor
fb_lower_tensor (FbLowering *l, const FbValue *value, const FbType *type,
                 FbDescriptor ragged_offsets)
{
  const FbPrim *prim = value->prim;
  FbScalarValue scalar = { .real = (float)prim->params.constant.real,
                           .is_on_device = prim->params.constant.is_on_device };

  if (value->type.dtype == FB_I32)
    scalar.whole = (gint32)prim->params.constant.whole;
  return tensor (l, type, uid_of (value), row_alignment (l, value),
                 !value->is_result && !value->is_scratch && !fb_prim_is_source (prim),
                 prim->kind == FB_PRIM_CONSTANT ? &scalar : NULL, ragged_offsets);
}

cudnnDataType_t
fb_lower_precision (const FbPrim *prim)
{
  return prim->compute == FB_I64 ? CUDNN_DATA_INT32 : data_type (prim->compute);
}

static FbDescriptor
lower_pointwise (FbLowering *l)
{
  const FbPrim *prim = l->prim;
  FbFunction fn = prim->params.pointwise.fn;
  double p = prim->params.pointwise.p, q = prim->params.pointwise.q;
  gboolean is_select = fn == FB_FN_SELECT;
  gboolean is_logic = fb_function_is_test (fn) && prim->compute == FB_I64;
  FbDescriptor how = FB_DESCRIPTOR (
    l->s, POINTWISE, FB_ENUM (POINTWISE_MODE, POINTWISE_MODE, pointwise_mode (fn)),
    FB_ENUM (POINTWISE_MATH_PREC, DATA_TYPE,
             is_logic ? CUDNN_DATA_BOOLEAN : fb_lower_precision (prim)),
    FB_LIST (POINTWISE_RELU_LOWER_CLIP_SLOPE, DOUBLE, fn == FB_FN_RELU && p != 0, &p),
    FB_LIST (POINTWISE_RELU_UPPER_CLIP, DOUBLE, fn == FB_FN_RELU && q != INFINITY, &q),
    FB_LIST (POINTWISE_ELU_ALPHA, DOUBLE, fn == FB_FN_ELU, &p),
    FB_LIST (POINTWISE_SOFTPLUS_BETA, DOUBLE, fn == FB_FN_SOFTPLUS, &p));

  return FB_DESCRIPTOR (l->s, OPERATION_POINTWISE, FB_PART (OPERATION_POINTWISE_PW_DESCRIPTOR, how),
                        FB_PART (OPERATION_POINTWISE_XDESC, l->in[is_select]),
                        FB_PART (OPERATION_POINTWISE_BDESC, l->in[is_select + 1]),
                        FB_PART (OPERATION_POINTWISE_TDESC, is_select ? l->in[0] : NULL),
                        FB_PART (OPERATION_POINTWISE_YDESC, l->out[0]));
}

static FbDescriptor
lower_block_scales (FbLowering *l)
{
  const gint32 block[] = { (gint32)l->prim->params.pointwise.p,
                           (gint32)l->prim->params.pointwise.q };

  return FB_DESCRIPTOR (
    l->s, OPERATION_BLOCK_SCALE_DEQUANTIZE,
    FB_PART (OPERATION_BLOCK_SCALE_DEQUANTIZE_XDESC, l->in[0]),
    FB_PART (OPERATION_BLOCK_SCALE_DEQUANTIZE_SCALE_DESC, l->in[1]),
    FB_PART (OPERATION_BLOCK_SCALE_DEQUANTIZE_YDESC, l->out[0]),
    FB_ENUM (OPERATION_BLOCK_SCALE_DEQUANTIZE_MATH_PREC, DATA_TYPE, data_type (l->prim->compute)),
    FB_LIST (OPERATION_BLOCK_SCALE_DEQUANTIZE_BLOCK_SIZE, INT32, 2, block));
}

static FbDescriptor
lower_index (FbLowering *l)
{
  FbDescriptor how = FB_DESCRIPTOR (
    l->s, POINTWISE, FB_ENUM (POINTWISE_MODE, POINTWISE_MODE, CUDNN_POINTWISE_GEN_INDEX),
    FB_ENUM (POINTWISE_MATH_PREC, DATA_TYPE, fb_lower_precision (l->prim)),
    FB_INT (POINTWISE_AXIS, l->prim->params.axis));

  return FB_DESCRIPTOR (l->s, OPERATION_POINTWISE, FB_PART (OPERATION_POINTWISE_PW_DESCRIPTOR, how),
                        FB_PART (OPERATION_POINTWISE_XDESC, l->in[0]),
                        FB_PART (OPERATION_POINTWISE_YDESC, l->out[0]));
}

static FbDescriptor
lower_reduce (FbLowering *l)
{
  static const cudnnReduceTensorOp_t modes[] = {
    [FB_REDUCE_SUM] = CUDNN_REDUCE_TENSOR_ADD,     [FB_REDUCE_PROD] = CUDNN_REDUCE_TENSOR_MUL,
    [FB_REDUCE_MIN] = CUDNN_REDUCE_TENSOR_MIN,     [FB_REDUCE_MAX] = CUDNN_REDUCE_TENSOR_MAX,
    [FB_REDUCE_AMAX] = CUDNN_REDUCE_TENSOR_AMAX,   [FB_REDUCE_MEAN] = CUDNN_REDUCE_TENSOR_AVG,
    [FB_REDUCE_NORM1] = CUDNN_REDUCE_TENSOR_NORM1, [FB_REDUCE_NORM2] = CUDNN_REDUCE_TENSOR_NORM2,
  };
  FbDescriptor how = FB_DESCRIPTOR (
    l->s, REDUCTION,
    FB_ENUM (REDUCTION_OPERATOR, REDUCTION_OPERATOR_TYPE, modes[l->prim->params.row.mode]),
    FB_ENUM (REDUCTION_COMP_TYPE, DATA_TYPE, fb_lower_precision (l->prim)));

  return FB_DESCRIPTOR (l->s, OPERATION_REDUCTION, FB_PART (OPERATION_REDUCTION_DESC, how),
                        FB_PART (OPERATION_REDUCTION_XDESC, l->in[0]),
                        FB_PART (OPERATION_REDUCTION_YDESC, l->out[0]));
}

static cudnnBackendNormMode_t
norm_mode (const FbPrim *prim)
{
  return prim->params.row.per_channel ? CUDNN_BATCH_NORM
         : prim->params.row.centered  ? CUDNN_LAYER_NORM
                                      : CUDNN_RMS_NORM;
}

static FbDescriptor
lower_norm (FbLowering *l)
{
  const FbPrim *prim = l->prim;
  FbType one = fb_type (FB_F32, prim->outputs[0]->type.rank, (gint64[]){ 1, 1, 1, 1, 1, 1, 1, 1 });
  FbDescriptor epsilon = tensor (l, &one, l->next_uid++, 16, FALSE,
                                 &(FbScalarValue){ .real = (float)prim->params.row.epsilon }, NULL);

  return FB_DESCRIPTOR (
    l->s, OPERATION_NORM_FORWARD, FB_ENUM (OPERATION_NORM_FWD_MODE, NORM_MODE, norm_mode (prim)),
    FB_ENUM (OPERATION_NORM_FWD_PHASE, NORM_FWD_PHASE,
             prim->kind == FB_PRIM_NORM ? CUDNN_NORM_FWD_INFERENCE : CUDNN_NORM_FWD_TRAINING),
    FB_PART (OPERATION_NORM_FWD_XDESC, l->in[0]), FB_PART (OPERATION_NORM_FWD_SCALE_DESC, l->in[1]),
    FB_PART (OPERATION_NORM_FWD_BIAS_DESC, l->in[2]),
    FB_PART (OPERATION_NORM_FWD_EPSILON_DESC, epsilon),
    FB_PART (OPERATION_NORM_FWD_YDESC, l->out[FB_NORM_Y]),
    FB_PART (OPERATION_NORM_FWD_MEAN_DESC, l->out[FB_NORM_MEAN]),
    FB_PART (OPERATION_NORM_FWD_INV_VARIANCE_DESC, l->out[FB_NORM_INV_STD]));
}

static FbDescriptor
lower_norm_backward (FbLowering *l)
{
  return FB_DESCRIPTOR (
    l->s, OPERATION_NORM_BACKWARD,
    FB_ENUM (OPERATION_NORM_BWD_MODE, NORM_MODE, norm_mode (l->prim)),
    FB_PART (OPERATION_NORM_BWD_XDESC, l->in[FB_NORM_X]),
    FB_PART (OPERATION_NORM_BWD_SCALE_DESC, l->in[FB_NORM_SCALE]),
    FB_PART (OPERATION_NORM_BWD_DYDESC, l->in[FB_NORM_DY]),
    FB_PART (OPERATION_NORM_BWD_MEAN_DESC, l->in[FB_NORM_SAVED_MEAN]),
    FB_PART (OPERATION_NORM_BWD_INV_VARIANCE_DESC, l->in[FB_NORM_SAVED_INV_STD]),
    FB_PART (OPERATION_NORM_BWD_DXDESC, l->out[FB_NORM_X]),
    FB_PART (OPERATION_NORM_BWD_DSCALE_DESC, l->out[FB_NORM_SCALE]),
    FB_PART (OPERATION_NORM_BWD_DBIAS_DESC, l->out[FB_NORM_BIAS]));
}

static FbDescriptor
lower_matmul (FbLowering *l)
{
  const FbPrim *prim = l->prim;
  FbDescriptor how = FB_DESCRIPTOR (
    l->s, MATMUL, FB_ENUM (MATMUL_COMP_TYPE, DATA_TYPE, fb_lower_precision (prim)),
    FB_LIST (MATMUL_PADDING_VALUE, DOUBLE, l->in[2] || l->in[3], &prim->params.padding_value));

  return FB_DESCRIPTOR (l->s, OPERATION_MATMUL, FB_PART (OPERATION_MATMUL_DESC, how),
                        FB_PART (OPERATION_MATMUL_ADESC, l->in[0]),
                        FB_PART (OPERATION_MATMUL_BDESC, l->in[1]),
                        FB_PART (OPERATION_MATMUL_CDESC, l->out[0]),
                        FB_PART (OPERATION_MATMUL_GEMM_M_OVERRIDE_DESC, l->in[2]),
                        FB_PART (OPERATION_MATMUL_GEMM_N_OVERRIDE_DESC, l->in[3]),
                        FB_PART (OPERATION_MATMUL_GEMM_K_OVERRIDE_DESC, l->in[4]));
}

static FbDescriptor
lower_grouped_matmul (FbLowering *l)
{
#if CUDNN_VERSION >= 91500
  static const cudnnMoeGroupedMatmulMode_t modes[] = {
    [FB_GROUPED_NONE] = CUDNN_MOE_GROUPED_MATMUL_MODE_NONE,
    [FB_GROUPED_GATHER] = CUDNN_MOE_GROUPED_MATMUL_MODE_GATHER,
    [FB_GROUPED_SCATTER] = CUDNN_MOE_GROUPED_MATMUL_MODE_SCATTER,
  };
  const FbPrim *prim = l->prim;

  if (cudnnGetVersion () >= 91500)
    return FB_DESCRIPTOR (
      l->s, OPERATION_MOE_GROUPED_MATMUL,
      FB_ENUM (OPERATION_MOE_GROUPED_MATMUL_MODE, MOE_GROUPED_MATMUL_MODE,
               modes[prim->params.grouped.mode]),
      FB_ENUM (OPERATION_MOE_GROUPED_MATMUL_MATH_PREC, DATA_TYPE, fb_lower_precision (prim)),
      FB_PART (OPERATION_MOE_GROUPED_MATMUL_TOKEN_DESC, l->in[0]),
      FB_PART (OPERATION_MOE_GROUPED_MATMUL_WEIGHT_DESC, l->in[1]),
      FB_PART (OPERATION_MOE_GROUPED_MATMUL_FIRST_TOKEN_OFFSET_DESC, l->in[2]),
      FB_PART (OPERATION_MOE_GROUPED_MATMUL_TOKEN_INDEX_DESC, l->in[3]),
      FB_PART (OPERATION_MOE_GROUPED_MATMUL_TOKEN_KS_DESC, l->in[4]),
      FB_LIST (OPERATION_MOE_GROUPED_MATMUL_TOP_K, INT32, l->in[4] != NULL,
               (gint32[]){ prim->params.grouped.top_k }),
      FB_PART (OPERATION_MOE_GROUPED_MATMUL_OUTPUT_DESC, l->out[0]));
#endif
  if (!l->s->error)
    fb_fail (
      &l->s->error, FB_ERROR_REFUSED,
      "a grouped matmul needs cuDNN 9.15 or later, both when Fuseboard is built and when it runs");
  return NULL;
}

static FbDescriptor
lower_concat (FbLowering *l)
{
  const FbPrim *prim = l->prim;
  g_autofree FbDescriptor *parts = g_new (FbDescriptor, prim->n_operands);

  for (int slot = 0; slot < prim->n_operands; slot++)
    parts[slot] = l->tensors[prim->operands[slot]->id];
  return FB_DESCRIPTOR (
    l->s, OPERATION_CONCAT, FB_INT (OPERATION_CONCAT_AXIS, prim->params.axis),
    FB_LIST (OPERATION_CONCAT_INPUT_DESCS, BACKEND_DESCRIPTOR, prim->n_operands, parts),
    FB_PART (OPERATION_CONCAT_OUTPUT_DESC, l->out[0]));
}

static FbDescriptor
lower_view (FbLowering *l)
{
  if (l->prim->params.view.kind == FB_VIEW_SLICE && !l->s->error)
    fb_fail (&l->s->error, FB_ERROR_REFUSED,
             "to cuDNN a slice is an offset from a pointer, so it cannot be taken of a tensor that "
             "the same graph computes");
  return FB_DESCRIPTOR (l->s, OPERATION_RESHAPE, FB_PART (OPERATION_RESHAPE_XDESC, l->in[0]),
                        FB_PART (OPERATION_RESHAPE_YDESC, l->out[0]));
}

static FbDescriptor
lower (FbLowering *l, const FbPrim *prim)
{
  l->prim = prim;
  for (gsize slot = 0; slot < G_N_ELEMENTS (l->in); slot++) {
    const FbValue *x = fb_prim_operand (prim, (int)slot);

    l->in[slot] = x ? l->tensors[x->id] : NULL;
  }
  for (gsize slot = 0; slot < G_N_ELEMENTS (l->out); slot++)
    l->out[slot] = fb_prim_output_at (prim, (int)slot) ? l->tensors[prim->outputs[slot]->id] : NULL;

  switch (prim->kind) {
  case FB_PRIM_VIEW:
    return lower_view (l);
  case FB_PRIM_POINTWISE:
    return fb_prim_scales_blocks (prim) ? lower_block_scales (l) : lower_pointwise (l);
  case FB_PRIM_INDEX:
    return lower_index (l);
  case FB_PRIM_REDUCE:
    return lower_reduce (l);
  case FB_PRIM_NORM:
  case FB_PRIM_NORM_TRAINING:
    return lower_norm (l);
  case FB_PRIM_NORM_BACKWARD:
    return lower_norm_backward (l);
  case FB_PRIM_MATMUL:
    return lower_matmul (l);
  case FB_PRIM_GROUPED_MATMUL:
    return lower_grouped_matmul (l);
  case FB_PRIM_CONV:
  case FB_PRIM_CONV_TRANSPOSE:
  case FB_PRIM_CONV_WEIGHTS:
    return fb_lower_conv (l);
  case FB_PRIM_POOL:
  case FB_PRIM_INTERPOLATE:
  case FB_PRIM_POOL_BACKWARD:
    return fb_lower_resample (l);
  case FB_PRIM_CONCAT:
    return lower_concat (l);
  case FB_PRIM_GATHER:
    return fb_lower_paged_load (l);
  /* These are tensors, or cannot be in the form. */
  case FB_PRIM_INPUT:
  case FB_PRIM_CONSTANT:
  case FB_PRIM_SOFTMAX:
  case FB_PRIM_GATHER_ELEMENTS:
  case FB_PRIM_SCATTER:
  case FB_PRIM_SORT:
  case FB_PRIM_SCAN:
  case FB_PRIM_BITCAST:
  case FB_PRIM_ATTENTION:
  case FB_PRIM_ROUTING:
  case FB_PRIM_ATTENTION_BACKWARD:
  case FB_PRIM_GROUPED_WEIGHTS:
    break;
  }
  g_assert_not_reached ();
}

static void
add_scratch (FbOpGraph *graph, const FbProgram *form)
{
  gint64 end = 0;

  graph->scratch = g_array_new (FALSE, FALSE, sizeof (gint64));
  g_array_append_val (graph->scratch, end);
  FB_EACH (FbValue, value, form->values)
    if (value->is_scratch) {
      end += fb_round_up (fb_type_span (&value->type), WORKSPACE_ALIGNMENT);
      g_array_append_vals (graph->uids, (gint64[]){ uid_of (value) }, 1);
      g_array_append_val (graph->scratch, end);
    }
}

FbOpGraph *
fb_op_graph_new (const FbProgram *form, cudnnHandle_t handle, GError **error)
{
  g_autoptr (FbOpGraph) graph = g_atomic_rc_box_new0 (FbOpGraph);
  g_autofree FbDescriptor *tensors = g_new0 (FbDescriptor, form->values->len);
  g_autoptr (GPtrArray) operations = g_ptr_array_new ();
  FbLowering l = { graph, &graph->scope, tensors, form->values->len + 1 };

  graph->form = fb_program_ref (form);
  graph->uids = g_array_new (FALSE, FALSE, sizeof (gint64));
  graph->scalars = g_array_new (FALSE, FALSE, sizeof (FbScalarValue));
  FB_EACH (FbValue, input, form->inputs)
    g_array_append_vals (graph->uids, (gint64[]){ uid_of (input) }, 1);
  FB_EACH (FbResult, result, form->results)
    g_array_append_vals (graph->uids, (gint64[]){ uid_of (result->value) }, 1);
  add_scratch (graph, form);
  FB_EACH (FbPrim, prim, form->prims)
    l.n_products += fb_prim_is_product (prim);
  FB_EACH (FbValue, value, form->values)
    tensors[value->id] = fb_lower_tensor (&l, value, &value->type, NULL);
  FB_EACH (FbPrim, prim, form->prims)
    fb_lower_access_tensors (&l, prim);
  FB_EACH (FbPrim, prim, form->prims)
    if (!fb_prim_is_source (prim) && fb_prim_indirection (prim) < FB_RAGGED)
      g_ptr_array_add (operations, lower (&l, prim));
  graph->graph = FB_DESCRIPTOR (
    l.s, OPERATIONGRAPH,
    FB_LIST (OPERATIONGRAPH_OPS, BACKEND_DESCRIPTOR, operations->len, operations->pdata),
    FB_POINTER (OPERATIONGRAPH_HANDLE, HANDLE, handle));
  return fb_scope_check (l.s, error) ? g_steal_pointer (&graph) : NULL;
}

const FbValue *
fb_op_graph_value (const FbOpGraph *graph, gint64 uid)
{
  return graph->form->values->pdata[uid - 1];
}

static void
op_graph_clear (gpointer data)
{
  FbOpGraph *graph = data;

  fb_scope_clear (&graph->scope);
  fb_program_free (graph->form);
  g_array_unref (graph->uids);
  g_array_unref (graph->scratch);
  g_array_unref (graph->scalars);
}

void
fb_op_graph_unref (FbOpGraph *graph)
{
  g_atomic_rc_box_release_full (graph, op_graph_clear);
}
