/* Dtypes, extents and arguments, as the program's JSON has them. */
#include "interop/pt2/private.h"

#include <math.h>
#include <string.h>

#define MAX_DEPTH 24

gboolean
fb_pt2_read_dtype (gint64 number, FbDtype *dtype)
{
  static const char *const names[] = {
    [1] = "u8",  [2] = "i8",    [4] = "i32",   [5] = "i64",     [6] = "f16",     [7] = "f32",
    [8] = "f64", [12] = "bool", [13] = "bf16", [29] = "f8e4m3", [30] = "f8e5m2", [33] = "f8e8m0"
  };

  return number >= 0 && number < (gint64)G_N_ELEMENTS (names) && names[number]
         && fb_dtype_parse (names[number], dtype);
}

/* Extents are written as sympy prints its trees: Mul(Integer(4), Symbol('s70', integer=True)). */
static char *
read_symbol (const char **at)
{
  const char *start = *at + strlen ("Symbol('");
  const char *quote = g_str_has_prefix (*at, "Symbol('") ? strchr (start, '\'') : NULL;
  const char *end = quote ? strchr (quote, ')') : NULL;

  if (!end)
    return NULL;
  *at = end + 1;
  return g_strndup (start, quote - start);
}

static const FbSymInt *
raise_to (const FbSymInt *base, const FbSymInt *exponent)
{
  const FbSymInt *power =
    exponent->is_fixed && exponent->value > 0 && exponent->value < 5 ? base : NULL;

  for (gint64 i = 1; power && i < exponent->value; i++)
    power = fb_symint_mul (power, base);
  return power;
}

static const FbSymInt *
read_tree (const char **at, FbSymIntPool *pool, GHashTable *symbols, int depth)
{
  static const struct {
    const char *start;
    const FbSymInt *(*apply) (const FbSymInt *, const FbSymInt *);
  } functions[] = {
    { "Add(", fb_symint_add },      { "Mul(", fb_symint_mul }, { "FloorDiv(", fb_symint_div },
    { "CleanDiv(", fb_symint_div }, { "Mod(", fb_symint_mod }, { "PythonMod(", fb_symint_mod },
    { "Min(", fb_symint_min },      { "Max(", fb_symint_max }, { "Pow(", raise_to }
  };
  g_autofree char *symbol = read_symbol (at);

  if (symbol)
    return g_hash_table_lookup (symbols, symbol);
  if (g_str_has_prefix (*at, "Integer(")) {
    gint64 number = g_ascii_strtoll (*at + strlen ("Integer("), (char **)at, 10);

    return **at == ')' && (*at)++ ? fb_symint_number (pool, number) : NULL;
  }
  for (gsize i = 0; i < G_N_ELEMENTS (functions) && depth < MAX_DEPTH; i++) {
    if (!g_str_has_prefix (*at, functions[i].start))
      continue;
    *at += strlen (functions[i].start);

    const FbSymInt *result = read_tree (at, pool, symbols, depth + 1);
    while (result && g_str_has_prefix (*at, ", ")) {
      *at += 2;

      const FbSymInt *next = read_tree (at, pool, symbols, depth + 1);
      result = next ? functions[i].apply (result, next) : NULL;
    }
    return result && **at == ')' && (*at)++ ? result : NULL;
  }
  return NULL;
}

static JsonObject *
get_expression (JsonNode *size)
{
  return fb_json_get_object (fb_json_as_object (size), "as_expr");
}

const FbSymInt *
fb_pt2_read_size (JsonNode *size, FbSymIntPool *pool, GHashTable *symbols)
{
  const char *text = fb_json_get_string (get_expression (size), "expr_str", NULL);

  return text ? read_tree (&text, pool, symbols, 0)
              : fb_symint_number (pool, fb_pt2_read_hint (size, -1));
}

gint64
fb_pt2_read_hint (JsonNode *size, gint64 fallback)
{
  JsonObject *expression = get_expression (size);

  return fb_json_get_int (expression ? fb_json_get_object (expression, "hint")
                                     : fb_json_as_object (size),
                          "as_int", fallback);
}

char *
fb_pt2_read_symbol (JsonNode *size)
{
  const char *text = fb_json_get_string (get_expression (size), "expr_str", "");

  return read_symbol (&text);
}

FbType
fb_pt2_read_layout (JsonObject *meta)
{
  JsonArray *sizes = fb_json_get_array (meta, "sizes"),
            *strides = fb_json_get_array (meta, "strides");
  FbType type = { FB_F32 };

  fb_pt2_read_dtype (fb_json_get_int (meta, "dtype", 0), &type.dtype);
  for (; fb_json_length (sizes) <= FB_MAX_RANK && type.rank < (int)fb_json_length (sizes);
       type.rank++) {
    type.shape[type.rank] = fb_pt2_read_hint (fb_json_at (sizes, type.rank), -1);
    type.strides[type.rank] = fb_pt2_read_hint (fb_json_at (strides, type.rank), -1);
  }
  return type;
}

