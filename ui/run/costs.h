/* Where a run's time goes, as a tree. All passes of a repeat share one branch. */
#pragma once

#include "run/runner.h"

#define FB_TYPE_COST (fb_cost_get_type ())
G_DECLARE_FINAL_TYPE (FbCost, fb_cost, FB, COST, GObject)

struct _FbCost {
  GObject parent_instance;

  char *key;  /* the same in each run: a path without the numbers of passes, or an op's name */
  char *name; /* "layers × 32" */
  char *path; /* the instance or node that it stands for, in the pass of its slowest group */
  int group;  /* the index of that group, or -1 if only the baseline has this branch */
  double slowest_us;
  double time_us, floor_us, share;
  double backward_us;   /* the part of its time that is in a backward pass */
  guint64 work;         /* a digest of its groups' operations and engines */
  double edited_us;     /* how much of its change lies in groups whose work is not the baseline's */
  double baseline_us;   /* 0 if the baseline lacks it */
  double difference;    /* the largest relative L2 against the baseline of a node in it, or NaN */
  GListStore *children; /* of FbCost, the slowest first */
  GHashTable *by_key;   /* the root's alone: all that is under it */
};

typedef enum { FB_COSTS_BY_BLOCK, FB_COSTS_BY_OP, FB_N_COST_KINDS } FbCostKind;

/* The root, for the runner's report. Views and prepared groups do not count. */
FbCost *fb_costs_new (FbRunner *runner, FbCostKind kind);
/* Fills in the times of @baseline, and adds the branches that only it has. */
void fb_costs_compare (FbCost *root, FbCost *baseline);
/* Whether most of a compared branch's change lies in groups that do the same work as before. */
gboolean fb_cost_changed_by_chance (const FbCost *cost);
/* For a tree by block. @nodes is that member of fb_survey_differences' answer, or NULL. */
void fb_costs_set_differences (FbCost *root, FbGraph *graph, JsonObject *nodes);
