/* What a run adds to the canvas: the outlines of its groups, and thumbnails. */
#include "canvas/canvas-private.h"

static FbOutline *
make_outline (FbCanvas *self, const FbRunGroup *group, int index)
{
  g_autoptr (GPtrArray) figures = g_ptr_array_new ();
  FbOutline *outline;

  for (char **id = group->nodes; *id; id++) {
    FbFigure *figure =
      fb_scene_lookup (self->painter.scene, fb_graph_find (fb_canvas_graph (self), *id));

    if (figure && !figure->inlined)
      g_ptr_array_add (figures, figure);
  }
  if (!figures->len)
    return NULL;
  outline = g_new (FbOutline, 1);
  *outline = (FbOutline){
    .figures = g_steal_pointer (&figures),
    .caption = g_strdup (group->caption),
    .by = g_strdup (group->by),
    .cut = group->cut != NULL,
    .tag = index,
  };
  return outline;
}

static void
make_outlines (FbCanvas *self)
{
  GPtrArray *groups = fb_runner_get_groups (self->runner);

  /* Backward, so that captions stacked over one node read down in the order they run. */
  for (guint i = groups->len; i-- > 0;) {
    FbOutline *outline = make_outline (self, groups->pdata[i], i);

    if (outline)
      g_ptr_array_add (self->painter.outlines, outline);
  }
}

void
fb_canvas_update_outlines (FbCanvas *self)
{
  gboolean stale = fb_runner_is_stale (self->runner);
  int selected = fb_runner_get_selected_group (self->runner);

  if (!self->outlines_outdated)
    return;
  self->outlines_outdated = FALSE;
  if (!self->painter.outlines->len)
    make_outlines (self);
  FB_EACH (FbOutline, outline, self->painter.outlines) {
    outline->stale = stale;
    outline->selected = outline->tag == selected;
  }
}

static void
fetch_thumbnail (FbFigure *figure, gpointer data)
{
  FbCanvas *self = data;
  GdkTexture *texture = fb_runner_get_thumbnail (self->runner, figure->node->id);

  g_clear_pointer (&figure->thumbnail, cairo_surface_destroy);
  figure->stale = fb_runner_is_stale (self->runner);
  if (!texture)
    return;
  figure->thumbnail = cairo_image_surface_create (
    CAIRO_FORMAT_ARGB32, gdk_texture_get_width (texture), gdk_texture_get_height (texture));
  gdk_texture_download (texture, cairo_image_surface_get_data (figure->thumbnail),
                        cairo_image_surface_get_stride (figure->thumbnail));
  cairo_surface_mark_dirty (figure->thumbnail);
}

static void
on_groups_changed (FbCanvas *self)
{
  self->outlines_outdated = TRUE;
  gtk_widget_queue_draw (GTK_WIDGET (self));
}

static void
on_results_changed (FbCanvas *self)
{
  /* Most changes only make the same groups stale. */
  if (self->outlined != fb_runner_get_groups (self->runner))
    g_ptr_array_set_size (self->painter.outlines, 0);
  self->outlined = fb_runner_get_groups (self->runner);
  FB_EACH (FbFigure, figure, self->painter.scene->figures)
    figure->sprite_outdated |= figure->has_thumbnail;
  on_groups_changed (self);
}

static void
on_thumbnail (FbCanvas *self, const char *id)
{
  FbFigure *figure =
    fb_scene_lookup (self->painter.scene, fb_graph_find (fb_canvas_graph (self), id));

  if (figure)
    figure->sprite_outdated = TRUE;
  gtk_widget_queue_draw (GTK_WIDGET (self));
}

void
fb_canvas_init_results (FbCanvas *self)
{
  self->painter.fetch_thumbnail = fetch_thumbnail;
  self->painter.data = self;
  g_signal_connect_object (self->runner, "changed", G_CALLBACK (on_results_changed), self,
                           G_CONNECT_SWAPPED);
  g_signal_connect_object (self->runner, "group-selected", G_CALLBACK (on_groups_changed), self,
                           G_CONNECT_SWAPPED);
  g_signal_connect_object (self->runner, "thumbnail", G_CALLBACK (on_thumbnail), self,
                           G_CONNECT_SWAPPED);
  g_signal_connect_object (self->runner, "probe-changed", G_CALLBACK (gtk_widget_queue_draw), self,
                           G_CONNECT_SWAPPED);
}
