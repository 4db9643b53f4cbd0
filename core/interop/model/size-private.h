#pragma once

#include "interop/model/size.h"

#define MAX_DEGREE 6
#define MAX_MONOMIALS 24

/* What a polynomial is of: a dimension, or a quotient or an extreme that does not simplify. */
typedef struct {
  FbDimension dimension; /* for the others, their text and value */
  guint number;
  char kind; /* 0 for a dimension, '/', '<' for min or '>' for max */
  const FbSymInt *a, *b;
  gint64 least; /* or -1, if it may be negative */
} Atom;

typedef struct {
  gint64 factor;
  int degree;
  Atom *atoms[MAX_DEGREE]; /* by their numbers */
} Monomial;

typedef struct {
  FbSymInt size;
  int count;
  Monomial monomials[]; /* the highest degree first */
} Polynomial;

#define POLYNOMIAL(size) ((const Polynomial *)(size))

struct _FbSymIntPool {
  GHashTable *sizes, *atoms; /* by their text */
  GPtrArray *dimensions;
  FbDims *values;
  FbLearnt learnt;
};

/* Sorts and gathers @monomials, which it may change. */
const FbSymInt *fb_symint_from_monomials (FbSymIntPool *pool, Monomial *monomials, int count);
/* Takes the name of @atom. */
const FbSymInt *fb_symint_from_atom (FbSymIntPool *pool, Atom atom);
/* A lower bound. FALSE if none is known. */
gboolean fb_symint_get_least (const FbSymInt *size, gint64 *least);
