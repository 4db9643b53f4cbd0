/* The gradients of the primitives that cuDNN has backward operations for, and those operations as
 * primitives. Whatever is built here and not used is dropped by fb_builder_finish. */
#pragma once

#include "ir/attention.h"
#include "ir/gradient.h"

/* Rules. Each appends the backward pass of @forward. @d has the gradient of each output slot, or
 * NULL. @grads gets that of each operand that has one, in the operand's shape and in a wide dtype.
 */

/* From the gradients of y and of the stats. Of the scales, only those of one number get one. */
void fb_attention_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d,
                             FbValue **grads);
/* Of a convolution, a transposed one, or a weight gradient. */
void fb_conv_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d, FbValue **grads);
void fb_grouped_matmul_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d,
                                  FbValue **grads);
void fb_grouped_weights_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d,
                                   FbValue **grads);
/* Of FB_PRIM_NORM or FB_PRIM_NORM_TRAINING. */
void fb_norm_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d, FbValue **grads);
void fb_pool_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d, FbValue **grads);
void fb_interpolate_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d,
                               FbValue **grads);

/* The same steps, for those who have the forward's results in hand. */

/* @operands has all FB_ATTENTION_N_BACKWARD_OPERANDS slots, and @grads those of the forward. The
 * gradient in the slot of kᵀ is a view of that of k. */
void fb_attention_backward (FbBuilder *b, FbValue *const *operands, const FbAttention *how,
                            FbValue **grads);
/* The gradient of the filter, whose size is in @window. */
FbValue *fb_conv_weights (FbBuilder *b, FbValue *x, FbValue *dy, const FbStencil *window,
                          gint64 groups);

enum { FB_NORM_X, FB_NORM_SCALE, FB_NORM_BIAS };
enum { FB_NORM_Y, FB_NORM_MEAN, FB_NORM_INV_STD };
/* The operands of FB_PRIM_NORM_BACKWARD that follow x and scale. */
enum { FB_NORM_DY = FB_NORM_SCALE + 1, FB_NORM_SAVED_MEAN, FB_NORM_SAVED_INV_STD };

/* @operands are x, scale and bias. Of @params, the member row counts. */
FbPrim *fb_norm_training (FbBuilder *b, FbValue *const *operands, const FbParams *params);
/* The outputs are the gradients of x, of the scale and of a bias in its shape. */
FbPrim *fb_norm_backward (FbBuilder *b, FbValue *const *operands, const FbParams *params);
/* Of @params, the member pool counts. @index is that of max pooling, and @shape that of x. */
FbValue *fb_pool_backward (FbBuilder *b, FbValue *dy, FbValue *index, const FbParams *params,
                           const gint64 *shape);
/* Likewise, with the member interpolate. */
FbValue *fb_interpolate_backward (FbBuilder *b, FbValue *dy, const FbParams *params,
                                  const gint64 *shape);

/* What the composite primitives mean. Each appends the primitives that compute the outputs of
 * @prim from @in, and gives those in @out. */

void fb_spell_norm_training (FbBuilder *b, const FbPrim *prim, FbValue *const *in, FbValue **out);
void fb_spell_norm_backward (FbBuilder *b, const FbPrim *prim, FbValue *const *in, FbValue **out);
void fb_spell_pool_backward (FbBuilder *b, const FbPrim *prim, FbValue *const *in, FbValue **out);
