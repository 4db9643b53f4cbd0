/* What convolution and resampling share: attributes with an entry for each spatial axis of x. */
#pragma once

#include "ops/call.h"

#define FB_PADDING_ATTRS(kind)                                                                     \
  { "padding", kind, "Cells added at both ends of each spatial axis.", "0", .shown = TRUE },       \
    { "pre_padding", kind, "Cells added before the start.", .unset = "padding", .shown = TRUE },   \
  {                                                                                                \
    "post_padding", kind, "Cells added after the end.", .unset = "padding", .shown = TRUE          \
  }

#define FB_DILATION_ATTR                                                                           \
  {                                                                                                \
    "dilation", FB_ATTR_WHOLES, "The distance between the filter's taps.", "1", .shown = TRUE      \
  }
#define FB_GROUPS_ATTR                                                                             \
  {                                                                                                \
    "groups", FB_ATTR_WHOLE, "Into how many separate sets the channels fall.", "1", .shown = TRUE  \
  }

typedef enum {
  FB_SPATIAL_WHOLE = 1 << 0,
  FB_SPATIAL_POSITIVE = 1 << 1, /* else 0 will do */
} FbSpatialFlags;

/* Checks that x is [N, C] and 1 to 3 more axes. */
gboolean fb_need_image (FbCall *call);
/* Reads @attr, or if that is not written @fallback, which may be NULL. */
gboolean fb_read_spatial (FbCall *call, const char *attr, const char *fallback,
                          FbSpatialFlags flags, FbFraction *values);
/* The same, for whole numbers. */
gboolean fb_read_spatial_wholes (FbCall *call, const char *attr, const char *fallback,
                                 gboolean positive, gint64 *values);
/* A convolution's stride, dilation and paddings. */
gboolean fb_read_conv_window (FbCall *call, FbStencil *window);
