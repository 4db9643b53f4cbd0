#include "gpu/reference/expected.h"

#include "gpu/reference/reference.h"
#include "gpu/reference/slab.h"
#include "plan/composites.h"

/* Larger slabs would keep the GPU no busier. */
#define LARGEST_SLAB (1LL << 30)
/* Slabs that start at multiples of this keep the inputs' alignment, and fill the kernels' tiles. */
#define ROUND_COUNT 128
#define CELL_BYTES 8

/* How one result is computed. A @count of 0 means all at once. */
typedef struct {
  int axis;
  gint64 count, size;
  /* A total is slow to compute and is one cell, so it is kept from the first look on. */
  GBytes *memory;
  FbPlainTensor total;
} Cut;

struct FbExpected {
  FbGpu *gpu;
  FbProgram *program; /* with its composites spelt out */
  CUdeviceptr *inputs;
  guint n_cuts;
  Cut *cuts; /* for each result, unless the next two are set */
  GBytes *memory;
  FbPlainTensor *tensors; /* for each value */
};

static gint64
halve (const FbValue *value, gint64 extent, gint64 count)
{
  count = fb_ceil_div (count, 2);
  if (count > ROUND_COUNT)
    count -= count % ROUND_COUNT;
  /* The mean of means is the mean only if all slabs are alike. */
  while (fb_slab_is_total (value) && value->prim->params.row.mode == FB_REDUCE_MEAN
         && extent % count)
    count--;
  return count;
}

static gboolean
has_packed_values (const FbProgram *program)
{
  FB_EACH (FbValue, value, program->values)
    if (fb_dtype_is_packed (value->type.dtype))
      return TRUE;
  return FALSE;
}

/* The first cut that fits @budget, or else the smallest. */
static Cut
choose_cut (const FbProgram *program, const FbValue *value, gint64 budget)
{
  const FbType *space = fb_slab_space (value);
  Cut best = { .size = fb_reference_size (program) };

  for (int axis = 0; axis < space->rank; axis++)
    for (gint64 count = space->shape[axis]; count > 1 && best.size > budget;) {
      count = halve (value, space->shape[axis], count);
      /* No slab may start within a byte. */
      if (count % 2 && has_packed_values (program))
        continue;

      g_autoptr (FbSlab) slab = fb_slab_new (program, value, axis, count);
      if (!slab)
        break;

      /* What does not shrink with the slab is computed again for each, so a little less is no gain.
       */
      gint64 size = fb_reference_size (&slab->program);
      if (size < best.size - best.size / 8 || size <= budget)
        best = (Cut){ axis, count, size };
    }
  return best;
}

static FbExpected *
expected_new (FbGpu *gpu, const FbProgram *program, const CUdeviceptr *inputs)
{
  FbExpected expected = { gpu, fb_spell_composites (program, NULL, NULL),
                          g_memdup2 (inputs, program->inputs->len * sizeof *inputs) };

  return g_memdup2 (&expected, sizeof expected);
}

FbExpected *
fb_expected_new_in_slabs (FbGpu *gpu, const FbProgram *program, const CUdeviceptr *inputs,
                          gint64 budget)
{
  FbExpected *expected = expected_new (gpu, program, inputs);

  expected->n_cuts = program->results->len;
  expected->cuts = g_new (Cut, program->results->len);
  for (guint i = 0; i < program->results->len; i++)
    expected->cuts[i] =
      choose_cut (expected->program, fb_program_result (expected->program, i), budget);
  return expected;
}

FbExpected *
fb_expected_new (FbGpu *gpu, const FbProgram *program, const CUdeviceptr *inputs, GError **error)
{
  FB_GPU_LOCK (gpu);
  gint64 available = fb_gpu_available (gpu);
  g_autoptr (FbProgram) spelt = fb_spell_composites (program, NULL, NULL);
  g_autoptr (FbExpected) expected = NULL;

  /* The rest is for candidates' workspaces and for timing. */
  if (fb_reference_size (spelt) > available / 2) {
    expected = fb_expected_new_in_slabs (gpu, spelt, inputs, MIN (available / 4, LARGEST_SLAB));
    if (fb_expected_size (expected) <= available)
      return g_steal_pointer (&expected);
    fb_gpu_lacks (gpu, "the reference", fb_expected_size (expected), error);
    return NULL;
  }
  expected = expected_new (gpu, spelt, inputs);
  expected->tensors = fb_reference_evaluate (gpu, spelt, inputs, &expected->memory, error);
  return expected->tensors ? g_steal_pointer (&expected) : NULL;
}

void
fb_expected_free (FbExpected *expected)
{
  for (guint i = 0; i < expected->n_cuts; i++)
    g_bytes_unref (expected->cuts[i].memory);
  g_bytes_unref (expected->memory);
  g_free (expected->tensors);
  g_free (expected->cuts);
  g_free (expected->inputs);
  fb_program_free (expected->program);
  g_free (expected);
}

