/* Cut, copy, paste and duplicate. */
#include "canvas/canvas-private.h"
#include "document/arrange.h"
#include "draw/inlined.h"
#include "draw/layout.h"
#include "draw/notation.h"

#include <math.h>

GPtrArray *
fb_canvas_list_selection (FbCanvas *self)
{
  GPtrArray *selection = fb_document_get_selection (self->document);
  GPtrArray *nodes = g_ptr_array_copy (selection, NULL, NULL);

  FB_EACH (FbNode, node, selection)
    for (int i = 0; i < node->n_wires; i++) {
      FbNode *source = node->wires[i].from;

      if (source && fb_node_is_inlined (source)
          && !fb_scene_lookup (self->painter.scene, source)->selected)
        g_ptr_array_add (nodes, source);
    }
  return nodes;
}

static char *
copy_selection (FbCanvas *self)
{
  g_autoptr (GPtrArray) nodes = fb_canvas_list_selection (self);

  return fb_graph_copy (fb_canvas_graph (self), (FbNode **)nodes->pdata, nodes->len);
}

/* A dimension that both graphs have keeps the value that it has here, which changes shapes. */
static void
tell_of_dims (FbCanvas *self, const char *text)
{
  const char *start = strchr (text, '{'), *end = strrchr (text, '}');
  g_autoptr (JsonObject) clip =
    start && end > start ? fb_json_parse_object (start, end + 1 - start, NULL) : NULL;
  const FbDims *dims = fb_graph_get_dims (fb_canvas_graph (self));
  g_autoptr (GString) list = g_string_new (NULL);

  FB_JSON_EACH_MEMBER (name, value, fb_json_get_object (clip, "dims")) {
    FbFraction ours, theirs;

    if (fb_dims_get (dims, name, &ours) && fb_expr_read_fraction (value, dims, &theirs, NULL)
        && fb_fraction_compare (ours, theirs) != 0) {
      g_autofree char *here = fb_fraction_format (ours);
      g_autofree char *there = fb_notation_format (FB_ATTR_WHOLE, value);

      g_string_append_printf (list, "%s%s is %s, not %s", list->len ? "; " : "", name, here, there);
    }
  }
  if (list->len)
    fb_document_notice (self->document, "The pasted nodes take this graph’s dimensions: %s",
                        list->str);
}

static void
tell_of_sharing (FbCanvas *self, GPtrArray *nodes)
{
  FB_EACH (FbNode, node, nodes) {
    g_autoptr (GPtrArray) instances = node->block ? fb_block_list_instances (node->block) : NULL;

    if (instances && instances->len > 1) {
      fb_document_notice (
        self->document,
        "The copy shares the block “%s”: an edit inside changes all of them. Make Unique parts it.",
        fb_block_get_name (node->block));
      return;
    }
  }
}

/* How far the selection must move to stand free, as near to @center as can be. */
static FbPoint
find_offset (FbCanvas *self, FbPoint center)
{
  GPtrArray *nodes = fb_document_get_selection (self->document);
  FbRect bounds = fb_canvas_selection_bounds (self);
  FbPoint at;

  FB_EACH (FbNode, node, nodes)
    fb_scene_lookup (self->painter.scene, node)->afloat = TRUE;
  at = fb_layout_find_room (self->painter.scene,
                            (FbRect){ center.x - bounds.width / 2, center.y - bounds.height / 2,
                                      bounds.width, bounds.height },
                            NULL);
  FB_EACH (FbNode, node, nodes)
    fb_scene_lookup (self->painter.scene, node)->afloat = FALSE;
  return (FbPoint){ round (at.x - bounds.x), round (at.y - bounds.y) };
}

/* Lays the new nodes out first, if they came without positions. */
static void
paste_at (FbCanvas *self, const char *text, FbPoint center, const char *label)
{
  FbGraph *graph = fb_canvas_graph (self);
  g_autoptr (GError) error = NULL;
  g_autoptr (GPtrArray) nodes = NULL;
  FbPoint by;

  fb_graph_seal (graph);
  fb_graph_begin (graph, label, "paste");
  nodes = fb_graph_paste (graph, text, 0, 0, &error);
  fb_graph_end (graph);
  if (!nodes) {
    fb_document_notice (self->document, "The clipboard holds no graph: %s", error->message);
    return;
  }
  fb_graph_begin (graph, label, "paste");
  fb_arrange_all_unplaced (graph);
  fb_graph_end (graph);

  fb_document_select_nodes (self->document, (FbNode **)nodes->pdata, nodes->len);
  by = find_offset (self, center);
  fb_graph_begin (graph, label, "paste");
  FB_EACH (FbNode, node, nodes)
    if (node->has_position)
      fb_graph_move (graph, node, node->x + by.x, node->y + by.y);
  fb_graph_end (graph);
  fb_graph_seal (graph);
  if (nodes->len)
    fb_canvas_show_node (self, nodes->pdata[0]);
  tell_of_sharing (self, nodes);
  tell_of_dims (self, text);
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
  g_action_group_activate_action (fb_canvas_get_actions (data), "delete", NULL);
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
  g_autofree char *text = copy_selection (data);
  FbRect rect = fb_canvas_selection_bounds (data);

  rect.y += rect.height + 2 * FB_SNAP;
  paste_at (data, text, fb_rect_center (rect), "Duplicate");
}

void
fb_canvas_init_clipboard (FbCanvas *self)
{
  static const GActionEntry entries[] = {
    { "copy", on_copy },
    { "cut", on_cut },
    { "paste", on_paste },
    { "duplicate", on_duplicate },
  };

  g_action_map_add_action_entries (G_ACTION_MAP (self->actions), entries, G_N_ELEMENTS (entries),
                                   self);
}
