/* The order in which a plan's groups run. */
#pragma once

#include "plan/plan.h"

/* A backward pass makes a skip connection's gradient long before it adds it. This moves each
 * backward group whose results take more memory than it frees to just before their first reader.
 * Every group must have a program. */
void fb_plan_delay_gradients (FbPlan *plan);
