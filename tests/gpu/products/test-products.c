/* The tuner hides a wrong candidate by choosing another, so these tests run every one. */

#include "cases.h"
#include "cpu/compare.h"
#include "cpu/cpu.h"
#include "gpu/products/products.h"
#include "gpu/runtime/compiler.h"
#include "gpu/tune/trial.h"
#include "support.h"
#include "worker/devices/libraries.h"

#define GUARD 4096
#define POISON 0xff

static GPtrArray *
propose (FbGpu *gpu, const FbGroup *group)
{
  GPtrArray *candidates = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_candidate_free);

  fb_propose_products (gpu, group->program, candidates);
  return candidates;
}

static FbGpu
imagine_gpu (int arch)
{
  return (FbGpu){ .arch = arch,
                  .multiprocessors = 132,
                  .shared_bytes = (arch == 75    ? 64
                                   : arch == 80  ? 163
                                   : arch == 120 ? 99
                                                 : 227)
                                  << 10,
                  .profile = "{}" };
}

static FbCandidate *
find_candidate (GPtrArray *candidates, const char *prefix)
{
  FB_EACH (FbCandidate, candidate, candidates)
    if (g_str_has_prefix (candidate->id, prefix))
      return candidate;
  return NULL;
}

static void
assert_compiles (FbCandidate *candidate, int arch)
{
  g_autoptr (GError) error = NULL;
  g_autofree char *source = candidate->klass->source ? candidate->klass->source (candidate) : NULL;

  if (source)
    g_bytes_unref (fb_compile (source, arch, &error));
  g_assert_no_error (error);
}

static void
compile_offered (const FbProductCase *row, int arch)
{
  const FbGroup *group;
  g_autoptr (FbPlan) plan G_GNUC_UNUSED = fb_product_plan (row->nodes, &group);
  FbGpu gpu = imagine_gpu (arch);
  g_autoptr (GPtrArray) candidates = propose (&gpu, group);
  gboolean is_elsewhere = arch != 90 && !strchr ("sp", row->offered[0]);
  FbCandidate *candidate = find_candidate (candidates, is_elsewhere ? "mma" : row->offered);

  g_test_message ("%s for sm_%d", row->name, arch);
  g_assert_nonnull (candidate);
  assert_compiles (candidate, arch);
  if (arch == 90)
    assert_compiles (candidates->pdata[candidates->len - 1], arch);
}

/* Turing lacks the instructions of our product kernels, so it has cuBLASLt, also in two steps. */
static void
compile_all_for_turing (const FbProductCase *row)
{
  const FbGroup *group;
  g_autoptr (FbPlan) plan G_GNUC_UNUSED = fb_product_plan (row->nodes, &group);
  FbGpu turing = imagine_gpu (75), ampere = imagine_gpu (80);
  g_autoptr (GPtrArray) candidates = propose (&turing, group), later = propose (&ampere, group);

  g_assert_cmpint (find_candidate (candidates, "cublaslt") != NULL, ==,
                   find_candidate (later, "cublaslt") != NULL);
  FB_EACH (FbCandidate, candidate, candidates)
    assert_compiles (candidate, 75);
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
    FbGpu gpu = imagine_gpu (arch);
    g_autoptr (GPtrArray) candidates = propose (&gpu, group);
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
  FbGpu gpu = imagine_gpu (arch);
  g_autoptr (GPtrArray) candidates = propose (&gpu, group);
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
    FbGpu gpu = imagine_gpu (90);
    g_autoptr (GPtrArray) candidates = propose (&gpu, group);

    g_assert_nonnull (find_candidate (candidates, "wgmma"));
    g_assert_null (find_candidate (candidates, "cublaslt"));
  }
}

/* The memory around it is NaN, which spreads from any stray read. */
static CUdeviceptr
allocate (FbGpu *gpu, GPtrArray *held, gint64 size)
{
  gint64 total = GUARD + size + GUARD;
  GBytes *memory = fb_gpu_alloc (gpu, total, NULL);
  g_autofree char *poison = g_strnfill (total, (char)POISON);

  g_ptr_array_add (held, memory);
  g_assert_true (fb_gpu_write (gpu, fb_address (memory), poison, total, NULL));
  return fb_address (memory) + GUARD;
}

static CUdeviceptr
upload (FbGpu *gpu, GPtrArray *held, const FbValue *value)
{
  g_autoptr (FbTensor) tensor = fb_fill_make (&value->base->prim->fill, &value->base->type, NULL);
  CUdeviceptr address = allocate (gpu, held, fb_type_span (&tensor->type));

  g_assert_true (fb_gpu_write (gpu, address, tensor->data, fb_type_span (&tensor->type), NULL));
  return address + value->offset * fb_dtype_size (value->type.dtype);
}

