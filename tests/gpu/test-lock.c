/* FUSEBOARD_GPU_LOCK, as another process sees it. */
#include "graphs.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

static gboolean
open_lock (FbGpu *gpu, const char *path, GError **error)
{
  gboolean is_open;

  g_setenv ("FUSEBOARD_GPU_LOCK", path, TRUE);
  is_open = fb_gpu_open_lock_file (gpu, error);
  g_unsetenv ("FUSEBOARD_GPU_LOCK");
  return is_open;
}

static gboolean
can_take (const char *path, int mode)
{
  int file = open (path, O_RDONLY | O_CLOEXEC);
  gboolean is_taken;

  g_assert_cmpint (file, >=, 0);
  is_taken = flock (file, mode | LOCK_NB) == 0;
  close (file);
  return is_taken;
}

static void
test_turns (void)
{
  g_autofree char *path = fb_test_path ("gpu.lock");
  FbGpu *gpu = &(FbGpu){ .lock_file = -1 };

  g_rec_mutex_init (&gpu->lock);
  g_assert_true (open_lock (gpu, path, NULL));
  g_assert_true (can_take (path, LOCK_EX));
  fb_gpu_lock (gpu);
  g_assert_true (can_take (path, LOCK_SH));
  g_assert_false (can_take (path, LOCK_EX));

  fb_gpu_lock (gpu);
  fb_gpu_exclude_others (gpu);
  g_assert_false (can_take (path, LOCK_SH));
  fb_gpu_unlock (gpu);
  g_assert_false (can_take (path, LOCK_SH));

  fb_gpu_unlock (gpu);
  g_assert_true (can_take (path, LOCK_EX));
  close (gpu->lock_file);
  g_rec_mutex_clear (&gpu->lock);
}

static void
test_bad_path (void)
{
  g_autofree char *path = fb_test_path ("missing/gpu.lock");
  g_autoptr (GError) error = NULL;

  g_assert_false (open_lock (&(FbGpu){ .lock_file = -1 }, path, &error));
  g_assert_error (error, FB_ERROR, FB_ERROR_DEVICE);
  g_assert_nonnull (g_strrstr (error->message, path));
}

void
fb_add_lock_tests (void)
{
  g_test_add_func ("/lock/turns", test_turns);
  g_test_add_func ("/lock/bad-path", test_bad_path);
}
