/* Writes a program whose nodes have paths as a function for each block, and a loop for each repeat.
 */
#pragma once

#include "interop/torch/torch.h"

/* A stretch of primitives that lie in one pass, as the call of a function. */
typedef struct _FbTorchCall FbTorchCall;
struct _FbTorchCall {
  const FbTorchCall *caller; /* NULL in run() */
  const FbNode *instance;
  gboolean repeats;
  gint64 pass;
  char *prefix;     /* of its paths */
  guint first, end; /* among the program's primitives */
  const char *function;
  gboolean has_weights;
  GPtrArray *arguments, *results; /* of FbValue */
  GPtrArray *names;               /* of strings: what to call each result */
};

/* Appends the functions of the blocks, and then run(). Adds to @inputs the values that run() takes,
 * those of the top level first. */
void fb_torch_write_blocks (const FbExporter *exporter, GString *out, GPtrArray *inputs);

/* How far out each port is read, for the next function. */
GHashTable *fb_torch_find_reaches (const FbProgram *program);
/* Fills in the arguments and results of @call, and whether it has weights. */
void fb_torch_find_edge (FbTorchCall *call, const FbProgram *program, GHashTable *reaches);

/* Appends to the body of @torch the first of @count calls, or a loop for as many as it can. Returns
 * how many it wrote. */
guint fb_torch_write_calls (FbTorch *torch, FbTorchCall *const *calls, guint count);
