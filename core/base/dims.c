/* Tables of named dimensions. */
#include "base/expr.h"
#include "base/json.h"
#include "base/text.h"

#include <string.h>

/* A file could have so many that searching them for each mistake would take minutes. */
#define MOST_NAMES_SEARCHED 256
#define MOST_EVALUATIONS 1000000
/* Each pass of a block has a table, mostly with fewer names than this, which are not hashed. */
#define FEW_NAMES 8

/* The denominator is 0 while it is hidden. */
typedef struct {
  FbFraction value;
  char name[];
} Entry;

struct _FbDims {
  FbDims *outer;
  GPtrArray *names;  /* each lies in an Entry */
  GHashTable *index; /* a set of them, or NULL while they are few */
};

static Entry *
entry_of (char *name)
{
  return (Entry *)(name - G_STRUCT_OFFSET (Entry, name));
}

static void
free_name (gpointer name)
{
  g_free (entry_of (name));
}

static Entry *
find_own (const FbDims *dims, const char *name)
{
  char *found = dims->index ? g_hash_table_lookup (dims->index, name) : NULL;

  for (guint i = 0; !dims->index && !found && i < dims->names->len; i++)
    if (strcmp (dims->names->pdata[i], name) == 0)
      found = dims->names->pdata[i];
  return found ? entry_of (found) : NULL;
}

FbDims *
fb_dims_new_within (const FbDims *outer)
{
  FbDims *dims = g_rc_box_new0 (FbDims);

  dims->outer = outer ? g_rc_box_acquire ((FbDims *)outer) : NULL;
  dims->names = g_ptr_array_new_null_terminated (1, free_name, TRUE);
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
  g_clear_pointer (&dims->index, g_hash_table_unref);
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
  Entry *entry = find_own (dims, name);
  gsize size = strlen (name) + 1;

  if (!entry) {
    entry = g_malloc (sizeof *entry + size);
    g_ptr_array_add (dims->names, memcpy (entry->name, name, size));
  }
  entry->value = value;
  if (!dims->index && dims->names->len > FEW_NAMES)
    dims->index = g_hash_table_new (g_str_hash, g_str_equal);
  while (dims->index && g_hash_table_size (dims->index) < dims->names->len)
    g_hash_table_add (dims->index, dims->names->pdata[g_hash_table_size (dims->index)]);
}

void
fb_dims_hide (FbDims *dims, const char *name)
{
  fb_dims_set (dims, name, (FbFraction){ 0, 0 });
}

gboolean
fb_dims_get (const FbDims *dims, const char *name, FbFraction *value)
{
  const Entry *entry = NULL;

  for (; dims && !entry; dims = dims->outer)
    entry = find_own (dims, name);
  if (!entry || entry->value.den == 0)
    return FALSE;
  if (value)
    *value = entry->value;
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
