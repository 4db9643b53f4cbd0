#include "base/error.h"
#include "helpers.h"
#include "tensor/file.h"

#include <glib/gstdio.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOBODY 65534

static void
test_saving_is_stable (void)
{
  g_autoptr (FbGraph) graph = fb_test_graph (
    "{'nodes': [{'op': 'Input', 'attrs': {'shape': ['4 * K', 8.0], 'dtype': 'Half'}, 'id': 'x'},\n"
    "{'colour': [1e-08], 'position': [2.5, 3], 'ID': 'n', 'op': 'future', 'inputs': {'x': 'x:y'}}],"
    "'later': {'a': null}, 'dims': {'K': 2}, 'fuseboard': 1, 'title': 'Größe \\u001f'}");
  g_autofree char *expected = fb_test_graph_text (
    "{\n  'fuseboard': 1,\n  'title': 'Größe \\u001f',\n  'dims': {'K': 2},\n  'nodes': [\n"
    "    {'id': 'x', 'op': 'Input', 'attrs': {'shape': ['4 * K', 8.0], 'dtype': 'Half'}},\n"
    "    {'id': 'n', 'op': 'future', 'inputs': {'x': 'x:y'}, 'position': [2.5, 3], 'colour': "
    "[1e-8]}\n"
    "  ],\n  'later': {'a': null}\n}\n");
  g_autofree char *text = fb_graph_serialize (graph);
  g_autoptr (FbGraph) again = fb_graph_parse (text, -1, NULL, NULL);
  g_autofree char *second = fb_graph_serialize (again);

  g_assert_cmpstr (text, ==, expected);
  g_assert_cmpstr (second, ==, expected);
  assert_type (graph, "x", "f16 [8, 8]");
}

static void
test_errors_are_kept (void)
{
  static const char *const nodes[] = {
    "{'id': 'a', 'op': 'neg', 'inputs': {'x': 'b'}}",
    "{'id': 'b', 'op': 'neg', 'inputs': {'x': 'a', 'y': 3}}",
    "{'id': 'a', 'op': 'relu', 'inputs': {'x': 'gone:y'}, 'attrs': {'slop': 'Q'}}",
    "{'id': 'no good', 'op': 7, 'inputs': ['a'], 'attrs': 'none', 'bypass': 'yes', 'position': {}}",
    "{}",
  };
  g_autoptr (FbGraph) graph =
    fb_test_graph ("%s, %s, %s, %s, %s", nodes[0], nodes[1], nodes[2], nodes[3], nodes[4]);

  g_assert_true (fb_graph_has_errors (graph));
  fb_graph_add (graph, "abs", NULL, NULL);
  for (guint i = 0; i < G_N_ELEMENTS (nodes); i++)
    assert_saved (graph, nodes[i]);
}

