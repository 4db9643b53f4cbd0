#include "results/results.h"
#include "tensor/file.h"

static FbWindow *
open_counting (void)
{
  use_device ("cpu", NULL);

  FbWindow *window = fb_ui_open (COUNTING);
  await_text (window, "Max", "28");
  return window;
}

static void
test_probe (void)
{
  FbWindow *window = open_counting ();
  FbRunner *runner = fb_window_get_runner (window);
  JsonObject *report = fb_ui_await_report (window);

  g_assert_cmpstr (text_of (window, "Zeros"), ==, "4");
  FB_UI_WAIT (fb_runner_get_thumbnail (runner, "x") && fb_runner_get_thumbnail (runner, "y"));
  fb_ui_click (fb_ui_wire (window, "act", "x"));
  await_text (window, "Min", "-3");
  g_assert_cmpstr (text_of (window, "tensor-title"), ==, "x:y");
  g_assert_true (fb_runner_get_report (runner) == report);

  g_autofree char *tooltip =
    fb_heat_map_describe (await_map (window, "heat-map"), (gint64[]){ 1, 0 });
  g_assert_cmpstr (tooltip, ==, "[1, 0]\n5\n0x40a00000 = 0 10000001 01000000000000000000000");

  set_dim (window, "M", 10);
  await_text (window, "Max", "36");
  g_assert_cmpstr (text_of (window, "tensor-type"), ==, "f32 [4, 10]");
}

static gboolean
is_dimmed (GtkWidget *widget)
{
  while (widget && !gtk_widget_has_css_class (widget, "stale"))
    widget = gtk_widget_get_parent (widget);
  return widget != NULL;
}

/* The buttons are made anew for each of a run's results, and a click on the old ones is lost. */
static FbHeatMap *
await_final_map (FbWindow *window)
{
  FbHeatMap *map = await_map (window, "heat-map");

  fb_ui_await_report (window);
  FB_UI_WAIT (!is_dimmed (GTK_WIDGET (map)));
  fb_ui_settle ();
  return await_map (window, "heat-map");
}

static void
test_nan (void)
{
  use_device ("cpu", NULL);

  FbWindow *window = fb_ui_open ("{'id': 'x', 'op': 'input', 'attrs': {'shape': [3, 600, 700], "
                                 "'fill': {'kind': 'range', 'start': -1000000}}},"
                                 "{'id': 'ratio', 'op': 'div', 'inputs': {'a': 'x', 'b': 'x'}},"
                                 "{'id': 'turned', 'op': 'transpose', 'inputs': {'x': 'ratio'}},"
                                 "{'id': 'y', 'op': 'output', 'inputs': {'x': 'turned'}}");

  g_assert_true (map_shows_nan (await_final_map (window)));
  fb_ui_press ("Go to First");
  await_marked (window, "[2, 400, 228]\nNaN");
  fb_ui_press ("Find Source");
  await_marked (window, "[2, 228, 400]\nNaN");
  g_assert_true (fb_document_is_selected (fb_window_get_document (window), "ratio"));
}

static void
test_overflow (void)
{
  use_device ("cpu", NULL);

  FbWindow *window = fb_ui_open ("{'id': 'x', 'op': 'input', 'attrs': {'dtype': 'f16', 'shape': "
                                 "[2, 8], 'fill': {'kind': 'range'}}},"
                                 "{'id': 'grown', 'op': 'exp', 'inputs': {'x': 'x'}},"
                                 "{'id': 'act', 'op': 'relu', 'inputs': {'x': 'grown'}},"
                                 "{'id': 'norm', 'op': 'rms_norm', 'inputs': {'x': 'act'}},"
                                 "{'id': 'y', 'op': 'output', 'inputs': {'x': 'norm'}}");

  await_final_map (window);
  fb_ui_await (window, "Problems (1)");
  fb_ui_press ("Find Source");
  /* exp (12) is the first past 65,504. */
  await_marked (window, "[1, 4]");
  g_assert_true (fb_document_is_selected (fb_window_get_document (window), "grown"));
}

