/* What a tensor file holds, by its header. A graph asks once for each of its inputs, so the
 * listings of archives are remembered for as long as their files stay unchanged. Any thread may use
 * these. */
#pragma once

#include "tensor/formats/formats.h"

#include <sys/stat.h>

typedef struct {
  const FbReader *reader;
  GPtrArray *entries; /* of FbTensorEntry */
  GHashTable *by_key;
} FbListing;

/* Takes @entries. */
FbListing *fb_listing_new (const FbReader *reader, GPtrArray *entries);
void fb_listing_unref (FbListing *listing);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbListing, fb_listing_unref)

/* A reference to the listing of the file that has @status, or NULL. */
FbListing *fb_listing_recall (const struct stat *status);
/* @status is the file's from before it was read. */
void fb_listing_remember (FbListing *listing, const struct stat *status);
