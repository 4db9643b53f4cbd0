/* The calls of cuDNN's legacy API, each of which is a graph. */
#include "interop/frontend/import/logged.h"
#include "tensor/type.h"

const char *
fb_logged_strip (const char *word, const char *prefix)
{
  return word && g_str_has_prefix (word, prefix) ? word + strlen (prefix) : word;
}

JsonObject *
fb_logged_new (void)
{
  return fb_json_object ("nodes", fb_json_from_array (json_array_new ()), "tensors",
                         fb_json_from_object (json_object_new ()), NULL);
}

static void
copy (JsonObject *to, const char *ours, JsonObject *from, const char *theirs)
{
  if (fb_json_get (from, theirs))
    fb_json_set (to, ours, json_node_copy (fb_json_get (from, theirs)));
}

/* A filter has a format in place of strides. */
static JsonNode *
channels_last_strides (JsonObject *descriptor)
{
  gint64 shape[FB_MAX_RANK];
  int rank = fb_json_get_ints (descriptor, "dimA", shape, FB_MAX_RANK);
  double count = 1;

  for (int i = 0; i < rank; i++)
    count *= shape[i] < 1 ? G_MAXDOUBLE : (double)shape[i];
  if (rank < 3 || count > G_MAXUINT32)
    return NULL;

  FbType type = fb_type (FB_F32, rank, shape);
  fb_type_set_layout (&type, FB_CHANNELS_LAST);
  return fb_json_ints (type.strides, rank);
}

JsonObject *
fb_logged_add_tensor (JsonObject *graph, const char *name, JsonObject *descriptor)
{
  const char *dtype =
    fb_json_get_string (descriptor, "dataType", fb_json_get_string (descriptor, "type", NULL));
  const char *format = fb_json_get_string (descriptor, "format", "");
  JsonObject *tensor =
    fb_json_object ("name", fb_json_string (name), "data_type",
                    fb_json_string (fb_logged_strip (dtype, "CUDNN_DATA_")), NULL);

  fb_json_set (tensor, "dim", fb_json_ints (NULL, 0));
  copy (tensor, "dim", descriptor, "dimA");
  copy (tensor, "stride", descriptor, "strideA");
  if (g_str_has_suffix (format, "NHWC"))
    fb_json_set (tensor, "stride", channels_last_strides (descriptor));
  if (g_str_has_suffix (format, "VECT_C"))
    fb_json_set (tensor, "reordering_type", fb_json_string (format));
  fb_json_set (fb_json_get_object (graph, "tensors"), name, fb_json_from_object (tensor));
  return tensor;
}

JsonObject *
fb_logged_add_node (JsonObject *graph, const char *tag)
{
  JsonObject *node =
    fb_json_object ("tag", fb_json_string (tag), "inputs", fb_json_from_object (json_object_new ()),
                    "outputs", fb_json_from_object (json_object_new ()), NULL);
  fb_json_push (graph, "nodes", fb_json_from_object (node));
  return node;
}

void
fb_logged_connect (JsonObject *node, const char *side, const char *port, const char *tensor)
{
  fb_json_set (fb_json_get_object (node, side), port, fb_json_string (tensor));
}

typedef struct {
  const char *port, *name;
  const char *field, *other; /* the calls that look for an algorithm have names of their own */
} Operand;

typedef struct {
  const char *call; /* a part of the function's name */
  const char *tag;
  Operand result, inputs[2];
  void (*describe) (JsonObject *graph, JsonObject *node, JsonObject *record);
} Call;

static JsonObject *
find_operand (JsonObject *record, const Operand *operand)
{
  JsonObject *descriptor = fb_json_get_object (record, operand->field);
  descriptor = descriptor ? descriptor : fb_json_get_object (record, operand->other);
  return fb_json_get_array (descriptor, "dimA") ? descriptor : NULL;
}

static void
describe_conv (JsonObject *graph, JsonObject *node, JsonObject *record)
{
  JsonObject *conv = fb_json_get_object (record, "convDesc");

  copy (node, "pre_padding", conv, "padA");
  copy (node, "post_padding", conv, "padA");
  copy (node, "stride", conv, "strideA");
  copy (node, "dilation", conv, "dilationA");
  fb_json_set (
    node, "math_mode",
    fb_json_string (fb_logged_strip (fb_json_get_string (conv, "mode", NULL), "CUDNN_")));
}

/* Makes what @last writes virtual, and appends a pointwise node that writes "y" from it. */
static JsonObject *
append (JsonObject *graph, JsonObject *last, const char *mode, const char *other)
{
  JsonObject *outputs = fb_json_get_object (last, "outputs");
  g_autofree char *name =
    g_strdup_printf ("%u", fb_json_length (fb_json_get_array (graph, "nodes")));
  JsonObject *between = fb_logged_add_tensor (graph, name, NULL);
  JsonObject *node = fb_logged_add_node (graph, "POINTWISE");

  fb_json_set (between, "is_virtual", fb_json_bool (TRUE));
  fb_json_set (outputs, fb_json_get (outputs, "Y") ? "Y" : "OUT_0", fb_json_string (name));
  fb_json_set (node, "mode", fb_json_string (mode));
  fb_logged_connect (node, "inputs", "IN_0", name);
  fb_logged_connect (node, "inputs", "IN_1", other);
  fb_logged_connect (node, "outputs", "OUT_0", "y");
  return node;
}

