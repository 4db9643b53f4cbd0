#pragma once

#include "plan/plan.h"

/* Says why @group ends where it does, and lists what was changed for it among the rewrites. */
void fb_plan_add_notes (FbPlan *plan, FbGroup *group);
