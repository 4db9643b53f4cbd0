/* What a new term is compared with: identities, and the patterns that exporters leave. A rule looks
 * only backwards. One whose result has another dtype or shape than the draft is ignored. */
#include "interop/model/build.h"
#include "interop/model/private.h"

#include <math.h>

gboolean
fb_sym_keeps_last (const FbSym *term, int count)
{
  if (!fb_sym_is (term, "reshape") || MIN (term->shape.rank, term->in[0]->shape.rank) < count)
    return FALSE;
  for (int i = 1; i <= count; i++)
    if (fb_sym_extent (term, -i) != fb_sym_extent (term->in[0], -i))
      return FALSE;
  return TRUE;
}

FbSym *
fb_sym_beside_number (FbSym *term, const char *op, double *number)
{
  for (int i = 0; i < 2 && fb_sym_is (term, op); i++)
    if (fb_sym_get_number (term->in[1 - i], number))
      return term->in[i];
  return NULL;
}

static gboolean
is_exact_in (FbDtype dtype, FbDtype wide)
{
  return dtype == FB_BOOL
         || (fb_dtype_is_float (dtype) == fb_dtype_is_float (wide) && wide != FB_BOOL
             && fb_dtype_promote (dtype, wide) == wide);
}

/* Positions that an op gave, which are never negative. */
static gboolean
is_position (const FbSym *term)
{
  while (fb_sym_is (term, "reshape") || fb_sym_is (term, "expand"))
    term = term->in[0];
  return term->kind == FB_SYM_PORT && term->in[0]->kind == FB_SYM_NODE
         && g_str_equal (term->name, "indices");
}

static FbSym *
drop_neutral (FbSym *draft)
{
  static const struct {
    const char *op;
    double neutral;
    gboolean commutes;
  } rules[] = { { "add", 0, TRUE }, { "mul", 1, TRUE }, { "and", 1, TRUE }, { "or", 0, TRUE },
                { "sub", 0 },       { "div", 1 },       { "pow", 1 } };
  FbSym *x = draft->in[0];
  double number = 0;

  for (gsize i = 0; i < G_N_ELEMENTS (rules); i++)
    for (int side = 0; side <= rules[i].commutes && fb_sym_is (draft, rules[i].op); side++)
      if (fb_sym_is_number (draft->in[1 - side], rules[i].neutral))
        return draft->in[side];
  if (fb_sym_is (draft, "select") && fb_sym_get_number (x, &number))
    return fb_sym_cast (draft->in[number != 0 ? 1 : 2], draft->dtype);
  if (fb_sym_is (draft, "not") && fb_sym_is (x, "not"))
    return x->in[0];
  if (fb_sym_is (draft, "cast") && fb_sym_is (x, "cast") && is_exact_in (x->in[0]->dtype, x->dtype))
    return fb_sym_cast (x->in[0], draft->dtype);
  if ((fb_sym_is (draft, "cumsum") && fb_sym_is_number (x, 0))
      || (fb_sym_is (draft, "lt") && is_position (x) && fb_sym_is_number (draft->in[1], 0)))
    return fb_sym_cast (fb_sym_whole (draft->model, 0), draft->dtype);
  if ((fb_sym_is (draft, "gather") || fb_sym_is (draft, "gather_elements")) && fb_sym_uniform (x))
    return fb_sym_cast (fb_sym_uniform (x), draft->dtype);
  return NULL;
}

static FbSym *
recognise_root (FbSym *draft)
{
  FbSym *x = draft->in[0];

  if (fb_sym_is (draft, "pow") && fb_sym_is_number (draft->in[1], 0.5))
    return fb_sym_unary ("sqrt", x);
  if (fb_sym_is (draft, "pow") && fb_sym_is_number (draft->in[1], -0.5))
    return fb_sym_unary ("rsqrt", x);
  if (fb_sym_is (draft, "div") && fb_sym_is_number (x, 1))
    return fb_sym_unary ("reciprocal", draft->in[1]);
  if (fb_sym_is (draft, "reciprocal") && fb_sym_is (x, "sqrt"))
    return fb_sym_unary ("rsqrt", x->in[0]);
  return NULL;
}

/* A lookup by a range is a slice. */
static FbSym *
recognise_slice (FbSym *draft)
{
  FbModel *model = draft->model;
  const FbSym *indices = draft->in[1];
  const FbSymInt *count = model->one, *step = NULL;
  FbShape shape = indices->shape;

  if (!indices->ramp || !fb_symint_at_least (indices->ramp->base, 0))
    return NULL;
  for (int i = shape.rank - 1; i >= 0; i--) {
    if (indices->ramp->step[i] == model->zero) {
      shape.at[i] = model->one;
      continue;
    }
    step = step ? step : indices->ramp->step[i];
    if (!step->is_fixed || step->value < 1 || indices->ramp->step[i] != fb_symint_mul (step, count))
      return NULL;
    count = fb_symint_mul (count, shape.at[i]);
  }

  FbSym *x = draft->in[0];
  FbSym *part = fb_sym_narrow (x, draft->axis, indices->ramp->base, count, step ? step->value : 1);
  return fb_sym_reshape (part,
                         fb_shape_splice (model, x->shape, draft->axis, 1, shape.rank, shape.at));
}

