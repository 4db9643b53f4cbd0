/* Turns at the GPU: among our threads, and through FUSEBOARD_GPU_LOCK among processes. */
#include "gpu/runtime/device.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

gboolean
fb_gpu_open_lock_file (FbGpu *gpu, GError **error)
{
  const char *path = g_getenv ("FUSEBOARD_GPU_LOCK");

  if (!path || !*path)
    return TRUE;
  gpu->lock_file = open (path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  return gpu->lock_file >= 0
         || fb_fail (error, FB_ERROR_DEVICE, "cannot open %s, which FUSEBOARD_GPU_LOCK names: %s",
                     path, g_strerror (errno));
}

static void
take_file (FbGpu *gpu, int mode)
{
  if (gpu->lock_file >= 0)
    while (flock (gpu->lock_file, mode) != 0 && errno == EINTR)
      continue;
}

/* What is queued must end first, or it would run during another process's timing. */
static void
release_file (FbGpu *gpu)
{
  if (gpu->lock_file < 0)
    return;
  if (gpu->stream)
    cuStreamSynchronize (gpu->stream);
  flock (gpu->lock_file, LOCK_UN);
  gpu->excludes_others = FALSE;
}

FbGpuLocker *
fb_gpu_lock (FbGpu *gpu)
{
  fb_gpu_enter (gpu);
  g_rec_mutex_lock (&gpu->lock);
  if (gpu->lock_depth++ == 0)
    take_file (gpu, LOCK_SH);
  return gpu;
}

void
fb_gpu_unlock (FbGpuLocker *gpu)
{
  if (--gpu->lock_depth == 0)
    release_file (gpu);
  g_rec_mutex_unlock (&gpu->lock);
}

void
fb_gpu_exclude_others (FbGpu *gpu)
{
  if (gpu->lock_file < 0 || gpu->excludes_others)
    return;
  /* Two processes that kept their shares while they waited would wait for ever. */
  release_file (gpu);
  take_file (gpu, LOCK_EX);
  gpu->excludes_others = TRUE;
}
