/* Names a value by all that it depends on, so that it is known again in another program. */
#pragma once

#include "ir/program.h"

typedef struct {
  guint8 bytes[16];
} FbDigest;

/* One for each value, by its id. Equal digests mean equal cells in the same layout. Node ids play
 * no part, but through the random fills that they seed. */
FbDigest *fb_digest_values (const FbProgram *program);
FbDigest fb_digest_extend (FbDigest digest, const char *text);

guint fb_digest_hash (gconstpointer digest);
gboolean fb_digest_equal (gconstpointer a, gconstpointer b);
