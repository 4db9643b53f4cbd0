#include "gpu/cudnn/ragged.h"

#include "gpu/cudnn/ragged-args.h"
#include "gpu/runtime/compiler.h"
#include "gpu/runtime/launch.h"
#include "plan/attention-access.h"

#define THREADS 256
#define BLOCKS_PER_SEQUENCE 16

/* The cells from one token to the next, in the tensor that @access reads or writes. */
static gint64
token_stride (const FbPrim *access)
{
  const FbValue *x =
    fb_prim_indirection (access) == FB_RAGGED ? access->operands[0] : access->outputs[0];

  /* The other of the two axes is the depth. */
  return MAX (x->type.strides[2], x->type.strides[3]);
}

gboolean
fb_ragged_build (FbGpu *gpu, const FbProgram *form, CUfunction *kernel, GError **error)
{
  *kernel = NULL;
  FB_EACH (FbPrim, prim, form->prims)
    if (fb_prim_indirection (prim) == FB_RAGGED_RESULT) {
      *kernel = fb_gpu_kernel (gpu, "#include \"gpu/cudnn/ragged.cu\"\n", "prepare", NULL, error);
      return *kernel != NULL;
    }
  return TRUE;
}

static int *
list_at (const CUdeviceptr *addresses, const FbValue *value)
{
  return value ? (int *)addresses[value->id] : NULL;
}

gboolean
fb_ragged_launch (FbGpu *gpu, const FbProgram *form, CUfunction kernel,
                  const CUdeviceptr *addresses, CUstream stream, GError **error)
{
  FbRaggedArgs args = { 0 };
  FbGrid grid = { { 0, BLOCKS_PER_SEQUENCE }, THREADS };

  FB_EACH (FbPrim, prim, form->prims) {
    FbIndirection kind = fb_prim_indirection (prim);
    gboolean is_lengths = kind == FB_RAGGED_LENGTHS;

    if (kind < FB_RAGGED)
      continue;
    grid.blocks[0] = prim->operands[1]->type.shape[0] - 1;
    args.tables[args.n_tables++] =
      (FbRaggedTable){ list_at (addresses, prim->outputs[!is_lengths]),
                       list_at (addresses, prim->operands[1]),
                       is_lengths ? list_at (addresses, prim->operands[0]) : NULL,
                       is_lengths ? 0 : (int)token_stride (prim) };
    if (kind == FB_RAGGED_RESULT) {
      const FbValue *y = prim->outputs[0];

      args.result = (void *)addresses[y->id];
      args.tokens = (int)y->type.shape[2];
      args.token_chunks = (int)(fb_dtype_bytes (y->type.dtype, token_stride (prim)) / 16);
    }
  }
  return fb_launch_grid (gpu, kernel, &grid, stream, (void *[]){ &args }, error);
}

gboolean
fb_ragged_reads_alone (const FbValue *value)
{
  FB_EACH (FbPrim, user, value->users)
    if (fb_prim_indirection (user) < FB_RAGGED)
      return FALSE;
  return value->prim->kind == FB_PRIM_INPUT && value->type.dtype == FB_I32;
}
