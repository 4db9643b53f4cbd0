/* Writes what the kernels' .cu files expect to find declared before them. */
#pragma once

#include "gpu/products/problem.h"

typedef struct {
  const char *name;
  gint64 value;
} FbConstant;

/* A list that ends with a NULL name. */
#define FB_CONSTANTS(...) ((const FbConstant[]){ __VA_ARGS__, { NULL } })

/* Declares each as a constexpr of the C @type. */
void fb_emit_constants (GString *source, const char *type, const FbConstant *constants);

/* The epilogue, and all that result.cu and tiles.cu read. For any shape, it returns a new array of
 * the gint64s that must be copied to the module's NUMBERS, and otherwise NULL. */
GArray *fb_emit_problem (GString *source, const FbProblem *problem);

/* What widen.cu reads: how to widen b's elements. */
void fb_emit_conversion (GString *source, const FbProblem *problem);
/* SCALES_SUMS, and if that holds the functions a_scale and b_scale. */
void fb_emit_sum_scales (GString *source, const FbProblem *problem);

/* What the tensor cores take as their first operand. From registers it runs along K. */
typedef enum {
  FB_FIRST_IS_A,
  FB_FIRST_IS_A_IN_REGISTERS, /* and b runs along K too */
  FB_FIRST_IS_B_IN_REGISTERS,
} FbFirstOperand;

/* MMA, the mma.sync instruction for the problem's operands. */
void fb_emit_mma (GString *source, const FbProblem *problem, FbFirstOperand first);
/* wgmma(), which multiplies 64 rows by @columns. It takes a descriptor or a fragment of the first
 * operand, and a descriptor of the second. */
void fb_emit_wgmma (GString *source, const FbProblem *problem, int columns, FbFirstOperand first);
