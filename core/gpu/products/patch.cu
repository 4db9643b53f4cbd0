/* A 2-D convolution with few input channels, and the max pooling behind it, if any.
 *
 * With so few channels a tap is too short a run to load, but a row of a window is one run of terms
 * in a channels-last image. So a block keeps a patch of the image in shared memory, and reads the
 * tensor cores' operands straight from it. All of its 64 filters stay in shared memory too. A tile
 * is TILE_H by TILE_W pixels of the convolution; with pooling, neighbouring tiles overlap. */

#include "gpu/products/result.cu"

constexpr int THREADS = WARPS * 32;
constexpr int PATCH_H = (TILE_H - 1) * STRIDE_H + (WINDOW_H - 1) * DILATION_H + 1;
constexpr int PATCH_RUN = ((TILE_W - 1) * STRIDE_W + WINDOW_W) * PADDED_CHANNELS;
/* A row of a window is WINDOW_RUN terms, taken in eights. */
constexpr int WINDOW_RUN = WINDOW_W * PADDED_CHANNELS, EIGHTS = ceil_div (WINDOW_RUN, 8);
constexpr int STEPS = ceil_div (WINDOW_H * EIGHTS, 2);
constexpr int DOWN = ceil_div (RESULT_H, KEPT_H), ACROSS = ceil_div (RESULT_W, KEPT_W);
constexpr int LOADS_H = ceil_div (PATCH_H, WARPS), LOADS_W = ceil_div (PATCH_RUN, 32);

struct Shared {
  uint4 filters[STEPS * 2][64];
  unsigned short patch[PATCH_H][PATCH_PITCH];
  uint4 pixels[POOLED ? PIXELS : 1][8];
};

struct Operands {
  const unsigned short *x, *w;
  const void *unused[5];
};

struct Tile {
  int image, result_y, result_x, y, x;

  DEVICE
  Tile (unsigned number)
      : image (number / (DOWN * ACROSS)), result_y (number / ACROSS % DOWN * KEPT_H),
        result_x (number % ACROSS * KEPT_W), y (result_y * POOL_STRIDE_H - POOL_PRE_H),
        x (result_x * POOL_STRIDE_W - POOL_PRE_W)
  {
  }
};

/* Where the @term-th of a run of pixels with padded channels lies in a tensor. */
template <long long PIXEL, long long CHANNEL>
DEVICE long long
run_offset (unsigned term)
{
  if constexpr (PIXEL == PADDED_CHANNELS && CHANNEL == 1)
    return term;
  else
    return term / PADDED_CHANNELS * PIXEL + term % PADDED_CHANNELS * CHANNEL;
}

/* The filters' order is such that the sums which a lane ends up with are of eight neighbouring
 * channels. */
DEVICE void
load_filters (const Operands &operands, Shared &shared)
{
#pragma unroll 3
  for (int first = 0; first < STEPS * 128; first += THREADS) {
    unsigned at = first + threadIdx.x, eight = at % (STEPS * 2), place = at / (STEPS * 2);
    int filter =
      blockIdx.y * 64 + place / 32 * 32 + place / 2 % 4 * 8 + place / 8 % 4 * 2 + place % 2;
    int y = eight / EIGHTS;
    const unsigned short *row = operands.w + filter * W_N + y * W_H;
    uint4 chunk = {};
    UNROLL
    for (int i = 0; i < 8; i++) {
      unsigned term = eight % EIGHTS * 8 + i;
      if (filter < N && y < WINDOW_H && term < WINDOW_RUN && term % PADDED_CHANNELS < CHANNELS)
        (&chunk.x)[i / 2] |= __ldg (row + run_offset<W_W, W_C> (term)) << i % 2 * 16;
    }
    if (place < 64)
      shared.filters[eight][place] = chunk;
  }
  if constexpr (WGMMA)
    fence_async_proxy ();
}

using Fetched = unsigned short[LOADS_H][LOADS_W];

