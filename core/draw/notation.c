#include "draw/notation.h"

#define ABRIDGED_BYTES 60

static void
append_value (GString *out, JsonNode *value, gsize limit)
{
  JsonArray *list = fb_json_as_array (value);
  const char *text = fb_json_as_string (value, NULL);

  if (text) {
    g_string_append (out, text);
  } else if (list) {
    g_string_append_c (out, '[');
    for (guint i = 0; i < fb_json_length (list) && out->len < limit; i++) {
      g_string_append (out, i ? ", " : "");
      append_value (out, fb_json_at (list, i), limit);
    }
    g_string_append (out, out->len < limit ? "]" : "…");
  } else {
    fb_json_append (out, value);
  }
}

static void
append_slices (GString *out, JsonArray *slices, gsize limit)
{
  for (guint i = 0; i < fb_json_length (slices); i++) {
    JsonNode *slice = fb_json_at (slices, i);
    JsonArray *bounds = fb_json_as_array (slice);

    g_string_append (out, i ? ", " : "");
    if (JSON_NODE_HOLDS_NULL (slice))
      g_string_append_c (out, ':');
    else if (!bounds)
      append_value (out, slice, limit);
    for (guint k = 0; k < fb_json_length (bounds); k++) {
      g_string_append (out, k ? ":" : "");
      if (!JSON_NODE_HOLDS_NULL (fb_json_at (bounds, k)))
        append_value (out, fb_json_at (bounds, k), limit);
    }
  }
}

/* "K = D, N = 4*D". */
static void
append_pairs (GString *out, JsonObject *pairs, gsize limit)
{
  FB_JSON_EACH_MEMBER (name, value, pairs) {
    if (out->len >= limit)
      break;
    /* On a node's face, a dimension that is only handed on says nothing. */
    if (limit < G_MAXSIZE && g_str_equal (fb_json_as_string (value, ""), name))
      continue;
    g_string_append_printf (out, "%s%s = ", out->len ? ", " : "", name);
    append_value (out, value, limit);
  }
}

static char *
format (FbAttrKind kind, JsonNode *value, gsize limit)
{
  GString *out = g_string_new (NULL);

  if (kind == FB_ATTR_SLICES && fb_json_as_array (value))
    append_slices (out, fb_json_as_array (value), limit);
  else if ((kind == FB_ATTR_DIMS || kind == FB_ATTR_PORTS) && fb_json_as_object (value))
    append_pairs (out, fb_json_as_object (value), limit);
  else if (value)
    append_value (out, value, limit);
  return g_string_free (out, FALSE);
}

char *
fb_notation_format (FbAttrKind kind, JsonNode *value)
{
  return format (kind, value, G_MAXSIZE);
}

char *
fb_notation_abridge (FbAttrKind kind, JsonNode *value)
{
  JsonObject *fill = kind == FB_ATTR_FILL ? fb_json_as_object (value) : NULL;
  const char *path = fb_json_get_string (fill, "path", NULL);

  if (path)
    return g_path_get_basename (path);
  return format (kind, fill ? fb_json_get (fill, "kind") : value, ABRIDGED_BYTES);
}

/* A number or a word of JSON's, or else an expression. Python's spellings are taken too. */
static JsonNode *
parse_atom (char *text)
{
  JsonNode *node = fb_json_parse (g_strstrip (text), -1, NULL);
  char *end;
  double number = g_ascii_strtod (text, &end);

  if (node)
    return node;
  if (g_ascii_strcasecmp (text, "true") == 0 || g_ascii_strcasecmp (text, "false") == 0)
    return fb_json_bool (g_ascii_tolower (*text) == 't');
  if (g_str_equal (text, "None"))
    return fb_json_null ();
  if (end > text && !*end && !g_ascii_isalpha (end[-1]))
    return strpbrk (text, ".eE") ? fb_json_real (number) : fb_json_number (number);
  return fb_json_string (text);
}

