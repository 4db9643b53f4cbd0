#include "quantize/outcome.h"

#include "base/text.h"
#include "quantize/choice-plot.h"
#include "viewer/details.h"
#include "viewer/parts.h"

#include <string.h>

#define MOST_ROWS 120
#define INDENT 14
/* Two timings of one graph differ by this share. */
#define NOISE 0.02

static double
get_side (JsonObject *object, const char *key, const char *side)
{
  return fb_json_get_real (fb_json_get_object (object, key), side, 0);
}

/* What emulation does to a time is neither gain nor loss, and no change of it is shown. */
static double
find_time_noise (JsonObject *report)
{
  return g_str_equal (fb_json_get_string (report, "goal", ""), "time_us") ? NOISE : INFINITY;
}

/* Takes @figure and @detail, which may be NULL. Returns the row that holds the title. */
static GtkWidget *
add_card (GtkWidget *box, const char *title, char *figure, char *detail)
{
  GtkWidget *card = fb_box_add (box, fb_column_new (0)), *head = fb_box_add (card, fb_row_new (6));
  g_autofree char *name = g_strconcat (title, " now", NULL);

  gtk_widget_add_css_class (card, "result-card");
  gtk_widget_set_hexpand (fb_box_add (head, fb_label_new (title, "dim-label")), TRUE);
  gtk_widget_set_name (fb_box_add (card, fb_label_new (figure ? figure : "–", "title-3 numeric")),
                       name);
  fb_box_add (card, fb_label_new (detail ? detail : "", "caption dim-label numeric"));
  g_free (figure);
  g_free (detail);
  return head;
}

static void
add_cost (GtkWidget *box, const char *title, char *(*format) (double), double before, double now,
          double noise)
{
  g_autofree char *old = format (before);
  GtkWidget *head = now > 0 ? add_card (box, title, format (now), g_strconcat ("from ", old, NULL))
                            : add_card (box, title, NULL, NULL);

  if (now > 0 && fabs (now / before - 1) > noise)
    fb_change_show (fb_box_add (head, fb_label_new (NULL, "numeric")), now, before, noise);
}

static void
add_error (GtkWidget *box, JsonObject *outputs)
{
  const char *worst = NULL;
  double most = -1;

  FB_JSON_EACH_MEMBER (id, output, outputs)
    if (fb_json_get_real (fb_json_as_object (output), "rel_l2", 0) > most) {
      most = fb_json_get_real (fb_json_as_object (output), "rel_l2", 0);
      worst = id;
    }
  add_card (box, "Error", worst ? fb_format_error (most) : NULL,
            worst ? g_strconcat ("relative L2 of ", worst, NULL) : NULL);
}

void
fb_outcome_show_totals (GtkWidget *box, JsonObject *report, double weight_bytes)
{
  double saved = 0;

  FB_JSON_EACH_OBJECT (product, fb_json_get_array (report, "products"))
    saved += get_side (product, "weight_bytes", "a") - get_side (product, "weight_bytes", "b");
  fb_box_clear (GTK_BOX (box));
  add_cost (box, "Time", fb_format_time, get_side (report, "time_us", "a"),
            get_side (report, "time_us", "b"), find_time_noise (report));
  add_cost (box, "Memory", fb_format_bytes, get_side (report, "memory", "a"),
            get_side (report, "memory", "b"), 0);
  fb_widget_set_tip (gtk_widget_get_last_child (box),
                     "Of the whole run, which still loads the wide weights to quantise them");
  add_cost (box, "Weights", fb_format_bytes, weight_bytes, report ? weight_bytes - saved : 0, 0);
  fb_widget_set_tip (gtk_widget_get_last_child (box), "What the products read, with the scales");
  add_error (box, fb_json_get_object (report, "outputs"));
}

/* Takes @text. */
static GtkWidget *
add_cell (GtkWidget *grid, int column, int row, char *text, const char *classes)
{
  GtkWidget *label = fb_label_new (text, classes);

  if (column > 0)
    g_object_set (label, "xalign", 1.0, "ellipsize", PANGO_ELLIPSIZE_NONE, NULL);
  gtk_widget_set_hexpand (label, column == 0);
  gtk_grid_attach (GTK_GRID (grid), label, column, row, 1, 1);
  g_free (text);
  return label;
}

static void
add_pair (GtkWidget *grid, int column, int row, JsonObject *block, const char *key,
          char *(*format) (double), double noise)
{
  double before = get_side (block, key, "a"), now = get_side (block, key, "b");

  if (now <= 0)
    return;
  add_cell (grid, column, row, format (now), "numeric");
  if (fb_json_get_int (block, "quantized", 0) > 0 && before > 0 && fabs (now / before - 1) > noise)
    fb_change_show (add_cell (grid, column + 1, row, NULL, "numeric"), now, before, noise);
}

/* The last step of a path; a repeat goes by its id. */
static char *
shorten (const char *path)
{
  g_autofree char *plain =
    g_strndup (path, strlen (path) - (g_str_has_suffix (path, "/*") ? 2 : 0));
  const char *slash = strrchr (plain, '/');

  return g_strdup (slash ? slash + 1 : plain);
}

static void
add_block (GtkWidget *grid, int row, const char *path, JsonObject *block, double time_noise)
{
  int count = (int)fb_json_get_int (block, "quantized", 0);
  GtkWidget *name = add_cell (grid, 0, row, shorten (path), NULL);

  gtk_grid_attach (GTK_GRID (grid), gtk_separator_new (GTK_ORIENTATION_HORIZONTAL), 0, row - 1, 7,
                   1);
  gtk_widget_set_margin_start (name, INDENT * (int)fb_json_get_int (block, "depth", 0));
  fb_widget_set_tip (name, path);
  add_cell (grid, 1, row,
            g_strdup_printf ("%d of %d", count, (int)fb_json_get_int (block, "products", 0)),
            count > 0 ? "numeric" : "numeric dim-label");
  add_pair (grid, 2, row, block, "time_us", fb_format_time, time_noise);
  add_pair (grid, 4, row, block, "weight_bytes", fb_format_bytes, 0);
  if (fb_json_get (block, "rel_l2"))
    add_cell (grid, 6, row, fb_format_error (fb_json_get_real (block, "rel_l2", 0)), "numeric");
}

void
fb_outcome_show_blocks (GtkWidget *box, JsonObject *report)
{
  static const char *const titles[] = { "Block", "Quantised", "Time", "", "Weights", "", "Error" };
  JsonObject *blocks = fb_json_get_object (report, "blocks");
  int row = 0;

  fb_box_clear (GTK_BOX (box));
  if (!blocks)
    return;

  GtkWidget *grid =
    fb_box_add (box, g_object_new (GTK_TYPE_GRID, "column-spacing", 16, "row-spacing", 2, NULL));
  for (int column = 0; column < (int)G_N_ELEMENTS (titles); column++)
    add_cell (grid, column, 0, g_strdup (titles[column]), "caption-heading dim-label");
  fb_widget_set_tip (gtk_grid_get_child_at (GTK_GRID (grid), 6, 0),
                     "The largest relative L2 of a node in it, with what it gets from before");
  FB_JSON_EACH_MEMBER (path, block, blocks)
    if (++row <= MOST_ROWS)
      add_block (grid, 2 * row, path, fb_json_as_object (block), find_time_noise (report));
  if (row > MOST_ROWS)
    add_cell (grid, 0, 2 * MOST_ROWS + 1, g_strdup_printf ("and %d more", row - MOST_ROWS),
              "dim-label");
}
