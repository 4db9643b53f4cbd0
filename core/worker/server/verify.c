#include "worker/server/verify.h"

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "cpu/compare.h"
#include "cpu/run.h"
#include "plan/work.h"
#include "worker/protocol/protocol.h"
#include "worker/server/terms.h"
#include "worker/server/widen.h"

#include <math.h>

/* Past either of these a CPU would take minutes, for the arithmetic or to draw the inputs. */
#define MOST_CPU_FLOPS 1e12
#define MOST_CPU_CELLS 1e9

typedef struct {
  FbComparison comparison;
  char *worst; /* what a miss says of its worst cell */
} Verdict;

typedef struct Check Check;
/* Is given each result of an f64 run, on the host. */
typedef gboolean (*Visit) (Check *check, guint result, const FbTensor *reference, GError **error);

struct Check {
  const FbEvaluator *evaluator;
  const FbProgram *program;
  GPtrArray *tensors;
  GCancellable *cancellable;
  const char *kind; /* of the run's device */
  gboolean is_on_device;
  Visit visit;
  Verdict *verdicts; /* by result */
  GPtrArray *missed; /* the Verdict of each sum whose terms are measured */
};

static char *
describe_cell (const FbTensor *found, const FbTensor *expected, gint64 position)
{
  g_autofree char *is = fb_format_real (fb_tensor_get (found, position), 6);
  g_autofree char *ought = fb_format_real (fb_tensor_get (expected, position), 6);
  FbType cell = found->type;

  fb_type_unravel (&found->type, position, cell.shape);
  g_autofree char *index = fb_type_format_shape (&cell);
  return g_strdup_printf ("The worst cell, %s, holds %s where the reference has %s.", index, is,
                          ought);
}

static gboolean
compare (Check *check, guint i, const FbTensor *reference, GError **error)
{
  FbBackend *backend = check->evaluator->backend;
  gboolean tf32 = check->program->tf32 && !g_str_equal (check->kind, "cpu");
  g_autoptr (FbTensor) found = backend->download (backend, check->tensors->pdata[i], error);
  Verdict *verdict = &check->verdicts[i];

  if (!found)
    return FALSE;
  verdict->comparison = fb_compare (
    found, reference, fb_tolerance (check->program, fb_program_result (check->program, i), tf32));
  g_clear_pointer (&verdict->worst, g_free);
  if (!verdict->comparison.ok)
    verdict->worst = describe_cell (found, reference, MAX (verdict->comparison.worst, 0));
  return TRUE;
}

static gboolean
compare_with_terms (Check *check, guint i, const FbTensor *norm, GError **error)
{
  FbComparison *comparison = &((Verdict *)check->missed->pdata[i])->comparison;

  if (isfinite (fb_tensor_get (norm, 0)))
    comparison->rel_l2 = fmin (comparison->rel_l2, comparison->l2 / fb_tensor_get (norm, 0));
  comparison->ok = comparison->rel_l2 <= comparison->tolerance;
  return TRUE;
}

static gboolean
visit_staged (guint result, const FbTensor *tensor, gpointer data, GError **error)
{
  Check *check = data;
  FbBackend *backend = check->evaluator->backend;
  g_autoptr (FbTensor) reference = backend->download (backend, tensor, error);

  return reference && check->visit (check, result, reference, error);
}

static void
on_cpu_progress (const char *text, int done, int total, gpointer data)
{
  const FbEvaluator *evaluator = data;
  evaluator->progress ("Computing the f64 reference", done, total, evaluator->data);
}

static gboolean
run_wide (Check *check, const FbProgram *program, Visit visit, GError **error)
{
  check->visit = visit;
  if (check->is_on_device) {
    g_autoptr (FbProgram) wide = fb_widen (program);
    FbStagedRun run = { wide, "Computing the f64 reference", TRUE, visit_staged, check };

    return fb_run_in_stages (check->evaluator, &run, error);
  }

  FbCpuRun run = { program, FB_CPU_WIDE, check->cancellable, .progress = on_cpu_progress,
                   .data = (gpointer)check->evaluator };
  on_cpu_progress (NULL, 0, 0, run.data);
  g_autoptr (GPtrArray) references = fb_cpu_execute (&run, error);
  for (guint i = 0; references && i < references->len; i++)
    if (!visit (check, i, references->pdata[i], error))
      return FALSE;
  return references != NULL;
}

