/* Lowers the gathers that stand for attention's pages and offsets. */
#include "gpu/cudnn/lowering.h"
#include "plan/attention-access.h"

static FbType
swap_last_axes (const FbType *type)
{
  return (FbType){ type->dtype,
                   4,
                   { type->shape[0], type->shape[1], type->shape[3], type->shape[2] },
                   { type->strides[0], type->strides[1], type->strides[3], type->strides[2] } };
}

/* Offsets are a property of a tensor. So the batch of sequences is the tensor in memory itself. */
static void
describe_ragged (FbLowering *l, const FbPrim *access, const FbValue *stored, const FbValue *batch)
{
  FbType type = stored->type;

  type.shape[0] = batch->type.shape[0];
  type.strides[0] = MAX (type.shape[2] * type.strides[2], type.shape[3] * type.strides[3]);
  l->tensors[batch->id] = fb_lower_tensor (l, stored, &type, l->tensors[access->outputs[1]->id]);
}

void
fb_lower_access_tensors (FbLowering *l, const FbPrim *prim)
{
  const FbValue *x = fb_prim_operand (prim, 0), *y = prim->outputs[0];
  FbIndirection kind = fb_prim_indirection (prim);

  if (kind == FB_RAGGED) {
    describe_ragged (l, prim, x, y);
  } else if (kind == FB_RAGGED_RESULT) {
    describe_ragged (l, prim, y, x);
  } else if (kind == FB_PAGED_KEYS) {
    /* The load itself transposes the keys. */
    FbType pages = swap_last_axes (&x->type), keys = y->type;

    fb_type_set_layout (&keys, FB_COL_MAJOR);
    l->tensors[x->id] = fb_lower_tensor (l, x, &pages, NULL);
    l->tensors[y->id] = fb_lower_tensor (l, y, &keys, NULL);
  }
}

FbDescriptor
fb_lower_paged_load (FbLowering *l)
{
  return FB_DESCRIPTOR (l->s, OPERATION_PAGED_CACHE_LOAD,
                        FB_PART (OPERATION_PAGED_CACHE_LOAD_CONTAINER_DESC, l->in[0]),
                        FB_PART (OPERATION_PAGED_CACHE_LOAD_PAGE_TABLE_DESC, l->in[1]),
                        FB_PART (OPERATION_PAGED_CACHE_LOAD_SEQUENCE_DESC, l->in[2]),
                        FB_PART (OPERATION_PAGED_CACHE_LOAD_YDESC, l->out[0]));
}
