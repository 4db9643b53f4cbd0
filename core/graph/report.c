#include "graph/private.h"

#include <string.h>

GPtrArray *
fb_graph_list_diagnostics (FbGraph *graph)
{
  GPtrArray *all = g_ptr_array_new ();

  g_ptr_array_extend (all, graph->diagnostics, NULL, NULL);
  if (graph == graph->root) {
    g_ptr_array_extend (all, graph->remarks, NULL, NULL);
    g_ptr_array_extend (all, graph->block_diagnostics, NULL, NULL);
  }
  FB_EACH (FbNode, node, graph->nodes)
    g_ptr_array_extend (all, node->diagnostics, NULL, NULL);
  return all;
}

static const FbDiagnostic *
find_error (FbGraph *graph)
{
  const FbDiagnostic *error = fb_diagnostics_find_error (graph->diagnostics);

  if (error || (error = fb_diagnostics_find_error (graph->block_diagnostics)))
    return error;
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

typedef struct {
  JsonObject *tensors;
  /* A large graph has few types, and an object for each port would double its memory. */
  GHashTable *objects;
} Listing;

static void
list_tensors (const FbPlace *place, gpointer data)
{
  const Listing *listing = data;
  const FbOp *op = place->node->op;

  for (int slot = 0; op && op->outputs[slot].name; slot++) {
    const FbType *type = fb_place_get_type (place, slot);
    g_autofree char *name = NULL;
    JsonObject *object;

    if (!type)
      continue;
    if (!(object = g_hash_table_lookup (listing->objects, type)))
      g_hash_table_insert (listing->objects, (gpointer)type, object = fb_type_to_json (type));
    name = g_strconcat (place->path, ":", op->outputs[slot].name, NULL);
    json_object_set_object_member (listing->tensors, name, json_object_ref (object));
  }
}

static JsonObject *
report_tensors (FbGraph *graph)
{
  g_autoptr (GHashTable) objects =
    g_hash_table_new_full (hash_type, equal_types, NULL, (GDestroyNotify)json_object_unref);
  Listing listing = { json_object_new (), objects };

  fb_graph_walk (graph, list_tensors, &listing);
  return listing.tensors;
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
