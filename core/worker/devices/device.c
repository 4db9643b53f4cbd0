#include "worker/devices/device.h"

#include "base/error.h"
#include "base/json.h"
#include "cpu/cpu.h"
#include "worker/devices/libraries.h"
#include "worker/devices/places.h"

#include <dlfcn.h>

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
  FbDeviceKind kind = FB_DEVICE_AUTO;
  int ordinal = 0;

  if (!fb_device_parse_name (name, &kind, &ordinal, error))
    return NULL;
  if (kind == FB_DEVICE_PROFILE)
    return open_profile (fb_device_get_target (name), error);
  if (kind == FB_DEVICE_CUDA)
    return open_gpu (ordinal, error);

  FbBackend *gpu = kind == FB_DEVICE_AUTO ? open_gpu (0, &no_gpu) : NULL;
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
                         "profiles", fb_json_from_array (fb_profile_list ()), NULL);
}

char *
fb_device_read_profile (const char *name, GError **error)
{
  FbDeviceKind kind = FB_DEVICE_AUTO;
  int ordinal = 0;

  if (!fb_device_parse_name (name, &kind, &ordinal, error))
    return NULL;
  if (kind != FB_DEVICE_AUTO && kind != FB_DEVICE_CUDA) {
    fb_fail (error, FB_ERROR_USAGE, "Only a GPU has a profile. Use --device cuda:N.");
    return NULL;
  }

  const FbGpuModule *module = fb_gpu_module_load (TRUE, error);
  return module ? module->read_profile (ordinal, error) : NULL;
}
