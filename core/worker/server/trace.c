#include "worker/server/trace.h"

#include "base/error.h"

/* Each look runs all that lies upstream, so it takes in the nearest wires too, within these. */
#define BATCH_WIRES 48
#define BATCH_BYTES ((gint64)512 << 20)

typedef struct {
  const FbAsker *asker;
  GHashTable *seen; /* the FbStats of each wire so far */
} Trace;

/* Appends the wires into the node that @wire comes from, each as "node:port". */
static void
add_sources (FbGraph *graph, const char *wire, GPtrArray *sources)
{
  int slot = 0;
  const FbNode *node = fb_graph_find_port (graph, wire, &slot, NULL);

  for (int i = 0; node && i < node->n_wires; i++) {
    const FbWire *in = &node->wires[i];
    /* A constant infinity, as in a mask, is meant. */
    if (fb_wire_get_type (in) && in->from->op != &fb_op_constant
        && (!node->bypass || in->slot == node->op->bypass))
      g_ptr_array_add (sources, fb_node_format_port (in->from, in->from_slot));
  }
}

static gint64
bytes_on (FbGraph *graph, const char *wire)
{
  int slot = 0;
  const FbNode *node = fb_graph_find_port (graph, wire, &slot, NULL);
  const FbType *type = node ? fb_node_get_type (node, slot) : NULL;
  return type ? fb_type_span (type) : 0;
}

static char **
choose_batch (Trace *trace, FbGraph *graph, const char *wire)
{
  g_autoptr (GPtrArray) queue = g_ptr_array_new_with_free_func (g_free);
  GPtrArray *batch = g_ptr_array_new ();
  gint64 bytes = 0;

  g_ptr_array_add (queue, g_strdup (wire));
  for (guint i = 0; i < queue->len && batch->len < BATCH_WIRES; i++) {
    const char *next = queue->pdata[i];
    if (g_hash_table_contains (trace->seen, next)
        || g_ptr_array_find_with_equal_func (batch, next, g_str_equal, NULL))
      continue;
    bytes += bytes_on (graph, next);
    if (i > 0 && bytes > BATCH_BYTES)
      break;
    g_ptr_array_add (batch, g_strdup (next));
    add_sources (graph, next, queue);
  }
  g_ptr_array_add (batch, NULL);
  return (char **)g_ptr_array_free (batch, FALSE);
}

static gboolean
look_from (Trace *trace, const char *wire, GError **error)
{
  FbWork *work = trace->asker->work;
  FbGraph *graph = fb_work_lock (work, error);
  if (!graph)
    return FALSE;
  g_auto (GStrv) batch = choose_batch (trace, graph, wire);
  fb_work_unlock (work);

  g_autoptr (FbProgram) program = fb_work_expand (work, (const char *const *)batch, error);
  g_autoptr (GPtrArray) tensors =
    program ? fb_scheduler_evaluate (trace->asker, program, error) : NULL;
  for (guint i = 0; tensors && i < tensors->len; i++) {
    FbBackend *backend = fb_scheduler_get_backend (trace->asker->scheduler);
    FbStats stats;
    if (!backend->summarise (backend, tensors->pdata[i], &stats, NULL, error))
      return FALSE;
    g_hash_table_insert (trace->seen, g_strdup (batch[i]), g_memdup2 (&stats, sizeof stats));
  }
  return tensors != NULL;
}

static const FbStats *
find_stats (Trace *trace, const char *wire, GError **error)
{
  if (!g_hash_table_contains (trace->seen, wire) && !look_from (trace, wire, error))
    return NULL;
  return g_hash_table_lookup (trace->seen, wire);
}

/* The first wire into the node of @wire that holds a NaN, or else an infinity, in *@source; NULL if
 * there is neither. */
static gboolean
step_upstream (Trace *trace, const char *wire, char **source, GError **error)
{
  g_autoptr (GPtrArray) sources = g_ptr_array_new_with_free_func (g_free);
  FbGraph *graph = fb_work_lock (trace->asker->work, error);

  if (!graph)
    return FALSE;
  add_sources (graph, wire, sources);
  fb_work_unlock (trace->asker->work);

  for (int infinite = 0; infinite <= 1; infinite++)
    FB_EACH (char, candidate, sources) {
      const FbStats *stats = find_stats (trace, candidate, error);
      if (!stats)
        return FALSE;
      if (infinite ? stats->inf > 0 : stats->nan > 0) {
        *source = g_strdup (candidate);
        return TRUE;
      }
    }
  return TRUE;
}

static char *
name_fully (FbWork *work, const char *wire, GError **error)
{
  FbGraph *graph = fb_work_lock (work, error);
  if (!graph)
    return NULL;

  int slot = 0;
  const FbNode *node = fb_graph_find_port (graph, wire, &slot, NULL);
  char *name = node && node->op && node->op != &fb_op_output ? fb_node_format_port (node, slot)
                                                             : g_strdup (wire);
  fb_work_unlock (work);
  return name;
}

char *
fb_trace_nan (const FbAsker *asker, const char *wire, gint64 *position, GError **error)
{
  g_autoptr (GHashTable) seen = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);
  Trace trace = { asker, seen };
  g_autofree char *culprit = name_fully (asker->work, wire, error);
  const FbStats *stats = culprit ? find_stats (&trace, culprit, error) : NULL;

  if (!stats)
    return NULL;
  if (stats->nan == 0 && stats->inf == 0) {
    fb_fail (error, FB_ERROR_INVALID, "%s holds no NaN or infinity when its nodes run one by one.",
             wire);
    return NULL;
  }
  for (;;) {
    char *source = NULL;
    if (!step_upstream (&trace, culprit, &source, error))
      return NULL;
    if (!source)
      break;
    g_free (culprit);
    culprit = source;
  }
  stats = g_hash_table_lookup (seen, culprit);
  *position = stats->nan > 0 ? stats->first_nan : stats->first_inf;
  return g_steal_pointer (&culprit);
}
