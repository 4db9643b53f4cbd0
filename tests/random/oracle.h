/* What a random graph should give, and how far from that a right back end may be.
 *
 * The graph runs in f64, and then several times more with noise on every value that is not exact,
 * as large as the roundings that the format allows there. An element's bound is a few times the
 * spread of those runs. */
#pragma once

#include "graph/graph.h"
#include "ir/program.h"

typedef struct {
  char *text; /* of the graph file */
  FbProgram *program;
  GPtrArray *expected; /* of FbTensor, by result */
  GPtrArray *bounds;   /* of arrays of double, by result and row-major position */
} FbOracle;

/* NULL if the graph is not valid, or if its results say too little: they overflow, are mostly NaN,
 * or drown in their roundings. */
FbOracle *fb_oracle_new (JsonObject *file);
void fb_oracle_free (FbOracle *oracle);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbOracle, fb_oracle_free)

/* NULL if @found, host tensors, are right; else what is wrong. */
char *fb_oracle_judge (const FbOracle *oracle, GPtrArray *found);
