/* Notices when another program has written a file. */
#pragma once

#include <gio/gio.h>

typedef struct _FbWatch FbWatch;

/* Calls @changed once the file has come to rest, if it is no longer as it is now. */
FbWatch *fb_watch_new (GFile *file, void (*changed) (gpointer data), gpointer data);
void fb_watch_free (FbWatch *watch);
