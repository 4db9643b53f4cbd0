#include "run/settings.h"

#define GROUP "Run"

static GKeyFile *
load (char **path)
{
  GKeyFile *file = g_key_file_new ();

  *path = g_build_filename (g_get_user_config_dir (), "fuseboard", "run.ini", NULL);
  g_key_file_load_from_file (file, *path, G_KEY_FILE_KEEP_COMMENTS, NULL);
  return file;
}

char *
fb_run_setting_load (const char *key, const char *fallback)
{
  g_autofree char *path = NULL;
  g_autoptr (GKeyFile) file = load (&path);
  char *value = g_key_file_get_string (file, GROUP, key, NULL);

  return value ? value : g_strdup (fallback);
}

void
fb_run_setting_save (const char *key, const char *value)
{
  g_autofree char *path = NULL;
  g_autoptr (GKeyFile) file = load (&path);
  g_autofree char *folder = g_path_get_dirname (path);

  g_key_file_set_string (file, GROUP, key, value);
  g_mkdir_with_parents (folder, 0700);
  g_key_file_save_to_file (file, path, NULL);
}
