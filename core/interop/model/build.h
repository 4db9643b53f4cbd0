/* Making terms, with the meaning that NumPy, PyTorch and ONNX agree on. Axes may count from the
 * end. An operand that is said to be optional may be NULL. */
#pragma once

#include "interop/model/model.h"

/* Views: views.c and parts.c. */

/* One extent may be -1. */
FbSym *fb_sym_reshape (FbSym *x, FbShape shape);
FbSym *fb_sym_unsqueeze (FbSym *x, gint64 axis);
FbSym *fb_sym_squeeze (FbSym *x, gint64 axis);
/* Merges the axes from @first to @last. */
FbSym *fb_sym_flatten (FbSym *x, gint64 first, gint64 last);
/* With extents of 1 in front, up to @rank. */
FbSym *fb_sym_raise (FbSym *x, int rank);
/* A vector laid along @axis of @rank axes. NULL stays NULL. */
FbSym *fb_sym_along (FbSym *vector, int axis, int rank);
FbSym *fb_sym_transpose (FbSym *x, const int *perm);
FbSym *fb_sym_swap (FbSym *x, gint64 a, gint64 b);
FbSym *fb_sym_move_axis (FbSym *x, gint64 from, gint64 to);
/* To what @x and @shape broadcast to. */
FbSym *fb_sym_expand (FbSym *x, FbShape shape);
FbSym *fb_sym_full (FbSym *value, FbDtype dtype, FbShape shape);
/* i64: 0, 1 and so on. */
FbSym *fb_sym_iota (FbModel *model, const FbSymInt *count);
/* The positions along @axis of @shape, with extents of 1 on the axes behind it. */
FbSym *fb_sym_positions (FbModel *model, FbShape shape, int axis);
FbSym *fb_sym_range (FbSym *start, FbSym *end, FbSym *step, FbDtype dtype);

FbSym *fb_sym_narrow (FbSym *x, gint64 axis, const FbSymInt *start, const FbSymInt *count,
                      gint64 step);
/* As in Python, with NULL for an open bound. */
FbSym *fb_sym_slice (FbSym *x, gint64 axis, const FbSymInt *start, const FbSymInt *end,
                     gint64 step);
/* Without the axis. */
FbSym *fb_sym_pick (FbSym *x, gint64 axis, const FbSymInt *position);
FbSym *fb_sym_flip (FbSym *x, gint64 axis);
FbSym *fb_sym_concat (FbModel *model, FbSym *const *parts, int count, gint64 axis);
FbSym *fb_sym_join (FbSym *a, FbSym *b, gint64 axis);
FbSym *fb_sym_stack (FbModel *model, FbSym *const *parts, int count, gint64 axis);
/* The whole axis @times over, or with @each every entry in a row. */
FbSym *fb_sym_repeat (FbSym *x, gint64 axis, const FbSymInt *times, gboolean each);
/* @before and @after have an entry for each axis, which may be negative. @value is optional. */
FbSym *fb_sym_pad (FbSym *x, const FbSymInt *const *before, const FbSymInt *const *after,
                   const char *mode, FbSym *value);
/* Between [N, C·block², H, W] and [N, C, H·block, W·block]. */
FbSym *fb_sym_to_space (FbSym *x, gint64 block, gboolean channels_first);
FbSym *fb_sym_to_depth (FbSym *x, gint64 block, gboolean channels_first);

/* Picking and placing: indexing.c. */

FbSym *fb_sym_gather (FbSym *x, FbSym *indices, gint64 axis);
FbSym *fb_sym_gather_elements (FbSym *x, FbSym *indices, gint64 axis);
FbSym *fb_sym_scatter (FbSym *x, FbSym *indices, FbSym *updates, gint64 axis, gboolean add);
FbSym *fb_sym_scatter_elements (FbSym *x, FbSym *indices, FbSym *updates, gint64 axis,
                                gboolean add);
