/* The window on a real GPU. Times are printed, and not judged. */

#include "results/results.h"

#include <sys/resource.h>

#define LINEAR                                                                                     \
  "{'fuseboard': 1, 'dims': {'M': 4096}, 'nodes': ["                                               \
  "{'id': 'x', 'op': 'input', 'attrs': {'dtype': 'bf16', 'shape': ['M', 256]}},"                   \
  "{'id': 'w', 'op': 'input', 'attrs': {'dtype': 'bf16', 'shape': [256, 4096], 'layout': "         \
  "'col_major'}},"                                                                                 \
  "{'id': 'bias', 'op': 'input', 'attrs': {'dtype': 'bf16', 'shape': [4096]}},"                    \
  "{'id': 'mm', 'op': 'matmul', 'inputs': {'a': 'x', 'b': 'w'}},"                                  \
  "{'id': 'biased', 'op': 'add', 'inputs': {'a': 'mm', 'b': 'bias'}},"                             \
  "{'id': 'act', 'op': 'gelu', 'inputs': {'x': 'biased'}},"                                        \
  "{'id': 'y', 'op': 'output', 'inputs': {'x': 'act'}}]}"

/* NULL if the test is skipped. */
static FbWindow *
open_on_gpu (const char *graph)
{
  use_device ("cuda", NULL);

  FbWindow *window = fb_ui_open ("%s", graph);
  return skip_without_device (window) ? NULL : window;
}

static const FbRunGroup *
await_first_group (FbWindow *window)
{
  g_assert_true (fb_json_get_bool (fb_ui_await_report (window), "ok", FALSE));
  g_test_message ("%s", text_of (window, "run-summary"));
  return fb_runner_get_groups (fb_window_get_runner (window))->pdata[0];
}

static void
choose (const char *key, const char *text)
{
  fb_ui_keys (key);
  fb_ui_type (text);
  fb_ui_keys ("Return");
}

static void
add_input (const char *id, const char *shape)
{
  choose ("shift+a", "input");
  fb_ui_keys ("F2");
  fb_ui_type (id);
  fb_ui_keys ("Escape Return");
  fb_ui_type (shape);
  fb_ui_keys ("Escape");
}

static void
test_first_graph (void)
{
  FbWindow *window = open_on_gpu ("{'fuseboard': 1, 'dims': {'N': 64}, 'nodes': []}");
  g_autofree char *path = fb_test_source ("tests/tensor/files/version1.npy");

  if (!window)
    return;
  add_input ("bias", "N");
  add_input ("w", "4, N");
  add_input ("x", "2, 3, 4");
  choose ("e", "matmul");
  choose ("c", "w");
  choose ("e", "add");
  choose ("e", "gelu");
  choose ("e", "softmax");
  choose ("e", "output");
  fb_ui_keys ("Escape l Home");
  fb_ui_drag (fb_ui_output (window, "bias", "y"), fb_ui_input (window, "add", "b"));
  fb_ui_click (fb_ui_node (window, "x"));
  fb_ui_press ("Load from a File");
  fb_ui_choose_path (path);
  await_text (window, "Max", "18");

  fb_ui_click (fb_ui_node (window, "y"));
  choose ("d", "128");
  await_text (window, "tensor-type", "f32 [2, 3, 128]");
  await_text (window, "Mean", "0.0078125");

  const FbRunGroup *group = await_first_group (window);

  picture (window, "first-graph");
  /* Whether add and gelu join it or the softmax depends on the timing. */
  g_assert_cmpstr (group->nodes[0], ==, "matmul");
  g_assert_cmpstr (group->by, ==, "cudnn");
  g_assert_cmpfloat (group->time_us, >, 0);
  check_killed_worker (window, "N", 256);
  await_text (window, "Mean", "0.00390625");
}

static long
peak_kilobytes (void)
{
  struct rusage usage;

  getrusage (RUSAGE_SELF, &usage);
  return usage.ru_maxrss;
}

static void
test_nan_in_a_gibibyte (void)
{
  FbWindow *window =
    open_on_gpu ("{'id': 'x', 'op': 'input', 'attrs': {'shape': [16384, 16384]}},"
                 "{'id': 'row', 'op': 'input', 'attrs': {'shape': [16384, 1], 'fill': {'kind': "
                 "'range', 'start': -9001}}},"
                 "{'id': 'column', 'op': 'input', 'attrs': {'shape': [16384], 'fill': {'kind': "
                 "'range', 'start': -12345}}},"
                 "{'id': 'far', 'op': 'abs', 'inputs': {'x': 'row'}},"
                 "{'id': 'gap', 'op': 'add_square', 'inputs': {'a': 'far', 'b': 'column'}},"
                 "{'id': 'ratio', 'op': 'div', 'inputs': {'a': 'gap', 'b': 'gap'}},"
                 "{'id': 'product', 'op': 'mul', 'inputs': {'a': 'x', 'b': 'ratio'}},"
                 "{'id': 'y', 'op': 'output', 'inputs': {'x': 'product'}}");

  if (!window)
    return;

  FbRunner *runner = fb_window_get_runner (window);
  long before = peak_kilobytes ();

  await_first_group (window);
  FB_UI_WAIT (fb_runner_get_thumbnail (runner, "x") && fb_runner_get_thumbnail (runner, "y"));
  for (int i = 0; i < 5; i++) {
    fb_runner_probe (runner, "row", NULL);
    await_text (window, "Min", "-9001");
    await_map (window, "heat-map");
    g_test_timer_start ();
    fb_runner_probe (runner, "y", NULL);
    FB_UI_WAIT (map_shows_nan (await_map (window, "heat-map")));
    g_test_message ("Statistics, histogram and picture of 1 GiB: %.1f ms",
                    1e3 * g_test_timer_elapsed ());
  }
  g_test_message ("The window's peak memory grew by %ld KiB", peak_kilobytes () - before);
  picture (window, "nan");
  fb_ui_press ("Go to First");
  await_marked (window, "[9001, 12345]\nNaN");
  fb_ui_press ("Find Source");
  FB_UI_WAIT (fb_document_is_selected (fb_window_get_document (window), "ratio"));
  await_text (window, "Max", "1");
  await_marked (window, "[9001, 12345]\nNaN");
  picture (window, "nan-source");
}

