/* Logs of other kinds and ages. data/api.log is cut from what cuDNN 9.19 logged, and
 * data/frontend-1.3.json is what that release printed. */
#include "interop/frontend/import/import.h"
#include "samples.h"
#include "tests.h"

#define SNIPPET                                                                                    \
  "data = torch.randn([2, 6, 9, 9], dtype=torch.half, device='cuda', requires_grad=True)"          \
  ".to(memory_format=torch.channels_last)\n"                                                       \
  "net = torch.nn.Conv2d(6, 4, kernel_size=[3, 1], padding=[1, 0], stride=[2, 1], "                \
  "dilation=[1, 1], groups=2)\n"
#define DESCRIPTORS                                                                                \
  "ConvolutionParams \r\n  data_type = CUDNN_DATA_HALF\r\n  padding = [1, 0, 0]\r\n"               \
  "  stride = [2, 1, 0]\r\n  dilation = [1, 1, 0]\r\n  groups = 2\r\n"                             \
  "input: TensorDescriptor 0x1\r\n  type = CUDNN_DATA_HALF\r\n  dimA = 2, 6, 9, 9, \r\n"           \
  "  strideA = 486, 1, 54, 6, \r\n"                                                                \
  "output: TensorDescriptor 0x2\r\n  type = CUDNN_DATA_HALF\r\n  dimA = 2, 4, 5, 9, \r\n"          \
  "  strideA = 180, 1, 36, 4, \r\n"                                                                \
  "weight: FilterDescriptor 0x3\r\n  type = CUDNN_DATA_HALF\r\n"                                   \
  "  tensor_format = CUDNN_TENSOR_NHWC\r\n  dimA = 4, 3, 3, 1, \r\n"

static char *
read_data (const char *name)
{
  g_autofree char *relative = g_strconcat ("tests/interop/data/", name, NULL);
  g_autofree char *path = fb_test_source (relative);
  return fb_test_read (path);
}

/* Each node but the constants, with its type or its attributes. */
static char *
describe (FbGraph *graph)
{
  GString *text = g_string_new (NULL);
  FB_EACH (FbNode, node, fb_graph_get_nodes (graph)) {
    gboolean is_end = node->op == &fb_op_input || node->op == &fb_op_output;
    g_assert_cmpint (node->state, ==, FB_NODE_VALID);
    const FbType *type = fb_node_get_type (node, 0);
    g_autofree char *detail =
      is_end ? fb_type_format (type)
             : (node->attrs ? fb_json_format_object (node->attrs, FB_JSON_LINE) : g_strdup ("{}"));
    gboolean is_nhwc = is_end && type->rank == 4 && !fb_type_has_layout (type, FB_ROW_MAJOR)
                       && fb_type_has_layout (type, FB_CHANNELS_LAST);
    g_string_append_printf (text, "%s %s%s; ", node->op_name, g_strdelimit (detail, "\"", '\''),
                            is_nhwc ? " nhwc" : "");
  }
  return g_string_free (text, FALSE);
}

static GPtrArray *
describe_all (const char *log)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (GPtrArray) found = fb_import_scan (log, strlen (log), NULL, &error);
  GPtrArray *descriptions = g_ptr_array_new_with_free_func (g_free);

  g_assert_no_error (error);
  FB_EACH (FbFoundGraph, one, found) {
    g_autoptr (GPtrArray) warnings =
      g_ptr_array_new_with_free_func ((GDestroyNotify)fb_diagnostic_free);
    g_autoptr (FbGraph) graph = fb_import_graph (one, warnings, &error);
    g_assert_no_error (error);
    FB_EACH (FbDiagnostic, warning, warnings)
      fb_assert_contains (warning->message, "at run time");
    g_ptr_array_add (descriptions, describe (graph));
  }
  return descriptions;
}

