/* What is alive when the most memory is in use. */
#pragma once

#include "plan/plan.h"

#include <json-glib/json-glib.h>

typedef struct {
  gint64 bytes;     /* of @values and @workspace */
  const char *node; /* the last of those that run then, or NULL if nothing runs */
  gint64 workspace;
  GPtrArray *values;   /* of FbValue: the sources, and the others that have memory then */
  GPtrArray *prepared; /* those of @values that are computed once, from weights */
} FbPeak;

/* For a run of one primitive at a time, which frees each value after its last reader. */
FbPeak fb_program_find_peak (const FbProgram *program);
/* For a run of its groups. @workspaces has the bytes that each needs, or is NULL. */
FbPeak fb_plan_find_peak (const FbPlan *plan, const gint64 *workspaces);
void fb_peak_clear (FbPeak *peak);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (FbPeak, fb_peak_clear)

/* The report's "peak". */
JsonObject *fb_peak_to_json (const FbPeak *peak);
