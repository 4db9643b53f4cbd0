#include "gpu/products/prologue.h"

#include "plan/conversion.h"

gboolean
fb_value_varies (const FbValue *value, int from_end)
{
  return value && value->type.rank >= from_end
         && value->type.shape[value->type.rank - from_end] > 1;
}

static gboolean
is_function (const FbValue *value, FbFunction fn)
{
  return value->prim->kind == FB_PRIM_POINTWISE && value->prim->params.pointwise.fn == fn;
}

static gboolean
is_narrow (FbDtype dtype)
{
  return fb_dtype_bits (dtype) <= 8 && dtype != FB_BOOL && dtype != FB_F8E8M0;
}

/* Whether @dtype holds every narrow value, and every difference of two narrow integers. */
static gboolean
is_roomy (FbDtype dtype, gboolean for_floats)
{
  return dtype == FB_F16 || dtype == FB_BF16 || dtype == FB_F32
         || (!for_floats && (dtype == FB_I32 || dtype == FB_I64));
}

static const FbValue *
skip_roomy_casts (const FbValue *value)
{
  while (is_function (value, FB_FN_IDENTITY)
         && is_roomy (value->type.dtype, fb_dtype_is_float (value->prim->operands[0]->type.dtype)))
    value = value->prim->operands[0];
  return value;
}

/* The narrow input whose cells @value holds, or NULL. */
static const FbValue *
find_narrow (const FbValue *value)
{
  value = skip_roomy_casts (value);
  return value->prim->kind == FB_PRIM_INPUT && is_narrow (value->type.dtype) ? value : NULL;
}

static double
constant_of (const FbValue *value)
{
  const FbParams *params = &value->prim->params;

  return fb_dtype_is_float (value->type.dtype) ? params->constant.real
                                               : (double)params->constant.whole;
}

/* What holds the values of @value. */
static const FbValue *
skip_spread (const FbValue *value)
{
  FbSpread spread;

  return fb_spread_match (value, &spread) ? spread.copy->operands[0] : value;
}

static gboolean
is_whole_zero (const FbValue *zero, FbDtype narrow)
{
  const FbValue *origin = skip_roomy_casts (zero);
  double high = fb_dtype_max (narrow),
         low = fb_dtype_number_kind (narrow) == FB_KIND_SIGNED ? -high - 1 : 0;

  if (fb_dtype_is_float (narrow))
    return FALSE;
  if (origin->prim->kind != FB_PRIM_CONSTANT)
    return origin->type.dtype == narrow;

  double number = constant_of (origin);
  return number == floor (number) && number >= low && number <= high;
}

/* Whether @wide holds every value that @factor can have. */
static gboolean
fits (const FbValue *factor, FbDtype wide)
{
  factor = skip_spread (factor);
  while (is_function (factor, FB_FN_IDENTITY) && factor->type.dtype == FB_F32)
    factor = factor->prim->operands[0];
  return find_narrow (factor) || (factor->type.dtype == FB_F8E8M0 && wide == FB_BF16)
         || (factor->type.dtype == wide
             && (factor->rounded || fb_prim_is_source (factor->base->prim)));
}

static gboolean
broadcasts (const FbValue *value)
{
  return !fb_value_varies (value, 1) || !fb_value_varies (value, 2) || fb_is_spread (value);
}

static gboolean
match_difference (const FbValue *value, FbPrologue *prologue)
{
  if (!is_function (value, FB_FN_SUB) || !broadcasts (value->prim->operands[1]))
    return FALSE;
  prologue->narrow = find_narrow (value->prim->operands[0]);
  prologue->zero = value->prim->operands[1];
  prologue->has_whole_zero =
    prologue->narrow && is_whole_zero (prologue->zero, prologue->narrow->type.dtype);
  return prologue->narrow != NULL;
}

/* Walks back from @value. Until it has passed arithmetic, a value may be rounded to @wide. */
static gboolean
match (const FbValue *value, FbDtype wide, FbPrologue *prologue)
{
  for (int n_factors = 0;;) {
    const FbValue *plain = skip_roomy_casts (value);
    FbDtype dtype = value->type.dtype;

    prologue->zero = NULL;
    prologue->has_whole_zero = TRUE;
    prologue->narrow = find_narrow (value);
    if (prologue->narrow
        || (match_difference (plain, prologue) && prologue->has_whole_zero
            && is_roomy (plain->type.dtype, FALSE)))
      return TRUE;

    if (value->prim->kind != FB_PRIM_POINTWISE || value->prim->compute != FB_F32
        || (value->rounded && dtype != FB_F32 && (n_factors > 0 || dtype != wide)))
      return FALSE;
    if (is_function (value, FB_FN_IDENTITY)) {
      value = value->prim->operands[0];
      continue;
    }
    if (!is_function (value, FB_FN_MUL))
      return match_difference (value, prologue);

    int side = broadcasts (value->prim->operands[1]);
    if (n_factors == 2 || !broadcasts (value->prim->operands[side]))
      return FALSE;
    prologue->factors[n_factors++] = value->prim->operands[side];
    value = value->prim->operands[!side];
  }
}

gboolean
fb_prologue_match (const FbValue *operand, FbDtype wide, FbPrologue *prologue)
{
  *prologue = (FbPrologue){ 0 };
  if (!match (operand, wide, prologue)
      || !fb_type_same_shape (&prologue->narrow->type, &operand->type)) {
    *prologue = (FbPrologue){ 0 };
    return FALSE;
  }

  const FbValue *sides[] = { prologue->zero, prologue->factors[0], prologue->factors[1] };
  FbDtype narrow = prologue->narrow->type.dtype;

  prologue->has_blocks = fb_dtype_is_packed (narrow);
  for (gsize i = 0; i < G_N_ELEMENTS (sides); i++)
    prologue->has_blocks |= sides[i] && fb_is_spread (sides[i]);
  /* No instruction turns FP8 into bf16. */
  prologue->is_packed = prologue->has_whole_zero && !prologue->factors[1]
                        && (!prologue->factors[0] || fits (prologue->factors[0], wide))
                        && (wide == FB_F16 || !fb_dtype_is_fp8 (narrow));
  return TRUE;
}

int
fb_prologue_grain (const FbPrologue *prologue, int from_end, int most)
{
  const FbValue *sides[] = { prologue->zero, prologue->factors[0], prologue->factors[1] };
  gint64 sizes = most;
  FbSpread spread;

  for (gsize i = 0; i < G_N_ELEMENTS (sides); i++) {
    if (!fb_value_varies (sides[i], from_end))
      continue;

    int axis = sides[i]->type.rank - from_end;
    if (!fb_spread_match (sides[i], &spread))
      return 1;
    sizes |= spread.entries.shape[axis] > 1 ? spread.block[axis] : 0;
  }
  return (int)(sizes & -sizes);
}
