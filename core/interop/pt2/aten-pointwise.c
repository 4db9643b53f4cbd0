/* PyTorch's pointwise ops, and Python's arithmetic on sizes. */
#include "interop/pt2/private.h"

static void
divide (FbForeignOp *op)
{
  static const char *const of_floats[] = { "x / other", "trunc(x / other)", "floor_div(x, other)" };
  int mode = fb_foreign_choice (op, "rounding_mode", "none trunc floor");

  fb_foreign_give (op, fb_foreign_compute (op, mode == 1 && !fb_dtype_is_float (op->dtype)
                                                 ? "trunc_div(x, other)"
                                                 : of_floats[mode]));
}

static void
gelu (FbForeignOp *op)
{
  fb_foreign_give (
    op, fb_sym_unary (fb_foreign_choice (op, "approximate", "none tanh") ? "gelu_tanh" : "gelu",
                      op->x));
}

static void
elu (FbForeignOp *op)
{
  fb_foreign_give (
    op,
    fb_foreign_compute (op, fb_foreign_real (op, "input_scale", 1) == 1
                              ? "scale?1 * elu(x, alpha=alpha?1)"
                              : "scale?1 * select(gt(x, 0), x, alpha?1 * expm1(x * input_scale))"));
}

static void
clamp (FbForeignOp *op)
{
  FbSym *low = fb_foreign_find (op, "min"), *high = fb_foreign_find (op, "max");

  fb_foreign_give (op, fb_sym_clamp (fb_sym_cast (op->x, op->dtype), low, high));
}

/* For an op that leaves integers as they are. */
static void
round_floats (FbForeignOp *op)
{
  if (!fb_dtype_is_float (op->x->dtype))
    fb_foreign_give (op, op->x);
  else if (fb_foreign_has (op, "decimals"))
    fb_foreign_give (
      op, fb_foreign_compute (op, "round(x * pow(10.0, decimals)) / pow(10.0, decimals)"));
  else
    fb_foreign_formula (op);
}

static void
where (FbForeignOp *op)
{
  FbSym *cond = fb_foreign_term (op, "condition"), *a = fb_foreign_term (op, "self");

  fb_foreign_give (op, fb_sym_select (cond, a, fb_foreign_term (op, "other")));
}

static void
prelu (FbForeignOp *op)
{
  FbSym *weight = fb_foreign_term (op, "weight");

  if (weight->shape.rank == 1 && op->x->shape.rank > 2)
    fb_foreign_set (op, (FbForeignArg){ "weight", fb_sym_along (weight, 1, op->x->shape.rank) });
  fb_foreign_formula (op);
}

static void
glu (FbForeignOp *op)
{
  gint64 axis = fb_foreign_int (op, "dim", -1);
  const FbSymInt *half =
    fb_symint_over (op->x->shape.at[fb_model_axis (op->model, axis, op->x->shape.rank)], 2);
  FbSym *a = fb_sym_narrow (op->x, axis, op->model->zero, half, 1);

  fb_foreign_give (
    op,
    fb_sym_binary ("mul", a, fb_sym_unary ("sigmoid", fb_sym_narrow (op->x, axis, half, half, 1))));
}

static void
nan_to_num (FbForeignOp *op)
{
  FbSym *largest = fb_sym_real (op->model, fb_dtype_max (op->x->dtype));

  fb_foreign_set (op, (FbForeignArg){ "largest", largest });
  fb_foreign_formula (op);
}

static void
softplus (FbForeignOp *op)
{
  /* From 20 on, the function and x are the same number. */
  gboolean is_plain = fb_foreign_real (op, "threshold", 20) >= 20;

  fb_foreign_give (op, fb_foreign_compute (
                         op, is_plain
                               ? "softplus(x, beta=beta?1)"
                               : "select(gt(x * beta?1, threshold), x, softplus(x, beta=beta?1))"));
}

static void
drop_out (FbForeignOp *op)
{
  double p = fb_foreign_real (op, "p", 0);

  if (!fb_foreign_int (op, "train", 1) || p == 0) {
    fb_foreign_give (op, op->x);
  } else if (op->rule->text) {
    fb_model_refuse (op->model, "it is in training mode. Call model.eval() before the export");
  } else {
    fb_model_warn (op->model,
                   "The model drops cells at random, and others than PyTorch would. Call "
                   "model.eval() before the export for the same numbers.");
    fb_foreign_give (op, fb_sym_make ("dropout", op->x->shape,
                                      fb_json_object ("p", fb_json_real (p), "seed",
                                                      fb_json_int (op->x->id), NULL),
                                      "x", op->x, NULL));
  }
}

