/* Gates, prologues and layouts, in groups that are built by hand. */

#include "checks.h"
#include "cpu/cpu.h"
#include "gpu/products/kernel.h"
#include "programs.h"
#include "support.h"
#include "worker/devices/libraries.h"

typedef struct {
  const char *name;
  const char *offered; /* how the id of a candidate that copies no weight starts, on sm_90 */
  const char *words;
  gboolean is_portable; /* also compiled for the other architectures */
} Case;

/* clang-format off */
static const Case cases[] = {
  { "gate", "wgmma", "m=700 n=1096 k=200 gate", TRUE },
  { "gate-across", "wgmma", "m=2100 n=1096 k=136 b=n gate dtype=f16 residual" },
  { "gate-few-rows", "swapab", "m=13 n=200 k=2600 gate", TRUE },
  { "gate-odd", "stream", "m=13 n=77 k=333 gate" },
  { "gate-unlike", NULL, "m=40 n=72 k=136 b=n gate apart" },
  { "gate-gather", "wgmma", "m=1500 n=264 k=136 experts=5 mode=gather gate" },
  { "gate-gather-few-rows", "swapab", "m=37 n=136 k=1096 experts=5 mode=gather b=n gate" },
  { "scatter-few-rows", "swapab", "m=9 n=136 k=520 experts=12 mode=scatter bias" },
  { "i8", "swapab", "m=16 n=200 k=1200 narrow=i8 scale=column", TRUE },
  { "i8-across", "swapab", "m=3 n=208 k=1200 b=n narrow=i8 zero=column scale=column" },
  { "i8-f16", "swapab", "m=24 n=72 k=400 dtype=f16 narrow=i8 zero=tensor scale=k" },
  { "i8-f32-scales", "swapab", "m=16 n=80 k=400 b=n narrow=i8 scale=column scale_dtype=f32 global" },
  { "u8", "swapab", "m=40 n=72 k=400 narrow=u8 zero=k scale=tensor" },
  { "u8-f16-gate", "swapab", "m=8 n=144 k=400 b=n dtype=f16 out=f32 narrow=u8 zero=column scale=column gate" },
  { "u8-real-zero", "swapab", "m=8 n=72 k=400 narrow=u8 zero=column zero_dtype=f32" },
  { "e4m3", "swapab", "m=16 n=72 k=400 narrow=f8e4m3 scale=tensor scale_dtype=f32", TRUE },
  { "e4m3-f16", "swapab", "m=16 n=80 k=400 b=n dtype=f16 narrow=f8e4m3 scale=column" },
  { "e5m2", "swapab", "m=16 n=80 k=400 b=n narrow=f8e5m2" },
  { "i8-many-rows", "swapab", "m=500 n=264 k=400 narrow=i8 scale=column bias" },
  { "i8-experts", "swapab", "m=50 n=72 k=400 experts=4 mode=gather narrow=i8 scale=column gate" },
  { "i8-batches", "swapab", "batch=3 m=5 n=72 k=400 narrow=i8 scale=column" },
  { "i8-a", "swapab", "m=200 n=8 k=400 narrow=i8 of_a scale=column bias" },
  { "i8-odd", "stream", "m=16 n=77 k=333 narrow=i8 scale=column" },
  { "no-scaling", NULL, "m=16 n=72 k=400 narrow=i8 scale=column squared" },
  { "fp8-across", "swapab", "m=16 n=208 k=416 b=n dtype=f8e4m3 out=bf16 amax" },
  { "tf32-across", "swapab", "m=30 n=100 k=300 b=n dtype=f32" },
  { "deep", "swapab", "m=64 n=72 k=70000 a=m b=n bias gelu amax", TRUE },
  { "deep-few-splits", "swapab", "m=200 n=136 k=6000 residual" },
  { "few-columns", "swapab", "batch=3 shared m=7000 n=8 k=520 residual" },
  { "transposed", "wgmma", "m=1200 n=904 k=136 y=m bias" },
  { "strided-rows", "swapab", "m=20 n=72 k=136 pitch=100" },
  { "small-batches", "swapab", "batch=300 m=24 n=40 k=32 b=n" },
  { "small-odd", "mma", "batch=300 m=49 n=49 k=33 a=m b=n bias residual", TRUE },
  { "small-odd-tf32", "mma", "batch=30 m=97 n=70 k=45 a=m b=n dtype=f32" },
  { "small-odd-gate", "mma", "batch=30 m=20 n=50 k=45 b=n dtype=f32 gate" },
  { "two-results", "wgmma", "m=700 n=904 k=72 sums bias gelu" },
  { "runs-of-two", "wgmma", "m=1100 n=902 k=72 bias residual" },
  { "taps", "wgmma", "conv=3 batch=9 side=29 width=31 k=56 n=136 bias residual" },
  { "taps-strided", "wgmma", "conv=3 stride=2 batch=9 side=30 width=33 k=64 n=72 dtype=f32" },
  { "taps-deep", "swapab", "conv=3 batch=1 side=8 k=1088 n=72 bias", TRUE },
  { "taps-to-nchw", "wgmma", "conv=3 batch=40 side=14 k=64 n=136 y=nchw bias residual" },
  { "pointwise", "wgmma", "conv=1 batch=9 side=30 k=72 n=136 bias residual" },
  { "pointwise-from-nchw", "wgmma", "conv=1 batch=9 side=28 k=72 n=136 x=nchw bias residual" },
  { "pointwise-nchw", "wgmma", "conv=1 batch=40 side=28 k=72 n=136 x=nchw y=nchw bias residual" },
  { "pointwise-odd-nchw", NULL, "conv=1 batch=9 side=7 k=72 n=136 x=nchw y=nchw w=nchw bias" },
  { "up", "wgmma", "conv=4 stride=2 up batch=7 side=20 width=19 k=128 n=72 bias residual" },
  { "up-unequal", "wgmma", "conv=3 stride=2 up batch=20 side=20 width=19 k=72 n=64 bias" },
  { "up-nchw", NULL, "conv=2 stride=2 up batch=3 side=20 k=64 n=24 x=nchw w=nchw y=nchw" },
};
/* clang-format on */

