/* Edits that reach many wires first plan the new sources, since each edit replaces a node's wires.
 */
#include "graph/private.h"

#include <string.h>

typedef struct {
  FbNode *to;
  char *port, *source; /* no port stands for the attribute "updates" */
} Rewiring;

static void
clear_rewiring (Rewiring *rewiring)
{
  g_free (rewiring->port);
  g_free (rewiring->source);
}

Rewirings *
fb_rewirings_new (FbGraph *graph)
{
  Rewirings *self = g_new (Rewirings, 1);

  *self = (Rewirings){ graph, g_array_new (FALSE, FALSE, sizeof (Rewiring)), json_object_new () };
  g_array_set_clear_func (self->wires, (GDestroyNotify)clear_rewiring);
  return self;
}

void
fb_rewirings_free (Rewirings *self)
{
  g_array_unref (self->wires);
  json_object_unref (self->fills);
  g_free (self);
}

void
fb_rewirings_add (Rewirings *self, FbNode *to, const char *port, char *source)
{
  Rewiring rewiring = { to, g_strdup (port), source };

  g_array_append_val (self->wires, rewiring);
}

void
fb_rewirings_apply (Rewirings *self)
{
  for (FB_IN (Rewiring, rewiring, self->wires))
    if (rewiring->port)
      fb_graph_set_source (rewiring->to->graph, rewiring->to, rewiring->port, rewiring->source);
    else
      fb_graph_set_attr (rewiring->to->graph, rewiring->to, "updates",
                         fb_json_string (rewiring->source));
  if (json_object_get_size (self->fills) > 0)
    fb_graph_set_fills (self->graph, self->fills);
}

typedef struct {
  Rewirings *rewirings;
  Redirect redirect;
  gpointer data;
  gboolean keep_keys;
} Redirection;

/* What @path, from @graph, becomes. As Redirect's result. */
static char *
redirect_path (const Redirection *self, FbGraph *graph, const char *path)
{
  for (const char *at = path; graph;) {
    const char *rest = at + strcspn (at, "/:");
    FbNode *node = fb_graph_find_start (graph, at, rest - at);
    g_autofree char *end = NULL;

    if (graph != self->rewirings->graph) {
      graph = fb_path_enter (node, &rest);
      at = rest;
      continue;
    }
    end = node ? self->redirect (node, rest, self->data) : NULL;
    return end && *end ? g_strdup_printf ("%.*s%s", (int)(at - path), path, end)
                       : g_steal_pointer (&end);
  }
  return NULL;
}

static void
redirect_fill (const FbPlace *place, gpointer data)
{
  const Redirection *self = data;
  g_autofree char *path = place->node->op == &fb_op_input
                            ? redirect_path (self, place->node->graph->root, place->path)
                            : NULL;

  if (path && *path)
    fb_input_follow (place, path, self->keep_keys, self->rewirings->fills);
}

void
fb_rewirings_redirect_fills (Rewirings *self, gboolean keep_keys, Redirect redirect, gpointer data)
{
  FbGraph *root = self->graph->root;

  if (keep_keys || fb_json_get (root->header, "fills"))
    fb_graph_walk (root, redirect_fill, &(Redirection){ self, redirect, data, keep_keys });
}

static void
redirect_updates (const Redirection *redirection)
{
  Rewirings *self = redirection->rewirings;
  FbGraph *root = self->graph->root;

  FB_EACH (FbNode, node, root->nodes) {
    const char *updated = fb_node_get_updated (node);
    g_autofree char *path = updated ? redirect_path (redirection, root, updated) : NULL;

    if (path && *path)
      fb_rewirings_add (self, node, NULL, g_steal_pointer (&path));
  }
}

void
fb_rewirings_redirect (Rewirings *self, gboolean inside, Redirect redirect, gpointer data)
{
  g_autoptr (GPtrArray) all = fb_graph_list_all (self->graph);
  Redirection redirection = { self, redirect, data };

  redirect_updates (&redirection);
  FB_EACH (FbGraph, graph, all) {
    /* No path leads up to the root. */
    if (graph == self->graph ? !inside : self->graph == graph->root)
      continue;
    FB_EACH (FbNode, node, graph->nodes)
      for (int i = 0; i < node->n_wires; i++) {
        const FbWire *wire = &node->wires[i];
        char *source = wire->inner || graph == self->graph
                         ? redirect_path (&redirection, graph, wire->source)
                         : NULL;

        if (!source)
          continue;
        if (!*source)
          g_clear_pointer (&source, g_free);
        fb_rewirings_add (self, node, wire->port, source);
      }
  }
}

static void
redirect_output (Rewirings *self, const FbWire *wire, const Node *output, const char *id)
{
  const FbNode *from = fb_graph_find_path (wire->to->graph, wire->source);
  const char *colon = strchr (wire->source, ':');

  if (!from || from->block != self->graph
      || (colon ? !g_str_equal (colon + 1, output->id) : id || output->port_slot > 0))
    return;
  fb_rewirings_add (self, wire->to, wire->port,
                    id ? g_strdup_printf ("%.*s:%s", (int)(colon - wire->source), wire->source, id)
                       : NULL);
}

void
fb_rewirings_rename_port (Rewirings *self, const FbNode *port, const char *id)
{
  g_autoptr (GPtrArray) all = fb_graph_list_all (self->graph);

  FB_EACH (FbGraph, graph, all)
    FB_EACH (FbNode, node, graph->nodes)
      for (int i = 0; i < node->n_wires; i++) {
        const FbWire *wire = &node->wires[i];

        if (port->op == &fb_op_output)
          redirect_output (self, wire, NODE (port), id);
        else if (node->block == self->graph && g_str_equal (wire->port, port->id)) {
          fb_rewirings_add (self, node, wire->port, NULL);
          if (id)
            fb_rewirings_add (self, node, id, g_strdup (wire->source));
        }
      }
}

void
fb_block_rename_carried (FbGraph *block, const FbNode *port, const char *id)
{
  g_autoptr (GPtrArray) instances = fb_block_list_instances (block);
  gboolean is_output = port->op == &fb_op_output;

  FB_EACH (FbNode, node, instances) {
    JsonObject *old = fb_json_as_object (fb_node_get_attr (node, "carry"));
    JsonObject *carry = old ? json_object_new () : NULL;

    FB_JSON_EACH_MEMBER (argument, output, old)
      if (!g_str_equal (is_output ? fb_json_as_string (output, "") : argument, port->id))
        fb_json_set (carry, argument, json_node_copy (output));
      else if (id)
        fb_json_set (carry, is_output ? argument : id,
                     is_output ? fb_json_string (id) : json_node_copy (output));
    if (carry)
      fb_graph_set_attr (node->graph, node, "carry", fb_json_from_object (carry));
  }
}
