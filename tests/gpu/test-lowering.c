/* The real lowering, put to cuDNN's heuristics for the H200's profile. */
#include "gpu/cudnn/reason.h"
#include "graphs.h"
#include "worker/devices/device.h"

/* NULL after skipping the test. */
static JsonObject *
plan (const char *nodes, FbEngines engines, GError **error)
{
  FbBackend *backend = fb_test_backend ("profile:h200");
  g_autoptr (FbProgram) program = fb_test_program (nodes);
  JsonObject *report = NULL;

  if (backend && !fb_test_is_as_measured (backend))
    g_test_skip ("the expected plans are those of cuDNN 9.19");
  else if (backend)
    report = fb_test_plan_on (backend, program, engines, error);
  return report;
}

static void
test_groups (gconstpointer data)
{
  const FbGraphCase *c = data;
  g_autoptr (JsonObject) report = plan (c->nodes, FB_ENGINES_CUDNN, NULL);
  g_autofree char *groups = fb_test_groups (report);

  if (g_test_failed ())
    return;
  g_test_message ("%s", groups);
  if (c->groups)
    g_assert_cmpstr (groups, ==, c->groups);
  FB_JSON_EACH_OBJECT (group, fb_json_get_array (report, "groups"))
    if (g_str_equal (fb_json_get_string (group, "by", ""), "kernel")
        && !fb_json_get_bool (group, "prepared", FALSE)) {
      g_test_message ("%s", fb_json_get_string (group, "why", ""));
      fb_assert_contains (fb_json_get_string (group, "why", NULL), "cuDNN");
    }
}

/* Each graph's report holds the text, with ' for ". */
static const FbGraphCase explanations[] = {
  { "grouped-n-contiguous", NULL,
    "{'label': 'Make w col_major', 'edits': [{'node': 'w', 'attr': 'strides', 'value': null}, "
    "{'node': 'w', 'attr': 'layout', 'value': 'col_major'}]}" },
  { "grouped-n-contiguous", NULL, "needs weights that are contiguous along K" },
  { "matmul-epilogue", NULL, "reduction's result only in attention" },
  { "norm-scale-as-bias", NULL, "whose scale is also its bias" },
  { "blocks-by-row", NULL, "gets block scales right only" },
  { "blocks-bf16", NULL, "gets block scales right only" },
  { "blocks-i8", NULL, "gets block scales right only" },
  { "blocks-by-column", NULL, "'by': 'cudnn'" },
  { "blocks-e8m0", NULL, "'by': 'cudnn'" },
  { "merged-transpose", NULL, "'engine': 'transpose " },
  { "softmax", NULL, "only between the two matmuls of attention" },
  { "two-matmuls", NULL, "'cut': 'The matmul of b reads each cell many times" },
  { "matmul-rank-2", NULL, "'as_written': {'accepted': false, 'correct': null, 'why': 'cuDNN" },
  { "matmul-rank-2", NULL, "[128, 96] is given to cuDNN as [1, 128, 96]" },
  { "matmul-rank-2", NULL, "'whole_graph': {'accepted': true, 'correct': null}" },
  { "pointwise-rank-4", NULL, "Make x channels_last" },
  { "pointwise-rank-4", NULL, "is given to cuDNN as [1, 1, 8192]" },
  { "max-index-nchw", NULL, "f32 [2, 16, 18, 18] is copied to channels_last" },
  { "matmul-epilogue", NULL, "'nodes': ['p']" },
};

static void
test_explanations (void)
{
  for (gsize i = 0; i < G_N_ELEMENTS (explanations); i++) {
    g_autoptr (JsonObject) report =
      plan (fb_test_finding (explanations[i].name), FB_ENGINES_CUDNN, NULL);
    g_autofree char *text = NULL;

    if (g_test_failed ())
      return;
    text = g_strdelimit (fb_json_format_object (report, FB_JSON_LINE), "\"", '\'');
    fb_assert_contains (text, explanations[i].groups);
  }
}

