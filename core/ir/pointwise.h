/* The pointwise functions. Compiled for the host and by NVRTC. */
#pragma once

#include "tensor/portable.h"

/* Name; name in the graph file; number of operands; whether it gives its operands' dtype, a real
 * number even of integers, or a bool; and whether it takes a few instructions, or as many as a
 * division or a transcendental function. */
#define FB_FUNCTIONS(X)                                                                            \
  X (IDENTITY, identity, 1, SAME, CHEAP)                                                           \
  X (ABS, abs, 1, SAME, CHEAP)                                                                     \
  X (NEG, neg, 1, SAME, CHEAP)                                                                     \
  X (CEIL, ceil, 1, SAME, CHEAP)                                                                   \
  X (FLOOR, floor, 1, SAME, CHEAP)                                                                 \
  X (EXP, exp, 1, REAL, COSTLY)                                                                    \
  X (LOG, log, 1, REAL, COSTLY)                                                                    \
  X (SQRT, sqrt, 1, REAL, COSTLY)                                                                  \
  X (RSQRT, rsqrt, 1, REAL, COSTLY)                                                                \
  X (RECIPROCAL, reciprocal, 1, REAL, COSTLY)                                                      \
  X (SIN, sin, 1, REAL, COSTLY)                                                                    \
  X (COS, cos, 1, REAL, COSTLY)                                                                    \
  X (TAN, tan, 1, REAL, COSTLY)                                                                    \
  X (ERF, erf, 1, REAL, COSTLY)                                                                    \
  X (TANH, tanh, 1, REAL, COSTLY)                                                                  \
  X (SIGMOID, sigmoid, 1, REAL, COSTLY)                                                            \
  X (SILU, silu, 1, REAL, COSTLY)                                                                  \
  X (GELU, gelu, 1, REAL, COSTLY)                                                                  \
  X (GELU_TANH, gelu_tanh, 1, REAL, COSTLY)                                                        \
  X (NOT, not, 1, BOOL, CHEAP)                                                                     \
  X (RELU, relu, 1, SAME, CHEAP)                                                                   \
  X (ELU, elu, 1, REAL, COSTLY)                                                                    \
  X (SOFTPLUS, softplus, 1, REAL, COSTLY)                                                          \
  X (ADD, add, 2, SAME, CHEAP)                                                                     \
  X (SUB, sub, 2, SAME, CHEAP)                                                                     \
  X (MUL, mul, 2, SAME, CHEAP)                                                                     \
  X (DIV, div, 2, REAL, COSTLY)                                                                    \
  X (POW, pow, 2, SAME, COSTLY)                                                                    \
  X (MOD, mod, 2, SAME, COSTLY)                                                                    \
  X (MAX, max, 2, SAME, CHEAP)                                                                     \
  X (MIN, min, 2, SAME, CHEAP)                                                                     \
  X (ATAN2, atan2, 2, REAL, COSTLY)                                                                \
  X (ADD_SQUARE, add_square, 2, SAME, CHEAP)                                                       \
  X (EQ, eq, 2, BOOL, CHEAP)                                                                       \
  X (NE, ne, 2, BOOL, CHEAP)                                                                       \
  X (LT, lt, 2, BOOL, CHEAP)                                                                       \
  X (LE, le, 2, BOOL, CHEAP)                                                                       \
  X (GT, gt, 2, BOOL, CHEAP)                                                                       \
  X (GE, ge, 2, BOOL, CHEAP)                                                                       \
  X (AND, and, 2, BOOL, CHEAP)                                                                     \
  X (OR, or, 2, BOOL, CHEAP)                                                                       \
  X (SELECT, select, 3, SAME, CHEAP)                                                               \
  X (ROUND, round, 1, SAME, CHEAP)                                                                 \
  X (FLOOR_DIV, floor_div, 2, SAME, COSTLY)                                                        \
  X (BIT_AND, bit_and, 2, SAME, CHEAP)                                                             \
  X (BIT_OR, bit_or, 2, SAME, CHEAP)                                                               \
  X (BIT_XOR, bit_xor, 2, SAME, CHEAP)                                                             \
  X (SHIFT_LEFT, shift_left, 2, SAME, CHEAP)                                                       \
  X (SHIFT_RIGHT, shift_right, 2, SAME, CHEAP)

typedef enum {
#define FB_FUNCTION_CONSTANT(NAME, ...) FB_FN_##NAME,
  FB_FUNCTIONS (FB_FUNCTION_CONSTANT)
#undef FB_FUNCTION_CONSTANT
} FbFunction;

/* fb_apply_f32, fb_apply_f64 and fb_apply_i64 each give @fn of the operands a, b and c. @p and @q
 * are its parameters: relu's slope and upper limit, elu's alpha, softplus's beta. Select is `a ? b
 * : c`, and truth is 1 or 0. With a constant @fn they fold to that one case. */

