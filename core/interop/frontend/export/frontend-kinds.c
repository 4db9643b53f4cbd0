#include "interop/common/vocabulary.h"
#include "interop/frontend/export/frontend.h"
#include "ir/backward.h"
#include "plan/cudnn-form.h"

#define PORTS(...) ((const FbFrontendPort[]){ __VA_ARGS__, { NULL } })
#define SETTINGS(...) ((const FbFrontendSetting[]){ __VA_ARGS__, { NULL } })

/* clang-format off */
#define COMPUTE \
  { "compute_data_type", FB_SETTING_WORD, "set_compute_data_type", "compute_data_type", \
    "DataType_t", "DataType" }
#define CONV_SETTINGS SETTINGS ( \
  { "pre_padding", FB_SETTING_INTS, "set_pre_padding", "pre_padding" }, \
  { "post_padding", FB_SETTING_INTS, "set_post_padding", "post_padding" }, \
  { "stride", FB_SETTING_INTS, "set_stride", "stride" }, \
  { "dilation", FB_SETTING_INTS, "set_dilation", "dilation" }, \
  { "math_mode", FB_SETTING_WORD, "set_convolution_mode", NULL, "fe::ConvolutionMode_t" }, \
  COMPUTE)
#define NORM_SETTINGS SETTINGS ( \
  { "forward_phase", FB_SETTING_WORD, "set_forward_phase", "norm_forward_phase", \
    "fe::NormFwdPhase_t", "cudnn.norm_forward_phase" }, \
  COMPUTE)
#define SAVED_NORM_PORTS PORTS ( \
  { "DY", "grad" }, { "X", "input" }, { "SCALE", "scale" }, \
  { "MEAN", "mean", "set_saved_mean_and_inv_variance" }, \
  { "INV_VARIANCE", "inv_variance", "set_saved_mean_and_inv_variance" })
#define NORM_GRADIENTS { "DX", "DSCALE", "DBIAS" }, 3

