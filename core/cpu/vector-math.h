/* Lets loops call glibc's vector versions of these functions, which are good to 4 ulp. Its own
 * header declares them only under -ffast-math, which would lose NaN and the infinities. */
#pragma once

#include <math.h>

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#if __GLIBC_PREREQ(2, 35)
#define FB_VECTOR_MATH(name)                                                                       \
  __attribute__ ((simd ("notinbranch"))) float name##f (float);                                    \
  __attribute__ ((simd ("notinbranch"))) double name (double)
FB_VECTOR_MATH (exp);
FB_VECTOR_MATH (log);
FB_VECTOR_MATH (sin);
FB_VECTOR_MATH (cos);
FB_VECTOR_MATH (erf);
FB_VECTOR_MATH (tanh);
#endif
#endif

/* Counts are rounded up to this, so that no element falls to a loop's scalar remainder, where the
 * same value could give another last bit. */
#define FB_LANES 16
#define FB_WHOLE_LANES(count) (((count) + FB_LANES - 1) / FB_LANES * FB_LANES)
