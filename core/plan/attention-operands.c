/* Gives attention the operands that its kernels run fastest with. */
#include "ir/attention.h"
#include "plan/attention.h"
#include "plan/rewriter.h"
#include "plan/spell-attention.h"

enum { HEADS = 1 };

/* Models with grouped heads often copy each head of k and v once for each query head that it serves
 * (repeat_kv, repeat_interleave), where attention can share heads itself. This is how to take an
 * operand from the source of such a copy. */
typedef struct {
  const FbValue *source;
  gint64 kept[FB_MAX_RANK]; /* the extents of a slice of the source, without the repeats */
  int perm[FB_MAX_RANK];    /* the slice's axes in the operand's order */
  gint64 shape[4];
} Origin;

static gboolean
find_origin (const FbValue *x, Origin *origin)
{
  const FbPrim *copy = x->base->prim;
  const FbType *copied = &x->base->type, *source;
  int order[FB_MAX_RANK], n = 0;

  if (copy->kind != FB_PRIM_POINTWISE || copy->params.pointwise.fn != FB_FN_IDENTITY)
    return FALSE;
  origin->source = copy->operands[0];
  source = &origin->source->type;
  if (source->dtype != copied->dtype || !fb_type_same_shape (source, copied)
      || !fb_type_is_dense (copied) || fb_type_count (&x->type) != fb_type_count (copied))
    return FALSE;

  fb_type_axis_order (copied, order);
  memcpy (origin->kept, copied->shape, sizeof origin->kept);
  for (int axis = 0; axis < 4; axis++) {
    gint64 stride = x->type.strides[axis], spanned = 1;
    int first = n;

    for (int i = 0; i < copied->rank && n < copied->rank; i++)
      if (copied->shape[order[i]] > 1 && copied->strides[order[i]] >= stride
          && copied->strides[order[i]] < stride * x->type.shape[axis]) {
        origin->perm[n++] = order[i];
        spanned *= copied->shape[order[i]];
      }
    if (spanned != x->type.shape[axis])
      return FALSE;
    for (int i = n; axis == HEADS && i > first && source->strides[origin->perm[i - 1]] == 0; i--) {
      spanned /= copied->shape[origin->perm[i - 1]];
      origin->kept[origin->perm[i - 1]] = 1;
    }
    origin->shape[axis] = spanned;
  }
  for (int axis = 0; axis < copied->rank; axis++)
    if (copied->shape[axis] == 1)
      origin->perm[n++] = axis;
  return origin->shape[HEADS] < x->type.shape[HEADS];
}

static gboolean
has_origin (const FbPrim *prim, int slot, Origin *origin)
{
  return prim->kind == FB_PRIM_ATTENTION && (slot == FB_ATTENTION_KT || slot == FB_ATTENTION_V)
         && find_origin (prim->operands[slot], origin);
}

/* cuDNN takes both lengths or neither. Those of ragged sequences follow from their offsets. */
static gboolean
lacks_a_length (const FbPrim *prim)
{
  return fb_prim_is_attention (prim) && !prim->operands[FB_ATTENTION_OFFSETS_Q]
         && !prim->operands[FB_ATTENTION_LEN_Q] != !prim->operands[FB_ATTENTION_LEN_KV]
         && fb_type_count (&prim->operands[FB_ATTENTION_Q]->type) <= G_MAXINT32
         && fb_attention_shape (prim).keys <= G_MAXINT32;
}

/* A tensor of full lengths. It comes of constants alone, so it is prepared once. */
static FbValue *
full_lengths (FbBuilder *b, gint64 sequences, gint64 length)
{
  FbType type = FB_TYPE (FB_I32, sequences, 1, 1, 1);
  FbValue *zeros = fb_index (b, &type, HEADS);

  return fb_convert (b, fb_binary (b, FB_FN_ADD, zeros, fb_whole (b, FB_I32, length)), FB_I32,
                     TRUE);
}

/* A backward pass that cuDNN may run, and whose operands can hide all the keys of a row. */
static gboolean
hides_by_value (const FbPrim *prim)
{
  const FbAttention *how = &prim->params.attention;

  return prim->kind == FB_PRIM_ATTENTION_BACKWARD && fb_attention_can_be_spelt (prim)
         && (how->weights == FB_F16 || how->weights == FB_BF16) && how->masked_score == -INFINITY
         && !prim->operands[FB_ATTENTION_MASK] != !prim->operands[FB_ATTENTION_BIAS];
}

