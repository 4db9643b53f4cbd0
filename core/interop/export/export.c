#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "graph/block.h"
#include "graph/expand.h"
#include "graph/file.h"
#include "graph/flatten.h"
#include "interop/common/exporter.h"
#include "interop/frontend/export/frontend.h"
#include "interop/onnx-writer/draft.h"
#include "plan/composites.h"
#include "tensor/file.h"

static gboolean
write_fuseboard (FbExporter *self, GError **error)
{
  g_autofree char *text = fb_graph_serialize (self->request->graph);
  fb_exporter_add_file (self, g_string_new (text));
  self->result->graph = g_object_ref (fb_graph_get_root (self->request->graph));
  return TRUE;
}

static const struct {
  FbExportInfo info;
  gboolean (*write) (FbExporter *self, GError **error);
} formats[FB_N_EXPORT_FORMATS] = {
  { { "frontend-json", "cudnn-frontend JSON", ".json", TRUE, TRUE }, fb_write_frontend_json },
  { { "frontend-json-1", "cudnn-frontend JSON up to 1.26", ".json", TRUE, TRUE },
    fb_write_frontend_json },
  { { "python", "cudnn-frontend Python Script", ".py", TRUE, TRUE }, fb_write_python },
  { { "cpp", "cudnn-frontend C++ Program", ".cpp", TRUE, TRUE }, fb_write_cpp },
  { { "torch", "PyTorch Function", ".py", TRUE }, fb_write_torch },
  { { "onnx", "ONNX Model", ".onnx", TRUE }, fb_write_onnx },
  { { "svg", "SVG Picture", ".svg" }, fb_write_picture },
  { { "png", "PNG Picture", ".png" }, fb_write_picture },
  { { "fuseboard", "Copy of the Graph", ".fuse.json" }, write_fuseboard },
};

const FbExportInfo *
fb_export_info (FbExportFormat format)
{
  return &formats[format].info;
}

gboolean
fb_export_parse_format (const char *name, FbExportFormat *format, GError **error)
{
  const char *names[FB_N_EXPORT_FORMATS];
  for (FbExportFormat each = 0; each < FB_N_EXPORT_FORMATS; each++) {
    names[each] = formats[each].info.name;
    if (name && g_ascii_strcasecmp (name, names[each]) == 0) {
      *format = each;
      return TRUE;
    }
  }

  g_autofree char *list = fb_format_list (names, FB_N_EXPORT_FORMATS, "or");
  g_autofree char *shown = name ? fb_format_excerpt (name) : NULL;
  if (!name)
    return fb_fail (error, FB_ERROR_USAGE, "--to must name a format: %s", list);
  return fb_fail (error, FB_ERROR_USAGE, "there is no format \"%s\"; choose %s", shown, list);
}

static gboolean
is_by_cudnn (JsonObject *entry)
{
  return g_str_equal (fb_json_get_string (entry, "by", ""), "cudnn");
}

/* A group that cuDNN takes may be run by something faster, or by something correct. */
static gboolean
was_offered (JsonObject *reported)
{
  FB_JSON_EACH_OBJECT (candidate, fb_json_get_array (reported, "candidates")) {
    if (is_by_cudnn (candidate) && g_str_equal (fb_json_get_string (candidate, "state", ""), "ok"))
      return TRUE;
  }
  return is_by_cudnn (reported);
}

static gboolean
accept_reported (const FbGroup *group, gpointer data, GError **error)
{
  const FbExportRequest *request = data;
  if (g_strcmp0 (group->key, request->group) == 0)
    return TRUE;
  FB_JSON_EACH_OBJECT (reported, fb_json_get_array (request->report, "groups")) {
    if (g_str_equal (fb_json_get_string (reported, "key", ""), group->key)
        && was_offered (reported))
      return TRUE;
  }
  return fb_fail (error, FB_ERROR_REFUSED, "cuDNN has no engine for it");
}

static gboolean
find_only_group (FbExporter *self, GError **error)
{
  const FbExportRequest *request = self->request;
  if (!self->plan || (request->format != FB_EXPORT_PYTHON && request->format != FB_EXPORT_CPP))
    return fb_fail (error, FB_ERROR_USAGE, "a reproducer of one group is either python or cpp");
  if (request->candidate && fb_json_get_int (request->candidate, "engine", -1) < 0)
    return fb_fail (error, FB_ERROR_REFUSED, "that candidate is not one of cuDNN's engines");

  FB_EACH (FbGroup, group, self->plan->groups)
    if (!self->only && g_strcmp0 (group->key, request->group) == 0)
      self->only = group;
  if (!self->only)
    return fb_fail (error, FB_ERROR_REFUSED, "the graph no longer has that group; run it again");

  /* A report may hold a group that was never proposed to cuDNN. */
  if (!self->only->cudnn)
    self->only->cudnn = fb_cudnn_form (self->only->program, FALSE, error);
  return self->only->cudnn
         && (fb_group_keep_to_frontend (self->only)
             || fb_fail (error, FB_ERROR_REFUSED, "%s", self->only->why));
}

/* The nodes that the report's plan grouped otherwise than for cuDNN. The widest groups are for
 * Fuseboard's own kernels, so only a reproducer of one keeps them. */
