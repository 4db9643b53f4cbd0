/* PyTorch's report of a convolution that failed. It has a few lines of Python that repeat the
 * failure, and then cuDNN's descriptors. People paste either or both. */
#include "interop/common/vocabulary.h"
#include "interop/frontend/import/logged.h"

#define SNIPPET "data = torch.randn(["
#define PARAMETERS "ConvolutionParams"
#define MAX_REPORT_BYTES 8192

static const char *
after (const char *text, const char *mark)
{
  const char *at = text ? strstr (text, mark) : NULL;
  return at ? at + strlen (mark) : NULL;
}

/* The first @limit of the numbers that follow @mark. */
static JsonNode *
numbers_after (const char *text, const char *mark, guint limit)
{
  const char *at = after (text, mark);
  JsonArray *list = json_array_new ();

  while (at && fb_json_length (list) < limit && g_ascii_isdigit (*(at += strspn (at, "[, ")))) {
    char *rest;
    json_array_add_int_element (list, g_ascii_strtoll (at, &rest, 10));
    at = rest;
  }
  return fb_json_from_array (list);
}

static char *
word_after (const char *text, const char *mark)
{
  const char *at = after (text, mark);
  return at ? g_strndup (at, strspn (at, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_")) : NULL;
}

static JsonObject *
read_descriptor (const char *report, const char *mark)
{
  const char *start = after (report, mark), *next = after (start, "Descriptor");
  g_autofree char *text = next ? g_strndup (start, next - start) : g_strdup (start);
  JsonObject *descriptor =
    fb_json_object ("type", fb_json_take_string (word_after (text, "type = ")), "format",
                    fb_json_take_string (word_after (text, "tensor_format = ")), "dimA",
                    numbers_after (text, "dimA = ", G_MAXUINT), "strideA",
                    numbers_after (text, "strideA = ", G_MAXUINT), NULL);

  if (fb_json_length (fb_json_get_array (descriptor, "dimA")) < 3)
    g_clear_pointer (&descriptor, json_object_unref);
  return descriptor;
}

static JsonObject *
describe_snippet (const char *snippet, JsonNode *shape)
{
  g_autofree char *name = word_after (snippet, "dtype=torch.");
  FbDtype dtype;
  gboolean is_known = name && fb_dtype_parse (name, &dtype);

  return fb_json_object (
    "type", fb_json_string (is_known ? fb_frontend_dtype (dtype) : NULL), "format",
    fb_json_string (strstr (snippet, "torch.channels_last") ? "NHWC" : NULL), "dimA", shape, NULL);
}

/* From torch.nn.Conv2d(C, K, kernel_size=[R, S], …, groups=G). */
static JsonNode *
filter_shape (const char *net)
{
  g_autoptr (JsonNode) channels = numbers_after (net, "(", 2);
  g_autoptr (JsonNode) taps = numbers_after (net, "kernel_size=", G_MAXUINT);
  g_autoptr (JsonNode) groups = numbers_after (net, "groups=", 1);
  gint64 in = fb_json_as_int (fb_json_at (fb_json_as_array (channels), 0), 0);
  gint64 out = fb_json_as_int (fb_json_at (fb_json_as_array (channels), 1), 0);
  gint64 n_groups = MAX (fb_json_as_int (fb_json_at (fb_json_as_array (groups), 0), 1), 1);
  JsonNode *shape = fb_json_ints ((gint64[]){ out, in / n_groups }, 2);

  FB_JSON_EACH (tap, fb_json_as_array (taps))
    json_array_add_element (fb_json_as_array (shape), json_node_copy (tap));
  return shape;
}

static JsonObject *
read_report (const char *report)
{
  static const char *const keys[] = { "padding", "stride", "dilation" };
  const char *net = after (report, "net = torch.nn.Conv"), *parameters = after (report, PARAMETERS);
  g_autoptr (JsonObject) x = read_descriptor (parameters, "input: TensorDescriptor");
  g_autoptr (JsonObject) w = read_descriptor (parameters, "weight: FilterDescriptor");
  g_autoptr (JsonObject) y = read_descriptor (parameters, "output: TensorDescriptor");
  gboolean is_described = x && w;

  if (!is_described && !after (net, "groups="))
    return NULL;
  if (!x)
    x = describe_snippet (report, numbers_after (report, "torch.randn(", G_MAXUINT));
  if (!w)
    w = describe_snippet (report, filter_shape (net));

  JsonObject *graph = fb_logged_new (), *node = fb_logged_add_node (graph, "CONV_FPROP");
  JsonObject *input = fb_logged_add_tensor (graph, "x", x);
  guint n_spatial = MAX (fb_json_length (fb_json_get_array (input, "dim")), 2) - 2;

  fb_logged_add_tensor (graph, "w", w);
  fb_logged_add_tensor (graph, "y", y);
  fb_logged_connect (node, "inputs", "X", "x");
  fb_logged_connect (node, "inputs", "W", "w");
  fb_logged_connect (node, "outputs", "Y", "y");
  for (gsize i = 0; i < G_N_ELEMENTS (keys); i++) {
    g_autofree char *mark = g_strconcat (keys[i], is_described ? " = " : "=", NULL);
    fb_json_set (node, keys[i], numbers_after (is_described ? parameters : net, mark, n_spatial));
  }
  if (after (parameters, "allow_tf32 = false"))
    fb_json_set (graph, FB_FRONTEND_EXTRA,
                 fb_json_from_object (fb_json_object ("tf32", fb_json_bool (FALSE), NULL)));
  return graph;
}

static const char *
find (const char *at, const char *end, const char *mark)
{
  const char *found = memmem (at, end - at, mark, strlen (mark));
  return found ? found : end;
}

void
fb_logged_scan_torch (const char *at, const char *end, FbLoggedFunc found, gpointer data)
{
  const char *snippet = find (at, end, SNIPPET), *parameters = find (at, end, PARAMETERS);

  for (guint line = 1; snippet < end || parameters < end;) {
    const char *start = MIN (snippet, parameters);
    for (; at < start; at++)
      line += *at == '\n';

    /* A report ends where the next snippet starts, or the parameters after its own. */
    if (snippet == start)
      snippet = find (start + 1, end, SNIPPET);
    if (parameters < snippet)
      parameters = find (parameters + 1, end, PARAMETERS);

    g_autofree char *report =
      g_strndup (start, MIN (MIN (snippet, parameters) - start, MAX_REPORT_BYTES));
    JsonObject *graph = read_report (report);
    if (graph)
      found (graph, line, data);
  }
}
