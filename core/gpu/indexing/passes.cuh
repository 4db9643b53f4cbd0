/* What the kernels of this folder share. The host defines Index, the arithmetic's type T, THREADS,
 * and the dtypes IN0 to IN2, OUT0 and OUT1 of the primitive's slots. */
#pragma once

struct FbArgs {
  const void *in[3];
  void *out[2]; /* NULL where unused */
  char *workspace;
};

#define FB_PASS(name, ...)                                                                         \
  extern "C" __global__ void __launch_bounds__ (THREADS)                                           \
    name (const __grid_constant__ FbArgs args)                                                     \
  {                                                                                                \
    fb_await_previous ();                                                                          \
    __VA_ARGS__ (args, (Index)blockIdx.x *THREADS + threadIdx.x);                                  \
  }

template <typename Wide = T>
FB_INLINE Wide
load (const void *data, Index offset, FbDtype dtype)
{
  Wide x;

  fb_get (data, offset, dtype, x);
  return x;
}

template <int BYTES, Index COUNT>
FB_INLINE void
copy_words (const FbArgs &args, Index thread)
{
  typedef typename FbWord<BYTES>::Type Word;

  if (thread < COUNT)
    ((Word *)args.out[0])[thread] = ((const Word *)args.in[0])[thread];
}
