/* What the import asks of each format, and does with it. */
#pragma once

#include "interop/model/model.h"

#include <gio/gio.h>

typedef struct {
  const char *path;       /* of the model */
  const char *graph_path; /* to write; the weights go beside it */
  const FbDims *dims;     /* values for the model's dimensions, or NULL */
  GCancellable *cancellable;
  /* May be NULL. It is called on the importing thread, with a @fraction from 0 to 1. */
  void (*progress) (const char *text, double fraction, gpointer data);
  gpointer data;
} FbModelImport;

typedef struct {
  /* Reads the file but for its weights. Errors need not name it. */
  gpointer (*open) (const char *path, GError **error);
  /* May be called again, with a new model, once more is known of the dimensions. It fails only if
   * the file makes no sense, or the import is cancelled. */
  gboolean (*translate) (gpointer file, FbModel *model, const FbModelImport *import,
                         GError **error);
  void (*close) (gpointer file);
} FbModelReader;

/* The dimension called like @name, with the value that the user gave it, or else @value. */
const FbSymInt *fb_model_import_dimension (const FbModelImport *import, FbModel *model,
                                           const char *name, gint64 value, gboolean is_guess);

typedef struct {
  char *weights_path;     /* NULL if the model has no weights to write */
  GPtrArray *diagnostics; /* of FbDiagnostic; an error for each op that is only marked */
  JsonObject *dims;       /* or NULL */
  guint n_nodes, n_blocks;
  gint64 n_parameters;
} FbImportedModel;

void fb_imported_model_free (FbImportedModel *imported);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbImportedModel, fb_imported_model_free)

/* Writes the graph and its weights. If it fails or is cancelled, older files stay as they are. */
FbImportedModel *fb_model_import_with (const FbModelReader *reader, const FbModelImport *import,
                                       GError **error);
/* Where the weights of the graph at @graph_path go. */
char *fb_model_import_weights_path (const char *graph_path);
