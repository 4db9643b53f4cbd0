#pragma once

#include <glib.h>

/* Holds @mutex until the end of the scope. */
#define FB_LOCK(mutex) g_autoptr (GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new (mutex)
