/* Compiles kernels and loads them. compiler-process.h says what their source may hold. */
#pragma once

#include "gpu/runtime/compiler-process.h"
#include "gpu/runtime/device.h"

/* Changes whenever the compiler or the embedded source does. */
char *fb_compiler_identity (void);

#define FB_SPARE_COMPILERS 4
/* Starts a compiler and waits until it is ready for a kernel. Any thread may call it. */
void fb_gpu_add_compiler (FbGpu *gpu);

/* The `extern "C"` kernel @name of @source, which is compiled once and cached on disk. Any thread
 * may call it. If @holder is NULL the kernel lasts as long as @gpu. Otherwise it lasts until
 * *@holder, which may be reused for more kernels of the same source, is given to fb_module_free. */
CUfunction fb_gpu_kernel (FbGpu *gpu, const char *source, const char *name, CUmodule *holder,
                          GError **error);
void fb_module_free (CUmodule module);
/* Does the slow part of fb_gpu_kernel with no holder. */
gboolean fb_gpu_preload (FbGpu *gpu, const char *source, GError **error);
