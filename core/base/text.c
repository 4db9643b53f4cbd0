#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_COMPARED 48
#define LONGEST_EXCERPT 80
#define LONGEST_LIST 16

static int
fold (const char *text, char *folded)
{
  int length = 0;

  for (; length < LONGEST_COMPARED && text[length]; length++)
    folded[length] = (char)(text[length] | (g_ascii_isupper (text[length]) ? ' ' : 0));
  return length;
}

/* Edits that turn one into the other, where swapping two neighbours is one. Once it is sure to
 * reach @enough, it returns that. */
static int
distance (const char *first, const char *second, int enough)
{
  char a[LONGEST_COMPARED], b[LONGEST_COMPARED];
  int cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1];

  for (int i = 0; i < LONGEST_EXCERPT && *first && *first == *second; i++, first++)
    second++;
  int n = fold (first, a), m = fold (second, b);
  if (ABS (n - m) >= enough)
    return enough;

  for (int j = 0; j <= m; j++)
    cost[0][j] = j;
  for (int i = 1; i <= n; i++) {
    int least = cost[i][0] = i;

    for (int j = 1; j <= m; j++) {
      int best = MIN (cost[i - 1][j], cost[i][j - 1]) + 1;

      best = MIN (best, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        best = MIN (best, cost[i - 2][j - 2] + 1);
      cost[i][j] = best;
      least = MIN (least, best);
    }
    if (least >= enough)
      return enough;
  }
  return cost[n][m];
}

/* Whether one is the other with an ending: "conv2d" is nearer to "conv" than its distance says. */
static gboolean
shares_stem (const char *a, const char *b)
{
  gsize shorter = MIN (strnlen (a, LONGEST_COMPARED), strnlen (b, LONGEST_COMPARED));

  return shorter >= 3 && g_ascii_strncasecmp (a, b, shorter) == 0;
}

const char *
fb_nearest_name (const char *name, const char *const *names, int count)
{
  const char *nearest = NULL;
  int least = 1000;

  for (int i = 0; count < 0 ? names[i] != NULL : i < count; i++) {
    int weight = shares_stem (name, names[i]) ? 2 : 5;
    int score = weight * distance (name, names[i], (least + weight - 1) / weight);

    if (score < least) {
      least = score;
      nearest = names[i];
    }
  }
  return nearest;
}

const char *
fb_similar_name (const char *name, const char *const *names, int count)
{
  const char *nearest = fb_nearest_name (name, names, count);
  int allowed = ((int)strnlen (name, LONGEST_COMPARED) + 1) / 3;

  if (nearest && (shares_stem (name, nearest) || distance (name, nearest, allowed + 1) <= allowed))
    return nearest;
  return NULL;
}

char *
fb_format_list (const char *const *names, int count, const char *conjunction)
{
  GString *out = g_string_new (NULL);

  if (count < 0)
    count = (int)g_strv_length ((char **)names);
  for (int i = 0; i < count; i++) {
    if (i == LONGEST_LIST && count > i + 1) {
      g_string_append_printf (out, " and %d more", count - i);
      break;
    }
    if (i > 0 && i == count - 1)
      g_string_append_printf (out, " %s ", conjunction);
    else if (i > 0)
      g_string_append (out, ", ");
    g_string_append (out, names[i]);
  }
  return g_string_free (out, FALSE);
}

char *
fb_format_excerpt (const char *text)
{
  g_autofree char *valid = g_utf8_make_valid (text, (gssize)strnlen (text, 5 * LONGEST_EXCERPT));
  GString *out = g_string_new (NULL);
  const char *at = valid;

  for (int i = 0; *at && i < LONGEST_EXCERPT; i++, at = g_utf8_next_char (at)) {
    gunichar c = g_utf8_get_char (at);

    g_string_append_unichar (out, g_unichar_iscntrl (c) ? ' ' : c);
  }
  if (*at)
    g_string_append (out, "…");
  return g_string_free (out, FALSE);
}

static const char *
format_digits (char *buffer, double value, int digits)
{
  char format[16], *exponent;

  if (!isfinite (value)) {
    g_strlcpy (buffer, isnan (value) ? "nan" : value > 0 ? "inf" : "-inf", G_ASCII_DTOSTR_BUF_SIZE);
    return buffer;
  }
  g_snprintf (format, sizeof format, "%%.%dg", CLAMP (digits, 1, 17));
  g_ascii_formatd (buffer, G_ASCII_DTOSTR_BUF_SIZE, format, value);
  exponent = strchr (buffer, 'e');
  if (exponent)
    g_snprintf (exponent + 1, 5, "%d", (int)strtol (exponent + 1, NULL, 10));
  return buffer;
}

const char *
fb_format_double (char buffer[G_ASCII_DTOSTR_BUF_SIZE], double value)
{
  /* %g drops trailing zeros, so 15 digits cover all that are shorter, save for subnormals. */
  for (int digits = isnormal (value) ? 15 : 1; digits < 17; digits++)
    if (g_ascii_strtod (format_digits (buffer, value, digits), NULL) == value)
      return buffer;
  return format_digits (buffer, value, 17);
}

char *
fb_format_real (double value, int digits)
{
  char buffer[G_ASCII_DTOSTR_BUF_SIZE];

  return g_strdup (format_digits (buffer, value, digits));
}

/* Three digits, in the largest of @prefixes that keeps them below 1000. */
static char *
format_scaled (double value, double step, const char *const *prefixes, const char *unit)
{
  char buffer[G_ASCII_DTOSTR_BUF_SIZE];
  double size;

  for (; isfinite (value) && fabs (value) >= 999.5 && prefixes[1]; prefixes++)
    value /= step;
  size = fabs (value);
  if (size >= 0.1 && size < 1e9)
    g_ascii_formatd (buffer, sizeof buffer,
                     size < 9.995   ? "%.2f"
                     : size < 99.95 ? "%.1f"
                                    : "%.0f",
                     value);
  else
    format_digits (buffer, value, 3);
  return g_strdup_printf ("%s %s%s", buffer, *prefixes, unit);
}

char *
fb_format_time (double microseconds)
{
  return format_scaled (microseconds, 1000, (const char *const[]){ "µ", "m", "", NULL }, "s");
}

char *
fb_format_bytes (double bytes)
{
  if (fabs (bytes) < 999.5)
    return g_strdup_printf ("%ld B", lround (bytes));
  return format_scaled (bytes, 1024,
                        (const char *const[]){ "", "Ki", "Mi", "Gi", "Ti", "Pi", NULL }, "B");
}

char *
fb_format_si (double value, const char *unit)
{
  return format_scaled (value, 1000, (const char *const[]){ "", "k", "M", "G", "T", "P", NULL },
                        unit);
}

char *
fb_format_count (gint64 count)
{
  GString *out = g_string_new (NULL);

  g_string_printf (out, "%" G_GINT64_FORMAT, count);
  for (gssize at = (gssize)out->len - 3; at > (count < 0); at -= 3)
    g_string_insert_c (out, at, ',');
  return g_string_free (out, FALSE);
}
