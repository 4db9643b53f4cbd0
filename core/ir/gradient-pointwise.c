/* The derivatives of the pointwise functions. Ties and kinks go as in PyTorch. */
#include "ir/gradient-rules.h"

#include <math.h>

#define ADD(x, y) fb_binary (b, FB_FN_ADD, x, y)
#define SUB(x, y) fb_binary (b, FB_FN_SUB, x, y)
#define MUL(x, y) fb_binary (b, FB_FN_MUL, x, y)
#define DIV(x, y) fb_binary (b, FB_FN_DIV, x, y)
#define NEG(x) fb_unary (b, FB_FN_NEG, x)

FbValue *
fb_number_like (FbBuilder *b, const FbValue *like, double value)
{
  return fb_real (b, like->type.dtype == FB_F64 ? FB_F64 : FB_F32, value);
}

static FbValue *
except_where (FbBuilder *b, FbValue *condition, FbValue *x)
{
  return fb_select (b, condition, fb_number_like (b, x, 0), x);
}

FbValue *
fb_sum_of (FbBuilder *b, FbValue *x, FbValue *y)
{
  return x && y ? ADD (x, y) : x ? x : y;
}

static FbValue *
test (FbBuilder *b, FbValue *x, FbFunction fn, double bound)
{
  return fb_binary (b, fn, x, fb_number_like (b, x, bound));
}

static FbValue *
scaled (FbBuilder *b, FbValue *x, double factor)
{
  return factor == 1 ? x : MUL (x, fb_number_like (b, x, factor));
}

static FbValue *
shifted (FbBuilder *b, FbValue *x, double term)
{
  return ADD (x, fb_number_like (b, x, term));
}

static FbValue *
one_minus (FbBuilder *b, FbValue *x)
{
  return SUB (fb_number_like (b, x, 1), x);
}

FbValue *
fb_signed_as (FbBuilder *b, FbValue *factor, FbValue *x)
{
  FbValue *below = fb_or_zero (b, test (b, x, FB_FN_LT, 0), NEG (factor));

  return fb_select (b, test (b, x, FB_FN_GT, 0), factor, below);
}

/* exp (@rate · x²) */
static FbValue *
bell (FbBuilder *b, FbValue *x, double rate)
{
  return fb_unary (b, FB_FN_EXP, scaled (b, MUL (x, x), rate));
}

static FbValue *
gelu_slope (FbBuilder *b, FbValue *x)
{
  FbValue *erf = fb_unary (b, FB_FN_ERF, scaled (b, x, M_SQRT1_2));
  FbValue *cdf = shifted (b, scaled (b, erf, 0.5), 0.5);

  return ADD (cdf, MUL (x, scaled (b, bell (b, x, -0.5), M_2_SQRTPI * M_SQRT1_2 / 2)));
}

/* Of x · sigmoid (u), where @rise is x · du/dx. */
static FbValue *
gate_slope (FbBuilder *b, FbValue *u, FbValue *rise)
{
  FbValue *gate = fb_unary (b, FB_FN_SIGMOID, u);

  return MUL (gate, shifted (b, MUL (rise, one_minus (b, gate)), 1));
}

static FbValue *
gelu_tanh_slope (FbBuilder *b, FbValue *x)
{
  FbValue *linear = scaled (b, x, 2 * M_2_SQRTPI * M_SQRT1_2);
  FbValue *cubic = MUL (linear, scaled (b, MUL (x, x), 0.044715));
  FbValue *u = ADD (linear, cubic);

  return gate_slope (b, u, ADD (u, scaled (b, cubic, 2)));
}

/* A plain ReLU reads its result, which the next layer keeps anyway. */
static FbValue *
relu_gradient (FbBuilder *b, const FbPrim *prim, FbValue *y, FbValue *dy)
{
  double slope = prim->params.pointwise.p, limit = prim->params.pointwise.q;
  FbValue *x = prim->operands[0], *dx;

  if (slope == 0) {
    dx = except_where (b, test (b, limit == INFINITY ? y : x, FB_FN_LE, 0), dy);
  } else {
    FbValue *leak = scaled (b, dy, slope);

    dx = fb_select (b, test (b, x, FB_FN_GT, 0), dy, leak);
  }
  if (limit == INFINITY)
    return dx;
  return except_where (b, test (b, x, FB_FN_GE, MAX (limit, 0)), dx);
}

static FbValue *
elu_gradient (FbBuilder *b, FbValue *x, double alpha, FbValue *dy)
{
  FbValue *below = MUL (scaled (b, fb_unary (b, FB_FN_EXP, x), alpha), dy);

  return fb_select (b, test (b, x, FB_FN_GT, 0), dy, below);
}

