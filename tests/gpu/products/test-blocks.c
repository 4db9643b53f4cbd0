/* Products that read 4 bits and block scales in their loads. On the host, the kernel runs with
 * host/ in place of its PTX. */

#include "checks.h"
#include "cpu/compare.h"
#include "cpu/cpu.h"
#include "gpu/products/block-scales.h"
#include "gpu/products/tiling.h"
#include "gpu/reference/trial-data.h"
#include "nodes.h"
#include "plan/group.h"
#include "programs.h"
#include "support.h"
#include "worker/devices/libraries.h"

#include <dlfcn.h>

typedef struct {
  const char *name, *words;
  gboolean is_aligned; /* and has blocks, so that swap-ab.cu reads it too */
} Case;

/* The first has no blocks. The results have odd pitches, since the host lacks the wide stores. */
/* clang-format off */
static const Case cases[] = {
  { "i8-columns", "m=13 n=21 k=333 narrow=i8 scale=column" },
  { "i4", "m=16 n=71 k=640 narrow=i4 block=128 scale=block scale_dtype=f32 bias", TRUE },
  { "i4-scaled-sums", "m=7 n=201 k=1152 narrow=i4 block=128 scale=block scale_dtype=f32 blocks=k unrounded", TRUE },
  { "u4-scaled-sums-gate", "m=20 n=72 pitch=73 k=768 dtype=f16 narrow=u4 block=256 zero=block scale=block gate unrounded", TRUE },
  { "u4-scaled-sums-experts", "m=40 n=72 pitch=73 k=384 experts=4 mode=gather narrow=u4 block=128 zero=block scale=block unrounded", TRUE },
  { "mxfp4-f16", "m=32 n=71 k=544 dtype=f16 narrow=f4e2m1 block=32 scale=block scale_dtype=f8e8m0", TRUE },
  { "i4-columns-aligned", "m=9 n=71 k=544 narrow=i4 scale=column", TRUE },
  { "i4-columns", "m=3 n=21 k=74 narrow=i4 scale=column" },
  { "u4-gate", "m=20 n=36 pitch=37 k=416 dtype=f16 narrow=u4 block=64 zero=block scale=block gate", TRUE },
  { "i4-tall", "m=100 n=137 k=1312 narrow=i4 block=32 scale=block gelu", TRUE },
  { "u4-real-zero", "m=5 n=21 k=256 narrow=u4 block=128 zero=block zero_dtype=f16 scale=block scale_dtype=f16", TRUE },
  { "mxfp4-experts", "m=37 n=35 k=288 experts=3 mode=gather narrow=f4e2m1 block=32 scale=block scale_dtype=f8e8m0", TRUE },
  { "nvfp4", "m=40 n=21 k=288 dtype=f16 narrow=f4e2m1 block=16 scale=block scale_dtype=f8e4m3 global", TRUE },
  { "fp8-block", "batch=2 m=7 n=21 k=304 narrow=f8e4m3 block=128 scale=block scale_dtype=f32", TRUE },
  { "i8-odd-blocks", "m=7 n=21 k=100 narrow=i8 block=7 scale=block" },
};
/* clang-format on */

/* One multiprocessor is filled by the widest tiles too. */
static GPtrArray *
list_streams (FbGpu *gpu, const FbProgram *program)
{
  GPtrArray *candidates = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_candidate_free);
  FbProblem problem;

  gpu->multiprocessors = 1;
  g_assert_true (fb_problem_init (&problem, gpu, program));
  fb_propose_stream (gpu, &problem, candidates);
  g_assert_cmpuint (candidates->len, >, 0);
  return candidates;
}

static void *
compile_for_host (const FbProductKernel *kernel, const char *name)
{
  g_autofree char *text =
    g_strconcat ("#include \"cuda.hh\"\n", kernel->source->str, "#include \"launch.hh\"\n", NULL);
  g_autofree char *source = fb_test_write ("kernel.cc", text, -1), *library = fb_test_path (name);
  g_autofree char *host = fb_test_source ("tests/gpu/products/host"),
                  *core = fb_test_source ("core");
  g_autoptr (FbTestRun) run =
    fb_test_spawn ((const char *[]){ "g++", "-std=c++17", "-w", "-shared", "-fPIC",
                                     "-fsanitize=alignment", "-fsanitize-undefined-trap-on-error",
                                     "-I", host, "-I", core, source, "-o", library, NULL },
                   NULL);

  g_assert_cmpstr (run->err, ==, "");
  return dlopen (library, RTLD_NOW);
}

