/* Wires that lead nowhere, and what may have been meant. */
#include "graph/private.h"
#include "ops/names.h"

#include <string.h>

/* Searching all ids for each broken wire would take quadratic time. */
#define NEIGHBOURS 64
#define MOST_NODES_SEARCHED 10000

static void
offer_source (FbDiagnostic *error, const char *label, const char *port, const char *source)
{
  fb_diagnostic_offer (error, label,
                       fb_json_object ("node", fb_json_string (error->node), "port",
                                       fb_json_string (port), "source",
                                       source ? fb_json_string (source) : fb_json_null (), NULL));
}

GPtrArray *
fb_list_ports (const FbPort *ports)
{
  GPtrArray *names = g_ptr_array_new_with_free_func (g_free);

  for (int i = 0; ports[0].variadic ? i < 3 : ports[i].name != NULL; i++)
    g_ptr_array_add (names, fb_port_name (ports, i));
  return names;
}

char *
fb_explain_missing_output (const FbNode *from, const char *port)
{
  g_autoptr (GPtrArray) names = fb_list_ports (from->op->outputs);
  g_autofree char *shown = fb_format_excerpt (port ? port : "");
  g_autofree char *list = fb_format_list (NAMES (names), "and");

  if (names->len == 0 && from->block)
    return g_strdup_printf ("the block %s has no output node.", from->block->name);
  if (names->len == 0)
    return g_strdup_printf ("%s is an output node, which nothing can read.", from->id);
  if (names->len == 1)
    return g_strdup_printf ("%s has no output \"%s\". Its only one is %s.", from->id, shown, list);
  return g_strdup_printf ("%s has no output \"%s\". The nearest of %s is %s.", from->id, shown,
                          list, fb_nearest_name (shown, NAMES (names)));
}

static FbDiagnostic *
explain_unknown_input (const FbWire *wire)
{
  const FbNode *node = wire->to;
  g_autoptr (GPtrArray) names = fb_list_ports (node->op->inputs), vacant = g_ptr_array_new ();
  g_autofree char *shown = fb_format_excerpt (wire->port), *label = NULL;
  g_autofree char *list = fb_format_list (NAMES (names), "and");
  const char *nearest, *owner = node->block ? node->block->name : node->op->name;
  FbDiagnostic *error;

  if (names->len == 0)
    error = fb_node_error (node, "%s takes no inputs, but \"%s\" is wired.", owner, shown);
  else
    error = fb_node_error (node, "%s has no input \"%s\", only %s%s.", owner, shown, list,
                           node->op->inputs[0].variadic ? " and so on" : "");
  for (guint slot = 0; slot < names->len; slot++)
    if (!fb_node_get_wire (node, (int)slot))
      g_ptr_array_add (vacant, names->pdata[slot]);
  nearest = fb_name_suggest (shown, NAMES (vacant));
  /* A wire must go somewhere, so here the only place left is no far guess. */
  if (!nearest && vacant->len == 1)
    nearest = vacant->pdata[0];
  label = nearest ? g_strdup_printf ("Wire to %s", nearest) : g_strdup ("Remove Wire");
  offer_source (error, label, wire->port, NULL);
  if (nearest) {
    fb_diagnostic_set_fix (error, "Did you mean %s?", nearest);
    offer_source (error, label, nearest, wire->source);
  } else
    fb_diagnostic_set_fix (error, "Remove that wire.");
  return error;
}

const char *
fb_graph_suggest_id (FbGraph *graph, const char *id, const FbNode *reader)
{
  g_autoptr (GPtrArray) ids = g_ptr_array_new ();
  guint first = 0, end = graph->nodes->len;

  if (reader && end > MOST_NODES_SEARCHED)
    return NULL;
  if (reader) {
    first = MAX (NODE (reader)->index, NEIGHBOURS) - NEIGHBOURS;
    end = MIN (end, first + 2 * NEIGHBOURS);
  }
  for (guint i = first; i < end; i++) {
    FbNode *node = graph->nodes->pdata[i];

    if (node != reader && *node->id && !(reader && node->op == &fb_op_output))
      g_ptr_array_add (ids, (char *)node->id);
  }
  return fb_similar_name (id, NAMES (ids));
}

static FbDiagnostic *
explain_missing_source (FbGraph *graph, const FbWire *wire)
{
  g_autofree char *id = g_strndup (wire->source, strcspn (wire->source, wire->inner ? "/" : ":"));
  g_autofree char *shown = fb_format_excerpt (id);
  const char *similar = fb_graph_suggest_id (graph, id, wire->to);
  FbDiagnostic *error =
    fb_node_error (wire->to, "%s reads \"%s\", but no node has that id.", wire->port, shown);

  if (similar) {
    g_autofree char *label = g_strdup_printf ("Wire from %s", similar);
    g_autofree char *source = g_strconcat (similar, wire->source + strlen (id), NULL);

    fb_diagnostic_set_fix (error, "Did you mean %s?", similar);
    offer_source (error, label, wire->port, source);
  } else {
    fb_diagnostic_set_fix (error, "Add that node, or wire %s from another.", wire->port);
    offer_source (error, "Remove Wire", wire->port, NULL);
  }
  return error;
}

static FbDiagnostic *
check_wire (FbGraph *graph, const FbWire *wire)
{
  const char *colon = strchr (wire->source, ':');
  g_autofree char *why = NULL;

  if (wire->slot < 0)
    return explain_unknown_input (wire);
  if (!wire->from)
    return explain_missing_source (graph, wire);
  if (wire->from_slot >= 0 || wire->inner || !fb_node_has_ports (wire->from))
    return NULL;
  why = fb_explain_missing_output (wire->from, colon ? colon + 1 : NULL);
  return fb_node_error (wire->to, "%s is wired wrongly: %s", wire->port, why);
}

FbDiagnostic *
fb_graph_check_wires (FbGraph *graph, const Node *node)
{
  FbDiagnostic *error = NULL;

  for (int i = 0; i < node->base.n_wires; i++)
    if ((error = check_wire (graph, &node->base.wires[i]))) {
      error->port = g_strdup (node->base.wires[i].port);
      return error;
    }
  if (node->cycle) {
    error = fb_node_error (&node->base, "It depends on its own result: %s.", node->cycle);
    fb_diagnostic_set_fix (error, "Remove a wire of that cycle.");
  }
  return error;
}

FbNode *
fb_graph_find_port (FbGraph *graph, const char *source, int *slot, GError **error)
{
  const char *colon = strchr (source, ':');
  g_autofree char *why = NULL;
  FbPlace place;
  int found;

  if (!fb_graph_locate (graph, source, &place, error))
    return NULL;
  if (fb_graph_split_path (graph, source))
    found = fb_node_find_output (place.node, source);
  else
    fb_graph_resolve (graph, source, &found);
  if (found >= 0 || !colon) {
    if (slot)
      *slot = MAX (found, 0);
    return place.node;
  }
  why = fb_node_has_ports (place.node)
          ? fb_explain_missing_output (place.node, colon + 1)
          : g_strdup_printf ("The op of %s is unknown, and so are its outputs.", place.node->id);
  fb_fail (error, FB_ERROR_INVALID, "%s", why);
  return NULL;
}
