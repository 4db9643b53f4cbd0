/* Keeps the root's types up to date: one pass in order, over the nodes that were edited and those
 * whose inputs then changed. */
#include "graph/private.h"

#include <string.h>

#define LONGEST_SIGNATURE 256

void
fb_graph_attrs_changed (FbGraph *graph, Node *node)
{
  static const char no_attrs[] = "";
  g_autoptr (GString) text = g_string_new (NULL);
  JsonNode *attrs = fb_json_get (node->base.record, "attrs");
  gpointer key = attrs ? NULL : (gpointer)no_attrs, first = attrs;

  if (attrs && fb_json_append_within (text, attrs, LONGEST_SIGNATURE)
      && !g_hash_table_lookup_extended (graph->root->signatures, text->str, &key, &first))
    g_hash_table_insert (graph->root->signatures, key = g_strdup (text->str),
                         first = json_node_copy (attrs));
  node->signature = key;
  node->shared_attrs = fb_json_as_object (first);
  node->needs_types = graph->needs_inference = TRUE;
}

/* Adds the names that @a has, and @b lacks or gives another value. */
static void
list_differences (GPtrArray *names, const FbDims *a, const FbDims *b)
{
  for (const char *const *name = fb_dims_names (a); *name; name++) {
    FbFraction x, y;

    if (!fb_dims_get (a, *name, &x) || !fb_dims_get (b, *name, &y) || fb_fraction_compare (x, y))
      g_ptr_array_add (names, (char *)*name);
  }
}

void
fb_graph_dims_changed (FbGraph *graph, const FbDims *old)
{
  g_autoptr (GPtrArray) names = g_ptr_array_new ();

  list_differences (names, old, graph->dims);
  list_differences (names, graph->dims, old);
  if (names->len == 0)
    return;
  graph->needs_inference = TRUE;
  FB_EACH (FbGraph, block, graph->blocks)
    block->needs_inference = TRUE;
  FB_EACH (Node, node, graph->nodes) {
    /* An error may suggest a dimension that the node does not mention. */
    node->needs_types |= !node->signature || node->base.state == FB_NODE_ERROR;
    for (guint i = 0; i < names->len && !node->needs_types; i++)
      node->needs_types = strstr (node->signature, names->pdata[i]) != NULL;
  }
}

void
fb_graph_files_changed (FbGraph *root)
{
  g_autoptr (GPtrArray) all = fb_graph_list_all (root);
  gboolean has_fills = fb_json_get (root->header, "fills") != NULL;

  root->needs_inference = TRUE;
  g_hash_table_remove_all (root->verdicts);
  FB_EACH (FbGraph, graph, all)
    FB_EACH (Node, node, graph->nodes)
      if (node->base.op == &fb_op_input
          && (fb_record_get_path (node->base.record)
              || (graph != root && (has_fills || graph->own_traits.reads_path)))) {
        node->needs_types = graph->needs_inference = TRUE;
        root->flags |= FB_CHANGE_RESULTS;
      }
}

static void
infer_node (Scope *scope, Node *node)
{
  FbNode *base = &node->base;
  Typing typing = { FB_NODE_WAITING };
  /* What readers are told of a missing output depends on more than types. */
  gboolean is_checked = node->needs_check, differs = is_checked, is_quiet;

  if (is_checked)
    fb_graph_check_node (scope->graph, node);
  node->needs_check = node->needs_types = FALSE;
  /* The old typing keeps alive the bodies that the new one can use again. */
  fb_scope_infer (scope, node, &typing);
  node->is_over_limit = base->block && fb_size_is_over (*scope->tally);
  differs |= !fb_typing_same (&typing, &node->own);
  is_quiet = !is_checked && !typing.diagnostics && !node->own.diagnostics;
  fb_typing_clear (&node->own);
  node->own = typing;
  if (is_quiet)
    base->state = typing.state;
  else
    fb_node_show (node, &node->own);

  for (int i = 0; differs && i < base->n_uses; i++) {
    Node *reader = NODE (base->uses[i]->to);

    /* This also spares the reader that closes a cycle, which has had its turn. */
    reader->needs_types |= !reader->is_malformed;
  }
  if (differs || base->state == FB_NODE_ERROR) {
    fb_graph_note (scope->graph, node);
    node->has_changed = TRUE;
  }
}

static gboolean
is_outdated (const Node *node, Size tally)
{
  if (node->needs_check || node->needs_types || !node->base.block)
    return node->needs_check || node->needs_types;
  fb_size_add (&tally, node->own.size, 1);
  return node->is_over_limit || node->base.block->is_stale || fb_size_is_over (tally);
}

void
fb_graph_infer (FbGraph *root)
{
  const Node *models[N_MODELS] = { NULL };
  g_autoptr (GArray) inputs = NULL;
  Size tally = { root->nodes->len - root->instances->len };
  Scope scope = { root, .dims = root->dims, .prefix = "", .pass = -1, .tally = &tally };

  FB_EACH (FbGraph, block, root->blocks)
    root->needs_inference |= block->needs_inference;
  if (!root->needs_inference)
    return;
  root->needs_inference = FALSE;
  g_clear_object (&root->flat);
  scope.inputs = inputs = g_array_new (FALSE, FALSE, sizeof (FbOperand));
  scope.models = models;
  fb_graph_survey (root);
  FB_EACH (Node, node, root->order)
    if (is_outdated (node, tally))
      infer_node (&scope, node);
    else if (node->base.block)
      fb_size_add (&tally, node->own.size, 1);
  fb_graph_check_blocks (root);
  fb_graph_show_blocks (root);
  fb_graph_check_gradients (root);
}

void
fb_graph_reload_files (FbGraph *graph)
{
  fb_graph_files_changed (graph->root);
  if (graph->root->n_open == 0)
    fb_graph_settle (graph);
}
