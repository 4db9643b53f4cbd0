/* Where cuDNN accepts a graph and then ends the CUDA context. Asking and verifying would find each
 * of these out, at the cost of a restart for every new shape. */
#pragma once

#include "gpu/runtime/device.h"
#include "ir/program.h"

/* Whether every engine does so with @program. If so, @error says why. */
gboolean fb_is_fatal_to_cudnn (const FbGpu *gpu, const FbProgram *program, GError **error);
/* Why @engine must not run @program, or NULL. */
const char *fb_cudnn_engine_fault (const FbGpu *gpu, const FbProgram *program, gint64 engine);

/* Why cuDNN is not asked for a product with block scales, which it would run wrongly or many times
 * too slowly; or NULL. */
const char *fb_cudnn_block_scales_fault (const FbGpu *gpu, const FbProgram *form);
