#pragma once

#include "plan/runner.h"

/* It works in the card's primary context, which is also PyTorch's, and leaves each thread with the
 * context that it had. */
FbRunner *fb_gpu_runner_new (int ordinal, GError **error);
