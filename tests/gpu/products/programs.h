/* Groups' programs from a few words, such as "m=16 n=4096 k=4096 b=n gate narrow=i8 scale=column".
 *
 *   m, n, k, batch    the extents; with shared, all batches have the same b
 *   experts, mode     a grouped matmul, which may gather or scatter
 *   dtype, out        of the operands (bf16) and of the result
 *   a=m, b=n          that operand runs along M or N, and not along K
 *   y=m, pitch        the result runs along M, or has rows this many cells apart
 *   gate              silu (a * b1) * (a * b2), with the halves of one weight; apart: with two
 *   narrow            b is cast from this dtype; with of_a, a is
 *   zero, scale       one for each column or term (k), or for the tensor
 *   block             with zero=block or scale=block: one for so many terms of each column
 *   blocks=k          those run along K, and not along N
 *   unrounded         the scaled b may keep more precision than the dtype has
 *   zero_dtype, scale_dtype, global, squared    a second scale; a prologue that is no scaling
 *   conv, stride, pad, up    a convolution of that size from k channels to n; up: a transposed one
 *   side, width, x=nchw, w=nchw, y=nchw    its image's extents, and what is not channels last
 *   bias, gelu, residual, amax, sums            the epilogue; sums is a second result
 */
#pragma once

#include "ir/program.h"

FbProgram *fb_product_program (const char *words);
