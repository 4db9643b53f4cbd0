/* The small pieces that primitives are written in, and the conversions between their dtypes. */
#include "interop/onnx-writer/writer.h"
#include "tensor/scalar.h"

#include <math.h>

const char *
fb_onnx_emit (FbOnnxWriter *w, const char *op, const char *const *inputs)
{
  return fb_onnx_draft_add_node (w->draft, w->prim->node, op, inputs,
                                 g_strv_length ((char **)inputs));
}

const char *
fb_onnx_with (FbOnnxWriter *w, const char *y, const char *attribute, gint64 value)
{
  fb_onnx_draft_set_int (w->draft, attribute, value);
  return y;
}

const char *
fb_onnx_with_real (FbOnnxWriter *w, const char *y, const char *attribute, double value)
{
  fb_onnx_draft_set_real (w->draft, attribute, value);
  return y;
}

/* Room for one element of any dtype. */
typedef union {
  double f64;
  float f32;
  long long i64;
  int i32;
  unsigned short half;
} Cell;

const char *
fb_onnx_emit_number (FbOnnxWriter *w, FbDtype dtype, double value)
{
  Cell cell = { 0 };

  fb_store_f64 (&cell, 0, dtype, value);
  return fb_onnx_draft_add_constant (w->draft, &(FbType){ dtype }, &cell);
}

const char *
fb_onnx_emit_whole (FbOnnxWriter *w, gint64 value)
{
  return fb_onnx_draft_add_constant (w->draft, &(FbType){ FB_I64 }, &value);
}

const char *
fb_onnx_emit_list (FbOnnxWriter *w, const gint64 *values, gint64 count)
{
  FbType type = fb_type (FB_I64, 1, &count);

  return fb_onnx_draft_add_constant (w->draft, &type, values);
}

static const char *
cast (FbOnnxWriter *w, const char *x, FbDtype to)
{
  return fb_onnx_with (w, EMIT (w, "Cast", x), "to", fb_onnx_element_type (to));
}

/* The f32 @x rounded to f4e2m1 or f8e8m0: the value whose range it lies in, by their bounds. */
static const char *
round_to_storage (FbOnnxWriter *w, const char *x, FbDtype to)
{
  const char *size = EMIT (w, "Abs", x), *code = WHOLE (w, 0);
  int count = to == FB_F4E2M1 ? 8 : 256;
  float values[256] = { 0 }, starts[256] = { 0 };

  for (int i = 0; i < count; i++) {
    guint8 bits = (guint8)i;

    values[i] = fb_load_f32 (&bits, 0, to);
    starts[i] = values[MAX (i - 1, 0)] * (to == FB_F4E2M1 ? 0.5F : 1.5F)
                + (to == FB_F4E2M1 ? values[i] / 2 : 0);
    if (fb_round_f32 (starts[i], to) < values[i])
      starts[i] = nextafterf (starts[i], INFINITY);
  }

  FbType type = FB_TYPE (FB_F32, count);
  const char *bounds = fb_onnx_draft_add_constant (w->draft, &type, starts);
  for (int step = count / 2; step > 0; step /= 2) {
    const char *next = EMIT (w, "Add", code, WHOLE (w, step));

    code = EMIT (w, "Where", EMIT (w, "Less", size, fb_onnx_emit_gather (w, bounds, next, 0)), code,
                 next);
  }

  const char *y =
    fb_onnx_emit_gather (w, fb_onnx_draft_add_constant (w->draft, &type, values), code, 0);
  if (to == FB_F8E8M0)
    return y;
  return EMIT (w, "Where", EMIT (w, "IsNaN", x), fb_onnx_emit_number (w, FB_F32, 0),
               EMIT (w, "Mul", y, EMIT (w, "Sign", x)));
}

