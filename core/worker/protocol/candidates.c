#include "worker/protocol/candidates.h"

#include "base/json.h"

#include <string.h>

static gboolean
is_in_block (JsonObject *group)
{
  FB_JSON_EACH (node, fb_json_get_array (group, "nodes"))
    if (strchr (fb_json_as_string (node, ""), '/'))
      return TRUE;
  return FALSE;
}

void
fb_report_list_candidates_once (JsonObject *report, gboolean in_blocks_only)
{
  g_autoptr (GHashTable) firsts = g_hash_table_new (g_str_hash, g_str_equal);
  JsonArray *old = fb_json_get_array (report, "groups"), *groups = old ? json_array_new () : NULL;

  FB_JSON_EACH_OBJECT (group, old) {
    const char *key =
      fb_json_get (group, "candidates") ? fb_json_get_string (group, "key", NULL) : NULL;
    gpointer first;
    gboolean is_later = key && g_hash_table_lookup_extended (firsts, key, NULL, &first);

    if (key && !is_later)
      g_hash_table_insert (firsts, (char *)key, GUINT_TO_POINTER (json_array_get_length (groups)));
    if (is_later && (!in_blocks_only || is_in_block (group))) {
      JsonObject *bare = fb_json_copy (group);

      fb_json_set (bare, "candidates", NULL);
      fb_json_set (bare, "candidates_of", fb_json_int (GPOINTER_TO_UINT (first)));
      json_array_add_object_element (groups, bare);
    } else
      json_array_add_object_element (groups, json_object_ref (group));
  }
  fb_json_set (report, "groups", fb_json_from_array (groups));
}

void
fb_report_restore_candidates (JsonObject *report)
{
  JsonArray *groups = fb_json_get_array (report, "groups");

  FB_JSON_EACH_OBJECT (group, groups) {
    JsonNode *first =
      fb_json_at (groups, (guint)fb_json_get_int (group, "candidates_of", G_MAXINT));
    JsonArray *candidates = fb_json_get_array (fb_json_as_object (first), "candidates");

    fb_json_set (group, "candidates_of", NULL);
    if (candidates)
      fb_json_set (group, "candidates", fb_json_from_array (json_array_ref (candidates)));
  }
}
