/* The actions that edit. */
#include "canvas/canvas-private.h"
#include "document/arrange.h"
#include "draw/box.h"
#include "draw/layout.h"

#include <math.h>

static GPtrArray *
selection (FbCanvas *self)
{
  return fb_document_get_selection (self->document);
}

FbRect
fb_canvas_selection_bounds (FbCanvas *self)
{
  FbRect bounds = { 0 };
  FbBoxKind kind;
  guint index;

  if (fb_document_get_box (self->document, &kind, &index))
    return fb_box_rect (fb_graph_get_box (fb_canvas_graph (self), kind, index));
  FB_EACH (FbNode, node, selection (self))
    bounds = fb_rect_union (bounds, fb_scene_lookup (self->painter.scene, node)->rect);
  return bounds;
}

void
fb_canvas_set_box_rect (FbCanvas *self, FbBoxKind kind, guint index, FbRect rect)
{
  g_autofree char *text = g_strdup (fb_graph_get_box (fb_canvas_graph (self), kind, index).text);

  fb_graph_set_box (fb_canvas_graph (self), kind, index,
                    &(FbBox){ text, rect.x, rect.y, rect.width, rect.height });
}

static void
on_add (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  fb_canvas_pick_op (data, fb_canvas_spot (data), (FbEnd){ NULL }, FALSE);
}

static void
on_add_op (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbCanvas *self = data;
  const char *name, *query;

  g_variant_get (parameter, "(&s&s)", &name, &query);
  fb_canvas_add (self, name, query, fb_rect_center (fb_view_area (&self->view)), (FbEnd){ NULL },
                 TRUE);
}

static void
on_append (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbCanvas *self = data;
  const FbFigure *figure =
    fb_scene_lookup (self->painter.scene, fb_document_get_active (self->document));
  FbPoint at = fb_figure_output_point (figure, 0);

  at.x = figure->rect.x + fmax (fb_layout_stride (figure), figure->rect.width + 90);
  fb_canvas_pick_op (self, at, (FbEnd){ figure->n_outputs ? figure->node : NULL, 0, TRUE }, FALSE);
}

static void
on_connect (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbCanvas *self = data;

  fb_canvas_pick_source (self, fb_document_get_active (self->document),
                         parameter ? g_variant_get_int32 (parameter) : -1);
}

static void
remove_selection (FbCanvas *self, gboolean rejoin)
{
  g_autoptr (GPtrArray) nodes = fb_canvas_list_selection (self);
  FbBoxKind kind;
  guint index;

  if (fb_document_get_box (self->document, &kind, &index)) {
    fb_document_select_nodes (self->document, NULL, 0);
    fb_graph_set_box (fb_canvas_graph (self), kind, index, NULL);
  } else {
    fb_graph_remove (fb_canvas_graph (self), (FbNode **)nodes->pdata, nodes->len, rejoin);
  }
}

static void
on_delete (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  remove_selection (data, FALSE);
}

static void
on_dissolve (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  remove_selection (data, TRUE);
}

static gboolean
can_bypass (const FbNode *node)
{
  return node->op && node->op->inputs[0].name && node->op->outputs[0].name;
}

static void
on_bypass (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbGraph *graph = fb_canvas_graph (data);
  gboolean bypass = FALSE;

  FB_EACH (FbNode, node, selection (data))
    bypass |= !node->bypass && can_bypass (node);
  fb_graph_begin (graph, "Bypass", NULL);
  FB_EACH (FbNode, node, selection (data))
    if (!bypass || can_bypass (node))
      fb_graph_set_bypass (graph, node, bypass);
  fb_graph_end (graph);
}

static void
on_apply_fix (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  fb_document_apply_nearest_fix (FB_CANVAS (data)->document);
}

static void
on_replace (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  fb_canvas_pick_replacement (data);
}

static void
on_insert_after (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbCanvas *self = data;
  FbNode *node = fb_document_get_active (self->document);

  if (node->op && node->op->outputs[0].name)
    fb_canvas_pick_insert (self, (FbEnd){ node, 0, TRUE });
  else
    fb_canvas_pick_wire (self, node);
}

static void
on_insert_before (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  fb_canvas_pick_wire (data, fb_document_get_active (FB_CANVAS (data)->document));
}