static void
test_torch_report (void)
{
  static const char *const pastes[] = { "RuntimeError\n" SNIPPET "\n" DESCRIPTORS, SNIPPET,
                                        DESCRIPTORS, SNIPPET "ConvolutionParams\n  data_ty" };

  for (gsize i = 0; i < G_N_ELEMENTS (pastes); i++) {
    g_autoptr (GPtrArray) graphs = describe_all (pastes[i]);
    g_assert_cmpuint (graphs->len, ==, 1);
    g_assert_cmpstr (graphs->pdata[0], ==,
                     "input f16 [2, 6, 9, 9] nhwc; input f16 [4, 3, 3, 1] nhwc; "
                     "conv {'stride': [2, 1], 'dilation': [1, 1], 'padding': [1, 0]}; "
                     "output f16 [2, 4, 5, 9] nhwc; ");
  }
}

static void
test_api_log (void)
{
  static const char *const expected[] = {
    "input f16 [2, 8, 6, 6] nhwc; input f16 [8, 4, 3, 3] nhwc; conv {'stride': [2, 2]",
    "add {}; input f16 [1, 8, 1, 1]; add {}; relu {'max': 6.0",
    "resample {'mode': 'max', 'window': [2, 2], 'stride': [2, 2]",
    "resample {'mode': 'bilinear', 'window': [",
    "elu {'alpha': 0.5}; input f32 [1, 1, 1]; gt {}; select {",
  };
  g_autofree char *log = read_data ("api.log");
  g_autoptr (GPtrArray) graphs = describe_all (log);

  g_assert_cmpuint (graphs->len, ==, G_N_ELEMENTS (expected));
  for (guint i = 0; i < graphs->len; i++)
    fb_assert_contains (graphs->pdata[i], expected[i]);
  fb_assert_contains (graphs->pdata[3], "'stride': ['1/8', '1/8']");
}

/* That release writes each tensor out in its nodes, over many lines. */
static void
test_old_release (void)
{
  g_autofree char *dump = read_data ("frontend-1.3.json");
  g_autoptr (GString) launched = g_string_new ("step 1\n");

  g_string_append (launched, dump);
  g_string_replace (launched, "\n", "\n[rank0]: ", 0);
  for (int i = 0; i < 2; i++) {
    g_autoptr (GPtrArray) graphs = describe_all (i ? launched->str : dump);
    g_assert_cmpuint (graphs->len, ==, 1);
    fb_assert_contains (graphs->pdata[0], "input f16 [2, 4, 64, 64]; input f16 [2, 2, 64, 64]; "
                                          "input f16 [2, 2, 64, 64]; "
                                          "sdpa {'scale': 0.125, 'causal': true");
  }
}

static void
test_constants (void)
{
  static const struct {
    const char *written;
    double value;
  } cases[] = {
    { "'compile_time_constant_value': {'type': 'FLOAT', 'raw': 'C0200000'}", -2.5 },
    { "'compile_time_constant_value': {'type': 'HALF', 'raw': '3E00'}", 1.5 },
    { "'compile_time_constant_value': {'type': 'BFLOAT16', 'raw': '4040'}", 3 },
    { "'compile_time_constant_value': {'type': 'DOUBLE', 'raw': '3FB999999999999A'}", 0.1 },
    { "'compile_time_constant_value': {'type': 'INT32', 'raw': 'FFFFFFF9'}", -7 },
    { "'pass_by_value': {'index': 1, 'value': '3F000000'}", 0.5 }, /* a half up to release 1.6 */
    { "'pass_by_value': {'index': 1, 'value': 12}", 12 },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (JsonNode) json = fb_test_json (
      "{'nodes': [{'tag': 'POINTWISE', 'mode': 'NEG', 'inputs': {'IN_0': 'c'}, 'outputs': "
      "{'OUT_0': 'y'}}], 'tensors': {'y': {'dim': []}, 'c': {'name': 'c', 'dim': [1], %s}}}",
      cases[i].written);
    g_autofree char *text = fb_json_format (json, FB_JSON_LINE);
    g_autoptr (FbGraph) graph = fb_sample_import (text, NULL);
    JsonNode *value = fb_node_get_attr (fb_graph_find (graph, "c"), "value");
    g_assert_cmpfloat (fb_json_as_real (value, 0), ==, cases[i].value);
  }
}

void
fb_add_import_log_tests (void)
{
  g_test_add_func ("/import/torch-report", test_torch_report);
  g_test_add_func ("/import/api-log", test_api_log);
  g_test_add_func ("/import/old-release", test_old_release);
  g_test_add_func ("/import/constants", test_constants);
}