/* Python's int(): what it gives must be a size. */
static void
to_whole (FbForeignOp *op)
{
  FbSym *whole = fb_sym_cast (fb_foreign_compute (op, op->rule->text), FB_I64);

  fb_foreign_give (op, whole->varies ? whole : fb_sym_weaken (fb_sym_to_literal (whole, "a size")));
}

#define F fb_foreign_formula

const FbForeignRule fb_aten_pointwise[] = {
  { "add", F, "x + other * alpha?1" },
  { "sub subtract", F, "x - other * alpha?1" },
  { "rsub", F, "other - x * alpha?1" },
  { "mul multiply", F, "x * other" },
  { "div divide true_divide", divide },
  { "floor_divide", F, "floor_div(x, other)" },
  { "fmod", F, "mod(x, other)" },
  { "remainder", F, "remainder(x, other)" },
  { "pow float_power", F, "pow(x, exponent)" },
  { "square", F, "pow(x, 2)" },
  { "maximum", F, "max(x, other)" },
  { "minimum", F, "min(x, other)" },
  { "fmax", F, "select(is_nan(x), other, select(is_nan(other), x, max(x, other)))" },
  { "fmin", F, "select(is_nan(x), other, select(is_nan(other), x, min(x, other)))" },
  { "addcmul", F, "x + value?1 * tensor1 * tensor2" },
  { "addcdiv", F, "x + value?1 * tensor1 / tensor2" },
  { "lerp", F, "x + weight * (end - x)" },
  { "neg negative", F, "-x" },
  { "abs absolute", F, "abs(x)" },
  { "sign sgn", F, "sign(x)" },
  { "copysign", F, "select(or(lt(other, 0), lt(1 / other, 0)), -abs(x), abs(x))" },
  { "heaviside", F, "select(eq(x, 0), values, gt(x, 0))" },
  { "ldexp", F, "x * pow(2.0, other)" },
  { "reciprocal", F, "reciprocal(x)" },
  { "ceil", round_floats, "ceil(x)" },
  { "floor", round_floats, "floor(x)" },
  { "round", round_floats, "round(x)" },
  { "trunc fix", round_floats, "trunc(x)" },
  { "frac", F, "x - trunc(x)" },
  { "clamp clip clamp_min clamp_max", clamp },
  { "nan_to_num", nan_to_num,
    "select(is_nan(x), nan?0, select(eq(x, inf), posinf?largest, select(eq(x, -inf), "
    "neginf?-largest, x)))" },

  { "exp", F, "exp(x)" },
  { "exp2", F, "pow(2.0, x)" },
  { "expm1 special_expm1", F, "expm1(x)" },
  { "log", F, "log(x)" },
  { "log2", F, "log(x) * 1.4426950408889634" },
  { "log10", F, "log(x) * 0.4342944819032518" },
  { "log1p special_log1p", F, "log1p(x)" },
  { "logaddexp", F,
    "select(eq(x, other), x + 0.6931471805599453, max(x, other) + softplus(-abs(x - other)))" },
  { "xlogy", F, "select(and(eq(x, 0), not(is_nan(other))), 0, x * log(other))" },
  { "logit", F, "log(x / (1 - x))" },
  { "sqrt", F, "sqrt(x)" },
  { "rsqrt", F, "rsqrt(x)" },
  { "hypot", F, "sqrt(x * x + other * other)" },
  { "sin", F, "sin(x)" },
  { "cos", F, "cos(x)" },
  { "tan", F, "tan(x)" },
  { "sinc", F, "select(eq(x, 0), 1, sin(x * 3.141592653589793) / (x * 3.141592653589793))" },
  { "asin arcsin", F, "asin(x)" },
  { "acos arccos", F, "acos(x)" },
  { "atan arctan", F, "atan(x)" },
  { "atan2 arctan2", F, "atan2(x, other)" },
  { "sinh", F, "sinh(x)" },
  { "cosh", F, "cosh(x)" },
  { "tanh", F, "tanh(x)" },
  { "asinh arcsinh", F, "asinh(x)" },
  { "acosh arccosh", F, "acosh(x)" },
  { "atanh arctanh", F, "atanh(x)" },
  { "erf special_erf", F, "erf(x)" },
  { "erfc special_erfc", F, "1 - erf(x)" },
  { "deg2rad", F, "x * 0.017453292519943295" },
  { "rad2deg", F, "x * 57.29577951308232" },

  { "eq", F, "eq(x, other)" },
  { "ne not_equal", F, "ne(x, other)" },
  { "lt less", F, "lt(x, other)" },
  { "le less_equal", F, "le(x, other)" },
  { "gt greater", F, "gt(x, other)" },
  { "ge greater_equal", F, "ge(x, other)" },
  { "isclose", F,
    "or(eq(x, other), and(lt(abs(x - other), inf), le(abs(x - other), atol?1e-8 + rtol?1e-5 * "
    "abs(other))))" },
  { "isnan", F, "is_nan(x)" },
  { "isinf", F, "is_inf(x)" },
  { "isposinf", F, "eq(x, inf)" },
  { "isneginf", F, "eq(x, -inf)" },
  { "isfinite", F, "lt(abs(x), inf)" },
  { "logical_and", F, "and(x, other)" },
  { "logical_or", F, "or(x, other)" },
  { "logical_xor", F, "xor(x, other)" },
  { "logical_not", F, "not(x)" },
  { "bitwise_and __and__", F, "bit_and(x, other)" },
  { "bitwise_or __or__", F, "bit_or(x, other)" },
  { "bitwise_xor __xor__", F, "bit_xor(x, other)" },
  { "bitwise_not __invert__", F, "bit_not(x)" },
  { "bitwise_left_shift __lshift__", F, "shift_left(x, other)" },
  { "bitwise_right_shift __rshift__", F, "shift_right(x, other)" },
  { "where", where },
  { "masked_fill", F, "select(mask, value, x)" },

  { "relu", F, "relu(x)" },
  { "relu6", F, "relu(x, max=6)" },
  { "leaky_relu", F, "relu(x, slope=negative_slope?0.01)" },
  { "prelu _prelu_kernel", prelu, "prelu(x, weight)" },
  { "hardtanh", F, "clamp(x, min_val?-1, max_val?1)" },
  { "hardsigmoid", F, "relu(x + 3, max=6) / 6" },
  { "hardswish", F, "hardswish(x)" },
  { "hardshrink", F, "select(le(abs(x), lambd?0.5), 0, x)" },
  { "softshrink", F, "x - clamp(x, -lambd?0.5, lambd?0.5)" },
  { "threshold", F, "select(le(x, threshold), value, x)" },
  { "elu", elu },
  { "selu", F, "1.0507009873554805 * elu(x, alpha=1.6732632423543772)" },
  { "celu", F, "celu(x, alpha?1)" },
  { "gelu", gelu },
  { "silu", F, "silu(x)" },
  { "mish", F, "mish(x)" },
  { "sigmoid special_expit", F, "sigmoid(x)" },
  { "log_sigmoid log_sigmoid_forward", F, "-softplus(-x)" },
  { "softplus", softplus },
  { "glu", glu },
  { "dropout native_dropout", drop_out },
  { "feature_dropout alpha_dropout feature_alpha_dropout", drop_out, "only in inference" },

  { "_operator.add", F, "a + b" },
  { "_operator.sub", F, "a - b" },
  { "_operator.mul", F, "a * b" },
  { "_operator.truediv", F, "a / b" },
  { "_operator.floordiv", F, "floor_div(a, b)" },
  { "_operator.mod", F, "a - floor_div(a, b) * b" },
  { "_operator.pow", F, "pow(a, b)" },
  { "_operator.neg", F, "-a" },
  { "_operator.pos", F, "a" },
  { "_operator.eq", F, "eq(a, b)" },
  { "_operator.ne", F, "ne(a, b)" },
  { "_operator.lt", F, "lt(a, b)" },
  { "_operator.le", F, "le(a, b)" },
  { "_operator.gt", F, "gt(a, b)" },
  { "_operator.ge", F, "ge(a, b)" },
  { "_operator.and", F, "bit_and(a, b)" },
  { "_operator.or", F, "bit_or(a, b)" },
  { "torch.sym_not", F, "not(a)" },
  { "torch.sym_ite", F, "select(b, t, f)" },
  { "torch.sym_max", F, "max(a, b)" },
  { "torch.sym_min", F, "min(a, b)" },
  { "torch.sym_float", F, "a / 1.0" },
  { "torch.sym_sqrt torch._sym_sqrt", F, "sqrt(a)" },
  { "torch.sym_int", to_whole, "a" },
  { "math.trunc", to_whole, "x" },
  { "math.floor", to_whole, "floor(x)" },
  { "math.ceil", to_whole, "ceil(x)" },
  { NULL },
};
