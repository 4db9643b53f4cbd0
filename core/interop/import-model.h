/* Importing a PyTorch .pt2 or an ONNX model. */
#pragma once

#include "interop/model/reader.h"

/* Whether @path is a model's file by its name or its first bytes, also one that will be refused. */
gboolean fb_is_model_file (const char *path);
/* As fb_model_import_with. Errors name the model's file. */
FbImportedModel *fb_import_model (const FbModelImport *import, GError **error);