static void
test_no_graph (void)
{
  static const char *const cases[][2] = {
    { "[]", "it holds a list" },
    { "{\"nodes\": []}", "lacks the key \"fuseboard\"" },
    { "{\"nodes\": [], \"tensors\": {}}", "fuseboard import" },
    { "{\"fuseboard\": 2, \"nodes\": {}}", "version 2 of the format" },
    { "{\"fuseboard\": true}", "must be the format's version" },
    { "{\"fuseboard\": 1, \"nodes\": {}}", "must be a list" },
    { "{\"fuseboard\": 1, \"nodes\": [{},\n\"x\"]}", "line 2: a node must be an object" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (GError) error = NULL;

    g_assert_null (fb_graph_parse (cases[i][0], -1, NULL, &error));
    fb_assert_contains (error->message, cases[i][1]);
  }
}

static void
write_tensor (const char *name, FbType type)
{
  g_autoptr (FbTensor) tensor = fb_tensor_new (&type, NULL);
  g_autofree char *path = fb_test_write (name, "", 0);

  memset (tensor->data, 0, fb_type_span (&type));
  g_assert_true (fb_tensor_file_save (path, NULL, (const FbTensor *[]){ tensor }, 1, NULL));
}

static void
test_file_fills_follow_a_save (void)
{
  g_autofree char *path = fb_test_write ("else where/g.fuse.json", "", 0);
  g_autoptr (FbGraph) graph = NULL, saved = NULL;

  write_tensor ("数据/x.npy", FB_TYPE (FB_I32, 3, 5));
  graph = fb_test_graph (
    "{'id': 'x', 'op': 'input', 'attrs': {'fill': {'kind': 'file', 'path': '数据/x.npy'}}}");
  fb_graph_move (graph, fb_graph_find (graph, "x"), 1, 2);
  g_assert_true (fb_graph_save (graph, path, NULL));
  g_assert_false (fb_graph_is_modified (graph));
  saved = fb_graph_load (path, NULL);
  assert_type (saved, "x", "i32 [3, 5]");

  g_assert_true (fb_graph_undo (graph));
  assert_saved (graph, "'path': '../数据/x.npy'");
  write_tensor ("数据/x.npy", FB_TYPE (FB_F32, 7));
  fb_graph_reload_files (graph);
  assert_type (graph, "x", "f32 [7]");
}

/* Saves over an old file, in a process that @hinder has changed, and expects @cause. */
static void
assert_save_fails (void (*hinder) (void), const char *cause)
{
  g_autofree char *path = fb_test_write ("folder/g.fuse.json", "old", -1), *after = NULL;
  g_autofree char *folder = g_path_get_dirname (path);
  g_autoptr (FbGraph) graph = fb_test_graph (INPUTS "{'id': 'y', 'op': 'neg'}");
  g_autoptr (GDir) listing = NULL;
  int status;
  pid_t child;

  fb_graph_set_modified (graph, TRUE);
  if ((child = fork ()) == 0) {
    g_autoptr (GError) error = NULL;

    g_assert_no_errno (chdir (folder));
    hinder ();
    g_assert_false (fb_graph_save (graph, "g.fuse.json", &error));
    _exit (!strstr (error->message, cause) || !strstr (error->message, "g.fuse.json cannot be")
           || !fb_graph_is_modified (graph));
  }
  g_assert_cmpint (waitpid (child, &status, 0), ==, child);
  g_assert_no_errno (g_chmod (folder, 0755));
  g_assert_cmpint (status, ==, 0);
  after = fb_test_read (path);
  g_assert_cmpstr (after, ==, "old");
  listing = g_dir_open (folder, 0, NULL);
  g_assert_cmpstr (g_dir_read_name (listing), ==, "g.fuse.json");
  g_assert_null (g_dir_read_name (listing));
}

/* Writes fail part of the way through, as on a full disk. */
static void
limit_file_size (void)
{
  signal (SIGXFSZ, SIG_IGN);
  g_assert_no_errno (setrlimit (RLIMIT_FSIZE, &(struct rlimit){ 64, 64 }));
}

static void
protect (int folder_mode, int file_mode)
{
  g_assert_no_errno (g_chmod ("g.fuse.json", file_mode));
  g_assert_no_errno (g_chmod (".", folder_mode));
  if (getuid () == 0) /* whom permissions do not bind */
    g_assert_no_errno (setuid (NOBODY));
}

static void
protect_folder (void)
{
  protect (0555, 0666);
}

static void
protect_file (void)
{
  protect (0777, 0444);
}

static void
test_failed_saves (void)
{
  assert_save_fails (limit_file_size, "File too large");
  assert_save_fails (protect_folder, "Permission denied");
  assert_save_fails (protect_file, "Permission denied");
}

void
add_file_tests (void)
{
  g_test_add_func ("/file/stable", test_saving_is_stable);
  g_test_add_func ("/file/errors-are-kept", test_errors_are_kept);
  g_test_add_func ("/file/no-graph", test_no_graph);
  g_test_add_func ("/file/fills-follow-a-save", test_file_fills_follow_a_save);
  g_test_add_func ("/file/failed-saves", test_failed_saves);
}
