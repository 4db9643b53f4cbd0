#pragma once

#include <gtk/gtk.h>

/* Takes @list. The current choice has a check mark, and typing the start of another goes to it. */
GtkWidget *fb_drop_down_new (GtkStringList *list);
