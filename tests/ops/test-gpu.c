/* Every op and mode on the GPU against the CPU's f64 run, as /ops/gpu/VARIANT/CASE; and in the
 * first two variants its gradients, as CASE.grad-PORT.
 *
 * Most of the time goes into compiling kernels, so run shards side by side:
 *   seq 0 15 | xargs -P16 -I{} env FUSEBOARD_TEST_SHARD={}/16 build/tests/ops/test-ops-gpu
 * FUSEBOARD_TEST_DEVICE names another device than "cuda". */
#include "agree.h"
#include "cases.h"
#include "cpu/compare.h"
#include "cpu/cpu.h"
#include "device.h"
#include "gradient-cases.h"
#include "graph/expand.h"

static const struct {
  const char *name;
  FbCase form;
} variants[] = {
  { "bf16-aligned", { NULL, FB_BF16, FB_CASE_ALIGNED, FB_CASE_NATIVE } },
  { "f32-odd", { NULL, FB_F32, FB_CASE_ODD, FB_CASE_STRIDED } },
  /* Cases whose dtypes are all fixed stop here. */
  { "bf16-odd", { NULL, FB_BF16, FB_CASE_ODD, FB_CASE_STRIDED, .first_only = TRUE } },
  { "f16-odd", { NULL, FB_F16, FB_CASE_ODD, FB_CASE_STRIDED } },
  { "f64-odd", { NULL, FB_F64, FB_CASE_ODD, FB_CASE_STRIDED } },
  { "f8e4m3-odd", { NULL, FB_F8E4M3, FB_CASE_ODD, FB_CASE_STRIDED } },
  { "f8e5m2-odd", { NULL, FB_F8E5M2, FB_CASE_ODD, FB_CASE_DENSE } },
  { "f16-aligned", { NULL, FB_F16, FB_CASE_ALIGNED, FB_CASE_DENSE, .first_only = TRUE } },
  { "f32-aligned", { NULL, FB_F32, FB_CASE_ALIGNED, FB_CASE_NATIVE, .first_only = TRUE } },
};

typedef struct {
  FbCase c;
  FbClient *client;
  const char *gradient_of; /* an output port, or NULL for the forward alone */
} Job;

static void
test_case (gconstpointer data)
{
  const Job *job = data;
  g_autoptr (FbGraph) graph =
    job->gradient_of ? fb_gradient_case_graph (&job->c, job->gradient_of) : fb_case_graph (&job->c);
  g_autoptr (FbProgram) program = fb_graph_expand (graph, NULL);
  g_autoptr (GError) error = NULL;
  g_autoptr (JsonObject) report = NULL;
  g_autoptr (GPtrArray) expected = fb_cpu_run (program, FB_CPU_WIDE, NULL, &error);
  g_autoptr (GString) engines = g_string_new ("by");

  g_assert_no_error (error);
  g_autofree char *text = fb_graph_serialize (graph);
  g_autoptr (GPtrArray) found =
    fb_test_client_run (job->client, &(FbJob){ text, "/", FB_ENGINES_CUDNN, FB_EFFORT_FIRST },
                        program, &report, &error);
  if (!found) {
    g_test_fail_printf ("%s", error->message);
    return;
  }

  FB_JSON_EACH_OBJECT (group, fb_json_get_array (report, "groups"))
    g_string_append_printf (engines, " %s", fb_json_get_string (group, "by", "?"));
  g_test_message ("%s", engines->str);
  for (guint i = 0; i < found->len; i++) {
    const FbResult *result = program->results->pdata[i];
    double tolerance = fb_case_has_op (job->c.entry, "cast") && !result->value->prim->is_backward
                         ? 0
                         : fb_tolerance (program, result->value, TRUE);
    /* A gradient's cell has the roundings of both passes, and may be a small difference. */
    gboolean is_gradient =
      result->value->prim->is_backward || fb_case_has_op (job->c.entry, "sdpa_backward");
    g_autofree char *problem = fb_test_disagreement (found->pdata[i], expected->pdata[i],
                                                     is_gradient ? 4 * tolerance : tolerance);
    FbComparison overall = fb_compare (found->pdata[i], expected->pdata[i], tolerance);

    g_assert_cmpint (((FbTensor *)found->pdata[i])->type.dtype, ==, result->value->type.dtype);
    if (problem || !overall.ok)
      g_test_fail_printf ("%s %s: relative error %.2g; %s", result->name, engines->str,
                          overall.rel_l2, problem ? problem : "");
  }
}

static void
add_gradient_jobs (const char *path, Job job, guint *count)
{
  FB_JSON_EACH_MEMBER (port, gradients, fb_json_get_object (job.c.entry, "gradients")) {
    g_autofree char *own = g_strconcat (path, ".grad-", port, NULL);

    job.gradient_of = port;
    if (fb_test_in_shard ((*count)++))
      g_test_add_data_func_full (own, g_memdup2 (&job, sizeof job), test_case, g_free);
  }
}

static void
test_skipped (gconstpointer why)
{
  fb_test_skip_without_gpu (why);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_set_nonfatal_assertions ();

  g_autofree char *why = NULL;
  g_autoptr (JsonObject) table = fb_cases_load ();
  g_autoptr (FbClient) client = fb_test_client_new (&why);
  guint count = 0;

  fb_cases_add_gradients (fb_json_get_array (table, "cases"));
  if (!client)
    g_test_add_data_func ("/ops/gpu", why, test_skipped);
  for (gsize v = 0; client && v < G_N_ELEMENTS (variants); v++)
    FB_JSON_EACH_OBJECT (entry, fb_json_get_array (table, "cases")) {
      g_autofree char *name = fb_case_test_name (entry);
      g_autofree char *path = g_strdup_printf ("/ops/gpu/%s/%s", variants[v].name, name);
      Job job = { variants[v].form, client };

      job.c.entry = entry;
      if ((v < 2 || fb_case_is_generic (entry)) && fb_test_in_shard (count++))
        g_test_add_data_func_full (path, g_memdup2 (&job, sizeof job), test_case, g_free);
      if (v < 2)
        add_gradient_jobs (path, job, &count);
    }

  return g_test_run ();
}
