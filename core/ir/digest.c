#include "ir/digest.h"

#include <string.h>

static void
add (GChecksum *sum, gconstpointer data, gsize size)
{
  g_checksum_update (sum, data, (gssize)size);
}

/* Leaves @sum ready for the next digest. */
static FbDigest
finish (GChecksum *sum)
{
  FbDigest digest;
  gsize size = sizeof digest.bytes;

  g_checksum_get_digest (sum, digest.bytes, &size);
  g_checksum_reset (sum);
  return digest;
}

static FbDigest
digest_prim (GChecksum *sum, const FbProgram *program, const FbPrim *prim, const FbDigest *digests)
{
  add (sum, (int[]){ prim->kind, prim->compute, program->tf32, prim->n_operands },
       4 * sizeof (int));
  add (sum, &prim->params, sizeof prim->params);
  for (int slot = 0; slot < prim->n_operands; slot++)
    add (sum, prim->operands[slot] ? &digests[prim->operands[slot]->id] : &(FbDigest){ 0 },
         sizeof (FbDigest));
  if (prim->kind == FB_PRIM_INPUT) {
    g_autofree char *contents = fb_fill_digest (&prim->fill, &prim->outputs[0]->type);

    add (sum, contents, strlen (contents));
  }
  return finish (sum);
}

FbDigest *
fb_digest_values (const FbProgram *program)
{
  g_autoptr (GChecksum) sum = g_checksum_new (G_CHECKSUM_MD5);
  FbDigest *digests = g_new0 (FbDigest, program->values->len + 1);

  FB_EACH (FbPrim, prim, program->prims) {
    FbDigest maker = digest_prim (sum, program, prim, digests);

    for (int slot = 0; slot < prim->n_outputs; slot++) {
      const FbValue *value = prim->outputs[slot];

      if (!value)
        continue;
      add (sum, &maker, sizeof maker);
      add (sum, (gint64[]){ slot, value->type.dtype, value->rounded, value->offset },
           4 * sizeof (gint64));
      add (sum, value->type.shape, value->type.rank * sizeof (gint64));
      add (sum, value->type.strides, value->type.rank * sizeof (gint64));
      digests[value->id] = finish (sum);
    }
  }
  return digests;
}

FbDigest
fb_digest_extend (FbDigest digest, const char *text)
{
  g_autoptr (GChecksum) sum = g_checksum_new (G_CHECKSUM_MD5);

  add (sum, &digest, sizeof digest);
  add (sum, text, strlen (text));
  return finish (sum);
}

guint
fb_digest_hash (gconstpointer digest)
{
  guint hash;

  memcpy (&hash, digest, sizeof hash);
  return hash;
}

gboolean
fb_digest_equal (gconstpointer a, gconstpointer b)
{
  return memcmp (a, b, sizeof (FbDigest)) == 0;
}
