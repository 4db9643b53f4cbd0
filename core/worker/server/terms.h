/* A sum is only as exact as its terms are. Where they cancel, as in the gradient of a key's bias,
 * its error says nothing beside its own size. */
#pragma once

#include "ir/program.h"

/* Whether @value is a sum or a mean of floats, or several of those added, but for casts and
 * reshapes. */
gboolean fb_value_is_sum (const FbValue *value);
/* A program with a result of one cell for each of @sums, which are such values of @program: the L2
 * norm of its terms. That is the sum's own norm if their signs are independent. */
FbProgram *fb_measure_terms (const FbProgram *program, const GPtrArray *sums);
