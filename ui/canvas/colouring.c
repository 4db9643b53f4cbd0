#include "canvas/colouring.h"

#include "run/analysis.h"
#include "viewer/parts.h"

#include <math.h>

/* style.css has the same scale for the legend. */
#define LOW 0xf9e58a
#define MIDDLE 0xf5902c
#define HIGH 0xc81e2b
#define OFF_SCALE 0xc026d3

static FbColor
find_color (double place)
{
  return place < 0.5 ? fb_color_mix (LOW, MIDDLE, 2 * place)
                     : fb_color_mix (MIDDLE, HIGH, 2 * place - 1);
}

static void
draw_tag (FbPen *pen, FbRect rect, const char *text, FbColor color, gboolean dark, double zoom)
{
  double size = fmax (11, 10 / zoom), width = fb_text_estimate (text, 1.1 * size) + size;
  FbRect tag = { rect.x + (rect.width - width) / 2, rect.y + rect.height - 4, width, 1.6 * size };
  FbTextStyle style = { size, dark ? 0xffffff : 0x241f31, TRUE, PANGO_ALIGN_CENTER };

  fb_pen_stroke (pen, fb_rect_grow (rect, 2), FB_FIGURE_RADIUS + 2, color, 3);
  fb_pen_fill (pen, tag, tag.height / 2, color, 1);
  fb_pen_text (pen, text, style, tag);
}

static void
draw_tint (FbPen *pen, const FbTints *tints, FbRect rect, double value, double zoom)
{
  double place = isinf (value) ? 1 : fb_tints_place (tints, value);
  FbColor color = isinf (value) ? OFF_SCALE : find_color (place);
  gboolean distant = fb_detail_for_zoom (zoom) == FB_DETAIL_BLOCKS;

  fb_pen_fill (pen, rect, FB_FIGURE_RADIUS, color, distant ? 1 : 0.25);
  if (distant)
    return;

  g_autofree char *text = fb_tints_format (tints, value);
  draw_tag (pen, rect, text, color, place > 0.7, zoom);
}

/* An instance says so in its own status. */
static void
draw_first_bad (FbRunner *runner, const FbPainter *painter, double zoom)
{
  const char *path = fb_json_get_string (fb_runner_get_health (runner)->answer, "first_bad", NULL);
  const FbNode *node = path ? fb_document_find (fb_runner_get_document (runner), path) : NULL;
  const FbFigure *figure = node && !node->block ? fb_scene_lookup (painter->scene, node) : NULL;

  if (figure)
    draw_tag (painter->pen, figure->rect, "NaN or inf begins here", OFF_SCALE, TRUE, zoom);
}

void
fb_colouring_draw (FbRunner *runner, const FbPainter *painter, double zoom)
{
  const FbTints *tints = fb_runner_get_tints (runner);
  FbPen *pen = painter->pen;

  if (!tints || tints->excuse) {
    draw_first_bad (runner, painter, zoom);
    return;
  }
  FB_EACH (FbFigure, figure, painter->visible) {
    const double *value = g_hash_table_lookup (tints->values, figure->node->id);

    if (value)
      draw_tint (pen, tints, figure->rect, *value, zoom);
    else if (!figure->selected)
      fb_pen_fill (pen, figure->rect, FB_FIGURE_RADIUS, pen->theme->canvas, 0.5);
  }
}

static void
add_end (GtkWidget *row, const FbTints *tints, double value)
{
  g_autofree char *text = fb_tints_format (tints, value);

  gtk_label_set_ellipsize (GTK_LABEL (fb_box_add (row, fb_label_new (text, "numeric"))),
                           PANGO_ELLIPSIZE_NONE);
}

static void
update_legend (FbRunner *runner, GtkWidget *legend)
{
  const FbTints *tints = fb_runner_get_tints (runner);
  GtkWidget *row = gtk_widget_get_first_child (legend);

  gtk_widget_set_visible (legend, tints != NULL);
  fb_box_clear (GTK_BOX (row));
  if (!tints)
    return;
  fb_box_add (row, fb_label_new (tints->title, "heading"));
  if (tints->excuse) {
    fb_box_add (row, fb_label_new (tints->excuse, "dim-label"));
  } else if (isfinite (tints->high)) {
    add_end (row, tints, tints->low);
    fb_box_add (row,
                g_object_new (GTK_TYPE_BOX, "css-name", "ramp", "valign", GTK_ALIGN_CENTER, NULL));
    add_end (row, tints, tints->high);
  }
}

GtkWidget *
fb_legend_new (FbRunner *runner)
{
  GtkWidget *legend =
    g_object_new (GTK_TYPE_BOX, "name", "legend", "spacing", 4, "halign", GTK_ALIGN_CENTER,
                  "valign", GTK_ALIGN_END, "visible", FALSE, NULL);
  GtkWidget *close = fb_icon_button_new ("window-close-symbolic", "Stop Colouring");

  gtk_widget_add_css_class (legend, "floating");
  gtk_widget_add_css_class (legend, "legend");
  gtk_widget_set_focus_on_click (close, FALSE);
  gtk_actionable_set_detailed_action_name (GTK_ACTIONABLE (close), "run.colour::none");
  fb_box_add (legend, fb_row_new (8));
  fb_box_add (legend, close);
  g_signal_connect_object (runner, "analysed", G_CALLBACK (update_legend), legend, 0);
  return legend;
}
