/* Health, the timing tree, colouring and the baseline. */
#include "results/results.h"
#include "run/analysis.h"
#include "worker/client/totals.h"

/* With 32 narrow layers. Takes @fills. */
static FbWindow *
open_llama (JsonNode *fills)
{
  g_autofree char *source = fb_test_source ("data/examples/15-llama.fuse.json");
  g_autofree char *path = fb_ui_path ("llama.fuse.json");
  g_autoptr (GFile) file = g_file_new_for_path (path);
  g_autoptr (JsonObject) json = fb_json_load (source, NULL);

  fb_json_set (
    json, "dims",
    fb_test_json ("{'B': 1, 'S': 4, 'D': 16, 'L': 32, 'V': 32, 'H': 2, 'Hkv': 1, 'F': 32}"));
  fb_json_set (json, "fills", fills);

  g_autofree char *text = fb_json_format_object (json, FB_JSON_LINE);
  g_assert_true (g_file_set_contents (path, text, -1, NULL));
  use_device ("cpu", NULL);

  FbWindow *window = fb_ui_show (fb_document_open (file, NULL), 1366, 768);
  fb_ui_await_report (window);
  return window;
}

static void
colour_by (FbWindow *window, const char *name)
{
  gtk_widget_activate_action (GTK_WIDGET (window), "run.colour", "s", name);
}

/* NaN if the shown node @id is not coloured. */
static double
tint_of (FbWindow *window, const char *id)
{
  const double *value =
    g_hash_table_lookup (fb_runner_get_tints (fb_window_get_runner (window))->values, id);

  return value ? *value : NAN;
}

static void
test_overflow (void)
{
  FbWindow *window = open_llama (
    fb_test_json ("{'model.layers.17.mlp.up_proj.weight': {'kind': 'constant', 'value': 3e38}}"));
  FbDocument *document = fb_window_get_document (window);
  const FbFigure *layers = fb_scene_lookup (fb_canvas_get_painter (fb_ui_canvas (window))->scene,
                                            fb_document_find (document, "model.layers"));

  fb_ui_press ("1 problem");
  fb_ui_await_part (window, "in logits begins here");
  FB_UI_WAIT (layers->alarm);
  picture (window, "overflow-problem");
  fb_ui_press ("model.layers/17/mlp/up_proj/product");

  g_auto (GStrv) selection = fb_document_dup_selection (document);
  g_assert_cmpstr (selection[0], ==, "model.layers/17/mlp/up_proj/product");

  picture (window, "overflow-source");
  colour_by (window, "range");
  g_assert_true (isinf (tint_of (window, "product")));
  g_assert_cmpfloat_with_epsilon (tint_of (window, "weight"), 3e38, 2e36);
  picture (window, "overflow-node");
  fb_document_set_pass (document, 0, 16);
  g_assert_cmpfloat (tint_of (window, "product"), <, 10);

  /* This also changes none of the types in view, which must still be drawn. */
  set_dim (window, "L", 17);
  fb_ui_await_report (window);
  FB_UI_WAIT (fb_runner_get_health (fb_window_get_runner (window))->answer);
  fb_ui_settle ();
  g_assert_null (fb_ui_find_text (window, "begins here"));
}

