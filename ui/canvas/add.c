/* Choosing an op: to add it, to insert it into a wire, or to take the place of another. */
#include "canvas/canvas-private.h"
#include "document/arrange.h"
#include "document/port-input.h"
#include "document/replace.h"
#include "draw/layout.h"
#include "graph/library.h"
#include "palette/catalogue.h"
#include "palette/op-search.h"

#define STEP "add"

/* Begins an undo step that the edits under STEP join. NULL comes with a notice. */
static FbNode *
create (FbCanvas *self, const char *key, const char *query, FbEnd end, const char *label)
{
  FbGraph *graph = fb_canvas_graph (self);
  g_autoptr (GError) error = NULL;
  FbNode *node;

  fb_graph_seal (graph);
  fb_graph_begin (graph, label, STEP);
  node = g_str_equal (key, fb_op_input.name) && end.node && !end.is_output
           ? fb_add_input_for (graph, self->painter.scene->names, end.node, end.slot)
           : fb_catalogue_add (graph, key, query, &error);
  if (node)
    fb_graph_move (graph, node, 0, 0);
  fb_graph_end (graph);
  if (error)
    fb_document_notice (self->document, "%s", error->message);
  return node;
}

/* The definitions that came with an instance are laid out once they have their types. */
static void
finish (FbCanvas *self)
{
  fb_graph_begin (fb_canvas_graph (self), NULL, STEP);
  FB_EACH (FbGraph, block, fb_graph_get_blocks (fb_canvas_graph (self)))
    fb_arrange_unplaced (block);
  fb_graph_end (fb_canvas_graph (self));
  fb_graph_seal (fb_canvas_graph (self));
}

/* A block's outputs go to the free inputs of their names, as cos and sin do together. */
static void
connect_added (FbCanvas *self, FbNode *node, FbEnd end)
{
  const FbPort *inputs = end.node->op->inputs, *outputs = node->op->outputs;
  g_autofree char *wanted = end.is_output ? NULL : fb_port_name (inputs, end.slot);
  int slot = wanted && node->block ? fb_port_find (outputs, wanted) : -1;
  g_autoptr (GArray) pairs = g_array_new (FALSE, FALSE, sizeof (FbEnd));

  for (int i = 0; slot >= 0 && outputs[i].name; i++) {
    FbEnd ends[] = { { node, i, TRUE }, { end.node, fb_port_find (inputs, outputs[i].name) } };

    if (i != slot && ends[1].slot >= 0 && !fb_node_get_wire (end.node, ends[1].slot))
      g_array_append_vals (pairs, ends, 2);
  }
  fb_canvas_connect (self, end, (FbEnd){ node, MAX (slot, 0), !end.is_output });
  for (guint i = 0; i < pairs->len; i += 2)
    fb_canvas_connect (self, g_array_index (pairs, FbEnd, i), g_array_index (pairs, FbEnd, i + 1));
}

static void
present (FbCanvas *self, FbNode *node)
{
  fb_document_select_nodes (self->document, &node, 1);
  fb_canvas_show_node (self, node);
  gtk_widget_grab_focus (GTK_WIDGET (self));
}

void
fb_canvas_add (FbCanvas *self, const char *key, const char *query, FbPoint at, FbEnd end,
               gboolean find_room)
{
  FbGraph *graph = fb_canvas_graph (self);
  g_autofree char *label = g_strconcat ("Add ", fb_op_find (key) ? key : "a Block", NULL);
  FbNode *node = create (self, key, query, end, label);
  FbFigure *figure = fb_scene_lookup (self->painter.scene, node);
  FbPoint port;
  FbRect rect;

  if (!figure)
    return;
  port = end.node && !end.is_output ? fb_figure_output_point (figure, 0)
                                    : fb_figure_input_point (figure, 0);
  rect = figure->rect;
  rect.x += at.x - port.x;
  rect.y += at.y - port.y;
  at = find_room ? fb_layout_find_room (self->painter.scene, rect, figure)
                 : (FbPoint){ rect.x, rect.y };
  at = fb_scene_unshift (self->painter.scene, at);
  fb_graph_begin (graph, label, STEP);
  fb_graph_move (graph, node, at.x, at.y);
  if (end.node)
    connect_added (self, node, end);
  fb_graph_end (graph);
  finish (self);
  present (self, node);
}

/* Whether it is a block with an output of the name of the input that waits for a wire. */
static gboolean
is_made_for_end (FbCanvas *self, const FbOffer *offer)
{
  FbEnd end = self->pending;
  g_autofree char *port =
    end.node && !end.is_output ? fb_port_name (end.node->op->inputs, end.slot) : NULL;

  return port && strlen (port) > 1 && fb_match_word (offer->outputs, port) == 3;
}

static void
offer (FbCanvas *self, const char *query, gboolean (*suits) (FbCanvas *self, const FbOffer *offer))
{
  g_autoptr (GArray) offers = NULL;

  if (!*query) {
    g_clear_pointer (&self->library, g_ptr_array_unref);
    self->library = fb_library_list ();
  }
  g_free (self->query);
  self->query = g_strdup (query);
  offers = fb_catalogue_search (fb_canvas_graph (self), self->library, query);
  for (int first = 1; first >= 0; first--)
    for (FB_IN (FbOffer, each, offers))
      if (is_made_for_end (self, each) == first && suits (self, each))
        fb_picker_add (self->picker, each->op, each->title, each->summary,
                       (FbChoice){ (gpointer)each->key });
}

