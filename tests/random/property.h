/* Holds a property against numbered random graphs. These variables choose them:
 *   FUSEBOARD_TEST_GRAPHS  how many
 *   FUSEBOARD_TEST_FIRST   the number, which is also the seed, of the first (0)
 *   FUSEBOARD_TEST_SHARD   I/N: every Nth of them, from the Ith on */
#pragma once

#include "oracle.h"

/* NULL if the property holds, else what is wrong. */
typedef char *(*FbProperty) (const FbOracle *oracle, gpointer data);

/* The graph file with that number, and its oracle. */
JsonObject *fb_random_case (guint number, FbOracle **oracle);
/* Fails the test for each graph that breaks @property, and prints it. The first two are shrunk, for
 * which *@shrinking, unless NULL, is TRUE. */
void fb_for_all_graphs (guint usual_count, FbProperty property, gpointer data, gboolean *shrinking);
/* A part of @file, as small as could be found, that breaks @property too. */
JsonObject *fb_shrink (JsonObject *file, FbProperty property, gpointer data);
