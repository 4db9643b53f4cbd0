/* Ways to keep long work from stalling the window. */
#pragma once

#include <glib.h>

typedef void (*FbJobFunc) (gpointer job);

/* Calls @work on a thread, and then @done from the main loop, which may free @job. The application
 * does not end before that. */
void fb_in_background (FbJobFunc work, FbJobFunc done, gpointer job);
/* The same, but work that is not @slow is done at once, and need not wait behind a frame. */
void fb_in_background_if (gboolean slow, FbJobFunc work, FbJobFunc done, gpointer job);

/* Takes @array, and frees it a part at a time, between events. This is for JSON that other objects
 * may share, whose reference counts are not safe on another thread. */
void fb_free_gradually (GPtrArray *array);
