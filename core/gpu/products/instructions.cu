/* The PTX that the product kernels share. Shared memory is named by 32-bit addresses. */
#pragma once

#define DEVICE __device__ __forceinline__
#define UNROLL _Pragma ("unroll")

constexpr unsigned ALL_LANES = 0xffffffff;

__host__ __device__ constexpr int
ceil_div (int a, int b)
{
  return (a + b - 1) / b;
}

extern __shared__ uint4 shared_memory[];

DEVICE unsigned
shared_base ()
{
  return (unsigned)__cvta_generic_to_shared (shared_memory);
}

template <typename T>
DEVICE T *
shared_at (unsigned address)
{
  return (T *)((char *)shared_memory + (address - shared_base ()));
}

/* Where the 16-byte @chunk of a 128-byte @row lies, so that eight rows meet no bank twice. */
DEVICE unsigned
swizzle (int row, int chunk)
{
  return row * 128 + ((chunk ^ (row & 7)) << 4);
}

/* Copies @bytes, and fills the rest of 16 with zeros. @from is a multiple of WORD. Below 4 there is
 * no asynchronous copy, so the bytes pass through registers. */
template <int WORD = 16>
DEVICE void
copy_async (unsigned to, const char *from, int bytes)
{
  if constexpr (WORD == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes)
                 : "memory");
  } else if constexpr (WORD >= 4) {
    UNROLL
    for (int at = 0; at < 16; at += WORD)
      asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;" ::"r"(to + at),
                   "l"(from + (at < bytes ? at : 0)), "r"(max (0, min (WORD, bytes - at))),
                   "n"(WORD));
  } else {
    uint4 chunk = {};
    UNROLL
    for (int at = 0; at < 16; at += WORD)
      (&chunk.x)[at / 4] |=
        unsigned (at < bytes ? __ldg ((const typename FbWord<WORD>::Type *)(from + at)) : 0)
        << at % 4 * 8;
    *shared_at<uint4> (to) = chunk;
  }
}

/* Puts this thread's loads and stores of shared memory before what the copy engine and wgmma do
 * there next. A barrier alone does not. */
DEVICE void
fence_async_proxy ()
{
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/* Four 8 by 8 matrices of 16-bit cells. Each lane names one of their rows. */
template <bool TRANSPOSES>
DEVICE uint4
load_fragments (unsigned address)
{
  uint4 v;
  if constexpr (TRANSPOSES)
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                 : "r"(address)
                 : "memory");
  else
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                 : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
                 : "r"(address)
                 : "memory");
  return v;
}

#ifdef MMA
/* Adds 16 rows by 32 bytes of @a, times 32 bytes by 8 columns of b, to four sums. */
DEVICE void
mma (float *sums, uint4 a, unsigned b0, unsigned b1)
{
  asm(MMA " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b0), "r"(b1));
}
#endif

DEVICE unsigned
multiply_halves (unsigned a, unsigned b)
{
  asm("mul.f16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
  return a;
}

#ifdef WIDE_PAIR
DEVICE unsigned
pack (float low, float high)
{
  unsigned pair;
  asm("cvt.rn." WIDE_PAIR ".f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
  return pair;
}

/* Before sm_90, this is the only arithmetic on bf16. */
DEVICE unsigned
fma_pairs (unsigned a, unsigned b, unsigned c)
{
  asm("fma.rn." WIDE_PAIR " %0, %0, %1, %2;" : "+r"(a) : "r"(b), "r"(c));
  return a;
}
#endif

/* The tensor cores would cut an f32 off, which biases a sum. */
template <int SIZE>
DEVICE uint4
round_operand (uint4 v)
{
  if constexpr (SIZE == 4) {
    unsigned *words = &v.x;
    UNROLL
    for (int i = 0; i < 4; i++)
      asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(words[i]) : "f"(__uint_as_float (words[i])));
  }
  return v;
}
