/* Finding the band in an attention mask: the part that compares positions of keys and queries. */
#include "interop/model/build.h"
#include "interop/model/private.h"

#include <math.h>

#define MAX_DEPTH 10
/* A bias from here down leaves a key no share beside one without it. */
#define HIDING (-1e4)

static void
narrow_band (FbBandMask *mask, const FbSymInt *low, const FbSymInt *high)
{
  if (low)
    mask->low = mask->low ? fb_symint_max (mask->low, low) : low;
  if (high)
    mask->high = mask->high ? fb_symint_min (mask->high, high) : high;
}

static gboolean
read_comparison (FbBandMask *mask, const FbSym *test, gboolean negated)
{
  gboolean is_less = fb_sym_is (test, "lt") || fb_sym_is (test, "le");
  gboolean is_strict = (fb_sym_is (test, "lt") || fb_sym_is (test, "gt")) != negated;
  int rank = MAX (test->shape.rank, 2), larger = is_less != negated;
  FbRamp gap;

  /* The test holds where gap >= 0. */
  if ((!is_less && !fb_sym_is (test, "gt") && !fb_sym_is (test, "ge"))
      || !fb_ramp_subtract (test->in[larger], test->in[1 - larger], rank, &gap))
    return FALSE;

  const FbSymInt *base = fb_symint_plus (gap.base, is_strict ? -1 : 0), *along = gap.step[rank - 1];
  for (int i = 0; i < rank - 2; i++)
    if (!fb_symint_is (gap.step[i], 0))
      return FALSE;
  if ((!fb_symint_is (along, 1) && !fb_symint_is (along, -1))
      || (!fb_symint_is (mask->queries, 1) && gap.step[rank - 2] != fb_symint_times (along, -1)))
    return FALSE;
  narrow_band (mask, along->value > 0 ? fb_symint_times (base, -1) : NULL,
               along->value < 0 ? base : NULL);
  return TRUE;
}

typedef enum { AS_VISIBLE, AS_HIDDEN, AS_BIAS } Reading;

/* 1 for a visible key, 0 for a hidden one, and -1 for a bias that is neither. */
static int
read_cell (const FbTensor *values, gint64 position, Reading reading)
{
  double value = fb_tensor_get (values, position);

  if (reading == AS_BIAS)
    return value == 0 ? 1 : value <= HIDING ? 0 : -1;
  return (value != 0) == (reading == AS_VISIBLE);
}

/* For a table of values, or a slice of one, whose bounds may follow the dimensions. */
static gboolean
read_table (FbBandMask *mask, FbSym *term, Reading reading)
{
  FbSym *table = fb_sym_is (term, "slice") && !fb_shape_is_fixed (term->shape) ? term->in[0] : term;
  int rank = term->shape.rank;
  const FbSymInt *shift = term->model->zero;
  gboolean is_full = rank >= 2 && term->shape.at[rank - 1] == mask->keys
                     && term->shape.at[rank - 2] == mask->queries;

  if (term->varies || rank == 0 || (table != term && !is_full))
    return FALSE;
  if (table != term) {
    if (term->step[rank - 1] != 1 || term->step[rank - 2] != 1)
      return FALSE;
    shift = fb_symint_sub (term->start[rank - 2], term->start[rank - 1]);
  }

  g_autoptr (FbTensor) values = fb_sym_evaluate (table, FALSE);
  gint64 columns = table->shape.at[rank - 1]->value, count = fb_sym_count (table);
  gint64 rows = rank >= 2 ? table->shape.at[rank - 2]->value : 1, low = columns, high = -rows;

  for (int pass = 0; values && pass < 2; pass++)
    for (gint64 i = 0; i < count; i++) {
      gint64 diagonal = i % columns - i / columns % rows;
      int cell = read_cell (values, i, reading);

      if (cell < 0 || (cell == 0 && (!is_full || (pass && diagonal >= low && diagonal <= high))))
        return FALSE;
      low = cell ? MIN (low, diagonal) : low;
      high = cell ? MAX (high, diagonal) : high;
    }
  if (!values || low > high)
    return FALSE;
  narrow_band (mask, low > 1 - rows ? fb_symint_plus (shift, low) : NULL,
               high < columns - 1 ? fb_symint_plus (shift, high) : NULL);
  return TRUE;
}

