/* What a run adds to the canvas: the outlines of its groups, the times of blocks, and thumbnails.
 */
#include "base/text.h"
#include "canvas/canvas-private.h"
#include "run/analysis.h"
#include "run/control.h"
#include "run/groups.h"
#include "worker/client/totals.h"

static FbFigure *
find_figure (FbCanvas *self, const char *path)
{
  return fb_scene_lookup (self->painter.scene, fb_document_find (self->document, path));
}

/* The results of an added backward pass are no nodes of the document. */
static gboolean
reaches_outside (FbCanvas *self, const FbRunGroup *group)
{
  for (char **path = group->nodes; *path && fb_document_get_trail (self->document)->len; path++)
    if (!find_figure (self, *path)
        && fb_graph_find_path (fb_document_get_graph (self->document), *path))
      return TRUE;
  return FALSE;
}

/* NULL for a group that is out of view, or that lies wholly inside an instance. */
static FbOutline *
make_outline (FbCanvas *self, const FbRunGroup *group, int index)
{
  g_autoptr (GPtrArray) figures = g_ptr_array_new ();
  gboolean outside, inside = FALSE;
  FbOutline *outline;

  for (char **path = group->nodes; *path; path++) {
    FbFigure *figure = find_figure (self, *path);
    gboolean is_instance = figure && figure->node->block;

    inside |= is_instance;
    if (figure && !figure->inlined && !(is_instance && g_ptr_array_find (figures, figure, NULL)))
      g_ptr_array_add (figures, figure);
  }
  outside = figures->len && reaches_outside (self, group);
  if (!figures->len || (figures->len == 1 && inside && !outside))
    return NULL;
  outline = g_new (FbOutline, 1);
  *outline = (FbOutline){
    .figures = g_steal_pointer (&figures),
    .caption = g_strconcat (group->caption,
                            outside  ? " · continues outside"
                            : inside ? " · continues inside"
                                     : NULL,
                            NULL),
    .by = g_strdup (group->by),
    .cut = group->cut != NULL,
    .crosses = outside || inside,
    .tag = index,
  };
  return outline;
}

/* Each pass of a repeat may be fused with the same neighbour, and one outline stands for them all.
 */
static gboolean
is_new (GHashTable *seen, const FbOutline *outline)
{
  gsize size = outline->figures->len * sizeof (gpointer);

  return !outline->crosses || g_hash_table_add (seen, g_bytes_new (outline->figures->pdata, size));
}

static gboolean
is_prepared (const FbRunGroup *group)
{
  return fb_json_get_bool (group->json, "prepared", FALSE);
}

/* A convolution whose weights are prepared is not itself run once. @running is made on first use.
 */
static gboolean
is_hidden (const FbRunGroup *group, GPtrArray *groups, GHashTable **running)
{
  if (!is_prepared (group))
    return FALSE;
  if (!*running) {
    *running = g_hash_table_new (g_str_hash, g_str_equal);
    FB_EACH (FbRunGroup, other, groups)
      for (char **path = other->nodes; *path && !is_prepared (other); path++)
        g_hash_table_add (*running, *path);
  }
  for (char **path = group->nodes; *path; path++)
    if (g_hash_table_contains (*running, *path))
      return TRUE;
  return FALSE;
}