static void
pow_gradients (FbBuilder *b, FbValue *const *in, FbValue *y, FbValue *dy, FbValue **grads)
{
  const FbPrim *written = in[1]->base->prim;
  gboolean is_square = written->kind == FB_PRIM_CONSTANT && written->params.constant.real == 2;
  FbValue *less = SUB (in[1], fb_number_like (b, y, 1));
  FbValue *slope = MUL (is_square ? in[0] : fb_binary (b, FB_FN_POW, in[0], less), in[1]);
  FbValue *is_zero = test (b, in[0], FB_FN_EQ, 0);
  FbValue *is_flat = fb_binary (b, FB_FN_AND, is_zero, test (b, in[1], FB_FN_GE, 0));

  grads[0] = MUL (is_square ? slope : except_where (b, test (b, in[1], FB_FN_EQ, 0), slope), dy);
  grads[1] = MUL (except_where (b, is_flat, MUL (y, fb_unary (b, FB_FN_LOG, in[0]))), dy);
}

/* A tie gives half to each. */
static void
extreme_gradients (FbBuilder *b, FbFunction loses, FbValue *const *in, FbValue *dy, FbValue **grads)
{
  FbValue *is_tie = fb_binary (b, FB_FN_EQ, in[0], in[1]);
  FbValue *share = fb_select (b, is_tie, scaled (b, dy, 0.5), dy);

  for (int slot = 0; slot < 2; slot++)
    grads[slot] = except_where (b, fb_binary (b, loses, in[slot], in[!slot]), share);
}

static void
atan2_gradients (FbBuilder *b, FbValue *const *in, FbValue *dy, FbValue **grads)
{
  FbValue *square = fb_binary (b, FB_FN_ADD_SQUARE, MUL (in[0], in[0]), in[1]);
  FbValue *is_origin = test (b, square, FB_FN_EQ, 0);
  FbValue *share = except_where (b, is_origin, DIV (dy, square));

  grads[0] = MUL (in[1], share);
  grads[1] = NEG (MUL (in[0], share));
}

/* What @x is an exact copy of. */
static const FbValue *
find_original (const FbValue *x)
{
  while (x->prim->kind == FB_PRIM_POINTWISE && x->prim->params.pointwise.fn == FB_FN_IDENTITY
         && fb_dtype_promote (x->prim->operands[0]->type.dtype, x->type.dtype) == x->type.dtype)
    x = x->prim->operands[0];
  return x;
}

/* Whether they are the same views of one value. */
static gboolean
is_same (const FbValue *x, const FbValue *y)
{
  x = find_original (x);
  y = find_original (y);
  return x == y
         || (x->prim->kind == FB_PRIM_VIEW && y->prim->kind == FB_PRIM_VIEW
             && x->prim->params.view.kind == y->prim->params.view.kind && x->offset == y->offset
             && fb_type_equal (&x->type, &y->type)
             && fb_type_equal (&x->prim->operands[0]->type, &y->prim->operands[0]->type)
             && is_same (x->prim->operands[0], y->prim->operands[0]));
}

/* The scale that dequantize has multiplied a gradient by cancels with that of quantize. */
static FbValue *
divide (FbBuilder *b, FbValue *dy, FbValue *divisor)
{
  const FbPrim *product = dy->prim;

  if (product->kind == FB_PRIM_POINTWISE && product->params.pointwise.fn == FB_FN_MUL && !dy->port
      && is_same (product->operands[0], divisor)
      && fb_type_same_shape (&product->operands[1]->type, &dy->type))
    return product->operands[1];
  return DIV (dy, divisor);
}

/* In the shape of the result. The forward's values go first in each product, so that the gradient
 * takes their layout. */
