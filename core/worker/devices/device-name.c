#include "worker/devices/device-name.h"

#include "base/error.h"
#include "base/json.h"
#include "worker/profiles.h"

#include <string.h>

#define PROFILE_PREFIX "profile:"
#define PROFILE_RESOURCES "/fuseboard/profiles/"

gboolean
fb_device_parse_name (const char *name, FbDeviceKind *kind, int *ordinal, GError **error)
{
  g_autofree char *lower = g_ascii_strdown (name, -1);
  guint64 number = 0;

  if (g_str_equal (lower, "auto"))
    *kind = FB_DEVICE_AUTO;
  else if (g_str_equal (lower, "cpu"))
    *kind = FB_DEVICE_CPU;
  else if (g_str_has_prefix (name, PROFILE_PREFIX))
    *kind = FB_DEVICE_PROFILE;
  else if (g_str_equal (lower, "cuda")
           || (g_str_has_prefix (lower, "cuda:")
               && g_ascii_string_to_unsigned (lower + strlen ("cuda:"), 10, 0, G_MAXINT, &number,
                                              NULL)))
    *kind = FB_DEVICE_CUDA;
  else
    return fb_fail (error, FB_ERROR_USAGE,
                    "There is no device called \"%s\". Use auto, cpu, cuda or cuda:N.", name);
  *ordinal = (int)number;
  return TRUE;
}

gboolean
fb_device_check_name (const char *name, GError **error)
{
  FbDeviceKind kind;
  int ordinal;
  return fb_device_parse_name (name, &kind, &ordinal, error);
}

JsonArray *
fb_profile_list (void)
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
