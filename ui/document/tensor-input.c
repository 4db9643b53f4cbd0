#include "document/tensor-input.h"

#include "tensor/file.h"

#include <gio/gio.h>

/* Relative for a file in or under the graph's folder, so that the two can move together. */
static char *
portable_path (FbGraph *graph, const char *path)
{
  g_autoptr (GFile) folder = g_file_new_for_path (fb_graph_get_folder (graph));
  g_autoptr (GFile) file = g_file_new_for_path (path);
  char *relative = g_file_get_relative_path (folder, file);

  return relative ? relative : g_strdup (path);
}

/* The entry named like the input, or else the first. */
static char *
pick_key (const char *path, const char *id)
{
  g_autoptr (GPtrArray) entries = fb_tensor_file_list (path, NULL);

  if (!entries || !entries->len)
    return NULL;
  FB_EACH (FbTensorEntry, entry, entries)
    if (g_strcmp0 (entry->key, id) == 0)
      return g_strdup (id);
  return g_strdup (((FbTensorEntry *)entries->pdata[0])->key);
}

void
fb_input_set_file (FbGraph *graph, FbNode *input, const char *path, const char *key)
{
  g_autofree char *chosen = key ? g_strdup (key) : pick_key (path, input->id);
  const FbType *wanted = fb_node_get_type (input, 0);
  FbType found;

  fb_graph_begin (graph, "Load Tensor", NULL);
  if (fb_tensor_file_type (path, chosen, &found, NULL)
      && !(wanted && fb_tensor_file_fits (&found, wanted))) {
    fb_graph_set_attr (graph, input, "shape", NULL);
    fb_graph_set_attr (graph, input, "strides", NULL);
  }
  fb_graph_set_attr (
    graph, input, "fill",
    fb_json_from_object (fb_json_object ("kind", fb_json_string ("file"), "path",
                                         fb_json_take_string (portable_path (graph, path)), "key",
                                         fb_json_string (chosen), NULL)));
  fb_graph_end (graph);
}

char *
fb_input_get_file (FbGraph *graph, const FbNode *input)
{
  const char *path =
    fb_json_get_string (fb_json_as_object (fb_node_get_attr (input, "fill")), "path", NULL);

  return path ? g_canonicalize_filename (path, fb_graph_get_folder (graph)) : NULL;
}
