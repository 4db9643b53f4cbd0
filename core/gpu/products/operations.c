/* Writes the instructions that depend on the operands' dtypes: conversions and multiplications. */

#include "gpu/products/preamble.h"

/* Emits a function for the cells of each of up to @count @values, which broadcast to @matrices, and
 * appends to @body their product at @place. */
static void
emit_cells (GString *source, const FbProblem *problem, const FbValue *const *values, int count,
            const FbValue *matrices, const char *name, const char *place, GString *body)
{
  for (int i = 0; i < count && values[i]; i++) {
    g_autofree char *cell = g_strdup_printf ("%s_%d", name, i);

    fb_epilogue_emit_cell (problem->program, values[i], &matrices->type, cell, source);
    g_string_append_printf (body, "%s%s (args, %s)", i ? " * " : "", cell, place);
  }
}

static const FbValue *const *
side_values (const FbProductOperand *b, gboolean is_zero)
{
  const FbPrologue *prologue = b->scaled ? &b->scaling : &b->prologue;

  return is_zero ? &prologue->zero : prologue->factors;
}

/* A function of (args, product, batch, k, column) that gives b's zero point, or else its scale. */
static void
emit_side_function (GString *source, const FbProblem *problem, gboolean is_zero, const char *name)
{
  g_autoptr (GString) body = g_string_new (NULL);

  for (int p = 0; p < problem->products; p++) {
    const FbProductOperand *b = &problem->b[p];
    const FbValue *const *values = side_values (b, is_zero);
    g_autofree char *own = g_strdup_printf ("%s_%d", name, p);

    g_string_append_printf (body, "  if (product == %d) return %s", p,
                            values[0] ? ""
                            : is_zero ? "0"
                                      : "1");
    emit_cells (source, problem, values, is_zero ? 1 : 2, b->scaled ? b->scaled : b->value, own,
                b->terms_from_end == 1 ? "batch, column, k" : "batch, k, column", body);
    g_string_append (body, ";\n");
  }
  g_string_append_printf (source,
                          "FB_INLINE float\n"
                          "%s (const FbArgs &args, int product, int batch, int k, int column)\n"
                          "{\n%s  return 0;\n}\n",
                          name, body->str);
}

static void
emit_side (GString *source, const FbProblem *problem, gboolean is_zero)
{
  gboolean is_present = FALSE, varies = FALSE;

  emit_side_function (source, problem, is_zero, is_zero ? "b_zero" : "b_scale");
  for (int p = 0; p < problem->products; p++) {
    const FbValue *const *values = side_values (&problem->b[p], is_zero);

    is_present |= values[0] != NULL;
    for (int i = 0; i < (is_zero ? 1 : 2); i++)
      varies |= fb_value_varies (values[i], problem->b[p].terms_from_end);
  }
  fb_emit_constants (source, "bool",
                     FB_CONSTANTS ({ is_zero ? "HAS_ZERO" : "HAS_SCALE", is_present },
                                   { is_zero ? "ZERO_VARIES" : "SCALE_VARIES", varies }));
}

/* The same functions, with each load turned into a prefetch. */
static void
emit_side_prefetches (GString *source, const FbProblem *problem)
{
  g_string_append (source, "#define FbLoaded FbPrefetched\n");
  emit_side_function (source, problem, TRUE, "prefetch_b_zero");
  emit_side_function (source, problem, FALSE, "prefetch_b_scale");
  g_string_append (source, "#undef FbLoaded\n");
}

void
fb_emit_sum_scales (GString *source, const FbProblem *problem)
{
  const FbProductOperand *a = &problem->a;

  g_string_append_printf (source, "#define SCALES_SUMS %d\n", a->scaled != NULL);
  if (!a->scaled)
    return;

  g_autoptr (GString) product = g_string_new (a->scaling.factors[0] ? "" : "1");
  const FbType *type = &a->scaled->type;

  /* The rows may count batches that were folded into them. */
  fb_emit_constants (source, "unsigned", FB_CONSTANTS ({ "A_ROWS", type->shape[type->rank - 2] }));
  emit_cells (source, problem, a->scaling.factors, 2, a->scaled, "a_scale",
              "row / A_ROWS, row % A_ROWS, k", product);
  g_string_append_printf (
    source, "FB_INLINE float\na_scale (const FbArgs &args, int row, int k) { return %s; }\n",
    product->str);
  emit_side (source, problem, FALSE);
}