DEVICE void
fetch_patch (const Operands &operands, const Tile &tile, Fetched &fetched)
{
  int top = tile.y * STRIDE_H - PRE_H + int (threadIdx.x / 32), left = tile.x * STRIDE_W - PRE_W;
  const unsigned short *corner = operands.x + tile.image * X_N + top * X_H + left * X_W;
  /* Keeps the compiler from working the address out again under each load's condition. */
  asm("" : "+l"(corner));
  UNROLL
  for (int j = 0; j < LOADS_W; j++) {
    unsigned term = j * 32 + threadIdx.x % 32;
    bool real =
      left * PADDED_CHANNELS + term < IN_W * PADDED_CHANNELS && term % PADDED_CHANNELS < CHANNELS;
    const unsigned short *from = corner + run_offset<X_W, X_C> (term);
    UNROLL
    for (int i = 0; i < LOADS_H; i++)
      fetched[i][j] =
        real && unsigned (top + i * WARPS) < IN_H ? __ldg (from + i * WARPS * X_H) : 0;
  }
}

DEVICE void
store_patch (const Fetched &fetched, Shared &shared)
{
  UNROLL
  for (int n = 0; n < LOADS_H * LOADS_W; n++) {
    int y = n / LOADS_W * WARPS + threadIdx.x / 32, at = n % LOADS_W * 32 + threadIdx.x % 32;
    if ((n / LOADS_W + 1 < LOADS_H || y < PATCH_H) && (n % LOADS_W + 1 < LOADS_W || at < PATCH_RUN))
      shared.patch[y][at] = fetched[n / LOADS_W][n % LOADS_W];
  }
}

/* This lane's two terms of the @eight-th eight of a window. What lies past the window's row must be
 * cleared: its weight is zero, but it could be NaN. */
DEVICE unsigned
load_terms (const unsigned short *window, int eight)
{
  if (eight >= WINDOW_H * EIGHTS)
    return 0;
  int first = eight % EIGHTS * 8, left = WINDOW_RUN - first - int (threadIdx.x % 4) * 2;
  unsigned pair = *(const unsigned *)(window + eight / EIGHTS * DILATION_H * PATCH_PITCH + first);
  return first + 8 <= WINDOW_RUN ? pair : pair & (left >= 2 ? ~0u : left == 1 ? 0xffff : 0);
}

/* Convolves 16 pixels of the tile, of which this lane has @pixel and the eighth after it. */
DEVICE void
multiply (const Shared &shared, unsigned pixel, float (&sums)[32])
{
  const unsigned short *windows[2];
  UNROLL
  for (int i = 0; i < 2; i++) {
    unsigned at = min (pixel + i * 8, TILE_H * TILE_W - 1);
    windows[i] = &shared.patch[at / TILE_W * STRIDE_H]
                              [at % TILE_W * STRIDE_W * PADDED_CHANNELS + threadIdx.x % 4 * 2];
  }

  uint4 a[STEPS];
  UNROLL
  for (int i = 0; i < STEPS * 4; i++)
    (&a[i / 4].x)[i % 4] = load_terms (windows[i % 2], i / 2);

#if WGMMA
  /* The next eight terms lie 1024 bytes on, and the next eight filters 128. */
  constexpr unsigned long long STRIDES = 128ull / 16 << 32 | 1024 / 16 << 16;
  UNROLL
  for (int i = 0; i < STEPS * 4; i++)
    asm volatile("" : "+r"((&a[i / 4].x)[i % 4]));
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
  UNROLL
  for (int step = 0; step < STEPS; step++)
    wgmma (sums, a[step], STRIDES | ((shared_base () & 0x3ffff) / 16 + step * 128), step > 0);
  asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
  UNROLL
  for (int i = 0; i < 32; i++)
    asm volatile("" : "+f"(sums[i])::"memory");
#else
  int lane = threadIdx.x % 32;
  UNROLL
  for (int i = 0; i < 32; i++)
    sums[i] = 0;
  UNROLL
  for (int i = 0; i < STEPS * 4; i++) {
    int eight = i / 4 * 2 + lane / 8 % 2, place = i % 4 * 16 + lane / 16 * 8 + lane % 8;
    uint4 b = load_fragments<false> (shared_base () + eight * 1024 + place * 16);
    mma (&sums[i % 4 * 8], a[i / 4], b.x, b.y);
    mma (&sums[i % 4 * 8 + 4], a[i / 4], b.z, b.w);
  }
#endif
}

#if POOLED
DEVICE uint4 &
kept (Shared &shared, unsigned pixel, int chunk)
{
  return shared.pixels[pixel][chunk ^ pixel % 2 * 4];
}

