#include "worker/client/blame.h"

#include "base/json.h"

/* Sets of trials. */
struct _FbBlame {
  GHashTable *open, *suspects, *banned;
};

static GHashTable *
new_set (void)
{
  return g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
}

FbBlame *
fb_blame_new (void)
{
  FbBlame *blame = g_new (FbBlame, 1);
  *blame = (FbBlame){ new_set (), new_set (), new_set () };
  return blame;
}

void
fb_blame_free (FbBlame *blame)
{
  g_hash_table_unref (blame->open);
  g_hash_table_unref (blame->suspects);
  g_hash_table_unref (blame->banned);
  g_free (blame);
}

void
fb_blame_note_trial (FbBlame *blame, const char *trial, gboolean open)
{
  if (open)
    g_hash_table_add (blame->open, g_strdup (trial));
  else
    g_hash_table_remove (blame->open, trial);
}

gboolean
fb_blame_note_death (FbBlame *blame, gboolean own_fault)
{
  guint n_open = 0;
  g_autofree char **open = (char **)g_hash_table_get_keys_as_array (blame->open, &n_open);
  gboolean learnt = FALSE;

  for (guint i = 0; own_fault && i < n_open; i++) {
    if (g_hash_table_contains (blame->banned, open[i]))
      continue;
    if (n_open == 1 && g_hash_table_remove (blame->suspects, open[i]))
      learnt = g_hash_table_add (blame->banned, g_strdup (open[i]));
    else
      learnt |= g_hash_table_add (blame->suspects, g_strdup (open[i]));
  }
  g_hash_table_remove_all (blame->open);
  return learnt;
}

static JsonNode *
list (GHashTable *set)
{
  g_autofree const char **names = (const char **)g_hash_table_get_keys_as_array (set, NULL);
  return fb_json_strings (names, -1);
}

JsonObject *
fb_blame_to_json (FbBlame *blame)
{
  return fb_json_object ("suspects", list (blame->suspects), "banned", list (blame->banned), NULL);
}
