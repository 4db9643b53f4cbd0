/* The formulas in the readers' tables. They are ours, so one that is malformed is a bug. */
#include "interop/model/foreign.h"

#include <string.h>

/* Functions that we have no op for, of the operands a and b. */
static const struct {
  const char *name, *formula;
} functions[] = {
  { "expm1",
    "select(lt(abs(a), 0.02), a * (1 + a * (0.5 + a * (1 + a / 4) / 6)), exp(wide(a)) - 1)" },
  { "log1p",
    "select(lt(abs(a), 0.02), a * (1 - a * (0.5 - a * (1 - 0.75 * a) / 3)), log(1 + wide(a)))" },
  { "sinh", "(expm1(a) - expm1(-a)) / 2" },
  { "cosh", "(exp(a) + exp(-a)) / 2" },
  { "asin", "atan2(a, sqrt((1 - a) * (1 + a)))" },
  { "acos", "atan2(sqrt((1 - a) * (1 + a)), a)" },
  { "atan", "atan2(a, 1.0)" },
  { "asinh", "sign(a) * log1p(abs(a) + a * a / (1 + sqrt(1 + a * a)))" },
  { "acosh", "log(a + sqrt((a - 1) * (a + 1)))" },
  { "atanh", "(log1p(a) - log1p(-a)) / 2" },
  { "trunc", "select(lt(a, 0), ceil(a), floor(a))" },
  { "is_inf", "eq(abs(a), inf)" },
  { "xor", "ne(ne(a, 0), ne(b, 0))" },
  { "remainder",
    "select(and(ne(mod(a, b), 0), ne(lt(mod(a, b), 0), lt(b, 0))), mod(a, b) + b, mod(a, b))" },
  { "trunc_div", "floor_div(a - mod(a, b), b)" },
  { "mish", "a * tanh(softplus(a))" },
  { "hardswish", "a * (relu(a + 3, max=6) / 6)" },
  { "celu", "b * elu(a / b)" },
  { "prelu", "select(lt(a, 0), a * b, a)" },
  { "softsign", "a / (1 + abs(a))" },
};

typedef struct {
  FbForeignOp *op;
  const char *at;
  FbSym *const *operands; /* a and b, within a function */
} Parser;

static FbSym *parse_sum (Parser *parser);

static gboolean
accept (Parser *parser, char c)
{
  while (*parser->at == ' ')
    parser->at++;
  return *parser->at == c && parser->at++;
}

static char *
read_name (Parser *parser)
{
  const char *start = parser->at += strspn (parser->at, " ");

  while (g_ascii_isalnum (*parser->at) || *parser->at == '_')
    parser->at++;
  return g_strndup (start, parser->at - start);
}

static FbSym *
call (Parser *parser, const char *name, FbSym *const *operands, int count, JsonObject *attrs)
{
  static const char *const logic[][2] = { { "bit_and", "and" },
                                          { "bit_or", "or" },
                                          { "bit_xor", "ne" } };
  FbSym *a = operands[0], *b = operands[count - 1];

  if (g_str_equal (name, "clamp"))
    return fb_sym_clamp (a, operands[1], b);
  if (g_str_equal (name, "wide"))
    return a->dtype == FB_F64 ? a : fb_sym_cast (a, FB_F32);
  if (g_str_equal (name, "bit_not"))
    return a->dtype == FB_BOOL ? fb_sym_unary ("not", a)
                               : fb_sym_binary ("sub", fb_sym_whole (a->model, -1), a);
  for (gsize i = 0; i < G_N_ELEMENTS (logic); i++)
    if (g_str_equal (name, logic[i][0]) && a->dtype == FB_BOOL && b->dtype == FB_BOOL)
      name = logic[i][1];
  for (gsize i = 0; i < G_N_ELEMENTS (functions); i++)
    if (g_str_equal (name, functions[i].name))
      return parse_sum (&(Parser){ parser->op, functions[i].formula, operands });
  return fb_sym_apply (fb_model_keep (a->model, g_strdup (name)), operands, count,
                       json_object_get_size (attrs) ? json_object_ref (attrs) : NULL);
}

/* An attribute is written only if it is not the op's default. */
static void
set_attr (JsonObject *attrs, const char *op_name, const char *name, FbSym *value)
{
  const FbOp *op = fb_op_find (op_name);
  double number = 0;

  if (!fb_sym_get_number (fb_sym_to_literal (value, name), &number))
    fb_model_refuse (value->model, "its %s is not one number", name);
  else if (!op || number != g_ascii_strtod (fb_attr_find (op->attrs, name)->fallback, NULL)
           || number == 0)
    fb_json_set (attrs, name, fb_json_number (number));
}

static FbSym *
parse_call (Parser *parser, const char *name)
{
  g_autoptr (JsonObject) attrs = json_object_new ();
  FbSym *dummy = parser->op->model->dummy, *operands[3] = { dummy, dummy, dummy };
  int count = 0;

  do {
    Parser ahead = *parser;
    g_autofree char *key = read_name (&ahead);

    if (accept (&ahead, '=')) {
      *parser = ahead;
      set_attr (attrs, name, key, parse_sum (parser));
    } else {
      g_assert (count < 3);
      operands[count++] = parse_sum (parser);
    }
  } while (accept (parser, ','));
  if (!accept (parser, ')') || count == 0)
    g_assert_not_reached ();
  return call (parser, name, operands, count, attrs);
}

static FbSym *
parse_factor (Parser *parser)
{
  FbModel *model = parser->op->model;

  if (accept (parser, '-'))
    return fb_sym_unary ("neg", parse_factor (parser));
  if (accept (parser, '(')) {
    FbSym *inner = parse_sum (parser);

    if (!accept (parser, ')'))
      g_assert_not_reached ();
    return inner;
  }
  if (g_ascii_isdigit (*parser->at) || g_str_has_prefix (parser->at, "inf")) {
    const char *start = parser->at;
    double number = g_ascii_strtod (start, (char **)&parser->at);

    return start + strspn (start, "0123456789") == parser->at ? fb_sym_whole (model, (gint64)number)
                                                              : fb_sym_real (model, number);
  }

  g_autofree char *name = read_name (parser);
  g_assert (*name);
  if (accept (parser, '('))
    return parse_call (parser, name);
  if (parser->operands)
    return parser->operands[*name - 'a'];
  if (!accept (parser, '?'))
    return fb_foreign_term (parser->op, name);

  FbSym *fallback = parse_factor (parser), *given = fb_foreign_find (parser->op, name);
  return given ? given : fallback;
}

static FbSym *
parse_product (Parser *parser)
{
  FbSym *product = parse_factor (parser);

  while (accept (parser, '*') || accept (parser, '/')) {
    const char *op = parser->at[-1] == '*' ? "mul" : "div";

    product = fb_sym_binary (op, product, parse_factor (parser));
  }
  return product;
}

static FbSym *
parse_sum (Parser *parser)
{
  FbSym *sum = parse_product (parser);

  while (accept (parser, '+') || accept (parser, '-')) {
    const char *op = parser->at[-1] == '+' ? "add" : "sub";

    sum = fb_sym_binary (op, sum, parse_product (parser));
  }
  return sum;
}

FbSym *
fb_foreign_compute (FbForeignOp *op, const char *formula)
{
  Parser parser = { op, formula };
  FbSym *result = parse_sum (&parser);

  g_assert (!*parser.at);
  return result;
}

void
fb_foreign_formula (FbForeignOp *op)
{
  fb_foreign_give (op, fb_foreign_compute (op, op->rule->text));
}
