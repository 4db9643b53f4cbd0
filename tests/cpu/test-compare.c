/* The reference, the tolerance and the comparison behind --verify. */
#include "cpu/compare.h"
#include "cpu/cpu.h"
#include "tests.h"

static FbTensor *
pair (FbDtype dtype, const double *values)
{
  FbType type = FB_TYPE (dtype, 2);
  FbTensor *tensor = fb_tensor_new (&type, NULL);

  fb_tensor_set (tensor, 0, values[0]);
  fb_tensor_set (tensor, 1, values[1]);
  return tensor;
}

static void
test_comparison (void)
{
  static const struct {
    FbDtype dtype;
    double found[2], expected[2], max_abs, rel_l2;
  } cases[] = {
    { FB_F32, { 3, 4.5 }, { 3, 4 }, 0.5, 0.1 },
    { FB_F64, { 0x3p900, 0x5p900 }, { 0x3p900, 0x4p900 }, 0x1p900, 0.2 },
    { FB_I32, { 3, 5 }, { 3, 4 }, 1, 0.2 },
    { FB_F32, { 0, 0 }, { 0, 0 }, 0, 0 },
    { FB_F32, { 0, 1 }, { 0, 0 }, 1, INFINITY },
    { FB_F32, { NAN, -INFINITY }, { NAN, -INFINITY }, 0, 0 },
    { FB_F32, { INFINITY, 5 }, { INFINITY, 4 }, 1, 0.25 },
    { FB_F32, { 1, NAN }, { 1, 1 }, INFINITY, INFINITY },
    { FB_F32, { 1, 1 }, { 1, NAN }, INFINITY, INFINITY },
    { FB_F32, { 1, INFINITY }, { 1, -INFINITY }, INFINITY, INFINITY },
    { FB_F16, { INFINITY, 0 }, { 1e5, 1e-9 }, 0, 0 },
    { FB_F16, { 1, INFINITY }, { 1, 6e4 }, INFINITY, INFINITY },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (FbTensor) found = pair (cases[i].dtype, cases[i].found),
                         expected = pair (FB_F64, cases[i].expected);
    FbComparison result = fb_compare (found, expected, 0.15);

    g_assert_cmpfloat (result.max_abs, ==, cases[i].max_abs);
    g_assert_cmpfloat ((float)result.rel_l2, ==, (float)cases[i].rel_l2);
    g_assert_true (result.ok == (cases[i].rel_l2 <= 0.15));
    g_assert_cmpint (result.worst, ==, cases[i].max_abs > 0);
  }
}

static void
test_tolerance (void)
{
  static const struct {
    const char *input, *product, *last;
    gboolean tf32;
    double tolerance;
  } cases[] = {
    { "i32", "i32", "i32", TRUE, 0 },        { "f64", "f64", "f64", TRUE, 1e-10 },
    { "f32", "f32", "f32", FALSE, 1e-4 },    { "f32", "f32", "f32", TRUE, 4e-3 },
    { "bf16", "f32", "f32", TRUE, 1e-4 },    { "f32", "bf16", "f64", FALSE, 3e-2 },
    { "f8e4m3", "f32", "f32", FALSE, 3e-2 }, { "f16", "f16", "f8e4m3", FALSE, 0.125 },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autofree char *nodes = g_strdup_printf (
      "{'id': 'x', 'op': 'input', 'attrs': {'shape': [2, 2], 'dtype': '%s'}},"
      "{'id': 'aside', 'op': 'cast', 'inputs': {'x': 'x'}, 'attrs': {'dtype': 'f8e5m2'}},"
      "{'id': 'mm', 'op': 'matmul', 'inputs': {'a': 'x', 'b': 'x'}, 'attrs': {'dtype': '%s'}},"
      "{'id': 'y', 'op': 'neg', 'inputs': {'x': 'mm'}, 'attrs': {'dtype': '%s'}}",
      cases[i].input, cases[i].product, cases[i].last);
    g_autoptr (FbProgram) program = program_of (nodes);

    g_assert_cmpfloat (fb_tolerance (program, fb_program_result (program, 1), cases[i].tf32), ==,
                       cases[i].tolerance);
  }
}

static void
test_tolerance_of_deep_models (void)
{
  g_autoptr (GString) nodes =
    g_string_new ("{'id': 'h0', 'op': 'input', 'attrs': {'shape': [2, 2], 'dtype': 'bf16'}},");

  for (int i = 0; i < 128; i++)
    g_string_append_printf (
      nodes, "{'id': 'h%d', 'op': 'matmul', 'inputs': {'a': 'h%d', 'b': 'h0'}},", i + 1, i);
  g_string_append (nodes, "{'id': 'shallow', 'op': 'output', 'inputs': {'x': 'h32'}},"
                          "{'id': 'deep', 'op': 'output', 'inputs': {'x': 'h128'}}");

  g_autoptr (FbProgram) program = program_of (nodes->str);

  g_assert_cmpfloat (fb_tolerance (program, fb_program_result (program, 0), FALSE), ==, 3e-2);
  g_assert_cmpfloat (fb_tolerance (program, fb_program_result (program, 1), FALSE), ==, 6e-2);
}

/* 256 + 1 is no bf16. */
static void
test_reference_rounds_only_where_it_must (void)
{
  g_autoptr (FbProgram) program =
    program_of ("{'id': 'x', 'op': 'constant', 'attrs': {'value': [256, 1], 'dtype': 'bf16'}},"
                "{'id': 'free', 'op': 'reduce', 'inputs': {'x': 'x'}, 'attrs': {'mode': 'sum'}},"
                "{'id': 'bound', 'op': 'reduce', 'inputs': {'x': 'x'}, 'attrs': {'mode': 'sum', "
                "'dtype': 'bf16'}}");
  g_autoptr (GPtrArray) typed = fb_cpu_run (program, FB_CPU_AS_TYPED, NULL, NULL);
  g_autoptr (GPtrArray) wide = fb_cpu_run (program, FB_CPU_WIDE, NULL, NULL);

  g_assert_cmpfloat (fb_tensor_get (typed->pdata[0], 0), ==, 256);
  g_assert_cmpfloat (fb_tensor_get (wide->pdata[0], 0), ==, 257);
  g_assert_cmpfloat (fb_tensor_get (wide->pdata[1], 0), ==, 256);
}

void
add_compare_tests (void)
{
  g_test_add_func ("/cpu/compare/values", test_comparison);
  g_test_add_func ("/cpu/compare/tolerance", test_tolerance);
  g_test_add_func ("/cpu/compare/deep-models", test_tolerance_of_deep_models);
  g_test_add_func ("/cpu/compare/reference", test_reference_rounds_only_where_it_must);
}
