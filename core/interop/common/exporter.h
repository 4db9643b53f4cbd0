/* What the writers of each format share. */
#pragma once

#include "interop/common/export.h"
#include "plan/plan.h"

typedef struct {
  const FbExportRequest *request;
  FbProgram *program; /* NULL for the formats that show the graph as it is drawn */
  FbPlan *plan;       /* NULL unless the format is grouped */
  FbGroup *only;      /* the group of a reproducer, or NULL */
  FbExport *result;
  FbGraph *document; /* with its blocks. Beside a program, the request has the flat graph */
} FbExporter;

void fb_exporter_warn (FbExporter *self, const char *node, const char *format, ...)
  G_GNUC_PRINTF (3, 4);
/* Takes @text. */
void fb_exporter_add_file (FbExporter *self, GString *text);

/* Of FbGroup: those that run something, or only the reproducer's. Free the array alone. */
GPtrArray *fb_exporter_list_groups (const FbExporter *self);
/* Why cuDNN does not run @group. */
const char *fb_exporter_why (const FbExporter *self, const FbGroup *group);
/* "Group 2 (mm, gelu)", counted as reports list them. */
char *fb_exporter_describe (const FbExporter *self, const FbGroup *group);
guint fb_exporter_number (const FbExporter *self, const FbGroup *group);

/* A sentence or two on where the groups come from, and what is known of a reproducer's engine. */
char *fb_exporter_provenance (const FbExporter *self);

/* Of FbValue: the memory that @groups, or unless this is a reproducer the results, read and that
 * none of @groups writes. Free the array alone. */
GPtrArray *fb_exporter_list_sources (const FbExporter *self, GPtrArray *groups);
/* Of FbResult: the graph's, or what the reproducer's group writes. Free the array. */
GPtrArray *fb_exporter_list_results (const FbExporter *self);
/* An input's own fill, or valid stand-in values for anything else. Clear @fill afterwards. */
void fb_exporter_fill (const FbValue *value, FbFill *fill);
/* The node's flat name, and after it the port unless that is the node's first. */
char *fb_exporter_value_name (const FbExporter *self, const FbValue *value);

gboolean fb_write_frontend_json (FbExporter *self, GError **error);
gboolean fb_write_python (FbExporter *self, GError **error);
gboolean fb_write_cpp (FbExporter *self, GError **error);
gboolean fb_write_torch (FbExporter *self, GError **error);
gboolean fb_write_onnx (FbExporter *self, GError **error);
gboolean fb_write_picture (FbExporter *self, GError **error);
