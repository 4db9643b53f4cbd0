/* ONNX's pointwise ops. */
#include "interop/onnx/private.h"

#include <math.h>

/* A result has the dtype of x, unless it is a truth value. */
static void
give (FbForeignOp *op, const char *formula)
{
  /* Before opset 7, b lies along a given axis. */
  if (fb_foreign_int (op, "broadcast", 0) && fb_foreign_has (op, "axis")) {
    FbSym *b = fb_foreign_term (op, "b");
    int n_behind = op->x->shape.rank - fb_onnx_get_axis (op, 0) - b->shape.rank;

    fb_foreign_set (
      op,
      (FbForeignArg){ "b", fb_sym_reshape (b, fb_shape_splice (op->model, b->shape, b->shape.rank,
                                                               0, MAX (n_behind, 0), NULL)) });
  }

  FbSym *y = fb_foreign_compute (op, formula);
  fb_foreign_give (op, y->dtype == FB_BOOL ? y : fb_sym_cast (y, op->x->dtype));
}

static void
formula (FbForeignOp *op)
{
  give (op, op->rule->text);
}

static void
divide (FbForeignOp *op)
{
  give (op, fb_dtype_is_float (op->x->dtype) ? "x / b" : "trunc_div(x, b)");
}

static void
modulo (FbForeignOp *op)
{
  give (op, fb_foreign_int (op, "fmod", 0) ? "mod(x, b)" : "remainder(x, b)");
}

static void
shift (FbForeignOp *op)
{
  give (op, fb_foreign_choice (op, "direction", "LEFT RIGHT") ? "shift_right(x, b)"
                                                              : "shift_left(x, b)");
}

static void
gelu (FbForeignOp *op)
{
  give (op, fb_foreign_choice (op, "approximate", "none tanh") ? "gelu_tanh(x)" : "gelu(x)");
}

static void
prelu (FbForeignOp *op)
{
  FbSym *slope = fb_foreign_term (op, "slope");

  if (op->version < 7 && slope->shape.rank == 1 && op->x->shape.rank > 2)
    fb_foreign_set (op, (FbForeignArg){ "slope", fb_sym_along (slope, 1, op->x->shape.rank) });
  give (op, "prelu(x, slope)");
}

static void
clip (FbForeignOp *op)
{
  FbSym *low = fb_foreign_find (op, "min"), *high = fb_foreign_find (op, "max");

  fb_foreign_give (op, fb_sym_cast (fb_sym_clamp (op->x, low, high), op->x->dtype));
}

static void
fold_inputs (FbForeignOp *op)
{
  GPtrArray *inputs = fb_foreign_terms (op, "inputs");
  gboolean is_mean = g_str_equal (op->rule->name, "Mean");
  FbSym *all = NULL;

  FB_EACH (FbSym, input, inputs)
    all = all ? fb_sym_binary (op->rule->text, all, input) : input;
  if (all && is_mean)
    all = fb_sym_binary ("div", all, fb_sym_whole (op->model, inputs->len));
  fb_foreign_give (op, all ? all : op->model->dummy);
}

/* ONNX's conversion to f8e8m0 rounds up and saturates, unless it is told otherwise. */
static FbSym *
cast_to_exponent (FbForeignOp *op)
{
  static const char *const roundings[] = { "select(lt(near, x), near * 2, near)",
                                           "select(gt(near, x), near / 2, near)", "near" };
  int mode = fb_foreign_choice (op, "round_mode", "up down nearest");
  FbSym *x = fb_sym_cast (op->x, FB_F32);

  if (fb_foreign_int (op, "saturate", 1))
    x = fb_sym_clamp (x, fb_sym_real (op->model, fb_dtype_tiny (FB_F8E8M0)),
                      fb_sym_real (op->model, fb_dtype_max (FB_F8E8M0)));
  fb_foreign_set (op, (FbForeignArg){ "x", x });
  fb_foreign_set (op, (FbForeignArg){ "near", fb_sym_cast (fb_sym_cast (x, FB_F8E8M0), FB_F32) });
  return fb_foreign_compute (op, roundings[mode]);
}

static void
cast (FbForeignOp *op)
{
  FbSym *model = fb_foreign_find (op, "like");
  FbDtype dtype = model ? model->dtype : fb_onnx_get_dtype (op, "to", op->x->dtype);

  fb_foreign_ignore (op, "round_mode");
  if (!fb_foreign_int (op, "saturate", 1) && fb_dtype_is_fp8 (dtype))
    fb_model_refuse (op->model, "it does not saturate, and a cast to FP8 here does");
  if (model && model->kind == FB_SYM_FOREIGN && model->n_in == 0)
    fb_model_refuse (op->model, "it gives a dtype that Fuseboard lacks");
  fb_foreign_give (op, fb_sym_cast (dtype == FB_F8E8M0 ? cast_to_exponent (op) : op->x, dtype));
}

