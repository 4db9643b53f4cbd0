#pragma once

#include <glib.h>

/* In lowest terms, with a positive denominator. */
typedef struct {
  gint64 num, den;
} FbFraction;

/* @den must not be 0. */
FbFraction fb_fraction (gint64 num, gint64 den);

/* Each is FALSE, and leaves @result alone, if the exact result does not fit or does not exist. */
gboolean fb_fraction_add (FbFraction a, FbFraction b, FbFraction *result);
gboolean fb_fraction_sub (FbFraction a, FbFraction b, FbFraction *result);
gboolean fb_fraction_mul (FbFraction a, FbFraction b, FbFraction *result);
gboolean fb_fraction_div (FbFraction a, FbFraction b, FbFraction *result);

/* Below, at or above 0, as strcmp. */
int fb_fraction_compare (FbFraction a, FbFraction b);
gint64 fb_fraction_floor (FbFraction a);
double fb_fraction_to_double (FbFraction a);
/* The first of its approximations that is the same double: 1/3 for 0.3333333333333333. */
FbFraction fb_fraction_simplify (FbFraction a);
/* "3" or "1/2". */
char *fb_fraction_format (FbFraction a);
