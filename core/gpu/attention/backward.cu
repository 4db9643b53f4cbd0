/* Attention's backward pass with mma.sync. With p = exp (score − stats), and f for the scales after
 * the softmax, it works out again
 *
 *   the weight of a value   w = p · f
 *   the score's gradient    g = p · (f · dy·v − pull), where pull = dy·y − dstats
 *   the product's           z = g · ∂score / ∂(q·k)
 *
 * so that dq = Σ z k, dk = Σ z q, dv = Σ w dy and dbias = Σ g.
 *
 * A block keeps TILE_M lines of one side in shared memory, 16 for each warp, and the other side
 * passes by in tiles of TILE_N. by_query keeps q and dy; by_key and by_value keep k and v. So the
 * scores are made twice, and no sum but that of dbias depends on the order in which blocks run. */
#include "gpu/attention/warp-products.cuh"

constexpr int CELLS = TILE_N / 2, BOTH_PITCHES = KEY_PITCH + VALUE_PITCH;
constexpr int STAGE = TILE_N * (BOTH_PITCHES + sizeof (float4));
constexpr int BATCHES = OffsetsQ::IS_THERE ? 1 : SEQUENCES;

/* The workspace has the stats and the pull of each query, and then the sums of dbias. */
DEVICE float4 *
figures_of (const Pointers &pointers, Position at)
{
  return (float4 *)pointers.workspace + (i64 (at.batch) * HEADS + at.head) * QUERIES + at.query;
}

DEVICE float *
bias_sums (const Pointers &pointers)
{
  return (float *)figures_of (pointers, { BATCHES });
}

/* TILE_M lines of one head, and the batch entry that they lie in. */
struct Piece {
  int batch, head, first;

  /* With @runs_back the last lines come first, as those that take longest under a causal mask. */
  DEVICE Piece (int heads, int lines, bool runs_back)
  {
    const unsigned tiles = ceil_div (lines, TILE_M), tile = blockIdx.x % tiles;

    batch = blockIdx.x / tiles / heads;
    head = blockIdx.x / tiles % heads;
    first = (runs_back ? tiles - 1 - tile : tile) * TILE_M;
  }

  /* The first or the second of this thread's. */
  DEVICE int line (int half) const
  {
    return first + threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4 + half * 8;
  }

  template <typename T, int WIDTH, int N>
  DEVICE void write (const Pointers &pointers, int lines, const float (&sums)[N]) const
  {
    UNROLL
    for (int i = 0; T::IS_THERE && i < N; i += 2)
      if (line (i / 2 % 2) < lines)
        write_cells<T, WIDTH, 2> (T::row (pointers, { batch, head, line (i / 2 % 2) }),
                                  i / 4 * 8 + threadIdx.x % 4 * 2, { sums[i], sums[i + 1] });
  }
};

/* LINES of T from @at on, of which only the first @count are read. */
template <typename T, int WIDTH, int LINES>
DEVICE void
copy_run (const Pointers &pointers, Position at, int count, unsigned to)
{
  copy_lines<T, LINES, WIDTH> (
    [&] (int first, int cell) {
      const auto *from = opaque (T::row (pointers, at) + first * T::ROW + cell);

      return [=] (int more) { return Line{ from + more * T::ROW, first + more < count }; };
    },
    Pitched<pitch_of (ceil_div (WIDTH, 16) * 16)>{ to });
}

template <int LINES>
DEVICE void
copy_queries (const Pointers &pointers, Position at, int count, unsigned to)
{
  copy_run<Q, DEPTH, LINES> (pointers, at, count, to);
  copy_run<Dy, VALUE_DEPTH, LINES> (pointers, at, count, to + LINES * KEY_PITCH);
}

/* Those that the head of @at reads. */
template <int LINES>
DEVICE void
copy_keys (const Pointers &pointers, Position at, int count, unsigned to)
{
  copy_run<K, DEPTH, LINES> (pointers, { at.batch, at.head / HEADS_PER_KEY, at.query }, count, to);
  copy_run<V, VALUE_DEPTH, LINES> (pointers, { at.batch, at.head / HEADS_PER_VALUE, at.query },
                                   count, to + LINES * KEY_PITCH);
}

/* Calls @use (first line, stage) for each tile from @start to @end, after @load with the same. */
template <typename Load, typename Use>
DEVICE void
pass_by (int start, int end, Load load, Use use)
{
  const unsigned stages = shared_base () + TILE_M * BOTH_PITCHES;

#pragma unroll 1
  for (int at = start - (STAGES - 1) * TILE_N, slot = STAGES - 1; at < end; at += TILE_N) {
    const int ahead = at + (STAGES - 1) * TILE_N;

    if (ahead < end)
      load (ahead, stages + (slot ^ STAGES - 1) * STAGE);
    asm volatile("cp.async.commit_group; cp.async.wait_group %0;" ::"n"(STAGES - 1) : "memory");
    if (at >= start) {
      __syncthreads ();
      use (at, stages + slot * STAGE);
      __syncthreads ();
    }
    slot ^= STAGES - 1;
  }
}

