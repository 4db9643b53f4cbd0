/* Asking for a file. */
#pragma once

#include <gtk/gtk.h>

typedef struct {
  const char *title;
  const char *name;            /* to suggest for saving; NULL asks for a file to open */
  const char *kind;            /* the name of a filter, or NULL */
  const char *const *patterns; /* the filter's, ending in NULL */
} FbFileQuestion;

/* The window that has the focus, or had it last. */
GtkWindow *fb_active_window (void);

/* Opens over @owner's window if it is a widget, and else over the active one, in the folder of
 * that window's graph. Calls back only if a file is chosen while @owner, a
 * GObject, lives. */
void fb_choose_file (FbFileQuestion question, void (*chosen) (gpointer owner, const char *path),
                     gpointer owner);
