#include "emulate.h"

#include "agree.h"
#include "cpu/compare.h"
#include "cpu/cpu.h"
#include "gpu/generate/generate.h"
#include "support.h"

#include <dlfcn.h>
#include <ucontext.h>

#define STACK_BYTES (256 << 10)
#define MAX_THREADS 1024

typedef void (*Kernel) (const void *args, void *partials, int phase);

/* The kernels and the launch code find these by their names. */
struct {
  unsigned x, y;
} __attribute__ ((aligned (8))) threadIdx, blockIdx;

static struct {
  Kernel kernel;
  void **arguments;
  ucontext_t scheduler, threads[MAX_THREADS];
  int n_running;
} block;

void
fb_emulated_barrier (void)
{
  swapcontext (&block.threads[threadIdx.x], &block.scheduler);
}

static void
run_thread (void)
{
  block.kernel (block.arguments[0], *(void **)block.arguments[1], *(int *)block.arguments[2]);
  block.n_running--;
}

static void
start_thread (ucontext_t *thread, char *stack)
{
  getcontext (thread);
  thread->uc_stack = (stack_t){ .ss_sp = stack, .ss_size = STACK_BYTES };
  thread->uc_link = &block.scheduler;
  makecontext (thread, run_thread, 0);
}

static void
run_block (unsigned n_threads, char *stacks)
{
  for (unsigned i = 0; i < n_threads; i++)
    start_thread (&block.threads[i], stacks + (gsize)i * STACK_BYTES);
  for (block.n_running = (int)n_threads; block.n_running;) {
    /* All threads reach the same barriers, or else a GPU would hang. */
    g_assert_cmpint (block.n_running, ==, n_threads);
    for (threadIdx.x = 0; threadIdx.x < n_threads; threadIdx.x++)
      swapcontext (&block.scheduler, &block.threads[threadIdx.x]);
  }
}

CUresult
cuDriverGetVersion (int *driverVersion)
{
  *driverVersion = 0;
  return CUDA_SUCCESS;
}

CUresult
cuLaunchKernelEx (const CUlaunchConfig *config, CUfunction f, void **kernelParams, void **extra)
{
  g_autofree char *stacks = g_malloc_n (config->blockDimX, STACK_BYTES);

  g_assert_cmpuint (config->blockDimX, <=, MAX_THREADS);
  block.arguments = kernelParams;
  for (blockIdx.y = 0; blockIdx.y < config->gridDimY; blockIdx.y++)
    for (blockIdx.x = 0; blockIdx.x < config->gridDimX; blockIdx.x++)
      run_block (config->blockDimX, stacks);
  block.arguments = NULL;
  return CUDA_SUCCESS;
}

void
fb_emulate_plain (void *kernel, const void *args, unsigned blocks, unsigned threads)
{
  block.kernel = (Kernel)kernel;
  cuLaunchKernelEx (&(CUlaunchConfig){ .gridDimX = blocks, .gridDimY = 1, .blockDimX = threads },
                    NULL, (void *[]){ (void *)args, &(void *){ NULL }, &(int){ 0 } }, NULL);
}

void *
fb_emulate_compile (const char *source)
{
  static int n_libraries;
  g_autofree char *name = g_strdup_printf ("kernels%d.so", n_libraries++),
                  *library = fb_test_path (name), *core = fb_test_source ("core"),
                  *root = fb_test_source (".");

  g_autofree char *path = fb_test_write ("kernels.cc", source, -1);
  g_autoptr (FbTestRun) run =
    fb_test_spawn ((const char *[]){ "g++", "-std=c++17", "-w", "-shared", "-fPIC",
                                     "-fsanitize=alignment", "-fsanitize-undefined-trap-on-error",
                                     "-I", core, "-I", root, path, "-o", library, NULL },
                   NULL);
  g_assert_cmpstr (run->err, ==, "");
  return dlopen (library, RTLD_NOW);
}

/* A library with the function startN for candidate N. */
static void *
compile (const GPtrArray *candidates)
{
  g_autoptr (GString) all = g_string_new ("#include \"tests/random/emulator.hh\"\n");

  for (guint i = 0; i < candidates->len; i++) {
    FbCandidate *candidate = candidates->pdata[i];
    g_autofree char *source = candidate->klass->source (candidate);

    g_string_append_printf (all,
                            "#undef fused\n#define fused fused%u\nnamespace n%u {\n%s"
                            "extern \"C\" void start%u (const FbArgs *args, void *partials, int "
                            "phase) { fused (*args, partials, phase); }\n}\n",
                            i, i, source, i);
  }
  return fb_emulate_compile (all->str);
}

