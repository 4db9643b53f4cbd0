#include "generated.h"

#define WIDTH 100

static const char *const kind_words[] = {
  [FB_ATTR_FLAG] = "true or false",
  [FB_ATTR_WHOLE] = "whole number",
  [FB_ATTR_AXIS] = "axis",
  [FB_ATTR_REAL] = "number",
  [FB_ATTR_DTYPE] = "dtype",
  [FB_ATTR_WHOLES] = "whole numbers",
  [FB_ATTR_FRACTIONS] = "fractions",
  [FB_ATTR_SLICES] = "ranges",
  [FB_ATTR_VALUES] = "values",
  [FB_ATTR_TEXT] = "text",
  [FB_ATTR_PATH] = "path",
  [FB_ATTR_FILL] = "[fill](#fills)",
  [FB_ATTR_DIMS] = "an object of numbers",
  [FB_ATTR_PORTS] = "an object of ports",
};

static char *
escaped (const char *text)
{
  GString *out = g_string_new (text);

  g_string_replace (out, "|", "\\|", 0);
  return g_string_free (out, FALSE);
}

static void
add_prose (GString *out, const char *text)
{
  g_auto (GStrv) paragraphs = g_strsplit (text ? text : "", "\n\n", -1);

  for (char **paragraph = paragraphs; *paragraph; paragraph++) {
    g_auto (GStrv) words = g_strsplit (*paragraph, " ", -1);
    glong column = 0;

    for (char **word = words; *word; word++) {
      glong length = g_utf8_strlen (*word, -1);
      /* At the start of a line, a plus sign would open a list. */
      gboolean breaks = column + 1 + length > WIDTH && **word != '+';

      g_string_append_printf (out, "%s%s", column == 0 ? "" : breaks ? "\n" : " ", *word);
      column = column == 0 || breaks ? length : column + 1 + length;
    }
    g_string_append (out, "\n\n");
  }
}

static void
add_attr (GString *out, const FbAttr *attr)
{
  g_string_append_printf (out, "| `%s` | ", attr->name);
  for (const char *const *choice = attr->choices; choice && *choice; choice++)
    g_string_append_printf (out, "`%s`%s", *choice, choice[1] ? ", " : "");
  g_string_append_printf (out, "%s | ", attr->choices ? "" : kind_words[attr->kind]);
  if (attr->fallback)
    g_string_append_printf (out, "`%s`", attr->fallback);
  else
    g_string_append (out, attr->required ? "**required**" : attr->unset);
  g_string_append_printf (out, " | %s |\n", attr->help);
}

static void
add_attrs (GString *out, const char *heading, const FbAttr *attrs)
{
  g_string_append_printf (out, "| %s | takes | default | meaning |\n|---|---|---|---|\n", heading);
  for (; attrs->name; attrs++)
    add_attr (out, attrs);
  g_string_append_c (out, '\n');
}

static void
add_op (GString *out, const FbOp *op)
{
  g_string_append_printf (out, "### %s\n\n%s\n\n", op->name, op->summary);
  if (op->formula)
    g_string_append_printf (out, "```\n%s\n```\n\n", op->formula);
  add_prose (out, op->help);
  g_string_append (out, "| port | | holds |\n|---|---|---|\n");
  for (const FbPort *port = op->inputs; port->name; port++)
    g_string_append_printf (out, "| `%s%s` | %s | %s |\n", port->name,
                            port->variadic ? "0`, `x1`, `…" : "",
                            port->optional ? "optional" : "in", port->help);
  for (const FbPort *port = op->outputs; port->name; port++)
    g_string_append_printf (out, "| `%s` | out | %s |\n", port->name, port->help);
  g_string_append_c (out, '\n');
  add_attrs (out, "attribute", op->attrs);
}

/* Those with no more than a formula share a table. */
static gboolean
is_plain (const FbOp *op)
{
  return fb_ops_are_alike (op, fb_op_find ("add")) || fb_ops_are_alike (op, fb_op_find ("abs"));
}

static void
add_category (GString *out, const char *category)
{
  g_autoptr (GString) rows = g_string_new (NULL), sections = g_string_new (NULL);

  for (const FbOp *const *at = fb_ops; *at; at++) {
    const FbOp *op = *at;
    g_autofree char *formula = escaped (op->formula);

    if (!g_str_equal (op->category, category))
      continue;
    if (is_plain (op))
      g_string_append_printf (rows, "| `%s` | `%s` | %s%s%s |\n", op->name, formula, op->summary,
                              op->help ? " " : "", op->help ? op->help : "");
    else
      add_op (sections, op);
  }
  g_string_append_printf (out, "## %s\n\n", category);
  if (rows->len)
    g_string_append_printf (out, "| op | formula | |\n|---|---|---|\n%s\n", rows->str);
  g_string_append (out, sections->str);
}

static void
add_contents (GString *out)
{
  g_string_append (out, "| category | ops |\n|---|---|\n");
  for (const char *const *category = fb_op_categories; *category; category++) {
    g_autofree char *anchor = g_strdelimit (g_ascii_strdown (*category, -1), " ", '-');

    g_string_append_printf (out, "| [%s](#%s) |", *category, anchor);
    for (const FbOp *const *op = fb_ops; *op; op++)
      if (g_str_equal ((*op)->category, *category) && is_plain (*op))
        g_string_append_printf (out, " %s", (*op)->name);
      else if (g_str_equal ((*op)->category, *category))
        g_string_append_printf (out, " [%s](#%s)", (*op)->name, (*op)->name);
    g_string_append (out, " |\n");
  }
  g_string_append_c (out, '\n');
}

char *
fb_write_op_reference (void)
{
  GString *out =
    g_string_new ("<!-- Made from the declarations in core/ops by ./dev docs. -->\n\n# Ops\n\n");

  add_prose (out, "[The graph file](format.md) has the rules that all ops share: dtypes, layouts, "
                  "broadcasting and "
                  "expressions. An op that has only a row in a table takes `x`, or `a` and `b`, "
                  "gives `y`, and has "
                  "the one attribute `dtype`, which converts the result.");
  add_contents (out);
  for (const char *const *category = fb_op_categories; *category; category++)
    add_category (out, *category);
  g_string_append (out, "## Fills\n\n");
  add_prose (out, "An input's `fill` is an object with a `kind` and that kind's keys: `{\"kind\": "
                  "\"normal\", \"std\": 0.02}`.");
  for (const FbFillForm *form = fb_fill_forms; form->name; form++) {
    g_string_append_printf (out, "**`%s`**: %s\n\n", form->name, form->help);
    add_attrs (out, "key", form->keys);
  }
  return g_string_free (g_string_truncate (out, out->len - 1), FALSE);
}
