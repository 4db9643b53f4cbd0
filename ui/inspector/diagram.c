#include "draw/diagram.h"

#include "inspector/sheets.h"
#include "widgets.h"

static void
draw (GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer data)
{
  const FbSubject *subject = g_object_get_data (G_OBJECT (area), "subject");
  g_autofree char *font = NULL;
  g_autoptr (FbPen) pen = NULL;

  g_object_get (gtk_widget_get_settings (GTK_WIDGET (area)), "gtk-font-name", &font, NULL);
  pen = fb_pen_new (fb_theme_get (fb_style_is_dark ()), font);
  pen->cr = cr;
  fb_diagram_draw (fb_subject_graph (subject), subject->node, pen, width);
}

static void
resize (GtkDrawingArea *area)
{
  const FbSubject *subject = g_object_get_data (G_OBJECT (area), "subject");
  int height = subject->node->removed ? 0 : fb_diagram_height (subject->node);

  gtk_drawing_area_set_content_height (area, height);
  gtk_widget_set_visible (GTK_WIDGET (area), height > 0);
  gtk_widget_queue_draw (GTK_WIDGET (area));
}

GtkWidget *
fb_diagram_new (FbDocument *document, FbNode *node)
{
  GtkWidget *area = g_object_new (GTK_TYPE_DRAWING_AREA, "accessible-role", GTK_ACCESSIBLE_ROLE_IMG,
                                  "margin-top", 6, NULL);

  fb_widget_set_label (area, "Diagram of the cells that are read");
  g_object_set_data_full (G_OBJECT (area), "subject",
                          g_memdup2 (&(FbSubject){ document, node }, sizeof (FbSubject)), g_free);
  gtk_drawing_area_set_draw_func (GTK_DRAWING_AREA (area), draw, NULL, NULL);
  g_signal_connect_object (document, "changed", G_CALLBACK (resize), area, G_CONNECT_SWAPPED);
  resize (GTK_DRAWING_AREA (area));
  return area;
}
