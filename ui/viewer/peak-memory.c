/* What is alive at the peak of memory. */
#include "base/text.h"
#include "run/groups.h"
#include "viewer/details.h"
#include "viewer/parts.h"

#define MOST_OF_A_KIND 10

static void
on_clicked (GtkButton *button, FbRunner *runner)
{
  /* Going there rebuilds the button. */
  g_autofree char *path = g_strdup (g_object_get_data (G_OBJECT (button), "path"));

  fb_document_reveal (fb_runner_get_document (runner), path);
}

/* A row that leads to the node at @path. */
static GtkWidget *
add_link (GtkWidget *box, FbRunner *runner, const char *path, const char *text)
{
  GtkWidget *row = fb_row_new (8), *name = fb_box_add (row, fb_label_new (text, NULL));
  GtkWidget *button = g_object_new (GTK_TYPE_BUTTON, "child", row, "focus-on-click", FALSE, NULL);

  g_object_set (name, "hexpand", TRUE, "ellipsize", PANGO_ELLIPSIZE_START, NULL);
  gtk_widget_add_css_class (button, "flat");
  gtk_widget_add_css_class (button, "listed");
  g_object_set_data_full (G_OBJECT (button), "path", g_strdup (path), g_free);
  g_signal_connect (fb_box_add (box, button), "clicked", G_CALLBACK (on_clicked), runner);
  return row;
}

static void
add_size (GtkWidget *row, double bytes, const char *classes)
{
  g_autofree char *size = fb_format_bytes (bytes);

  g_object_set (fb_box_add (row, fb_label_new (size, classes)), "ellipsize", PANGO_ELLIPSIZE_NONE,
                "width-chars", 8, "xalign", 1.0, NULL);
}

static void
add_heading (GtkWidget *box, const char *title, const char *help, double bytes, double whole)
{
  GtkWidget *row = fb_box_add (box, fb_row_new (8));

  gtk_widget_add_css_class (row, "memory-kind");
  fb_widget_set_tip (row, help);
  gtk_widget_set_hexpand (fb_box_add (row, fb_label_new (title, "heading")), TRUE);
  fb_box_add (row, g_object_new (GTK_TYPE_PROGRESS_BAR, "fraction", bytes / whole, "valign",
                                 GTK_ALIGN_CENTER, NULL));
  add_size (row, bytes, "heading numeric");
}

static void
add_tensor (GtkWidget *box, FbRunner *runner, JsonObject *tensor)
{
  const char *path = fb_json_get_string (tensor, "node", "");
  gint64 count = fb_json_get_int (tensor, "count", 1);
  JsonNode *extents = fb_json_get (tensor, "shape");
  const char *name = fb_json_get_string (tensor, "passes", path);
  g_autofree char *shape = extents ? fb_json_format (extents, FB_JSON_LINE) : g_strdup ("");
  g_autofree char *times = count > 1 ? g_strdup_printf ("× %" G_GINT64_FORMAT, count) : NULL;
  g_autofree char *tip =
    g_strdup_printf ("%s\n%s %s", name, fb_json_get_string (tensor, "dtype", ""), shape);
  GtkWidget *row = add_link (box, runner, path, name);

  fb_widget_set_tip (row, tip);
  if (times)
    gtk_label_set_ellipsize (GTK_LABEL (fb_box_add (row, fb_label_new (times, "dim-label"))),
                             PANGO_ELLIPSIZE_NONE);
  add_size (row, fb_json_get_real (tensor, "bytes", 0), "numeric");
}

static void
add_tensors (GtkWidget *box, FbRunner *runner, JsonObject *kind)
{
  gint64 n_left = fb_json_get_int (kind, "count", 0);
  double left = fb_json_get_real (kind, "bytes", 0);
  guint n_shown = 0;

  FB_JSON_EACH_OBJECT (tensor, fb_json_get_array (kind, "tensors"))
    if (n_shown++ < MOST_OF_A_KIND) {
      add_tensor (box, runner, tensor);
      n_left -= fb_json_get_int (tensor, "count", 1);
      left -= fb_json_get_real (tensor, "bytes", 0);
    }
  if (n_left <= 0)
    return;

  g_autofree char *count = fb_format_count (n_left), *text = g_strconcat (count, " more", NULL);
  GtkWidget *row = fb_box_add (box, fb_row_new (8));

  gtk_widget_set_hexpand (fb_box_add (row, fb_label_new (text, "dim-label")), TRUE);
  add_size (row, left, "dim-label numeric");
}

void
fb_peak_memory (GtkWidget *box, FbRunner *runner)
{
  static const struct {
    const char *key, *title, *help;
  } kinds[] = {
    { "computed", "Computed", "Results, and tensors that a later node still reads" },
    { "inputs", "Inputs", "Inputs that are no weights, and constants" },
    { "weights", "Weights" },
    { "prepared", "Prepared weights", "Computed once from weights alone, and kept for each run" },
  };
  JsonObject *peak = fb_json_get_object (fb_runner_get_report (runner), "peak");
  double whole = fb_json_get_real (peak, "bytes", 0);
  double workspace = fb_json_get_real (peak, "workspace", 0);
  const char *node = fb_json_get_string (peak, "node", NULL);
  GtkWidget *list = fb_box_add (box, fb_column_new (0));

  if (whole <= 0) {
    fb_box_add (list,
                fb_prose_new ("The peak of memory shows here once tuning ends.", "dim-label"));
    return;
  }

  g_autofree char *size = fb_format_bytes (whole);
  g_autofree char *title = g_strdup_printf ("%s are alive at the peak", size);
  fb_box_add (list, fb_prose_new (title, "heading"));
  if (node) {
    GtkWidget *row = add_link (list, runner, node, node);

    gtk_box_prepend (GTK_BOX (row), g_object_new (GTK_TYPE_LABEL, "label", "During", NULL));
    gtk_widget_add_css_class (gtk_widget_get_first_child (row), "dim-label");
  }
  for (guint i = 0; i < G_N_ELEMENTS (kinds); i++) {
    JsonObject *kind = fb_json_get_object (peak, kinds[i].key);

    if (fb_json_get_int (kind, "count", 0) > 0)
      add_heading (list, kinds[i].title, kinds[i].help, fb_json_get_real (kind, "bytes", 0), whole);
    add_tensors (list, runner, kind);
  }
  if (workspace > 0)
    add_heading (list, "Workspace", "The scratch memory of the kernel that runs", workspace, whole);
}
