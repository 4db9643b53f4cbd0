#include "plan/attention.h"
#include "plan/conversion.h"
#include "plan/passes.h"
#include "plan/rewriter.h"

static guint
prim_hash (gconstpointer key)
{
  const FbPrim *prim = key;
  guint hash = prim->kind;

  for (int slot = 0; slot < prim->n_operands; slot++)
    hash = hash * 1000003 + (prim->operands[slot] ? prim->operands[slot]->id + 1 : 0);
  for (gsize i = 0; i < sizeof prim->params; i += sizeof (guint))
    hash = hash * 31 + *(const guint *)((const char *)&prim->params + i);
  return hash;
}

static gboolean
is_alike (const FbValue *x, const FbValue *y)
{
  return x && y ? fb_type_equal (&x->type, &y->type) && x->rounded == y->rounded : x == y;
}

/* A backward pass repeats cheap work on purpose, so that its result need not be kept. */
static gboolean
is_recomputation (const FbPrim *x, const FbPrim *y)
{
  return x->kind == FB_PRIM_POINTWISE && x->is_backward != y->is_backward;
}

static gboolean
prim_equal (gconstpointer a, gconstpointer b)
{
  const FbPrim *x = a, *y = b;

  if (!fb_prim_does_same (x, y) || is_recomputation (x, y))
    return FALSE;
  for (int slot = 0; slot < x->n_operands; slot++)
    if (x->operands[slot] != y->operands[slot])
      return FALSE;
  for (int slot = 0; slot < x->n_outputs; slot++)
    if (!is_alike (x->outputs[slot], y->outputs[slot]))
      return FALSE;
  return TRUE;
}

/* The constant that @prim gives, or NULL. */
static FbValue *
fold (FbBuilder *b, const FbPrim *prim)
{
  const FbType *type = &fb_prim_output (prim)->type;
  double real[3] = { 0 }, p = prim->params.pointwise.p, q = prim->params.pointwise.q;
  gint64 whole[3] = { 0 };
  FbFunction fn = prim->params.pointwise.fn;
  FbValue *constant;

  if (prim->kind != FB_PRIM_POINTWISE || fn == FB_FN_SELECT || fb_type_count (type) > 1)
    return NULL;
  for (int slot = 0; slot < prim->n_operands; slot++) {
    const FbPrim *source = prim->operands[slot]->base->prim;

    if (source->kind != FB_PRIM_CONSTANT)
      return NULL;
    real[slot] = source->params.constant.real;
    whole[slot] = source->params.constant.whole;
  }
  if (prim->compute == FB_I64)
    constant = fb_whole (b, type->dtype, fb_apply_i64 (fn, whole[0], whole[1], 0, p, q));
  else if (prim->compute == FB_F64)
    constant = fb_real (b, type->dtype, fb_apply_f64 (fn, real[0], real[1], 0, p, q));
  else
    constant = fb_real (b, type->dtype,
                        fb_apply_f32 (fn, (float)real[0], (float)real[1], 0, (float)p, (float)q));
  constant->type = *type;
  return constant;
}

/* Such a copy is a step on the way, and none of its node's work. */
static gboolean
only_spreads (const FbPrim *prim)
{
  const FbValue *y = fb_prim_output (prim);

  return !y->port && y->users->len == 1 && fb_is_spread (fb_prim_output (y->users->pdata[0]));
}

static void
repeat_once (FbRewriter *r, GHashTable *made, const FbPrim *old)
{
  fb_rewriter_keep (r, old);

  FbPrim *prim = fb_rewriter_get (r, fb_prim_output (old))->prim;
  FbPrim *twin = g_hash_table_lookup (made, prim);
  FbValue *constant = fb_prim_output (old)->is_result ? NULL : fold (r->b, prim);

  if (constant) {
    fb_rewriter_set (r, old->outputs[0], constant);
  } else if (twin) {
    if (twin->node != prim->node && !fb_prim_is_source (twin) && twin->kind != FB_PRIM_VIEW
        && !only_spreads (old))
      fb_builder_absorb (r->b, twin, old->node);
    for (int slot = 0; slot < old->n_outputs; slot++)
      fb_rewriter_set (r, old->outputs[slot], twin->outputs[slot]);
  } else if (old->kind != FB_PRIM_INPUT && old->kind != FB_PRIM_INDEX) {
    /* cuDNN ties each index to the tensor that it masks, so those stay apart. */
    g_hash_table_add (made, prim);
  }
}

FbProgram *
fb_simplify (const FbProgram *program)
{
  g_autoptr (FbProgram) recognised = fb_recognise_attention (program);
  g_autoptr (FbRewriter) r = fb_rewriter_new (recognised);
  g_autoptr (GHashTable) made = g_hash_table_new (prim_hash, prim_equal);

  FB_EACH (FbPrim, old, recognised->prims)
    repeat_once (r, made, old);
  return fb_rewriter_finish (r);
}
