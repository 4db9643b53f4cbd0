#include "cases.h"

#include "graph/expand.h"

JsonObject *
fb_cases_load (void)
{
  g_autofree char *path = fb_test_source ("tests/ops/cases.json");
  g_autoptr (GError) error = NULL;
  JsonObject *table = fb_json_load (path, &error);

  g_assert_no_error (error);
  return table;
}

gboolean
fb_case_is_generic (JsonObject *entry)
{
  FB_JSON_EACH_MEMBER (port, attrs, fb_json_get_object (entry, "inputs"))
    if (!fb_json_get (fb_json_as_object (attrs), "dtype"))
      return TRUE;
  return FALSE;
}

static char *
op_name (JsonObject *entry)
{
  const char *name = fb_json_get_string (entry, "name", "");

  return g_strndup (name, strcspn (name, "/"));
}

gboolean
fb_case_has_op (JsonObject *entry, const char *op)
{
  g_autofree char *own = op_name (entry);

  return g_str_equal (own, op);
}

char *
fb_case_test_name (JsonObject *entry)
{
  return g_strdelimit (g_strdup (fb_json_get_string (entry, "name", "")), "/", '.');
}

static JsonNode *
odd_strides (JsonArray *shape, const FbDims *dims, gboolean reversed)
{
  int rank = (int)fb_json_length (shape);
  gint64 strides[FB_MAX_RANK], next = reversed ? 2 : 1, extent = 0;

  for (int i = 0; i < rank; i++) {
    int axis = reversed ? i : rank - 1 - i;

    g_assert_true (fb_expr_read_whole (fb_json_at (shape, axis), dims, &extent, NULL));
    strides[axis] = next;
    next = next * extent + 3;
  }
  return fb_json_ints (strides, rank);
}

static const char *
native_layout (const char *op, const char *port, guint rank)
{
  if (rank >= 3
      && (g_str_has_prefix (op, "conv") || g_str_has_prefix (op, "resample")
          || g_str_has_prefix (op, "batch_norm") || g_str_equal (op, "group_norm")))
    return "channels_last";
  return strstr (op, "matmul") && (g_str_equal (port, "b") || g_str_equal (port, "weight"))
           ? "col_major"
           : NULL;
}

static void
add_node (JsonObject *file, const char *id, const char *op, JsonObject *attrs, JsonObject *inputs)
{
  fb_json_push (file, "nodes",
                fb_json_from_object (fb_json_object (
                  "id", fb_json_string (id), "op", fb_json_string (op), "attrs",
                  fb_json_from_object (attrs), "inputs", fb_json_from_object (inputs), NULL)));
}

FbGraph *
fb_case_graph (const FbCase *c)
{
  g_autoptr (JsonObject) file = fb_json_object ("fuseboard", fb_json_int (1), "dims",
                                                fb_json_from_object (json_object_new ()), NULL);
  g_autoptr (FbDims) dims = fb_dims_new ();
  g_autofree char *op = op_name (c->entry);
  JsonObject *wires = json_object_new ();

  FB_JSON_EACH_MEMBER (name, sizes, fb_json_get_object (c->entry, "dims")) {
    gint64 size = fb_json_as_int (fb_json_at (fb_json_as_array (sizes), c->size), 0);

    fb_dims_set (dims, name, fb_fraction (size, 1));
    fb_json_set (fb_json_get_object (file, "dims"), name, fb_json_int (size));
  }
  FB_JSON_EACH_MEMBER (port, spec, fb_json_get_object (c->entry, "inputs")) {
    JsonObject *attrs = fb_json_copy (fb_json_as_object (spec));
    JsonArray *shape = fb_json_get_array (attrs, "shape");
    JsonNode *values = fb_json_get (fb_json_get_object (c->entry, "values"), port);

    if (!fb_json_get (attrs, "dtype"))
      fb_json_set (attrs, "dtype", fb_json_string (fb_dtype_name (c->dtype)));
    if (values && c->size == FB_CASE_SMALL)
      fb_json_set (attrs, "fill",
                   fb_json_from_object (fb_json_object ("kind", fb_json_string ("values"), "values",
                                                        json_node_copy (values), NULL)));
    if (c->layout == FB_CASE_STRIDED)
      fb_json_set (attrs, "strides",
                   odd_strides (shape, dims, json_object_get_size (wires) % 2 == 1));
    if (c->layout == FB_CASE_NATIVE)
      fb_json_set (attrs, "layout",
                   fb_json_string (native_layout (op, port, fb_json_length (shape))));
    add_node (file, port, "input", attrs, NULL);
    fb_json_set (wires, port, fb_json_string (port));
  }
  add_node (file, "node", op, fb_json_copy (fb_json_get_object (c->entry, "attrs")), wires);

  FB_JSON_EACH_MEMBER (port, expected, fb_json_get_object (c->entry, "expected")) {
    g_autofree char *id = g_strconcat ("out-", port, NULL);

    add_node (file, id, "output", NULL,
              fb_json_object ("x", fb_json_take_string (g_strconcat ("node:", port, NULL)), NULL));
    if (c->first_only)
      break;
  }

  g_autofree char *text = fb_json_format_object (file, FB_JSON_LINE);
  g_autoptr (GError) error = NULL;
  FbGraph *graph = fb_graph_parse (text, -1, NULL, &error);
  g_assert_no_error (error);
  fb_graph_check (graph, &error);
  g_assert_no_error (error);
  return graph;
}

FbProgram *
fb_case_program (const FbCase *c)
{
  g_autoptr (FbGraph) graph = fb_case_graph (c);
  FbProgram *program = fb_graph_expand (graph, NULL);

  FB_EACH (FbResult, result, program->results)
    g_assert_true (fb_type_equal (&result->value->type,
                                  fb_node_get_type (fb_graph_find (graph, result->name), 0)));
  return program;
}
