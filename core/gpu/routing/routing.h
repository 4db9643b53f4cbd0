/* Top-k routing for a mixture of experts, in one or two launches. */
#pragma once

#include "gpu/runtime/candidate.h"

/* An FbProvider. */
void fb_propose_routing (FbGpu *gpu, const FbProgram *program, GPtrArray *candidates);
