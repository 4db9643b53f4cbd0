#include "dlpack.h"

static gboolean
read_dtype (const FbDlTensor *tensor, FbDtype *dtype)
{
  enum { INT, UINT, FLOAT, BFLOAT = 4, BOOL = 6, E4M3FN = 10, E5M2 = 12 };
  static const struct {
    guint8 code;
    FbDtype dtype;
  } known[] = { { FLOAT, FB_F32 },     { BFLOAT, FB_BF16 }, { FLOAT, FB_F16 }, { FLOAT, FB_F64 },
                { INT, FB_I64 },       { INT, FB_I32 },     { INT, FB_I8 },    { UINT, FB_U8 },
                { E4M3FN, FB_F8E4M3 }, { E5M2, FB_F8E5M2 }, { BOOL, FB_BOOL } };

  for (guint i = 0; i < G_N_ELEMENTS (known) && tensor->lanes == 1; i++)
    if (known[i].code == tensor->code && fb_dtype_bits (known[i].dtype) == tensor->bits) {
      *dtype = known[i].dtype;
      return TRUE;
    }
  return FALSE;
}

gboolean
fb_dl_tensor_view (const FbDlTensor *tensor, FbTensor *view)
{
  FbDtype dtype = FB_F32;

  if (!read_dtype (tensor, &dtype) || tensor->rank > FB_MAX_RANK)
    return FALSE;
  *view =
    (FbTensor){ tensor->rank ? fb_type (dtype, tensor->rank, tensor->shape) : FB_TYPE (dtype, 1),
                (guint8 *)tensor->data + tensor->byte_offset };
  for (int axis = 0; tensor->strides && axis < tensor->rank; axis++)
    view->type.strides[axis] = tensor->strides[axis];
  return TRUE;
}
