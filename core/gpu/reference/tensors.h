/* Tensors on the GPU: making them, and answering questions about them as plan/backend.h describes.
 */
#pragma once

#include "gpu/runtime/device.h"
#include "tensor/fill.h"
#include "tensor/summary.h"

/* Random values are made on the GPU, and any others on the host. */
gboolean fb_gpu_fill (FbGpu *gpu, const FbFill *fill, const FbType *type, CUdeviceptr to,
                      GError **error);

/* Both give a row-major host tensor. */
FbTensor *fb_gpu_download_view (FbGpu *gpu, const FbTensor *view, GError **error);
FbTensor *fb_gpu_download (FbGpu *gpu, const FbType *type, CUdeviceptr from, GError **error);
gboolean fb_gpu_summarise (FbGpu *gpu, const FbTensor *tensor, FbStats *stats,
                           FbHistogram *histogram, GError **error);
gboolean fb_gpu_shrink (FbGpu *gpu, const FbTensor *tensor, gint64 block_rows, gint64 block_columns,
                        float *pixels, GError **error);
