#pragma once

#include <gtk/gtk.h>

/* Calls @function once, when pending input has been handled. An ordinary idle yields to drawing,
 * and so never runs while a spinner turns on a renderer that is slower than the screen. */
static inline guint
fb_idle_once (GSourceOnceFunc function, gpointer data)
{
  guint id = g_idle_add_once (function, data);

  g_source_set_priority (g_main_context_find_source_by_id (NULL, id), GDK_PRIORITY_REDRAW);
  return id;
}
