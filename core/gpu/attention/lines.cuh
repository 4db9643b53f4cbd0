/* How the rows of q, k and v get to shared memory, as lines. */
#pragma once

#include "gpu/attention/tensor.cuh"

constexpr int SIZE = sizeof (Q::Cell), LOADERS = 128;
/* In shared memory, heads are filled up with zeros. */
constexpr int FULL_DEPTH = ceil_div (DEPTH, 16) * 16, FULL_WIDTH = ceil_div (VALUE_DEPTH, 16) * 16;

struct Sequence {
  int query_start, key_start; /* in its tensors */
  FbSequence seen;

  DEVICE void seek (const Pointers &pointers, int number)
  {
    query_start = OffsetsQ::entry (pointers, number, 0);
    key_start = OffsetsKv::entry (pointers, number, 0);

    const int queries = OffsetsQ::entry (pointers, number + 1, QUERIES) - query_start;
    const int keys = OffsetsKv::entry (pointers, number + 1, KEYS) - key_start;
    seen = fb_sequence (FbBand{ BAND_FIRST, BAND_LAST, BAND_FROM_END },
                        LenQ::entry (pointers, number, queries), queries,
                        LenKv::entry (pointers, number, keys), keys);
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
