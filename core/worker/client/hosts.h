/* The hosts that the user has saved for the device menu. They lie in the user's configuration and
 * never in a graph, since each names a command to run. */
#pragma once

#include <glib.h>

typedef struct {
  char *name;
  char *via; /* for fb_client_new: "ssh gpubox" */
} FbHost;

/* An array of FbHost that frees its items; empty if none was ever saved. */
GPtrArray *fb_hosts_load (GError **error);
/* Replaces a host of the same name. Fails if @via is no command line. */
gboolean fb_hosts_add (const char *name, const char *via, GError **error);
gboolean fb_hosts_remove (const char *name, GError **error);
