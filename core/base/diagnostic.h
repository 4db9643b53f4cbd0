#pragma once

#include <json-glib/json-glib.h>

typedef enum { FB_SEVERITY_ERROR, FB_SEVERITY_WARNING, FB_SEVERITY_NOTE } FbSeverity;

/* It owns its pointers. All but @message may be NULL. */
typedef struct {
  FbSeverity severity;
  char *node;        /* its id; NULL for the graph as a whole */
  char *attr, *port; /* the attribute or input at fault */
  guint line;        /* in the file as it was read, or 0 */
  char *message;     /* without the node's id: "a is [512, 1024] and b is …" */
  char *fix;         /* the way out, in words: "Transpose b?" */
  JsonArray *fixes;  /* ways out that fb_graph_apply_edits can take, each {label, edits} */
} FbDiagnostic;

FbDiagnostic *fb_diagnostic_new (FbSeverity severity, const char *node, const char *format, ...)
  G_GNUC_PRINTF (3, 4);
FbDiagnostic *fb_diagnostic_new_valist (FbSeverity severity, const char *node, const char *format,
                                        va_list args) G_GNUC_PRINTF (3, 0);
void fb_diagnostic_free (FbDiagnostic *diagnostic);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbDiagnostic, fb_diagnostic_free)

/* An array that owns its diagnostics. */
GPtrArray *fb_diagnostics_new (void);
/* The first error among @diagnostics, which may be NULL, or NULL. */
const FbDiagnostic *fb_diagnostics_find_error (GPtrArray *diagnostics);

void fb_diagnostic_set_fix (FbDiagnostic *diagnostic, const char *format, ...) G_GNUC_PRINTF (2, 3);

/* Adds an edit to the fix whose button says @label, which is made if need be. Takes @edit, one of:
 *   {node, attr, value}         sets an attribute; a null value removes it
 *   {node, port, insert, attrs} puts a node of the op @insert before that input
 *   {node, port, source}        wires that input; a null source unwires it
 *   {node, op}                  changes the op
 *   {node, dim, value}          sets a dimension of the graph, or adds it
 * Those that follow make edits of the first two kinds, for the diagnostic's own node. */
void fb_diagnostic_offer (FbDiagnostic *diagnostic, const char *label, JsonObject *edit);
/* Takes @value; NULL removes the attribute. */
void fb_diagnostic_offer_attr (FbDiagnostic *diagnostic, const char *label, const char *attr,
                               JsonNode *value);
/* Takes @attrs, which may be NULL. */
void fb_diagnostic_offer_insert (FbDiagnostic *diagnostic, const char *label, const char *port,
                                 const char *op, JsonObject *attrs);
/* Renames the attribute @from, as one fix. Copies its @value. */
void fb_diagnostic_offer_rename (FbDiagnostic *diagnostic, const char *label, const char *from,
                                 const char *to, JsonNode *value);

const char *fb_severity_name (FbSeverity severity);
/* "mm: message Fix?" */
char *fb_diagnostic_format (const FbDiagnostic *diagnostic);
/* An entry of a report's "diagnostics", and back. Any object gives a diagnostic. */
JsonObject *fb_diagnostic_to_json (const FbDiagnostic *diagnostic);
FbDiagnostic *fb_diagnostic_from_json (JsonObject *object);
/* Adds such an entry to @report. */
void fb_report_add_diagnostic (JsonObject *report, FbSeverity severity, const char *node,
                               const char *format, ...) G_GNUC_PRINTF (4, 5);