static void
make_outlines (FbCanvas *self)
{
  GPtrArray *groups = fb_runner_get_groups (self->runner);
  g_autoptr (GHashTable) seen =
    g_hash_table_new_full (g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
  g_autoptr (GHashTable) running = NULL;

  /* Backward, so that captions stacked over one node read down in the order they run. */
  for (guint i = groups->len; i-- > 0;) {
    FbOutline *outline = is_hidden (groups->pdata[i], groups, &running)
                           ? NULL
                           : make_outline (self, groups->pdata[i], i);

    if (outline && is_new (seen, outline))
      g_ptr_array_add (self->painter.outlines, outline);
    else if (outline)
      fb_outline_free (outline);
  }
}

/* Sums in each instance's share the times of its groups, as the Timings page does. Returns the time
 * of all. */
static double
sum_times (FbCanvas *self)
{
  FbGraph *graph = fb_document_get_graph (self->document);
  double total = 0;

  FB_EACH (FbRunGroup, group, fb_runner_get_groups (self->runner)) {
    const char *path = fb_group_get_main_node (graph, group->json);
    FbFigure *figure = path ? find_figure (self, path) : NULL;
    double time = path ? fb_group_get_time (group->json) : 0;

    total += time;
    if (figure && figure->node->block)
      figure->share += time;
  }
  return total;
}

static char *
describe_trouble (FbCanvas *self, const FbFigure *figure)
{
  JsonObject *health = fb_runner_get_health (self->runner)->answer;
  const char *first_bad = fb_json_get_string (health, "first_bad", NULL);
  guint count = 0;

  FB_EACH (FbDiagnostic, diagnostic, figure->node->diagnostics)
    count += diagnostic->severity == FB_SEVERITY_ERROR;
  if (count)
    return g_strdup_printf ("%u error%s", count, count > 1 ? "s" : "");
  if (first_bad && !figure->stale && find_figure (self, first_bad) == figure)
    return g_strdup ("NaN or inf inside");
  return NULL;
}

static void
update_instances (FbCanvas *self)
{
  gboolean estimated = fb_runner_only_plans (self->runner);
  double total;

  if (!fb_graph_get_blocks (fb_canvas_graph (self))->len)
    return;
  FB_EACH (FbFigure, figure, self->painter.scene->figures)
    figure->share = 0;
  total = sum_times (self);
  FB_EACH (FbFigure, figure, self->painter.scene->figures) {
    g_autofree char *time = NULL, *share = NULL;

    if (!fb_node_is_instance (figure->node))
      continue;
    time = fb_format_time (figure->share);
    figure->share /= total > 0 ? total : 1;
    share = figure->share < 0.001 ? g_strdup ("<0.1%") : fb_format_share (figure->share);
    figure->stale = fb_runner_is_stale (self->runner);
    figure->sprite_outdated = TRUE;
    g_free (figure->status);
    figure->alarm = (figure->status = describe_trouble (self, figure)) != NULL;
    if (figure->alarm || total <= 0 || figure->unused || figure->node->bypass
        || figure->node->state != FB_NODE_VALID)
      figure->share = 0;
    else
      figure->status = figure->share > 0
                         ? g_strdup_printf ("%s%s · %s", estimated ? "≥ " : "", time, share)
                         : g_strdup ("takes no time");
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
  update_instances (self);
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
on_navigated (FbCanvas *self)
{
  g_ptr_array_set_size (self->painter.outlines, 0);
  on_groups_changed (self);
}

static void
on_thumbnail (FbCanvas *self, const char *id)
{
  FbFigure *figure = find_figure (self, id);

  if (figure)
    figure->sprite_outdated = TRUE;
  gtk_widget_queue_draw (GTK_WIDGET (self));
}

void
fb_canvas_init_results (FbCanvas *self)
{
  self->painter.fetch_thumbnail = fetch_thumbnail;
  self->painter.data = self;
  g_signal_connect_object (self->document, "navigated", G_CALLBACK (on_navigated), self,
                           G_CONNECT_SWAPPED);
  g_signal_connect_object (self->runner, "changed", G_CALLBACK (on_results_changed), self,
                           G_CONNECT_SWAPPED);
  g_signal_connect_object (self->runner, "group-selected", G_CALLBACK (on_groups_changed), self,
                           G_CONNECT_SWAPPED);
  g_signal_connect_object (self->runner, "analysed", G_CALLBACK (on_groups_changed), self,
                           G_CONNECT_SWAPPED);
  g_signal_connect_object (self->runner, "thumbnail", G_CALLBACK (on_thumbnail), self,
                           G_CONNECT_SWAPPED);
  g_signal_connect_object (self->runner, "probe-changed", G_CALLBACK (gtk_widget_queue_draw), self,
                           G_CONNECT_SWAPPED);
}
