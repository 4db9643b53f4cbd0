#include "worker/devices/device.h"

#include "base/error.h"
#include "base/json.h"
#include "cpu/cpu.h"
#include "cpu/runner.h"
#include "worker/devices/libraries.h"
#include "worker/devices/places.h"

#include <dlfcn.h>

static const FbGpuModule *
open_module (GError **error)
{
  g_autofree char *path = fb_place_gpu_module ();

  if (!path) {
    fb_fail (
      error, FB_ERROR_DEVICE,
      "This build has no GPU back end, since CUDA's and cuDNN's headers were not found. "
      "Build again with `./dev build`, or install again with `FUSEBOARD_CUDA=fetch pip install`.");
    return NULL;
  }

  void *library = dlopen (path, RTLD_LAZY);
  const FbGpuModule *module = library ? dlsym (library, "fb_gpu_module") : NULL;
  if (!module)
    fb_fail (error, FB_ERROR_DEVICE, "The GPU back end does not load: %s", dlerror ());
  return module;
}

const FbGpuModule *
fb_gpu_module_load (gboolean need_driver, GError **error)
{
  return fb_libraries_load (need_driver, error) ? open_module (error) : NULL;
}

/* The back end says what is wrong with an @ordinal that no card has. */
static gboolean
check_card (int ordinal, GError **error)
{
  g_autoptr (GArray) cards = fb_driver_list_cards ();

  return ordinal >= (int)cards->len
         || fb_libraries_check_card (&g_array_index (cards, FbCard, ordinal), error);
}

static FbBackend *
open_gpu (int ordinal, GError **error)
{
  const FbGpuModule *module = fb_gpu_module_load (TRUE, error);
  return module && check_card (ordinal, error) ? module->open (ordinal, error) : NULL;
}

/* The first card that can be used. If none can, @error is that of the first. */
static FbBackend *
open_any_gpu (GError **error)
{
  const FbGpuModule *module = fb_gpu_module_load (TRUE, error);
  g_autoptr (GArray) cards = fb_driver_list_cards ();
  g_autoptr (GError) first = NULL;

  if (!module)
    return NULL;
  for (int ordinal = 0; ordinal < MAX ((int)cards->len, 1); ordinal++) {
    GError **problem = ordinal ? NULL : &first;
    FbBackend *gpu = check_card (ordinal, problem) ? module->open (ordinal, problem) : NULL;

    if (gpu)
      return gpu;
  }
  g_propagate_error (error, g_steal_pointer (&first));
  return NULL;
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

  FbBackend *gpu = kind == FB_DEVICE_AUTO ? open_any_gpu (&no_gpu) : NULL;
  if (no_gpu && why)
    *why = g_strdup (no_gpu->message);
  return gpu ? gpu : fb_cpu_backend_new ();
}

FbRunner *
fb_device_open_runner (const char *name, GError **error)
{
  FbDeviceKind kind = FB_DEVICE_AUTO;
  int ordinal = 0;

  if (!fb_device_parse_name (name, &kind, &ordinal, error))
    return NULL;
  if (kind == FB_DEVICE_CPU)
    return fb_cpu_runner_new ();

  const FbGpuModule *module = fb_gpu_module_load (TRUE, error);
  return module && check_card (ordinal, error) ? module->open_runner (ordinal, error) : NULL;
}

/* Sorts the cards into the survey's "devices" and "unusable". Unless one of them can be used,
 * @error says why. */
static void
survey_cards (JsonObject *survey, JsonObject *libraries, GError **error)
{
  g_autoptr (GError) failure = NULL;
  const FbGpuModule *module =
    fb_libraries_load_surveyed (libraries, &failure) ? open_module (&failure) : NULL;
  g_autoptr (JsonArray) described = module ? module->list_devices (&failure) : NULL;
  g_autoptr (GArray) cards = fb_driver_list_cards ();

  for (guint i = 0; i < cards->len; i++) {
    const FbCard *card = &g_array_index (cards, FbCard, i);
    JsonObject *gpu = fb_json_copy (fb_json_as_object (fb_json_at (described, i)));
    g_autoptr (GError) why = NULL;

    if (!failure)
      fb_libraries_check_card (card, &why);
    else if (fb_card_check_age (card, &why))
      why = g_error_copy (failure);
    fb_json_set (gpu, "kind", fb_json_string ("cuda"));
    fb_json_set (gpu, "id", fb_json_take_string (g_strdup_printf ("cuda:%u", i)));
    fb_json_set (gpu, "name", fb_json_string (card->name));
    fb_json_set (gpu, "arch", fb_json_take_string (g_strdup_printf ("sm_%d", card->arch)));
    fb_json_set (gpu, "why", fb_json_string (why ? why->message : NULL));
    fb_json_push (survey, why ? "unusable" : "devices", fb_json_from_object (gpu));
  }
  if (failure)
    g_propagate_error (error, g_steal_pointer (&failure));
}

JsonObject *
fb_device_survey (void)
{
  g_autoptr (GError) error = NULL;
  JsonObject *libraries = fb_libraries_survey ();
  JsonObject *survey = fb_json_object (
    "version", fb_json_string (FB_VERSION), "host", fb_json_string (g_get_host_name ()), "devices",
    fb_json_from_array (json_array_new ()), "unusable", fb_json_from_array (json_array_new ()),
    "libraries", fb_json_from_object (libraries), "profiles",
    fb_json_from_array (fb_profile_list ()), NULL);

  survey_cards (survey, libraries, &error);

  FbBackend *backend = fb_cpu_backend_new ();
  JsonObject *cpu = backend->describe (backend);
  backend->free (backend);
  fb_json_set (cpu, "id", fb_json_string ("cpu"));
  fb_json_set (cpu, "why", fb_json_string (error ? error->message : NULL));
  fb_json_push (survey, "devices", fb_json_from_object (cpu));
  return survey;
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
  return module && check_card (ordinal, error) ? module->read_profile (ordinal, error) : NULL;
}
