#include "base/json.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

#define WIDTH 100

void
fb_json_append_string (GString *out, const char *text)
{
  static const char escaped[] = "\"\\\b\f\n\r\t", letters[] = "\"\\bfnrt";
  g_autofree char *mended = g_str_is_ascii (text) ? NULL : g_utf8_make_valid (text, -1);

  g_string_append_c (out, '"');
  for (const char *at = mended ? mended : text; *at; at++) {
    const char *known;

    if ((guchar)*at >= ' ' && *at != '"' && *at != '\\')
      g_string_append_c (out, *at);
    else if ((known = strchr (escaped, *at)))
      g_string_append_printf (out, "\\%c", letters[known - escaped]);
    else
      g_string_append_printf (out, "\\u%04x", *at);
  }
  g_string_append_c (out, '"');
}

/* printf would take a third of the time of writing a large report. */
static void
append_int (GString *out, gint64 value)
{
  char digits[20], *end = digits + sizeof digits, *at = end;
  guint64 rest = value < 0 ? -(guint64)value : (guint64)value;

  do
    *--at = (char)('0' + rest % 10);
  while (rest /= 10);
  if (value < 0)
    *--at = '-';
  g_string_append_len (out, at, end - at);
}

static void
append_scalar (GString *out, JsonNode *node)
{
  char buffer[G_ASCII_DTOSTR_BUF_SIZE];

  switch (json_node_get_value_type (node)) {
  case G_TYPE_STRING:
    fb_json_append_string (out, json_node_get_string (node));
    break;
  case G_TYPE_INT64:
    append_int (out, json_node_get_int (node));
    break;
  case G_TYPE_DOUBLE:
    fb_format_double (buffer, json_node_get_double (node));
    if (isfinite (json_node_get_double (node)))
      g_string_append_printf (out, "%s%s", buffer, strpbrk (buffer, ".e") ? "" : ".0");
    else
      fb_json_append_string (out, buffer);
    break;
  case G_TYPE_BOOLEAN:
    g_string_append (out, json_node_get_boolean (node) ? "true" : "false");
    break;
  default:
    g_string_append (out, "null");
  }
}

static FbJsonLoop
entries_of (JsonNode *node)
{
  JsonNodeType type = json_node_get_node_type (node);

  return (FbJsonLoop){ .array = type == JSON_NODE_ARRAY ? json_node_get_array (node) : NULL,
                       .object = type == JSON_NODE_OBJECT ? json_node_get_object (node) : NULL };
}

static void
append_key (GString *out, const char *key)
{
  if (key) {
    fb_json_append_string (out, key);
    g_string_append (out, ": ");
  }
}

gboolean
fb_json_append_within (GString *out, JsonNode *node, gsize limit)
{
  FbJsonLoop loop = entries_of (node);

  if (!loop.array && !loop.object) {
    append_scalar (out, node);
    return TRUE;
  }
  g_string_append_c (out, loop.array ? '[' : '{');
  while (fb_json_loop_next (&loop)) {
    if (loop.index > 1)
      g_string_append (out, ", ");
    append_key (out, loop.key);
    if (!fb_json_append_within (out, loop.node, limit) || out->len > limit)
      return FALSE;
  }
  g_string_append_c (out, loop.array ? ']' : '}');
  return TRUE;
}

static void
new_line (GString *out, int depth)
{
  g_string_append_c (out, '\n');
  for (int i = 0; i < depth; i++)
    g_string_append (out, "  ");
}

/* @line is where in @out the present line starts. */
static void
append_pretty (GString *out, JsonNode *node, int depth, gsize line)
{
  FbJsonLoop loop = entries_of (node);
  gsize start = out->len;

  if (fb_json_append_within (out, node, line + WIDTH))
    return;
  g_string_append_c (g_string_truncate (out, start), loop.array ? '[' : '{');
  while (fb_json_loop_next (&loop)) {
    if (loop.index > 1)
      g_string_append_c (out, ',');
    line = out->len;
    new_line (out, depth + 1);
    append_key (out, loop.key);
    append_pretty (out, loop.node, depth + 1, line);
  }
  new_line (out, depth);
  g_string_append_c (out, loop.array ? ']' : '}');
}

void
fb_json_append (GString *out, JsonNode *node)
{
  fb_json_append_within (out, node, G_MAXSIZE);
}

char *
fb_json_format (JsonNode *node, FbJsonStyle style)
{
  GString *out = g_string_new (NULL);

  if (style == FB_JSON_PRETTY)
    append_pretty (out, node, 0, 0);
  else
    fb_json_append (out, node);
  return g_string_free (out, FALSE);
}

char *
fb_json_format_object (JsonObject *object, FbJsonStyle style)
{
  g_autoptr (JsonNode) node = fb_json_from_object (json_object_ref (object));

  return fb_json_format (node, style);
}

char *
fb_json_excerpt (JsonNode *node)
{
  g_autoptr (GString) out = g_string_new (NULL);

  fb_json_append_within (out, node, 4 * WIDTH);
  return fb_format_excerpt (out->str);
}
