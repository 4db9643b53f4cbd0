/* The reference for attention's backward pass, in no memory beyond its results, and with sums in a
 * fixed order. A block owns a tile of one result, and goes through all the tiles of scores that add
 * to it. Of those it works out again, with p = exp (score − stats),
 *
 *   the weight of a value   w = p · f, where f is the product of the scales after the softmax
 *   the score's gradient    g = p · (f · dy·v − dy·y + dstats)
 *   the product's           z = g · ∂score / ∂(q·k)
 *
 * so that dq = Σ z k, dk = Σ z q, dv = Σ w dy and dbias = Σ g. A thread has one cell of a tile of
 * scores. The bounds follow the errors of the three dot products through these, and allow for w, g
 * and z being rounded to the operands' dtype. */
#include "gpu/reference/plain.cuh"

constexpr int TILE = FB_PLAIN_BACKWARD_TILE, WIDTH = FB_PLAIN_ATTENTION_WIDTH, STEP = 64;
constexpr float EPSILON = FbWide<T>::EPSILON;

typedef const FbPlainAttentionBackward &Args;
typedef const FbPlainOperand &Operand;

static __device__ __noinline__ i64
entry (Operand list, i64 offset, i64 absent)
{
  return list.data ? fb_fetch<i64> (list.data, offset, list.dtype) : absent;
}

FB_INLINE T
load (Operand t, i64 offset)
{
  if (t.dtype == FB_BF16)
    return (T)fb_load_f32 (t.data, offset, FB_BF16);
  return t.dtype == FbWide<T>::DTYPE ? ((const T *)t.data)[offset]
                                     : fb_fetch<T> (t.data, offset, t.dtype);
}

struct Sequence {
  i64 number, batch, query_start, key_start;
  FbSequence seen;

  Sequence (Args args, i64 b)
  {
    const auto read = [&] (int slot, i64 i, i64 absent) {
      return entry (args.in[slot], i * args.in[slot].strides[0], absent);
    };

    number = b;
    batch = args.in[FB_ATTENTION_OFFSETS_Q].data ? 0 : b;
    query_start = read (FB_ATTENTION_OFFSETS_Q, b, 0);
    key_start = read (FB_ATTENTION_OFFSETS_KV, b, 0);

    const i64 queries = read (FB_ATTENTION_OFFSETS_Q, b + 1, args.shape.queries) - query_start;
    const i64 keys = read (FB_ATTENTION_OFFSETS_KV, b + 1, args.shape.keys) - key_start;
    seen = fb_sequence (args.how.band, read (FB_ATTENTION_LEN_Q, b, queries), queries,
                        read (FB_ATTENTION_LEN_KV, b, keys), keys);
  }

  /* In a tensor that broadcasts to [B, H, S, …], or -1 outside the sequence. */
  i64 query_offset (Operand t, i64 head, i64 query) const
  {
    return query < 0 || query >= seen.queries
             ? -1
             : batch * t.strides[0] + head * t.strides[1] + (query_start + query) * t.strides[2];
  }

  /* The batch entry of k or v that holds a page of the sequence. */
  i64 page (Operand table, i64 i) const
  {
    return entry (table, number * table.strides[0] + i * table.strides[2], batch);
  }

  /* In k or v, or -1 outside the sequence. */
  i64 key_offset (Args args, Operand t, Operand table, i64 head, i64 key) const
  {
    if (key < 0 || key >= seen.keys)
      return -1;
    return page (table, key / t.shape[2]) * t.strides[0]
           + head / (args.shape.heads / t.shape[1]) * t.strides[1]
           + (key_start + key % t.shape[2]) * t.strides[2];
  }
};

struct Cell {
  T value;
  float error;
};

/* The lines of a tile: their offsets, or -1 for zeros. */
enum { Q, K, DY, V, Y, N_LINES };

struct Shared {
  i64 lines[N_LINES][TILE];
  T left[TILE][STEP + 1], right[TILE][STEP + 1], saved[TILE][STEP + 1];
  Cell cells[TILE][TILE + 1];
};

static __device__ __noinline__ void
stage (T (&to)[TILE][STEP + 1], Operand t, const i64 *lines, i64 start)
{
  for (int i = threadIdx.x; i < TILE * STEP; i += TILE * TILE) {
    const i64 line = lines[i / STEP], column = start + i % STEP;

    to[i / STEP][i % STEP] =
      line < 0 || column >= t.shape[3] ? 0 : load (t, line + column * t.strides[3]);
  }
}

