#include "gpu/routing/routing.h"

#include "gpu/runtime/compiler.h"
#include "gpu/runtime/launch.h"

/* As in routing.cu. */
#define TOKENS_PER_BLOCK 32
#define THREADS 1024
#define N_OUTPUTS 5
/* A lane keeps its share of a token's scores in registers, and one of its choices. */
#define MAX_EXPERTS 1024
#define MAX_TOP_K 32
#define MAX_TOKENS (1 << 18)

typedef struct {
  FbCandidate candidate;
  const FbPrim *prim;
  CUmodule module;
  CUfunction choose, list;
} Routing;

static const FbType *
scores_of (const FbPrim *prim)
{
  return &prim->operands[0]->type;
}

static gint64
count_blocks (const FbPrim *prim)
{
  return fb_ceil_div (scores_of (prim)->shape[0], TOKENS_PER_BLOCK);
}

static char *
routing_source (FbCandidate *candidate)
{
  const FbPrim *prim = ((Routing *)candidate)->prim;
  const FbType *scores = scores_of (prim);

  return g_strdup_printf (
    "#include \"gpu/generate/common.cuh\"\n"
    "constexpr FbDtype SCORES = (FbDtype)%d, TOP_SCORES = (FbDtype)%d;\n"
    "constexpr int TOKENS = %d, EXPERTS = %d, TOP_K = %d;\n"
    "constexpr i64 TOKEN_STRIDE = %" G_GINT64_FORMAT ", EXPERT_STRIDE = %" G_GINT64_FORMAT ";\n"
    "#include \"gpu/routing/routing.cu\"\n",
    scores->dtype, prim->outputs[3] ? prim->outputs[3]->type.dtype : FB_F32, (int)scores->shape[0],
    (int)scores->shape[1], (int)prim->params.grouped.top_k, scores->strides[0], scores->strides[1]);
}

static gboolean
routing_build (FbCandidate *candidate, GError **error)
{
  Routing *self = (Routing *)candidate;
  g_autofree char *source = routing_source (candidate);

  self->choose = fb_gpu_kernel (candidate->gpu, source, "choose", &self->module, error);
  self->list =
    self->choose ? fb_gpu_kernel (candidate->gpu, source, "list", &self->module, error) : NULL;
  return self->list != NULL;
}

static gboolean
routing_launch (FbCandidate *candidate, const FbLaunch *launch, GError **error)
{
  const Routing *self = (Routing *)candidate;
  const FbPrim *prim = self->prim;
  CUdeviceptr scores = launch->inputs[0], outputs[N_OUTPUTS] = { 0 }, workspace = launch->workspace;
  void *arguments[] = { &scores, outputs, &workspace };
  FbGrid choosing = { { count_blocks (prim) }, THREADS, .overlaps = TRUE },
         listing = { { scores_of (prim)->shape[1] }, THREADS, .overlaps = TRUE };

  for (guint i = 0; i < candidate->program->results->len; i++)
    for (int slot = 0; slot < prim->n_outputs; slot++)
      if (prim->outputs[slot] == fb_program_result (candidate->program, i))
        outputs[slot] = launch->results[i];
  return fb_launch_grid (candidate->gpu, self->choose, &choosing, launch->stream, arguments, error)
         && (count_blocks (prim) == 1
             || fb_launch_grid (candidate->gpu, self->list, &listing, launch->stream, arguments,
                                error));
}

static void
routing_unbuild (FbCandidate *candidate)
{
  g_clear_pointer (&((Routing *)candidate)->module, fb_module_free);
}

static const FbCandidateClass routing_class = {
  .by = "kernel",
  .build = routing_build,
  .launch = routing_launch,
  .unbuild = routing_unbuild,
  .source = routing_source,
};

static gboolean
is_served (const FbProgram *program, const FbPrim *prim)
{
  if (program->prims->len != 2 || program->inputs->len != 1 || prim->kind != FB_PRIM_ROUTING
      || prim->compute != FB_F32 || prim->n_outputs > N_OUTPUTS
      || scores_of (prim)->shape[0] > MAX_TOKENS || scores_of (prim)->shape[1] > MAX_EXPERTS
      || prim->params.grouped.top_k > MAX_TOP_K)
    return FALSE;
  for (int slot = 0; slot < prim->n_outputs; slot++) {
    const FbValue *output = prim->outputs[slot];

    if (output
        && (!fb_type_has_layout (&output->type, FB_ROW_MAJOR)
            || (slot != 3 && output->type.dtype != FB_I32)))
      return FALSE;
  }
  return TRUE;
}

void
fb_propose_routing (FbGpu *gpu, const FbProgram *program, GPtrArray *candidates)
{
  const FbPrim *prim = program->prims->pdata[program->prims->len - 1];
  Routing *self;

  if (!is_served (program, prim))
    return;
  self = fb_candidate_add (candidates, &routing_class, sizeof *self, gpu, program, "routing");
  self->prim = prim;
  /* The members of each expert, and the choices of each token. */
  self->candidate.workspace = 4
                              * (count_blocks (prim) * scores_of (prim)->shape[1]
                                 + scores_of (prim)->shape[0] * prim->params.grouped.top_k);
}
