/* With --gpu it runs the tests that take a device, and those that need a GPU, on the first GPU. */
#include "support.h"

void add_run_device_tests (const char *device);
void add_handle_device_tests (const char *device);
void add_block_device_tests (const char *device);
void add_block_tests (void);
void add_analysis_tests (const char *device);
void add_gradient_tests (const char *device);
void add_gpu_tests (void);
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
  gboolean on_gpu = g_strv_contains ((const char *const *)argv, "--gpu");

  add_run_device_tests (on_gpu ? "cuda" : "cpu");
  add_handle_device_tests (on_gpu ? "cuda" : "cpu");
  add_block_device_tests (on_gpu ? "cuda" : "cpu");
  add_analysis_tests (on_gpu ? "cuda" : "cpu");
  add_gradient_tests (on_gpu ? "cuda" : "cpu");
  if (on_gpu) {
    add_gpu_tests ();
    return g_test_run ();
  }
  add_block_tests ();
  add_run_tests ();
  add_handle_tests ();
  add_fault_tests ();
  add_via_tests ();
  add_sweep_tests ();
  add_search_tests ();
  return g_test_run ();
}
