/* Stands in for the PTX of core/gpu/products/instructions.cu, as the PTX manual defines it. */
#pragma once

#define DEVICE inline
#define UNROLL

constexpr unsigned ALL_LANES = 0xffffffff;
static uint4 shared_memory[(227 << 10) / 16];

constexpr int
ceil_div (int a, int b)
{
  return (a + b - 1) / b;
}

unsigned swizzle (int row, int chunk);
template <int WORD = 16> void copy_async (unsigned to, const char *from, int bytes);
template <int SIZE>
uint4
round_operand (uint4 v)
{
  return v;
}

static double
half_of (unsigned pair, int which)
{
  unsigned short bits = pair >> 16 * which;

  return fb_load_f64 (&bits, 0, FbDtype (WIDE_DTYPE));
}

static unsigned
pack (double low, double high)
{
  unsigned short halves[2];

  fb_store_f64 (halves, 0, FbDtype (WIDE_DTYPE), low);
  fb_store_f64 (halves, 1, FbDtype (WIDE_DTYPE), high);
  return halves[0] | unsigned (halves[1]) << 16;
}

static unsigned
fma_pairs (unsigned a, unsigned b, unsigned c)
{
  return pack (half_of (a, 0) * half_of (b, 0) + half_of (c, 0),
               half_of (a, 1) * half_of (b, 1) + half_of (c, 1));
}

/* m16n8k16. Lane 4g + t has the terms 2t, 2t + 1, 2t + 8 and 2t + 9 of a's rows g and g + 8 and of
 * b's column g, and the sums of those rows in the columns 2t and 2t + 1. */
static void
mma (float *sums, uint4 a, unsigned b0, unsigned b1)
{
  struct Fragments {
    unsigned a[4], b[2];
  };
  Lanes<Fragments> all = exchange (Fragments{ { a.x, a.y, a.z, a.w }, { b0, b1 } });
  int lane = threadIdx.x % 32;

  for (int i = 0; i < 4; i++)
    for (int k = 0; k < 16; k++)
      sums[i] += half_of (all.of[lane / 4 * 4 + k % 8 / 2].a[k / 8 * 2 + i / 2], k % 2)
                 * half_of (all.of[(lane % 4 * 2 + i % 2) * 4 + k % 8 / 2].b[k / 8], k % 2);
}

static unsigned
multiply_halves (unsigned a, unsigned b)
{
  return fb_f32_to_f16 (fb_f16_to_f32 (a & 0xffff) * fb_f16_to_f32 (b & 0xffff))
         | fb_f32_to_f16 (fb_f16_to_f32 (a >> 16) * fb_f16_to_f32 (b >> 16)) << 16;
}
