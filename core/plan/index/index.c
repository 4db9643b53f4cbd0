#include "plan/index/index.h"

#include <string.h>

struct FbIndexPool {
  GHashTable *indices;   /* a set */
  GHashTable *variables; /* by name, or for a quotient by its dividend and divisor */
};

static gsize
compared_size (const FbIndex *x)
{
  return 2 * sizeof (gint64) + x->n_terms * sizeof (FbIndexTerm);
}

static guint
index_hash (gconstpointer key)
{
  const FbIndex *x = key;
  guint64 hash = x->constant;

  for (int i = 0; i < x->n_terms; i++)
    hash = (hash * 31 + x->terms[i].variable->id) * 1000003 + x->terms[i].factor;
  return (guint)(hash ^ hash >> 32);
}

static gboolean
index_equal (gconstpointer a, gconstpointer b)
{
  const FbIndex *x = a, *y = b;

  return x->n_terms == y->n_terms && memcmp (&x->constant, &y->constant, compared_size (x)) == 0;
}

FbIndexPool *
fb_index_pool_new (void)
{
  FbIndexPool pool = { g_hash_table_new_full (index_hash, index_equal, g_free, NULL),
                       g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free) };

  return g_memdup2 (&pool, sizeof pool);
}

void
fb_index_pool_free (FbIndexPool *pool)
{
  g_hash_table_unref (pool->indices);
  g_hash_table_unref (pool->variables);
  g_free (pool);
}

static FbIndex *
draft (FbIndexPool *pool, gint64 room, gint64 constant)
{
  FbIndex *x = g_malloc0 (sizeof *x + room * sizeof (FbIndexTerm));

  x->pool = pool;
  x->constant = constant;
  return x;
}

static void
append (FbIndex *x, const FbVariable *variable, gint64 factor)
{
  if (factor)
    x->terms[x->n_terms++] = (FbIndexTerm){ variable, factor };
}

/* Bounds saturate, since only their being small is ever used. */
static gint64
bounded (double bound)
{
  return (gint64)CLAMP (bound, -0x1p60, 0x1p60);
}

/* Takes @x, of which the caller knows that it lies from @low to @high. */
static const FbIndex *
intern (FbIndex *x, double low, double high)
{
  FbIndex *known = g_hash_table_lookup (x->pool->indices, x);

  if (known) {
    g_free (x);
  } else {
    double ends[] = { (double)x->constant, (double)x->constant };

    for (int i = 0; i < x->n_terms; i++)
      ends[x->terms[i].factor > 0] +=
        (double)x->terms[i].factor * (double)x->terms[i].variable->most;
    x->low = bounded (ends[0]);
    x->high = bounded (ends[1]);
    g_hash_table_add (x->pool->indices, known = x);
  }
  known->low = MAX (known->low, bounded (low));
  known->high = MIN (known->high, bounded (high));
  return known;
}

#define UNBOUNDED -0x1p60, 0x1p60

const FbIndex *
fb_index_constant (FbIndexPool *pool, gint64 value)
{
  return intern (draft (pool, 0, value), UNBOUNDED);
}

/* Takes @key. */
static const FbIndex *
variable (FbIndexPool *pool, char *key, FbVariable model)
{
  FbVariable *known = g_hash_table_lookup (pool->variables, key);
  FbIndex *x = draft (pool, 1, 0);

  if (known) {
    g_free (key);
  } else {
    model.id = g_hash_table_size (pool->variables);
    model.name = model.dividend ? NULL : key;
    g_hash_table_insert (pool->variables, key, known = g_memdup2 (&model, sizeof model));
  }
  append (x, known, known->most > 0);
  return intern (x, UNBOUNDED);
}

const FbIndex *
fb_index_variable (FbIndexPool *pool, const char *name, gint64 extent)
{
  return variable (pool, g_strdup (name), (FbVariable){ .most = extent - 1 });
}

const FbIndex *
fb_index_add (const FbIndex *x, gint64 factor, const FbIndex *y)
{
  FbIndex *sum = draft (x->pool, x->n_terms + y->n_terms, x->constant + factor * y->constant);
  const FbIndexTerm *a = x->terms, *b = y->terms, *a_end = a + x->n_terms, *b_end = b + y->n_terms;

  while (a < a_end || b < b_end) {
    const FbVariable *next =
      b == b_end || (a < a_end && a->variable->id < b->variable->id) ? a->variable : b->variable;
    gint64 total = a < a_end && a->variable == next ? a++->factor : 0;

    append (sum, next, total + (b < b_end && b->variable == next ? factor * b++->factor : 0));
  }
  return intern (sum, (double)x->low + (double)factor * (double)(factor > 0 ? y->low : y->high),
                 (double)x->high + (double)factor * (double)(factor > 0 ? y->high : y->low));
}

