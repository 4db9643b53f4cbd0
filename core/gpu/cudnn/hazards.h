#pragma once

#include "ir/program.h"

/* Why cuDNN must not even be asked about @form, or NULL. It has no engine for any of these, but may
 * crash or never return while finding that out. */
const char *fb_cudnn_hazard (const FbProgram *form);
