/* The tuner hides a wrong candidate by choosing another, so these tests run every one. */

#include "cases.h"
#include "checks.h"
#include "cpu/cpu.h"
#include "gpu/runtime/compiler.h"
#include "support.h"
#include "worker/devices/libraries.h"

static void
compile_offered (const FbProductCase *row, int arch)
{
  const FbGroup *group;
  g_autoptr (FbPlan) plan G_GNUC_UNUSED = fb_product_plan (row->nodes, &group);
  FbGpu gpu = fb_imagine_gpu (arch);
  g_autoptr (GPtrArray) candidates = fb_list_products (&gpu, group->program);
  gboolean is_elsewhere = arch != 90 && !strchr ("sp", row->offered[0]);
  FbCandidate *candidate = fb_find_candidate (candidates, is_elsewhere ? "mma" : row->offered);

  g_test_message ("%s for sm_%d", row->name, arch);
  g_assert_nonnull (candidate);
  fb_assert_compiles (candidate, arch);
  if (arch == 90)
    fb_assert_compiles (candidates->pdata[candidates->len - 1], arch);
}

/* Turing lacks the instructions of our product kernels, so it has cuBLASLt, also in two steps. */
static void
compile_all_for_turing (const FbProductCase *row)
{
  const FbGroup *group;
  g_autoptr (FbPlan) plan G_GNUC_UNUSED = fb_product_plan (row->nodes, &group);
  FbGpu turing = fb_imagine_gpu (75), ampere = fb_imagine_gpu (80);
  g_autoptr (GPtrArray) candidates = fb_list_products (&turing, group->program),
                        later = fb_list_products (&ampere, group->program);

  g_assert_cmpint (fb_find_candidate (candidates, "cublaslt") != NULL, ==,
                   fb_find_candidate (later, "cublaslt") != NULL);
  FB_EACH (FbCandidate, candidate, candidates)
    fb_assert_compiles (candidate, 75);
}

static void
test_compiles (gconstpointer data)
{
  static const char *const portable[] = { "odd",     "fp8",     "few-rows",          "gather",
                                          "scatter", "conv-1d", "pooled-with-zeros", NULL };
  const FbProductCase *row = data;
  g_autoptr (GError) error = NULL;

  if (!fb_libraries_load (FALSE, &error)) {
    fb_test_skip_without_gpu (error->message);
    return;
  }
  compile_offered (row, 90);
  compile_all_for_turing (row);
  if (g_strv_contains (portable, row->name)) {
    compile_offered (row, 80);
    compile_offered (row, 100);
    compile_offered (row, 120);
  }
}

/* The first time after an edit must not wait for a product to compile. */
static void
test_has_quick (gconstpointer data)
{
  const FbGroup *group;
  g_autoptr (FbPlan) plan G_GNUC_UNUSED =
    fb_product_plan (((const FbProductCase *)data)->nodes, &group);
  gboolean is_pooled = FALSE;

  FB_EACH (FbPrim, prim, group->prims)
    is_pooled |= prim->kind == FB_PRIM_POOL;
  for (int arch = 80; arch <= 90; arch += 10) {
    FbGpu gpu = fb_imagine_gpu (arch);
    g_autoptr (GPtrArray) candidates = fb_list_products (&gpu, group->program);
    gboolean has_quick = FALSE;

    FB_EACH (FbCandidate, candidate, candidates)
      has_quick |= !candidate->is_slow_to_build;
    /* Only the race forms a group with pooling. */
    g_assert_cmpint (has_quick, ==, !is_pooled);
  }
}

static char *
any_shape_source (const char *nodes, int arch)
{
  const FbGroup *group;
  g_autoptr (FbPlan) plan G_GNUC_UNUSED = fb_product_plan (nodes, &group);
  FbGpu gpu = fb_imagine_gpu (arch);
  g_autoptr (GPtrArray) candidates = fb_list_products (&gpu, group->program);
  FbCandidate *last = candidates->pdata[candidates->len - 1];

  g_assert_true (g_str_has_suffix (last->id, "-any"));
  return last->klass->source (last);
}

static char *
grouped_nodes (int scale)
{
  return g_strdup_printf (
    "{'id': 'x', 'op': 'input', 'attrs': {'dtype': 'bf16', 'shape': [%d, %d]}},"
    "{'id': 'w', 'op': 'input', 'attrs': {'dtype': 'bf16', 'shape': [%d, %d, %d]}},"
    "{'id': 'o', 'op': 'input', 'attrs': {'dtype': 'i32', 'shape': [%d]}},"
    "{'id': 'p', 'op': 'moe_grouped_matmul',"
    " 'inputs': {'token': 'x', 'weight': 'w', 'first_token_offset': 'o'}}",
    101 * scale, 24 * scale, 2 + scale, 24 * scale, 40 * scale, 2 + scale);
}

