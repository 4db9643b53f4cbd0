/* How the threads that share a row combine what each has gathered. */
#pragma once

#include "gpu/generate/common.cuh"

template <typename T> struct FbSum {
  FB_INLINE T start () { return 0; }
  FB_INLINE T with (T a, T b)
  {
    /* Integers must wrap. For floats the plain sum compiles far sooner. */
    if constexpr (FbWide<T>::EPSILON > 0)
      return a + b;
    else
      return fb_apply (FB_FN_ADD, a, b, a, 0, 0);
  }
};

template <typename T> struct FbProduct {
  FB_INLINE T start () { return 1; }
  FB_INLINE T with (T a, T b) { return fb_apply (FB_FN_MUL, a, b, a, 0, 0); }
};

template <typename T> struct FbMost {
  FB_INLINE T start () { return fb_through<FbWide<T>::DTYPE, T> (-FB_INF); }
  FB_INLINE T with (T a, T b) { return fb_max (a, b); }
};

template <typename T> struct FbLeast {
  FB_INLINE T start () { return fb_through<FbWide<T>::DTYPE, T> (FB_INF); }
  FB_INLINE T with (T a, T b) { return fb_apply (FB_FN_MIN, a, b, a, 0, 0); }
};

/* The argument is never positive, so the special-function unit's error stays near one ulp of 1. */
FB_INLINE float
fb_exp (float x)
{
  return __expf (x);
}
FB_INLINE double
fb_exp (double x)
{
  return exp (x);
}

/* LANES threads of a block, in each of SPLITS blocks, share one of ROWS rows. If STRIDED, the V
 * cells of a vector belong to V rows, and so do neighbouring threads. */
template <int THREADS, int LANES, int SPLITS, i64 ROWS, bool STRIDED> struct FbTeam {
  static constexpr int TEAMS = THREADS / LANES;

  FB_INLINE unsigned lane () { return STRIDED ? threadIdx.x / TEAMS : threadIdx.x % LANES; }
  FB_INLINE unsigned team () { return STRIDED ? threadIdx.x % TEAMS : threadIdx.x / LANES; }
  FB_INLINE unsigned split () { return SPLITS > 1 ? blockIdx.y : 0; }

  /* Gives every thread of the team the same total. */
  template <typename Combine, typename T> FB_INLINE T share (T x)
  {
    constexpr int SHUFFLED = STRIDED ? 1 : LANES < 32 ? LANES : 32, PARTS = LANES / SHUFFLED;

    FB_UNROLL
    for (int distance = SHUFFLED / 2; distance; distance /= 2)
      x = Combine::with (x, __shfl_xor_sync (~0U, x, distance));
    if constexpr (PARTS > 1) {
      __shared__ T parts[PARTS][TEAMS];

      __syncthreads ();
      if (lane () % SHUFFLED == 0)
        parts[lane () / SHUFFLED][team ()] = x;
      __syncthreads ();
      if constexpr (!STRIDED && PARTS > 8) {
        const unsigned part = lane () % 32;

        x = part < PARTS ? parts[part][team ()] : Combine::start ();
        return FbTeam<32, 32, 1, 1, false>::template share<Combine> (x);
      }
      x = parts[0][team ()];
      FB_UNROLL
      for (int part = 1; part < PARTS; part++)
        x = Combine::with (x, parts[part][team ()]);
    }
    return x;
  }

  /* Turns each thread's @totals into the row's. Where blocks share a row, the launch whose @phase
   * is @pass leaves its block's part in @partials and must then stop; later launches combine those.
   */
  template <typename Combine, typename T, int V>
  FB_INLINE bool finish (T (&totals)[V], void *partials, int pass, int phase, i64 row)
  {
    constexpr int KEPT = STRIDED ? V : 1;
    T *parts = (T *)((double *)partials + (pass * ROWS + row) * SPLITS * V);

    if (SPLITS > 1 && phase != pass)
      for (int part = lane (); part < SPLITS; part += LANES)
        FB_UNROLL for (int j = 0; j < KEPT; j++) totals[j] =
          Combine::with (totals[j], parts[part * V + j]);
    FB_UNROLL
    for (int j = KEPT; j < V; j++)
      totals[0] = Combine::with (totals[0], totals[j]);
    FB_EACH_LANE totals[j] = j < KEPT ? share<Combine> (totals[j]) : totals[0];

    if (SPLITS == 1 || phase != pass)
      return true;
    if (lane () == 0)
      FB_EACH_LANE parts[split () * V + j] = totals[j];
    return false;
  }
};
