/* Cell-by-cell errors between row-major host tensors, whose shapes may differ by axes of extent 1.
 * worker/client/handle.h defines the measures. */
#pragma once

#include "worker/client/handle.h"

gboolean fb_difference_find (const FbTensor *found, const FbTensor *expected,
                             FbDifference *difference, GError **error);
FbTensor *fb_difference_map (const FbTensor *found, const FbTensor *expected, FbMeasure measure,
                             GError **error);