/* Rubbish, at an address that is aligned to @alignment and to no more. */
static FbTensor *
allocate (const FbType *type, int alignment)
{
  FbType bytes = FB_TYPE (FB_U8, fb_type_span (type) + 64);
  g_autoptr (FbTensor) memory = fb_tensor_new (&bytes, NULL);

  memset (memory->data, 0x7b, bytes.shape[0]);
  return fb_tensor_wrap (type, memory->data + 16 + alignment % 16, memory->owner);
}

static GPtrArray *
launch (FbCandidate *candidate, const CUdeviceptr *inputs)
{
  const FbProgram *program = candidate->program;
  GPtrArray *results = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_tensor_free);
  g_autofree CUdeviceptr *addresses = g_new (CUdeviceptr, program->results->len);
  g_autofree void *workspace = g_malloc (candidate->workspace);

  FB_EACH (FbResult, result, program->results) {
    FbTensor *tensor = allocate (&result->value->type, 16);

    addresses[results->len] = (CUdeviceptr)tensor->data;
    g_ptr_array_add (results, tensor);
  }
  g_assert_true (candidate->klass->launch (
    candidate, &(FbLaunch){ inputs, addresses, (CUdeviceptr)workspace }, NULL));
  return results;
}

/* Whether the CPU's own roundings move a result by much, as where a sum cancels to 0. */
static gboolean
is_mostly_noise (const FbProgram *program, guint result, double tolerance)
{
  g_autoptr (GPtrArray) typed = fb_cpu_run (program, FB_CPU_AS_TYPED, NULL, NULL);
  g_autoptr (GPtrArray) wide = fb_cpu_run (program, FB_CPU_WIDE, NULL, NULL);

  return !fb_compare (typed->pdata[result], wide->pdata[result], tolerance).ok;
}

static gboolean
agree (const FbCandidate *candidate, const GPtrArray *found, const GPtrArray *first, GError **error)
{
  for (guint i = 0; i < found->len; i++) {
    double tolerance =
      fb_tolerance (candidate->program, fb_program_result (candidate->program, i), FALSE);

    if (!fb_compare (found->pdata[i], first->pdata[i], tolerance).ok
        && !is_mostly_noise (candidate->program, i, tolerance))
      return fb_fail (error, FB_ERROR_INVALID, "%s differs from the first kernel", candidate->id);
  }
  return TRUE;
}

GPtrArray *
fb_emulate (const FbProgram *program, GError **error)
{
  /* Small, so that small tensors get the schedules of large ones, and without clusters. */
  FbGpu gpu = { .arch = 80, .multiprocessors = 2 };
  g_autoptr (GPtrArray) candidates =
    g_ptr_array_new_with_free_func ((GDestroyNotify)fb_candidate_free);
  g_autoptr (GPtrArray) inputs = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_tensor_free);
  g_autofree CUdeviceptr *addresses = g_new (CUdeviceptr, program->inputs->len + 1);
  g_autoptr (GPtrArray) first = NULL;
  gboolean ok = TRUE;
  void *library;

  fb_propose_generated (&gpu, program, candidates);
  if (!candidates->len)
    return fb_cpu_run (program, FB_CPU_AS_TYPED, NULL, error);
  FB_EACH (FbValue, input, program->inputs) {
    g_autoptr (FbTensor) values = fb_fill_make (&input->prim->fill, &input->type, NULL);
    FbTensor *tensor = allocate (&input->type, input->prim->alignment);

    fb_tensor_assign (tensor, values);
    addresses[inputs->len] = (CUdeviceptr)tensor->data;
    g_ptr_array_add (inputs, tensor);
  }

  library = compile (candidates);
  g_assert_nonnull (library);
  for (guint i = 0; ok && i < candidates->len; i++) {
    g_autofree char *name = g_strdup_printf ("start%u", i);
    g_autoptr (GPtrArray) found = NULL;

    block.kernel = (Kernel)dlsym (library, name);
    found = launch (candidates->pdata[i], addresses);
    ok = !first || agree (candidates->pdata[i], found, first, error);
    first = first ? first : g_steal_pointer (&found);
  }
  dlclose (library);
  return ok ? g_steal_pointer (&first) : NULL;
}
