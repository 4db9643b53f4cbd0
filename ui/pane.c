#include "pane.h"

/* It gives way no further than to this share. */
#define FAIR_SHARE 0.27
#define ENLARGED_SHARE 0.55
#define HANDLE 1

typedef struct {
  GtkPaned *paned;
  GtkOrientation orientation;
  int size, least, spare;
  int room;     /* of the GtkPaned, when it last changed */
  double share; /* of that, in place of @size, while it is enlarged; else 0 */
  gboolean moving;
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

static int
size_within (const Pane *pane, int room)
{
  if (pane->share > 0)
    return MAX (pane->least, (int)(room * pane->share));
  return MAX (pane->least, MIN (pane->size, MAX (room - pane->spare, room * FAIR_SHARE)));
}

static gboolean
place (GtkWidget *panel, GdkFrameClock *clock, gpointer data)
{
  Pane *pane = pane_of (panel);

  if (gtk_widget_get_mapped (panel) && gtk_widget_get_size (panel, pane->orientation) == 0)
    return G_SOURCE_CONTINUE;
  pane->room = gtk_widget_get_size (GTK_WIDGET (pane->paned), pane->orientation);
  pane->moving = TRUE;
  g_object_set (panel, request_property (pane), pane->least, NULL);
  gtk_paned_set_position (pane->paned, pane->room - size_within (pane, pane->room) - HANDLE);
  pane->moving = FALSE;
  return G_SOURCE_REMOVE;
}

/* How large the window will be is not yet certain, so the panel asks for its size for one frame. */
static void
on_shown (GtkWidget *panel)
{
  Pane *pane = pane_of (panel);
  int window[2];

  gtk_window_get_default_size (GTK_WINDOW (gtk_widget_get_root (panel)), &window[0], &window[1]);
  pane->room = 0;
  gtk_paned_set_position (pane->paned, -1);
  g_object_set (panel, request_property (pane), size_within (pane, window[pane->orientation]),
                NULL);
  gtk_widget_add_tick_callback (panel, place, NULL, NULL);
}

static void
on_moved (GtkWidget *panel)
{
  Pane *pane = pane_of (panel);

  if (pane->moving || !pane->room || !gtk_widget_get_mapped (panel))
    return;

  int size = pane->room - gtk_paned_get_position (pane->paned) - HANDLE;
  if (pane->room != gtk_widget_get_size (GTK_WIDGET (pane->paned), pane->orientation))
    gtk_widget_add_tick_callback (panel, place, NULL, NULL);
  else if (pane->share > 0)
    pane->share = (double)size / pane->room;
  else
    pane->size = size;
}

void
fb_pane_set_size (GtkWidget *panel, int size, int spare)
{
  GtkWidget *paned = gtk_widget_get_parent (panel);
  Pane *pane = g_new (Pane, 1);

  *pane = (Pane){ GTK_PANED (paned), gtk_orientable_get_orientation (GTK_ORIENTABLE (paned)), size,
                  .spare = spare };
  g_object_get (panel, request_property (pane), &pane->least, NULL);
  g_object_set_data_full (G_OBJECT (panel), "pane", pane, g_free);
  g_signal_connect (panel, "map", G_CALLBACK (on_shown), NULL);
  g_signal_connect_object (paned, "notify::position", G_CALLBACK (on_moved), panel,
                           G_CONNECT_SWAPPED);
}

void
fb_pane_set_enlarged (GtkWidget *panel, gboolean enlarged)
{
  pane_of (panel)->share = enlarged ? ENLARGED_SHARE : 0;
  gtk_widget_add_tick_callback (panel, place, NULL, NULL);
}

int
fb_pane_get_size (GtkWidget *panel)
{
  return pane_of (panel)->size;
}
