/* The functions of ir/pointwise.h. */
#include "interop/onnx-writer/writer.h"

#include <math.h>

static const char *
is_negative (FbOnnxWriter *w, const char *x)
{
  return EMIT (w, "Less", x, NUMBER (w, 0));
}

static const char *
equals (FbOnnxWriter *w, const char *x, double value)
{
  return EMIT (w, "Equal", x, NUMBER (w, value));
}

static const char *
relu (FbOnnxWriter *w, const char *x, double slope, double limit)
{
  FbDtype compute = w->prim->compute, real = compute == FB_I64 ? FB_F64 : compute;
  const char *below = NUMBER (w, 0), *above = x;

  if (compute == FB_F32 && limit == INFINITY)
    return slope == 0 ? EMIT (w, "Relu", x)
                      : fb_onnx_with_real (w, EMIT (w, "LeakyRelu", x), "alpha", slope);
  if (compute == FB_F32 && slope == 0 && limit >= 0)
    return EMIT (w, "Clip", x, below, NUMBER (w, limit));

  const char *wide = fb_onnx_emit_cast (w, x, compute, real);
  if (slope != 0)
    below = fb_onnx_emit_cast (w, EMIT (w, "Mul", wide, fb_onnx_emit_number (w, real, slope)), real,
                               compute);
  if (limit != INFINITY)
    above = EMIT (w, "Where", EMIT (w, "Greater", wide, fb_onnx_emit_number (w, real, limit)),
                  NUMBER (w, limit), x);
  return EMIT (w, "Where", is_negative (w, x), below, above);
}

static const char *
elu (FbOnnxWriter *w, const char *x, double alpha)
{
  if (w->prim->compute == FB_F32)
    return fb_onnx_with_real (w, EMIT (w, "Elu", x), "alpha", alpha);
  return EMIT (
    w, "Where", EMIT (w, "Greater", x, NUMBER (w, 0)), x,
    EMIT (w, "Mul", EMIT (w, "Sub", EMIT (w, "Exp", x), NUMBER (w, 1)), NUMBER (w, alpha)));
}

static const char *
softplus (FbOnnxWriter *w, const char *x, double beta)
{
  if (beta == 1)
    return EMIT (w, "Softplus", x);
  return EMIT (w, "Div", EMIT (w, "Softplus", EMIT (w, "Mul", x, NUMBER (w, beta))),
               NUMBER (w, beta));
}

/* True of -0 too. */
static const char *
has_sign_bit (FbOnnxWriter *w, const char *x)
{
  return is_negative (w, EMIT (w, "Add", x, EMIT (w, "Reciprocal", x)));
}

static const char *
angle (FbOnnxWriter *w, const char *y, const char *x)
{
  /* Two zeros, and two infinities, have no quotient. */
  const char *slope =
    EMIT (w, "Where", EMIT (w, "Equal", EMIT (w, "Abs", y), EMIT (w, "Abs", x)),
          EMIT (w, "Mul", EMIT (w, "Sign", y), EMIT (w, "Sign", x)), EMIT (w, "Div", y, x));
  const char *turn = EMIT (w, "Where", has_sign_bit (w, y), NUMBER (w, -G_PI), NUMBER (w, G_PI));

  return EMIT (w, "Add", EMIT (w, "Atan", slope),
               EMIT (w, "Where", has_sign_bit (w, x), turn, NUMBER (w, 0)));
}

/* Whether dividing an integer by it may trap. */
static const char *
traps (FbOnnxWriter *w, const char *b)
{
  return EMIT (w, "Or", equals (w, b, 0), equals (w, b, -1));
}

/* With the sign of @a. */
static const char *
modulo (FbOnnxWriter *w, const char *a, const char *b)
{
  if (w->prim->compute != FB_I64)
    return fb_onnx_with (w, EMIT (w, "Mod", a, b), "fmod", 1);
  b = EMIT (w, "Where", traps (w, b), NUMBER (w, 1), b);
  return EMIT (w, "Sub", a, EMIT (w, "Mul", EMIT (w, "Div", a, b), b));
}

