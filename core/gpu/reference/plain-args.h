/* The arguments of the kernels that take shapes at run time, and so compile once. Portable. */
#pragma once

#include "ir/band.h"

/* What a store does to a value that is kept wider than its dtype. */
typedef enum {
  FB_ROUND_NEVER,
  FB_ROUND_MAYBE, /* a candidate may round it or not, so its bound grows */
  FB_ROUND_ALWAYS,
} FbRounding;

typedef struct {
  void *data; /* NULL for an absent tensor */
  /* NULL, or for each cell how far a right answer may lie from it. */
  float *bound;
  int dtype, rank;
  FbExtent shape[FB_MAX_RANK], strides[FB_MAX_RANK];
  int own_dtype, rounding;
  float epsilon, tiny, most; /* of @own_dtype */
} FbPlainTensor;

typedef struct {
  FbPlainTensor in[5], out[5];
  FbExtent count;  /* of cells or rows */
  FbExtent length; /* of a row, or of each sum of a product */
  FbExtent extent; /* top_k, groups, or the extent of a gathered axis */
  int mode, variant, axis;
  double p, q;
  /* The relative error allowed to a transcendental function, and beyond f32's to a product's terms
   * and to each step of its sum. */
  float function_error, term_error, step_error;
  FbStencil window;
  FbSampling sampling[FB_MAX_SPATIAL];
} FbPlainArgs;

typedef struct {
  FbPlainTensor in[FB_ATTENTION_N_OPERANDS],
    out[FB_ATTENTION_N_OUTPUTS]; /* with stride 0 along unit axes */
  FbAttention how;
  FbAttentionShape shape;
  int modifies_scores; /* beyond the scale, the band and the lengths */
  /* Relative errors: of a term of q·k, of a weight, and of tanh. Then an absolute one, of a weight.
   */
  float term_error, weight_error, function_error, least_weight;
} FbPlainAttention;

/* An input of rank 4, with stride 0 along unit axes. */
typedef struct {
  const void *data; /* NULL if it is absent */
  int dtype;
  FbExtent shape[4], strides[4];
} FbPlainOperand;

typedef struct {
  FbPlainOperand in[FB_ATTENTION_N_BACKWARD_OPERANDS]; /* with k in place of kᵀ */
  FbPlainTensor out;
  int slot; /* of @out */
  FbAttention how;
  FbAttentionShape shape;
  float term_error, weight_error, function_error, least_weight; /* as in FbPlainAttention */
} FbPlainAttentionBackward;

typedef enum {
  FB_PLAIN_MATMUL,
  FB_PLAIN_GROUPED,
  FB_PLAIN_CONV,
  FB_PLAIN_CONV_TRANSPOSE,
  FB_PLAIN_CONV_WEIGHTS,
  FB_PLAIN_GROUPED_WEIGHTS
} FbPlainProduct;
typedef enum {
  FB_PLAIN_REDUCE,
  FB_PLAIN_SOFTMAX,
  FB_PLAIN_RMS_NORM,
  FB_PLAIN_LAYER_NORM
} FbPlainRow;

/* The side of a product's tile. Its block has four times as many threads. */
#define FB_PLAIN_TILE 64
#define FB_PLAIN_NARROW_TILE 128
/* The columns of the result that a block of attention takes. */
#define FB_PLAIN_ATTENTION_WIDTH 128
/* The side of the tiles of scores in its backward pass, whose blocks have a thread for each cell.
 */
#define FB_PLAIN_BACKWARD_TILE 16

/* Fills outputs before a trial. In each float dtype it is finite, and larger than any likely
 * result. */
#define FB_POISON 0x7b

typedef struct {
  unsigned long long wrong, unwritten; /* cells, the second among the first */
  unsigned long long unbounded;        /* cells of which nothing can be said */
  unsigned long long unsaturated;      /* cells of FP8 that overflow to NaN or infinity */
  /* The bits of the worst error as a share of its bound, above the low 40 of its position. */
  unsigned long long worst;
  unsigned long long trampled; /* bytes outside a buffer */
} FbMismatch;

typedef struct {
  double min, max, sum;
  FbExtent nan, inf, zero, saturated, first_nan, first_inf;
} FbPartialStats;
