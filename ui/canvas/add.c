/* Choosing an op: to add it, to insert it into a wire, or to take the place of another. */
#include "canvas/canvas-private.h"
#include "document/arrange.h"
#include "document/port-input.h"
#include "document/replace.h"
#include "draw/layout.h"
#include "palette/op-search.h"

/* The id of an input or an output names a tensor, so these start from what people call one. */
static const char *
first_id (const FbOp *op)
{
  return op == &fb_op_input ? "x" : op == &fb_op_output ? "y" : NULL;
}

static FbNode *
create (FbCanvas *self, const FbOp *op, const char *query, FbEnd end)
{
  FbGraph *graph = fb_canvas_graph (self);

  if (op == &fb_op_input && end.node && !end.is_output)
    return fb_add_input_for (graph, self->painter.scene->names, end.node, end.slot);
  return fb_graph_add (graph, op->name, first_id (op), fb_op_starter (op, query));
}

static void
present (FbCanvas *self, FbNode *node)
{
  fb_document_select_nodes (self->document, &node, 1);
  fb_canvas_show_node (self, node);
  gtk_widget_grab_focus (GTK_WIDGET (self));
}

void
fb_canvas_add (FbCanvas *self, const FbOp *op, const char *query, FbPoint at, FbEnd end,
               gboolean find_room)
{
  FbGraph *graph = fb_canvas_graph (self);
  g_autofree char *label = g_strconcat ("Add ", op->name, NULL);
  FbFigure figure = { .flags = FB_FIGURE_THUMBNAILS };
  FbPoint port;

  fb_graph_begin (graph, label, NULL);
  figure.node = create (self, op, query, end);
  fb_figure_measure (&figure);
  port = end.node && !end.is_output ? fb_figure_output_point (&figure, 0)
                                    : fb_figure_input_point (&figure, 0);
  figure.rect.x += at.x - port.x;
  figure.rect.y += at.y - port.y;
  at = find_room ? fb_layout_find_room (self->painter.scene, figure.rect, NULL)
                 : (FbPoint){ figure.rect.x, figure.rect.y };
  fb_graph_move (graph, figure.node, at.x, at.y);
  if (end.node)
    fb_canvas_connect (self, end, (FbEnd){ figure.node, 0, !end.is_output });
  fb_graph_end (graph);
  present (self, figure.node);
}

static void
offer_ops (FbCanvas *self, const char *query, gboolean (*suits) (FbCanvas *self, const FbOp *op))
{
  g_autoptr (GPtrArray) ops = fb_op_search (query);

  g_free (self->query);
  self->query = g_strdup (query);
  FB_EACH (FbOp, op, ops)
    if (suits (self, op))
      fb_picker_add (self->picker, op, op->name, op->summary, (FbChoice){ op });
}

static gboolean
suits_end (FbCanvas *self, const FbOp *op)
{
  FbEnd end = self->pending;

  if (!end.node)
    return TRUE;
  if (!end.is_output)
    return op->outputs[0].name != NULL;
  return fb_op_accepts (fb_canvas_graph (self), op, fb_node_get_type (end.node, end.slot));
}

static void
search_to_add (gpointer data, const char *query)
{
  offer_ops (data, query, suits_end);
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
suits_wire (FbCanvas *self, const FbOp *op)
{
  FbEnd end = self->pending;
  const FbType *type = end.is_output ? fb_node_get_type (end.node, end.slot)
                                     : fb_wire_get_type (fb_node_get_wire (end.node, end.slot));

  return op->outputs[0].name && fb_op_accepts (fb_canvas_graph (self), op, type);
}

static void
search_to_insert (gpointer data, const char *query)
{
  offer_ops (data, query, suits_wire);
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
  fb_graph_seal (graph);
  fb_graph_begin (graph, "Insert", "insert");
  node = create (self, choice.item, self->query, source);
  fb_canvas_connect (self, source, (FbEnd){ node, 0 });
  for (FB_IN (FbEnd, reader, readers))
    fb_canvas_connect (self, (FbEnd){ node, 0, TRUE }, *reader);
  fb_graph_end (graph);
  fb_arrange_added (graph, node, "Insert", "insert");
  fb_graph_seal (graph);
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
suits_any (FbCanvas *self, const FbOp *op)
{
  return TRUE;
}

static void
search_to_replace (gpointer data, const char *query)
{
  offer_ops (data, query, suits_any);
}

static void
replace_by_choice (gpointer data, FbChoice choice)
{
  FbCanvas *self = data;
  g_autoptr (JsonObject) starter = fb_op_starter (choice.item, self->query);
  g_autoptr (GPtrArray) nodes =
    g_ptr_array_copy (fb_document_get_selection (self->document), NULL, NULL);

  fb_replace_op (fb_canvas_graph (self), nodes, choice.item, starter);
}

void
fb_canvas_pick_replacement (FbCanvas *self)
{
  static const FbPickerMode mode = { "Replace with", search_to_replace, replace_by_choice };
  FbRect bounds = fb_canvas_selection_bounds (self);

  fb_canvas_open_picker (self, &mode, (FbPoint){ bounds.x + bounds.width + 12, bounds.y + 22 },
                         (FbEnd){ NULL });
}
