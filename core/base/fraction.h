#pragma once

#include <glib.h>

/* In lowest terms, with a positive denominator. */
typedef struct {
  gint64 num, den;
} FbFraction;

FbFraction fb_fraction (gint64 num, gint64 den);
