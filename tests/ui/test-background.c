/* What happens while a thread reads or writes, and what is left when a window closes. A thread's
 * work ends only in the main loop, so whatever a test does without running that comes in between.
 */
#include "editor-tests.h"

#include "run/control.h"
#include "viewer/study.h"

#define OTHER "{\"fuseboard\": 1, \"nodes\": [{\"id\": \"other\", \"op\": \"exp\"}]}"

static void
rename_node (FbWindow *window, const char *from, const char *to)
{
  FbGraph *graph = fb_ui_graph (window);

  g_assert_true (fb_graph_rename (graph, fb_graph_find (graph, from), to, NULL));
}

static gboolean
file_has (const char *path, const char *id)
{
  g_autoptr (FbGraph) graph = fb_graph_load (path, NULL);

  return graph && fb_graph_find (graph, id);
}

static gboolean
draft_has (const char *id)
{
  g_auto (GStrv) drafts = list_drafts ();

  return drafts[0] && !drafts[1] && file_has (drafts[0], id);
}

static void
test_edit_during_save (void)
{
  FbWindow *window = fb_ui_open (CHAIN);
  FbDocument *document = fb_window_get_document (window);
  g_autofree char *path = fb_ui_path ("graph.fuse.json");

  rename_node (window, "act", "first");
  gtk_widget_activate_action (GTK_WIDGET (window), "win.save", NULL);
  rename_node (window, "first", "second");
  FB_UI_WAIT (!fb_document_is_saving (document));
  g_assert_true (file_has (path, "first"));
  g_assert_true (fb_document_get_modified (document));
  FB_UI_WAIT (draft_has ("second"));

  /* The second save and the closing wait their turns, and nothing is asked. */
  gtk_widget_activate_action (GTK_WIDGET (window), "win.save", NULL);
  rename_node (window, "second", "third");
  gtk_widget_activate_action (GTK_WIDGET (window), "win.save", NULL);
  gtk_window_close (GTK_WINDOW (window));
  FB_UI_WAIT (!fb_ui_top ());
  g_assert_true (file_has (path, "third"));
  FB_UI_WAIT (count_drafts () == 0);
}

static void
test_failed_save (void)
{
  FbWindow *window = fb_ui_open (CHAIN);
  g_autofree char *path = fb_ui_path ("graph.fuse.json");

  rename_node (window, "act", "kept");
  g_assert_no_errno (unlink (path));
  g_assert_no_errno (g_mkdir_with_parents (path, 0700));
  gtk_widget_activate_action (GTK_WIDGET (window), "win.save", NULL);
  gtk_window_close (GTK_WINDOW (window));
  FB_UI_WAIT (fb_ui_find_text (fb_ui_top (), "It is a folder"));
  FB_UI_WAIT (draft_has ("kept"));
  g_assert_no_errno (rmdir (path));
}

static void
test_edit_during_reload (void)
{
  FbWindow *window = fb_ui_open (CHAIN);
  g_autofree char *path = fb_ui_path ("graph.fuse.json");

  g_file_set_contents (path, OTHER, -1, NULL);
  fb_document_reload (fb_window_get_document (window));
  rename_node (window, "act", "mine");
  fb_ui_press ("Keep Mine");
  g_assert_nonnull (fb_graph_find (fb_ui_graph (window), "mine"));
}

static void
test_change_during_opening (void)
{
  g_autofree char *path = fb_ui_write_model (50);
  g_autoptr (GFile) file = g_file_new_for_path (path);
  FbDocument *document = fb_document_open (file, NULL);
  FbWindow *window;

  g_file_set_contents (path, OTHER, -1, NULL);
  window = fb_ui_show (document, 0, 0);
  FB_UI_WAIT (fb_graph_find (fb_ui_graph (window), "other"));
}

/* Large enough for its text and its reports to go by way of a thread. */
static void
test_large_graph (void)
{
  g_autofree char *path = fb_ui_write_model (2000);
  g_autoptr (GFile) file = g_file_new_for_path (path);
  FbWindow *window = fb_ui_show (NULL, 0, 0);
  FbRunner *runner;

  fb_window_open_file (window, file);
  fb_window_open_file (window, file);
  FB_UI_WAIT (fb_window_get_document (window));
  runner = fb_window_get_runner (window);
  g_assert_nonnull (
    fb_json_get (fb_json_get_object (fb_ui_await_report (window), "outputs"), "sum399"));

  g_action_group_activate_action (fb_runner_get_actions (runner), "start", NULL);
  rename_node (window, "sum399", "last");
  g_action_group_activate_action (fb_runner_get_actions (runner), "start", NULL);
  g_assert_true (fb_runner_is_stale (runner));
  g_assert_nonnull (
    fb_json_get (fb_json_get_object (fb_ui_await_report (window), "outputs"), "last"));
  FB_UI_WAIT (draft_has ("last"));
  g_assert_true (fb_ui_top () == GTK_WINDOW (window));
}

static void
count (guint *counter)
{
  (*counter)++;
}

/* The window closes @turns of the main loop after an edit, and something keeps its widgets alive.
 */
static void
close_after (guint turns)
{
  FbWindow *window = g_object_ref (fb_ui_open (CHAIN));
  FbRunner *runner = fb_window_get_runner (window);
  g_autoptr (FbStudy) study = fb_study_new (runner);
  FbDocument *document = fb_window_get_document (window);
  guint answers = 0;

  fb_ui_await_report (window);
  gtk_widget_activate_action (fb_ui_await (window, "heat-map"), "tensor.against", "s", "reference");
  fb_runner_probe (runner, "act", NULL);
  fb_study_refresh (study);
  g_assert_nonnull (study->found.handle);
  for (guint i = 0; i < turns; i++)
    fb_ui_iterate (g_get_monotonic_time (), G_STRLOC);
  gtk_window_destroy (GTK_WINDOW (window));

  g_signal_connect_swapped (study, "changed", G_CALLBACK (count), &answers);
  g_action_group_activate_action (fb_runner_get_actions (runner), "start", NULL);
  g_action_group_change_action_state (fb_runner_get_actions (runner), "device",
                                      g_variant_new_string ("cpu"));
  g_signal_emit_by_name (runner, "changed");
  fb_ui_settle ();
  g_assert_cmpuint (answers, ==, 0);
  g_assert_null (study->found.handle);
  g_assert_false (fb_runner_is_running (runner));
  g_assert_cmpint (fb_client_get_state (fb_runner_get_client (runner)), ==, FB_CLIENT_FAILED);

  g_clear_object (&study);
  g_object_add_weak_pointer (G_OBJECT (document), (gpointer *)&document);
  g_object_unref (window);
  FB_UI_WAIT (!g_atomic_pointer_get (&document));
}

static void
test_close_with_questions_open (void)
{
  for (guint turns = 0; turns < 20; turns = 2 * turns + 1)
    close_after (turns);
}

void
add_background_tests (void)
{
  fb_ui_add ("/background/edit-during-save", test_edit_during_save);
  fb_ui_add ("/background/failed-save", test_failed_save);
  fb_ui_add ("/background/edit-during-reload", test_edit_during_reload);
  fb_ui_add ("/background/change-during-opening", test_change_during_opening);
  fb_ui_add ("/background/large-graph", test_large_graph);
  fb_ui_add ("/background/close-with-questions-open", test_close_with_questions_open);
}