/* Exporters merge the leading axes for a product or a transpose, and then restore them. */
static FbSym *
restore_batch (FbSym *draft)
{
  FbSym *y = draft->in[0], *bias = NULL;
  FbShape shape = draft->shape;

  if (fb_sym_keeps_last (draft, 2) && fb_sym_is (y, "transpose") && !y->attrs
      && fb_sym_is (y->in[0], "reshape")) {
    shape.at[shape.rank - 1] = fb_sym_extent (y, -2);
    shape.at[shape.rank - 2] = fb_sym_extent (y, -1);
    return fb_sym_swap (fb_sym_reshape (y->in[0], shape), -1, -2);
  }
  if (fb_sym_is (y, "add") && y->in[1]->shape.rank == 1) {
    bias = y->in[1];
    y = y->in[0];
  }
  if (!fb_sym_keeps_last (draft, 1) || shape.rank < 2 || !fb_sym_is (y, "matmul")
      || y->scope != draft->scope || y->in[1]->shape.rank != 2 || !fb_sym_is (y->in[0], "reshape")
      || fb_sym_count (y) != fb_sym_count (draft))
    return NULL;
  shape.at[shape.rank - 1] = fb_sym_extent (y->in[0], -1);
  y = fb_sym_matmul (fb_sym_reshape (y->in[0], shape), y->in[1]);
  return bias ? fb_sym_binary ("add", y, bias) : y;
}

/* The operand of @term, if that reduces @axis alone by @mode and keeps it. */
static FbSym *
get_reduced (const FbSym *term, const char *mode, int axis)
{
  if (!fb_sym_is (term, "reduce") || fb_sym_get_axes (term) != 1U << axis
      || term->shape.rank != term->in[0]->shape.rank
      || !g_str_equal (fb_json_get_string (term->attrs, "mode", ""), mode))
    return NULL;
  return term->in[0];
}

/* Whether @cond picks the rows of @softmax whose every score is -inf, where ours gives zeros. */
static gboolean
picks_empty_rows (const FbSym *cond, const FbSym *softmax)
{
  const FbSym *seen =
    fb_sym_is (cond, "not") ? get_reduced (cond->in[0], "max", softmax->axis) : NULL;
  const FbSym *test = fb_sym_is (seen, "not") ? seen->in[0] : NULL;

  return fb_sym_is (test, "eq") && test->in[0] == softmax->in[0]
         && fb_sym_is_number (test->in[1], -INFINITY);
}

/* One more score at the end of each row, whose share is then cut off, is a sink. */
static FbSym *
recognise_sink (FbSym *draft, FbSym *softmax)
{
  FbSym *all = softmax->in[0];
  int axis = softmax->axis;

  if (!fb_sym_is (all, "concat") || all->n_in != 2 || all->axis != axis || softmax->n_in > 1
      || axis != draft->shape.rank - 1 || !fb_symint_is (all->in[1]->shape.at[axis], 1)
      || !fb_symint_is (draft->start[axis], 0) || !fb_shape_equal (draft->shape, all->in[0]->shape))
    return NULL;

  FbSym *with_sink = fb_sym_draft (draft->model, "softmax", draft->shape, NULL);
  with_sink->axis = axis;
  fb_sym_wire (with_sink, "x", all->in[0]);
  fb_sym_wire (with_sink, "sink",
               fb_sym_is (all->in[1], "expand") ? all->in[1]->in[0] : all->in[1]);
  return fb_sym_finish (with_sink);
}

static FbSym *
recognise_softmax (FbSym *draft)
{
  FbSym *x = draft->in[0];

  if (fb_sym_is (draft, "softmax") && draft->n_in == 1) {
    FbSym *shifted =
      fb_sym_is (x, "cast") && is_exact_in (x->in[0]->dtype, x->dtype) ? x->in[0] : x;

    if (fb_sym_is (shifted, "sub")
        && get_reduced (shifted->in[1], "max", draft->axis) == shifted->in[0])
      return fb_sym_along_axis ("softmax", fb_sym_cast (shifted->in[0], x->dtype), draft->axis);
  }
  for (int i = 0; i < draft->shape.rank && fb_sym_is (draft, "div") && fb_sym_is (x, "exp"); i++)
    if (get_reduced (draft->in[1], "sum", i) == x && fb_sym_is (x->in[0], "sub")
        && get_reduced (x->in[0]->in[1], "max", i) == x->in[0]->in[0])
      return fb_sym_along_axis ("softmax", x->in[0], i);
  if (fb_sym_is (draft, "select") && fb_sym_is (draft->in[2], "softmax")
      && fb_sym_is_number (draft->in[1], 0) && picks_empty_rows (x, draft->in[2]))
    return draft->in[2];
  if (fb_sym_is (draft, "slice") && fb_sym_is (x, "softmax"))
    return recognise_sink (draft, x);
  return NULL;
}

FbSym *
fb_sym_recognise (FbSym *draft)
{
  static FbSym *(*const rules[]) (FbSym *) = {
    drop_neutral,      recognise_root,    recognise_softmax,      fb_sym_match_activation,
    fb_sym_match_norm, fb_sym_match_rope, fb_sym_match_attention, fb_sym_match_experts,
  };
  FbSym *found = NULL;

  for (gsize i = 0; i < G_N_ELEMENTS (rules) && !found; i++)
    found = rules[i](draft);
  if (!found && fb_sym_is (draft, "gather"))
    found = recognise_slice (draft);
  if (!found && fb_sym_is (draft, "reshape"))
    found = restore_batch (draft);
  return found ? fb_sym_expand (found, draft->shape) : NULL;
}