template <typename T>
DEVICE float
read_cell (const Pointers &pointers, Position at, int key, float absent)
{
  return T::IS_THERE ? fb_decode<T::DTYPE, float> (__ldg (T::row (pointers, at) + key * T::COLUMN))
                     : absent;
}

struct Gradients {
  float weight, score, product; /* w, g and z */
};

/* @at and @key are places in the tensors, and @figures those of the query. */
DEVICE Gradients
differentiate (const Pointers &pointers, const Sequence &sequence, Position at, int key,
               float2 figures, float product, float dy_v)
{
  const int own_query = at.query - sequence.query_start, own_key = key - sequence.key_start;
  const bool is_seen =
    unsigned (own_query) < unsigned (sequence.seen.queries)
    && unsigned (own_key) < unsigned (sequence.seen.keys)
    && (BAND_FIRST == -FB_UNLIMITED || own_key - own_query >= int (sequence.seen.first))
    && (BAND_LAST == FB_UNLIMITED || own_key - own_query <= int (sequence.seen.last));

  if (!is_seen)
    at.query = key = 0;

  const bool is_masked = read_cell<Mask> (pointers, at, key, 1) == 0;
  const float factor = VALUE_SCALE * read_cell<WeightScale> (pointers, at, key, 1)
                       * ValueScale::first (pointers, {}, 1.f)
                       * ResultScale::first (pointers, {}, 1.f);
  float slope = SCALE * read_cell<ScoreScale> (pointers, at, key, 1), score = product * slope;

  if constexpr (SOFTCAP != 0) {
    const float share = tanhf (score / (SOFTCAP != 0 ? SOFTCAP : 1));

    score = SOFTCAP * share;
    slope *= 1 - share * share;
  }
  if (Bias::IS_THERE)
    score += read_cell<Bias> (pointers, at, key, 0);
  if (is_masked)
    score = MASKS_WITH_NUMBER ? MASKED_SCORE : -FB_INF;

  const bool counts = is_seen && score != -FB_INF;
  const float p = power_of_two ((score - figures.x) * LOG2_E), g = p * (dy_v * factor - figures.y);
  return { counts ? p * factor : 0, counts && !is_masked ? g : 0,
           counts && !is_masked ? g * slope : 0 };
}

/* A thread's two lines against those of a tile: @products are q·k, and @others dy·v. */
struct Dots {
  float products[1][CELLS] = {}, others[1][CELLS] = {};

  DEVICE Dots (unsigned stage, bool needs_others)
  {
    const unsigned first = threadIdx.x / 32 * 16;

    multiply_keys<FULL_DEPTH> (products, shared_base () + first * KEY_PITCH, stage);
    if (needs_others)
      multiply_keys<FULL_WIDTH> (others, shared_base () + TILE_M * KEY_PITCH + first * VALUE_PITCH,
                                 stage + TILE_N * KEY_PITCH);
  }

  /* The tile's line that cell @i belongs to. */
  static DEVICE int across (int i) { return i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2; }
};

/* The four threads of a query share the sum, and leave the figures for the other kernels. */
DEVICE float2
find_figures (const Pointers &pointers, Position at)
{
  const bool is_there = at.query < QUERIES;
  float pull = 0;

  at.query = min (at.query, QUERIES - 1);
#pragma unroll 8
  for (int i = threadIdx.x % 4; i < VALUE_DEPTH; i += 4)
    pull += read_cell<Dy> (pointers, at, i, 0) * read_cell<Y> (pointers, at, i, 0);
  pull += __shfl_xor_sync (ALL_LANES, pull, 1);
  pull += __shfl_xor_sync (ALL_LANES, pull, 2);

  const float2 figures = { Stats::first (pointers, at, 0.f),
                           pull - DStats::first (pointers, at, 0.f) };
  if (is_there && threadIdx.x % 4 == 0)
    *(float2 *)figures_of (pointers, at) = figures;
  return figures;
}

extern "C" __global__ void
__launch_bounds__ (LOADERS) by_query (const __grid_constant__ Pointers pointers)
{
  fb_await_previous ();

  const Piece piece (HEADS, QUERIES, true);
  const auto position = [&] (int half) {
    return Position{ piece.batch, piece.head, piece.line (half) };
  };
  const float2 figures[] = { find_figures (pointers, position (0)),
                             find_figures (pointers, position (1)) };
  float dq[1][FULL_DEPTH / 2] = {};

  if constexpr (!Dq::IS_THERE && !DBias::IS_THERE)
    return;
  copy_queries<TILE_M> (pointers, { piece.batch, piece.head, piece.first }, QUERIES - piece.first,
                        shared_base ());
  for (int number = piece.batch; number < piece.batch + SEQUENCES / BATCHES; number++) {
    Sequence s;

    s.seek (pointers, number);

    const int first = max (piece.first - s.query_start, 0);
    const int last = min (piece.first + TILE_M - s.query_start, int (s.seen.queries)) - 1;
    const int end = s.key_start + (last < first ? 0 : fb_end_key (s.seen, last));
    pass_by (
      s.key_start + fb_first_key (s.seen, first), end,
      [&] (int key, unsigned stage) {
        copy_keys<TILE_N> (pointers, { piece.batch, piece.head, key }, end - key, stage);
      },
      [&] (int first_key, unsigned stage) {
        Dots dots (stage, true);

        UNROLL
        for (int i = 0; i < CELLS; i++) {
          const Position at = position (i / 2 % 2);
          const int key = first_key + Dots::across (i);
          const Gradients d = differentiate (pointers, s, at, key, figures[i / 2 % 2],
                                             dots.products[0][i], dots.others[0][i]);

          dots.products[0][i] = d.product;
          if (DBias::IS_THERE && d.score != 0)
            atomicAdd (bias_sums (pointers) + DBias::offset (at) + key * DBias::COLUMN, d.score);
        }
        if (Dq::IS_THERE)
          multiply_values<FULL_DEPTH> (dq, dots.products, stage);
      });
  }
  asm volatile("cp.async.wait_all;" ::: "memory");
  piece.write<Dq, DEPTH> (pointers, QUERIES, dq[0]);
}