static const char *
floor_divide (FbOnnxWriter *w, const char *a, const char *b)
{
  gboolean is_whole = w->prim->compute == FB_I64;
  const char *rest = modulo (w, a, b), *is_special = is_whole ? traps (w, b) : equals (w, b, 0);
  const char *quotient =
    EMIT (w, "Div", EMIT (w, "Sub", a, rest), EMIT (w, "Where", is_special, NUMBER (w, 1), b));
  const char *was_rounded_up = EMIT (w, "And", EMIT (w, "Not", equals (w, rest, 0)),
                                     EMIT (w, "Xor", is_negative (w, rest), is_negative (w, b)));

  return EMIT (w, "Where", is_special, EMIT (w, is_whole ? "Mul" : "Div", a, b),
               EMIT (w, "Sub", is_whole ? quotient : EMIT (w, "Round", quotient),
                     fb_onnx_emit_cast (w, was_rounded_up, FB_BOOL, w->prim->compute)));
}

/* By squaring, since runtimes take Pow of integers through doubles, which do not wrap. */
static const char *
whole_power (FbOnnxWriter *w, const char *base, const char *exponent)
{
  const FbValue *given = w->prim->operands[1];
  int bits = given->prim->kind == FB_PRIM_CONSTANT
               ? (int)g_bit_storage (given->prim->params.constant.whole)
               : fb_dtype_bits (given->type.dtype);
  const char *y = NUMBER (w, 1), *square = base;

  for (int bit = 0; bit < MIN (bits, 63); bit++) {
    const char *is_clear = equals (w, EMIT (w, "BitwiseAnd", exponent, WHOLE (w, 1LL << bit)), 0);

    y = EMIT (w, "Where", is_clear, y, EMIT (w, "Mul", y, square));
    square = EMIT (w, "Mul", square, square);
  }
  return EMIT (w, "Where",
               EMIT (w, "And", is_negative (w, exponent),
                     EMIT (w, "Not", equals (w, EMIT (w, "Abs", base), 1))),
               NUMBER (w, 0), y);
}

/* ONNX shifts only unsigned integers, so this multiplies or divides by a power of two. */
static const char *
shift (FbOnnxWriter *w, const char *x, const char *count, gboolean left)
{
  int last = left ? 63 : 62;
  const char *within = fb_onnx_emit_clamp (w, count, 0, last);
  const char *gone =
    left ? NUMBER (w, 0) : EMIT (w, "Where", is_negative (w, x), NUMBER (w, -1), NUMBER (w, 0));
  gint64 powers[64];

  for (gsize i = 0; i < G_N_ELEMENTS (powers); i++)
    powers[i] = (gint64)((guint64)1 << i);

  const char *power = fb_onnx_emit_gather (w, fb_onnx_emit_list (w, powers, last + 1), within, 0);
  return EMIT (w, "Where", EMIT (w, "Equal", count, within),
               left ? EMIT (w, "Mul", x, power) : floor_divide (w, x, power), gone);
}

