/* Whole numbers that may depend on a model's named dimensions: extents, bounds and offsets. Each is
 * a polynomial, kept once, so that equal sizes are the same pointer. */
#pragma once

#include "base/expr.h"

/* Owns the sizes, and what has been learnt of the dimensions. */
typedef struct _FbSymIntPool FbSymIntPool;

typedef struct {
  FbSymIntPool *pool;
  gint64 value;      /* at the dimensions' present values */
  gboolean is_fixed; /* the same at any others */
  char *text;        /* as an expression of the graph file */
} FbSymInt;

FbSymIntPool *fb_symint_pool_new (void);
void fb_symint_pool_free (FbSymIntPool *pool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbSymIntPool, fb_symint_pool_free)

typedef enum {
  FB_LEARNT_NOTHING,
  FB_LEARNT_FORM,  /* a dimension is fixed, or follows from others: sizes made before are stale */
  FB_LEARNT_VALUE, /* and a guess at its value was wrong, so that even their values are */
} FbLearnt;

FbLearnt fb_symint_pool_get_learnt (const FbSymIntPool *pool);
void fb_symint_pool_restart (FbSymIntPool *pool);

typedef struct {
  char *name;
  gint64 value;
  gboolean is_guess;
  const FbSymInt *meaning; /* NULL while it is free */
} FbDimension;

/* Of FbDimension, in the order of their declaration. The array is the pool's. */
GPtrArray *fb_symint_pool_get_dimensions (const FbSymIntPool *pool);
const FbDims *fb_symint_pool_get_values (const FbSymIntPool *pool);

const FbSymInt *fb_symint_number (FbSymIntPool *pool, gint64 value);
/* Declares the dimension if it is new. Gives its meaning, if it has one. */
const FbSymInt *fb_symint_dimension (FbSymIntPool *pool, const char *name, gint64 value,
                                     gboolean is_guess);

/* These wrap as 64-bit integers do. Division rounds down, and gives 0 for a divisor of 0. */
const FbSymInt *fb_symint_add (const FbSymInt *a, const FbSymInt *b);
const FbSymInt *fb_symint_sub (const FbSymInt *a, const FbSymInt *b);
const FbSymInt *fb_symint_mul (const FbSymInt *a, const FbSymInt *b);
const FbSymInt *fb_symint_div (const FbSymInt *a, const FbSymInt *b);
const FbSymInt *fb_symint_mod (const FbSymInt *a, const FbSymInt *b);
const FbSymInt *fb_symint_min (const FbSymInt *a, const FbSymInt *b);
const FbSymInt *fb_symint_max (const FbSymInt *a, const FbSymInt *b);
const FbSymInt *fb_symint_plus (const FbSymInt *a, gint64 number);
const FbSymInt *fb_symint_times (const FbSymInt *a, gint64 number);
const FbSymInt *fb_symint_over (const FbSymInt *a, gint64 number);
/* Rounds up. */
const FbSymInt *fb_symint_ceil_over (const FbSymInt *a, gint64 number);

/* These two are TRUE only if it holds for all values of the dimensions. */
gboolean fb_symint_is (const FbSymInt *size, gint64 number);
gboolean fb_symint_at_least (const FbSymInt *size, gint64 number);

/* The value, for what cannot follow a dimension. Those in @size become fixed. */
gint64 fb_symint_fix (const FbSymInt *size);
/* For sizes that the model needs to be equal. FALSE if they cannot be. */
gboolean fb_symint_unify (const FbSymInt *a, const FbSymInt *b);
/* Whether it depends on a dimension whose value is only a guess. */
gboolean fb_symint_is_guess (const FbSymInt *size);

JsonNode *fb_symint_to_json (const FbSymInt *size);