static void
test_proposed (gconstpointer data)
{
  static const int architectures[] = { 90, 80, 100, 120 };
  const Case *row = data;
  g_autoptr (FbProgram) program = fb_product_program (row->words);
  g_autoptr (GError) error = NULL;

  if (!fb_libraries_load (FALSE, &error)) {
    fb_test_skip_without_gpu (error->message);
    return;
  }
  for (guint i = 0; i < (row->is_portable ? G_N_ELEMENTS (architectures) : 1); i++) {
    FbGpu gpu = fb_imagine_gpu (architectures[i]);
    g_autoptr (GPtrArray) candidates = fb_list_products (&gpu, program);
    FbCandidate *candidate = row->offered ? fb_find_candidate (candidates, row->offered) : NULL;
    gboolean has_quick = FALSE;

    FB_EACH (FbCandidate, each, candidates)
      has_quick |= !each->is_slow_to_build;
    /* cuDNN gives the first time of a transposed convolution. */
    g_assert_cmpint (has_quick, ==, !strstr (row->words, " up "));
    if (gpu.arch == 90 && row->offered) {
      g_assert_nonnull (candidate);
      g_assert_false (((FbProductKernel *)candidate)->problem.b[0].repacked);
    }
    fb_assert_compiles (candidate ? candidate : candidates->pdata[0], gpu.arch);
  }
}

/* Arithmetic in 16 bits must give what the graph's, in f32, gives. */
static void
test_prologues (void)
{
  static const struct {
    const char *words;
    gboolean is_in_loads, is_packed;
  } prologues[] = {
    { "narrow=i8", TRUE, TRUE },
    { "narrow=u8 zero=column scale=k", TRUE, TRUE },
    { "narrow=f8e4m3 scale=column dtype=f16", TRUE, TRUE },
    { "narrow=f8e4m3 scale=column", TRUE, FALSE },
    { "narrow=i8 scale=column scale_dtype=f32", TRUE, FALSE },
    { "narrow=i8 scale=column scale_dtype=f16", TRUE, FALSE },
    { "narrow=i8 scale=column global", TRUE, FALSE },
    { "narrow=u8 zero=column zero_dtype=i8", TRUE, FALSE },
    { "narrow=u8 zero=column zero_dtype=bf16", TRUE, FALSE },
    { "narrow=i8 squared", FALSE, FALSE },
    { "narrow=i32", FALSE, FALSE },
    { "narrow=i8 dtype=f32", FALSE, FALSE },
  };
  FbGpu gpu = fb_imagine_gpu (90);

  for (guint i = 0; i < G_N_ELEMENTS (prologues); i++) {
    g_autofree char *words = g_strconcat ("m=8 n=64 k=128 ", prologues[i].words, NULL);
    g_autoptr (FbProgram) program = fb_product_program (words);
    FbProblem problem;

    g_test_message ("%s", words);
    g_assert_true (fb_problem_init (&problem, &gpu, program));
    g_assert_cmpint (problem.b[0].prologue.narrow != NULL, ==, prologues[i].is_in_loads);
    g_assert_cmpint (problem.b[0].prologue.is_packed, ==, prologues[i].is_packed);
  }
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
  fb_check_products (gpu, program, program->inputs, expected, "swapab");
}

void
fb_add_program_tests (void)
{
  g_test_add_func ("/products/proposed/prologues", test_prologues);
  for (const Case *row = cases; row < cases + G_N_ELEMENTS (cases); row++) {
    g_autofree char *proposed = g_strconcat ("/products/proposed/", row->name, NULL);
    g_autofree char *runs = g_strconcat ("/products/runs/", row->name, NULL);

    g_test_add_data_func (proposed, row, test_proposed);
    g_test_add_data_func (runs, row, test_runs);
  }
}
