#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "cpu/run.h"
#include "cpu/step.h"
#include "plan/composites.h"
#include "plan/group.h"
#include "plan/peak.h"
#include "plan/training.h"
#include "plan/work.h"

/* Tuning repeats a run for a steadier time, within these limits. */
#define MAX_RUNS 15
#define TIMING_US 2e5
/* The most memory that earlier runs' values may keep. */
#define MAX_KEPT_BYTES (2LL << 30)

typedef struct {
  FbBackend parent;
  GHashTable *inputs;
  FbValueCache *cache;
} Cpu;

static JsonObject *
describe (FbBackend *self)
{
  g_autofree char *info = NULL;
  g_autoptr (GRegex) pattern =
    g_regex_new ("^model name\\s*: *(.*\\S)", G_REGEX_MULTILINE, 0, NULL);
  g_autoptr (GMatchInfo) match = NULL;
  gboolean named = g_file_get_contents ("/proc/cpuinfo", &info, NULL, NULL)
                   && g_regex_match (pattern, info, 0, &match);
  gint64 available;

  return fb_json_object (
    "kind", fb_json_string ("cpu"), "name",
    fb_json_take_string (named ? g_match_info_fetch (match, 1) : g_strdup ("CPU")), "memory",
    fb_json_int (fb_host_memory (&available)), NULL);
}

static gboolean
is_read_from (const FbValue *value, guint end)
{
  FB_EACH (FbPrim, user, value->users)
    if (user->id >= end)
      return TRUE;
  return value->is_result;
}

/* Where the primitives end that follow @first in its node and its pass. */
static guint
find_end (const FbProgram *program, const FbPrim *first)
{
  guint end = first->id;

  for (; end < program->prims->len; end++) {
    const FbPrim *prim = program->prims->pdata[end];

    if (prim->node != first->node || prim->is_backward != first->is_backward)
      break;
  }
  return end;
}

/* The CPU fuses nothing, so a group is a node, or the backward pass of one. */
static GPtrArray *
group_by_node (const FbProgram *program)
{
  GPtrArray *groups = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_group_free);

  for (guint i = 0; i < program->prims->len;) {
    g_autoptr (GPtrArray) prims = g_ptr_array_new ();
    g_autoptr (GPtrArray) outputs = g_ptr_array_new ();
    gboolean computes = FALSE;

    for (guint end = find_end (program, program->prims->pdata[i]); i < end; i++) {
      FbPrim *prim = program->prims->pdata[i];

      if (fb_prim_is_source (prim))
        continue;
      g_ptr_array_add (prims, prim);
      computes |= prim->kind != FB_PRIM_VIEW;
      for (int slot = 0; computes && slot < prim->n_outputs; slot++)
        if (prim->outputs[slot] && is_read_from (prim->outputs[slot], end))
          g_ptr_array_add (outputs, prim->outputs[slot]);
    }
    if (prims->len)
      g_ptr_array_add (
        groups, fb_group_new (program, g_steal_pointer (&prims), g_steal_pointer (&outputs)));
  }
  return groups;
}

typedef struct {
  double *runs[MAX_RUNS]; /* each primitive's time */
  int count;
} Times;

