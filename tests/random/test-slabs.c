/* The reference in slabs, on random graphs. */
#include "graphs.h"
#include "property.h"

static char *
judges_alike (const FbOracle *oracle, gpointer data)
{
  fb_test_check_slabs (oracle->program);
  return NULL;
}

static void
test_slabs (void)
{
  if (fb_test_gpu (TRUE))
    fb_for_all_graphs (200, judges_alike, NULL, NULL);
}

int
main (int argc, char **argv)
{
  fb_test_init (&argc, &argv);
  g_test_set_nonfatal_assertions ();
  g_test_add_func ("/random/slabs", test_slabs);
  return g_test_run ();
}
