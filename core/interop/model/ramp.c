/* Following ranges through views and arithmetic, so that masks and lookups built from positions
 * are known for all values of the dimensions. */
#include "interop/model/private.h"

gboolean
fb_ramp_get (const FbSym *term, int rank, FbRamp *ramp)
{
  int lead = rank - term->shape.rank;

  if (!term->ramp || lead < 0)
    return FALSE;
  ramp->base = term->ramp->base;
  for (int i = 0; i < FB_MAX_RANK; i++)
    ramp->step[i] = i < lead || i >= rank ? term->model->zero : term->ramp->step[i - lead];
  return TRUE;
}

static gboolean
of_literal (const FbSym *term, FbRamp *ramp)
{
  FbType type = fb_shape_to_type (term->shape, term->dtype);

  ramp->base = term->cells[0];
  for (int i = 0; i < term->shape.rank; i++)
    if (type.shape[i] > 1)
      ramp->step[i] = fb_symint_sub (term->cells[type.strides[i]], ramp->base);
  for (gint64 position = 1; position < fb_sym_count (term); position++) {
    const FbSymInt *expected = ramp->base;
    gint64 index[FB_MAX_RANK];

    fb_type_unravel (&type, position, index);
    for (int i = 0; i < term->shape.rank; i++)
      expected = fb_symint_add (expected, fb_symint_times (ramp->step[i], index[i]));
    if (expected != term->cells[position])
      return FALSE;
  }
  return TRUE;
}

/* Axes may be split, and may merge where the steps run on from one to the next. */
static gboolean
of_reshape (const FbSym *term, FbRamp *ramp)
{
  const FbSym *x = term->in[0];
  const FbSymInt *one = term->model->one, *held = one, *used = one, *step = term->model->zero;
  int from = x->shape.rank;

  ramp->base = x->ramp->base;
  for (int to = term->shape.rank - 1; to >= 0; to--) {
    const FbSymInt *wanted = fb_symint_mul (used, term->shape.at[to]);

    while (from > 0 && fb_symint_mod (held, wanted) != term->model->zero) {
      if (x->shape.at[--from] == one)
        continue;
      if (held == one)
        step = x->ramp->step[from];
      else if (x->ramp->step[from] != fb_symint_mul (step, held))
        return FALSE;
      held = fb_symint_mul (held, x->shape.at[from]);
    }
    ramp->step[to] = fb_symint_mul (step, used);
    used = wanted;
    if (used == held)
      used = held = one;
  }
  return held == one;
}

static gboolean
of_concat (const FbSym *term, FbRamp *ramp)
{
  const FbSymInt *offset = term->model->zero, *along = NULL;
  int axis = term->axis;

  for (int i = 0; i < term->n_in; i++) {
    if (!term->in[i]->ramp)
      return FALSE;
    if (term->in[i]->shape.at[axis] != term->model->one)
      along = term->in[i]->ramp->step[axis];
  }
  *ramp = *term->in[0]->ramp;
  ramp->step[axis] = along ? along : fb_symint_sub (term->in[1]->ramp->base, ramp->base);
  for (int i = 0; i < term->n_in; i++) {
    const FbSym *part = term->in[i];

    if (part->ramp->base != fb_symint_add (ramp->base, fb_symint_mul (offset, ramp->step[axis])))
      return FALSE;
    for (int j = 0; j < term->shape.rank; j++)
      if (part->shape.at[j] != term->model->one && part->ramp->step[j] != ramp->step[j])
        return FALSE;
    offset = fb_symint_add (offset, part->shape.at[axis]);
  }
  return TRUE;
}

static gboolean
is_level (const FbModel *model, const FbRamp *ramp)
{
  for (int i = 0; i < FB_MAX_RANK; i++)
    if (ramp->step[i] != model->zero)
      return FALSE;
  return TRUE;
}

