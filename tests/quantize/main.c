#include "support/support.h"
#include "tests.h"

int
main (int argc, char **argv)
{
  fb_test_init (&argc, &argv);
  add_rewrite_tests ();
  add_picker_tests ();
  add_command_tests ();
  return g_test_run ();
}
