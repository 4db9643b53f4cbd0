/* The GPU's memory, which comes from one pool. */
#include "base/text.h"
#include "gpu/runtime/device.h"

#define CAP "FUSEBOARD_GPU_MEMORY"

gboolean
fb_gpu_read_memory_cap (FbGpu *gpu, GError **error)
{
  const char *text = g_getenv (CAP);
  char *unit = NULL;
  double bytes;

  if (!text || !*text)
    return TRUE;
  bytes = g_ascii_strtod (text, &unit);
  if (!(bytes > 0) || !g_regex_match_simple ("^ *[MG](i?B)? *$", unit, G_REGEX_CASELESS, 0))
    return fb_fail (error, FB_ERROR_DEVICE,
                    CAP " is \"%s\". Give a size with its unit, such as 6GB, 7.5GB or 512MB", text);
  /* As on a card's box, GB means GiB. */
  bytes *= strpbrk (unit, "Gg") ? 0x1p30 : 0x1p20;
  gpu->is_capped = bytes < (double)gpu->memory;
  gpu->memory = gpu->is_capped ? (gint64)bytes : gpu->memory;
  return TRUE;
}

static gint64
pool_attribute (FbGpu *gpu, CUmemPool_attribute which)
{
  cuuint64_t value = 0;

  cuMemPoolGetAttribute (gpu->pool, which, &value);
  return (gint64)value;
}

static gint64
used (FbGpu *gpu)
{
  return pool_attribute (gpu, CU_MEMPOOL_ATTR_USED_MEM_CURRENT);
}

static gint64
reserved (FbGpu *gpu)
{
  return pool_attribute (gpu, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT);
}

/* Gives the driver back what is not in use, until the pool holds @size bytes. */
static void
trim (FbGpu *gpu, gint64 size)
{
  cuStreamSynchronize (gpu->stream);
  cuMemPoolTrimTo (gpu->pool, size);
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

  cuMemGetInfo (&unused, &total);
  return MIN ((gint64)unused + reserved (gpu), gpu->memory) - used (gpu);
}

void
fb_gpu_give_back (FbGpu *gpu)
{
  FB_GPU_LOCK (gpu);

  trim (gpu, used (gpu) + gpu->memory / 32);
}

gboolean
fb_gpu_lacks (FbGpu *gpu, const char *what, gint64 size, GError **error)
{
  g_autofree char *needed = fb_format_bytes ((double)size);
  g_autofree char *available = fb_format_bytes ((double)fb_gpu_available (gpu));
  g_autofree char *total = fb_format_bytes ((double)gpu->memory);

  return fb_fail (error, FB_ERROR_NO_MEMORY,
                  "%s needs %s, but the %s has %s free of %s%s. Make a dimension smaller", what,
                  needed, gpu->name, available, total, gpu->is_capped ? " (" CAP ")" : "");
}

static CUresult
allocate (FbGpu *gpu, gint64 size, CUdeviceptr *address)
{
  CUresult status;

  if (size > gpu->memory - (gpu->is_capped ? used (gpu) : 0))
    return CUDA_ERROR_OUT_OF_MEMORY;
  status = cuMemAllocFromPoolAsync (address, size, gpu->pool, gpu->stream);
  /* What the pool keeps may lie in pieces that are all too small. */
  if (status == CUDA_ERROR_OUT_OF_MEMORY) {
    trim (gpu, 0);
    status = cuMemAllocFromPoolAsync (address, size, gpu->pool, gpu->stream);
  }
  if (gpu->is_capped && reserved (gpu) > gpu->memory)
    trim (gpu, gpu->memory);
  return status;
}

GBytes *
fb_gpu_alloc (FbGpu *gpu, gint64 size, GError **error)
{
  FB_GPU_LOCK (gpu);
  Allocation allocation = { gpu };
  CUresult status;

  size = fb_round_up (MAX (size, 1), 256);
  status = allocate (gpu, size, &allocation.address);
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
