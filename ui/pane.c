#include "pane.h"

typedef struct {
  GtkPaned *paned;
  GtkOrientation orientation;
  int size, least;
} Pane;

static Pane *
pane_of (GtkWidget *panel)
{
  return g_object_get_data (G_OBJECT (panel), "pane");
}

static const char *
request_property (const Pane *pane)
{
  return pane->orientation == GTK_ORIENTATION_VERTICAL ? "height-request" : "width-request";
}

static gboolean
let_go (GtkWidget *panel, GdkFrameClock *clock, gpointer data)
{
  Pane *pane = pane_of (panel);

  if (gtk_widget_get_mapped (panel) && gtk_widget_get_size (panel, pane->orientation) == 0)
    return G_SOURCE_CONTINUE;
  gtk_paned_set_position (pane->paned, gtk_paned_get_position (pane->paned));
  g_object_set (panel, request_property (pane), pane->least, NULL);
  return G_SOURCE_REMOVE;
}

/* How large the window will be is not yet known, so the panel asks for its size for one frame. */
static void
on_shown (GtkWidget *panel)
{
  Pane *pane = pane_of (panel);

  gtk_paned_set_position (pane->paned, -1);
  g_object_set (panel, request_property (pane), MAX (pane->size, pane->least), NULL);
  gtk_widget_add_tick_callback (panel, let_go, NULL, NULL);
}

static void
on_moved (GtkWidget *panel)
{
  Pane *pane = pane_of (panel);

  /* The handle is one pixel. */
  if (gtk_widget_get_mapped (panel) && gtk_widget_get_size (panel, pane->orientation) > 0)
    pane->size = gtk_widget_get_size (GTK_WIDGET (pane->paned), pane->orientation)
                 - gtk_paned_get_position (pane->paned) - 1;
}

void
fb_pane_set_size (GtkWidget *panel, int size)
{
  GtkWidget *paned = gtk_widget_get_parent (panel);
  Pane *pane = g_new (Pane, 1);

  *pane =
    (Pane){ GTK_PANED (paned), gtk_orientable_get_orientation (GTK_ORIENTABLE (paned)), size };
  g_object_get (panel, request_property (pane), &pane->least, NULL);
  g_object_set_data_full (G_OBJECT (panel), "pane", pane, g_free);
  g_signal_connect (panel, "map", G_CALLBACK (on_shown), NULL);
  g_signal_connect_object (paned, "notify::position", G_CALLBACK (on_moved), panel,
                           G_CONNECT_SWAPPED);
}

int
fb_pane_get_size (GtkWidget *panel)
{
  return pane_of (panel)->size;
}