static void
test_tree (void)
{
  FbWindow *window = open_llama (NULL);
  FbRunner *runner = fb_window_get_runner (window);
  g_autoptr (JsonObject) totals =
    fb_report_make_totals (fb_ui_graph (window), fb_runner_get_report (runner));

  /* The command line adds up the same groups in its own way. */
  for (FbCostKind kind = 0; kind < FB_N_COST_KINDS; kind++) {
    g_autoptr (FbCost) root = fb_costs_new (runner, kind);
    JsonObject *sums = fb_json_get_object (totals, kind == FB_COSTS_BY_OP ? "ops" : "blocks");

    g_assert_cmpuint (json_object_get_size (sums), >, 3);
    FB_JSON_EACH_MEMBER (name, sum, sums) {
      g_autoptr (GString) key = g_string_new (name);

      g_string_replace (key, "/*", "", 0);
      const FbCost *cost = g_hash_table_lookup (root->by_key, key->str);
      g_assert_nonnull (cost);
      g_assert_cmpfloat_with_epsilon (cost->time_us,
                                      fb_json_get_real (fb_json_as_object (sum), "time_us", 0), 1);
    }
  }

  fb_ui_press ("Timings");
  fb_ui_await (window, "model.layers × 32");
  fb_ui_await (window, "Peak memory");
  fb_ui_press ("Filter the timings");
  fb_ui_type ("SDPA");
  fb_ui_await (window, "model.layers/self_attn/sdpa");
  g_assert_null (fb_ui_find (window, "model.layers × 32"));
  fb_ui_double_click (fb_ui_middle (fb_ui_await (window, "model.layers/self_attn/sdpa")));
  g_assert_cmpstr (fb_document_get_active (fb_window_get_document (window))->id, ==, "sdpa");
  fb_ui_press ("By Op");
  fb_ui_await (fb_ui_await (window, "Totals"), "sdpa");
}

static void
test_baseline (void)
{
  use_device ("cpu", NULL);

  FbWindow *window =
    fb_ui_open ("{'id': 'x', 'op': 'input', 'attrs': {'shape': [4, 4]}},"
                "{'id': 'mm', 'op': 'matmul', 'inputs': {'a': 'x', 'b': 'x'}},"
                "{'id': 'gain', 'op': 'constant', 'attrs': {'value': 2}},"
                "{'id': 'scaled', 'op': 'mul', 'inputs': {'a': 'mm', 'b': 'gain'}},"
                "{'id': 'y', 'op': 'output', 'inputs': {'x': 'scaled'}}");
  FbGraph *graph = fb_ui_graph (window);

  fb_ui_await_report (window);
  fb_ui_press ("Timings");
  g_assert_null (fb_ui_find (window, "By Node"));
  fb_ui_press ("Keep as Baseline");
  fb_ui_await (window, "This run is the baseline");

  fb_graph_set_attr (graph, fb_graph_find (graph, "gain"), "value", fb_json_int (3));
  fb_ui_await (window, "relative L2 0.5");
  await_text (window, "Memory change", "none");
  reach (window, "Colour What Changed");
  g_assert_cmpfloat_with_epsilon (tint_of (window, "scaled"), 0.5, 1e-6);
  g_assert_true (isnan (tint_of (window, "mm")));
  picture (window, "baseline-flat");

  /* The worker that kept it ends. */
  gtk_widget_activate_action (GTK_WIDGET (window), "run.device", "s", "auto");
  fb_ui_await_report (window);
  g_assert_null (fb_ui_find (window, "Against the baseline"));
  fb_ui_await_part (window, "Keep a baseline");
}

static void
test_memory (void)
{
  FbWindow *window = open_llama (NULL);

  fb_ui_press ("Timings");
  fb_ui_press ("Memory");
  picture (window, "memory");

  /* The three weights of an MLP are the largest: 32 passes of 32 × 16 in bf16. */
  GtkWidget *name = fb_ui_await (window, "model.layers/*/mlp/down_proj/weight");
  fb_ui_await (gtk_widget_get_parent (name), "× 32");
  fb_ui_await (gtk_widget_get_parent (name), "32.0 KiB");
  reach (window, "model.layers/*/mlp/down_proj/weight");

  g_auto (GStrv) selection = fb_document_dup_selection (fb_window_get_document (window));
  g_assert_cmpstr (selection[0], ==, "model.layers/0/mlp/down_proj/weight");
}

