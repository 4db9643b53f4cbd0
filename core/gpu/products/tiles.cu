/* What a matmul, a grouped matmul and a convolution look like to a tiled kernel: a list of tiles of
 * an M by N result, and rows of K terms. preamble.c writes the constants that this file reads. */
#pragma once

#include "gpu/products/result.cu"

/* The stages of 128 bytes that a line fills. Like the extents, it is no constant for ANY_SHAPE. */
#define STEPS ceil_div (K, 128 / SIZE)

struct Operands {
  const char *a, *b[2]; /* a b for each product */
  const Offset *offsets;
  const Index *index;
  const Choice *ks;
  float *partials; /* room for sums, in a kernel that asked for it */
};

struct Tile {
  int batch; /* the expert in a grouped matmul, and the phase in a transposed convolution */
  int row, row_end, column;
  int first_term = 0, terms = K;
};

template <int BITS, typename T>
DEVICE T
to_bytes (T cells)
{
  return BITS < 8 ? cells >> 1 : cells * (BITS / 8);
}

/* Numbers the tiles so that those in flight together share operands in the L2 cache. */
template <int ROWS, int COLUMNS> struct TileWalk {
  static constexpr int BAND = 2048 / ROWS;
  int group = 0, passed = 0;

  static DEVICE int across () { return ceil_div (N, COLUMNS); }

  /* Whole warps call this, with a @number that never falls. False past the last tile. */
  DEVICE bool find (const Operands &operands, int number, Tile &tile)
  {
    const int each = ceil_div (M, ROWS) * across ();
    if (GROUPED)
      return find_in_groups (operands, number, tile);
#if TAPPED
    /* The phases of a tile read the same pixels, so they run together. They may differ in depth, so
     * their order turns from tile to tile, and a block does not always get the same. */
    if (BATCHES > 1) {
      int down = number / (across () * BATCHES);
      tile = { (number / across () + down) % BATCHES, down * ROWS, M,
               number % across () * COLUMNS };
      return tile.row < M;
    }
#endif
    tile = place (number / each, 0, M, number % each);
    if (RAGGED_TERMS && tile.batch < BATCHES) {
      const Offset *offset = operands.offsets + tile.batch * OFFSETS_STRIDE;

      tile.first_term = *offset;
      tile.terms = (tile.batch + 1 < BATCHES ? offset[OFFSETS_STRIDE] : K) - tile.first_term;
    }
    return tile.batch < BATCHES;
  }

  /* Counts the tiles of 32 groups at a time. */
  DEVICE bool find_in_groups (const Operands &operands, int number, Tile &tile)
  {
    for (int lane = threadIdx.x % 32; group < GROUPS; group += 32) {
      int mine = group + lane;
      int start = mine < GROUPS ? operands.offsets[mine * OFFSETS_STRIDE] : M;
      int end = mine + 1 < GROUPS ? operands.offsets[(mine + 1) * OFFSETS_STRIDE] : M;
      int count = ceil_div (end - start, ROWS) * across (), through = count;
      UNROLL
      for (int step = 1; step < 32; step *= 2) {
        int before = __shfl_up_sync (ALL_LANES, through, step);
        through += lane >= step ? before : 0;
      }
      int owner = __popc (__ballot_sync (ALL_LANES, passed + through <= number));
      if (owner < 32) {
        tile = place ((group + owner) % BATCHES, __shfl_sync (ALL_LANES, start, owner),
                      __shfl_sync (ALL_LANES, end, owner),
                      number - passed - __shfl_sync (ALL_LANES, through - count, owner));
        return true;
      }
      passed += __shfl_sync (ALL_LANES, through, 31);
    }
    return false;
  }

  static DEVICE Tile place (int batch, int start, int end, unsigned number)
  {
    /* Where this is known beforehand, it leaves divisions by constants alone. */
    bool is_one_band = M <= BAND * ROWS;
    int top = is_one_band ? 0 : number / (BAND * across ()) * BAND;
    unsigned within = is_one_band ? number : number % (BAND * across ());
    unsigned height = min (BAND, ceil_div (end - start, ROWS) - top);
    return { batch, start + (top + int (within % height)) * ROWS, end,
             int (within / height) * COLUMNS };
  }
};

/* The row of a that @row of the product reads. One past the tile's end repeats the last; its sums
 * are never stored. */
DEVICE int
source_row (const Operands &operands, const Tile &tile, int row)
{
  row = min (row, tile.row_end - 1);
  return GATHER ? __ldg (operands.index + row * INDEX_STRIDE) : row;
}

