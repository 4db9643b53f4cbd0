/* The reference kernels of the backward primitives, run on the host through their own launch code,
 * on the data that candidates are tried on. */
#include "cases.h"
#include "cpu/cpu.h"
#include "emulate.h"
#include "gpu/reference/reference.h"
#include "gpu/reference/trial-data.h"
#include "graphs.h"
#include "ir/attention.h"

#include <dlfcn.h>

/* A bound above this share of a result's typical size would let wrong kernels pass. */
#define LOOSEST 0.15

/* These two take the place of the back end's and the driver's. */

CUfunction
fb_plain_kernel (FbGpu *gpu, FbPlainFile file, FbDtype compute, const char *name, GError **error)
{
  static void *libraries[FB_N_PLAIN_FILES][2];
  void **library = &libraries[file][compute == FB_F64];
  g_autofree char *source = fb_plain_source (file, compute);
  g_autofree char *start = g_strconcat ("start_", name, NULL);

  if (!*library) {
    g_autofree char *all = g_strconcat ("#include \"tests/random/emulator.hh\"\n", source,
                                        file == FB_PLAIN_ATTENTION_BACKWARD_FILE
                                          ? "START (by_query) START (by_key) START (by_score)"
                                          : "START (product)",
                                        NULL);

    *library = fb_emulate_compile (all);
  }
  return dlsym (*library, start);
}

CUresult
cuLaunchKernel (CUfunction f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ, unsigned sharedMemBytes,
                CUstream hStream, void **kernelParams, void **extra)
{
  fb_emulate_plain (f, kernelParams[0], gridDimX, blockDimX);
  return CUDA_SUCCESS;
}

typedef struct {
  FbTensor *values, *bounds;
} Bounded;

static FbTensor *
poisoned (FbDtype dtype, const FbType *like)
{
  FbType type = *like;
  FbTensor *tensor;

  type.dtype = dtype;
  tensor = fb_tensor_new (&type, NULL);
  memset (tensor->data, FB_POISON, fb_type_span (&type));
  return tensor;
}

/* The input @inexact, if there is one, may be off by 1. */
static void
run_reference (const FbProgram *program, const FbPrim *prim, const FbValue *inexact,
               Bounded *results)
{
  FbGpu gpu = { .arch = 90, .multiprocessors = 2 };
  g_autofree FbPlainTensor *tensors = g_new0 (FbPlainTensor, program->values->len);
  g_autoptr (GPtrArray) inputs = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_tensor_free);

  FB_EACH (FbValue, input, program->inputs) {
    FbTensor *tensor = fb_fill_make (&input->prim->fill, &input->type, NULL);

    tensors[input->id] = fb_plain_tensor (&input->type, (CUdeviceptr)tensor->data);
    g_ptr_array_add (inputs, tensor);
    if (input == inexact) {
      FbType type = fb_type (FB_F32, input->type.rank, input->type.shape);

      tensor = fb_fill_make (&(FbFill){ FB_FILL_UNIFORM, 1, 1 }, &type, NULL);
      tensors[input->id].bound = (float *)tensor->data;
      g_ptr_array_add (inputs, tensor);
    }
  }
  for (guint i = 0; i < program->results->len; i++) {
    const FbValue *y = fb_program_result (program, i);

    results[i] = (Bounded){ poisoned (prim->compute, &y->type), poisoned (FB_F32, &y->type) };
    tensors[y->id] =
      fb_plain_tensor (&results[i].values->type, (CUdeviceptr)results[i].values->data);
    tensors[y->id].bound = (float *)results[i].bounds->data;
  }
  g_assert_true (
    fb_reference_launch (&(FbReferenceRun){ &gpu, program, NULL, tensors }, prim, NULL));
}

/* @found is within the bounds, but for its own rounding. */
static void
assert_within (const FbTensor *found, const Bounded *reference)
{
  gint64 count = fb_type_count (&found->type);
  g_autofree double *bounds = g_new (double, count);
  g_autofree char *miss = NULL;

  for (gint64 i = 0; i < count; i++)
    bounds[i] = fb_tensor_get (reference->bounds, i) + fb_dtype_tiny (found->type.dtype)
                + fb_dtype_epsilon (found->type.dtype) * fabs (fb_tensor_get (found, i)) / 2;
  miss = fb_test_excess (found, reference->values, bounds);
  g_assert_cmpstr (miss, ==, NULL);
}

