/* Makes the pictures of the manual in the folder given. With --all it adds
 * each example and panel in both styles, to be looked through after a change. */
#include "gallery.h"
#include "harness.h"
#include "quantize/recipe.h"

static void
shoot (const char *folder, gpointer widget, const char *name)
{
  g_autofree char *path = g_strdup_printf ("%s/editor-%s.png", folder, name);
  const char *argv[] = { "pngquant", "--force", "--nofs", "--ext", ".png", path, NULL };
  g_autoptr (GError) error = NULL;
  gint64 quiet = g_get_monotonic_time () + G_USEC_PER_SEC;

  /* Thumbnails and tiles trickle in, and nothing says when the last has come. */
  FB_UI_WAIT (g_get_monotonic_time () > quiet);
  fb_ui_screenshot (widget, path);
  g_spawn_sync (NULL, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL, NULL,
                &error);
  g_assert_no_error (error);
}

static void
set_dark (gboolean dark)
{
  adw_style_manager_set_color_scheme (adw_style_manager_get_default (),
                                      dark ? ADW_COLOR_SCHEME_FORCE_DARK
                                           : ADW_COLOR_SCHEME_FORCE_LIGHT);
}

static FbWindow *
show_example (const char *name, int width, int height)
{
  FbWindow *window;

  fb_ui_close_all ();
  window = fb_ui_show (fb_example_open (name, NULL), width, height);
  fb_ui_await_report (window);
  return window;
}

static void
shoot_guide (const char *folder)
{
  FbWindow *window = fb_ui_show (NULL, 1024, 640);

  shoot (folder, window, "gallery");

  window = show_example ("first-graph", 0, 0);
  fb_ui_click (fb_ui_node (window, "w"));
  shoot (folder, window, "window");

  fb_graph_set_dim (fb_ui_graph (window), "N", fb_json_int (64), NULL);
  fb_graph_set_attr (fb_ui_graph (window), fb_graph_find (fb_ui_graph (window), "w"), "shape",
                     fb_test_json ("['N', 'K']"));
  fb_document_select (fb_window_get_document (window), (const char *[]){ "mm", NULL });
  fb_ui_keys ("alt+4");
  shoot (folder, window, "problem");

  window = show_example ("llama", 0, 0);
  fb_document_reveal (fb_window_get_document (window), "model.layers/2/self_attn/k_proj");
  fb_ui_keys ("F9 Home v");
  fb_ui_await (window, "bf16 [1, 64, 128]");
  shoot (folder, window, "blocks");

  set_dark (TRUE);
  window = show_example ("resample", 1400, 900);
  fb_ui_keys ("ctrl+F9");
  fb_ui_click (fb_ui_node (window, "pool"));
  fb_ui_keys ("alt+Down alt+Down");
  fb_ui_drag (fb_ui_output (window, "image", "y"), fb_ui_spot (fb_ui_canvas (window), 300, 510));
  fb_ui_type ("norm");
  shoot (folder, window, "dark");
  set_dark (FALSE);
}

static void
shoot_results (const char *folder)
{
  FbWindow *window = show_example ("attention-sink", 0, 0);
  GtkWidget *results = gtk_paned_get_end_child (
    GTK_PANED (gtk_widget_get_ancestor (GTK_WIDGET (fb_ui_canvas (window)), GTK_TYPE_PANED)));

  fb_ui_press ("Compare");
  fb_ui_press ("f64 Reference");
  fb_ui_await (window, "Worst absolute");
  shoot (folder, results, "tensor");

  fb_ui_press ("Sweep");
  gtk_editable_set_text (GTK_EDITABLE (fb_ui_await (window, "Values of B")), "1, 2, 4");
  gtk_editable_set_text (GTK_EDITABLE (fb_ui_await (window, "Values of S")), "32..256*2");
  fb_ui_press ("Start Sweep");
  fb_ui_await_part (window, "Ran 12 of");
  shoot (folder, results, "sweep");
}

static void
await_figures (void)
{
  FB_UI_WAIT (fb_ui_find (fb_ui_top (), "Measure Again")
              && fb_ui_find_text (fb_ui_top (), "relative L2 of"));
}

/* With @every_recipe it shows them side by side, and else a budget. */
static void
shoot_quantize (const char *folder, const char *name, gboolean every_recipe)
{
  FbWindow *window = show_example ("llama", 1366, 768);

  fb_graph_set_dim (fb_ui_graph (window), "S", fb_json_int (8), NULL);
  fb_graph_set_dim (fb_ui_graph (window), "L", fb_json_int (2), NULL);
  gtk_widget_activate_action (GTK_WIDGET (window), "win.quantize", NULL);
  for (const FbQuantRecipe *recipe = fb_quant_recipes; every_recipe && recipe->name; recipe++) {
    fb_ui_press (recipe->name);
    await_figures ();
  }
  if (!every_recipe) {
    fb_ui_press ("fp8-block");
    fb_ui_press ("Use a budget");
    gtk_editable_set_text (GTK_EDITABLE (fb_ui_await (fb_ui_top (), "Budget")), "2.5");
    await_figures ();
  }
  shoot (folder, fb_ui_top (), name);
}

static void
shoot_all (const char *folder, const char *style)
{
  g_auto (GStrv) names = fb_example_list ();
  g_autofree char *small = g_strconcat ("small-", style, NULL);
  g_autofree char *keys = g_strconcat ("keys-", style, NULL);
  g_autofree char *recipes = g_strconcat ("recipes-", style, NULL);
  FbWindow *window;

  set_dark (g_str_equal (style, "dark"));
  for (char **name = names; *name; name++) {
    g_autofree char *title = g_strdup_printf ("%s-%s", *name, style);
    GPtrArray *nodes;

    window = show_example (*name, 0, 0);
    nodes = fb_graph_get_order (fb_ui_graph (window));
    fb_document_select_nodes (fb_window_get_document (window),
                              (FbNode **)nodes->pdata + nodes->len / 2, 1);
    shoot (folder, window, title);
  }
  window = show_example ("slice", 1024, 640);
  fb_ui_click (fb_ui_node (window, "right"));
  shoot (folder, window, small);
  fb_ui_keys ("ctrl+question");
  shoot (folder, fb_ui_top (), keys);
  shoot_quantize (folder, recipes, TRUE);
}

int
main (int argc, char **argv)
{
  if (argc < 2) {
    g_printerr ("Usage: editor-pictures FOLDER [--all]\n");
    return 2;
  }
  g_mkdir_with_parents (argv[1], 0755);
  fb_ui_start ("1500x940x24");
  shoot_guide (argv[1]);
  shoot_results (argv[1]);
  shoot_quantize (argv[1], "quantize", FALSE);
  if (argc > 2) {
    shoot_all (argv[1], "light");
    shoot_all (argv[1], "dark");
  }
  fb_ui_stop ();
  return 0;
}
