#pragma once

#include "ir/program.h"

/* The same computation, with its intermediates in the layouts and dtypes that cuDNN and the tensor
 * cores take. Inputs and results lie as they did. Each copy that this needs says why in @inserted.
 */
FbProgram *fb_normalise (const FbProgram *program);
