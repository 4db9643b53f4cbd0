/* Devices and graphs. plan.c has the rest of library.h. */
#include "library.h"

#include "graph/block.h"
#include "graph/edit.h"
#include "graph/expand.h"
#include "graph/file.h"
#include "graph/fit.h"
#include "graph/flatten.h"
#include "interop/pt2/pt2.h"
#include "worker/devices/device.h"

void
fb_python_free_text (char *text)
{
  g_free (text);
}

void
fb_python_free_error (GError *error)
{
  g_error_free (error);
}

gboolean
fb_python_has_rule (const char *name)
{
  return fb_pt2_has_rule (name);
}

FbRunner *
fb_python_open_device (const char *name, GError **error)
{
  return fb_device_open_runner (name, error);
}

char *
fb_python_describe_device (FbRunner *runner)
{
  g_autoptr (JsonObject) json = runner->describe (runner);

  return fb_json_format_object (json, FB_JSON_LINE);
}

FbGraph *
fb_python_open_graph (const char *path, GError **error)
{
  g_autoptr (FbGraph) graph = fb_graph_load (path, error);
  g_autofree char *name = g_filename_display_name (path);

  if (!graph || fb_graph_check (graph, error))
    return g_steal_pointer (&graph);
  g_prefix_error (error, "%s: ", name);
  return NULL;
}

void
fb_python_close_graph (FbGraph *graph)
{
  g_object_unref (graph);
}

gboolean
fb_python_fit_graph (FbGraph *graph, const char *dims, const char *shapes, GError **error)
{
  g_autoptr (JsonObject) fixed = fb_json_parse_object (dims, -1, error);
  g_autoptr (JsonObject) given = fixed ? fb_json_parse_object (shapes, -1, error) : NULL;

  while (fb_graph_undo (graph))
    continue;
  return given && fb_graph_fit (graph, fixed, given, error);
}

static JsonNode *
describe_dims (FbGraph *graph)
{
  const FbDims *dims = fb_graph_get_dims (graph);
  JsonObject *json = json_object_new ();
  FbFraction value;

  for (const char *const *name = fb_dims_names (dims); *name; name++)
    if (fb_dims_get (dims, *name, &value))
      fb_json_set (json, *name, fb_json_number ((double)value.num / (double)value.den));
  return fb_json_from_object (json);
}

static JsonNode *
describe_inputs (FbGraph *graph, const FbProgram *program)
{
  g_autoptr (GHashTable) weights = g_hash_table_new (g_str_hash, g_str_equal);
  JsonObject *json = json_object_new ();

  FB_EACH (FbValue, input, program->inputs)
    if (input->prim->is_weight)
      g_hash_table_add (weights, (gpointer)input->prim->node);
  FB_EACH (FbNode, node, fb_graph_get_nodes (fb_graph_get_flat (graph))) {
    if (node->op != &fb_op_input)
      continue;

    g_autofree char *name = fb_path_flatten (node->id);
    JsonObject *input = fb_type_to_json (fb_node_get_type (node, 0));

    fb_json_set (input, "weight", fb_json_bool (g_hash_table_contains (weights, node->id)));
    json_object_set_object_member (json, name, input);
  }
  return fb_json_from_object (json);
}

static JsonNode *
describe_outputs (FbGraph *graph, const FbProgram *program)
{
  g_autoptr (FbSignature) signature = fb_signature_new (program);
  JsonObject *json = json_object_new ();

  for (guint i = 0; i < program->results->len; i++) {
    const char *id = ((FbResult *)program->results->pdata[i])->name;
    JsonObject *output =
      fb_type_to_json (&g_array_index (signature->results, FbCallResult, i).type);

    fb_json_set (output, "updates", fb_json_take_string (fb_python_find_updated (graph, id)));
    json_object_set_object_member (json, id, output);
  }
  return fb_json_from_object (json);
}

char *
fb_python_find_updated (FbGraph *graph, const char *output)
{
  const FbNode *node = fb_graph_find (fb_graph_get_flat (graph), output);
  const char *path = node && node->op == &fb_op_output
                       ? fb_json_as_string (fb_node_get_attr (node, "updates"), NULL)
                       : NULL;

  return path ? fb_path_flatten (path) : NULL;
}

char *
fb_python_describe_graph (FbGraph *graph, GError **error)
{
  g_autoptr (FbProgram) program = fb_graph_expand (graph, error);
  g_autoptr (JsonObject) json =
    program
      ? fb_json_object ("dims", describe_dims (graph), "inputs", describe_inputs (graph, program),
                        "outputs", describe_outputs (graph, program), NULL)
      : NULL;

  return json ? fb_json_format_object (json, FB_JSON_LINE) : NULL;
}

gboolean
fb_python_write_graph (FbGraph *graph, const char *path, GError **error)
{
  return fb_graph_write (graph, path, error);
}
