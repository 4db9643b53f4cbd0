#include "base/fold-path.h"

#include <string.h>

char *
fb_fold_path (const char *text)
{
  GString *out = g_string_new (NULL);

  for (const char *at = text; *at; at++) {
    gsize digits = *at == '/' ? strspn (at + 1, "0123456789") : 0;

    g_string_append_c (out, *at);
    if (digits > 0 && at[digits + 1] == '/') {
      g_string_append_c (out, '*');
      at += digits;
    }
  }
  return g_string_free (out, FALSE);
}
