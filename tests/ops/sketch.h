#pragma once

#include "support/support.h"

/* A graph whose node "n" has the @op, the members @attrs and the @inputs, which are like
 *   "a: bf16 [2, 3] col_major; b: 0.5"
 * An operand without a shape is a constant. M is a dimension of 6. */
FbGraph *fb_sketch (const char *op, const char *inputs, const char *attrs);
