#pragma once

#include "interop/onnx-writer/draft.h"
#include "interop/onnx/onnx.pb-c.h"

typedef struct {
  FbOnnxTensor *message;
  FbType type;       /* row-major */
  FbDtype own_dtype; /* that of the fill, which the dtype of @type holds */
  FbFill fill;
} FbOnnxWeight;

struct _FbOnnxDraft {
  char *title;
  GPtrArray *memory; /* all that the messages point to */
  GPtrArray *nodes, *initializers, *inputs, *outputs;
  GPtrArray *weights;    /* of FbOnnxWeight */
  GHashTable *names;     /* that have been given out */
  GHashTable *renames;   /* each output of a node, to its new name or to NULL */
  GHashTable *constants; /* a digest, to the initializer's name */
};

/* Takes @memory, and keeps it for as long as the draft lives. */
gpointer fb_onnx_draft_keep (FbOnnxDraft *self, gpointer memory);

/* A message with these fields, in the draft's memory. */
#define FB_ONNX_MESSAGE(self, Type, prefix, ...)                                                   \
  ((Type *)fb_onnx_draft_keep (                                                                    \
    self, g_memdup2 (&(Type){ PROTOBUF_C_MESSAGE_INIT (&prefix##__descriptor), __VA_ARGS__ },      \
                     sizeof (Type))))
