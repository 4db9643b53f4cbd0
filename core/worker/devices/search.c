#include "worker/devices/search.h"

#include "worker/devices/places.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

/* Where libraries lie below a prefix: in toolkits, distributions, conda and pip. */
#define BELOW_PREFIX                                                                               \
  "{,/lib64,/lib,/lib/*-linux-gnu,/targets/*/lib,/lib/python3*/{site,dist}-packages/nvidia/*/lib}"

typedef struct {
  const char *name;
  GPtrArray *found;
  GHashTable *seen;
} Search;

FbLibrary *
fb_library_new (const char *path, const char *origin)
{
  FbLibrary library = { g_canonicalize_filename (path, NULL), origin };

  return g_memdup2 (&library, sizeof library);
}

void
fb_library_free (FbLibrary *library)
{
  g_free (library->path);
  g_free (library);
}

static int
number_after (const char *text, const char *label)
{
  const char *at = strstr (text, label);
  return at ? (int)g_ascii_strtoll (at + strlen (label), NULL, 10) : 0;
}

static int
version_in_name (const char *path)
{
  const char *at = g_strrstr (path, ".so.");
  g_auto (GStrv) parts = g_strsplit (at ? at + strlen (".so.") : "", ".", 3);
  int version = 0;

  if (g_strv_length (parts) < 2)
    return 0;
  for (int i = 0, scale = 10000; parts[i]; i++, scale /= 100)
    version += scale * (int)MIN (g_ascii_strtoull (parts[i], NULL, 10), 99);
  return version;
}

/* Most packages link the short name to one with the whole version. Wheels have no links, but
 * cuDNN's has its header beside it. */
static int
guess_version (const char *real_path)
{
  int version = version_in_name (real_path);
  g_autofree char *folder = g_path_get_dirname (real_path);
  g_autofree char *header = g_build_filename (folder, "../include/cudnn_version.h", NULL);
  g_autofree char *text = NULL;

  if (version || !strstr (real_path, "/libcudnn.")
      || !g_file_get_contents (header, &text, NULL, NULL))
    return version;
  return number_after (text, "#define CUDNN_MAJOR") * 10000
         + number_after (text, "#define CUDNN_MINOR") * 100
         + number_after (text, "#define CUDNN_PATCHLEVEL");
}

/* @folder is taken literally, and @below is a pattern. */
static void
look_in (Search *search, const char *folder, const char *below, const char *origin)
{
  if (!folder)
    return;

  g_autoptr (GString) pattern = g_string_new (NULL);
  for (const char *c = folder; *c; c++)
    g_string_append_printf (pattern, strchr ("\\*?[]{},", *c) ? "\\%c" : "%c", *c);
  g_string_append_printf (pattern, "%s/%s", below, search->name);

  glob_t matches = { 0 };
  glob (pattern->str, GLOB_BRACE, NULL, &matches);
  for (size_t i = 0; i < matches.gl_pathc; i++) {
    char *real_path = realpath (matches.gl_pathv[i], NULL);
    if (!real_path || !g_hash_table_add (search->seen, real_path))
      continue;
    FbLibrary *library = fb_library_new (matches.gl_pathv[i], origin);
    library->version = guess_version (real_path);
    g_ptr_array_add (search->found, library);
  }
  globfree (&matches);
}

static void
look_in_list (Search *search, const char *list, const char *below, const char *origin)
{
  g_auto (GStrv) folders = g_strsplit (list ? list : "", ":", -1);
  for (char **folder = folders; *folder; folder++)
    if (**folder)
      look_in (search, *folder, below, origin);
}

static void
look_in_variable (Search *search, const char *variable)
{
  look_in_list (search, g_getenv (variable), BELOW_PREFIX, variable);
}

static void
look_near (Search *search, const char *near)
{
  g_autofree char *folder = near ? g_path_get_dirname (near) : NULL;

  look_in (search, folder, folder && strstr (folder, "/nvidia/") ? "/../../*/lib" : "",
           "cuDNN's place");
}

static void
look_around_program (Search *search, const char *program, const char *origin)
{
  g_autofree char *path = g_find_program_in_path (program);
  g_autofree char *prefix = path ? g_canonicalize_filename ("../..", path) : NULL;

  if (prefix && !g_str_equal (prefix, "/usr") && !g_str_equal (prefix, "/"))
    look_in (search, prefix, BELOW_PREFIX, origin);
}

static void
look_elsewhere (Search *search)
{
  g_autofree char *build = fb_place_build (), *own = fb_place_own_libraries ();

  look_in (search, own, "/nvidia/*/lib", "Fuseboard's own folder");
  look_in (search, build, "/../.deps/*{,/nvidia/*}/lib", "the checkout's .deps");
  look_in_list (search, FB_CUDA_ROOTS, BELOW_PREFIX, "the build's settings");
  look_around_program (search, "python3", "the python3 on PATH");
  look_around_program (search, "nvcc", "the nvcc on PATH");
  look_in (search, g_get_home_dir (), "/.local" BELOW_PREFIX, "pip's user folder");
  look_in (search, "", "{/usr,/usr/local,/usr/local/cuda*,/opt/cuda}" BELOW_PREFIX, "the system");
}

static int
newest_first (gconstpointer a, gconstpointer b, gpointer data)
{
  return (*(FbLibrary *const *)b)->version - (*(FbLibrary *const *)a)->version;
}

GPtrArray *
fb_library_search (const char *name, const char *near)
{
  g_autoptr (GHashTable) seen = g_hash_table_new_full (g_str_hash, g_str_equal, free, NULL);
  Search search = { name, g_ptr_array_new_with_free_func ((GDestroyNotify)fb_library_free), seen };

  look_in_variable (&search, "CUDNN_ROOT");
  look_in_variable (&search, "CUDNN_PATH");
  look_in_variable (&search, "CUDNN_HOME");
  look_in_list (&search, g_getenv ("LD_LIBRARY_PATH"), "", "LD_LIBRARY_PATH");
  /* What came with a cuDNN suits it better than what came with one that was passed over. */
  look_near (&search, near);
  look_in_variable (&search, "VIRTUAL_ENV");
  look_in_variable (&search, "CONDA_PREFIX");
  look_in_variable (&search, "CUDA_HOME");
  look_in_variable (&search, "CUDA_PATH");

  guint n_chosen = search.found->len;
  look_elsewhere (&search);
  if (search.found->len > n_chosen)
    g_qsort_with_data (search.found->pdata + n_chosen, (int)(search.found->len - n_chosen),
                       sizeof (gpointer), newest_first, NULL);
  return search.found;
}
