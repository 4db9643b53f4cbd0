#include "plan/peak.h"

#include "base/fold-path.h"
#include "base/json.h"

/* Of each kind. */
#define MOST_LISTED 40

/* The steps in which a value has memory: from @first to before @end. */
typedef struct {
  guint first, end;
  gboolean is_prepared;
} Lifetime;

static void
use (Lifetime *lifetimes, const FbValue *value, guint step)
{
  lifetimes[value->base->id].end = MAX (lifetimes[value->base->id].end, step + 1);
}

/* Returns the fullest step. */
static guint
find_peak (FbPeak *peak, const FbProgram *program, Lifetime *lifetimes, guint n_steps,
           const gint64 *workspaces)
{
  g_autofree gint64 *changes = g_new0 (gint64, n_steps + 2);
  gint64 live = 0, most = 0;
  guint fullest = 0;

  FB_EACH (FbResult, result, program->results)
    if (lifetimes[result->value->base->id].end > 0)
      use (lifetimes, result->value, n_steps);
  FB_EACH (FbValue, value, program->values) {
    Lifetime *lifetime = &lifetimes[value->id];

    if (fb_prim_is_source (value->prim))
      *lifetime = (Lifetime){ 0, n_steps + 1 };
    if (lifetime->end > 0) {
      changes[lifetime->first] += fb_type_span (&value->type);
      changes[lifetime->end] -= fb_type_span (&value->type);
    }
  }
  for (guint step = 0; step < n_steps; step++) {
    gint64 workspace = workspaces ? workspaces[step] : 0;

    live += changes[step];
    if (live + workspace > most) {
      most = live + workspace;
      fullest = step;
      peak->workspace = workspace;
    }
  }

  peak->bytes = peak->workspace;
  peak->values = g_ptr_array_new ();
  peak->prepared = g_ptr_array_new ();
  FB_EACH (FbValue, value, program->values)
    if (lifetimes[value->id].first <= fullest && fullest < lifetimes[value->id].end) {
      peak->bytes += fb_type_span (&value->type);
      g_ptr_array_add (peak->values, value);
      if (lifetimes[value->id].is_prepared)
        g_ptr_array_add (peak->prepared, value);
    }
  return fullest;
}

FbPeak
fb_program_find_peak (const FbProgram *program)
{
  g_autofree Lifetime *lifetimes = g_new0 (Lifetime, program->values->len + 1);
  FbPeak peak = { 0 };

  FB_EACH (FbValue, value, program->values) {
    if (value->base == value)
      lifetimes[value->id].first = value->prim->id;
    use (lifetimes, value, value->prim->id);
    FB_EACH (FbPrim, user, value->users)
      use (lifetimes, value, user->id);
  }

  guint fullest = find_peak (&peak, program, lifetimes, program->prims->len, NULL);
  if (fullest < program->prims->len && !fb_prim_is_source (program->prims->pdata[fullest]))
    peak.node = ((const FbPrim *)program->prims->pdata[fullest])->node;
  return peak;
}

FbPeak
fb_plan_find_peak (const FbPlan *plan, const gint64 *workspaces)
{
  g_autofree Lifetime *lifetimes = g_new0 (Lifetime, plan->program->values->len + 1);
  guint n_steps = plan->groups->len;
  FbPeak peak = { 0 };

  for (guint step = 0; step < n_steps; step++) {
    const FbGroup *group = plan->groups->pdata[step];

    FB_EACH (FbValue, output, group->outputs)
      if (!fb_prim_is_in_place (output->prim))
        lifetimes[output->base->id] = (Lifetime){ step, step + 1, group->is_prepared };
    FB_EACH (FbValue, input, group->inputs) {
      const Lifetime *lifetime = &lifetimes[input->base->id];

      /* What is prepared must last for every later run. */
      if (lifetime->end > 0)
        use (lifetimes, input, lifetime->is_prepared && !group->is_prepared ? n_steps : step);
    }
  }

  guint fullest = find_peak (&peak, plan->program, lifetimes, n_steps, workspaces);
  const FbGroup *group = fullest < n_steps ? plan->groups->pdata[fullest] : NULL;
  if (group && group->program)
    peak.node = ((const FbPrim *)group->prims->pdata[group->prims->len - 1])->node;
  return peak;
}

