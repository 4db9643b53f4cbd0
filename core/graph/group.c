/* Makes a block of some nodes. */
#include "graph/private.h"

#include <string.h>

/* Where ports are put, from the nodes beside them. */
#define PORT_DISTANCE 260
#define PORT_PITCH 100

typedef struct {
  FbGraph *graph, *block;
  GHashTable *chosen; /* a set of FbNode */
  GPtrArray *nodes;   /* the same, in the file's order */
  char *id;           /* of the instance */
  Rewirings *rewirings;
  JsonObject *inputs;    /* of the instance */
  GHashTable *ports;     /* the id of the port for each source */
  int n_ports[2];        /* arguments and outputs */
  gboolean has_position; /* all of them have */
  double left, right, top, bottom;
} Grouping;

static void
grouping_clear (Grouping *self)
{
  g_hash_table_unref (self->chosen);
  g_ptr_array_unref (self->nodes);
  g_free (self->id);
  fb_rewirings_free (self->rewirings);
  json_object_unref (self->inputs);
  g_hash_table_unref (self->ports);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Grouping, grouping_clear)

static gboolean
is_chosen (const Grouping *self, const FbNode *node)
{
  return g_hash_table_contains (self->chosen, node);
}

static gboolean
choose (Grouping *self, FbNode *const *nodes, guint n_nodes, GError **error)
{
  for (guint i = 0; i < n_nodes; i++)
    if (nodes[i]->op != &fb_op_output && nodes[i]->op != &fb_op_argument)
      g_hash_table_add (self->chosen, nodes[i]);
  FB_EACH (FbNode, node, self->graph->nodes) {
    if (!is_chosen (self, node))
      continue;
    if (!fb_node_has_own_id (node))
      return fb_fail (error, FB_ERROR_INVALID, "A node needs an id of its own to be grouped.");
    g_ptr_array_add (self->nodes, node);
    self->has_position &= node->has_position;
    self->left = MIN (self->left, node->x);
    self->right = MAX (self->right, node->x);
    self->top = MIN (self->top, node->y);
    self->bottom = MAX (self->bottom, node->y);
  }
  return self->nodes->len > 0
         || fb_fail (error, FB_ERROR_INVALID,
                     "Select the nodes to make a block of. Outputs and arguments stay outside.");
}

/* A node outside that both reads the block and feeds it would close a cycle. */
static gboolean
check_convex (const Grouping *self, GError **error)
{
  g_autoptr (GHashTable) behind = g_hash_table_new (NULL, NULL);

  FB_EACH (FbNode, node, self->graph->order)
    for (int i = 0; i < node->n_wires; i++) {
      FbNode *from = node->wires[i].from;
      gboolean is_behind = g_hash_table_contains (behind, from);

      if (is_behind && is_chosen (self, node))
        return fb_fail (error, FB_ERROR_INVALID,
                        "%s both depends on the selection and feeds it. Select it too.", from->id);
      if (!is_chosen (self, node) && (is_behind || is_chosen (self, from)))
        g_hash_table_add (behind, node);
    }
  return TRUE;
}

/* The id of the argument or output that carries @source across the block's edge. */
static const char *
find_port (Grouping *self, const FbOp *op, const char *source, const char *wanted)
{
  const char *id = g_hash_table_lookup (self->ports, source);
  gboolean is_output = op == &fb_op_output;
  FbNode *port;

  if (id)
    return id;
  port = fb_graph_add (self->block, op->name, wanted, NULL);
  if (is_output)
    fb_graph_set_source (self->block, port, "x", source);
  else
    fb_json_set (self->inputs, port->id, fb_json_string (source));
  if (self->has_position)
    fb_graph_move (self->block, port,
                   is_output ? self->right + PORT_DISTANCE : self->left - PORT_DISTANCE,
                   self->top + PORT_PITCH * self->n_ports[is_output]);
  self->n_ports[is_output]++;
  g_hash_table_insert (self->ports, g_strdup (source), (char *)port->id);
  return port->id;
}

/* One spelling for "mm" and "mm:y". */
static char *
source_of (const FbWire *wire)
{
  return wire->from_slot >= 0 ? fb_node_format_source (wire->from, wire->from_slot)
                              : g_strdup (wire->source);
}

