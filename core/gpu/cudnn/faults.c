#include "gpu/cudnn/faults.h"

#include "base/error.h"
#include "plan/cudnn-form.h"

#include <cudnn.h>

#define EVERY_ENGINE (-1)
/* On an H100, block scales were measured to be fast with 16 rows, and slow with 4,096. */
#define MOST_BLOCK_SCALED_ROWS 256

static gboolean
gathers_rows (const FbPrim *prim)
{
  return prim->kind == FB_PRIM_GROUPED_MATMUL && prim->params.grouped.mode == FB_GROUPED_GATHER;
}

static gboolean
ends_in_bf16_max_pooling (const FbPrim *prim)
{
  return prim->kind == FB_PRIM_POOL && prim->params.pool.mode == FB_POOL_MAX && !prim->outputs[1]
         && !prim->outputs[0]->users->len && prim->operands[0]->type.dtype == FB_BF16;
}

/* Each is held against the one release and architecture where it was seen. */
static const struct {
  gsize release; /* 919 for any 9.19 */
  int arch;
  gint64 engine;
  gboolean (*matches) (const FbPrim *prim);
  const char *why;
} faults[] = {
  { 919, 90, EVERY_ENGINE, gathers_rows,
    "cuDNN 9.19 accepts gather mode on Hopper and then makes an illegal memory access. To have "
    "cuDNN run the product, gather the rows in a node of their own and use mode none" },
  { 919, 90, 3, ends_in_bf16_max_pooling,
    "in cuDNN 9.19 this engine gets max pooling of bf16 wrong, and can fault" },
};

const char *
fb_cudnn_engine_fault (const FbGpu *gpu, const FbProgram *program, gint64 engine)
{
  for (gsize i = 0; i < G_N_ELEMENTS (faults); i++) {
    if (faults[i].engine != engine || faults[i].arch != gpu->arch
        || faults[i].release != cudnnGetVersion () / 100)
      continue;
    FB_EACH (FbPrim, prim, program->prims)
      if (faults[i].matches (prim))
        return faults[i].why;
  }
  return NULL;
}

gboolean
fb_is_fatal_to_cudnn (const FbGpu *gpu, const FbProgram *program, GError **error)
{
  const char *why = fb_cudnn_engine_fault (gpu, program, EVERY_ENGINE);

  return why && !fb_fail (error, FB_ERROR_REFUSED, "%s", why);
}

static gboolean
is_column_major (const FbType *type)
{
  return type->shape[type->rank - 2] == 1 || type->strides[type->rank - 2] == 1;
}

/* Of the operand in @slot of a matmul. */
static gboolean
misreads_scales (const FbPrim *prim, int slot)
{
  const FbType *x = &prim->operands[0]->type, *scales = &prim->operands[1]->type;

  return scales->dtype != FB_F8E8M0
         && !(scales->dtype == FB_F32 && fb_dtype_is_fp8 (x->dtype) && is_column_major (scales)
              && (slot == 0 || is_column_major (x)));
}

const char *
fb_cudnn_block_scales_fault (const FbGpu *gpu, const FbProgram *form)
{
  FB_EACH (FbPrim, prim, form->prims) {
    const FbValue *y = fb_prim_output (prim);

    if (!fb_prim_scales_blocks (prim) || gpu->arch >= 100)
      continue;
    while (y->users->len && fb_prim_is_map (y->users->pdata[0]))
      y = fb_prim_output (y->users->pdata[0]);

    const FbPrim *product = y->users->len ? y->users->pdata[0] : NULL;
    if (!product || product->kind != FB_PRIM_MATMUL)
      continue;

    const FbType *result = &product->outputs[0]->type;
    if (result->shape[result->rank - 2] > MOST_BLOCK_SCALED_ROWS)
      return "cuDNN is not asked, since before Blackwell it runs a large product with block scales "
             "about ten times too slowly";
    if (gpu->arch == 90 && cudnnGetVersion () / 100 == 919
        && misreads_scales (prim, product->operands[1] == y))
      return "on Hopper, cuDNN 9.19 gets block scales right only as f8e8m0, or for FP8 as f32 "
             "where they and the second operand are col_major";
  }
  return NULL;
}
