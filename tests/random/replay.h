#pragma once

#include "plan/plan.h"

/* Runs a group's program, whose inputs have fills. NULL stands for the CPU back end. */
typedef GPtrArray *(*FbGroupRunner) (const FbProgram *program, GError **error);

/* Runs a plan on the CPU as a GPU would: group by group, each from its own program, in cuDNN's form
 * where it has one. Gives a tensor for each result. */
GPtrArray *fb_plan_replay (const FbPlan *plan, FbGroupRunner run, GError **error);
