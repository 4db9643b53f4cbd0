#include "canvas/canvas-private.h"
#include "idle.h"
#include "widgets.h"

G_DEFINE_FINAL_TYPE (FbCanvas, fb_canvas, GTK_TYPE_WIDGET)

static void
invalidate (FbCanvas *self)
{
  self->revision++;
  gtk_widget_queue_draw (GTK_WIDGET (self));
}

static void
update_style (FbCanvas *self)
{
  g_autofree char *font = NULL;

  g_object_get (gtk_widget_get_settings (GTK_WIDGET (self)), "gtk-font-name", &font, NULL);
  g_clear_pointer (&self->painter.pen, fb_pen_free);
  self->painter.pen = fb_pen_new (fb_theme_get (fb_style_is_dark ()), font);
  FB_EACH (FbFigure, figure, self->painter.scene->figures)
    g_clear_pointer (&figure->sprite, cairo_surface_destroy);
  fb_canvas_refresh_insides (self);
  invalidate (self);
}

/* A screen reader cannot see the nodes, so the canvas describes the selected one. */
static void
describe_selection (FbCanvas *self)
{
  const FbNode *node = fb_document_get_active (self->document);
  g_autoptr (GString) text = g_string_new (NULL);

  if (node) {
    const FbType *type = fb_node_get_type (node, 0);
    g_autofree char *state = node->diagnostics->len
                               ? fb_diagnostic_format (node->diagnostics->pdata[0])
                             : type ? fb_type_format (type)
                                    : g_strdup ("waiting");

    g_string_printf (text, "%s, %s, %s", node->id, node->op ? node->op->name : "unknown", state);
    for (int i = 0; i < MIN (node->n_wires, 8); i++)
      g_string_append_printf (text, ", %s from %s", node->wires[i].port, node->wires[i].source);
  } else {
    g_string_printf (text, "%u of %u nodes selected",
                     fb_document_get_selection (self->document)->len,
                     self->painter.scene->figures->len);
  }
  gtk_accessible_update_property (GTK_ACCESSIBLE (self), GTK_ACCESSIBLE_PROPERTY_DESCRIPTION,
                                  text->str, -1);
}

static void
on_selection_changed (FbCanvas *self)
{
  g_autoptr (GHashTable) selected = g_hash_table_new (NULL, NULL);
  GHashTableIter iter;
  FbFigure *figure;

  FB_EACH (FbNode, node, fb_document_get_selection (self->document))
    g_hash_table_add (selected, node);
  g_hash_table_iter_init (&iter, self->painter.scene->by_node);
  while (g_hash_table_iter_next (&iter, NULL, (gpointer *)&figure))
    if (figure->selected != g_hash_table_contains (selected, figure->node)) {
      figure->selected = !figure->selected;
      figure->sprite_outdated = TRUE;
    }
  describe_selection (self);
  fb_canvas_update_commands (self);
  invalidate (self);
}

static void
renew_scene (FbCanvas *self)
{
  g_autoptr (GVariant) numbers =
    g_action_group_get_action_state (G_ACTION_GROUP (self->actions), "numbers");

  g_clear_pointer (&self->painter.scene, fb_scene_free);
  self->painter.scene =
    fb_scene_new (fb_document_get_shown (self->document),
                  FB_FIGURE_THUMBNAILS | (g_variant_get_boolean (numbers) ? FB_FIGURE_NUMBERS : 0));
}

/* With a NULL @change, all is made anew. */
static void
follow_change (FbCanvas *self, const FbChange *change)
{

  /* These point into the graph as it was. */
  if (!self->editing)
    fb_canvas_drop_drag (self);
  fb_picker_close (self->picker);
  self->hover = (FbHit){ FB_HIT_NOTHING };
  g_array_set_size (self->painter.callouts, 0);
  g_ptr_array_set_size (self->painter.visible, 0);
  if (!change || change->flags & FB_CHANGE_WIRES)
    g_ptr_array_set_size (self->painter.outlines, 0);
  self->outlines_outdated = TRUE;

  if (change) {
    fb_scene_update (self->painter.scene, change);
    /* Another pass has other shapes, but is no edit. */
    self->keep_fitted &=
      !(change->flags & (FB_CHANGE_LAYOUT | FB_CHANGE_WIRES | FB_CHANGE_RESULTS));
  } else {
    renew_scene (self);
  }
  describe_selection (self);
  invalidate (self);
}

