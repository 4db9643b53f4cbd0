/* The parts of the GPU back end that work without a GPU. */
#include "graphs.h"

int
main (int argc, char **argv)
{
  fb_test_init (&argc, &argv);
  fb_add_builder_tests ();
  fb_add_cache_tests ();
  fb_add_compile_tests ();
  fb_add_lock_tests ();
  fb_add_lowering_tests ();
  fb_add_cut_tests ();
  fb_add_profile_tests ();
  return g_test_run ();
}
