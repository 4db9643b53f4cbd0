#include "checks.h"

#include "cpu/compare.h"
#include "gpu/products/convolution.h"
#include "gpu/products/products.h"
#include "gpu/products/tiling.h"
#include "gpu/runtime/compiler.h"
#include "gpu/tune/trial.h"
#include "support.h"
#include "worker/devices/libraries.h"

#define GUARD 4096
#define POISON 0xff

GPtrArray *
fb_list_products (FbGpu *gpu, const FbProgram *program)
{
  GPtrArray *candidates = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_candidate_free);

  fb_propose_products (gpu, program, candidates);
  return candidates;
}

FbGpu
fb_imagine_gpu (int arch)
{
  return (FbGpu){ .arch = arch,
                  .multiprocessors = 132,
                  .l2_bytes = 50 << 20,
                  .shared_bytes = (arch == 75    ? 64
                                   : arch == 80  ? 163
                                   : arch == 120 ? 99
                                                 : 227)
                                  << 10,
                  .profile = "{}" };
}

FbCandidate *
fb_find_candidate (GPtrArray *candidates, const char *prefix)
{
  FB_EACH (FbCandidate, candidate, candidates)
    if (g_str_has_prefix (candidate->id, prefix))
      return candidate;
  return NULL;
}

void
fb_assert_compiles (FbCandidate *candidate, int arch)
{
  g_autoptr (GError) error = NULL;
  g_autofree char *source = candidate->klass->source ? candidate->klass->source (candidate) : NULL;

  if (source)
    g_bytes_unref (fb_compile (source, arch, &error));
  g_assert_no_error (error);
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
  return address + fb_dtype_bytes (value->type.dtype, value->offset);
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
check_candidate (FbCandidate *candidate, GPtrArray *values, GPtrArray *expected)
{
  FbGpu *gpu = candidate->gpu;
  g_autoptr (GPtrArray) held = g_ptr_array_new_with_free_func ((GDestroyNotify)g_bytes_unref);
  g_autoptr (GError) error = NULL;
  CUdeviceptr inputs[12], results[3];
  FbLaunch launch = { inputs, results, allocate (gpu, held, candidate->workspace), gpu->stream };

  for (guint i = 0; i < values->len; i++)
    inputs[i] = upload (gpu, held, values->pdata[i]);
  for (guint i = 0; i < expected->len; i++)
    results[i] =
      allocate (gpu, held, fb_type_span (&fb_program_result (candidate->program, i)->type));
  /* The second launch finds what the first left behind. */
  for (int i = 0; i < 2; i++) {
    candidate->klass->launch (candidate, &launch, &error);
    g_assert_no_error (error);
  }

  for (guint i = 0; i < expected->len; i++)
    check_result (gpu, results[i], &fb_program_result (candidate->program, i)->type,
                  expected->pdata[i]);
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

void
fb_build_candidates (FbGpu *gpu, GPtrArray *candidates)
{
  GThreadPool *pool =
    g_thread_pool_new (build_candidate, NULL, (int)g_get_num_processors (), FALSE, NULL);

  FB_EACH (FbCandidate, candidate, candidates) {
    candidate->gpu = gpu;
    g_thread_pool_push (pool, candidate, NULL);
  }
  g_thread_pool_free (pool, FALSE, TRUE);
}

FbGpu *
fb_test_open_gpu (void)
{
  g_autoptr (GError) error = NULL;
  FbGpu *gpu = fb_libraries_load (TRUE, &error) ? fb_gpu_open (0, &error) : NULL;

  if (!gpu)
    fb_test_skip_without_gpu (error->message);
  return gpu;
}

/* Adds the kernels that only @other would be offered. */
static void
add_foreign (GPtrArray *candidates, FbGpu *other, const FbProgram *program)
{
  g_autoptr (GPtrArray) theirs = fb_list_products (other, program);

  for (guint i = theirs->len; i-- > 0;) {
    const char *id = ((FbCandidate *)theirs->pdata[i])->id;

    if (g_str_has_prefix (id, "swapab") || (other->arch < 90 && g_str_has_prefix (id, "mma")))
      g_ptr_array_add (candidates, g_ptr_array_steal_index (theirs, i));
  }
}

/* Adds each tiled kernel's likeliest for each variant of the product, proposed or not. */
static void
add_outsiders (GPtrArray *candidates, FbGpu *gpu, const FbProgram *program)
{
  FbProblem problem;

  if (gpu->arch != 90 || !fb_problem_init (&problem, gpu, program))
    return;
  fb_convolution_take_boxes (&problem);

  g_autoptr (GArray) tilings = fb_rank_tilings (gpu, &problem);
  gboolean is_seen[2][FB_N_TILING_VARIANTS] = { { FALSE } };
  for (guint i = 0; i < tilings->len; i++) {
    const FbTiling *tiling = &g_array_index (tilings, FbTiling, i);

    if (i > 0 && !is_seen[tiling->is_swapped][tiling->variant])
      fb_add_tiling (gpu, &problem, tiling, candidates);
    is_seen[tiling->is_swapped][tiling->variant] = TRUE;
  }
}

void
fb_check_products (FbGpu *gpu, const FbProgram *program, GPtrArray *inputs, GPtrArray *expected,
                   const char *offered)
{
  g_autoptr (GPtrArray) candidates = fb_list_products (gpu, program);
  FbGpu older = fb_imagine_gpu (gpu->arch == 90 ? 89 : 80), newer = fb_imagine_gpu (120);

  older.shared_bytes = gpu->shared_bytes;
  if (gpu->arch > older.arch)
    add_foreign (candidates, &older, program);
  if (gpu->arch == 90)
    add_foreign (candidates, &newer, program);
  add_outsiders (candidates, gpu, program);
  fb_build_candidates (gpu, candidates);

  FB_EACH (FbCandidate, candidate, candidates) {
    g_test_message ("%s %s", candidate->id, candidate->why ? candidate->why : "");
    /* The library may have no algorithm for odd sizes, or only a few. */
    if (candidate->klass->source || candidate == fb_find_candidate (candidates, offered))
      g_assert_cmpstr (candidate->why, ==, NULL);
    if (!candidate->why) {
      check_candidate (candidate, inputs, expected);
      check_is_verified (candidate);
    }
  }
}