static FbTensor *
emulate (const FbProductKernel *kernel, const char *name)
{
  const FbProblem *problem = &kernel->problem;
  const FbProgram *program = problem->program;
  g_autoptr (GPtrArray) inputs = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_tensor_free);
  FbTensor *result = fb_tensor_new (&problem->result, NULL);
  void *args[12], *operands[7] = { NULL }, *library = compile_for_host (kernel, name);

  FB_EACH (FbValue, input, program->inputs) {
    FbTensor *tensor = fb_fill_make (&input->prim->fill, &input->type, NULL);

    args[inputs->len] = tensor->data;
    g_ptr_array_add (inputs, tensor);
  }
  args[inputs->len] = result->data;
  operands[0] = args[fb_input_slot (program, problem->a.input)];
  for (int i = 0; i < problem->products; i++) {
    g_assert_false (problem->b[i].repacked);
    operands[1 + i] = args[fb_input_slot (program, problem->b[i].input)];
  }
  for (int slot = 2; slot < problem->prim->n_operands; slot++)
    if (problem->prim->operands[slot])
      operands[slot + 1] = args[fb_input_slot (program, problem->prim->operands[slot])];
  ((void (*) (int, void *, void *))dlsym (library, "launch")) ((int)kernel->blocks, operands, args);
  dlclose (library);
  return result;
}

static void
test_emulated (gconstpointer data)
{
  const Case *row = data;
  g_autofree char *words = g_strconcat (row->words, " out=f32", NULL),
                  *name = g_strconcat (row->name, ".so", NULL);
  g_autoptr (FbProgram) program = fb_product_program (words);
  g_autoptr (GPtrArray) expected = fb_cpu_run (program, FB_CPU_WIDE, NULL, NULL);
  FbGpu gpu = fb_imagine_gpu (80);
  g_autoptr (GPtrArray) candidates = list_streams (&gpu, program);
  g_autoptr (FbTensor) found = emulate (candidates->pdata[(row - cases) % candidates->len], name);

  /* The kernel rounds the scaled weights even where the CPU does not. */
  g_assert_cmpfloat (fb_compare (found, expected->pdata[0], 1).rel_l2, <,
                     strstr (words, "unrounded") ? 3e-3 : 3e-5);
}

/* The likeliest tiling must not unpack the weights first. */
static void
assert_tiles_blocks (FbGpu *gpu, const FbProgram *program, const char *kernel)
{
  g_autoptr (GPtrArray) candidates =
    g_ptr_array_new_with_free_func ((GDestroyNotify)fb_candidate_free);
  FbProblem problem;

  gpu->multiprocessors = 132;
  g_assert_true (fb_problem_init (&problem, gpu, program));
  fb_propose_tilings (gpu, &problem, candidates);

  FbCandidate *first = candidates->pdata[0];
  g_assert_true (g_str_has_prefix (first->id, kernel) && g_str_has_suffix (first->id, "-blocks"));
  g_assert_false (((FbProductKernel *)first)->problem.b[0].repacked);
  fb_assert_compiles (first, gpu->arch);
}

static void
test_compiles (gconstpointer data)
{
  const Case *row = data;
  g_autoptr (FbProgram) program = fb_product_program (row->words);
  g_autoptr (GError) error = NULL;
  FbGpu gpu = fb_imagine_gpu ((int[]){ 80, 90, 100, 120 }[(row - cases) % 4]);

  if (!fb_libraries_load (FALSE, &error)) {
    fb_test_skip_without_gpu (error->message);
    return;
  }

  g_autoptr (GPtrArray) candidates = list_streams (&gpu, program);
  fb_assert_compiles (candidates->pdata[candidates->len - 1], gpu.arch);
  if (row->is_aligned)
    assert_tiles_blocks (&gpu, program, "swapab");
  /* Hopper has more ways to read them. */
  if (row->is_aligned && gpu.arch != 90)
    assert_tiles_blocks ((FbGpu[]){ fb_imagine_gpu (90) }, program, "swapab");
}

static void
test_runs (gconstpointer data)
{
  const Case *row = data;
  g_autoptr (FbGpu) gpu = fb_test_open_gpu ();

  if (!gpu)
    return;

  g_autoptr (FbProgram) program = fb_product_program (row->words);
  g_autoptr (GPtrArray) expected = fb_cpu_run (program, FB_CPU_WIDE, NULL, NULL);
  fb_check_products (gpu, program, program->inputs, expected, "stream");
}

#define ROWS(rows, blocks)                                                                         \
  INPUT ("a", "f8e4m3", rows)                                                                      \
  INPUT ("as", "f32", blocks) NODE ("x", "dequantize", "'x':'a','scale':'as'", "'block':[128]")
#define SQUARES(id, shape, blocks)                                                                 \
  INPUT (id "q", "f8e4m3", shape)                                                                  \
  INPUT (id "s", "f32", blocks)                                                                    \
  NODE (id "d", "dequantize", "'x':'" id "q','scale':'" id "s'", "'block':[128,128]")              \
  UNARY (id, "transpose", id "d")
#define LIST(id, count, fill)                                                                      \
  NODE (id, "input", "", "'dtype':'i32','shape':[" count "],'fill':{" fill "}")
#define EXPERTS(id, weight)                                                                        \
  NODE (id, "moe_grouped_matmul",                                                                  \
        "'token':'x','weight':'" weight "','first_token_offset':'o','token_index':'i'",            \
        "'mode':'gather'")

