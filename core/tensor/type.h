#pragma once

#include "tensor/dtype.h"

/* What a tensor holds and how it lies in memory. Strides count elements. */
typedef struct {
  FbDtype dtype;
  int rank;
  gint64 shape[FB_MAX_RANK];
  gint64 strides[FB_MAX_RANK];
} FbType;

typedef enum {
  FB_ROW_MAJOR,
  FB_COL_MAJOR,
  FB_CHANNELS_LAST,
} FbLayout;

/* A row-major type. */
FbType fb_type (FbDtype dtype, int rank, const gint64 *shape);
#define FB_TYPE(dtype, ...)                                                                        \
  fb_type (dtype, G_N_ELEMENTS (((gint64[]){ __VA_ARGS__ })), (gint64[]){ __VA_ARGS__ })

const char *fb_layout_name (FbLayout layout);
/* Dense strides in @layout; row-major where the rank is too low for it. */
void fb_type_set_layout (FbType *type, FbLayout layout);
/* Axes of extent 1 take no part in this, nor in fb_type_equal. */
gboolean fb_type_has_layout (const FbType *type, FbLayout layout);
/* Fills @order with the axes from the slowest to the fastest. Ties keep the axes' own order,
 * and an axis of stride 0 follows the one before it. */
void fb_type_axis_order (const FbType *type, int *order);
/* Dense strides in the axis order of @model, which has the same rank. */
void fb_type_follow (FbType *type, const FbType *model);

/* These three saturate at G_MAXINT64. */
gint64 fb_type_count (const FbType *type);
/* From the first element to the end of the last, gaps included: in elements, and in bytes. */
gint64 fb_type_reach (const FbType *type);
gint64 fb_type_span (const FbType *type);
/* Whether it has no gaps but the half byte that ends an odd row of 4-bit elements, in whatever axis
 * order. */
gboolean fb_type_is_dense (const FbType *type);
gboolean fb_type_same_shape (const FbType *a, const FbType *b);
gboolean fb_type_equal (const FbType *a, const FbType *b);

/* Grows the shape of @type to what it and @other broadcast to, row-major. FALSE if they do not. */
gboolean fb_type_broadcast (FbType *type, const FbType *other);
/* @type as seen from the shape of @full: its rank and extents, and stride 0 where it repeats. */
FbType fb_type_stretch (const FbType *type, const FbType *full);
/* The same as the type of a value, in which only an axis that repeats has the stride 0. */
FbType fb_type_expand (const FbType *type, int rank, const gint64 *shape);
/* Whether several of its cells share one element. */
gboolean fb_type_repeats (const FbType *type);
/* The same elements in row-major order under another shape. FALSE if that needs a copy. */
gboolean fb_type_reshape (const FbType *type, int rank, const gint64 *shape, FbType *view);

/* Where the element at a row-major position lies, in elements; and its index along each axis. */
gint64 fb_type_offset (const FbType *type, gint64 position);
void fb_type_unravel (const FbType *type, gint64 position, gint64 *index);

/* Whether the element at @index is the high half of a byte. */
gboolean fb_type_splits_byte (const FbType *type, const gint64 *index);

/* "[512, 1024]" and "bf16 [512, 1024]". */
char *fb_type_format_shape (const FbType *type);
char *fb_type_format (const FbType *type);
