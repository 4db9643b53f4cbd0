#include "gpu/attention/attention.h"

#include "gpu/attention/kernel.h"

void
fb_propose_attention (FbGpu *gpu, const FbProgram *program, GPtrArray *candidates)
{
  FbAttentionProblem p;

  if (gpu->arch < 80 || !fb_attention_problem_init (&p, gpu, program))
    return;
  if (p.prim->kind == FB_PRIM_ATTENTION_BACKWARD) {
    fb_propose_attention_backward (&p, candidates);
    return;
  }

  /* Many small blocks hide the latency of a piece that is one tile better than a large one does. */
  gboolean is_small = p.rows <= 64 && p.shape.keys <= 64;
  if (!is_small)
    fb_propose_attention_wgmma (&p, candidates);
  fb_propose_attention_mma (&p, candidates);
}
