#include "cpu/blas.h"

#include <cblas.h>
#include <glib.h>
#include <sys/mman.h>
#include <sys/resource.h>

/* OpenBLAS's buffer of 128 MiB, and a new thread's stack. */
#define THREAD_SPACE ((gsize)140 << 20)

#ifdef __x86_64__
/* Exported by builds that hold the kernels of several processors, as distributions' do. */
__attribute__ ((weak)) void gotoblas_dynamic_init (void);
__attribute__ ((weak)) void gotoblas_dynamic_quit (void);

/* An OpenBLAS that is older than the processor takes it for a Pentium 4, and is four times slower.
 * It reads its kernels' name from the environment, which is safe to change only before main. */
__attribute__ ((constructor)) static void
choose_kernels (void)
{
  __builtin_cpu_init ();
  if (!gotoblas_dynamic_init || !gotoblas_dynamic_quit || g_getenv ("OPENBLAS_CORETYPE")
      || !g_str_equal (openblas_get_corename (), "Prescott") || !__builtin_cpu_supports ("avx2")
      || !__builtin_cpu_supports ("fma"))
    return;
  g_setenv ("OPENBLAS_CORETYPE", __builtin_cpu_supports ("avx512vl") ? "SkylakeX" : "Haswell",
            TRUE);
  gotoblas_dynamic_quit ();
  gotoblas_dynamic_init ();
  g_unsetenv ("OPENBLAS_CORETYPE");
}
#endif

/* OpenBLAS's own threads wait for each other by spinning, which on a busy machine makes a product
 * tens of times slower. */
void
fb_blas_prepare (void)
{
  if (openblas_get_num_threads () > 1)
    openblas_set_num_threads (1);
}

/* If OpenBLAS cannot map a thread's buffer, it tries again for ever. */
int
fb_blas_count_room (int wanted)
{
  struct rlimit limit;

  if (getrlimit (RLIMIT_AS, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY)
    return wanted;
  for (; wanted > 0; wanted /= 2) {
    void *room = mmap (NULL, wanted * THREAD_SPACE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (room != MAP_FAILED) {
      munmap (room, wanted * THREAD_SPACE);
      break;
    }
  }
  return wanted;
}
