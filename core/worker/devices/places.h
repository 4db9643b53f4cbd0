/* Where the program's own parts lie, installed or in a build folder, wherever that was copied. */
#pragma once

#include <glib.h>

/* The build folder that the running program lies in, or NULL if it is installed. */
char *fb_place_build (void);
/* These are NULL if there is no such file. FUSEBOARD_WORKER overrides the first. */
char *fb_place_worker (void);
char *fb_place_own_worker (void);
char *fb_place_gpu_module (void);
/* The stand-in for the driver that no-driver.sh makes. */
char *fb_place_no_driver (void);

/* The folder, which need not exist, where `pip install --target` can put NVIDIA's libraries for us
 * without disturbing any Python environment. */
char *fb_place_own_libraries (void);
