#include "ir/value-cache.h"

/* Also a small value takes an allocation and an entry. */
#define LEAST_BYTES 4096
#define MAX_MARKS 100000
/* A value that this many programs in a row have not had is dropped. That leaves it for an undo. */
#define MAX_AGE 4

typedef struct {
  FbDigest digest;
  FbTensor *tensor;
  double time_us;
  gint64 size;
  guint64 program, serial; /* the latest program that has it, and when it was added */
  GSequenceIter *place;
} Entry;

struct FbValueCache {
  GHashTable *entries, *marks; /* by digest */
  GSequence *queue;            /* of Entry, the first to go first */
  gint64 size, budget;
  guint64 n_programs, n_added;
};

static int
by_worth (gconstpointer a, gconstpointer b, gpointer unused)
{
  const Entry *x = a, *y = b;

  if (x->program != y->program)
    return x->program < y->program ? -1 : 1;
  if (x->size != y->size)
    return x->size > y->size ? -1 : 1;
  return (x->serial > y->serial) - (x->serial < y->serial);
}

static void
entry_free (gpointer data)
{
  Entry *entry = data;

  g_sequence_remove (entry->place);
  fb_tensor_free (entry->tensor);
  g_free (entry);
}

FbValueCache *
fb_value_cache_new (void)
{
  FbValueCache cache = { g_hash_table_new_full (fb_digest_hash, fb_digest_equal, NULL, entry_free),
                         g_hash_table_new_full (fb_digest_hash, fb_digest_equal, g_free, NULL),
                         g_sequence_new (NULL) };

  return g_memdup2 (&cache, sizeof cache);
}

void
fb_value_cache_free (FbValueCache *cache)
{
  g_hash_table_unref (cache->entries);
  g_hash_table_unref (cache->marks);
  g_sequence_free (cache->queue);
  g_free (cache);
}

gint64
fb_value_cache_get_size (const FbValueCache *cache)
{
  return cache->size;
}

static Entry *
least_worth (const FbValueCache *cache)
{
  return g_sequence_get (g_sequence_get_begin_iter (cache->queue));
}

static void
drop (FbValueCache *cache, Entry *entry)
{
  cache->size -= entry->size;
  g_hash_table_remove (cache->entries, &entry->digest);
}

void
fb_value_cache_set_budget (FbValueCache *cache, gint64 bytes)
{
  cache->budget = MAX (bytes, 0);
  while (cache->size > cache->budget)
    drop (cache, least_worth (cache));
}

void
fb_value_cache_clear (FbValueCache *cache)
{
  g_hash_table_remove_all (cache->entries);
  g_hash_table_remove_all (cache->marks);
  cache->size = 0;
}

FbDigest *
fb_value_cache_open (FbValueCache *cache, const FbProgram *program)
{
  FbDigest *digests = fb_digest_values (program);

  cache->n_programs++;
  for (guint i = 0; i < program->values->len; i++) {
    Entry *entry = g_hash_table_lookup (cache->entries, &digests[i]);

    if (entry)
      entry->program = cache->n_programs;
  }
  g_sequence_sort (cache->queue, by_worth, NULL);
  while (cache->size && least_worth (cache)->program + MAX_AGE <= cache->n_programs)
    drop (cache, least_worth (cache));
  return digests;
}

FbTensor *
fb_value_cache_find (const FbValueCache *cache, FbDigest digest, double *time_us)
{
  const Entry *entry = g_hash_table_lookup (cache->entries, &digest);

  if (entry && time_us)
    *time_us = entry->time_us;
  return entry ? fb_tensor_view (entry->tensor, &entry->tensor->type, 0) : NULL;
}

static Entry
next_entry (const FbValueCache *cache, FbDigest digest, const FbType *type)
{
  return (Entry){ digest, .size = MAX (fb_type_span (type), LEAST_BYTES),
                  .program = cache->n_programs, .serial = cache->n_added };
}

gboolean
fb_value_cache_admit (FbValueCache *cache, FbDigest digest, const FbType *type)
{
  Entry entry = next_entry (cache, digest, type);

  if (entry.size > cache->budget || g_hash_table_contains (cache->entries, &digest))
    return FALSE;
  while (cache->size + entry.size > cache->budget) {
    if (by_worth (least_worth (cache), &entry, NULL) > 0)
      return FALSE;
    drop (cache, least_worth (cache));
  }
  return TRUE;
}

void
fb_value_cache_add (FbValueCache *cache, FbDigest digest, FbTensor *tensor, double time_us)
{
  Entry *entry = g_new (Entry, 1);

  *entry = next_entry (cache, digest, &tensor->type);
  entry->tensor = tensor;
  entry->time_us = time_us;
  entry->place = g_sequence_insert_sorted (cache->queue, entry, by_worth, NULL);
  g_hash_table_insert (cache->entries, &entry->digest, entry);
  cache->size += entry->size;
  cache->n_added++;
}

void
fb_value_cache_mark (FbValueCache *cache, FbDigest digest)
{
  if (g_hash_table_size (cache->marks) >= MAX_MARKS)
    g_hash_table_remove_all (cache->marks);
  g_hash_table_add (cache->marks, g_memdup2 (&digest, sizeof digest));
}

gboolean
fb_value_cache_is_marked (const FbValueCache *cache, FbDigest digest)
{
  return g_hash_table_contains (cache->marks, &digest);
}
