/* A block's piece of attention, and how its queries, keys and values get to shared memory.
 *
 * The GROUP heads that share their keys are packed: row r of a sequence is query r / GROUP of head
 * r % GROUP. A piece is TILE_M such rows, with one of SPLITS parts of the keys that they see. */
#pragma once

#include "gpu/attention/tensor.cuh"

constexpr int SIZE = sizeof (Q::Cell), LOADERS = 128;
/* In shared memory, heads are filled up with zeros. */
constexpr int FULL_DEPTH = ceil_div (DEPTH, 16) * 16, FULL_WIDTH = ceil_div (VALUE_DEPTH, 16) * 16;

/* The tensor cores give a thread two neighbouring columns in every eight. The keys of a tile are
 * shuffled so that those are RUN neighbouring keys, whose bias and mask it loads in one piece. */
constexpr int
key_in_column (int column)
{
  return (column & -4 * RUN) + (column >> 1 & 3) * RUN + (column >> 3 & RUN / 2 - 1) * 2
         + (column & 1);
}

struct Work {
  int sequence, first_head, first_row, rows, split;
  int query_start, key_start; /* of the sequence, in its tensors */
  FbSequence seen;
  int start, end; /* of the piece's keys */

  /* Neighbouring pieces take a SECTION of the heads, whose keys stay in the L2 cache. The last rows
   * come first, since with a causal mask they take longest. A whole warp must call it. */
  DEVICE Work (const Pointers &pointers, int index)
  {
    constexpr int GROUPS = HEADS / GROUP, PAIRS = (OffsetsQ::IS_THERE ? 1 : SEQUENCES) * GROUPS;
    const unsigned piece = unsigned (index) / SPLITS, within = piece % (SECTION * TILES);
    const unsigned first_pair = piece / (SECTION * TILES) * SECTION;
    const unsigned width =
      PAIRS % SECTION && PAIRS - first_pair < SECTION ? PAIRS % SECTION : SECTION;
    const unsigned pair = first_pair + within % width;
    int tile = TILES - 1 - within / width;

    split = unsigned (index) % SPLITS;
    sequence = OffsetsQ::IS_THERE ? find_sequence (pointers, tile) : pair / GROUPS;
    first_head = pair % GROUPS * GROUP;
    first_row = tile * TILE_M;
    rows = count_rows (pointers, sequence);
    query_start = OffsetsQ::entry (pointers, sequence, 0);
    key_start = OffsetsKv::entry (pointers, sequence, 0);

    const int queries = OffsetsQ::entry (pointers, sequence + 1, QUERIES) - query_start;
    const int keys = OffsetsKv::entry (pointers, sequence + 1, KEYS) - key_start;
    seen = fb_sequence (FbBand{ BAND_FIRST, BAND_LAST, BAND_FROM_END },
                        LenQ::entry (pointers, sequence, queries), queries,
                        LenKv::entry (pointers, sequence, keys), keys);

    const int first_query = first_row / GROUP;
    const int last_query = min ((first_row + TILE_M - 1) / GROUP, int (seen.queries) - 1);
    start = int (fb_first_key (seen, first_query)) & (RUN > 2 ? -RUN : -1);
    end = last_query < first_query ? 0 : fb_end_key (seen, last_query);
    if constexpr (SPLITS > 1) {
      const int share = ceil_div (max (end - start, 0), TILE_N * SPLITS) * TILE_N;

      start += split * share;
      end = min (end, start + share);
    }
  }

  /* The last sequence also has the rows that lie after it. */
  static DEVICE int count_rows (const Pointers &pointers, int sequence)
  {
    const int end =
      sequence + 1 < SEQUENCES ? OffsetsQ::entry (pointers, sequence + 1, QUERIES) : QUERIES;

    return (end - int (OffsetsQ::entry (pointers, sequence, 0))) * GROUP;
  }

  /* Turns @tile, which counts through all sequences, into one of the sequence that it returns. */
  static DEVICE int find_sequence (const Pointers &pointers, int &tile)
  {
    const int lane = threadIdx.x % 32;

    for (int first = 0;; first += 32) {
      const int own =
        first + lane < SEQUENCES ? ceil_div (count_rows (pointers, first + lane), TILE_M) : 0;
      int so_far = own;

      UNROLL
      for (int step = 1; step < 32; step *= 2)
        so_far += __shfl_up_sync (ALL_LANES, so_far, step) * (lane >= step);

      const unsigned found =
        __ballot_sync (ALL_LANES, tile < so_far || first + lane == SEQUENCES - 1);
      tile -=
        __shfl_sync (ALL_LANES, found ? so_far - own : so_far, found ? __ffs (found) - 1 : 31);
      if (found)
        return first + __ffs (found) - 1;
    }
  }

