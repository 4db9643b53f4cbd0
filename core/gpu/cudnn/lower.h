/* Makes cuDNN's operation graph of a program in the form of fb_cudnn_form. */
#pragma once

#include "gpu/cudnn/descriptor.h"
#include "ir/program.h"

typedef struct {
  FbScope scope;
  FbDescriptor graph;
  /* The tensors that a variant pack names: the inputs, the results, the scratch, and then the
   * scalars. */
  GArray *uids; /* of gint64 */
  GArray
    *scratch; /* of gint64: where each starts in the workspace, and then where cuDNN's own does */
  GArray *scalars; /* of FbScalarValue */
  /* Scalars are passed by value, except beside FP8: that engine accepts them so, and then reads the
   * host's address on the GPU. */
  gboolean has_device_scalars;
} FbOpGraph;

typedef union {
  float real;
  gint32 whole;
} FbScalarValue;

/* @handle may be NULL. The result is a GRcBox. */
FbOpGraph *fb_op_graph_new (const FbProgram *form, cudnnHandle_t handle, GError **error);
void fb_op_graph_unref (FbOpGraph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbOpGraph, fb_op_graph_unref)
