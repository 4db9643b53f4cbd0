#include "worker/devices/probe.h"

#include "base/json.h"
#include "base/nvidia.h"
#include "worker/devices/places.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

static JsonNode *
version_text (size_t number)
{
  return fb_json_take_string (
    g_strdup_printf ("%zu.%zu.%zu", number / 10000, number / 100 % 100, number % 100));
}

static void
describe_cudnn (void *library, JsonObject *facts)
{
  size_t (*get_version) (void) = dlsym (library, "cudnnGetVersion");
  size_t (*get_cuda) (void) = dlsym (library, "cudnnGetCudartVersion");

  if (!get_version || !get_cuda)
    return;
  fb_json_set (facts, "version", version_text (get_version ()));
  fb_json_set (facts, "number", fb_json_int ((gint64)get_version ()));
  fb_json_set (facts, "cuda", fb_json_int ((gint64)get_cuda () / 1000));
}

static void
describe_nvrtc (void *library, JsonObject *facts)
{
  int (*get_version) (int *, int *) = dlsym (library, "nvrtcVersion");
  int (*count_archs) (int *) = dlsym (library, "nvrtcGetNumSupportedArchs");
  int (*get_archs) (int *) = dlsym (library, "nvrtcGetSupportedArchs");
  int major = 0, minor = 0, count = 0;

  if (get_version && get_version (&major, &minor) == 0)
    fb_json_set (facts, "version", fb_json_take_string (g_strdup_printf ("%d.%d", major, minor)));
  if (!count_archs || !get_archs || count_archs (&count) != 0)
    return;

  g_autofree int *archs = g_new0 (int, count);
  get_archs (archs);
  for (int i = 0; i < count; i++)
    fb_json_push (facts, "archs", fb_json_int (archs[i]));
}

JsonObject *
fb_library_describe (void *library)
{
  size_t (*get_cublas_version) (void) = dlsym (library, "cublasLtGetVersion");
  struct link_map *map = NULL;
  JsonObject *facts = fb_json_object (
    "path", fb_json_string (dlinfo (library, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : ""),
    "version", get_cublas_version ? version_text (get_cublas_version ()) : NULL, NULL);

  /* cuDNN last, since dlsym also looks in whatever a library links. */
  describe_nvrtc (library, facts);
  describe_cudnn (library, facts);
  return facts;
}

int
fb_library_probe_main (const char *path)
{
  /* Libraries print to stdout as they please. */
  int out = dup (STDOUT_FILENO);
  g_autoptr (GError) error = NULL;

  dup2 (STDERR_FILENO, STDOUT_FILENO);
  setrlimit (RLIMIT_CORE, &(struct rlimit){ 0 });

  void *library = fb_nvidia_open (path, &error);
  if (!library) {
    g_printerr ("%s\n", error->message);
    return 1;
  }

  g_autoptr (JsonObject) facts = fb_library_describe (library);
  g_autofree char *text = fb_json_format_object (facts, FB_JSON_LINE);
  return dprintf (out, "%s\n", text) < 0;
}

JsonObject *
fb_library_probe (const char *path)
{
  g_autofree char *worker = fb_place_own_worker (), *out = NULL, *said = NULL;
  const char *argv[] = { worker ? worker : "fuseboard-worker", FB_PROBE_OPTION, path, NULL };
  g_autoptr (GError) error = NULL;
  JsonObject *facts = NULL;
  int status = 0;

  /* With descriptors left open GLib need not fork, which is slow once the driver has started. */
  if (g_spawn_sync (NULL, (char **)argv, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_LEAVE_DESCRIPTORS_OPEN,
                    NULL, NULL, &out, &said, &status, &error)
      && g_spawn_check_wait_status (status, &error)
      && (facts = fb_json_parse_object (out, -1, &error)))
    return facts;

  g_autofree char *words = g_utf8_make_valid (said && *said ? said : error->message, -1);
  return fb_json_object ("why", fb_json_string (g_strstrip (g_strdelimit (words, "\n", ' '))),
                         NULL);
}
