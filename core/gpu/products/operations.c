/* Writes the instructions that depend on the operands' dtypes: conversions and multiplications. */

#include "gpu/products/preamble.h"

/* A function of (args, product, batch, k, column) that gives b's zero point, or else its scale. */
static void
emit_side (GString *source, const FbProblem *problem, gboolean is_zero)
{
  const char *name = is_zero ? "b_zero" : "b_scale";
  g_autoptr (GString) body = g_string_new (NULL);
  gboolean is_present = FALSE, varies = FALSE;

  for (int p = 0; p < problem->products; p++) {
    const FbProductOperand *b = &problem->b[p];
    const FbValue *const *values = is_zero ? &b->prologue.zero : b->prologue.factors;

    g_string_append_printf (body, "  if (product == %d) return %s", p,
                            values[0] ? ""
                            : is_zero ? "0"
                                      : "1");
    for (int i = 0; i < (is_zero ? 1 : 2) && values[i]; i++) {
      g_autofree char *cell = g_strdup_printf ("%s_%d_%d", name, p, i);

      fb_epilogue_emit_cell (problem->program, values[i], &b->value->type, cell, source);
      g_string_append_printf (body, "%s%s (args, batch, %s)", i ? " * " : "", cell,
                              b->terms_from_end == 1 ? "column, k" : "k, column");
      is_present = TRUE;
      varies |= fb_value_varies (values[i], b->terms_from_end);
    }
    g_string_append (body, ";\n");
  }
  g_string_append_printf (source,
                          "FB_INLINE float\n"
                          "%s (const FbArgs &args, int product, int batch, int k, int column)\n"
                          "{\n%s  return 0;\n}\n",
                          name, body->str);
  fb_emit_constants (source, "bool",
                     FB_CONSTANTS ({ is_zero ? "HAS_ZERO" : "HAS_SCALE", is_present },
                                   { is_zero ? "ZERO_VARIES" : "SCALE_VARIES", varies }));
}

void
fb_emit_conversion (GString *source, const FbProblem *problem)
{
  const FbPrologue *first = &problem->b[0].prologue;
  const FbPrologue *last = &problem->b[problem->products - 1].prologue;
  FbDtype narrow = problem->b[0].type.dtype;

  fb_emit_constants (source, "int", FB_CONSTANTS ({ "B_BITS", fb_dtype_bits (narrow) }));
  g_string_append_printf (source, "#define NARROW %d\n", first->narrow != NULL);
  if (!first->narrow)
    return;
  g_string_append_printf (source, "#define WIDE_PAIR \"%sx2\"\n", fb_dtype_name (problem->dtype));
  fb_emit_constants (
    source, "int",
    FB_CONSTANTS ({ "NARROW_DTYPE", narrow }, { "WIDE_DTYPE", problem->dtype },
                  { "IS_FP8", fb_dtype_is_fp8 (narrow) }, { "GRAIN", fb_problem_grain (problem) },
                  { "PACKED", first->is_packed && last->is_packed },
                  { "WHOLE_ZERO", first->has_whole_zero && last->has_whole_zero }));
  emit_side (source, problem, TRUE);
  emit_side (source, problem, FALSE);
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