/* cuDNN takes a mask only as a bias. It would then take the -inf of a hidden row's stats from the
 * -inf of its scores, which gives NaN. */
static void
hide_by_bias (FbBuilder *b, FbValue **in, FbDtype dtype)
{
  FbValue *zero = fb_real (b, FB_F32, 0), *lowest = fb_real (b, FB_F32, -INFINITY);
  FbValue *mask = g_steal_pointer (&in[FB_ATTENTION_MASK]), *stats = in[FB_ATTENTION_SAVED_STATS];

  if (mask)
    in[FB_ATTENTION_BIAS] = fb_convert (b, fb_select (b, mask, zero, lowest), dtype, FALSE);
  in[FB_ATTENTION_SAVED_STATS] = fb_select (b, fb_binary (b, FB_FN_EQ, stats, lowest), zero, stats);
}

static void
repeat_attention (FbRewriter *r, const FbPrim *old)
{
  static const gint64 starts[FB_MAX_RANK], steps[] = { 1, 1, 1, 1, 1, 1, 1, 1 };
  g_autofree FbValue **in = fb_rewriter_operands (r, old);
  g_autoptr (GPtrArray) passed = g_ptr_array_new ();
  FbAttentionShape shape = fb_attention_shape (old);
  FbPrim *prim;
  Origin origin;

  fb_builder_set_node (r->b, old->node);
  for (int slot = 0; slot < old->n_operands; slot++) {
    if (!has_origin (old, slot, &origin))
      continue;
    in[slot] = fb_slice (r->b, fb_rewriter_get (r, origin.source), starts, steps, origin.kept);
    in[slot] = fb_reshape (r->b, fb_transpose (r->b, in[slot], origin.perm), 4, origin.shape);
    for (const FbValue *x = old->operands[slot]; x != origin.source; x = x->prim->operands[0])
      g_ptr_array_insert (passed, 0, (gpointer)x->prim->node);
  }
  if (lacks_a_length (old) && !in[FB_ATTENTION_LEN_Q])
    in[FB_ATTENTION_LEN_Q] = full_lengths (r->b, shape.sequences, shape.queries);
  else if (lacks_a_length (old))
    in[FB_ATTENTION_LEN_KV] = full_lengths (r->b, shape.sequences, shape.keys);
  if (hides_by_value (old))
    hide_by_bias (r->b, in, old->params.attention.weights);
  prim = fb_rewriter_repeat (r, old, in);
  FB_EACH (const char, node, passed)
    fb_builder_absorb (r->b, prim, node);
}

FbProgram *
fb_choose_attention_operands (const FbProgram *program)
{
  g_autoptr (FbRewriter) r = NULL;
  gboolean changes = FALSE;
  Origin origin;

  FB_EACH (FbPrim, prim, program->prims)
    changes |= hides_by_value (prim) || lacks_a_length (prim)
               || has_origin (prim, FB_ATTENTION_KT, &origin)
               || has_origin (prim, FB_ATTENTION_V, &origin);
  if (!changes)
    return fb_program_ref (program);

  r = fb_rewriter_new (program);
  FB_EACH (FbPrim, old, program->prims)
    if (fb_prim_is_attention (old))
      repeat_attention (r, old);
    else
      fb_rewriter_keep (r, old);
  return fb_rewriter_finish (r);
}

gboolean
fb_prim_is_fp8_attention (const FbPrim *prim)
{
  return prim->kind == FB_PRIM_ATTENTION && fb_dtype_is_fp8 (prim->params.attention.weights);
}

FbProgram *
fb_widen_fp8_attention (const FbProgram *program, FbPrimTest stays, gpointer data)
{
  g_autoptr (FbRewriter) r = NULL;
  gboolean changes = FALSE;

  FB_EACH (FbPrim, prim, program->prims)
    changes |= fb_prim_is_fp8_attention (prim) && !stays (prim, data);
  if (!changes)
    return fb_program_ref (program);

  r = fb_rewriter_new (program);
  FB_EACH (FbPrim, old, program->prims) {
    fb_rewriter_keep (r, old);
    if (fb_prim_is_fp8_attention (old) && !stays (old, data))
      fb_rewriter_get (r, fb_prim_output (old))->prim->params.attention.weights = FB_BF16;
  }
  return fb_rewriter_finish (r);
}
