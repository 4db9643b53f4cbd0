/* Reads masks that are worked out from positions, as a causal mask is. */
#pragma once

#include "ir/program.h"

/* Whether @value is a constant, or a view or a conversion of one. If so, it sets @number. */
gboolean fb_value_is_number (const FbValue *value, double *number);

/* Whether @condition, broadcast to the matrices of @scores, has the truth @holds just within a band
 * about their diagonal. If so it narrows @band, which counts from the top left, to that, and adds
 * the primitives that state the condition to @parts. */
gboolean fb_narrow_to_band (const FbValue *condition, gboolean holds, const FbType *scores,
                            FbBand *band, GPtrArray *parts);
