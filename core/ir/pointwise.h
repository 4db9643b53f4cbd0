/* The pointwise functions. Compiled for the host and by NVRTC. */
#pragma once

#include "tensor/portable.h"

/* Name, name in the graph file, number of operands. */
#define FB_FUNCTIONS(X)                                                                            \
  X (IDENTITY, identity, 1)                                                                        \
  X (ABS, abs, 1)                                                                                  \
  X (NEG, neg, 1)                                                                                  \
  X (CEIL, ceil, 1)                                                                                \
  X (FLOOR, floor, 1)                                                                              \
  X (EXP, exp, 1)                                                                                  \
  X (LOG, log, 1)                                                                                  \
  X (SQRT, sqrt, 1)                                                                                \
  X (RSQRT, rsqrt, 1)                                                                              \
  X (RECIPROCAL, reciprocal, 1)                                                                    \
  X (SIN, sin, 1)                                                                                  \
  X (COS, cos, 1)                                                                                  \
  X (TAN, tan, 1)                                                                                  \
  X (ERF, erf, 1)                                                                                  \
  X (TANH, tanh, 1)                                                                                \
  X (SIGMOID, sigmoid, 1)                                                                          \
  X (SILU, silu, 1)                                                                                \
  X (GELU, gelu, 1)                                                                                \
  X (GELU_TANH, gelu_tanh, 1)                                                                      \
  X (NOT, not, 1)                                                                                  \
  X (RELU, relu, 1)                                                                                \
  X (ELU, elu, 1)                                                                                  \
  X (SOFTPLUS, softplus, 1)                                                                        \
  X (ADD, add, 2)                                                                                  \
  X (SUB, sub, 2)                                                                                  \
  X (MUL, mul, 2)                                                                                  \
  X (DIV, div, 2)                                                                                  \
  X (POW, pow, 2)                                                                                  \
  X (MOD, mod, 2)                                                                                  \
  X (MAX, max, 2)                                                                                  \
  X (MIN, min, 2)                                                                                  \
  X (ATAN2, atan2, 2)                                                                              \
  X (ADD_SQUARE, add_square, 2)                                                                    \
  X (EQ, eq, 2)                                                                                    \
  X (NE, ne, 2)                                                                                    \
  X (LT, lt, 2)                                                                                    \
  X (LE, le, 2)                                                                                    \
  X (GT, gt, 2)                                                                                    \
  X (GE, ge, 2)                                                                                    \
  X (AND, and, 2)                                                                                  \
  X (OR, or, 2)                                                                                    \
  X (SELECT, select, 3)

typedef enum {
#define FB_FUNCTION_CONSTANT(NAME, name, arity) FB_FN_##NAME,
  FB_FUNCTIONS (FB_FUNCTION_CONSTANT) FB_N_FUNCTIONS
#undef FB_FUNCTION_CONSTANT
} FbFunction;

/* Each gives @fn of the operands a, b and c. @p and @q are its parameters: relu's slope and upper
 * limit, elu's alpha, softplus's beta. Select is `a ? b : c`, and truth is 1 or 0. With a constant
 * @fn they fold to that one case. */
FB_INLINE float fb_apply_f32 (FbFunction fn, float a, float b, float c, float p, float q);
FB_INLINE double fb_apply_f64 (FbFunction fn, double a, double b, double c, double p, double q);
FB_INLINE long long fb_apply_i64 (FbFunction fn, long long a, long long b, long long c, double p,
                                  double q);
