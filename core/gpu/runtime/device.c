#include "gpu/runtime/device.h"

#include "base/json.h"
#include "base/text.h"
#include "gpu/runtime/compiler.h"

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
  g_autofree char *scope =
    g_strdup_printf ("%s, %d SMs, driver %d, cuDNN %zu, %s, " FB_VERSION, gpu->name,
                     gpu->multiprocessors, driver, cudnnGetVersion (), compiler);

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

  if (!gpu || !fb_gpu_open_lock_file (gpu, error)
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
  g_autoptr (JsonObject) json = fb_json_parse_object (profile, -1, error);
  FbGpu *gpu;

  if (!json)
    return NULL;
  if (fb_json_get_int (json, "deviceVer", 0) <= 0
      || fb_json_get_int (json, "multiProcessorCount", 0) <= 0) {
    fb_fail (error, FB_ERROR_INVALID,
             "this is no device profile: it lacks deviceVer or multiProcessorCount. Save one with "
             "`fuseboard doctor --profile FILE`");
    return NULL;
  }
  gpu = gpu_new ();
  gpu->name = g_strdup (fb_json_get_string (json, "deviceName", "unnamed GPU"));
  gpu->arch = (int)fb_json_get_int (json, "deviceVer", 0) / 10;
  gpu->multiprocessors = (int)fb_json_get_int (json, "multiProcessorCount", 0);
  gpu->shared_bytes = (int)fb_json_get_int (json, "maxSharedMemoryPerBlockOptin", 0);
  gpu->l2_bytes = fb_json_get_int (json, "l2CacheSize", 0);
  gpu->memory = fb_json_get_int (json, "totalGlobalMem", 0);
  gpu->peak_flops = fb_json_get_real (json, "peak_flops", 0);
  gpu->peak_bytes_per_s = fb_json_get_real (json, "peak_bytes_per_s", 0);
  gpu->profile = fb_json_format_object (json, FB_JSON_LINE);
  open_cache (gpu, 0);
  return gpu;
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

typedef struct {
  FbGpu *gpu;
  CUdeviceptr address;
} Allocation;

static void
allocation_free (gpointer data)
{
  g_autofree Allocation *allocation = data;
  FB_GPU_LOCK (allocation->gpu);

  cuMemFreeAsync (allocation->address, allocation->gpu->stream);
}

gint64
fb_gpu_available (FbGpu *gpu)
{
  size_t unused = 0, total = 0;
  cuuint64_t reserved = 0, used = 0;

  cuMemGetInfo (&unused, &total);
  cuMemPoolGetAttribute (gpu->pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &reserved);
  cuMemPoolGetAttribute (gpu->pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &used);
  return (gint64)(unused + reserved - used);
}

void
fb_gpu_give_back (FbGpu *gpu)
{
  FB_GPU_LOCK (gpu);
  cuuint64_t used = 0;

  cuStreamSynchronize (gpu->stream);
  cuMemPoolGetAttribute (gpu->pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &used);
  cuMemPoolTrimTo (gpu->pool, used + gpu->memory / 32);
}

gboolean
fb_gpu_lacks (FbGpu *gpu, const char *what, gint64 size, GError **error)
{
  g_autofree char *needed = fb_format_bytes ((double)size);
  g_autofree char *available = fb_format_bytes ((double)fb_gpu_available (gpu));
  g_autofree char *total = fb_format_bytes ((double)gpu->memory);

  return fb_fail (error, FB_ERROR_NO_MEMORY,
                  "%s needs %s, but the %s has %s free of %s. Make a dimension smaller", what,
                  needed, gpu->name, available, total);
}

GBytes *
fb_gpu_alloc (FbGpu *gpu, gint64 size, GError **error)
{
  FB_GPU_LOCK (gpu);
  Allocation allocation = { gpu };
  CUresult status = CUDA_ERROR_OUT_OF_MEMORY;

  size = fb_round_up (MAX (size, 1), 256);
  if (size <= gpu->memory)
    status = cuMemAllocFromPoolAsync (&allocation.address, size, gpu->pool, gpu->stream);
  if (status == CUDA_ERROR_OUT_OF_MEMORY) {
    fb_gpu_lacks (gpu, "a buffer", size, error);
    return NULL;
  }
  if (!fb_cuda_check (status, "cuMemAllocFromPoolAsync", error))
    return NULL;
  return g_bytes_new_with_free_func ((gconstpointer)allocation.address, size, allocation_free,
                                     g_memdup2 (&allocation, sizeof allocation));
}

FbTensor *
fb_gpu_tensor_new (FbGpu *gpu, const FbType *type, GError **error)
{
  g_autoptr (GBytes) memory = fb_gpu_alloc (gpu, fb_type_span (type), error);

  return memory ? fb_tensor_wrap (type, g_bytes_get_data (memory, NULL), memory) : NULL;
}

gboolean
fb_gpu_write (FbGpu *gpu, CUdeviceptr to, gconstpointer from, gsize size, GError **error)
{
  FB_GPU_LOCK (gpu);

  return FB_CUDA (cuMemcpyHtoDAsync (to, from, size, gpu->stream), error)
         && fb_gpu_wait (gpu, error);
}

gboolean
fb_gpu_read (FbGpu *gpu, gpointer to, CUdeviceptr from, gsize size, GError **error)
{
  FB_GPU_LOCK (gpu);

  return FB_CUDA (cuMemcpyDtoHAsync (to, from, size, gpu->stream), error)
         && fb_gpu_wait (gpu, error);
}
