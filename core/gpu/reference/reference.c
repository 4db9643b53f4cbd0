#include "gpu/reference/reference.h"

#include "plan/arena.h"
#include "plan/composites.h"

/* Where the values of a program lie in one block. Inputs lie elsewhere, and so do results unless
 * they are wanted with bounds. */
typedef struct {
  FbPlainTensor *tensors; /* with offsets for addresses, plus 1 so that 0 means none */
  gint64 scratch, size;
} Layout;

static void
layout_clear (Layout *layout)
{
  g_clear_pointer (&layout->tensors, g_free);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Layout, layout_clear)

static gboolean
is_exact (const Layout *layout, const FbPrim *prim)
{
  for (int slot = 0; slot < prim->n_operands; slot++)
    if (prim->operands[slot] && layout->tensors[prim->operands[slot]->id].bound)
      return FALSE;
  return prim->compute == FB_I64 || prim->kind == FB_PRIM_CONSTANT;
}

/* Candidates keep a value wide unless it feeds the tensor cores or goes through memory. */
static FbRounding
rounding (const FbValue *value)
{
  if (value->rounded)
    return FB_ROUND_ALWAYS;
  FB_EACH (FbPrim, user, value->users)
    if (fb_prim_is_product (user) || fb_prim_has_window (user)
        || fb_prim_traits (user->kind)->family == FB_FAMILY_OWN || value->is_result)
      return value->type.dtype == value->prim->compute ? FB_ROUND_NEVER : FB_ROUND_MAYBE;
  return FB_ROUND_NEVER;
}

static gint64
cells (const FbValue *value)
{
  return fb_type_reach (&value->type);
}

static void
place (Layout *layout, FbArena *arena, const FbValue *value, gboolean with_bounds)
{
  FbPlainTensor *t = &layout->tensors[value->id];
  gint64 count = cells (value);

  *t = fb_plain_tensor (&value->type, 0);
  t->dtype = (int)(value->rounded ? value->type.dtype : value->prim->compute);
  t->rounding = rounding (value);
  t->data = (void *)(1 + fb_arena_take (arena, fb_dtype_bytes (t->dtype, count)));
  if (with_bounds && (!is_exact (layout, value->prim) || t->rounding == FB_ROUND_MAYBE))
    t->bound = (float *)(1 + fb_arena_take (arena, count * 4));
}

static void
release (Layout *layout, FbArena *arena, const FbValue *value)
{
  const FbPlainTensor *t = &layout->tensors[value->id];
  gint64 count = cells (value);

  if (t->data)
    fb_arena_release (arena, (gint64)t->data - 1, fb_dtype_bytes (t->dtype, count));
  if (t->bound)
    fb_arena_release (arena, (gint64)t->bound - 1, count * 4);
}

static Layout
lay_out (const FbProgram *program, gboolean with_bounds)
{
  Layout layout = { g_new0 (FbPlainTensor, program->values->len) };
  g_autoptr (FbArena) arena = fb_arena_new ();
  g_autofree guint *reads = g_new0 (guint, program->values->len);

  /* A slab's values list the users that they have in the whole program. */
  FB_EACH (FbPrim, prim, program->prims)
    for (int slot = 0; slot < prim->n_operands; slot++)
      if (prim->operands[slot])
        reads[prim->operands[slot]->id]++;
  FB_EACH (FbPrim, prim, program->prims) {
    if (fb_reference_scratch (prim))
      layout.scratch = fb_arena_take (arena, fb_reference_scratch (prim));
    for (int slot = 0; prim->kind != FB_PRIM_INPUT && slot < prim->n_outputs; slot++)
      if (prim->outputs[slot] && (with_bounds || !prim->outputs[slot]->is_result))
        place (&layout, arena, prim->outputs[slot], with_bounds);
    for (int slot = 0; slot < prim->n_operands; slot++) {
      const FbValue *x = prim->operands[slot];

      if (x && --reads[x->id] == 0 && !x->is_result)
        release (&layout, arena, x);
    }
  }
  layout.size = fb_arena_size (arena);
  return layout;
}

