/* The reference for attention, in no memory beyond its results. A block takes 64 rows, which are
 * the queries of one sequence for the heads that share their keys, and 128 columns of the result.
 * It goes through the keys 64 at a time, with a running maximum. A thread has 4 rows.
 *
 * If each score j may be off by δ(j), and e(j) is the relative error of its weight w(j), about
 * δ(j), then y may be off by Σ w e |v| + |y| Σ w e. The bounds of q, k and v count for nothing:
 * attention is a group of its own, and they are its inputs. */
#include "gpu/reference/plain.cuh"

#define EACH(i, n) FB_UNROLL for (int i = 0; i < (n); i++)

constexpr int TILE = FB_PLAIN_TILE, WIDTH = FB_PLAIN_ATTENTION_WIDTH, STEP = 16;
constexpr float EPSILON = FbWide<T>::EPSILON;

typedef const FbPlainAttention &Args;

static __device__ __noinline__ i64
entry (const FbPlainTensor &list, i64 i, i64 absent)
{
  return list.data ? fb_read<i64> (list, i * list.strides[0]) : absent;
}

/* This block's share of the work. */
struct Place {
  i64 sequence, batch, first_head, first_row, rows, query_start, key_start, column;
  FbSequence seen;

  Place (Args args)
  {
    const FbAttentionShape &shape = args.shape;
    const FbPlainTensor &offsets_q = args.in[FB_ATTENTION_OFFSETS_Q],
                        &offsets_kv = args.in[FB_ATTENTION_OFFSETS_KV];
    const i64 across = (shape.value_depth + WIDTH - 1) / WIDTH, groups = shape.heads / shape.group;
    const i64 per_sequence = (shape.queries * shape.group + TILE - 1) / TILE;
    i64 tile = blockIdx.x / across / groups, queries;

    column = blockIdx.x % across * WIDTH;
    first_head = blockIdx.x / across % groups * shape.group;
    sequence = batch = offsets_q.data ? 0 : tile / per_sequence;
    for (tile -= sequence * per_sequence;; sequence++) {
      const bool is_last = sequence + 1 == shape.sequences;

      query_start = entry (offsets_q, sequence, 0);
      queries = entry (offsets_q, sequence + 1, shape.queries) - query_start;
      rows = (is_last ? shape.queries - query_start : queries) * shape.group;
      if (tile * TILE < rows || is_last)
        break;
      tile -= (rows + TILE - 1) / TILE;
    }
    first_row = tile * TILE;
    key_start = entry (offsets_kv, sequence, 0);

    const i64 keys = entry (offsets_kv, sequence + 1, shape.keys) - key_start;
    seen = fb_sequence (args.how.band, entry (args.in[FB_ATTENTION_LEN_Q], sequence, queries),
                        queries, entry (args.in[FB_ATTENTION_LEN_KV], sequence, keys), keys);
  }

  /* In a tensor that broadcasts to [B, H, S, …], and has stride 0 where it does. */
  __noinline__ i64 row_offset (Args args, const FbPlainTensor &t, i64 row) const
  {
    return batch * t.strides[0] + (first_head + row % args.shape.group) * t.strides[1]
           + (query_start + row / args.shape.group) * t.strides[2];
  }

  /* Of a key or a value, or -1 past the sequence's end. @axis is the one that counts them. */
  __noinline__ i64 key_offset (Args args, const FbPlainTensor &t, const FbPlainTensor &table,
                               int axis, i64 key) const
  {
    const i64 size = t.shape[axis];
    i64 page = batch;

    if (key >= seen.keys)
      return -1;
    if (table.data) {
      page = fb_read<i64> (table, sequence * table.strides[0] + key / size * table.strides[2]);
      key %= size;
    }
    return page * t.strides[0] + first_head / (args.shape.heads / t.shape[1]) * t.strides[1]
           + (key_start + key) * t.strides[axis];
  }
};

struct Shared {
  T left[STEP][TILE + 4], right[STEP][WIDTH + 4];
  float left_error[STEP][TILE + 4];
  float query_norms[TILE], key_norms[TILE];
  i64 queries[TILE], keys[TILE], values[TILE]; /* their offsets, or -1 */
};

/* Over the 16 threads that have the same rows. */
template <typename Combine, typename U>
FB_INLINE U
across (U x)
{
  EACH (i, 4) x = Combine::with (x, __shfl_xor_sync (~0U, x, 1 << i));
  return x;
}

