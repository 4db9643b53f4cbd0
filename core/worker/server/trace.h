/* Finds the node that made a NaN. */
#pragma once

#include "worker/server/scheduler.h"

/* As fb_handle_trace_nan. */
char *fb_trace_nan (const FbAsker *asker, const char *wire, gint64 *position, GError **error);
