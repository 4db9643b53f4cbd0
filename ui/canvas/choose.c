/* Choosing among what the graph has: a source to wire, a wire, or nodes to go to. */
#include "canvas/canvas-private.h"
#include "document/arrange.h"
#include "document/port-input.h"
#include "draw/inlined.h"

void
fb_canvas_open_picker (FbCanvas *self, const FbPickerMode *mode, FbPoint at, FbEnd end)
{
  self->place = at;
  self->pending = end;
  self->pending_dropped = FALSE;
  fb_picker_open (self->picker, mode, GTK_WIDGET (self), fb_view_to_pixel (&self->view, at));
}

#define NEW_NODE_GAP 130
#define BEST_MATCH 3

/* From 0, for none, to BEST_MATCH, for the very id. @word is case-folded. */
static int
match_node (const FbNode *node, const char *word)
{
  g_autofree char *joined = g_strjoin ("\n", node->id, node->op ? node->op->name : "",
                                       node->label ? node->label : "", node->note, NULL);
  g_autofree char *text =
    g_str_is_ascii (joined) ? g_ascii_strdown (joined, -1) : g_utf8_casefold (joined, -1);
  const char *found = strstr (text, word);

  if (found != text)
    return found != NULL;
  return *word && text[strlen (word)] == '\n' ? BEST_MATCH : 2;
}

static gboolean
has_text (const char *text, const char *query)
{
  g_autofree char *folded = g_utf8_casefold (text, -1);
  g_autofree char *word = g_strstrip (g_utf8_casefold (query, -1));

  return strstr (folded, word) != NULL;
}

/* Of FbNode, the best first. */
static GPtrArray *
find_nodes (FbGraph *graph, const char *query)
{
  g_autofree char *word = g_strstrip (g_utf8_casefold (query, -1));
  GPtrArray *found[BEST_MATCH + 1];

  for (int i = 0; i <= BEST_MATCH; i++)
    found[i] = g_ptr_array_new ();
  FB_EACH (FbNode, node, fb_graph_get_nodes (graph))
    g_ptr_array_add (found[match_node (node, word)], node);
  for (int i = BEST_MATCH - 1; i > 0; i--)
    g_ptr_array_extend_and_steal (found[BEST_MATCH], found[i]);
  g_ptr_array_unref (found[0]);
  return found[BEST_MATCH];
}

static char *
describe_output (const FbNode *node, int slot)
{
  const FbType *type = fb_node_get_type (node, slot);
  g_autofree char *text = type ? fb_type_format (type) : NULL;

  return g_strconcat (node->op ? node->op->name : "unknown op", text ? " · " : NULL, text, NULL);
}

static gboolean
offer_source (FbCanvas *self, FbNode *source, const char *port)
{
  FbEnd to = self->pending;
  g_autofree char *input = fb_port_name (to.node->op->inputs, to.slot);

  for (int slot = 0; source->op && source->op->outputs[slot].name; slot++) {
    const char *name = source->op->outputs[slot].name;
    g_autofree char *title =
      g_strconcat (source->id, slot ? ":" : "", slot ? name : "", " → ", input, NULL);
    g_autofree char *detail = describe_output (source, slot);

    if (g_str_has_prefix (name, port)
        && !fb_picker_add (self->picker, source->op, title, detail, (FbChoice){ source, slot }))
      return FALSE;
  }
  return TRUE;
}

/* The slots of the choices that are no node of the graph. */
enum { NEW_INPUT, NEW_NODE };

