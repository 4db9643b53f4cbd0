#include "base/fold-path.h"

#include <string.h>

static gboolean
is_separator (char c)
{
  return c == '/' || c == '.';
}

char *
fb_fold_path (const char *text)
{
  GString *out = g_string_new (NULL);

  for (const char *at = text; *at; at++) {
    gsize digits = is_separator (*at) ? strspn (at + 1, "0123456789") : 0;

    g_string_append_c (out, *at);
    if (digits > 0 && is_separator (at[digits + 1])) {
      g_string_append_c (out, '*');
      at += digits;
    }
  }
  return g_string_free (out, FALSE);
}
