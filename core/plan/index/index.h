/* Whole numbers as sums of variables, for the coordinates and offsets within a generated kernel.
 *
 * A quotient by a constant is a variable too, and a remainder is x − d · (x / d). So the axes that
 * a reshape splits merge again by plain cancelling. Equal expressions are one pointer. */
#pragma once

#include <glib.h>

typedef struct FbIndexPool FbIndexPool;
typedef struct FbIndex FbIndex;

typedef struct {
  guint id;
  gint64 most;             /* its values are from 0 to this */
  const char *name;        /* NULL for a quotient */
  const FbIndex *dividend; /* of a quotient */
  gint64 divisor;
} FbVariable;

typedef struct {
  const FbVariable *variable;
  gint64 factor;
} FbIndexTerm;

struct FbIndex {
  FbIndexPool *pool;
  gint64 low, high; /* bounds on its value */
  gint64 constant;
  gint64 n_terms;
  FbIndexTerm terms[]; /* in the order of their variables' ids */
};

/* Owns all expressions that are made from its own. */
FbIndexPool *fb_index_pool_new (void);
void fb_index_pool_free (FbIndexPool *pool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbIndexPool, fb_index_pool_free)

const FbIndex *fb_index_constant (FbIndexPool *pool, gint64 value);
/* From 0 to below @extent. One name is one variable, and with an @extent of 1 it is 0. */
const FbIndex *fb_index_variable (FbIndexPool *pool, const char *name, gint64 extent);

/* @x + @factor · @y. */
const FbIndex *fb_index_add (const FbIndex *x, gint64 factor, const FbIndex *y);
/* @factor · @x + @shift. */
const FbIndex *fb_index_scale (const FbIndex *x, gint64 factor, gint64 shift);
/* These two mean nothing where @x is negative. */
const FbIndex *fb_index_divide (const FbIndex *x, gint64 divisor);
const FbIndex *fb_index_remainder (const FbIndex *x, gint64 divisor);

/* The largest number that divides each factor of @x, or 0 if it is a constant. */
gint64 fb_index_grain (const FbIndex *x);
/* What is negative just where @x is, in one form for all @x that say the same. */
const FbIndex *fb_index_sign (const FbIndex *x);
/* How far @x moves with one step of @variable, an expression from fb_index_variable. Quotients
 * count as standing still, unless nothing else moves. */
double fb_index_slope (const FbIndex *x, const FbIndex *variable);
gboolean fb_index_depends_on (const FbIndex *x, const FbIndex *variable);

static inline gint64
fb_floor_div (gint64 a, gint64 b)
{
  return a / b - (a % b < 0);
}