static const FbFrontendKind kinds[] = {
  { "POINTWISE", TRUE, "Pointwise_attributes", "pointwise", NULL,
    PORTS ({ "IN_0" }, { "IN_1" }, { "IN_2" }), { "OUT_0" }, 0,
    SETTINGS ({ "mode", FB_SETTING_WORD, "set_mode", NULL, "fe::PointwiseMode_t" },
              { "axis", FB_SETTING_INT, "set_axis", "axis" },
              { "relu_lower_clip", FB_SETTING_F32, "set_relu_lower_clip", "lower_clip" },
              { "relu_upper_clip", FB_SETTING_F32, "set_relu_upper_clip", "upper_clip" },
              { "relu_lower_clip_slope", FB_SETTING_F32, "set_relu_lower_clip_slope",
                "negative_slope" },
              { "swish_beta", FB_SETTING_F32, "set_swish_beta", "swish_beta" },
              { "elu_alpha", FB_SETTING_F32, "set_elu_alpha" },
              { "softplus_beta", FB_SETTING_F32, "set_softplus_beta" },
              COMPUTE) },
  { "MATMUL", TRUE, "Matmul_attributes", "matmul", "matmul",
    PORTS ({ "A", "A" }, { "B", "B" }, { "M_override", NULL, "set_m_override" },
           { "N_override", NULL, "set_n_override" }, { "K_override", NULL, "set_k_override" }),
    { "C" }, 0,
    SETTINGS ({ "padding_value", FB_SETTING_F64, "set_padding", "padding" }, COMPUTE) },
  { "REDUCTION", TRUE, "Reduction_attributes", "reduction", "reduction",
    PORTS ({ "X", "input" }), { "Y" }, 0,
    SETTINGS ({ "mode", FB_SETTING_WORD, "set_mode", "mode", "fe::ReductionMode_t",
                "cudnn.reduction_mode" },
              { "is_deterministic", FB_SETTING_FLAG },
              COMPUTE) },
  { "CONV_FPROP", TRUE, "Conv_fprop_attributes", "conv_fprop", "conv_fprop",
    PORTS ({ "X", "image" }, { "W", "weight" }), { "Y" }, 0, CONV_SETTINGS },
  { "CONV_DGRAD", TRUE, "Conv_dgrad_attributes", "conv_dgrad", "conv_dgrad",
    PORTS ({ "DY", "loss" }, { "W", "filter" }), { "DX" }, 0, CONV_SETTINGS },
  { "MOE_GROUPED_MATMUL", TRUE, "Moe_grouped_matmul_attributes", "moe_grouped_matmul",
    "moe_grouped_matmul",
    PORTS ({ "Token", "token" }, { "Weight", "weight" },
           { "FirstTokenOffset", "first_token_offset" }, { "TokenIndex", "token_index" },
           { "TokenKs", "token_ks" }),
    { "Output" }, 0,
    SETTINGS ({ "mode", FB_SETTING_WORD, "set_mode", "mode", "fe::MoeGroupedMatmulMode_t",
                "cudnn.moe_grouped_matmul_mode" },
              { "top_k", FB_SETTING_INT, "set_top_k", "top_k" },
              COMPUTE) },
  { "RESAMPLE", TRUE, "Resample_attributes", "resample", NULL,
    PORTS ({ "X" }), { "Y", "Index" }, 2,
    SETTINGS ({ "resample_mode", FB_SETTING_WORD, "set_resampling_mode", NULL,
                "fe::ResampleMode_t" },
              { "padding_mode", FB_SETTING_WORD, "set_padding_mode", NULL, "fe::PaddingMode_t" },
              { "window", FB_SETTING_FRACTIONS, "set_window" },
              { "stride", FB_SETTING_FRACTIONS, "set_stride" },
              { "pre_padding", FB_SETTING_FRACTIONS, "set_pre_padding" },
              { "post_padding", FB_SETTING_FRACTIONS, "set_post_padding" },
              { "generate_index", FB_SETTING_FLAG, "set_generate_index" },
              COMPUTE) },
  { "LAYER_NORM", FALSE, "Layernorm_attributes", "layernorm", "layernorm",
    PORTS ({ "X", "input" }, { "SCALE", "scale" }, { "BIAS", "bias" },
           { "EPSILON", "epsilon", "set_epsilon" }),
    { "Y", "MEAN", "INV_VARIANCE" }, 3, NORM_SETTINGS },
  { "RMS_NORM", FALSE, "Rmsnorm_attributes", "rmsnorm", "rmsnorm",
    PORTS ({ "X", "input" }, { "SCALE", "scale" }, { "BIAS", "bias", "set_bias" },
           { "EPSILON", "epsilon", "set_epsilon" }),
    { "Y", "INV_VARIANCE" }, 2, NORM_SETTINGS },
  { "BLOCK_SCALE_DEQUANTIZE", FALSE, "Block_scale_dequantize_attributes", "block_scale_dequantize",
    "block_scale_dequantize", PORTS ({ "X", "input" }, { "scale", "descale" }), { "Y" }, FALSE,
    SETTINGS ({ "block_size", FB_SETTING_INTS, "set_block_size", "block_size" }, COMPUTE) },
  { "CONCATENATE", FALSE, "Concatenate_attributes", "concatenate", "concatenate",
    NULL, { "Y" }, 0, SETTINGS ({ "axis", FB_SETTING_INT, "set_axis", "axis" }) },

  { "BATCHNORM", FALSE, "Batchnorm_attributes", "batchnorm", "batchnorm",
    PORTS ({ "X", "input" }, { "SCALE", "scale" }, { "BIAS", "bias" },
           { "EPSILON", "epsilon", "set_epsilon" },
           { "PREV_RUNNING_MEAN", "in_running_mean", "set_previous_running_stats" },
           { "PREV_RUNNING_VAR", "in_running_var", "set_previous_running_stats" },
           { "MOMENTUM", "momentum", "set_previous_running_stats" }),
    { "Y", "MEAN", "INV_VARIANCE", "NEXT_RUNNING_MEAN", "NEXT_RUNNING_VAR" }, 5,
    SETTINGS (COMPUTE) },
  { "LAYER_NORM_BPROP", FALSE, "Layernorm_backward_attributes", "layernorm_backward",
    "layernorm_backward", SAVED_NORM_PORTS, NORM_GRADIENTS, SETTINGS (COMPUTE) },
  { "DBN", FALSE, "Batchnorm_backward_attributes", "batchnorm_backward", "batchnorm_backward",
    SAVED_NORM_PORTS, NORM_GRADIENTS, SETTINGS (COMPUTE) },
  { "RMS_NORM_BPROP", FALSE, "Rmsnorm_backward_attributes", "rmsnorm_backward", "rmsnorm_backward",
    PORTS ({ "DY", "grad" }, { "X", "input" }, { "SCALE", "scale" },
           { "INV_VARIANCE", "inv_variance" }),
    NORM_GRADIENTS, SETTINGS ({ "use_dbias", FB_SETTING_FLAG, "has_dbias", "has_dbias" }, COMPUTE) },
  { "CONV_WGRAD", TRUE, "Conv_wgrad_attributes", "conv_wgrad", "conv_wgrad",
    PORTS ({ "DY", "loss" }, { "X", "image" }), { "DW" }, 0, CONV_SETTINGS },
  { "SDPA_BWD", TRUE, "SDPA_backward_attributes", "sdpa_backward", "sdpa_backward",
    PORTS ({ "Q", "q" }, { "K", "k" }, { "V", "v" }, { "O", "o" }, { "dO", "dO" },
           { "Stats", "stats" }, { "Bias", "bias", "set_bias" },
           { "SEQ_LEN_Q", "seq_len_q", "set_seq_len_q" },
           { "SEQ_LEN_KV", "seq_len_kv", "set_seq_len_kv" },
           { "Dropout_mask", "dropout", "set_dropout" },
           { "Dropout_scale", "dropout", "set_dropout" },
           { "Dropout_scale_inv", "dropout", "set_dropout" }),
    { "dQ", "dK", "dV" }, 3,
    SETTINGS ({ "attn_scale_value", FB_SETTING_F32, "set_attn_scale", "attn_scale" },
              { "padding_mask", FB_SETTING_FLAG, "set_padding_mask", "use_padding_mask" },
              { "left_bound", FB_SETTING_INT, "set_diagonal_band_left_bound",
                "diagonal_band_left_bound" },
              { "right_bound", FB_SETTING_INT, "set_diagonal_band_right_bound",
                "diagonal_band_right_bound" },
              { "diagonal_alignment", FB_SETTING_WORD, "set_diagonal_alignment",
                "diagonal_alignment", "fe::DiagonalAlignment_t", "cudnn.diagonal_alignment" },
              { "alibi_mask", FB_SETTING_FLAG }, { "dropout_probability", FB_SETTING_F32 },
              { "max_total_seq_len_q", FB_SETTING_INT }, { "max_total_seq_len_kv", FB_SETTING_INT },
              { "is_deterministic_algorithm", FB_SETTING_FLAG }),
    { "dBias", "dBias", "set_dbias" } },
  /* cuDNN has this, and the frontend does not. */
  { "RESAMPLE_BWD", FALSE, .inputs = PORTS ({ "DY" }, { "Index" }), .outputs = { "DX" },
    .settings = SETTINGS (COMPUTE) },

  /* Only a whole graph has views, and only the JSON holds a whole graph. */
  { "SLICE", TRUE, .inputs = PORTS ({ "X" }), .outputs = { "Y" },
    .settings = SETTINGS ({ "slices", FB_SETTING_RANGES }, { "slice_strides", FB_SETTING_INTS },
                          COMPUTE) },
  { "TRANSPOSE", TRUE, .inputs = PORTS ({ "X" }), .outputs = { "Y" },
    .settings = SETTINGS ({ "permutation", FB_SETTING_INTS }, COMPUTE) },
  { "RESHAPE", FALSE, .inputs = PORTS ({ "X" }), .outputs = { "Y" },
    .settings = SETTINGS (COMPUTE) },
};
/* clang-format on */

