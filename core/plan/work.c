#include "plan/work.h"

#include "ir/attention.h"
#include "plan/conversion.h"
#include "plan/group.h"
#include "plan/passes.h"

typedef struct {
  GHashTable *cells; /* for each value, a double: how many of its cells are needed */
  GHashTable *shares;
  FbNeeded needed;
} Count;

static double
count_of (const FbValue *value)
{
  return (double)fb_type_count (&value->type);
}

static void
need (Count *c, const FbValue *value, double cells)
{
  double *known = g_hash_table_lookup (c->cells, value);

  if (!known)
    g_hash_table_insert (c->cells, (gpointer)value, known = g_new0 (double, 1));
  *known = MIN (*known + cells, count_of (value));
}

/* The largest share of an output that is needed. Those are then struck off. */
static double
take_share (Count *c, const FbPrim *prim)
{
  double share = 0;

  for (int slot = 0; slot < prim->n_outputs; slot++) {
    const double *cells = g_hash_table_lookup (c->cells, prim->outputs[slot]);

    share = cells ? MAX (share, *cells / count_of (prim->outputs[slot])) : share;
    g_hash_table_remove (c->cells, prim->outputs[slot]);
  }
  return share;
}

/* The share of @choices that so many @draws are expected to meet. */
static double
used_share (const Count *c, const FbPrim *prim, double choices, double draws)
{
  const double *known = c->shares ? g_hash_table_lookup (c->shares, prim->node) : NULL;

  return known ? *known : 1 - pow (1 - 1 / choices, draws);
}

double
fb_prim_used_share (const FbPrim *prim, FbTensor *const *operands)
{
  gboolean is_gather = prim->kind == FB_PRIM_GATHER;

  if (!is_gather && prim->kind != FB_PRIM_GROUPED_MATMUL)
    return 1;

  const FbTensor *list = operands[is_gather ? 1 : 2];
  gint64 extent = prim->operands[!is_gather]->type.shape[is_gather ? prim->params.axis : 0];
  gint64 n = fb_type_count (&list->type), used = 0;
  g_autofree guint8 *is_used = g_new0 (guint8, extent);

  for (gint64 i = 0; i < n; i++) {
    gint64 entry = fb_tensor_get_int (list, i), which = ((is_gather ? entry : i) + extent) % extent;

    if (!is_used[which]
        && (is_gather
            || entry
                 < (i + 1 < n ? fb_tensor_get_int (list, i + 1) : prim->outputs[0]->type.shape[0])))
      used += is_used[which] = 1;
  }
  return (double)used / (double)extent;
}

/* A stride that is longer than its window skips cells. */
static double
window_share (const FbPrim *prim)
{
  const FbType *x = &prim->operands[0]->type, *y = &fb_prim_output (prim)->type;
  double share = 1;

  if (prim->kind == FB_PRIM_CONV_WEIGHTS)
    y = &prim->operands[1]->type;
  for (int axis = 2; prim->kind != FB_PRIM_CONV_TRANSPOSE && prim->kind != FB_PRIM_POOL_BACKWARD
                     && axis < x->rank;
       axis++) {
    double size = prim->kind != FB_PRIM_INTERPOLATE ? (double)fb_prim_window (prim)->size[axis - 2]
                  : prim->params.interpolate.mode == FB_SAMPLE_LINEAR ? 2
                                                                      : 1;

    share *= MIN (size * (double)y->shape[axis] / (double)x->shape[axis], 1);
  }
  return share;
}

/* The share of the operand in @slot that all of the output needs. */
static double
operand_share (const Count *c, const FbPrim *prim, int slot)
{
  const FbValue *x = prim->operands[slot], *y = fb_prim_output (prim);

  if (prim->kind == FB_PRIM_VIEW)
    return count_of (y) / count_of (x);
  if (prim->kind == FB_PRIM_GATHER && slot == 0)
    return used_share (c, prim, (double)x->type.shape[prim->params.axis],
                       count_of (prim->operands[1]));
  if (prim->kind == FB_PRIM_GATHER_ELEMENTS && slot == 0)
    return MIN (count_of (y) / count_of (x), 1);
  if (prim->kind == FB_PRIM_GROUPED_MATMUL && slot == 1)
    return used_share (c, prim, (double)x->type.shape[0], (double)y->type.shape[0]);
  return fb_prim_has_window (prim) && slot == 0 ? window_share (prim) : 1;
}

static double
product_flops (const FbPrim *prim)
{
  const FbValue *w = prim->operands[1];

  if (prim->kind == FB_PRIM_CONV_TRANSPOSE)
    return 2 * count_of (prim->operands[0]) * count_of (w) / (double)w->type.shape[0];
  if (prim->kind == FB_PRIM_GROUPED_WEIGHTS)
    return 2 * count_of (prim->operands[0]) * (double)w->type.shape[1];
  return 2 * count_of (prim->outputs[0]) * (double)fb_product_depth (prim);
}