static void
times_clear (Times *times)
{
  for (int i = 0; i < MAX_RUNS; i++)
    g_free (times->runs[i]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Times, times_clear)

static int
by_size (const void *a, const void *b)
{
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double
median_time (const Times *times, GPtrArray *prims, double *least)
{
  double sums[MAX_RUNS] = { 0 };

  for (int i = 0; i < times->count; i++)
    FB_EACH (FbPrim, prim, prims)
      sums[i] += times->runs[i][prim->id];
  qsort (sums, times->count, sizeof *sums, by_size);
  *least = round (sums[0] * 100) / 100;
  return round (sums[times->count / 2] * 100) / 100;
}

static void
publish (const FbRequest *request, GPtrArray *groups, const Times *times, GPtrArray *tensors,
         gboolean final)
{
  g_autoptr (JsonObject) report =
    fb_json_object ("groups", fb_json_from_array (json_array_new ()), NULL);
  double least;

  FB_EACH (FbGroup, group, groups) {
    const char *node = ((FbPrim *)group->prims->pdata[0])->node;
    JsonObject *entry = fb_json_object ("nodes", fb_json_strings (&node, 1), "by",
                                        fb_json_string (group->program ? "cpu" : "view"), "key",
                                        fb_json_string (group->key), NULL);

    if (tensors)
      fb_json_set (entry, "time_us", fb_json_real (median_time (times, group->prims, &least)));
    if (group->program) {
      FbNeeded needed = fb_group_needs (group, NULL);

      fb_json_set (entry, "flops", fb_json_number (fb_needed_flops (&needed)));
      fb_json_set (entry, "bytes", fb_json_number (needed.bytes));
    }
    fb_json_push (report, "groups", fb_json_from_object (entry));
  }
  fb_report_add_passes (report, request->program, groups);
  if (tensors) {
    double median = median_time (times, request->program->prims, &least);
    g_auto (FbPeak) peak = fb_program_find_peak (request->program);

    fb_json_set (report, "memory", fb_json_int (peak.bytes));
    fb_json_set (report, "peak", fb_json_from_object (fb_peak_to_json (&peak)));
    fb_json_set (report, "time_us",
                 fb_json_from_object (fb_json_object (
                   "median", fb_json_real (median), "min", fb_json_real (least), "runs",
                   fb_json_int (times->count), "tuned", fb_json_bool (final), NULL)));
  }
  request->publish (report, tensors, final, request->data);
}

static gboolean
is_unwanted (gpointer digest, gpointer tensor, gpointer wanted)
{
  return !g_hash_table_contains (wanted, digest);
}

static void
drop_other_inputs (Cpu *cpu, const FbProgram *program)
{
  g_autoptr (GHashTable) wanted = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);

  FB_EACH (FbValue, input, program->inputs)
    g_hash_table_add (wanted, fb_fill_digest (&input->prim->fill, &input->type));
  g_hash_table_foreach_remove (cpu->inputs, is_unwanted, wanted);
}

/* Values that came with the program are quick to make again, and may be large. */
static void
drop_given_inputs (Cpu *cpu, const FbProgram *program)
{
  FB_EACH (FbValue, input, program->inputs)
    if (input->prim->fill.kind == FB_FILL_VALUES) {
      g_autofree char *digest = fb_fill_digest (&input->prim->fill, &input->type);
      g_hash_table_remove (cpu->inputs, digest);
    }
}

static gboolean
run_timed (const FbRequest *request, FbCpuRun *job, GPtrArray *groups, GError **error)
{
  g_autoptr (GPtrArray) tensors = NULL;
  g_auto (Times) times = { 0 };
  double spent = 0, least;

  for (;;) {
    job->times = times.runs[times.count++] = g_new0 (double, request->program->prims->len + 1);

    g_autoptr (GPtrArray) latest = fb_cpu_execute (job, error);
    if (!latest)
      return FALSE;
    if (!tensors)
      tensors = g_steal_pointer (&latest);
    job->cache = NULL;

    double typical = median_time (&times, request->program->prims, &least);
    spent += typical;
    gboolean final =
      request->effort != FB_EFFORT_TUNED || times.count == MAX_RUNS || spent + typical > TIMING_US;
    if (final || (request->live && times.count == 1))
      publish (request, groups, &times, tensors, final);
    if (final)
      return TRUE;
  }
}

/* The values of earlier runs may have a quarter of what this one leaves free. */
static void
limit_cache (Cpu *cpu, const FbProgram *program)
{
  g_auto (FbPeak) peak = fb_program_find_peak (program);
  gint64 available;

  fb_host_memory (&available);
  available += fb_value_cache_get_size (cpu->cache) - peak.bytes;
  fb_value_cache_set_budget (cpu->cache, MIN (available / 4, MAX_KEPT_BYTES));
}

/* Before minutes go into filling the memory. Files may be mapped, and so do not count. One tensor
 * that is too large is left to the step that names it. */
static gboolean
check_room (const FbProgram *program, GError **error)
{
  gint64 available, total = fb_host_memory (&available), drawn = 0;

  FB_EACH (FbValue, input, program->inputs) {
    if (fb_type_span (&input->type) > available)
      return TRUE;
    drawn += input->prim->fill.kind == FB_FILL_FILE ? 0 : fb_type_span (&input->type);
  }
  if (total == 0 || drawn <= total)
    return TRUE;

  g_autofree char *needed = fb_format_bytes ((double)drawn),
                  *whole = fb_format_bytes ((double)total);
  return fb_fail (
    error, FB_ERROR_NO_MEMORY,
    "The inputs and weights need %s of memory, but the host has %s. Make them smaller, "
    "or plan the graph with a device profile.",
    needed, whole);
}

static gboolean
run_spelt (FbBackend *self, const FbRequest *request, GError **error)
{
  Cpu *cpu = (Cpu *)self;
  FbCpuRun job = { request->program,
                   FB_CPU_AS_TYPED,
                   request->cancellable,
                   cpu->inputs,
                   .progress = request->progress,
                   .data = request->data,
                   .cache = request->live ? cpu->cache : NULL };

  limit_cache (cpu, request->program);
  if (request->effort == FB_EFFORT_VALUES) {
    g_autoptr (GPtrArray) tensors = fb_cpu_execute (&job, error);
    g_autoptr (JsonObject) report = json_object_new ();

    drop_given_inputs (cpu, request->program);
    if (tensors)
      request->publish (report, tensors, TRUE, request->data);
    return tensors != NULL;
  }

  g_autoptr (GPtrArray) groups = group_by_node (request->program);
  if (request->effort == FB_EFFORT_PLAN) {
    publish (request, groups, NULL, NULL, TRUE);
    return TRUE;
  }
  drop_other_inputs (cpu, request->program);
  return check_room (request->program, error) && run_timed (request, &job, groups, error);
}

static gboolean
run (FbBackend *self, const FbRequest *request, GError **error)
{
  g_autoptr (FbProgram) spelt = fb_spell_composites (request->program, NULL, NULL);
  FbRequest own = *request;

  own.program = spelt;
  return run_spelt (self, &own, error);
}

static FbTensor *
download (FbBackend *self, const FbTensor *tensor, GError **error)
{
  FbType type = fb_type (tensor->type.dtype, tensor->type.rank, tensor->type.shape);

  if (fb_type_equal (&type, &tensor->type))
    return fb_tensor_view (tensor, &type, 0);
  return fb_tensor_convert (tensor, &type, error);
}

static gboolean
summarise (FbBackend *self, const FbTensor *tensor, FbStats *stats, FbHistogram *histogram,
           GError **error)
{
  fb_tensor_stats (tensor, stats);
  if (histogram)
    fb_tensor_histogram (tensor, stats, histogram);
  return TRUE;
}

static gboolean
shrink (FbBackend *self, const FbTensor *tensor, gint64 block_rows, gint64 block_columns,
        float *pixels, GError **error)
{
  fb_tensor_shrink (tensor, block_rows, block_columns, pixels);
  return TRUE;
}

static void
cpu_free (FbBackend *self)
{
  g_hash_table_unref (((Cpu *)self)->inputs);
  fb_value_cache_free (((Cpu *)self)->cache);
  g_free (self);
}

FbBackend *
fb_cpu_backend_new (void)
{
  Cpu *cpu = g_new (Cpu, 1);

  cpu->parent = (FbBackend){ .describe = describe,
                             .run = run,
                             .download = download,
                             .summarise = summarise,
                             .shrink = shrink,
                             .free = cpu_free };
  cpu->inputs =
    g_hash_table_new_full (g_str_hash, g_str_equal, g_free, (GDestroyNotify)fb_tensor_free);
  cpu->cache = fb_value_cache_new ();
  return &cpu->parent;
}
