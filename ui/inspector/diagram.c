#include "draw/diagram.h"

#include "inspector/sheets.h"
#include "widgets.h"

typedef struct {
  FbSubject subject;
  cairo_surface_t *picture; /* the last that could be drawn, or NULL */
} Diagram;

static void
free_diagram (gpointer data)
{
  cairo_surface_destroy (((Diagram *)data)->picture);
  g_free (data);
}

static int
height_of (const Diagram *diagram)
{
  return diagram->subject.node->removed ? 0 : fb_diagram_height (diagram->subject.node);
}

static void
record (Diagram *diagram, GtkWidget *area, int width)
{
  g_autofree char *font = NULL;
  g_autoptr (FbPen) pen = NULL;

  cairo_surface_destroy (diagram->picture);
  diagram->picture = cairo_recording_surface_create (CAIRO_CONTENT_COLOR_ALPHA, NULL);
  g_object_get (gtk_widget_get_settings (area), "gtk-font-name", &font, NULL);
  pen = fb_pen_new (fb_theme_get (fb_style_is_dark ()), font);
  pen->cr = cairo_create (diagram->picture);
  fb_diagram_draw (fb_subject_graph (&diagram->subject), diagram->subject.node, pen, width);
  g_clear_pointer (&pen->cr, cairo_destroy);
}

/* While a value is half typed, the last picture stays, dimmed, so that the fields do not jump. */
static void
draw (GtkDrawingArea *area, cairo_t *cr, int width, int height, gpointer data)
{
  Diagram *diagram = data;
  gboolean current = height_of (diagram) > 0;

  if (current)
    record (diagram, GTK_WIDGET (area), width);
  if (diagram->picture) {
    cairo_set_source_surface (cr, diagram->picture, 0, 0);
    cairo_paint_with_alpha (cr, current ? 1 : 0.3);
  }
}

static void
resize (GtkDrawingArea *area)
{
  int height = height_of (g_object_get_data (G_OBJECT (area), "diagram"));

  if (height > 0) {
    gtk_drawing_area_set_content_height (area, height);
    gtk_widget_show (GTK_WIDGET (area));
  }
  gtk_widget_queue_draw (GTK_WIDGET (area));
}

GtkWidget *
fb_diagram_new (FbDocument *document, FbNode *node)
{
  GtkWidget *area = g_object_new (GTK_TYPE_DRAWING_AREA, "accessible-role", GTK_ACCESSIBLE_ROLE_IMG,
                                  "visible", FALSE, NULL);
  Diagram *diagram = g_memdup2 (&(Diagram){ { document, node } }, sizeof (Diagram));

  fb_widget_set_label (area, "Diagram of the cells that are read");
  g_object_set_data_full (G_OBJECT (area), "diagram", diagram, free_diagram);
  gtk_drawing_area_set_draw_func (GTK_DRAWING_AREA (area), draw, diagram, NULL);
  g_signal_connect_object (document, "changed", G_CALLBACK (resize), area, G_CONNECT_SWAPPED);
  resize (GTK_DRAWING_AREA (area));
  return area;
}
