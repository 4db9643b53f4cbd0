/* Says why cuDNN refuses a group, and finds changes after which it does not. */
#pragma once

#include "gpu/tune/tuner.h"

/* The group's @why, after what is usual for groups of its kind. */
char *fb_explain_group (const FbGroup *group);
/* Tries other layouts, dtypes and alignments for the inputs of a refused group, and adds to @json
 * the "fixes" that cuDNN accepted. */
void fb_explain_fixes (FbTuner *tuner, const FbGroup *group, gboolean as_written, JsonObject *json);

/* Whether cuDNN takes a graph as one operation graph: the request's as it is written, and a plan's.
 */
typedef struct {
  FbGroup *groups[2];
  FbTuning *tunings[2]; /* NULL where there is no form to ask about */
  GArray *choices;      /* to settle in order to learn whether the results are right */
} FbWhole;

FbWhole *fb_whole_new (FbTuner *tuner, const FbPlan *plan);
void fb_whole_free (FbWhole *whole);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbWhole, fb_whole_free)
/* Sets "as_written" and "whole_graph". */
void fb_whole_report (const FbWhole *whole, FbTuner *tuner, JsonObject *report);
