/* Named dimensions, and what a model shows of them: that one is fixed, or follows from others. */
#include "interop/model/size-private.h"

static void
free_size (gpointer size)
{
  g_free (((FbSymInt *)size)->text);
  g_free (size);
}

FbSymIntPool *
fb_symint_pool_new (void)
{
  FbSymIntPool *pool = g_new0 (FbSymIntPool, 1);

  pool->sizes = g_hash_table_new_full (g_str_hash, g_str_equal, NULL, free_size);
  pool->atoms = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);
  pool->dimensions = g_ptr_array_new ();
  pool->values = fb_dims_new ();
  return pool;
}

void
fb_symint_pool_free (FbSymIntPool *pool)
{
  g_hash_table_unref (pool->sizes);
  g_hash_table_unref (pool->atoms);
  g_ptr_array_unref (pool->dimensions);
  fb_dims_free (pool->values);
  g_free (pool);
}

FbLearnt
fb_symint_pool_get_learnt (const FbSymIntPool *pool)
{
  return pool->learnt;
}

void
fb_symint_pool_restart (FbSymIntPool *pool)
{
  pool->learnt = FB_LEARNT_NOTHING;
}

GPtrArray *
fb_symint_pool_get_dimensions (const FbSymIntPool *pool)
{
  return pool->dimensions;
}

const FbDims *
fb_symint_pool_get_values (const FbSymIntPool *pool)
{
  return pool->values;
}

static const FbSymInt *resolve (const FbSymInt *size);

static const FbSymInt *
resolve_atom (FbSymIntPool *pool, Atom *atom)
{
  if (atom->kind == '/')
    return fb_symint_div (resolve (atom->a), resolve (atom->b));
  if (atom->kind)
    return (atom->kind == '<' ? fb_symint_min : fb_symint_max) (resolve (atom->a),
                                                                resolve (atom->b));
  if (atom->dimension.meaning)
    return atom->dimension.meaning = resolve (atom->dimension.meaning);
  return fb_symint_from_monomials (pool, &(Monomial){ 1, 1, { atom } }, 1);
}

/* @size with each dimension that has a meaning replaced by that. */
static const FbSymInt *
resolve (const FbSymInt *size)
{
  const Polynomial *p = POLYNOMIAL (size);
  const FbSymInt *sum = fb_symint_number (size->pool, 0);

  for (const Monomial *monomial = p->monomials; monomial < p->monomials + p->count; monomial++) {
    const FbSymInt *product = fb_symint_number (size->pool, monomial->factor);

    for (int i = 0; i < monomial->degree; i++)
      product = fb_symint_mul (product, resolve_atom (size->pool, monomial->atoms[i]));
    sum = fb_symint_add (sum, product);
  }
  return sum;
}

const FbSymInt *
fb_symint_dimension (FbSymIntPool *pool, const char *name, gint64 value, gboolean is_guess)
{
  gboolean is_new = !g_hash_table_contains (pool->atoms, name);
  const FbSymInt *size =
    fb_symint_from_atom (pool, (Atom){ { g_strdup (name), value, is_guess }, .least = 1 });

  if (is_new) {
    g_ptr_array_add (pool->dimensions, g_hash_table_lookup (pool->atoms, name));
    fb_dims_set (pool->values, name, (FbFraction){ value, 1 });
  }
  return resolve (size);
}

/* Appends each dimension in @size, as often as it occurs. */
static void
list_dimensions (const FbSymInt *size, GPtrArray *found)
{
  const Polynomial *p = POLYNOMIAL (size);

  for (const Monomial *monomial = p->monomials; monomial < p->monomials + p->count; monomial++)
    for (int i = 0; i < monomial->degree; i++) {
      Atom *atom = monomial->atoms[i];

      if (atom->kind) {
        list_dimensions (atom->a, found);
        list_dimensions (atom->b, found);
      } else {
        g_ptr_array_add (found, atom);
      }
    }
}

static void
learn (FbDimension *dimension, const FbSymInt *meaning)
{
  FbSymIntPool *pool = meaning->pool;

  dimension->meaning = meaning;
  pool->learnt =
    MAX (pool->learnt, meaning->value == dimension->value ? FB_LEARNT_FORM : FB_LEARNT_VALUE);
}

gint64
fb_symint_fix (const FbSymInt *size)
{
  if (size->is_fixed)
    return size->value;

  g_autoptr (GPtrArray) found = g_ptr_array_new ();
  list_dimensions (size, found);
  for (guint i = 0; i < found->len; i++) {
    FbDimension *dimension = found->pdata[i];

    if (dimension->meaning)
      fb_symint_fix (dimension->meaning);
    else
      learn (dimension, fb_symint_number (size->pool, dimension->value));
  }
  return size->value;
}

gboolean
fb_symint_is_guess (const FbSymInt *size)
{
  g_autoptr (GPtrArray) found = g_ptr_array_new ();

  list_dimensions (size, found);
  for (guint i = 0; i < found->len; i++)
    if (((FbDimension *)found->pdata[i])->is_guess)
      return TRUE;
  return FALSE;
}

/* The value of the dimension in @monomial that makes @gap zero, if there is just one. */
static const FbSymInt *
solve (const FbSymInt *gap, Monomial monomial)
{
  g_autoptr (GPtrArray) others = g_ptr_array_new ();

  if (monomial.degree != 1 || monomial.atoms[0]->kind)
    return NULL;

  const FbSymInt *rest = fb_symint_sub (fb_symint_from_monomials (gap->pool, &monomial, 1), gap);
  const FbSymInt *solution = fb_symint_over (rest, monomial.factor);

  list_dimensions (rest, others);
  if (g_ptr_array_find (others, monomial.atoms[0], NULL) || solution->value < 1
      || fb_symint_times (solution, monomial.factor) != rest)
    return NULL;
  return solution;
}

gboolean
fb_symint_unify (const FbSymInt *a, const FbSymInt *b)
{
  if (a == b)
    return TRUE;

  const FbSymInt *gap = resolve (fb_symint_sub (a, b)), *best = NULL;
  const Polynomial *p = POLYNOMIAL (gap);
  Atom *chosen = NULL;

  for (const Monomial *monomial = p->monomials; monomial < p->monomials + p->count; monomial++) {
    const FbSymInt *solution = solve (gap, *monomial);
    Atom *atom = monomial->atoms[0];

    if (!solution || (gap->value != 0 && !atom->dimension.is_guess))
      continue;
    /* A sum follows from its parts, a guess from what was given, and else the later one yields. */
    if (best && fb_symint_at_least (best, 1) && !fb_symint_at_least (solution, 1))
      continue;
    if (best && chosen->dimension.is_guess && !atom->dimension.is_guess)
      continue;
    chosen = atom;
    best = solution;
  }
  if (best && !chosen->dimension.meaning)
    learn (&chosen->dimension, best);
  return a->value == b->value;
}
