#include "plan/conversion.h"

#define MAX_CONVERSION 5

/* An axis of the copy, as a digit of a cell's offset in it. */
typedef struct {
  gint64 extent, unit; /* @unit is its stride in the copy */
  gint64 stride;       /* in what is copied */
  gint64 reach;        /* the largest value that the view gives it */
} Digit;

/* From the fastest on, with neighbours joined where @source steps evenly across both. Returns their
 * number, or 0 if @copy is not row-major. */
static int
list_digits (const FbType *source, const FbType *copy, Digit *digits)
{
  gint64 unit = 1;
  int count = 0;

  for (int axis = source->rank; axis-- > 0; unit *= source->shape[axis]) {
    if (source->shape[axis] == 1)
      continue;
    if (copy->strides[axis] != unit)
      return 0;
    if (count && source->strides[axis] == digits[count - 1].stride * digits[count - 1].extent)
      digits[count - 1].extent *= source->shape[axis];
    else
      digits[count++] = (Digit){ source->shape[axis], unit, source->strides[axis] };
  }
  return count;
}

/* Finds the blocks along @axis of @view. FALSE if they are not all alike. */
static gboolean
match_axis (const FbType *view, int axis, Digit *digits, int count, FbSpread *spread)
{
  gint64 extent = view->shape[axis], stride = view->strides[axis], block = 1;
  Digit *digit = digits;

  spread->block[axis] = extent;
  spread->entries.shape[axis] = spread->entries.strides[axis] = 1;
  if (extent == 1 || stride == 0)
    return TRUE;
  while (digit + 1 < digits + count && digit[1].unit <= stride)
    digit++;

  gint64 step = stride / digit->unit;
  if (stride % digit->unit)
    return FALSE;
  if (digit->reach + (extent - 1) * step >= digit->extent) {
    /* The axis runs through the cells of a block, and on to the next block. */
    if (digit->stride || digit->reach >= step || digit->extent % step
        || digit + 1 == digits + count)
      return FALSE;
    block = digit->extent / step;
    digit->reach += digit->extent - step;
    extent = (extent + block - 1) / block;
    step = 1;
    digit++;
  }
  digit->reach += (extent - 1) * step;
  if (digit->stride) {
    spread->block[axis] = block;
    spread->entries.shape[axis] = extent;
    spread->entries.strides[axis] = digit->stride * step;
  }
  return digit->reach < digit->extent;
}

gboolean
fb_spread_match (const FbValue *value, FbSpread *spread)
{
  const FbPrim *copy = value->base->prim;
  const FbType *full = &value->base->type;
  Digit digits[FB_MAX_RANK];

  if (value->base == value || copy->kind != FB_PRIM_POINTWISE
      || copy->params.pointwise.fn != FB_FN_IDENTITY)
    return FALSE;

  const FbType *source = &copy->operands[0]->type;
  if (source->dtype != full->dtype || !fb_type_same_shape (source, full)
      || !fb_type_repeats (source))
    return FALSE;

  int count = list_digits (source, full, digits);
  *spread = (FbSpread){ copy, value->type };
  for (int i = 0; i < count; i++) {
    digits[i].reach = value->offset / digits[i].unit % digits[i].extent;
    spread->offset += digits[i].reach * digits[i].stride;
  }
  for (int axis = 0; axis < value->type.rank; axis++)
    if (!count || !match_axis (&value->type, axis, digits, count, spread))
      return FALSE;
  return TRUE;
}

gboolean
fb_is_spread (const FbValue *value)
{
  FbSpread spread;

  return fb_spread_match (value, &spread);
}

static gboolean
match (const FbValue *value, int depth, FbConversion *conversion)
{
  const FbPrim *prim = value->prim;
  int full = -1;

  if (prim->kind != FB_PRIM_POINTWISE || !depth || !fb_function_is_cheap (prim->params.pointwise.fn)
      || fb_dtype_bits (value->type.dtype) <= 8)
    return FALSE;
  conversion->has_blocks |= fb_prim_touches_storage (prim);
  for (int slot = 0; slot < prim->n_operands; slot++) {
    const FbValue *x = prim->operands[slot];

    if (fb_type_count (&x->type) < fb_type_count (&value->type))
      continue;
    if (prim->n_operands > 1 && fb_is_spread (x))
      conversion->has_blocks = TRUE;
    else if (full >= 0)
      return FALSE;
    else
      full = slot;
  }
  if (full < 0)
    return FALSE;

  const FbValue *x = prim->operands[full];
  conversion->first = prim;
  conversion->slot = full;
  return fb_dtype_bits (x->type.dtype) <= 8 ? x->type.dtype != FB_BOOL
                                            : match (x, depth - 1, conversion);
}

gboolean
fb_conversion_match (const FbValue *value, FbConversion *conversion)
{
  *conversion = (FbConversion){ 0 };
  return match (value, MAX_CONVERSION, conversion);
}

gboolean
fb_converts_narrow (const FbValue *value)
{
  FbConversion conversion;

  return fb_conversion_match (value, &conversion);
}