gint64
fb_expected_size (const FbExpected *expected)
{
  gint64 size = expected->memory ? (gint64)g_bytes_get_size (expected->memory) : 0;

  for (guint i = 0; i < expected->n_cuts; i++)
    size = MAX (size, expected->cuts[i].size);
  return size;
}

static gboolean
visit_slabs (const FbExpected *e, const FbValue *value, const Cut *cut, FbPartFunc func,
             gpointer data, GError **error)
{
  gint64 extent = fb_slab_space (value)->shape[cut->axis];

  for (gint64 first = 0; first < extent; first += cut->count) {
    g_autoptr (FbSlab) slab =
      fb_slab_new (e->program, value, cut->axis, MIN (cut->count, extent - first));
    g_autofree CUdeviceptr *inputs = fb_slab_locate (slab, e->inputs, first);
    g_autoptr (GBytes) memory = NULL;
    g_autofree FbPlainTensor *tensors =
      fb_reference_evaluate (e->gpu, &slab->program, inputs, &memory, error);

    if (!tensors || !func (&tensors[slab->value->id], cut->axis, first, memory, data, error))
      return FALSE;
  }
  return TRUE;
}

/* The cells that the slabs of a total give, with their bounds. */
typedef struct {
  FbGpu *gpu;
  FbPlainTensor cells, last;
  gint64 n;
} Subtotals;

static gboolean
keep_subtotal (const FbPlainTensor *part, int axis, gint64 first, GBytes *memory, gpointer data,
               GError **error)
{
  Subtotals *s = data;
  CUdeviceptr bound = (CUdeviceptr)(s->cells.bound + s->n);
  int size = fb_dtype_size (part->dtype);

  s->last = *part;
  return FB_CUDA (cuMemcpyDtoDAsync ((CUdeviceptr)s->cells.data + size * s->n++,
                                     (CUdeviceptr)part->data, size, s->gpu->stream),
                  error)
         && FB_CUDA (part->bound ? cuMemcpyDtoDAsync (bound, (CUdeviceptr)part->bound,
                                                      sizeof (float), s->gpu->stream)
                                 : cuMemsetD32Async (bound, 0, 1, s->gpu->stream),
                     error);
}

static gboolean
compute_total (const FbExpected *e, const FbValue *total, Cut *cut, GError **error)
{
  gint64 n = fb_ceil_div (fb_slab_space (total)->shape[cut->axis], cut->count);
  /* The subtotals and then the total, and after those their bounds. */
  g_autoptr (GBytes) memory = fb_gpu_alloc (e->gpu, (n + 1) * (CELL_BYTES + 4), error);
  char *cells = (char *)fb_address (memory);
  FbValue x = { 0, FB_TYPE (total->prim->compute, n) }, y = { 1, FB_TYPE (total->type.dtype, 1) };
  Subtotals s = { e->gpu, fb_plain_tensor (&x.type, fb_address (memory)) };
  FbPrim join = *total->prim;

  if (!memory)
    return FALSE;
  s.cells.bound = (float *)(cells + (n + 1) * CELL_BYTES);
  if (!visit_slabs (e, total, cut, keep_subtotal, &s, error))
    return FALSE;

  FbPlainTensor tensors[] = { s.cells, s.last };
  tensors[1].data = cells + n * CELL_BYTES;
  tensors[1].bound = s.last.bound ? s.cells.bound + n : NULL;
  join.operands = (FbValue *[]){ &x };
  join.outputs = (FbValue *[]){ &y };
  join.params.row.axes = 1;
  if (!fb_reference_launch (&(FbReferenceRun){ e->gpu, e->program, e->gpu->stream, tensors }, &join,
                            error))
    return FALSE;
  cut->total = tensors[1];
  cut->memory = g_steal_pointer (&memory);
  return TRUE;
}

gboolean
fb_expected_visit (const FbExpected *e, guint result, FbPartFunc func, gpointer data,
                   GError **error)
{
  FB_GPU_LOCK (e->gpu);
  const FbValue *value = fb_program_result (e->program, result);

  if (e->tensors)
    return func (&e->tensors[value->id], 0, 0, e->memory, data, error);

  Cut *cut = &e->cuts[result];
  if (cut->count && fb_slab_is_total (value))
    return (cut->memory || compute_total (e, value, cut, error))
           && func (&cut->total, 0, 0, cut->memory, data, error);
  if (cut->count)
    return visit_slabs (e, value, cut, func, data, error);

  g_autoptr (GBytes) memory = NULL;
  g_autofree FbPlainTensor *tensors =
    fb_reference_evaluate (e->gpu, e->program, e->inputs, &memory, error);
  return tensors && func (&tensors[value->id], 0, 0, memory, data, error);
}
