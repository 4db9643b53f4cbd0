#include "graph/private.h"

#include <string.h>

GPtrArray *
fb_graph_list_diagnostics (FbGraph *graph)
{
  GPtrArray *all = g_ptr_array_new ();

  g_ptr_array_extend (all, graph->diagnostics, NULL, NULL);
  g_ptr_array_extend (all, graph->remarks, NULL, NULL);
  FB_EACH (FbNode, node, graph->nodes)
    g_ptr_array_extend (all, node->diagnostics, NULL, NULL);
  return all;
}

static const FbDiagnostic *
find_error (FbGraph *graph)
{
  FB_EACH (FbDiagnostic, diagnostic, graph->diagnostics)
    if (diagnostic->severity == FB_SEVERITY_ERROR)
      return diagnostic;
  FB_EACH (FbNode, node, graph->nodes)
    if (node->state == FB_NODE_ERROR)
      return node->diagnostics->pdata[0];
  return NULL;
}

gboolean
fb_graph_has_errors (FbGraph *graph)
{
  return find_error (graph) != NULL;
}

gboolean
fb_graph_check (FbGraph *graph, GError **error)
{
  const FbDiagnostic *first = find_error (graph);
  g_autofree char *text = first ? fb_diagnostic_format (first) : NULL;

  return !first || fb_fail (error, FB_ERROR_INVALID, "%s", text);
}

JsonObject *
fb_type_to_json (const FbType *type)
{
  return fb_json_object ("dtype", fb_json_string (fb_dtype_name (type->dtype)), "shape",
                         fb_json_ints (type->shape, type->rank), "strides",
                         fb_json_ints (type->strides, type->rank), NULL);
}

static guint
hash_type (gconstpointer key)
{
  const FbType *type = key;
  guint hash = type->dtype;

  for (int i = 0; i < type->rank; i++)
    hash = (hash * 31 + (guint)type->shape[i]) * 31 + (guint)type->strides[i];
  return hash;
}

static gboolean
equal_types (gconstpointer a, gconstpointer b)
{
  const FbType *x = a, *y = b;

  return fb_type_equal (x, y) && memcmp (x->strides, y->strides, x->rank * sizeof (gint64)) == 0;
}

static JsonObject *
report_tensors (FbGraph *graph)
{
  /* A large graph has few types, and an object for each port would double its memory. */
  g_autoptr (GHashTable) objects =
    g_hash_table_new_full (hash_type, equal_types, NULL, (GDestroyNotify)json_object_unref);
  JsonObject *tensors = json_object_new ();

  FB_EACH (FbNode, node, graph->nodes)
    for (int slot = 0; node->op && node->op->outputs[slot].name; slot++) {
      const FbType *type = fb_node_get_type (node, slot);
      g_autofree char *name = NULL;
      JsonObject *object;

      if (!type)
        continue;
      if (!(object = g_hash_table_lookup (objects, type)))
        g_hash_table_insert (objects, (gpointer)type, object = fb_type_to_json (type));
      name = fb_node_format_port (node, slot);
      json_object_set_object_member (tensors, name, json_object_ref (object));
    }
  return tensors;
}

JsonObject *
fb_graph_report (FbGraph *graph)
{
  g_autoptr (GPtrArray) diagnostics = fb_graph_list_diagnostics (graph);
  JsonArray *list = json_array_new ();

  FB_EACH (FbDiagnostic, diagnostic, diagnostics)
    json_array_add_object_element (list, fb_diagnostic_to_json (diagnostic));
  return fb_json_object ("ok", fb_json_bool (!fb_graph_has_errors (graph)), "diagnostics",
                         fb_json_from_array (list), "tensors",
                         fb_json_from_object (report_tensors (graph)), NULL);
}
