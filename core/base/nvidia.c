#include "base/nvidia.h"

#include "base/error.h"

#include <dlfcn.h>
#include <string.h>

static void *
open_globally (const char *path, GError **error)
{
  void *library = dlopen (path, RTLD_LAZY | RTLD_GLOBAL);

  if (!library)
    fb_fail (error, FB_ERROR_DEVICE, "%s", dlerror ());
  return library;
}

static void
open_matching (const char *folder, const char *pattern)
{
  g_autoptr (GDir) dir = g_dir_open (folder, 0, NULL);

  for (const char *name; dir && (name = g_dir_read_name (dir));)
    if (g_pattern_match_simple (pattern, name)) {
      g_autofree char *path = g_build_filename (folder, name, NULL);

      open_globally (path, NULL);
    }
}

/* Without one of the needed parts, cuDNN starts, and aborts when it first wants that part. */
static gboolean
open_cudnn_parts (const char *folder, const char *suffix, GError **error)
{
  /* The others need the first. */
  static const char *const needed[] = { "graph", "ops", "heuristic", "engines_precompiled",
                                        "engines_runtime_compiled" };
  g_autofree char *any = g_strconcat ("libcudnn_*", suffix, NULL);

  for (guint i = 0; i < G_N_ELEMENTS (needed); i++) {
    g_autofree char *path = g_strdup_printf ("%s/libcudnn_%s%s", folder, needed[i], suffix);

    /* The parts are not kept here, so they are left to the system's loader. */
    if (i == 0 && !g_file_test (path, G_FILE_TEST_EXISTS))
      return TRUE;
    if (!open_globally (path, error))
      return FALSE;
  }
  open_matching (folder, any);
  return TRUE;
}

void *
fb_nvidia_open (const char *path, GError **error)
{
  g_autofree char *folder = g_path_get_dirname (path), *name = g_path_get_basename (path);
  const char *suffix = strchr (path, '/') ? strstr (name, ".so.") : NULL;

  if (suffix && g_str_has_prefix (name, "libnvrtc.")) {
    g_autofree char *builtins = g_strconcat ("libnvrtc-builtins", suffix, ".*", NULL);

    open_matching (folder, builtins);
  }
  if (suffix && g_str_has_prefix (name, "libcudnn.") && !open_cudnn_parts (folder, suffix, error))
    return NULL;
  return open_globally (path, error);
}
