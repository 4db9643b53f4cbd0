/* The arithmetic of sizes. */
#include "base/json.h"
#include "interop/model/size-private.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* A size with a longer text is of no use to a reader, and becomes a number. */
#define LONGEST_TEXT 160

static gint64
wrap_add (gint64 a, gint64 b)
{
  return (gint64)((guint64)a + (guint64)b);
}

static gint64
wrap_mul (gint64 a, gint64 b)
{
  return (gint64)((guint64)a * (guint64)b);
}

static gint64
floor_div (gint64 a, gint64 b)
{
  if (b == 0 || b == -1)
    return wrap_mul (a, b);
  return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

static int
compare_monomials (const void *first, const void *second)
{
  const Monomial *a = first, *b = second;

  for (int i = 0; a->degree == b->degree && i < a->degree; i++)
    if (a->atoms[i] != b->atoms[i])
      return a->atoms[i]->number < b->atoms[i]->number ? -1 : 1;
  return b->degree - a->degree;
}

static void
append_monomial (GString *text, const Monomial *monomial)
{
  gboolean has_factor = monomial->degree == 0 || (monomial->factor != 1 && monomial->factor != -1);

  if (monomial->factor > 0 && text->len > 0)
    g_string_append_c (text, '+');
  if (has_factor)
    g_string_append_printf (text, "%" PRId64, monomial->factor);
  else if (monomial->factor < 0)
    g_string_append_c (text, '-');
  for (int i = 0; i < monomial->degree; i++) {
    const Atom *atom = monomial->atoms[i];
    gboolean is_bare = atom->kind != '/' || (monomial->factor == 1 && monomial->degree == 1);

    g_string_append_printf (text, is_bare ? "%s%s" : "%s(%s)", i > 0 || has_factor ? "*" : "",
                            atom->dimension.name);
  }
}

const FbSymInt *
fb_symint_from_monomials (FbSymIntPool *pool, Monomial *monomials, int count)
{
  g_autoptr (GString) text = g_string_new (NULL);
  gint64 value = 0;
  int kept = 0;

  qsort (monomials, count, sizeof *monomials, compare_monomials);
  for (int i = 0; i < count; i++) {
    Monomial sum = monomials[i];

    while (i + 1 < count && compare_monomials (&sum, &monomials[i + 1]) == 0)
      sum.factor = wrap_add (sum.factor, monomials[++i].factor);
    if (sum.factor == 0)
      continue;
    monomials[kept++] = sum;
    append_monomial (text, &sum);
    for (int j = 0; j < sum.degree; j++)
      sum.factor = wrap_mul (sum.factor, sum.atoms[j]->dimension.value);
    value = wrap_add (value, sum.factor);
  }
  if (kept == 0)
    g_string_append_c (text, '0');

  Polynomial *result = g_hash_table_lookup (pool->sizes, text->str);
  if (!result) {
    result = g_malloc (sizeof *result + kept * sizeof *monomials);
    result->size =
      (FbSymInt){ pool, value, kept == 0 || monomials[0].degree == 0, g_strdup (text->str) };
    result->count = kept;
    memcpy (result->monomials, monomials, kept * sizeof *monomials);
    g_hash_table_insert (pool->sizes, result->size.text, result);
  }
  if (kept > MAX_MONOMIALS || (text->len > LONGEST_TEXT && !result->size.is_fixed))
    return fb_symint_number (pool, fb_symint_fix (&result->size));
  return &result->size;
}

const FbSymInt *
fb_symint_number (FbSymIntPool *pool, gint64 value)
{
  return fb_symint_from_monomials (pool, &(Monomial){ value }, 1);
}

const FbSymInt *
fb_symint_from_atom (FbSymIntPool *pool, Atom atom)
{
  Atom *kept = g_hash_table_lookup (pool->atoms, atom.dimension.name);

  if (kept) {
    g_free (atom.dimension.name);
  } else {
    atom.number = g_hash_table_size (pool->atoms);
    kept = g_memdup2 (&atom, sizeof atom);
    g_hash_table_insert (pool->atoms, kept->dimension.name, kept);
  }
  return fb_symint_from_monomials (pool, &(Monomial){ 1, 1, { kept } }, 1);
}

const FbSymInt *
fb_symint_add (const FbSymInt *a, const FbSymInt *b)
{
  const Polynomial *p = POLYNOMIAL (a), *q = POLYNOMIAL (b);
  Monomial both[2 * MAX_MONOMIALS];

  memcpy (both, p->monomials, p->count * sizeof *both);
  memcpy (both + p->count, q->monomials, q->count * sizeof *both);
  return fb_symint_from_monomials (a->pool, both, p->count + q->count);
}

const FbSymInt *
fb_symint_mul (const FbSymInt *a, const FbSymInt *b)
{
  const Polynomial *p = POLYNOMIAL (a), *q = POLYNOMIAL (b);
  g_autofree Monomial *products = g_new (Monomial, p->count * q->count + 1);
  int count = 0;

  for (const Monomial *x = p->monomials; x < p->monomials + p->count; x++)
    for (const Monomial *y = q->monomials; y < q->monomials + q->count; y++) {
      Monomial *product = &products[count++];

      if (x->degree + y->degree > MAX_DEGREE)
        return fb_symint_number (a->pool, wrap_mul (fb_symint_fix (a), fb_symint_fix (b)));
      *product = (Monomial){ wrap_mul (x->factor, y->factor) };
      for (int i = 0, j = 0; i < x->degree || j < y->degree;)
        product->atoms[product->degree++] =
          j == y->degree || (i < x->degree && x->atoms[i]->number < y->atoms[j]->number)
            ? x->atoms[i++]
            : y->atoms[j++];
    }
  return fb_symint_from_monomials (a->pool, products, count);
}

static gboolean
divide_monomial (const Monomial *a, const Monomial *b, Monomial *quotient)
{
  int matched = 0;

  *quotient = (Monomial){ floor_div (a->factor, b->factor) };
  for (int i = 0; i < a->degree; i++)
    if (matched < b->degree && a->atoms[i] == b->atoms[matched])
      matched++;
    else
      quotient->atoms[quotient->degree++] = a->atoms[i];
  return matched == b->degree && wrap_mul (quotient->factor, b->factor) == a->factor;
}

static const FbSymInt *
make_quotient (const FbSymInt *a, const FbSymInt *b)
{
  const Polynomial *p = POLYNOMIAL (a);
  const Atom *inner = p->monomials[0].degree == 1 ? p->monomials[0].atoms[0] : NULL;
  gint64 least = 0;

  /* (x//c + d)//b is (x + c*d)//(c*b), which keeps a stack of strided convolutions readable. */
  if (inner && inner->kind == '/' && p->monomials[0].factor == 1 && inner->b->is_fixed
      && inner->b->value > 0 && b->is_fixed && b->value > 0
      && (p->count == 1 || p->monomials[1].degree == 0)) {
    gint64 added = p->count == 1 ? 0 : p->monomials[1].factor;

    return fb_symint_div (fb_symint_add (inner->a, fb_symint_times (inner->b, added)),
                          fb_symint_mul (inner->b, b));
  }

  gboolean is_positive = fb_symint_at_least (b, 1) && fb_symint_get_least (a, &least) && least >= 0;
  gboolean sum = p->count > 1, number = b->is_fixed && b->value > 0;
  char *text = g_strconcat (sum ? "(" : "", a->text, sum ? ")" : "", number ? "//" : "//(", b->text,
                            number ? "" : ")", NULL);

  if (is_positive)
    least = b->is_fixed ? least / b->value : 0;
  return fb_symint_from_atom (a->pool, (Atom){ { text, floor_div (a->value, b->value) },
                                               .kind = '/',
                                               .a = a,
                                               .b = b,
                                               .least = is_positive ? least : -1 });
}

const FbSymInt *
fb_symint_div (const FbSymInt *a, const FbSymInt *b)
{
  const FbSymInt *quotient = fb_symint_number (a->pool, 0), *rest = a;

  if (b->value == 0 || (a->is_fixed && b->is_fixed))
    return fb_symint_number (a->pool, floor_div (fb_symint_fix (a), fb_symint_fix (b)));
  for (int i = 0, steps = 0; i < POLYNOMIAL (rest)->count && steps < MAX_MONOMIALS; i++) {
    Monomial part;

    if (divide_monomial (&POLYNOMIAL (rest)->monomials[i], POLYNOMIAL (b)->monomials, &part)) {
      const FbSymInt *step = fb_symint_from_monomials (a->pool, &part, 1);

      quotient = fb_symint_add (quotient, step);
      rest = fb_symint_sub (rest, fb_symint_mul (step, b));
      steps++;
      i = -1;
    }
  }
  if (fb_symint_is (rest, 0))
    return quotient;
  if (!b->is_fixed)
    return make_quotient (a, b);
  return fb_symint_add (quotient,
                        rest->is_fixed ? fb_symint_div (rest, b) : make_quotient (rest, b));
}

gboolean
fb_symint_get_least (const FbSymInt *size, gint64 *least)
{
  const Polynomial *p = POLYNOMIAL (size);

  *least = 0;
  for (const Monomial *monomial = p->monomials; monomial < p->monomials + p->count; monomial++) {
    gint64 product = monomial->factor;

    for (int i = 0; i < monomial->degree; i++)
      if (monomial->factor < 0 || monomial->atoms[i]->least < 0
          || __builtin_mul_overflow (product, monomial->atoms[i]->least, &product))
        return FALSE;
    if (__builtin_add_overflow (*least, product, least))
      return FALSE;
  }
  return TRUE;
}

static const FbSymInt *
extreme (const FbSymInt *a, const FbSymInt *b, char kind)
{
  gboolean is_max = kind == '>';
  gint64 of_a = 0, of_b = 0;

  if (a->is_fixed && b->is_fixed)
    return (a->value > b->value) == is_max ? a : b;
  if (fb_symint_at_least (fb_symint_sub (a, b), 0))
    return is_max ? a : b;
  if (fb_symint_at_least (fb_symint_sub (b, a), 0))
    return is_max ? b : a;
  of_a = fb_symint_get_least (a, &of_a) ? MAX (of_a, -1) : -1;
  of_b = fb_symint_get_least (b, &of_b) ? MAX (of_b, -1) : -1;
  return fb_symint_from_atom (
    a->pool, (Atom){ { g_strdup_printf ("%s(%s,%s)", is_max ? "max" : "min", a->text, b->text),
                       is_max ? MAX (a->value, b->value) : MIN (a->value, b->value) },
                     .kind = kind,
                     .a = a,
                     .b = b,
                     .least = is_max ? MAX (of_a, of_b) : MIN (of_a, of_b) });
}

const FbSymInt *
fb_symint_min (const FbSymInt *a, const FbSymInt *b)
{
  return extreme (a, b, '<');
}

const FbSymInt *
fb_symint_max (const FbSymInt *a, const FbSymInt *b)
{
  return extreme (a, b, '>');
}

const FbSymInt *
fb_symint_sub (const FbSymInt *a, const FbSymInt *b)
{
  return fb_symint_add (a, fb_symint_times (b, -1));
}

const FbSymInt *
fb_symint_mod (const FbSymInt *a, const FbSymInt *b)
{
  return fb_symint_sub (a, fb_symint_mul (fb_symint_div (a, b), b));
}

const FbSymInt *
fb_symint_plus (const FbSymInt *a, gint64 number)
{
  return fb_symint_add (a, fb_symint_number (a->pool, number));
}

const FbSymInt *
fb_symint_times (const FbSymInt *a, gint64 number)
{
  return fb_symint_mul (a, fb_symint_number (a->pool, number));
}

const FbSymInt *
fb_symint_over (const FbSymInt *a, gint64 number)
{
  return fb_symint_div (a, fb_symint_number (a->pool, number));
}

const FbSymInt *
fb_symint_ceil_over (const FbSymInt *a, gint64 number)
{
  return fb_symint_plus (fb_symint_over (fb_symint_plus (a, -1), number), 1);
}

gboolean
fb_symint_is (const FbSymInt *size, gint64 number)
{
  return size->is_fixed && size->value == number;
}

gboolean
fb_symint_at_least (const FbSymInt *size, gint64 number)
{
  gint64 least = 0;

  return fb_symint_get_least (size, &least) && least >= number;
}

JsonNode *
fb_symint_to_json (const FbSymInt *size)
{
  return size->is_fixed ? fb_json_int (size->value) : fb_json_string (size->text);
}