static void
on_inline (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbCanvas *self = data;
  GPtrArray *nodes =
    selection (self)->len ? selection (self) : fb_graph_get_nodes (fb_canvas_graph (self));

  if (!fb_arrange_toggle_inlined (fb_canvas_graph (self), nodes))
    fb_document_notice (self->document,
                        "Only a weight or a constant with one reader can be inlined");
}

static void
on_tidy (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbCanvas *self = data;
  gboolean all = selection (self)->len < 2;

  fb_arrange_tidy (fb_canvas_graph (self),
                   all ? fb_graph_get_nodes (fb_canvas_graph (self)) : selection (self));
  if (all)
    fb_canvas_fit_all (self);
}

static void
on_nudge (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbCanvas *self = data;
  FbGraph *graph = fb_canvas_graph (self);
  FbRect rect = fb_canvas_selection_bounds (self);
  FbBoxKind kind;
  guint index;
  int dx, dy;

  g_variant_get (parameter, "(ii)", &dx, &dy);
  rect.x += dx * FB_SNAP;
  rect.y += dy * FB_SNAP;
  fb_graph_begin (graph, "Move", "nudge");
  if (fb_document_get_box (self->document, &kind, &index))
    fb_canvas_set_box_rect (self, kind, index, rect);
  FB_EACH (FbNode, node, selection (self))
    if (node->has_position)
      fb_graph_move (graph, node, node->x + dx * FB_SNAP, node->y + dy * FB_SNAP);
  fb_graph_end (graph);
}

static void
add_box (FbCanvas *self, FbBoxKind kind, const char *text, FbRect rect)
{
  guint index = fb_graph_count_boxes (fb_canvas_graph (self), kind);

  fb_graph_set_box (fb_canvas_graph (self), kind, index,
                    &(FbBox){ text, round (rect.x), round (rect.y), rect.width, rect.height });
  fb_document_select_box (self->document, kind, index);
  gtk_widget_activate_action (GTK_WIDGET (self), "panels.rename", NULL);
}

static void
on_frame (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbCanvas *self = data;
  FbPoint at = fb_canvas_spot (self);

  add_box (self, FB_BOX_FRAME, "Frame",
           selection (self)->len ? fb_frame_around (fb_canvas_selection_bounds (self))
                                 : (FbRect){ at.x, at.y, 320, 200 });
}

static void
on_note (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbCanvas *self = data;
  FbPoint at = fb_canvas_spot (self);
  FbRect rect = { at.x, at.y, 200, 80 };

  /* Nodes would hide it. */
  rect.y = fb_layout_find_room (self->painter.scene, rect, NULL).y;
  add_box (self, FB_BOX_NOTE, "Note", rect);
}

void
fb_canvas_enable (FbCanvas *self, const char *const *names, gboolean enabled)
{
  for (; *names; names++)
    g_simple_action_set_enabled (
      G_SIMPLE_ACTION (g_action_map_lookup_action (G_ACTION_MAP (self->actions), *names)), enabled);
}

void
fb_canvas_update_commands (FbCanvas *self)
{
  guint count = selection (self)->len, index;
  FbBoxKind kind;

  fb_canvas_enable (self,
                    (const char *[]){ "append", "connect", "connect-port", "insert-after",
                                      "insert-before", "probe", "probe-gradient", NULL },
                    count == 1);
  fb_canvas_enable (
    self, (const char *[]){ "dissolve", "bypass", "copy", "cut", "duplicate", "replace", NULL },
    count > 0);
  fb_canvas_enable (self, (const char *[]){ "delete", "nudge", NULL },
                    count > 0 || fb_document_get_box (self->document, &kind, &index));
  fb_canvas_update_block_commands (self);
}

void
fb_canvas_init_commands (FbCanvas *self)
{
  static const GActionEntry entries[] = {
    { "add", on_add },
    { "add-op", on_add_op, "(ss)" },
    { "append", on_append },
    { "connect", on_connect },
    { "connect-port", on_connect, "i" },
    { "delete", on_delete },
    { "dissolve", on_dissolve },
    { "bypass", on_bypass },
    { "apply-fix", on_apply_fix },
    { "replace", on_replace },
    { "insert-after", on_insert_after },
    { "insert-before", on_insert_before },
    { "inline", on_inline },
    { "tidy", on_tidy },
    { "nudge", on_nudge, "(ii)" },
    { "frame", on_frame },
    { "note", on_note },
    { "snap", .state = "false" },
  };

  g_action_map_add_action_entries (G_ACTION_MAP (self->actions), entries, G_N_ELEMENTS (entries),
                                   self);
}
