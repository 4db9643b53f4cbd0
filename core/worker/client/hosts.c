#include "worker/client/hosts.h"

#include "base/error.h"
#include "base/json.h"
#include "worker/client/launch.h"

#include <errno.h>

/* {"hosts": [{"name": "gpubox", "via": "ssh gpubox"}]} */
static char *
hosts_path (void)
{
  return g_build_filename (g_get_user_config_dir (), "fuseboard", "hosts.json", NULL);
}

static JsonObject *
read_file (GError **error)
{
  g_autofree char *path = hosts_path ();
  return g_file_test (path, G_FILE_TEST_EXISTS) ? fb_json_load (path, error) : json_object_new ();
}

static void
host_free (FbHost *host)
{
  g_free (host->name);
  g_free (host->via);
  g_free (host);
}

GPtrArray *
fb_hosts_load (GError **error)
{
  g_autoptr (JsonObject) file = read_file (error);
  if (!file)
    return NULL;

  GPtrArray *hosts = g_ptr_array_new_with_free_func ((GDestroyNotify)host_free);
  FB_JSON_EACH_OBJECT (entry, fb_json_get_array (file, "hosts")) {
    const char *via = fb_json_get_string (entry, "via", NULL);
    if (via) {
      FbHost host = { g_strdup (fb_json_get_string (entry, "name", via)), g_strdup (via) };
      g_ptr_array_add (hosts, g_memdup2 (&host, sizeof host));
    }
  }
  return hosts;
}

/* A NULL @via removes. A file that cannot be read is left alone, and unknown keys are kept. */
static gboolean
set_host (const char *name, const char *via, GError **error)
{
  g_autoptr (JsonObject) file = read_file (error);
  if (!file)
    return FALSE;

  JsonArray *hosts = fb_json_get_array (file, "hosts");
  gboolean replaced = FALSE;
  for (guint i = fb_json_length (hosts); i-- > 0;) {
    JsonObject *entry = fb_json_as_object (fb_json_at (hosts, i));
    if (g_strcmp0 (fb_json_get_string (entry, "name", fb_json_get_string (entry, "via", NULL)),
                   name)
        != 0)
      continue;
    replaced = TRUE;
    if (via)
      fb_json_set (entry, "via", fb_json_string (via));
    else
      json_array_remove_element (hosts, i);
  }
  if (via && !replaced)
    fb_json_push (file, "hosts",
                  fb_json_from_object (fb_json_object ("name", fb_json_string (name), "via",
                                                       fb_json_string (via), NULL)));

  g_autofree char *path = hosts_path ();
  g_autofree char *folder = g_path_get_dirname (path);
  g_autofree char *json = fb_json_format_object (file, FB_JSON_PRETTY);
  g_autofree char *text = g_strconcat (json, "\n", NULL);
  if (g_mkdir_with_parents (folder, 0700) != 0)
    return fb_fail (error, FB_ERROR_INVALID, "%s: %s", folder, g_strerror (errno));
  return g_file_set_contents (path, text, -1, error);
}

gboolean
fb_hosts_add (const char *name, const char *via, GError **error)
{
  g_auto (GStrv) words = fb_launch_parse (via, error);
  return words && set_host (*name ? name : via, via, error);
}

gboolean
fb_hosts_remove (const char *name, GError **error)
{
  return set_host (name, NULL, error);
}
