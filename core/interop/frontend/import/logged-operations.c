/* The operation graphs of cuDNN's graph API. Its log has each as indented text, and from cuDNN 9 on
 * as JSON too, and the two name most fields differently. */
#include "interop/frontend/import/logged.h"

typedef enum { INPUT, OUTPUT, VALUE, WORD, FRACTIONS, ONE, ZERO, IGNORED } Role;

/* A field that is in no table reaches the import as it is, and is reported there. */
typedef struct {
  Role role;
  const char *names; /* with a space on both sides of each */
  const char *ours;
  const char *const *words; /* of an enum that the text gives as a number */
} Field;

typedef struct {
  const char *kind, *tag;
  const Field *fields;
} Operation;

#define FIELDS(...) ((const Field[]){ __VA_ARGS__, { IGNORED } })
#define WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define X_TO_Y                                                                                     \
  { INPUT, " X xDesc ", "X" }, { OUTPUT, " Y yDesc ", "Y" }
#define CONVOLUTION                                                                                \
  { WORD, " mode ", "math_mode" }, { VALUE, " pad padA ", "padding" },                             \
    { VALUE, " pad_lower lowerPadA ", "pre_padding" },                                             \
    { VALUE, " pad_upper upperPadA ", "post_padding" }, { VALUE, " stride strideA ", "stride" },   \
  {                                                                                                \
    VALUE, " dilation dilationA ", "dilation"                                                      \
  }
/* clang-format off */
#define RESAMPLING \
  { WORD, " mode ", "resample_mode", \
  WORDS ("NEAREST", "BILINEAR", "AVGPOOL_INCLUDE_PADDING", "MAXPOOL", \
  "AVGPOOL_EXCLUDE_PADDING") }, \
  { WORD, " paddingMode ", "padding_mode", WORDS ("ZERO_PAD", "NEG_INF_PAD", "EDGE_VAL_PAD") }, \
  { FRACTIONS, " windowDim windowDimA ", "window" }, \
  { FRACTIONS, " stride strideA ", "stride" }, \
  { FRACTIONS, " prePad prePaddingA ", "pre_padding" }, \
  { FRACTIONS, " postPad postPaddingA ", "post_padding" }
#define NORM_MODE \
  { WORD, " mode ", "tag", \
  WORDS ("LAYER_NORM", "INSTANCE_NORM", "BATCH_NORM", "GROUP_NORM", "RMS_NORM", \
  "ADA_LAYER_NORM") }
/* clang-format on */

static const Field *const common = FIELDS (
  { ONE, " alpha alpha1 alpha2 " }, { ZERO, " beta " },
  { IGNORED, " operation " FB_LOGGED_KIND " mathPrec computeType compType nanOpt nbSpatialDims "
             "nbDims arrayLength isDeterministic paddingDataType fmode " });