/* What a block takes shows only once it is wired. */
static gboolean
takes (FbCanvas *self, const FbOffer *offer, const FbType *type)
{
  return offer->has_inputs
         && (offer->op == &fb_op_block || fb_op_accepts (fb_canvas_graph (self), offer->op, type));
}

static gboolean
suits_end (FbCanvas *self, const FbOffer *offer)
{
  FbEnd end = self->pending;

  if (!end.node)
    return TRUE;
  return end.is_output ? takes (self, offer, fb_node_get_type (end.node, end.slot))
                       : offer->has_outputs;
}

static void
search_to_add (gpointer data, const char *query)
{
  offer (data, query, suits_end);
}

static void
add_choice (gpointer data, FbChoice choice)
{
  FbCanvas *self = data;

  fb_canvas_add (self, choice.item, self->query, self->place, self->pending,
                 !self->pending_dropped);
}

void
fb_canvas_pick_op (FbCanvas *self, FbPoint at, FbEnd end, gboolean dropped)
{
  static const FbPickerMode mode = { "Add a node", search_to_add, add_choice };

  fb_canvas_open_picker (self, &mode, at, end);
  self->pending_dropped = dropped;
}

static gboolean
suits_wire (FbCanvas *self, const FbOffer *offer)
{
  FbEnd end = self->pending;
  const FbType *type = end.is_output ? fb_node_get_type (end.node, end.slot)
                                     : fb_wire_get_type (fb_node_get_wire (end.node, end.slot));

  return offer->has_outputs && takes (self, offer, type);
}

static void
search_to_insert (gpointer data, const char *query)
{
  offer (data, query, suits_wire);
}

/* Of FbEnd: the inputs that the wires at @end lead to. */
static GArray *
list_readers (FbEnd end)
{
  GArray *readers = g_array_new (FALSE, FALSE, sizeof (FbEnd));

  if (!end.is_output)
    return g_array_append_val (readers, end);
  for (int i = 0; i < end.node->n_uses; i++) {
    FbEnd reader = { end.node->uses[i]->to, end.node->uses[i]->slot };

    if (end.node->uses[i]->from_slot == end.slot && reader.slot >= 0)
      g_array_append_val (readers, reader);
  }
  return readers;
}

static void
insert_choice (gpointer data, FbChoice choice)
{
  FbCanvas *self = data;
  FbGraph *graph = fb_canvas_graph (self);
  g_autoptr (GArray) readers = list_readers (self->pending);
  FbEnd source = self->pending;
  FbNode *node;

  if (!source.is_output) {
    const FbWire *wire = fb_node_get_wire (source.node, source.slot);

    source = (FbEnd){ wire->from, wire->from_slot, TRUE };
  }
  if (!(node = create (self, choice.item, self->query, source, "Insert")))
    return;
  fb_graph_begin (graph, "Insert", STEP);
  fb_canvas_connect (self, source, (FbEnd){ node, 0 });
  for (FB_IN (FbEnd, reader, readers))
    fb_canvas_connect (self, (FbEnd){ node, 0, TRUE }, *reader);
  fb_graph_end (graph);
  fb_arrange_added (graph, node, "Insert", STEP);
  finish (self);
  present (self, node);
}

void
fb_canvas_pick_insert (FbCanvas *self, FbEnd end)
{
  static const FbPickerMode mode = { "Insert into the wire", search_to_insert, insert_choice };
  const FbFigure *figure = fb_scene_lookup (self->painter.scene, end.node);

  fb_canvas_open_picker (
    self, &mode,
    (end.is_output ? fb_figure_output_point : fb_figure_input_point) (figure, end.slot), end);
}

static gboolean
suits_any (FbCanvas *self, const FbOffer *offer)
{
  return TRUE;
}

static void
search_to_replace (gpointer data, const char *query)
{
  offer (data, query, suits_any);
}

static void
replace_by_choice (gpointer data, FbChoice choice)
{
  FbCanvas *self = data;
  FbGraph *graph = fb_canvas_graph (self);
  g_autoptr (GPtrArray) nodes =
    g_ptr_array_copy (fb_document_get_selection (self->document), NULL, NULL);
  g_autoptr (JsonObject) starter = NULL;
  const FbOp *op;
  /* A node of the new kind has its ports and its first attributes, and brings its definition. */
  FbNode *model = create (self, choice.item, self->query, (FbEnd){ NULL }, "Replace");

  if (!model)
    return;
  op = model->op;
  starter = fb_json_copy (model->attrs);
  fb_graph_begin (graph, "Replace", STEP);
  fb_graph_remove (graph, &model, 1, FALSE);
  fb_replace_op (graph, nodes, op, starter);
  fb_graph_end (graph);
  finish (self);
}

void
fb_canvas_pick_replacement (FbCanvas *self)
{
  static const FbPickerMode mode = { "Replace with", search_to_replace, replace_by_choice };
  FbRect bounds = fb_canvas_selection_bounds (self);

  fb_canvas_open_picker (self, &mode, (FbPoint){ bounds.x + bounds.width + 12, bounds.y + 22 },
                         (FbEnd){ NULL });
}