gboolean
fb_pt2_read_shape (FbPt2Reading *reading, JsonObject *meta, FbShape *shape)
{
  JsonArray *sizes = fb_json_get_array (meta, "sizes");
  gboolean is_known = meta && fb_json_length (sizes) <= FB_MAX_RANK;

  *shape = fb_shape_new (reading->model, (int)MIN (fb_json_length (sizes), FB_MAX_RANK), NULL);
  for (int i = 0; i < shape->rank; i++) {
    JsonNode *size = fb_json_at (sizes, i);
    const FbSymInt *extent = fb_pt2_read_size (size, reading->model->sizes, reading->symbols);

    is_known &= extent != NULL;
    shape->at[i] = extent ? extent : fb_model_size (reading->model, fb_pt2_read_hint (size, 2));
  }
  return is_known;
}

/* An argument is an object with one member, whose key says what it is. */
static JsonNode *
unwrap (JsonNode *argument, const char **kind)
{
  FB_JSON_EACH_MEMBER (key, value, fb_json_as_object (argument)) {
    *kind = key;
    return value;
  }
  *kind = "";
  return NULL;
}

const char *
fb_pt2_get_name (JsonNode *argument)
{
  const char *kind;

  for (JsonNode *inner = argument; (inner = unwrap (inner, &kind));)
    if (g_str_equal (kind, "name") || g_str_equal (kind, "as_name"))
      return fb_json_as_string (inner, NULL);
  return NULL;
}

/* A tensor or a number, bare or wrapped. NULL for None, and the dummy for a name without a value.
 */
static FbSym *
read_term (FbModel *model, JsonNode *node, gboolean is_real, GHashTable *values)
{
  const char *name = fb_pt2_get_name (node), *kind = "";
  FbPt2Value *value = name ? g_hash_table_lookup (values, name) : NULL;

  if (name)
    return value ? fb_pt2_value_read (value) : model->dummy;
  while (node && JSON_NODE_HOLDS_OBJECT (node))
    node = unwrap (node, &kind);
  if (!node || g_str_equal (kind, "as_none") || !JSON_NODE_HOLDS_VALUE (node))
    return NULL;
  if (json_node_get_value_type (node) == G_TYPE_BOOLEAN)
    return fb_sym_flag (model, json_node_get_boolean (node));
  if (json_node_get_value_type (node) == G_TYPE_STRING)
    return fb_sym_real (model, g_ascii_strtod (json_node_get_string (node), NULL));
  if (is_real || json_node_get_value_type (node) == G_TYPE_DOUBLE)
    return fb_sym_real (model, fb_json_as_real (node, NAN));
  return fb_sym_whole (model, json_node_get_int (node));
}

static FbSym *
list_numbers (FbModel *model, GPtrArray *terms)
{
  FbShape shape = FB_SHAPE (model, fb_model_size (model, terms->len));
  g_autofree const FbSymInt **cells = g_new (const FbSymInt *, terms->len + 1);
  g_autofree double *reals = g_new (double, terms->len + 1);
  guint n_cells = 0;

  for (guint i = 0; i < terms->len; i++) {
    FbSym *term = terms->pdata[i] ? fb_sym_to_literal (terms->pdata[i], "a list of numbers") : NULL;

    if (!term || term->kind != FB_SYM_LITERAL)
      return fb_model_refuse (model, "a list holds what is no number");
    if (term->cells)
      cells[n_cells++] = term->cells[0];
    reals[i] = term->cells ? (double)term->cells[0]->value : term->reals[0];
  }
  return n_cells == terms->len ? fb_sym_cells (model, FB_I64, shape, cells)
                               : fb_sym_reals (model, FB_F64, shape, reals);
}

gboolean
fb_pt2_read_argument (FbForeignOp *op, const char *name, JsonNode *argument, GHashTable *values)
{
  static const char *const placings[] = { "as_none", "as_device", "as_memory_format", NULL };
  const char *kind;
  JsonNode *content = unwrap (argument, &kind);
  gboolean is_real = strstr (kind, "float") != NULL, is_whole = TRUE;
  FbForeignArg arg = { name };
  FbDtype dtype;

  if (g_strv_contains (placings, kind)
      || (g_str_equal (kind, "as_layout") && fb_json_as_int (content, 0) == 7))
    return TRUE;
  if (g_str_equal (kind, "as_string")) {
    arg.text = fb_json_as_string (content, "");
  } else if (g_str_equal (kind, "as_scalar_type")) {
    arg.text = fb_pt2_read_dtype (fb_json_as_int (content, 0), &dtype) ? fb_dtype_name (dtype) : "";
  } else if (fb_json_as_array (content) && !strstr (kind, "string") && !strstr (kind, "lists")) {
    g_autoptr (GPtrArray) terms = g_ptr_array_new ();

    FB_JSON_EACH (entry, fb_json_as_array (content))
      g_ptr_array_add (terms, read_term (op->model, entry, is_real, values));
    is_whole = !g_ptr_array_find (terms, op->model->dummy, NULL);
    if (strstr (kind, "tensors"))
      arg.terms = g_steal_pointer (&terms);
    else
      arg.term = list_numbers (op->model, terms);
  } else if (!g_str_equal (kind, "as_complex") && !g_str_equal (kind, "as_graph")
             && !g_str_equal (kind, "as_operator") && !g_str_equal (kind, "as_custom_obj")) {
    arg.term = read_term (op->model, content, is_real, values);
    is_whole = arg.term != op->model->dummy;
  }
  fb_foreign_set (op, arg);
  return is_whole || op->model->refusal;
}
