/* The first COUNT cells of each of ROWS rows, in order. Blocks sort parts of a row and keep the
 * best of each, until one part is left; or, where much is kept, the sorted parts are merged in
 * pairs. Between passes the entries lie at an offset in the workspace, and -1 stands for the
 * tensors. */
#include "gpu/indexing/passes.cuh"

typedef unsigned long long u64;

/* An entry holds a key that rises with the value, and then the position. So no two are equal, and
 * any way of sorting them is stable. */
template <bool IS_WIDE> struct EntryOf {
  u64 bits;

  __device__ static EntryOf make (u64 key, unsigned position) { return { key << 32 | position }; }
  __device__ unsigned position () const { return (unsigned)bits; }
  __device__ bool operator<(const EntryOf &other) const { return bits < other.bits; }
};

template <> struct alignas (16) EntryOf<true> {
  u64 key, place;

  __device__ static EntryOf make (u64 key, unsigned position) { return { key, position }; }
  __device__ unsigned position () const { return (unsigned)place; }
  __device__ bool operator<(const EntryOf &other) const
  {
    return key < other.key || (key == other.key && place < other.place);
  }
};

constexpr bool IS_WIDE = IN0 == FB_F64 || IN0 == FB_I64;
typedef EntryOf<IS_WIDE> Entry;

FB_INLINE u64
key_of (float x)
{
  const unsigned bits = __float_as_uint (x);

  return x != x ? ~0U : x < 0 ? ~bits : bits | 1U << 31;
}

FB_INLINE u64
key_of (double x)
{
  const u64 bits = __double_as_longlong (x);

  return x != x ? ~0ULL : x < 0 ? ~bits : bits | 1ULL << 63;
}

FB_INLINE u64
key_of (i64 x)
{
  return (u64)x + (IS_WIDE ? 1ULL << 63 : 1ULL << 31);
}

template <i64 FROM>
FB_INLINE Entry
read_entry (const FbArgs &args, Index row, Index length, Index place)
{
  if (FROM >= 0)
    return ((const Entry *)(args.workspace + FROM))[row * length + place];

  const u64 key = key_of (load (args.in[0], x_row (row) + place * x_step, IN0));
  return Entry::make (DESCENDING ? ~key : key, place);
}

template <i64 TO>
FB_INLINE void
write_entry (const FbArgs &args, Index row, Index length, Index place, Entry entry)
{
  if (TO >= 0) {
    ((Entry *)(args.workspace + TO))[row * length + place] = entry;
    return;
  }
  if (place < COUNT && args.out[0])
    fb_put (args.out[0], y_row (row) + place * y_step, OUT0,
            load (args.in[0], x_row (row) + entry.position () * x_step, IN0));
  if (place < COUNT && args.out[1])
    fb_put (args.out[1], indices_row (row) + place * indices_step, OUT1, (i64)entry.position ());
}

/* One step of a bitonic network over @runs runs of KEPT entries, which start @span apart. Each
 * entry whose bit @distance is clear meets the one that differs from it in the bits @flip. */
template <unsigned KEPT>
FB_INLINE void
exchange (Entry *entries, unsigned runs, unsigned span, unsigned distance, unsigned flip)
{
  FB_UNROLL
  for (unsigned first = 0; first < runs * KEPT / 2; first += THREADS) {
    const unsigned pair = first + threadIdx.x, within = pair % (KEPT / 2);
    const unsigned low =
      pair / (KEPT / 2) * span + within / distance * 2 * distance + within % distance;

    if (pair >= runs * KEPT / 2)
      break;

    const Entry a = entries[low], b = entries[low ^ flip];
    if (b < a)
      entries[low] = b, entries[low ^ flip] = a;
  }
  __syncthreads ();
}

/* Cuts rows of LENGTH into parts of WIDTH, and leaves the first KEPT of each part, in order. A
 * block takes as many parts as fill a TILE. */
template <Index LENGTH, unsigned TILE, unsigned WIDTH, unsigned KEPT, i64 FROM, i64 TO>
FB_INLINE void
sort_tiles (const FbArgs &args, Index)
{
  __shared__ Entry entries[TILE];
  constexpr Index PARTS = (LENGTH + WIDTH - 1) / WIDTH;
  const Index first_part = (Index)blockIdx.x * (TILE / WIDTH);

  FB_UNROLL
  for (unsigned first = 0; first < TILE; first += THREADS) {
    const unsigned i = first + threadIdx.x;
    const Index part = first_part + i / WIDTH, place = part % PARTS * WIDTH + i % WIDTH;

    entries[i] = part < ROWS * PARTS && place < LENGTH
                   ? read_entry<FROM> (args, part / PARTS, LENGTH, place)
                   : Entry::make (~0ULL, ~0U);
  }
  __syncthreads ();

  /* What an earlier pass has left is in runs already. */
  FB_UNROLL
  for (unsigned size = 2; FROM < 0 && size <= KEPT; size *= 2) {
    exchange<KEPT> (entries, TILE / KEPT, KEPT, size / 2, size - 1);
    FB_UNROLL
    for (unsigned distance = size / 4; distance; distance /= 2)
      exchange<KEPT> (entries, TILE / KEPT, KEPT, distance, distance);
  }

  /* The better of each entry and its mirror in the next run are the best of both runs. */
  FB_UNROLL
  for (unsigned span = 2 * KEPT; span <= WIDTH; span *= 2) {
    for (unsigned i = threadIdx.x; i < TILE / span * KEPT; i += THREADS) {
      Entry *own = &entries[i / KEPT * span + i % KEPT];
      const Entry rival = entries[i / KEPT * span + span / 2 + KEPT - 1 - i % KEPT];

      if (rival < *own)
        *own = rival;
    }
    __syncthreads ();
    FB_UNROLL
    for (unsigned distance = KEPT / 2; distance; distance /= 2)
      exchange<KEPT> (entries, TILE / span, span, distance, distance);
  }

  for (unsigned i = threadIdx.x; i < TILE / WIDTH * KEPT; i += THREADS) {
    const Index part = first_part + i / KEPT;

    if (part < ROWS * PARTS)
      write_entry<TO> (args, part / PARTS, PARTS * KEPT, part % PARTS * KEPT + i % KEPT,
                       entries[i / KEPT * WIDTH + i % KEPT]);
  }
}

/* Joins sorted runs of RUN entries in pairs: each entry looks for its place in the other run. Only
 * the first COUNT of a run matter. Rows lie PITCH apart. */
template <Index LENGTH, Index PITCH, Index RUN, i64 FROM, i64 TO>
FB_INLINE void
merge_runs (const FbArgs &args, Index thread)
{
  const Index row = thread / LENGTH, place = thread % LENGTH, other = (place / RUN ^ 1) * RUN;
  Index low = other, high = min (other + min (RUN, COUNT), LENGTH);

  if (row >= ROWS || place % RUN >= COUNT)
    return;

  const Entry own = read_entry<FROM> (args, row, PITCH, place);
  while (low < high) {
    const Index middle = (low + high) / 2;

    if (read_entry<FROM> (args, row, PITCH, middle) < own)
      low = middle + 1;
    else
      high = middle;
  }
  write_entry<TO> (args, row, PITCH, place / (2 * RUN) * 2 * RUN + place % RUN + low - other, own);
}
