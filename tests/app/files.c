/* What the command line makes of files and arguments, good and bad. */
#include "files.h"

void
assert_refusal (const FbTestRun *run, int status, const char *part)
{
  JsonArray *diagnostics = fb_json_get_array (run->report, "diagnostics");

  fb_assert_contains (
    fb_json_get_string (fb_json_as_object (fb_json_at (diagnostics, 0)), "message", run->err),
    part);
  g_assert_false (fb_json_get_bool (run->report, "ok", TRUE));
  g_assert_cmpint (run->status, ==, status);
}

int
main (int argc, char **argv)
{
  fb_test_init (&argc, &argv);
  add_check_tests ();
  add_ordinary_file_tests ();
  add_number_tests ();
  add_limit_tests ();
  add_compatibility_tests ();
  return g_test_run ();
}
