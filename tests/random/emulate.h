/* Runs generated kernels on the host, through their own launch code. */
#pragma once

#include "gpu/runtime/candidate.h"

/* An FbGroupRunner. It runs every generated kernel for @program, fails unless they agree, and
 * returns the results of the first. What has none runs on the CPU back end. */
GPtrArray *fb_emulate (const FbProgram *program, GError **error);

/* A library of @source, which starts with emulator.hh. A misaligned access in it traps. */
void *fb_emulate_compile (const char *source);
/* Runs a function that START has made in such a library. */
void fb_emulate_plain (void *kernel, const void *args, unsigned blocks, unsigned threads);
