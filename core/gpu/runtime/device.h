/* One GPU, or the profile of one, and its memory. */
#pragma once

#include "base/error.h"
#include "gpu/runtime/cache.h"
#include "gpu/runtime/rates.h"
#include "tensor/tensor.h"

#include <cuda.h>

/* CUDA 13's headers bind a second version, which drivers before CUDA 12.8 lack. */
#ifdef cuEventElapsedTime
#undef cuEventElapsedTime
CUresult CUDAAPI cuEventElapsedTime (float *milliseconds, CUevent start, CUevent end);
#endif

struct FbGpu {
  char *name;
  int arch; /* 90 for compute capability 9.0 */
  int multiprocessors;
  int shared_bytes; /* the most that a block can opt in to */
  gint64 l2_bytes, memory;
  gboolean is_capped; /* @memory is what we may use, and less than the card has */
  double peak_flops;  /* of bf16, or before Ampere of f16 */
  double rates[FB_N_RATES], peak_bytes_per_s;

  char *profile; /* if set, there is no GPU behind this: the next three are NULL */
  CUcontext context;
  CUstream stream;
  CUmemoryPool pool;
  CUdevice device;

  /* Held by whoever puts work on @stream, so that nothing of ours overlaps a timing. */
  GRecMutex lock;
  int lock_depth;
  int lock_file; /* or -1 */
  gboolean excludes_others;
  FbCache *cache;

  /* compiler.c's */
  GMutex modules_lock;
  GCond modules_changed;
  GHashTable *modules;
  GAsyncQueue *compilers; /* of idle FbCompilers */
};

/* Its name and sizes alone, with no context. */
FbGpu *fb_gpu_inspect (int ordinal, GError **error);
FbGpu *fb_gpu_open (int ordinal, GError **error);
FbGpu *fb_gpu_open_profile (const char *profile, GError **error);
void fb_gpu_free (FbGpu *gpu);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbGpu, fb_gpu_free)

/* Turns a driver's status into an error: FB_ERROR_NO_MEMORY, FB_ERROR_DEVICE_LOST for a fault that
 * ends the context, or else FB_ERROR_REFUSED. */
gboolean fb_cuda_check (CUresult status, const char *call, GError **error);
#define FB_CUDA(call, error) fb_cuda_check (call, #call, error)

/* Makes the context current on this thread. */
void fb_gpu_enter (FbGpu *gpu);

/* Processes whose FUSEBOARD_GPU_LOCK names one file hold it shared while they hold their own lock,
 * and exclusively while they time. fb_gpu_open opens it. */
gboolean fb_gpu_open_lock_file (FbGpu *gpu, GError **error);
typedef FbGpu FbGpuLocker;
FbGpuLocker *fb_gpu_lock (FbGpu *gpu);
void fb_gpu_unlock (FbGpuLocker *gpu);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbGpuLocker, fb_gpu_unlock)
/* Enters, and takes the lock until the end of the scope. */
#define FB_GPU_LOCK(gpu) g_autoptr (FbGpuLocker) gpu_locker G_GNUC_UNUSED = fb_gpu_lock (gpu)
/* Waits for the work of those other processes, and keeps them off the GPU until the outermost
 * FB_GPU_LOCK, which the caller must be in, ends. */
void fb_gpu_exclude_others (FbGpu *gpu);

gboolean fb_gpu_wait (FbGpu *gpu, GError **error);

/* Lowers @gpu's memory to what FUSEBOARD_GPU_MEMORY allows. fb_gpu_open does. */
gboolean fb_gpu_read_memory_cap (FbGpu *gpu, GError **error);
/* Device memory, aligned to 256 bytes. It is allocated and freed in the stream's order, so work
 * that is queued may outlive the last reference. */
GBytes *fb_gpu_alloc (FbGpu *gpu, gint64 size, GError **error);
FbTensor *fb_gpu_tensor_new (FbGpu *gpu, const FbType *type, GError **error);
/* Bytes that an allocation could have now. */
gint64 fb_gpu_available (FbGpu *gpu);
/* Fails with FB_ERROR_NO_MEMORY, saying that @what needs @size bytes and what there is. */
gboolean fb_gpu_lacks (FbGpu *gpu, const char *what, gint64 size, GError **error);
/* Lets other programs have most of the memory that is not in use. */
void fb_gpu_give_back (FbGpu *gpu);

static inline CUdeviceptr
fb_address (GBytes *memory)
{
  return memory ? (CUdeviceptr)g_bytes_get_data (memory, NULL) : 0;
}

static inline gint64
fb_ceil_div (gint64 a, gint64 b)
{
  return (a + b - 1) / b;
}

static inline gint64
fb_round_up (gint64 a, gint64 multiple)
{
  return fb_ceil_div (a, multiple) * multiple;
}

/* Both have finished when they return. */
gboolean fb_gpu_write (FbGpu *gpu, CUdeviceptr to, gconstpointer from, gsize size, GError **error);
gboolean fb_gpu_read (FbGpu *gpu, gpointer to, CUdeviceptr from, gsize size, GError **error);
