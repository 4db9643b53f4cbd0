/* The reference kernels on storage dtypes, run on the host through their own launch code. */
#include "cpu/cpu.h"
#include "emulate.h"
#include "gpu/reference/reference.h"
#include "graphs.h"
#include "nodes.h"
#include "replay.h"

#include <dlfcn.h>

/* These two take the place of the back end's and the driver's. One thread does all. */

CUfunction
fb_plain_kernel (FbGpu *gpu, FbPlainFile file, FbDtype compute, const char *name, GError **error)
{
  static void *libraries[FB_N_PLAIN_FILES][2];
  void **library = &libraries[file][compute == FB_I64];
  g_autofree char *source = fb_plain_source (file, compute);
  g_autofree char *all =
    g_strdup_printf ("#include \"tests/random/emulator.hh\"\n"
                     "const uint2 blockDim = { 1 }, gridDim = { 1 };\n"
                     "#define fb_clamp fb_clamp<i64>\n"
                     "#define atomicAdd(sum, x) (*(sum) += (x))\n"
                     "#define atomicMax(most, x) (*(most) = max (*(most), x))\n"
                     "%sSTART (%s)",
                     source, name);
  g_autofree char *start = g_strconcat ("start_", name, NULL);

  if (!*library)
    *library = fb_emulate_compile (all);
  return dlsym (*library, start);
}

CUresult
cuLaunchKernel (CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ, unsigned sharedMemBytes,
                CUstream hStream, void **kernelParams, void **extra)
{
  fb_emulate_plain (f, kernelParams[0], 1, 1);
  return CUDA_SUCCESS;
}

static GPtrArray *
run_reference (const FbProgram *program, GError **error)
{
  FbGpu gpu = { .arch = 90, .multiprocessors = 1 };
  g_autoptr (GPtrArray) candidates =
    g_ptr_array_new_with_free_func ((GDestroyNotify)fb_candidate_free);
  g_autoptr (GPtrArray) held = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_tensor_free);
  GPtrArray *results = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_tensor_free);
  CUdeviceptr inputs[4], outputs[4];

  FB_EACH (FbValue, input, program->inputs) {
    FbTensor *tensor = fb_fill_make (&input->prim->fill, &input->type, NULL);

    inputs[held->len] = (CUdeviceptr)tensor->data;
    g_ptr_array_add (held, tensor);
  }
  FB_EACH (FbResult, result, program->results) {
    /* A store of 4 bits touches a whole word. */
    FbType bytes = FB_TYPE (FB_U8, fb_type_span (&result->value->type) + 4);
    g_autoptr (FbTensor) memory = fb_tensor_new (&bytes, NULL);

    memset (memory->data, FB_POISON, bytes.shape[0]);
    outputs[results->len] = (CUdeviceptr)memory->data;
    g_ptr_array_add (results, fb_tensor_view (memory, &result->value->type, 0));
  }
  fb_propose_reference (&gpu, program, candidates);

  FbCandidate *reference = candidates->pdata[0];
  g_autofree void *workspace = g_malloc (reference->workspace + 4);
  g_assert_true (reference->klass->launch (
    reference, &(FbLaunch){ inputs, outputs, (CUdeviceptr)workspace }, NULL));
  return results;
}

#define TO(id, op, x, dtype) NODE (id, op, "'x':'" x "'", "'dtype':'" dtype "'")

/* clang-format off */
static const FbGraphCase cases[] = {
  { "odd-rows", INPUT ("x", "f32", "5,7") TO ("a", "cast", "x", "f4e2m1") TO ("b", "cast", "x", "i4") TO ("c", "cast", "x", "f8e8m0") },
  { "views", INPUT ("x", "u4", "5,9") NODE ("s", "slice", "'x':'x'", "'slices':[[1,5],[1,9,3]]")
    NODE ("y", "reshape", "'x':'s'", "'shape':[3,4]") NODE ("z", "reshape", "'x':'x'", "'shape':[9,5]") },
  { "bitcasts", INPUT ("x", "i32", "3,4") UNARY ("t", "transpose", "x") TO ("n", "bitcast", "t", "f4e2m1")
    UNARY ("u", "transpose", "n") TO ("y", "bitcast", "u", "f8e8m0") INPUT ("odd", "u4", "3,5") TO ("z", "bitcast", "odd", "i4") },
  { "dequantize", INPUT ("x", "u4", "5,12") INPUT ("s", "f8e8m0", "5,3") INPUT ("z", "u4", "5,3")
    NODE ("y", "dequantize", "'x':'x','scale':'s','zero_point':'z'", "'block':[4]") },
  { NULL },
};
/* clang-format on */

static void
test_case (gconstpointer data)
{
  g_autoptr (FbProgram) program = fb_test_program (((const FbGraphCase *)data)->nodes);
  g_autoptr (FbPlan) plan = fb_plan_new_full (program, FB_GROUPING_WIDEST, NULL, NULL);
  g_autoptr (GPtrArray) found = fb_plan_replay (plan, run_reference, NULL);
  g_autoptr (GPtrArray) expected = fb_cpu_run (program, FB_CPU_AS_TYPED, NULL, NULL);

  for (guint i = 0; i < expected->len; i++) {
    const FbTensor *y = found->pdata[i];

    for (gint64 cell = 0; cell < fb_type_count (&y->type); cell++) {
      double own = fb_tensor_get (y, cell), right = fb_tensor_get (expected->pdata[i], cell);

      g_assert_true (own == right || (isnan (own) && isnan (right)));
    }
  }
}

int
main (int argc, char **argv)
{
  fb_test_init (&argc, &argv);
  fb_test_add_cases ("/packed/reference", cases, test_case);
  return g_test_run ();
}
