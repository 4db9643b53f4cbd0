/* Builds a program. Shapes must already be valid: that is inference's job. Axes count from 0.
 *
 * What computes gives its result in the compute dtype of its operands: f64 if one is f64, else f32
 * if one is a float, else i64. Comparisons and logic give bool, and whatever needs real numbers
 * (division, means, transcendental functions) gives a float. fb_convert narrows a result; it costs
 * nothing where the wide value has no other use. Results lie in memory as docs/format.md says. */
#pragma once

#include "ir/program.h"

typedef struct _FbBuilder FbBuilder;

FbBuilder *fb_builder_new (void);
void fb_builder_free (FbBuilder *b);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbBuilder, fb_builder_free)

/* The node that the next primitives belong to. */
void fb_builder_set_node (FbBuilder *b, const char *node);
/* Records that @value is that node's output @port, unless it is another node's. */
void fb_builder_set_port (FbBuilder *b, FbValue *value, const char *port);
void fb_builder_add_result (FbBuilder *b, const char *name, FbValue *value);
/* Drops what no result needs, and hands over the program. Only fb_builder_free may follow. */
FbProgram *fb_builder_finish (FbBuilder *b, gboolean tf32);

FbValue *fb_input (FbBuilder *b, const FbType *type, const FbFill *fill);
/* Of shape [1]. @dtype may be any; the value is rounded to it. */
FbValue *fb_real (FbBuilder *b, FbDtype dtype, double value);
FbValue *fb_whole (FbBuilder *b, FbDtype dtype, gint64 value);

/* A view, unless it would start in the middle of a byte: no value does. */
FbValue *fb_slice (FbBuilder *b, FbValue *x, const gint64 *start, const gint64 *step,
                   const gint64 *shape);
FbValue *fb_transpose (FbBuilder *b, FbValue *x, const int *perm);
/* A view if the strides allow, else a view of a row-major copy. */
FbValue *fb_reshape (FbBuilder *b, FbValue *x, int rank, const gint64 *shape);
/* @x broadcast to @shape, with the stride 0 where it repeats. It may be @x itself. */
FbValue *fb_expand (FbBuilder *b, FbValue *x, int rank, const gint64 *shape);

/* @value under another shape, with no view if it has that shape already. NULL stays NULL. */
FbValue *fb_shaped (FbBuilder *b, FbValue *value, int rank, const gint64 *shape);
/* A vector laid along @axis of @rank axes. NULL stays NULL. */
FbValue *fb_along (FbBuilder *b, FbValue *vector, int rank, int axis);
/* @length entries of @axis, @step apart, from @start on. */
FbValue *fb_narrow (FbBuilder *b, FbValue *x, int axis, gint64 start, gint64 step, gint64 length);
/* Each cell's position along @axis of @like, with the extent 1 on the other axes. */
FbValue *fb_positions (FbBuilder *b, const FbType *like, int axis);

/* @x as @dtype. With @rounded, and always for 8 bits or fewer and integers, no back end may keep it
 * wider. It may be @x itself, so an op that does nothing else starts with an identity, to have a
 * primitive.
 */
FbValue *fb_convert (FbBuilder *b, FbValue *x, FbDtype dtype, gboolean rounded);
/* @x with the dtype and strides of @type. fb_arrange copies only if they differ. */
FbValue *fb_copy (FbBuilder *b, FbValue *x, const FbType *type);
FbValue *fb_arrange (FbBuilder *b, FbValue *x, const FbType *type);

FbValue *fb_unary (FbBuilder *b, FbFunction fn, FbValue *x);
FbValue *fb_activation (FbBuilder *b, FbFunction fn, FbValue *x, double p, double q);
FbValue *fb_binary (FbBuilder *b, FbFunction fn, FbValue *x, FbValue *y);
FbValue *fb_select (FbBuilder *b, FbValue *cond, FbValue *x, FbValue *y);
/* i32, with the shape and axis order of @like. */
FbValue *fb_index (FbBuilder *b, const FbType *like, int axis);

