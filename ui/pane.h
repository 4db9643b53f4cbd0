/* The size of a panel that is the end child of a GtkPaned, which itself only knows a position from
 * the start. */
#pragma once

#include <gtk/gtk.h>

/* Call once, before it shows. @panel has this size until the user drags it, but in a small window
 * it gives way, to leave @spare pixels for the rest. */
void fb_pane_set_size (GtkWidget *panel, int size, int spare);
/* Gives it most of the room for a while. Its size stays what it was. */
void fb_pane_set_enlarged (GtkWidget *panel, gboolean enlarged);
int fb_pane_get_size (GtkWidget *panel);
