/* A part of a group's program as a program of its own, for candidates that launch in steps. */
#pragma once

#include "gpu/runtime/candidate.h"
#include "ir/builder.h"

typedef struct {
  const FbProgram *whole;
  FbBuilder *b;
  FbValue **copies;      /* what stands for each of the whole's values */
  GPtrArray *inputs;     /* the whole's value behind each input */
  FbProgram *program;    /* once it is finished */
  GPtrArray *candidates; /* for the caller to fill, the likeliest first */
  FbCandidate *chosen;   /* the first of them that could be built */
} FbPart;

FbPart *fb_part_new (const FbProgram *whole);
void fb_part_free (FbPart *part);

/* Makes @value an input of @type, though the whole may compute it. */
void fb_part_take (FbPart *part, const FbValue *value, const FbType *type);
/* Repeats @value and what leads to it. */
FbValue *fb_part_repeat (FbPart *part, const FbValue *value);
/* After the results have been added to the builder. */
void fb_part_finish (FbPart *part);

gboolean fb_part_build (FbPart *part, FbGpu *gpu, GError **error);
void fb_part_unbuild (FbPart *part);
/* @addresses has one for each of the whole's values that are the part's inputs, by id. */
gboolean fb_part_launch (const FbPart *part, const CUdeviceptr *addresses,
                         const CUdeviceptr *results, CUdeviceptr workspace, CUstream stream,
                         GError **error);

/* A new array, by value id, with the addresses of the inputs and results of @program. */
CUdeviceptr *fb_launch_addresses (const FbProgram *program, const FbLaunch *launch);
