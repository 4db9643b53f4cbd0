#include "tensor/listing.h"

#include "base/each.h"

/* More than the shards of the largest checkpoints. */
#define MOST_REMEMBERED 512
/* A file's times move in ticks of the kernel's clock, so a change within one may not show. */
#define CLOCK_TICK_US 20000

static GMutex lock;
static GHashTable *remembered; /* from a file's identity to its FbListing */

FbListing *
fb_listing_new (const FbReader *reader, GPtrArray *entries)
{
  FbListing *listing = g_atomic_rc_box_new0 (FbListing);

  *listing = (FbListing){ reader, entries, g_hash_table_new (g_str_hash, g_str_equal) };
  FB_EACH (FbTensorEntry, entry, entries)
    if (entry->key && !g_hash_table_contains (listing->by_key, entry->key))
      g_hash_table_insert (listing->by_key, entry->key, entry);
  return listing;
}

static void
listing_clear (FbListing *listing)
{
  g_hash_table_unref (listing->by_key);
  g_ptr_array_unref (listing->entries);
}

void
fb_listing_unref (FbListing *listing)
{
  g_atomic_rc_box_release_full (listing, (GDestroyNotify)listing_clear);
}

static gint64
changed_at (const struct stat *status)
{
  return status->st_ctim.tv_sec * G_USEC_PER_SEC + status->st_ctim.tv_nsec / 1000;
}

static GBytes *
identify (const struct stat *status)
{
  gint64 identity[] = { (gint64)status->st_dev, (gint64)status->st_ino, status->st_size,
                        changed_at (status) };
  return g_bytes_new (identity, sizeof identity);
}

FbListing *
fb_listing_recall (const struct stat *status)
{
  g_autoptr (GBytes) identity = identify (status);

  g_mutex_lock (&lock);
  FbListing *listing = remembered ? g_hash_table_lookup (remembered, identity) : NULL;
  if (listing)
    listing = g_atomic_rc_box_acquire (listing);
  g_mutex_unlock (&lock);
  return listing;
}

void
fb_listing_remember (FbListing *listing, const struct stat *status)
{
  if (listing->entries->len < 2 || ABS (g_get_real_time () - changed_at (status)) < CLOCK_TICK_US)
    return;

  g_mutex_lock (&lock);
  if (!remembered)
    remembered = g_hash_table_new_full (g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref,
                                        (GDestroyNotify)fb_listing_unref);
  if (g_hash_table_size (remembered) == MOST_REMEMBERED)
    g_hash_table_remove_all (remembered);
  g_hash_table_insert (remembered, identify (status), g_atomic_rc_box_acquire (listing));
  g_mutex_unlock (&lock);
}
