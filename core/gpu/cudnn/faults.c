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

const char *
fb_cudnn_slowness (const FbGpu *gpu, const FbProgram *form)
{
  gboolean has_blocks = FALSE;

  FB_EACH (FbPrim, prim, form->prims) {
    const FbType *y = &fb_prim_output (prim)->type;

    has_blocks |= fb_prim_scales_blocks (prim);
    if (has_blocks && gpu->arch < 100 && prim->kind == FB_PRIM_MATMUL
        && y->shape[y->rank - 2] > MOST_BLOCK_SCALED_ROWS)
      return "cuDNN is not asked, since before Blackwell it runs a large product with block scales "
             "about ten times too slowly";
  }
  return NULL;
}