static void
test_navigate (void)
{
  FbWindow *window = open_counting ();

  set_dim (window, "M", 100000);
  await_text (window, "Max", "399996");

  FbHeatMap *map = await_map (window, "heat-map");
  const FbViewport *view = &fb_heat_map_get_heat (map)->view;

  fb_ui_settle ();
  fb_ui_move (fb_ui_spot (map, FB_HEAT_LEFT + 100, 80));

  double under = fb_viewport_find (view, FB_ACROSS, 100),
         cells_to_a_pixel = 1 / fb_viewport_cell (view, FB_ACROSS);
  fb_ui_send ("click 4 click 4");
  g_assert_cmpfloat (view->zoom, >, 1.5);
  g_assert_cmpfloat_with_epsilon (fb_viewport_find (view, FB_ACROSS, 100), under,
                                  2 * cells_to_a_pixel);

  fb_ui_drag (fb_ui_spot (map, FB_HEAT_LEFT + 100, 80), fb_ui_spot (map, FB_HEAT_LEFT + 40, 80));
  g_assert_cmpfloat_with_epsilon (fb_viewport_find (view, FB_ACROSS, 40), under,
                                  2 * cells_to_a_pixel);

  fb_ui_double_click (fb_ui_middle (map));
  FB_UI_WAIT (fb_heat_map_get_heat (map)->detail.region.block_columns == 1);
  fb_ui_keys ("Home");
  g_assert_cmpfloat (view->zoom, ==, 1);

  gtk_drop_down_set_selected (GTK_DROP_DOWN (fb_ui_await (window, "Rows")), 1);
  g_assert_cmpint (view->extent[FB_DOWN], ==, 100000);
  g_assert_cmpint (view->extent[FB_ACROSS], ==, 4);
}

static void
test_picture (void)
{
  use_device ("cpu", NULL);

  g_autofree char *path = fb_test_source ("tests/tensor/files/rgb.png");
  FbWindow *window =
    fb_ui_open ("{'id': 'x', 'op': 'input', 'attrs': {'fill': {'kind': 'file', 'path': '%s'}}},"
                "{'id': 'big', 'op': 'resample', 'inputs': {'x': 'x'}, 'attrs': {'mode': "
                "'nearest', 'scale': 4}}",
                path);
  FbHeatMap *map = await_map (window, "heat-map");

  /* The file's first pixel is 0, 10, 20, and its brightest value 220. */
  g_assert_cmphex (fb_heat_map_get_heat (map)->whole.colours[0], ==, 0xff000b17);
  picture (window, "picture");
  fb_ui_press ("Picture");
  gtk_range_set_value (GTK_RANGE (fb_ui_await (window, "Axis 1")), 2);

  g_autofree char *tooltip =
    fb_heat_map_describe (await_map (window, "heat-map"), (gint64[]){ 0, 0 });
  fb_assert_contains (tooltip, "[0, 2, 0, 0]\n0.07843");
}

static void
compare_with (FbWindow *window, const char *item)
{
  fb_ui_press ("Compare");
  fb_ui_press (item);
}

static void
test_compare (void)
{
  FbWindow *window = open_counting ();

  compare_with (window, "f64 Reference");
  fb_ui_await (window, "Every cell is equal");

  compare_with (window, "Pin This Result");
  fb_graph_set_attr (fb_ui_graph (window), fb_graph_find (fb_ui_graph (window), "act"), "max",
                     fb_json_int (20));
  await_text (window, "Worst absolute", "8");
  reach (window, "At [3, 7]: 20 in place of 28");
  await_marked (window, "[3, 7]\n20");

  g_autofree char *error =
    fb_heat_map_describe (await_map (window, "other-heat-map"), (gint64[]){ 3, 7 });
  fb_assert_contains (error, "[3, 7]\n8\n");
  picture (window, "compare");

  set_dim (window, "M", 9);
  fb_ui_await (window, "The shapes differ: [4, 9] and [4, 8].");
}

