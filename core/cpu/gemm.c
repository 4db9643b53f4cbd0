#include "cpu/gemm.h"

#include "base/error.h"
#include "cpu/blas.h"

#include <cblas.h>

#define BLOCK ((gint64)2048)
/* A smaller product is not worth a thread. */
#define TILE_TERMS ((gint64)1 << 22)

FbTensor
fb_matrix (const FbTensor *tensor, gint64 offset)
{
  const FbType *type = &tensor->type;
  int row = type->rank - 2;

  return (FbTensor){ { type->dtype,
                       2,
                       { type->shape[row], type->shape[row + 1] },
                       { type->strides[row], type->strides[row + 1] } },
                     fb_cpu_at (tensor, offset) };
}

/* A matrix as BLAS takes it. */
typedef struct {
  FbTensor tensor;
  gboolean transposed;
  int lead;
} Panel;

static gboolean
is_usable (const FbTensor *matrix, int fast, int *lead)
{
  const gint64 *shape = matrix->type.shape, *strides = matrix->type.strides;
  gint64 slow = shape[!fast] == 1 ? shape[fast] : strides[!fast];

  *lead = (int)MIN (slow, G_MAXINT);
  return (shape[fast] == 1 || strides[fast] == 1) && slow >= shape[fast] && slow < G_MAXINT / BLOCK;
}

/* @matrix itself if BLAS can take it, else room for it in the buffer of @role; 0 is the result's.
 */
static gboolean
find_panel (FbGemm *gemm, int role, const FbTensor *matrix, Panel *panel)
{
  FbDtype compute = gemm->step->compute;
  gboolean may_turn = role > 0 && compute != FB_I64;
  FbType type = fb_type (compute, 2, matrix->type.shape);

  *panel = (Panel){ *matrix };
  if (matrix->type.dtype == compute && is_usable (matrix, 1, &panel->lead))
    return TRUE;
  panel->transposed = may_turn && matrix->type.strides[0] < matrix->type.strides[1];
  if (matrix->type.dtype == compute && panel->transposed && is_usable (matrix, 0, &panel->lead))
    return TRUE;

  FbTensor **buffer = &gemm->buffers[role];
  gint64 count = fb_type_count (&type);
  if (!*buffer || (*buffer)->type.shape[0] < count)
    *buffer = fb_step_scratch (
      gemm->step, &(FbType){ compute, 1, { (gint64)1 << g_bit_storage (count - 1) }, { 1 } });
  if (!*buffer)
    return FALSE;
  fb_type_set_layout (&type, panel->transposed ? FB_COL_MAJOR : FB_ROW_MAJOR);
  panel->tensor = (FbTensor){ type, (*buffer)->data };
  panel->lead = (int)type.shape[!panel->transposed];
  return TRUE;
}

static gboolean
load_panel (FbGemm *gemm, int role, FbTensor matrix, Panel *panel)
{
  if (!find_panel (gemm, role, &matrix, panel))
    return FALSE;
  if (panel->tensor.data != matrix.data)
    fb_step_copy (gemm->step, &panel->tensor, &matrix);
  return !fb_step_stopped (gemm->step);
}

typedef struct {
  Panel c, a, b;
  gboolean adding;
  gint64 down, across; /* the tiles of c */
} Product;

/* Unsigned, since integers wrap. */
FB_VECTORISED static void
multiply_wholes (gint64 begin, gint64 end, gpointer data)
{
  const Product *p = data;
  gint64 depth = p->b.tensor.type.shape[0], n = p->b.tensor.type.shape[1];

  for (gint64 row = begin; row < end; row++) {
    guint64 *restrict c = (guint64 *)p->c.tensor.data + row * p->c.lead;
    const guint64 *a = (const guint64 *)p->a.tensor.data + row * p->a.lead;

    if (!p->adding)
      memset (c, 0, n * sizeof *c);
    for (gint64 k = 0; k < depth; k++)
      for (gint64 j = 0; j < n; j++)
        c[j] += a[k] * ((const guint64 *)p->b.tensor.data)[k * p->b.lead + j];
  }
}

/* The part of @extent that is number @part of @parts, in whole vectors. */
static int
cut (gint64 extent, gint64 part, gint64 parts, gint64 *start)
{
  gint64 size = ((extent + parts - 1) / parts + 15) / 16 * 16;

  *start = MIN (part * size, extent);
  return (int)MIN (size, extent - *start);
}