const FbFrontendKind *
fb_frontend_kind (const char *tag)
{
  for (gsize i = 0; i < G_N_ELEMENTS (kinds); i++)
    if (g_str_equal (kinds[i].tag, tag))
      return &kinds[i];
  g_assert_not_reached ();
}

static void
set_word (JsonObject *settings, const char *key, const char *word)
{
  fb_json_set (settings, key, fb_json_string (word));
}

static void
set_unusual (JsonObject *settings, const char *key, double value, double usual)
{
  if (value != usual)
    fb_json_set (settings, key, fb_json_real (value));
}

static const char *
describe_pointwise (const FbPrim *prim, JsonObject *settings)
{
  FbFunction fn = prim->params.pointwise.fn;
  const FbFrontendFunction *function = fb_frontend_function (fn);
  double p = prim->params.pointwise.p;

  if (fb_prim_scales_blocks (prim)) {
    fb_json_set (settings, "block_size",
                 fb_json_ints ((gint64[]){ (gint64)p, (gint64)prim->params.pointwise.q }, 2));
    return "BLOCK_SCALE_DEQUANTIZE";
  }
  set_word (settings, "mode", function ? function->mode : NULL);
  if (fb_function_is_test (fn) && prim->compute == FB_I64)
    set_word (settings, "compute_data_type", fb_frontend_dtype (FB_BOOL));
  if (fn == FB_FN_RELU) {
    set_unusual (settings, "relu_lower_clip_slope", p, 0);
    set_unusual (settings, "relu_upper_clip", prim->params.pointwise.q, INFINITY);
  }
  if (fn == FB_FN_ELU || fn == FB_FN_SOFTPLUS)
    set_unusual (settings, fn == FB_FN_ELU ? "elu_alpha" : "softplus_beta", p, 1);
  return "POINTWISE";
}

