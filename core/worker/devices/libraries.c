#include "worker/devices/libraries.h"

#include "base/each.h"
#include "base/error.h"
#include "base/json.h"
#include "worker/devices/places.h"
#include "worker/devices/search.h"

#include <dlfcn.h>
#include <link.h>

#define DRIVER "libcuda.so.1"
#define CUDNN "libcudnn.so.9"
#define OLDEST_CUDNN 91400
#define NEWEST_CUDA 13
#define CUDA_ERROR_STUB_LIBRARY 34
#define CUDA_ERROR_NO_DEVICE 100

/* Each of the functions named load_ gives that library's entry in doctor's report. */

static void *
open_globally (const char *path)
{
  return dlopen (path, RTLD_LAZY | RTLD_GLOBAL);
}

static const char *
path_of (void *library)
{
  struct link_map *map = NULL;
  return dlinfo (library, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "";
}

static char *
format_version (gint64 version)
{
  return g_strdup_printf ("%d.%d.%d", (int)(version / 10000), (int)(version / 100 % 100),
                          (int)(version % 100));
}

static gboolean
is_found (JsonObject *entry)
{
  return fb_json_get_bool (entry, "found", FALSE);
}

static void
set_missing (JsonObject *entry, char *why, const char *fix)
{
  fb_json_set (entry, "found", fb_json_bool (FALSE));
  fb_json_set (entry, "why", fb_json_take_string (why));
  fb_json_set (entry, "fix", fb_json_string (fix));
}

/* For instance NVRTC's builtins and cuDNN's engines, which those libraries open later by name, and
 * might then take from another installation or not find at all. */
static void
open_companions (const char *path, const char *pattern)
{
  g_autofree char *folder = g_path_get_dirname (path);
  g_autoptr (GDir) dir = g_dir_open (folder, 0, NULL);

  for (const char *name; dir && (name = g_dir_read_name (dir));)
    if (g_pattern_match_simple (pattern, name)) {
      g_autofree char *companion = g_build_filename (folder, name, NULL);
      open_globally (companion);
    }
}

/* Opens the best copy of @name that loads, after the @companions in its folder. */
static void *
open_best (JsonObject *entry, const char *name, const char *near, const char *const *companions,
           const char *fix)
{
  g_autoptr (GPtrArray) copies = fb_library_search (name, near);
  g_autofree char *why = NULL;
  const char *origin = "the system";
  void *library = NULL;

  FB_EACH (FbLibrary, copy, copies) {
    if (library) {
      fb_json_push (entry, "others", fb_json_string (copy->path));
      continue;
    }
    for (const char *const *pattern = companions; pattern && *pattern; pattern++)
      open_companions (copy->path, *pattern);
    if ((library = open_globally (copy->path)))
      origin = copy->origin;
    else if (!why)
      why = g_strdup_printf ("%s does not load (%s).", name, dlerror ());
  }
  if (!library && !(library = open_globally (name))) {
    set_missing (entry, why ? g_steal_pointer (&why) : g_strdup_printf ("%s was not found.", name),
                 fix);
    return NULL;
  }
  fb_json_set (entry, "found", fb_json_bool (TRUE));
  fb_json_set (entry, "path", fb_json_string (path_of (library)));
  fb_json_set (entry, "origin", fb_json_string (origin));
  return library;
}

static JsonObject *
new_entry (void)
{
  return fb_json_object ("found", fb_json_bool (FALSE), NULL);
}

static JsonObject *
load_driver (void)
{
  JsonObject *entry = new_entry ();
  void *driver = open_globally (DRIVER);
  int (*init) (unsigned) = driver ? dlsym (driver, "cuInit") : NULL;
  int (*get_version) (int *) = driver ? dlsym (driver, "cuDriverGetVersion") : NULL;
  int status = init && get_version ? init (0) : CUDA_ERROR_STUB_LIBRARY;
  int version = 0;

  if (status == CUDA_ERROR_STUB_LIBRARY) {
    set_missing (entry, g_strdup ("No NVIDIA driver is installed."),
                 "Install it, or use a GPU elsewhere with --via.");
  } else if (status == CUDA_ERROR_NO_DEVICE) {
    set_missing (entry, g_strdup ("The NVIDIA driver sees no GPU."),
                 "Check nvidia-smi and CUDA_VISIBLE_DEVICES.");
  } else if (status != 0 || get_version (&version) != 0) {
    set_missing (entry,
                 g_strdup_printf ("The NVIDIA driver fails to start, with error %d.", status),
                 "Check nvidia-smi. After an update of the driver, restart the machine.");
  } else {
    fb_json_set (entry, "found", fb_json_bool (TRUE));
    fb_json_set (entry, "path", fb_json_string (path_of (driver)));
    fb_json_set (entry, "origin", fb_json_string ("the system"));
    fb_json_set (entry, "cuda", fb_json_int (version / 1000));
    fb_json_set (
      entry, "version",
      fb_json_take_string (g_strdup_printf ("%d.%d", version / 1000, version / 10 % 100)));
  }
  return entry;
}

static JsonObject *
load_driver_or_stand_in (void)
{
  g_autofree char *stand_in = fb_place_no_driver ();
  JsonObject *entry = new_entry ();

  if (open_globally (DRIVER) || (stand_in && open_globally (stand_in)))
    fb_json_set (entry, "found", fb_json_bool (TRUE));
  else
    set_missing (entry,
                 g_strdup ("There is no NVIDIA driver, and this build lacks the stand-in for one."),
                 "Build or install it again, with CUDA's headers at hand.");
  return entry;
}

static JsonObject *
load_cudnn (int driver_cuda)
{
  /* The others need the first. */
  static const char *const parts[] = { "libcudnn_graph.so.9", "libcudnn_ops.so.9",
                                       "libcudnn_*.so.9", NULL };
  g_autofree char *fix = g_strdup_printf (
    "Get it with `pip install nvidia-cudnn-cu%d`, or set CUDNN_ROOT to where it is.",
    driver_cuda ? MIN (driver_cuda, NEWEST_CUDA) : NEWEST_CUDA);
  JsonObject *entry = new_entry ();
  void *cudnn = open_best (entry, CUDNN, NULL, parts, fix);
  if (!cudnn)
    return entry;

  size_t (*get_version) (void) = dlsym (cudnn, "cudnnGetVersion");
  size_t (*get_cuda) (void) = dlsym (cudnn, "cudnnGetCudartVersion");
  gint64 version = get_version ? (gint64)get_version () : 0;
  int cuda = get_cuda ? (int)(get_cuda () / 1000) : 0;
  g_autofree char *text = format_version (version);

  fb_json_set (entry, "version", fb_json_string (text));
  fb_json_set (entry, "cuda", fb_json_int (cuda));
  if (version < OLDEST_CUDNN)
    set_missing (
      entry,
      g_strdup_printf ("%s is cuDNN %s, and 9.14 or later is needed.", path_of (cudnn), text), fix);
  else if (driver_cuda && cuda > driver_cuda)
    set_missing (entry,
                 g_strdup_printf ("%s is built for CUDA %d, and the driver runs CUDA %d.",
                                  path_of (cudnn), cuda, driver_cuda),
                 fix);
  return entry;
}

/* cuDNN itself opens the NVRTC and cuBLASLt of the CUDA that it was built for. */
static int
cuda_of (JsonObject *cudnn)
{
  return (int)fb_json_get_int (cudnn, "cuda", NEWEST_CUDA);
}

static JsonObject *
load_nvrtc (JsonObject *cudnn)
{
  int cuda = cuda_of (cudnn), major = 0, minor = 0;
  g_autofree char *name = g_strdup_printf ("libnvrtc.so.%d", cuda);
  g_autofree char *builtins = g_strdup_printf ("libnvrtc-builtins.so.%d.*", cuda);
  g_autofree char *fix = g_strdup_printf (
    "Get it with `pip install nvidia-cuda-nvrtc%s`, or set CUDA_HOME to a CUDA %d toolkit.",
    cuda == 12 ? "-cu12" : "", cuda);
  JsonObject *entry = new_entry ();
  void *nvrtc = open_best (entry, name, fb_json_get_string (cudnn, "path", NULL),
                           (const char *const[]){ builtins, NULL }, fix);
  int (*get_version) (int *, int *) = nvrtc ? dlsym (nvrtc, "nvrtcVersion") : NULL;

  if (get_version && get_version (&major, &minor) == 0)
    fb_json_set (entry, "version", fb_json_take_string (g_strdup_printf ("%d.%d", major, minor)));
  return entry;
}

static JsonObject *
load_cublas (JsonObject *cudnn)
{
  int cuda = cuda_of (cudnn);
  g_autofree char *name = g_strdup_printf ("libcublasLt.so.%d", cuda);
  g_autofree char *fix = g_strdup_printf (
    "It is optional, and adds candidates for products: `pip install nvidia-cublas%s`.",
    cuda == 12 ? "-cu12" : "");
  JsonObject *entry = new_entry ();
  void *cublas = open_best (entry, name, fb_json_get_string (cudnn, "path", NULL), NULL, fix);
  size_t (*get_version) (void) = cublas ? dlsym (cublas, "cublasLtGetVersion") : NULL;

  if (get_version)
    fb_json_set (entry, "version", fb_json_take_string (format_version ((gint64)get_version ())));
  return entry;
}

static gboolean
require (JsonObject *entry, GError **error)
{
  return is_found (entry)
         || fb_fail (error, FB_ERROR_DEVICE, "%s %s", fb_json_get_string (entry, "why", ""),
                     fb_json_get_string (entry, "fix", ""));
}

gboolean
fb_libraries_load (gboolean need_driver, GError **error)
{
  g_autoptr (JsonObject) driver = need_driver ? load_driver () : load_driver_or_stand_in ();
  if (!require (driver, error))
    return FALSE;

  g_autoptr (JsonObject) cudnn = load_cudnn ((int)fb_json_get_int (driver, "cuda", 0));
  if (!require (cudnn, error))
    return FALSE;

  g_autoptr (JsonObject) nvrtc = load_nvrtc (cudnn);
  if (!require (nvrtc, error))
    return FALSE;

  /* It takes longer to load than all the others, and only runs use it. */
  if (need_driver)
    json_object_unref (load_cublas (cudnn));
  return TRUE;
}

JsonObject *
fb_libraries_survey (void)
{
  JsonObject *driver = load_driver ();
  JsonObject *cudnn = load_cudnn ((int)fb_json_get_int (driver, "cuda", 0));
  JsonObject *nvrtc = load_nvrtc (cudnn);
  JsonObject *cublas = load_cublas (cudnn);

  return fb_json_object ("driver", fb_json_from_object (driver), "cudnn",
                         fb_json_from_object (cudnn), "nvrtc", fb_json_from_object (nvrtc),
                         "cublas", fb_json_from_object (cublas), NULL);
}