static void
test_sliders_on_a_small_screen (void)
{
  static const char *const controls[] = { "Rows", "Columns", "Compare" };

  use_device ("cpu", NULL);

  FbGraph *graph = fb_test_graph ("{'id': 'x', 'op': 'input', 'attrs': {'shape': [2, 4, 8, 8]}}");
  FbWindow *window = fb_ui_show (fb_document_new_for_graph (graph, "small"), 1024, 640);

  await_map (window, "heat-map");
  gtk_widget_activate_action (fb_ui_await (window, "heat-map"), "tensor.against", "s", "reference");
  await_map (window, "other-heat-map");
  fb_ui_settle ();
  g_assert_cmpint (gtk_widget_get_width (GTK_WIDGET (window)), <=, 1024);
  for (guint i = 0; i < G_N_ELEMENTS (controls); i++) {
    GtkWidget *control = fb_ui_await (window, controls[i]);
    graphene_rect_t bounds;

    g_assert_true (gtk_widget_compute_bounds (control, GTK_WIDGET (window), &bounds));

    GtkWidget *at_end =
      gtk_widget_pick (GTK_WIDGET (window), bounds.origin.x + bounds.size.width - 4,
                       bounds.origin.y + bounds.size.height / 2, GTK_PICK_DEFAULT);
    g_assert_true (at_end == control || gtk_widget_is_ancestor (at_end, control));
  }
  g_assert_cmpint (gtk_widget_get_width (fb_ui_await (window, "Axis 0")), >, 100);
  g_assert_cmpint (gtk_widget_get_width (fb_ui_await (window, "Axis 1")), >, 100);
}

/* The page is arranged for a wide window, and out of sight while that shrinks. */
static void
test_shrink_while_hidden (void)
{
  FbWindow *window = open_counting ();
  GtkWidget *widget = GTK_WIDGET (window), *map = GTK_WIDGET (await_final_map (window));

  gtk_widget_activate_action (map, "tensor.against", "s", "reference");
  await_map (window, "other-heat-map");
  fb_ui_keys ("alt+4");
  gtk_window_set_default_size (GTK_WINDOW (window), 1024, 640);
  gtk_widget_activate_action (widget, "panels.palette", NULL);
  FB_UI_WAIT (gtk_widget_get_width (widget) <= 1024);
  fb_ui_keys ("alt+1");
  await_map (window, "other-heat-map");
  fb_ui_settle ();
  g_assert_cmpint (gtk_widget_get_width (widget), <=, 1024);
}

static void
test_save_and_compare_file (void)
{
  FbWindow *window = open_counting ();
  g_autofree char *path = fb_ui_path ("outputs.safetensors");

  fb_ui_await_report (window);
  gtk_widget_activate_action (GTK_WIDGET (window), "run.save-outputs", NULL);
  fb_ui_choose_path (path);
  fb_ui_await (window, "Saved outputs.safetensors");

  g_autoptr (FbTensor) saved = fb_tensor_file_load (path, "y", NULL);
  g_assert_cmpfloat (fb_tensor_get (saved, 31), ==, 28);

  fb_runner_probe (fb_window_get_runner (window), "x", NULL);
  await_text (window, "Min", "-3");
  compare_with (window, "File…");
  fb_ui_choose_path (path);
  await_text (window, "Worst absolute", "3");
}

static void
test_fp8_scale (void)
{
  static const char *const quantisers[] = {
    "'op': 'cast', 'inputs': {'x': 'x'}, 'attrs': {'dtype': 'f8e4m3'}",
    "'op': 'matmul_fp8', 'inputs': {'a': 'one', 'b': 'one', 'descale_a': 'x'}",
  };

  use_device ("cpu", NULL);
  for (guint i = 0; i < G_N_ELEMENTS (quantisers); i++) {
    FbWindow *window = fb_ui_open (
      "{'id': 'q', %s}, {'id': 'y', 'op': 'output', 'inputs': {'x': 'q'}},"
      "{'id': 'one', 'op': 'input', 'attrs': {'dtype': 'f8e4m3', 'shape': [2, 2], 'fill': {'kind': "
      "'values', 'values': [1, 1, 0, 1]}}},"
      "{'id': 'x', 'op': 'constant', 'attrs': {'value': [[100.0, 1792.0], [0.0, 7.0]]}}",
      quantisers[i]);

    await_text (window, "Share saturated", "25%");
    fb_ui_await_report (window);
    reach (window, "Set Scale from amax");
    await_text (window, "Share saturated", "0%");
    await_text (window, "Max", "448");
    fb_ui_keys ("ctrl+z");
    await_text (window, "Share saturated", "25%");
    fb_ui_close_all ();
  }
}

