/* Finds the nodes that a backward pass would have to cross, and that have no gradient. Only the
 * expanded program can tell, so that is made, if a quick look at the document leaves a doubt. */
#include "graph/flatten.h"
#include "graph/private.h"

typedef struct {
  gboolean has_grad, may_lack_gradient;
} Content;

/* Whether the y of a grad in @graph may lie behind a node without a gradient. Records in @contents
 * what @graph holds, at any depth; it has that of each definition that @graph uses. */
static gboolean
is_doubtful (FbGraph *graph, GHashTable *contents)
{
  g_autofree gboolean *is_behind = g_new0 (gboolean, graph->nodes->len + 1);
  Content *own = g_new0 (Content, 1);
  gboolean doubt = FALSE;

  FB_EACH (FbNode, node, graph->order) {
    const Content *inner = node->block ? g_hash_table_lookup (contents, node->block) : NULL;
    gboolean lacks = inner ? inner->may_lack_gradient : node->op && node->op->may_lack_gradient;
    gboolean reads = FALSE;

    for (const FbWire *wire = node->wires; wire && wire < node->wires + node->n_wires; wire++) {
      gboolean is_suspect = wire->from && is_behind[NODE (wire->from)->index];

      reads |= is_suspect;
      doubt |= is_suspect && fb_node_is_grad (node) && wire->slot == FB_GRAD_Y;
    }
    /* A grad inside it may reach what it is given, or what its last pass gave. */
    doubt |= inner && inner->has_grad && (reads || fb_node_get_attr (node, "repeat"));
    is_behind[NODE (node)->index] = lacks || reads;
    own->has_grad |= inner ? inner->has_grad : fb_node_is_grad (node);
    own->may_lack_gradient |= lacks;
  }
  g_hash_table_insert (contents, graph, own);
  return doubt;
}

static gboolean
needs_search (FbGraph *root)
{
  g_autoptr (GHashTable) contents = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  gboolean doubt = FALSE;

  FB_EACH (FbGraph, block, root->block_order)
    doubt |= is_doubtful (block, contents);
  return is_doubtful (root, contents) || doubt;
}

static gboolean
has_grad (FbGraph *root)
{
  g_autoptr (GPtrArray) all = fb_graph_list_all (root);

  FB_EACH (FbGraph, graph, all)
    FB_EACH (FbNode, node, graph->nodes)
      if (node->op == &fb_op_grad)
        return TRUE;
  return FALSE;
}

/* Takes @error, or NULL to clear the node's. */
static void
set_obstacle (Node *node, FbDiagnostic *error)
{
  /* The node shows it until fb_node_show has run. */
  g_autoptr (FbDiagnostic) old G_GNUC_UNUSED = node->obstacle;

  node->obstacle = error;
  fb_node_show (node, node->typing);
  fb_graph_note (node->base.graph, node);
  node->has_changed = TRUE;
}

static void
mark (FbGraph *root, FbNode *node, const char *name, const FbDiagnostic *found)
{
  FbDiagnostic *error;

  if (!node || NODE (node)->obstacle)
    return;
  error = fb_diagnostic_new (FB_SEVERITY_ERROR, name, "%s", found->message);
  error->fix = g_strdup (found->fix);
  error->line = node->line;
  set_obstacle (NODE (node), error);
  root->obstacles = g_slist_prepend (root->obstacles, node);
}

void
fb_graph_check_gradients (FbGraph *root)
{
  g_autoptr (GSList) before = g_steal_pointer (&root->obstacles);
  g_autoptr (GPtrArray) errors = NULL;

  for (GSList *item = before; item; item = item->next)
    set_obstacle (item->data, NULL);
  if (root->aliases || !has_grad (root) || !needs_search (root))
    return;
  errors = fb_graph_find_obstacles (fb_graph_get_flat (root));
  FB_EACH (FbDiagnostic, error, errors) {
    FbNode *node = fb_graph_find_path (root, error->node);

    /* As with any error inside a block, the instance has it too, under its path. */
    mark (root, fb_graph_resolve (root, error->node, &(int){ 0 }), error->node, error);
    mark (root, node, node ? node->id : NULL, error);
  }
}
