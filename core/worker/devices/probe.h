/* Learns what a copy of one of NVIDIA's libraries is. A library that was loaded stays, keeps every
 * other copy out, and may abort, so a copy is first loaded in a process of its own.
 *
 * The facts are "path", as the loader resolved it, and "version"; for cuDNN also "number" (91900
 * for 9.19.0) and "cuda", the major release that it was built for; for NVRTC also "archs", the
 * compute capabilities that it compiles for (90 for 9.0). If it does not load there is "why" alone.
 */
#pragma once

#include <json-glib/json-glib.h>

#define FB_PROBE_OPTION "--probe"

/* Starts `fuseboard-worker --probe PATH`. */
JsonObject *fb_library_probe (const char *path);
/* What that program does. Gives its exit code. */
int fb_library_probe_main (const char *path);
/* The facts of a library that this process has opened. */
JsonObject *fb_library_describe (void *library);