/* The parts of @text between the commas that stand outside all brackets. A last comma ends none. */
static GPtrArray *
split_list (const char *text)
{
  GPtrArray *parts = g_ptr_array_new_with_free_func (g_free);
  const char *start = text;
  int depth = 0;

  for (const char *c = text;; c++) {
    depth += (*c == '[' || *c == '(') - (*c == ']' || *c == ')');
    if (*c && (*c != ',' || depth > 0))
      continue;
    g_autofree char *part = g_strstrip (g_strndup (start, c - start));
    if (*c || *part)
      g_ptr_array_add (parts, g_steal_pointer (&part));
    if (!*c)
      return parts;
    start = c + 1;
  }
}

/* Drops brackets that enclose all of @text. Parentheses count only around a comma, since they are
 * otherwise an expression's. */
static gboolean
unwrap (char *text)
{
  gsize length = strlen (g_strstrip (text));
  int depth = 0;

  if (length < 2 || !(*text == '[' || (*text == '(' && strchr (text, ','))))
    return FALSE;
  for (gsize i = 0; i < length; i++) {
    depth += (text[i] == '[' || text[i] == '(') - (text[i] == ']' || text[i] == ')');
    if ((depth == 0) != (i == length - 1))
      return FALSE;
  }
  text[0] = text[length - 1] = ' ';
  return TRUE;
}

static JsonNode *
parse_value (char *text, int depth)
{
  gboolean bracketed = depth <= FB_MAX_RANK && unwrap (text);
  g_autoptr (GPtrArray) parts = split_list (text);
  JsonArray *list;

  if (!bracketed && parts->len < 2)
    return parse_atom (parts->len ? parts->pdata[0] : text);
  list = json_array_new ();
  FB_EACH (char, part, parts)
    json_array_add_element (list, parse_value (part, depth + 1));
  return fb_json_from_array (list);
}

/* Word processors and chats turn three dots into one character. */
static JsonNode *
parse_index (char *text)
{
  return g_str_equal (text, "…") ? fb_json_string ("...") : parse_value (text, 1);
}

static JsonNode *
parse_slices (char *text)
{
  JsonArray *slices;

  if (!strchr (text, ':'))
    return parse_value (text, 0);
  unwrap (text);
  g_autoptr (GPtrArray) parts = split_list (text);
  slices = json_array_new ();
  FB_EACH (char, part, parts) {
    g_auto (GStrv) bounds = g_strsplit (part, ":", -1);
    JsonArray *slice;

    if (!strchr (part, ':') || g_str_equal (part, ":")) {
      json_array_add_element (slices, *part == ':' ? fb_json_null () : parse_index (part));
      continue;
    }
    slice = json_array_new ();
    for (char **bound = bounds; *bound; bound++)
      if (*g_strstrip (*bound))
        json_array_add_element (slice, parse_atom (*bound));
      else if (bound - bounds < 2)
        json_array_add_null_element (slice);
    json_array_add_array_element (slices, slice);
  }
  return fb_json_from_array (slices);
}

static JsonNode *
parse_pairs (char *text)
{
  g_autoptr (GPtrArray) parts = split_list (text);
  g_autoptr (JsonObject) pairs = json_object_new ();

  FB_EACH (char, part, parts) {
    char *sign = strchr (part, '=');

    if (!sign)
      return parse_atom (text);
    *sign = '\0';
    fb_json_set (pairs, g_strstrip (part), parse_atom (sign + 1));
  }
  return fb_json_from_object (g_steal_pointer (&pairs));
}

JsonNode *
fb_notation_parse (FbAttrKind kind, const char *text)
{
  g_autofree char *copy = g_strstrip (g_strdup (text));

  if (!*copy)
    return NULL;
  switch (kind) {
  case FB_ATTR_TEXT:
  case FB_ATTR_PATH:
    return fb_json_string (text);
  case FB_ATTR_SLICES:
    return parse_slices (copy);
  case FB_ATTR_DIMS:
  case FB_ATTR_PORTS:
    return parse_pairs (copy);
  case FB_ATTR_WHOLES:
  case FB_ATTR_FRACTIONS:
  case FB_ATTR_VALUES:
    return parse_value (copy, 0);
  default:
    return parse_atom (copy);
  }
}
