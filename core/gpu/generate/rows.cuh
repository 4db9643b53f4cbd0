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

/* The largest of some scores and the sum of their weights beside it, as two floats in one T, so
 * that a softmax needs one pass for both. */
template <typename T> struct FbOnline {
  FB_INLINE T pair (float top, float sum) { return (T)fb_f32_bits (top) << 32 | fb_f32_bits (sum); }
  FB_INLINE float top (T x) { return fb_f32_from_bits (x >> 32); }
  FB_INLINE float sum (T x) { return fb_f32_from_bits (x); }
  FB_INLINE T start () { return pair (-FB_INF, 0); }
  FB_INLINE T with (T a, T b)
  {
    const T high = top (a) > top (b) ? a : b, low = top (a) > top (b) ? b : a;
    const float factor = top (low) == -FB_INF ? 0 : fb_exp (top (low) - top (high));

    return pair (fb_max (top (a), top (b)), sum (high) + sum (low) * factor);
  }
  /* As the weights themselves sum: to 0 in a row that is all masked, and to NaN beside infinity. */
  FB_INLINE float total (T x) { return top (x) == -FB_INF ? 0 : sum (x) + (top (x) - top (x)); }
};

/* LANES threads of a block, in each of SPLITS blocks, share one of ROWS rows. If STRIDED, the V
 * cells of a vector belong to V rows, and so do neighbouring threads. If CLUSTER, those blocks form
 * one, and read each other's shared memory. */
template <int THREADS, int LANES, int SPLITS, i64 ROWS, bool STRIDED, bool CLUSTER = false>
struct FbTeam {
  static constexpr int TEAMS = THREADS / LANES;
  /* The threads of a team that lie in one warp, how far apart they are, and how many such parts the
   * team has. */
  static constexpr int NEAR = STRIDED ? (TEAMS < 32 ? 32 / TEAMS : 1) : LANES < 32 ? LANES : 32;
  static constexpr int APART = STRIDED ? TEAMS : 1, PARTS = LANES / NEAR;

  FB_INLINE unsigned lane () { return STRIDED ? threadIdx.x / TEAMS : threadIdx.x % LANES; }
  FB_INLINE unsigned team () { return STRIDED ? threadIdx.x % TEAMS : threadIdx.x / LANES; }
  FB_INLINE unsigned split () { return SPLITS > 1 ? blockIdx.y : 0; }

  template <typename Combine, int COUNT, int DISTANCE, typename T> FB_INLINE T shuffle (T x)
  {
    FB_UNROLL
    for (int step = COUNT / 2; step; step /= 2)
      x = Combine::with (x, __shfl_xor_sync (~0U, x, step * DISTANCE));
    return x;
  }

  /* Gives every thread of the team, in this block, the same V totals. */
  template <typename Combine, int V, typename T> FB_INLINE void share_each (T *x)
  {
    FB_EACH_LANE x[j] = shuffle<Combine, NEAR, APART> (x[j]);
    if constexpr (PARTS > 1) {
      __shared__ T parts[V][PARTS][TEAMS];

      __syncthreads ();
      if (lane () % NEAR == 0)
        FB_EACH_LANE parts[j][lane () / NEAR][team ()] = x[j];
      __syncthreads ();
      FB_EACH_LANE
      {
        /* The threads of a warp divide the parts among them, unless those are few. */
        constexpr int READERS = PARTS > 4 ? NEAR : 1;

        x[j] = Combine::start ();
        FB_UNROLL
        for (int first = 0; first < PARTS; first += READERS)
          if (first + lane () % READERS < PARTS)
            x[j] = Combine::with (x[j], parts[j][first + lane () % READERS][team ()]);
        x[j] = shuffle<Combine, READERS, APART> (x[j]);
      }
    }
  }

  template <typename Combine, typename T> FB_INLINE T share (T x)
  {
    share_each<Combine, 1> (&x);
    return x;
  }

  FB_INLINE void meet ()
  {
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
  }

  /* Turns each block's V totals into the cluster's. */
  template <typename Combine, int V, typename T> FB_INLINE void share_in_cluster (T *x)
  {
#if __CUDA_ARCH__ >= 900
    __shared__ T totals[V][TEAMS];

    if (lane () == 0)
      FB_EACH_LANE totals[j][team ()] = x[j];
    meet ();
    FB_EACH_LANE x[j] = Combine::start ();
    for (int block = lane (); block < SPLITS; block += LANES) {
      const T *theirs;

      asm("mapa.u64 %0, %1, %2;" : "=l"(theirs) : "l"(&totals[0][team ()]), "r"(block));
      FB_EACH_LANE x[j] = Combine::with (x[j], theirs[j * TEAMS]);
    }
    meet ();
    share_each<Combine, V> (x);
#endif
  }

  /* Turns each thread's @totals into the row's, or says that this launch must stop. Where blocks
   * share a row and are no cluster, the launch whose @phase is twice the @pass leaves each block's
   * part in @partials. The next combines those in one block, and goes on only if it @is_last. */
  template <typename Combine, typename T, int V>
  FB_INLINE bool finish (T (&totals)[V], void *partials, int pass, int phase, i64 row, bool is_last)
  {
    constexpr int KEPT = STRIDED ? V : 1;
    constexpr bool PHASED = SPLITS > 1 && !CLUSTER;
    T *parts = (T *)((double *)partials + (pass * ROWS + row) * (SPLITS + 1) * KEPT);

    if (PHASED && phase > 2 * pass + 1) {
      FB_UNROLL for (int j = 0; j < KEPT; j++) totals[j] = parts[SPLITS * KEPT + j];
      return true;
    }
    if (PHASED && phase % 2) {
#pragma unroll 8
      for (int part = lane (); part < SPLITS; part += LANES)
        FB_UNROLL for (int j = 0; j < KEPT; j++) totals[j] =
          Combine::with (totals[j], parts[part * KEPT + j]);
    }
    FB_UNROLL
    for (int j = KEPT; j < V; j++)
      totals[0] = Combine::with (totals[0], totals[j]);
    share_each<Combine, KEPT> (totals);
    if constexpr (CLUSTER)
      share_in_cluster<Combine, KEPT> (totals);

    if (PHASED && lane () == 0)
      FB_UNROLL for (int j = 0; j < KEPT; j++) parts[(phase % 2 ? SPLITS : split ()) * KEPT + j] =
        totals[j];
    return !PHASED || (phase % 2 && is_last);
  }
};
