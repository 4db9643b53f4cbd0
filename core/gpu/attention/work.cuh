/* A block's piece of attention, and how its queries, keys and values get to shared memory.
 *
 * The GROUP heads that share their keys are packed: row r of a sequence is query r / GROUP of head
 * r % GROUP. A piece is TILE_M such rows, with one of SPLITS parts of the keys that they see. */
#pragma once

#include "gpu/attention/lines.cuh"

/* The tensor cores give a thread two neighbouring columns in every eight. The keys of a tile are
 * shuffled so that those are RUN neighbouring keys, whose bias and mask it loads in one piece. */
constexpr int
key_in_column (int column)
{
  return (column & -4 * RUN) + (column >> 1 & 3) * RUN + (column >> 3 & RUN / 2 - 1) * 2
         + (column & 1);
}

struct Work : Sequence {
  int sequence, first_head, first_row, rows, split;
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
    seek (pointers, sequence);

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
