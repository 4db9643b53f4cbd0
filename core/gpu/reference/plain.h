/* Launches the kernels that take shapes at run time. */
#pragma once

#include "gpu/reference/plain-args.h"
#include "gpu/runtime/device.h"

typedef enum {
  FB_PLAIN_DATA,
  FB_PLAIN_LOOK,
  FB_PLAIN_MAP,
  FB_PLAIN_PICK,
  FB_PLAIN_ROW,
  FB_PLAIN_ORDER,
  FB_PLAIN_ATTENTION_FILE,
  FB_PLAIN_ATTENTION_BACKWARD_FILE,
  FB_PLAIN_MATMUL_FILE,
  FB_PLAIN_GROUPED_FILE,
  FB_PLAIN_CONV_FILE,
  FB_PLAIN_CONV_TRANSPOSE_FILE,
  FB_PLAIN_CONV_WEIGHTS_FILE,
  FB_PLAIN_GROUPED_WEIGHTS_FILE,
  /* For operands of at most 16 bits and sums in f32. */
  FB_PLAIN_NARROW_MATMUL_FILE,
  FB_PLAIN_NARROW_GROUPED_FILE,
  FB_N_PLAIN_FILES,
} FbPlainFile;

/* Whether only backward passes need it. */
gboolean fb_plain_is_backward (FbPlainFile file);
/* Whether it is ever asked for with that arithmetic, on that architecture. */
gboolean fb_plain_exists (FbPlainFile file, FbDtype compute, int arch);
char *fb_plain_source (FbPlainFile file, FbDtype compute);
gboolean fb_plain_preload (FbGpu *gpu, FbPlainFile file, FbDtype compute, GError **error);
CUfunction fb_plain_kernel (FbGpu *gpu, FbPlainFile file, FbDtype compute, const char *name,
                            GError **error);

FbPlainTensor fb_plain_tensor (const FbType *type, CUdeviceptr data);
/* Makes one axis of each run that all @n tensors, of one shape, step through evenly. Row-major
 * positions stay as they are. Absent tensors are skipped. */
void fb_plain_merge (FbPlainTensor *const *tensors, int n);

/* Blocks of 256 threads for a kernel that strides over @count positions. */
int fb_plain_blocks (FbGpu *gpu, gint64 count);
/* Queues such a kernel of FB_PLAIN_DATA or FB_PLAIN_LOOK. */
gboolean fb_plain_launch (FbGpu *gpu, FbPlainFile file, const char *name, gint64 count, void **args,
                          GError **error);
