#include "support/support.h"
#include "tensor/tests.h"

int
main (int argc, char **argv)
{
  fb_test_init (&argc, &argv);
  add_scalar_tests ();
  add_type_tests ();
  add_fill_tests ();
  add_summary_tests ();
  add_file_tests ();
  add_input_tests ();
  add_packed_tests ();
  return g_test_run ();
}
