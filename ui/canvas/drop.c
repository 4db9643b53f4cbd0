/* What can be dropped on the canvas: an op from the palette, and tensor files. */
#include "canvas/canvas-private.h"
#include "document/tensor-input.h"
#include "draw/layout.h"
#include "tensor/file.h"

/* A larger archive, such as a whole model's, gives one input, whose key is then chosen. */
#define MAX_NEW_INPUTS 12
#define INPUT_PITCH 140

static void
add_inputs (FbCanvas *self, const char *path, FbPoint *at, GPtrArray *added)
{
  FbGraph *graph = fb_canvas_graph (self);
  g_autoptr (GError) error = NULL;
  g_autoptr (GPtrArray) entries = fb_tensor_file_list (path, &error);
  g_autofree char *stem = g_filename_display_basename (path);

  if (!entries) {
    fb_document_notice (self->document, "%s", error->message);
    return;
  }
  *strrchr (stem, '.') = '\0';
  if (entries->len > MAX_NEW_INPUTS) {
    fb_document_notice (self->document,
                        "%s holds %u tensors. Choose one by its key in the inspector.", stem,
                        entries->len);
    g_ptr_array_set_size (entries, 1);
  }
  FB_EACH (FbTensorEntry, entry, entries) {
    FbNode *node = fb_graph_add (graph, "input", entry->key ? entry->key : stem, NULL);

    fb_input_set_file (graph, node, path, entry->key);
    fb_graph_move (graph, node, at->x, at->y);
    at->y += INPUT_PITCH;
    g_ptr_array_add (added, node);
  }
}

/* A tensor dropped on an input fills that one. Any other file is the window's to open. */
static void
drop_files (FbCanvas *self, GSList *files, FbPoint at)
{
  FbGraph *graph = fb_canvas_graph (self);
  FbHit hit = fb_scene_hit (self->painter.scene, at, self->view.zoom);
  FbNode *input =
    hit.kind == FB_HIT_NODE && hit.figure->node->op == &fb_op_input ? hit.figure->node : NULL;
  g_autoptr (GPtrArray) touched = g_ptr_array_new ();

  fb_graph_begin (graph, "Load Tensor", NULL);
  for (GSList *item = files; item; item = item->next) {
    const char *path = g_file_peek_path (item->data);
    g_autofree char *uri = g_file_get_uri (item->data);

    if (!path || !fb_tensor_file_has_suffix (path)) {
      gtk_widget_activate_action (GTK_WIDGET (self), "win.open-uri", "s", uri);
    } else if (input && !files->next) {
      fb_input_set_file (graph, input, path, NULL);
      g_ptr_array_add (touched, input);
    } else {
      add_inputs (self, path, &at, touched);
    }
  }
  fb_graph_end (graph);
  if (touched->len)
    fb_document_select_nodes (self->document, (FbNode **)touched->pdata, touched->len);
}

static gboolean
on_drop (FbCanvas *self, const GValue *value, double x, double y)
{
  FbPoint at = fb_view_to_graph (&self->view, (FbPoint){ x, y });

  if (G_VALUE_HOLDS (value, GDK_TYPE_FILE_LIST)) {
    drop_files (self, g_value_get_boxed (value), at);
    return TRUE;
  }
  fb_canvas_add (self, gtk_string_object_get_string (g_value_get_object (value)), NULL, at,
                 (FbEnd){ NULL }, FALSE);
  return TRUE;
}

void
fb_canvas_init_drops (FbCanvas *self)
{
  GtkDropTarget *target = gtk_drop_target_new (G_TYPE_INVALID, GDK_ACTION_COPY);

  gtk_drop_target_set_gtypes (target, (GType[]){ GTK_TYPE_STRING_OBJECT, GDK_TYPE_FILE_LIST }, 2);
  g_signal_connect_swapped (target, "drop", G_CALLBACK (on_drop), self);
  gtk_widget_add_controller (GTK_WIDGET (self), GTK_EVENT_CONTROLLER (target));
}
