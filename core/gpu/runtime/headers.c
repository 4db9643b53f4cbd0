#include "gpu/runtime/headers.h"

#include "gpu/kernel-resources.h"

#define RESOURCE_ROOT "/fuseboard/"

static void
collect (FbHeaders *headers, const char *folder)
{
  GResource *resource = fb_kernels_get_resource ();
  g_auto (GStrv) children = g_resource_enumerate_children (resource, folder, 0, NULL);

  for (char **child = children; *child; child++) {
    g_autofree char *path = g_strconcat (folder, *child, NULL);
    g_autoptr (GBytes) text = g_resource_lookup_data (resource, path, 0, NULL);

    if (!text) {
      collect (headers, path);
      continue;
    }
    g_ptr_array_add (headers->names, g_strdup (path + strlen (RESOURCE_ROOT)));
    /* Uncompressed resources point into the program, and end in a NUL. */
    g_ptr_array_add (headers->texts, (gpointer)g_bytes_get_data (text, NULL));
  }
}

FbHeaders
fb_headers_list (void)
{
  FbHeaders headers = { g_ptr_array_new_with_free_func (g_free), g_ptr_array_new () };

  collect (&headers, RESOURCE_ROOT);
  return headers;
}

void
fb_headers_clear (FbHeaders *headers)
{
  g_ptr_array_unref (headers->names);
  g_ptr_array_unref (headers->texts);
}
