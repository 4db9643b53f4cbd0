/* The comparison behind --verify, of a result with that of an FB_CPU_WIDE run. */
#pragma once

#include "ir/program.h"

#include <json-glib/json-glib.h>

typedef struct {
  /* The largest difference, and ‖found − expected‖ / ‖expected‖. A NaN or an infinity that only one
   * side has makes both infinite. */
  double max_abs, rel_l2;
  double tolerance; /* for @rel_l2 */
  gboolean ok;
  gint64 worst; /* the row-major position of the largest difference */
  double l2;    /* ‖found − expected‖ */
} FbComparison;

/* What docs/format.md promises for @value: it depends on the narrowest dtype that is computed on
 * the way there, and grows with the depth of a large model. @tf32 says whether f32 products may
 * have used TF32: a GPU, and program->tf32. */
double fb_tolerance (const FbProgram *program, const FbValue *value, gboolean tf32);

/* Of host tensors of one shape, in any dtypes and layouts. @expected counts as rounded to the dtype
 * of @found where that cannot hold it: beyond its range, or among its subnormal numbers. */
FbComparison fb_compare (const FbTensor *found, const FbTensor *expected, double tolerance);
/* {max_abs, rel_l2, tolerance, ok}. */
JsonObject *fb_comparison_to_json (const FbComparison *comparison);
