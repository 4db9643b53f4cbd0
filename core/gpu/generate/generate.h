#pragma once

#include "gpu/runtime/candidate.h"

/* An FbProvider of kernels written for the group's very shapes, for any group without a product or
 * a routing. */
void fb_propose_generated (FbGpu *gpu, const FbProgram *program, GPtrArray *candidates);
