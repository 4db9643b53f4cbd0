#include "ops/names.h"

#include "base/json.h"
#include "base/text.h"

typedef struct {
  const char *ours;
  const char *theirs; /* separated by spaces */
  const char *attrs;  /* as JSON with ' for ", or NULL */
} Synonyms;

static const Synonyms op_synonyms[] = {
  { "input", "placeholder randn rand tensor Initializer" },
  { "input", "Parameter weight buffer", "{'weight': true}" },
  { "constant", "scalar scalar_tensor full ConstantOfShape" },
  { "matmul", "mm bmm addmm baddbmm Gemm linear dense" },
  { "matmul_fp8", "_scaled_mm" },
  { "moe_grouped_matmul", "_grouped_mm grouped_gemm ragged_dot" },
  { "sdpa", "scaled_dot_product_attention scaled_dot_product_flash_attention Attention "
            "MultiHeadAttention GroupQueryAttention flash_attention flash_attn_func" },
  { "conv", "convolution conv_fprop" },
  { "conv_transpose", "conv_dgrad deconv deconvolution" },
  { "resample", "max_pool max_pool2d_with_indices adaptive_max_pool pooling", "{'mode': 'max'}" },
  { "resample", "avg_pool adaptive_avg_pool", "{'mode': 'avg_include_padding'}" },
  { "resample", "AveragePool", "{'mode': 'avg_exclude_padding'}" },
  { "resample", "interpolate Upsample upsample_nearest Resize",
    "{'mode': 'nearest', 'scale': 2, 'window': null}" },
  { "resample", "upsample_bilinear",
    "{'mode': 'bilinear', 'scale': 2, 'align': 'half_pixel', 'window': null}" },
  { "layer_norm", "LayerNormalization native_layer_norm" },
  { "rms_norm", "RMSNormalization SimplifiedLayerNormalization" },
  { "batch_norm", "BatchNormalization batchnorm_inference native_batch_norm" },
  { "group_norm", "GroupNormalization native_group_norm" },
  { "reduce", "sum ReduceSum reduction", "{'mode': 'sum'}" },
  { "reduce", "mean ReduceMean GlobalAveragePool", "{'mode': 'mean'}" },
  { "reduce", "prod ReduceProd", "{'mode': 'prod'}" },
  { "reduce", "amax ReduceMax GlobalMaxPool", "{'mode': 'max'}" },
  { "reduce", "amin ReduceMin", "{'mode': 'min'}" },
  { "reduce", "ReduceL1", "{'mode': 'norm1'}" },
  { "reduce", "vector_norm ReduceL2", "{'mode': 'norm2'}" },
  { "reduce", "argmax", "{'mode': 'argmax'}" },
  { "reduce", "argmin", "{'mode': 'argmin'}" },
  { "slice", "narrow split chunk strided_slice" },
  { "reshape", "view _unsafe_view view_as flatten unflatten squeeze unsqueeze" },
  { "transpose", "permute t swapaxes movedim" },
  { "concat", "cat concatenate stack" },
  { "gather", "embedding index_select take" },
  { "gather_elements", "take_along_dim" },
  { "scatter", "index_copy index_put" },
  { "scatter", "index_add", "{'mode': 'add'}" },
  { "scatter_elements", "scatter_add", "{'mode': 'add'}" },
  { "expand", "expand_as broadcast_to" },
  { "pad", "constant_pad_nd ZeroPad" },
  { "cast", "to _to_copy type_as astype CastLike convert" },
  { "cast", "half", "{'dtype': 'f16'}" },
  { "cast", "float", "{'dtype': 'f32'}" },
  { "cast", "bfloat16", "{'dtype': 'bf16'}" },
  { "index", "arange Range iota gen_index" },
  { "identity", "clone contiguous detach" },
  { "relu", "leaky_relu", "{'slope': 0.01}" },
  { "relu", "relu6", "{'max': 6}" },
  { "gelu_tanh", "gelu_new gelu_pytorch_tanh gelu_approx_tanh FastGelu" },
  { "silu", "swish" },
  { "clamp", "clip hardtanh clamp_min clamp_max" },
  { "rope", "RotaryEmbedding apply_rotary_pos_emb" },
  { "cross_entropy", "CrossEntropyLoss SoftmaxCrossEntropyLoss" },
  { "sort", "argsort" },
  { "sub", "subtract rsub" },
  { "mul", "multiply" },
  { "div", "divide true_divide" },
  { "floor_div", "floor_divide" },
  { "mod", "fmod" },
  { "max", "maximum" },
  { "min", "minimum" },
  { "neg", "negative" },
  { "select", "where masked_fill binary_select" },
  { "eq", "Equal cmp_eq" },
  { "ne", "not_equal cmp_neq" },
  { "lt", "Less cmp_lt" },
  { "le", "LessOrEqual less_equal cmp_le" },
  { "gt", "Greater cmp_gt" },
  { "ge", "GreaterOrEqual greater_equal cmp_ge" },
  { "and", "logical_and" },
  { "or", "logical_or" },
  { "not", "logical_not" },
  { "bit_and", "bitwise_and" },
  { "bit_or", "bitwise_or" },
  { "bit_xor", "bitwise_xor" },
  { "shift_left", "bitwise_left_shift" },
  { "shift_right", "bitwise_right_shift" },
};

