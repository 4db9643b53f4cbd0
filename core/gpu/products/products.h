#pragma once

#include "gpu/runtime/candidate.h"

/* The provider for groups that start with a matmul, a grouped matmul or a convolution: our
 * tensor-core kernels, and cuBLASLt if it is loaded. A convolution with few input channels may have
 * max pooling behind its epilogue. */
void fb_propose_products (FbGpu *gpu, const FbProgram *program, GPtrArray *candidates);
