/* A convolution, or a transposed one, as a product whose a has a row for each output pixel. */
#pragma once

#include "gpu/products/preamble.h"

/* For fb_problem_init. A convolution starts as windows, and a transposed one as taps. */
gboolean fb_convolution_describe (FbProblem *problem);

/* Turns windows into a form that the copy engine can load: matrices if the filter has one tap, and
 * else taps. FALSE, with no change, if they must stay windows. Call it before requiring operands.
 */
gboolean fb_convolution_take_boxes (FbProblem *problem);

/* What boxes.cu reads about taps. */
void fb_convolution_emit_taps (GString *source, const FbProblem *problem);