FB_INLINE T
load (const FbPlainTensor &t, i64 line, i64 i, int axis)
{
  if (line < 0 || i >= t.shape[axis])
    return 0;
  line += i * t.strides[axis];
  return t.dtype == FB_BF16 ? (T)fb_load_f32 (t.data, line, FB_BF16) : fb_read<T> (t, line);
}

/* This thread's rows are 4 in a row, and its keys 16 apart. */
FB_INLINE void
multiply_keys (Args args, Shared &s, T (&products)[4][4])
{
  const int down = threadIdx.x / 16 * 4, lane = threadIdx.x % 16;
  float query_squares[4] = {}, key_squares[4] = {};

  for (i64 start = 0; start < args.shape.depth; start += STEP) {
    __syncthreads ();
    EACH (i, 4)
    {
      const T q = load (args.in[FB_ATTENTION_Q], s.queries[down + i], start + lane, 3);
      const T k = load (args.in[FB_ATTENTION_KT], s.keys[down + i], start + lane, 2);

      s.left[lane][down + i] = q;
      s.right[lane][down + i] = k;
      query_squares[i] += q * q;
      key_squares[i] += k * k;
    }
    __syncthreads ();
    EACH (d, STEP) EACH (i, 4) EACH (j, 4)
    {
      products[i][j] += s.left[d][down + i] * s.right[d][lane + 16 * j];
    }
  }
  EACH (i, 4)
  {
    s.query_norms[down + i] = sqrtf (across<FbSum<float>> (query_squares[i]));
    s.key_norms[down + i] = sqrtf (across<FbSum<float>> (key_squares[i]));
  }
  __syncthreads ();
}

struct Cell {
  T value;
  float error;
};

static __device__ __noinline__ Cell
read_cell (Args args, const Place &place, int slot, i64 row, i64 key)
{
  const FbPlainTensor &t = args.in[slot];
  const i64 offset = place.row_offset (args, t, row) + (place.key_start + key) * t.strides[3];

  return { fb_read<T> (t, offset), fb_read_bound (t, offset) };
}

/* Applies the scale, cap, bias and mask that the operands hold. */
static __device__ __noinline__ Cell
modify (Args args, const Place &place, i64 row, i64 key, Cell score)
{
  const T cap = args.how.softcap;

  if (args.in[FB_ATTENTION_SCORE_SCALE].data) {
    const Cell factor = read_cell (args, place, FB_ATTENTION_SCORE_SCALE, row, key);

    score = { score.value * factor.value,
              score.error * fb_size (factor.value) + factor.error * fb_size (score.value) };
  }
  if (cap != 0) {
    score.value = cap * tanh (score.value / cap);
    score.error += args.function_error * (fb_size (score.value) + fb_size (cap) / 32);
  }
  if (args.in[FB_ATTENTION_BIAS].data) {
    const Cell bias = read_cell (args, place, FB_ATTENTION_BIAS, row, key);

    score = { score.value + bias.value,
              score.error + bias.error + 2 * EPSILON * fb_size (bias.value) };
  }
  if (args.in[FB_ATTENTION_MASK].data
      && read_cell (args, place, FB_ATTENTION_MASK, row, key).value == 0)
    score = { (T)args.how.masked_score, 0 };
  return score;
}

static __device__ __noinline__ Cell
scale_weight (Args args, const Place &place, i64 row, i64 key, Cell weight)
{
  const Cell factor = read_cell (args, place, FB_ATTENTION_WEIGHT_SCALE, row, key);

  return { weight.value * factor.value,
           weight.error * fb_size (factor.value) + factor.error * fb_size (weight.value) };
}

/* What a thread keeps of a row. The sums are its own share, until the end. */
struct Row {
  T top, sum, y[WIDTH / 16];
  float sum_error, top_error, y_error[WIDTH / 16];
  i64 first_key, end_key;
};

