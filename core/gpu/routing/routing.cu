/* Top-k routing. routing.c defines the extents, strides and dtypes.
 *
 * A token chooses an expert at most once, so 32 tokens' choices of one expert fit in a word of
 * bits, its members. Counting bits then gives each row its place, in the order of the tokens, with
 * no sort and no atomics in global memory. */

constexpr int WARPS = 32, WORDS = (TOKENS + 31) / 32, PER_LANE = (EXPERTS + 31) / 32;

/* Each is null unless it is wanted. */
struct Outputs {
  int *first_token_offset, *token_index, *token_ks;
  void *top_scores;
  int *top_indices;
};

struct Workspace {
  unsigned members[EXPERTS][WORDS];
  int choices[TOKENS][TOP_K];
};

/* Greater for the better score, and of equal ones for the lower expert. NaN is the best. Never 0.
 */
FB_INLINE unsigned long long
sort_key (float score, int expert)
{
  unsigned bits = __float_as_uint (score == 0 ? 0.0f : score);
  unsigned order = score != score ? ~0U : bits >> 31 ? ~bits : bits | 0x80000000U;

  return (unsigned long long)order << 32 | (EXPERTS - expert);
}

FB_INLINE int
warp_sum (int x)
{
  for (int distance = 16; distance; distance /= 2)
    x += __shfl_xor_sync (~0U, x, distance);
  return x;
}

/* The sum of @x over the threads before this one. Adds the whole block's to @total. */
FB_INLINE int
block_prefix (int x, int &total)
{
  __shared__ int sums[WARPS];
  const int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  int inclusive = x;

  for (int distance = 1; distance < 32; distance *= 2) {
    int other = __shfl_up_sync (~0U, inclusive, distance);

    inclusive += lane >= distance ? other : 0;
  }
  __syncthreads ();
  if (lane == 31)
    sums[warp] = inclusive;
  __syncthreads ();
  total += warp_sum (sums[lane]);
  return warp_sum (lane < warp ? sums[lane] : 0) + inclusive - x;
}

/* A whole warp calls it. Lane k gets the token's k-th best expert. */
FB_INLINE int
best_experts (const void *scores, i64 row)
{
  const int lane = threadIdx.x % 32;
  unsigned long long keys[PER_LANE], previous = ~0ULL;
  int chosen = 0;

  FB_UNROLL
  for (int i = 0; i < PER_LANE; i++) {
    int expert = 32 * i + lane;

    keys[i] = expert < EXPERTS
                ? sort_key (fb_load_f32 (scores, row + expert * EXPERT_STRIDE, SCORES), expert)
                : 0;
  }
  _Pragma ("unroll 1") for (int k = 0; k < TOP_K; k++)
  {
    unsigned long long best = 0;

    FB_UNROLL
    for (int i = 0; i < PER_LANE; i++)
      best = keys[i] < previous && keys[i] > best ? keys[i] : best;
    for (int distance = 16; distance; distance /= 2)
      best = max (best, __shfl_xor_sync (~0U, best, distance));
    previous = best;
    chosen = lane == k ? EXPERTS - (int)(unsigned)best : chosen;
  }
  return chosen;
}

FB_INLINE void
write_row (const Outputs &out, int row, int token, int k)
{
  if (out.token_index)
    out.token_index[row] = token;
  if (out.token_ks)
    out.token_ks[row] = k;
}

/* A warp for each token. If one block has them all, it also lists the rows. */
extern "C" __global__ void __launch_bounds__ (32 * WARPS)
  choose (const void *scores, Outputs out, Workspace *workspace)
{
  __shared__ unsigned members[32 * WARPS];
  __shared__ int offsets[32 * WARPS];
  const int warp = threadIdx.x / 32, k = threadIdx.x % 32, token = blockIdx.x * WARPS + warp;
  const bool has_choice = token < TOKENS && k < TOP_K;

  members[threadIdx.x] = 0;
  __syncthreads ();
  fb_await_previous ();

  const int expert = token < TOKENS ? best_experts (scores, token * TOKEN_STRIDE) : 0;
  if (has_choice) {
    atomicOr (&members[expert], 1U << warp);
    workspace->choices[token][k] = expert;
    if (out.top_indices)
      out.top_indices[token * TOP_K + k] = expert;
    if (out.top_scores)
      fb_store_f32 (out.top_scores, token * TOP_K + k, TOP_SCORES,
                    fb_load_f32 (scores, token * TOKEN_STRIDE + expert * EXPERT_STRIDE, SCORES));
  }
  __syncthreads ();
  if (WORDS > 1) {
    if (threadIdx.x < EXPERTS)
      workspace->members[threadIdx.x][blockIdx.x] = members[threadIdx.x];
    return;
  }

  int rows = 0;
  offsets[threadIdx.x] = block_prefix (__popc (members[threadIdx.x]), rows);
  if (out.first_token_offset && threadIdx.x < EXPERTS)
    out.first_token_offset[threadIdx.x] = offsets[threadIdx.x];
  __syncthreads ();
  if (has_choice)
    write_row (out, offsets[expert] + __popc (members[expert] & ((1U << warp) - 1)), token, k);
}

/* A block for each expert lists its rows, behind those of the experts before it. */
extern "C" __global__ void __launch_bounds__ (32 * WARPS)
  list (const void *scores, Outputs out, Workspace *workspace)
{
  __shared__ unsigned members[32 * WARPS];
  __shared__ int starts[32 * WARPS];
  const int expert = blockIdx.x, lane = threadIdx.x % 32;
  const unsigned *all = &workspace->members[0][0];
  int lower = 0, rows = 0;

  fb_await_previous ();
  _Pragma ("unroll 8") for (int i = threadIdx.x; i < expert * WORDS; i += 32 * WARPS)
  {
    lower += __popc (all[i]);
  }
  block_prefix (lower, rows);
  if (out.first_token_offset && threadIdx.x == 0)
    out.first_token_offset[expert] = rows;

  for (int first = 0; first < WORDS; first += 32 * WARPS) {
    const int before = rows, word = first + threadIdx.x;
    const unsigned own = word < WORDS ? workspace->members[expert][word] : 0;
    const int start = before + block_prefix (__popc (own), rows);

    members[threadIdx.x] = own;
    starts[threadIdx.x] = start;
    __syncthreads ();
    for (int i = threadIdx.x / 32; i < min (WORDS - first, 32 * WARPS); i += WARPS) {
      const int token = 32 * (first + i) + lane;
      int k = 0;

      if (!(members[i] >> lane & 1))
        continue;
      FB_UNROLL
      for (int j = 1; j < TOP_K; j++)
        k = workspace->choices[token][j] == expert ? j : k;
      write_row (out, starts[i] + __popc (members[i] & ((1U << lane) - 1)), token, k);
    }
  }
}
