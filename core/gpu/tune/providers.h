#pragma once

#include "gpu/runtime/candidate.h"

/* Our own kernels and cuBLASLt, then the reference kernels, which can run anything. */
void fb_propose_kernels (FbGpu *gpu, const FbProgram *program, GPtrArray *candidates);