/* Turns a row's products with four keys into weights, and rescales what it has summed so far. */
FB_INLINE void
weigh (Args args, const Place &place, const Shared &s, int line, i64 start, Row &row, T (&x)[4],
       float (&errors)[4])
{
  const int lane = threadIdx.x % 16;
  const i64 own = place.first_row + line;
  T top = row.top;

  EACH (j, 4)
  {
    const i64 key = start + lane + 16 * j;
    Cell score = { x[j] * (T)args.how.scale, args.term_error * fb_size (args.how.scale)
                                               * s.query_norms[line] * s.key_norms[lane + 16 * j] };

    if (key < row.first_key || key >= row.end_key)
      score.value = -FB_INF;
    else if (args.modifies_scores)
      score = modify (args, place, own, key, score);
    x[j] = score.value;
    errors[j] = x[j] == -FB_INF ? 0 : score.error + 4 * EPSILON * fb_size (x[j]);
    top = fb_max (top, x[j]);
  }
  top = across<FbMost<T>> (top);

  const T shift = top == -FB_INF ? 0 : top, shrink = exp (row.top - shift);
  row.top = top;
  row.sum *= shrink;
  row.sum_error = shrink == 0 ? 0 : row.sum_error * shrink;
  row.top_error = shrink == 0 ? 0 : row.top_error;
  EACH (c, WIDTH / 16)
  {
    row.y[c] *= shrink;
    row.y_error[c] = shrink == 0 ? 0 : row.y_error[c] * shrink;
  }
  EACH (j, 4)
  {
    const bool is_hidden = x[j] == -FB_INF;
    Cell weight = { exp (x[j] - shift) };

    if (weight.value > 0) {
      row.top_error = fmaxf (row.top_error, errors[j]);
      weight.error =
        weight.value
        * (expm1f (fminf (errors[j] + 4 * EPSILON * fb_size (shift), 40)) + args.weight_error);
    }
    row.sum += weight.value;
    row.sum_error += weight.error;
    if (args.in[FB_ATTENTION_WEIGHT_SCALE].data && !is_hidden)
      weight = scale_weight (args, place, own, start + lane + 16 * j, weight);
    x[j] = weight.value;
    errors[j] = weight.error + (is_hidden ? 0 : args.least_weight);
  }
}

FB_INLINE void
multiply_values (Args args, const Place &place, Shared &s, const T (&weights)[4][4],
                 const float (&errors)[4][4], Row (&rows)[4])
{
  const int down = threadIdx.x / 16 * 4, lane = threadIdx.x % 16;

  EACH (j, 4)
  {
    __syncthreads ();
    EACH (i, 4)
    {
      s.left[lane][down + i] = weights[i][j];
      s.left_error[lane][down + i] = errors[i][j];
    }
#pragma unroll 2
    for (int c = 0; c < WIDTH / 16; c++) {
      s.right[down / 4][lane + 16 * c] = load (args.in[FB_ATTENTION_V], s.values[16 * j + down / 4],
                                               place.column + lane + 16 * c, 3);
    }
    __syncthreads ();
#pragma unroll 2
    for (int k = 0; k < STEP; k++) {
      EACH (i, 4)
      EACH (c, WIDTH / 16) rows[i].y[c] += s.left[k][down + i] * s.right[k][lane + 16 * c];
      if (args.out[FB_ATTENTION_Y].bound || args.out[FB_ATTENTION_AMAX_O].bound)
        EACH (i, 4) EACH (c, WIDTH / 16)
        {
          rows[i].y_error[c] += s.left_error[k][down + i] * fb_size (s.right[k][lane + 16 * c]);
        }
    }
  }
}

/* Magnitudes are ordered as their bits are, with NaN above all. The host has zeroed @t. */
FB_INLINE void
raise_amax (const FbPlainTensor &t, float size, float bound)
{
  if (t.data)
    atomicMax ((unsigned *)t.data, __float_as_uint (size));
  if (t.bound)
    atomicMax ((unsigned *)t.bound, __float_as_uint (bound));
}

static __device__ __noinline__ T
number (const FbPlainTensor &t)
{
  return t.data ? fb_read<T> (t, 0) : 1;
}

