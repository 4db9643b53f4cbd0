/* The arguments of plain-order.cu. */
#include "gpu/reference/reference.h"

typedef struct {
  const FbReferenceRun *run;
  const FbPrim *prim;
  FbPlainArgs args;
} Call;

/* @t with @axis behind the others. */
static FbPlainTensor
along (FbPlainTensor t, int axis)
{
  FbPlainTensor moved = t;

  for (int i = axis; i < t.rank; i++) {
    int old = i + 1 < t.rank ? i + 1 : axis;

    moved.shape[i] = t.shape[old];
    moved.strides[i] = t.strides[old];
  }
  return moved;
}

static Call
call_along (const FbReferenceRun *run, const FbPrim *prim, int axis)
{
  const FbType *x = &prim->operands[0]->type;
  Call c = { run, prim, { .count = fb_type_count (x) / x->shape[axis], .length = x->shape[axis] } };

  for (int slot = 0; slot < prim->n_operands; slot++)
    c.args.in[slot] = along (run->tensors[prim->operands[slot]->id], axis);
  for (int slot = 0; slot < prim->n_outputs; slot++)
    if (prim->outputs[slot])
      c.args.out[slot] = along (run->tensors[prim->outputs[slot]->id], axis);
  c.args.in[4].data = (void *)run->scratch;
  return c;
}

static gboolean
launch (Call *c, const char *name, gint64 blocks, int threads, GError **error)
{
  CUfunction kernel = fb_plain_kernel (c->run->gpu, FB_PLAIN_ORDER, c->prim->compute, name, error);

  return kernel
         && FB_CUDA (cuLaunchKernel (kernel, blocks, 1, 1, threads, 1, 1, 0, c->run->stream,
                                     (void *[]){ &c->args }, NULL),
                     error);
}

static gboolean
launch_cells (Call *c, const char *name, gint64 count, GError **error)
{
  return launch (c, name, fb_plain_blocks (c->run->gpu, count), 256, error);
}

gint64
fb_reference_scratch (const FbPrim *prim)
{
  if (fb_prim_traits (prim->kind)->family != FB_FAMILY_OWN)
    return 0;

  gint64 cells = fb_type_count (&prim->operands[0]->type);
  if (prim->kind == FB_PRIM_ROUTING)
    return prim->operands[0]->type.shape[0] * prim->params.grouped.top_k * 4;
  if (prim->kind == FB_PRIM_SCATTER)
    return cells * (prim->params.adds ? 16 : 8);
  return prim->kind == FB_PRIM_SORT ? cells * 8 : 0;
}

gboolean
fb_reference_sort (const FbReferenceRun *run, const FbPrim *prim, GError **error)
{
  Call c = call_along (run, prim, prim->params.axis);

  c.args.mode = prim->params.descending;
  for (c.args.extent = 1; c.args.extent < MAX (c.args.length, 2); c.args.extent *= 2) {
    if (!launch_cells (&c, "merge", c.args.count * c.args.length, error))
      return FALSE;
    c.args.variant = !c.args.variant;
  }
  c.args.extent = fb_prim_output (prim)->type.shape[prim->params.axis];
  return launch_cells (&c, "take_sorted", c.args.count * c.args.extent, error);
}

gboolean
fb_reference_scan (const FbReferenceRun *run, const FbPrim *prim, GError **error)
{
  Call c = call_along (run, prim, prim->params.axis);

  return launch (&c, "scan", MIN (c.args.count, 1 << 20),
                 (int)CLAMP (fb_round_up (c.args.length / 16, 32), 32, 256), error);
}

gboolean
fb_reference_scatter (const FbReferenceRun *run, const FbPrim *prim, GError **error)
{
  Call c = call_along (run, prim, prim->params.axis);
  FbPlainTensor *indices = &c.args.in[1], *updates = &c.args.in[2], *cells = &c.args.in[3];
  FbType x = fb_type (FB_I64, c.args.in[0].rank, c.args.in[0].shape);

  *cells = *updates;
  for (int axis = 0; axis < x.rank; axis++) {
    cells->strides[axis] = x.strides[axis];
    indices->strides[axis] *= indices->shape[axis] > 1;
    indices->shape[axis] = updates->shape[axis];
  }
  c.args.mode = prim->params.adds;
  c.args.extent = c.args.length;
  c.args.length = updates->shape[x.rank - 1];
  c.args.count = fb_type_count (&prim->operands[2]->type) / c.args.length;
  if (!FB_CUDA (cuMemsetD8Async (run->scratch, 0, fb_reference_scratch (prim), run->stream), error)
      || !launch_cells (&c, "note_updates", c.args.count * c.args.length, error))
    return FALSE;
  c.args.count = fb_type_count (&x);
  return launch_cells (&c, "apply_updates", c.args.count, error);
}

gboolean
fb_reference_bitcast (const FbReferenceRun *run, const FbPrim *prim, GError **error)
{
  const FbType *x = &prim->operands[0]->type;
  Call c = call_along (run, prim, x->rank - 1);
  FbDtype dtype = prim->outputs[0]->type.dtype;

  /* A thread moves @mode bits, of which a cell of x has @length, and one of the result @extent. */
  c.args.mode = MIN (8, MIN (fb_dtype_bits (x->dtype), fb_dtype_bits (dtype)));
  c.args.length = fb_dtype_bits (x->dtype) / c.args.mode;
  c.args.extent = fb_dtype_bits (dtype) / c.args.mode;
  c.args.count = fb_type_count (x) * c.args.length;
  return launch_cells (&c, "bitcast", c.args.count, error);
}