static const Operation operations[] = {
  { "POINTWISE", "POINTWISE",
    FIELDS ({ INPUT, " X xDesc ", "IN_0" }, { INPUT, " B bDesc ", "IN_1" },
            { INPUT, " dY DY dyDesc ", "DY" }, { OUTPUT, " dX DX dxDesc ", "OUT_0" },
            { INPUT, " T tDesc ", "IN_2" }, { OUTPUT, " Y yDesc ", "OUT_0" },
            { WORD, " pointwiseMode mode ", "mode" }, { VALUE, " axis Axis ", "axis" },
            { VALUE, " upperClip ReluUpperClip ", "relu_upper_clip" },
            { VALUE, " lowerClip ReluLowerClip ", "relu_lower_clip" },
            { VALUE, " lowerClipSlope ReluLowerClipSlope ", "relu_lower_clip_slope" },
            { VALUE, " alpha EluAlpha ", "elu_alpha" },
            { VALUE, " beta SoftplusBeta ", "softplus_beta" },
            { VALUE, " beta SwishBeta ", "swish_beta" }) },
  { "MATMUL", "MATMUL",
    FIELDS ({ INPUT, " matA aDesc ", "A" }, { INPUT, " matB bDesc ", "B" },
            { OUTPUT, " matC cDesc ", "C" }, { INPUT, " mOverride mOverrideDesc ", "M_override" },
            { INPUT, " nOverride nOverrideDesc ", "N_override" },
            { INPUT, " kOverride kOverrideDesc ", "K_override" },
            { VALUE, " paddingValue ", "padding_value" }) },
  { "REDUCTION", "REDUCTION", FIELDS (X_TO_Y, { WORD, " reductionOp reduceOp ", "mode" }) },
  { "RESHAPE", "RESHAPE", FIELDS (X_TO_Y) },
  { "CONVOLUTION_FORWARD", "CONV_FPROP",
    FIELDS (X_TO_Y, { INPUT, " W wDesc ", "W" }, CONVOLUTION) },
  { "CONVOLUTION_BACKWARD_DATA", "CONV_DGRAD",
    FIELDS ({ INPUT, " dY dyDesc ", "DY" }, { INPUT, " W wDesc ", "W" },
            { OUTPUT, " dX dxDesc ", "DX" }, CONVOLUTION) },
  { "CONVOLUTION_BACKWARD_FILTER", "CONV_WGRAD",
    FIELDS ({ INPUT, " dY dyDesc ", "DY" }, { INPUT, " X xDesc ", "X" },
            { OUTPUT, " dW dwDesc ", "DW" }, CONVOLUTION) },
  { "RESAMPLE_FWD", "RESAMPLE", FIELDS (X_TO_Y, { OUTPUT, " Idx idxDesc ", "Index" }, RESAMPLING) },
  { "RESAMPLE_BWD", "RESAMPLE_BWD",
    FIELDS ({ INPUT, " dY dyDesc ", "DY" }, { INPUT, " Idx idxDesc ", "Index" },
            { INPUT, " X xDesc ", "X" }, { INPUT, " Y yDesc ", "Y" },
            { OUTPUT, " dX dxDesc ", "DX" }, RESAMPLING) },
  { "NORM_BACKWARD", "NORM_BACKWARD",
    FIELDS ({ INPUT, " X xDesc ", "X" }, { INPUT, " DY dyDesc ", "DY" },
            { INPUT, " Scale scaleDesc ", "SCALE" }, { INPUT, " Mean meanDesc ", "MEAN" },
            { INPUT, " InvVariance invVarianceDesc ", "INV_VARIANCE" },
            { INPUT, " epsilonDesc ", "EPSILON" }, { OUTPUT, " DX dxDesc ", "DX" },
            { OUTPUT, " DScale dScaleDesc ", "DSCALE" }, { OUTPUT, " DBias dBiasDesc ", "DBIAS" },
            NORM_MODE) },
  { "NORM_FORWARD", "NORM_FORWARD",
    FIELDS (X_TO_Y, { INPUT, " Scale scaleDesc ", "SCALE" }, { INPUT, " Bias biasDesc ", "BIAS" },
            { INPUT, " epsilonDesc ", "EPSILON" }, { INPUT, " expavgfactorDesc ", "MOMENTUM" },
            { INPUT, " InRunningMean ", "PREV_RUNNING_MEAN" },
            { INPUT, " InRunningVar ", "PREV_RUNNING_VAR" }, { OUTPUT, " Mean meanDesc ", "MEAN" },
            { OUTPUT, " InvVariance invVarianceDesc ", "INV_VARIANCE" },
            { OUTPUT, " OutRunningMean ", "NEXT_RUNNING_MEAN" },
            { OUTPUT, " OutRunningVar ", "NEXT_RUNNING_VAR" }, NORM_MODE) },
  { "MOE_GROUPED_MATMUL", "MOE_GROUPED_MATMUL",
    FIELDS ({ INPUT, " token ", "Token" }, { INPUT, " weight ", "Weight" },
            { INPUT, " firstTokenOffset ", "FirstTokenOffset" },
            { INPUT, " tokenIndex ", "TokenIndex" }, { INPUT, " tokenKs ", "TokenKs" },
            { OUTPUT, " output ", "Output" }, { VALUE, " topK ", "top_k" },
            { WORD, " mode ", "mode" }) },
  { "SDPA_FWD", "SDPA",
    FIELDS ({ INPUT, " Q qDesc ", "Q" }, { INPUT, " K kDesc ", "K" }, { INPUT, " V vDesc ", "V" },
            { INPUT, " Scale scale scaleDesc ", "Attn_scale" }, { INPUT, " seqLenQ ", "SEQ_LEN_Q" },
            { INPUT, " seqLenKV ", "SEQ_LEN_KV" }, { INPUT, " pageTableK ", "Page_table_K" },
            { INPUT, " pageTableV ", "Page_table_V" }, { INPUT, " blockMask ", "Block_mask" },
            { OUTPUT, " O oDesc ", "O" }, { OUTPUT, " Stats stats statsDesc ", "Stats" }) },
};

/* Of an operation that we lack, so that it stands in the graph with its wires. */
static const Field *const unknown =
  FIELDS ({ OUTPUT, " Y yDesc ", "Y" }, { OUTPUT, " dX dxDesc ", "DX" });