static char *
convolution_nodes (int scale)
{
  return g_strdup_printf (
    "{'id': 'x', 'op': 'input', 'attrs': {'dtype': 'f16', 'shape': [%d, %d, %d, 30],"
    " 'layout': 'channels_last'}},"
    "{'id': 'w', 'op': 'input', 'attrs': {'dtype': 'f16', 'shape': [%d, %d, 3, 3],"
    " 'layout': 'channels_last'}},"
    "{'id': 'p', 'op': 'conv', 'inputs': {'x': 'x', 'w': 'w'}}",
    1 + scale, 32 * scale, 9 * scale, 24 * scale, 32 * scale);
}

static void
test_any_shape (void)
{
  static const int architectures[] = { 80, 90, 100, 120 };
  g_autoptr (GError) error = NULL;

  if (!fb_libraries_load (FALSE, &error)) {
    fb_test_skip_without_gpu (error->message);
    return;
  }
  for (guint i = 0; i < 2 * G_N_ELEMENTS (architectures); i++) {
    char *(*nodes) (int) = i % 2 ? grouped_nodes : convolution_nodes;
    g_autofree char *small = nodes (1), *large = nodes (16);
    g_autofree char *source = any_shape_source (small, architectures[i / 2]);
    g_autofree char *other = any_shape_source (large, architectures[i / 2]);
    g_autoptr (GBytes) cubin G_GNUC_UNUSED = fb_compile (source, architectures[i / 2], &error);

    g_assert_no_error (error);
    g_assert_cmpstr (source, ==, other);
  }
}

/* Verification cannot tell these from what the graph asks for, or not on all data. */
static void
test_cublas_declines (void)
{
  static const char *const epilogues[] = {
    "{'id': 'q', 'op': 'gelu', 'inputs': {'x': 'p'}}",
    "{'id': 'c', 'op': 'cast', 'inputs': {'x': 'p'}, 'attrs': {'dtype': 'f16'}},"
    "{'id': 'q', 'op': 'gelu_tanh', 'inputs': {'x': 'c'}}",
  };

  for (guint i = 0; i < G_N_ELEMENTS (epilogues); i++) {
    g_autofree char *nodes =
      g_strconcat ("{'id': 'a', 'op': 'input', 'attrs': {'dtype': 'bf16', 'shape': [128, 128]}},"
                   "{'id': 'p', 'op': 'matmul', 'inputs': {'a': 'a', 'b': 'a'}},",
                   epilogues[i], NULL);
    const FbGroup *group;
    g_autoptr (FbPlan) plan G_GNUC_UNUSED = fb_product_plan (nodes, &group);
    FbGpu gpu = fb_imagine_gpu (90);
    g_autoptr (GPtrArray) candidates = fb_list_products (&gpu, group->program);

    g_assert_nonnull (fb_find_candidate (candidates, "wgmma"));
    g_assert_null (fb_find_candidate (candidates, "cublaslt"));
  }
}

static void
test_runs (gconstpointer data)
{
  const FbProductCase *row = data;
  g_autoptr (FbGpu) gpu = fb_test_open_gpu ();

  if (!gpu)
    return;

  const FbGroup *group;
  g_autoptr (FbPlan) plan = fb_product_plan (row->nodes, &group);
  g_autoptr (GPtrArray) results = fb_cpu_run (plan->program, FB_CPU_WIDE, NULL, NULL);
  g_autoptr (GPtrArray) expected = g_ptr_array_new ();

  FB_EACH (FbValue, output, group->outputs)
    for (guint i = 0; i < results->len; i++)
      if (fb_program_result (plan->program, i)->base == output)
        g_ptr_array_add (expected, results->pdata[i]);
  g_assert_cmpuint (expected->len, ==, group->outputs->len);
  fb_check_products (gpu, group->program, group->inputs, expected, row->offered);
}

int
main (int argc, char **argv)
{
  fb_test_init (&argc, &argv);
  g_test_add_func ("/products/proposed/not-by-cublas", test_cublas_declines);
  g_test_add_func ("/products/proposed/any-shape", test_any_shape);
  for (const FbProductCase *row = fb_product_cases; row->name; row++) {
    g_autofree char *compiles = g_strconcat ("/products/proposed/", row->name, NULL);
    g_autofree char *quick = g_strconcat ("/products/proposed/quick-", row->name, NULL);
    g_autofree char *runs = g_strconcat ("/products/runs/", row->name, NULL);

    g_test_add_data_func (compiles, row, test_compiles);
    g_test_add_data_func (quick, row, test_has_quick);
    g_test_add_data_func (runs, row, test_runs);
  }
  fb_add_program_tests ();
  fb_add_block_tests ();
  return g_test_run ();
}
