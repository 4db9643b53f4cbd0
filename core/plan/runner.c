#include "plan/runner.h"

FbSignature *
fb_signature_new (const FbProgram *program)
{
  FbSignature signature = { fb_program_ref (program), g_ptr_array_new (),
                            g_array_new (FALSE, FALSE, sizeof (FbCallResult)) };

  FB_EACH (FbResult, result, program->results) {
    FbCallResult dense = { result->value->type, -1 };

    fb_type_follow (&dense.type, &result->value->type);
    g_array_append_val (signature.results, dense);
  }
  return g_memdup2 (&signature, sizeof signature);
}

void
fb_signature_free (FbSignature *signature)
{
  fb_program_free (signature->program);
  g_ptr_array_unref (signature->arguments);
  g_array_unref (signature->results);
  g_free (signature);
}

gboolean
fb_result_is_direct (const FbCallResult *result, const FbValue *value)
{
  const FbValue *base = value->base;

  return result->updates < 0 && !fb_prim_is_source (base->prim) && !fb_prim_is_in_place (base->prim)
         && value->offset == 0 && fb_type_equal (&value->type, &result->type)
         && fb_type_span (&base->type) == fb_type_span (&result->type);
}

/* It leaves the runner's table with its last user. */
typedef struct {
  FbRunner *runner;
  char *digest;
  GBytes *memory;
} SharedFill;

static void
shared_fill_free (gpointer data)
{
  g_autofree SharedFill *fill = data;

  g_hash_table_remove (fill->runner->fills, fill->digest);
  if (g_hash_table_size (fill->runner->fills) == 0)
    g_clear_pointer (&fill->runner->fills, g_hash_table_unref);
  g_bytes_unref (fill->memory);
  g_free (fill->digest);
}

GBytes *
fb_runner_share_fill (FbRunner *self, const FbValue *source, GError **error)
{
  if (source->prim->kind != FB_PRIM_INPUT)
    return self->fill (self, source, error);

  g_autofree char *digest = fb_fill_digest (&source->prim->fill, &source->type);
  GBytes *shared = self->fills ? g_hash_table_lookup (self->fills, digest) : NULL;

  if (shared)
    return g_bytes_ref (shared);

  SharedFill fill = { self, digest, self->fill (self, source, error) };

  if (!fill.memory)
    return NULL;
  shared = g_bytes_new_with_free_func (g_bytes_get_data (fill.memory, NULL),
                                       g_bytes_get_size (fill.memory), shared_fill_free,
                                       g_memdup2 (&fill, sizeof fill));
  if (!self->fills)
    self->fills = g_hash_table_new (g_str_hash, g_str_equal);
  g_hash_table_insert (self->fills, g_steal_pointer (&digest), shared);
  return shared;
}
