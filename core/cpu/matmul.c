#include "cpu/gemm.h"

/* The offset of what @tensor has for the batch entry at @index of @full. */
static gint64
batch_offset (const FbTensor *tensor, const FbType *full, const gint64 *index)
{
  gint64 offset = 0;

  for (int axis = 0; axis < full->rank - 2; axis++)
    offset +=
      index[axis] / (full->shape[axis] / tensor->type.shape[axis]) * tensor->type.strides[axis];
  return offset;
}

static void
fill (FbStep *step, FbTensor tensor, double value)
{
  FbTensor source = { tensor.type, (guint8 *)&value };

  source.type.dtype = FB_F64;
  memset (source.type.strides, 0, sizeof source.type.strides);
  if (fb_type_count (&tensor.type) > 0)
    fb_step_copy (step, &tensor, &source);
}

static void
multiply_entry (FbGemm *gemm, const gint64 *index)
{
  FbStep *step = gemm->step;
  const FbType *full = &step->out[0]->type;
  FbTensor c = fb_matrix (step->out[0], batch_offset (step->out[0], full, index));
  FbTensor a = fb_matrix (step->in[0], batch_offset (step->in[0], full, index));
  FbTensor b = fb_matrix (step->in[1], batch_offset (step->in[1], full, index));
  gint64 mnk[] = { c.type.shape[0], c.type.shape[1], a.type.shape[1] };

  for (int i = 0; i < 3; i++) {
    const FbTensor *limit = step->in[2 + i];
    gint64 value = mnk[i];

    if (limit)
      fb_cpu_load (&value, FB_I64, limit, batch_offset (limit, full, index), 1, 1);
    mnk[i] = CLAMP (value, 0, mnk[i]);
  }
  if (mnk[0] < c.type.shape[0] || mnk[1] < c.type.shape[1])
    fill (step, c, step->prim->params.padding_value);

  c.type.shape[0] = a.type.shape[0] = mnk[0];
  c.type.shape[1] = b.type.shape[1] = mnk[1];
  a.type.shape[1] = b.type.shape[0] = mnk[2];
  if (mnk[2] > 0)
    fb_gemm (gemm, c, a, b);
  else
    fill (step, c, 0);
}

void
fb_cpu_matmul (FbStep *step)
{
  FbType batch = step->out[0]->type;
  FbGemm gemm = { step };
  gint64 index[FB_MAX_RANK];

  batch.shape[batch.rank - 2] = batch.shape[batch.rank - 1] = 1;
  for (gint64 entry = 0; entry < fb_type_count (&batch) && !fb_step_stopped (step); entry++) {
    fb_type_unravel (&batch, entry, index);
    multiply_entry (&gemm, index);
  }
}

enum { TOKEN, WEIGHT, OFFSETS, INDEX, KS };

typedef struct {
  const FbStep *step;
  const FbTensor *sorted; /* the side that is indexed, with its rows in the groups' order */
} Shuffle;

static void
shuffle_rows (gint64 begin, gint64 end, gpointer data)
{
  const Shuffle *s = data;
  FbTensor *const *in = s->step->in;

  for (gint64 r = begin; r < end; r++) {
    FbTensor own = fb_cpu_narrow (*s->sorted, 0, r, 1), other;
    gint64 token = fb_tensor_get_int (in[INDEX], r);

    if (s->step->prim->params.grouped.mode == FB_GROUPED_GATHER) {
      other = fb_cpu_narrow (*in[TOKEN], 0, token, 1);
      fb_tensor_assign (&own, &other);
    } else {
      gint64 place = token * s->step->prim->params.grouped.top_k + fb_tensor_get_int (in[KS], r);

      other = fb_cpu_narrow (*s->step->out[0], 0, place, 1);
      fb_tensor_assign (&other, &own);
    }
  }
}

/* Returns the number of rows of group @g, and sets @first. */
static gint64
find_group (const FbStep *step, gint64 g, gint64 *first)
{
  const FbTensor *offsets = step->in[OFFSETS];

  *first = fb_tensor_get_int (offsets, g);
  return (g + 1 < offsets->type.shape[0] ? fb_tensor_get_int (offsets, g + 1)
                                         : fb_prim_grouped_rows (step->prim))
         - *first;
}

void
fb_cpu_grouped_matmul (FbStep *step)
{
  FbGroupedMode mode = step->prim->params.grouped.mode;
  const FbTensor *token = step->in[TOKEN], *weight = step->in[WEIGHT], *y = step->out[0];
  gint64 rows = y->type.shape[0], groups = step->in[OFFSETS]->type.shape[0];
  FbGemm gemm = { step };

  if (mode != FB_GROUPED_NONE) {
    const FbTensor **side = mode == FB_GROUPED_GATHER ? &token : &y;
    FbType type = FB_TYPE ((*side)->type.dtype, rows, (*side)->type.shape[1]);

    *side = fb_step_scratch (step, &type);
    if (!*side)
      return;
  }
  if (mode == FB_GROUPED_GATHER)
    fb_step_parallel (step, rows, token->type.shape[1], shuffle_rows, &(Shuffle){ step, token });
  for (gint64 g = 0; g < groups; g++) {
    gint64 first, count = find_group (step, g, &first);

    fb_gemm (&gemm, fb_cpu_narrow (*y, 0, first, count), fb_cpu_narrow (*token, 0, first, count),
             fb_matrix (weight, g % weight->type.shape[0] * weight->type.strides[0]));
  }
  if (mode == FB_GROUPED_SCATTER)
    fb_step_parallel (step, rows, y->type.shape[1], shuffle_rows, &(Shuffle){ step, y });
}

void
fb_cpu_grouped_weights (FbStep *step)
{
  const FbTensor *dw = step->out[0];
  FbGemm gemm = { step };

  for (gint64 g = 0; g < dw->type.shape[0] && !fb_step_stopped (step); g++) {
    FbTensor own = fb_matrix (dw, g * dw->type.strides[0]);
    gint64 first, count = find_group (step, g, &first);

    if (count > 0)
      fb_gemm (&gemm, own, fb_cpu_narrow (*step->in[0], 1, first, count),
               fb_cpu_narrow (*step->in[1], 0, first, count));
    else
      fill (step, own, 0);
  }
}
