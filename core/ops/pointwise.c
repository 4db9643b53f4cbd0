#include "ops/pointwise.h"
#include "tensor/scalar.h"

static FbDtype
result_dtype (FbFunction fn, FbDtype operands)
{
  if (fb_function_is_test (fn))
    return FB_BOOL;
  return fb_function_needs_real (fn) ? fb_dtype_real (operands) : operands;
}

static gint64
extent_from_end (const FbType *type, int back)
{
  return back <= type->rank ? type->shape[type->rank - back] : 1;
}

static gboolean
refuse_clash (FbCall *call, int first, int second, int back)
{
  const FbType *a = fb_in (call, first), *b = fb_in (call, second);

  fb_refuse_input (call, second, "Counted from the last axis, extents must be equal or 1.",
                   "%s and %s, which do not broadcast: %" PRId64 " meets %" PRId64 " on axis %d.",
                   fb_say_input (call, first), fb_say_input (call, second),
                   extent_from_end (a, back), extent_from_end (b, back), -back);

  /* The usual cause: a vector meant for another axis than the last. */
  const FbType *vector = a->rank == 1 ? a : b, *full = a->rank == 1 ? b : a;
  for (int axis = full->rank - 1; vector->rank == 1 && axis >= 0; axis--)
    if (full->shape[axis] == vector->shape[0]) {
      gint64 shape[FB_MAX_RANK] = { -1, 1, 1, 1, 1, 1, 1, 1 };
      return fb_offer_insert (call, vector == a ? first : second, "reshape", "shape",
                              fb_json_ints (shape, full->rank - axis));
    }
  return FALSE;
}

gboolean
fb_pointwise_infer (FbCall *call)
{
  FbFunction fn = call->node->op->variant;
  int arity = fb_function_arity (fn);
  FbType y = { result_dtype (fn, fb_call_promote (call, fn == FB_FN_SELECT, arity - 1)) };

  for (int slot = 0; slot < arity; slot++)
    y.rank = MAX (y.rank, fb_in (call, slot)->rank);
  for (int back = 1; back <= y.rank; back++) {
    int widest = 0;
    for (int slot = 1; slot < arity; slot++) {
      gint64 so_far = extent_from_end (fb_in (call, widest), back);
      gint64 extent = extent_from_end (fb_in (call, slot), back);
      if (so_far == 1)
        widest = slot;
      else if (extent != 1 && extent != so_far)
        return refuse_clash (call, widest, slot, back);
    }
    y.shape[y.rank - back] = extent_from_end (fb_in (call, widest), back);
  }

  for (int slot = 0; slot < arity; slot++)
    if (fb_type_same_shape (fb_in (call, slot), &y))
      return fb_give_like (call, 0, &y, fb_in (call, slot));
  return fb_give (call, 0, &y);
}

/* As in PyTorch, a number that is compared with a narrow float is first rounded to that. FP8 would
 * saturate one beyond its range, and so change the answer. */
static FbValue *
compared (FbCall *call, FbBuilder *b, FbValue *const *in, int slot)
{
  const FbOperand *own = &call->node->inputs[slot], *other = &call->node->inputs[!slot];
  FbDtype dtype = fb_dtype_unpacked (other->type.dtype);
  gint64 cell = 0;

  if (!own->scalar || other->scalar || !fb_dtype_is_float (dtype) || dtype == FB_F32
      || dtype == FB_F64
      || (fb_dtype_is_fp8 (dtype) && !(fabs (own->real) <= fb_dtype_max (dtype))))
    return in[slot];
  fb_store_f64 (&cell, 0, dtype, own->real);

  FbValue *rounded = fb_real (b, FB_F32, fb_load_f64 (&cell, 0, dtype));
  return fb_shaped (b, rounded, own->type.rank, own->type.shape);
}

void
fb_pointwise_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  FbFunction fn = call->node->op->variant;

  if (fn == FB_FN_SELECT)
    *out = fb_select (b, in[0], in[1], in[2]);
  else if (fb_function_is_test (fn) && fn != FB_FN_AND && fn != FB_FN_OR && fn != FB_FN_NOT)
    *out = fb_binary (b, fn, compared (call, b, in, 0), compared (call, b, in, 1));
  else if (fb_function_arity (fn) == 2)
    *out = fb_binary (b, fn, in[0], in[1]);
  else
    *out = fb_unary (b, fn, in[0]);
}

