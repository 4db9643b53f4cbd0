#include "worker/server/verify.h"

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "cpu/compare.h"
#include "cpu/run.h"
#include "plan/work.h"
#include "worker/protocol/protocol.h"
#include "worker/server/widen.h"

/* Past either of these a CPU would take minutes, for the arithmetic or to draw the inputs. */
#define MOST_CPU_FLOPS 1e12
#define MOST_CPU_CELLS 1e9

typedef struct {
  const FbEvaluator *evaluator;
  const FbProgram *program;
  GPtrArray *tensors;
  JsonObject *report;
  int *n_misses;
  const char *kind; /* of the run's device */
} Check;

static void
report_miss (JsonObject *report, const char *output, const FbComparison *comparison,
             const FbTensor *found, const FbTensor *expected)
{
  g_autofree char *size = fb_format_real (comparison->rel_l2, 3);
  g_autofree char *bound = fb_format_real (comparison->tolerance, 3);
  gint64 worst = MAX (comparison->worst, 0);
  g_autofree char *is = fb_format_real (fb_tensor_get (found, worst), 6);
  g_autofree char *ought = fb_format_real (fb_tensor_get (expected, worst), 6);
  FbType cell = found->type;

  fb_type_unravel (&found->type, worst, cell.shape);
  g_autofree char *index = fb_type_format_shape (&cell);
  fb_report_add_diagnostic (
    report, FB_SEVERITY_ERROR, output,
    "It is off the f64 reference by %s, and the tolerance is %s. The worst cell, %s, holds %s "
    "where the reference has %s.",
    size, bound, index, is, ought);
}

static gboolean
compare (const Check *check, guint i, const FbTensor *reference, const char *computed_on,
         GError **error)
{
  FbBackend *backend = check->evaluator->backend;
  const FbResult *result = check->program->results->pdata[i];
  gboolean tf32 = check->program->tf32 && !g_str_equal (check->kind, "cpu");
  g_autoptr (FbTensor) found = backend->download (backend, check->tensors->pdata[i], error);
  if (!found)
    return FALSE;

  FbComparison comparison =
    fb_compare (found, reference, fb_tolerance (check->program, result->value, tf32));
  JsonObject *json = fb_comparison_to_json (&comparison);
  fb_json_set (json, "reference", fb_json_string (computed_on));
  json_object_set_object_member (
    fb_json_get_object (fb_json_get_object (check->report, "outputs"), result->name), "error",
    json);
  if (!comparison.ok) {
    report_miss (check->report, result->name, &comparison, found, reference);
    ++*check->n_misses;
  }
  return TRUE;
}

static gboolean
compare_staged (guint result, const FbTensor *tensor, gpointer data, GError **error)
{
  const Check *check = data;
  FbBackend *backend = check->evaluator->backend;
  g_autoptr (FbTensor) reference = backend->download (backend, tensor, error);

  return reference && compare (check, result, reference, check->kind, error);
}

static gboolean
verify_on_device (Check *check, GError **error)
{
  g_autoptr (FbProgram) wide = fb_widen (check->program);
  FbStagedRun run = { wide, "Computing the f64 reference", TRUE, compare_staged, check };

  return fb_run_in_stages (check->evaluator, &run, error);
}

static void
on_cpu_progress (const char *text, int done, int total, gpointer data)
{
  const FbEvaluator *evaluator = data;
  evaluator->progress ("Computing the f64 reference", done, total, evaluator->data);
}

static gboolean
verify_on_cpu (const Check *check, GCancellable *cancellable, GError **error)
{
  FbCpuRun run = { check->program, FB_CPU_WIDE, cancellable, .progress = on_cpu_progress,
                   .data = (gpointer)check->evaluator };

  on_cpu_progress (NULL, 0, 0, run.data);
  g_autoptr (GPtrArray) references = fb_cpu_execute (&run, error);
  for (guint i = 0; references && i < references->len; i++)
    if (!compare (check, i, references->pdata[i], "cpu", error))
      return FALSE;
  return references != NULL;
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
  g_autoptr (GError) problem = NULL;
  Check check = { evaluator, program, tensors, report };

  check.n_misses = n_misses;
  check.kind = fb_json_get_string (device, "kind", "");
  if (place == FB_REFERENCE_DEVICE || (place == FB_REFERENCE_AUTO && is_large (program)))
    return verify_on_device (&check, error);
  if (verify_on_cpu (&check, cancellable, &problem))
    return TRUE;
  if (place == FB_REFERENCE_AUTO && g_error_matches (problem, FB_ERROR, FB_ERROR_NO_MEMORY))
    return verify_on_device (&check, error);
  g_propagate_error (error, g_steal_pointer (&problem));
  return FALSE;
}
