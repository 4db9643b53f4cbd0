/* A tile of a product of floats with at most 16 bits, on tensor cores. TF32 holds each such float
 * exactly. They add only STEP terms at a time, so that their truncation does not build up. Each of
 * 16 warps sums 32 by 32 cells. */
#pragma once

constexpr int TILE = FB_PLAIN_NARROW_TILE, THREADS = 4 * TILE, STEP = 16, RUN = STEP / 2;

/* Adds STEP terms of two rows and a column to each lane's two by two cells. The four lanes that
 * share a line each bring four of its terms. */
FB_INLINE void
add_step (float (&sums)[4], const float4 &upper, const float4 &lower, const float4 &column)
{
  float step[4] = {};

  FB_UNROLL
  for (int half = 0; half < 2; half++)
    asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32"
        " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(step[0]), "+f"(step[1]), "+f"(step[2]), "+f"(step[3])
        : "r"(__float_as_uint (half ? upper.z : upper.x)),
          "r"(__float_as_uint (half ? lower.z : lower.x)),
          "r"(__float_as_uint (half ? upper.w : upper.y)),
          "r"(__float_as_uint (half ? lower.w : lower.y)),
          "r"(__float_as_uint (half ? column.z : column.x)),
          "r"(__float_as_uint (half ? column.w : column.y)));
  EACH (i) sums[i] += step[i];
}

FB_INLINE float
to_tf32 (float x)
{
  unsigned bits;

  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
  return x != x ? FB_NAN : __uint_as_float (bits);
}

template <FbDtype D>
FB_INLINE void
load_cells (const void *data, i64 offset, i64 step, int count, float (&x)[RUN])
{
  using Cell = typename FbCell<D>::Type;
  using Word = typename FbWord<sizeof (Cell) == 1 ? 8 : 16>::Type;
  const Cell *first = (const Cell *)data + offset;
  alignas (16) Cell cells[RUN];

  if (step == 1 && count >= RUN && (i64)first % sizeof (Word) == 0) {
    FB_UNROLL
    for (int i = 0; i < sizeof cells / sizeof (Word); i++)
      ((Word *)cells)[i] = ((const Word *)first)[i];
  } else {
    FB_UNROLL
    for (int i = 0; i < RUN; i++)
      cells[i] = i < count ? first[i * step] : 0;
  }
  FB_UNROLL
  for (int i = 0; i < RUN; i++)
    x[i] = fb_load_f32 (cells, i, D);
}

/* Up to @count terms, and then zeros. */
FB_INLINE void
load_run (const void *data, int dtype, i64 offset, i64 step, int count, float (&x)[RUN])
{
  if (dtype == FB_BF16)
    load_cells<FB_BF16> (data, offset, step, count, x);
  else if (dtype == FB_F16)
    load_cells<FB_F16> (data, offset, step, count, x);
  else if (dtype == FB_F8E4M3)
    load_cells<FB_F8E4M3> (data, offset, step, count, x);
  else if (dtype == FB_F8E5M2)
    load_cells<FB_F8E5M2> (data, offset, step, count, x);
  else
    load_cells<FB_F32> (data, offset, step, count, x);
}

FB_INLINE void
store_run (float4 *to, const float (&x)[RUN])
{
  to[0] = { x[0], x[1], x[2], x[3] };
  to[1] = { x[4], x[5], x[6], x[7] };
}

struct Tile : Place<TILE> {
  /* By 16 rows and 8 columns. */
  float sums[2][4][4] = {};
  float sizes[2][4][4] = {}; /* of the terms, each times its relative error */

  using Place::Place;

  static int top () { return threadIdx.x / 32 % 4 * 32 + threadIdx.x % 32 / 4; }
  static int left () { return threadIdx.x / 128 * 32; }

  template <bool OF_SIZES>
  static __device__ __forceinline__ void multiply (float (&to)[2][4][4], const float4 (*a)[4],
                                                   const float4 (*b)[4])
  {
    const int part = threadIdx.x % 4;
    float4 rows[4];

    EACH (i) rows[i] = a[top () + 8 * i][part];
    EACH (j)
    {
      float4 c = b[left () + 8 * j + threadIdx.x % 32 / 4][part];

      if (OF_SIZES)
        c = { fabsf (c.x), fabsf (c.y), fabsf (c.z), fabsf (c.w) };
      add_step (to[0][j], rows[0], rows[1], c);
      add_step (to[1][j], rows[2], rows[3], c);
    }
  }

  /* As in plain-tile.cuh. Two threads load each line, those of a first. */
  template <typename A, typename B>
  __device__ __forceinline__ void add_lines (const FbPlainArgs &args, i64 depth, A a_line,
                                             i64 a_step, B b_line, i64 b_step)
  {
    __shared__ float4 lines[2 * TILE][4], errors[TILE][4];
    const int line = threadIdx.x / 2, part = threadIdx.x % 2 * 2;
    const bool is_b = line >= TILE, wants_bounds = args.out[0].bound;
    const void *data = args.in[is_b].data;
    const int dtype = args.in[is_b].dtype;
    const i64 start = is_b ? b_line (column + line - TILE) : a_line (row + line),
              step = is_b ? b_step : a_step;
    const float error = term_error (args, depth);

    for (i64 done = 0; done < depth; done += STEP) {
      const i64 k = done + part * 4;
      const int count = start < 0 ? 0 : min (depth - k, (i64)RUN);
      float x[RUN], bounds[RUN] = {};

      load_run (data, dtype, start + k * step, step, count, x);
      if (!is_b && args.in[0].bound)
        load_cells<FB_F32> (args.in[0].bound, start + k * step, step, count, bounds);
      /* Only an a that is itself computed here can have more bits. */
      if (dtype == FB_F32) {
        FB_UNROLL
        for (int i = 0; i < RUN; i++) {
          const float rounded = to_tf32 (x[i]);

          bounds[i] += rounded == x[i] ? 0 : fabsf (rounded - x[i]);
          x[i] = rounded;
        }
      }
      __syncthreads ();
      store_run (&lines[line][part], x);
      if (wants_bounds && !is_b) {
        /* The factor makes up for the bits that the tensor cores drop. */
        FB_UNROLL
        for (int i = 0; i < RUN; i++)
          bounds[i] = (bounds[i] + fabsf (x[i]) * error) * (1 + 0x1p-10f);
        store_run (&errors[line][part], bounds);
      }
      __syncthreads ();
      multiply<false> (sums, lines, lines + TILE);
      if (wants_bounds)
        multiply<true> (sizes, errors, lines + TILE);
    }
  }

  /* As in plain-tile.cuh. */
  template <typename Store>
  __device__ __forceinline__ void finish (const FbPlainArgs &args, Store store)
  {
    EACH (i) EACH (j)
    {
      FB_UNROLL
      for (int n = 0; n < 2; n++) {
        const float sum = sums[i / 2][j][i % 2 * 2 + n];

        store (row + top () + 8 * i, column + left () + 8 * j + threadIdx.x % 4 * 2 + n, sum,
               sum_bound (args, sum, sizes[i / 2][j][i % 2 * 2 + n]));
      }
    }
  }
};