static const char *
describe_conv (const FbPrim *prim, JsonObject *settings)
{
  const FbStencil *window = &prim->params.conv.window;
  int n_spatial = prim->outputs[0]->type.rank - 2;

  fb_json_set (settings, "pre_padding", fb_json_ints (window->pre, n_spatial));
  fb_json_set (settings, "post_padding", fb_json_ints (window->post, n_spatial));
  fb_json_set (settings, "stride", fb_json_ints (window->stride, n_spatial));
  fb_json_set (settings, "dilation", fb_json_ints (window->dilation, n_spatial));
  set_word (settings, "math_mode", "CROSS_CORRELATION");
  return prim->kind == FB_PRIM_CONV           ? "CONV_FPROP"
         : prim->kind == FB_PRIM_CONV_WEIGHTS ? "CONV_WGRAD"
                                              : "CONV_DGRAD";
}

static void
push_fraction (JsonObject *settings, const char *key, gint64 numerator, gint64 denominator)
{
  FbFraction fraction = fb_fraction (numerator, denominator);
  fb_json_push (settings, key, fb_json_ints ((gint64[]){ fraction.num, fraction.den }, 2));
}

static const char *
describe_pool (const FbPrim *prim, JsonObject *settings)
{
  const FbStencil *window = &prim->params.pool.window;
  set_word (settings, "resample_mode", fb_frontend_poolings[prim->params.pool.mode].theirs);
  set_word (settings, "padding_mode", fb_frontend_paddings[prim->params.pool.padding].theirs);
  fb_json_set (settings, "generate_index", fb_json_bool (prim->outputs[1] != NULL));
  for (int i = 0; i < prim->outputs[0]->type.rank - 2; i++) {
    push_fraction (settings, "window", window->size[i], 1);
    push_fraction (settings, "stride", window->stride[i], 1);
    push_fraction (settings, "pre_padding", window->pre[i], 1);
    push_fraction (settings, "post_padding", window->post[i], 1);
  }
  return "RESAMPLE";
}