/* As i64. ONNX does not say what becomes of NaN, or of a number that @to cannot hold. */
static const char *
saturate (FbOnnxWriter *w, const char *x, FbDtype from, FbDtype to)
{
  gint64 low = fb_f64_to_integer (-INFINITY, to), high = fb_f64_to_integer (INFINITY, to);
  const char *y = EMIT (w, "Where", EMIT (w, "IsNaN", x), WHOLE (w, 0), cast (w, x, FB_I64));

  y = EMIT (w, "Where", EMIT (w, "LessOrEqual", x, fb_onnx_emit_number (w, from, (double)low)),
            WHOLE (w, low), y);
  return EMIT (w, "Where",
               EMIT (w, "GreaterOrEqual", x, fb_onnx_emit_number (w, from, (double)high)),
               WHOLE (w, high), y);
}

static gboolean
is_narrow_float (FbDtype dtype)
{
  return fb_dtype_is_float (dtype) && fb_dtype_bits (dtype) < 32;
}

const char *
fb_onnx_emit_cast (FbOnnxWriter *w, const char *x, FbDtype from, FbDtype to)
{
  if (from == to)
    return x;
  from = fb_onnx_held_dtype (from);
  if (fb_dtype_is_storage (to) && fb_dtype_is_float (to))
    return round_to_storage (w, fb_onnx_emit_cast (w, x, from, FB_F32), to);
  if (fb_dtype_is_storage (to) && !fb_dtype_is_float (from)) {
    gint64 sign = to == FB_I4 ? 8 : 0;

    x =
      EMIT (w, "BitwiseAnd", EMIT (w, "Add", cast (w, x, FB_I64), WHOLE (w, sign)), WHOLE (w, 15));
    return cast (w, EMIT (w, "Sub", x, WHOLE (w, sign)), to);
  }
  if (from != to && from != FB_F32 && (is_narrow_float (from) || is_narrow_float (to))) {
    x = cast (w, x, FB_F32);
    from = FB_F32;
  }
  if (fb_dtype_is_float (from) && !fb_dtype_is_float (to) && to != FB_BOOL) {
    x = saturate (w, x, from, to);
    from = FB_I64;
  }
  return from == to ? x : cast (w, x, to);
}

const char *
fb_onnx_emit_positions (FbOnnxWriter *w, gint64 count, int axis, int rank)
{
  const char *range = EMIT (w, "Range", WHOLE (w, 0), WHOLE (w, count), WHOLE (w, 1));
  gint64 shape[FB_MAX_RANK] = { 0 };

  for (int i = 0; i < rank; i++)
    shape[i] = i == axis ? count : 1;
  return rank == 1 ? range : EMIT (w, "Reshape", range, fb_onnx_emit_list (w, shape, rank));
}

const char *
fb_onnx_emit_gather (FbOnnxWriter *w, const char *x, const char *indices, int axis)
{
  return fb_onnx_with (w, EMIT (w, "Gather", x, indices), "axis", axis);
}

const char *
fb_onnx_emit_transpose (FbOnnxWriter *w, const char *x, const gint64 *perm, int rank)
{
  const char *y = EMIT (w, "Transpose", x);

  fb_onnx_draft_set_ints (w->draft, "perm", perm, rank);
  return y;
}

const char *
fb_onnx_emit_clamp (FbOnnxWriter *w, const char *x, gint64 low, gint64 high)
{
  return EMIT (w, "Clip", x, WHOLE (w, low), WHOLE (w, high));
}

const char *
fb_onnx_emit_repeat (FbOnnxWriter *w, const char *x, int axis, gint64 extent, gint64 wanted)
{
  if (extent == 1 || extent == wanted)
    return x;

  g_autofree gint64 *entries = g_new (gint64, wanted);
  for (gint64 i = 0; i < wanted; i++)
    entries[i] = i / (wanted / extent);
  return fb_onnx_emit_gather (w, x, fb_onnx_emit_list (w, entries, wanted), axis);
}

const char *
fb_onnx_emit_count (FbOnnxWriter *w, const char *truths)
{
  return fb_onnx_with (w, EMIT (w, "ReduceSum", cast (w, truths, FB_I64), INTS (w, 1)), "keepdims",
                       0);
}

