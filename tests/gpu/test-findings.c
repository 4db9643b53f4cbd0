/* Whole runs on the GPU, of graphs that cuDNN refuses, gets wrong or crashes on, against the CPU.
 */
#include "cpu/compare.h"
#include "cpu/cpu.h"
#include "graphs.h"

static JsonObject *
run_and_compare (FbBackend *backend, const char *nodes, FbEngines engines, FbEffort effort)
{
  g_autoptr (FbProgram) program = fb_test_program (nodes);
  g_autoptr (GError) error = NULL;
  JsonObject *report = NULL;
  g_autoptr (GPtrArray) found = fb_test_run_on (backend, program, engines, effort, &report, &error);
  g_autoptr (GPtrArray) expected = fb_cpu_run (program, FB_CPU_WIDE, NULL, NULL);

  g_assert_no_error (error);
  for (guint i = 0; found && i < found->len; i++) {
    double tolerance = fb_tolerance (program, fb_program_result (program, i), TRUE);
    g_autofree char *miss =
      fb_test_disagreement (found->pdata[i], expected->pdata[i], 2 * tolerance);

    g_assert_cmpstr (miss, ==, NULL);
  }
  return report;
}

static void
test_finding (gconstpointer data)
{
  const FbGraphCase *c = data;
  FbBackend *backend = fb_test_backend ("cuda");
  g_autoptr (JsonObject) report =
    backend ? run_and_compare (backend, c->nodes, FB_ENGINES_CUDNN, FB_EFFORT_TUNED) : NULL;
  g_autofree char *groups = fb_test_groups (report);

  if (!report)
    return;
  g_test_message ("%s", groups);
  if (c->groups && fb_test_is_as_measured (backend))
    g_assert_cmpstr (groups, ==, c->groups);
  g_assert_null (fb_json_get (report, "diagnostics"));
  FB_JSON_EACH_OBJECT (group, fb_json_get_array (report, "groups")) {
    g_assert_true (fb_json_get_bool (group, "verified", FALSE));
    FB_JSON_EACH_OBJECT (candidate, fb_json_get_array (group, "candidates"))
      if (fb_json_get (candidate, "why"))
        g_test_message ("%s: %s", fb_json_get_string (candidate, "id", ""),
                        fb_json_get_string (candidate, "why", ""));
  }
}

static void
test_wrong_as_written (gconstpointer name)
{
  FbBackend *backend = fb_test_backend ("cuda");
  g_autoptr (FbProgram) program = fb_test_program (fb_test_finding (name));
  g_autoptr (JsonObject) report = NULL;
  g_autoptr (GPtrArray) results = NULL;
  g_autoptr (GError) error = NULL;
  JsonObject *verdict;

  if (backend && !fb_test_is_as_measured (backend))
    g_test_skip ("this fault is that of cuDNN 9.19 on Hopper");
  if (g_test_failed ())
    return;
  results =
    fb_test_run_on (backend, program, FB_ENGINES_AS_WRITTEN, FB_EFFORT_TUNED, &report, &error);
  g_assert_no_error (error);
  verdict = fb_json_get_object (report, "as_written");
  g_assert_true (fb_json_get_bool (verdict, "accepted", FALSE));
  g_assert_false (fb_json_get_bool (verdict, "correct", TRUE));
  fb_assert_contains (fb_json_get_string (verdict, "why", NULL), "cells");
}

/* cuDNN's first pick for this pooling writes far past its buffers. */
static void
test_reproduce (void)
{
  FbBackend *backend = fb_test_backend ("cuda");
  const char *nodes = fb_test_finding ("average-excluding");
  g_autoptr (FbProgram) program = fb_test_program (nodes);
  g_autoptr (JsonObject) report =
    backend ? run_and_compare (backend, nodes, FB_ENGINES_CUDNN, FB_EFFORT_FIRST) : NULL;
  JsonObject *group = fb_json_as_object (fb_json_at (fb_json_get_array (report, "groups"), 0));
  JsonObject *first = fb_json_as_object (fb_json_at (fb_json_get_array (group, "candidates"), 0));
  g_autoptr (FbTensor) found = NULL, expected = NULL;
  FbStats stats = { 0 };

  if (!report)
    return;
  g_assert_true (
    backend->reproduce (backend, &(FbRequest){ program }, fb_json_get_string (group, "key", ""),
                        fb_json_get_string (first, "id", ""), &found, &expected, NULL));
  g_assert_true (expected && backend->summarise (backend, expected, &stats, NULL, NULL));
  g_assert_cmpint (stats.nan + stats.inf, ==, 0);
  g_assert_cmpfloat_with_epsilon (stats.deviation, 1.0 / 3, 0.02); /* of means of nine */
}

/* Engines pass on test data and may still differ on NaN and on rows that are all masked. */
static void
test_special_values (void)
{
  static const char nodes[] =
    INPUT_WITH ("x", "f32", "1,2,4",
                "'fill':{'kind':'values','values':['nan',1,-2,'inf','-inf','-inf','-inf','-inf']}")
      UNARY ("r", "relu", "x") UNARY ("p", "softmax", "x")
        NODE ("q", "cast", "'x':'x'", "'dtype':'f8e5m2'");
  FbBackend *backend = fb_test_backend ("cuda");

  if (backend)
    json_object_unref (run_and_compare (backend, nodes, FB_ENGINES_CUDNN, FB_EFFORT_FIRST));
}

static void
assert_run_fails (const char *nodes, FbError code, const char *part)
{
  FbBackend *backend = fb_test_backend ("cuda");
  g_autoptr (FbProgram) program = fb_test_program (nodes);
  g_autoptr (GError) error = NULL;

  if (!backend)
    return;
  g_assert_null (
    fb_test_run_on (backend, program, FB_ENGINES_CUDNN, FB_EFFORT_FIRST, NULL, &error));
  g_assert_error (error, FB_ERROR, (int)code);
  fb_assert_contains (error->message, part);
  json_object_unref (
    run_and_compare (backend, fb_test_finding ("softmax"), FB_ENGINES_CUDNN, FB_EFFORT_FIRST));
}

static void
test_too_large (void)
{
  assert_run_fails (INPUT ("x", "f32", "524288,524288") UNARY ("y", "relu", "x"),
                    FB_ERROR_NO_MEMORY, "the graph needs 2.00 TiB");
}

static void
test_bad_offsets (void)
{
  assert_run_fails (
    INPUT ("t", "bf16", "64,32") INPUT_WITH ("w", "bf16", "2,32,32", COL_MAJOR)
      INPUT_WITH ("o", "i32", "2", "'fill':{'kind':'values','values':[0,2000000000]}")
        NODE ("moe", "moe_grouped_matmul", "'token':'t','weight':'w','first_token_offset':'o'", ""),
    FB_ERROR_INVALID, "moe: first_token_offset[1] is 2000000000");
}

void
fb_add_findings_tests (void)
{
  fb_test_add_cases ("/gpu/findings", fb_findings, test_finding);
  if (!fb_test_in_shard (0))
    return;
  g_test_add_data_func ("/gpu/as-written/pointwise-rank-2", "pointwise-rank-2",
                        test_wrong_as_written);
  g_test_add_func ("/gpu/run/reproduce", test_reproduce);
  g_test_add_func ("/gpu/run/special-values", test_special_values);
  g_test_add_func ("/gpu/run/too-large", test_too_large);
  g_test_add_func ("/gpu/run/bad-offsets", test_bad_offsets);
}