static void
add_arguments (Grouping *self, const FbNode *node)
{
  for (int i = 0; i < node->n_wires; i++) {
    const FbWire *wire = &node->wires[i];
    g_autofree char *source = is_chosen (self, wire->from) ? NULL : source_of (wire);
    const char *slash = source ? strrchr (source, '/') : NULL;

    if (source)
      fb_graph_set_source (self->block, fb_graph_find (self->block, node->id), wire->port,
                           find_port (self, &fb_op_argument, source, slash ? slash + 1 : source));
  }
}

static void
add_outputs (Grouping *self, const FbNode *node)
{
  if (node->n_uses == 0 && node->op && node->op->outputs[0].name)
    find_port (self, &fb_op_output, node->id, "y");
  for (int i = 0; i < node->n_uses; i++) {
    const FbWire *wire = node->uses[i];
    g_autofree char *source = is_chosen (self, wire->to) ? NULL : source_of (wire);

    if (source)
      fb_rewirings_add (
        self->rewirings, wire->to, wire->port,
        g_strconcat (self->id, ":", find_port (self, &fb_op_output, source, "y"), NULL));
  }
}

static char *
lead_inside (const FbNode *node, const char *rest, gpointer data)
{
  const Grouping *self = data;

  return is_chosen (self, node) ? g_strconcat (self->id, "/", node->id, rest, NULL) : NULL;
}

/* A block never sees its caller's dimensions, so the instance hands them on. */
static JsonObject *
hand_on_dims (const Grouping *self)
{
  g_autoptr (GHashTable) local = fb_graph_list_local_dims (self->graph);
  g_autoptr (GList) names = g_list_sort (g_hash_table_get_keys (local), (GCompareFunc)strcmp);
  JsonObject *dims = NULL;

  for (GList *name = names; name; name = name->next)
    FB_EACH (FbNode, node, self->nodes)
      if (fb_node_mentions (node, name->data)) {
        dims = dims ? dims : json_object_new ();
        fb_json_set (dims, name->data, fb_json_string (name->data));
        break;
      }
  return dims;
}

static FbNode *
add_instance (Grouping *self)
{
  FbNode *instance =
    fb_graph_add (self->graph, fb_op_block.name, self->id,
                  fb_json_object ("block", fb_json_string (self->block->name), "dims",
                                  fb_json_from_object (hand_on_dims (self)), NULL));

  if (json_object_get_size (self->inputs) > 0)
    fb_graph_set_node_key (self->graph, instance, "inputs",
                           fb_json_from_object (json_object_ref (self->inputs)));
  if (self->has_position)
    fb_graph_move (self->graph, instance, (self->left + self->right) / 2,
                   (self->top + self->bottom) / 2);
  return instance;
}

FbNode *
fb_graph_group (FbGraph *graph, FbNode *const *nodes, guint n_nodes, const char *name,
                GError **error)
{
  g_auto (Grouping) self = {
    graph,
    .chosen = g_hash_table_new (NULL, NULL),
    .nodes = g_ptr_array_new (),
    .rewirings = fb_rewirings_new (graph),
    .inputs = json_object_new (),
    .ports = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL),
    .has_position = TRUE,
    .left = INFINITY,
    .right = -INFINITY,
    .top = INFINITY,
    .bottom = -INFINITY,
  };
  FbNode *instance;

  fb_graph_link (graph);
  if (!choose (&self, nodes, n_nodes, error) || !check_convex (&self, error))
    return NULL;

  fb_graph_begin (graph, "Make Block", NULL);
  self.block = fb_graph_add_block (graph, name);
  self.id = fb_graph_make_id (graph, self.block->name);
  fb_rewirings_redirect_fills (self.rewirings, TRUE, lead_inside, &self);
  fb_rewirings_redirect (self.rewirings, FALSE, lead_inside, &self);
  FB_EACH (FbNode, node, self.nodes)
    fb_graph_swap (self.block, fb_graph_new_node (self.block), json_object_ref (node->record),
                   NULL);
  FB_EACH (FbNode, node, self.nodes)
    add_arguments (&self, node);
  FB_EACH (FbNode, node, self.nodes)
    add_outputs (&self, node);
  instance = add_instance (&self);
  fb_rewirings_apply (self.rewirings);
  for (guint i = self.nodes->len; i > 0; i--)
    fb_graph_swap (graph, self.nodes->pdata[i - 1], NULL, NULL);
  fb_graph_end (graph);
  return instance;
}
