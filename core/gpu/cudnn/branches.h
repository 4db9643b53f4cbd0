#pragma once

#include "ir/program.h"

#define FB_MAX_OPERATIONS 250

/* In how many ways a run of @form, which has at most FB_MAX_OPERATIONS, can be part done. That
 * doubles with each parallel branch. Counting stops soon after @limit. */
guint fb_count_partial_runs (const FbProgram *form, guint limit);
