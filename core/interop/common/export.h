/* Writes a graph for other tools. */
#pragma once

#include "graph/graph.h"

#include <gio/gio.h>

typedef enum {
  FB_EXPORT_FRONTEND_JSON,
  FB_EXPORT_FRONTEND_JSON_1,
  FB_EXPORT_PYTHON,
  FB_EXPORT_CPP,
  FB_EXPORT_TORCH,
  FB_EXPORT_ONNX,
  FB_EXPORT_SVG,
  FB_EXPORT_PNG,
  FB_EXPORT_FUSEBOARD,
  FB_N_EXPORT_FORMATS,
} FbExportFormat;

typedef struct {
  const char *name;   /* as `export --to` takes it */
  const char *title;  /* for a menu */
  const char *suffix; /* ".json" */
  gboolean computes;  /* whether it needs a graph without errors */
  gboolean grouped;   /* whether it follows cuDNN's groups, and so wants a report */
} FbExportInfo;

const FbExportInfo *fb_export_info (FbExportFormat format);
/* The error, FB_ERROR_USAGE, lists the names. */
gboolean fb_export_parse_format (const char *name, FbExportFormat *format, GError **error);

typedef struct {
  FbExportFormat format;
  FbGraph *graph; /* a picture may be of a definition; all else is of the whole document */
  /* Of a plan or a run of @graph on a GPU or a profile: it says which groups are cuDNN's. With NULL
   * they are those that our own rules propose, and a warning says so. */
  JsonObject *report;
  gboolean per_group; /* the JSON dialects: a file for each of cuDNN's groups */
  /* Python and C++: a reproducer of only the group with this "key", on @candidate, an entry of that
   * group's "candidates", or with NULL on the engine that the heuristics pick. */
  const char *group;
  JsonObject *candidate;
} FbExportRequest;

typedef struct _FbOnnxDraft FbOnnxDraft;

typedef struct {
  GPtrArray *files;       /* of GBytes: one, or one for each group */
  GPtrArray *warnings;    /* of FbDiagnostic */
  GArray *groups;         /* of guint: the number of each file's group, or empty */
  FbGraph *graph;         /* for a copy, whose paths depend on where it is written */
  gboolean offers_groups; /* cuDNN refuses the whole, and a file for each group would do better */
  FbOnnxDraft *onnx;      /* in place of files, if its weights need a file of their own */
} FbExport;

/* Writes no file. What the format cannot hold is FB_ERROR_REFUSED, and names the node. */
FbExport *fb_export_new (const FbExportRequest *request, GError **error);
void fb_export_free (FbExport *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbExport, fb_export_free)

/* Writes each file whole or not at all, and returns their paths: @path, or for groups @path with
 * "-group1" and so on before its extension. A large ONNX model adds @path.data. */
GStrv fb_export_write (const FbExport *self, const char *path, GError **error);
/* Writes the values of each input as @folder/FLAT_NAME.npy, which the exported programs can read.
 */
gboolean fb_export_inputs (FbGraph *graph, const char *folder, GError **error);

/* Asks a worker for the report that a request wants: on @device, a name that fb_client_new takes,
 * or with NULL on this machine's GPU and failing that on the H200's profile. Fails with
 * FB_ERROR_DEVICE where there is no cuDNN to ask. */
void fb_export_plan (FbGraph *graph, const char *device, GCancellable *cancellable,
                     GAsyncReadyCallback callback, gpointer data);
JsonObject *fb_export_plan_finish (GAsyncResult *result, GError **error);
