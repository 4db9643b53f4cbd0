#include "widgets.h"

#include "draw/pen.h"

GtkWidget *
fb_label_new (const char *text, const char *css_class)
{
  GtkWidget *label = g_object_new (GTK_TYPE_LABEL, "label", text, "xalign", 0.0, "ellipsize",
                                   PANGO_ELLIPSIZE_END, NULL);
  g_auto (GStrv) names = g_strsplit (css_class ? css_class : "", " ", -1);

  for (char **name = names; *name; name++)
    gtk_widget_add_css_class (label, *name);
  return label;
}

GtkWidget *
fb_paragraph_new (const char *text, const char *css_class)
{
  GtkWidget *label = fb_label_new (text, css_class);

  g_object_set (label, "ellipsize", PANGO_ELLIPSIZE_NONE, "wrap", TRUE, "wrap-mode",
                PANGO_WRAP_WORD_CHAR, NULL);
  return label;
}

GtkWidget *
fb_icon_button_new (const char *icon, const char *tooltip)
{
  GtkWidget *button = g_object_new (GTK_TYPE_BUTTON, "icon-name", icon, "has-frame", FALSE,
                                    "valign", GTK_ALIGN_CENTER, NULL);

  fb_widget_set_label (button, tooltip);
  fb_widget_set_tip (button, tooltip);
  return button;
}

GtkWidget *
fb_command_grid_new (const char *const commands[][2], int count)
{
  GtkWidget *grid = g_object_new (GTK_TYPE_GRID, "column-homogeneous", TRUE, "column-spacing", 6,
                                  "row-spacing", 6, "margin-top", 8, "margin-bottom", 4, NULL);

  for (int i = 0; i < count; i++)
    gtk_grid_attach (GTK_GRID (grid),
                     g_object_new (GTK_TYPE_BUTTON, "label", commands[i][0], "action-name",
                                   commands[i][1], "focus-on-click", FALSE, NULL),
                     i % 2, i / 2, 1, 1);
  return grid;
}

gboolean
fb_style_is_dark (void)
{
  return adw_style_manager_get_dark (adw_style_manager_get_default ());
}

static void
draw_swatch (GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer op)
{
  FbPen pen = { cr, fb_theme_get (fb_style_is_dark ()) };

  fb_pen_fill (&pen, (FbRect){ 0, 0, width, height }, 2.5, fb_theme_op_color (pen.theme, op), 0.85);
}

GtkWidget *
fb_op_swatch_new (const FbOp *op)
{
  GtkWidget *area =
    g_object_new (GTK_TYPE_DRAWING_AREA, "content-width", 8, "content-height", 8, "valign",
                  GTK_ALIGN_CENTER, "accessible-role", GTK_ACCESSIBLE_ROLE_PRESENTATION, NULL);

  gtk_drawing_area_set_draw_func (GTK_DRAWING_AREA (area), draw_swatch, (gpointer)op, NULL);
  return area;
}

void
fb_widget_set_label (GtkWidget *widget, const char *label)
{
  gtk_accessible_update_property (GTK_ACCESSIBLE (widget), GTK_ACCESSIBLE_PROPERTY_LABEL, label,
                                  -1);
  gtk_widget_set_name (widget, label);
}

static gboolean
on_query_tip (GtkWidget *widget, int x, int y, gboolean by_keyboard, GtkTooltip *tooltip)
{
  const char *text = g_object_get_data (G_OBJECT (widget), "tip");

  gtk_tooltip_set_text (tooltip, text);
  return text && *text;
}

void
fb_widget_set_tip (GtkWidget *widget, const char *text)
{
  if (!gtk_widget_get_has_tooltip (widget))
    g_signal_connect (widget, "query-tooltip", G_CALLBACK (on_query_tip), NULL);
  gtk_widget_set_has_tooltip (widget, TRUE);
  g_object_set_data_full (G_OBJECT (widget), "tip", g_strdup (text), g_free);
}

void
fb_widget_set_class (GtkWidget *widget, const char *css_class, gboolean present)
{
  if (present)
    gtk_widget_add_css_class (widget, css_class);
  else
    gtk_widget_remove_css_class (widget, css_class);
}

void
fb_widget_yield_focus (GtkWidget *widget)
{
  GtkRoot *root = gtk_widget_get_root (widget);
  GtkWidget *focus = root ? gtk_root_get_focus (root) : NULL;

  if (focus && gtk_widget_is_ancestor (focus, widget))
    gtk_widget_activate_action (widget, "panels.focus-canvas", NULL);
}

void
fb_box_clear (GtkBox *box)
{
  GtkWidget *child;

  fb_widget_yield_focus (GTK_WIDGET (box));

  while ((child = gtk_widget_get_first_child (GTK_WIDGET (box))))
    gtk_box_remove (box, child);
}