void
fb_emit_conversion (GString *source, const FbProblem *problem)
{
  const FbPrologue *first = &problem->b[0].prologue;
  const FbPrologue *last = &problem->b[problem->products - 1].prologue;
  FbDtype narrow = problem->b[0].type.dtype;

  g_string_append_printf (source, "#define NARROW %d\n", first->narrow != NULL);
  if (!first->narrow)
    return;
  g_string_append_printf (source, "#define WIDE_PAIR \"%sx2\"\n", fb_dtype_name (problem->dtype));
  fb_emit_constants (
    source, "int",
    FB_CONSTANTS ({ "NARROW_DTYPE", narrow }, { "WIDE_DTYPE", problem->dtype },
                  { "IS_FP8", fb_dtype_is_fp8 (narrow) }, { "GRAIN", fb_problem_grain (problem) },
                  { "PACKED", first->is_packed && last->is_packed },
                  { "MUST_ROUND", problem->b[0].value->rounded
                                    || problem->b[problem->products - 1].value->rounded },
                  { "WHOLE_ZERO", first->has_whole_zero && last->has_whole_zero }));
  emit_side (source, problem, TRUE);
  emit_side (source, problem, FALSE);
  emit_side_prefetches (source, problem);
}

static const char *
ptx_type (const FbProblem *problem, gboolean of_b)
{
  if (fb_dtype_is_fp8 (problem->dtype))
    return (of_b ? problem->b[0] : problem->a).type.dtype == FB_F8E4M3 ? "e4m3" : "e5m2";
  return problem->dtype == FB_F32 ? "tf32" : fb_dtype_name (problem->dtype);
}

void
fb_emit_mma (GString *source, const FbProblem *problem, FbFirstOperand first)
{
  gboolean swaps = first == FB_FIRST_IS_B_IN_REGISTERS;

  g_string_append_printf (
    source, "#define MMA \"mma.sync.aligned.m16n8k%d.row.col.f32.%s.%s.f32\"\n",
    32 / fb_dtype_size (problem->dtype), ptx_type (problem, swaps), ptx_type (problem, !swaps));
}

/* Inline assembly names each register, so no template can serve every width. */
void
fb_emit_wgmma (GString *source, const FbProblem *problem, int columns, FbFirstOperand first)
{
  gboolean a_in_registers = first != FB_FIRST_IS_A, swaps = first == FB_FIRST_IS_B_IN_REGISTERS;
  int size = fb_dtype_size (problem->dtype), count = columns / 2, a = count + 2;

  g_string_append_printf (source,
                          "__device__ __forceinline__ void wgmma (float (&sums)[%d], %s a, "
                          "unsigned long long b, int add) {\n"
                          "asm volatile (\"{ .reg .pred add; setp.ne.b32 add, %%%d, 0; "
                          "wgmma.mma_async.sync.aligned.m64n%dk%d.f32.%s.%s {",
                          count, a_in_registers ? "uint4" : "unsigned long long", count + 1,
                          columns, 32 / size, ptx_type (problem, swaps),
                          ptx_type (problem, !swaps));
  for (int i = 0; i < count; i++)
    g_string_append_printf (source, "%s%%%d", i ? "," : "", i);
  if (a_in_registers)
    g_string_append_printf (source, "}, {%%%d,%%%d,%%%d,%%%d}, %%%d, add, 1, 1", a, a + 1, a + 2,
                            a + 3, count);
  else
    g_string_append_printf (source, "}, %%%d, %%%d, add, 1, 1", a, count);
  if (size == 2 && !a_in_registers)
    g_string_append_printf (source, ", %d, %d", !problem->a.along_k, !problem->b[0].along_k);
  else if (size == 2)
    g_string_append_printf (source, ", %d", swaps && !problem->a.along_k);
  g_string_append (source, "; }\"\n:");
  for (int i = 0; i < count; i++)
    g_string_append_printf (source, "%s \"+f\"(sums[%d])", i ? "," : "", i);
  g_string_append_printf (source, "\n: \"l\"(b), \"r\"(add), %s); }\n",
                          a_in_registers ? "\"r\"(a.x), \"r\"(a.y), \"r\"(a.z), \"r\"(a.w)"
                                         : "\"l\"(a)");
}
