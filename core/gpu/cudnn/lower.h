/* Makes cuDNN's operation graph of a program in the form of fb_cudnn_form. */
#pragma once

#include "gpu/cudnn/descriptor.h"
#include "ir/program.h"

typedef struct {
  FbScope scope;
  FbDescriptor graph;
  FbProgram *form;
  /* The tensors that a variant pack names: the inputs, the results, the scratch, and then the
   * scalars. */
  GArray *uids; /* of gint64 */
  GArray
    *scratch; /* of gint64: where each starts in the workspace, and then where cuDNN's own does */
  GArray *scalars; /* of FbScalarValue */
} FbOpGraph;

typedef struct {
  union {
    float real;
    gint32 whole;
  };
  gboolean is_on_device;
} FbScalarValue;

/* @handle may be NULL. The result is a GRcBox. */
FbOpGraph *fb_op_graph_new (const FbProgram *form, cudnnHandle_t handle, GError **error);
/* For a @uid that is no scalar's. */
const FbValue *fb_op_graph_value (const FbOpGraph *graph, gint64 uid);
void fb_op_graph_unref (FbOpGraph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbOpGraph, fb_op_graph_unref)
