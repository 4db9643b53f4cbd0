#include "interop/common/vocabulary.h"
#include "interop/torch/torch-term.h"
#include "interop/torch/torch.h"
#include "tensor/scalar.h"

FbTerm
fb_term_format (GStringChunk *strings, FbBinding binding, FbDtype dtype, const char *format, ...)
{
  va_list args;
  va_start (args, format);
  g_autofree char *text = g_strdup_vprintf (format, args);
  va_end (args);
  return (FbTerm){ g_string_chunk_insert (strings, text), binding, dtype };
}

const char *
fb_term_within (GStringChunk *strings, FbTerm x, FbBinding binding)
{
  return x.binding < binding ? fb_term_format (strings, binding, x.dtype, "(%s)", x.text).text
                             : x.text;
}

const char *
fb_term_real (GStringChunk *strings, double value)
{
  g_autofree char *text = fb_code_real (FB_NAMES_PYTHON, value);
  return g_string_chunk_insert (strings, text);
}

/* PyTorch cannot compute with the storage dtypes, so their values are held unpacked. */
const char *
fb_torch_dtype (FbDtype dtype)
{
  switch (dtype) {
  case FB_F64:
    return "torch.float64";
  case FB_F32:
    return "torch.float32";
  case FB_F16:
    return "torch.float16";
  case FB_BF16:
  case FB_F4E2M1:
  case FB_F8E8M0:
    return "torch.bfloat16";
  case FB_F8E4M3:
    return "torch.float8_e4m3fn";
  case FB_F8E5M2:
    return "torch.float8_e5m2";
  case FB_I64:
    return "torch.int64";
  case FB_I32:
    return "torch.int32";
  case FB_I8:
  case FB_I4:
    return "torch.int8";
  case FB_U8:
  case FB_U4:
    return "torch.uint8";
  case FB_BOOL:
    return "torch.bool";
  }
  g_assert_not_reached ();
}

FbTerm
fb_term_of_constant (GStringChunk *strings, const FbValue *value)
{
  const FbParams *params = &value->base->prim->params;
  FbDtype dtype = value->type.dtype;
  FbTerm term;

  if (fb_dtype_is_float (dtype)) {
    double real = params->constant.real;
    /* The short form of the largest value lies past it, and PyTorch refuses that. */
    if (dtype != FB_F64 && fabs (real) < 1e38)
      real = fb_shortest_f32 ((float)real);
    term = fb_term_format (strings, FB_BINDS_ATOM, dtype, "%s", fb_term_real (strings, real));
  } else {
    term =
      fb_term_format (strings, FB_BINDS_ATOM, dtype, "%" G_GINT64_FORMAT, params->constant.whole);
  }
  if (term.text[0] == '-')
    term.binding = FB_BINDS_SIGN;
  term.is_number = TRUE;
  return term;
}

FbTerm
fb_term_convert (GStringChunk *strings, FbTerm x, FbDtype dtype)
{
  /* Shorthands for .to(). */
  static const char *const methods[FB_N_DTYPES] = {
    [FB_F64] = "double", [FB_F32] = "float", [FB_F16] = "half",  [FB_BF16] = "bfloat16",
    [FB_I64] = "long",   [FB_I32] = "int",   [FB_BOOL] = "bool",
  };
  const char *name = fb_torch_dtype (dtype);

  if (x.is_number) {
    FbDtype own = fb_dtype_is_float (dtype) && fb_dtype_bits (dtype) > 8 ? dtype : x.dtype;
    x = fb_term_format (strings, FB_BINDS_ATOM, own, "torch.tensor([%s], dtype=%s, device=device)",
                        x.text, fb_torch_dtype (own));
  }
  if (!x.text || x.dtype == dtype)
    return x;
  if (fb_dtype_is_storage (dtype))
    return fb_term_format (strings, FB_BINDS_ATOM, dtype, "to_%s(%s)", fb_dtype_name (dtype),
                           x.text);
  x.dtype = fb_dtype_unpacked (x.dtype);
  if (x.dtype == dtype)
    return x;
  if (fb_dtype_is_fp8 (dtype))
    return fb_term_format (strings, FB_BINDS_ATOM, dtype, "to_fp8(%s, %s)", x.text, name);
  if (fb_dtype_is_float (x.dtype) && !fb_dtype_is_float (dtype) && dtype != FB_BOOL)
    return fb_term_format (strings, FB_BINDS_ATOM, dtype, "to_integer(%s, %s)", x.text, name);

  const char *tensor = fb_term_within (strings, x, FB_BINDS_ATOM);
  if (methods[dtype])
    return fb_term_format (strings, FB_BINDS_ATOM, dtype, "%s.%s()", tensor, methods[dtype]);
  return fb_term_format (strings, FB_BINDS_ATOM, dtype, "%s.to(%s)", tensor, name);
}

