/* Quantise… */
#include "quantize/choice-plot.h"
#include "results/results.h"
#include "run/analysis.h"

static FbWindow *
open_llama (void)
{
  g_autofree char *source = fb_test_source ("data/examples/15-llama.fuse.json");
  g_autofree char *path = fb_ui_path ("llama.fuse.json");
  g_autoptr (GFile) file = g_file_new_for_path (path);
  g_autoptr (JsonObject) json = fb_json_load (source, NULL);

  fb_json_set (
    json, "dims",
    fb_test_json ("{'B': 1, 'S': 4, 'D': 64, 'L': 2, 'V': 64, 'H': 2, 'Hkv': 1, 'F': 128}"));

  g_autofree char *text = fb_json_format_object (json, FB_JSON_LINE);
  g_assert_true (g_file_set_contents (path, text, -1, NULL));
  use_device ("cpu", NULL);

  FbWindow *window = fb_ui_show (fb_document_open (file, NULL), 1366, 768);
  fb_ui_await_report (window);
  return window;
}

static GtkWindow *
open_dialog (FbWindow *window)
{
  gtk_widget_grab_focus (GTK_WIDGET (fb_ui_canvas (window)));
  fb_ui_keys ("q");
  FB_UI_WAIT (fb_ui_find (fb_ui_top (), "quantize-status"));
  return fb_ui_top ();
}

/* In per cent, once it has been measured. */
static double
await_error (GtkWindow *dialog)
{
  FB_UI_WAIT (fb_ui_find (dialog, "Measure Again") && fb_ui_find_text (dialog, "relative L2 of"));
  fb_ui_settle ();
  return g_ascii_strtod (gtk_label_get_text (GTK_LABEL (fb_ui_await (dialog, "Error now"))), NULL);
}

static guint
count_wide (FbWindow *window)
{
  g_autoptr (GPtrArray) products = fb_products_list (fb_ui_graph (window));

  return products->len;
}

static void
apply (FbWindow *window)
{
  fb_ui_keys ("alt+a");
  FB_UI_WAIT (fb_ui_top () == GTK_WINDOW (window));
  fb_ui_await_report (window);
}

/* What the window finds after the edit, in per cent. */
static double
await_difference (FbWindow *window)
{
  const FbSurvey *survey = fb_runner_get_differences (fb_window_get_runner (window));

  FB_UI_WAIT (survey->answer);
  return 100
         * fb_json_get_real (
           fb_json_get_object (fb_json_get_object (survey->answer, "nodes"), "logits"), "rel_l2",
           NAN);
}

static void
test_recipes (void)
{
  FbWindow *window = open_llama ();
  g_autofree char *before = fb_graph_serialize (fb_ui_graph (window));
  GtkWindow *dialog = open_dialog (window);
  FbChoicePlot *plot = FB_CHOICE_PLOT (fb_ui_await (dialog, "Error of the choices"));
  double fine = await_error (dialog), coarse;

  fb_ui_await (dialog, "w8a16 for 15 of 15 products");
  fb_ui_await (dialog, "up_proj");
  fb_ui_press ("fp8");
  coarse = await_error (dialog);
  g_assert_cmpfloat (fine, >, 0.1);
  g_assert_cmpfloat (coarse, >, 2 * fine);
  g_assert_cmpuint (fb_choice_plot_get_points (plot)->len, ==, 2);
  picture (dialog, "quantize-recipes");

  apply (window);
  g_assert_cmpuint (count_wide (window), ==, 0);
  g_assert_cmpfloat_with_epsilon (await_difference (window), coarse, coarse / 100);
  fb_document_reveal (fb_window_get_document (window), "model.layers/0/mlp/up_proj/product");
  picture (window, "quantize-applied");
  fb_graph_undo (fb_ui_graph (window));

  g_autofree char *after = fb_graph_serialize (fb_ui_graph (window));
  g_assert_cmpstr (after, ==, before);
}

