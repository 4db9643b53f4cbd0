#include "base/expr.h"

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

#define MAX_DEPTH 64

/* Exact for as long as a fraction can hold it, so that "1e-30" still serves as a real number. */
typedef struct {
  gboolean is_exact;
  FbFraction exact;
  double real;
} Number;

typedef struct {
  const char *text, *at;
  const FbDims *dims;
  int depth;
  GError **error;
} Parser;

/* The end of the name at @at, which is @at if none starts there. */
static const char *
skip_name (const char *at)
{
  for (const char *start = at;; at = g_utf8_next_char (at)) {
    gunichar c = g_utf8_get_char_validated (at, -1);

    if (c != '_' && !g_unichar_isalpha (c)
        && (at == start || !(g_unichar_isdigit (c) || g_unichar_ismark (c))))
      return at;
  }
}

static const char *
skip_digits (const char *at)
{
  while (g_ascii_isdigit (*at))
    at++;
  return at;
}

/* The end of the unsigned decimal at @at, likewise. */
static const char *
skip_number (const char *at)
{
  const char *end = skip_digits (at);

  if (*end == '.' && (end > at || g_ascii_isdigit (end[1])))
    end = skip_digits (end + 1);
  if (end > at && (*end == 'e' || *end == 'E')) {
    const char *exponent = end + 1 + (end[1] == '+' || end[1] == '-');

    if (g_ascii_isdigit (*exponent))
      end = skip_digits (exponent);
  }
  return end;
}

static gboolean
is_reserved (const char *name)
{
  return g_ascii_strcasecmp (name, "inf") == 0 || g_ascii_strcasecmp (name, "nan") == 0;
}

gboolean
fb_dims_check_name (const char *name, GError **error)
{
  g_autofree char *shown = NULL;

  if (is_reserved (name))
    return fb_fail (error, FB_ERROR_INVALID, "\"%s\" is a number, and cannot name a dimension.",
                    name);
  if (*name && !*skip_name (name))
    return TRUE;
  shown = fb_format_excerpt (name);
  return fb_fail (error, FB_ERROR_INVALID,
                  "\"%s\" cannot name a dimension: use letters, digits and _, with no digit first.",
                  shown);
}

G_GNUC_PRINTF (2, 3)
static gboolean
refuse (Parser *parser, const char *format, ...)
{
  g_autofree char *shown = fb_format_excerpt (parser->text), *what = NULL;
  va_list args;

  va_start (args, format);
  what = g_strdup_vprintf (format, args);
  va_end (args);
  fb_fail (parser->error, FB_ERROR_INVALID, "\"%s\" %s", shown, what);
  return FALSE;
}

static gboolean
refuse_unexpected (Parser *parser, const char *wanted)
{
  g_autofree char *rest = fb_format_excerpt (parser->at);

  if (!*rest)
    return refuse (parser, "ends where %s should follow.", wanted);
  return refuse (parser, "has \"%s\" where %s should be.", rest, wanted);
}

static char
peek (Parser *parser)
{
  while (g_ascii_isspace (*parser->at))
    parser->at++;
  return *parser->at;
}

static Number
exactly (FbFraction value)
{
  return (Number){ TRUE, value, fb_fraction_to_double (value) };
}

static gboolean
combine (Parser *parser, Number *a, char operation, Number b)
{
  gboolean (*exact) (FbFraction, FbFraction, FbFraction *) = operation == '+'   ? fb_fraction_add
                                                             : operation == '-' ? fb_fraction_sub
                                                             : operation == '*' ? fb_fraction_mul
                                                                                : fb_fraction_div;
  FbFraction result;

  if (operation == '/' && b.real == 0)
    return refuse (parser, "divides by zero.");
  if (a->is_exact && b.is_exact && exact (a->exact, b.exact, &result))
    *a = exactly (result);
  else
    *a = (Number){ .real = operation == '+'   ? a->real + b.real
                           : operation == '-' ? a->real - b.real
                           : operation == '*' ? a->real * b.real
                                              : a->real / b.real };
  return TRUE;
}

