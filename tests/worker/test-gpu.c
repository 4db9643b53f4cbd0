/* What only a worker on a real GPU can show. */
#include "rig.h"

#include <math.h>
#include <signal.h>

#define LINEAR                                                                                     \
  "{'fuseboard': 1, 'dims': {'M': 512}, 'nodes': ["                                                \
  "{'id': 'x', 'op': 'input', 'attrs': {'dtype': 'bf16', 'shape': ['M', 256], 'fill': {'kind': "   \
  "'constant', 'value': 1}}},"                                                                     \
  "{'id': 'w', 'op': 'input', 'attrs': {'dtype': 'bf16', 'shape': [256, 512], 'fill': {'kind': "   \
  "'constant', 'value': -2}}},"                                                                    \
  "{'id': 'mm', 'op': 'matmul', 'inputs': {'a': 'x', 'b': 'w'}}, {'id': 'y', 'op': 'abs', "        \
  "'inputs': {'x': 'mm'}}]}"

static void
start_tuning (Rig *rig)
{
  rig_start_job (rig, LINEAR, (FbJob){ .effort = FB_EFFORT_TUNED, .live = TRUE });
  WAIT_UNTIL (rig->report);
}

static void
assert_fused_and_right (Rig *rig)
{
  JsonObject *report = rig_finish (rig);

  g_assert_no_error (fb_client_get_error (rig->client));
  g_assert_cmpfloat (real_at (report, "outputs/y/min"), ==, 512);
  g_assert_cmpfloat (real_at (report, "outputs/y/max"), ==, 512);
  g_assert_cmpstr (text_at (report, "groups/0/by"), ==, "cudnn");
  g_assert_cmpstr (text_at (report, "groups/0/nodes/1"), ==, "y");
}

static void
test_probe_inside_group (Rig *rig)
{
  start_tuning (rig);
  g_autoptr (FbHandle) inner = fb_handle_new (rig->client, "mm", FB_PROBE_SOON);

  g_assert_cmpfloat (summarise (inner).stats.mean, ==, -512);
  assert_fused_and_right (rig);
  g_assert_cmpint (rig->n_states[FB_CLIENT_LOST], ==, 0);
}

static void
test_kill_while_tuning (Rig *rig)
{
  start_tuning (rig);
  g_assert_true (fb_client_is_running (rig->client));
  kill (fb_client_get_pid (rig->client), SIGKILL);
  assert_fused_and_right (rig);
  FB_JSON_EACH_OBJECT (candidate, fb_json_as_array (json_at (rig->report, "groups/0/candidates")))
    g_assert_cmpstr (text_at (candidate, "state"), !=, "crashed");
}

/* Only in row 9000 and column 123 are both operands 0. */
static void
test_one_nan_in_a_gibibyte (Rig *rig)
{
  rig_run (rig, "{'id': 'r', 'op': 'input', 'attrs': {'shape': [16384, 1], 'fill': {'kind': "
                "'range', 'start': -9000}}},"
                "{'id': 'c', 'op': 'input', 'attrs': {'shape': [1, 16384], 'fill': {'kind': "
                "'range', 'start': -123}}},"
                "{'id': 'ratio', 'op': 'div', 'inputs': {'a': 'r', 'b': 'c'}}, {'id': 'y', 'op': "
                "'tanh', 'inputs': {'x': 'ratio'}}");
  g_autoptr (FbHandle) y = fb_handle_new (rig->client, "y", FB_PROBE_SOON);
  g_autoptr (GAsyncResult) picture = NULL, traced = NULL;
  gint64 start = g_get_monotonic_time (), position = 0;

  fb_handle_read_tile (y, &(FbRegion){ 0, 1, { 0 }, 0, 0, G_MAXINT64, G_MAXINT64, 32, 32 }, NULL,
                       keep_result, &picture);
  g_assert_cmpint (summarise (y).stats.nan, ==, 1);
  g_autoptr (FbTensor) tile = fb_handle_read_finish (await (&picture), NULL);
  g_test_message ("statistics and a picture of 1 GiB: %.1f ms",
                  (double)(g_get_monotonic_time () - start) / 1000);
  g_assert_true (isnan (fb_tensor_get (tile, 9000 / 32 * 512 + 123 / 32)));

  fb_handle_trace_nan (y, NULL, keep_result, &traced);
  g_autofree char *wire = fb_handle_trace_nan_finish (await (&traced), &position, NULL);
  g_assert_cmpstr (wire, ==, "ratio:y");
  g_assert_cmpint (position, ==, 9000 * 16384 + 123);
}

static void
test_too_large (Rig *rig)
{
  rig_run (rig, "{'id': 'x', 'op': 'input', 'attrs': {'shape': [1048576, 524288]}}, {'id': 'y', "
                "'op': 'abs', 'inputs': {'x': 'x'}}");
  g_assert_error (fb_client_get_error (rig->client), FB_ERROR, FB_ERROR_NO_MEMORY);
  rig_start (rig, LINEAR);
  assert_fused_and_right (rig);
  g_assert_cmpint (rig->n_states[FB_CLIENT_LOST], ==, 0);
}

static void
test_commands (Rig *rig)
{
  const char *name = text_at (fb_client_get_device (rig->client), "name");
  g_autofree char *graph = fb_test_graph_file ("g.fuse.json", LINEAR);
  g_autoptr (FbTestRun) doctor = fb_test_cli ("doctor", "--profile", "gpu.json", "--json", NULL);
  g_autoptr (FbTestRun) plan = fb_test_cli ("plan", graph, "--target", "gpu.json", "--json", NULL);
  g_autoptr (FbTestRun) sweep =
    fb_test_cli ("sweep", graph, "--dim", "M=64,128,256", "--jobs", "2", "--quick", "--json", NULL);

  g_assert_cmpstr (text_at (doctor->report, "devices/0/name"), ==, name);
  g_assert_cmpstr (text_at (plan->report, "device/name"), ==, name);
  g_assert_cmpstr (text_at (plan->report, "groups/0/by"), ==, "cudnn");
  g_assert_nonnull (text_at (sweep->report, "points/2/uuid"));
  g_assert_cmpfloat (real_at (sweep->report, "points/2/time_us"), >, 0);
  g_assert_cmpfloat (real_at (sweep->report, "points/2/floor_us"), >, 0);
}

void
add_gpu_tests (void)
{
  add_device_test ("/gpu/probe-inside-group", "cuda", test_probe_inside_group);
  add_device_test ("/gpu/kill-while-tuning", "cuda", test_kill_while_tuning);
  add_device_test ("/gpu/one-nan-in-a-gibibyte", "cuda", test_one_nan_in_a_gibibyte);
  add_device_test ("/gpu/too-large", "cuda", test_too_large);
  add_device_test ("/gpu/commands", "cuda", test_commands);
}
