#include "results/results.h"

static FbWindow *
open_scripted (void)
{
  use_device ("cuda:0", "tests/ui/results/scripted-worker");

  FbWindow *window = fb_ui_open (COUNTING);
  fb_ui_await_report (window);
  fb_ui_press ("Timings");
  return window;
}

static void
await_summary (FbWindow *window, const char *start)
{
  FB_UI_WAIT (g_str_has_prefix (text_of (window, "run-summary"), start));
}

static void
test_pin (void)
{
  FbWindow *window = open_scripted ();

  await_summary (window, "10.0 µs · 1 kernel · verified");
  fb_ui_press ("Group");
  reach (window, "Pin slow");
  await_summary (window, "25.0 µs · +150% since the last edit");

  window = reopen (window);
  await_summary (window, "25.0 µs · 1 kernel");

  gtk_widget_activate_action (GTK_WIDGET (window), "run.device", "s", "cuda:1");
  await_summary (window, "10.0 µs");
  fb_ui_await_part (window, "not used on Other Card");
  fb_ui_press ("Timings");
  reach (window, "Remove Them");
  g_assert_cmpuint (fb_runner_count_foreign_pins (fb_window_get_runner (window)), ==, 0);
}

static void
test_fix (void)
{
  FbWindow *window = open_scripted ();

  fb_ui_await (window, "A <b>cut</b> & its reason.");
  fb_ui_await (window, "x: Given rank 3.");
  reach (window, "Make x col_major");
  g_assert_true (fb_type_has_layout (
    fb_node_get_type (fb_graph_find (fb_ui_graph (window), "x"), 0), FB_COL_MAJOR));
}

/* As in the terminal. Its one group's is 5 µs. */
static void
test_floor_is_the_graphs (void)
{
  fb_ui_await (open_scripted (), "3.25 µs");
}

static void
test_faster (void)
{
  FbWindow *window = open_scripted ();

  fb_ui_press ("Use the Fastest Engines: about 2× as fast");
  fb_ui_await_report (window);
  g_assert_null (fb_ui_find_text (window, "Use the Fastest"));
  g_action_group_activate_action (fb_runner_get_actions (fb_window_get_runner (window)), "engines",
                                  g_variant_new_string ("cudnn"));
}

static void
test_wrong_engine (void)
{
  FbWindow *window = open_scripted ();

  fb_ui_press ("Group");
  fb_ui_await (window, "Not aligned.");
  reach (window, "Show Beside Reference");
  await_text (window, "Worst absolute", "1000");

  g_autofree char *found =
    fb_heat_map_describe (await_map (window, "heat-map"), (gint64[]){ 0, 5 });
  g_autofree char *expected =
    fb_heat_map_describe (await_map (window, "other-heat-map"), (gint64[]){ 0, 5 });
  fb_assert_contains (found, "\n1002\n");
  fb_assert_contains (expected, "\n2\n");

  set_dim (window, "M", 9);
  await_text (window, "Max", "32");
  g_assert_null (fb_ui_find (window, "other-heat-map"));
}

static void
test_table (void)
{
  use_device ("cpu", NULL);

  FbWindow *window =
    fb_ui_open ("{'id': 'x', 'op': 'input', 'attrs': {'shape': [8, 8]}},"
                "{'id': 'zeta', 'op': 'matmul', 'inputs': {'a': 'x', 'b': 'x'}},"
                "{'id': 'alpha', 'op': 'matmul', 'inputs': {'a': 'zeta', 'b': 'x'}}");
  FbRunner *runner = fb_window_get_runner (window);

  fb_ui_await_report (window);
  fb_ui_press ("Timings");

  GtkWidget *table = fb_ui_await (window, "Groups");
  FbSpot first_row = fb_ui_middle (fb_ui_await (table, "zeta"));

  fb_ui_click (fb_ui_middle (fb_ui_await (table, "Nodes")));
  fb_ui_click (first_row);
  g_assert_cmpint (fb_runner_get_selected_group (runner), ==, 1);

  /* The same nodes stay selected in the next report. */
  fb_ui_keys ("ctrl+Return");
  fb_ui_await_report (window);
  g_assert_cmpint (fb_runner_get_selected_group (runner), ==, 1);
  fb_ui_press ("Roofline");
}

