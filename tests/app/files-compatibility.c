/* version-1/ holds graph files and reports as the first release wrote them. Add to them, and never
 * change one: later builds must save those graphs unchanged, and give reports that contain those.
 */
#include "files.h"

#include <math.h>

static void
assert_contained (const char *where, JsonNode *old, JsonNode *new, gboolean exact)
{
  /* These depend on the machine, or are words for people. They need only be there. */
  static const char *const variable[] = { "device", "devices", "libraries", "time_us",
                                          "key",    "message", "fix",       "label",
                                          "host",   "groups",  "error",     NULL };
  g_autofree char *was = fb_json_excerpt (old), *is = new ? fb_json_excerpt (new) : NULL;
  double number = fb_json_as_real (old, 0);
  guint index = 0;
  gboolean kept;

  if (!new)
    kept = FALSE;
  else if (fb_json_is_number (old))
    kept = fb_json_is_number (new)
           && (!exact || fabs (fb_json_as_real (new, 0) - number) <= 1e-3 * fabs (number) + 1e-6);
  else
    kept = json_node_get_value_type (old) == json_node_get_value_type (new)
           && (!exact || !JSON_NODE_HOLDS_VALUE (old) || json_node_equal (old, new));
  if (!kept) {
    g_test_fail_printf ("%s was %s, and is %s", where, was, is ? is : "gone");
    return;
  }

  FB_JSON_EACH_MEMBER (key, value, fb_json_as_object (old)) {
    g_autofree char *inner = g_strconcat (where, ".", key, NULL);

    assert_contained (inner, value, fb_json_get (fb_json_as_object (new), key),
                      exact && !g_strv_contains (variable, key));
  }
  FB_JSON_EACH (entry, fb_json_as_array (old))
    assert_contained (where, entry, fb_json_at (fb_json_as_array (new), index++), exact);
}

static void
test_report (gconstpointer path)
{
  g_autoptr (JsonObject) fixture = fb_json_load (path, NULL);
  g_autoptr (GPtrArray) argv = g_ptr_array_new_null_terminated (8, g_free, TRUE);
  g_autofree char *graphs = fb_test_source ("tests/app/version-1/graphs");

  g_ptr_array_add (argv, fb_test_built ("app/fuseboard"));
  FB_JSON_EACH (entry, fb_json_get_array (fixture, "arguments")) {
    const char *argument = fb_json_as_string (entry, "");

    g_ptr_array_add (argv, g_str_has_suffix (argument, ".fuse.json")
                             ? g_build_filename (graphs, argument, NULL)
                             : g_strdup (argument));
  }
  g_ptr_array_add (argv, g_strdup ("--json"));

  g_autoptr (FbTestRun) run = fb_test_spawn ((const char *const *)argv->pdata, NULL);
  g_autoptr (JsonNode) report = fb_json_parse (run->out, -1, NULL);
  g_assert_cmpint (run->status, ==, fb_json_get_int (fixture, "status", -1));
  assert_contained ("report", fb_json_get (fixture, "report"), report, TRUE);
}

static void
test_graph (gconstpointer path)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (FbGraph) graph = fb_graph_load (path, &error);

  g_assert_no_error (error);
  g_autofree char *stored = fb_test_read (path), *saved = fb_graph_serialize (graph);
  g_assert_cmpstr (saved, ==, stored);
}

static void
add_each (const char *kind, GTestDataFunc test)
{
  g_autofree char *root = fb_test_source ("tests/app/version-1");
  g_autofree char *folder = g_build_filename (root, kind, NULL);
  g_autoptr (GDir) listing = g_dir_open (folder, 0, NULL);

  g_assert_nonnull (listing);
  for (const char *name; (name = g_dir_read_name (listing));) {
    g_autofree char *test_path = g_strdup_printf ("/version-1/%s/%s", kind, name);

    g_test_add_data_func_full (test_path, g_build_filename (folder, name, NULL), test, g_free);
  }
}

void
add_compatibility_tests (void)
{
  add_each ("graphs", test_graph);
  add_each ("examples", test_graph);
  add_each ("reports", test_report);
}
