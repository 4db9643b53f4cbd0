/* What a tensor file lists, it loads with that type or refuses. */
#include "base/each.h"
#include "fuzz.h"
#include "tensor/file.h"

#include <sys/mman.h>
#include <unistd.h>

#define MOST_ELEMENTS_LOADED 65536

static void
load (const char *path, const FbTensorEntry *entry)
{
  g_autoptr (GError) error = NULL;
  FbType type;

  if (!fb_tensor_file_type (path, entry->key, &type, NULL)
      || fb_type_count (&type) > MOST_ELEMENTS_LOADED)
    return;
  g_autoptr (FbTensor) tensor = fb_tensor_file_load (path, entry->key, &error);
  g_assert_true (!tensor != !error);
  if (!tensor)
    return;
  g_assert_true (tensor->type.dtype == type.dtype && fb_type_same_shape (&tensor->type, &type));
  fb_tensor_get (tensor, 0);
  fb_tensor_get (tensor, fb_type_count (&type) - 1);
}

int
LLVMFuzzerTestOneInput (const guint8 *data, size_t size)
{
  int fd = memfd_create ("tensor", MFD_CLOEXEC);
  g_autofree char *path = g_strdup_printf ("/proc/self/fd/%d", fd);
  g_autoptr (GError) error = NULL;

  g_assert_cmpint (write (fd, data, size), ==, size);
  g_autoptr (GPtrArray) entries = fb_tensor_file_list (path, &error);
  g_assert_true (!entries != !error);
  if (entries)
    FB_EACH (FbTensorEntry, entry, entries)
      load (path, entry);
  close (fd);
  return 0;
}
