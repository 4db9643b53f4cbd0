/* A running fuseboard-compiler, which turns CUDA source into cubins with NVRTC and needs no GPU.
 * Source may include, by its path under core/, any file listed in kernels.gresource.xml:
 * "gpu/generate/common.cuh" has typed loads and stores and the pointwise functions. There are no
 * system headers. */
#pragma once

#include <glib.h>

/* Source that starts with this is compiled without fused multiply-adds. */
#define FB_EXACT_MATH "/* exact */\n"

typedef struct {
  guint64 is_cubin, size;
} FbCompilerReply;

typedef struct FbCompiler FbCompiler;

/* @arch is 80, 90, 100, 120 and so on; 90 compiles as sm_90a. */
FbCompiler *fb_compiler_new (int arch, GError **error);
void fb_compiler_free (FbCompiler *compiler);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbCompiler, fb_compiler_free)

/* One thread at a time. */
GBytes *fb_compiler_run (FbCompiler *compiler, const char *source, GError **error);
gboolean fb_compiler_is_alive (FbCompiler *compiler);

/* In a process for this source alone. */
GBytes *fb_compile (const char *source, int arch, GError **error);
