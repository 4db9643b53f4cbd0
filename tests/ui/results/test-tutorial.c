/* docs/tutorial.md, as it is written. These tests also make its pictures. */
#include "gallery.h"
#include "results/results.h"

#include <unistd.h>

static FbWindow *
open_example (const char *name, const char *device)
{
  use_device (device, NULL);
  return fb_ui_show (fb_example_open (name, NULL), 1366, 768);
}

static void
choose (const char *key, const char *text)
{
  fb_ui_keys (key);
  fb_ui_type (text);
  fb_ui_keys ("Return");
}

static char *
export_script (FbWindow *window)
{
  g_autofree char *path = fb_ui_path ("script.py");

  unlink (path);
  fb_ui_press ("Export");
  fb_ui_press ("cudnn-frontend Python Script…");
  fb_ui_choose_path (path);
  fb_ui_await_part (window, "Exported “script.py”");
  return fb_test_read (path);
}

static void
test_fusion (void)
{
  FbWindow *window = open_example ("first-graph", "profile:h200");

  if (skip_without_device (window))
    return;
  choose ("ctrl+f", "softmax");
  fb_ui_keys ("ctrl+Delete");
  choose ("ctrl+f", "act");
  choose ("r", "relu");
  fb_ui_await_report (window);
  fb_ui_press ("Timings");
  fb_assert_contains (text_of (window, "run-summary"), "1 kernel");
  picture (window, "tutorial-fusion");

  g_autofree char *script = export_script (window);
  fb_assert_contains (script, "relu");
}

static void
test_refusal (void)
{
  g_autofree char *log = fb_test_source ("tests/interop/data/rank-2-matmul.log");

  use_device ("profile:h200", NULL);

  FbWindow *window = fb_ui_show (NULL, 1366, 768);
  fb_ui_keys ("ctrl+i");
  fb_ui_choose_path (log);
  FB_UI_WAIT (fb_window_get_document (window));
  if (skip_without_device (window))
    return;
  fb_ui_await_report (window);
  fb_ui_press ("Timings");
  fb_assert_contains (text_of (window, "run-summary"), "refuses this graph as written");
  fb_ui_press ("Enlarge the Results");
  FB_UI_WAIT (!g_getenv ("FUSEBOARD_TEST_PICTURES")
              || !fb_ui_find_text (window, "verdict is under"));
  picture (window, "tutorial-refusal");
  fb_ui_await (window, "cuDNN refuses the whole graph as written");
  fb_ui_await (window, "Rewritten for cuDNN");

  g_autofree char *script = export_script (window);
  fb_assert_contains (script, "matmul");
}

static void
test_model (void)
{
  FbWindow *window = open_example ("llama", "cpu");

  fb_ui_await_report (window);
  fb_ui_press ("Timings");
  fb_ui_press ("Enlarge the Results");
  fb_ui_press ("Colour");
  fb_ui_press ("Time Above the Floor");
  fb_ui_await (window, "Only a GPU has floors");
  gtk_widget_activate_action (GTK_WIDGET (window), "run.colour", "s", "time");

  /* On a busy machine any row may be the first, and this one out of view. */
  GtkEditable *filter = GTK_EDITABLE (fb_ui_await (window, "Filter the timings"));
  gtk_editable_set_text (filter, "mlp");
  fb_ui_settle ();
  fb_ui_double_click (fb_ui_middle (fb_ui_await (window, "model.layers/mlp")));
  gtk_editable_set_text (filter, "");
  fb_ui_settle ();
  picture (window, "tutorial-slowest");
  g_assert_cmpstr (fb_document_get_active (fb_window_get_document (window))->id, ==, "mlp");

  fb_ui_press ("Keep as Baseline");
  reach (window, "dimension 8 value");
  fb_ui_keys ("ctrl+a");
  fb_ui_type ("2*D\n");
  fb_ui_await_report (window);
  fb_ui_await (window, "Colour What Changed");
  picture (window, "tutorial-baseline");
  g_assert_true (g_str_has_prefix (text_of (window, "Memory change"), "−"));
  fb_ui_await_part (window, "relative L2 ");
}

static void
test_commands (void)
{
  g_autofree char *path = fb_test_source ("docs/tutorial.md"), *text = fb_test_read (path);
  g_autofree char *program = fb_test_built ("app/fuseboard");
  g_autofree char *folder = fb_ui_path ("commands");
  g_auto (GStrv) lines = g_strsplit (text, "\n", -1);
  guint count = 0;

  if (skip_without_device (open_example ("first-graph", "profile:h200")))
    return;
  g_assert_cmpint (g_mkdir_with_parents (folder, 0700), ==, 0);
  for (char **line = lines; *line; line++) {
    g_auto (GStrv) argv = NULL;
    g_autofree char *out = NULL, *err = NULL;
    int status = 0;

    if (!g_str_has_prefix (*line, "fuseboard "))
      continue;
    g_assert_true (g_shell_parse_argv (*line, NULL, &argv, NULL));
    for (char **word = argv; *word; word++)
      if (word == argv || strchr (*word, '/')) {
        g_autofree char *written = *word;

        *word = word == argv ? g_strdup (program) : fb_test_source (written);
      }
    g_assert_true (g_spawn_sync (folder, argv, NULL, 0, NULL, NULL, &out, &err, &status, NULL));
    g_test_message ("%s\n%s%s", *line, out, err);
    g_assert_cmpint (status, ==, 0);
    count++;
  }
  g_assert_cmpuint (count, >, 0);
}

void
add_tutorial_tests (void)
{
  fb_ui_add ("/tutorial/fusion", test_fusion);
  fb_ui_add ("/tutorial/refusal", test_refusal);
  fb_ui_add ("/tutorial/model", test_model);
  fb_ui_add ("/tutorial/commands", test_commands);
}
