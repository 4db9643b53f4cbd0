/* Figures and words from a report. */
#pragma once

#include "run/runner.h"

/* What is kept of a report, to compare later ones with. */
typedef struct {
  double whole;
  GHashTable *groups; /* from a group's identity to its time */
  GStringChunk *identities;
  double *values;
} FbTimes;

FbTimes *fb_times_new (JsonObject *report, GPtrArray *groups);
FbTimes *fb_times_ref (FbTimes *times);
void fb_times_unref (FbTimes *times);

/* Of FbRunGroup. Either argument may be NULL. */
GPtrArray *fb_run_groups_new (JsonObject *report, const FbTimes *before);
/* The index of the group that does the work of @group, which is from another report; or -1. */
int fb_run_groups_find (GPtrArray *groups, const FbRunGroup *group);

/* "cuDNN" for "cudnn". */
const char *fb_run_by_title (const char *by);
/* Its nodes, with the block that they share named once: "layers/3/mlp/{up, act}". */
char *fb_run_group_name (const FbRunGroup *group);
gboolean fb_run_group_is_backward (const FbRunGroup *group);
/* Its floor as a share of its time, or NaN. */
double fb_run_group_efficiency (const FbRunGroup *group);
/* The median time of the whole graph, or NaN. */
double fb_report_time (JsonObject *report);
/* The floor of the whole graph, or NaN. */
double fb_report_floor (JsonObject *report);
/* The bytes that a run took, or for a plan those alive at its peak, or 0. */
double fb_report_memory (JsonObject *report);
/* "196 µs · 1 kernel · verified · cuDNN takes this graph whole". */
char *fb_report_summarise (JsonObject *report, double before_us);
/* FALSE if either time is missing or they are as good as equal. */
gboolean fb_is_change (double time, double before);
/* "+12%", or NULL if it is no change. */
char *fb_format_change (double time, double before);
/* "89%", "0.31%". */
char *fb_format_share (double share);
/* "mm: message", or NULL if it has no error. */
char *fb_report_first_error (JsonObject *report);
