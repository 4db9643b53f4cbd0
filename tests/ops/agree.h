/* Comparisons of every single element, which one wrong cell fails. */
#pragma once

#include "plan/backend.h"

/* NULL if each element is within @tolerance times the sum of its own size and the root mean square
 * of all, and NaN and the infinities match. Else a description of the first misses. */
char *fb_test_disagreement (const FbTensor *found, const FbTensor *expected, double tolerance);
/* The same with a bound for each element, by row-major position. */
char *fb_test_excess (const FbTensor *found, const FbTensor *expected, const double *bounds);
/* The root mean square of the finite elements. */
double fb_test_magnitude (const FbTensor *tensor);

/* The results as host tensors. *@report, unless @report is NULL, gets the final report. */
GPtrArray *fb_test_run_on (FbBackend *backend, const FbProgram *program, FbEngines engines,
                           FbEffort effort, JsonObject **report, GError **error);
/* Whether FUSEBOARD_TEST_SHARD, "I/N" with I from 0, gives this process the job numbered @job. */
gboolean fb_test_in_shard (guint job);