const char *
fb_onnx_emit_segments (FbOnnxWriter *w, const char *starts, gint64 count)
{
  const char *begun = EMIT (w, "LessOrEqual", starts, fb_onnx_emit_positions (w, count, 0, 2));

  return EMIT (w, "Sub", fb_onnx_emit_count (w, begun), WHOLE (w, 1));
}

const char *
fb_onnx_emit_sort_keys (FbOnnxWriter *w, const char *x)
{
  if (w->prim->compute == FB_I64)
    return x;
  return EMIT (w, "Where", EMIT (w, "IsNaN", x), NUMBER (w, INFINITY),
               EMIT (w, "Min", x, NUMBER (w, fb_dtype_max (w->prim->compute))));
}

static const char *
constant_as (FbOnnxWriter *w, const FbValue *value, FbDtype dtype)
{
  const FbParams *params = &value->prim->params;
  FbType type = fb_type (fb_onnx_held_dtype (dtype), value->type.rank, value->type.shape);
  FbDtype own = value->type.dtype;
  Cell cell = { 0 };

  if (fb_dtype_is_float (own))
    fb_store_f64 (&cell, 0, dtype, fb_round_f64 (params->constant.real, own));
  else
    fb_store_i64 (&cell, 0, dtype, params->constant.whole);
  if (type.dtype != dtype)
    fb_store_f64 (&cell, 0, type.dtype, fb_load_f64 (&cell, 0, dtype));
  return fb_onnx_draft_add_constant (w->draft, &type, &cell);
}

const char *
fb_onnx_value_as (FbOnnxWriter *w, const FbValue *value, FbDtype dtype)
{
  FbOnnxForms *known = &w->values[value->id];

  if (!known->forms[dtype])
    known->forms[dtype] = value->prim->kind == FB_PRIM_CONSTANT
                            ? constant_as (w, value, dtype)
                            : fb_onnx_emit_cast (w, known->forms[known->held], known->held, dtype);
  return known->forms[dtype];
}

const char *
fb_onnx_operand_as (FbOnnxWriter *w, int slot, FbDtype dtype)
{
  const FbValue *value = fb_prim_operand (w->prim, slot);

  return value ? fb_onnx_value_as (w, value, dtype) : NULL;
}

const char *
fb_onnx_operand (FbOnnxWriter *w, int slot)
{
  return fb_onnx_operand_as (w, slot, w->prim->compute);
}

static void
hold (FbOnnxWriter *w, const FbValue *value, const char *y, FbDtype dtype)
{
  w->values[value->id].forms[dtype] = y;
  w->values[value->id].held = dtype;
}

void
fb_onnx_give (FbOnnxWriter *w, int slot, const char *y, FbDtype dtype)
{
  const FbValue *value = fb_prim_output_at (w->prim, slot);

  if (value)
    hold (w, value, fb_onnx_emit_cast (w, y, dtype, value->type.dtype), value->type.dtype);
}

/* Few operators take FP8, and ONNX Runtime has few kernels for bf16. */
static FbDtype
movable (FbDtype dtype)
{
  return dtype == FB_BF16 || fb_dtype_is_fp8 (dtype) ? FB_F32 : dtype;
}

const char *
fb_onnx_operand_to_move (FbOnnxWriter *w, int slot)
{
  FbDtype dtype = w->prim->outputs[0]->type.dtype;

  if (w->prim->operands[slot]->type.dtype == dtype)
    return fb_onnx_operand_as (w, slot, movable (dtype));
  return fb_onnx_emit_cast (w, fb_onnx_operand_as (w, slot, dtype), dtype, movable (dtype));
}

void
fb_onnx_give_moved (FbOnnxWriter *w, const char *y)
{
  hold (w, w->prim->outputs[0], y, movable (w->prim->outputs[0]->type.dtype));
}