static JsonNode *
read_word (const Field *field, JsonNode *value)
{
  static const char *const prefixes[] = { "CUDNN_", "POINTWISE_", "REDUCE_TENSOR_", "RESAMPLE_",
                                          "MOE_GROUPED_MATMUL_MODE_" };
  const char *word = fb_json_as_string (value, "");
  gint64 number = fb_json_as_int (value, -1);

  if (field->words && number >= 0 && number < g_strv_length ((char **)field->words))
    word = field->words[number];
  for (gsize i = 0; i < G_N_ELEMENTS (prefixes); i++)
    word = fb_logged_strip (word, prefixes[i]);
  return fb_json_string (g_str_equal (word, "AVGPOOL") ? "AVGPOOL_INCLUDE_PADDING" : word);
}

/* Each is a pair in JSON, and "1/2" in the text. */
static JsonNode *
read_fractions (JsonNode *value)
{
  JsonArray *fractions = json_array_new ();
  FB_JSON_EACH (entry, fb_json_as_array (value)) {
    JsonArray *pair = fb_json_as_array (entry);
    gint64 above = fb_json_as_int (fb_json_at (pair, 0), 0);
    gint64 below = fb_json_as_int (fb_json_at (pair, 1), 1);
    json_array_add_element (
      fractions, !pair        ? json_node_copy (entry)
                 : below == 1 ? fb_json_int (above)
                              : fb_json_take_string (g_strdup_printf (
                                "%" G_GINT64_FORMAT "/%" G_GINT64_FORMAT, above, below)));
  }
  return fb_json_from_array (fractions);
}

/* Whether @fields has @key, and has dealt with it. */
static gboolean
read_field (JsonObject *node, const Field *fields, const char *key, JsonNode *value)
{
  g_autofree char *spaced = g_strconcat (" ", key, " ", NULL);
  gboolean is_read = FALSE;

  for (const Field *field = fields; field->names; field++) {
    if (!strstr (field->names, spaced))
      continue;
    switch (field->role) {
    case INPUT:
    case OUTPUT:
      fb_logged_connect (node, field->role == INPUT ? "inputs" : "outputs", field->ours,
                         fb_json_as_string (value, NULL));
      break;
    case VALUE:
      fb_json_set (node, field->ours, json_node_copy (value));
      break;
    case WORD:
      fb_json_set (node, field->ours, read_word (field, value));
      break;
    case FRACTIONS:
      fb_json_set (node, field->ours, read_fractions (value));
      fb_json_set (node, "has_denominators", fb_json_bool (TRUE));
      break;
    case ONE:
    case ZERO:
      return fb_json_as_real (value, -1) == (field->role == ONE);
    case IGNORED:
      break;
    }
    is_read = TRUE;
  }
  return is_read;
}

/* In inference a batch norm reads the statistics that in training it writes. */
static void
tag_batch_norm (JsonObject *node, JsonNode *phase)
{
  static const char *const statistics[] = { "MEAN", "INV_VARIANCE" };
  JsonObject *outputs = fb_json_get_object (node, "outputs");
  gboolean trains =
    fb_json_as_int (phase, 0) == 1 || g_str_has_suffix (fb_json_as_string (phase, ""), "TRAINING");

  fb_json_set (node, "tag", fb_json_string (trains ? "BATCHNORM" : "BATCHNORM_INFERENCE"));
  for (gsize i = 0; !trains && i < G_N_ELEMENTS (statistics); i++) {
    fb_logged_connect (node, "inputs", statistics[i],
                       fb_json_get_string (outputs, statistics[i], NULL));
    fb_json_set (outputs, statistics[i], NULL);
  }
}

static void
tag_norm_backward (JsonObject *node)
{
  const char *mode = fb_json_get_string (node, "tag", "");

  fb_json_set (node, "tag",
               fb_json_take_string (g_str_equal (mode, "BATCH_NORM")
                                      ? g_strdup ("DBN")
                                      : g_strconcat (mode, "_BPROP", NULL)));
}

/* The frontend's backward activations take dy and then x. */
static void
put_gradient_first (JsonObject *node)
{
  JsonObject *inputs = fb_json_get_object (node, "inputs");

  if (!fb_json_get (inputs, "DY"))
    return;
  fb_logged_connect (node, "inputs", "IN_1", fb_json_get_string (inputs, "IN_0", NULL));
  fb_logged_connect (node, "inputs", "IN_0", fb_json_get_string (inputs, "DY", NULL));
  fb_json_set (inputs, "DY", NULL);
}