/* cuDNN's form, where there is one, stands for an engine: it rounds where cuDNN is told to. */
static GPtrArray *
run_as_cudnn (const FbGroup *group, const FbPrim *prim)
{
  FbProgram *form = group->cudnn;

  /* Only cuDNN's own kernel sums a part of the heads, or takes -inf from -inf. */
  if (!form || prim->kind != FB_PRIM_ATTENTION_BACKWARD || prim->operands[FB_ATTENTION_LEN_Q]
      || fb_attention_shape (prim).group > 1)
    return NULL;
  for (guint i = 0; i < form->inputs->len; i++) {
    const FbValue *written = group->program->inputs->pdata[i], *input = form->inputs->pdata[i];
    g_autoptr (FbTensor) values = fb_fill_make (&written->prim->fill, &written->type, NULL);
    g_autoptr (FbTensor) seen = fb_tensor_view (values, &input->type, 0);
    FbType dense = fb_type (input->type.dtype, input->type.rank, input->type.shape);

    input->prim->fill =
      (FbFill){ FB_FILL_VALUES, .values = fb_tensor_convert (seen, &dense, NULL) };
  }
  return fb_cpu_run (form, FB_CPU_AS_TYPED, NULL, NULL);
}

static void
check_group (const FbGroup *group, const FbPrim *prim)
{
  const FbProgram *program = group->program;
  Bounded reference[FB_ATTENTION_DBIAS + 1] = { 0 };

  FB_EACH (FbValue, input, program->inputs)
    fb_trial_fill (program, input, &input->prim->fill);
  run_reference (program, prim, NULL, reference);

  g_autoptr (GPtrArray) exact = fb_cpu_run (program, FB_CPU_WIDE, NULL, NULL);
  g_autoptr (GPtrArray) rounded = run_as_cudnn (group, prim);
  for (guint i = 0; i < program->results->len; i++) {
    g_autofree char *miss = fb_test_disagreement (reference[i].values, exact->pdata[i],
                                                  prim->compute == FB_F64 ? 1e-12 : 1e-5);

    g_assert_cmpstr (miss, ==, NULL);
    assert_within (exact->pdata[i], &reference[i]);
    if (rounded)
      assert_within (rounded->pdata[i], &reference[i]);
    g_assert_cmpfloat (fb_test_magnitude (reference[i].bounds), <=,
                       LOOSEST * fb_test_magnitude (reference[i].values));
    fb_tensor_free (reference[i].values);
    fb_tensor_free (reference[i].bounds);
  }
}

static void
check_program (const FbProgram *program)
{
  g_autoptr (FbPlan) plan = fb_plan_new (program, NULL, NULL);
  int checked = 0;

  FB_EACH (FbGroup, group, plan->groups) {
    const GPtrArray *prims = group->program ? group->program->prims : NULL;
    const FbPrim *last = prims ? prims->pdata[prims->len - 1] : NULL;

    if (last && (last->kind == FB_PRIM_ATTENTION_BACKWARD || last->kind == FB_PRIM_CONV_WEIGHTS)) {
      check_group (group, last);
      checked++;
    }
  }
  g_assert_cmpint (checked, ==, 1);
}

static void
test_case (gconstpointer entry)
{
  g_autoptr (FbProgram) wide = fb_case_program (&(FbCase){ (JsonObject *)entry, FB_F64 });
  g_autoptr (FbProgram) narrow = fb_case_program (
    &(FbCase){ (JsonObject *)entry, FB_BF16, g_test_thorough () ? FB_CASE_ODD : FB_CASE_SMALL,
               FB_CASE_STRIDED });

  check_program (wide);
  check_program (narrow);
}