static void
test_selection (void)
{
  FbWindow *window = open_llama ();

  fb_document_reveal (fb_window_get_document (window), "model.layers/1/mlp");
  GtkWindow *dialog = open_dialog (window);
  fb_ui_await (dialog, "w8a16 for 3 of 15 products");

  /* It need not wait for the measurement. */
  apply (window);
  g_assert_cmpuint (count_wide (window), ==, 12);
  picture (window, "quantize-parted");
}

static void
test_budget (void)
{
  FbWindow *window = open_llama ();
  GtkWindow *dialog = open_dialog (window);
  FbChoicePlot *plot = FB_CHOICE_PLOT (fb_ui_await (dialog, "Error of the choices"));
  GArray *points = fb_choice_plot_get_points (plot);

  fb_ui_press ("fp8");
  fb_ui_press ("Use a budget");
  fb_ui_double_click (fb_ui_middle (fb_ui_await (dialog, "Budget")));
  fb_ui_keys ("ctrl+a");
  fb_ui_type ("much");
  fb_ui_await_part (dialog, "in per cent");
  fb_ui_keys ("ctrl+a");
  fb_ui_type ("0,4");

  double error = await_error (dialog);
  g_assert_cmpfloat (error, >, 0.2);
  g_assert_cmpfloat (error, <=, 0.4);
  g_assert_cmpuint (points->len, >, 16);
  picture (dialog, "quantize-budget");

  graphene_point_t all = fb_choice_plot_locate (plot, &g_array_index (points, FbChoicePoint, 0));
  fb_ui_click (fb_ui_spot (plot, all.x, all.y));
  fb_ui_await (dialog, "fp8 for 15 of 15 products");
  g_assert_cmpfloat (await_error (dialog), >, 0.4);

  fb_ui_press ("Measure Again");
  g_assert_cmpfloat (await_error (dialog), ==, error);
  apply (window);
  g_assert_cmpuint (count_wide (window), >, 0);
  g_assert_cmpfloat (await_difference (window), <=, 0.4);
}

static guint
count_children (void)
{
  g_autoptr (GDir) tasks = g_dir_open ("/proc/self/task", 0, NULL);
  guint count = 0;

  for (const char *task; (task = g_dir_read_name (tasks));) {
    g_autofree char *path = g_build_filename ("/proc/self/task", task, "children", NULL),
                    *ids = NULL;

    g_file_get_contents (path, &ids, NULL, NULL);
    for (const char *at = ids; at && *at; at++)
      count += *at == ' ';
  }
  return count;
}

/* The graph takes minutes, and its worker must end with Stop, and with the dialog. */
static void
test_cancel (void)
{
  FbWindow *window = open_llama ();

  gtk_widget_activate_action (GTK_WIDGET (window), "run.live", NULL);
  set_dim (window, "L", 2000);

  guint idle = count_children ();
  GtkWindow *dialog = open_dialog (window);
  fb_ui_await (dialog, "Running the graph as it is…");
  FB_UI_WAIT (count_children () > idle);
  fb_ui_press ("Stop");
  fb_ui_await (dialog, "Stopped.");
  FB_UI_WAIT (count_children () == idle);

  fb_ui_press ("Measure Again");
  FB_UI_WAIT (count_children () > idle);
  fb_ui_keys ("Escape");
  FB_UI_WAIT (count_children () == idle);
  g_assert_cmpstr (fb_graph_get_undo_label (fb_ui_graph (window)), !=, "Quantise");
  gtk_widget_activate_action (GTK_WIDGET (window), "run.live", NULL);
}

static void
test_nothing_to_do (void)
{
  use_device ("cpu", NULL);

  GtkWindow *dialog = open_dialog (fb_ui_open (COUNTING));
  FB_UI_WAIT (fb_ui_find_text (dialog, "\"weight\": true"));
  picture (dialog, "quantize-nothing");
}

void
add_quantize_tests (void)
{
  fb_ui_add ("/quantize/recipes", test_recipes);
  fb_ui_add ("/quantize/selection", test_selection);
  fb_ui_add ("/quantize/budget", test_budget);
  fb_ui_add ("/quantize/cancel", test_cancel);
  fb_ui_add ("/quantize/nothing-to-do", test_nothing_to_do);
}
