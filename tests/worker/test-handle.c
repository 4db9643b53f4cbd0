#include "rig.h"

#include <math.h>
#include <signal.h>

#define ALL G_MAXINT64

static FbTensor *
read_region (FbHandle *handle, const FbRegion *region, gboolean cells, GError **error)
{
  g_autoptr (GAsyncResult) result = NULL;

  (cells ? fb_handle_read_cells : fb_handle_read_tile) (handle, region, NULL, keep_result, &result);
  return fb_handle_read_finish (await (&result), error);
}

static void
assert_cells (const FbTensor *tensor, const char *expected)
{
  g_autoptr (GString) text = g_string_new (NULL);

  for (gint64 i = 0; i < fb_type_count (&tensor->type); i++)
    g_string_append_printf (text, "%s%g",
                            i == 0                      ? ""
                            : i % tensor->type.shape[1] ? " "
                                                        : "; ",
                            fb_tensor_get (tensor, i));
  g_assert_cmpstr (text->str, ==, expected);
}

static void
test_regions (Rig *rig)
{
  /* Cell [i, j, k] holds 12 i + 4 j + k. */
  static const struct {
    FbRegion region;
    const char *expected;
  } cases[] = {
    { { 1, 2, { 1 }, 0, 0, ALL, ALL, 1, 1 }, "12 13 14 15; 16 17 18 19; 20 21 22 23" },
    { { 2, 0, { 0, 2 }, 1, 0, 2, ALL, 1, 1 }, "9 21; 10 22" },
    { { 1, 2, { 0 }, 0, 0, ALL, ALL, 2, 3 }, "6 7; 10 11" },
    { { 1, 2, { FB_ALL_INDICES }, 2, 2, 100, 100, 1, 1 }, "22 23" },
    { { FB_NO_AXIS, 1, { 1, 0, 3 }, 0, 0, 1, ALL, 1, 1 }, "15 19 23" },
    { { 1, 2, { 2 }, 0, 0, ALL, ALL, 1, 1 } },
    { { 1, 1, { 0 }, 0, 0, ALL, ALL, 1, 1 } },
    { { 1, 3, { 0 }, 0, 0, ALL, ALL, 1, 1 } },
    { { 1, 2, { 0 }, -1, 0, ALL, ALL, 1, 1 } },
    { { 1, 2, { 0 }, 0, 4, ALL, ALL, 1, 1 } },
  };

  rig_run (rig, "{'id': 'x', 'op': 'input', 'attrs': {'dtype': 'bf16', 'shape': [2, 3, 4], "
                "'layout': 'col_major', 'fill': {'kind': 'range'}}}");
  g_autoptr (FbHandle) x = fb_handle_new (rig->client, "x", FB_PROBE_SOON);
  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (GError) error = NULL;
    g_autoptr (FbTensor) tile = read_region (x, &cases[i].region, FALSE, &error);
    if (cases[i].expected)
      assert_cells (tile, cases[i].expected);
    else
      fb_assert_contains (error->message, "[2, 3, 4]");
  }

  g_autoptr (FbTensor) cells = read_region (x, &cases[1].region, TRUE, NULL);
  assert_cells (cells, cases[1].expected);
  g_assert_cmphex (*(guint16 *)cells->data, ==, 0x4110);
}

static void
test_probe (Rig *rig)
{
  g_autoptr (GError) error = NULL;

  rig_start (rig, "{'id': 'x', 'op': 'constant', 'attrs': {'value': [[1.0, 5], [3, 2]]}}, {'id': "
                  "'p', 'op': 'softmax', 'inputs': {'x': 'x'}}");
  g_autoptr (FbHandle) unused = fb_handle_new (rig->client, "p:max", FB_PROBE_SOON);
  g_autoptr (FbHandle) unknown = fb_handle_new (rig->client, "p:stat", FB_PROBE_SOON);
  FbSummary summary = summarise (unused);

  g_assert_cmpint (summary.type.shape[1], ==, 1);
  g_assert_cmpfloat (summary.stats.mean, ==, 4);
  g_assert_cmpint (summary.histogram.linear[0], ==, 1);
  g_assert_null (download (unknown, &error));
  fb_assert_contains (error->message, "stats");
}

