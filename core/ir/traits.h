/* The primitives, and what the passes need to know of each. Every back end chooses among them with
 * a switch that has no default, so one that is added here and left out there does not compile. */
#pragma once

#include <glib.h>

typedef enum {
  FB_FAMILY_SOURCE,  /* reads nothing */
  FB_FAMILY_VIEW,    /* computes nothing */
  FB_FAMILY_MAP,     /* each cell from the same cell of its operands, or from its position */
  FB_FAMILY_ROW,     /* folds whole rows */
  FB_FAMILY_PRODUCT, /* sums products, on the tensor cores */
  FB_FAMILY_PICK,    /* each cell from a few cells that it picks by position */
  FB_FAMILY_OWN,     /* has kernels of its own, and fuses with nothing */
  /* one of cuDNN's operations, which all others take spelt out; see plan/composites.h */
  FB_FAMILY_COMPOSITE,
} FbPrimFamily;

/* Kind, name, family, number of output slots, and whether it slides a window over spatial axes.
 * The comments list operands and outputs by slot. An absent or unused one is NULL.
 *
 * The operands of a matmul have the rank of its result. Along a batch axis of extent n, entry i
 * uses entry i / (n / extent) of each operand, which covers both broadcasting and shared heads. An
 * override's last two extents are 1, and values beyond the matrix's own extent count as it. */
#define FB_PRIMS(X)                                                                                \
  X (FB_PRIM_INPUT, "input", SOURCE, 1, FALSE)                                                     \
  /* one number; every extent is 1 */                                                              \
  X (FB_PRIM_CONSTANT, "constant", SOURCE, 1, FALSE)                                               \
  /* x */                                                                                          \
  X (FB_PRIM_VIEW, "view", VIEW, 1, FALSE)                                                         \
  /* up to three, which broadcast; select's are cond, a, b */                                      \
  X (FB_PRIM_POINTWISE, "pointwise", MAP, 1, FALSE)                                                \
  /* none: each cell's position along @axis */                                                     \
  X (FB_PRIM_INDEX, "index", MAP, 1, FALSE)                                                        \
  /* x; the reduced axes stay, with extent 1 */                                                    \
  X (FB_PRIM_REDUCE, "reduce", ROW, 1, FALSE)                                                      \
  /* x, sink -> y, stats, max, sum_exp */                                                          \
  X (FB_PRIM_SOFTMAX, "softmax", ROW, 4, FALSE)                                                    \
  /* x, scale, bias; the last two broadcast against x */                                           \
  X (FB_PRIM_NORM, "norm", ROW, 1, FALSE)                                                          \
  /* a, b, m_override, n_override, k_override */                                                   \
  X (FB_PRIM_MATMUL, "matmul", PRODUCT, 1, FALSE)                                                  \
  /* token [T,K], weight [E,K,N], offsets [G], index [R], ks [R] -> [R,N] */                       \
  X (FB_PRIM_GROUPED_MATMUL, "grouped matmul", PRODUCT, 1, FALSE)                                  \
  /* x [N,C,...], w [K,C/groups,...] */                                                            \
  X (FB_PRIM_CONV, "convolution", PRODUCT, 1, TRUE)                                                \
  /* x [N,C,...], w [C,K/groups,...] */                                                            \
  X (FB_PRIM_CONV_TRANSPOSE, "transposed convolution", PRODUCT, 1, TRUE)                           \
  /* x -> y, index */                                                                              \
  X (FB_PRIM_POOL, "pooling", PICK, 2, TRUE)                                                       \
  /* x */                                                                                          \
  X (FB_PRIM_INTERPOLATE, "interpolation", PICK, 1, TRUE)                                          \
  /* any number, along @axis */                                                                    \
  X (FB_PRIM_CONCAT, "concat", PICK, 1, FALSE)                                                     \
  /* x, indices, along @axis; a negative index counts from the end */                              \
  X (FB_PRIM_GATHER, "gather", PICK, 1, FALSE)                                                     \
  /* x, indices of the same rank, along @axis -> the shape of the indices */                       \
  X (FB_PRIM_GATHER_ELEMENTS, "gather by element", PICK, 1, FALSE)                                 \
  /* x, indices, updates, of one rank, along @axis; the indices broadcast to the updates on the    \
   * others */                                                                                     \
  X (FB_PRIM_SCATTER, "scatter", OWN, 1, FALSE)                                                    \
  /* x -> the first values in order along @axis, and their positions */                            \
  X (FB_PRIM_SORT, "sort", OWN, 2, FALSE)                                                          \
  /* x: its running sums along @axis */                                                            \
  X (FB_PRIM_SCAN, "running sum", OWN, 1, FALSE)                                                   \
  /* x: its bits in row-major order */                                                             \
  X (FB_PRIM_BITCAST, "bitcast", OWN, 1, FALSE)                                                    \
  /* as in ir/band.h -> y, stats, max, sum_exp */                                                  \
  X (FB_PRIM_ATTENTION, "attention", OWN, 4, FALSE)                                                \
  /* scores [T,E] -> offsets [E], index [T*k], ks [T*k], top [T,k], experts [T,k] */               \
  X (FB_PRIM_ROUTING, "routing", OWN, 5, FALSE)                                                    \
  /* as in ir/band.h -> dq, dk, dv, dbias */                                                       \
  X (FB_PRIM_ATTENTION_BACKWARD, "attention's backward pass", OWN, 4, FALSE)                       \
  /* x [N,C,...], dy [N,K,...] -> dw [K,C/groups,...] */                                           \
  X (FB_PRIM_CONV_WEIGHTS, "filter's gradient", OWN, 1, TRUE)                                      \
  /* tokenᵀ [K,R], dy [R,N], offsets [G] -> [G,K,N], each the product of one group's rows */     \
  X (FB_PRIM_GROUPED_WEIGHTS, "experts' gradient", OWN, 1, FALSE)                                  \
  /* x, scale, bias -> y, mean, inv_std; RMS norm has no mean */                                   \
  X (FB_PRIM_NORM_TRAINING, "norm with statistics", COMPOSITE, 3, FALSE)                           \
  /* x, scale, dy, mean, inv_std -> dx, dscale, dbias */                                           \
  X (FB_PRIM_NORM_BACKWARD, "norm's backward pass", COMPOSITE, 3, FALSE)                           \
  /* dy, index -> dx */                                                                            \
  X (FB_PRIM_POOL_BACKWARD, "pooling's backward pass", COMPOSITE, 1, TRUE)

typedef enum {
#define FB_PRIM_KIND(kind, ...) kind,
  FB_PRIMS (FB_PRIM_KIND)
#undef FB_PRIM_KIND
} FbPrimKind;

typedef struct {
  const char *name;
  FbPrimFamily family;
  int n_outputs; /* at least; a primitive gets as many as it is given */
  gboolean has_window;
} FbPrimTraits;

const FbPrimTraits *fb_prim_traits (FbPrimKind kind);