/* 0.001 is nearest to 2^-9 in FP8, which is almost twice as much. */
#define SMALL_WEIGHT                                                                               \
  "{'id': 'a', 'op': 'input', 'attrs': {'dtype': 'f8e4m3', 'shape': [2, 4], 'fill': {'kind': "     \
  "'constant', 'value': 1}}},"                                                                     \
  "{'id': 'w', 'op': 'input', 'attrs': {'shape': [2, 4], 'fill': {'kind': 'constant', 'value': "   \
  "0.001}}},"                                                                                      \
  "{'id': 'q', 'op': 'cast', 'inputs': {'x': 'w'}, 'attrs': {'dtype': 'f8e4m3'}},"                 \
  "{'id': 't', 'op': 'transpose', 'inputs': {'x': 'q'}},"                                          \
  "{'id': 'mm', 'op': 'matmul_fp8', 'inputs': {'a': 'a', 'b': 't'}, 'attrs': {'dtype': 'f32'}},"   \
  "{'id': 'y', 'op': 'output', 'inputs': {'x': 'mm'}}"

static double
max_of_y (FbWindow *window)
{
  JsonObject *outputs = fb_json_get_object (fb_ui_await_report (window), "outputs");

  return fb_json_get_real (fb_json_get_object (outputs, "y"), "max", NAN);
}

static void
test_fp8_descale (void)
{
  use_device ("cpu", NULL);

  FbWindow *window = fb_ui_open (SMALL_WEIGHT);

  g_assert_cmpfloat (max_of_y (window), ==, 4.0 / 512);
  fb_runner_probe (fb_window_get_runner (window), "q", NULL);
  fb_ui_await (window, "FP8 in q");
  reach (window, "Set Scale from amax");
  await_text (window, "Max", "448");
  g_assert_cmpfloat_with_epsilon (max_of_y (window), 0.004, 2e-6);
  fb_ui_keys ("ctrl+z");
  g_assert_cmpfloat (max_of_y (window), ==, 4.0 / 512);
}

static void
test_fp8_reference (void)
{
  use_device ("cpu", NULL);

  FbWindow *window = fb_ui_open (SMALL_WEIGHT);

  await_final_map (window);
  compare_with (window, "f64 Reference");
  await_text (window, "Worst absolute", "0.00381");
  compare_with (window, "f64 with FP8 Rounding");
  fb_ui_await (window, "Every cell is equal");
}

static void
test_experts (void)
{
  use_device ("cpu", NULL);

  FbWindow *window = fb_ui_open ("{'id': 't', 'op': 'input', 'attrs': {'shape': [8, 4]}},"
                                 "{'id': 'w', 'op': 'input', 'attrs': {'shape': [4, 4, 4]}},"
                                 "{'id': 'o', 'op': 'constant', 'attrs': {'value': [0, 5, 5, 7]}},"
                                 "{'id': 'moe', 'op': 'moe_grouped_matmul', 'inputs': {'token': "
                                 "'t', 'weight': 'w', 'first_token_offset': 'o'}}");

  await_text (window, "Imbalance", "2.5×");
  g_assert_cmpstr (text_of (window, "Empty"), ==, "1");
  fb_ui_press ("Log₂");
  picture (window, "experts");
}

void
add_tensor_tests (void)
{
  fb_ui_add ("/tensor/probe", test_probe);
  fb_ui_add ("/tensor/nan", test_nan);
  fb_ui_add ("/tensor/navigate", test_navigate);
  fb_ui_add ("/tensor/picture", test_picture);
  fb_ui_add ("/tensor/compare", test_compare);
  fb_ui_add ("/tensor/sliders-on-a-small-screen", test_sliders_on_a_small_screen);
  fb_ui_add ("/tensor/shrink-while-hidden", test_shrink_while_hidden);
  fb_ui_add ("/tensor/save-and-compare-file", test_save_and_compare_file);
  fb_ui_add ("/tensor/fp8-scale", test_fp8_scale);
  fb_ui_add ("/tensor/fp8-descale", test_fp8_descale);
  fb_ui_add ("/tensor/fp8-reference", test_fp8_reference);
  fb_ui_add ("/tensor/overflow", test_overflow);
  fb_ui_add ("/tensor/experts", test_experts);
}