const FbIndex *
fb_index_scale (const FbIndex *x, gint64 factor, gint64 shift)
{
  return fb_index_add (fb_index_constant (x->pool, shift), factor, x);
}

static gint64
common_divisor (gint64 a, gint64 b)
{
  return b ? common_divisor (b, a % b) : ABS (a);
}

gint64
fb_index_grain (const FbIndex *x)
{
  gint64 grain = 0;

  for (int i = 0; i < x->n_terms; i++)
    grain = common_divisor (x->terms[i].factor, grain);
  return grain;
}

/* The terms of @x that @divisor divides, divided by it, and the floor of the constant's share. */
static FbIndex *
whole_part (const FbIndex *x, gint64 divisor)
{
  FbIndex *part = draft (x->pool, x->n_terms, fb_floor_div (x->constant, divisor));

  for (int i = 0; i < x->n_terms; i++)
    if (x->terms[i].factor % divisor == 0)
      append (part, x->terms[i].variable, x->terms[i].factor / divisor);
  return part;
}

/* The floor of @x / @divisor, which divides each of its factors. */
static const FbIndex *
divide_exactly (const FbIndex *x, gint64 divisor)
{
  return intern (whole_part (x, divisor), (double)fb_floor_div (x->low, divisor),
                 (double)fb_floor_div (x->high, divisor));
}

const FbIndex *
fb_index_sign (const FbIndex *x)
{
  return x->n_terms ? divide_exactly (x, fb_index_grain (x)) : x;
}

static const FbIndex *
quotient (const FbIndex *x, gint64 divisor)
{
  gint64 shared = common_divisor (divisor, fb_index_grain (x));
  const FbVariable *only = x->n_terms == 1 && !x->constant ? x->terms[0].variable : NULL;

  if (x->high < divisor)
    return fb_index_constant (x->pool, 0);
  if (shared > 1)
    return fb_index_divide (divide_exactly (x, shared), divisor / shared);
  if (only && only->dividend && x->terms[0].factor == 1)
    return fb_index_divide (only->dividend, only->divisor * divisor);
  return variable (x->pool, g_strdup_printf ("%p/%" G_GINT64_FORMAT, x, divisor),
                   (FbVariable){ .most = x->high / divisor, .dividend = x, .divisor = divisor });
}

const FbIndex *
fb_index_divide (const FbIndex *x, gint64 divisor)
{
  const FbIndex *whole, *rest, *result;

  if (divisor == 1)
    return x;
  whole = intern (whole_part (x, divisor), UNBOUNDED);
  rest = fb_index_add (x, -divisor, whole);
  if (x->low >= 0 && x->high < divisor)
    return fb_index_constant (x->pool, 0);
  result =
    rest->low >= 0 ? fb_index_add (whole, 1, quotient (rest, divisor)) : quotient (x, divisor);
  if (x->low < 0)
    return result;
  return intern (whole_part (result, 1), (double)fb_floor_div (x->low, divisor),
                 (double)fb_floor_div (x->high, divisor));
}

const FbIndex *
fb_index_remainder (const FbIndex *x, gint64 divisor)
{
  const FbIndex *rest = fb_index_add (x, -divisor, fb_index_divide (x, divisor));

  return x->low < 0 ? rest : intern (whole_part (rest, 1), 0, (double)divisor - 1);
}

static double
slope (const FbIndex *x, const FbVariable *variable, gboolean with_quotients)
{
  double sum = 0;

  for (const FbIndexTerm *term = x->terms; term < x->terms + x->n_terms; term++)
    if (term->variable == variable)
      sum += (double)term->factor;
    else if (term->variable->dividend && with_quotients)
      sum += (double)term->factor * slope (term->variable->dividend, variable, TRUE)
             / (double)term->variable->divisor;
  return sum;
}

double
fb_index_slope (const FbIndex *x, const FbIndex *variable)
{
  double direct = variable->n_terms ? slope (x, variable->terms[0].variable, FALSE) : 0;

  return direct != 0 || !variable->n_terms ? direct : slope (x, variable->terms[0].variable, TRUE);
}

gboolean
fb_index_depends_on (const FbIndex *x, const FbIndex *variable)
{
  for (const FbIndexTerm *term = x->terms; variable->n_terms && term < x->terms + x->n_terms;
       term++)
    if (term->variable == variable->terms[0].variable
        || (term->variable->dividend && fb_index_depends_on (term->variable->dividend, variable)))
      return TRUE;
  return FALSE;
}