static GHashTable *
read_groupings (const FbExportRequest *request)
{
  GHashTable *groupings = g_hash_table_new (g_str_hash, g_str_equal);

  FB_JSON_EACH_OBJECT (group, fb_json_get_array (request->report, "groups")) {
    const char *name = fb_json_get_string (group, "grouping", "");
    FbGrouping grouping =
      g_str_equal (name, fb_grouping_name (FB_GROUPING_PLAIN)) ? FB_GROUPING_PLAIN
      : request->group && g_str_equal (name, fb_grouping_name (FB_GROUPING_WIDEST))
        ? FB_GROUPING_WIDEST
        : FB_GROUPING_CUDNN;

    if (grouping != FB_GROUPING_CUDNN)
      FB_JSON_EACH (node, fb_json_get_array (group, "nodes"))
        g_hash_table_insert (groupings, (gpointer)fb_json_as_string (node, ""),
                             GINT_TO_POINTER (grouping));
  }
  return groupings;
}

static FbPlan *
plan_as_reported (FbExporter *self)
{
  const FbExportRequest *request = self->request;
  if (fb_json_get_object (request->report, "whole_graph")) {
    g_autoptr (GHashTable) exceptions = read_groupings (request);

    return fb_plan_new_mixed (self->program, &(FbGroupings){ FB_GROUPING_CUDNN, exceptions },
                              accept_reported, (gpointer)request);
  }

  fb_exporter_warn (self, NULL,
                    "cuDNN could not be asked, so the groups are Fuseboard's proposals, and cuDNN "
                    "may refuse some. `fuseboard doctor` says what is missing");
  return fb_plan_new (self->program, NULL, NULL);
}

static FbProgram *
expand (FbGraph *graph, GError **error)
{
  g_autoptr (FbProgram) program =
    fb_graph_check (fb_graph_get_root (graph), error) ? fb_graph_expand (graph, error) : NULL;
  if (program && program->results->len == 0) {
    fb_fail (error, FB_ERROR_INVALID, "the graph is empty, so there is nothing to export");
    return NULL;
  }
  return g_steal_pointer (&program);
}

FbExport *
fb_export_new (const FbExportRequest *request, GError **error)
{
  FbExportRequest own = *request;
  g_autoptr (FbExport) result = g_new0 (FbExport, 1);
  result->files = g_ptr_array_new_with_free_func ((GDestroyNotify)g_bytes_unref);
  result->warnings = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_diagnostic_free);
  result->groups = g_array_new (FALSE, FALSE, sizeof (guint));

  g_autoptr (FbProgram) program = NULL;
  g_autoptr (FbProgram) spelt = NULL;
  g_autoptr (FbPlan) plan = NULL;
  FbExporter self = { .request = &own, .result = result };
  if (own.per_group && formats[own.format].write != fb_write_frontend_json) {
    fb_fail (error, FB_ERROR_USAGE, "only the two JSON formats come in a file for each group");
    return NULL;
  }
  if (formats[own.format].info.computes && !(self.program = program = expand (own.graph, error)))
    return NULL;
  /* The frontend's JSON holds these nodes, but its reader drops them. */
  if (own.format == FB_EXPORT_ONNX
      || (formats[own.format].write == fb_write_frontend_json && !own.per_group))
    self.program = spelt = fb_spell_composites (program, NULL, NULL);
  if (program) {
    self.document = fb_graph_get_root (own.graph);
    own.graph = fb_graph_get_flat (own.graph);
  }
  if (formats[own.format].info.grouped) {
    self.plan = plan = plan_as_reported (&self);
    FB_EACH (FbGroup, group, plan->groups)
      fb_group_keep_to_frontend (group);
  }
  if (own.group && !find_only_group (&self, error))
    return NULL;
  return formats[own.format].write (&self, error) ? g_steal_pointer (&result) : NULL;
}

void
fb_export_free (FbExport *self)
{
  g_ptr_array_unref (self->files);
  g_ptr_array_unref (self->warnings);
  g_array_unref (self->groups);
  g_clear_object (&self->graph);
  g_clear_pointer (&self->onnx, fb_onnx_draft_free);
  g_free (self);
}

static char *
path_of_group (const char *path, guint number)
{
  const char *slash = strrchr (path, G_DIR_SEPARATOR);
  const char *dot = strrchr (slash ? slash : path, '.');
  int stem = (int)(dot ? (gsize)(dot - path) : strlen (path));
  return g_strdup_printf ("%.*s-group%u%s", stem, path, number, dot ? dot : "");
}

GStrv
fb_export_write (const FbExport *self, const char *path, GError **error)
{
  if (self->onnx)
    return fb_onnx_draft_save (self->onnx, path, error);

  g_auto (GStrv) paths = g_new0 (char *, self->files->len + 1);
  for (guint i = 0; i < self->files->len; i++) {
    paths[i] = self->groups->len > 0 ? path_of_group (path, g_array_index (self->groups, guint, i))
                                     : g_strdup (path);
    gsize size;
    const char *bytes = g_bytes_get_data (self->files->pdata[i], &size);
    if (self->graph ? !fb_graph_write (self->graph, path, error)
                    : !fb_file_write (paths[i], bytes, size, error))
      return NULL;
  }
  return g_steal_pointer (&paths);
}

gboolean
fb_export_inputs (FbGraph *graph, const char *folder, GError **error)
{
  g_autoptr (FbProgram) program = expand (graph, error);
  if (!program)
    return FALSE;
  if (g_mkdir_with_parents (folder, 0777) != 0)
    return fb_fail (error, FB_ERROR_INVALID, "%s: %s", folder, g_strerror (errno));

  FB_EACH (FbValue, input, program->inputs) {
    g_autofree char *name = fb_path_flatten (input->prim->node);
    g_autofree char *path = g_strconcat (folder, G_DIR_SEPARATOR_S, name, ".npy", NULL);
    g_autoptr (FbTensor) tensor = fb_fill_make (&input->prim->fill, &input->type, error);
    if (!tensor || !fb_tensor_file_save (path, NULL, (const FbTensor *[]){ tensor }, 1, error))
      return FALSE;
  }
  return TRUE;
}
