/* Runs before cuDNN's ragged attention. cuDNN wants offsets in elements, and lengths, and leaves
 * alone the tokens that no sequence has. A column of blocks takes one sequence. */
#include "gpu/cudnn/ragged-args.h"

static int
find_length (const FbRaggedTable &t, int sequence)
{
  const int room = t.offsets[sequence + 1] - t.offsets[sequence];

  return t.lengths ? max (0, min (t.lengths[sequence], room)) : room;
}

extern "C" __global__ void
prepare (const __grid_constant__ FbRaggedArgs args)
{
  const int sequence = blockIdx.x, thread = blockIdx.y * blockDim.x + threadIdx.x;
  const FbRaggedTable &queries = args.tables[0];
  const long long first = queries.offsets[sequence] + find_length (queries, sequence);
  const long long end = sequence + 1 < gridDim.x ? queries.offsets[sequence + 1] : args.tokens;

  if (thread < args.n_tables) {
    const FbRaggedTable &t = args.tables[thread];

    if (t.stride && sequence == 0)
      t.table[0] = 0;
    t.table[sequence + (t.stride != 0)] =
      t.stride ? t.offsets[sequence + 1] * t.stride : find_length (t, sequence);
  }
  for (long long at = first * args.token_chunks + thread; at < end * args.token_chunks;
       at += gridDim.y * blockDim.x)
    ((uint4 *)args.result)[at] = {};
}
