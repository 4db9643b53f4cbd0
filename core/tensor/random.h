/* Random fills. Portable; see portable.h. Only correctly rounded operations are used, so every
 * processor gives the same bits, provided that the compiler fuses no multiply with an add.
 *
 * Saved graphs depend on these values: nothing here may change what it computes. */
#pragma once

#include "tensor/scalar.h"

/* Made by fb_fill_random. */
typedef struct {
  unsigned key[2];
  int normal;           /* else uniform */
  double offset, scale; /* applied to a standard normal value, or to one from 0 to below 1 */
  double least, most;   /* uniform: the values of the dtype at each end of the range */
} FbRandom;

/* Philox4x32-10 (Salmon and others, 2011) of the counter in @words. */
FB_INLINE void
fb_philox (unsigned words[4], unsigned key0, unsigned key1)
{
  for (int round = 0; round < 10; round++) {
    unsigned long long first = 0xd2511f53ULL * words[0], second = 0xcd9e8d57ULL * words[2];

    words[0] = (unsigned)(second >> 32) ^ words[1] ^ key0;
    words[1] = (unsigned)second;
    words[2] = (unsigned)(first >> 32) ^ words[3] ^ key1;
    words[3] = (unsigned)first;
    key0 += 0x9e3779b9U;
    key1 += 0xbb67ae85U;
  }
}

/* sqrt (-2 log u) for a u from above 0 to 1: the radius of Box and Muller's transform. */
FB_INLINE float
fb_random_radius (unsigned word)
{
  unsigned bits = fb_f32_bits (((float)(int)(word >> 1) + 0.5F) * (1.0F / 2147483648.0F));
  /* u is 2^exponent times an m between sqrt (1/2) and sqrt (2), and log m is 2 atanh t. */
  int exponent = (int)(bits - 0x3f3504f3U) >> 23;
  float m = fb_f32_from_bits (bits - ((unsigned)exponent << 23));
  float t = (m - 1.0F) / (m + 1.0F), t2 = t * t;
  float atanh_t = t * (1.0F + t2 * (1.0F / 3 + t2 * (1.0F / 5 + t2 * (1.0F / 7 + t2 / 9))));

  return sqrtf ((float)-exponent * 1.38629436F - 4.0F * atanh_t);
}

/* The sine of @word / 2^32 turns. */
FB_INLINE float
fb_random_sine (unsigned word)
{
  unsigned folded = (word + 0x40000000U) >> 31 ? 0x80000000U - word : word;
  float x = (float)(int)folded * 1.46291808e-9F, x2 = x * x;
  float tail = -1.0F / 5040 + x2 * (1.0F / 362880 - x2 * (1.0F / 39916800));

  return x * (1.0F + x2 * (-1.0F / 6 + x2 * (1.0F / 120 + x2 * tail)));
}

/* Two words give two normal values, of which @second picks one. */
FB_INLINE double
fb_random_normal (FbRandom random, unsigned radius, unsigned angle, int second)
{
  float z = fb_random_radius (radius) * fb_random_sine (second ? angle : angle + 0x40000000U);

  return random.offset + random.scale * (double)z;
}

FB_INLINE double
fb_random_uniform (FbRandom random, unsigned word)
{
  double value = random.offset + random.scale * ((double)word * (1.0 / 4294967296.0));

  value = value > random.least ? value : random.least;
  return value < random.most ? value : random.most;
}

FB_INLINE void
fb_random_put (FbRandom random, double value, void *base, long long index, FbDtype dtype)
{
  if (dtype != FB_F64 && fb_dtype_is_float (dtype)) {
    fb_store_f32 (base, index, dtype, (float)value);
    return;
  }
  /* Rounds down, since truncation would make zero twice as likely as its neighbours. */
  if (dtype != FB_F64 && !random.normal) {
    double whole = (double)fb_f64_to_integer (value, FB_I64);

    value = value < whole ? whole - 1 : whole;
  }
  fb_store_f64 (base, index, dtype, value);
}

/* Stores the value of row-major @position at @index of @base. Four positions share a counter. */
FB_INLINE void
fb_random_store (FbRandom random, long long position, void *base, long long index, FbDtype dtype)
{
  unsigned words[4] = { (unsigned)(position >> 2), (unsigned)(position >> 34), 0, 0 };
  int second = (int)(position & 1);

  fb_philox (words, random.key[0], random.key[1]);

  unsigned a = position & 2 ? words[2] : words[0], b = position & 2 ? words[3] : words[1];
  double value = random.normal ? fb_random_normal (random, a, b, second)
                               : fb_random_uniform (random, second ? b : a);

  fb_random_put (random, value, base, index, dtype);
}
