#include "gpu/runtime/device.h"

#include "gpu/runtime/compiler.h"
#include "gpu/runtime/profile.h"

#include <cublasLt.h>
#include <cudnn.h>
#include <unistd.h>

#define CACHE_BYTES (1LL << 30)

gboolean
fb_cuda_check (CUresult status, const char *call, GError **error)
{
  const char *text = "unknown error";
  gboolean is_fatal =
    status == CUDA_ERROR_ILLEGAL_ADDRESS || status == CUDA_ERROR_LAUNCH_TIMEOUT
    || status == CUDA_ERROR_ASSERT || status == CUDA_ERROR_ECC_UNCORRECTABLE
    || (status >= CUDA_ERROR_HARDWARE_STACK_ERROR && status <= CUDA_ERROR_LAUNCH_FAILED);

  if (status == CUDA_SUCCESS)
    return TRUE;
  cuGetErrorString (status, &text);
  if (is_fatal)
    return fb_fail (error, FB_ERROR_DEVICE_LOST, "the GPU faulted: %s", text);
  return fb_fail (error, status == CUDA_ERROR_OUT_OF_MEMORY ? FB_ERROR_NO_MEMORY : FB_ERROR_REFUSED,
                  "%.*s failed: %s", (int)strcspn (call, " ("), call, text);
}

static FbGpu *
gpu_new (void)
{
  FbGpu *gpu = g_new0 (FbGpu, 1);

  g_rec_mutex_init (&gpu->lock);
  gpu->lock_file = -1;
  g_mutex_init (&gpu->modules_lock);
  g_cond_init (&gpu->modules_changed);
  gpu->modules =
    g_hash_table_new_full (g_str_hash, g_str_equal, g_free, (GDestroyNotify)fb_module_free);
  gpu->compilers = g_async_queue_new_full ((GDestroyNotify)fb_compiler_free);
  return gpu;
}

static void
open_cache (FbGpu *gpu, int driver)
{
  const char *chosen = g_getenv ("FUSEBOARD_CACHE");
  g_autofree char *folder =
    chosen && *chosen ? g_build_filename (chosen, "gpu", NULL)
                      : g_build_filename (g_get_user_cache_dir (), "fuseboard", "gpu", NULL);
  g_autofree char *compiler = fb_compiler_identity ();
  g_autofree char *scope = g_strdup_printf (
    "%s, %d SMs, driver %d, cuDNN %zu, cuBLASLt %zu, %s, " FB_VERSION, gpu->name,
    gpu->multiprocessors, driver, cudnnGetVersion (), cublasLtGetVersion (), compiler);

  gpu->cache = fb_cache_new (folder, scope, CACHE_BYTES);
}

static int
attribute (FbGpu *gpu, CUdevice_attribute which)
{
  int value = 0;

  cuDeviceGetAttribute (&value, which, gpu->device);
  return value;
}

FbGpu *
fb_gpu_inspect (int ordinal, GError **error)
{
  g_autoptr (FbGpu) gpu = gpu_new ();
  char name[256] = "";
  size_t memory = 0;
  int count = 0;

  if (!FB_CUDA (cuInit (0), error) || !FB_CUDA (cuDeviceGetCount (&count), error))
    return NULL;
  if (ordinal >= count) {
    fb_fail (error, FB_ERROR_DEVICE, "there is no GPU %d: this host has %d", ordinal, count);
    return NULL;
  }
  if (!FB_CUDA (cuDeviceGet (&gpu->device, ordinal), error))
    return NULL;
  cuDeviceGetName (name, sizeof name, gpu->device);
  cuDeviceTotalMem (&memory, gpu->device);
  gpu->name = g_strdup (name);
  gpu->memory = (gint64)memory;
  gpu->arch = 10 * attribute (gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)
              + attribute (gpu, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  gpu->multiprocessors = attribute (gpu, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  gpu->shared_bytes = attribute (gpu, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
  gpu->l2_bytes = attribute (gpu, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
  return g_steal_pointer (&gpu);
}

FbGpu *
fb_gpu_open (int ordinal, GError **error)
{
  g_autoptr (FbGpu) gpu = fb_gpu_inspect (ordinal, error);
  CUmemPoolProps pool = { .allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                          .location = { .type = CU_MEM_LOCATION_TYPE_DEVICE, .id = ordinal } };
  cuuint64_t spare;
  int driver = 0;

  if (!gpu || !fb_gpu_read_memory_cap (gpu, error) || !fb_gpu_open_lock_file (gpu, error)
      || !FB_CUDA (cuDevicePrimaryCtxRetain (&gpu->context, gpu->device), error))
    return NULL;
  fb_gpu_enter (gpu);
  if (!FB_CUDA (cuStreamCreate (&gpu->stream, CU_STREAM_NON_BLOCKING), error)
      || !FB_CUDA (cuMemPoolCreate (&gpu->pool, &pool), error))
    return NULL;
  /* Getting memory back from the driver takes milliseconds, so it is kept until a run ends. */
  spare = G_MAXUINT64;
  cuMemPoolSetAttribute (gpu->pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &spare);
  cuDriverGetVersion (&driver);
  open_cache (gpu, driver);
  return g_steal_pointer (&gpu);
}

FbGpu *
fb_gpu_open_profile (const char *profile, GError **error)
{
  g_autoptr (FbGpu) gpu = gpu_new ();

  if (!fb_gpu_read_profile (gpu, profile, error))
    return NULL;
  open_cache (gpu, 0);
  return g_steal_pointer (&gpu);
}

void
fb_gpu_free (FbGpu *gpu)
{
  fb_gpu_enter (gpu);
  if (gpu->stream)
    cuStreamSynchronize (gpu->stream);
  g_hash_table_unref (gpu->modules);
  g_async_queue_unref (gpu->compilers);
  g_clear_pointer (&gpu->pool, cuMemPoolDestroy);
  g_clear_pointer (&gpu->stream, cuStreamDestroy);
  if (gpu->context)
    cuDevicePrimaryCtxRelease (gpu->device);
  g_clear_pointer (&gpu->cache, fb_cache_free);
  if (gpu->lock_file >= 0)
    close (gpu->lock_file);
  g_rec_mutex_clear (&gpu->lock);
  g_mutex_clear (&gpu->modules_lock);
  g_cond_clear (&gpu->modules_changed);
  g_free (gpu->name);
  g_free (gpu->profile);
  g_free (gpu);
}

void
fb_gpu_enter (FbGpu *gpu)
{
  if (gpu->context)
    cuCtxSetCurrent (gpu->context);
}

gboolean
fb_gpu_wait (FbGpu *gpu, GError **error)
{
  return FB_CUDA (cuStreamSynchronize (gpu->stream), error);
}
