#include "plan/positions.h"

#include "tensor/scalar.h"

#define MAX_DEPTH 10

/* row · i + column · j + constant, at cell (i, j) of the scores. NaN where it is something else. */
typedef struct {
  double row, column, constant;
} Affine;

#define UNKNOWN ((Affine){ NAN, NAN, NAN })

/* The cell of a value that goes to cell (i, j) of the scores. */
typedef struct {
  const FbValue *value;
  Affine at[FB_MAX_RANK];
  int depth;
} Cell;

typedef struct {
  const FbType *scores;
  FbBand band;
  GPtrArray *parts;
} Reader;

static Affine
add (Affine a, double factor, Affine b)
{
  return (Affine){ a.row + factor * b.row, a.column + factor * b.column,
                   a.constant + factor * b.constant };
}

static Affine
scaled (Affine a, double factor)
{
  return add ((Affine){ 0 }, factor, a);
}

static gboolean
is_constant (Affine a)
{
  return a.row == 0 && a.column == 0;
}

static gboolean
is_function (const FbPrim *prim, FbFunction fn)
{
  return prim->kind == FB_PRIM_POINTWISE && prim->params.pointwise.fn == fn;
}

gboolean
fb_value_is_number (const FbValue *value, double *number)
{
  const FbPrim *prim = value->base->prim;

  if (prim->kind == FB_PRIM_CONSTANT) {
    *number = prim->params.constant.real;
    return TRUE;
  }
  if (!is_function (prim, FB_FN_IDENTITY) || !fb_dtype_is_float (value->type.dtype)
      || !fb_value_is_number (prim->operands[0], number))
    return FALSE;
  *number = fb_round_f64 (*number, value->type.dtype);
  return TRUE;
}

/* The cell of @x that is broadcast to the cell @at of a value of @rank axes. */
static Cell
broadcast_from (const FbValue *x, const Affine *at, int rank, int depth)
{
  Cell cell = { x, .depth = depth };

  for (int axis = 0; axis < x->type.rank; axis++)
    if (x->type.shape[axis] > 1)
      cell.at[axis] = at[axis + rank - x->type.rank];
  return cell;
}

static Cell
operand (const Cell *cell, int slot)
{
  return broadcast_from (cell->value->prim->operands[slot], cell->at, cell->value->type.rank,
                         cell->depth + 1);
}

/* A reshape is followed only where it adds or drops unit axes. */
static Cell
viewed (const Cell *cell)
{
  const FbPrim *prim = cell->value->prim;
  const FbType *y = &cell->value->type, *x = &prim->operands[0]->type;
  Cell from = { prim->operands[0], .depth = cell->depth + 1 };
  gboolean is_followed = TRUE;

  for (int axis = 0, own = 0; axis < x->rank; axis++) {
    if (prim->params.view.kind == FB_VIEW_TRANSPOSE) {
      from.at[prim->params.view.perm[axis]] = cell->at[axis];
    } else if (prim->params.view.kind == FB_VIEW_SLICE) {
      from.at[axis] = add ((Affine){ .constant = (double)prim->params.view.start[axis] },
                           (double)prim->params.view.step[axis], cell->at[axis]);
    } else if (x->shape[axis] > 1) {
      while (own < y->rank && y->shape[own] == 1)
        own++;
      is_followed = is_followed && prim->params.view.kind == FB_VIEW_RESHAPE && own < y->rank
                    && y->shape[own] == x->shape[axis];
      from.at[axis] = is_followed ? cell->at[own++] : UNKNOWN;
    }
  }
  return from;
}

/* Whether positions are exact in that dtype, and do not wrap. */
static gboolean
holds_positions (FbDtype dtype)
{
  return dtype == FB_I32 || dtype == FB_I64 || dtype == FB_F32 || dtype == FB_F64;
}