static void
multiply_reals (gint64 begin, gint64 end, gpointer data)
{
  const Product *p = data;
  const FbType *type = &p->c.tensor.type;
  enum CBLAS_TRANSPOSE turn_a = p->a.transposed ? CblasTrans : CblasNoTrans;
  enum CBLAS_TRANSPOSE turn_b = p->b.transposed ? CblasTrans : CblasNoTrans;

  for (gint64 tile = begin, row, column; tile < end; tile++) {
    int m = cut (type->shape[0], tile / p->across, p->down, &row);
    int n = cut (type->shape[1], tile % p->across, p->across, &column);
    int k = (int)p->a.tensor.type.shape[1];

    if (m == 0 || n == 0)
      continue;

    const void *a = fb_cpu_narrow (p->a.tensor, 0, row, m).data;
    const void *b = fb_cpu_narrow (p->b.tensor, 1, column, n).data;
    void *c = fb_cpu_at (&p->c.tensor, row * p->c.lead + column);
    if (type->dtype == FB_F32)
      cblas_sgemm (CblasRowMajor, turn_a, turn_b, m, n, k, 1, a, p->a.lead, b, p->b.lead,
                   (float)p->adding, c, p->c.lead);
    else
      cblas_dgemm (CblasRowMajor, turn_a, turn_b, m, n, k, 1, a, p->a.lead, b, p->b.lead, p->adding,
                   c, p->c.lead);
  }
}

static void
multiply (FbStep *step, Product *p)
{
  gint64 m = p->c.tensor.type.shape[0], n = p->c.tensor.type.shape[1],
         k = p->a.tensor.type.shape[1];

  if (step->compute == FB_I64) {
    fb_step_parallel (step, m, n * k, multiply_wholes, p);
    return;
  }

  int threads = fb_blas_count_room (fb_step_count_threads (step));
  if (threads == 0) {
    if (!step->error)
      fb_fail (&step->error, FB_ERROR_NO_MEMORY,
               "the limit on address space leaves no memory for a product. Raise `ulimit -v`, or "
               "make the tensors smaller.");
    return;
  }

  /* A tile for each thread, as square as may be. */
  p->down = p->across = 1;
  for (gint64 left = MIN (threads, m * n * k / TILE_TERMS), factor = 2; left > 1;)
    if (left % factor == 0) {
      *(m / p->down > n / p->across ? &p->down : &p->across) *= factor;
      left /= factor;
    } else {
      factor++;
    }
  fb_blas_prepare ();
  fb_step_parallel (step, p->down * p->across, TILE_TERMS, multiply_reals, p);
}

static FbTensor
block (FbTensor matrix, gint64 row, gint64 column)
{
  matrix = fb_cpu_narrow (matrix, 0, row, MIN (BLOCK, matrix.type.shape[0] - row));
  return fb_cpu_narrow (matrix, 1, column, MIN (BLOCK, matrix.type.shape[1] - column));
}

void
fb_gemm (FbGemm *gemm, FbTensor c, FbTensor a, FbTensor b)
{
  for (gint64 i = 0; i < c.type.shape[0]; i += BLOCK)
    for (gint64 j = 0; j < c.type.shape[1]; j += BLOCK) {
      FbTensor target = block (c, i, j);
      Product p = { 0 };

      if (!find_panel (gemm, 0, &target, &p.c))
        return;
      for (gint64 k = 0; k < a.type.shape[1]; k += BLOCK, p.adding = TRUE) {
        if (!load_panel (gemm, 1, block (a, i, k), &p.a)
            || !load_panel (gemm, 2, block (b, k, j), &p.b))
          return;
        multiply (gemm->step, &p);
      }
      if (p.c.tensor.data != target.data)
        fb_step_copy (gemm->step, &target, &p.c.tensor);
    }
}

void
fb_matrix_add (FbTensor to, FbTensor from)
{
  const gint64 *steps = to.type.strides, n = from.type.shape[1];

  for (gint64 row = 0; row < from.type.shape[0]; row++) {
    void *sums = fb_cpu_at (&to, row * steps[0]);
    const void *terms = fb_cpu_at (&from, row * from.type.strides[0]);

    for (gint64 i = 0; to.type.dtype == FB_F32 && i < n; i++)
      ((float *)sums)[i * steps[1]] += ((const float *)terms)[i];
    for (gint64 i = 0; to.type.dtype == FB_F64 && i < n; i++)
      ((double *)sums)[i * steps[1]] += ((const double *)terms)[i];
  }
}