/* The three dot products of this thread's query and key, each with the sum of its terms' sizes. */
struct Dots {
  Cell product, pull, mean;
};

FB_INLINE void
add_term (Cell &sum, T a, T b)
{
  sum.value += a * b;
  sum.error += fb_size (a * b);
}

static __device__ __noinline__ Dots
multiply (Args args, Shared &s)
{
  const int row = threadIdx.x / TILE, column = threadIdx.x % TILE;
  Dots dots = {};

  for (i64 start = 0; start < args.shape.depth; start += STEP) {
    __syncthreads ();
    stage (s.left, args.in[FB_ATTENTION_Q], s.lines[Q], start);
    stage (s.right, args.in[FB_ATTENTION_KT], s.lines[K], start);
    __syncthreads ();
    for (int d = 0; d < STEP; d++)
      add_term (dots.product, s.left[row][d], s.right[column][d]);
  }
  for (i64 start = 0; args.slot != FB_ATTENTION_DV && start < args.shape.value_depth;
       start += STEP) {
    __syncthreads ();
    stage (s.left, args.in[FB_ATTENTION_DY], s.lines[DY], start);
    stage (s.right, args.in[FB_ATTENTION_V], s.lines[V], start);
    stage (s.saved, args.in[FB_ATTENTION_SAVED_Y], s.lines[Y], start);
    __syncthreads ();
    for (int d = 0; d < STEP; d++) {
      add_term (dots.pull, s.left[row][d], s.right[column][d]);
      add_term (dots.mean, s.left[row][d], s.saved[row][d]);
    }
  }
  return dots;
}

/* w, g or z, as the result at hand needs. */
static __device__ __noinline__ Cell
differentiate (Args args, const Sequence &sequence, i64 head, i64 query, i64 key, const Dots &dots)
{
  if (query < 0 || key < fb_first_key (sequence.seen, query)
      || key >= fb_end_key (sequence.seen, query))
    return {};

  const auto read = [&] (int slot, T absent) -> T {
    Operand t = args.in[slot];

    return t.data ? load (t, sequence.query_offset (t, head, query)
                               + (sequence.key_start + key) * t.strides[3])
                  : absent;
  };
  const T cap = args.how.softcap, bias = read (FB_ATTENTION_BIAS, 0);
  const bool is_masked = read (FB_ATTENTION_MASK, 1) == 0;
  T slope = (T)args.how.scale * read (FB_ATTENTION_SCORE_SCALE, 1);
  T score = dots.product.value * slope;
  float score_error = args.term_error * dots.product.error * fb_size (slope), slope_error = 0;

  if (cap != 0) {
    const T share = tanh (score / cap);

    score = cap * share;
    score_error += args.function_error * (fb_size (score) + fb_size (cap) / 32);
    slope_error = fb_size (slope) * (2 * score_error / fb_size (cap) + 4 * EPSILON);
    slope *= 1 - share * share;
  }
  score = is_masked ? (T)args.how.masked_score : score + bias;
  if (score == -FB_INF || (is_masked && args.slot != FB_ATTENTION_DV))
    return {};

  const T stats = read (FB_ATTENTION_SAVED_STATS, 0), p = exp (score - stats);
  const T factor = (T)args.how.value_scale * read (FB_ATTENTION_WEIGHT_SCALE, 1)
                   * read (FB_ATTENTION_VALUE_SCALE, 1) * read (FB_ATTENTION_RESULT_SCALE, 1);
  /* Where heads share a key, cuDNN also rounds the sum of each. */
  const int roundings = args.out.shape[1] < args.shape.heads ? 2 : 1;
  const float share =
    expm1f (fminf (score_error + 4 * EPSILON * (fb_size (score) + fb_size (stats)), 40))
    + args.weight_error * roundings;

  if (args.slot == FB_ATTENTION_DV)
    return { p * factor, fb_size (p * factor) * share + args.least_weight };

  const T d_stats = read (FB_ATTENTION_DSTATS, 0);
  const T g = p * (dots.pull.value * factor - dots.mean.value + d_stats);
  const float error =
    fb_size (g) * share
    + fb_size (p) * (1 + share) * args.term_error
        * (dots.pull.error * fb_size (factor) + dots.mean.error + fb_size (d_stats));

  /* cuDNN takes g from the rounded z. */
  if (args.slot == FB_ATTENTION_DBIAS)
    return { g,
             error + args.least_weight / fminf (fmaxf (fb_size ((T)args.how.scale), 0x1p-10f), 1) };
  return { g * slope, error * fb_size (slope) + (fb_size (g) + error) * slope_error
                        + args.least_weight * fmaxf (fb_size (slope), 1) };
}

