/* The two products that a matmul differentiates to. */
#include "ir/gradient-rules.h"

/* left · right, within the limits on its rows, columns and terms. */
typedef struct {
  FbValue *left, *right, *limits[3];
} Product;

/* Swaps the last two axes. */
static FbValue *
turn (FbBuilder *b, FbValue *x)
{
  int perm[FB_MAX_RANK] = { 0, 1, 2, 3, 4, 5, 6, 7 }, last = x->type.rank - 1;
  const FbPrim *source = x->prim;

  perm[last] = last - 1;
  perm[last - 1] = last;
  /* A wire is not passed over, since a second derivative may be taken by it. */
  if (source->kind == FB_PRIM_VIEW && source->params.view.kind == FB_VIEW_TRANSPOSE && !x->port
      && !memcmp (source->params.view.perm, perm, x->type.rank * sizeof *perm))
    return source->operands[0];
  return fb_transpose (b, x, perm);
}

/* @x with the batch entries that share an entry of @target laid end to end as rows, from @axis on.
 */
static FbValue *
stack_rows (FbBuilder *b, FbValue *x, const FbType *target, int axis)
{
  FbType stacked = x->type;

  for (; axis < stacked.rank - 2; axis++) {
    stacked.shape[stacked.rank - 2] *= stacked.shape[axis] / target->shape[axis];
    stacked.shape[axis] = target->shape[axis];
  }
  return fb_reshape (b, x, stacked.rank, stacked.shape);
}

/* A sum over the last batch axes becomes a part of the product's own, so that the gradient of a
 * weight is never written once for each batch entry. */
static void
fold_batch (FbBuilder *b, Product *p, const FbType *target)
{
  const gint64 *left = p->left->type.shape, *right = p->right->type.shape;
  int first = target->rank - 2;
  gboolean sums = FALSE;

  if (p->limits[0] || p->limits[1] || p->limits[2])
    return;
  while (first > 0 && left[first - 1] == right[first - 1]) {
    first--;
    sums |= left[first] > target->shape[first];
    if (target->shape[first] > 1)
      break;
  }
  if (!sums)
    return;
  p->left = turn (b, stack_rows (b, turn (b, p->left), target, first));
  p->right = stack_rows (b, p->right, target, first);
}

/* Sums the runs of heads that share one of @target. */
static FbValue *
sum_shared (FbBuilder *b, FbValue *x, const FbType *target)
{
  for (int axis = 0; axis < target->rank - 2; axis++) {
    FbType fewer = x->type;
    gint64 run = x->type.shape[axis] / target->shape[axis], runs[] = { 1, run, 1 };

    if (run == 1 || target->shape[axis] == 1)
      continue;
    fewer.shape[axis] = target->shape[axis];
    for (int i = 0; i < fewer.rank; i++)
      runs[i <= axis ? 0 : 2] *= fewer.shape[i];
    x = fb_reduce (b, FB_REDUCE_SUM, fb_reshape (b, x, 3, runs), 1U << 1);
    x = fb_reshape (b, x, fewer.rank, fewer.shape);
  }
  return x;
}

/* @p, summed to the shape of @target and with its matrices in that one's order. */
static FbValue *
multiply (FbBuilder *b, Product p, const FbType *target)
{
  int last = target->rank - 1;
  gboolean is_by_columns = target->shape[last] > 1 && target->shape[last - 1] > 1
                           && target->strides[last - 1] < target->strides[last];
  FbType type = *target;
  FbValue *y;

  if (is_by_columns) {
    FbValue *left = turn (b, p.right), *right = turn (b, p.left);

    p = (Product){ left, right, { p.limits[1], p.limits[0], p.limits[2] } };
    type.shape[last] = target->shape[last - 1];
    type.shape[last - 1] = target->shape[last];
  }
  fold_batch (b, &p, &type);
  y = fb_matmul (b, p.left, p.right, p.limits, 0);
  y = fb_sum_to (b, sum_shared (b, y, &type), &type);
  if (fb_is_wide_float (type.dtype))
    y = fb_convert (b, y, type.dtype, FALSE);
  return is_by_columns ? turn (b, y) : y;
}

/* @dy in the dtype that the tensor cores multiply it in. */
static FbValue *
match_operands (FbBuilder *b, FbValue *dy, FbDtype of_a, FbDtype of_b, FbDtype wide)
{
  if (fb_is_wide_float (of_a) && fb_is_wide_float (of_b))
    wide = fb_dtype_promote (of_a, of_b);
  else if (fb_is_wide_float (of_a) || fb_is_wide_float (of_b))
    wide = fb_is_wide_float (of_a) ? of_a : of_b;
  else if (fb_dtype_is_fp8 (dy->type.dtype))
    return dy;
  return fb_convert (b, dy, wide, FALSE);
}

void
fb_matmul_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d, FbDtype wide,
                     FbValue **grads)
{
  FbValue *const *in = forward->operands;
  FbValue *m = in[2], *n = in[3], *k = in[4];
  FbValue *dy = match_operands (b, d[0], in[0]->type.dtype, in[1]->type.dtype, wide);

  /* The weight's first: after it the activation is free, before another gradient takes room. */
  grads[1] = multiply (b, (Product){ turn (b, in[0]), dy, { k, n, m } }, &in[1]->type);
  grads[0] = multiply (b, (Product){ dy, turn (b, in[1]), { m, k, n } }, &in[0]->type);
}