static void
test_trace_nan (Rig *rig)
{
  /* A chain longer than one look takes in, beside a NaN that select hides. */
  g_autoptr (GString) graph = g_string_new (
    "{'id': 'x', 'op': 'constant', 'attrs': {'value': [4.0, 1, -1, 9]}}, {'id': 'no', 'op': "
    "'constant', 'attrs': {'value': false}},"
    "{'id': 'hidden', 'op': 'log', 'inputs': {'x': 'x'}},"
    "{'id': 'clean', 'op': 'select', 'inputs': {'cond': 'no', 'a': 'hidden', 'b': 'x'}},"
    "{'id': 'n0', 'op': 'sqrt', 'inputs': {'x': 'clean'}}");

  for (int i = 1; i <= 60; i++)
    g_string_append_printf (
      graph, ", {'id': 'n%d', 'op': 'add', 'inputs': {'a': 'clean', 'b': 'n%d'}}", i, i - 1);
  g_string_append (graph, ", {'id': 'y', 'op': 'output', 'inputs': {'x': 'n60'}}");
  g_assert_cmpfloat (real_at (rig_run (rig, graph->str), "outputs/y/nan"), ==, 1);

  g_autoptr (FbHandle) y = fb_handle_new (rig->client, "y", FB_PROBE_SOON);
  g_autoptr (GAsyncResult) result = NULL;
  gint64 position = 0;
  fb_handle_trace_nan (y, NULL, keep_result, &result);
  g_autofree char *wire = fb_handle_trace_nan_finish (await (&result), &position, NULL);
  g_assert_cmpstr (wire, ==, "n0:y");
  g_assert_cmpint (position, ==, 2);
}

static void
test_against_reference (Rig *rig)
{
  /* bf16 has steps of 2 from 256 on, and of 4 from 512. */
  rig_run (rig, "{'id': 'a', 'op': 'constant', 'attrs': {'value': [1, 256, 512], 'dtype': 'bf16'}},"
                "{'id': 'b', 'op': 'constant', 'attrs': {'value': [1, 1, 1.5], 'dtype': 'bf16'}},"
                "{'id': 'y', 'op': 'add', 'inputs': {'a': 'a', 'b': 'b'}}");
  g_autoptr (FbHandle) y = fb_handle_new (rig->client, "y", FB_PROBE_SOON);
  g_autoptr (FbHandle) reference = fb_handle_new_reference (y, FALSE);
  g_autoptr (FbHandle) ulps = fb_handle_new_error (y, reference, FB_MEASURE_ULP);
  FbDifference difference = compare (y, reference);

  g_assert_cmpfloat (difference.worst[FB_MEASURE_ABSOLUTE].error, ==, 1.5);
  g_assert_cmpfloat (difference.worst[FB_MEASURE_ABSOLUTE].expected, ==, 513.5);
  g_assert_cmpfloat (difference.worst[FB_MEASURE_RELATIVE].error, ==, 1.0 / 257);
  g_assert_cmpint (difference.worst[FB_MEASURE_ULP].position, ==, 1);
  g_assert_cmpfloat (summarise (ulps).stats.max, ==, 0.5);
  g_assert_cmpint (summarise (ulps).stats.zero, ==, 1);
}

static void
test_against_file (Rig *rig)
{
  g_autofree char *three = fb_test_path ("three.npy"), *four = fb_test_path ("four.npy");
  g_autoptr (GError) error = NULL;

  write_ramp ("three.npy", 3, 1);
  write_ramp ("four.npy", 4, 1);
  rig_run (rig, "{'id': 'y', 'op': 'constant', 'attrs': {'value': [[1, 'nan', 3.25]]}}");
  g_autoptr (FbHandle) y = fb_handle_new (rig->client, "y", FB_PROBE_SOON);
  g_autoptr (FbHandle) fitting = fb_handle_new_file (rig->client, three, NULL);
  g_autoptr (FbHandle) longer = fb_handle_new_file (rig->client, four, NULL);
  g_autoptr (FbHandle) errors = fb_handle_new_error (y, longer, FB_MEASURE_ABSOLUTE);
  FbDifference difference = compare (y, fitting);

  g_assert_cmpint (difference.unlike, ==, 1);
  g_assert_cmpint (difference.first_unlike, ==, 1);
  g_assert_cmpfloat_with_epsilon (difference.rel_l2, 0.25 / sqrt (10), 1e-12);
  g_assert_null (download (errors, &error));
  fb_assert_contains (error->message, "[1, 3]");
}

