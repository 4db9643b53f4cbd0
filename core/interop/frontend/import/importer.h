/* The graph that an import builds: its nodes' wires, and the inputs and outputs at its ends. */
#pragma once

#include "graph/graph.h"
#include "interop/frontend/import/foreign.h"

/* An output of one of our nodes. */
typedef struct {
  FbNode *node;
  const char *port; /* NULL for the first */
} FbImported;

typedef struct {
  FbForeign *foreign;
  FbGraph *graph;
  GHashTable *sources; /* from FbForeignTensor to FbImported */
  GHashTable *kept;    /* the ids that inputs and outputs will want */
  GPtrArray *warnings;
} FbImporter;

void fb_importer_warn (FbImporter *self, const FbNode *node, const char *format, ...)
  G_GNUC_PRINTF (3, 4);
JsonObject *fb_frontend_extra (JsonObject *json);
/* The frontend calls an unnamed node "3" or "relu.0", and an unnamed tensor "3::OUT_0". */
gboolean fb_frontend_name_is_chosen (const char *name);
/* A name that is no valid id stays whole as the label. */
FbNode *fb_importer_add (FbImporter *self, const char *op, const char *name, JsonObject *attrs);
void fb_importer_wire (FbImporter *self, FbImported from, FbNode *to, const char *port);
const FbType *fb_imported_type (FbImported source);
JsonNode *fb_foreign_dtype_json (const FbForeignTensor *tensor);
void fb_importer_remember (FbImporter *self, const FbForeignTensor *tensor, FbImported source);
FbImported fb_importer_source_of (FbImporter *self, const FbForeignTensor *tensor);
FbImported fb_importer_add_step (FbImporter *self, FbImported source, const char *op,
                                 const char *attr, JsonNode *value);
void fb_importer_add_output (FbImporter *self, const FbForeignTensor *tensor);