static gboolean
compare_all (Check *check, gboolean may_move, GError **error)
{
  g_autoptr (GError) problem = NULL;

  if (run_wide (check, check->program, compare, &problem))
    return TRUE;
  if (may_move && !check->is_on_device && g_error_matches (problem, FB_ERROR, FB_ERROR_NO_MEMORY)) {
    check->is_on_device = TRUE;
    return compare_all (check, FALSE, error);
  }
  g_propagate_error (error, g_steal_pointer (&problem));
  return FALSE;
}

/* This takes another f64 run, so it is left to the sums that have missed. */
static gboolean
allow_for_cancellation (Check *check, GError **error)
{
  g_autoptr (GPtrArray) sums = g_ptr_array_new (), missed = g_ptr_array_new ();
  g_autoptr (FbProgram) norms = NULL;

  for (guint i = 0; i < check->program->results->len; i++)
    if (!check->verdicts[i].comparison.ok
        && fb_value_is_sum (fb_program_result (check->program, i))) {
      g_ptr_array_add (sums, fb_program_result (check->program, i));
      g_ptr_array_add (missed, &check->verdicts[i]);
    }
  if (!sums->len)
    return TRUE;
  check->missed = missed;
  norms = fb_measure_terms (check->program, sums);
  return run_wide (check, norms, compare_with_terms, error);
}

static void
report_verdict (JsonObject *report, const char *output, const Verdict *verdict,
                const char *reference)
{
  g_autofree char *size = fb_format_real (verdict->comparison.rel_l2, 3);
  g_autofree char *bound = fb_format_real (verdict->comparison.tolerance, 3);
  JsonObject *json = fb_comparison_to_json (&verdict->comparison);

  fb_json_set (json, "reference", fb_json_string (reference));
  json_object_set_object_member (
    fb_json_get_object (fb_json_get_object (report, "outputs"), output), "error", json);
  if (!verdict->comparison.ok)
    fb_report_add_diagnostic (report, FB_SEVERITY_ERROR, output,
                              "It is off the f64 reference by %s, and the tolerance is %s. %s",
                              size, bound, verdict->worst);
}

static gboolean
is_large (const FbProgram *program)
{
  double cells = 0;

  FB_EACH (FbValue, input, program->inputs)
    cells += (double)fb_type_count (&input->type);
  if (cells > MOST_CPU_CELLS)
    return TRUE;

  g_autoptr (FbPlan) plan = fb_plan_new (program, NULL, NULL);
  FbNeeded needed = fb_plan_needs (plan, NULL);
  return fb_needed_flops (&needed) > MOST_CPU_FLOPS;
}

gboolean
fb_verify (const FbEvaluator *evaluator, FbReferencePlace place, const FbProgram *program,
           GPtrArray *tensors, GCancellable *cancellable, JsonObject *report, int *n_misses,
           GError **error)
{
  g_autoptr (JsonObject) device = evaluator->backend->describe (evaluator->backend);
  g_autofree Verdict *verdicts = g_new0 (Verdict, program->results->len + 1);
  Check check = { evaluator,
                  program,
                  tensors,
                  cancellable,
                  fb_json_get_string (device, "kind", ""),
                  place == FB_REFERENCE_DEVICE
                    || (place == FB_REFERENCE_AUTO && is_large (program)),
                  .verdicts = verdicts };
  gboolean ok = compare_all (&check, place == FB_REFERENCE_AUTO, error)
                && allow_for_cancellation (&check, error);

  for (guint i = 0; i < program->results->len; i++) {
    if (ok)
      report_verdict (report, ((FbResult *)program->results->pdata[i])->name, &verdicts[i],
                      check.is_on_device ? check.kind : "cpu");
    *n_misses += ok && !verdicts[i].comparison.ok;
    g_free (verdicts[i].worst);
  }
  return ok;
}