void
fb_peak_clear (FbPeak *peak)
{
  g_clear_pointer (&peak->values, g_ptr_array_unref);
  g_clear_pointer (&peak->prepared, g_ptr_array_unref);
}

/* The tensors of one type that one node has, in all passes. */
typedef struct {
  const FbValue *value; /* the first */
  gint64 count, bytes;
  gboolean spans_passes;
} Entry;

static int
largest_first (gconstpointer a, gconstpointer b)
{
  gint64 x = (*(Entry *const *)a)->bytes, y = (*(Entry *const *)b)->bytes;

  return (x < y) - (x > y);
}

static JsonNode *
entry_to_json (const Entry *entry)
{
  const FbValue *value = entry->value;

  return fb_json_from_object (fb_json_object (
    "node", fb_json_string (value->prim->node), "passes",
    entry->spans_passes ? fb_json_take_string (fb_fold_path (value->prim->node)) : NULL, "dtype",
    fb_json_string (fb_dtype_name (value->type.dtype)), "shape",
    fb_json_ints (value->type.shape, value->type.rank), "count", fb_json_int (entry->count),
    "bytes", fb_json_int (entry->bytes), NULL));
}

static JsonNode *
list_tensors (GPtrArray *values)
{
  g_autoptr (GHashTable) by_name = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  g_autoptr (GPtrArray) entries = g_ptr_array_new_with_free_func (g_free);
  JsonArray *tensors = json_array_new ();
  gint64 bytes = 0;

  FB_EACH (FbValue, value, values) {
    g_autofree char *path = fb_fold_path (value->prim->node);
    g_autofree char *shape = fb_type_format_shape (&value->type);
    g_autofree char *name = g_strconcat (path, " ", fb_dtype_name (value->type.dtype), shape, NULL);
    Entry *entry = g_hash_table_lookup (by_name, name);

    if (!entry) {
      entry = g_memdup2 (&(Entry){ value }, sizeof *entry);
      g_ptr_array_add (entries, entry);
      g_hash_table_insert (by_name, g_steal_pointer (&name), entry);
    }
    entry->spans_passes |= !g_str_equal (entry->value->prim->node, value->prim->node);
    entry->count++;
    entry->bytes += fb_type_span (&value->type);
    bytes += fb_type_span (&value->type);
  }
  g_ptr_array_sort (entries, largest_first);
  for (guint i = 0; i < MIN (entries->len, MOST_LISTED); i++)
    json_array_add_element (tensors, entry_to_json (entries->pdata[i]));
  return fb_json_from_object (fb_json_object ("bytes", fb_json_int (bytes), "count",
                                              fb_json_int (values->len), "tensors",
                                              fb_json_from_array (tensors), NULL));
}

JsonObject *
fb_peak_to_json (const FbPeak *peak)
{
  g_autoptr (GPtrArray) computed = g_ptr_array_new (), inputs = g_ptr_array_new (),
                        weights = g_ptr_array_new ();
  guint next = 0;

  FB_EACH (FbValue, value, peak->values)
    if (next < peak->prepared->len && peak->prepared->pdata[next] == value)
      next++;
    else if (fb_prim_is_source (value->prim))
      g_ptr_array_add (value->prim->is_weight ? weights : inputs, value);
    else
      g_ptr_array_add (computed, value);
  return fb_json_object (
    "bytes", fb_json_int (peak->bytes), "node", fb_json_string (peak->node), "computed",
    list_tensors (computed), "inputs", list_tensors (inputs), "weights", list_tensors (weights),
    "prepared", list_tensors (peak->prepared), "workspace", fb_json_int (peak->workspace), NULL);
}
