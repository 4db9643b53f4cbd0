/* Each example is in the gallery, has no problem, and gives finite numbers that pass --verify. */
#include "cpu/compare.h"
#include "cpu/cpu.h"
#include "graph/expand.h"
#include "support/support.h"
#include "tests.h"

static void
test_example (gconstpointer name)
{
  g_autofree char *relative = g_build_filename ("data/examples", name, NULL),
                  *path = fb_test_source (relative);
  g_autofree char *resource = g_strconcat ("/org/fuseboard/examples/", name, NULL);
  g_autoptr (FbGraph) graph = fb_graph_load (path, NULL);
  g_autoptr (GPtrArray) diagnostics = fb_graph_list_diagnostics (graph);
  g_autofree char *text = fb_test_read (path), *saved = fb_graph_serialize (graph);

  g_assert_true (g_resources_get_info (resource, 0, NULL, NULL, NULL));
  g_assert_cmpuint (diagnostics->len, ==, 0);
  g_assert_cmpstr (saved, ==, text);
  g_assert_nonnull (fb_json_get_string (fb_graph_get_header (graph), "title", NULL));
  g_assert_nonnull (fb_json_get_string (fb_graph_get_header (graph), "note", NULL));

  g_autoptr (FbProgram) program = fb_graph_expand (graph, NULL);
  g_autoptr (GPtrArray) found = fb_cpu_run (program, FB_CPU_AS_TYPED, NULL, NULL);
  g_autoptr (GPtrArray) expected = fb_cpu_run (program, FB_CPU_WIDE, NULL, NULL);
  for (guint i = 0; i < found->len; i++) {
    double tolerance = fb_tolerance (program, fb_program_result (program, i), FALSE);
    FbStats stats;

    fb_tensor_stats (found->pdata[i], &stats);
    g_assert_cmpint (stats.nan + stats.inf, ==, 0);
    g_assert_cmpfloat (stats.max, >, 0);
    g_assert_true (fb_compare (found->pdata[i], expected->pdata[i], tolerance).ok);
  }
}

void
add_example_tests (void)
{
  g_autofree char *examples = fb_test_source ("data/examples");
  g_autoptr (GDir) folder = g_dir_open (examples, 0, NULL);

  for (const char *name; (name = g_dir_read_name (folder));)
    if (g_str_has_suffix (name, ".fuse.json")) {
      g_autofree char *path = g_strconcat ("/ops/examples/", name, NULL);

      g_test_add_data_func_full (path, g_strdup (name), test_example, g_free);
    }
}
