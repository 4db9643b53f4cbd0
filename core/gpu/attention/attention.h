#pragma once

#include "gpu/runtime/candidate.h"

/* An FbProvider of fused kernels, for a group that is one attention primitive. */
void fb_propose_attention (FbGpu *gpu, const FbProgram *program, GPtrArray *candidates);
