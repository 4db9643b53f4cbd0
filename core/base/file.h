#pragma once

#include <glib.h>

/* Replaces the file @path whole or not at all, keeping its permissions and any link to it. A
 * @length of -1 means up to the NUL. The error names the file. */
gboolean fb_file_write (const char *path, const char *contents, gssize length, GError **error);
/* The absolute @path as seen from the absolute @folder, with "../" as needed. It stays absolute if
 * the two share only the root. */
char *fb_path_relative (const char *path, const char *folder);
/* @path made absolute and, if it exists, free of links, so that ".." from it means the same to the
 * system as on paper. */
char *fb_path_resolve (const char *path);
/* Whether both exist and are one file, under whatever names. */
gboolean fb_file_is_same (const char *a, const char *b);
