/* A tile of a product in any arithmetic. Each thread sums 4 by 4 of its cells. */
#pragma once

constexpr int TILE = FB_PLAIN_TILE, THREADS = 4 * TILE, STEP = 16;

struct Tile : Place<TILE> {
  T sums[4][4] = {};
  float sizes[4][4] = {}; /* of the terms, each times its relative error */

  using Place::Place;

  /* The i-th of the rows, or columns, of the operands that this thread loads. */
  static int line (int i) { return threadIdx.x / STEP + i * (TILE / 4); }

  /* @locate (k, a, b) gives the offsets of this thread's cells of term k, and leaves -1 for a zero.
   */
  template <typename Locate>
  __device__ __forceinline__ void add (const FbPlainArgs &args, i64 depth, Locate locate)
  {
    __shared__ __align__ (16) T left[STEP][TILE + 4], right[STEP][TILE + 4];
    __shared__ __align__ (16) float left_error[STEP][TILE + 4], right_error[STEP][TILE + 4];
    const float error = term_error (args, depth);
    const int k = threadIdx.x % STEP, down = threadIdx.x / 16 * 4, across = threadIdx.x % 16 * 4;

    for (i64 start = 0; start < depth; start += STEP) {
      i64 a[4] = { -1, -1, -1, -1 }, b[4] = { -1, -1, -1, -1 };

      if (start + k < depth)
        locate (start + k, a, b);
      __syncthreads ();
      EACH (i)
      {
        T x = a[i] < 0 ? 0 : load (args.in[0], a[i]);

        left[k][line (i)] = x;
        left_error[k][line (i)] =
          fb_size (x) * error + (a[i] < 0 ? 0 : fb_read_bound (args.in[0], a[i]));
        right[k][line (i)] = b[i] < 0 ? 0 : load (args.in[1], b[i]);
        right_error[k][line (i)] = b[i] < 0 ? 0 : fb_read_bound (args.in[1], b[i]);
      }
      __syncthreads ();
      FB_UNROLL
      for (int s = 0; s < STEP; s++)
        EACH (i) EACH (j) sums[i][j] += left[s][down + i] * right[s][across + j];
      if (args.out[0].bound) {
        FB_UNROLL
        for (int s = 0; s < STEP; s++)
          EACH (i) EACH (j) sizes[i][j] += left_error[s][down + i] * fb_size (right[s][across + j]);
      }
      /* Such as a dequantised weight, which a kernel rounds for the tensor cores. */
      if (args.out[0].bound && args.in[1].bound) {
#pragma unroll 1
        for (int s = 0; s < STEP; s++)
          EACH (i)
        EACH (j)
        sizes[i][j] +=
          (fb_size (left[s][down + i]) + left_error[s][down + i]) * right_error[s][across + j];
      }
    }
  }

  /* @a_line (row) and @b_line (column) give the offset of a line's first term, or -1 for zeros. */
  template <typename A, typename B>
  __device__ __forceinline__ void add_lines (const FbPlainArgs &args, i64 depth, A a_line,
                                             i64 a_step, B b_line, i64 b_step)
  {
    i64 a_starts[4], b_starts[4];

    EACH (i)
    {
      a_starts[i] = a_line (row + line (i));
      b_starts[i] = b_line (column + line (i));
    }
    add (args, depth, [&] (i64 k, i64 *a, i64 *b) {
      EACH (i)
      {
        a[i] = a_starts[i] < 0 ? -1 : a_starts[i] + k * a_step;
        b[i] = b_starts[i] < 0 ? -1 : b_starts[i] + k * b_step;
      }
    });
  }

  static T load (const FbPlainTensor &t, i64 offset)
  {
    return t.dtype == FB_BF16 ? (T)fb_load_f32 (t.data, offset, FB_BF16) : fb_read<T> (t, offset);
  }

  /* Calls @store (row, column, sum, bound) for this thread's cells. */
  template <typename Store>
  __device__ __forceinline__ void finish (const FbPlainArgs &args, Store store)
  {
    EACH (i) EACH (j)
    {
      store (row + threadIdx.x / 16 * 4 + i, column + threadIdx.x % 16 * 4 + j, sums[i][j],
             sum_bound (args, sums[i][j], sizes[i][j]));
    }
  }
};