/* x[indices], where NULL stands for a whole axis; and x with that set to, or raised by, @values. */
FbSym *fb_sym_index (FbSym *x, FbSym *const *indices, int count);
FbSym *fb_sym_index_put (FbSym *x, FbSym *const *indices, int count, FbSym *values, gboolean add);
/* A term that stands for @x, and hides what it is. */
FbSym *fb_sym_stand_in (FbSym *x);
/* @x after @values were written to @view, a chain of views of the stand-in for @x. */
FbSym *fb_sym_put (FbSym *x, FbSym *view, FbSym *values);
/* The upper or lower triangle from the diagonal @offset on. */
FbSym *fb_sym_triangle (FbSym *x, FbSym *offset, gboolean upper);
/* @y is the first result. @count may be NULL, for all. */
FbSym *fb_sym_sort (FbSym *x, gint64 axis, const FbSymInt *count, gboolean descending,
                    FbSym **indices);

/* Arithmetic: arithmetic.c. */

gboolean fb_sym_is_pointwise (const FbSym *term);
/* A pointwise op of ours. Takes @attrs, which may be NULL. */
FbSym *fb_sym_apply (const char *op, FbSym *const *operands, int count, JsonObject *attrs);
FbSym *fb_sym_unary (const char *op, FbSym *x);
FbSym *fb_sym_binary (const char *op, FbSym *a, FbSym *b);
FbSym *fb_sym_select (FbSym *cond, FbSym *a, FbSym *b);
FbSym *fb_sym_scale (FbSym *x, double factor);
FbSym *fb_sym_cast (FbSym *x, FbDtype dtype);
/* Each bound is optional. */
FbSym *fb_sym_clamp (FbSym *x, FbSym *low, FbSym *high);

/* A bit for each axis. */
#define FB_ALL_AXES(term) ((1U << (term)->shape.rank) - 1)
/* @mode is one of the op's, or "any", "all" or "logsumexp". */
FbSym *fb_sym_reduce (FbSym *x, const char *mode, guint axes, gboolean keep);
/* The axes that the node @reduce folds. */
guint fb_sym_get_axes (const FbSym *reduce);
FbSym *fb_sym_variance (FbSym *x, guint axes, gboolean keep, double correction);
/* softmax, log_softmax or cumsum. */
FbSym *fb_sym_along_axis (const char *op, FbSym *x, gint64 axis);
FbSym *fb_sym_matmul (FbSym *a, FbSym *b);
/* x · weightᵀ + bias, which is optional. */
FbSym *fb_sym_linear (FbSym *x, FbSym *weight, FbSym *bias);
FbSym *fb_sym_einsum (FbModel *model, const char *equation, FbSym *const *operands, int count);

/* Norms: norms.c. @scale and @bias are optional. */

/* layer_norm or rms_norm. */
FbSym *fb_sym_norm (const char *op, FbSym *x, gint64 axis, FbSym *scale, FbSym *bias,
                    double epsilon);
FbSym *fb_sym_group_norm (FbSym *x, const FbSymInt *groups, FbSym *scale, FbSym *bias,
                          double epsilon);
FbSym *fb_sym_batch_norm (FbSym *x, FbSym *mean, FbSym *var, FbSym *scale, FbSym *bias,
                          double epsilon);

/* Sliding windows: windows.c and resize.c. */

#define FB_MAX_WINDOW_RANK 3

typedef struct {
  int rank;
  gint64 size[FB_MAX_WINDOW_RANK], stride[FB_MAX_WINDOW_RANK], dilation[FB_MAX_WINDOW_RANK];
  const FbSymInt *before[FB_MAX_WINDOW_RANK], *after[FB_MAX_WINDOW_RANK];
  gboolean rounds_up; /* pooling: a last window may hang over the end */
} FbSliding;

/* For the spatial axes of @x: all 1, and no padding. */
FbSliding fb_sliding_new (FbSym *x);
/* Pads so that an extent becomes ceil(extent / stride), with the odd cell at the end or start. */
void fb_sliding_pad_same (FbSliding *window, FbSym *x, gboolean odd_at_end);
FbSym *fb_sym_conv (FbSym *x, FbSym *w, FbSym *bias, const FbSliding *window);
FbSym *fb_sym_conv_transpose (FbSym *x, FbSym *w, FbSym *bias, const FbSliding *window,
                              const gint64 *output_padding, gint64 groups);
