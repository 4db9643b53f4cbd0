#include "cases.h"
#include "tests.h"

int
main (int argc, char **argv)
{
  fb_test_init (&argc, &argv);

  g_autoptr (JsonObject) table = fb_cases_load ();
  add_value_tests (fb_json_get_array (table, "cases"));
  return g_test_run ();
}
