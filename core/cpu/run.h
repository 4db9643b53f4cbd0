#pragma once

#include "cpu/cpu.h"

typedef struct {
  const FbProgram *program;
  FbCpuPrecision precision;
  GCancellable *cancellable;
  /* The rest may be NULL. */
  GHashTable *inputs; /* FbTensor by fb_fill_digest, consulted and added to */
  double *times;      /* gets the µs of each primitive, by its id */
  void (*progress) (const char *text, int done, int total, gpointer data);
  gpointer data;
} FbCpuRun;

/* As fb_cpu_run. */
GPtrArray *fb_cpu_execute (const FbCpuRun *run, GError **error);
