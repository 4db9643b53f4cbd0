#include "plan/rewriter.h"

FbRewriter *
fb_rewriter_new (const FbProgram *from)
{
  FbRewriter r = { from, fb_builder_new (), g_hash_table_new (NULL, NULL) };

  return g_memdup2 (&r, sizeof r);
}

void
fb_rewriter_free (FbRewriter *r)
{
  fb_builder_free (r->b);
  g_hash_table_unref (r->values);
  g_free (r);
}

FbValue *
fb_rewriter_get (FbRewriter *r, const FbValue *old)
{
  return g_hash_table_lookup (r->values, old);
}

void
fb_rewriter_set (FbRewriter *r, const FbValue *old, FbValue *value)
{
  if (old)
    g_hash_table_insert (r->values, (gpointer)old, value);
}

FbValue **
fb_rewriter_operands (FbRewriter *r, const FbPrim *old)
{
  FbValue **operands = g_new0 (FbValue *, old->n_operands + 1);

  for (int slot = 0; slot < old->n_operands; slot++)
    operands[slot] = fb_rewriter_get (r, old->operands[slot]);
  return operands;
}

FbPrim *
fb_rewriter_repeat (FbRewriter *r, const FbPrim *old, FbValue *const *operands)
{
  FbPrim *prim = fb_builder_repeat (r->b, old, operands);

  for (int slot = 0; slot < old->n_outputs; slot++)
    fb_rewriter_set (r, old->outputs[slot], prim->outputs[slot]);
  return prim;
}

void
fb_rewriter_keep (FbRewriter *r, const FbPrim *old)
{
  g_autofree FbValue **operands = fb_rewriter_operands (r, old);

  if (old->kind == FB_PRIM_VIEW)
    fb_rewriter_set (r, old->outputs[0], fb_builder_repeat_view (r->b, old, operands[0]));
  else
    fb_rewriter_repeat (r, old, operands);
}

FbValue *
fb_rewriter_replace (FbRewriter *r, const FbValue *old, FbValue *value)
{
  if (old) {
    value->type = old->type;
    value->rounded = old->rounded;
    fb_builder_set_port (r->b, value, old->port);
    fb_rewriter_set (r, old, value);
  }
  return value;
}

void
fb_rewriter_arrange_results (FbRewriter *r)
{
  FB_EACH (FbResult, result, r->from->results) {
    fb_builder_set_node (r->b, result->value->prim->node);
    fb_rewriter_set (r, result->value,
                     fb_arrange (r->b, fb_rewriter_get (r, result->value), &result->value->type));
  }
}

FbProgram *
fb_rewriter_finish (FbRewriter *r)
{
  FB_EACH (FbResult, result, r->from->results)
    fb_builder_add_result (r->b, result->name, fb_rewriter_get (r, result->value));
  return fb_builder_finish (r->b, r->from->tf32);
}