/* @mode is one of resample's. */
FbSym *fb_sym_pool (FbSym *x, const char *mode, const FbSliding *window);
/* For max pooling: where in the flattened spatial axes each maximum lies. */
FbSym *fb_sym_pool_indices (FbSym *x, const FbSliding *window);
FbSym *fb_sym_adaptive_pool (FbSym *x, const FbSymInt *const *extents, int count, gboolean is_max);

typedef enum { FB_RESIZE_NEAREST, FB_RESIZE_LINEAR, FB_RESIZE_CUBIC } FbResizeMode;
typedef enum {
  FB_SAMPLE_ORIGIN,
  FB_SAMPLE_HALF_PIXEL,
  FB_SAMPLE_HALF_PIXEL_OR_FIRST, /* the first cell, where the result has only one */
  FB_SAMPLE_CORNERS,
} FbResizeGrid;
typedef enum { FB_ROUND_DOWN, FB_ROUND_UP, FB_ROUND_HALF_DOWN, FB_ROUND_HALF_UP } FbNearest;

typedef struct {
  FbResizeMode mode;
  FbResizeGrid sampling;
  FbNearest nearest;
  double cubic_a;
  gboolean antialias, excludes_outside;
  FbShape shape;
  double scales[FB_MAX_RANK]; /* 0 where it is that of the extents */
} FbResize;

FbSym *fb_sym_resize (FbSym *x, const FbResize *how);
/* floor(extent · scale). */
const FbSymInt *fb_symint_scale (const FbSymInt *extent, double scale);

/* Layers: attention.c, rope.c, experts.c and recurrent.c. */

typedef struct {
  FbSym *q, *k, *v;
  FbSym *mask, *bias, *sink; /* optional */
  double scale, softcap;     /* a softcap of 0 is none */
  gboolean causal;
} FbAttentionParts;

FbSym *fb_sym_attention (const FbAttentionParts *parts);
FbSym *fb_sym_rope (FbSym *x, FbSym *cos, FbSym *sin, gboolean interleaved);
/* torch.histc. */
FbSym *fb_sym_histogram (FbSym *x, gint64 bins, double low, double high);
/* Rows of @x by the weights [E, K, N] of their groups, whose ends @ends holds. */
FbSym *fb_sym_grouped_matmul (FbSym *x, FbSym *weights, FbSym *ends);

typedef enum { FB_CELL_TANH, FB_CELL_RELU, FB_CELL_GRU, FB_CELL_LSTM } FbCellKind;

/* One direction of one layer. The gates are in PyTorch's order, and the biases optional. */
typedef struct {
  FbCellKind kind;
  FbSym *w, *r, *w_bias, *r_bias;
  FbSym *projection;     /* optional */
  gboolean resets_first; /* GRU: the reset gate acts before the product with r */
  gboolean backwards;
  FbSym *h, *c; /* the first state, or NULL for zeros; afterwards the last */
} FbRecurrence;

/* Unrolls it over the first axis of @x, [T, B, D]. */
FbSym *fb_sym_recur (FbSym *x, FbRecurrence *cell);

/* The negative log-likelihood loss. @weights is optional, and @reduction none, mean or sum. */
FbSym *fb_sym_nll_loss (FbSym *x, FbSym *targets, FbSym *weights, FbSym *ignored,
                        const char *reduction);

/* Gradients: gradient.c. */

/* @x on a wire of its own, which is the same for the same @role, so that a gradient by it counts no
 * other use of @x. Patterns may look through it, unless it @may_copy. */
FbSym *fb_sym_isolate (FbSym *x, const char *role, gboolean may_copy);
/* @x is isolated, and @y was made after it. */
FbSym *fb_sym_gradient (FbSym *y, FbSym *x, FbSym *dy);