static gboolean
is_in_view (GtkWidget *table, const char *text)
{
  GtkWidget *label = fb_ui_find (table, text);
  graphene_rect_t bounds;

  return label && gtk_widget_compute_bounds (label, table, &bounds) && bounds.origin.y >= 0
         && bounds.origin.y < (float)gtk_widget_get_height (table);
}

static void
test_long_table (void)
{
  g_autoptr (GString) nodes =
    g_string_new ("{'id': 'n50', 'op': 'input', 'attrs': {'shape': [2, 2]}}");

  for (int i = 49; i >= 10; i--)
    g_string_append_printf (
      nodes, ", {'id': 'n%d', 'op': 'matmul', 'inputs': {'a': 'n%d', 'b': 'n50'}}", i, i + 1);
  use_device ("cpu", NULL);

  FbWindow *window = fb_ui_open ("%s", nodes->str);
  fb_ui_await_report (window);
  fb_ui_press ("Timings");

  GtkWidget *table = fb_ui_await (window, "Groups");
  fb_ui_click (fb_ui_middle (fb_ui_await (table, "Nodes")));
  g_assert_true (is_in_view (table, "n10"));
  g_assert_false (is_in_view (table, "n49"));
  fb_runner_select_group (fb_window_get_runner (window), 0);
  fb_ui_settle ();
  g_assert_true (is_in_view (table, "n49"));
}

/* cuDNN's own answers, on a GPU or from the profile. */
void
check_refusals (const char *device)
{
  static const char *const cases[][3] = {
    { "two-products", "Fusion ends after",
      "{'id': 'p', 'op': 'matmul', 'inputs': {'a': 'x', 'b': 'x'}}, {'id': 'r', 'op': 'relu', "
      "'inputs': {'x': 'p'}},"
      "{'id': 'q', 'op': 'matmul', 'inputs': {'a': 'r', 'b': 'x'}}" },
    { "softmax", "cuDNN does not run s", "{'id': 's', 'op': 'softmax', 'inputs': {'x': 'x'}}" },
    { "grouped", "cuDNN does not run moe",
      "{'id': 'w', 'op': 'input', 'attrs': {'dtype': 'bf16', 'shape': [4, 256, 128]}},"
      "{'id': 'o', 'op': 'input', 'attrs': {'dtype': 'i32', 'shape': [4], 'fill': {'kind': "
      "'range', 'step': 64}}},"
      "{'id': 'moe', 'op': 'moe_grouped_matmul', 'inputs': {'token': 'x', 'weight': 'w', "
      "'first_token_offset': 'o'}}" },
  };
  FbWindow *window = NULL;

  use_device (device, NULL);
  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    fb_ui_close_all ();
    window =
      fb_ui_open ("{'id': 'x', 'op': 'input', 'attrs': {'dtype': 'bf16', 'shape': [256, 256]}}, %s",
                  cases[i][2]);
    fb_ui_await_report (window);
    if (skip_without_device (window))
      return;
    fb_ui_press ("Timings");
    picture (window, cases[i][0]);
    fb_ui_await_part (window, cases[i][1]);
  }
  fb_ui_await (window, "fix");
  reach (window, "fix");
  fb_ui_await_report (window);
  picture (window, "grouped-fixed");
  g_assert_cmpstr (
    ((FbRunGroup *)fb_runner_get_groups (fb_window_get_runner (window))->pdata[0])->by, ==,
    "cudnn");
}

static void
test_profile (void)
{
  check_refusals ("profile:h200");
  if (!g_test_failed ())
    fb_assert_contains (text_of (FB_WINDOW (fb_ui_top ()), "run-summary"), "not measured");
}

