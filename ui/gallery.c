#include "gallery.h"

#include "base/error.h"
#include "draw/picture.h"
#include "graph/file.h"
#include "widgets.h"

#define EXAMPLES "/org/fuseboard/examples/"
#define PREVIEW_HEIGHT 120
#define MIN_PREVIEW_ZOOM 0.2

struct _FbGallery {
  GtkBox parent_instance;
  GtkFlowBox *cards;
};

G_DEFINE_FINAL_TYPE (FbGallery, fb_gallery, GTK_TYPE_BOX)

static int
by_text (const void *a, const void *b)
{
  return strcmp (*(char *const *)a, *(char *const *)b);
}

static GStrv
list_files (void)
{
  GStrv files = g_resources_enumerate_children (EXAMPLES, G_RESOURCE_LOOKUP_FLAGS_NONE, NULL);

  qsort (files, g_strv_length (files), sizeof *files, by_text);
  return files;
}

/* A file is called NN-name.fuse.json, where the number gives the order. */
GStrv
fb_example_list (void)
{
  GStrv names = list_files ();

  for (char **name = names; *name; name++) {
    g_autofree char *file = *name;
    const char *start = strchr (file, '-') + 1;

    *name = g_strndup (start, strcspn (start, "."));
  }
  return names;
}

static FbGraph *
load_example (const char *name, GError **error)
{
  g_auto (GStrv) files = list_files (), names = fb_example_list ();
  g_autofree char *known = NULL;

  for (guint i = 0; names[i]; i++)
    if (g_str_equal (names[i], name)) {
      g_autofree char *path = g_strconcat (EXAMPLES, files[i], NULL);
      g_autoptr (GBytes) text = g_resources_lookup_data (path, G_RESOURCE_LOOKUP_FLAGS_NONE, NULL);

      return fb_graph_parse (g_bytes_get_data (text, NULL), g_bytes_get_size (text), NULL, error);
    }
  known = g_strjoinv (", ", names);
  fb_fail (error, FB_ERROR_USAGE, "There is no example “%s”. There are: %s.", name, known);
  return NULL;
}

FbDocument *
fb_example_open (const char *name, GError **error)
{
  FbGraph *graph = load_example (name, error);

  return graph ? fb_document_new_for_graph (graph, name) : NULL;
}

/* A graph too long to make out shows its start. */
static void
draw_preview (GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer graph)
{
  g_autoptr (FbPicture) picture = fb_picture_new (graph);
  double w, h, zoom;

  fb_picture_get_size (picture, &w, &h);
  zoom = MIN (height / h, CLAMP (width / w, MIN_PREVIEW_ZOOM, 0.6));
  cairo_translate (cr, MAX (0, (width - w * zoom) / 2), (height - h * zoom) / 2);
  cairo_scale (cr, zoom, zoom);
  fb_picture_draw_sketch (picture, cr, fb_style_is_dark ());
}

static GtkWidget *
card_new (const char *name)
{
  FbGraph *graph = load_example (name, NULL);
  JsonObject *header = fb_graph_get_header (graph);
  const char *title = fb_json_get_string (header, "title", name);
  const char *note = fb_json_get_string (header, "note", "");
  const char *stop = strstr (note, ". ");
  g_autofree char *sentence = g_strndup (note, stop ? (gsize)(stop - note + 1) : strlen (note));
  GtkWidget *preview = g_object_new (GTK_TYPE_DRAWING_AREA, "content-height", PREVIEW_HEIGHT,
                                     "content-width", 270, NULL);
  GtkWidget *heading = fb_label_new (title, "heading"), *text = fb_paragraph_new (sentence, "hint");
  GtkWidget *box = gtk_box_new (GTK_ORIENTATION_VERTICAL, 0);
  GtkWidget *button =
    g_object_new (GTK_TYPE_BUTTON, "child", box, "overflow", GTK_OVERFLOW_HIDDEN, NULL);

  gtk_drawing_area_set_draw_func (GTK_DRAWING_AREA (preview), draw_preview, graph, g_object_unref);
  gtk_label_set_max_width_chars (GTK_LABEL (heading), 1);
  g_object_set (text, "lines", 2, "ellipsize", PANGO_ELLIPSIZE_END, "max-width-chars", 1, NULL);
  gtk_box_append (GTK_BOX (box), preview);
  gtk_box_append (GTK_BOX (box), heading);
  gtk_box_append (GTK_BOX (box), text);
  gtk_widget_add_css_class (button, "card");
  fb_widget_set_label (button, title);
  fb_widget_set_tip (button, note);
  gtk_actionable_set_action_target (GTK_ACTIONABLE (button), "s", name);
  gtk_actionable_set_action_name (GTK_ACTIONABLE (button), "win.open-example");
  return g_object_new (GTK_TYPE_FLOW_BOX_CHILD, "child", button, "focusable", FALSE, NULL);
}

static void
fb_gallery_class_init (FbGalleryClass *klass)
{
  gtk_widget_class_set_template_from_resource (GTK_WIDGET_CLASS (klass),
                                               FB_RESOURCE ("gallery.ui"));
  gtk_widget_class_bind_template_child (GTK_WIDGET_CLASS (klass), FbGallery, cards);
}

static void
fb_gallery_init (FbGallery *self)
{
  g_auto (GStrv) names = fb_example_list ();

  gtk_widget_init_template (GTK_WIDGET (self));
  for (char **name = names; *name; name++)
    gtk_flow_box_append (self->cards, card_new (*name));
}