/* Each graph is seen again as it was left, and a file that is read again stays in place. */
static void
switch_view (FbCanvas *self, FbGraph *left, FbDocumentChange what)
{
  const FbView *kept;

  if (what & FB_DOCUMENT_REPLACED) {
    g_hash_table_remove_all (self->views);
    return;
  }
  if (self->keep_fitted)
    g_hash_table_remove (self->views, left);
  else
    g_hash_table_insert (self->views, left, g_memdup2 (&self->view, sizeof self->view));
  if (!(kept = g_hash_table_lookup (self->views, fb_canvas_graph (self)))) {
    fb_canvas_show_start (self);
    return;
  }
  self->view.origin = kept->origin;
  self->view.zoom = kept->zoom;
  self->keep_fitted = FALSE;
}

static void
on_document_changed (FbCanvas *self, FbDocumentChange what)
{
  const FbChange *change = fb_document_get_change (self->document);
  FbGraph *before = fb_canvas_graph (self);

  follow_change (self, change);
  if (!change)
    switch_view (self, before, what);
  else if (change->flags & (FB_CHANGE_RESULTS | FB_CHANGE_BLOCKS))
    fb_canvas_refresh_insides (self);
}

static void
on_numbers (GSimpleAction *action, GVariant *state, gpointer data)
{
  g_simple_action_set_state (action, state);
  follow_change (data, NULL);
  on_selection_changed (data);
}

static void
on_reveal (FbCanvas *self, const char *id)
{
  fb_canvas_show_node (self, fb_document_find (self->document, id));
}

void
fb_canvas_bind (FbCanvas *self, FbRunner *runner, FbPicker *picker)
{
  static const GActionEntry numbers = { "numbers", NULL, NULL, "false", on_numbers };

  self->runner = g_object_ref (runner);
  self->document = g_object_ref (fb_runner_get_document (runner));
  self->picker = g_object_ref (picker);
  g_action_map_add_action_entries (G_ACTION_MAP (self->actions), &numbers, 1, self);
  renew_scene (self);
  g_signal_connect_object (self->document, "changed", G_CALLBACK (on_document_changed), self,
                           G_CONNECT_SWAPPED);
  g_signal_connect_object (self->document, "selection-changed", G_CALLBACK (on_selection_changed),
                           self, G_CONNECT_SWAPPED);
  g_signal_connect_object (self->document, "reveal", G_CALLBACK (on_reveal), self,
                           G_CONNECT_SWAPPED);
  g_signal_connect_object (adw_style_manager_get_default (), "notify::dark",
                           G_CALLBACK (update_style), self, G_CONNECT_SWAPPED);
  update_style (self);
  fb_canvas_init_navigation (self);
  fb_canvas_init_drag (self);
  fb_canvas_init_pointer (self);
  fb_canvas_init_results (self);
  fb_canvas_init_commands (self);
  fb_canvas_init_clipboard (self);
  fb_canvas_init_blocks (self);
  fb_canvas_init_view_commands (self);
  fb_canvas_init_drops (self);
  on_selection_changed (self);
}

GActionGroup *
fb_canvas_get_actions (FbCanvas *self)
{
  return G_ACTION_GROUP (self->actions);
}

const FbView *
fb_canvas_get_view (FbCanvas *self)
{
  return &self->view;
}

const FbPainter *
fb_canvas_get_painter (FbCanvas *self)
{
  return &self->painter;
}

guint
fb_canvas_get_revision (FbCanvas *self)
{
  return self->revision;
}

static void
after_frame (gpointer data)
{
  FbCanvas *self = data;

  self->repaint = 0;
  gtk_widget_queue_draw (GTK_WIDGET (self));
}