/* y = activation (alpha1 · conv (x, w) + alpha2 · z + bias) */
static void
describe_fused_conv (JsonObject *graph, JsonObject *node, JsonObject *record)
{
  JsonObject *activation = fb_json_get_object (record, "activationDesc");
  const char *mode =
    fb_logged_strip (fb_json_get_string (activation, "mode", "IDENTITY"), "CUDNN_ACTIVATION_");
  double of_z = fb_json_get_real (record, "alpha2", 0);

  describe_conv (graph, node, record);
  if (of_z != 0) {
    fb_logged_add_tensor (graph, "z", fb_json_get_object (record, "zDesc"));
    node = append (graph, node, "ADD", "z");
    fb_json_set (node, "alpha2", of_z == 1 ? NULL : fb_json_real (of_z));
  }
  fb_logged_add_tensor (graph, "bias", fb_json_get_object (record, "biasDesc"));
  node = append (graph, node, "ADD", "bias");
  if (g_str_equal (mode, "IDENTITY"))
    return;

  g_autofree char *function = g_strconcat (fb_logged_strip (mode, "CLIPPED_"), "_FWD", NULL);
  node = append (graph, node, function, NULL);
  copy (node, g_str_has_prefix (mode, "CLIPPED_") ? "relu_upper_clip" : "elu_alpha", activation,
        "coef");
}

static void
describe_pooling (JsonObject *graph, JsonObject *node, JsonObject *record)
{
  JsonObject *pooling = fb_json_get_object (record, "poolingDesc");
  const char *mode = fb_json_get_string (pooling, "mode", "");

  mode = strstr (mode, "MAX")       ? "MAXPOOL"
         : strstr (mode, "INCLUDE") ? "AVGPOOL_INCLUDE_PADDING"
         : strstr (mode, "EXCLUDE") ? "AVGPOOL_EXCLUDE_PADDING"
                                    : mode;
  fb_json_set (node, "resample_mode", fb_json_string (mode));
  copy (node, "window", pooling, "windowDimA");
  copy (node, "stride", pooling, "strideA");
  copy (node, "pre_padding", pooling, "paddingA");
  copy (node, "post_padding", pooling, "paddingA");
}

/* clang-format off */
#define X { "X", "x", "xDesc", "srcDesc" }
#define W { "W", "w", "wDesc", "filterDesc" }
#define Y { "Y", "y", "yDesc", "destDesc" }
#define DY { "DY", "dy", "dyDesc", "diffDesc" }

static const Call calls[] = {
  { "ConvolutionForward", "CONV_FPROP", Y, { X, W }, describe_conv },
  { "ConvolutionBiasActivationForward", "CONV_FPROP", Y, { X, W }, describe_fused_conv },
  { "ConvolutionBackwardData", "CONV_DGRAD", { "DX", "dx", "dxDesc", "gradDesc" }, { DY, W },
    describe_conv },
  { "ConvolutionBackwardFilter", "CONV_WGRAD", { "DW", "dw", "dwDesc", "gradDesc" },
    { DY, X }, describe_conv },
  { "PoolingForward", "RESAMPLE", Y, { X }, describe_pooling },
};
/* clang-format on */

static gboolean
add_operand (JsonObject *graph, JsonObject *node, const char *side, JsonObject *record,
             const Operand *operand)
{
  if (!operand->port)
    return TRUE;
  fb_logged_add_tensor (graph, operand->name, find_operand (record, operand));
  fb_logged_connect (node, side, operand->port, operand->name);
  return find_operand (record, operand) != NULL;
}

JsonObject *
fb_logged_from_call (const char *function, JsonObject *record)
{
  const Call *call = calls;
  while (!strstr (function, call->call))
    if (++call == calls + G_N_ELEMENTS (calls))
      return NULL;

  g_autoptr (JsonObject) graph = fb_logged_new ();
  JsonObject *node = fb_logged_add_node (graph, call->tag);
  if (!add_operand (graph, node, "inputs", record, &call->inputs[0])
      || !add_operand (graph, node, "inputs", record, &call->inputs[1])
      || !add_operand (graph, node, "outputs", record, &call->result))
    return NULL;

  /* No op blends its result with what was there, so the import reports such factors. */
  double alpha = fb_json_get_real (record, "alpha", fb_json_get_real (record, "alpha1", 1));
  double beta = fb_json_get_real (record, "beta", 0);
  fb_json_set (node, "alpha", alpha == 1 ? NULL : fb_json_real (alpha));
  fb_json_set (node, "beta", beta == 0 ? NULL : fb_json_real (beta));
  call->describe (graph, node, record);
  return g_steal_pointer (&graph);
}