#define FB_REAL float
#define FB_APPLY fb_apply_f32
#define FB_MATH(name) name##f
#ifdef __CUDACC__
/* Good to 2 ulp, and several times cheaper than the division of the standard. */
#define FB_QUOTIENT(a, b) __fdividef (a, b)
#define FB_NORMAL_CDF(a) fb_normal_cdf (a)

/* As exact as through erff, in half the instructions, which a product's epilogue feels. The
 * polynomial is a minimax fit to log2 of the tail, within 3e-8 of the tail itself. */
FB_INLINE float
fb_normal_cdf (float x)
{
  const float terms[] = { 2.28086651e-5F, -1.12639944e-4F, -2.99839196e-4F, 7.25494105e-3F,
                          -0.0526133325F, -0.459174388F,   -1.15110883F,    -0.999999929F };
  float tail = -1.38093872e-6F;

#pragma unroll
  for (int i = 0; i < 8; i++)
    tail = fmaf (tail, fabsf (x), terms[i]);
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(tail));
  return x > 0 ? 1 - tail : tail;
}
#else
#define FB_QUOTIENT(a, b) ((a) / (b))
#define FB_NORMAL_CDF(a) (0.5F * (1 + erff (0.707106781F * (a))))
#endif
#include "ir/pointwise-real.inc"

#define FB_REAL double
#define FB_APPLY fb_apply_f64
#define FB_MATH(name) name
#define FB_QUOTIENT(a, b) ((a) / (b))
#define FB_NORMAL_CDF(a) (0.5 * (1 + erf (0.70710678118654752440 * (a))))
#include "ir/pointwise-real.inc" /* NOLINT(readability-duplicate-include) */

/* Wraps. A negative exponent gives the quotient, truncated. */
FB_INLINE long long
fb_whole_power (long long base, long long exponent)
{
  unsigned long long result = 1, square = base;

  if (exponent < 0 && base != 1 && base != -1)
    return 0;
  for (unsigned long long bits = exponent; bits; bits >>= 1, square *= square)
    if (bits & 1)
      result *= square;
  return result;
}

FB_INLINE long long
fb_apply_i64 (FbFunction fn, long long a, long long b, long long c, double p, double q)
{
  /* Signed overflow is undefined, so what can wrap is unsigned. */
  unsigned long long ua = a, ub = b;

  switch (fn) {
  case FB_FN_ABS:
    return a < 0 ? -ua : ua;
  case FB_FN_NEG:
    return -ua;
  case FB_FN_NOT:
    return !a;
  case FB_FN_RELU:
    if (a < 0)
      return (long long)((double)a * p);
    return (double)a > q ? (long long)q : a;
  case FB_FN_ADD:
    return ua + ub;
  case FB_FN_SUB:
    return ua - ub;
  case FB_FN_MUL:
    return ua * ub;
  case FB_FN_POW:
    return fb_whole_power (a, b);
  case FB_FN_MOD:
    return b == 0 || b == -1 ? 0 : a % b;
  case FB_FN_MAX:
    return a > b ? a : b;
  case FB_FN_MIN:
    return a < b ? a : b;
  case FB_FN_ADD_SQUARE:
    return ua + ub * ub;
  case FB_FN_EQ:
    return a == b;
  case FB_FN_NE:
    return a != b;
  case FB_FN_LT:
    return a < b;
  case FB_FN_LE:
    return a <= b;
  case FB_FN_GT:
    return a > b;
  case FB_FN_GE:
    return a >= b;
  case FB_FN_AND:
    return a && b;
  case FB_FN_OR:
    return a || b;
  case FB_FN_SELECT:
    return a ? b : c;
  case FB_FN_FLOOR_DIV:
    if (b == 0 || b == -1)
      return ua * ub;
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
  case FB_FN_BIT_AND:
    return a & b;
  case FB_FN_BIT_OR:
    return a | b;
  case FB_FN_BIT_XOR:
    return a ^ b;
  case FB_FN_SHIFT_LEFT:
    return ub < 64 ? ua << ub : 0;
  case FB_FN_SHIFT_RIGHT:
    return a >> (ub < 64 ? ub : 63);
  case FB_FN_IDENTITY:
  case FB_FN_ROUND:
  case FB_FN_CEIL:
  case FB_FN_FLOOR:
  /* These compute in floats. */
  case FB_FN_EXP:
  case FB_FN_LOG:
  case FB_FN_SQRT:
  case FB_FN_RSQRT:
  case FB_FN_RECIPROCAL:
  case FB_FN_SIN:
  case FB_FN_COS:
  case FB_FN_TAN:
  case FB_FN_ERF:
  case FB_FN_TANH:
  case FB_FN_SIGMOID:
  case FB_FN_SILU:
  case FB_FN_GELU:
  case FB_FN_GELU_TANH:
  case FB_FN_ELU:
  case FB_FN_SOFTPLUS:
  case FB_FN_DIV:
  case FB_FN_ATAN2:
    break;
  }
  return a;
}
