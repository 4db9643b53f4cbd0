/* Makes tensors, copies them, and holds them against the reference. */
#include "gpu/reference/plain.cuh"
#include "tensor/random.h"

extern "C" __global__ void
fill (const __grid_constant__ FbPlainTensor t, i64 count, FbRandom random)
{
  FB_EACH_POSITION (i, count)
  {
    const bool is_packed = fb_dtype_is_packed ((FbDtype)t.dtype);
    const i64 offset = fb_offset (t, i);
    i64 cell = 0;

    fb_random_store (random, i, is_packed ? &cell : t.data, is_packed ? 0 : offset,
                     (FbDtype)t.dtype);
    if (is_packed)
      fb_put_nibble (t.data, offset, fb_load_nibble (&cell, 0));
  }
}

/* Copies 4-bit cells into rows of @length that are padded to bytes. A thread makes a byte. */
extern "C" __global__ void
pack_nibbles (const __grid_constant__ FbPlainTensor t, i64 count, i64 length, int first,
              unsigned char *to)
{
  const i64 row_bytes = (length + 1) / 2;

  FB_EACH_POSITION (i, count)
  {
    const i64 column = i % row_bytes * 2, position = i / row_bytes * length + column;

    to[i] = fb_load_nibble (t.data, first + fb_offset (t, position));
    if (column + 1 < length)
      to[i] |= fb_load_nibble (t.data, first + fb_offset (t, position + 1)) << 4;
  }
}

/* Keeps the bits, which a conversion of NaN or of FP8's infinity would not. */
extern "C" __global__ void
pack (const __grid_constant__ FbPlainTensor t, i64 count, int size, void *to)
{
  FB_EACH_POSITION (i, count)
  {
    i64 offset = fb_offset (t, i);

    for (int byte = 0; byte < size; byte++)
      ((char *)to)[i * size + byte] = ((const char *)t.data)[offset * size + byte];
  }
}

extern "C" __global__ void
guard (const unsigned char *bytes, i64 count, FbMismatch *result)
{
  FB_EACH_POSITION (i, count)
  if (bytes[i] != FB_POISON)
    atomicAdd (&result->trampled, 1);
}

/* How far @found lies from @expected, as a share of what is allowed. */
template <typename T>
FB_INLINE float
share_of_bound (const FbPlainTensor &t, T found, T expected, float bound)
{
  const bool is_fp8 = t.dtype == FB_F8E4M3 || t.dtype == FB_F8E5M2;

  if (t.dtype != FB_F64 && t.epsilon && fb_size (expected) + bound >= t.most && found * expected > 0
      && fb_size (found) == (is_fp8 ? t.most : FB_INF))
    return 0;

  float distance = fb_distance (found, expected);

  if (distance == 0 || distance == FB_INF)
    return distance;
  /* The reference has rounded these too, and half of their gaps would hide a fault. */
  if (fb_dtype_is_storage ((FbDtype)t.dtype))
    return distance / bound;
  return distance
         / (bound + (t.epsilon ? (fb_size (expected) + bound) * t.epsilon * 0.501f + t.tiny : 0));
}

/* Whether a cell of FP8 is NaN or infinite where the right value is at the end of the range. */
FB_INLINE bool
is_unsaturated (const FbPlainTensor &found, i64 here, const FbPlainTensor &expected, i64 there,
                float bound)
{
  return (found.dtype == FB_F8E4M3 || found.dtype == FB_F8E5M2)
         && !isfinite (fb_read<float> (found, here))
         && fb_size (fb_read<float> (expected, there)) + bound >= found.most;
}

FB_INLINE bool
is_poison (const void *data, i64 offset, int size)
{
  bool same = size > 0;

  for (int byte = 0; byte < size; byte++)
    same &= ((const unsigned char *)data)[offset * size + byte] == FB_POISON;
  return same;
}

extern "C" __global__ void
compare (const __grid_constant__ FbPlainTensor found,
         const __grid_constant__ FbPlainTensor expected, i64 count, int size, int spares_overflow,
         FbMismatch *result)
{
  FbMismatch own = {};

  FB_EACH_POSITION (i, count)
  {
    const i64 here = fb_offset (found, i), there = fb_offset (expected, i);
    const float bound = fb_read_bound (expected, there);
    float share = 0;

    if (bound == FB_INF)
      own.unbounded++;
    else if (found.dtype == FB_BOOL && ((const unsigned char *)found.data)[here] > 1)
      share = FB_INF;
    else if (found.epsilon && found.dtype != FB_F64 && expected.dtype != FB_F64)
      share = share_of_bound (found, fb_read<float> (found, here), fb_read<float> (expected, there),
                              bound);
    else if (found.epsilon)
      share = share_of_bound (found, fb_read<double> (found, here),
                              fb_read<double> (expected, there), bound);
    else
      share =
        share_of_bound (found, fb_read<i64> (found, here), fb_read<i64> (expected, there), bound);

    if (share > 1 && is_unsaturated (found, here, expected, there, bound)) {
      own.unsaturated++;
      share = spares_overflow ? 0 : share;
    }
    if (share > 1 || (bound == FB_INF && size > 1)) {
      bool is_unwritten = is_poison (found.data, here, size);

      own.wrong += share > 1 || is_unwritten;
      own.unwritten += is_unwritten;
    }
    own.worst = max (own.worst, (unsigned long long)(__float_as_uint (share) >> 7) << 40 | i);
  }
  if (own.wrong) {
    atomicAdd (&result->wrong, own.wrong);
    atomicAdd (&result->unwritten, own.unwritten);
  }
  if (own.unsaturated)
    atomicAdd (&result->unsaturated, own.unsaturated);
  if (own.unbounded)
    atomicAdd (&result->unbounded, own.unbounded);
  if (own.worst > result->worst)
    atomicMax (&result->worst, own.worst);
}