  DEVICE int batch () const { return OffsetsQ::IS_THERE ? 0 : sequence; }

  /* Of a row of the piece. */
  DEVICE bool has (int row) const { return first_row + row < rows; }

  DEVICE Position position (int row) const
  {
    const unsigned own = has (row) ? first_row + row : 0;

    return { batch (), int (first_head + own % GROUP), int (query_start + own / GROUP) };
  }
};

struct Line {
  const void *data;
  bool is_there; /* if not, it is zeros */
};

/* @x, of which the compiler then knows nothing. It would else work out every address of a tile
 * before the loop over tiles, and keep them in registers that it does not have. */
template <typename T>
DEVICE const T *
opaque (const T *x)
{
  asm("" : "+l"(x));
  return x;
}

/* Starts to copy LINES lines of WIDTH cells. A thread has every STEP-th line, from its first on,
 * and in each every LANES-th chunk of 16 bytes. @source (first, cell) gives a function from the
 * number of lines after the first to the Line, from that cell on. */
template <typename T, int LINES, int WIDTH, typename Source, typename Target>
DEVICE void
copy_lines (Source source, Target target)
{
  constexpr int CHUNKS = ceil_div (WIDTH, 16) * SIZE, LANES = CHUNKS > 4 ? 8 : 4;
  constexpr int STEP = LOADERS / LANES, TURNS = ceil_div (LINES, STEP);
  const int first = threadIdx.x / LANES, lane = threadIdx.x % LANES;
  const auto find_line = source (first, lane * 16 / SIZE);
  const unsigned to = target.place (first, lane);
  Line lines[TURNS];

  /* Pages are all looked up before the first copy waits for one. */
  UNROLL
  for (int i = 0; i < TURNS; i++)
    lines[i] = find_line (i * STEP);
  UNROLL
  for (int i = 0; i < TURNS; i++) {
    UNROLL
    for (int part = 0; part < CHUNKS; part += LANES) {
      const int left = WIDTH * SIZE - (part + lane) * 16;
      const int bytes = (part + LANES) * 16 <= WIDTH * SIZE ? 16 : max (0, min (16, left));

      if ((part + LANES <= CHUNKS || part + lane < CHUNKS)
          && (i * STEP + STEP <= LINES || first + i * STEP < LINES))
        copy_async<T::ALIGN> (to + Target::distance (i * STEP, part),
                              (const char *)lines[i].data + part * 16,
                              lines[i].is_there ? bytes : 0);
    }
  }
}

template <typename Target>
DEVICE void
copy_queries (const Pointers &pointers, const Work &work, Target target)
{
  copy_lines<Q, TILE_M, DEPTH> (
    [&] (int first, int cell) {
      return [&, first, cell] (int more) {
        return Line{ Q::row (pointers, work.position (first + more)) + cell,
                     work.has (first + more) };
      };
    },
    target);
}

/* The keys, or values, from @start on. What lies past the piece's end is never read. */
template <typename T, typename Pages, int SHARE, int WIDTH, typename Target>
DEVICE void
copy_tile (const Pointers &pointers, const Work &work, int start, Target target)
{
  const int head = unsigned (work.first_head) / SHARE;

  copy_lines<T, TILE_N, WIDTH> (
    [&] (int first, int cell) {
      const int base = start + key_in_column (first), left = work.end - base;
      const auto *from =
        opaque (cell
                + T::row (pointers, Pages::IS_THERE
                                      ? Position{ 0, head }
                                      : Position{ work.batch (), head, work.key_start + base }));

      return [&, base, left, from] (int more) {
        const int offset = key_in_column (more);
        const unsigned key = base + offset;

        if constexpr (!Pages::IS_THERE)
          return Line{ from + offset * T::ROW, offset < left };
        const int page =
          offset < left ? Pages::first (pointers, { work.sequence, 0, int (key / PAGE_SIZE) }, 0LL)
                        : 0;
        return Line{ from + page * T::BATCH + key % PAGE_SIZE * T::ROW, offset < left };
      };
    },
    target);
}

template <typename Target>
DEVICE void
copy_keys (const Pointers &pointers, const Work &work, int start, Target target)
{
  copy_tile<K, PagesK, HEADS_PER_KEY, DEPTH> (pointers, work, start, target);
}

template <typename Target>
DEVICE void
copy_values (const Pointers &pointers, const Work &work, int start, Target target)
{
  copy_tile<V, PagesV, HEADS_PER_VALUE, VALUE_DEPTH> (pointers, work, start, target);
}