static void
check_result (FbGpu *gpu, CUdeviceptr address, const FbType *type, const FbTensor *expected)
{
  gint64 size = fb_type_span (type);
  g_autofree guint8 *bytes = g_malloc (GUARD + size + GUARD);
  g_autoptr (GError) error = NULL;

  fb_gpu_read (gpu, bytes, address - GUARD, GUARD + size + GUARD, &error);
  g_assert_no_error (error);
  for (int i = 0; i < GUARD; i++)
    g_assert_cmpint (bytes[i] & bytes[GUARD + size + i], ==, POISON);

  double peak = 0;
  for (gint64 i = 0; i < fb_type_count (type); i++)
    peak = MAX (peak, fabs (fb_tensor_get (expected, i)));

  /* The least allowance covers TF32, and the short sums of FP8 tensor cores. */
  FbComparison comparison = fb_compare (&(FbTensor){ *type, bytes + GUARD }, expected, 1);
  g_assert_cmpfloat (comparison.max_abs, <=, MAX (fb_dtype_epsilon (type->dtype), 2e-3) * peak);
}

static void
check_candidate (FbCandidate *candidate, const FbPlan *plan, const FbGroup *group,
                 GPtrArray *expected)
{
  FbGpu *gpu = candidate->gpu;
  g_autoptr (GPtrArray) held = g_ptr_array_new_with_free_func ((GDestroyNotify)g_bytes_unref);
  g_autoptr (GError) error = NULL;
  CUdeviceptr inputs[8], results[2];
  FbLaunch launch = { inputs, results, allocate (gpu, held, candidate->workspace), gpu->stream };

  for (guint i = 0; i < group->inputs->len; i++)
    inputs[i] = upload (gpu, held, group->inputs->pdata[i]);
  for (guint i = 0; i < group->outputs->len; i++)
    results[i] = allocate (gpu, held, fb_type_span (&fb_program_result (group->program, i)->type));
  /* The second launch finds what the first left behind. */
  for (int i = 0; i < 2; i++) {
    candidate->klass->launch (candidate, &launch, &error);
    g_assert_no_error (error);
  }

  g_assert_cmpuint (group->outputs->len, ==, expected->len);
  for (guint i = 0; i < expected->len; i++) {
    const FbValue *value = fb_program_result (plan->program, i);
    guint place;

    g_assert_true (g_ptr_array_find (group->outputs, value, &place));
    check_result (gpu, results[place], &value->type, expected->pdata[i]);
  }
}

/* One that verification fails by mistake would never be used, and nobody would notice. */
static void
check_is_verified (FbCandidate *candidate)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (FbTrial) trial = fb_trial_new (candidate->gpu, candidate->program, &error);
  g_auto (FbVerdict) verdict = { 0 };

  g_assert_no_error (error);
  g_assert_true (fb_trial_verify (trial, candidate, &verdict, NULL));
  g_assert_cmpstr (verdict.fault, ==, NULL);
}

static void
build_candidate (gpointer data, gpointer unused)
{
  FbCandidate *candidate = data;
  g_autoptr (GError) error = NULL;

  fb_gpu_enter (candidate->gpu);
  if (!candidate->klass->build (candidate, &error))
    candidate->why = g_strdup (error->message);
}

static FbGpu *
open_gpu (GError **error)
{
  return fb_libraries_load (TRUE, error) ? fb_gpu_open (0, error) : NULL;
}

static void
test_runs (gconstpointer data)
{
  const FbProductCase *row = data;
  g_autoptr (GError) no_gpu = NULL;
  g_autoptr (FbGpu) gpu = open_gpu (&no_gpu);

  if (!gpu) {
    fb_test_skip_without_gpu (no_gpu->message);
    return;
  }

  const FbGroup *group;
  g_autoptr (FbPlan) plan = fb_product_plan (row->nodes, &group);
  g_autoptr (GPtrArray) expected = fb_cpu_run (plan->program, FB_CPU_WIDE, NULL, NULL);
  g_autoptr (GPtrArray) candidates = propose (gpu, group);
  GThreadPool *pool = g_thread_pool_new (build_candidate, NULL, -1, FALSE, NULL);

  /* What other GPUs would be offered runs on this one too. */
  FbGpu other = imagine_gpu (gpu->arch == 90 ? 89 : 80);
  other.shared_bytes = gpu->shared_bytes;
  other.profile = NULL;
  g_ptr_array_extend_and_steal (candidates, propose (&other, group));

  FB_EACH (FbCandidate, candidate, candidates) {
    candidate->gpu = gpu;
    g_thread_pool_push (pool, candidate, NULL);
  }
  g_thread_pool_free (pool, FALSE, TRUE);

  FB_EACH (FbCandidate, candidate, candidates) {
    g_test_message ("%s %s", candidate->id, candidate->why ? candidate->why : "");
    /* The library may have no algorithm for odd sizes, or only a few. */
    if (candidate->klass->source
        || (g_str_equal (candidate->id, "cublaslt-0") && g_str_equal (row->offered, "cublaslt")))
      g_assert_cmpstr (candidate->why, ==, NULL);
    if (!candidate->why) {
      check_candidate (candidate, plan, group, expected);
      check_is_verified (candidate);
    }
  }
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
  return g_test_run ();
}