static gboolean
of_arithmetic (const FbSym *term, FbRamp *ramp)
{
  const FbSymInt *(*apply) (const FbSymInt *, const FbSymInt *) =
    fb_sym_is (term, "add") ? fb_symint_add : fb_symint_sub;
  FbRamp a, b;

  if (term->n_in != 2 || !fb_ramp_get (term->in[0], term->shape.rank, &a)
      || !fb_ramp_get (term->in[1], term->shape.rank, &b))
    return FALSE;
  if (fb_sym_is (term, "mul")) {
    gboolean a_is_level = is_level (term->model, &a);

    ramp->base = fb_symint_mul (a.base, b.base);
    for (int i = 0; i < term->shape.rank; i++)
      ramp->step[i] =
        a_is_level ? fb_symint_mul (a.base, b.step[i]) : fb_symint_mul (a.step[i], b.base);
    return a_is_level || is_level (term->model, &b);
  }
  ramp->base = apply (a.base, b.base);
  for (int i = 0; i < term->shape.rank; i++)
    ramp->step[i] = apply (a.step[i], b.step[i]);
  return fb_sym_is (term, "add") || fb_sym_is (term, "sub");
}

static gboolean
derive (const FbSym *term, FbRamp *ramp)
{
  if (term->cells)
    return of_literal (term, ramp);
  if (fb_sym_is (term, "index")) {
    ramp->step[term->axis] = term->model->one;
    return TRUE;
  }

  const FbSym *x = term->in[0];
  if (!x->ramp)
    return FALSE;
  if (fb_sym_is (term, "expand") || fb_sym_is (term, "cast"))
    return fb_ramp_get (x, term->shape.rank, ramp);
  if (fb_sym_is (term, "reshape"))
    return of_reshape (term, ramp);
  if (fb_sym_is (term, "concat"))
    return of_concat (term, ramp);

  ramp->base = x->ramp->base;
  if (fb_sym_is (term, "transpose")) {
    for (int i = 0; i < term->shape.rank; i++)
      ramp->step[i] = x->ramp->step[term->perm[i]];
  } else if (fb_sym_is (term, "slice")) {
    for (int i = 0; i < term->shape.rank; i++) {
      ramp->base = fb_symint_add (ramp->base, fb_symint_mul (term->start[i], x->ramp->step[i]));
      ramp->step[i] = fb_symint_times (x->ramp->step[i], term->step[i]);
    }
  } else if (fb_sym_is (term, "neg")) {
    ramp->base = fb_symint_times (ramp->base, -1);
    for (int i = 0; i < term->shape.rank; i++)
      ramp->step[i] = fb_symint_times (x->ramp->step[i], -1);
  } else {
    return of_arithmetic (term, ramp);
  }
  return TRUE;
}

/* Positions are small. What is not may wrap, and then no longer rises evenly. */
static gboolean
is_modest (const FbSym *term, const FbRamp *ramp)
{
  double reach = ABS ((double)ramp->base->value);

  for (int i = 0; i < term->shape.rank; i++)
    reach += ABS ((double)ramp->step[i]->value) * (double)term->shape.at[i]->value;
  return reach < (term->dtype == FB_I32 ? 0x1p31 : 0x1p52);
}

void
fb_ramp_derive (FbSym *term)
{
  FbModel *model = term->model;
  FbRamp ramp = { model->zero };

  if (term->dtype != FB_I64 && term->dtype != FB_I32)
    return;
  for (int i = 0; i < FB_MAX_RANK; i++)
    ramp.step[i] = model->zero;
  if (!derive (term, &ramp))
    return;
  for (int i = 0; i < term->shape.rank; i++)
    if (term->shape.at[i] == model->one)
      ramp.step[i] = model->zero;
  if (is_modest (term, &ramp))
    term->ramp = g_memdup2 (&ramp, sizeof ramp);
}

gboolean
fb_ramp_subtract (const FbSym *a, const FbSym *b, int rank, FbRamp *ramp)
{
  FbRamp second;

  if (!fb_ramp_get (a, rank, ramp) || !fb_ramp_get (b, rank, &second))
    return FALSE;
  ramp->base = fb_symint_sub (ramp->base, second.base);
  for (int i = 0; i < rank; i++)
    ramp->step[i] = fb_symint_sub (ramp->step[i], second.step[i]);
  return TRUE;
}

gboolean
fb_ramp_at_least (const FbRamp *ramp, FbShape shape, int sign, gint64 number)
{
  const FbSymInt *least = fb_symint_times (ramp->base, sign);

  for (int i = 0; i < shape.rank; i++) {
    const FbSymInt *step = fb_symint_times (ramp->step[i], sign);

    if (fb_symint_at_least (step, 0))
      continue;
    if (!step->is_fixed)
      return FALSE;
    least = fb_symint_add (least, fb_symint_mul (step, fb_symint_plus (shape.at[i], -1)));
  }
  return fb_symint_at_least (least, number);
}
