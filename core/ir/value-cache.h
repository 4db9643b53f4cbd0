/* Values that earlier runs computed, so that after an edit only what lies downstream of it runs.
 *
 * Over its budget it drops what the latest program does not have, and then the largest values: a
 * model's residual stream outlasts its wider activations. */
#pragma once

#include "ir/digest.h"

typedef struct FbValueCache FbValueCache;

FbValueCache *fb_value_cache_new (void);
void fb_value_cache_free (FbValueCache *cache);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbValueCache, fb_value_cache_free)

gint64 fb_value_cache_get_size (const FbValueCache *cache);
/* Drops values until they take at most @bytes, now and from now on. */
void fb_value_cache_set_budget (FbValueCache *cache, gint64 bytes);
void fb_value_cache_clear (FbValueCache *cache);
/* Makes @program the latest. Returns the digests of its values. */
FbDigest *fb_value_cache_open (FbValueCache *cache, const FbProgram *program);

/* Another reference to the tensor, or NULL. @time_us, which may be NULL, gets what it cost. */
FbTensor *fb_value_cache_find (const FbValueCache *cache, FbDigest digest, double *time_us);
/* Makes room for a value of @type. FALSE if it is there already, or the others are worth more. */
gboolean fb_value_cache_admit (FbValueCache *cache, FbDigest digest, const FbType *type);
/* Takes @tensor, which has been admitted and never changes. */
void fb_value_cache_add (FbValueCache *cache, FbDigest digest, FbTensor *tensor, double time_us);

/* A mark takes no room, and says whatever its digest means to the caller. */
void fb_value_cache_mark (FbValueCache *cache, FbDigest digest);
gboolean fb_value_cache_is_marked (const FbValueCache *cache, FbDigest digest);
