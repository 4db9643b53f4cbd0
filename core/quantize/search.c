#include "quantize/search.h"

#include "base/error.h"
#include "base/text.h"
#include "graph/file.h"
#include "quantize/breakdown.h"
#include "quantize/picker.h"
#include "quantize/rewrite.h"

#include <math.h>
#include <string.h>

/* More products than this are measured in parts of several, to bound the number of runs. */
#define USUAL_PARTS 32
/* On a GPU another run may pick other kernels, which round otherwise. */
#define GPU_MARGIN 0.98

typedef struct {
  gboolean *picked; /* for each product */
  const char *kind;
  double error, time_us, saving_us, memory;
  gint64 weight_bytes;
  JsonObject *outputs;
} Choice;

typedef struct {
  const FbSearch *search;
  FbClient *client;
  guint count; /* of products */
  char *text;  /* of the graph */
  /* The CPU only emulates narrow dtypes, and so gains no time from them. */
  gboolean is_emulated;
  double budget;
  GPtrArray *choices; /* the first is the graph as it is */
  Choice *best;
  FbTrialRun *baseline, *best_run; /* the second is NULL while the first is the best */
  guint *part_of, n_parts;
  guint n_expected; /* runs, at most */
  GError **error;
} Searching;

static void
choice_free (Choice *choice)
{
  g_free (choice->picked);
  json_object_unref (choice->outputs);
  g_free (choice);
}

