#include "gpu/runtime/compiler.h"

#include "base/each.h"
#include "gpu/runtime/headers.h"

#include <nvrtc.h>

char *
fb_compiler_identity (void)
{
  g_auto (FbHeaders) headers = fb_headers_list ();
  g_autoptr (GChecksum) digest = g_checksum_new (G_CHECKSUM_MD5);
  int major = 0, minor = 0;

  FB_EACH (guchar, text, headers.texts)
    g_checksum_update (digest, text, -1);
  nvrtcVersion (&major, &minor);
  return g_strdup_printf ("NVRTC %d.%d, kernels %s", major, minor, g_checksum_get_string (digest));
}

/* A new one must first start and load NVRTC, so a few are kept. */
static FbCompiler *
take_compiler (FbGpu *gpu, GError **error)
{
  FbCompiler *compiler;

  while ((compiler = g_async_queue_try_pop (gpu->compilers)) && !fb_compiler_is_alive (compiler))
    fb_compiler_free (compiler);
  return compiler ? compiler : fb_compiler_new (gpu->arch, error);
}

static GBytes *
compile_with (FbGpu *gpu, FbCompiler *taken, const char *source, GError **error)
{
  g_autoptr (FbCompiler) compiler = taken;
  GBytes *cubin = compiler ? fb_compiler_run (compiler, source, error) : NULL;

  if (cubin && g_async_queue_length (gpu->compilers) < FB_SPARE_COMPILERS)
    g_async_queue_push (gpu->compilers, g_steal_pointer (&compiler));
  return cubin;
}

void
fb_gpu_add_compiler (FbGpu *gpu)
{
  g_bytes_unref (compile_with (gpu, fb_compiler_new (gpu->arch, NULL),
                               "extern \"C\" __global__ void f (float *x) { *x = expf (*x); }",
                               NULL));
}

static CUmodule
load_module (FbGpu *gpu, const char *source, GError **error)
{
  g_autoptr (GBytes) cubin = fb_cache_get (gpu->cache, "cubin", source);
  CUmodule module = NULL;

  if (!cubin) {
    cubin = compile_with (gpu, take_compiler (gpu, error), source, error);
    if (!cubin)
      return NULL;
    fb_cache_put (gpu->cache, "cubin", source, g_bytes_get_data (cubin, NULL),
                  g_bytes_get_size (cubin));
  }
  return FB_CUDA (cuModuleLoadData (&module, g_bytes_get_data (cubin, NULL)), error) ? module
                                                                                     : NULL;
}

/* A NULL in the table marks a module that some thread is compiling. */
static CUmodule
load_shared_module (FbGpu *gpu, const char *source, GError **error)
{
  g_autoptr (GMutexLocker) locker G_GNUC_UNUSED = g_mutex_locker_new (&gpu->modules_lock);
  gpointer module = NULL;

  while (g_hash_table_lookup_extended (gpu->modules, source, NULL, &module) && !module)
    g_cond_wait (&gpu->modules_changed, &gpu->modules_lock);
  if (module)
    return module;

  g_hash_table_insert (gpu->modules, g_strdup (source), NULL);
  g_mutex_unlock (&gpu->modules_lock);
  module = load_module (gpu, source, error);
  g_mutex_lock (&gpu->modules_lock);
  if (module)
    g_hash_table_insert (gpu->modules, g_strdup (source), module);
  else
    g_hash_table_remove (gpu->modules, source);
  g_cond_broadcast (&gpu->modules_changed);
  return module;
}

CUfunction
fb_gpu_kernel (FbGpu *gpu, const char *source, const char *name, CUmodule *holder, GError **error)
{
  CUfunction kernel = NULL;
  CUmodule module;

  if (holder && !*holder)
    *holder = load_module (gpu, source, error);
  module = holder ? *holder : load_shared_module (gpu, source, error);
  return module && FB_CUDA (cuModuleGetFunction (&kernel, module, name), error) ? kernel : NULL;
}

gboolean
fb_gpu_preload (FbGpu *gpu, const char *source, GError **error)
{
  return load_shared_module (gpu, source, error) != NULL;
}

void
fb_module_free (CUmodule module)
{
  if (module)
    cuModuleUnload (module);
}