/* The query is a node, or node:port. */
static void
search_sources (gpointer data, const char *query)
{
  FbCanvas *self = data;
  const char *colon = strchr (query, ':');
  g_autofree char *id = g_strndup (query, strcspn (query, ":"));
  g_autoptr (GPtrArray) nodes = find_nodes (fb_canvas_graph (self), id);
  g_autoptr (GHashTable) cyclic = fb_node_reach (self->pending.node, TRUE);
  g_autofree char *port = fb_port_name (self->pending.node->op->inputs, self->pending.slot);
  g_autofree char *new_input = g_strconcat ("New Input → ", port, NULL);
  g_autofree char *new_node = g_strconcat ("New Node → ", port, NULL);

  FB_EACH (FbNode, node, nodes)
    if (!g_hash_table_contains (cyclic, node) && !offer_source (self, node, colon ? colon + 1 : ""))
      break;
  if (has_text ("new input weight", query))
    fb_picker_add (self->picker, &fb_op_input, new_input, "Of the shape that the port wants",
                   (FbChoice){ NULL, NEW_INPUT });
  if (has_text ("new node op block", query))
    fb_picker_add (self->picker, &fb_op_block, new_node, "Choose an op or a block",
                   (FbChoice){ NULL, NEW_NODE });
}

/* A weight stays inlined, and any other input stands before its reader. */
static void
connect_new_input (FbCanvas *self, FbEnd end)
{
  FbGraph *graph = fb_canvas_graph (self);
  FbNode *node;

  fb_graph_seal (graph);
  fb_graph_begin (graph, "Add input", "add");
  node = fb_add_input_for (graph, self->painter.scene->names, end.node, end.slot);
  fb_canvas_connect (self, (FbEnd){ node, 0, TRUE }, end);
  fb_graph_end (graph);
  if (!fb_node_is_inlined (node))
    fb_arrange_added (graph, node, "Add input", "add");
  fb_graph_seal (graph);
}

static void
choose_source (gpointer data, FbChoice choice)
{
  FbCanvas *self = data;
  FbPoint port = fb_figure_input_point (fb_scene_lookup (self->painter.scene, self->pending.node),
                                        self->pending.slot);

  if (choice.item)
    fb_canvas_connect (self, (FbEnd){ choice.item, choice.slot, TRUE }, self->pending);
  else if (choice.slot == NEW_INPUT)
    connect_new_input (self, self->pending);
  else
    fb_canvas_pick_op (self, (FbPoint){ port.x - NEW_NODE_GAP, port.y }, self->pending, FALSE);
}

void
fb_canvas_pick_source (FbCanvas *self, FbNode *node, int slot)
{
  static const FbPickerMode mode = { "Connect from", search_sources, choose_source };
  const FbFigure *figure = fb_scene_lookup (self->painter.scene, node);
  int count = figure->n_inputs + figure->n_folded;

  for (int i = 0; slot < 0 && i < count; i++)
    if (!fb_node_get_wire (node, i))
      slot = i;
  if (count)
    fb_canvas_open_picker (self, &mode, fb_figure_output_point (figure, 0),
                           (FbEnd){ node, MAX (slot, 0) });
  else
    fb_document_notice (self->document, "%s has no inputs", node->id);
}

static void
search_wires (gpointer data, const char *query)
{
  FbCanvas *self = data;
  FbNode *node = self->pending.node;

  for (const FbWire *wire = node->wires; wire < node->wires + node->n_wires; wire++) {
    g_autofree char *title = g_strconcat (wire->port, " ← ", wire->source, NULL);
    g_autofree char *type =
      fb_wire_get_type (wire) ? fb_type_format (fb_wire_get_type (wire)) : NULL;

    if (wire->from && wire->from_slot >= 0 && wire->slot >= 0 && has_text (title, query))
      fb_picker_add (self->picker, wire->from->op, title, type, (FbChoice){ node, wire->slot });
  }
}

static void
choose_wire (gpointer data, FbChoice choice)
{
  fb_canvas_pick_insert (data, (FbEnd){ choice.item, choice.slot });
}

