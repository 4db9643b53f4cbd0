#include "gpu/reference/compare.h"

#include "base/text.h"
#include "gpu/reference/tensors.h"

/* Of one result, over its parts. */
typedef struct {
  FbGpu *gpu;
  const FbType *type;
  CUdeviceptr data;
  int spares_overflow;

  FbMismatch sum;
  double worst;
  char *index, *found, *right; /* of the worst cell, if it is wrong */
} Comparison;

static void
comparison_clear (Comparison *c)
{
  g_clear_pointer (&c->index, g_free);
  g_clear_pointer (&c->found, g_free);
  g_clear_pointer (&c->right, g_free);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Comparison, comparison_clear)

void
fb_verdict_clear (FbVerdict *verdict)
{
  g_clear_pointer (&verdict->fault, g_free);
  g_clear_pointer (&verdict->quirk, g_free);
}

GBytes *
fb_mismatch_new (FbGpu *gpu, GError **error)
{
  g_autoptr (GBytes) tally = fb_gpu_alloc (gpu, sizeof (FbMismatch), error);

  return tally
             && FB_CUDA (cuMemsetD8Async (fb_address (tally), 0, sizeof (FbMismatch), gpu->stream),
                         error)
           ? g_steal_pointer (&tally)
           : NULL;
}

FbType
fb_plain_type (const FbPlainTensor *tensor)
{
  FbType type = { tensor->dtype, tensor->rank };

  memcpy (type.shape, tensor->shape, sizeof type.shape);
  memcpy (type.strides, tensor->strides, sizeof type.strides);
  return type;
}

static char *
format_cell (FbGpu *gpu, const FbPlainTensor *tensor, gint64 position)
{
  FbType type = fb_plain_type (tensor), one = FB_TYPE (type.dtype, 1);
  FbTensor view =
    fb_tensor_borrow (&(FbTensor){ type, tensor->data }, &one, fb_type_offset (&type, position));
  g_autoptr (FbTensor) cell = fb_gpu_download_view (gpu, &view, NULL);

  return cell ? fb_format_real (fb_tensor_get (cell, 0), type.dtype == FB_F64 ? 15 : 7)
              : g_strdup ("?");
}

static gboolean
compare_part (const FbPlainTensor *part, int axis, gint64 first, GBytes *memory, gpointer data,
              GError **error)
{
  Comparison *c = data;
  FbType type = *c->type, place = { .rank = type.rank };
  int size = fb_dtype_bits (type.dtype) / 8; /* 0 for half a byte, in which poison does not show */
  g_autoptr (GBytes) tally = fb_mismatch_new (c->gpu, error);
  CUdeviceptr address = fb_address (tally);
  FbMismatch mismatch;

  type.shape[axis] = part->shape[axis];

  FbPlainTensor found =
    fb_plain_tensor (&type, c->data + fb_dtype_bytes (type.dtype, first * type.strides[axis]));
  FbPlainTensor right = *part;
  gint64 count = fb_type_count (&type);

  fb_plain_merge ((FbPlainTensor *[]){ &found, &right }, 2);
  if (!tally
      || !fb_plain_launch (
        c->gpu, FB_PLAIN_DATA, "compare", count,
        (void *[]){ &found, &right, &count, &size, &c->spares_overflow, &address }, error)
      || !fb_gpu_read (c->gpu, &mismatch, address, sizeof mismatch, error))
    return FALSE;

  double worst = fb_f32_from_bits (mismatch.worst >> 40 << 7);
  gint64 position = (gint64)(mismatch.worst & ((1ULL << 40) - 1));

  if (mismatch.wrong && (worst >= c->worst || !c->index)) {
    comparison_clear (c);
    fb_type_unravel (&type, position, place.shape);
    place.shape[axis] += first;
    c->index = fb_type_format_shape (&place);
    c->found = format_cell (c->gpu, &found, position);
    c->right = format_cell (c->gpu, &right, position);
  }
  c->worst = MAX (c->worst, worst);
  c->sum.wrong += mismatch.wrong;
  c->sum.unwritten += mismatch.unwritten;
  c->sum.unsaturated += mismatch.unsaturated;
  return TRUE;
}

static char *
describe_overflow (const Comparison *c)
{
  g_autofree char *most = fb_format_real (fb_dtype_max (c->type->dtype), 7);

  return g_strdup_printf (
    "it gives %s for a value too large for %s, which Fuseboard saturates to ±%s",
    c->type->dtype == FB_F8E4M3 ? "NaN" : "NaN or infinity", fb_dtype_name (c->type->dtype), most);
}

static char *
describe_fault (const Comparison *c)
{
  g_autofree char *wrong = fb_format_count ((gint64)c->sum.wrong);
  g_autofree char *all = fb_format_count (fb_type_count (c->type));

  if (c->sum.unwritten * 2 > c->sum.wrong)
    return g_strdup_printf ("%s of %s cells were never written, such as %s", wrong, all, c->index);
  if (!c->spares_overflow && c->sum.unsaturated == c->sum.wrong) {
    g_autofree char *how = describe_overflow (c);

    return g_strdup_printf ("%s of %s cells overflow, such as %s: %s", wrong, all, c->index, how);
  }
  return g_strdup_printf ("%s of %s cells are wrong: %s is %s, and should be %s", wrong, all,
                          c->index, c->found, c->right);
}

static gboolean
compare (FbGpu *gpu, const FbProgram *program, const CUdeviceptr *results,
         const FbExpected *expected, gboolean spares_overflow, FbVerdict *verdict, GError **error)
{
  for (guint i = 0; i < program->results->len; i++) {
    g_auto (Comparison) c = { gpu, &fb_program_result (program, i)->type, results[i],
                              spares_overflow };

    if (!fb_expected_visit (expected, i, compare_part, &c, error))
      return FALSE;
    if (spares_overflow && c.sum.unsaturated && !verdict->quirk)
      verdict->quirk = describe_overflow (&c);
    if (c.worst > verdict->error || (c.sum.wrong && !verdict->fault)) {
      verdict->error = c.worst;
      verdict->result = i;
      g_free (verdict->fault);
      verdict->fault = c.sum.wrong ? describe_fault (&c) : NULL;
    }
  }
  return TRUE;
}

gboolean
fb_compare_results (FbGpu *gpu, const FbProgram *program, const CUdeviceptr *results,
                    const FbExpected *expected, FbVerdict *verdict, GError **error)
{
  return compare (gpu, program, results, expected, FALSE, verdict, error);
}

gboolean
fb_compare_trial_results (FbGpu *gpu, const FbProgram *program, const CUdeviceptr *results,
                          const FbExpected *expected, FbVerdict *verdict, GError **error)
{
  return compare (gpu, program, results, expected, TRUE, verdict, error);
}
