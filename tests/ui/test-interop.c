/* Export and import, from the window's menus. */
#include "editor-tests.h"

#define JOINED                                                                                     \
  "{'id': 'x', 'op': 'input', 'attrs': {'dtype': 'bf16', 'shape': [64, 64]}},"                     \
  "{'id': 'mm', 'op': 'matmul', 'inputs': {'a': 'x', 'b': 'x'}},"                                  \
  "{'id': 'up', 'op': 'concat', 'inputs': {'x0': 'mm', 'x1': 'mm'}, 'attrs': {'axis': 0}}"

static char *
read_log (const char *name)
{
  g_autofree char *relative = g_strconcat ("tests/interop/data/", name, ".log", NULL);
  g_autofree char *path = fb_test_source (relative);
  return fb_test_read (path);
}

static void
test_export (void)
{
  g_autofree char *path = fb_ui_path ("chain.py");
  FbWindow *window = fb_ui_open (JOINED);

  fb_ui_press ("Export");
  fb_ui_press ("PyTorch Function…");
  fb_ui_choose_path (path);
  FB_UI_WAIT (fb_ui_find_text (window, "Exported “chain.py”"));
  g_autofree char *code = fb_test_read (path);
  fb_assert_contains (code, "mm = x @ x");
}

static void
test_export_groups (void)
{
  g_autofree char *path = fb_ui_path ("whole.json"), *first = fb_ui_path ("whole-group1.json");
  fb_ui_open (JOINED);

  fb_ui_press ("Export");
  fb_ui_press ("cudnn-frontend JSON…");
  fb_ui_choose_path (path);
  FB_UI_WAIT (fb_ui_find (fb_ui_top (), "Nothing Was Exported"));
  g_assert_false (g_file_test (path, G_FILE_TEST_EXISTS));

  fb_ui_press ("Export Each Group");
  FB_UI_WAIT (fb_ui_find_text (fb_ui_top (), "Exported “whole-group1.json”"));
  g_autofree char *json = fb_test_read (first);
  fb_assert_contains (json, "\"MATMUL\"");
}

static void
test_import (void)
{
  g_autofree char *first = read_log ("rank-2-matmul"), *second = read_log ("row-major-sigmoid");
  g_autofree char *both = g_strconcat (first, second, NULL), *path = fb_ui_path ("both.log");
  FbWindow *window = fb_ui_show (NULL, 0, 0);
  g_assert_true (g_file_set_contents (path, both, -1, NULL));

  fb_ui_keys ("ctrl+i");
  fb_ui_choose_path (path);
  FB_UI_WAIT (fb_ui_find (fb_ui_top (), "Which Graph?"));
  fb_ui_press ("matmul");
  fb_ui_press ("Import");
  FB_UI_WAIT (fb_window_get_document (window));
  g_assert_cmpstr (fb_graph_find (fb_ui_graph (window), "mm")->op_name, ==, "matmul");
  g_assert_cmpstr (fb_document_get_name (fb_window_get_document (window)), ==, "both");
}

/* A copy, since the graph is written beside it. */
static char *
copy_model (const char *name, gssize length)
{
  g_autofree char *source = fb_test_source ("tests/fuzz/seeds/onnx/decoder-model.onnx"),
                  *bytes = NULL;
  char *path = fb_ui_path (name);
  gsize whole = 0;

  g_assert_true (g_file_get_contents (source, &bytes, &whole, NULL));
  g_assert_true (g_file_set_contents (path, bytes, length < 0 ? (gssize)whole : length, NULL));
  return path;
}

static void
test_open_model (void)
{
  g_autofree char *path = copy_model ("net.onnx", -1), *earlier = fb_ui_path ("net.fuse.json");
  g_autoptr (GFile) file = g_file_new_for_path (path);
  FbWindow *window = fb_ui_show (NULL, 0, 0);

  g_assert_true (g_file_set_contents (earlier, "edited", -1, NULL));
  fb_window_open_file (window, file);
  FB_UI_WAIT (fb_window_get_document (window));
  g_assert_cmpstr (fb_document_get_name (fb_window_get_document (window)), ==, "net-2");
  g_assert_false (fb_graph_has_errors (fb_ui_graph (window)));
  g_assert_cmpstr (fb_graph_find (fb_ui_graph (window), "layers")->op_name, ==, "block");

  g_autofree char *kept = fb_test_read (earlier);
  g_assert_cmpstr (kept, ==, "edited");
}

static void
test_open_damaged_model (void)
{
  g_autofree char *path = copy_model ("short.onnx", 999);
  FbWindow *window = fb_ui_show (NULL, 0, 0);

  fb_ui_keys ("ctrl+i");
  fb_ui_choose_path (path);
  FB_UI_WAIT (fb_ui_find (fb_ui_top (), "Nothing Was Imported"));
  g_assert_null (fb_window_get_document (window));
}

void
add_interop_tests (void)
{
  fb_ui_add ("/interop/export", test_export);
  fb_ui_add ("/interop/export-groups", test_export_groups);
  fb_ui_add ("/interop/import", test_import);
  fb_ui_add ("/interop/open-model", test_open_model);
  fb_ui_add ("/interop/open-damaged-model", test_open_damaged_model);
}
