/* Notices when another program has written a file. */
#pragma once

#include <gio/gio.h>

typedef struct _FbWatch FbWatch;

/* Notes how the file is now, on any thread. Once started, it calls @changed from the main loop
 * whenever the file has come to rest and is no longer so. */
FbWatch *fb_watch_new (GFile *file, void (*changed) (gpointer data), gpointer data);
void fb_watch_start (FbWatch *watch);
void fb_watch_free (FbWatch *watch);
