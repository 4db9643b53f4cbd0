/* Reverse-mode differentiation of a program under construction. A backward pass is appended as
 * ordinary primitives, each under the node that it differentiates. It covers everything that y
 * depends on; fb_builder_finish drops what no result needs. */
#pragma once

#include "ir/builder.h"

/* Σ @dy · ∂@y/∂@x in the shape and dtype of @x, made by the current node. @dy broadcasts to @y, or
 * is NULL for ones. Calls with the same @y and @dy share one pass. If @x is an input, it stops
 * being a weight. Where a primitive on the way has no gradient the result is NaN, and the primitive
 * is listed among the obstacles. */
FbValue *fb_gradient (FbBuilder *b, FbValue *y, FbValue *x, FbValue *dy);

/* Whether the next primitives belong to a backward pass, even if they read only the forward's. */
void fb_builder_set_backward (FbBuilder *b, gboolean is_backward);

typedef struct {
  const FbPrim *prim; /* which has no gradient */
  const char *asker;  /* the node that needs it */
} FbObstacle;

/* Of FbObstacle, or NULL if there are none. It lasts until the program is finished. */
GArray *fb_builder_get_obstacles (FbBuilder *b);

/* For expansions whose primitives would differentiate to the wrong thing. The gradient of @value
 * goes as it is to @surrogate, which has its shape and was made before it, or nowhere for NULL. An
 * integer with a surrogate carries a gradient as a float does. Returns @value. */
FbValue *fb_set_surrogate (FbBuilder *b, FbValue *value, FbValue *surrogate);
/* A copy of @x through which no gradient passes. */
FbValue *fb_detach (FbBuilder *b, FbValue *x);

/* For rules. A rule takes a primitive and @d, the gradients of its outputs by slot, of which at
 * least one is not NULL. It sets those of the operands in @grads, in the operands' shapes and any
 * float dtype, and leaves NULL where one is zero. */

void fb_pointwise_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d,
                             FbValue **grads);
/* @x summed over the axes along which @type broadcasts to it. */
FbValue *fb_sum_to (FbBuilder *b, FbValue *x, const FbType *type);
/* The narrow float that the node of @value makes of it, or else @value. Reading that spares the
 * forward pass from keeping a wide copy. */
FbValue *fb_stored (FbBuilder *b, FbValue *value);
/* A float of 16 bits or more: a dtype that gradients are kept in. */
gboolean fb_is_wide_float (FbDtype dtype);