/* SHARE heads, and with a batch of 1 all sequences, read the piece's keys or values. */
template <bool GIVES_DK, bool GIVES_DV, int SHARE, bool IS_BATCHED>
DEVICE void
sum_over_queries (const Pointers &pointers)
{
  const Piece piece (HEADS / SHARE, KEYS, false);
  float dk[1][FULL_DEPTH / 2] = {}, dv[1][FULL_WIDTH / 2] = {};

  for (int turn = 0; turn < (IS_BATCHED ? 1 : SEQUENCES) * SHARE; turn++) {
    const int number = piece.batch + turn / SHARE, batch = BATCHES > 1 ? number : 0;
    const int head = piece.head * SHARE + turn % SHARE;
    Sequence s;

    s.seek (pointers, number);

    const int first_key = max (piece.first - s.key_start, 0);
    const int end_key = min (piece.first + TILE_M - s.key_start, int (s.seen.keys));
    const int start = s.query_start + max (first_key - int (s.seen.last), 0);
    const int end = s.query_start + min (end_key - int (s.seen.first), int (s.seen.queries));
    if (end_key <= first_key || end <= start)
      continue;

    /* Keys and values may differ in who shares them, so each turn has its own. */
    copy_keys<TILE_M> (pointers, { batch, head, piece.first }, s.key_start + end_key - piece.first,
                       shared_base ());
    pass_by (
      start, end,
      [&] (int query, unsigned stage) {
        copy_queries<TILE_N> (pointers, { batch, head, query }, end - query, stage);
        if (threadIdx.x < TILE_N)
          copy_async (stage + TILE_N * BOTH_PITCHES + threadIdx.x * sizeof (float4),
                      (const char *)figures_of (
                        pointers, { batch, head, min (query + int (threadIdx.x), end - 1) }),
                      sizeof (float2));
      },
      [&] (int query, unsigned stage) {
        Dots dots (stage, GIVES_DK);

        UNROLL
        for (int i = 0; i < CELLS; i++) {
          const int line = Dots::across (i);
          const Gradients d = differentiate (
            pointers, s, { batch, head, query + line }, piece.line (i / 2 % 2),
            *shared_at<float2> (stage + TILE_N * BOTH_PITCHES + line * sizeof (float4)),
            dots.products[0][i], dots.others[0][i]);

          dots.products[0][i] = d.product;
          dots.others[0][i] = d.weight;
        }
        if (GIVES_DK)
          multiply_values<FULL_DEPTH> (dk, dots.products, stage);
        if (GIVES_DV)
          multiply_values<FULL_WIDTH> (dv, dots.others, stage + TILE_N * KEY_PITCH);
      });
  }
  if (GIVES_DK)
    piece.write<Dk, DEPTH> (pointers, KEYS, dk[0]);
  if (GIVES_DV)
    piece.write<Dv, VALUE_DEPTH> (pointers, KEYS, dv[0]);
}

#if HAS_BY_KEY
extern "C" __global__ void
__launch_bounds__ (LOADERS) by_key (const __grid_constant__ Pointers pointers)
{
  fb_await_previous ();
  sum_over_queries<true, Dv::IS_THERE && !HAS_BY_VALUE, HEADS_PER_KEY, Dk::BATCH != 0> (pointers);
}
#endif

#if HAS_BY_VALUE
extern "C" __global__ void
__launch_bounds__ (LOADERS) by_value (const __grid_constant__ Pointers pointers)
{
  fb_await_previous ();
  sum_over_queries<false, true, HEADS_PER_VALUE, Dv::BATCH != 0> (pointers);
}
#endif

#if BIAS_CELLS
extern "C" __global__ void
round_bias (const __grid_constant__ Pointers pointers)
{
  const i64 at = i64 (blockIdx.x) * blockDim.x + threadIdx.x;

  fb_await_previous ();
  if (at < BIAS_CELLS)
    DBias::row (pointers, {})[at] = fb_encode<DBias::DTYPE> (bias_sums (pointers)[at]);
}
#endif
