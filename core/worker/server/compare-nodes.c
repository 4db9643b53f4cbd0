/* Both graphs become one program, which also subtracts their tensors, so nothing is downloaded but
 * statistics. What the two compute alike stands in it once, and differs by exactly 0. */
#include "worker/server/compare-nodes.h"

#include "graph/block.h"
#include "tensor/file.h"
#include "worker/server/widen.h"

#include <math.h>

typedef struct {
  char *path;
  FbType type; /* of its first output */
} Entry;

typedef struct {
  FbProgram *program; /* with a result for each pair */
  FbValue **copies;
  guint n_copied; /* of its primitives */
} Side;

typedef struct {
  FbBuilder *b;
  GHashTable *prims; /* from all that decides what a primitive gives to its copy */
  Side sides[2];
} Joint;

static void
entry_free (Entry *entry)
{
  g_free (entry->path);
  g_free (entry);
}

static void
add_entry (const FbPlace *place, gpointer entries)
{
  const FbType *type = fb_place_get_type (place, 0);

  if (type)
    g_ptr_array_add (entries,
                     g_memdup2 (&(Entry){ g_strdup (place->path), *type }, sizeof (Entry)));
}

static gboolean
is_inside (const Entry *entry, const Entry *block)
{
  return g_str_has_prefix (entry->path, block->path) && entry->path[strlen (block->path)] == '/';
}

/* A walk meets a block before its nodes, but its result comes after theirs. */
static void
put_blocks_last (GPtrArray *entries)
{
  g_autoptr (GPtrArray) open = g_ptr_array_new ();

  for (guint i = 0, done = 0; i <= entries->len; i++) {
    Entry *next = i < entries->len ? entries->pdata[i] : NULL;
    while (open->len > 0 && !(next && is_inside (next, open->pdata[open->len - 1])))
      entries->pdata[done++] = g_ptr_array_steal_index (open, open->len - 1);
    g_ptr_array_add (open, next);
  }
}

/* Each node after those that it reads. */
static GPtrArray *
list_entries (FbWork *work, GError **error)
{
  FbGraph *graph = fb_work_lock_document (work, error);
  if (!graph)
    return NULL;

  GPtrArray *entries = g_ptr_array_new_with_free_func ((GDestroyNotify)entry_free);
  fb_graph_walk (graph, add_entry, entries);
  fb_work_unlock (work);
  put_blocks_last (entries);
  return entries;
}

/* By flat names, so that a graph with blocks meets its flattened form. Lists the rest in @report.
 */
static void
pair_up (GPtrArray *of_a, GPtrArray *of_b, GPtrArray **paths, JsonObject *report)
{
  g_autoptr (GHashTable) unmet = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);

  FB_EACH (Entry, entry, of_b)
    g_hash_table_insert (unmet, fb_path_flatten (entry->path), entry);
  FB_EACH (Entry, entry, of_a) {
    g_autofree char *name = fb_path_flatten (entry->path);
    const Entry *other = g_hash_table_lookup (unmet, name);

    if (other && fb_tensor_file_fits (&entry->type, &other->type)) {
      g_ptr_array_add (paths[0], entry->path);
      g_ptr_array_add (paths[1], other->path);
    } else {
      fb_json_push (report, other ? "reshaped" : "only_a", fb_json_string (entry->path));
    }
    g_hash_table_remove (unmet, name);
  }
  FB_EACH (Entry, entry, of_b) {
    g_autofree char *name = fb_path_flatten (entry->path);
    if (g_hash_table_contains (unmet, name))
      fb_json_push (report, "only_b", fb_json_string (entry->path));
  }
}

static void
append (GByteArray *key, gconstpointer data, gsize size)
{
  g_byte_array_append (key, data, (guint)size);
}

