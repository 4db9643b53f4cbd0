/* Where a cell of one value lies in another: views and broadcasting as maps of coordinates. */
#pragma once

#include "ir/program.h"
#include "plan/index/index.h"

/* An entry for each axis of some value. That of an axis of extent 1 is the constant 0. */
typedef struct {
  const FbIndex *at[FB_MAX_RANK];
} FbCoordinates;

/* The cell of @to that broadcasts to the cell @c of @from. Axes that only @to has are at 0. */
FbCoordinates fb_coordinates_align (const FbCoordinates *c, const FbType *from, const FbType *to);
/* The cell of a view's operand that its cell @c shows. */
FbCoordinates fb_coordinates_of_source (const FbPrim *view, const FbCoordinates *c);
/* The reverse, for a reshape or a transpose. */
FbCoordinates fb_coordinates_in_view (const FbPrim *view, const FbCoordinates *c);
/* The cells of a gather's indices and of its x for its cell @c, x's with the @index given. */
FbCoordinates fb_coordinates_of_indices (const FbPrim *gather, const FbCoordinates *c);
FbCoordinates fb_coordinates_of_gathered (const FbPrim *gather, const FbCoordinates *c,
                                          const FbIndex *index);

/* Sets the @n axes of @c in @axes, slowest first, to the digits of @position. */
void fb_coordinates_unravel (FbCoordinates *c, const FbType *type, const int *axes, int n,
                             const FbIndex *position);
/* In elements. */
const FbIndex *fb_coordinates_offset (const FbCoordinates *c, const FbType *type);
