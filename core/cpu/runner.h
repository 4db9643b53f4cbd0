#pragma once

#include "plan/runner.h"

/* It needs no tuning, and no scratch memory. */
FbRunner *fb_cpu_runner_new (void);
