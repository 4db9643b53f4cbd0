/* Small graphs for each way of fusing and each kind of schedule. */
#pragma once

typedef struct {
  const char *name, *nodes;
  int kernels; /* that are timed, in the widest grouping */
} FbFusionCase;

/* Ends with one that has no name. */
extern const FbFusionCase fb_fusion_cases[];
