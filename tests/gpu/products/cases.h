#pragma once

#include "plan/plan.h"

/* A graph that is one group. */
typedef struct {
  const char *name;
  const char *offered; /* how the id of some candidate starts, on sm_90 */
  const char *nodes;
} FbProductCase;

/* Ends with a NULL name. */
extern const FbProductCase fb_product_cases[];

/* The widest plan of @nodes, whose one group that runs anything is put in @group. */
FbPlan *fb_product_plan (const char *nodes, const FbGroup **group);
