#include "editor-tests.h"

#include "document/recent.h"
#include "gallery.h"
#include "settings.h"

#include <signal.h>

#define OTHER "{\"fuseboard\": 1, \"nodes\": [{\"id\": \"other\", \"op\": \"exp\"}]}"

static void
test_gallery_and_save_as (void)
{
  FbWindow *window = fb_ui_show (NULL, 0, 0);
  g_autofree char *bare = fb_ui_path ("my graph"), *path = fb_ui_path ("my graph.fuse.json");
  g_autoptr (GPtrArray) recent = NULL;

  fb_ui_press ("A first graph");
  g_assert_true (fb_json_get_bool (fb_ui_await_report (window), "ok", FALSE));
  fb_ui_keys ("ctrl+s");
  fb_ui_choose_path (bare);
  FB_UI_WAIT (fb_document_get_file (fb_window_get_document (window)));
  g_assert_true (g_file_test (path, G_FILE_TEST_EXISTS));
  g_assert_cmpstr (gtk_window_get_title (GTK_WINDOW (window)), ==, "my graph");
  recent = fb_recent_list (1);
  g_assert_cmpstr (g_file_peek_path (recent->pdata[0]), ==, path);

  /* A file that is open gets no second window. */
  fb_ui_keys ("ctrl+o");
  fb_ui_choose_path (path);
  g_assert_true (fb_ui_top () == GTK_WINDOW (window));
}

static void
test_bad_file (void)
{
  FbWindow *window = fb_ui_show (NULL, 0, 0);
  g_autofree char *path = fb_ui_path ("bad.fuse.json");
  g_autoptr (GFile) file = g_file_new_for_path (path);

  g_file_set_contents (path, "{\"fuseboard\": 1,\n<nodes>", -1, NULL);
  fb_window_open_file (window, file);
  FB_UI_WAIT (fb_ui_find_text (fb_ui_top (), "line 2"));
  g_assert_null (fb_window_get_document (window));
}

/* Whatever is wrong with the nodes, they are drawn and can be inspected, tidied and removed. */
static void
test_broken_graph (void)
{
  FbWindow *window = fb_ui_open (
    "{'id': 'a', 'op': 'exp', 'inputs': {'x': 'b'}}, {'id': 'b', 'op': 'exp', 'inputs': {'x': "
    "'a'}},"
    "{'id': 'a', 'op': 'nonsense', 'inputs': {'q': 'b:zz'}}, {'label': '<b>'}, {'id': 7, 'op': 3},"
    "{'id': 'c', 'op': 'concat', 'attrs': 5, 'inputs': {'x999999': 'nowhere', 'y': 'b'}},"
    "{'id': 'd', 'op': 'input', 'attrs': {'fill': 3, 'dtype': [], 'shape': {}}}");
  g_autoptr (GPtrArray) nodes =
    g_ptr_array_copy (fb_graph_get_nodes (fb_ui_graph (window)), NULL, NULL);

  FB_EACH (FbNode, node, nodes) {
    fb_document_select_nodes (fb_window_get_document (window), &node, 1);
    fb_ui_keys ("v c Escape");
  }
  fb_ui_keys ("alt+4 Down F6 ctrl+a l Delete");
  g_assert_cmpuint (fb_graph_get_nodes (fb_ui_graph (window))->len, ==, 0);
}

static void
test_close (void)
{
  FbWindow *window = fb_ui_open (CHAIN);
  g_autofree char *path = fb_ui_path ("graph.fuse.json");
  g_autoptr (FbGraph) saved = NULL;

  fb_ui_keys ("ctrl+a Delete");
  g_assert_cmpstr (gtk_window_get_title (GTK_WINDOW (window)), ==, "• graph");
  FB_UI_WAIT (count_drafts () == 1);
  fb_ui_keys ("ctrl+w");
  fb_ui_press ("Cancel");
  FB_UI_WAIT (fb_ui_top () == GTK_WINDOW (window));
  fb_ui_keys ("ctrl+w");
  fb_ui_press ("Discard");
  FB_UI_WAIT (!fb_ui_top ());
  g_assert_cmpuint (count_drafts (), ==, 0);

  fb_ui_open (CHAIN);
  fb_ui_keys ("ctrl+a Delete ctrl+q");
  fb_ui_press ("Save");
  FB_UI_WAIT (!fb_ui_top ());
  saved = fb_graph_load (path, NULL);
  g_assert_cmpuint (fb_graph_get_nodes (saved)->len, ==, 0);
}

static void
test_reload (void)
{
  FbWindow *window = fb_ui_open (CHAIN);
  g_autofree char *path = fb_ui_path ("graph.fuse.json"), *chain = fb_test_graph_text (CHAIN);

  fb_ui_click (fb_ui_node (window, "act"));
  g_file_set_contents (path, OTHER, -1, NULL);
  FB_UI_WAIT (fb_graph_find (fb_ui_graph (window), "other"));

  fb_ui_keys ("ctrl+a Delete");
  g_file_set_contents (path, chain, -1, NULL);
  fb_ui_press ("Keep Mine");
  FB_UI_WAIT (fb_ui_top () == GTK_WINDOW (window));
  g_assert_cmpuint (fb_graph_get_nodes (fb_ui_graph (window))->len, ==, 0);
  g_file_set_contents (path, OTHER, -1, NULL);
  fb_ui_press ("Reload");
  FB_UI_WAIT (fb_graph_find (fb_ui_graph (window), "other"));
  g_assert_false (fb_document_get_modified (fb_window_get_document (window)));
}

