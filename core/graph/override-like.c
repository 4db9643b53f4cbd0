/* Gives one graph the inputs of another, so that the two can be compared. */
#include "graph/override.h"
#include "graph/pass-inputs.h"
#include "tensor/file.h"

/* The fill of @input in a form that means the same in any folder. */
static JsonNode *
settle_fill (const FbPassInput *input)
{
  JsonObject *fill = fb_json_copy (input->fill);
  const char *key = fb_json_find_key (fill, "path"), *path = fb_json_get_string (fill, key, NULL);

  if (path)
    fb_json_set (fill, key,
                 fb_json_take_string (
                   g_canonicalize_filename (path, fb_graph_get_folder (input->node->graph))));
  if (!input->fill)
    fb_json_set (fill, "kind",
                 fb_json_string (fb_dtype_is_float (input->type.dtype) ? "normal" : "uniform"));
  return fb_json_from_object (fill);
}

/* Weights from a file in another dtype are a quantised checkpoint, which is the change under test.
 */
static gboolean
can_share (const FbPassInput *own, const FbPassInput *model)
{
  gboolean has_file = fb_json_get (own->fill, fb_json_find_key (own->fill, "path")) != NULL;

  return own->type.rank > 0 && model->type.rank > 0
         && fb_tensor_file_fits (&own->type, &model->type)
         && fb_dtype_is_float (own->type.dtype) == fb_dtype_is_float (model->type.dtype)
         && !(has_file && own->type.dtype != model->type.dtype && fb_node_is_weight (own->node));
}

void
fb_graph_override_like (FbGraph *graph, FbGraph *model)
{
  g_autoptr (GArray) inputs = fb_pass_inputs_list (graph), models = fb_pass_inputs_list (model);
  g_autoptr (GHashTable) by_name = fb_pass_inputs_index (models);
  g_autoptr (GPtrArray) changed = g_ptr_array_new ();
  g_autoptr (JsonObject) fills = json_object_new ();

  fb_graph_begin (graph, "Share Inputs", NULL);
  if (fb_graph_get_seed (graph) != fb_graph_get_seed (model))
    fb_graph_set_key (graph, "seed", fb_json_int (fb_graph_get_seed (model)));
  for (FB_IN (FbPassInput, input, inputs)) {
    const FbPassInput *namesake = g_hash_table_lookup (by_name, input->name);
    if (!namesake || !can_share (input, namesake))
      continue;

    g_autoptr (JsonNode) own = settle_fill (input), wanted = settle_fill (namesake);
    if (fb_json_same (own, wanted))
      continue;
    if (input->node->graph == graph->root && !fb_node_get_attr (input->node, "dtype"))
      fb_graph_set_attr (graph, input->node, "dtype",
                         fb_json_string (fb_dtype_name (input->type.dtype)));
    if (input->node->graph == graph->root && !fb_node_get_attr (input->node, "shape"))
      fb_graph_set_attr (graph, input->node, "shape",
                         fb_json_ints (input->type.shape, input->type.rank));
    fb_pass_input_set_fill (input, g_steal_pointer (&wanted), fills);
    g_ptr_array_add (changed, input->name);
  }
  fb_graph_set_fills (graph, fills);
  fb_graph_end (graph);
  fb_graph_remark (graph, "The second graph", "takes the first one's fills for", changed);
}
