#include "rig.h"

#include <math.h>

static void
test_report (void)
{
  use_real_worker ();
  g_autoptr (Rig) rig = rig_new ("cpu", NULL);
  g_autofree char *graph = doubling_graph ("y");

  g_assert_cmpint (fb_client_get_state (rig->client), ==, FB_CLIENT_STARTING);
  JsonObject *report = rig_run (rig, graph);
  assert_doubled (rig, "y");
  g_assert_cmpint (fb_client_get_state (rig->client), ==, FB_CLIENT_READY);
  g_assert_cmpstr (text_at (report, "device/kind"), ==, "cpu");
  g_assert_cmpstr (text_at (report, "groups/0/nodes/0"), ==, "twice");
  g_assert_cmpfloat (real_at (report, "time_us/median"), >, 0);
}

static void
test_sound_branches_run (Rig *rig)
{
  const char *graph =
    "{'id': 'good', 'op': 'constant', 'attrs': {'value': [1, 2]}}, {'id': 'bad', 'op': 'relu'}";

  g_assert_cmpfloat (real_at (rig_run (rig, graph), "outputs/good/max"), ==, 2);
  g_assert_null (json_at (rig->report, "outputs/bad"));

  rig_start_job (rig, graph, (FbJob){ .effort = FB_EFFORT_FIRST, .strict = TRUE });
  g_assert_cmpstr (text_at (rig_finish (rig), "diagnostics/0/node"), ==, "bad");
  g_assert_error (fb_client_get_error (rig->client), FB_ERROR, FB_ERROR_INVALID);

  g_assert_true (fb_json_get_bool (rig_run (rig, ""), "ok", FALSE));
}

static void
test_bad_offsets_name_their_node (Rig *rig)
{
  JsonObject *report = rig_run (rig, "{'id': 't', 'op': 'input', 'attrs': {'shape': [4, 8]}}, "
                                     "{'id': 'w', 'op': 'input', 'attrs': {'shape': [2, 8, 8]}},"
                                     "{'id': 'o', 'op': 'constant', 'attrs': {'value': [0, 9]}},"
                                     "{'id': 'experts', 'op': 'moe_grouped_matmul', 'inputs': "
                                     "{'token': 't', 'weight': 'w', 'first_token_offset': 'o'}}");

  g_assert_false (fb_json_get_bool (report, "ok", TRUE));
  g_assert_cmpstr (text_at (report, "diagnostics/0/node"), ==, "experts");
  g_assert_cmpint (rig->n_states[FB_CLIENT_LOST], ==, 0);
}

static void
test_newer_run_supersedes (void)
{
  use_faulty_worker ();
  g_autoptr (Rig) rig = rig_new ("cpu", NULL);
  g_autofree char *slow = doubling_graph ("wait"), *quick = doubling_graph ("y");

  rig_start (rig, slow);
  rig_wait_at_gate (rig);
  rig_run (rig, quick);
  assert_doubled (rig, "y");
  g_assert_cmpint (rig->n_final, ==, 1);

  rig_start (rig, slow);
  rig_wait_at_gate (rig);
  fb_client_cancel (rig->client);
  g_autoptr (FbHandle) x = fb_handle_new (rig->client, "x", FB_PROBE_IDLE);
  g_assert_cmpfloat (summarise (x).stats.max, ==, 11);
  g_assert_cmpint (rig->n_final, ==, 1);
  g_assert_cmpint (rig->n_states[FB_CLIENT_LOST], ==, 0);
}

