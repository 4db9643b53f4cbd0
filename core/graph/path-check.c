/* An input that finds its values by its flat name makes each pass a case of its own. Yet a model's
 * weights mostly have written types, which their files only confirm. So a pass first gets a generic
 * body, which ignores those files, and keeps it if its inputs then turn out to have those types. */
#include "graph/private.h"

/* What the input with some path was last found to be. */
typedef struct {
  JsonObject *attrs;
  FbOperand operand;
} Verdict;

static void
verdict_free (Verdict *verdict)
{
  json_object_unref (verdict->attrs);
  g_free (verdict);
}

GHashTable *
fb_verdicts_new (void)
{
  return g_hash_table_new_full (g_str_hash, g_str_equal, g_free, (GDestroyNotify)verdict_free);
}

JsonObject *
fb_input_get_generic_attrs (const FbNode *node)
{
  if (!NODE (node)->reads_path || !fb_record_get_path (node->record))
    return NULL;
  return fb_record_with (node->attrs, fb_json_find_key (node->attrs, "fill"), NULL);
}

static gboolean
confirm_input (const Body *body, const Node *node, GString *prefix)
{
  const FbOperand *expected = fb_typing_get (fb_typing_of (body, node), 0);
  FbGraph *root = body->block->root;
  g_autofree char *path = g_strconcat (prefix->str, node->id, NULL);
  const Verdict *known = g_hash_table_lookup (root->verdicts, path);
  g_autoptr (JsonObject) listed = NULL;
  g_autoptr (FbDiagnostic) error = NULL;
  FbOpNode described = { &fb_op_input, node->id, .dims = body->dims, .directory = root->folder,
                         .prefix = prefix->str };
  FbOperand found[FB_MAX_OUTPUTS];
  JsonObject *fill;

  if (!expected
      || (known && known->attrs == node->base.attrs && fb_operand_same (&known->operand, expected)))
    return expected != NULL;
  listed = fb_input_get_attrs (&node->base, prefix->str);
  described.attrs = listed ? listed : node->base.attrs;
  if ((error = fb_op_infer (&described, found)) || !fb_operand_same (found, expected))
    return FALSE;

  /* The other kinds of fill may hold expressions, and read no file. */
  fill = fb_json_get_object (described.attrs, fb_json_find_key (described.attrs, "fill"));
  if (fb_json_get (fill, fb_json_find_key (fill, "path")))
    g_hash_table_insert (
      root->verdicts, g_steal_pointer (&path),
      g_memdup2 (&(Verdict){ json_object_ref (node->base.attrs), *expected }, sizeof (Verdict)));
  return TRUE;
}

gboolean
fb_body_confirm (const Body *body, GString *prefix)
{
  gsize length = prefix->len;
  gboolean ok = TRUE;

  FB_EACH (Node, node, body->block->nodes) {
    const Typing *typing = fb_typing_of (body, node);

    if (node->reads_path)
      ok = ok && confirm_input (body, node, prefix);
    for (guint i = 0;
         ok && typing->passes && node->base.block->traits.reads_path && i < typing->passes->len;
         i++) {
      fb_prefix_append (prefix, &node->base, typing, i);
      ok = fb_body_confirm (typing->passes->pdata[i], prefix);
      g_string_truncate (prefix, length);
    }
  }
  return ok;
}
