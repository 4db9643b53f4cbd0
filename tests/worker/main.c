#include "support.h"

void add_run_tests (void);
void add_handle_tests (void);
void add_fault_tests (void);
void add_via_tests (void);
void add_sweep_tests (void);
void add_search_tests (void);

int
main (int argc, char **argv)
{
  fb_test_init (&argc, &argv);
  add_run_tests ();
  add_handle_tests ();
  add_fault_tests ();
  add_via_tests ();
  add_sweep_tests ();
  add_search_tests ();
  return g_test_run ();
}
