#include "settings.h"

static char *
path_of (const char *name)
{
  return g_build_filename (g_get_user_config_dir (), "fuseboard", name, NULL);
}

GKeyFile *
fb_settings_load (const char *name)
{
  g_autofree char *path = path_of (name);
  GKeyFile *settings = g_key_file_new ();

  g_key_file_load_from_file (settings, path, G_KEY_FILE_KEEP_COMMENTS, NULL);
  return settings;
}

void
fb_settings_save (const char *name, GKeyFile *settings)
{
  g_autofree char *path = path_of (name), *folder = g_path_get_dirname (path);

  g_mkdir_with_parents (folder, 0700);
  g_key_file_save_to_file (settings, path, NULL);
}

char *
fb_run_setting_load (const char *key, const char *fallback)
{
  g_autoptr (GKeyFile) settings = fb_settings_load ("run.ini");
  char *value = g_key_file_get_string (settings, "Run", key, NULL);

  return value ? value : g_strdup (fallback);
}

void
fb_run_setting_save (const char *key, const char *value)
{
  g_autoptr (GKeyFile) settings = fb_settings_load ("run.ini");

  g_key_file_set_string (settings, "Run", key, value);
  fb_settings_save ("run.ini", settings);
}
