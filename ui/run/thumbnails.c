#include "run/thumbnails.h"

#include "run/control.h"
#include "viewer/heat-paint.h"
#include "viewer/parts.h"

#define COLUMNS 48
#define ROWS 24
#define ENLARGEMENT 4

typedef struct {
  GdkTexture *texture;
  char *recipe; /* of the values that it shows, or failed to */
} Entry;

struct _FbThumbnails {
  FbRunner *runner;
  GHashTable *entries; /* id → Entry */
  GQueue wanted;       /* of the table's own keys */
  guint round;

  const char *open; /* the id being fetched */
  char *open_recipe;
  FbHandle *handle;
  GCancellable *cancellable;
};

static void
entry_free (gpointer data)
{
  Entry *entry = data;

  g_clear_object (&entry->texture);
  g_free (entry->recipe);
  g_free (entry);
}

FbThumbnails *
fb_thumbnails_new (FbRunner *runner)
{
  FbThumbnails *self = g_new0 (FbThumbnails, 1);

  self->runner = runner;
  self->entries = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, entry_free);
  return self;
}

static void
close_request (FbThumbnails *self)
{
  fb_cancellable_clear (&self->cancellable);
  g_clear_object (&self->handle);
  g_clear_pointer (&self->open_recipe, g_free);
  self->open = NULL;
}

void
fb_thumbnails_free (FbThumbnails *self)
{
  close_request (self);
  g_queue_clear (&self->wanted);
  g_hash_table_unref (self->entries);
  g_free (self);
}

static FbGraph *
get_graph (FbThumbnails *self)
{
  return fb_document_get_graph (fb_runner_get_document (self->runner));
}

/* Equal recipes mean equal values. An input that the graph itself fills keeps its picture through
 * edits elsewhere; anything else is new with each result. */
static char *
make_recipe (FbThumbnails *self, const FbNode *node)
{
  JsonObject *fill = fb_json_as_object (fb_node_get_attr (node, "fill"));

  if (node->n_wires > 0 || !node->attrs || fb_json_get (fill, "path"))
    return g_strdup_printf ("%u", self->round);

  g_autofree char *attrs = fb_json_format_object (node->attrs, FB_JSON_LINE);
  JsonNode *dims = fb_json_get (fb_graph_get_header (get_graph (self)), "dims");
  g_autofree char *sizes = dims ? fb_json_format (dims, FB_JSON_LINE) : g_strdup ("");

  return g_strdup_printf ("%s%s%" G_GINT64_FORMAT, attrs, sizes,
                          fb_graph_get_seed (get_graph (self)));
}

/* One value makes no picture, so it is written out. */
static void
write_number (guint32 *pixels, int width, int height, const FbTensor *tile)
{
  cairo_surface_t *surface = cairo_image_surface_create_for_data (
    (guint8 *)pixels, CAIRO_FORMAT_ARGB32, width, height, width * 4);
  cairo_t *cr = cairo_create (surface);
  g_auto (FbPlot) plot = { cr, pango_cairo_create_layout (cr) };
  g_autofree char *number = fb_format_element (tile, 0, 4);
  g_autoptr (PangoFontDescription) font = pango_font_description_from_string ("Sans 32px");

  pango_layout_set_font_description (plot.layout, font);
  cairo_set_source_rgb (cr, 0.11, 0.106, 0.18);
  cairo_paint (cr);
  cairo_set_source_rgb (cr, 1, 1, 1);
  fb_plot_text (&plot, number, width / 2.0, height / 2.0, 0.5, 0.5);
  cairo_destroy (cr);
  cairo_surface_destroy (surface);
}

static GdkTexture *
paint (const FbTensor *tile)
{
  int width = COLUMNS * ENLARGEMENT, height = ROWS * ENLARGEMENT;
  gint64 rows = tile->type.shape[0], columns = tile->type.shape[1];
  guint32 *pixels = g_new (guint32, width * height);
  FbStats stats;

  fb_tensor_stats (tile, &stats);

  FbColourScale scale = fb_colour_scale (&stats, FALSE);
  g_autofree guint32 *colours = fb_colour_tile (&scale, tile);

  for (int y = 0; y < height; y++)
    for (int x = 0; x < width; x++)
      pixels[y * width + x] = colours[y * rows / height * columns + x * columns / width];
  if (rows * columns == 1)
    write_number (pixels, width, height, tile);
  return fb_colour_texture (pixels, width, height);
}

