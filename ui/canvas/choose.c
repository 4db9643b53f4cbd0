/* The three searches: for an op to add, for a source to wire, and for a node to go to. */
#include "canvas/canvas-private.h"
#include "document/arrange.h"
#include "draw/layout.h"
#include "palette/op-search.h"

/* The id of an input or an output names a tensor, so these start from what people call one. */
static const char *
first_id (const FbOp *op)
{
  return op == &fb_op_input ? "x" : op == &fb_op_output ? "y" : NULL;
}

void
fb_canvas_add (FbCanvas *self, const FbOp *op, FbPoint at, FbEnd end, gboolean find_room)
{
  FbGraph *graph = fb_canvas_graph (self);
  g_autofree char *label = g_strconcat ("Add ", op->name, NULL);
  FbFigure figure = { .flags = FB_FIGURE_THUMBNAILS };
  FbPoint port;

  fb_graph_begin (graph, label, NULL);
  figure.node = fb_graph_add (graph, op->name, first_id (op), fb_op_starter (op));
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
  fb_document_select_nodes (self->document, &figure.node, 1);
  fb_canvas_show_node (self, figure.node);
  gtk_widget_grab_focus (GTK_WIDGET (self));
}

static gboolean
op_suits (FbCanvas *self, const FbOp *op)
{
  FbEnd end = self->pending;

  if (!end.node)
    return TRUE;
  if (!end.is_output)
    return op->outputs[0].name != NULL;
  return fb_op_accepts (fb_canvas_graph (self), op, fb_node_get_type (end.node, end.slot));
}

static void
search_ops (gpointer data, const char *query)
{
  FbCanvas *self = data;
  g_autoptr (GPtrArray) ops = fb_op_search (query);

  FB_EACH (FbOp, op, ops)
    if (op_suits (self, op))
      fb_picker_add (self->picker, op, op->name, op->summary, (FbChoice){ op });
}

static void
choose_op (gpointer data, FbChoice choice)
{
  FbCanvas *self = data;

  fb_canvas_add (self, choice.item, self->place, self->pending, !self->pending_dropped);
}

static void
open_picker (FbCanvas *self, const FbPickerMode *mode, FbPoint at, FbEnd end, gboolean dropped)
{
  self->place = at;
  self->pending = end;
  self->pending_dropped = dropped;
  fb_picker_open (self->picker, mode, GTK_WIDGET (self), fb_view_to_pixel (&self->view, at));
}

void
fb_canvas_pick_op (FbCanvas *self, FbPoint at, FbEnd end, gboolean dropped)
{
  static const FbPickerMode mode = { "Add an op", search_ops, choose_op };

  open_picker (self, &mode, at, end, dropped);
}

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

/* The query is a node, or node:port. */
static void
search_sources (gpointer data, const char *query)
{
  FbCanvas *self = data;
  const char *colon = strchr (query, ':');
  g_autofree char *id = g_strndup (query, strcspn (query, ":"));
  g_autoptr (GPtrArray) nodes = find_nodes (fb_canvas_graph (self), id);
  g_autoptr (GHashTable) cyclic = fb_node_reach (self->pending.node, TRUE);

  FB_EACH (FbNode, node, nodes)
    if (!g_hash_table_contains (cyclic, node) && !offer_source (self, node, colon ? colon + 1 : ""))
      break;
}

static void
choose_source (gpointer data, FbChoice choice)
{
  FbCanvas *self = data;

  fb_canvas_connect (self, (FbEnd){ choice.item, choice.slot, TRUE }, self->pending);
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
    open_picker (self, &mode, fb_figure_output_point (figure, 0), (FbEnd){ node, MAX (slot, 0) },
                 FALSE);
  else
    fb_document_notice (self->document, "%s has no inputs", node->id);
}

static void
search_nodes (gpointer data, const char *query)
{
  FbCanvas *self = data;
  g_autoptr (GPtrArray) nodes = find_nodes (fb_canvas_graph (self), query);

  FB_EACH (FbNode, node, nodes) {
    g_autofree char *detail = describe_output (node, 0);

    if (!fb_picker_add (self->picker, node->op, fb_figure_title (node), detail, (FbChoice){ node }))
      break;
  }
}

static void
choose_node (gpointer data, FbChoice choice)
{
  FbCanvas *self = data;
  FbNode *node = choice.item;

  fb_document_select_nodes (self->document, &node, 1);
  fb_canvas_show_node (self, node);
}

void
fb_canvas_pick_node (FbCanvas *self)
{
  static const FbPickerMode mode = { "Find a node", search_nodes, choose_node };

  open_picker (self, &mode, fb_view_to_graph (&self->view, (FbPoint){ self->view.width, 0 }),
               (FbEnd){ NULL }, FALSE);
}