static void
differentiate (FbBuilder *b, const FbPrim *prim, FbValue *dy, FbValue **grads)
{
  FbValue *in[3];

  /* A slot that the function lacks repeats its last. */
  for (int slot = 0; slot < 3; slot++)
    in[slot] =
      slot < MAX (prim->n_operands, 1) ? fb_recall (b, prim->operands[slot]) : in[slot - 1];

  FbValue *x = in[0], *y = fb_stored (b, prim->outputs[0]);
  double p = prim->params.pointwise.p;

  switch (prim->params.pointwise.fn) {
  case FB_FN_IDENTITY:
    grads[0] = dy;
    break;
  case FB_FN_ABS:
    grads[0] = fb_signed_as (b, dy, x);
    break;
  case FB_FN_NEG:
    grads[0] = NEG (dy);
    break;
  case FB_FN_EXP:
    grads[0] = MUL (y, dy);
    break;
  case FB_FN_LOG:
    grads[0] = DIV (dy, x);
    break;
  case FB_FN_SQRT:
    grads[0] = DIV (dy, scaled (b, y, 2));
    break;
  case FB_FN_RSQRT:
    grads[0] = MUL (scaled (b, MUL (MUL (y, y), y), -0.5), dy);
    break;
  case FB_FN_RECIPROCAL:
    grads[0] = MUL (NEG (MUL (y, y)), dy);
    break;
  case FB_FN_SIN:
    grads[0] = MUL (fb_unary (b, FB_FN_COS, x), dy);
    break;
  case FB_FN_COS:
    grads[0] = MUL (NEG (fb_unary (b, FB_FN_SIN, x)), dy);
    break;
  case FB_FN_TAN:
    grads[0] = MUL (shifted (b, MUL (y, y), 1), dy);
    break;
  case FB_FN_ERF:
    grads[0] = MUL (scaled (b, bell (b, x, -1), M_2_SQRTPI), dy);
    break;
  case FB_FN_TANH:
    grads[0] = MUL (one_minus (b, MUL (y, y)), dy);
    break;
  case FB_FN_SIGMOID:
    grads[0] = MUL (MUL (y, one_minus (b, y)), dy);
    break;
  case FB_FN_SILU:
    grads[0] = MUL (gate_slope (b, x, x), dy);
    break;
  case FB_FN_GELU:
    grads[0] = MUL (gelu_slope (b, x), dy);
    break;
  case FB_FN_GELU_TANH:
    grads[0] = MUL (gelu_tanh_slope (b, x), dy);
    break;
  case FB_FN_RELU:
    grads[0] = relu_gradient (b, prim, y, dy);
    break;
  case FB_FN_ELU:
    grads[0] = elu_gradient (b, x, p, dy);
    break;
  case FB_FN_SOFTPLUS:
    grads[0] = MUL (fb_unary (b, FB_FN_SIGMOID, scaled (b, x, p)), dy);
    break;
  case FB_FN_ADD:
    grads[0] = grads[1] = dy;
    break;
  case FB_FN_SUB:
    grads[0] = dy;
    grads[1] = NEG (dy);
    break;
  case FB_FN_MUL:
    grads[0] = MUL (in[1], dy);
    grads[1] = MUL (x, dy);
    break;
  case FB_FN_DIV:
    grads[0] = divide (b, dy, in[1]);
    grads[1] = MUL (NEG (DIV (DIV (x, in[1]), in[1])), dy);
    break;
  case FB_FN_POW:
    pow_gradients (b, in, y, dy, grads);
    break;
  case FB_FN_MOD:
    grads[0] = dy;
    grads[1] =
      MUL (fb_unary (b, FB_FN_ROUND, DIV (SUB (fb_binary (b, FB_FN_MOD, x, in[1]), x), in[1])), dy);
    break;
  case FB_FN_MAX:
    extreme_gradients (b, FB_FN_LT, in, dy, grads);
    break;
  case FB_FN_MIN:
    extreme_gradients (b, FB_FN_GT, in, dy, grads);
    break;
  case FB_FN_ATAN2:
    atan2_gradients (b, in, dy, grads);
    break;
  case FB_FN_ADD_SQUARE:
    grads[0] = dy;
    grads[1] = MUL (scaled (b, in[1], 2), dy);
    break;
  case FB_FN_SELECT:
    grads[1] = fb_or_zero (b, x, dy);
    grads[2] = except_where (b, x, dy);
    break;
  /* These are flat between their jumps. */
  case FB_FN_CEIL:
  case FB_FN_FLOOR:
  case FB_FN_ROUND:
  case FB_FN_FLOOR_DIV:
  case FB_FN_NOT:
  case FB_FN_EQ:
  case FB_FN_NE:
  case FB_FN_LT:
  case FB_FN_LE:
  case FB_FN_GT:
  case FB_FN_GE:
  case FB_FN_AND:
  case FB_FN_OR:
  case FB_FN_BIT_AND:
  case FB_FN_BIT_OR:
  case FB_FN_BIT_XOR:
  case FB_FN_SHIFT_LEFT:
  case FB_FN_SHIFT_RIGHT:
    break;
  }
}

void
fb_pointwise_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d, FbValue **grads)
{
  differentiate (b, forward, d[0], grads);
  for (int slot = 0; slot < forward->n_operands; slot++)
    if (grads[slot])
      grads[slot] = fb_sum_to (b, grads[slot], &forward->operands[slot]->type);
}