/* cuDNN samples at the middle of a window, and the padding after it decides the extent. */
static const char *
describe_interpolation (const FbPrim *prim, JsonObject *settings)
{
  gboolean is_linear = prim->params.interpolate.mode == FB_SAMPLE_LINEAR;
  gint64 size = is_linear ? 2 : 1;

  set_word (settings, "resample_mode", is_linear ? "BILINEAR" : "NEAREST");
  set_word (settings, "padding_mode", fb_frontend_paddings[FB_PAD_EDGE].theirs);
  fb_json_set (settings, "generate_index", fb_json_bool (FALSE));
  for (int i = 0; i < prim->outputs[0]->type.rank - 2; i++) {
    FbFraction step = prim->params.interpolate.step[i];
    FbFraction pre = fb_fraction (size - 1, 2), post = step;
    gint64 in = prim->operands[0]->type.shape[i + 2], out = prim->outputs[0]->type.shape[i + 2];

    fb_fraction_sub (pre, prim->params.interpolate.origin[i], &pre);
    fb_fraction_mul (step, fb_fraction (out - 1, 1), &post);
    fb_fraction_add (post, fb_fraction (size - in, 1), &post);
    fb_fraction_sub (post, pre, &post);
    push_fraction (settings, "window", size, 1);
    push_fraction (settings, "stride", step.num, step.den);
    push_fraction (settings, "pre_padding", pre.num, pre.den);
    push_fraction (settings, "post_padding", post.num, post.den);
  }
  return "RESAMPLE";
}

static const char *
describe_view (const FbPrim *prim, JsonObject *settings)
{
  const FbType *type = &prim->outputs[0]->type;
  const FbParams *params = &prim->params;

  for (int i = 0; i < type->rank; i++) {
    gint64 start = params->view.start[i], step = params->view.step[i];
    if (params->view.kind == FB_VIEW_TRANSPOSE) {
      fb_json_push (settings, "permutation", fb_json_int (params->view.perm[i]));
    } else if (params->view.kind == FB_VIEW_SLICE) {
      gint64 range[] = { start, start + (type->shape[i] - 1) * step + 1 };
      fb_json_push (settings, "slices", fb_json_ints (range, 2));
      fb_json_push (settings, "slice_strides", fb_json_int (step));
    }
  }
  return (const char *[]){
    [FB_VIEW_SLICE] = "SLICE", [FB_VIEW_TRANSPOSE] = "TRANSPOSE", [FB_VIEW_RESHAPE] = "RESHAPE"
  }[params->view.kind];
}