/* Fills s.cells, by query and key, for the tile from @query and @key on. Keys from @end_key on
 * count as hidden. */
static __device__ __noinline__ void
fill_tile (Args args, Shared &s, const Sequence &sequence, i64 head, i64 query, i64 key,
           i64 end_key)
{
  const int row = threadIdx.x / TILE, column = threadIdx.x % TILE;
  const i64 own_key = key + column < end_key ? key + column : -1;

  __syncthreads ();
  if (row == K || row == V)
    s.lines[row][column] = sequence.key_offset (
      args, args.in[row == K ? FB_ATTENTION_KT : FB_ATTENTION_V],
      args.in[row == K ? FB_ATTENTION_PAGES_K : FB_ATTENTION_PAGES_V], head, own_key);
  else if (row < N_LINES)
    s.lines[row][column] = sequence.query_offset (args.in[row == Q    ? FB_ATTENTION_Q
                                                          : row == DY ? FB_ATTENTION_DY
                                                                      : FB_ATTENTION_SAVED_Y],
                                                  head, query + column);
  s.cells[row][column] =
    differentiate (args, sequence, head, query + row, own_key, multiply (args, s));
  __syncthreads ();
}

/* The block's tile of the result: TILE rows from @row on, and @width columns from @column on. */
struct Place {
  i64 batch, head, row, column;

  Place (Args args, int width)
  {
    const FbExtent *shape = args.out.shape;
    const i64 across = (shape[3] + width - 1) / width, down = (shape[2] + TILE - 1) / TILE;

    column = blockIdx.x % across * width;
    row = blockIdx.x / across % down * TILE;
    head = blockIdx.x / across / down % shape[1];
    batch = blockIdx.x / across / down / shape[1];
  }

  /* The sequences that may have a share in it. */
  i64 first_sequence (Args args, bool is_paged) const
  {
    return args.out.shape[0] > 1 && !is_paged ? batch : 0;
  }

  i64 end_sequence (Args args, bool is_paged) const
  {
    return args.out.shape[0] > 1 && !is_paged ? batch + 1 : args.shape.sequences;
  }

  void write (Args args, i64 own_row, i64 own_column, Cell sum) const
  {
    const FbPlainTensor &t = args.out;

    own_row += row;
    own_column += column;
    if (own_row < t.shape[2] && own_column < t.shape[3])
      fb_write (t,
                batch * t.strides[0] + head * t.strides[1] + own_row * t.strides[2]
                  + own_column * t.strides[3],
                sum.value, fb_step_bound (fb_size (sum.value), sum.error));
  }
};

/* A thread has cells TILE apart in one row of the result. */
struct Sums {
  Cell cells[WIDTH / TILE] = {};

  /* Adds s.cells, or with @by_key its transpose, times the lines @which of @t. */
  void add (Shared &s, const Place &place, Operand t, int which, bool by_key)
  {
    const int row = threadIdx.x / TILE, lane = threadIdx.x % TILE;

    FB_UNROLL
    for (int part = 0; part < WIDTH / STEP; part++) {
      if (place.column + part * STEP >= t.shape[3])
        break;
      __syncthreads ();
      stage (s.right, t, s.lines[which], place.column + part * STEP);
      __syncthreads ();
      for (int j = 0; j < TILE; j++) {
        const Cell factor = by_key ? s.cells[j][row] : s.cells[row][j];

        FB_UNROLL
        for (int c = 0; c < STEP / TILE; c++) {
          Cell &sum = cells[part * (STEP / TILE) + c];
          /* A hidden cell has no error either, and takes nothing from its line, not even a NaN. */
          const T x = factor.error == 0 ? 0 : s.right[j][lane + c * TILE];

          sum.value += factor.value * x;
          sum.error += factor.error * fb_size (x);
        }
      }
    }
  }

  void write (Args args, const Place &place) const
  {
    FB_UNROLL
    for (int c = 0; c < WIDTH / TILE; c++)
      place.write (args, threadIdx.x / TILE, threadIdx.x % TILE + c * TILE, cells[c]);
  }
};

