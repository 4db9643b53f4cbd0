#include "worker/devices/libraries.h"

#include "base/error.h"
#include "base/json.h"
#include "base/nvidia.h"
#include "worker/devices/choose.h"
#include "worker/devices/probe.h"

#include <dlfcn.h>

static gboolean
require (JsonObject *entry, GError **error)
{
  return fb_json_get_bool (entry, "found", FALSE)
         || fb_fail (error, FB_ERROR_DEVICE, "%s %s", fb_json_get_string (entry, "why", ""),
                     fb_json_get_string (entry, "fix", ""));
}

/* The cards that are new enough. If there are only others, @error says so. */
static GArray *
list_supported_cards (GError **error)
{
  GArray *cards = fb_driver_list_cards ();

  for (guint i = cards->len; i-- > 0;)
    if (!fb_card_check_age (&g_array_index (cards, FbCard, i), cards->len == 1 ? error : NULL))
      g_array_remove_index (cards, i);
  return cards;
}

/* No library is worth looking for unless this holds. */
static gboolean
require_card (JsonObject *driver, GError **error)
{
  g_autoptr (GError) too_old = NULL;

  if (!require (driver, error))
    return FALSE;
  g_array_unref (list_supported_cards (&too_old));
  return !too_old || fb_fail (error, FB_ERROR_DEVICE, "%s", too_old->message);
}

/* Takes @driver. */
static JsonObject *
survey (JsonObject *driver, gboolean only_plans)
{
  JsonObject *libraries = fb_json_object ("driver", fb_json_from_object (driver), NULL);
  g_autoptr (GArray) cards = list_supported_cards (NULL);

  if (only_plans)
    g_array_set_size (cards, 0);
  fb_libraries_choose (&(FbMachine){ (int)fb_json_get_int (driver, "cuda", 0), cards, only_plans },
                       libraries);
  return libraries;
}

/* All or none, so that a later call can still take another set. */
static gboolean
load_set (JsonObject *libraries, GError **error)
{
  static const char *const keys[] = { "cudnn", "nvrtc", "cublas" };

  for (guint i = 0; i < G_N_ELEMENTS (keys); i++)
    if (!require (fb_json_get_object (libraries, keys[i]), error))
      return FALSE;
  for (guint i = 0; i < G_N_ELEMENTS (keys); i++)
    if (!fb_nvidia_open (fb_json_get_string (fb_json_get_object (libraries, keys[i]), "path", ""),
                         error))
      return FALSE;
  return TRUE;
}

gboolean
fb_libraries_load (gboolean need_driver, GError **error)
{
  g_autoptr (JsonObject) driver = need_driver ? fb_driver_load () : fb_driver_load_for_planning ();

  if (!(need_driver ? require_card (driver, error) : require (driver, error)))
    return FALSE;

  g_autoptr (JsonObject) libraries = survey (g_steal_pointer (&driver), !need_driver);
  return load_set (libraries, error);
}

JsonObject *
fb_libraries_survey (void)
{
  return survey (fb_driver_load (), FALSE);
}

gboolean
fb_libraries_load_surveyed (JsonObject *libraries, GError **error)
{
  return require_card (fb_json_get_object (libraries, "driver"), error)
         && load_set (libraries, error);
}

/* The facts of the loaded library that has the function @name. */
static JsonObject *
describe_loaded (const char *name)
{
  Dl_info info = { 0 };

  dladdr (dlsym (RTLD_DEFAULT, name), &info);
  return fb_library_describe (dlopen (info.dli_fname, RTLD_LAZY | RTLD_NOLOAD));
}

gboolean
fb_libraries_check_card (const FbCard *card, GError **error)
{
  g_autoptr (JsonObject) nvrtc = describe_loaded ("nvrtcVersion");
  g_autoptr (JsonObject) driver = fb_driver_load ();
  g_autofree char *advice = fb_libraries_advise ((int)fb_json_get_int (driver, "cuda", 0));
  g_autoptr (GError) why = NULL;

  return fb_card_check_age (card, error)
         && (fb_nvrtc_check_card (nvrtc, card, &why)
             || fb_fail (error, FB_ERROR_DEVICE, "%s %s", why->message, advice));
}