/* The decimal from @at to @end as a fraction, if one can hold it. */
static gboolean
read_decimal (const char *at, const char *end, FbFraction *value)
{
  const FbFraction ten = { 10, 1 };
  gint64 exponent = 0, zeros = 0;
  gboolean past_point = FALSE;

  *value = (FbFraction){ 0, 1 };
  for (; at < end && g_ascii_tolower (*at) != 'e'; at++) {
    exponent -= past_point;
    if (*at == '.')
      past_point = TRUE;
    else if (*at == '0') /* held back, so that trailing zeros cannot overflow */
      zeros++;
    else {
      for (zeros++; zeros > 0; zeros--)
        if (!fb_fraction_mul (*value, ten, value))
          return FALSE;
      if (!fb_fraction_add (*value, (FbFraction){ *at - '0', 1 }, value))
        return FALSE;
    }
  }
  if (at < end)
    exponent += CLAMP (g_ascii_strtoll (at + 1, NULL, 10), G_MININT32, G_MAXINT32);
  for (exponent += zeros; exponent != 0 && value->num != 0; exponent += exponent < 0 ? 1 : -1)
    if (!(exponent < 0 ? fb_fraction_div : fb_fraction_mul) (*value, ten, value))
      return FALSE;
  return TRUE;
}

static gboolean
parse_name (Parser *parser, const char *end, Number *value)
{
  g_autofree char *name = g_strndup (parser->at, end - parser->at), *shown = NULL;
  const char *nearest;
  FbFraction exact;

  parser->at = end;
  if (fb_dims_get (parser->dims, name, &exact)) {
    *value = exactly (exact);
    return TRUE;
  }
  if (is_reserved (name))
    return refuse (parser, "is not a finite number.");

  nearest = parser->error ? fb_dims_suggest (parser->dims, name) : NULL;
  shown = g_str_equal (name, parser->text) ? g_strdup ("is")
                                           : g_strdup_printf ("uses %s, which is", name);
  if (g_strcmp0 (nearest, name) == 0)
    return refuse (parser, "%s without a value itself.", shown);
  if (nearest)
    return refuse (parser, "%s not a dimension. Did you mean %s?", shown, nearest);
  return refuse (parser, "%s not a dimension. Add it to the graph's dims.", shown);
}

static gboolean parse_sum (Parser *parser, Number *value);

static gboolean
starts_extreme (const char *at)
{
  return g_str_has_prefix (at, "min(") || g_str_has_prefix (at, "max(");
}

/* The operands of min or max after the first, which is @value. */
static gboolean
parse_rivals (Parser *parser, gboolean is_max, Number *value)
{
  while (peek (parser) == ',') {
    Number rival = { 0 };

    parser->at++;
    if (!parse_sum (parser, &rival))
      return FALSE;
    if (is_max
        == (rival.is_exact && value->is_exact ? fb_fraction_compare (rival.exact, value->exact) > 0
                                              : rival.real > value->real))
      *value = rival;
  }
  return TRUE;
}

static gboolean
parse_atom (Parser *parser, Number *value)
{
  const char *end;

  if (peek (parser) == '(' || starts_extreme (parser->at)) {
    const char *start = parser->at;

    parser->at = strchr (start, '(') + 1;
    if (++parser->depth > MAX_DEPTH)
      return refuse (parser, "is nested more than %d deep.", MAX_DEPTH);
    if (!parse_sum (parser, value)
        || (*start != '(' && !parse_rivals (parser, start[1] == 'a', value)))
      return FALSE;
    if (peek (parser) != ')')
      return refuse_unexpected (parser, "a closing parenthesis");
    parser->at++;
    parser->depth--;
    return TRUE;
  }
  if ((end = skip_number (parser->at)) > parser->at) {
    value->is_exact = read_decimal (parser->at, end, &value->exact);
    value->real = g_ascii_strtod (parser->at, NULL);
    parser->at = end;
    return TRUE;
  }
  if ((end = skip_name (parser->at)) > parser->at)
    return parse_name (parser, end, value);
  return refuse_unexpected (parser, "a number or a dimension");
}

static gboolean
parse_factor (Parser *parser, Number *value)
{
  gboolean negative = FALSE;

  while (peek (parser) == '-' || *parser->at == '+')
    negative ^= *parser->at++ == '-';
  return parse_atom (parser, value)
         && (!negative || combine (parser, value, '*', exactly ((FbFraction){ -1, 1 })));
}

/* Operands joined from the left by either of the two @operators. */
static gboolean
parse_chain (Parser *parser, const char *operators, gboolean (*parse_operand) (Parser *, Number *),
             Number *value)
{
  if (!parse_operand (parser, value))
    return FALSE;
  while (peek (parser) == operators[0] || *parser->at == operators[1]) {
    char operation = *parser->at++;
    gboolean rounds_down = operation == '/' && *parser->at == '/';
    Number next = { 0 };

    parser->at += rounds_down;
    if (!parse_operand (parser, &next) || !combine (parser, value, operation, next))
      return FALSE;
    if (rounds_down)
      *value = value->is_exact ? exactly ((FbFraction){ fb_fraction_floor (value->exact), 1 })
                               : (Number){ .real = floor (value->real) };
  }
  return TRUE;
}

