/* Lays weights side by side. Quantised ones stay narrow: their elements, scales and zero points are
 * each concatenated, and converted as before. */
#pragma once

#include "plan/rewriter.h"

/* Whether @a and @b are prepared, or come from prepared values by the same views and pointwise
 * steps, and differ in shape along @axis alone. */
gboolean fb_weights_can_join (const FbValue *a, const FbValue *b, int axis,
                              const gboolean *is_prepared);
/* The concatenation of @parts, which are values of r->from that can each join the first. @r must
 * have all that is prepared, and all that the first part reads. */
FbValue *fb_weights_join (FbRewriter *r, const GPtrArray *parts, int axis,
                          const gboolean *is_prepared);
