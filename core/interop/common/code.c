#include "interop/common/code.h"

#include "base/text.h"
#include "interop-resources.h"

#include <math.h>

#define LINE_WIDTH 100
#define MAX_NAME 60

struct _FbNames {
  FbNamesKind kind;
  GHashTable *taken; /* from each name to how many have wished for it */
};

static const char *const reserved[] = {
  [FB_NAMES_TEXT] = "",
  [FB_NAMES_PYTHON] =
    "False None True and as assert async await break class continue def del elif else except "
    "finally for from global if import in is lambda nonlocal not or pass raise return try while "
    "with yield F Fraction argparse cudnn math np pathlib torch DataType device graph handle",
  [FB_NAMES_CPP] =
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl "
    "concept const const_cast consteval constexpr constinit continue decltype default delete do "
    "double dynamic_cast else enum explicit export extern false float for friend goto if inline "
    "int "
    "long mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected "
    "public register reinterpret_cast requires return short signed sizeof static static_assert "
    "static_cast struct switch template this thread_local throw true try typedef typeid typename "
    "typeof union unsigned using virtual void volatile while xor xor_eq char8_t char16_t char32_t "
    "wchar_t int32_t int64_t co_await co_return co_yield errno math_errhandling linux unix stdin "
    "stdout stderr "
    "argc argv check execute fe graph handle normal on_device options range scalar std uniform "
    "values",
};

FbNames *
fb_names_new (FbNamesKind kind)
{
  FbNames *names = g_new0 (FbNames, 1);
  g_auto (GStrv) words = g_strsplit (reserved[kind], " ", -1);
  names->kind = kind;
  names->taken = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  for (char **word = words; *word; word++)
    g_hash_table_insert (names->taken, g_strdup (*word), GINT_TO_POINTER (1));

  const char *helper = kind == FB_NAMES_PYTHON ? fb_code_template ("helpers.py.in") : "";
  for (; (helper = strstr (helper, "def ")); helper++) {
    const char *name = helper + strlen ("def ");
    g_hash_table_insert (names->taken, g_strndup (name, strcspn (name, "(")), GINT_TO_POINTER (1));
  }
  return names;
}

void
fb_names_free (FbNames *names)
{
  g_hash_table_unref (names->taken);
  g_free (names);
}

/* ASCII, since Python takes some different letters for the same. In C++ it is lower case, which
 * keeps it clear of the headers' macros and our types. */
static char *
make_identifier (FbNamesKind language, const char *wish)
{
  g_autofree char *ascii = g_str_to_ascii (wish, "C");
  GString *name = g_string_new (NULL);
  for (const char *c = ascii; *c && name->len < MAX_NAME; c++) {
    if (g_ascii_isalnum (*c))
      g_string_append_c (name, language == FB_NAMES_CPP ? g_ascii_tolower (*c) : *c);
    else if (name->len > 0 && name->str[name->len - 1] != '_')
      g_string_append_c (name, '_');
  }
  if (name->len > 0 && name->str[name->len - 1] == '_')
    g_string_truncate (name, name->len - 1);
  if (!g_ascii_isalpha (name->str[0]) || g_str_has_prefix (name->str, "group_"))
    g_string_prepend (name, name->len > 0 ? "t_" : "t");
  return g_string_free (name, FALSE);
}

const char *
fb_names_claim (FbNames *names, const char *wish)
{
  g_autofree char *stem =
    names->kind == FB_NAMES_TEXT ? g_strdup (wish) : make_identifier (names->kind, wish);
  int count = GPOINTER_TO_INT (g_hash_table_lookup (names->taken, stem));
  char *name = g_strdup (stem);
  while (g_hash_table_contains (names->taken, name)) {
    g_free (name);
    name = g_strdup_printf ("%s_%d", stem, ++count);
  }
  g_hash_table_insert (names->taken, name, GINT_TO_POINTER (1));
  if (count > 0)
    g_hash_table_insert (names->taken, g_steal_pointer (&stem), GINT_TO_POINTER (count));
  return name;
}

/* Not what could end a line, or turn the text around on the screen. */
static gboolean
is_plain (gunichar c)
{
  return c == ' ' || (g_unichar_isgraph (c) && !g_unichar_isspace (c));
}

char *
fb_code_quote (const char *text)
{
  g_autofree char *valid = g_utf8_make_valid (text, -1);
  GString *out = g_string_new ("\"");
  for (const char *at = valid; *at; at = g_utf8_next_char (at)) {
    gunichar c = g_utf8_get_char (at);
    if (c == '"' || c == '\\')
      g_string_append_printf (out, "\\%c", (char)c);
    else if (is_plain (c) && !g_str_has_prefix (at, "??"))
      g_string_append_unichar (out, c);
    else
      g_string_append_printf (out, c < 0x80 ? "\\%03o" : "\\U%08X", c);
  }
  return g_string_free (g_string_append_c (out, '"'), FALSE);
}

char *
fb_code_real (FbNamesKind language, double value)
{
  char text[G_ASCII_DTOSTR_BUF_SIZE];
  gboolean is_cpp = language == FB_NAMES_CPP;
  if (isnan (value))
    return g_strdup (is_cpp ? "NAN" : "math.nan");
  if (isinf (value))
    return g_strconcat (value < 0 ? "-" : "", is_cpp ? "INFINITY" : "math.inf", NULL);
  fb_format_double (text, value);
  return g_strconcat (text, strpbrk (text, ".e") ? "" : ".0", NULL);
}

