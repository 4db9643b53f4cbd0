/* Reads cudnn-frontend's JSON, alone in a file or among the lines of a log; cuDNN's API log; and
 * PyTorch's report of a convolution that failed. */
#pragma once

#include "graph/graph.h"

/* A graph that a file holds. */
typedef struct {
  JsonObject *json;
  guint line;    /* where it first starts */
  guint repeats; /* how often the file holds it */
  /* Enough to tell it from the others: "matmul, relu" and "bf16 [4, 8], bf16 [8, 2]". */
  char *ops, *inputs;
} FbFoundGraph;

/* Of FbFoundGraph, at least one, in the file's order. Any bytes are safe. Each graph that is cut
 * short or damaged adds an FbDiagnostic to @warnings, which may be NULL. */
GPtrArray *fb_import_scan (const char *bytes, gsize length, GPtrArray *warnings, GError **error);
/* The same for a file, a pipe, or "-" for stdin. Errors name it. */
GPtrArray *fb_import_scan_file (const char *path, GPtrArray *warnings, GError **error);

/* Fails only if the JSON makes no sense as a graph. A node that has no op here is kept, with an
 * unknown op and a note that says why. That, and whatever else had to be assumed, adds an
 * FbDiagnostic to @warnings, which may be NULL. The nodes have no positions. */
FbGraph *fb_import_graph (const FbFoundGraph *found, GPtrArray *warnings, GError **error);
