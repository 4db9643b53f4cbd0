/* From scores to the weights that the tensor cores take. */
#pragma once

#include "gpu/attention/tensor.cuh"

constexpr float LOG2_E = 1.44269504f;

DEVICE float
power_of_two (float x)
{
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

template <FbDtype D>
DEVICE unsigned
pack_pair (float low, float high)
{
  unsigned pair;

  if constexpr (D == FB_BF16)
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  else
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

/* The weights of 16 keys, as the left operand of a product. */
DEVICE uint4
pack_weights (const float *x)
{
  return { pack_pair<V::DTYPE> (x[0], x[1]), pack_pair<V::DTYPE> (x[2], x[3]),
           pack_pair<V::DTYPE> (x[4], x[5]), pack_pair<V::DTYPE> (x[6], x[7]) };
}