/* In bf16, 256 + 1 is 256, and so all of the difference from 256 is lost. */
static void
test_error (void)
{
  use_device ("cpu", NULL);

  FbWindow *window =
    fb_ui_open ("{'id': 'x', 'op': 'constant', 'attrs': {'dtype': 'bf16', 'value': [256]}},"
                "{'id': 'one', 'op': 'constant', 'attrs': {'dtype': 'bf16', 'value': [1]}},"
                "{'id': 'exact', 'op': 'neg', 'inputs': {'x': 'x'}},"
                "{'id': 'sum', 'op': 'add', 'inputs': {'a': 'x', 'b': 'one'}},"
                "{'id': 'lost', 'op': 'add', 'inputs': {'a': 'sum', 'b': 'exact'}}");

  fb_ui_await_report (window);
  colour_by (window, "error");
  g_assert_cmpstr (text_of (window, "run-activity"), !=, "");
  FB_UI_WAIT (!isnan (tint_of (window, "sum")));
  g_assert_cmpfloat_with_epsilon (tint_of (window, "sum"), 1.0 / 257, 1e-9);
  g_assert_cmpfloat (tint_of (window, "lost"), ==, 1);
  g_assert_true (isnan (tint_of (window, "exact")));
  g_assert_cmpstr (text_of (window, "run-activity"), ==, "");
}

/* Only the MLP does other work. */
static void
test_same_work (void)
{
  FbWindow *window = open_llama (NULL);
  FbRunner *runner = fb_window_get_runner (window);
  g_autoptr (FbCost) before = fb_costs_new (runner, FB_COSTS_BY_BLOCK);

  set_dim (window, "F", 48);
  fb_ui_await_report (window);

  g_autoptr (FbCost) after = fb_costs_new (runner, FB_COSTS_BY_BLOCK);
  FbCost *attention = g_hash_table_lookup (after->by_key, "model.layers/self_attn");
  FbCost *mlp = g_hash_table_lookup (after->by_key, "model.layers/mlp");

  /* As if the machine had been busy for minutes. */
  attention->time_us += 1e9;
  after->time_us += 1e9;
  fb_costs_compare (after, before);
  g_assert_cmpfloat (attention->edited_us, ==, 0);
  g_assert_true (fb_cost_changed_by_chance (attention));
  g_assert_false (fb_cost_changed_by_chance (mlp));
  g_assert_cmpfloat_with_epsilon (after->edited_us, mlp->time_us - mlp->baseline_us, 1e-3);
  g_assert_true (fb_cost_changed_by_chance (after));
}

/* Each reason stands once for all 32 passes, and the canvas gives a block the time that the tree
 * does. */
static void
test_plan (void)
{
  FbWindow *window = open_llama (NULL);

  gtk_widget_activate_action (GTK_WIDGET (window), "run.device", "s", "profile:h200");
  if (skip_without_device (window))
    return;
  fb_ui_await_report (window);
  fb_ui_settle ();
  fb_ui_await (window, "Peak memory");
  fb_ui_await_part (window, "cuDNN does not run model.layers/*/self_attn/");
  g_assert_null (fb_ui_find_text (window, "cuDNN does not run model.layers/1/"));

  g_autoptr (FbCost) root = fb_costs_new (fb_window_get_runner (window), FB_COSTS_BY_BLOCK);
  const FbFigure *layers =
    fb_scene_lookup (fb_canvas_get_painter (fb_ui_canvas (window))->scene,
                     fb_document_find (fb_window_get_document (window), "model.layers"));
  g_assert_cmpfloat_with_epsilon (
    layers->share, FB_COST (g_hash_table_lookup (root->by_key, "model.layers"))->share, 1e-9);

  fb_ui_press ("By Group");
  fb_ui_await (fb_ui_await (window, "Groups"), "embedding");
  g_assert_null (fb_ui_find (fb_ui_find (window, "Groups"), "View"));
}

void
add_analysis_tests (void)
{
  fb_ui_add ("/analysis/overflow", test_overflow);
  fb_ui_add ("/analysis/tree", test_tree);
  fb_ui_add ("/analysis/baseline", test_baseline);
  fb_ui_add ("/analysis/same-work", test_same_work);
  fb_ui_add ("/analysis/plan", test_plan);
  fb_ui_add ("/analysis/memory", test_memory);
  fb_ui_add ("/analysis/error", test_error);
}