void
fb_canvas_pick_wire (FbCanvas *self, FbNode *node)
{
  static const FbPickerMode mode = { "Which wire?", search_wires, choose_wire };
  const FbWire *wire = node->wires;

  if (!node->n_wires)
    fb_document_notice (self->document, "No wire leads into %s", node->id);
  else if (node->n_wires == 1 && wire->from && wire->from_slot >= 0 && wire->slot >= 0)
    choose_wire (self, (FbChoice){ node, wire->slot });
  else
    fb_canvas_open_picker (self, &mode,
                           fb_figure_output_point (fb_scene_lookup (self->painter.scene, node), 0),
                           (FbEnd){ node });
}

static gboolean
offer_elsewhere (FbCanvas *self, FbGraph *graph, const char *query)
{
  g_autoptr (GPtrArray) nodes = find_nodes (graph, query);
  const char *name = fb_block_get_name (graph);

  FB_EACH (FbNode, node, nodes) {
    g_autofree char *detail = name ? g_strdup_printf ("%s in %s", node->op_name, name)
                                   : g_strdup_printf ("%s at the top level", node->op_name);

    if (!fb_picker_add (self->picker, node->op, fb_figure_title (node), detail, (FbChoice){ node }))
      return FALSE;
  }
  return TRUE;
}

static void
search_nodes (gpointer data, const char *query)
{
  FbCanvas *self = data;
  g_autoptr (GPtrArray) nodes = find_nodes (fb_canvas_graph (self), query);
  GPtrArray *blocks = fb_graph_get_blocks (fb_canvas_graph (self));
  FbPlace place;

  fb_picker_set_total (self->picker, nodes->len);
  g_free (self->query);
  self->query = g_strstrip (g_strdup (query));
  if (strchr (query, '/')
      && fb_graph_locate (fb_document_get_graph (self->document), self->query, &place, NULL))
    fb_picker_add (self->picker, place.node->op, self->query, place.node->op_name,
                   (FbChoice){ NULL });
  FB_EACH (FbNode, node, nodes) {
    g_autofree char *detail = describe_output (node, 0);

    if (!fb_picker_add (self->picker, node->op, fb_figure_title (node), detail, (FbChoice){ node }))
      return;
  }
  for (guint i = 0; *query && i <= blocks->len; i++) {
    FbGraph *graph = i ? blocks->pdata[i - 1] : fb_document_get_graph (self->document);

    if (graph != fb_canvas_graph (self) && (!i || *fb_graph_get_prefix (graph))
        && !offer_elsewhere (self, graph, query))
      return;
  }
}

static void
choose_node (gpointer data, FbChoice choice)
{
  FbCanvas *self = data;
  FbNode *node = choice.item;
  g_autofree char *path = NULL;

  if (node && node->graph == fb_canvas_graph (self)) {
    fb_document_select_nodes (self->document, &node, 1);
    fb_canvas_show_node (self, node);
    return;
  }
  path =
    node ? g_strconcat (fb_graph_get_prefix (node->graph), node->id, NULL) : g_strdup (self->query);
  fb_document_reveal (self->document, path);
}

static void
select_matches (gpointer data, const char *query)
{
  FbCanvas *self = data;
  g_autoptr (GPtrArray) nodes = find_nodes (fb_canvas_graph (self), query);
  g_autoptr (GPtrArray) chosen = g_ptr_array_new ();
  g_autofree char *word = g_strstrip (g_utf8_casefold (query, -1));

  /* "conv" means the convolutions, and not their weights too, with which they share no attribute.
   */
  FB_EACH (FbNode, node, nodes)
    if (!fb_node_is_inlined (node) || !match_node (node->uses[0]->to, word))
      g_ptr_array_add (chosen, node);
  fb_document_select_nodes (self->document, (FbNode **)chosen->pdata, chosen->len);
}

void
fb_canvas_pick_node (FbCanvas *self)
{
  static const FbPickerMode mode = { "Find a node", search_nodes, choose_node, select_matches };

  fb_canvas_open_picker (
    self, &mode, fb_view_to_graph (&self->view, (FbPoint){ self->view.width, 0 }), (FbEnd){ NULL });
}
