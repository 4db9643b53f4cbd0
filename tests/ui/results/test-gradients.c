/* A wire's gradient, and a run with its backward pass. */
#include "gallery.h"
#include "results/results.h"
#include "run/analysis.h"

/* With x = [1, 2, 3]: square = x², and loss = 3 Σ x². */
#define SQUARES                                                                                    \
  "{'id': 'x', 'op': 'input', 'attrs': {'fill': {'kind': 'values', 'values': [1, 2, 3]}}},"        \
  "{'id': 'three', 'op': 'constant', 'attrs': {'value': 3}},"                                      \
  "{'id': 'square', 'op': 'mul', 'inputs': {'a': 'x', 'b': 'x'}},"                                 \
  "{'id': 'scaled', 'op': 'mul', 'inputs': {'a': 'square', 'b': 'three'}},"                        \
  "{'id': 'sum', 'op': 'reduce', 'inputs': {'x': 'scaled'}, 'attrs': {'mode': 'sum'}},"            \
  "{'id': 'squares', 'op': 'output', 'inputs': {'x': 'square'}},"                                  \
  "{'id': 'loss', 'op': 'output', 'inputs': {'x': 'sum'}}"

static FbWindow *
open_on_cpu (const char *nodes)
{
  use_device ("cpu", NULL);

  FbWindow *window = fb_ui_open ("%s", nodes);
  fb_ui_await_report (window);
  return window;
}

static void
test_wire (void)
{
  FbWindow *window = open_on_cpu (
    SQUARES ",{'id': 'whole', 'op': 'cast', 'inputs': {'x': 'x'}, 'attrs': {'dtype': 'i32'}}");

  fb_ui_click (fb_ui_output (window, "x", "y"));
  await_text (window, "Max", "3");
  fb_ui_press ("Gradient");
  await_text (window, "Max", "18");
  g_assert_cmpstr (text_of (window, "Min"), ==, "6");
  g_assert_cmpstr (text_of (window, "tensor-loss"), ==, "of loss");
  picture (window, "gradient-wire");

  fb_ui_press ("Compare");
  fb_ui_press ("f64 Reference");
  fb_ui_await (window, "Every cell is equal");

  reach (window, "tensor-loss");
  fb_ui_press ("squares");
  await_text (window, "Max", "6");
  fb_ui_click (fb_ui_output (window, "square", "y"));
  await_text (window, "Max", "1");

  /* Integers have none, and show their values. */
  fb_ui_click (fb_ui_output (window, "whole", "y"));
  await_text (window, "Max", "3");
  g_assert_null (fb_ui_find (window, "Gradient"));

  fb_ui_click (fb_ui_node (window, "square"));
  fb_ui_keys ("v");
  await_text (window, "Max", "9");
  fb_ui_keys ("shift+v");
  await_text (window, "Max", "1");
  g_assert_false (fb_document_get_modified (fb_window_get_document (window)));
}

static double
tint_of (FbWindow *window, const char *id)
{
  const double *value =
    g_hash_table_lookup (fb_runner_get_tints (fb_window_get_runner (window))->values, id);

  return value ? *value : NAN;
}

static void
test_backward (void)
{
  FbWindow *window = open_on_cpu (SQUARES);

  fb_ui_press ("Timings");
  g_assert_null (fb_ui_find (window, "Kept between"));
  gtk_widget_activate_action (GTK_WIDGET (window), "run.colour", "s", "gradient");
  FB_UI_WAIT (tint_of (window, "x") == 18);
  g_assert_cmpfloat (tint_of (window, "square"), ==, 3);
  fb_ui_await (window, "Kept between");
  fb_ui_await (fb_ui_await (window, "Groups"), "Backward");
  picture (window, "gradient-colours");

  /* The values' ranges are not mixed with those. */
  gtk_widget_activate_action (GTK_WIDGET (window), "run.colour", "s", "range");
  g_assert_cmpfloat (tint_of (window, "x"), ==, 3);

  g_autoptr (FbCost) ops = fb_costs_new (fb_window_get_runner (window), FB_COSTS_BY_OP);
  const FbCost *products = g_hash_table_lookup (ops->by_key, "mul");
  g_assert_cmpfloat (products->backward_us, >, 0);
  g_assert_cmpfloat (products->backward_us, <, products->time_us);

  fb_ui_keys ("ctrl+b");
  g_assert_null (fb_json_get (fb_ui_await_report (window), "passes"));
  g_assert_false (fb_document_get_modified (fb_window_get_document (window)));
}

