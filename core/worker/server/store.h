/* The files that clients on other hosts have sent, in the worker's cache folder, each named by the
 * digest of its contents. Several workers may share the folder. */
#pragma once

#include <json-glib/json-glib.h>

/* How many of the file's @size bytes are here; all only once they match its name. Else -1. */
gint64 fb_store_offer (const char *name, gint64 size, GError **error);
gboolean fb_store_write (const char *name, gint64 offset, GBytes *chunk, GError **error);
/* The path to open for @written: its copy if @files, which may be NULL, lists it, or else itself.
 */
char *fb_store_resolve (JsonObject *files, const char *written, GError **error);
