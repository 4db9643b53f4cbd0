/* Random valid graphs of 3 to 15 nodes.
 *
 * Back ends may keep intermediates wider, and round sums differently. So an op that jumps or has a
 * pole is given only values that are the same to the bit everywhere, which are here called exact.
 */
#pragma once

#include <json-glib/json-glib.h>

/* The contents of a graph file, in which the exact nodes have the note "exact". The graph's first
 * op goes through all of them as @number counts up. */
JsonObject *fb_random_graph (GRand *rand, guint number);
