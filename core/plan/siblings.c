/* Horizontal fusion: products of one input with several weights, such as q, k and v, become one. */
#include "plan/conversion.h"
#include "plan/join.h"
#include "plan/passes.h"

/* A product with a weight, and its bias if it has one. */
typedef struct {
  const FbPrim *matmul, *add;
  const FbValue *bias, *y;
} Projection;

static gint64
columns_of (const FbValue *value)
{
  return value->type.shape[value->type.rank - 1];
}

static void
find_bias (Projection *p, const gboolean *is_prepared)
{
  const FbPrim *add = p->y->users->len == 1 && !p->y->is_result ? p->y->users->pdata[0] : NULL;
  const FbValue *bias;

  if (!add || add->kind != FB_PRIM_POINTWISE || add->params.pointwise.fn != FB_FN_ADD)
    return;
  bias = add->operands[add->operands[0] == p->y];
  if (is_prepared[bias->prim->id] && bias->type.rank <= p->y->type.rank
      && columns_of (bias) == columns_of (p->y) && fb_type_count (&bias->type) == columns_of (bias))
    *p = (Projection){ p->matmul, add, bias, add->outputs[0] };
}

/* Only views may read it, so that merging costs it no epilogue. */
static gboolean
match (const FbPrim *prim, const gboolean *is_prepared, Projection *p)
{
  const FbValue *w = prim->kind == FB_PRIM_MATMUL ? prim->operands[1] : NULL;

  if (!w || is_prepared[prim->id] || !(is_prepared[w->prim->id] || fb_converts_narrow (w->base))
      || fb_type_count (&w->type) != columns_of (w) * w->type.shape[w->type.rank - 2])
    return FALSE;
  for (int slot = 2; slot < prim->n_operands; slot++)
    if (prim->operands[slot])
      return FALSE;
  *p = (Projection){ prim, .y = prim->outputs[0] };
  find_bias (p, is_prepared);
  FB_EACH (FbPrim, user, p->y->users)
    if (user->kind != FB_PRIM_VIEW)
      return FALSE;
  return !p->y->is_result;
}

static gboolean
is_alike (const FbValue *x, const FbValue *y)
{
  return x && y ? x->type.dtype == y->type.dtype && x->type.rank == y->type.rank
                    && x->rounded == y->rounded
                : x == y;
}

static gboolean
can_merge (const Projection *a, const Projection *b, const gboolean *is_prepared)
{
  const FbValue *w = a->matmul->operands[1];

  return a->matmul->operands[0] == b->matmul->operands[0]
         && fb_weights_can_join (w, b->matmul->operands[1], w->type.rank - 1, is_prepared)
         && is_alike (a->matmul->outputs[0], b->matmul->outputs[0]) && is_alike (a->bias, b->bias)
         && is_alike (a->y, b->y);
}

/* @first, and the later readers of its input that can join it. */
static GArray *
list_siblings (const Projection *first, const FbGroupings *groupings, const gboolean *is_prepared)
{
  GArray *siblings = g_array_new (FALSE, FALSE, sizeof (Projection));
  Projection other;

  g_array_append_val (siblings, *first);
  FB_EACH (FbPrim, user, first->matmul->operands[0]->users)
    if (user->id > first->matmul->id && fb_grouping_of (groupings, user) == FB_GROUPING_WIDEST
        && match (user, is_prepared, &other) && can_merge (first, &other, is_prepared))
      g_array_append_val (siblings, other);
  return siblings;
}

typedef struct {
  FbRewriter *r;
  const gboolean *is_prepared;
  gboolean *is_done;
  GHashTable *joined; /* by the bytes of its parts' addresses */
} Merging;