/* An operator if it has a binding below an atom's, and else a function. */
typedef struct {
  const char *name;
  FbBinding binding;
  gboolean takes_numbers;
} Spelling;

#define CALL(function) ((Spelling){ function, FB_BINDS_ATOM })
#define OPERATOR(sign, binding) ((Spelling){ sign, FB_BINDS_##binding, TRUE })

static Spelling
find_spelling (FbFunction fn)
{
  switch (fn) {
  case FB_FN_ABS:
    return CALL ("torch.abs");
  case FB_FN_CEIL:
    return CALL ("torch.ceil");
  case FB_FN_FLOOR:
    return CALL ("torch.floor");
  case FB_FN_EXP:
    return CALL ("torch.exp");
  case FB_FN_LOG:
    return CALL ("torch.log");
  case FB_FN_SQRT:
    return CALL ("torch.sqrt");
  case FB_FN_RSQRT:
    return CALL ("torch.rsqrt");
  case FB_FN_RECIPROCAL:
    return CALL ("torch.reciprocal");
  case FB_FN_SIN:
    return CALL ("torch.sin");
  case FB_FN_COS:
    return CALL ("torch.cos");
  case FB_FN_TAN:
    return CALL ("torch.tan");
  case FB_FN_ERF:
    return CALL ("torch.erf");
  case FB_FN_TANH:
    return CALL ("torch.tanh");
  case FB_FN_SIGMOID:
    return CALL ("torch.sigmoid");
  case FB_FN_SILU:
    return CALL ("F.silu");
  case FB_FN_GELU:
    return CALL ("F.gelu");
  case FB_FN_MOD:
    return CALL ("torch.fmod");
  case FB_FN_MAX:
    return CALL ("torch.maximum");
  case FB_FN_MIN:
    return CALL ("torch.minimum");
  case FB_FN_ATAN2:
    return CALL ("torch.atan2");
  case FB_FN_ROUND:
    return CALL ("torch.round");
  case FB_FN_FLOOR_DIV:
    return CALL ("torch.floor_divide");
  case FB_FN_BIT_AND:
    return CALL ("torch.bitwise_and");
  case FB_FN_BIT_OR:
    return CALL ("torch.bitwise_or");
  case FB_FN_BIT_XOR:
    return CALL ("torch.bitwise_xor");
  case FB_FN_SHIFT_LEFT:
    return CALL ("torch.bitwise_left_shift");
  case FB_FN_SHIFT_RIGHT:
    return CALL ("torch.bitwise_right_shift");
  case FB_FN_NEG:
    return OPERATOR ("-", SIGN);
  case FB_FN_NOT:
    return OPERATOR ("~", SIGN);
  case FB_FN_ADD:
    return OPERATOR ("+", SUM);
  case FB_FN_SUB:
    return OPERATOR ("-", SUM);
  case FB_FN_MUL:
    return OPERATOR ("*", PRODUCT);
  case FB_FN_DIV:
    return OPERATOR ("/", PRODUCT);
  case FB_FN_POW:
    return OPERATOR ("**", POWER);
  case FB_FN_EQ:
    return OPERATOR ("==", COMPARISON);
  case FB_FN_NE:
    return OPERATOR ("!=", COMPARISON);
  case FB_FN_LT:
    return OPERATOR ("<", COMPARISON);
  case FB_FN_LE:
    return OPERATOR ("<=", COMPARISON);
  case FB_FN_GT:
    return OPERATOR (">", COMPARISON);
  case FB_FN_GE:
    return OPERATOR (">=", COMPARISON);
  case FB_FN_AND:
    return (Spelling){ "&", FB_BINDS_AND };
  case FB_FN_OR:
    return (Spelling){ "|", FB_BINDS_OR };
  case FB_FN_SELECT:
    return (Spelling){ "torch.where", FB_BINDS_ATOM, TRUE };
  /* These take more than a name. */
  case FB_FN_IDENTITY:
  case FB_FN_RELU:
  case FB_FN_GELU_TANH:
  case FB_FN_ELU:
  case FB_FN_SOFTPLUS:
  case FB_FN_ADD_SQUARE:
    break;
  }
  return (Spelling){ NULL };
}

