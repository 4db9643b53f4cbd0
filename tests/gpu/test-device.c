/* These need a GPU, and say that they were skipped without one. */
#include "graphs.h"

int
main (int argc, char **argv)
{
  fb_test_init (&argc, &argv);
  g_test_set_nonfatal_assertions ();
  fb_add_tensor_tests ();
  fb_add_peaks_tests ();
  fb_add_ragged_tests ();
  fb_add_trial_tests ();
  fb_add_kernel_tests ();
  fb_add_findings_tests ();
  fb_add_live_tests ();
  fb_add_overflow_tests ();
  fb_add_memory_tests ();
  return g_test_run ();
}