static Affine
evaluate (Reader *r, Cell cell)
{
  const FbPrim *prim = cell.value->prim;
  Affine a, b;
  double number;

  if (fb_value_is_number (cell.value, &number))
    return number == floor (number) && fabs (number) < 1 << 22 ? (Affine){ 0, 0, number } : UNKNOWN;
  if (cell.depth > MAX_DEPTH || !holds_positions (cell.value->type.dtype))
    return UNKNOWN;
  g_ptr_array_add (r->parts, (gpointer)prim);
  if (prim->kind == FB_PRIM_INDEX)
    return cell.at[prim->params.axis];
  if (prim->kind == FB_PRIM_VIEW)
    return evaluate (r, viewed (&cell));
  if (prim->kind != FB_PRIM_POINTWISE)
    return UNKNOWN;

  a = evaluate (r, operand (&cell, 0));
  if (is_function (prim, FB_FN_IDENTITY) || is_function (prim, FB_FN_NEG))
    return scaled (a, is_function (prim, FB_FN_NEG) ? -1 : 1);
  if (prim->n_operands != 2)
    return UNKNOWN;
  b = evaluate (r, operand (&cell, 1));
  if (is_function (prim, FB_FN_ADD) || is_function (prim, FB_FN_SUB))
    return add (a, is_function (prim, FB_FN_SUB) ? -1 : 1, b);
  if (is_function (prim, FB_FN_MUL) && (is_constant (a) || is_constant (b)))
    return is_constant (a) ? scaled (b, a.constant) : scaled (a, b.constant);
  return UNKNOWN;
}

/* Narrows the band to where @x is at least 0. */
static gboolean
require (Reader *r, Affine x)
{
  /* A lone query is query 0, whatever its factor. */
  if (r->scores->shape[r->scores->rank - 2] == 1 && !isnan (x.row))
    x.row = -x.column;
  if (x.row != -x.column || x.column == 0 || !(fabs (x.constant) < 1 << 23))
    return FALSE;
  if (x.column > 0)
    r->band.first = MAX (r->band.first, (gint64)ceil (-x.constant / x.column));
  else
    r->band.last = MIN (r->band.last, (gint64)floor (-x.constant / x.column));
  return TRUE;
}

/* Narrows the band to where @high - @low is at least @gap. */
static gboolean
require_order (Reader *r, Cell low, Cell high, int gap)
{
  Affine limit = add (evaluate (r, high), -gap, (Affine){ .constant = 1 }), x;

  if (!is_function (low.value->prim, FB_FN_ABS) || !holds_positions (low.value->type.dtype))
    return require (r, add (limit, -1, evaluate (r, low)));
  g_ptr_array_add (r->parts, low.value->prim);
  x = evaluate (r, operand (&low, 0));
  return require (r, add (limit, -1, x)) && require (r, add (limit, 1, x));
}

static gboolean
read_condition (Reader *r, Cell cell, gboolean holds)
{
  const FbPrim *prim = cell.value->prim;

  if (cell.depth > MAX_DEPTH)
    return FALSE;
  g_ptr_array_add (r->parts, (gpointer)prim);
  if (prim->kind == FB_PRIM_VIEW)
    return read_condition (r, viewed (&cell), holds);
  if (is_function (prim, FB_FN_IDENTITY) || is_function (prim, FB_FN_NOT))
    return read_condition (r, operand (&cell, 0), holds != is_function (prim, FB_FN_NOT));
  if (is_function (prim, holds ? FB_FN_AND : FB_FN_OR))
    return read_condition (r, operand (&cell, 0), holds)
           && read_condition (r, operand (&cell, 1), holds);

  gboolean is_less = is_function (prim, FB_FN_LT) || is_function (prim, FB_FN_LE);
  gboolean is_strict = is_function (prim, FB_FN_LT) || is_function (prim, FB_FN_GT);
  if (!is_less && !is_strict && !is_function (prim, FB_FN_GE))
    return FALSE;
  return require_order (r, operand (&cell, is_less != holds), operand (&cell, is_less == holds),
                        is_strict == holds);
}

gboolean
fb_narrow_to_band (const FbValue *condition, gboolean holds, const FbType *scores, FbBand *band,
                   GPtrArray *parts)
{
  Reader r = { scores, *band, parts };
  guint n_parts = parts->len;
  Affine at[FB_MAX_RANK];

  for (int axis = 0; axis < scores->rank - 2; axis++)
    at[axis] = UNKNOWN;
  at[scores->rank - 2] = (Affine){ .row = 1 };
  at[scores->rank - 1] = (Affine){ .column = 1 };
  if (!read_condition (&r, broadcast_from (condition, at, scores->rank, 0), holds)) {
    g_ptr_array_set_size (parts, (int)n_parts);
    return FALSE;
  }
  *band = r.band;
  return TRUE;
}