/* The row of the result that @row of the product goes to. */
DEVICE int
result_row (const Operands &operands, const Tile &tile, int row)
{
#if TAPPED
  if (BATCHES > 1)
    return (unsigned (row) / GRID_W * PHASES_H + tile.batch / PHASES_W) * (GRID_W * PHASES_W)
           + unsigned (row) % GRID_W * PHASES_W + tile.batch % PHASES_W;
#endif
  if constexpr (SCATTER)
    return __ldg (operands.index + row * INDEX_STRIDE) * TOP_K
           + __ldg (operands.ks + row * KS_STRIDE);
  return row;
}

/* How many of the 16 bytes from term @k on lie within a row of cells of BITS. */
template <int BITS = SIZE * 8>
DEVICE int
chunk_bytes (int k)
{
  if (K % (128 / BITS) == 0)
    return k < K ? 16 : 0;
  return max (0, min (16, to_bytes<BITS> (K - k + (BITS < 8))));
}

/* This thread's 16 bytes of a line of a stage. The line holds the terms of one row or column or, if
 * the operand lies across them, one term of as many rows or columns as a stage has terms. */
template <bool ALONG_K, int BITS = SIZE * 8> struct Chunk {
  static constexpr int CELLS = 1024 / BITS;
  int line, place, term;

  DEVICE Chunk (int nth, int k) : line (nth)
  {
    int first = threadIdx.x % 8 * (128 / BITS);
    place = ALONG_K ? line : line / CELLS * CELLS + first;
    term = k + (ALONG_K ? first : line % CELLS);
  }

  /* @at is the row or column of @matrix that the place stands for, and @end is past the last. Only
   * lines that lie across can have an @end_term before K. */
  template <int WORD = 16>
  DEVICE void copy (unsigned lines, const char *matrix, long long pitch, int at, int end,
                    int end_term = K) const
  {
    int bytes = ALONG_K ? chunk_bytes<BITS> (term) : min (16, to_bytes<BITS> (end - at));
    long long offset = ALONG_K ? at * pitch + term : term * pitch + at;
    bool inside = at < end && term < end_term;
    copy_async<WORD> (lines + swizzle (line, threadIdx.x % 8),
                      matrix + (inside ? to_bytes<BITS> (offset) : 0), inside ? bytes : 0);
  }
};

#if WINDOWS
struct Geometry {
  int channels;
  long long x_image, x_stride[3];
  int in[3], out[3], size[3], stride[3], dilation[3], pre[3];
};

/* A row of a is the window of one output pixel: its taps, each with all channels. */
struct Row {
  const char *corner;
  int origin[3];

  DEVICE void seek (const Operands &operands, const Tile &tile, int row)
  {
    const Geometry g = GEOMETRY;
    unsigned rest = min (row, M - 1);
    long long offset = 0;
    UNROLL
    for (int axis = 2; axis >= 0; axis--) {
      origin[axis] = int (rest % g.out[axis]) * g.stride[axis] - g.pre[axis];
      offset += origin[axis] * g.x_stride[axis];
      rest /= g.out[axis];
    }
    corner = operands.a + (offset + rest * g.x_image) * SIZE;
  }

  template <int WORD = 16> DEVICE void copy (const Operands &operands, unsigned to, int k) const
  {
    const Geometry g = GEOMETRY;
    unsigned rest = unsigned (k) / g.channels;
    long long offset = unsigned (k) % g.channels;
    bool inside = k < K;
    UNROLL
    for (int axis = 2; axis >= 0; axis--) {
      int reach = rest % g.size[axis] * g.dilation[axis];
      inside &= unsigned (origin[axis] + reach) < g.in[axis];
      offset += reach * g.x_stride[axis];
      rest /= g.size[axis];
    }
    copy_async (to, inside ? corner + offset * SIZE : operands.a, inside ? 16 : 0);
  }
};
#else
struct Row {
  const char *start;

  DEVICE void seek (const Operands &operands, const Tile &tile, int row)
  {
    start = operands.a
            + (a_batch_offset (tile.batch) + source_row (operands, tile, row) * A_PITCH) * SIZE;
  }

  template <int WORD = 16> DEVICE void copy (const Operands &, unsigned to, int k) const
  {
    int bytes = chunk_bytes (k);
    copy_async<WORD> (to, start + (bytes ? k * SIZE : 0), bytes);
  }
};
#endif
