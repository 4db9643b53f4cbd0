/* The host back end. It runs every primitive, and is what the other back ends are compared with. */
#pragma once

#include "plan/backend.h"

FbBackend *fb_cpu_backend_new (void);

typedef enum {
  FB_CPU_AS_TYPED,
  /* The reference of --verify: the same inputs, and every computed float in f64, results too. What
   * must be rounded, FP8 and the result of a node with a written dtype, still is. */
  FB_CPU_WIDE,
} FbCpuPrecision;

/* A host FbTensor for each of the program's results, in an array that owns them. */
GPtrArray *fb_cpu_run (const FbProgram *program, FbCpuPrecision precision,
                       GCancellable *cancellable, GError **error);
