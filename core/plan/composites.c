#include "plan/composites.h"

#include "ir/backward.h"
#include "plan/rewriter.h"

#define MAX_OUTPUTS 3

static void
spell (FbRewriter *r, const FbPrim *old)
{
  g_autofree FbValue **in = fb_rewriter_operands (r, old);
  FbValue *out[MAX_OUTPUTS] = { NULL };

  fb_builder_set_node (r->b, old->node);
  fb_builder_set_backward (r->b, old->is_backward);
  (old->kind == FB_PRIM_NORM_TRAINING   ? fb_spell_norm_training
   : old->kind == FB_PRIM_NORM_BACKWARD ? fb_spell_norm_backward
                                        : fb_spell_pool_backward) (r->b, old, in, out);
  for (int slot = 0; slot < old->n_outputs; slot++) {
    const FbValue *y = old->outputs[slot];

    /* A copy that is not needed would keep equal values from being merged. */
    if (y && !y->is_result && !y->port && !y->rounded && fb_type_equal (&out[slot]->type, &y->type))
      fb_rewriter_set (r, y, out[slot]);
    else if (y)
      fb_rewriter_replace (r, y, fb_copy (r->b, out[slot], &y->type));
  }
  fb_builder_set_backward (r->b, FALSE);
}

/* The primitive that gives just the statistics of @norm, or NULL. */
static const FbPrim *
find_statistics (const FbPrim *norm)
{
  FB_EACH (FbPrim, user, norm->operands[FB_NORM_X]->users)
    if (user->kind == FB_PRIM_NORM_TRAINING && !user->outputs[FB_NORM_Y] && user->id > norm->id
        && !user->params.row.per_channel && user->params.row.axes == norm->params.row.axes
        && user->params.row.centered == norm->params.row.centered
        && user->params.row.epsilon == norm->params.row.epsilon
        && memcmp (user->operands, norm->operands, 3 * sizeof *norm->operands) == 0)
      return user;
  return NULL;
}

static void
join (FbRewriter *r, const FbPrim *norm, const FbPrim *statistics)
{
  g_autofree FbValue **in = fb_rewriter_operands (r, norm);
  FbPrim *prim;

  fb_builder_set_node (r->b, norm->node);
  prim = fb_norm_training (r->b, in, &norm->params);
  fb_rewriter_replace (r, norm->outputs[FB_NORM_Y], prim->outputs[FB_NORM_Y]);
  for (int slot = FB_NORM_MEAN; slot <= FB_NORM_INV_STD; slot++)
    fb_rewriter_replace (r, statistics->outputs[slot], prim->outputs[slot]);
  fb_builder_absorb (r->b, prim, statistics->node);
}

FbProgram *
fb_spell_composites (const FbProgram *program, FbPrimTest stays, gpointer data)
{
  g_autoptr (FbRewriter) r = NULL;
  gboolean has_any = FALSE;

  FB_EACH (FbPrim, prim, program->prims)
    has_any |= fb_prim_is_composite (prim);
  if (!has_any)
    return fb_program_ref (program);

  r = fb_rewriter_new (program);
  FB_EACH (FbPrim, old, program->prims) {
    const FbPrim *statistics = stays && old->kind == FB_PRIM_NORM ? find_statistics (old) : NULL;

    if (fb_rewriter_get (r, fb_prim_output (old)))
      continue;
    if (statistics && !fb_rewriter_get (r, fb_prim_output (statistics)) && stays (statistics, data))
      join (r, old, statistics);
    else if (fb_prim_is_composite (old) && !(stays && stays (old, data)))
      spell (r, old);
    else
      fb_rewriter_keep (r, old);
    if (old->kind == FB_PRIM_INPUT)
      fb_rewriter_get (r, old->outputs[0])->is_kept |= !stays;
  }
  return fb_rewriter_finish (r);
}
