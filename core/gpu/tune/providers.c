#include "gpu/tune/providers.h"

#include "gpu/attention/attention.h"
#include "gpu/generate/generate.h"
#include "gpu/indexing/indexing.h"
#include "gpu/products/products.h"
#include "gpu/reference/reference.h"
#include "gpu/routing/routing.h"

void
fb_propose_kernels (FbGpu *gpu, const FbProgram *program, GPtrArray *candidates)
{
  fb_propose_products (gpu, program, candidates);
  fb_propose_attention (gpu, program, candidates);
  fb_propose_indexing (gpu, program, candidates);
  fb_propose_routing (gpu, program, candidates);
  fb_propose_generated (gpu, program, candidates);
  fb_propose_reference (gpu, program, candidates);
}
