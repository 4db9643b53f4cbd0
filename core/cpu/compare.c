#include "cpu/compare.h"

#include "base/json.h"
#include "tensor/row.h"

#include <math.h>

/* The tolerances below allow for this many products in a row. */
#define USUAL_DEPTH 32

/* Several roundings' worth, so that a whole network passes, and far below what a fault causes. */
static double
dtype_tolerance (FbDtype dtype)
{
  switch (dtype) {
  case FB_F64:
    return 1e-10;
  case FB_F32:
    return 1e-4;
  case FB_F16:
    return 4e-3;
  case FB_BF16:
    return 3e-2;
  case FB_F8E4M3:
    return 0.125;
  case FB_F8E5M2:
  case FB_F4E2M1:
  case FB_F8E8M0:
    return 0.25;
  case FB_I64:
  case FB_I32:
  case FB_I8:
  case FB_U8:
  case FB_I4:
  case FB_U4:
  case FB_BOOL:
    return 0;
  }
  g_assert_not_reached ();
}

/* What @value's own primitive may lose. */
static double
own_tolerance (const FbValue *value, gboolean tf32)
{
  const FbPrim *prim = value->prim;

  if (fb_prim_is_source (prim) || prim->kind == FB_PRIM_VIEW)
    return 0;

  double tolerance = MAX (dtype_tolerance (prim->compute), dtype_tolerance (value->type.dtype));
  if (fb_prim_is_attention (prim)) {
    FbDtype weights = prim->params.attention.weights;

    tolerance = MAX (tolerance, dtype_tolerance (tf32 && weights == FB_F32 ? FB_F16 : weights));
  }
  for (int slot = 0; fb_prim_multiplies (prim) && prim->compute == FB_F32 && slot < 2; slot++) {
    FbDtype operand = prim->operands[slot]->type.dtype;

    /* Tensor cores keep about 14 bits of an FP8 product's sum. TF32 has the 11 bits of f16. */
    if (fb_dtype_is_fp8 (operand))
      tolerance = MAX (tolerance, dtype_tolerance (FB_BF16));
    else if (tf32 && operand != FB_F16 && operand != FB_BF16)
      tolerance = MAX (tolerance, dtype_tolerance (FB_F16));
  }
  return tolerance;
}

/* Roundings are independent, so their sum grows with the root of their number. */
double
fb_tolerance (const FbProgram *program, const FbValue *value, gboolean tf32)
{
  /* 0 off the way to @value, else 1 more than the most products that lie between the two. */
  g_autofree int *distances = g_new0 (int, program->values->len);
  double tolerance = 0;
  int depth = USUAL_DEPTH;

  distances[value->id] = 1;
  for (guint id = value->id + 1; id-- > 0;) {
    const FbValue *step = program->values->pdata[id];
    int distance = distances[id] + fb_prim_is_product (step->prim);

    if (!distances[id])
      continue;
    tolerance = MAX (tolerance, own_tolerance (step, tf32));
    depth = MAX (depth, distance - 1);
    for (int slot = 0; slot < step->prim->n_operands; slot++) {
      const FbValue *operand = step->prim->operands[slot];

      if (operand)
        distances[operand->id] = MAX (distances[operand->id], distance);
    }
  }
  return MIN (tolerance * sqrt ((double)depth / USUAL_DEPTH), dtype_tolerance (FB_F8E5M2));
}

/* Long doubles hold the square of any double, and the difference of any two i64. */
typedef struct {
  long double errors, norm, largest;
  gint64 worst;
} Sums;

static void
load (long double *to, const FbTensor *tensor, const FbWalk *walk, int which)
{
  FbDtype dtype = tensor->type.dtype;
  const gint64 *wholes =
    dtype == FB_I64 ? (const gint64 *)tensor->data + walk->offset[which] : NULL;
  double reals[FB_WALK_RUN];

  if (!wholes)
    fb_tensor_read (tensor, walk->offset[which], walk->stride[which], walk->count, reals);
  for (gint64 i = 0; i < walk->count; i++)
    to[i] = wholes ? (long double)wholes[i * walk->stride[which]] : reals[i];
}

static void
add_pair (Sums *sums, long double found, long double expected, FbDtype dtype, gint64 position)
{
  long double error = fabsl (found - expected);

  if (found == expected || (isnan (found) && isnan (expected))) {
    error = 0;
  } else if (fb_dtype_is_float (dtype)) {
    gboolean overflows = isinf (found) && expected * copysignl (1, found) > fb_dtype_max (dtype);

    if (overflows)
      return;
    if (error < fb_dtype_tiny (dtype))
      error = 0;
  }
  if (isnan (error))
    error = INFINITY;
  if (isfinite (expected))
    sums->norm += expected * expected;
  sums->errors += error * error;
  if (error > sums->largest) {
    sums->largest = error;
    sums->worst = position;
  }
}

FbComparison
fb_compare (const FbTensor *found, const FbTensor *expected, double tolerance)
{
  const FbType types[] = { fb_type (FB_F64, found->type.rank, found->type.shape), found->type,
                           expected->type };
  long double left[FB_WALK_RUN], right[FB_WALK_RUN];
  Sums sums = { 0 };

  for (FbWalk walk = fb_walk (types, 3); fb_walk_next (&walk);) {
    load (left, found, &walk, 1);
    load (right, expected, &walk, 2);
    for (gint64 i = 0; i < walk.count; i++)
      add_pair (&sums, left[i], right[i], found->type.dtype, walk.offset[0] + i);
  }

  double rel_l2 = sums.errors > 0 ? (double)sqrtl (sums.errors / sums.norm) : 0;
  return (FbComparison){ (double)sums.largest, rel_l2,     tolerance,
                         rel_l2 <= tolerance,  sums.worst, (double)sqrtl (sums.errors) };
}

JsonObject *
fb_comparison_to_json (const FbComparison *comparison)
{
  return fb_json_object (
    "max_abs", fb_json_real (comparison->max_abs), "rel_l2", fb_json_real (comparison->rel_l2),
    "tolerance", fb_json_real (comparison->tolerance), "ok", fb_json_bool (comparison->ok), NULL);
}
