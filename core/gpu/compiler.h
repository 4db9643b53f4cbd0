/* Compiles CUDA source with NVRTC. Source may include, by its path under core/, any file listed in
 * kernels.gresource.xml: "gpu/kernels/common.cuh" has typed loads and stores and the pointwise
 * functions. There are no system headers. */
#pragma once

#include "gpu/device.h"

/* Changes whenever the compiler or the embedded source does. */
char *fb_compiler_identity (void);

/* Needs no GPU. @arch is 80, 90, 100, 120 and so on; 90 compiles as sm_90a. Source that starts with
 * FB_EXACT_MATH is compiled without fused multiply-adds. */
GBytes *fb_compile (const char *source, int arch, GError **error);
#define FB_EXACT_MATH "/* exact */\n"

/* The `extern "C"` kernel @name of @source, which is compiled once and cached on disk. Any thread
 * may call it. If @holder is NULL the kernel lasts as long as @gpu. Otherwise it lasts until
 * *@holder, which may be reused for more kernels of the same source, is given to fb_module_free. */
CUfunction fb_gpu_kernel (FbGpu *gpu, const char *source, const char *name, CUmodule *holder,
                          GError **error);
void fb_module_free (CUmodule module);
/* Does the slow part of fb_gpu_kernel with no holder. */
gboolean fb_gpu_preload (FbGpu *gpu, const char *source, GError **error);