static void
test_strict_modes (void)
{
  g_autoptr (GError) gap = NULL, written = NULL;

  g_assert_null (plan (fb_test_finding ("matmul-epilogue"), FB_ENGINES_CUDNN_ONLY, &gap));
  g_assert_null (plan (fb_test_finding ("matmul-rank-2"), FB_ENGINES_AS_WRITTEN, &written));
  if (g_test_failed ())
    return;
  g_assert_error (gap, FB_ERROR, FB_ERROR_INVALID);
  fb_assert_contains (gap->message, "p: cuDNN cannot run this");
  g_assert_error (written, FB_ERROR, FB_ERROR_INVALID);
  fb_assert_contains (written->message, "rank 3");
}

static void
note_trial (const char *trial, gboolean open, gpointer data)
{
  if (open)
    g_ptr_array_add (data, g_strdup (trial));
}

static void
ignore_report (JsonObject *report, GPtrArray *tensors, gboolean final, gpointer data)
{
}

static void
keep_report (JsonObject *report, GPtrArray *tensors, gboolean final, gpointer data)
{
  *(JsonObject **)data = json_object_ref (report);
}

/* Asking is a trial, and what was banned once stays so for a later worker. */
static void
test_crashing_heuristics (void)
{
  g_autoptr (FbProgram) program =
    fb_test_program (INPUT ("x", "f32", "3,5,7") UNARY ("y", "floor", "x"));
  g_autoptr (GPtrArray) trials = g_ptr_array_new_null_terminated (0, g_free, TRUE);

  for (int life = 0; life < 3 && fb_test_backend ("profile:h200"); life++) {
    FbBackend *backend = fb_device_open ("profile:h200", NULL, NULL);
    FbRequest request = { program, .effort = FB_EFFORT_PLAN, .publish = ignore_report,
                          .data = trials };
    g_autoptr (JsonObject) report = NULL;
    g_autofree char *groups = NULL;

    request.trial = life == 0 ? note_trial : NULL;
    request.banned = life == 1 ? (const char *const *)trials->pdata : NULL;
    g_assert_true (backend->run (backend, &request, NULL));
    report = fb_test_plan_on (backend, program, FB_ENGINES_CUDNN, NULL);
    groups = fb_test_groups (report);
    g_assert_cmpstr (groups, ==, life ? "kernel y" : "cudnn y");
    backend->free (backend);
  }
}

/* Each of @n branches reads x, and a chain of sums joins them. */
static char *
write_branches (int n)
{
  GString *nodes = g_string_new (INPUT ("x", "f32", "8,8") UNARY ("s0", "neg", "x"));

  for (int i = 0; i < n; i++)
    g_string_append_printf (nodes,
                            NODE ("b%1$d", "relu", "'x':'x'", "'slope':%1$d")
                              BINARY ("s%2$d", "add", "s%1$d", "b%1$d"),
                            i, i + 1);
  return g_string_free (nodes, FALSE);
}

/* cuDNN would take hours over them. */
static void
test_parallel_branches (void)
{
  g_autofree char *few = write_branches (3), *many = write_branches (40);
  g_autoptr (JsonObject) small = plan (few, FB_ENGINES_CUDNN, NULL),
                         large = plan (many, FB_ENGINES_CUDNN, NULL);
  g_autofree char *groups = fb_test_groups (small);

  if (g_test_failed ())
    return;
  g_assert_true (g_str_has_prefix (groups, "cudnn "));
  fb_assert_contains (fb_json_get_string (fb_json_get_object (large, "whole_graph"), "why", NULL),
                      "parallel branches");
}

static void
assert_plan (const char *nodes, FbEngines engines, const char *expected)
{
  g_autoptr (JsonObject) report = plan (nodes, engines, NULL);
  g_autofree char *groups = fb_test_groups (report);

  if (!g_test_failed ())
    g_assert_cmpstr (groups, ==, expected);
}

