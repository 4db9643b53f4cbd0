#include "rig.h"
#include "worker/sweep/sweep-points.h"
#include "worker/sweep/sweep.h"

static void
test_values (void)
{
  static const char *const cases[][2] = {
    { "128, 256,", "[128, 256]" },
    { "2..5", "[2, 3, 4, 5]" },
    { "1,128..400+128", "[1, 128, 256, 384]" },
    { "3..24*2", "[3, 6, 12, 24]" },
    { "4096.0,1/2", "[4096, 0.5]" },
    { "1,024" },
    { "" },
    { "8..4" },
    { "0..8*2" },
    { "1..8*1" },
    { "1..8+0" },
    { "many" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (GError) error = NULL;
    g_autoptr (JsonNode) values = fb_json_from_array (fb_sweep_parse_values (cases[i][0], &error));
    g_autofree char *text = values ? fb_json_format (values, FB_JSON_LINE) : NULL;

    g_assert_cmpstr (text, ==, cases[i][1]);
    g_assert_true (text || g_error_matches (error, FB_ERROR, FB_ERROR_USAGE));
  }
}

static void
test_csv_keeps_text_as_text (void)
{
  g_autoptr (JsonObject) dims = fb_test_object ("{'M': [-1, 2, 3]}");
  g_autoptr (JsonObject) device = fb_json_object ("name", fb_json_string ("GPU, \"big\""), NULL);
  g_autoptr (JsonObject) failed = fb_test_object (
    "{'ok': false, 'diagnostics': [{'severity': 'error', 'node': '-2', 'message': 'No.'}]}");
  g_autoptr (JsonObject) done =
    fb_test_object ("{'ok': true, 'time_us': {'median': 1.5}, 'floor_us': 1.25}");
  g_autoptr (JsonArray) points = fb_sweep_make_points (dims);

  fb_sweep_end_point (json_array_get_object_element (points, 0), failed, NULL);
  fb_sweep_end_point (json_array_get_object_element (points, 1), done, device);
  g_autofree char *csv = fb_sweep_points_to_csv (points);
  g_assert_cmpstr (csv, ==,
                   "M,time_us,floor_us,ok,device,host,error\n"
                   "-1,,,false,,,'-2: No.\n"
                   "2,1.5,1.25,true,\"GPU, \"\"big\"\"\",,\n"
                   "3,,,false,,,not run\n");
}

static void
on_finished (FbSweep *sweep, gpointer data)
{
  g_assert_null (g_object_get_data (G_OBJECT (sweep), "finished"));
  g_object_set_data (G_OBJECT (sweep), "finished", sweep);
}

static FbSweep *
start_sweep (const char *output, const char *device, const char *via, const char *values,
             int n_workers)
{
  g_autofree char *graph = doubling_graph (output), *text = fb_test_graph_text ("%s", graph);
  FbSweep *sweep =
    fb_sweep_new (&(FbJob){ text, fb_test_folder (), .effort = FB_EFFORT_FIRST }, device, via);

  g_assert_true (fb_sweep_add_dim (sweep, "M", values, NULL));
  g_assert_true (fb_sweep_add_dim (sweep, "N", "1,2", NULL));
  g_signal_connect (sweep, "finished", G_CALLBACK (on_finished), NULL);
  fb_sweep_start (sweep, n_workers);
  return sweep;
}

static JsonObject *
point_at (FbSweep *sweep, guint index)
{
  WAIT_UNTIL (g_object_get_data (G_OBJECT (sweep), "finished"));
  return json_array_get_object_element (fb_sweep_get_points (sweep), index);
}

static void
test_gaps (void)
{
  use_real_worker ();
  g_autoptr (FbSweep) sweep = start_sweep ("y", "cpu", NULL, "4,0,8", 2);

  for (guint i = 0; i < 6; i++) {
    JsonObject *point = point_at (sweep, i);
    gboolean is_gap = i / 2 == 1;

    g_assert_cmpfloat (real_at (point, "dims/N"), ==, 1 + i % 2);
    g_assert_cmpint (fb_json_get_bool (point, "ok", is_gap), ==, !is_gap);
    g_assert_cmpint (real_at (point, "time_us") > 0, ==, !is_gap);
    g_assert_cmpstr (text_at (point, "diagnostics/0/node"), ==, is_gap ? "x" : NULL);
  }
  g_assert_no_error (fb_sweep_get_error (sweep));
}

static void
test_crashing_points (void)
{
  use_faulty_worker ();
  g_autoptr (FbSweep) sweep = start_sweep ("crash", "cpu", NULL, "1,2", 2);

  for (guint i = 0; i < 4; i++)
    fb_assert_contains (text_at (point_at (sweep, i), "diagnostics/0/message"), "crashed");
  g_assert_no_error (fb_sweep_get_error (sweep));
}

static void
test_one_worker_for_each_gpu (gconstpointer via)
{
  use_faulty_worker ();
  g_autoptr (FbSweep) sweep = start_sweep ("wait", "cuda", via, "1..4", 3);
  guint n_on_second = 0;

  WAIT_UNTIL (strstr (fb_sweep_get_status (sweep), "on 2 workers"));
  open_gate ();
  for (guint i = 0; i < 8; i++) {
    g_assert_true (fb_json_get_bool (point_at (sweep, i), "ok", FALSE));
    n_on_second += g_str_equal (text_at (point_at (sweep, i), "device"), "Faulty 1");
  }
  g_assert_cmpuint (n_on_second, >, 0);
  g_assert_cmpuint (n_on_second, <, 8);
}

static void
test_no_worker (void)
{
  use_faulty_worker ();
  g_autoptr (FbSweep) sweep = start_sweep ("y", "cuda:7", NULL, "1", 2);

  fb_assert_contains (text_at (point_at (sweep, 1), "diagnostics/0/message"), "no such GPU");
  g_assert_error (fb_sweep_get_error (sweep), FB_ERROR, FB_ERROR_DEVICE);
}

static void
test_cancel (void)
{
  use_faulty_worker ();
  g_autoptr (FbSweep) sweep = start_sweep ("wait", "cpu", NULL, "1", 1);

  WAIT_UNTIL (strstr (fb_sweep_get_status (sweep), "Point 1"));
  fb_sweep_cancel (sweep);
  fb_sweep_cancel (sweep);
  g_assert_true (fb_json_get_bool (point_at (sweep, 0), "pending", FALSE));
  g_assert_cmpstr (fb_sweep_get_status (sweep), ==, "Cancelled after 0 of 2 points.");
}

void
add_sweep_tests (void)
{
  g_test_add_func ("/sweep/values", test_values);
  g_test_add_func ("/sweep/csv", test_csv_keeps_text_as_text);
  g_test_add_func ("/sweep/gaps", test_gaps);
  g_test_add_func ("/sweep/crashing-points", test_crashing_points);
  g_test_add_data_func ("/sweep/one-worker-for-each-gpu/here", NULL, test_one_worker_for_each_gpu);
  g_test_add_data_func ("/sweep/one-worker-for-each-gpu/via", "env", test_one_worker_for_each_gpu);
  g_test_add_func ("/sweep/no-worker", test_no_worker);
  g_test_add_func ("/sweep/cancel", test_cancel);
}
