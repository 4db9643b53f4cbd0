#include "cases.h"
#include "tests.h"

int
main (int argc, char **argv)
{
  fb_test_init (&argc, &argv);

  g_autoptr (JsonObject) table = fb_cases_load ();
  add_value_tests (fb_json_get_array (table, "cases"));
  add_gradient_tests (fb_json_get_array (table, "cases"));
  add_declaration_tests ();
  add_type_tests ();
  add_error_tests ();
  add_example_tests ();
  return g_test_run ();
}
