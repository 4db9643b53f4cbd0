#include "gradient-cases.h"

#include "graph/edit.h"

void
fb_cases_add_gradients (JsonArray *cases)
{
  g_autofree char *path = fb_test_source ("tests/ops/gradients.json");
  g_autoptr (GError) error = NULL;
  g_autoptr (JsonObject) table = fb_json_load (path, &error);

  g_assert_no_error (error);
  FB_JSON_EACH_OBJECT (entry, cases) {
    JsonNode *own = fb_json_get (table, fb_json_get_string (entry, "name", ""));

    fb_json_set (entry, "gradients", own ? json_node_copy (own) : NULL);
  }
}

static JsonObject *
describe_dy (const FbCase *c, const FbType *y)
{
  JsonObject *fill = NULL;

  if (c->size == FB_CASE_SMALL) {
    fill = fb_json_object ("kind", fb_json_string ("values"), NULL);
    for (gint64 i = 0; i < fb_type_count (y); i++)
      fb_json_push (fill, "values", fb_json_real ((double)(i * 7 % 11 - 5) / 4));
  }
  return fb_json_object ("shape", fb_json_ints (y->shape, y->rank), "dtype",
                         fb_json_string (y->dtype == FB_F64 ? "f64" : "bf16"), "fill",
                         fb_json_from_object (fill), NULL);
}

static void
wire (FbGraph *graph, const char *source, FbNode *to, const char *port)
{
  g_assert_true (fb_graph_connect_source (graph, source, to, port, NULL));
}

FbGraph *
fb_gradient_case_graph (const FbCase *c, const char *port)
{
  FbGraph *graph = fb_case_graph (c);
  g_autofree char *y = g_strconcat ("node:", port, NULL);
  int slot;
  const FbNode *node = fb_graph_find_port (graph, y, &slot, NULL);
  const FbNode *dy =
    fb_graph_add (graph, "input", "dy", describe_dy (c, fb_node_get_type (node, slot)));

  FB_JSON_EACH_MEMBER (input, values,
                       fb_json_get_object (fb_json_get_object (c->entry, "gradients"), port)) {
    g_autofree char *id = g_strconcat ("by-", input, NULL);
    FbNode *grad = fb_graph_add (graph, "grad", NULL, NULL);

    wire (graph, y, grad, "y");
    wire (graph, input, grad, "x");
    wire (graph, dy->id, grad, "dy");
    wire (graph, grad->id, fb_graph_add (graph, "output", id, NULL), "x");
  }
  g_assert_false (fb_graph_has_errors (graph));
  return graph;
}
