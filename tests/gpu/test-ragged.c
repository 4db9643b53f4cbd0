/* What our kernel gives cuDNN's ragged attention, apart from cuDNN. */
#include "gpu/cudnn/ragged.h"
#include "gpu/reference/tensors.h"
#include "graphs.h"
#include "plan/attention-access.h"

/* Those of the graph sdpa-ragged, whose q has 300 tokens of 4 heads and whose k and v have 2. */
static const int offsets[] = { 0, 101, 102, 290 };
enum { SEQUENCES = 3, TOKENS = 300, DEPTH = 64 };

static void
assert_table (FbGpu *gpu, const FbPrim *access, const CUdeviceptr *addresses)
{
  gboolean is_lengths = fb_prim_indirection (access) == FB_RAGGED_LENGTHS;
  const FbValue *table = access->outputs[!is_lengths];
  g_autoptr (FbTensor) found = fb_gpu_download (gpu, &table->type, addresses[table->id], NULL);
  const int *cells = (const int *)found->data;

  for (int i = 0; i < SEQUENCES + !is_lengths; i++)
    g_assert_cmpint (cells[i], ==,
                     is_lengths ? offsets[i + 1] - offsets[i]
                                : offsets[i] * access->outputs[0]->type.shape[1] * DEPTH);
}

static void
test_tables (void)
{
  g_autoptr (FbProgram) program = fb_test_program (fb_test_finding ("sdpa-ragged"));
  g_autoptr (FbPlan) plan = fb_plan_new (program, NULL, NULL);
  const FbProgram *form = ((FbGroup *)plan->groups->pdata[plan->groups->len - 1])->cudnn;
  const FbValue *y = fb_program_result (form, 0);
  g_autofree CUdeviceptr *addresses = g_new0 (CUdeviceptr, form->values->len);
  g_autoptr (GPtrArray) memory = g_ptr_array_new_with_free_func ((GDestroyNotify)g_bytes_unref);
  g_autofree guint16 *cells = g_new (guint16, fb_type_count (&y->type));
  FbGpu *gpu = fb_test_gpu (TRUE);
  CUfunction kernel;
  int tables = 0;

  if (!gpu)
    return;
  FB_EACH (FbValue, value, form->values) {
    g_ptr_array_add (memory, fb_gpu_alloc (gpu, fb_type_span (&value->type), NULL));
    addresses[value->id] = fb_address (memory->pdata[memory->len - 1]);
    g_assert_true (fb_gpu_fill (gpu, &(FbFill){ FB_FILL_UNIFORM, 1, 2 }, &value->type,
                                addresses[value->id], NULL));
    if (fb_ragged_reads_alone (value))
      g_assert_true (fb_gpu_write (gpu, addresses[value->id], offsets, sizeof offsets, NULL));
  }
  g_assert_true (fb_ragged_build (gpu, form, &kernel, NULL));
  g_assert_true (fb_ragged_launch (gpu, form, kernel, addresses, gpu->stream, NULL));
  FB_EACH (FbPrim, prim, form->prims)
    if (fb_prim_indirection (prim) >= FB_RAGGED) {
      assert_table (gpu, prim, addresses);
      tables++;
    }
  g_assert_cmpint (tables, ==, 6);
  /* Only the tokens that no sequence has are cleared. */
  g_assert_true (fb_gpu_read (gpu, cells, addresses[y->id], fb_type_span (&y->type), NULL));
  for (gint64 i = 0, per_token = fb_type_count (&y->type) / TOKENS; i < TOKENS * per_token; i++)
    g_assert_cmpint (cells[i] == 0, ==, i / per_token >= offsets[SEQUENCES]);
}

void
fb_add_ragged_tests (void)
{
  g_test_add_func ("/gpu/ragged/tables", test_tables);
}