/* One of theirs may stand for several of ours: the first that the op has is meant. */
static const Synonyms word_synonyms[] = {
  /* Attributes */
  { "axis", "dim dims axes dimension" },
  { "axes", "dim dims axis" },
  { "perm", "dims order permutation axes dim0 dim1" },
  { "keep_dims", "keepdim" },
  { "window", "kernel_size kernel_shape kernel ksize pool_size window_size sliding_window "
              "sliding_window_length" },
  { "stride", "strides" },
  { "dilation", "dilations" },
  { "padding", "pads pad" },
  { "pads", "pad padding" },
  { "groups", "group num_groups" },
  { "epsilon", "eps" },
  { "causal", "is_causal use_causal_mask causal_mask" },
  { "scale", "attn_scale softmax_scale scale_factor scales weight gamma" },
  { "dropout", "dropout_p" },
  { "slope", "negative_slope alpha relu_lower_clip_slope" },
  { "shape", "size sizes dim dims new_shape" },
  { "dtype", "to data_type type out_dtype output_dtype" },
  { "layout", "memory_format" },
  { "top_k", "k topk num_experts_per_tok" },
  { "p", "ratio rate probability" },
  { "repeat", "num_layers num_hidden_layers n_layer" },
  /* Ports */
  { "x", "input self data image" },
  { "a", "input self mat1 lhs x in_0" },
  { "b", "other mat2 rhs weight w y in_1" },
  { "w", "weight filter kernel" },
  { "bias", "b beta attn_bias" },
  { "q", "query" },
  { "k", "key" },
  { "v", "value" },
  { "mask", "attn_mask attention_mask" },
  { "cond", "condition mask" },
  { "indices", "index ids" },
  { "mean", "running_mean input_mean" },
  { "var", "running_var input_var variance" },
  /* Values */
  { "f8e4m3", "fp8 float8 f8" },
  { "f4e2m1", "fp4 float4 nvfp4 mxfp4" },
  { "channels_last", "nhwc ndhwc" },
  { "row_major", "nchw contiguous contiguous_format" },
  { "avg_include_padding", "avg average avg_pool mean" },
  { "mean", "avg average" },
  { "sum", "add" },
  { "prod", "mul" },
  { "bilinear", "linear" },
  { "edge", "replicate" },
  { "wrap", "circular" },
};

static gpointer
compile_extras (gpointer data)
{
  return g_regex_new (
    "^((torch|ops|aten|prims|nn|functional|f|onnx|cudnn|graph|linalg|tensor)(\\.|::))+"
    "|^cudnn_(pointwise_)?|\\..*|(?<=[a-z])_?[123]d(?=$|\\.)|_(fwd|forward)$|[_ -]",
    0, 0, NULL);
}

