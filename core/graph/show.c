/* Which pass the nodes of each definition show. */
#include "graph/private.h"

#include <string.h>

void
fb_block_show (FbGraph *block, Body *body, const char *prefix)
{
  Body *old = block->shown;

  g_free (block->prefix);
  block->prefix = g_strdup (prefix);
  if (body == old && !block->is_stale)
    return;
  block->shown = body ? fb_body_ref (body) : NULL;
  FB_EACH (Node, node, block->nodes) {
    const Typing *typing = fb_typing_of (body, node);

    if (!fb_typing_same (typing, node->typing) || typing->diagnostics
        || node->typing->diagnostics) {
      fb_graph_note (block, node);
      node->has_changed = TRUE;
    }
    fb_node_show (node, typing);
  }
  g_clear_pointer (&old, fb_body_unref);
}

/* The pass that @prefix leads to. With @choose, each on the way becomes its definition's choice. */
static Body *
follow (FbGraph *root, const char *prefix, gboolean choose)
{
  Body *body = NULL;

  for (const char *at = prefix; *at;) {
    gsize length = strcspn (at, "/");
    Node *node = NODE (fb_graph_find_start (body ? body->block : root, at, length));

    at += length + 1;
    if (!node || !(body = fb_typing_find_pass (fb_typing_of (body, node), &at, '/')))
      return NULL;
    if (choose) {
      g_free (body->block->chosen);
      body->block->chosen = g_strndup (prefix, at - prefix);
    }
  }
  return body;
}

static void
show_first_passes (FbGraph *graph)
{
  FB_EACH (Node, node, graph->instances) {
    FbGraph *block = node->base.block;
    g_autoptr (GString) prefix = NULL;

    if (!node->typing->passes || block->is_placed)
      continue;
    prefix = g_string_new (fb_graph_get_prefix (graph));
    fb_prefix_append (prefix, &node->base, node->typing, 0);
    fb_block_show (block, node->typing->passes->pdata[0], prefix->str);
    block->is_placed = TRUE;
  }
}

void
fb_graph_show_blocks (FbGraph *root)
{
  FB_EACH (FbGraph, block, root->blocks) {
    Body *body = block->chosen ? follow (root, block->chosen, FALSE) : NULL;

    block->is_placed = body && body->block == block;
    if (block->is_placed)
      fb_block_show (block, body, block->chosen);
  }
  show_first_passes (root);
  for (guint i = root->block_order->len; i > 0; i--) {
    FbGraph *block = root->block_order->pdata[i - 1];

    if (!block->is_placed)
      fb_block_show (block, NULL, NULL);
    show_first_passes (block);
    block->is_stale = FALSE;
  }
}

FbGraph *
fb_graph_show (FbGraph *graph, const char *path)
{
  FbGraph *root = graph->root, *block;
  g_autofree char *prefix = g_strconcat (path, g_str_has_suffix (path, "/") ? "" : "/", NULL);

  if (!*path)
    return root;
  if (!follow (root, prefix, FALSE))
    return NULL;
  block = follow (root, prefix, TRUE)->block;
  if (root->n_open == 0) {
    fb_graph_show_blocks (root);
    fb_graph_settle (root);
  }
  return block;
}

const char *
fb_graph_get_prefix (FbGraph *graph)
{
  return graph->prefix ? graph->prefix : "";
}
