/* Applying the fixes that diagnostics offer. */
#include "document/arrange.h"
#include "document/document-private.h"

void
fb_document_apply_fix (FbDocument *self, FbGraph *graph, JsonObject *fix)
{
  /* The edit frees the diagnostic that holds it. */
  g_autoptr (JsonObject) held = json_object_ref (fix);
  g_autoptr (GError) error = NULL;

  if (!fb_arrange_fix (graph ? graph : self->graph, held, &error))
    fb_document_notice (self, "%s", error->message);
}

static JsonObject *
find_fix (GPtrArray *diagnostics)
{
  FB_EACH (FbDiagnostic, diagnostic, diagnostics)
    if (fb_json_length (diagnostic->fixes))
      return fb_json_as_object (fb_json_at (diagnostic->fixes, 0));
  return NULL;
}

static JsonObject *
find_nearest_fix (GPtrArray *start)
{
  g_autoptr (GPtrArray) queue = g_ptr_array_copy (start, NULL, NULL);
  g_autoptr (GHashTable) seen = g_hash_table_new (NULL, NULL);
  JsonObject *fix = NULL;

  for (guint at = 0; at < queue->len && !fix; at++) {
    const FbNode *node = queue->pdata[at];

    if (!node || !g_hash_table_add (seen, (gpointer)node))
      continue;
    fix = find_fix (node->diagnostics);
    for (int i = 0; i < node->n_uses; i++)
      g_ptr_array_add (queue, node->uses[i]->to);
    for (int i = 0; i < node->n_wires; i++)
      g_ptr_array_add (queue, node->wires[i].from);
  }
  return fix;
}

void
fb_document_apply_nearest_fix (FbDocument *self)
{
  g_autoptr (GPtrArray) all = fb_graph_list_diagnostics (self->graph);
  JsonObject *fix = self->selection->len ? find_nearest_fix (self->selection) : find_fix (all);

  if (fix)
    fb_document_apply_fix (self, self->selection->len ? self->shown : NULL, fix);
  else
    fb_document_notice (self, all->len ? "No fix is known" : "There is nothing to fix");
}
