#pragma once

#include "cpu/cpu.h"
#include "ir/value-cache.h"

typedef struct {
  const FbProgram *program;
  FbCpuPrecision precision;
  GCancellable *cancellable;
  /* The rest may be NULL. */
  GHashTable *inputs; /* FbTensor by fb_fill_digest, consulted and added to */
  double *times;      /* gets the µs of each primitive by its id, if none is a composite */
  void (*progress) (const char *text, int done, int total, gpointer data);
  gpointer data;
  /* Only the primitives run that lead from its values to the results, and it gets theirs. The
   * others keep the times that they took. It serves one precision. */
  FbValueCache *cache;
  guint *n_reused; /* gets how many did not run, sources and views aside */
  /* By a value's id, the tensor of each input, and of any other value the one to compute it in.
   * The program then has no composite. */
  FbTensor *const *placed;
  gboolean is_serial; /* it starts no thread */
} FbCpuRun;

/* As fb_cpu_run. */
GPtrArray *fb_cpu_execute (const FbCpuRun *run, GError **error);
