/* A stand-in learns what to be from the numbers in the file LIBRARY.numbers beside it. */
#pragma once

#include <dlfcn.h>
#include <glib.h>

/* The one at @index, or 0 past the last. */
static inline int
number (guint index)
{
  g_autofree char *text = NULL;
  Dl_info self = { 0 };

  dladdr (number, &self);

  g_autofree char *path = g_strconcat (self.dli_fname, ".numbers", NULL);
  g_auto (GStrv) words =
    g_strsplit (g_file_get_contents (path, &text, NULL, NULL) ? text : "", " ", -1);
  return index < g_strv_length (words) ? (int)g_ascii_strtoll (words[index], NULL, 10) : 0;
}

/* Defines a function that takes any arguments and gives @status. */
#define GIVES(status, name)                                                                        \
  int name (void) { return status; }