static void
test_questions_while_tuning (void)
{
  use_faulty_worker ();
  g_autoptr (Rig) rig = rig_new ("cpu", NULL);
  g_autofree char *graph = doubling_graph ("tune");
  g_autoptr (GAsyncResult) thumbnail = NULL;

  rig_start (rig, graph);
  rig_wait_at_gate (rig);
  assert_doubled (rig, "tune");

  g_autoptr (FbHandle) idle = fb_handle_new (rig->client, "twice", FB_PROBE_IDLE);
  g_autoptr (FbHandle) output = fb_handle_new (rig->client, "tune", FB_PROBE_IDLE);
  fb_handle_summarise (idle, NULL, keep_result, &thumbnail);
  g_assert_cmpfloat (summarise (output).stats.max, ==, 22);

  /* The same wire again costs the tuning no second interruption. */
  for (int i = 0; i < 2; i++) {
    g_autoptr (FbHandle) clicked = fb_handle_new (rig->client, "x", FB_PROBE_SOON);
    g_assert_cmpfloat (summarise (clicked).stats.max, ==, 11);
  }
  g_assert_true (fb_client_is_running (rig->client));
  g_assert_null (thumbnail);

  open_gate ();
  g_assert_cmpfloat (real_at (rig_finish (rig), "runs"), ==, 2);
  g_assert_cmpint (rig->n_provisional, ==, 1);
  g_assert_nonnull (await (&thumbnail));
}

static void
test_verify (void)
{
  use_faulty_worker ();
  g_autoptr (Rig) rig = rig_new ("cpu", NULL);
  g_autofree char *right = doubling_graph ("y"), *wrong = doubling_graph ("wrong");
  FbJob job = { .effort = FB_EFFORT_FIRST, .verify = TRUE };

  rig_start_job (rig, right, job);
  g_assert_true (fb_json_as_bool (json_at (rig_finish (rig), "outputs/y/error/ok"), FALSE));

  rig_start_job (rig, wrong, job);
  g_assert_cmpfloat (real_at (rig_finish (rig), "outputs/wrong/error/max_abs"), ==, 990);
  g_assert_false (fb_json_get_bool (rig->report, "ok", TRUE));
  fb_assert_contains (text_at (rig->report, "diagnostics/0/message"),
                      "[1, 1], holds 1000 where the reference has 10");
}

/* Centred columns sum to zero but for roundings. */
static void
test_verify_cancelling_sum (void)
{
  use_faulty_worker ();
  g_autoptr (Rig) rig = rig_new ("cpu", NULL);

  for (int i = 0; i < 4; i++) {
    gboolean is_right = i % 2;
    FbJob job = { .effort = FB_EFFORT_FIRST,
                  .verify = TRUE,
                  .reference = i < 2 ? FB_REFERENCE_AUTO : FB_REFERENCE_DEVICE };
    g_autofree char *graph = g_strdup_printf (
      "{'fuseboard': 1, 'nodes': [{'id': 'x', 'op': 'input', 'attrs': {'shape': [99, 8]}},"
      "{'id': 'm', 'op': 'reduce', 'inputs': {'x': 'x'}, 'attrs': {'mode': 'mean', 'axes': [0]}},"
      "{'id': 'c', 'op': 'sub', 'inputs': {'a': 'x', 'b': 'm'}},"
      "{'id': 's', 'op': 'reduce', 'inputs': {'x': 'c'}, 'attrs': {'mode': 'sum', 'axes': [0]}},"
      "{'id': '%s', 'op': 'output', 'inputs': {'x': 's'}}]}",
      is_right ? "y" : "wrong");

    rig_start_job (rig, graph, job);
    g_assert_cmpint (fb_json_get_bool (rig_finish (rig), "ok", !is_right), ==, is_right);
    if (is_right)
      g_assert_cmpfloat (real_at (rig->report, "outputs/y/error/max_abs"), >, 0);
    else
      g_assert_cmpfloat_with_epsilon (real_at (rig->report, "outputs/wrong/error/rel_l2"),
                                      1000 / sqrt (99 * 8), 4);
  }
}

static void
test_fp8_cast (Rig *rig)
{
  JsonObject *report =
    rig_run (rig, "{'id': 'x', 'op': 'constant', 'attrs': {'value': [[896, 448.0], [0.0001, 0]]}},"
                  "{'id': 'q', 'op': 'cast', 'inputs': {'x': 'x'}, 'attrs': {'dtype': 'f8e4m3'}}");

  g_assert_cmpfloat (real_at (report, "fp8/q/saturated"), ==, 0.25);
  g_assert_cmpfloat (real_at (report, "fp8/q/flushed"), ==, 0.25);
  g_assert_cmpfloat (real_at (report, "fp8/q/max_abs"), ==, 448);
  g_assert_cmpfloat_with_epsilon (real_at (report, "fp8/q/rel_l2"), 1 / sqrt (5), 1e-6);
  g_assert_cmpfloat_with_epsilon (real_at (report, "fp8/q/scale"), 0.5, 1e-6);
}

