/* Checkpoints that lie in several files, as Hugging Face saves large ones. */
#include "base/error.h"
#include "base/json.h"
#include "tensor/file.h"

#include <stdlib.h>

#define INDEX_SUFFIX ".safetensors.index.json"

static int
compare_paths (gconstpointer a, gconstpointer b)
{
  return strcmp (*(const char *const *)a, *(const char *const *)b);
}

static gboolean
add_indexed (GPtrArray *shards, const char *path, GError **error)
{
  g_autoptr (JsonObject) index = fb_json_load (path, error);
  g_autoptr (GHashTable) seen = g_hash_table_new (g_str_hash, g_str_equal);
  g_autofree char *folder = g_path_get_dirname (path), *name = g_filename_display_name (path);
  if (!index)
    return FALSE;

  FB_JSON_EACH_MEMBER (key, shard, fb_json_get_object (index, "weight_map"))
    if (g_hash_table_add (seen, (char *)fb_json_as_string (shard, "")))
      g_ptr_array_add (shards, g_build_filename (folder, fb_json_as_string (shard, ""), NULL));
  return shards->len > 0
         || fb_fail (error, FB_ERROR_INVALID,
                     "%s is no index of a checkpoint, which has a \"weight_map\".", name);
}

static GPtrArray *
list_folder (const char *path, const char *suffix)
{
  g_autoptr (GDir) folder = g_dir_open (path, 0, NULL);
  GPtrArray *paths = g_ptr_array_new_with_free_func (g_free);

  for (const char *name; folder && (name = g_dir_read_name (folder));)
    if (g_str_has_suffix (name, suffix) && *name != '.')
      g_ptr_array_add (paths, g_build_filename (path, name, NULL));
  return paths;
}

static gboolean
add_folder (GPtrArray *shards, const char *path, GError **error)
{
  g_autoptr (GPtrArray) indices = list_folder (path, INDEX_SUFFIX);
  g_autofree char *name = g_filename_display_name (path);

  if (indices->len == 1)
    return add_indexed (shards, indices->pdata[0], error);
  if (indices->len > 1)
    return fb_fail (error, FB_ERROR_INVALID, "%s holds %u files *" INDEX_SUFFIX ": name one.", name,
                    indices->len);
  g_ptr_array_extend_and_steal (shards, list_folder (path, ".safetensors"));
  return shards->len > 0
         || fb_fail (error, FB_ERROR_INVALID, "%s is a folder without a .safetensors file.", name);
}

GPtrArray *
fb_tensor_file_list_shards (const char *path, GError **error)
{
  g_autoptr (GPtrArray) shards = g_ptr_array_new_with_free_func (g_free);

  if (g_file_test (path, G_FILE_TEST_IS_DIR)) {
    if (!add_folder (shards, path, error))
      return NULL;
  } else if (g_str_has_suffix (path, ".json")) {
    if (!add_indexed (shards, path, error))
      return NULL;
  } else {
    g_ptr_array_add (shards, g_strdup (path));
  }
  g_ptr_array_sort (shards, compare_paths);
  return g_steal_pointer (&shards);
}
