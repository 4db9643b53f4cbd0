#pragma once

#include <gio/gio.h>

/* The graphs opened or saved lately, kept in the desktop's own list of recent files. */
void fb_recent_add (GFile *file);
/* At most @limit GFiles that still exist, the newest first. */
GPtrArray *fb_recent_list (guint limit);
