/* Where the copy engine finds an operand's boxes. In the TAPPED form of a convolution, the terms
 * are a list of taps, each with all channels: the image is read in the engine's im2col mode,
 * shifted by the tap, and the filters are one matrix for each tap. Each phase of a transposed
 * convolution has a list of its own. */
#pragma once

#include "gpu/products/pipeline.cu"
#include "gpu/products/tiles.cu"

#if TAPPED
/* The channels fill whole stages. */
constexpr int TAP_TERMS = ceil_div (K, 128 / SIZE) * (128 / SIZE);
constexpr bool EQUAL_DEPTHS = TAPS_OF_EACH > 0;

DEVICE int
count_terms (const Tile &tile)
{
  return TAP_TERMS
         * (EQUAL_DEPTHS ? TAPS_OF_EACH : FIRST_TAP[tile.batch + 1] - FIRST_TAP[tile.batch]);
}

DEVICE const Tap &
tap_at (const Tile &tile, int k)
{
  return TAPS[(EQUAL_DEPTHS ? TAPS_OF_EACH * tile.batch : FIRST_TAP[tile.batch])
              + unsigned (k) / TAP_TERMS];
}

template <bool MULTICAST>
DEVICE void
load_pixels (const TensorMap &map, const Tile &tile, unsigned first, int k, unsigned to,
             unsigned barrier)
{
  const Tap &tap = tap_at (tile, k);
  int channel = unsigned (k) % TAP_TERMS, image = first / (GRID_W * GRID_H);
  int x = first % GRID_W * STEP_W + LOWER_W, y = first / GRID_W % GRID_H * STEP_H + LOWER_H;

#define IM2COL "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
#define IM2COL_OPERANDS                                                                            \
  "r"(to), "l"(&map), "r"(barrier), "r"(channel), "r"(x), "r"(y), "r"(image), "h"(tap.x),          \
    "h"(tap.y), "h"((short)3)
  if constexpr (MULTICAST)
    asm volatile(
      IM2COL
      ".multicast::cluster [%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8}, %9;" ::IM2COL_OPERANDS
      : "memory");
  else
    asm volatile(IM2COL " [%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8};" ::IM2COL_OPERANDS
                 : "memory");
}
#else
constexpr bool EQUAL_DEPTHS = !RAGGED_TERMS;

/* An empty group takes one stage of zeros. */
DEVICE int
count_terms (const Tile &tile)
{
  return RAGGED_TERMS ? max (tile.terms, 1) : K;
}
#endif

enum Side { SIDE_A, SIDE_B };

template <Side SIDE> constexpr bool IS_IMAGE = TAPPED && (SIDE == SIDE_B) == TRANSPOSED;

/* The box of a matrix from its row of a, or column of b, @first and term @k on. */
template <Side SIDE>
DEVICE Corner
corner_at (const Tile &tile, int first, int k)
{
  constexpr bool ALONG_K = SIDE == SIDE_A ? A_ALONG_K : B_ALONG_K;
  int matrix = tile.batch;

  /* A matrix of the map is the stage of terms from any one on. A box that starts above it has zeros
   * there, and so ends with the group. */
  if constexpr (RAGGED_TERMS)
    return { first, min (0, tile.terms - k - 128 / SIZE), tile.first_term + k };
  if constexpr (SIDE == SIDE_B && B_BITS < 8)
    k = to_bytes<B_BITS> (k);
#if TAPPED
  matrix = tap_at (tile, k).filter;
  k = unsigned (k) % TAP_TERMS;
#endif
  return { ALONG_K ? k : first, ALONG_K ? first : k,
           int (SIDE == SIDE_A ? a_batch_offset (matrix) / A_BATCH_UNIT
                               : b_batch_offset (matrix) / B_BATCH_UNIT) };
}

/* With MULTICAST, into both blocks of the cluster. */
template <Side SIDE, bool MULTICAST = false>
DEVICE void
load_operand (const TensorMap &map, const Tile &tile, int first, int k, unsigned to,
              unsigned barrier, unsigned long long policy = EVICT_NORMAL)
{
#if TAPPED
  if constexpr (IS_IMAGE<SIDE>)
    return load_pixels<MULTICAST> (map, tile, first, k, to, barrier);
#endif
  if constexpr (MULTICAST)
    multicast_box (map, corner_at<SIDE> (tile, first, k), to, barrier);
  else
    load_box (map, corner_at<SIDE> (tile, first, k), to, barrier, policy);
}
