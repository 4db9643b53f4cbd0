/* Finds NVIDIA's libraries where people have them. Nothing here loads one. */
#pragma once

#include <glib.h>

typedef struct {
  char *path;
  const char *origin; /* what led to it: "CUDNN_ROOT", "the system" and so on */
  int version;        /* as 91900 for 9.19.0, or 0 if the files around it do not tell */
} FbLibrary;

FbLibrary *fb_library_new (const char *path, const char *origin);
void fb_library_free (FbLibrary *library);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbLibrary, fb_library_free)

/* Every copy of the file @name, such as "libcudnn.so.9", each once and the best first: those that
 * the environment names or that were installed with the library @near, which may be NULL, and then
 * the others from the newest on. The array frees its FbLibrary items. */
GPtrArray *fb_library_search (const char *name, const char *near);