static const char *
apply (FbOnnxWriter *w, FbFunction fn, const char *a, const char *b, const char *c)
{
  double p = w->prim->params.pointwise.p, q = w->prim->params.pointwise.q;
  gboolean is_whole = w->prim->compute == FB_I64;

  /* clang-format off */
  switch (fn) {
  case FB_FN_IDENTITY: return a;
  case FB_FN_ABS: return EMIT (w, "Abs", a);
  case FB_FN_NEG: return EMIT (w, "Neg", a);
  case FB_FN_CEIL: return is_whole ? a : EMIT (w, "Ceil", a);
  case FB_FN_FLOOR: return is_whole ? a : EMIT (w, "Floor", a);
  case FB_FN_ROUND: return is_whole ? a : EMIT (w, "Round", a);
  case FB_FN_EXP: return EMIT (w, "Exp", a);
  case FB_FN_LOG: return EMIT (w, "Log", a);
  case FB_FN_SQRT: return EMIT (w, "Sqrt", a);
  case FB_FN_RSQRT: return EMIT (w, "Reciprocal", EMIT (w, "Sqrt", a));
  case FB_FN_RECIPROCAL: return EMIT (w, "Reciprocal", a);
  case FB_FN_SIN: return EMIT (w, "Sin", a);
  case FB_FN_COS: return EMIT (w, "Cos", a);
  case FB_FN_TAN: return EMIT (w, "Tan", a);
  case FB_FN_ERF: return EMIT (w, "Erf", a);
  case FB_FN_TANH: return EMIT (w, "Tanh", a);
  case FB_FN_SIGMOID: return EMIT (w, "Sigmoid", a);
  case FB_FN_SILU: return EMIT (w, "Mul", a, EMIT (w, "Sigmoid", a));
  case FB_FN_GELU: return EMIT (w, "Gelu", a);
  case FB_FN_GELU_TANH:
    a = EMIT (w, "Gelu", a);
    fb_onnx_draft_set_text (w->draft, "approximate", "tanh");
    return a;
  case FB_FN_RELU: return relu (w, a, p, q);
  case FB_FN_ELU: return elu (w, a, p);
  case FB_FN_SOFTPLUS: return softplus (w, a, p);
  case FB_FN_ADD: return EMIT (w, "Add", a, b);
  case FB_FN_SUB: return EMIT (w, "Sub", a, b);
  case FB_FN_MUL: return EMIT (w, "Mul", a, b);
  case FB_FN_DIV: return EMIT (w, "Div", a, b);
  case FB_FN_POW: return is_whole ? whole_power (w, a, b) : EMIT (w, "Pow", a, b);
  case FB_FN_MOD: return modulo (w, a, b);
  case FB_FN_FLOOR_DIV: return floor_divide (w, a, b);
  case FB_FN_MAX: return EMIT (w, "Max", a, b);
  case FB_FN_MIN: return EMIT (w, "Min", a, b);
  case FB_FN_ATAN2: return angle (w, a, b);
  case FB_FN_ADD_SQUARE: return EMIT (w, "Add", a, EMIT (w, "Mul", b, b));
  case FB_FN_EQ: return EMIT (w, "Equal", a, b);
  case FB_FN_NE: return EMIT (w, "Not", EMIT (w, "Equal", a, b));
  case FB_FN_LT: return EMIT (w, "Less", a, b);
  case FB_FN_LE: return EMIT (w, "LessOrEqual", a, b);
  case FB_FN_GT: return EMIT (w, "Greater", a, b);
  case FB_FN_GE: return EMIT (w, "GreaterOrEqual", a, b);
  case FB_FN_NOT: return EMIT (w, "Not", a);
  case FB_FN_AND: return EMIT (w, "And", a, b);
  case FB_FN_OR: return EMIT (w, "Or", a, b);
  case FB_FN_SELECT: return EMIT (w, "Where", a, b, c);
  case FB_FN_BIT_AND: return EMIT (w, "BitwiseAnd", a, b);
  case FB_FN_BIT_OR: return EMIT (w, "BitwiseOr", a, b);
  case FB_FN_BIT_XOR: return EMIT (w, "BitwiseXor", a, b);
  case FB_FN_SHIFT_LEFT: return shift (w, a, b, TRUE);
  case FB_FN_SHIFT_RIGHT: return shift (w, a, b, FALSE);
  }
  /* clang-format on */
  g_assert_not_reached ();
}

void
fb_onnx_write_pointwise (FbOnnxWriter *w)
{
  const FbPrim *prim = w->prim;
  const FbType *type = &prim->outputs[0]->type;
  FbFunction fn = prim->params.pointwise.fn;
  gboolean is_logic = fn == FB_FN_NOT || fn == FB_FN_AND || fn == FB_FN_OR;
  FbType reached = prim->operands[0]->type;
  const char *x[3] = { NULL };

  for (int slot = 0; slot < fb_function_arity (fn); slot++) {
    gboolean is_tested = is_logic || (fn == FB_FN_SELECT && slot == 0);

    x[slot] = fn == FB_FN_IDENTITY
                ? fb_onnx_operand_to_move (w, slot)
                : fb_onnx_operand_as (w, slot, is_tested ? FB_BOOL : prim->compute);
    fb_type_broadcast (&reached, &prim->operands[slot]->type);
  }

  const char *y = apply (w, fn, x[0], x[1], x[2]);
  if (!fb_type_same_shape (&reached, type))
    y = EMIT (w, "Expand", y, fb_onnx_emit_list (w, type->shape, type->rank));
  if (fn == FB_FN_IDENTITY)
    fb_onnx_give_moved (w, y);
  else
    fb_onnx_give (w, 0, y, fb_function_is_test (fn) ? FB_BOOL : prim->compute);
}