/* One image for all of it: the renderer's work is then the same for any graph. */
static void
fb_canvas_snapshot (GtkWidget *widget, GtkSnapshot *snapshot)
{
  FbCanvas *self = FB_CANVAS (widget);
  int density = self->view.density = gtk_widget_get_scale_factor (widget);
  int width = self->view.width * density, height = self->view.height * density;
  gsize size = (gsize)width * height * 4;
  g_autoptr (GBytes) bytes = NULL;
  g_autoptr (GdkTexture) texture = NULL;
  cairo_surface_t *image;
  guchar *pixels;

  if (!size)
    return;
  pixels = g_malloc (size);
  bytes = g_bytes_new_take (pixels, size);
  image =
    cairo_image_surface_create_for_data (pixels, CAIRO_FORMAT_ARGB32, width, height, width * 4);
  self->painter.pen->cr = cairo_create (image);
  fb_canvas_update_outlines (self);
  if (!fb_paint (&self->painter, &self->view) && !self->repaint)
    self->repaint = fb_idle_once (after_frame, self);
  fb_canvas_draw_marks (self);
  g_clear_pointer (&self->painter.pen->cr, cairo_destroy);
  cairo_surface_destroy (image);

  texture = gdk_memory_texture_new (width, height, GDK_MEMORY_DEFAULT, bytes, (gsize)width * 4);
  gtk_snapshot_append_texture (snapshot, texture,
                               &GRAPHENE_RECT_INIT (0, 0, self->view.width, self->view.height));
  g_signal_emit_by_name (self, "painted");
}

static void
fb_canvas_size_allocate (GtkWidget *widget, int width, int height, int baseline)
{
  FbCanvas *self = FB_CANVAS (widget);

  self->view.width = width;
  self->view.height = height;
  if (self->keep_fitted)
    fb_canvas_show_start (self);
  if (self->menu)
    gtk_popover_present (GTK_POPOVER (self->menu));
}

static void
fb_canvas_dispose (GObject *object)
{
  FbCanvas *self = FB_CANVAS (object);

  if (self->document)
    fb_canvas_drop_drag (self);
  g_clear_handle_id (&self->repaint, g_source_remove);
  g_clear_handle_id (&self->unfolding, g_source_remove);
  g_clear_pointer (&self->menu, gtk_widget_unparent);
  g_clear_object (&self->picker);
  g_clear_object (&self->runner);
  g_clear_object (&self->document);
  G_OBJECT_CLASS (fb_canvas_parent_class)->dispose (object);
}

static void
fb_canvas_finalize (GObject *object)
{
  FbCanvas *self = FB_CANVAS (object);

  g_object_unref (self->actions);
  g_free (self->query);
  g_clear_pointer (&self->library, g_ptr_array_unref);
  g_hash_table_unref (self->views);
  g_clear_pointer (&self->painter.scene, fb_scene_free);
  g_clear_pointer (&self->painter.pen, fb_pen_free);
  g_ptr_array_unref (self->painter.outlines);
  g_ptr_array_unref (self->painter.visible);
  g_array_unref (self->painter.callouts);
  G_OBJECT_CLASS (fb_canvas_parent_class)->finalize (object);
}

static void
fb_canvas_class_init (FbCanvasClass *klass)
{
  GtkWidgetClass *widget_class = GTK_WIDGET_CLASS (klass);

  G_OBJECT_CLASS (klass)->dispose = fb_canvas_dispose;
  G_OBJECT_CLASS (klass)->finalize = fb_canvas_finalize;
  widget_class->snapshot = fb_canvas_snapshot;
  widget_class->size_allocate = fb_canvas_size_allocate;
  gtk_widget_class_set_accessible_role (widget_class, GTK_ACCESSIBLE_ROLE_GROUP);
  g_signal_new ("library-changed", FB_TYPE_CANVAS, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL,
                G_TYPE_NONE, 0);
  g_signal_new ("painted", FB_TYPE_CANVAS, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE, 0);
}

static void
fb_canvas_init (FbCanvas *self)
{
  self->actions = g_simple_action_group_new ();
  self->painter.outlines = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_outline_free);
  self->painter.visible = g_ptr_array_new ();
  self->painter.callouts = g_array_new (FALSE, FALSE, sizeof (FbCallout));
  self->view = (FbView){ .zoom = 1, .density = 1 };
  self->keep_fitted = TRUE;
  self->views = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  gtk_widget_set_focusable (GTK_WIDGET (self), TRUE);
  fb_widget_set_label (GTK_WIDGET (self), "Graph");
}