/* The batch norm's factors are prepared, and it runs in the convolution's epilogue. */
static void
test_prepared_outline (void)
{
  use_device ("profile:h200", NULL);

  FbWindow *window = fb_ui_open (
    "{'id': 'x', 'op': 'input', 'attrs': {'dtype': 'bf16', 'shape': [2, 16, 8, 8]}},"
    "{'id': 'w', 'op': 'input', 'attrs': {'dtype': 'bf16', 'shape': [16, 16, 3, 3], 'weight': "
    "true}},"
    "{'id': 'v', 'op': 'input', 'attrs': {'shape': [16], 'weight': true}},"
    "{'id': 'conv', 'op': 'conv', 'inputs': {'x': 'x', 'w': 'w'}},"
    "{'id': 'bn', 'op': 'batch_norm', 'inputs': {'x': 'conv', 'mean': 'v', 'var': 'v'}}");
  gboolean has_prepared = FALSE;

  if (skip_without_device (window))
    return;
  FB_JSON_EACH_OBJECT (group, fb_json_get_array (fb_ui_await_report (window), "groups"))
    has_prepared |= fb_json_get_bool (group, "prepared", FALSE);
  g_assert_true (has_prepared);
  fb_ui_settle ();
  fb_ui_await (window, "Estimate");
  FB_EACH (FbOutline, outline, fb_canvas_get_painter (fb_ui_canvas (window))->outlines)
    g_assert_cmpstr (outline->caption, !=, "Prepared once");
}

/* The product lies in a block, and the relu of its epilogue outside. */
static void
test_fusion_across_a_block (void)
{
  use_device ("profile:h200", NULL);

  FbWindow *window =
    fb_ui_open ("{'fuseboard': 1, 'blocks': {'square': {'nodes': [{'id': 'x', 'op': 'argument'},"
                "{'id': 'mm', 'op': 'matmul', 'inputs': {'a': 'x', 'b': 'x'}},"
                "{'id': 'y', 'op': 'output', 'inputs': {'x': 'mm'}}]}}, 'nodes': ["
                "{'id': 'x', 'op': 'input', 'attrs': {'dtype': 'bf16', 'shape': [128, 128]}},"
                "{'id': 'b', 'op': 'block', 'inputs': {'x': 'x'}, 'attrs': {'block': 'square'}},"
                "{'id': 'act', 'op': 'relu', 'inputs': {'x': 'b'}}]}");
  GPtrArray *outlines = fb_canvas_get_painter (fb_ui_canvas (window))->outlines;

  if (skip_without_device (window))
    return;
  fb_ui_await_report (window);
  for (guint inside = 0; inside <= 1; inside++) {
    const FbOutline *outline;

    fb_document_reveal (fb_window_get_document (window), inside ? "b/mm" : "act");
    fb_ui_settle ();
    g_assert_cmpuint (outlines->len, ==, 1);
    outline = outlines->pdata[0];
    g_assert_true (outline->crosses);
    g_assert_cmpuint (outline->figures->len, ==, inside ? 1 : 2);
  }
}

void
add_timings_tests (void)
{
  fb_ui_add ("/timings/pin", test_pin);
  fb_ui_add ("/timings/fix", test_fix);
  fb_ui_add ("/timings/fusion-across-a-block", test_fusion_across_a_block);
  fb_ui_add ("/timings/faster", test_faster);
  fb_ui_add ("/timings/floor-is-the-graphs", test_floor_is_the_graphs);
  fb_ui_add ("/timings/wrong-engine", test_wrong_engine);
  fb_ui_add ("/timings/table", test_table);
  fb_ui_add ("/timings/long-table", test_long_table);
  fb_ui_add ("/timings/prepared-outline", test_prepared_outline);
  fb_ui_add ("/timings/profile", test_profile);
}