/* @term without what only repeats it, or gives it more axes in front. */
static FbSym *
shrink (FbSym *term)
{
  while (fb_sym_is (term, "expand")
         || (fb_sym_is (term, "reshape") && term->in[0]->shape.rank < term->shape.rank
             && fb_sym_keeps_last (term, term->in[0]->shape.rank)))
    term = term->in[0];
  return term;
}

static gboolean
keeps_truth (const FbSym *term)
{
  if (fb_sym_is (term, "cast"))
    return term->dtype == FB_BOOL || term->in[0]->dtype == FB_BOOL;
  return fb_sym_is (term, "select") && fb_sym_is_number (term->in[1], 1)
         && fb_sym_is_number (term->in[2], 0);
}

static void
add_test (FbBandMask *mask, FbSym *term, gboolean negated, int depth)
{
  FbSym *test = shrink (term);
  double number = 0;

  if (fb_sym_get_number (test, &number) && (number != 0) != negated)
    return;
  if (depth < MAX_DEPTH && fb_sym_is (test, negated ? "or" : "and")) {
    add_test (mask, test->in[0], negated, depth + 1);
    add_test (mask, test->in[1], negated, depth + 1);
  } else if (depth < MAX_DEPTH
             && (fb_sym_is (test, "not")
                 || (fb_sym_is (test, "eq") && fb_sym_is_number (test->in[1], 0)))) {
    add_test (mask, test->in[0], !negated, depth + 1);
  } else if (depth < MAX_DEPTH && keeps_truth (test)) {
    add_test (mask, test->in[0], negated, depth + 1);
  } else if (!read_comparison (mask, test, negated)
             && !read_table (mask, test, negated ? AS_HIDDEN : AS_VISIBLE)) {
    test = negated ? fb_sym_unary ("not", test) : fb_sym_cast (test, FB_BOOL);
    mask->mask = mask->mask ? fb_sym_binary ("and", mask->mask, test) : test;
  }
}

void
fb_band_mask_add (FbBandMask *mask, FbSym *visible)
{
  add_test (mask, visible, FALSE, 0);
}

/* Whether each query is left a key by the band. */
static gboolean
leaves_keys (const FbBandMask *mask)
{
  return !mask->mask && (!mask->high || fb_symint_at_least (mask->high, 0))
         && (!mask->low
             || fb_symint_at_least (
               fb_symint_sub (fb_symint_sub (mask->keys, mask->queries), mask->low), 0));
}

/* A finite bias spreads a query whose keys are all hidden evenly, and a mask gives it zeros. So
 * such a bias counts as a mask only where that cannot happen, which sets @is_finite. */
static void
add_bias (FbBandMask *mask, FbSym *term, gboolean *is_finite, int depth)
{
  FbSym *bias = shrink (term);
  double number = 0;

  if (fb_sym_is (bias, "cast") && fb_sym_is (bias->in[0], "select") && bias->in[0]->in[1]->is_weak
      && bias->in[0]->in[2]->is_weak && fb_dtype_is_float (bias->in[0]->dtype))
    bias = bias->in[0];
  if (fb_sym_is_number (bias, 0))
    return;
  if (depth < MAX_DEPTH && fb_sym_is (bias, "add")) {
    FbBandMask before = *mask;

    add_bias (mask, bias->in[0], is_finite, depth + 1);
    add_bias (mask, bias->in[1], is_finite, depth + 1);
    if (mask->low != before.low || mask->high != before.high || mask->mask != before.mask)
      return;
    *mask = before;
  }
  for (int side = 1; side <= 2 && depth < MAX_DEPTH && fb_sym_is (bias, "select"); side++)
    if (fb_sym_get_number (bias->in[side], &number) && number <= HIDING) {
      *is_finite |= isfinite (number);
      add_test (mask, bias->in[0], side == 1, depth + 1);
      add_bias (mask, bias->in[3 - side], is_finite, depth + 1);
      return;
    }
  if (read_table (mask, bias, AS_BIAS)) {
    *is_finite = TRUE;
    return;
  }
  mask->bias = mask->bias ? fb_sym_binary ("add", mask->bias, bias) : bias;
}

void
fb_band_mask_add_bias (FbBandMask *mask, FbSym *bias)
{
  FbBandMask before = *mask;
  gboolean is_finite = FALSE;

  add_bias (mask, bias, &is_finite, 0);
  /* Another bias that varies may hide keys too. */
  if (is_finite && (!leaves_keys (mask) || (mask->bias && mask->bias->varies))) {
    *mask = before;
    mask->bias = shrink (bias);
  }
}