/* The parameters are the op's first two attributes. */
static void
activation_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  *out = fb_activation (b, call->node->op->variant, in[0], call->args[0].real, call->args[1].real);
}

const FbPort fb_ports_x[] = { { "x", "Any tensor." }, { NULL } };
const FbPort fb_ports_ab[] = {
  { "a", "Any tensor." },
  { "b", "Broadcasts against a." },
  { NULL },
};
const FbPort fb_ports_y[] = { { "y", "One value for each element." }, { NULL } };
const FbAttr fb_attrs_dtype[] = { FB_DTYPE_ATTR, { NULL } };

#define POINTWISE(op, FN, ports, ...)                                                              \
  FB_ELEMENTWISE (op, FN, fb_pointwise_infer, fb_pointwise_expand, fb_ports_##ports, __VA_ARGS__)

POINTWISE (identity, IDENTITY, x, "Shape and type", "Hands its input on.", "y = x",
           .keywords = "copy clone noop");

POINTWISE (gelu, GELU, x, "Activations", "The Gaussian error linear unit.",
           "y = x · (1 + erf(x / √2)) / 2", .keywords = "GELU_FWD");
POINTWISE (gelu_tanh, GELU_TANH, x, "Activations", "GELU in its approximation by tanh.",
           "y = x · (1 + tanh(√(2/π) · (x + 0.044715 x³))) / 2",
           .keywords = "gelu_new approximate GELU_APPROX_TANH_FWD");
POINTWISE (silu, SILU, x, "Activations", "Weights each value by its own sigmoid.",
           "y = x / (1 + exp(−x))", .keywords = "swish swiglu SWISH_FWD");
POINTWISE (sigmoid, SIGMOID, x, "Activations", "Squeezes values into 0 to 1.",
           "y = 1 / (1 + exp(−x))", .keywords = "logistic expit SIGMOID_FWD");
POINTWISE (tanh, TANH, x, "Activations", "Squeezes values into −1 to 1.", "y = tanh(x)",
           .keywords = "hyperbolic TANH_FWD");

POINTWISE (add, ADD, ab, "Arithmetic", "Adds two tensors.", "y = a + b",
           .keywords = "+ plus bias residual");
POINTWISE (sub, SUB, ab, "Arithmetic", "Subtracts b from a.", "y = a − b",
           .keywords = "- minus subtract");
POINTWISE (mul, MUL, ab, "Arithmetic", "Multiplies element by element.", "y = a · b",
           .keywords = "* times multiply scale gate hadamard");
POINTWISE (div, DIV, ab, "Arithmetic", "Divides a by b.", "y = a / b",
           .help = "This is true division: integers give f32.", .keywords = "/ divide true_divide");
POINTWISE (pow, POW, ab, "Arithmetic", "Raises a to the power of b.", "y = a ^ b",
           .keywords = "** ^ power square");
POINTWISE (mod, MOD, ab, "Arithmetic", "The remainder of a divided by b.",
           "y = a − b · trunc(a / b)",
           .help = "The result has the sign of a, as in C. With integers, a divisor of 0 gives 0.",
           .keywords = "% fmod remainder");
POINTWISE (floor_div, FLOOR_DIV, ab, "Arithmetic", "Divides a by b, and rounds down.",
           "y = ⌊a / b⌋", .help = "Integers stay integers, and a divisor of 0 then gives 0.",
           .keywords = "// floor_divide quotient");
POINTWISE (max, MAX, ab, "Arithmetic", "The larger of two values.", "y = max(a, b)",
           .help = "A NaN on either side gives NaN.", .keywords = "maximum clamp_min clip");
POINTWISE (min, MIN, ab, "Arithmetic", "The smaller of two values.", "y = min(a, b)",
           .help = "A NaN on either side gives NaN.", .keywords = "minimum clamp_max clip");
POINTWISE (add_square, ADD_SQUARE, ab, "Arithmetic", "Adds the square of b to a.", "y = a + b²",
           .keywords = "addcmul");
POINTWISE (abs, ABS, x, "Arithmetic", "Drops the sign.", "y = |x|",
           .keywords = "absolute magnitude");
POINTWISE (neg, NEG, x, "Arithmetic", "Flips the sign.", "y = −x", .keywords = "negate negative");
POINTWISE (ceil, CEIL, x, "Arithmetic", "Rounds up to a whole number.", "y = ⌈x⌉",
           .keywords = "ceiling");
POINTWISE (floor, FLOOR, x, "Arithmetic", "Rounds down to a whole number.", "y = ⌊x⌋",
           .keywords = "round_down");
POINTWISE (round, ROUND, x, "Arithmetic", "Rounds to the nearest whole number.", "y = round(x)",
           .help = "A tie goes to the even one.", .keywords = "rint nearest");
POINTWISE (reciprocal, RECIPROCAL, x, "Arithmetic", "Divides 1 by each value.", "y = 1 / x",
           .keywords = "inverse rcp");

POINTWISE (exp, EXP, x, "Functions", "The exponential function.", "y = exp(x)",
           .keywords = "exponential");
POINTWISE (log, LOG, x, "Functions", "The natural logarithm.", "y = ln(x)",
           .keywords = "ln logarithm");
POINTWISE (sqrt, SQRT, x, "Functions", "The square root.", "y = √x", .keywords = "root");
POINTWISE (rsqrt, RSQRT, x, "Functions", "The reciprocal of the square root.", "y = 1 / √x",
           .keywords = "inverse root");
POINTWISE (sin, SIN, x, "Functions", "The sine of an angle in radians.", "y = sin(x)",
           .keywords = "sine rope rotary");
POINTWISE (cos, COS, x, "Functions", "The cosine of an angle in radians.", "y = cos(x)",
           .keywords = "cosine rope rotary");
POINTWISE (tan, TAN, x, "Functions", "The tangent of an angle in radians.", "y = tan(x)",
           .keywords = "tangent");
POINTWISE (atan2, ATAN2, ab, "Functions", "The angle of the point (b, a), from −π to π.",
           "y = atan2(a, b)", .keywords = "arctan2 angle");
POINTWISE (erf, ERF, x, "Functions", "The error function.", "y = erf(x)", .keywords = "gauss");

POINTWISE (eq, EQ, ab, "Logic", "Whether a equals b.", "y = (a = b)",
           .keywords = "== equal compare CMP_EQ");
POINTWISE (ne, NE, ab, "Logic", "Whether a differs from b.", "y = (a ≠ b)",
           .keywords = "!= not_equal compare CMP_NEQ");
POINTWISE (lt, LT, ab, "Logic", "Whether a is less than b.", "y = (a < b)",
           .keywords = "< less compare CMP_LT");
POINTWISE (le, LE, ab, "Logic", "Whether a is at most b.", "y = (a ≤ b)",
           .keywords = "<= less_equal compare CMP_LE");
POINTWISE (gt, GT, ab, "Logic", "Whether a is greater than b.", "y = (a > b)",
           .keywords = "> greater compare CMP_GT");
POINTWISE (ge, GE, ab, "Logic", "Whether a is at least b.", "y = (a ≥ b)",
           .keywords = ">= greater_equal compare CMP_GE");
POINTWISE (and, AND, ab, "Logic", "Whether both are nonzero.", "y = (a ≠ 0 and b ≠ 0)",
           .keywords = "& logical_and");
POINTWISE (or, OR, ab, "Logic", "Whether either is nonzero.", "y = (a ≠ 0 or b ≠ 0)",
           .keywords = "| logical_or");
POINTWISE (not, NOT, x, "Logic", "Whether a value is zero.", "y = (x = 0)",
           .keywords = "! ~ logical_not invert");

const FbOp fb_op_relu = {
  .name = "relu",
  .category = "Activations",
  .summary = "Cuts off negative values.",
  .formula = "y = slope · x if x < 0, else min(x, max)",
  .keywords = "leaky_relu relu6 clipped clamp rectifier RELU_FWD",
  .inputs = fb_ports_x,
  .outputs = fb_ports_y,
  .attrs =
    FB_ATTRS ({ "slope", FB_ATTR_REAL, "The factor for negative values.", "0", .shown = TRUE },
              { "max", FB_ATTR_REAL, "The upper limit.", "\"inf\"", .shown = TRUE }, FB_DTYPE_ATTR),
  .variant = FB_FN_RELU,
  .infer = fb_pointwise_infer,
  .expand = activation_expand,
};

const FbOp fb_op_elu = {
  .name = "elu",
  .category = "Activations",
  .summary = "The exponential linear unit.",
  .formula = "y = x if x > 0, else alpha · (exp(x) − 1)",
  .keywords = "ELU_FWD",
  .inputs = fb_ports_x,
  .outputs = fb_ports_y,
  .attrs =
    FB_ATTRS ({ "alpha", FB_ATTR_REAL, "Negative values tend to −alpha.", "1", .shown = TRUE },
              FB_DTYPE_ATTR),
  .variant = FB_FN_ELU,
  .infer = fb_pointwise_infer,
  .expand = activation_expand,
};

const FbOp fb_op_softplus = {
  .name = "softplus",
  .category = "Activations",
  .summary = "A smooth relu.",
  .formula = "y = ln(1 + exp(beta · x)) / beta",
  .keywords = "SOFTPLUS_FWD",
  .inputs = fb_ports_x,
  .outputs = fb_ports_y,
  .attrs =
    FB_ATTRS ({ "beta", FB_ATTR_REAL, "The larger, the sharper the bend.", "1", .shown = TRUE },
              FB_DTYPE_ATTR),
  .variant = FB_FN_SOFTPLUS,
  .infer = fb_pointwise_infer,
  .expand = activation_expand,
};

const FbOp fb_op_select = {
  .name = "select",
  .category = "Logic",
  .summary = "Takes each element from one of two tensors.",
  .formula = "y = a if cond, else b",
  .keywords = "where mask masked_fill if BINARY_SELECT",
  .inputs = FB_PORTS ({ "cond", "Any dtype; nonzero is true. All three broadcast." },
                      { "a", "Taken where cond holds." }, { "b", "Taken elsewhere." }),
  .outputs = fb_ports_y,
  .attrs = fb_attrs_dtype,
  .bypass = 1,
  .variant = FB_FN_SELECT,
  .infer = fb_pointwise_infer,
  .expand = fb_pointwise_expand,
};

static void
cast_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  *out = fb_copy (b, in[0], &call->out[0].type);
  (*out)->rounded = TRUE;
}