/* DeepSeek's scheme. In the first, a folds its batch into the rows. */
/* clang-format off */
static const Case fp8_cases[] = {
  { "fp8-folded", ROWS ("2,66,640", "2,66,5") SQUARES ("w", "272,640", "3,5") BINARY ("y", "matmul", "x", "w") },
  { "fp8-tall", ROWS ("1100,208", "1100,2") SQUARES ("w", "4000,208", "32,2") BINARY ("y", "matmul", "x", "w") },
  { "fp8-experts-gate",
    ROWS ("90,384", "90,3") SQUARES ("w", "4,200,384", "4,2,3") SQUARES ("v", "4,200,384", "4,2,3")
    LIST ("o", "4", "'kind':'values','values':[0,0,321,322]") LIST ("i", "600", "'kind':'uniform','high':90")
    EXPERTS ("p", "w") EXPERTS ("q", "v") UNARY ("g", "silu", "p") BINARY ("y", "mul", "g", "q") },
};
/* clang-format on */

/* The one group of @row, with fills. */
static FbProgram *
make_fp8_blocks (const Case *row)
{
  g_autoptr (FbProgram) program = fb_test_program (row->words);
  g_autoptr (FbPlan) plan = fb_plan_new_full (program, FB_GROUPING_WIDEST, NULL, NULL);
  const FbGroup *found = NULL;

  FB_EACH (FbGroup, group, plan->groups)
    if (group->program) {
      g_assert_null (found);
      found = group;
    }
  g_assert_nonnull (found);
  for (guint i = 0; i < found->inputs->len; i++) {
    FbValue *input = found->program->inputs->pdata[i];

    if (fb_dtype_is_float (input->type.dtype))
      input->prim->fill = (FbFill){ FB_FILL_UNIFORM, -1, 1, { 1, input->id } };
    else
      fb_trial_fill (found->program, input, &input->prim->fill);
  }
  return fb_program_ref (found->program);
}

static void
test_fp8_blocks_compile (gconstpointer row)
{
  g_autoptr (FbProgram) program = make_fp8_blocks (row);
  g_autoptr (GError) error = NULL;
  FbGpu gpu = fb_imagine_gpu (90);

  if (fb_libraries_load (FALSE, &error))
    assert_tiles_blocks (&gpu, program, "wgmma");
  else
    fb_test_skip_without_gpu (error->message);
}

static void
test_fp8_blocks_proposed (void)
{
  g_autoptr (FbProgram) program = make_fp8_blocks (fp8_cases);
  FbGpu gpu = fb_imagine_gpu (90);
  g_autoptr (GPtrArray) candidates = fb_list_products (&gpu, program);
  FbBlockScales scales[2];
  FbProblem problem;

  g_assert_true (g_str_has_prefix (((FbCandidate *)candidates->pdata[0])->id, "cublaslt"));
  g_assert_true (fb_problem_init (&problem, &gpu, program));
  g_assert_true (fb_problem_take_block_scales (&problem, scales));
  g_assert_true (fb_type_equal (&scales[0].given, &(FbType){ FB_F32, 2, { 132, 5 }, { 5, 1 } }));
  g_assert_true (fb_type_equal (&scales[0].wanted, &(FbType){ FB_F32, 2, { 132, 5 }, { 1, 132 } }));
  g_assert_true (fb_type_equal (&scales[1].given, &(FbType){ FB_F32, 2, { 3, 5 }, { 5, 1 } }));
  g_assert_true (fb_type_equal (&scales[1].wanted, &(FbType){ FB_F32, 2, { 3, 5 }, { 8, 1 } }));
}

static void
test_fp8_blocks_run (gconstpointer row)
{
  g_autoptr (FbGpu) gpu = fb_test_open_gpu ();
  g_autoptr (FbProgram) program = make_fp8_blocks (row);

  if (!gpu)
    return;

  g_autoptr (GPtrArray) expected = fb_cpu_run (program, FB_CPU_WIDE, NULL, NULL);
  fb_check_products (gpu, program, program->inputs, expected,
                     row == fp8_cases && gpu->arch == 90 ? "cublaslt" : "mma");
}

void
fb_add_block_tests (void)
{
  g_test_add_func ("/products/proposed/blocks-cublas", test_fp8_blocks_proposed);
  for (const Case *row = fp8_cases; row < fp8_cases + G_N_ELEMENTS (fp8_cases); row++) {
    g_autofree char *compiles = g_strconcat ("/products/proposed/blocks-compile-", row->name, NULL);
    g_autofree char *runs = g_strconcat ("/products/runs/blocks-", row->name, NULL);

    g_test_add_data_func (compiles, row, test_fp8_blocks_compile);
    g_test_add_data_func (runs, row, test_fp8_blocks_run);
  }
  for (const Case *row = cases; row < cases + G_N_ELEMENTS (cases); row++) {
    g_autofree char *emulated =
      g_strconcat ("/products/proposed/blocks-emulated-", row->name, NULL);
    g_autofree char *compiles = g_strconcat ("/products/proposed/blocks-compile-", row->name, NULL);
    g_autofree char *runs = g_strconcat ("/products/runs/blocks-", row->name, NULL);

    g_test_add_data_func (emulated, row, test_emulated);
    g_test_add_data_func (compiles, row, test_compiles);
    g_test_add_data_func (runs, row, test_runs);
  }
}