#define ATTENTION(q, kv, more_inputs, ports, attrs)                                                \
  INPUT ("q", "f16", q)                                                                            \
  INPUT ("k", "f16", kv)                                                                           \
  INPUT ("v", "f16", kv)                                                                           \
  INPUT ("o", "f16", q)                                                                            \
  INPUT ("do", "f16", q)                                                                           \
  NODE ("lse", "reduce", "'x':'o'", "'mode':'sum','axes':[3],'dtype':'f32'")                       \
  more_inputs NODE ("b", "sdpa_backward",                                                          \
                    "'q':'q','k':'k','v':'v','y':'o','dy':'do','stats':'lse'" ports, attrs)        \
    OUTPUT ("dq", "b:dq") OUTPUT ("dk", "b:dk") OUTPUT ("dv", "b:dv")

/* Each spans several tiles. */
/* clang-format off */
static const FbGraphCase larger[] = {
  { "wide-heads", ATTENTION ("1,1,19,136", "1,1,21,136", , "", "'causal':true") },
  { "band", ATTENTION ("1,1,40,8", "1,1,53,8", INPUT ("c", "f16", "40,53"), ",'bias':'c'",
    "'window':9,'window_right':3,'align':'bottom_right'") OUTPUT ("dc", "b:dbias") },
  { "dropout", ATTENTION ("1,1,20,8", "1,1,20,8", INPUT ("c", "f16", "20,1"), ",'bias':'c'",
    "'dropout':0.25") OUTPUT ("dc", "b:dbias") },
  { "ragged", ATTENTION ("1,2,45,8", "1,1,50,8", INPUT ("oq", "i32", "4") INPUT ("ok", "i32", "4")
    INPUT ("c", "f16", "50"), ",'offsets_q':'oq','offsets_kv':'ok','bias':'c'", "'causal':true")
    OUTPUT ("dc", "b:dbias") },
  { "shared-pages", ATTENTION ("2,1,18,8", "3,1,20,8", INPUT ("t", "i32", "2,2") INPUT ("n", "i32", "2"),
    ",'page_table':'t','seq_len_kv':'n'", "'softcap':2") },
  { "filters", INPUT ("x", "bf16", "2,16,7,6") INPUT ("dy", "bf16", "2,140,4,6") NODE ("dw",
    "conv_backward_weights", "'x':'x','dy':'dy'", "'filter':3,'padding':1,'stride':[2,1],'groups':2") },
  { NULL },
};
/* clang-format on */

static void
test_larger (gconstpointer data)
{
  g_autoptr (FbProgram) program = fb_test_program (((const FbGraphCase *)data)->nodes);

  check_program (program);
}

/* Each of the 12 terms is 2 · 3, and is off by the other factor if one of them is off by 1. */
static void
test_inexact_operands (void)
{
  g_autoptr (FbProgram) program =
    fb_test_program (INPUT_WITH ("x", "f32", "1,2,3,4", "'fill':{'kind':'constant','value':2}")
                       INPUT_WITH ("dy", "f32", "1,5,3,4", "'fill':{'kind':'constant','value':3}")
                         NODE ("dw", "conv_backward_weights", "'x':'x','dy':'dy'", "'filter':1"));
  const FbPrim *prim = fb_program_result (program, 0)->prim;

  for (int slot = 0; slot < 2; slot++) {
    Bounded dw = { 0 };

    run_reference (program, prim, prim->operands[slot], &dw);
    g_assert_cmpfloat_with_epsilon (fb_tensor_get (dw.bounds, 0), 12 * (slot == 0 ? 3 : 2), 0.5);
    fb_tensor_free (dw.values);
    fb_tensor_free (dw.bounds);
  }
}

int
main (int argc, char **argv)
{
  fb_test_init (&argc, &argv);

  g_autoptr (JsonObject) table = fb_cases_load ();
  FB_JSON_EACH_OBJECT (entry, fb_json_get_array (table, "cases")) {
    g_autofree char *name = fb_case_test_name (entry);
    g_autofree char *path = g_strconcat ("/reference/cases/", name, NULL);

    if (fb_case_has_op (entry, "sdpa_backward") || fb_case_has_op (entry, "conv_backward_weights"))
      g_test_add_data_func (path, entry, test_case);
  }
  fb_test_add_cases ("/reference/larger", larger, test_larger);
  g_test_add_func ("/reference/inexact-operands", test_inexact_operands);
  return g_test_run ();
}