static GBytes *
identify (const Side *side, const FbPrim *prim)
{
  GByteArray *key = g_byte_array_new ();
  int head[] = { prim->kind, prim->compute, prim->n_operands,
                 fb_prim_is_source (prim) ? FALSE : side->program->tf32 };

  append (key, head, sizeof head);
  append (key, &prim->params, sizeof prim->params);
  for (int slot = 0; slot < prim->n_operands; slot++) {
    guint id = prim->operands[slot] ? side->copies[prim->operands[slot]->id]->id : G_MAXUINT;
    append (key, &id, sizeof id);
  }
  for (int slot = 0; slot < prim->n_outputs; slot++) {
    const FbValue *value = prim->outputs[slot];
    if (!value)
      continue;
    int traits[] = { slot, value->rounded, value->type.dtype, value->type.rank };
    append (key, traits, sizeof traits);
    append (key, value->type.shape, value->type.rank * sizeof (gint64));
    append (key, value->type.strides, value->type.rank * sizeof (gint64));
  }
  if (prim->kind == FB_PRIM_INPUT) {
    g_autofree char *digest = fb_fill_digest (&prim->fill, &prim->outputs[0]->type);
    append (key, digest, strlen (digest));
  }
  return g_byte_array_free_to_bytes (key);
}

/* The two graphs advance together, so that a tensor need not wait long for its namesake. */
static FbValue *
reach (Joint *joint, Side *side, guint result)
{
  const FbValue *wanted = fb_program_result (side->program, result);

  while (side->n_copied <= wanted->prim->id) {
    const FbPrim *prim = side->program->prims->pdata[side->n_copied++];
    g_autoptr (GBytes) key = identify (side, prim);
    const FbPrim *twin = g_hash_table_lookup (joint->prims, key);

    if (!twin)
      g_hash_table_insert (joint->prims, g_steal_pointer (&key),
                           fb_copy_prim (joint->b, prim, side->copies));
    for (int slot = 0; twin && slot < prim->n_outputs; slot++)
      if (prim->outputs[slot])
        side->copies[prim->outputs[slot]->id] = twin->outputs[slot];
  }
  return side->copies[wanted->id];
}

/* @y − @x, and 0 where both are NaN or the same infinity. */
static FbValue *
subtract (FbBuilder *b, FbValue *x, FbValue *y)
{
  y = fb_reshape (b, y, x->type.rank, x->type.shape);

  FbValue *both_nan =
    fb_binary (b, FB_FN_AND, fb_binary (b, FB_FN_NE, x, x), fb_binary (b, FB_FN_NE, y, y));
  FbValue *alike = fb_binary (b, FB_FN_OR, fb_binary (b, FB_FN_EQ, x, y), both_nan);
  return fb_select (b, alike, fb_whole (b, FB_I32, 0), fb_binary (b, FB_FN_SUB, y, x));
}

/* Two results for each pair that may differ, which @differs marks: a's tensor and the difference.
 */