static void
drop_out (FbForeignOp *op)
{
  gboolean trains = op->version < 7 ? !fb_foreign_int (op, "is_test", 0)
                                    : fb_foreign_int (op, "training_mode", 0) != 0;

  fb_foreign_ignore (op, "seed");
  if (fb_foreign_real (op, "ratio", 0.5) != 0 && trains)
    fb_model_refuse (op->model,
                     "it is in training mode, and its random numbers are the runtime's own");
  fb_foreign_give (op, op->x);
  fb_foreign_give (op, fb_sym_full (fb_sym_flag (op->model, TRUE),
                                    op->version < 10 ? op->x->dtype : FB_BOOL, op->x->shape));
}

const FbForeignRule fb_onnx_pointwise[] = {
  { "Identity", formula, "x" },
  { "Add", formula, "x + b", "x b" },
  { "Sub", formula, "x - b", "x b" },
  { "Mul", formula, "x * b", "x b" },
  { "Div", divide, NULL, "x b" },
  { "Mod", modulo, NULL, "x b" },
  { "Pow", formula, "pow(x, b)", "x b" },
  { "Sum", fold_inputs, "add", "…" },
  { "Mean", fold_inputs, "add", "…" },
  { "Max", fold_inputs, "max", "…" },
  { "Min", fold_inputs, "min", "…" },
  { "Neg", formula, "-x" },
  { "Abs", formula, "abs(x)" },
  { "Sign", formula, "sign(x)" },
  { "Reciprocal", formula, "reciprocal(x)" },
  { "Ceil", formula, "ceil(x)" },
  { "Floor", formula, "floor(x)" },
  { "Round", formula, "round(x)" },
  { "Clip", clip, NULL, "x min max" },
  { "Cast", cast },
  { "CastLike", cast, NULL, "x like" },

  { "Exp", formula, "exp(x)" },
  { "Log", formula, "log(x)" },
  { "Sqrt", formula, "sqrt(x)" },
  { "Sin", formula, "sin(x)" },
  { "Cos", formula, "cos(x)" },
  { "Tan", formula, "tan(x)" },
  { "Asin", formula, "asin(x)" },
  { "Acos", formula, "acos(x)" },
  { "Atan", formula, "atan(x)" },
  { "Sinh", formula, "sinh(x)" },
  { "Cosh", formula, "cosh(x)" },
  { "Tanh", formula, "tanh(x)" },
  { "Asinh", formula, "asinh(x)" },
  { "Acosh", formula, "acosh(x)" },
  { "Atanh", formula, "atanh(x)" },
  { "Erf", formula, "erf(x)" },

  { "Equal", formula, "eq(x, b)", "x b" },
  { "Less", formula, "lt(x, b)", "x b" },
  { "LessOrEqual", formula, "le(x, b)", "x b" },
  { "Greater", formula, "gt(x, b)", "x b" },
  { "GreaterOrEqual", formula, "ge(x, b)", "x b" },
  { "IsNaN", formula, "is_nan(x)" },
  { "IsInf", formula,
    "or(and(eq(x, inf), detect_positive?1), and(eq(x, -inf), detect_negative?1))" },
  { "And", formula, "and(x, b)", "x b" },
  { "Or", formula, "or(x, b)", "x b" },
  { "Xor", formula, "ne(x, b)", "x b" },
  { "Not", formula, "not(x)" },
  { "BitwiseAnd", formula, "bit_and(x, b)", "x b" },
  { "BitwiseOr", formula, "bit_or(x, b)", "x b" },
  { "BitwiseXor", formula, "bit_xor(x, b)", "x b" },
  { "BitwiseNot", formula, "bit_not(x)" },
  { "BitShift", shift, NULL, "x b" },
  { "Where", formula, "select(cond, x, b)", "cond x b" },

  { "Relu", formula, "relu(x)" },
  { "LeakyRelu", formula, "relu(x, slope=alpha?0.01)" },
  { "PRelu", prelu, NULL, "x slope" },
  { "ThresholdedRelu", formula, "select(gt(x, alpha?1), x, 0)" },
  { "Elu", formula, "elu(x, alpha=alpha?1)" },
  { "Selu", formula, "gamma?1.0507009873554805 * elu(x, alpha=alpha?1.6732632423543772)" },
  { "Celu", formula, "celu(x, alpha?1)" },
  { "Gelu", gelu },
  { "Sigmoid", formula, "sigmoid(x)" },
  { "Swish", formula, "x * sigmoid(x * alpha?1)" },
  { "com.microsoft.QuickGelu", formula, "x * sigmoid(x * alpha?1.702)" },
  { "HardSigmoid", formula, "relu(x * alpha?0.2 + beta?0.5, max=1)" },
  { "HardSwish", formula, "hardswish(x)" },
  { "Softplus", formula, "softplus(x)" },
  { "Softsign", formula, "softsign(x)" },
  { "Mish", formula, "mish(x)" },
  { "Shrink", formula,
    "select(lt(x, -lambd?0.5), x + bias?0, select(gt(x, lambd?0.5), x - bias?0, 0))" },
  { "com.microsoft.Gelu com.microsoft.BiasGelu", formula, "gelu(x + bias?0)", "x bias" },
  { "com.microsoft.FastGelu", formula, "gelu_tanh(x + bias?0)", "x bias" },
  { "Dropout", drop_out, NULL, "x ratio training_mode" },
  { NULL },
};
