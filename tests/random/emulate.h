/* Runs generated kernels on the host, through their own launch code. */
#pragma once

#include "gpu/runtime/candidate.h"

/* An FbGroupRunner. It runs every generated kernel for @program, fails unless they agree, and
 * returns the results of the first. What has none runs on the CPU back end. */
GPtrArray *fb_emulate (const FbProgram *program, GError **error);
