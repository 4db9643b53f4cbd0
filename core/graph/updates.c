/* An output's attribute "updates" holds the path of an input, which its op cannot look up. */
#include "graph/private.h"

const char *
fb_node_get_updated (const FbNode *node)
{
  return node->op == &fb_op_output ? fb_json_as_string (fb_node_get_attr (node, "updates"), NULL)
                                   : NULL;
}

G_GNUC_PRINTF (3, 4)
static FbDiagnostic *
refuse (const FbNode *output, const char *fix, const char *format, ...)
{
  FbDiagnostic *error;
  va_list args;

  va_start (args, format);
  error = fb_diagnostic_new_valist (FB_SEVERITY_ERROR, output->id, format, args);
  va_end (args);
  error->attr = g_strdup ("updates");
  fb_diagnostic_set_fix (error, "%s", fix);
  fb_diagnostic_offer_attr (error, "Remove updates", "updates", NULL);
  return error;
}

/* @claimed leads from each path to the first output that updates it. */
static FbDiagnostic *
check_output (FbGraph *root, const FbNode *output, const char *path, GHashTable *claimed)
{
  const FbNode *rival = g_hash_table_lookup (claimed, path);
  g_autofree char *shown = fb_format_excerpt (path);
  const FbType *old, *next = fb_node_get_type (output, 0);
  FbPlace place;

  if (strchr (path, ':') || !fb_graph_locate (root, path, &place, NULL)
      || place.node->op != &fb_op_input)
    return refuse (output, "Write the id of an input, or its path if it is inside a block.",
                   "updates is \"%s\", which is no input.", shown);
  if (rival)
    return refuse (output, "An input has one next value.", "%s updates %s too.", rival->id, shown);
  g_hash_table_insert (claimed, (gpointer)path, (gpointer)output);

  old = fb_place_get_type (&place, 0);
  if (!old || !next || (old->dtype == next->dtype && fb_type_same_shape (old, next)))
    return NULL;

  g_autofree char *old_text = fb_type_format (old), *next_text = fb_type_format (next);
  return refuse (output, "To write new rows into a cache, use scatter.",
                 "x is %s, but %s, whose next value it is to be, is %s.", next_text, shown,
                 old_text);
}

void
fb_graph_check_updates (FbGraph *root, GPtrArray *diagnostics)
{
  g_autoptr (GHashTable) claimed = g_hash_table_new (g_str_hash, g_str_equal);

  FB_EACH (FbNode, node, root->nodes) {
    const char *path = fb_node_get_updated (node);
    FbDiagnostic *error = path ? check_output (root, node, path, claimed) : NULL;

    if (error)
      g_ptr_array_add (diagnostics, error);
  }
}
