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
  const FbOp *op = fb_op_find (g_variant_get_string (parameter, NULL));

  if (op)
    fb_canvas_add (self, op, fb_rect_center (fb_view_area (&self->view)), (FbEnd){ NULL }, TRUE);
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
  g_autoptr (GPtrArray) nodes = g_ptr_array_copy (selection (self), NULL, NULL);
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
  FbCanvas *self = data;
  const FbNode *node = fb_document_get_active (self->document);

  FB_EACH (FbDiagnostic, diagnostic, node->diagnostics)
    if (fb_json_length (diagnostic->fixes)) {
      fb_document_apply_fix (self->document, fb_json_as_object (fb_json_at (diagnostic->fixes, 0)));
      return;
    }
  fb_document_notice (self->document, "No fix is known for %s", node->id);
}

static char *
copy_selection (FbCanvas *self)
{
  return fb_graph_copy (fb_canvas_graph (self), (FbNode **)selection (self)->pdata,
                        selection (self)->len);
}

/* Centres the new nodes on @center, and lays them out first if they came without positions. */
static void
paste_at (FbCanvas *self, const char *text, FbPoint center, const char *label)
{
  FbGraph *graph = fb_canvas_graph (self);
  g_autoptr (GError) error = NULL;
  g_autoptr (GPtrArray) nodes = NULL;
  FbPoint from;

  fb_graph_seal (graph);
  fb_graph_begin (graph, label, "paste");
  nodes = fb_graph_paste (graph, text, 0, 0, &error);
  fb_graph_end (graph);
  if (!nodes) {
    fb_document_notice (self->document, "The clipboard holds no graph: %s", error->message);
    return;
  }
  fb_graph_begin (graph, label, "paste");
  fb_arrange_unplaced (graph);
  fb_graph_end (graph);
  fb_document_select_nodes (self->document, (FbNode **)nodes->pdata, nodes->len);
  from = fb_rect_center (fb_canvas_selection_bounds (self));
  fb_graph_begin (graph, label, "paste");
  FB_EACH (FbNode, node, nodes)
    fb_graph_move (graph, node, node->x + round (center.x - from.x),
                   node->y + round (center.y - from.y));
  fb_graph_end (graph);
  fb_graph_seal (graph);
}

static void
on_copy (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  g_autofree char *text = copy_selection (data);

  gdk_clipboard_set_text (gtk_widget_get_clipboard (data), text);
}

static void
on_cut (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  on_copy (action, parameter, data);
  remove_selection (data, FALSE);
}

static void
on_clipboard_read (GObject *clipboard, GAsyncResult *result, gpointer data)
{
  g_autoptr (FbCanvas) self = data;
  g_autofree char *text = gdk_clipboard_read_text_finish (GDK_CLIPBOARD (clipboard), result, NULL);

  if (!self->document)
    return;
  if (text)
    paste_at (self, text, self->place, "Paste");
  else
    fb_document_notice (self->document, "The clipboard holds no text");
}

static void
on_paste (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbCanvas *self = data;

  self->place = fb_canvas_spot (self);
  gdk_clipboard_read_text_async (gtk_widget_get_clipboard (data), NULL, on_clipboard_read,
                                 g_object_ref (self));
}

static void
on_duplicate (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbCanvas *self = data;
  g_autofree char *text = copy_selection (self);
  FbRect rect = fb_canvas_selection_bounds (self);

  rect.y += rect.height + 2 * FB_SNAP;
  rect.y = fb_layout_find_room (self->painter.scene, rect, NULL).y;
  paste_at (self, text, fb_rect_center (rect), "Duplicate");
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

static void
enable (FbCanvas *self, const char *const *names, gboolean enabled)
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

  enable (self, (const char *[]){ "append", "connect", "connect-port", "apply-fix", "probe", NULL },
          count == 1);
  enable (self, (const char *[]){ "dissolve", "bypass", "copy", "cut", "duplicate", NULL },
          count > 0);
  enable (self, (const char *[]){ "delete", "nudge", NULL },
          count > 0 || fb_document_get_box (self->document, &kind, &index));
}

void
fb_canvas_init_commands (FbCanvas *self)
{
  static const GActionEntry entries[] = {
    { "add", on_add },
    { "add-op", on_add_op, "s" },
    { "append", on_append },
    { "connect", on_connect },
    { "connect-port", on_connect, "i" },
    { "delete", on_delete },
    { "dissolve", on_dissolve },
    { "bypass", on_bypass },
    { "apply-fix", on_apply_fix },
    { "copy", on_copy },
    { "cut", on_cut },
    { "paste", on_paste },
    { "duplicate", on_duplicate },
    { "tidy", on_tidy },
    { "nudge", on_nudge, "(ii)" },
    { "frame", on_frame },
    { "note", on_note },
    { "snap", .state = "false" },
  };

  g_action_map_add_action_entries (G_ACTION_MAP (self->actions), entries, G_N_ELEMENTS (entries),
                                   self);
}