/* PyTorch gives a number the tensor's dtype, so one beyond that would wrap or overflow. Where
 * only a tensor will do, it is also rounded. */
static gboolean
holds_numbers (const FbPrim *prim, const FbTerm *in, FbDtype dtype)
{
  gboolean is_rounded = !find_spelling (prim->params.pointwise.fn).takes_numbers;

  for (int slot = 0; slot < prim->n_operands; slot++) {
    if (!in[slot].is_number)
      continue;
    const FbParams *params = &prim->operands[slot]->base->prim->params;
    double value =
      fb_dtype_is_float (in[slot].dtype) ? params->constant.real : (double)params->constant.whole;
    gint64 cell = 0;
    fb_store_f64 (&cell, 0, dtype, value);
    if (isfinite (value)
        && (is_rounded ? fb_load_f64 (&cell, 0, dtype) != value
                       : fabs (value) > fb_dtype_max (dtype)))
      return FALSE;
  }
  return TRUE;
}

/* PyTorch computes narrow floats in f32 as we do, so where its promotion gives the result's dtype
 * no conversion need be written. */
static FbDtype
working_dtype (const FbPrim *prim, const FbTerm *in, int first)
{
  FbFunction fn = prim->params.pointwise.fn;
  FbDtype promoted = FB_BOOL;
  gboolean is_uniform = TRUE, has_number = FALSE;

  if (fn == FB_FN_AND || fn == FB_FN_OR || fn == FB_FN_NOT)
    return FB_BOOL;
  for (int slot = first; slot < prim->n_operands; slot++) {
    FbDtype dtype = in[slot].dtype;
    has_number |= in[slot].is_number;
    if (in[slot].is_number)
      continue;
    promoted = fb_dtype_promote (promoted, dtype);
    is_uniform &= prim->compute == FB_I64 ? dtype == FB_I32 || dtype == FB_I64
                                          : fb_dtype_is_float (dtype) && !fb_dtype_is_fp8 (dtype);
  }

  gboolean gives_result = fb_function_is_test (fn) ? !has_number || promoted == FB_I32
                                                   : promoted == prim->outputs[0]->type.dtype;
  /* These are several operations to PyTorch, each of which rounds or may overflow. */
  gboolean is_one_step = fn != FB_FN_ADD_SQUARE && fn != FB_FN_FLOOR_DIV;
  return is_uniform && promoted != FB_BOOL && gives_result && is_one_step
             && holds_numbers (prim, in, promoted)
           ? promoted
           : prim->compute;
}

static FbTerm
spell_relu (GStringChunk *strings, FbTerm x, double slope, double limit)
{
  gboolean is_plain = slope == 0 && limit == INFINITY;
  gboolean clamps_alike = fb_dtype_is_float (x.dtype) && slope >= 0 && limit >= 0
                          && (isinf (limit) || limit <= fb_dtype_max (x.dtype));
  if (!is_plain && !clamps_alike)
    return fb_term_format (strings, FB_BINDS_ATOM, x.dtype, "clipped_relu(%s, %s, %s)", x.text,
                           fb_term_real (strings, slope), fb_term_real (strings, limit));
  if (slope == 0)
    x = fb_term_format (strings, FB_BINDS_ATOM, x.dtype, "F.relu(%s)", x.text);
  else
    x = fb_term_format (strings, FB_BINDS_ATOM, x.dtype, "F.leaky_relu(%s, %s)", x.text,
                        fb_term_real (strings, slope));
  if (limit == INFINITY)
    return x;
  return fb_term_format (strings, FB_BINDS_ATOM, x.dtype, "%s.clamp(max=%s)", x.text,
                         fb_term_real (strings, limit));
}

