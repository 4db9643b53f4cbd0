/* A graph and how to run it: what a client sends to its worker. */
#pragma once

#include "plan/backend.h"

/* Where the f64 reference is computed. AUTO takes the CPU unless the graph is too large for it. */
typedef enum { FB_REFERENCE_AUTO, FB_REFERENCE_CPU, FB_REFERENCE_DEVICE } FbReferencePlace;

typedef struct {
  const char *graph;  /* the text of a graph file, with its pins */
  const char *folder; /* absolute: what its relative paths start from */
  FbEngines engines;
  FbEffort effort;   /* on a device profile, always taken as FB_EFFORT_PLAN */
  gboolean live;     /* send provisional reports on the way */
  gboolean verify;   /* add each output's "error" against an f64 run */
  gboolean insights; /* add the report's "fp8" and "moe" */
  gboolean strict;   /* fail if the graph has errors, rather than run its sound branches */
  FbReferencePlace reference;
  const char *grad; /* NULL, or an output whose gradient by each float input becomes a result */
} FbJob;

/* "cudnn", "fastest", "cudnn-only" and "as-written". */
const char *fb_engines_name (FbEngines engines);
gboolean fb_engines_parse (const char *name, FbEngines *engines);

/* All but the graph's text, which travels as it is, and back. @job then points into @object. */
JsonObject *fb_job_to_json (const FbJob *job);
void fb_job_from_json (FbJob *job, JsonObject *object);