static FbProgram *
join (FbProgram *of_a, FbProgram *of_b, gboolean *differs)
{
  g_autoptr (FbBuilder) b = fb_builder_new ();
  g_autoptr (GHashTable) prims =
    g_hash_table_new_full (g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
  g_autofree FbValue **left = g_new0 (FbValue *, of_a->values->len + 1);
  g_autofree FbValue **right = g_new0 (FbValue *, of_b->values->len + 1);
  Joint joint = { b, prims, { { of_a, left }, { of_b, right } } };

  for (guint i = 0; i < of_a->results->len; i++) {
    FbValue *x = reach (&joint, &joint.sides[0], i), *y = reach (&joint, &joint.sides[1], i);
    if (!(differs[i] = x != y))
      continue;
    fb_builder_set_node (b, x->prim->node);
    fb_builder_add_result (b, "a", x);
    fb_builder_add_result (b, "difference", subtract (b, x, y));
  }
  return fb_builder_finish (b, of_a->tf32 && of_b->tf32);
}

static double
find_norm (const FbStats *stats, const FbValue *value)
{
  gint64 finite = fb_type_count (&value->type) - stats->nan - stats->inf;
  return finite > 0 ? sqrt ((double)finite) * hypot (stats->mean, stats->deviation) : 0;
}

static JsonObject *
describe (double rel_l2, double max_abs)
{
  return fb_json_object ("rel_l2", fb_json_real (rel_l2), "max_abs", fb_json_real (max_abs), NULL);
}

static JsonObject *
describe_pair (const FbStats *stats, const FbValue *value)
{
  double gap = find_norm (&stats[1], value);

  if (stats[1].nan + stats[1].inf > 0)
    return describe (INFINITY, INFINITY);
  return describe (gap == 0 ? 0 : gap / find_norm (&stats[0], value),
                   fmax (fabs (stats[1].min), fabs (stats[1].max)));
}

static FbProgram *
expand (FbWork *work, GPtrArray *paths, GError **error)
{
  g_autofree const char **wires = g_new0 (const char *, paths->len + 1);

  for (guint i = 0; i < paths->len; i++)
    wires[i] = paths->pdata[i];
  return fb_work_expand (work, wires, error);
}

/* Adds to @nodes how far each result of @of_b lies from that of @of_a, under its path. */
static gboolean
measure (FbProgram *of_a, FbProgram *of_b, GPtrArray *paths, const FbEvaluator *evaluator,
         const char *text, JsonObject *nodes, GError **error)
{
  g_autofree gboolean *differs = g_new0 (gboolean, paths->len + 1);
  g_autoptr (FbProgram) joint = join (of_a, of_b, differs);
  g_autofree FbStats *stats = g_new0 (FbStats, joint->results->len + 1);
  if (!fb_summarise_in_stages (evaluator, (FbStagedRun){ joint, text }, stats, error))
    return FALSE;

  for (guint i = 0, at = 0; i < paths->len; at += differs[i++] ? 2 : 0)
    json_object_set_object_member (
      nodes, paths->pdata[i],
      differs[i] ? describe_pair (&stats[at], fb_program_result (joint, at)) : describe (0, 0));
  return TRUE;
}

JsonObject *
fb_compare_nodes (FbWork *a, FbWork *b, const FbEvaluator *evaluator, GError **error)
{
  g_autoptr (GPtrArray) entries_a = list_entries (a, error);
  g_autoptr (GPtrArray) entries_b = entries_a ? list_entries (b, error) : NULL;
  g_autoptr (GPtrArray) paths_a = g_ptr_array_new (), paths_b = g_ptr_array_new ();
  g_autoptr (JsonObject) report = fb_json_object (
    "nodes", fb_json_from_object (json_object_new ()), "only_a", fb_json_strings (NULL, 0),
    "only_b", fb_json_strings (NULL, 0), "reshaped", fb_json_strings (NULL, 0), NULL);
  if (!entries_b)
    return NULL;
  pair_up (entries_a, entries_b, (GPtrArray *[]){ paths_a, paths_b }, report);

  g_autoptr (FbProgram) of_a = expand (a, paths_a, error);
  g_autoptr (FbProgram) of_b = of_a ? expand (b, paths_b, error) : NULL;
  if (!of_b)
    return NULL;

  fb_round_results (of_a);
  fb_round_results (of_b);
  return measure (of_a, of_b, paths_a, evaluator, "Comparing tensors",
                  fb_json_get_object (report, "nodes"), error)
           ? g_steal_pointer (&report)
           : NULL;
}

JsonObject *
fb_measure_errors (FbWork *work, const FbEvaluator *evaluator, GError **error)
{
  g_autoptr (GPtrArray) entries = list_entries (work, error);
  g_autoptr (GPtrArray) paths = g_ptr_array_new ();
  if (!entries)
    return NULL;
  FB_EACH (Entry, entry, entries)
    g_ptr_array_add (paths, entry->path);

  g_autoptr (FbProgram) typed = expand (work, paths, error);
  g_autoptr (FbProgram) unquantised = typed ? expand (work, paths, error) : NULL;
  if (!unquantised)
    return NULL;
  fb_round_results (typed);
  fb_drop_quantisation (unquantised);

  g_autoptr (FbProgram) wide = fb_widen (unquantised);
  g_autoptr (JsonObject) nodes = json_object_new ();
  return measure (wide, typed, paths, evaluator, "Comparing tensors with f64", nodes, error)
           ? fb_json_object ("nodes", fb_json_from_object (g_steal_pointer (&nodes)), NULL)
           : NULL;
}
