#include "gpu/compiler.h"

#include "base/each.h"
#include "gpu/kernel-resources.h"

#include <nvrtc.h>

#define RESOURCE_ROOT "/fuseboard/"

typedef struct {
  GPtrArray *names, *texts;
} Headers;

static void
collect (Headers *headers, const char *folder)
{
  GResource *resource = fb_kernels_get_resource ();
  g_auto (GStrv) children = g_resource_enumerate_children (resource, folder, 0, NULL);

  for (char **child = children; *child; child++) {
    g_autofree char *path = g_strconcat (folder, *child, NULL);
    g_autoptr (GBytes) text = g_resource_lookup_data (resource, path, 0, NULL);

    if (!text) {
      collect (headers, path);
      continue;
    }
    g_ptr_array_add (headers->names, g_strdup (path + strlen (RESOURCE_ROOT)));
    /* Uncompressed resources point into the program, and end in a NUL. */
    g_ptr_array_add (headers->texts, (gpointer)g_bytes_get_data (text, NULL));
  }
}

static Headers
list_headers (void)
{
  Headers headers = { g_ptr_array_new_with_free_func (g_free), g_ptr_array_new () };

  collect (&headers, RESOURCE_ROOT);
  return headers;
}

static void
headers_clear (Headers *headers)
{
  g_ptr_array_unref (headers->names);
  g_ptr_array_unref (headers->texts);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (Headers, headers_clear)

char *
fb_compiler_identity (void)
{
  g_auto (Headers) headers = list_headers ();
  g_autoptr (GChecksum) digest = g_checksum_new (G_CHECKSUM_MD5);
  int major = 0, minor = 0;

  FB_EACH (guchar, text, headers.texts)
    g_checksum_update (digest, text, -1);
  nvrtcVersion (&major, &minor);
  return g_strdup_printf ("NVRTC %d.%d, kernels %s", major, minor, g_checksum_get_string (digest));
}

static void
report_failure (nvrtcProgram program, nvrtcResult status, GError **error)
{
  size_t size = 0;
  g_autofree char *log = NULL;

  nvrtcGetProgramLogSize (program, &size);
  log = g_malloc0 (size + 1);
  nvrtcGetProgramLog (program, log);
  fb_fail (error, FB_ERROR_REFUSED, "NVRTC could not compile a kernel (%s): %.1000s",
           nvrtcGetErrorString (status), log);
}

GBytes *
fb_compile (const char *source, int arch, GError **error)
{
  g_auto (Headers) headers = list_headers ();
  g_autofree char *target =
    g_strdup_printf ("--gpu-architecture=sm_%d%s", arch, arch == 90 ? "a" : "");
  const char *options[] = { target, "--std=c++17", "--device-as-default-execution-space",
                            g_str_has_prefix (source, FB_EXACT_MATH) ? "--fmad=false"
                                                                     : "--fmad=true" };
  nvrtcProgram program = NULL;
  nvrtcResult status =
    nvrtcCreateProgram (&program, source, "kernel.cu", (int)headers.names->len,
                        (const char **)headers.texts->pdata, (const char **)headers.names->pdata);
  GBytes *cubin = NULL;
  size_t size = 0;

  if (status == NVRTC_SUCCESS)
    status = nvrtcCompileProgram (program, G_N_ELEMENTS (options), options);
  if (status == NVRTC_SUCCESS)
    status = nvrtcGetCUBINSize (program, &size);
  if (status == NVRTC_SUCCESS) {
    char *data = g_malloc (size);

    nvrtcGetCUBIN (program, data);
    cubin = g_bytes_new_take (data, size);
  } else {
    report_failure (program, status, error);
  }
  nvrtcDestroyProgram (&program);
  return cubin;
}

static CUmodule
load_module (FbGpu *gpu, const char *source, GError **error)
{
  g_autoptr (GBytes) cubin = fb_cache_get (gpu->cache, "cubin", source);
  CUmodule module = NULL;

  if (!cubin) {
    cubin = fb_compile (source, gpu->arch, error);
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
