#include "support/support.h"
#include "tests.h"

int
main (int argc, char **argv)
{
  fb_test_init (&argc, &argv);
  fb_add_import_tests ();
  fb_add_import_rule_tests ();
  fb_add_import_log_tests ();
  fb_add_export_tests ();
  return g_test_run ();
}
