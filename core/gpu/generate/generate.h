#pragma once

#include "gpu/runtime/candidate.h"

/* An FbProvider of kernels written for the group's very shapes, for any group that
 * plan/index/section.h can cover. */
void fb_propose_generated (FbGpu *gpu, const FbProgram *program, GPtrArray *candidates);