/* This also makes the manual's picture. The gradient by a sum's result is that by its terms. */
static void
test_model (void)
{
  use_device ("cpu", NULL);

  FbWindow *window = fb_ui_show (fb_example_open ("llama", NULL), 1390, 860);
  FbRunner *runner = fb_window_get_runner (window);

  set_dim (window, "S", 16);
  set_dim (window, "Hkv", 1);
  set_dim (window, "D", 128);
  fb_document_reveal (fb_window_get_document (window), "model.layers/2/attended");
  gtk_widget_activate_action (GTK_WIDGET (window), "run.colour", "s", "gradient");
  fb_ui_keys ("Home shift+v");
  fb_ui_await_report (window);
  FB_UI_WAIT (!fb_runner_get_tints (runner)->excuse);
  await_map (window, "heat-map");
  picture (window, "editor-gradients");

  double largest = fmax (g_ascii_strtod (text_of (window, "Max"), NULL),
                         -g_ascii_strtod (text_of (window, "Min"), NULL));
  g_assert_cmpfloat (largest, >, 0);
  g_assert_cmpfloat_with_epsilon (tint_of (window, "attended"), largest, largest / 50);
  g_assert_cmpfloat (tint_of (window, "self_attn"), >=, tint_of (window, "attended"));
}

/* The root of 0 is sound, and its slope is infinite. */
static void
test_health (void)
{
  FbWindow *window = open_on_cpu (
    "{'id': 'x', 'op': 'input', 'attrs': {'fill': {'kind': 'values', 'values': [0, 4]}}},"
    "{'id': 'half', 'op': 'neg', 'inputs': {'x': 'x'}},"
    "{'id': 'back', 'op': 'neg', 'inputs': {'x': 'half'}},"
    "{'id': 'root', 'op': 'sqrt', 'inputs': {'x': 'back'}},"
    "{'id': 'y', 'op': 'output', 'inputs': {'x': 'root'}}");

  g_assert_null (fb_ui_find (window, "1 problem"));
  fb_ui_keys ("ctrl+b");
  fb_ui_press ("1 problem");
  fb_ui_await_part (window, "begins in the backward pass of root");
  fb_ui_click (fb_ui_middle (fb_ui_await_part (window, "begins in the backward pass")));
  g_assert_cmpstr (fb_document_get_active (fb_window_get_document (window))->id, ==, "root");
}

static void
test_many_bad_results (void)
{
  g_autoptr (GString) nodes = g_string_new (
    "{'id': 'sum0', 'op': 'input', 'attrs': {'fill': {'kind': 'values', 'values': ['nan']}}}");

  for (int i = 1; i <= 6; i++)
    g_string_append_printf (nodes,
                            ",{'id': 'w%d', 'op': 'input', 'attrs': {'shape': [1]}},"
                            "{'id': 'sum%d', 'op': 'mul', 'inputs': {'a': 'sum%d', 'b': 'w%d'}}",
                            i, i, i - 1, i);

  FbWindow *window = open_on_cpu (nodes->str);
  fb_ui_keys ("ctrl+b");
  fb_ui_press ("2 problems");
  fb_ui_await (window, "It and 6 other results hold NaNs or infinities.");
}

/* An embedding's gradient is a scatter that adds. */
static void
test_nondeterministic (void)
{
  use_device ("profile:h200", NULL);

  FbWindow *window =
    fb_ui_open ("{'id': 'table', 'op': 'input', 'attrs': {'shape': [64, 32]}},"
                "{'id': 'ids', 'op': 'input', 'attrs': {'dtype': 'i32', 'shape': [8]}},"
                "{'id': 'rows', 'op': 'gather', 'inputs': {'x': 'table', 'indices': 'ids'}},"
                "{'id': 'slope', 'op': 'grad', 'inputs': {'y': 'rows', 'x': 'table'}}");

  if (skip_without_device (window))
    return;
  fb_ui_await_report (window);
  fb_ui_press ("Timings");
  picture (window, "gradient-varies");
  fb_ui_await (window, "May differ from run to run");
  fb_ui_await_part (window, "The last bits of slope");
}

void
add_gradient_tests (void)
{
  fb_ui_add ("/gradients/wire", test_wire);
  fb_ui_add ("/gradients/backward", test_backward);
  fb_ui_add ("/gradients/model", test_model);
  fb_ui_add ("/gradients/health", test_health);
  fb_ui_add ("/gradients/many-bad-results", test_many_bad_results);
  fb_ui_add ("/gradients/nondeterministic", test_nondeterministic);
}
