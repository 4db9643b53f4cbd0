/* Applies the edits that diagnostics and reports offer. */
#include "graph/private.h"

#include <string.h>

/* About a node's size on the canvas. */
#define NODE_WIDTH 200
#define NODE_HEIGHT 110

/* Between the wire's ends, and below them if there is no room. */
static void
place_between (FbGraph *graph, FbNode *node, const FbNode *from, const FbNode *to)
{
  if (!from || !from->has_position || !to->has_position)
    return;
  if (to->x - from->x >= 2 * NODE_WIDTH)
    fb_graph_move (graph, node, (from->x + to->x) / 2, (from->y + to->y) / 2);
  else
    fb_graph_move (graph, node, (from->x + to->x) / 2, MAX (from->y, to->y) + 1.5 * NODE_HEIGHT);
}

static gboolean
insert (FbGraph *graph, FbNode *to, const char *port, JsonObject *edit, GError **error)
{
  const char *op = fb_json_get_string (edit, "insert", "");
  const char *source = fb_node_get_source (to, port);
  int slot;
  FbNode *from = source ? fb_graph_resolve (graph, source, &slot) : NULL;
  g_autofree char *id = from ? g_strconcat (from->id, "_", op, NULL) : NULL;
  FbNode *node = fb_graph_add (graph, op, id, fb_json_copy (fb_json_get_object (edit, "attrs")));

  place_between (graph, node, from, to);
  return fb_graph_splice (graph, node, to, port, error);
}

/* @path is that of @to. A report names sources by their paths too. */
static gboolean
wire (FbNode *to, const char *path, const char *port, const char *source, GError **error)
{
  gsize prefix = strlen (path) - strlen (to->id);

  if (!source) {
    fb_graph_disconnect (to->graph, to, port);
    return TRUE;
  }
  return fb_graph_connect_source (
    to->graph, source + (strncmp (source, path, prefix) == 0 ? prefix : 0), to, port, error);
}

static gboolean
apply_edit (FbGraph *graph, JsonObject *edit, GError **error)
{
  const char *id = fb_json_get_string (edit, "node", "");
  const char *attr = fb_json_get_string (edit, "attr", NULL);
  const char *port = fb_json_get_string (edit, "port", NULL);
  const char *op = fb_json_get_string (edit, "op", NULL);
  const char *dim = fb_json_get_string (edit, "dim", NULL);
  JsonNode *value = fb_json_get (edit, "value");
  FbNode *node = fb_graph_find_path (graph, id);

  if (!node)
    return fb_fail (error, FB_ERROR_INVALID, "The fix is for the node %s, which is gone.", id);
  if (port && fb_json_get (edit, "insert"))
    return insert (node->graph, node, port, edit, error);
  if (port && fb_json_get (edit, "source"))
    return wire (node, id, port, fb_json_get_string (edit, "source", NULL), error);
  if (attr)
    fb_graph_set_attr (node->graph, node, attr,
                       value && !JSON_NODE_HOLDS_NULL (value) ? json_node_copy (value) : NULL);
  else if (dim && value)
    return fb_graph_set_dim (fb_graph_get_root (graph), dim, json_node_copy (value), error);
  else if (op)
    fb_graph_set_node_key (node->graph, node, "op", fb_json_string (op));
  else
    return fb_fail (error, FB_ERROR_INVALID, "The fix for %s holds an unknown kind of edit.", id);
  return TRUE;
}

gboolean
fb_graph_apply_edits (FbGraph *graph, const char *label, JsonArray *edits, GError **error)
{
  gboolean ok = TRUE;
  guint mark = fb_graph_begin_trial (graph, label);

  FB_JSON_EACH_OBJECT (edit, edits)
    ok = ok && apply_edit (graph, edit, error);
  if (!ok)
    fb_graph_roll_back (graph, mark);
  fb_graph_end (graph);
  return ok;
}

gboolean
fb_graph_apply_fix (FbGraph *graph, JsonObject *fix, GError **error)
{
  return fb_graph_apply_edits (graph, fb_json_get_string (fix, "label", "Fix"),
                               fb_json_get_array (fix, "edits"), error);
}
