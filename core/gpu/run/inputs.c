#include "gpu/run/inputs.h"

#include "gpu/reference/tensors.h"

#define MAX_SPARES 256

typedef struct {
  GBytes *memory;
  guint64 last_used;
  char digest[];
} Entry;

struct FbInputs {
  FbGpu *gpu;
  GHashTable *entries; /* by digest */
  guint64 clock;
  const FbRequest *request;
  int n_loaded, n_missing;
};

static void
entry_free (gpointer data)
{
  g_bytes_unref (((Entry *)data)->memory);
  g_free (data);
}

FbInputs *
fb_inputs_new (FbGpu *gpu)
{
  FbInputs inputs = { gpu, g_hash_table_new_full (g_str_hash, g_str_equal, NULL, entry_free) };

  return g_memdup2 (&inputs, sizeof inputs);
}

void
fb_inputs_free (FbInputs *inputs)
{
  g_hash_table_unref (inputs->entries);
  g_free (inputs);
}

void
fb_inputs_forget (FbInputs *inputs)
{
  g_hash_table_remove_all (inputs->entries);
}

void
fb_inputs_report_to (FbInputs *inputs, const FbRequest *request)
{
  inputs->request = request;
}

static void
note_loaded (FbInputs *inputs)
{
  const FbRequest *request = inputs->request;

  if (request && request->progress && inputs->n_loaded < inputs->n_missing)
    request->progress ("Loading inputs and weights", ++inputs->n_loaded, inputs->n_missing,
                       request->data);
}

static void
source_fill (const FbValue *source, FbFill *fill)
{
  const FbPrim *prim = source->prim;
  FbType cell = FB_TYPE (prim->compute == FB_I64 ? FB_I64 : FB_F64, 1);

  if (prim->kind == FB_PRIM_INPUT) {
    fb_fill_copy (fill, &prim->fill);
    return;
  }
  *fill = (FbFill){ .kind = FB_FILL_VALUES, .values = fb_tensor_new (&cell, NULL) };
  if (prim->compute == FB_I64)
    *(gint64 *)fill->values->data = prim->params.constant.whole;
  else
    *(double *)fill->values->data = prim->params.constant.real;
}

GBytes *
fb_inputs_make (FbInputs *inputs, const FbValue *source, GError **error)
{
  g_auto (FbFill) fill = { 0 };
  g_autoptr (GBytes) memory = fb_gpu_alloc (inputs->gpu, fb_type_span (&source->type), error);

  source_fill (source, &fill);
  if (memory && fb_gpu_fill (inputs->gpu, &fill, &source->type, fb_address (memory), error))
    return g_steal_pointer (&memory);
  g_prefix_error (error, "%s: ", source->prim->node);
  return NULL;
}

GBytes *
fb_inputs_get (FbInputs *inputs, const FbValue *source, GError **error)
{
  g_auto (FbFill) fill = { 0 };
  g_autofree char *digest = NULL;
  g_autoptr (GBytes) memory = NULL;
  Entry *entry;

  source_fill (source, &fill);
  digest = fb_fill_digest (&fill, &source->type);
  entry = g_hash_table_lookup (inputs->entries, digest);
  if (entry)
    return entry->memory;

  memory = fb_inputs_make (inputs, source, error);
  if (!memory)
    return NULL;
  if (source->prim->kind == FB_PRIM_INPUT)
    note_loaded (inputs);
  entry = g_malloc (sizeof *entry + strlen (digest) + 1);
  *entry = (Entry){ g_steal_pointer (&memory), inputs->clock };
  memcpy (entry->digest, digest, strlen (digest) + 1);
  g_hash_table_insert (inputs->entries, entry->digest, entry);
  return entry->memory;
}

static int
newest_first (gconstpointer a, gconstpointer b)
{
  guint64 x = ((const Entry *)a)->last_used, y = ((const Entry *)b)->last_used;

  return (x < y) - (x > y);
}

gint64
fb_inputs_trim (FbInputs *inputs, const FbProgram *program, gint64 spare)
{
  g_autoptr (GList) entries = NULL;
  gint64 missing = 0;
  int n_spares = 0;

  inputs->clock++;
  inputs->n_loaded = inputs->n_missing = 0;
  FB_EACH (FbValue, input, program->inputs) {
    g_autofree char *digest = fb_fill_digest (&input->prim->fill, &input->type);
    Entry *entry = g_hash_table_lookup (inputs->entries, digest);

    inputs->n_missing += !entry;
    if (entry)
      entry->last_used = inputs->clock;
    else
      missing += fb_type_span (&input->type);
  }
  entries = g_list_sort (g_hash_table_get_values (inputs->entries), newest_first);
  for (GList *item = entries; item; item = item->next) {
    Entry *entry = item->data;

    if (entry->last_used == inputs->clock)
      continue;
    spare -= (gint64)g_bytes_get_size (entry->memory);
    if (spare < 0 || ++n_spares > MAX_SPARES)
      g_hash_table_remove (inputs->entries, entry->digest);
  }
  return missing;
}
