#include "graph/pass-inputs.h"

#include <string.h>

static void
clear_input (FbPassInput *input)
{
  g_free (input->name);
  g_clear_pointer (&input->fill, json_object_unref);
}

static void
add_input (const FbPlace *place, gpointer inputs)
{
  FbNode *node = place->node;
  if (node->op != &fb_op_input)
    return;

  g_autofree char *prefix = g_strndup (place->path, strlen (place->path) - strlen (node->id));
  g_autoptr (JsonObject) of_pass = fb_input_get_attrs (node, prefix);
  JsonObject *attrs = of_pass ? of_pass : node->attrs;
  JsonObject *fill = fb_json_get_object (attrs, fb_json_find_key (attrs, "fill"));
  const FbType *type = fb_place_get_type (place, 0);
  FbPassInput input = { fb_path_flatten (place->path), node, type ? *type : (FbType){ 0 },
                        fill ? fb_json_copy (fill) : NULL };
  g_array_append_val ((GArray *)inputs, input);
}

GArray *
fb_pass_inputs_list (FbGraph *graph)
{
  GArray *inputs = g_array_new (FALSE, FALSE, sizeof (FbPassInput));

  g_array_set_clear_func (inputs, (GDestroyNotify)clear_input);
  fb_graph_walk (graph->root, add_input, inputs);
  return inputs;
}

GHashTable *
fb_pass_inputs_index (GArray *inputs)
{
  GHashTable *by_name = g_hash_table_new (g_str_hash, g_str_equal);

  for (FB_IN (FbPassInput, input, inputs))
    g_hash_table_insert (by_name, input->name, input);
  return by_name;
}

void
fb_input_set_fill (FbNode *node, JsonNode *fill)
{
  const FbType *type = fb_node_get_type (node, 0);

  /* An input without a dtype is f32, and would turn into the new file's. */
  if (type && !fb_node_get_attr (node, "dtype") && !fb_record_get_path (node->record))
    fb_graph_set_attr (node->graph, node, "dtype", fb_json_string (fb_dtype_name (type->dtype)));
  fb_graph_set_attr (node->graph, node, "fill", fill);
}

void
fb_pass_input_set_fill (const FbPassInput *input, JsonNode *fill, JsonObject *fills)
{
  if (input->node->graph == input->node->graph->root)
    fb_input_set_fill (input->node, fill);
  else
    fb_json_set (fills, input->name, fill);
}

void
fb_graph_remark (FbGraph *graph, const char *path, const char *what, GPtrArray *names)
{
  g_autofree char *list = fb_format_list (NAMES (names), "and");

  if (names->len > 0)
    g_ptr_array_add (graph->root->remarks,
                     fb_diagnostic_new (FB_SEVERITY_NOTE, NULL, "%s %s: %s.", path, what, list));
}
