#pragma once

#include "plan/plan.h"

/* Runs a plan on the CPU as a GPU would: group by group, each from its own program, in cuDNN's form
 * where it has one. Gives a tensor for each result. */
GPtrArray *fb_plan_replay (const FbPlan *plan, GError **error);
