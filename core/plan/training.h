/* What a report says of a training step. These take the report with its "groups", and @groups, the
 * FbGroups of @program that those describe, in the same order. */
#pragma once

#include "plan/plan.h"

#include <json-glib/json-glib.h>

/* If there is a backward pass, adds each group's "pass", and "passes". */
void fb_report_add_passes (JsonObject *report, const FbProgram *program, GPtrArray *groups);
/* For a GPU: marks the groups whose bits may differ from run to run, and lists the results behind
 * them as "nondeterministic". */
void fb_report_add_nondeterminism (JsonObject *report, const FbProgram *program, GPtrArray *groups);