char *
fb_code_ints (const char *brackets, const gint64 *values, int count)
{
  GString *out = g_string_new_len (brackets, 1);
  for (int i = 0; i < count; i++)
    g_string_append_printf (out, "%s%" G_GINT64_FORMAT, i > 0 ? ", " : "", values[i]);
  if (count == 1 && brackets[0] == '(')
    g_string_append_c (out, ',');
  return g_string_free (g_string_append_c (out, brackets[1]), FALSE);
}

/* In C++ a backslash at the end of a line, also written as a trigraph, would swallow the next. */
static void
end_comment_line (GString *out)
{
  if (g_str_has_suffix (out->str, "\\") || g_str_has_suffix (out->str, "?\?/"))
    g_string_append_c (out, '.');
  g_string_append_c (out, '\n');
}

void
fb_code_comment (GString *out, const char *lead, const char *format, ...)
{
  va_list args;
  va_start (args, format);
  g_autofree char *raw = g_strdup_vprintf (format, args);
  va_end (args);

  g_autofree char *valid = g_utf8_make_valid (raw, -1);
  g_autoptr (GString) text = g_string_new (NULL);
  for (const char *at = valid; *at; at = g_utf8_next_char (at))
    g_string_append_unichar (text, is_plain (g_utf8_get_char (at)) ? g_utf8_get_char (at) : ' ');

  g_auto (GStrv) words = g_strsplit (text->str, " ", -1);
  gsize column = 0;
  for (char **word = words; *word; word++) {
    gsize length = g_utf8_strlen (*word, -1);
    if (length == 0)
      continue;
    if (column > 0 && column + 1 + length > LINE_WIDTH) {
      end_comment_line (out);
      column = 0;
    }
    g_string_append_printf (out, "%s%s", column == 0 ? lead : " ", *word);
    column += (column == 0 ? strlen (lead) : 1) + length;
  }
  if (column > 0)
    end_comment_line (out);
}

GPtrArray *
fb_code_list (void)
{
  return g_ptr_array_new_with_free_func (g_free);
}

void
fb_code_add (GPtrArray *list, const char *format, ...)
{
  va_list args;
  va_start (args, format);
  g_ptr_array_add (list, g_strdup_vprintf (format, args));
  va_end (args);
}

char *
fb_code_join (GPtrArray *list)
{
  GString *out = g_string_new (NULL);
  for (guint i = 0; i < list->len; i++)
    g_string_append_printf (out, "%s%s", i > 0 ? ", " : "", (char *)list->pdata[i]);
  return g_string_free (out, FALSE);
}

void
fb_code_call (GString *out, int indent, const char *head, GPtrArray *items, const char *tail)
{
  g_autofree char *joined = fb_code_join (items);
  if (indent + strlen (head) + strlen (joined) + strlen (tail) <= LINE_WIDTH) {
    g_string_append_printf (out, "%*s%s%s%s\n", indent, "", head, joined, tail);
    return;
  }

  gsize column = LINE_WIDTH;
  g_string_append_printf (out, "%*s%s", indent, "", head);
  for (guint i = 0; i < items->len; i++) {
    const char *item = items->pdata[i];
    if (column + strlen (item) + 2 > LINE_WIDTH) {
      g_string_append_printf (out, "\n%*s", indent + 3, "");
      column = indent + 3;
    }
    g_string_append_printf (out, " %s%s", item, i + 1 < items->len ? "," : "");
    column += strlen (item) + 2;
  }
  g_string_append_printf (out, "\n%*s%s\n", indent, "", tail);
}

const char *
fb_code_template (const char *name)
{
  g_autofree char *path = g_strconcat ("/app/fuseboard/interop/templates/", name, NULL);
  g_autoptr (GBytes) bytes = g_resource_lookup_data (fb_interop_get_resource (), path, 0, NULL);
  /* An uncompressed resource lies in the program itself, and ends in a NUL. */
  return g_bytes_get_data (bytes, NULL);
}

static gboolean
mentions (const char *code, const char *name, const char *after)
{
  g_autofree char *pattern = g_strdup_printf ("(?<![\\w.])%s\\%s", name, after);
  return g_regex_match_simple (pattern, code, 0, 0);
}

GString *
fb_code_assemble_python (const char *heading, const char *body)
{
  static const struct {
    const char *name, *after, *line;
  } imports[] = {
    { "argparse", ".", "import argparse\n" },
    { "math", ".", "import math\n" },
    { "pathlib", ".", "import pathlib\n" },
    { "Fraction", "(", "from fractions import Fraction\n" },
    { "torch", ".", "\n" },
    { "cudnn", ".", "import cudnn\n" },
    { "np", ".", "import numpy as np\n" },
    { "torch", ".", "import torch\n" },
    { "F", ".", "import torch.nn.functional as F\n" },
    { "DataType", ".", "\nDataType = cudnn.data_type\n" },
  };

  /* Helpers follow the body, each after those that call it, so one pass finds all. */
  g_auto (GStrv) helpers = g_strsplit (fb_code_template ("helpers.py.in"), "\n\n\n", -1);
  g_autoptr (GString) code = g_string_new (body);
  for (char **helper = helpers; *helper; helper++) {
    const char *start = *helper + strlen ("def ");
    g_autofree char *name = g_strndup (start, strcspn (start, "("));
    if (g_str_equal (name, "main") || mentions (code->str, name, "("))
      g_string_append_printf (code, "\n\n%s\n", g_strchomp (*helper));
  }

  GString *out = g_string_new (heading);
  g_string_append_c (out, '\n');
  for (gsize i = 0; i < G_N_ELEMENTS (imports); i++)
    if (mentions (code->str, imports[i].name, imports[i].after))
      g_string_append (out, imports[i].line);
  g_string_append_printf (out, "%s\n\nif __name__ == \"__main__\":\n    main()\n", code->str);
  return out;
}