static void
searching_clear (Searching *self)
{
  g_free (self->text);
  g_free (self->part_of);
  g_ptr_array_unref (self->choices);
  g_clear_pointer (&self->baseline, fb_trial_run_free);
  g_clear_pointer (&self->best_run, fb_trial_run_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Searching, searching_clear)

JsonArray *
fb_products_to_json (GPtrArray *products, const FbQuantRecipe *recipe, const gboolean *picked)
{
  JsonArray *list = json_array_new ();

  for (guint i = 0; i < products->len; i++) {
    const FbProduct *product = products->pdata[i];
    gboolean is_picked = !picked || picked[i];
    JsonObject *bytes = fb_json_object (
      "a", fb_json_int (fb_product_count_bytes (product, NULL)), "b",
      fb_json_int (fb_product_count_bytes (product, is_picked ? recipe : NULL)), NULL);

    json_array_add_object_element (
      list,
      fb_json_object ("path", fb_json_string (product->path), "quantized", fb_json_bool (is_picked),
                      "shape", fb_json_ints (product->weight.shape, product->weight.rank),
                      "weight_bytes", fb_json_from_object (bytes), NULL));
  }
  return list;
}

GPtrArray *
fb_choice_list_products (JsonObject *choice, GPtrArray *products)
{
  GPtrArray *picked = g_ptr_array_new ();

  FB_JSON_EACH (index, fb_json_get_array (choice, "products"))
    g_ptr_array_add (picked, products->pdata[fb_json_as_int (index, 0)]);
  return picked;
}

static JsonObject *
choice_to_json (const Choice *choice, guint count)
{
  JsonArray *indices = json_array_new ();

  for (guint i = 0; i < count; i++)
    if (choice->picked[i])
      json_array_add_int_element (indices, i);
  return fb_json_object (
    "kind", fb_json_string (choice->kind), "products", fb_json_from_array (indices), "rel_l2",
    fb_json_real (choice->error), "time_us", fb_json_real (choice->time_us), "memory",
    fb_json_number (choice->memory), "weight_bytes", fb_json_int (choice->weight_bytes), NULL);
}

static JsonObject *
make_report (const Searching *self)
{
  const FbSearch *search = self->search;
  JsonObject *report = fb_json_object (
    "recipe", fb_json_string (search->recipe->name), "budget",
    isnan (search->budget) ? NULL : fb_json_real (search->budget), "goal",
    self->baseline ? fb_json_string (self->is_emulated ? "weight_bytes" : "time_us") : NULL, NULL);

  FB_EACH (Choice, choice, self->choices)
    fb_json_push (report, "choices", fb_json_from_object (choice_to_json (choice, self->count)));
  return report;
}

static void
tell (const Searching *self, const char *text)
{
  const FbSearch *search = self->search;

  search->progress (text, fmin ((double)self->choices->len / self->n_expected, 1),
                    make_report (self), search->data);
}

static FbTrialRun *
run_picked (const Searching *self, const gboolean *picked)
{
  const FbSearch *search = self->search;
  g_autoptr (GPtrArray) products = g_ptr_array_new ();
  g_autoptr (FbGraph) graph =
    fb_graph_parse (self->text, -1, fb_graph_get_folder (search->graph), self->error);
  /* A live run on the CPU computes only what differs from the last few. */
  FbJob job = { .engines = search->engines,
                .effort = search->effort,
                .live = self->is_emulated && !isnan (search->budget) };

  for (guint i = 0; i < self->count; i++)
    if (picked[i])
      g_ptr_array_add (products, search->products->pdata[i]);
  if (!graph || !fb_graph_quantize (graph, search->recipe, products, NULL, self->error))
    return NULL;
  return fb_trial_run_new (self->client, graph, job, search->cancellable, self->error);
}

static double
get_cost (const Searching *self, const Choice *choice)
{
  return self->is_emulated ? (double)choice->weight_bytes : choice->time_us;
}

/* Takes @outputs. */
static Choice *
add_choice (Searching *self, const gboolean *picked, const char *kind, const FbTrialRun *run,
            JsonObject *outputs)
{
  Choice *choice = g_new (Choice, 1);

  *choice = (Choice){
    .picked = g_memdup2 (picked, (self->count + 1) * sizeof *picked),
    .kind = kind,
    .time_us = fb_json_get_real (fb_json_get_object (run->report, "time_us"), "median", 0),
    .saving_us = fb_report_find_saving (self->baseline->report, run->report),
    .memory = fb_json_get_real (run->report, "memory", 0),
    .outputs = outputs,
  };
  for (guint i = 0; i < self->count; i++)
    choice->weight_bytes += fb_product_count_bytes (self->search->products->pdata[i],
                                                    picked[i] ? self->search->recipe : NULL);
  FB_JSON_EACH_MEMBER (id, output, outputs) {
    double error = fb_json_get_real (fb_json_as_object (output), "rel_l2", 0);

    choice->error = isnan (error) ? INFINITY : fmax (choice->error, error);
  }
  g_ptr_array_add (self->choices, choice);
  return choice;
}

static gboolean
measure_baseline (Searching *self)
{
  g_autofree gboolean *none = g_new0 (gboolean, self->count + 1);

  tell (self, "Running the graph as it is");
  if (!(self->baseline = run_picked (self, none)))
    return FALSE;
  if (!fb_json_get (self->baseline->report, "outputs")) {
    fb_fail (self->error, FB_ERROR_USAGE,
             "A device profile runs nothing, so it cannot measure errors. Choose a device.");
    return FALSE;
  }

  JsonObject *outputs = fb_trial_compare_outputs (self->baseline, self->baseline,
                                                  self->search->cancellable, self->error);
  if (!outputs)
    return FALSE;
  self->is_emulated = g_str_equal (
    fb_json_get_string (fb_json_get_object (self->baseline->report, "device"), "kind", ""), "cpu");
  self->budget = self->search->budget * (self->is_emulated ? 1 : GPU_MARGIN);
  self->best = add_choice (self, none, "none", self->baseline, outputs);
  return TRUE;
}

static const Choice *
measure (Searching *self, const gboolean *picked, const char *kind, const char *text)
{
  FB_EACH (Choice, known, self->choices)
    if (memcmp (known->picked, picked, self->count * sizeof *picked) == 0)
      return known;
  tell (self, text);

  g_autoptr (FbTrialRun) run = run_picked (self, picked);
  JsonObject *outputs =
    run ? fb_trial_compare_outputs (self->baseline, run, self->search->cancellable, self->error)
        : NULL;
  if (!outputs)
    return NULL;

  Choice *choice = add_choice (self, picked, kind, run, outputs);
  if (isnan (self->budget)
      || (choice->error <= self->budget && get_cost (self, choice) < get_cost (self, self->best))) {
    self->best = choice;
    g_clear_pointer (&self->best_run, fb_trial_run_free);
    self->best_run = g_steal_pointer (&run);
  }
  return choice;
}

/* A part holds neighbours among the products whose paths differ only in numbers. */
static void
divide (Searching *self)
{
  g_autoptr (GRegex) numbers = g_regex_new ("(?<![^/._])[0-9]+", 0, 0, NULL);
  g_autoptr (GHashTable) by_role = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  g_autoptr (GPtrArray) roles = g_ptr_array_new_with_free_func ((GDestroyNotify)g_array_unref);
  guint size = MAX ((self->count + USUAL_PARTS - 1) / USUAL_PARTS, 1), filled = size;

  for (guint i = 0; i < self->count; i++) {
    const FbProduct *product = self->search->products->pdata[i];
    char *role = g_regex_replace_literal (numbers, product->path, -1, 0, "*", 0, NULL);
    GArray *members = g_hash_table_lookup (by_role, role);

    if (!members) {
      members = g_array_new (FALSE, FALSE, sizeof i);
      g_ptr_array_add (roles, members);
    }
    g_hash_table_insert (by_role, role, g_array_append_val (members, i));
  }
  self->part_of = g_new0 (guint, self->count + 1);
  FB_EACH (GArray, members, roles) {
    filled = roles->len <= USUAL_PARTS ? size : filled;
    for (FB_IN (guint, index, members)) {
      self->n_parts += filled == size;
      filled = filled % size + 1;
      self->part_of[*index] = self->n_parts - 1;
    }
  }
}

static gboolean
try_parts (const gboolean *parts, double *error, gpointer data)
{
  Searching *self = data;
  g_autofree gboolean *picked = g_new0 (gboolean, self->count + 1);
  guint count = 0;

  for (guint i = 0; i < self->count; i++) {
    picked[i] = parts[self->part_of[i]];
    count += picked[i];
  }

  g_autofree char *text = g_strdup_printf ("Trying %u of the %u products", count, self->count);
  const Choice *choice = measure (self, picked, "mix", text);
  *error = choice ? choice->error : 0;
  return choice != NULL;
}

/* From the last part to the first, so that the CPU can reuse what comes before each. */
static gboolean
pick (Searching *self)
{
  g_autofree FbPart *parts = g_new0 (FbPart, self->n_parts + 1);
  g_autofree gboolean *picked = g_new0 (gboolean, self->count + 1);
  const Choice *none = self->choices->pdata[0];

  for (guint part = self->n_parts; part-- > 0;) {
    const char *path = NULL;
    guint count = 0;

    for (guint i = self->count; i-- > 0;) {
      picked[i] = self->part_of[i] == part;
      count += picked[i];
      path = picked[i] ? ((FbProduct *)self->search->products->pdata[i])->path : path;
    }

    g_autofree char *text = count > 1 ? g_strdup_printf ("Trying %s and %u more", path, count - 1)
                                      : g_strdup_printf ("Trying %s alone", path);
    const Choice *alone = measure (self, picked, "part", text);
    if (!alone)
      return FALSE;
    parts[part] = (FbPart){
      self->is_emulated ? (double)(none->weight_bytes - alone->weight_bytes) : alone->saving_us,
      alone->error,
    };
  }
  return fb_pick_parts (parts, self->n_parts, self->budget, try_parts, self);
}

static JsonNode *
pair (double a, double b)
{
  return fb_json_from_object (
    fb_json_object ("a", fb_json_number (a), "b", fb_json_number (b), NULL));
}

static JsonObject *
conclude (Searching *self)
{
  const FbSearch *search = self->search;
  const Choice *none = self->choices->pdata[0], *best = self->best;
  const FbTrialRun *run = self->best_run ? self->best_run : self->baseline;
  g_autoptr (JsonObject) nodes = NULL;
  guint index = 0;

  if (search->with_node_errors && self->best_run) {
    tell (self, "Comparing the blocks");
    if (!(nodes = fb_trial_compare_nodes (self->baseline, run, search->cancellable, self->error)))
      return NULL;
  }

  g_autoptr (JsonObject) report = make_report (self);
  g_ptr_array_find (self->choices, best, &index);
  fb_json_set (report, "chosen", fb_json_int (index));
  json_object_set_array_member (
    report, "products", fb_products_to_json (search->products, search->recipe, best->picked));
  fb_json_set (report, "device", json_node_copy (fb_json_get (run->report, "device")));
  json_object_set_object_member (report, "outputs", json_object_ref (best->outputs));
  fb_json_set (report, "time_us", pair (none->time_us, best->time_us));
  fb_json_set (report, "memory", pair (none->memory, best->memory));
  json_object_set_object_member (
    report, "blocks", fb_search_break_down (search, best->picked, self->baseline, run, nodes));

  /* By way of text, since "device" is shared with the client. */
  g_autofree char *text = fb_json_format_object (report, FB_JSON_LINE);
  return fb_json_parse_object (text, -1, self->error);
}

JsonObject *
fb_search_run (const FbSearch *search, FbClient *client, GError **error)
{
  g_auto (Searching) self = {
    search,
    client,
    search->products->len,
    fb_graph_serialize (search->graph),
    .choices = g_ptr_array_new_with_free_func ((GDestroyNotify)choice_free),
    .error = error,
  };
  g_autofree gboolean *every = g_new0 (gboolean, self.count + 1);
  gboolean has_budget = !isnan (search->budget);

  for (guint i = 0; i < self.count; i++)
    every[i] = TRUE;
  divide (&self);
  self.n_expected = 2 + search->with_node_errors + (has_budget ? self.n_parts + FB_MOST_TRIALS : 0);

  const Choice *all =
    measure_baseline (&self) ? measure (&self, every, "all", "Running it quantised") : NULL;
  if (!all)
    return NULL;
  /* No choice has fewer bytes than all, but on a GPU one may be faster. */
  if (has_budget && !(self.is_emulated && all == self.best) && !pick (&self))
    return NULL;
  return conclude (&self);
}

JsonObject *
fb_search_get_chosen (JsonObject *report)
{
  return fb_json_as_object (fb_json_at (fb_json_get_array (report, "choices"),
                                        fb_json_get_int (report, "chosen", G_MAXINT)));
}

gboolean
fb_budget_parse (const char *text, double *budget, GError **error)
{
  g_autofree char *shown = fb_format_excerpt (text);
  char *end;

  *budget = g_ascii_strtod (text, &end);
  gboolean has_number = end > text;
  end += strspn (end, " ");
  if (*end == '%') {
    *budget /= 100;
    end += 1 + strspn (end + 1, " ");
  }
  return (has_number && !*end && isfinite (*budget) && *budget >= 0)
         || fb_fail (error, FB_ERROR_USAGE,
                     "The budget is a relative error such as 0.02 or 2%%, and not \"%s\".", shown);
}
