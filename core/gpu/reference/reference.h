/* Runs a group one primitive at a time, on plain kernels that compile once for all shapes. They
 * give the first numbers after an edit, run what nothing else can, and are what candidates are held
 * against. */
#pragma once

#include "gpu/reference/plain.h"
#include "gpu/runtime/candidate.h"

#define FB_REFERENCE_ID "reference"

/* An FbProvider of one candidate, for any program. */
void fb_propose_reference (FbGpu *gpu, const FbProgram *program, GPtrArray *candidates);

/* The bytes that fb_reference_evaluate takes. Neither takes composites. */
gint64 fb_reference_size (const FbProgram *program);
/* Queues the work, and gives a tensor for each value. Those of results are unrounded, have bounds,
 * and lie in *@memory. */
FbPlainTensor *fb_reference_evaluate (FbGpu *gpu, const FbProgram *program,
                                      const CUdeviceptr *inputs, GBytes **memory, GError **error);

/* reference-prims.c: one primitive. @tensors has an entry for each value of its program. */
typedef struct {
  FbGpu *gpu;
  const FbProgram *program;
  CUstream stream;
  const FbPlainTensor *tensors;
  CUdeviceptr scratch; /* of the size that fb_reference_scratch gives */
} FbReferenceRun;

FbPlainFile fb_reference_file (const FbGpu *gpu, const FbPrim *prim);
gboolean fb_reference_launch (const FbReferenceRun *run, const FbPrim *prim, GError **error);
/* The relative error that a transcendental function of @program may have. */
float fb_reference_function_error (const FbProgram *program, FbDtype compute);
/* reference-attention.c */
gboolean fb_reference_attend (const FbReferenceRun *run, const FbPrim *prim, GError **error);
gboolean fb_reference_attend_backward (const FbReferenceRun *run, const FbPrim *prim,
                                       GError **error);

/* reference-order.c */
gint64 fb_reference_scratch (const FbPrim *prim);
gboolean fb_reference_scatter (const FbReferenceRun *run, const FbPrim *prim, GError **error);
gboolean fb_reference_sort (const FbReferenceRun *run, const FbPrim *prim, GError **error);
gboolean fb_reference_scan (const FbReferenceRun *run, const FbPrim *prim, GError **error);
gboolean fb_reference_bitcast (const FbReferenceRun *run, const FbPrim *prim, GError **error);
