/* For people, the passes of a repeat stand as one, with * for their number. */
#pragma once

#include <glib.h>

/* @text with * for each number that is a step of a path or of a dotted name, and not its last.
 * So layers that are separate instances, such as "layers.3", fold as passes do. */
char *fb_fold_path (const char *text);
