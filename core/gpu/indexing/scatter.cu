/* Writes UPDATES cells into a copy of x, whose axis has EXTENT entries where the updates have
 * LENGTH. A thread writes V of them. The host defines maps from the number of a cell of x (cell_…),
 * of the updates (update_…) and of the indices (vote_…) to offsets. */
#include "gpu/indexing/passes.cuh"

enum Mode {
  ADD,
  ADD_WIDE,      /* to sums in the workspace, which are rounded once */
  SET_IF_LAST,   /* unless a later index is the same */
  SET_IF_WINNER, /* if the workspace names it as the last for its entry */
};

FB_INLINE void
copy_cells (const FbArgs &args, Index cell)
{
  if (cell < CELLS)
    fb_put (args.out[0], cell_y (cell), OUT0, load (args.in[0], cell_x (cell), IN0));
}

FB_INLINE void
widen_cells (const FbArgs &args, Index cell)
{
  if (cell < CELLS)
    ((T *)args.workspace)[cell_y (cell)] = load (args.in[0], cell_x (cell), IN0);
}

FB_INLINE void
narrow_cells (const FbArgs &args, Index cell)
{
  if (cell < CELLS)
    fb_put (args.out[0], cell_y (cell), OUT0, ((const T *)args.workspace)[cell_y (cell)]);
}

/* The host has checked the indices. They are clamped all the same, so that nothing can fault. */
FB_INLINE Index
read_entry (const FbArgs &args, Index offset)
{
  const i64 index = load<i64> (args.in[1], offset, IN1);

  return fb_clamp<i64> (index < 0 ? index + (i64)EXTENT : index, EXTENT - 1);
}

/* Only the entries that an index names are cleared, so a long axis costs nothing. */
template <bool CLEARS>
FB_INLINE void
vote (const FbArgs &args, Index i)
{
  if (i >= INDICES)
    return;

  unsigned *winner =
    (unsigned *)args.workspace + vote_winners (i) + read_entry (args, vote_index (i)) * winner_step;
  if (CLEARS)
    *winner = 0;
  else
    atomicMax (winner, (unsigned)vote_place (i));
}

template <typename Real>
FB_INLINE void
add_to (Real *sum, Real term)
{
  atomicAdd (sum, term);
}

FB_INLINE void
add_to (i64 *sum, i64 term)
{
  atomicAdd ((unsigned long long *)sum, (unsigned long long)term);
}

template <Mode MODE>
FB_INLINE bool
counts (const FbArgs &args, Index i, Index entry)
{
  if (MODE == SET_IF_WINNER)
    return ((const unsigned *)args.workspace)[update_winners (i) + entry * winner_step]
           == update_place (i);

  /* With no branch between them, all the loads are in flight at once. */
  const Index place = update_place (i), first = update_index (i) - place * index_step;
  bool is_last = true;

  FB_UNROLL
  for (Index other = 1; other < (MODE == SET_IF_LAST ? LENGTH : 0); other++)
    is_last &= (read_entry (args, first + other * index_step) != entry) | (other <= place);
  return is_last;
}

template <Mode MODE>
FB_INLINE void
write_updates (const FbArgs &args, Index)
{
  const Index first = (Index)blockIdx.x * THREADS * V + threadIdx.x;
  Index offsets[V];
  T values[V];
  bool is_written[V];

  FB_EACH_LANE
  {
    const Index i = min (first + j * THREADS, UPDATES - 1),
                entry = read_entry (args, update_index (i));

    values[j] = load (args.in[2], update_value (i), IN2);
    offsets[j] = update_y (i) + entry * y_step;
    is_written[j] = first + j * THREADS < UPDATES && counts<MODE> (args, i, entry);
  }
  FB_EACH_LANE
  {
    if (is_written[j] && (MODE == ADD || MODE == ADD_WIDE))
      add_to ((T *)(MODE == ADD ? args.out[0] : args.workspace) + offsets[j], values[j]);
    else if (is_written[j])
      fb_put (args.out[0], offsets[j], OUT0, values[j]);
  }
}
