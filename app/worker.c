#include "worker/devices/device.h"
#include "worker/devices/probe.h"
#include "worker/server/server.h"

#include <malloc.h>
#include <sys/resource.h>

int
main (int argc, char **argv)
{
  if (argc == 2 && g_str_equal (argv[1], "--version")) {
    g_print (FB_GREETING FB_PROTOCOL "\n");
    return 0;
  }
  if (argc == 3 && g_str_equal (argv[1], FB_PROBE_OPTION))
    return fb_library_probe_main (argv[2]);
  if (argc > 1) {
    g_printerr ("fuseboard-worker runs graphs for fuseboard and its editor, which start it.\n"
                "To run a graph: fuseboard run GRAPH [--via 'ssh HOST']\n");
    return g_str_equal (argv[1], "--help") ? 0 : 2;
  }

  /* Each of malloc's arenas takes 64 MiB of address space, which tensors need more. */
  struct rlimit space;
  if (getrlimit (RLIMIT_AS, &space) == 0 && space.rlim_cur != RLIM_INFINITY)
    mallopt (M_ARENA_MAX, 1);
  return fb_server_main (fb_device_open);
}