/* The siblings' weights or biases, side by side. Layers that share those share this too. */
static FbValue *
join (const Merging *m, const GArray *siblings, gboolean biases)
{
  g_autoptr (GPtrArray) parts = g_ptr_array_new ();

  for (FB_IN (Projection, p, siblings))
    g_ptr_array_add (parts, (gpointer)(biases ? p->bias : p->matmul->operands[1]));

  g_autoptr (GBytes) key = g_bytes_new (parts->pdata, parts->len * sizeof (gpointer));
  if (!g_hash_table_contains (m->joined, key))
    g_hash_table_insert (
      m->joined, g_bytes_ref (key),
      fb_weights_join (m->r, parts, ((FbValue *)parts->pdata[0])->type.rank - 1, m->is_prepared));
  return g_hash_table_lookup (m->joined, key);
}

/* A copy of @old that reads @x and @joined, and has the columns of that. */
static FbValue *
repeat_wider (FbBuilder *b, const FbPrim *old, FbValue *x, FbValue *joined)
{
  g_autofree FbValue **operands = g_new0 (FbValue *, old->n_operands);
  FbValue *y;

  operands[0] = x;
  operands[1] = joined;
  y = fb_builder_repeat (b, old, operands)->outputs[0];
  y->type.shape[y->type.rank - 1] = columns_of (joined);
  y->type = fb_type (y->type.dtype, y->type.rank, y->type.shape);
  y->port = NULL;
  return y;
}

static void
merge (const Merging *m, const GArray *siblings)
{
  FbRewriter *r = m->r;
  const Projection *first = (Projection *)siblings->data;
  gint64 start[FB_MAX_RANK] = { 0 }, step[FB_MAX_RANK] = { 1, 1, 1, 1, 1, 1, 1, 1 };
  FbValue *all;

  fb_builder_set_node (r->b, first->matmul->node);
  all = repeat_wider (r->b, first->matmul, fb_rewriter_get (r, first->matmul->operands[0]),
                      join (m, siblings, FALSE));
  if (first->add)
    all = repeat_wider (r->b, first->add, all, join (m, siblings, TRUE));
  for (FB_IN (Projection, p, siblings)) {
    const FbPrim *prims[] = { p->matmul, p->add };

    for (int i = 0; i < 2 && prims[i]; i++) {
      fb_builder_absorb (r->b, all->prim, prims[i]->node);
      for (guint k = 0; prims[i]->absorbed && k < prims[i]->absorbed->len; k++)
        fb_builder_absorb (r->b, all->prim, prims[i]->absorbed->pdata[k]);
      m->is_done[prims[i]->id] = TRUE;
    }
    fb_builder_set_node (r->b, p->y->prim->node);
    fb_rewriter_set (r, p->y, fb_slice (r->b, all, start, step, p->y->type.shape));
    start[all->type.rank - 1] += columns_of (p->y);
  }
}

FbProgram *
fb_merge_siblings (const FbProgram *program, const FbGroupings *groupings)
{
  g_autofree gboolean *is_prepared = fb_find_prepared (program);
  g_autofree gboolean *is_done =
    g_memdup2 (is_prepared, (program->prims->len + 1) * sizeof (gboolean));
  g_autoptr (FbRewriter) r = NULL;
  g_autoptr (GHashTable) joined =
    g_hash_table_new_full (g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);

  if (groupings->usual != FB_GROUPING_WIDEST && !groupings->exceptions)
    return fb_program_ref (program);
  /* All weights come first, since the first of some siblings needs those of the last. */
  r = fb_rewriter_new (program);
  FB_EACH (FbPrim, old, program->prims)
    if (is_prepared[old->id])
      fb_rewriter_keep (r, old);
  FB_EACH (FbPrim, old, program->prims) {
    g_autoptr (GArray) siblings = NULL;
    Projection first;

    if (is_done[old->id])
      continue;
    if (match (old, is_prepared, &first) && fb_grouping_of (groupings, old) == FB_GROUPING_WIDEST)
      siblings = list_siblings (&first, groupings, is_prepared);
    if (siblings && siblings->len > 1)
      merge (&(Merging){ r, is_prepared, is_done, joined }, siblings);
    else
      fb_rewriter_keep (r, old);
  }
  if (!g_hash_table_size (joined))
    return fb_program_ref (program);
  fb_rewriter_arrange_results (r);
  return fb_rewriter_finish (r);
}
