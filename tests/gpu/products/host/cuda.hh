/* Enough of CUDA for a host compiler to run stream.cu. Each thread of a block is a coroutine. */
#include <math.h>
#include <string.h>
#include <ucontext.h>

#include "tensor/scalar.h"

#define __device__
#define __global__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __int_as_float fb_f32_from_bits
#define __uint_as_float fb_f32_from_bits
#define __float_as_uint fb_f32_bits
#define __popc __builtin_popcount
#define __ldg(address) (*(address))
#define __ldcs(address) (*(address))
#define make_uint4(...) (uint4{ __VA_ARGS__ })
#define make_float2(...) (float2{ __VA_ARGS__ })

struct alignas (8) uint2 { unsigned x, y; };
struct alignas (16) uint4 { unsigned x, y, z, w; };
struct alignas (8) float2 { float x, y; };
struct alignas (16) float4 { float x, y, z, w; };

static uint4 threadIdx, blockIdx;
static ucontext_t scheduler, threads[1024];
static int n_threads;

struct Barrier {
  int arrived, turn;

  void wait (int count)
  {
    int own = turn;

    if (++arrived == count)
      arrived = 0, turn++;
    while (turn == own)
      swapcontext (&threads[threadIdx.x], &scheduler);
  }
};

static Barrier block_barrier, warp_barriers[32];

#define __syncthreads() block_barrier.wait (n_threads)
#define __syncwarp() warp_barriers[threadIdx.x / 32].wait (32)

template <typename T> struct Lanes { T of[32]; };

/* The @x of each lane of the warp. */
template <typename T> static Lanes<T>
exchange (T x)
{
  static Lanes<T> warps[32];

  warps[threadIdx.x / 32].of[threadIdx.x % 32] = x;
  __syncwarp ();
  Lanes<T> all = warps[threadIdx.x / 32];
  __syncwarp ();
  return all;
}

static int min (int a, int b) { return a < b ? a : b; }
static int max (int a, int b) { return a > b ? a : b; }
static int __shfl_sync (unsigned, int x, int lane) { return exchange (x).of[lane]; }

static int
__shfl_up_sync (unsigned, int x, int distance)
{
  int lane = threadIdx.x % 32;

  return exchange (x).of[lane < distance ? lane : lane - distance];
}

static unsigned
__ballot_sync (unsigned, bool vote)
{
  Lanes<bool> votes = exchange (vote);
  unsigned bits = 0;

  for (int lane = 0; lane < 32; lane++)
    bits |= unsigned (votes.of[lane]) << lane;
  return bits;
}

static unsigned
__byte_perm (unsigned low, unsigned high, unsigned places)
{
  unsigned long long bytes = (unsigned long long)high << 32 | low;
  unsigned word = 0;

  for (int i = 0; i < 4; i++)
    word |= unsigned (bytes >> 8 * (places >> 4 * i & 7) & 255) << 8 * i;
  return word;
}

/* No case reaches these. */
unsigned __reduce_max_sync (unsigned, unsigned), atomicMax (unsigned *, unsigned);
unsigned atomicAnd (unsigned *, unsigned), atomicOr (unsigned *, unsigned);

/* The PTX that is left is for prefetches, and for wide stores, which the cases' odd rows rule out. */
#define volatile(...) ("")