/* Tensor cores take two operands with block scales as narrow as they are. */
static FbDtype
product_dtype (const FbPrim *prim)
{
  FbConversion a, b;

  return fb_conversion_match (prim->operands[0], &a) && fb_conversion_match (prim->operands[1], &b)
             && a.has_blocks && b.has_blocks
           ? a.first->operands[a.slot]->type.dtype
           : prim->operands[0]->type.dtype;
}

static void
count_prim (Count *c, const FbPrim *prim)
{
  double share = take_share (c, prim);

  if (fb_prim_is_attention (prim)) {
    FbAttentionWork work = fb_attention_work (prim);

    c->needed.flops[prim->operands[0]->type.dtype] += share * work.flops;
    for (int slot = 0; slot < prim->n_operands; slot++)
      if (prim->operands[slot])
        need (c, prim->operands[slot],
              work.bytes[slot] / fb_dtype_mean_size (prim->operands[slot]->type.dtype));
    return;
  }
  if (fb_prim_is_in_place (prim)) {
    const FbValue *updates = prim->operands[2];

    /* What is read of the result is read from the input, and only the updates are written. */
    need (c, prim->operands[0], share * count_of (prim->operands[0]));
    need (c, prim->operands[1], count_of (prim->operands[1]));
    need (c, updates, count_of (updates));
    c->needed.bytes += count_of (updates) * fb_dtype_mean_size (prim->outputs[0]->type.dtype);
    return;
  }
  if (fb_prim_multiplies (prim))
    c->needed.flops[product_dtype (prim)] += share * product_flops (prim);
  else if (prim->kind != FB_PRIM_VIEW)
    c->needed.other_flops +=
      share * count_of (fb_prim_is_row (prim) ? prim->operands[0] : fb_prim_output (prim));
  for (int slot = 0; slot < prim->n_operands; slot++)
    if (prim->operands[slot])
      need (c, prim->operands[slot],
            share * operand_share (c, prim, slot) * count_of (prim->operands[slot]));
}

/* What is left needed when @prims have been gone through comes from memory. */
static FbNeeded
count (const GPtrArray *prims, const GPtrArray *outputs, GHashTable *shares)
{
  g_autoptr (GHashTable) cells = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  g_autoptr (GList) read = NULL;
  Count c = { cells, shares };

  FB_EACH (FbValue, output, outputs)
    if (!g_hash_table_contains (cells, output) && !fb_prim_is_in_place (output->prim)) {
      need (&c, output, count_of (output));
      c.needed.bytes += count_of (output) * fb_dtype_mean_size (output->type.dtype);
    }
  for (guint i = prims->len; i-- > 0;)
    count_prim (&c, prims->pdata[i]);

  /* Views of one tensor may overlap. */
  read = g_hash_table_get_keys (cells);
  for (GList *item = read; item; item = item->next)
    if (((FbValue *)item->data)->base != item->data)
      need (&c, ((FbValue *)item->data)->base, *(double *)g_hash_table_lookup (cells, item->data));
  g_list_free (read);
  read = g_hash_table_get_keys (cells);
  for (GList *item = read; item; item = item->next) {
    const FbValue *value = item->data;

    if (value->base == value && value->prim->kind != FB_PRIM_CONSTANT)
      c.needed.bytes += round (*(double *)g_hash_table_lookup (cells, value))
                        * fb_dtype_mean_size (value->type.dtype);
  }
  return c.needed;
}

FbNeeded
fb_group_needs (const FbGroup *group, GHashTable *shares)
{
  g_autoptr (GPtrArray) prims = g_ptr_array_new ();

  FB_EACH (FbPrim, prim, group->prims)
    if (group->program && !fb_prim_is_source (prim))
      g_ptr_array_add (prims, prim);
  return count (prims, group->outputs, shares);
}

FbNeeded
fb_plan_needs (const FbPlan *plan, GHashTable *shares)
{
  g_autofree gboolean *is_prepared = fb_find_prepared (plan->program);
  g_autoptr (GPtrArray) prims = g_ptr_array_new (), outputs = g_ptr_array_new ();

  FB_EACH (FbPrim, prim, plan->program->prims)
    if (!fb_prim_is_source (prim) && !is_prepared[prim->id])
      g_ptr_array_add (prims, prim);
  FB_EACH (FbResult, result, plan->program->results)
    if (!fb_prim_is_source (result->value->base->prim)
        && !is_prepared[result->value->base->prim->id])
      g_ptr_array_add (outputs, result->value);
  return count (prims, outputs, shares);
}

double
fb_needed_flops (const FbNeeded *needed)
{
  double flops = needed->other_flops;

  for (int dtype = 0; dtype < FB_N_DTYPES; dtype++)
    flops += needed->flops[dtype];
  return round (flops);
}