/* "torch.ops.aten.avg_pool2d.default" and "AvgPool" both give "avgpool". */
static char *
normalise (const char *name)
{
  static GOnce once = G_ONCE_INIT;
  GRegex *extras = g_once (&once, compile_extras, NULL);
  g_autofree char *lower = g_ascii_strdown (name, -1);

  return g_regex_replace_literal (extras, lower, -1, 0, "", 0, NULL);
}

/* Whether @word, which ends at a space, is @normal or with @or_longer begins with it. */
static gboolean
spells (const char *word, const char *normal, gboolean or_longer)
{
  for (; *word && *word != ' '; word++) {
    if (*word == '_')
      continue;
    if (!*normal)
      return or_longer;
    if (g_ascii_tolower (*word) != *normal++)
      return FALSE;
  }
  return !*normal;
}

static const char *
find_word (const char *words, const char *normal, gboolean or_longer)
{
  for (; normal && *normal && words && *words; words += strcspn (words, " ")) {
    words += *words == ' ';
    if (spells (words, normal, or_longer))
      return words;
  }
  return NULL;
}

const FbOp *
fb_op_translate (const char *name, JsonObject **attrs)
{
  g_autofree char *normal = normalise (name);

  if (attrs)
    *attrs = NULL;
  for (const FbOp *const *op = fb_ops; *op; op++)
    if (g_str_equal ((*op)->name, name) || find_word ((*op)->name, normal, FALSE))
      return *op;
  for (const Synonyms *row = op_synonyms; row < op_synonyms + G_N_ELEMENTS (op_synonyms); row++)
    if (find_word (row->theirs, normal, FALSE)) {
      g_autofree char *text = g_strdup (row->attrs);

      if (attrs && text)
        *attrs = fb_json_parse_object (g_strdelimit (text, "'", '"'), -1, NULL);
      return fb_op_find (row->ours);
    }
  return NULL;
}

char *
fb_op_complete (const FbOp *op, const char *start)
{
  g_autoptr (GString) normal = g_string_ascii_down (g_string_new (start));
  const char *word = NULL;

  g_string_replace (normal, "_", "", 0);
  g_string_replace (normal, " ", "", 0);
  for (guint i = 0; i < G_N_ELEMENTS (op_synonyms) && !word; i++)
    if (g_str_equal (op_synonyms[i].ours, op->name))
      word = find_word (op_synonyms[i].theirs, normal->str, TRUE);
  return word ? g_strndup (word, strcspn (word, " ")) : NULL;
}

/* A word that starts with another letter is seldom a slip: mish is not tanh. */
static const char *
find_misspelt (const char *name, const char *const *names, int count)
{
  const char *similar = fb_similar_name (name, names, count);

  return similar && g_ascii_tolower (*similar) == g_ascii_tolower (*name) ? similar : NULL;
}

const FbOp *
fb_op_suggest (const char *name, JsonObject **attrs)
{
  const FbOp *found = fb_op_translate (name, attrs);
  g_autofree char *normal = normalise (name);
  g_autoptr (GPtrArray) names = g_ptr_array_new ();
  const char *similar;

  for (const FbOp *const *op = fb_ops; *op && !found; op++) {
    g_ptr_array_add (names, (gpointer)(*op)->name);
    if (find_word ((*op)->keywords, normal, FALSE))
      found = *op;
  }
  similar = found ? NULL : find_misspelt (name, (const char **)names->pdata, (int)names->len);
  return similar ? fb_op_find (similar) : found;
}

const char *
fb_name_suggest (const char *name, const char *const *names, int count)
{
  g_autofree char *normal = normalise (name);

  count = count < 0 ? (int)g_strv_length ((char **)names) : count;
  for (int i = 0; i < count; i++)
    if (find_word (names[i], normal, FALSE))
      return names[i];
  for (guint row = 0; row < G_N_ELEMENTS (word_synonyms); row++)
    for (int i = 0; i < count; i++)
      if (g_str_equal (word_synonyms[row].ours, names[i])
          && find_word (word_synonyms[row].theirs, normal, FALSE))
        return names[i];
  return find_misspelt (name, names, count);
}
