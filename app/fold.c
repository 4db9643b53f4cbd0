#include "fold.h"

#include "base/fold-path.h"
#include "base/json.h"

#include <string.h>

static char *
describe (JsonObject *group)
{
  static const char *const keys[] = { "nodes", "key", "engine", "verified", "pass" };
  g_autoptr (GString) text = g_string_new (NULL);

  for (guint i = 0; i < G_N_ELEMENTS (keys); i++)
    if (fb_json_get (group, keys[i]))
      fb_json_append (text, fb_json_get (group, keys[i]));

  g_autofree char *folded = fb_fold_path (text->str);
  return g_str_equal (folded, text->str) ? NULL : g_steal_pointer (&folded);
}

static void
add_to (JsonObject *row, JsonObject *group)
{
  static const char *const keys[] = { "time_us", "floor_us", "flops", "bytes" };
  JsonArray *nodes = json_array_new ();

  for (guint i = 0; i < G_N_ELEMENTS (keys); i++)
    if (fb_json_is_number (fb_json_get (row, keys[i])))
      fb_json_set (
        row, keys[i],
        fb_json_real (fb_json_get_real (row, keys[i], 0) + fb_json_get_real (group, keys[i], 0)));
  FB_JSON_EACH (node, fb_json_get_array (group, "nodes"))
    json_array_add_element (nodes,
                            fb_json_take_string (fb_fold_path (fb_json_as_string (node, ""))));
  fb_json_set (row, "nodes", fb_json_from_array (nodes));
  fb_json_set (row, "count", fb_json_int (fb_json_get_int (row, "count", 1) + 1));
}

JsonArray *
fb_fold_groups (JsonArray *groups)
{
  g_autoptr (GHashTable) rows = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  JsonArray *folded = json_array_new ();
  int number = 0;

  FB_JSON_EACH_OBJECT (group, groups) {
    g_autofree char *description = describe (group);
    JsonObject *row = description ? g_hash_table_lookup (rows, description) : NULL;

    number++;
    if (row) {
      add_to (row, group);
      continue;
    }
    row = fb_json_copy (group);
    fb_json_set (row, "number", fb_json_int (number));
    json_array_add_object_element (folded, row);
    if (description)
      g_hash_table_insert (rows, g_steal_pointer (&description), row);
  }
  return folded;
}
