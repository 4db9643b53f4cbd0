/* Finds the values that enter and leave a pass. */
#include "interop/torch/torch-blocks.h"

#include <string.h>

/* How many slashes the two paths have in the part that they share. */
static guint
count_shared_levels (const char *a, const char *b)
{
  guint count = 0;

  for (; *a && *a == *b; a++, b++)
    count += *a == '/';
  return count;
}

/* The same for a value in each pass. */
static char *
describe_value (const FbValue *value)
{
  g_auto (GStrv) parts = g_strsplit (value->prim->node, "/", -1);
  g_autofree char *path = NULL;

  for (char **part = parts; part[0] && part[1]; part++)
    if (!(*part)[strspn (*part, "0123456789")])
      **part = '\0';
  path = g_strjoinv ("/", parts);
  return g_strconcat (path, ":", value->port, NULL);
}

/* Keeps the outermost level at which a port is read in any pass. All passes return it that far, so
 * that a wire into one of them does not break their loop. */
static void
note_reach (GHashTable *reaches, const FbValue *value)
{
  char *key = describe_value (value);
  gpointer known;
  guint level = value->is_result ? 0 : G_MAXUINT;

  FB_EACH (FbPrim, user, value->users)
    level = MIN (level, count_shared_levels (user->node, value->prim->node));
  if (g_hash_table_lookup_extended (reaches, key, NULL, &known))
    level = MIN (level, GPOINTER_TO_UINT (known));
  g_hash_table_insert (reaches, key, GUINT_TO_POINTER (level));
}

static gboolean
is_within (const FbTorchCall *call, const FbPrim *prim)
{
  return prim->id >= call->first && prim->id < call->end;
}

static gboolean
is_returned (GHashTable *reaches, const FbTorchCall *call, const FbValue *value)
{
  g_autofree char *key = value->port ? describe_value (value) : NULL;

  FB_EACH (FbPrim, user, value->users)
    if (!is_within (call, user))
      return TRUE;
  return value->is_result
         || (key
             && GPOINTER_TO_UINT (g_hash_table_lookup (reaches, key))
                  < count_shared_levels (call->prefix, call->prefix));
}

GHashTable *
fb_torch_find_reaches (const FbProgram *program)
{
  GHashTable *reaches = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);

  FB_EACH (FbValue, value, program->values)
    if (value->port)
      note_reach (reaches, value);
  return reaches;
}

/* A constant is written out wherever it is read. */
void
fb_torch_find_edge (FbTorchCall *call, const FbProgram *program, GHashTable *reaches)
{
  g_autoptr (GHashTable) seen = g_hash_table_new (NULL, NULL);

  for (guint i = call->first; i < call->end; i++) {
    const FbPrim *prim = program->prims->pdata[i];

    call->has_weights |= prim->kind == FB_PRIM_INPUT;
    for (int slot = 0; slot < prim->n_operands; slot++) {
      FbValue *value = prim->operands[slot];

      if (value && !is_within (call, value->prim) && !fb_torch_is_constant (value)
          && g_hash_table_add (seen, value))
        g_ptr_array_add (call->arguments, value);
    }
    for (int slot = 0; slot < prim->n_outputs; slot++) {
      FbValue *value = prim->outputs[slot];

      if (value && !fb_torch_is_constant (value) && is_returned (reaches, call, value))
        g_ptr_array_add (call->results, value);
    }
  }
}