static void
test_probe_and_pin (void)
{
  FbWindow *window = open_on_gpu (LINEAR);

  if (!window)
    return;

  FbRunner *runner = fb_window_get_runner (window);
  const FbRunGroup *group = await_first_group (window);
  double best = group->time_us, worst = 0;
  g_autofree char *slowest = NULL;

  fb_ui_click (fb_ui_wire (window, "biased", "a"));
  await_text (window, "tensor-title", "mm:y");
  /* A sum of 256 products of standard normal values. */
  FB_UI_WAIT (fabs (g_ascii_strtod (text_of (window, "Deviation"), NULL) - 16) < 0.2);
  await_map (window, "heat-map");
  picture (window, "probe");
  g_assert_true (fb_runner_get_groups (runner)->pdata[0] == group
                 && !fb_runner_is_running (runner));

  FB_JSON_EACH_OBJECT (candidate, fb_json_get_array (group->json, "candidates"))
    if (g_str_equal (fb_json_get_string (candidate, "state", ""), "ok")
        && fb_json_get_real (candidate, "time_us", 0) > worst) {
      worst = fb_json_get_real (candidate, "time_us", 0);
      g_free (slowest);
      slowest = g_strdup (fb_json_get_string (candidate, "id", ""));
    }

  g_autofree char *button = g_strconcat ("Pin ", slowest, NULL);

  fb_ui_press ("Timings");
  fb_runner_select_group (runner, 0);
  picture (window, "candidates");
  while (!fb_ui_find (window, button))
    reach (window, "Show More");
  reach (window, button);
  for (int opened = 0; opened < 2; opened++) {
    group = await_first_group (window = opened ? reopen (window) : window);
    picture (window, opened ? "reopened" : "pinned");
    g_assert_cmpstr (fb_json_get_string (group->json, "engine", ""), ==, slowest);
    g_assert_cmpfloat (group->time_us, !=, best);
  }
}

/* In cuDNN 9.19 the first engine for this pooling is wrong. */
static void
test_wrong_engine (void)
{
  FbWindow *window =
    open_on_gpu ("{'id': 'x', 'op': 'input', 'attrs': {'dtype': 'bf16', 'shape': [8, 64, 56, 56], "
                 "'layout': 'channels_last'}},"
                 "{'id': 'y', 'op': 'resample', 'inputs': {'x': 'x'}, 'attrs': {'mode': "
                 "'avg_exclude_padding', 'window': 3, 'stride': 2, 'padding': 1}}");
  g_autofree char *path = fb_ui_path ("reproducer.cpp");
  gboolean any_wrong = FALSE;

  if (!window)
    return;
  FB_JSON_EACH_OBJECT (candidate,
                       fb_json_get_array (await_first_group (window)->json, "candidates"))
    any_wrong |= g_str_equal (fb_json_get_string (candidate, "state", ""), "wrong");
  if (!any_wrong) {
    g_test_skip ("Every engine of this cuDNN is right here");
    return;
  }
  fb_ui_press ("Timings");
  fb_ui_press ("Group");
  picture (window, "wrong-listed");
  reach (window, "Show Beside Reference");
  await_map (window, "other-heat-map");
  FB_UI_WAIT (!fb_ui_find (window, "Comparing…"));
  picture (window, "wrong-shown");
  g_assert_null (fb_ui_find (window, "Every cell is equal"));

  fb_ui_press ("Timings");
  reach (window, "Export Reproducer…");
  fb_ui_choose_path (path);
  FB_UI_WAIT (fb_ui_find_text (fb_ui_top (), "Exported"));
  picture (fb_ui_top (), "wrong-exported");

  g_autofree char *program = fb_test_read (path);
  fb_assert_contains (program, "cudnn_frontend.h");
}

static void
test_refusals (void)
{
  check_refusals ("cuda");
}

static void
test_sweep (void)
{
  FbWindow *window = open_on_gpu (LINEAR);

  if (!window)
    return;
  await_first_group (window);
  start_sweep ("256..4096+256");
  g_test_timer_start ();
  fb_ui_await (window, "Start Sweep");
  g_test_message ("16 points: %.1f s", g_test_timer_elapsed ());
  picture (window, "sweep");

  g_auto (GStrv) lines = save_sweep (window);
  g_assert_cmpuint (g_strv_length (lines), ==, 17);
  for (char **line = lines + 1; *line; line++) {
    g_test_message ("%s", *line);
    fb_assert_contains (*line, ",true,");
  }
}

void
add_gpu_tests (void)
{
  fb_ui_add ("/gpu/first-graph", test_first_graph);
  fb_ui_add ("/gpu/nan-in-a-gibibyte", test_nan_in_a_gibibyte);
  fb_ui_add ("/gpu/probe-and-pin", test_probe_and_pin);
  fb_ui_add ("/gpu/wrong-engine", test_wrong_engine);
  fb_ui_add ("/gpu/refusals", test_refusals);
  fb_ui_add ("/gpu/sweep", test_sweep);
}