/* The keys that some query of the tile from @query on sees end here. */
FB_INLINE i64
end_of_keys (FbSequence seen, i64 query)
{
  const i64 last = min (query + TILE, seen.queries) - 1;

  return last < max (query, 0LL) ? 0 : fb_end_key (seen, last);
}

#define KERNEL(name)                                                                               \
  extern "C" __global__ void __launch_bounds__ (TILE *TILE)                                        \
    name (const __grid_constant__ FbPlainAttentionBackward args)

KERNEL (by_query)
{
  __shared__ Shared s;
  const Place place (args, WIDTH);
  Sums sums;

  for (i64 b = place.first_sequence (args, false); b < place.end_sequence (args, false); b++) {
    const Sequence sequence (args, b);
    const i64 query = place.row - sequence.query_start, end = end_of_keys (sequence.seen, query);

    for (i64 key = fb_first_key (sequence.seen, query); key < end; key += TILE) {
      fill_tile (args, s, sequence, place.head, query, key, end);
      sums.add (s, place, args.in[FB_ATTENTION_KT], K, false);
    }
  }
  sums.write (args, place);
}

KERNEL (by_key)
{
  __shared__ Shared s;
  const Place place (args, WIDTH);
  const bool is_key = args.slot == FB_ATTENTION_DK;
  Operand table = args.in[is_key ? FB_ATTENTION_PAGES_K : FB_ATTENTION_PAGES_V];
  const i64 size = args.out.shape[2], heads = args.shape.heads / args.out.shape[1];
  Sums sums;

  for (i64 b = place.first_sequence (args, table.data); b < place.end_sequence (args, table.data);
       b++) {
    const Sequence sequence (args, b);
    const FbSequence seen = sequence.seen;

    for (i64 page = 0; page * size < seen.keys; page++) {
      const i64 key = page * size + place.row - sequence.key_start;
      const i64 end = min (min (key + TILE, (page + 1) * size), seen.keys);

      if (end <= max (key, 0LL) || (table.data && sequence.page (table, page) != place.batch))
        continue;
      for (i64 head = place.head * heads; head < (place.head + 1) * heads; head++)
        for (i64 query = max (key - seen.last, 0LL); query < min (end - seen.first, seen.queries);
             query += TILE) {
          fill_tile (args, s, sequence, head, query, key, end);
          sums.add (s, place, args.in[is_key ? FB_ATTENTION_Q : FB_ATTENTION_DY], is_key ? Q : DY,
                    true);
        }
    }
  }
  sums.write (args, place);
}

/* Along an axis on which the bias repeats, a thread sums its cell of all tiles, and the first then
 * sums the threads'. */
KERNEL (by_score)
{
  __shared__ Shared s;
  const Place place (args, TILE);
  const int row = threadIdx.x / TILE, column = threadIdx.x % TILE;
  const i64 heads = args.shape.heads / args.out.shape[1];
  const bool has_rows = args.out.shape[2] > 1, has_columns = args.out.shape[3] > 1;
  Cell sum = {};

  for (i64 b = place.first_sequence (args, false); b < place.end_sequence (args, false); b++) {
    const Sequence sequence (args, b);
    const i64 first_query = has_rows ? place.row - sequence.query_start : 0;
    const i64 first_key = has_columns ? place.column - sequence.key_start : 0;

    for (i64 head = place.head * heads; head < (place.head + 1) * heads; head++)
      for (i64 query = first_query; query < (has_rows ? first_query + 1 : sequence.seen.queries);
           query += TILE) {
        const i64 end = end_of_keys (sequence.seen, query);

        for (i64 key = first_key; key < (has_columns ? min (first_key + 1, end) : end);
             key += TILE) {
          fill_tile (args, s, sequence, head, query, key, end);
          sum.value += s.cells[row][column].value;
          sum.error += s.cells[row][column].error;
        }
      }
  }
  __syncthreads ();
  s.cells[row][column] = sum;
  __syncthreads ();
  sum = {};
  for (int i = row; i < (has_rows ? row + 1 : TILE); i++)
    for (int j = column; j < (has_columns ? column + 1 : TILE); j++) {
      sum.value += s.cells[i][j].value;
      sum.error += s.cells[i][j].error;
    }
  place.write (args, row, column, sum);
}