static void
test_pinned_result (Rig *rig)
{
  rig_run (rig, "{'id': 'y', 'op': 'constant', 'attrs': {'value': [1, 2]}}");
  g_autoptr (FbHandle) earlier = fb_handle_new (rig->client, "y", FB_PROBE_SOON);
  rig_run (rig, "{'id': 'y', 'op': 'constant', 'attrs': {'value': [1, 7]}}");
  g_autoptr (FbHandle) later = fb_handle_new (rig->client, "y", FB_PROBE_SOON);

  g_assert_cmpfloat (compare (later, earlier).worst[FB_MEASURE_ABSOLUTE].error, ==, 5);
  kill (fb_client_get_pid (rig->client), SIGKILL);
  g_assert_cmpfloat (compare (later, earlier).worst[FB_MEASURE_ABSOLUTE].error, ==, 5);
  g_assert_cmpint (rig->n_states[FB_CLIENT_LOST], ==, 1);
}

static void
test_kept_tensors_make_room (void)
{
  use_faulty_worker ();
  g_autoptr (Rig) rig = rig_new ("cpu", NULL);
  g_autofree char *small = doubling_graph ("y"), *large = doubling_graph ("full");

  rig_run (rig, large);
  g_assert_error (fb_client_get_error (rig->client), FB_ERROR, FB_ERROR_NO_MEMORY);

  rig_run (rig, small);
  g_autoptr (FbHandle) kept = fb_handle_new (rig->client, "y", FB_PROBE_SOON);
  rig_run (rig, large);
  assert_doubled (rig, "full");
  g_assert_cmpfloat (summarise (kept).stats.max, ==, 22);
}

static void
test_wrong_candidate (void)
{
  use_faulty_worker ();
  g_autoptr (Rig) rig = rig_new ("cpu", NULL);
  g_autofree char *graph = doubling_graph ("y");

  rig_run (rig, graph);
  g_autoptr (FbHandle) found = fb_handle_new_candidate (rig->client, "group", "b", FALSE);
  g_autoptr (FbHandle) expected = fb_handle_new_candidate (rig->client, "group", "b", TRUE);
  FbDifference difference = compare (found, expected);

  g_assert_cmpint (difference.worst[FB_MEASURE_ABSOLUTE].position, ==, 5);
  g_assert_cmpfloat (difference.worst[FB_MEASURE_ABSOLUTE].found, ==, 1000);
}

static void
test_cancel (void)
{
  use_faulty_worker ();
  g_autoptr (Rig) rig = rig_new ("cpu", NULL);
  g_autofree char *graph = doubling_graph ("wait");
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_autoptr (GAsyncResult) cancelled = NULL, closed = NULL;
  g_autoptr (GError) error = NULL;

  rig_start (rig, graph);
  rig_wait_at_gate (rig);
  g_autoptr (FbHandle) x = fb_handle_new (rig->client, "x", FB_PROBE_IDLE);
  fb_handle_download (x, cancellable, keep_result, &cancelled);
  fb_handle_download (x, NULL, keep_result, &closed);

  g_cancellable_cancel (cancellable);
  g_assert_null (fb_handle_read_finish (await (&cancelled), &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  g_assert_null (closed);
  g_object_run_dispose (G_OBJECT (rig->client));
  g_assert_null (fb_handle_read_finish (await (&closed), NULL));
}

void
add_handle_tests (void)
{
  g_test_add_func ("/handle/make-room", test_kept_tensors_make_room);
  g_test_add_func ("/handle/wrong-candidate", test_wrong_candidate);
  g_test_add_func ("/handle/cancel", test_cancel);
}

void
add_handle_device_tests (const char *device)
{
  add_device_test ("/handle/regions", device, test_regions);
  add_device_test ("/handle/probe", device, test_probe);
  add_device_test ("/handle/trace-nan", device, test_trace_nan);
  add_device_test ("/handle/reference", device, test_against_reference);
  add_device_test ("/handle/file", device, test_against_file);
  add_device_test ("/handle/pinned", device, test_pinned_result);
}