DEVICE uint4
narrow (const float (&run)[8])
{
  uint4 v;
  UNROLL
  for (int i = 0; i < 4; i++)
    asm("cvt.rn." POOLED_PAIR ".f32 %0, %2, %1;"
        : "=r"((&v.x)[i])
        : "f"(run[i * 2]), "f"(run[i * 2 + 1]));
  return v;
}

DEVICE void
pool (const FbArgs &args, const Tile &tile, Shared &shared)
{
  for (unsigned at = threadIdx.x; at < KEPT_H * KEPT_W * 8; at += THREADS) {
    int y = at / 8 / KEPT_W, x = at / 8 % KEPT_W, channel = blockIdx.y * 64 + at % 8 * 8;
    int corner = y * POOL_STRIDE_H * TILE_W + x * POOL_STRIDE_W;
    uint4 top = kept (shared, corner, at % 8);
    UNROLL
    for (int i = 1; i < POOL_H * POOL_W; i++) {
      uint4 next = kept (shared, corner + i / POOL_W * TILE_W + i % POOL_W, at % 8);
      UNROLL
      for (int j = 0; j < 4; j++)
        asm("max.NaN." POOLED_PAIR " %0, %0, %1;" : "+r"((&top.x)[j]) : "r"((&next.x)[j]));
    }

    y += tile.result_y, x += tile.result_x;
    if (y >= RESULT_H || x >= RESULT_W || channel >= N)
      continue;
    auto to = (unsigned short *)args.out[0] + tile.image * Y_N + channel * Y_C + y * Y_H + x * Y_W;
    if constexpr (Y_C == 1 && (Y_N | Y_H | Y_W) % 8 == 0) {
      *(uint4 *)to = top;
    } else {
      UNROLL
      for (int i = 0; i < 8; i++)
        to[i * Y_C] = (&top.x)[i / 2] >> i % 2 * 16;
    }
  }
}
#endif

DEVICE void
finish_pixels (const FbArgs &args, const Tile &tile, unsigned first, float (&sums)[32],
               Shared &shared, float &amax)
{
  UNROLL
  for (int n = 0; n < 4; n++) {
    unsigned pixel = first + n / 2 * 8;
    int chunk = n % 2 * 4 + threadIdx.x % 4, channel = blockIdx.y * 64 + chunk * 8;
    int y = tile.y + pixel / TILE_W, x = tile.x + pixel % TILE_W;
    int row = (tile.image * OUT_H + y) * OUT_W + x;
    bool real = unsigned (y) < OUT_H && unsigned (x) < OUT_W;
    float run[8];
    UNROLL
    for (int i = 0; i < 8; i++)
      run[i] = sums[n % 2 * 16 + i / 2 * 4 + n / 2 * 2 + i % 2];
#if POOLED
    /* Without a branch, what the epilogue loads for each channel is loaded once. */
    activate_cells (args, 0, real ? row : 0, N % 64 ? min (channel, N - 8) : channel, run, amax);
    uint4 cells = narrow (run);
    UNROLL
    for (int i = 0; i < 4; i++)
      (&cells.x)[i] = real ? (&cells.x)[i] : POOL_PADDING;
    kept (shared, pixel, chunk) = cells;
#else
    if (real && pixel < TILE_H * TILE_W && channel < N)
      finish_run (args, 0, row, channel, run, amax);
#endif
  }
}

extern "C" __global__ void
__launch_bounds__ (THREADS, 2)
  product (const Operands operands, const __grid_constant__ FbArgs args)
{
  constexpr unsigned TILES = IMAGES * DOWN * ACROSS;
  Shared &shared = *(Shared *)shared_memory;
  Fetched fetched;
  float amax = 0;

  fb_await_previous ();
  fetch_patch (operands, Tile (blockIdx.x), fetched);
  load_filters (operands, shared);
  for (unsigned number = blockIdx.x; number < TILES; number += gridDim.x) {
    store_patch (fetched, shared);
    __syncthreads ();
    if (number + gridDim.x < TILES)
      fetch_patch (operands, Tile (number + gridDim.x), fetched);
#pragma unroll 1
    for (int first = 0; first < PIXELS; first += WARPS * 16) {
      unsigned pixel = first + threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4;
      float sums[32];
      multiply (shared, pixel, sums);
      finish_pixels (args, Tile (number), pixel, sums, shared, amax);
    }
    __syncthreads ();
#if POOLED
    pool (args, Tile (number), shared);
#endif
  }
  finish_amax (args, amax);
}