static void fetch_next (FbThumbnails *self);

static void
on_tile (GObject *source, GAsyncResult *result, gpointer data)
{
  FbThumbnails *self = data;
  g_autoptr (GError) error = NULL;
  g_autoptr (FbTensor) tile = fb_handle_read_finish (result, &error);

  if (fb_was_cancelled (error))
    return;

  const char *id = self->open;
  Entry *entry = g_hash_table_lookup (self->entries, id);

  g_clear_object (&entry->texture);
  entry->texture = tile ? paint (tile) : NULL;
  g_free (entry->recipe);
  entry->recipe = g_steal_pointer (&self->open_recipe);
  close_request (self);
  g_signal_emit_by_name (self->runner, "thumbnail", id);
  fetch_next (self);
}

static void
fetch_next (FbThumbnails *self)
{
  if (!fb_runner_get_report (self->runner) || fb_runner_is_stale (self->runner))
    return;
  while (!self->open && self->wanted.length > 0) {
    const char *id = g_queue_pop_head (&self->wanted);
    const FbNode *node = fb_graph_find (get_graph (self), id);
    const FbType *type = node ? fb_node_get_type (node, 0) : NULL;

    if (!type)
      continue;

    FbPlane plane = fb_plane_default (type);
    FbRegion region = fb_plane_region (&plane);

    region.block_rows = (fb_plane_extent (&plane, FB_DOWN) + ROWS - 1) / ROWS;
    region.block_columns = (fb_plane_extent (&plane, FB_ACROSS) + COLUMNS - 1) / COLUMNS;
    self->open = id;
    self->open_recipe = make_recipe (self, node);
    self->cancellable = g_cancellable_new ();
    self->handle = fb_handle_new (fb_runner_get_client (self->runner), id, FB_PROBE_IDLE);
    fb_handle_read_tile (self->handle, &region, self->cancellable, on_tile, self);
  }
}

GdkTexture *
fb_thumbnails_get (FbThumbnails *self, const char *id)
{
  const FbNode *node = fb_graph_find (get_graph (self), id);
  gpointer key, value;

  if (!node || !fb_node_get_type (node, 0) || fb_runner_only_plans (self->runner))
    return NULL;
  if (!g_hash_table_lookup_extended (self->entries, id, &key, &value))
    g_hash_table_insert (self->entries, key = g_strdup (id), value = g_new0 (Entry, 1));

  Entry *entry = value;
  g_autofree char *recipe = make_recipe (self, node);

  if (g_strcmp0 (recipe, entry->recipe) != 0 && self->open != key
      && !g_queue_find (&self->wanted, key)) {
    /* Outputs are at hand, while an input waits for the run to end. */
    (node->n_wires > 0 ? g_queue_push_head : g_queue_push_tail) (&self->wanted, key);
    fetch_next (self);
  }
  return entry->texture;
}

void
fb_thumbnails_refresh (FbThumbnails *self)
{
  g_autoptr (GPtrArray) outdated = g_ptr_array_new ();
  GHashTableIter iter;
  gpointer id, entry;

  self->round++;
  close_request (self);
  g_queue_clear (&self->wanted);
  g_hash_table_iter_init (&iter, self->entries);
  while (g_hash_table_iter_next (&iter, &id, &entry)) {
    const FbNode *node = fb_graph_find (get_graph (self), id);
    g_autofree char *recipe = node ? make_recipe (self, node) : NULL;

    if (!node)
      g_hash_table_iter_remove (&iter);
    else if (g_strcmp0 (recipe, ((Entry *)entry)->recipe) != 0)
      g_ptr_array_add (outdated, id);
  }
  /* The canvas then asks again, for those that are in view. */
  FB_EACH (char, stale, outdated)
    g_signal_emit_by_name (self->runner, "thumbnail", stale);
}
