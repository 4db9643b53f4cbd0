/* Tables of named dimensions. */
#include "base/expr.h"
#include "base/json.h"
#include "base/text.h"

/* A file could have so many that searching them for each mistake would take minutes. */
#define MOST_NAMES_SEARCHED 256
#define MOST_EVALUATIONS 1000000

struct _FbDims {
  FbDims *outer;
  GHashTable *values; /* of FbFraction, whose denominator is 0 while it is hidden */
  GPtrArray *names;
};

FbDims *
fb_dims_new_within (const FbDims *outer)
{
  FbDims *dims = g_rc_box_new (FbDims);

  dims->outer = outer ? g_rc_box_acquire ((FbDims *)outer) : NULL;
  dims->values = g_hash_table_new_full (g_str_hash, g_str_equal, NULL, g_free);
  dims->names = g_ptr_array_new_null_terminated (1, g_free, TRUE);
  return dims;
}

FbDims *
fb_dims_new (void)
{
  return fb_dims_new_within (NULL);
}

static void
dims_clear (FbDims *dims)
{
  g_clear_pointer (&dims->outer, fb_dims_free);
  g_hash_table_unref (dims->values);
  g_ptr_array_unref (dims->names);
}

void
fb_dims_free (FbDims *dims)
{
  g_rc_box_release_full (dims, (GDestroyNotify)dims_clear);
}

void
fb_dims_set (FbDims *dims, const char *name, FbFraction value)
{
  FbFraction *place = g_hash_table_lookup (dims->values, name);

  if (!place) {
    char *key = g_strdup (name);

    place = g_new (FbFraction, 1);
    g_ptr_array_add (dims->names, key);
    g_hash_table_insert (dims->values, key, place);
  }
  *place = value;
}

void
fb_dims_hide (FbDims *dims, const char *name)
{
  fb_dims_set (dims, name, (FbFraction){ 0, 0 });
}

gboolean
fb_dims_get (const FbDims *dims, const char *name, FbFraction *value)
{
  const FbFraction *place = NULL;

  for (; dims && !place; dims = dims->outer)
    place = g_hash_table_lookup (dims->values, name);
  if (!place || place->den == 0)
    return FALSE;
  if (value)
    *value = *place;
  return TRUE;
}

void
fb_dims_resolve (FbDims *dims, JsonObject *written)
{
  gboolean progress = TRUE;

  for (int budget = MOST_EVALUATIONS; progress && budget > 0;) {
    progress = FALSE;
    FB_JSON_EACH_MEMBER (name, value, written) {
      FbFraction exact;

      budget--;
      if (!fb_dims_get (dims, name, NULL) && fb_expr_read_fraction (value, dims, &exact, NULL)) {
        fb_dims_set (dims, name, exact);
        progress = TRUE;
      }
    }
  }
}

const char *const *
fb_dims_names (const FbDims *dims)
{
  static const char *const none[] = { NULL };

  return dims && dims->names->len ? (const char *const *)dims->names->pdata : none;
}

const char *
fb_dims_suggest (const FbDims *dims, const char *name)
{
  const char *similar = NULL;

  for (; dims && !similar; dims = dims->outer)
    if (dims->names->len <= MOST_NAMES_SEARCHED)
      similar = fb_similar_name (name, fb_dims_names (dims), -1);
  return similar;
}
