#include "gpu/cudnn/hazards.h"

#include "gpu/cudnn/branches.h"
#include "plan/attention-access.h"

/* Finalizing an operation graph takes about a millisecond for each way in which it can be part
 * done: 12 s for 14 parallel branches. */
#define MAX_PARTIAL_RUNS 400
/* cuDNN's pattern matcher takes about twice as long with each reader of a computed value beyond
 * the second: seconds for 20 readers. */
#define MAX_REUSES 12

static guint
count_reuses (const FbProgram *form)
{
  guint count = 0;

  FB_EACH (FbValue, value, form->values)
    if (!fb_prim_is_source (value->prim) && value->users->len > 2)
      count += value->users->len - 2;
  return count;
}

/* The tensor in memory that @x is read from, through its pages or offsets if it has any. */
static const FbValue *
in_memory (const FbValue *x)
{
  x = fb_prim_indirection (x->prim) ? x->prim->operands[0] : x;
  return x->prim->kind == FB_PRIM_INPUT ? x : NULL;
}

/* Whether the rows of @x along @axis are contiguous, and start and end at multiples of 16 bytes. */
static gboolean
has_aligned_rows (const FbValue *x, int axis_from_end)
{
  const FbType *type = &x->type;
  int along = type->rank - axis_from_end, size = fb_dtype_size (type->dtype);
  gint64 bytes = x->prim->alignment | type->shape[along] * size;

  for (int axis = 0; axis < type->rank; axis++)
    if (axis != along && type->shape[axis] > 1)
      bytes |= type->strides[axis] * size;
  return type->strides[along] == 1 && bytes % 16 == 0;
}

/* Only this pattern has five matmuls and scratch. cuDNN finds it at once, for all its branches. */
static gboolean
is_attention_backward (const FbProgram *form)
{
  gboolean has_scratch = FALSE;
  int n_matmuls = 0;

  FB_EACH (FbValue, value, form->values) {
    has_scratch |= value->is_scratch;
    n_matmuls += value->prim->kind == FB_PRIM_MATMUL;
  }
  return has_scratch && n_matmuls == 5;
}

const char *
fb_cudnn_hazard (const FbProgram *form)
{
  const FbPrim *first = NULL, *last = NULL;
  gboolean reads_reduction = FALSE;

  if (is_attention_backward (form))
    return NULL;
  if (form->prims->len - form->inputs->len > FB_MAX_OPERATIONS)
    return "an operation graph holds at most " G_STRINGIFY (FB_MAX_OPERATIONS) " operations";
  if (count_reuses (form) > MAX_REUSES)
    return "cuDNN is not asked, since its search for a pattern may not end when so many operations "
           "read the same computed values";
  if (fb_count_partial_runs (form, MAX_PARTIAL_RUNS) > MAX_PARTIAL_RUNS)
    return "cuDNN is not asked, since its search for a pattern takes twice as long with each of so "
           "many parallel branches";

  FB_EACH (FbPrim, prim, form->prims) {
    reads_reduction |= prim->kind == FB_PRIM_REDUCE && prim->outputs[0]->users->len;
    if (!fb_prim_multiplies (prim))
      continue;
    if (first && first->kind != prim->kind)
      return "cuDNN does not run products of different kinds in one graph";
    first = first ? first : prim;
    last = prim;
  }
  if (!reads_reduction)
    return NULL;
  if (first == last || first->kind != FB_PRIM_MATMUL)
    return "cuDNN can use a reduction's result only in attention; elsewhere it must end the graph";

  const FbValue *q = in_memory (first->operands[0]), *kt = in_memory (first->operands[1]),
                *v = in_memory (last->operands[1]);
  if (!q || !kt || !v)
    return "cuDNN's attention reads q, k and v from memory, so the same graph cannot compute them";
  if (!has_aligned_rows (q, 1) || !has_aligned_rows (kt, 2) || !has_aligned_rows (v, 1)
      || !has_aligned_rows (last->outputs[0], 1))
    return "cuDNN's attention needs each row of q, k, v and the result contiguous, with a start "
           "and a length "
           "that are multiples of 16 bytes";
  return NULL;
}