/* @fields refers to each tensor by its name in @graph. */
static void
add_operation (JsonObject *graph, const char *descriptor, JsonObject *fields)
{
  g_autofree char *kind = g_strdup (fb_logged_strip (descriptor, "CUDNN_BACKEND_OPERATION_"));
  if (g_str_has_suffix (kind, "_DESCRIPTOR"))
    *strrchr (kind, '_') = '\0';

  Operation operation = { kind, kind, unknown };
  for (gsize i = 0; i < G_N_ELEMENTS (operations); i++)
    if (g_str_equal (operations[i].kind, kind))
      operation = operations[i];

  JsonObject *node = fb_logged_add_node (graph, operation.tag);
  JsonObject *tensors = fb_json_get_object (graph, "tensors");
  FB_JSON_EACH_MEMBER (key, value, fields) {
    if (read_field (node, operation.fields, key, value) || read_field (node, common, key, value))
      continue;
    if (fb_json_get (tensors, fb_json_as_string (value, "")))
      fb_logged_connect (node, "inputs", key, fb_json_as_string (value, NULL));
    else if (!fb_json_get (node, key))
      fb_json_set (node, key, json_node_copy (value));
  }
  if (g_str_equal (kind, "POINTWISE"))
    put_gradient_first (node);
  else if (g_str_equal (kind, "NORM_BACKWARD"))
    tag_norm_backward (node);
  else if (g_str_equal (fb_json_get_string (node, "tag", ""), "BATCH_NORM"))
    tag_batch_norm (node, fb_json_get (fields, "fmode"));
}

static void
add_tensor (JsonObject *graph, const char *name, JsonObject *descriptor)
{
  JsonObject *tensor = fb_logged_add_tensor (graph, name, descriptor);
  const char *reordering = fb_json_get_string (descriptor, "reordering", "NONE");

  fb_json_set (tensor, "is_virtual",
               fb_json_bool (fb_json_get_bool (descriptor, "isVirtual", FALSE)));
  if (!g_str_has_suffix (reordering, "NONE") || fb_json_get_int (descriptor, "vectCount", 1) > 1)
    fb_json_set (tensor, "reordering_type", fb_json_string ("VECTORS"));
  fb_json_set (tensor, "is_pass_by_value",
               fb_json_bool (fb_json_get_bool (descriptor, "isByValue", FALSE)
                             || fb_json_get_bool (descriptor, "isByVal", FALSE)));
  FB_JSON_EACH_MEMBER (key, value, descriptor)
    if (strcasestr (key, "ragged") && !JSON_NODE_HOLDS_NULL (value)
        && fb_json_as_bool (value, TRUE))
      fb_json_set (tensor, "ragged_offset_uid", fb_json_int (0));
}

JsonObject *
fb_logged_from_json (JsonObject *operation_graph)
{
  if (fb_json_length (fb_json_get_array (operation_graph, "nodes")) == 0)
    return NULL;

  JsonObject *graph = fb_logged_new ();
  FB_JSON_EACH_OBJECT (tensor, fb_json_get_array (operation_graph, "tensors")) {
    g_autoptr (JsonObject) descriptor = fb_json_copy (tensor);
    FB_JSON_EACH_MEMBER (key, value, tensor)
      if (g_str_equal (key, "dim") || g_str_equal (key, "stride"))
        fb_json_set (descriptor, *key == 'd' ? "dimA" : "strideA", json_node_copy (value));
    add_tensor (graph, fb_json_get_string (tensor, "name", ""), descriptor);
  }
  FB_JSON_EACH_OBJECT (node, fb_json_get_array (operation_graph, "nodes"))
    add_operation (graph, fb_json_get_string (node, "operation", ""), node);
  return graph;
}

/* Puts into @fields those of @descriptor and of the descriptors in it, and a name for each tensor.
 */
static void
flatten (JsonObject *graph, JsonObject *descriptor, JsonObject *fields)
{
  FB_JSON_EACH_MEMBER (key, value, descriptor) {
    JsonObject *inner = fb_json_as_object (value);
    if (fb_json_get (inner, "dimA")) {
      char *name = g_strdup_printf ("%" G_GINT64_FORMAT, fb_json_get_int (inner, "uid", 0));
      add_tensor (graph, name, inner);
      fb_json_set (fields, key, fb_json_take_string (name));
    } else if (inner) {
      flatten (graph, inner, fields);
    } else {
      fb_json_set (fields, key, json_node_copy (value));
    }
  }
}

JsonObject *
fb_logged_from_operations (JsonArray *list)
{
  if (fb_json_length (list) == 0)
    return NULL;

  JsonObject *graph = fb_logged_new ();
  FB_JSON_EACH_OBJECT (operation, list) {
    g_autoptr (JsonObject) fields = json_object_new ();
    flatten (graph, operation, fields);
    add_operation (graph, fb_json_get_string (operation, FB_LOGGED_KIND, ""), fields);
  }
  return graph;
}
