/* The verifier within little memory: the reference in slabs, and large graphs on a small card. */
#include "gpu/reference/expected.h"
#include "gpu/reference/reference.h"
#include "graphs.h"
#include "worker/devices/device.h"

#define GIB (1LL << 30)

static void
test_cuts (gconstpointer data)
{
  g_autoptr (FbProgram) program = fb_test_program (((const FbGraphCase *)data)->nodes);
  g_autoptr (FbPlan) plan = fb_test_plan_without_cudnn (program);

  FB_EACH (FbGroup, group, plan->groups) {
    g_autofree CUdeviceptr *inputs = g_new0 (CUdeviceptr, group->inputs->len + 1);
    g_autoptr (FbExpected) expected =
      group->program ? fb_expected_new_in_slabs (NULL, group->program, inputs, GIB / 2) : NULL;

    if (expected)
      g_assert_cmpint (fb_expected_size (expected), <=, GIB / 2);
  }
}

static void
test_slabs (gconstpointer data)
{
  g_autoptr (FbProgram) program = fb_test_program (((const FbGraphCase *)data)->nodes);

  fb_test_check_slabs (program);
}

static void
assert_verified_and_tuned (JsonObject *report)
{
  FB_JSON_EACH_OBJECT (diagnostic, fb_json_get_array (report, "diagnostics"))
    if (!g_str_equal (fb_json_get_string (diagnostic, "severity", ""), "note"))
      g_assert_cmpstr (fb_json_get_string (diagnostic, "message", ""), ==, NULL);
  g_assert_true (fb_json_get_bool (fb_json_get_object (report, "time_us"), "tuned", FALSE));
  g_assert_cmpuint (fb_json_length (fb_json_get_array (report, "groups")), >, 0);
  FB_JSON_EACH_OBJECT (group, fb_json_get_array (report, "groups"))
    if (fb_json_get (group, "engine")) {
      g_assert_true (fb_json_get_bool (group, "verified", FALSE));
      g_assert_cmpstr (fb_json_get_string (group, "engine", ""), !=, FB_REFERENCE_ID);
    }
}

/* The eighth gigabyte is for the desktop, CUDA's context and the libraries' code. The second run
 * has other candidates to verify, beside what the first has left on the GPU. */
static void
test_small_card (gconstpointer data)
{
  g_autoptr (FbProgram) program = fb_test_program (((const FbGraphCase *)data)->nodes);
  g_autoptr (GError) error = NULL;
  FbBackend *backend;
  gint64 size = 0;

  FB_EACH (FbValue, value, program->values)
    size +=
      value->is_result || value->prim->kind == FB_PRIM_INPUT ? fb_type_span (&value->type) : 0;
  g_assert_cmpint (size, >, 15 * GIB / 4);

  g_setenv ("FUSEBOARD_GPU_MEMORY", "7GB", TRUE);
  backend = fb_device_open ("cuda", NULL, &error);
  g_unsetenv ("FUSEBOARD_GPU_MEMORY");
  if (!backend) {
    fb_test_skip_without_gpu (error->message);
    return;
  }
  for (FbEngines engines = FB_ENGINES_CUDNN; engines <= FB_ENGINES_FASTEST && !error; engines++) {
    g_autoptr (JsonObject) report =
      fb_test_report_on (backend, program, engines, FB_EFFORT_TUNED, &error);

    g_assert_no_error (error);
    assert_verified_and_tuned (report);
  }
  backend->free (backend);
}

void
fb_add_cut_tests (void)
{
  fb_test_add_cases ("/gpu/memory/cuts", fb_large_graphs, test_cuts);
}

void
fb_add_memory_tests (void)
{
  fb_test_add_cases ("/gpu/memory/slabs/generated", fb_generated_cases, test_slabs);
  fb_test_add_cases ("/gpu/memory/slabs/findings", fb_findings, test_slabs);
  fb_test_add_cases ("/gpu/memory/small-card", fb_large_graphs, test_small_card);
}
