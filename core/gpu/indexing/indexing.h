/* The kernels of sorting, running sums, scatters and bitcasts. */
#pragma once

#include "gpu/runtime/candidate.h"

void fb_propose_indexing (FbGpu *gpu, const FbProgram *program, GPtrArray *candidates);
