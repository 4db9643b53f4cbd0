#include "worker/device.h"

#include "base/error.h"
#include "base/json.h"
#include "cpu/cpu.h"
#include "worker/libraries.h"
#include "worker/places.h"
#include "worker/profiles.h"

#include <dlfcn.h>
#include <string.h>

#define PROFILE_PREFIX "profile:"
#define PROFILE_RESOURCES "/fuseboard/profiles/"

typedef enum { KIND_AUTO, KIND_CPU, KIND_CUDA, KIND_PROFILE } Kind;

static gboolean
parse_name (const char *name, Kind *kind, int *ordinal, GError **error)
{
  g_autofree char *lower = g_ascii_strdown (name, -1);
  guint64 number = 0;

  if (g_str_equal (lower, "auto"))
    *kind = KIND_AUTO;
  else if (g_str_equal (lower, "cpu"))
    *kind = KIND_CPU;
  else if (g_str_has_prefix (name, PROFILE_PREFIX))
    *kind = KIND_PROFILE;
  else if (g_str_equal (lower, "cuda")
           || (g_str_has_prefix (lower, "cuda:")
               && g_ascii_string_to_unsigned (lower + strlen ("cuda:"), 10, 0, G_MAXINT, &number,
                                              NULL)))
    *kind = KIND_CUDA;
  else
    return fb_fail (error, FB_ERROR_USAGE,
                    "There is no device called \"%s\". Use auto, cpu, cuda or cuda:N.", name);
  *ordinal = (int)number;
  return TRUE;
}

gboolean
fb_device_check_name (const char *name, GError **error)
{
  Kind kind;
  int ordinal;
  return parse_name (name, &kind, &ordinal, error);
}

const FbGpuModule *
fb_gpu_module_load (gboolean need_driver, GError **error)
{
  g_autofree char *path = fb_place_gpu_module ();

  if (!fb_libraries_load (need_driver, error))
    return NULL;
  if (!path) {
    fb_fail (error, FB_ERROR_DEVICE,
             "This build has no GPU back end, since CUDA's and cuDNN's headers were not found. "
             "Build again with `./dev build`.");
    return NULL;
  }

  void *library = dlopen (path, RTLD_LAZY);
  const FbGpuModule *module = library ? dlsym (library, "fb_gpu_module") : NULL;
  if (!module)
    fb_fail (error, FB_ERROR_DEVICE, "The GPU back end does not load: %s", dlerror ());
  return module;
}

static FbBackend *
open_gpu (int ordinal, GError **error)
{
  const FbGpuModule *module = fb_gpu_module_load (TRUE, error);
  return module ? module->open (ordinal, error) : NULL;
}

static JsonArray *
list_profiles (void)
{
  g_auto (GStrv) files =
    g_resource_enumerate_children (fb_profiles_get_resource (), PROFILE_RESOURCES, 0, NULL);
  JsonArray *names = json_array_new ();

  for (char **file = files; *file; file++)
    json_array_add_element (names, fb_json_take_string (g_strndup (*file, strcspn (*file, "."))));
  return names;
}

char *
fb_profile_read (const char *target, GError **error)
{
  g_autofree char *lower = g_ascii_strdown (target, -1);
  g_autofree char *resource = g_strconcat (PROFILE_RESOURCES, lower, ".json", NULL);
  g_autoptr (GBytes) built_in =
    g_resource_lookup_data (fb_profiles_get_resource (), resource, 0, NULL);

  if (built_in)
    return g_strndup (g_bytes_get_data (built_in, NULL), g_bytes_get_size (built_in));
  if (target[0] == '{')
    return g_strdup (target);
  if (!g_file_test (target, G_FILE_TEST_EXISTS)) {
    fb_fail (
      error, FB_ERROR_INVALID,
      "There is no profile \"%s\". Use h200, or a file from `fuseboard doctor --profile FILE`.",
      target);
    return NULL;
  }

  g_autoptr (JsonObject) profile = fb_json_load (target, error);
  if (profile && !fb_json_get (profile, "deviceVer")) {
    fb_fail (error, FB_ERROR_INVALID,
             "%s is no device profile. `fuseboard doctor --profile FILE` writes one.", target);
    return NULL;
  }
  return profile ? fb_json_format_object (profile, FB_JSON_LINE) : NULL;
}

const char *
fb_device_get_target (const char *name)
{
  return g_str_has_prefix (name, PROFILE_PREFIX) ? name + strlen (PROFILE_PREFIX) : NULL;
}

static FbBackend *
open_profile (const char *target, GError **error)
{
  g_autofree char *profile = fb_profile_read (target, error);
  const FbGpuModule *module = profile ? fb_gpu_module_load (FALSE, error) : NULL;
  return module ? module->open_profile (profile, error) : NULL;
}

FbBackend *
fb_device_open (const char *name, char **why, GError **error)
{
  g_autoptr (GError) no_gpu = NULL;
  Kind kind = KIND_AUTO;
  int ordinal = 0;

  if (!parse_name (name, &kind, &ordinal, error))
    return NULL;
  if (kind == KIND_PROFILE)
    return open_profile (fb_device_get_target (name), error);
  if (kind == KIND_CUDA)
    return open_gpu (ordinal, error);

  FbBackend *gpu = kind == KIND_AUTO ? open_gpu (0, &no_gpu) : NULL;
  if (no_gpu && why)
    *why = g_strdup (no_gpu->message);
  return gpu ? gpu : fb_cpu_backend_new ();
}

JsonObject *
fb_device_survey (void)
{
  g_autoptr (GError) error = NULL;
  JsonObject *libraries = fb_libraries_survey ();
  const FbGpuModule *module = fb_gpu_module_load (TRUE, &error);
  JsonArray *devices = module ? module->list_devices (&error) : NULL;
  int ordinal = 0;

  if (!devices)
    devices = json_array_new ();
  FB_JSON_EACH_OBJECT (gpu, devices) {
    fb_json_set (gpu, "kind", fb_json_string ("cuda"));
    fb_json_set (gpu, "id", fb_json_take_string (g_strdup_printf ("cuda:%d", ordinal++)));
  }

  FbBackend *backend = fb_cpu_backend_new ();
  JsonObject *cpu = backend->describe (backend);
  backend->free (backend);
  fb_json_set (cpu, "id", fb_json_string ("cpu"));
  fb_json_set (cpu, "why", fb_json_string (error ? error->message : NULL));
  json_array_add_object_element (devices, cpu);

  return fb_json_object ("version", fb_json_string (FB_VERSION), "host",
                         fb_json_string (g_get_host_name ()), "devices",
                         fb_json_from_array (devices), "libraries", fb_json_from_object (libraries),
                         "profiles", fb_json_from_array (list_profiles ()), NULL);
}

char *
fb_device_read_profile (const char *name, GError **error)
{
  Kind kind = KIND_AUTO;
  int ordinal = 0;

  if (!parse_name (name, &kind, &ordinal, error))
    return NULL;
  if (kind != KIND_AUTO && kind != KIND_CUDA) {
    fb_fail (error, FB_ERROR_USAGE, "Only a GPU has a profile. Use --device cuda:N.");
    return NULL;
  }

  const FbGpuModule *module = fb_gpu_module_load (TRUE, error);
  return module ? module->read_profile (ordinal, error) : NULL;
}