FbValue *fb_reduce (FbBuilder *b, FbReduceMode mode, FbValue *x, guint axes);
/* Those with several outputs return the primitive. */
FbPrim *fb_softmax (FbBuilder *b, FbValue *x, FbValue *sink, int axis);
FbValue *fb_norm (FbBuilder *b, FbValue *x, FbValue *scale, FbValue *bias, guint axes,
                  gboolean centered, double epsilon);

/* Ranks may differ. @overrides is NULL or holds m, n and k, each NULL or with one element for each
 * batch entry, one for all, or the rank of the result and extents that broadcast to its batch. */
FbValue *fb_matmul (FbBuilder *b, FbValue *x, FbValue *y, FbValue *const *overrides,
                    double padding_value);
/* @operands holds all five slots, in the ranks of FB_PRIM_GROUPED_MATMUL. */
FbValue *fb_grouped_matmul (FbBuilder *b, FbValue *const *operands, FbGroupedMode mode,
                            gint64 top_k);

/* @shape is the result's. The window's size is taken from @w. */
FbValue *fb_conv (FbBuilder *b, FbValue *x, FbValue *w, const FbStencil *window, gint64 groups,
                  gboolean transposed, const gint64 *shape);
/* Max pooling has its index, i8 or i32, as a second output. */
FbPrim *fb_pool (FbBuilder *b, FbValue *x, FbPoolMode mode, const FbStencil *window,
                 FbPadding padding, const gint64 *shape);
FbValue *fb_interpolate (FbBuilder *b, FbValue *x, FbSampleMode mode, const FbFraction *origin,
                         const FbFraction *step, const gint64 *shape);

FbValue *fb_concat (FbBuilder *b, FbValue *const *parts, int n_parts, int axis);
FbValue *fb_gather (FbBuilder *b, FbValue *x, FbValue *indices, int axis, FbIndexRule rule);
FbValue *fb_gather_elements (FbBuilder *b, FbValue *x, FbValue *indices, int axis);
/* The same along the last axis, under FB_INDICES_CLASSES. */
FbValue *fb_gather_classes (FbBuilder *b, FbValue *x, FbValue *targets, gint64 ignored);
FbValue *fb_scatter (FbBuilder *b, FbValue *x, FbValue *indices, FbValue *updates, int axis,
                     gboolean adds, FbIndexRule rule);
FbValue *fb_scan (FbBuilder *b, FbValue *x, int axis);
/* Keeps the first @count along @axis. */
FbPrim *fb_sort (FbBuilder *b, FbValue *x, int axis, gint64 count, gboolean descending);
/* @type is the result's, which has as many bits as @x. */
FbValue *fb_bitcast (FbBuilder *b, FbValue *x, const FbType *type);
FbPrim *fb_routing (FbBuilder *b, FbValue *scores, gint64 top_k);

/* For passes that rewrite one program as another. */

/* Appends a primitive with no outputs yet. */
FbPrim *fb_builder_append (FbBuilder *b, FbPrimKind kind, FbDtype compute, FbValue *const *operands,
                           int n_operands);
FbValue *fb_builder_add_output (FbBuilder *b, FbPrim *prim, int slot, const FbType *type);
/* Appends a copy of @prim, from any program, that reads @operands. Its outputs keep their types. A
 * view's base is left to the caller. Its node becomes the current node. */
FbPrim *fb_builder_repeat (FbBuilder *b, const FbPrim *prim, FbValue *const *operands);
/* Records that @prim also does the work of @node. */
void fb_builder_absorb (FbBuilder *b, FbPrim *prim, const char *node);
/* The view that @prim takes, of @x. */
FbValue *fb_builder_repeat_view (FbBuilder *b, const FbPrim *prim, FbValue *x);
/* The same with other extents, so that it is no longer its node's output. */
FbValue *fb_builder_repeat_view_as (FbBuilder *b, const FbPrim *prim, FbValue *x,
                                    const gint64 *shape);
