/* Enough of CUDA for a host compiler to run a generated kernel. Each thread of a block is a
 * coroutine, and a shuffle or a barrier lets all the others catch up. */
#include <math.h>
#include <string.h>

#define __device__
#define __global__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__
#define __align__(bytes) __attribute__ ((aligned (bytes)))
#define __launch_bounds__(threads)
#define __shared__ static
#define __expf expf
#define __int_as_float fb_f32_from_bits
#define __uint_as_float fb_f32_from_bits

struct alignas (8) uint2 {
  unsigned x, y;
};
struct alignas (16) uint4 {
  unsigned x, y, z, w;
};

/* The test defines these. */
extern "C" {
extern uint2 threadIdx, blockIdx;
void fb_emulated_barrier (void);
}

#define __syncthreads fb_emulated_barrier

template <typename T>
static T
__shfl_xor_sync (unsigned mask, T x, int distance)
{
  static T offered[1024];

  offered[threadIdx.x] = x;
  __syncthreads ();
  x = offered[threadIdx.x ^ distance];
  __syncthreads ();
  return x;
}

template <typename T>
static T
rsqrt (T x)
{
  return 1 / sqrt (x);
}

template <typename A, typename B>
static auto
max (A a, B b)
{
  return a > b ? a : b;
}

template <typename A, typename B>
static auto
min (A a, B b)
{
  return a < b ? a : b;
}

template <typename Args>
static void
start (void (*kernel) (Args), const void *args)
{
  kernel (*(const Args *)args);
}

/* What fb_emulate_plain runs for a reference kernel. */
#define START(kernel)                                                                              \
  extern "C" void start_##kernel (const void *args, void *, int) { start (kernel, args); }
/* Only one thread runs at a time. */
#define atomicAnd(word, bits) (*(word) &= (bits))
#define atomicOr(word, bits) (*(word) |= (bits))

#define FB_OVERLAPS_PREVIOUS
#include "gpu/generate/cells.cuh"
#include "gpu/generate/rows.cuh"