/* Returns the tensors of all values. @launch->results is NULL if the layout has bounds. */
static FbPlainTensor *
run (FbGpu *gpu, const FbProgram *program, const Layout *layout, const FbLaunch *launch,
     GError **error)
{
  g_autofree FbPlainTensor *tensors =
    g_memdup2 (layout->tensors, program->values->len * sizeof *tensors);
  FbReferenceRun context = { gpu, program, launch->stream, tensors,
                             launch->workspace + layout->scratch };

  for (guint i = 0; i < program->values->len; i++) {
    tensors[i].data = (void *)(launch->workspace + (CUdeviceptr)tensors[i].data - 1);
    if (tensors[i].bound)
      tensors[i].bound = (float *)(launch->workspace + (CUdeviceptr)tensors[i].bound - 1);
  }
  for (guint i = 0; i < program->inputs->len; i++) {
    const FbValue *input = program->inputs->pdata[i];

    tensors[input->id] = fb_plain_tensor (&input->type, launch->inputs[i]);
  }
  for (guint i = 0; launch->results && i < program->results->len; i++) {
    const FbValue *result = fb_program_result (program, i);

    tensors[result->id] = fb_plain_tensor (&result->type, launch->results[i]);
  }
  FB_EACH (FbPrim, prim, program->prims)
    if (prim->kind != FB_PRIM_INPUT && !fb_reference_launch (&context, prim, error))
      return NULL;
  return g_steal_pointer (&tensors);
}

gint64
fb_reference_size (const FbProgram *program)
{
  g_auto (Layout) layout = lay_out (program, TRUE);

  return layout.size;
}

FbPlainTensor *
fb_reference_evaluate (FbGpu *gpu, const FbProgram *program, const CUdeviceptr *inputs,
                       GBytes **memory, GError **error)
{
  FB_GPU_LOCK (gpu);
  g_auto (Layout) layout = lay_out (program, TRUE);

  *memory = fb_gpu_alloc (gpu, layout.size, error);
  return *memory ? run (gpu, program, &layout,
                        &(FbLaunch){ inputs, NULL, fb_address (*memory), gpu->stream }, error)
                 : NULL;
}

typedef struct {
  FbCandidate candidate;
  FbProgram *spelt;
  Layout layout;
} Reference;

static gboolean
reference_build (FbCandidate *self, GError **error)
{
  FB_EACH (FbPrim, prim, ((Reference *)self)->spelt->prims)
    if (prim->kind != FB_PRIM_INPUT
        && !fb_plain_preload (self->gpu, fb_reference_file (self->gpu, prim), prim->compute, error))
      return FALSE;
  return TRUE;
}

static gboolean
reference_launch (FbCandidate *self, const FbLaunch *launch, GError **error)
{
  g_autofree FbPlainTensor *tensors =
    run (self->gpu, ((Reference *)self)->spelt, &((Reference *)self)->layout, launch, error);

  return tensors != NULL;
}

static void
reference_finalize (FbCandidate *self)
{
  layout_clear (&((Reference *)self)->layout);
  fb_program_free (((Reference *)self)->spelt);
}

void
fb_propose_reference (FbGpu *gpu, const FbProgram *program, GPtrArray *candidates)
{
  static const FbCandidateClass klass = {
    .by = "kernel",
    .build = reference_build,
    .launch = reference_launch,
    .finalize = reference_finalize,
  };
  Reference *self =
    fb_candidate_add (candidates, &klass, sizeof *self, gpu, program, FB_REFERENCE_ID);

  self->spelt = fb_spell_composites (program, NULL, NULL);
  self->layout = lay_out (self->spelt, FALSE);
  self->candidate.workspace = self->layout.size;
}