static const char *
describe (const FbPrim *prim, JsonObject *settings)
{
  const FbParams *params = &prim->params;
  switch (prim->kind) {
  case FB_PRIM_POINTWISE:
    return describe_pointwise (prim, settings);
  case FB_PRIM_INDEX:
    set_word (settings, "mode", "GEN_INDEX");
    fb_json_set (settings, "axis", fb_json_int (params->axis));
    return "POINTWISE";
  case FB_PRIM_REDUCE:
    set_word (settings, "mode", fb_frontend_reductions[params->row.mode].theirs);
    return "REDUCTION";
  case FB_PRIM_NORM:
    set_word (settings, "forward_phase", "INFERENCE");
    return params->row.centered ? "LAYER_NORM" : "RMS_NORM";
  case FB_PRIM_NORM_TRAINING:
    set_word (settings, "forward_phase", "TRAINING");
    return params->row.per_channel ? "BATCHNORM" : params->row.centered ? "LAYER_NORM" : "RMS_NORM";
  case FB_PRIM_NORM_BACKWARD:
    fb_json_set (settings, "use_dbias", fb_json_bool (prim->outputs[FB_NORM_BIAS] != NULL));
    return params->row.per_channel ? "DBN"
           : params->row.centered  ? "LAYER_NORM_BPROP"
                                   : "RMS_NORM_BPROP";
  case FB_PRIM_POOL_BACKWARD:
    return "RESAMPLE_BWD";
  case FB_PRIM_MATMUL:
    set_unusual (settings, "padding_value", params->padding_value, 0);
    return "MATMUL";
  case FB_PRIM_GROUPED_MATMUL:
    set_word (settings, "mode", fb_frontend_grouped_modes[params->grouped.mode].theirs);
    fb_json_set (settings, "top_k", fb_json_int (params->grouped.top_k));
    return "MOE_GROUPED_MATMUL";
  case FB_PRIM_CONV:
  case FB_PRIM_CONV_TRANSPOSE:
  case FB_PRIM_CONV_WEIGHTS:
    return describe_conv (prim, settings);
  case FB_PRIM_POOL:
    return describe_pool (prim, settings);
  case FB_PRIM_INTERPOLATE:
    return describe_interpolation (prim, settings);
  case FB_PRIM_CONCAT:
    fb_json_set (settings, "axis", fb_json_int (params->axis));
    return "CONCATENATE";
  case FB_PRIM_VIEW:
    return describe_view (prim, settings);
  /* These are tensors, or cannot be in the form. */
  case FB_PRIM_INPUT:
  case FB_PRIM_CONSTANT:
  case FB_PRIM_SOFTMAX:
  case FB_PRIM_GATHER:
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

const FbFrontendKind *
fb_frontend_describe (const FbPrim *prim, JsonObject *settings)
{
  FbDtype compute = prim->compute == FB_I64 ? FB_I32 : prim->compute;
  set_word (settings, "compute_data_type", fb_frontend_dtype (compute));
  return fb_frontend_kind (describe (prim, settings));
}

static char *
format_fractions (JsonArray *pairs)
{
  g_autoptr (GPtrArray) wholes = fb_code_list (), fractions = fb_code_list ();
  gboolean all_whole = TRUE;
  FB_JSON_EACH (pair, pairs) {
    gint64 numerator = fb_json_as_int (fb_json_at (fb_json_as_array (pair), 0), 0);
    gint64 denominator = fb_json_as_int (fb_json_at (fb_json_as_array (pair), 1), 1);
    fb_code_add (wholes, "%" G_GINT64_FORMAT, numerator);
    g_ptr_array_add (fractions, fb_code_ints ("{}", (gint64[]){ numerator, denominator }, 2));
    all_whole &= denominator == 1;
  }
  g_autofree char *list = fb_code_join (all_whole ? wholes : fractions);
  return g_strdup_printf ("%s{%s}", all_whole ? "Dims" : "std::vector<cudnnFraction_t>", list);
}

char *
fb_frontend_format_setting (const FbFrontendNode *node, const FbFrontendSetting *setting,
                            FbNamesKind language)
{
  JsonNode *value = fb_json_get (node->settings, setting->key);
  gboolean is_cpp = language == FB_NAMES_CPP;
  gint64 ints[FB_MAX_RANK];

  if (!value)
    return NULL;
  switch (setting->kind) {
  case FB_SETTING_FLAG:
    return g_strdup (fb_json_as_bool (value, FALSE) ? (is_cpp ? "true" : "True")
                                                    : (is_cpp ? "false" : "False"));
  case FB_SETTING_WORD:
    return g_strconcat (is_cpp ? setting->cpp_enum : setting->python_enum, is_cpp ? "::" : ".",
                        fb_json_as_string (value, ""), NULL);
  case FB_SETTING_INTS:
    return fb_code_ints (is_cpp ? "{}" : "[]", ints,
                         fb_json_get_ints (node->settings, setting->key, ints, FB_MAX_RANK));
  case FB_SETTING_F32:
  case FB_SETTING_F64:
    return fb_code_real (language, fb_json_as_real (value, 0));
  case FB_SETTING_FRACTIONS:
    return format_fractions (fb_json_as_array (value));
  default:
    return fb_json_format (value, FB_JSON_LINE);
  }
}

gboolean
fb_frontend_forbids_tf32 (const FbGroup *group)
{
  FB_EACH (FbPrim, prim, group->cudnn->prims)
    if (fb_prim_multiplies (prim) && prim->operands[0]->type.dtype == FB_F32)
      return !group->cudnn->tf32;
  return FALSE;
}

char *
fb_frontend_format_value (const FbFrontendTensor *tensor, FbNamesKind language)
{
  double real = fb_json_as_real (tensor->value, 0);
  if (!fb_dtype_is_float (tensor->type.dtype))
    return fb_json_format (tensor->value, FB_JSON_LINE);
  return fb_code_real (language,
                       tensor->type.dtype == FB_F32 ? fb_shortest_f32 ((float)real) : real);
}

char *
fb_frontend_knob (const char *name)
{
  /* A report may come from another host, and this goes into code. */
  return g_strcanon (g_ascii_strup (name, -1), G_CSET_A_2_Z G_CSET_DIGITS, '_');
}