/* 17 rounds to 16 in e4m3, so the product is 48 where it would have been 51, and 480 saturates. */
static void
test_fp8_product (Rig *rig)
{
  JsonObject *report = rig_run (
    rig, "{'id': 'x', 'op': 'constant', 'attrs': {'value': [[17.0]]}}, {'id': 's', 'op': "
         "'constant', 'attrs': {'value': 10.0}},"
         "{'id': 'a', 'op': 'cast', 'inputs': {'x': 'x'}, 'attrs': {'dtype': 'f8e4m3'}},"
         "{'id': 'b', 'op': 'constant', 'attrs': {'value': [[3, 0]], 'dtype': 'f8e4m3'}},"
         "{'id': 'mm', 'op': 'matmul_fp8', 'inputs': {'a': 'a', 'b': 'b', 'scale_c': 's'}}");

  g_assert_cmpfloat (real_at (report, "outputs/mm/max"), ==, 448);
  g_assert_cmpfloat (real_at (report, "fp8/mm/saturated"), ==, 0.5);
  g_assert_cmpfloat (real_at (report, "fp8/mm/max_abs"), ==, 510 - 448);
  g_assert_cmpfloat (real_at (report, "fp8/mm/amax"), ==, 48);
  g_assert_cmpfloat_with_epsilon (real_at (report, "fp8/mm/scale"), 448.0 / 48, 1e-5);
  g_assert_cmpstr (text_at (report, "fp8/mm/scale_node"), ==, "s");
  g_assert_cmpfloat (real_at (report, "fp8/a/max_abs"), ==, 1);
}

static void
test_rows_per_expert (Rig *rig)
{
  JsonObject *report = rig_run (
    rig,
    "{'id': 't', 'op': 'input', 'attrs': {'shape': [1, 12, 8]}}, {'id': 'w', 'op': 'input', "
    "'attrs': {'shape': [3, 8, 8]}},"
    "{'id': 'o', 'op': 'constant', 'attrs': {'value': [0, 5, 5, 7, 10, 10]}},"
    "{'id': 'experts', 'op': 'moe_grouped_matmul', 'inputs': {'token': 't', 'weight': 'w', "
    "'first_token_offset': 'o'}},"
    "{'id': 'scores', 'op': 'constant', 'attrs': {'value': [[1.0, 0], [2, 1], [0, 3]]}},"
    "{'id': 'route', 'op': 'moe_routing', 'inputs': {'scores': 'scores'}, 'attrs': {'top_k': 1}}");
  g_autoptr (JsonNode) experts = fb_test_json ("{'rows': [8, 0, 4], 'imbalance': 2.0, 'empty': 1}");
  g_autoptr (JsonNode) routed = fb_test_json ("[2, 1]");

  g_assert_true (json_node_equal (json_at (report, "moe/experts"), experts));
  g_assert_true (json_node_equal (json_at (report, "moe/route/rows"), routed));
}

void
add_run_tests (void)
{
  g_test_add_func ("/run/report", test_report);
  g_test_add_func ("/run/supersede", test_newer_run_supersedes);
  g_test_add_func ("/run/questions-while-tuning", test_questions_while_tuning);
  g_test_add_func ("/run/verify", test_verify);
  g_test_add_func ("/run/verify-cancelling-sum", test_verify_cancelling_sum);
}

void
add_run_device_tests (const char *device)
{
  add_device_test ("/run/sound-branches", device, test_sound_branches_run);
  add_device_test ("/run/bad-offsets", device, test_bad_offsets_name_their_node);
  add_device_test ("/run/fp8-cast", device, test_fp8_cast);
  add_device_test ("/run/fp8-product", device, test_fp8_product);
  add_device_test ("/run/rows-per-expert", device, test_rows_per_expert);
}