static __device__ __noinline__ void
write_row (Args args, const Place &place, i64 own, const Row row)
{
  const int lane = threadIdx.x % 16;
  const float share = row.sum == 0 ? 0 : row.sum_error / row.sum;
  const T figures[] = { row.top + log (row.sum), row.top, row.sum };
  const float common = share + row.top_error + 4 * EPSILON * fb_size (row.top);
  const float bounds[] = { fb_step_bound (fb_size (figures[0]), 2 * common), row.top_error,
                           fb_step_bound (row.sum, row.sum * expm1f (2 * common)) };
  const T value_scale = number (args.in[FB_ATTENTION_VALUE_SCALE]);
  const T result_scale = number (args.in[FB_ATTENTION_RESULT_SCALE]);
  const FbPlainTensor &out = args.out[FB_ATTENTION_Y];
  float amax = 0, amax_bound = 0;

#pragma unroll 1
  for (int c = 0; c < WIDTH / 16; c++) {
    const i64 column = place.column + lane + 16 * c;
    const T o = row.sum == 0 ? 0 : row.y[c] / row.sum * value_scale;
    const float error =
      row.sum == 0 ? 0 : row.y_error[c] / row.sum * fb_size (value_scale) + share * fb_size (o);
    const float bound = share < 0.5f ? fb_step_bound (fb_size (o), error / (1 - share)) : FB_INF;

    amax = fb_max (amax, fb_size (o));
    amax_bound = fmaxf (amax_bound, bound);
    if (out.data && column < args.shape.value_depth)
      fb_write (out, place.row_offset (args, out, own) + column * out.strides[3], o * result_scale,
                bound * fb_size (result_scale));
  }
  raise_amax (args.out[FB_ATTENTION_AMAX_O], amax, amax_bound);
  if (lane == 0 && row.sum != 0)
    raise_amax (args.out[FB_ATTENTION_AMAX_S], fb_size (1 / row.sum),
                expm1f (2 * common) / row.sum);
  EACH (i, 3)
  {
    if (args.out[1 + i].data && place.column + lane == 0)
      fb_write (args.out[1 + i], place.row_offset (args, args.out[1 + i], own), figures[i],
                bounds[i]);
  }
}

extern "C" __global__ void __launch_bounds__ (4 * TILE)
  attention (const __grid_constant__ FbPlainAttention args)
{
  __shared__ __align__ (16) Shared s;
  const Place place (args);
  const int down = threadIdx.x / 16 * 4, lane = threadIdx.x % 16;
  const i64 group = args.shape.group;
  const i64 last_query = min ((place.first_row + TILE - 1) / group, place.seen.queries - 1);
  const i64 end = last_query < place.first_row / group ? 0 : fb_end_key (place.seen, last_query);
  Row rows[4] = {};

  if (threadIdx.x < TILE)
    s.queries[threadIdx.x] =
      place.first_row + threadIdx.x < place.rows
        ? place.row_offset (args, args.in[FB_ATTENTION_Q], place.first_row + threadIdx.x)
        : -1;
  EACH (i, 4)
  {
    const i64 own = place.first_row + down + i;
    Row &row = rows[i];
    Cell sink = { -FB_INF };

    if (args.in[FB_ATTENTION_SINK].data && own < place.rows)
      sink = read_cell (args, place, FB_ATTENTION_SINK, own, 0);
    row.first_key = fb_first_key (place.seen, own / group);
    row.end_key = fb_end_key (place.seen, own / group);
    row.top = sink.value;
    row.top_error = sink.error;
    row.sum = lane > 0 || sink.value == -FB_INF ? 0 : exp (sink.value - row.top);
    row.sum_error = row.sum * (sink.error + 8 * EPSILON * (1 + fminf (fb_size (sink.value), 1e6f)));
  }
  for (i64 start = fb_first_key (place.seen, place.first_row / group); start < end; start += TILE) {
    T x[4][4] = {};
    float errors[4][4];

    __syncthreads ();
    if (threadIdx.x < TILE) {
      s.keys[threadIdx.x] = place.key_offset (
        args, args.in[FB_ATTENTION_KT], args.in[FB_ATTENTION_PAGES_K], 3, start + threadIdx.x);
      s.values[threadIdx.x] = place.key_offset (
        args, args.in[FB_ATTENTION_V], args.in[FB_ATTENTION_PAGES_V], 2, start + threadIdx.x);
    }
    multiply_keys (args, s, x);
    EACH (i, 4) weigh (args, place, s, down + i, start, rows[i], x[i], errors[i]);
    multiply_values (args, place, s, x, errors, rows);
  }

  EACH (i, 4)
  {
    rows[i].sum = across<FbSum<T>> (rows[i].sum);
    rows[i].sum_error = across<FbSum<float>> (rows[i].sum_error);
    rows[i].top_error = across<FbMost<float>> (rows[i].top_error);
    if (place.first_row + down + i < place.rows)
      write_row (args, place, place.first_row + down + i, rows[i]);
  }
}
