/* Running sums along ROWS rows of LENGTH, which are cut into chunks to fill the GPU. A chunk has
 * LANES threads: a warp, or one where it is the rows that lie side by side. A first pass leaves
 * each chunk's sum in the workspace. */
#include "gpu/indexing/passes.cuh"

constexpr Index CHUNKS = (LENGTH + CHUNK - 1) / CHUNK;
/* Loads in flight for each thread. It divides CHUNK / LANES. */
constexpr int V = 8;

struct Chunk {
  Index row, number, lane;

  __device__ Chunk (Index thread)
      : row (LANES > 1 ? thread / LANES / CHUNKS : thread % ROWS),
        number (LANES > 1 ? thread / LANES % CHUNKS : thread / ROWS), lane (thread % LANES)
  {
  }

  __device__ Index place (Index done, int j) const
  {
    return number * CHUNK + done + j * LANES + lane;
  }
  __device__ T *sum (const FbArgs &args, Index of) const
  {
    return (T *)args.workspace + (LANES > 1 ? row * CHUNKS + of : of * ROWS + row);
  }

  __device__ void read (const FbArgs &args, Index done, T (&cells)[V]) const
  {
    FB_EACH_LANE
    cells[j] =
      place (done, j) < LENGTH ? load (args.in[0], x_row (row) + place (done, j) * x_step, IN0) : 0;
  }
};

FB_INLINE T
sum_lanes (T x)
{
  FB_UNROLL
  for (int distance = LANES / 2; distance; distance /= 2)
    x += __shfl_xor_sync (~0U, x, distance);
  return x;
}

FB_INLINE void
sum_chunks (const FbArgs &args, Index thread)
{
  const Chunk chunk (thread);
  T sum = 0, cells[V];

  if (thread >= ROWS * CHUNKS * LANES)
    return;
  for (Index done = 0; done < CHUNK; done += V * LANES) {
    chunk.read (args, done, cells);
    FB_EACH_LANE sum += cells[j];
  }
  *chunk.sum (args, chunk.number) = sum_lanes (sum);
}

FB_INLINE void
scan_chunks (const FbArgs &args, Index thread)
{
  const Chunk chunk (thread);
  T before = 0, cells[V];

  if (thread >= ROWS * CHUNKS * LANES)
    return;
  for (Index earlier = chunk.lane; earlier < chunk.number; earlier += LANES)
    before += *chunk.sum (args, earlier);
  before = sum_lanes (before);

  for (Index done = 0; done < CHUNK; done += V * LANES) {
    chunk.read (args, done, cells);
    FB_EACH_LANE
    {
      FB_UNROLL
      for (int distance = 1; distance < LANES; distance *= 2) {
        const T lower = __shfl_up_sync (~0U, cells[j], distance);

        cells[j] += chunk.lane >= distance ? lower : 0;
      }
      if (chunk.place (done, j) < LENGTH)
        fb_put (args.out[0], y_row (chunk.row) + chunk.place (done, j) * y_step, OUT0,
                before + cells[j]);
      before += LANES > 1 ? __shfl_sync (~0U, cells[j], LANES - 1) : cells[j];
    }
  }
}