static void
test_crash (void)
{
  g_autofree char *editor = fb_test_built ("app/fuseboard-editor");
  g_autofree char *path = fb_ui_path ("work.fuse.json"), *chain = fb_test_graph_text (CHAIN);
  g_autoptr (GSubprocess) process = NULL;
  g_autoptr (GPtrArray) orphans = NULL;
  g_autoptr (GFile) file = g_file_new_for_path (path);
  FbWindow *window;

  g_file_set_contents (path, chain, -1, NULL);
  process = g_subprocess_new (G_SUBPROCESS_FLAGS_STDOUT_SILENCE, NULL, editor, path, NULL);
  fb_ui_send ("search --sync --onlyvisible --name ^work$ windowfocus --sync");
  fb_ui_keys ("ctrl+f");
  fb_ui_type ("act\n");
  fb_ui_keys ("ctrl+Delete");
  FB_UI_WAIT (count_drafts () == 1);

  /* The draft of a living process is not offered. */
  orphans = fb_draft_claim_orphans ();
  g_assert_cmpuint (orphans->len, ==, 0);

  g_subprocess_send_signal (process, SIGKILL);
  g_subprocess_wait (process, NULL, NULL);
  g_application_open (g_application_get_default (), &file, 1, "");
  FB_UI_WAIT (fb_ui_top ());
  fb_ui_press ("Restore");
  FB_UI_WAIT (FB_IS_WINDOW (fb_ui_top ()));
  window = FB_WINDOW (fb_ui_top ());
  g_assert_cmpstr (gtk_window_get_title (GTK_WINDOW (window)), ==, "• work");
  assert_wires (window, "x>y.x");
  g_assert_cmpuint (count_drafts (), ==, 0);
}

static void
test_small_screen (void)
{
  FbWindow *window = fb_ui_show (fb_example_open ("moe-layer", NULL), 1024, 640);

  fb_ui_await_report (window);
  fb_ui_keys ("F9");
  for (int page = 1; page <= 4; page++) {
    fb_ui_send ("key alt+%d", page);
    g_assert_cmpint (gtk_widget_get_width (GTK_WIDGET (window)), <=, 1024);
    g_assert_cmpint (gtk_widget_get_height (GTK_WIDGET (window)), <=, 640);
  }
}

static void
test_remembered_window (void)
{
  FbWindow *window = fb_ui_show (fb_document_new (), 1400, 900);
  GtkWidget *split = gtk_widget_get_ancestor (GTK_WIDGET (fb_ui_canvas (window)), GTK_TYPE_PANED);
  int position = gtk_paned_get_position (GTK_PANED (split)), width = gtk_widget_get_width (split);

  fb_ui_drag (fb_ui_spot (split, 500, position), fb_ui_spot (split, 500, position + 90));
  g_assert_cmpint (gtk_paned_get_position (GTK_PANED (split)), >, position + 50);
  position = gtk_paned_get_position (GTK_PANED (split));
  fb_ui_drag (fb_ui_spot (split, width, 200), fb_ui_spot (split, width - 90, 200));
  g_assert_cmpint (gtk_widget_get_width (split), <, width - 50);
  width = gtk_widget_get_width (split);
  fb_ui_keys ("F9 ctrl+F9 ctrl+w");
  FB_UI_WAIT (!fb_ui_top ());

  window = fb_ui_show (fb_document_new (), 0, 0);
  g_assert_cmpint (gtk_widget_get_width (GTK_WIDGET (fb_ui_canvas (window))), ==, width);
  g_assert_null (fb_ui_find (window, "FbPalette"));
  g_assert_null (fb_ui_find (window, "Sweep"));
  fb_ui_await (window, "Dimensions");
  fb_ui_keys ("ctrl+F9");
  fb_ui_settle ();
  g_assert_cmpint (gtk_widget_get_height (GTK_WIDGET (fb_ui_canvas (window))), ==, position);
}

/* No window manager is there to grant it, so this looks before the window is shown. */
static void
test_remembered_maximized (void)
{
  g_autoptr (GKeyFile) state = g_key_file_new ();
  FbWindow *window;
  int width, height;

  g_key_file_set_boolean (state, "Window", "maximized", TRUE);
  g_key_file_set_integer (state, "Window", "width", 99999);
  fb_settings_save ("window.ini", state);
  window = fb_window_new (GTK_APPLICATION (g_application_get_default ()));
  gtk_window_get_default_size (GTK_WINDOW (window), &width, &height);
  g_assert_true (gtk_window_is_maximized (GTK_WINDOW (window)));
  g_assert_cmpint (width, ==, 1400);
  gtk_window_destroy (GTK_WINDOW (window));
}

static void
test_shortcuts_window (void)
{
  GLogLevelFlags usual = g_log_set_always_fatal (G_LOG_LEVEL_WARNING | G_LOG_LEVEL_CRITICAL);

  fb_ui_show (NULL, 0, 0);
  fb_ui_keys ("ctrl+question");
  FB_UI_WAIT (fb_ui_find (fb_ui_top (), "Add a node"));
  fb_ui_settle ();
  g_log_set_always_fatal (usual);
}

void
add_document_tests (void)
{
  fb_ui_add ("/document/gallery-and-save-as", test_gallery_and_save_as);
  fb_ui_add ("/document/bad-file", test_bad_file);
  fb_ui_add ("/document/broken-graph", test_broken_graph);
  fb_ui_add ("/document/close", test_close);
  fb_ui_add ("/document/reload", test_reload);
  fb_ui_add ("/document/crash", test_crash);
  fb_ui_add ("/document/remembered-window", test_remembered_window);
  fb_ui_add ("/document/remembered-maximized", test_remembered_maximized);
  fb_ui_add ("/document/shortcuts-window", test_shortcuts_window);
  fb_ui_add ("/document/small-screen", test_small_screen);
}
