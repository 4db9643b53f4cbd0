#include "worker/server/terms.h"

#include "plan/rewriter.h"

static gboolean
applies (const FbPrim *prim, FbFunction fn)
{
  return prim->kind == FB_PRIM_POINTWISE && prim->params.pointwise.fn == fn;
}

static gboolean
keeps_cells (const FbValue *value)
{
  const FbPrim *prim = value->prim;

  return (prim->kind == FB_PRIM_VIEW || applies (prim, FB_FN_IDENTITY))
         && fb_type_count (&prim->operands[0]->type) == fb_type_count (&value->type);
}

/* The reductions that @value adds up, or NULL if it adds anything else. */
static GPtrArray *
list_reductions (const FbValue *value)
{
  g_autoptr (GPtrArray) found = g_ptr_array_new (), left = g_ptr_array_new ();
  g_autoptr (GHashTable) seen = g_hash_table_new (NULL, NULL);

  g_ptr_array_add (left, (gpointer)value);
  while (left->len) {
    FbValue *next = g_ptr_array_steal_index (left, left->len - 1);
    FbPrim *prim = next->prim;

    if (!g_hash_table_add (seen, next))
      continue;
    if (keeps_cells (next) || applies (prim, FB_FN_ADD))
      for (int slot = 0; slot < prim->n_operands; slot++)
        g_ptr_array_add (left, prim->operands[slot]);
    else if (prim->kind == FB_PRIM_REDUCE && fb_dtype_is_float (prim->compute)
             && (prim->params.row.mode == FB_REDUCE_SUM || prim->params.row.mode == FB_REDUCE_MEAN))
      g_ptr_array_add (found, prim);
    else
      return NULL;
  }
  return g_steal_pointer (&found);
}

gboolean
fb_value_is_sum (const FbValue *value)
{
  g_autoptr (GPtrArray) reductions = list_reductions (value);

  return reductions != NULL;
}

static FbValue *
measure (FbRewriter *r, const FbPrim *reduction)
{
  const FbType *type = &reduction->operands[0]->type;
  FbValue *terms = fb_rewriter_get (r, reduction->operands[0]);
  FbValue *norm = fb_reduce (r->b, FB_REDUCE_NORM2, terms, (1u << type->rank) - 1);
  double share =
    (double)fb_type_count (&reduction->outputs[0]->type) / (double)fb_type_count (type);

  return fb_binary (
    r->b, FB_FN_MUL, norm,
    fb_real (r->b, FB_F64, reduction->params.row.mode == FB_REDUCE_MEAN ? share : 1));
}

FbProgram *
fb_measure_terms (const FbProgram *program, const GPtrArray *sums)
{
  g_autoptr (FbRewriter) r = fb_rewriter_new (program);

  FB_EACH (FbPrim, prim, program->prims)
    fb_rewriter_keep (r, prim);
  FB_EACH (FbValue, sum, sums) {
    g_autoptr (GPtrArray) reductions = list_reductions (sum);
    FbValue *total = fb_real (r->b, FB_F64, 0);

    FB_EACH (FbPrim, reduction, reductions)
      total = fb_binary (r->b, FB_FN_ADD, total, measure (r, reduction));
    fb_builder_add_result (r->b, sum->prim->node, total);
  }
  return fb_builder_finish (r->b, program->tf32);
}