static FbTerm
spell (GStringChunk *strings, const FbPrim *prim, const FbTerm *x, FbDtype dtype)
{
  FbFunction fn = prim->params.pointwise.fn;
  const char *name = find_spelling (fn).name, *p = fb_term_real (strings, prim->params.pointwise.p);
  FbBinding binding = find_spelling (fn).binding;

  switch (fn) {
  case FB_FN_RELU:
    return spell_relu (strings, x[0], prim->params.pointwise.p, prim->params.pointwise.q);
  case FB_FN_GELU_TANH:
    return fb_term_format (strings, FB_BINDS_ATOM, dtype, "F.gelu(%s, approximate=\"tanh\")",
                           x[0].text);
  case FB_FN_ELU:
    return fb_term_format (strings, FB_BINDS_ATOM, dtype, "F.elu(%s, alpha=%s)", x[0].text, p);
  case FB_FN_SOFTPLUS:
    return fb_term_format (strings, FB_BINDS_ATOM, dtype, "F.softplus(%s, beta=%s)", x[0].text, p);
  case FB_FN_ADD_SQUARE:
    return fb_term_format (strings, FB_BINDS_SUM, dtype, "%s + %s.square()",
                           fb_term_within (strings, x[0], FB_BINDS_SUM),
                           fb_term_within (strings, x[1], FB_BINDS_ATOM));
  case FB_FN_SELECT:
    return fb_term_format (strings, binding, dtype, "%s(%s, %s, %s)", name, x[0].text, x[1].text,
                           x[2].text);
  default:
    break;
  }

  if (fn == FB_FN_MOD && !fb_dtype_is_float (dtype))
    return fb_term_format (strings, binding, dtype, "integer_mod(%s, %s)", x[0].text, x[1].text);
  if (fn == FB_FN_FLOOR_DIV && !fb_dtype_is_float (dtype))
    return fb_term_format (strings, binding, dtype, "integer_floor_div(%s, %s)", x[0].text,
                           x[1].text);
  if (fn == FB_FN_POW && !fb_dtype_is_float (dtype))
    return fb_term_format (strings, FB_BINDS_ATOM, dtype, "torch.pow(%s, %s)", x[0].text,
                           x[1].text);
  if (binding == FB_BINDS_ATOM)
    return fb_term_format (strings, binding, dtype, "%s(%s%s%s)", name, x[0].text,
                           prim->n_operands > 1 ? ", " : "", prim->n_operands > 1 ? x[1].text : "");
  if (prim->n_operands == 1)
    return fb_term_format (strings, binding, dtype, "%s%s", name,
                           fb_term_within (strings, x[0], FB_BINDS_ATOM));

  gboolean chains = binding != FB_BINDS_POWER && binding != FB_BINDS_COMPARISON;
  FbBinding tighter = binding == FB_BINDS_COMPARISON ? FB_BINDS_SUM : binding + 1;
  return fb_term_format (strings, binding, dtype, "%s %s %s",
                         fb_term_within (strings, x[0], chains ? binding : tighter), name,
                         fb_term_within (strings, x[1], tighter));
}

FbTerm
fb_term_of_pointwise (GStringChunk *strings, const FbPrim *prim, const FbTerm *in)
{
  FbFunction fn = prim->params.pointwise.fn;
  if (fn == FB_FN_IDENTITY)
    return in[0];

  int first = fn == FB_FN_SELECT ? 1 : 0;
  FbDtype dtype = working_dtype (prim, in, first);
  gboolean has_tensor = FALSE;
  for (int slot = first; slot < prim->n_operands; slot++)
    has_tensor |= !in[slot].is_number;
  gboolean takes_numbers = find_spelling (fn).takes_numbers && has_tensor
                           && (fn != FB_FN_POW || fb_dtype_is_float (dtype));

  /* Beside an f32 tensor, PyTorch itself widens a narrower float. */
  gboolean has_wide = FALSE;
  for (int slot = first; slot < prim->n_operands; slot++)
    has_wide |= !in[slot].is_number && in[slot].dtype == dtype;

  FbTerm x[3] = { 0 };
  for (int slot = 0; slot < prim->n_operands; slot++) {
    FbDtype own = in[slot].dtype;
    gboolean is_promoted = has_wide && dtype == FB_F32 && (own == FB_F16 || own == FB_BF16);
    gboolean stays = slot >= first && (in[slot].is_number ? takes_numbers : is_promoted);
    x[slot] =
      stays ? in[slot] : fb_term_convert (strings, in[slot], slot < first ? FB_BOOL : dtype);
  }
  return spell (strings, prim, x, fb_function_is_test (fn) ? FB_BOOL : dtype);
}