static void
test_written_layout (void)
{
  assert_plan (INPUT ("x", "f32", "1,32,40,40") INPUT ("w", "f32", "48,32,3,3")
                 NODE ("y", "conv", "'x':'x','w':'w'", "'stride':2"),
               FB_ENGINES_CUDNN_ONLY, "cudnn y");
}

/* cuDNN reads an operand out of bounds if it repeats along the batch and one more axis. */
static void
test_broadcast_over_batch (void)
{
  g_autoptr (FbProgram) program = fb_test_program (
    INPUT ("x", "f32", "4,6,8") INPUT ("s", "f32", "1,6,1") BINARY ("y", "mul", "x", "s"));
  g_autoptr (GError) error = NULL;
  g_autoptr (FbProgram) normal = fb_cudnn_form (program, FALSE, &error);

  g_assert_null (normal);
  fb_assert_contains (error->message, "out of bounds");
}

static void
test_batch_becomes_rows (void)
{
  g_autoptr (FbProgram) program = fb_test_program (
    INPUT ("x", "bf16", "16,1,64") INPUT ("w", "bf16", "64,32") BINARY ("y", "matmul", "x", "w"));
  g_autoptr (FbPlan) grouped = fb_plan_new (program, NULL, NULL);
  const FbProgram *form = ((FbGroup *)grouped->groups->pdata[0])->cudnn;

  g_assert_cmpmem (fb_program_result (form, 0)->type.shape, 3 * sizeof (gint64),
                   ((gint64[]){ 1, 16, 32 }), 3 * sizeof (gint64));
}

static void
test_idle_pin (void)
{
  FbBackend *backend = fb_test_backend ("profile:h200");
  g_autoptr (FbProgram) program = fb_test_program (INPUT ("x", "f32", "8") UNARY ("y", "exp", "x"));
  g_autoptr (JsonObject) pins = fb_test_object ("{'0123456789abcdef': 'eng0'}"), report = NULL;
  FbRequest request = { program, .effort = FB_EFFORT_PLAN, .pins = pins, .publish = keep_report,
                        .data = &report };

  if (!backend)
    return;
  g_assert_true (backend->run (backend, &request, NULL));

  g_autofree char *text = fb_json_format_object (report, FB_JSON_LINE);
  fb_assert_contains (text, "The pin stays in the file");
}

static void
test_reason (void)
{
  g_autofree char *reason = fb_cudnn_reason (
    "{\"engineId\":9}\nWarning: CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH; Reason: too new\n"
    "Warning: CUDNN_STATUS_NOT_SUPPORTED; Reason: caller()\n\n"
    "{\"engineId\":1}\nWarning: CUDNN_STATUS_NOT_SUPPORTED_DATA_TYPE; Reason: no f64 at: t == 1\n");

  g_assert_cmpstr (reason, ==, "cuDNN has no engine for these dtypes (it says “no f64”)");
  g_assert_null (fb_cudnn_reason (""));
}

void
fb_add_lowering_tests (void)
{
  fb_test_add_cases ("/gpu/lowering/groups", fb_findings, test_groups);
  g_test_add_func ("/gpu/lowering/explanations", test_explanations);
  g_test_add_func ("/gpu/lowering/strict-modes", test_strict_modes);
  g_test_add_func ("/gpu/lowering/crashing-heuristics", test_crashing_heuristics);
  g_test_add_func ("/gpu/lowering/parallel-branches", test_parallel_branches);
  g_test_add_func ("/gpu/lowering/written-layout", test_written_layout);
  g_test_add_func ("/gpu/lowering/broadcast-over-batch", test_broadcast_over_batch);
  g_test_add_func ("/gpu/lowering/batch-becomes-rows", test_batch_becomes_rows);
  g_test_add_func ("/gpu/lowering/idle-pin", test_idle_pin);
  g_test_add_func ("/gpu/lowering/reason", test_reason);
}
