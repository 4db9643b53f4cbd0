/* NVRTC needs no GPU, so every kernel is compiled here for each architecture that we serve. */
#include "gpu/reference/plain.h"
#include "gpu/runtime/compiler.h"
#include "gpu/tune/providers.h"
#include "graphs.h"

static const int architectures[] = { 90, 75, 80, 100, 120 };
enum { N_ARCHITECTURES = G_N_ELEMENTS (architectures) };

static void
assert_compiles (const char *source, int arch)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (GBytes) cubin = NULL;
  g_autofree char *compiler = fb_compiler_identity ();

  if (arch >= 100 && strverscmp (compiler, "NVRTC 12.8") < 0)
    return; /* it does not know Blackwell */
  cubin = fb_compile (source, arch, &error);
  if (error)
    g_printerr ("%s\n", source);
  g_assert_no_error (error);
  g_assert_cmpmem (g_bytes_get_data (cubin, NULL), 4, "\177ELF", 4);
}

static void
test_plain (gconstpointer data)
{
  FbPlainFile file = GPOINTER_TO_INT (data);
  g_autofree char *f32 = fb_plain_source (file, FB_F32), *f64 = fb_plain_source (file, FB_F64),
                  *i64 = fb_plain_source (file, FB_I64);

  if (!fb_test_gpu (FALSE))
    return;
  for (int i = 0; i < N_ARCHITECTURES; i++)
    if (fb_plain_exists (file, FB_F32, architectures[i]))
      assert_compiles (f32, architectures[i]);
  if (fb_plain_exists (file, FB_F64, 90))
    assert_compiles (f64, 90);
  if (fb_plain_exists (file, FB_I64, 75))
    assert_compiles (i64, 75);
}

static void
test_generated (gconstpointer data)
{
  g_autoptr (FbProgram) program = fb_test_program (((const FbGraphCase *)data)->nodes);
  g_autoptr (FbPlan) plan = fb_test_plan_without_cudnn (program);
  FbGpu *gpu = fb_test_gpu (FALSE);

  FB_EACH (FbGroup, group, plan->groups) {
    g_autoptr (GPtrArray) candidates =
      g_ptr_array_new_with_free_func ((GDestroyNotify)fb_candidate_free);

    if (!gpu || !group->program)
      continue;
    fb_propose_kernels (gpu, group->program, candidates);
    g_assert_cmpuint (candidates->len, >=, 2);
    /* The first for every architecture, and the others for the oldest. The last is the plain one.
     */
    for (guint i = 0; i + 1 < candidates->len; i++) {
      FbCandidate *candidate = candidates->pdata[i];
      g_autofree char *source = candidate->klass->source (candidate);

      for (int j = 0; j < N_ARCHITECTURES; j++)
        if (i == 0 || architectures[j] == 75)
          assert_compiles (source, architectures[j]);
    }
  }
}

static void
test_ragged (void)
{
  for (int i = 0; fb_test_gpu (FALSE) && i < N_ARCHITECTURES; i++)
    assert_compiles ("#include \"gpu/cudnn/ragged.cu\"\n", architectures[i]);
}

static void
test_failure (void)
{
  g_autoptr (GError) error = NULL;

  if (!fb_test_gpu (FALSE))
    return;
  g_assert_null (fb_compile ("__global__ void f () { missing (); }", 90, &error));
  fb_assert_contains (error->message, "missing");
}

static void
test_many_in_one_process (void)
{
  g_autoptr (FbCompiler) compiler = fb_test_gpu (FALSE) ? fb_compiler_new (80, NULL) : NULL;

  for (int i = 0; compiler && i < 3; i++) {
    g_autofree char *name = g_strdup_printf ("kernel_%d", i);
    g_autofree char *source =
      g_strdup_printf ("extern \"C\" __global__ void %s () { %s; }", name, i == 1 ? "missing" : "");
    g_autoptr (GBytes) cubin = fb_compiler_run (compiler, source, NULL);

    g_assert_cmpint (cubin != NULL, ==, i != 1);
    if (cubin)
      g_assert_nonnull (
        memmem (g_bytes_get_data (cubin, NULL), g_bytes_get_size (cubin), name, strlen (name)));
  }
  g_assert_true (compiler || g_test_failed ());
}

void
fb_add_compile_tests (void)
{
  for (int file = 0; file < FB_N_PLAIN_FILES; file++) {
    g_autofree char *path = g_strdup_printf ("/gpu/compile/plain/%d", file);

    g_test_add_data_func (path, GINT_TO_POINTER (file), test_plain);
  }
  fb_test_add_cases ("/gpu/compile/generated", fb_generated_cases, test_generated);
  fb_test_add_cases ("/gpu/compile/indexing", fb_indexing_cases, test_generated);
  g_test_add_func ("/gpu/compile/ragged", test_ragged);
  g_test_add_func ("/gpu/compile/failure", test_failure);
  g_test_add_func ("/gpu/compile/many-in-one-process", test_many_in_one_process);
}
