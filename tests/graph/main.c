#include "helpers.h"

void
assert_type (FbGraph *graph, const char *source, const char *expected)
{
  g_autoptr (GError) error = NULL;
  int slot = 0;
  FbNode *node = fb_graph_find_port (graph, source, &slot, &error);
  FbPlace place;
  const FbType *type =
    node && fb_graph_locate (graph, source, &place, NULL) ? fb_place_get_type (&place, slot) : NULL;
  g_autofree char *found = type ? fb_type_format (type) : NULL;

  g_assert_no_error (error);
  g_assert_cmpstr (found, ==, expected);
}

void
assert_saved (FbGraph *graph, const char *part)
{
  g_autofree char *text = fb_graph_serialize (graph);
  g_autofree char *wanted = g_strdelimit (g_strdup (part), "'", '"');

  fb_assert_contains (text, wanted);
}

void
assert_error (FbGraph *graph, const char *part)
{
  g_autoptr (GError) error = NULL;

  fb_graph_check (graph, &error);
  fb_assert_contains (error ? error->message : NULL, part);
}

int
main (int argc, char **argv)
{
  fb_test_init (&argc, &argv);
  add_file_tests ();
  add_infer_tests ();
  add_edit_tests ();
  add_random_edit_tests ();
  add_block_tests ();
  add_block_edit_tests ();
  add_block_limit_tests ();
  add_library_tests ();
  add_update_tests ();
  return g_test_run ();
}
