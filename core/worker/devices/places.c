#include "worker/devices/places.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

#define WORKER "fuseboard-worker"

/* That of the program, or of the library that Python has loaded. A program's map has no name. */
static char *
own_folder (void)
{
  struct link_map *map = NULL;
  Dl_info info;

  if (dladdr1 ((void *)own_folder, &info, (void **)&map, RTLD_DL_LINKMAP) && *map->l_name)
    return g_path_get_dirname (map->l_name);

  g_autofree char *program = g_file_read_link ("/proc/self/exe", NULL);
  return program ? g_path_get_dirname (program) : g_get_current_dir ();
}

static char *
existing (const char *folder, const char *name)
{
  if (!folder)
    return NULL;
  g_autofree char *path = g_canonicalize_filename (name, folder);
  return g_file_test (path, G_FILE_TEST_IS_REGULAR) ? g_steal_pointer (&path) : NULL;
}

char *
fb_place_build (void)
{
  static const char *const program_folders[] = { "/app", "/ui", "/tests", NULL };
  g_autofree char *folder = own_folder ();

  /* Tests and Python's library lie one folder deeper than the programs. */
  for (int depth = 0; depth < 2; depth++) {
    char *last = strrchr (folder, '/');
    if (!last || last == folder)
      break;
    gboolean found = g_strv_contains (program_folders, last);
    *last = '\0';
    if (found)
      return g_steal_pointer (&folder);
  }
  return NULL;
}

static char *
find_part (const char *installed, const char *built)
{
  g_autofree char *folder = own_folder ();
  g_autofree char *build = fb_place_build ();
  return build ? existing (build, built) : existing (folder, installed);
}

char *
fb_place_own_worker (void)
{
  return find_part (WORKER, "app/" WORKER);
}

char *
fb_place_worker (void)
{
  const char *chosen = g_getenv ("FUSEBOARD_WORKER");
  return chosen && *chosen ? g_strdup (chosen) : fb_place_own_worker ();
}

static char *
find_library (const char *name, const char *built_in)
{
  g_autofree char *installed = g_build_filename (g_path_is_absolute (FB_LIBDIR) ? "/" : "..",
                                                 FB_LIBDIR, "fuseboard", name, NULL);
  g_autofree char *built = g_build_filename (built_in, name, NULL);

  return find_part (installed, built);
}

char *
fb_place_gpu_module (void)
{
  return find_library ("libfuseboard-gpu.so", "core/gpu");
}

char *
fb_place_no_driver (void)
{
  return find_library ("libfuseboard-no-driver.so", "core/worker");
}

char *
fb_place_own_libraries (void)
{
  return g_build_filename (g_get_user_data_dir (), "fuseboard", "libraries", NULL);
}
