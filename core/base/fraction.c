#include "base/fraction.h"

/* Products of two 64-bit numbers fit, so only the reduced result can overflow. */
typedef __int128 Wide;

static gboolean
reduce (Wide num, Wide den, FbFraction *result)
{
  Wide divisor = num < 0 ? -num : num;

  if (den == 0)
    return FALSE;
  if (den < 0) {
    num = -num;
    den = -den;
  }
  if (den != 1) {
    for (Wide rest = den; rest != 0;) {
      Wide next = divisor % rest;

      divisor = rest;
      rest = next;
    }
    num /= divisor;
    den /= divisor;
  }
  if (num < G_MININT64 || num > G_MAXINT64 || den > G_MAXINT64)
    return FALSE;
  *result = (FbFraction){ (gint64)num, (gint64)den };
  return TRUE;
}

FbFraction
fb_fraction (gint64 num, gint64 den)
{
  FbFraction result;

  if (!reduce (num, den, &result))
    g_error ("%" G_GINT64_FORMAT "/%" G_GINT64_FORMAT " is no fraction", num, den);
  return result;
}

gboolean
fb_fraction_add (FbFraction a, FbFraction b, FbFraction *result)
{
  return reduce ((Wide)a.num * b.den + (Wide)b.num * a.den, (Wide)a.den * b.den, result);
}

gboolean
fb_fraction_sub (FbFraction a, FbFraction b, FbFraction *result)
{
  return reduce ((Wide)a.num * b.den - (Wide)b.num * a.den, (Wide)a.den * b.den, result);
}

gboolean
fb_fraction_mul (FbFraction a, FbFraction b, FbFraction *result)
{
  return reduce ((Wide)a.num * b.num, (Wide)a.den * b.den, result);
}

gboolean
fb_fraction_div (FbFraction a, FbFraction b, FbFraction *result)
{
  return reduce ((Wide)a.num * b.den, (Wide)a.den * b.num, result);
}

int
fb_fraction_compare (FbFraction a, FbFraction b)
{
  Wide left = (Wide)a.num * b.den, right = (Wide)b.num * a.den;

  return (left > right) - (left < right);
}

gint64
fb_fraction_floor (FbFraction a)
{
  return a.num / a.den - (a.num % a.den < 0);
}

double
fb_fraction_to_double (FbFraction a)
{
  return (double)a.num / (double)a.den;
}

/* The approximations are the convergents of its continued fraction, which end with @a itself. */
FbFraction
fb_fraction_simplify (FbFraction a)
{
  double value = (double)((long double)a.num / (long double)a.den);
  FbFraction rest = a, older = { 0, 1 }, near = { 1, 0 };

  while (a.num > 0 && rest.den != 0) {
    gint64 whole = rest.num / rest.den;
    FbFraction next = { whole * near.num + older.num, whole * near.den + older.den };

    if (fb_fraction_to_double (next) == value)
      return next;
    older = near;
    near = next;
    rest = (FbFraction){ rest.den, rest.num % rest.den };
  }
  return a;
}

char *
fb_fraction_format (FbFraction a)
{
  if (a.den == 1)
    return g_strdup_printf ("%" G_GINT64_FORMAT, a.num);
  return g_strdup_printf ("%" G_GINT64_FORMAT "/%" G_GINT64_FORMAT, a.num, a.den);
}