const FbOp fb_op_cast = {
  .name = "cast",
  .category = "Shape and type",
  .summary = "Converts to another dtype.",
  .help =
    "Floats round to nearest even, and saturate in FP8 and f4e2m1. A float becomes an integer by "
    "truncating and saturating, and NaN becomes 0. Integers wrap.",
  .keywords = "to astype convert dtype",
  .inputs = fb_ports_x,
  .outputs = fb_ports_y,
  .attrs =
    FB_ATTRS ({ "dtype", FB_ATTR_DTYPE, "The dtype of y.", .required = TRUE, .shown = TRUE }),
  .starter = "{\"dtype\": \"bf16\"}",
  .variant = FB_FN_IDENTITY,
  .takes_storage = TRUE,
  .infer = fb_pointwise_infer,
  .expand = cast_expand,
};

static gboolean
index_infer (FbCall *call)
{
  FbType y = *fb_in (call, 0);
  int axis;

  y.dtype = FB_I32;
  return fb_need_axis (call, "axis", fb_arg (call, "axis")->whole, &axis)
         && fb_give_like (call, 0, &y, &y);
}

static void
index_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  *out = fb_index (b, &in[0]->type, fb_call_axis (call));
}

const FbOp fb_op_index = {
  .name = "index",
  .category = "Shape and type",
  .summary = "Gives each element its position along an axis.",
  .formula = "y[…, i, …] = i",
  .help = "Only the shape of x matters. Compare two of these to make a causal mask.",
  .keywords = "iota arange position GEN_INDEX",
  .inputs = fb_ports_x,
  .outputs = FB_PORTS ({ "y", "i32, in the shape of x." }),
  .attrs =
    FB_ATTRS ({ "axis", FB_ATTR_AXIS, "The axis to count along.", .required = TRUE, .shown = TRUE },
              FB_DTYPE_ATTR),
  .starter = "{\"axis\": -1}",
  .infer = index_infer,
  .expand = index_expand,
};
