/* The kernel of ours that gives cuDNN's ragged attention its tables. */
#pragma once

#include "gpu/runtime/device.h"
#include "ir/program.h"

/* Sets *@kernel, or to NULL if @form needs none. */
gboolean fb_ragged_build (FbGpu *gpu, const FbProgram *form, CUfunction *kernel, GError **error);
/* @addresses has that of each value of @form that lies in memory. */
gboolean fb_ragged_launch (FbGpu *gpu, const FbProgram *form, CUfunction kernel,
                           const CUdeviceptr *addresses, CUstream stream, GError **error);
/* Whether @value is a list that the kernel reads, and cuDNN does not. */
gboolean fb_ragged_reads_alone (const FbValue *value);