static gboolean
parse_product (Parser *parser, Number *value)
{
  return parse_chain (parser, "*/", parse_factor, value);
}

static gboolean
parse_sum (Parser *parser, Number *value)
{
  return parse_chain (parser, "+-", parse_product, value);
}

static gboolean
evaluate (const char *text, const FbDims *dims, gboolean exact, Number *value, GError **error)
{
  Parser parser = { text, text, dims, .error = error };

  if (!parse_sum (&parser, value))
    return FALSE;
  if (peek (&parser))
    return refuse_unexpected (&parser, "+, -, * or /");
  if (exact && !value->is_exact)
    return refuse (&parser, "overflows: it does not fit in a fraction of 64-bit numbers.");
  return isfinite (value->real) || refuse (&parser, "overflows: it is too large for a number.");
}

gboolean
fb_expr_evaluate (const char *text, const FbDims *dims, FbFraction *value, GError **error)
{
  Number number = { 0 };

  if (!evaluate (text, dims, TRUE, &number, error))
    return FALSE;
  *value = number.exact;
  return TRUE;
}

char *
fb_expr_substitute (const char *text, FbLookUp look_up, gpointer data)
{
  GString *out = NULL;
  const char *done = text;

  for (const char *at = text, *end; *at; at = end) {
    gboolean is_name = skip_name (at) > at;
    g_autofree char *name = NULL;
    const char *other;

    end = is_name ? skip_name (at) : MAX (skip_number (at), at + 1);
    if (!is_name || starts_extreme (at)
        || !(other = look_up (name = g_strndup (at, end - at), data)))
      continue;
    out = g_string_append_len (out ? out : g_string_new (NULL), done, at - done);
    g_string_append_printf (out, strpbrk (other, "+-*/") && (at > text || *end) ? "(%s)" : "%s",
                            other);
    done = end;
  }
  return out ? g_string_free (g_string_append (out, done), FALSE) : NULL;
}

static const char *
look_up_renamed (const char *name, gpointer data)
{
  const char *const *names = data;

  return g_str_equal (name, names[0]) ? names[1] : NULL;
}

char *
fb_expr_rename (const char *text, const char *from, const char *to)
{
  const char *names[] = { from, to };

  return strstr (text, from) ? fb_expr_substitute (text, look_up_renamed, names) : NULL;
}

gboolean
fb_expr_mentions (const char *text, const char *name)
{
  g_autofree char *renamed = fb_expr_rename (text, name, name);

  return renamed != NULL;
}

static gboolean
refuse_node (JsonNode *node, GError **error)
{
  g_autofree char *shown = node ? fb_json_excerpt (node) : NULL;

  fb_fail (error, FB_ERROR_INVALID, "%s is not a number.", shown ? shown : "nothing");
  return FALSE;
}

gboolean
fb_expr_read_fraction (JsonNode *node, const FbDims *dims, FbFraction *value, GError **error)
{
  const char *text = fb_json_as_string (node, NULL);
  char buffer[G_ASCII_DTOSTR_BUF_SIZE];

  if (text)
    return fb_expr_evaluate (text, dims, value, error);
  if (!fb_json_is_number (node))
    return refuse_node (node, error);
  if (json_node_get_value_type (node) == G_TYPE_DOUBLE)
    return fb_expr_evaluate (fb_format_double (buffer, json_node_get_double (node)), NULL, value,
                             error);
  *value = (FbFraction){ json_node_get_int (node), 1 };
  return TRUE;
}

gboolean
fb_expr_read_whole (JsonNode *node, const FbDims *dims, gint64 *value, GError **error)
{
  g_autofree char *shown = NULL, *result = NULL;
  FbFraction exact;

  if (!fb_expr_read_fraction (node, dims, &exact, error))
    return FALSE;
  if (exact.den == 1) {
    *value = exact.num;
    return TRUE;
  }
  shown = fb_json_excerpt (node);
  result = fb_fraction_format (exact);
  if (fb_json_is_number (node) || strstr (shown, result))
    return fb_fail (error, FB_ERROR_INVALID, "%s is not a whole number.", shown);
  return fb_fail (error, FB_ERROR_INVALID, "%s is %s, which is not a whole number.", shown, result);
}

gboolean
fb_expr_read_real (JsonNode *node, const FbDims *dims, double *value, GError **error)
{
  const char *text = fb_json_as_string (node, NULL);
  Number number = { .real = fb_json_as_real (node, 0) };

  if (!text && !fb_json_is_number (node))
    return refuse_node (node, error);
  if (text && isfinite (number.real) && !evaluate (text, dims, FALSE, &number, error))
    return FALSE;
  *value = number.real;
  return TRUE;
}
