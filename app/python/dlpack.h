/* A tensor as DLPack describes it (dmlc.github.io/dlpack). A capsule called "dltensor" points at a
 * struct that starts with one. */
#pragma once

#include "tensor/tensor.h"

enum { FB_DL_CPU = 1, FB_DL_CUDA = 2, FB_DL_PINNED = 3 };

typedef struct {
  void *data;
  gint32 device_type, device_id;
  gint32 rank;
  guint8 code, bits;
  guint16 lanes;
  const gint64 *shape, *strides; /* in elements; no strides mean row-major */
  guint64 byte_offset;
} FbDlTensor;

/* A view that owns nothing. One without axes gets one. FALSE if we lack its dtype or its rank. */
gboolean fb_dl_tensor_view (const FbDlTensor *tensor, FbTensor *view);
