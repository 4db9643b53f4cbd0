#include "interop/common/exporter.h"

#include "base/text.h"
#include "graph/block.h"

void
fb_exporter_warn (FbExporter *self, const char *node, const char *format, ...)
{
  va_list args;
  va_start (args, format);
  g_ptr_array_add (self->result->warnings,
                   fb_diagnostic_new_valist (FB_SEVERITY_WARNING, node, format, args));
  va_end (args);
}

void
fb_exporter_add_file (FbExporter *self, GString *text)
{
  g_ptr_array_add (self->result->files, g_string_free_to_bytes (text));
}

GPtrArray *
fb_exporter_list_groups (const FbExporter *self)
{
  GPtrArray *groups = g_ptr_array_new ();
  FB_EACH (FbGroup, group, self->plan->groups)
    if (self->only ? group == self->only : group->program != NULL)
      g_ptr_array_add (groups, group);
  return groups;
}

const char *
fb_exporter_why (const FbExporter *self, const FbGroup *group)
{
  const char *why = group->why ? group->why : "cuDNN has no engine for it";
  FB_JSON_EACH_OBJECT (reported, fb_json_get_array (self->request->report, "groups")) {
    if (g_str_equal (fb_json_get_string (reported, "key", ""), group->key))
      return fb_json_get_string (reported, "why", why);
  }
  return why;
}

guint
fb_exporter_number (const FbExporter *self, const FbGroup *group)
{
  guint index = 0;
  g_ptr_array_find (self->plan->groups, group, &index);
  return index + 1;
}

char *
fb_exporter_describe (const FbExporter *self, const FbGroup *group)
{
  g_autoptr (GPtrArray) nodes = fb_group_nodes (group);
  g_autofree char *list = fb_format_list ((const char *const *)nodes->pdata, nodes->len, "and");
  return g_strdup_printf ("Group %u (%s)", fb_exporter_number (self, group), list);
}

char *
fb_exporter_provenance (const FbExporter *self)
{
  JsonObject *report = self->request->report, *candidate = self->request->candidate;
  JsonObject *device = fb_json_get_object (report, "device");
  if (!fb_json_get_object (report, "whole_graph"))
    return g_strdup ("The groups are Fuseboard's proposals: cuDNN could not be asked about them.");

  GString *text = g_string_new (NULL);
  g_string_printf (text, "Planned with cuDNN %s for the %s.",
                   fb_json_get_string (device, "cudnn", "9"),
                   fb_json_get_string (device, "name", "GPU"));
  if (candidate)
    g_string_append_printf (text, " Fuseboard found the engine %s to be %s. %s",
                            fb_json_get_string (candidate, "id", ""),
                            fb_json_get_string (candidate, "state", "untried"),
                            fb_json_get_string (candidate, "why", ""));
  return g_string_free (text, FALSE);
}

GPtrArray *
fb_exporter_list_sources (const FbExporter *self, GPtrArray *groups)
{
  g_autoptr (GHashTable) read = g_hash_table_new (NULL, NULL);
  FB_EACH (FbGroup, group, groups)
    FB_EACH (FbValue, input, group->inputs)
      g_hash_table_add (read, input->base);
  FB_EACH (FbResult, result, self->plan->program->results)
    if (!self->only && fb_prim_is_source (result->value->base->prim))
      g_hash_table_add (read, result->value->base);
  FB_EACH (FbGroup, group, groups)
    FB_EACH (FbValue, output, group->outputs)
      g_hash_table_remove (read, output);

  GPtrArray *sources = g_ptr_array_new ();
  FB_EACH (FbValue, value, self->plan->program->values)
    if (g_hash_table_contains (read, value))
      g_ptr_array_add (sources, value);
  return sources;
}

static void
result_free (FbResult *result)
{
  g_free ((char *)result->name);
  g_free (result);
}

/* Takes @name. */
static void
add_result (GPtrArray *results, char *name, FbValue *value)
{
  FbResult result = { name, value };
  g_ptr_array_add (results, g_memdup2 (&result, sizeof result));
}

GPtrArray *
fb_exporter_list_results (const FbExporter *self)
{
  GPtrArray *results = g_ptr_array_new_with_free_func ((GDestroyNotify)result_free);
  if (self->only) {
    FB_EACH (FbValue, output, self->only->outputs)
      add_result (results, fb_exporter_value_name (self, output), output);
  } else {
    FB_EACH (FbResult, result, (self->plan ? self->plan->program : self->program)->results)
      add_result (results, g_strdup (result->name), result->value);
  }
  return results;
}

/* The rows of the grouped matmul that takes its offsets from @value, or 0. */
static gint64
rows_divided_by (const FbValue *value)
{
  FB_EACH (FbPrim, user, value->users) {
    if (fb_prim_grouped_rows (user) && user->operands[2] == value)
      return fb_prim_grouped_rows (user);
    if (user->kind == FB_PRIM_VIEW && rows_divided_by (user->outputs[0]) > 0)
      return rows_divided_by (user->outputs[0]);
  }
  return 0;
}

void
fb_exporter_fill (const FbValue *value, FbFill *fill)
{
  const FbPrim *prim = value->prim;
  gboolean is_float = fb_dtype_is_float (value->type.dtype);

  if (prim->kind == FB_PRIM_INPUT) {
    fb_fill_copy (fill, &prim->fill);
  } else if (prim->kind == FB_PRIM_CONSTANT) {
    FbType one = FB_TYPE (FB_F64, 1);
    *fill = (FbFill){ .kind = FB_FILL_VALUES, .values = fb_tensor_new (&one, NULL) };
    fb_tensor_set (fill->values, 0,
                   is_float ? prim->params.constant.real : (double)prim->params.constant.whole);
  } else if (is_float) {
    *fill = (FbFill){ .kind = FB_FILL_NORMAL, .a = 0, .b = 1 };
  } else {
    /* Even shares as offsets; otherwise zeros, which any index may hold. */
    *fill = (FbFill){ .kind = FB_FILL_RANGE,
                      .start = fb_fraction (0, 1),
                      .step = fb_fraction (rows_divided_by (value), fb_type_count (&value->type)) };
  }
}

char *
fb_exporter_value_name (const FbExporter *self, const FbValue *value)
{
  g_autofree char *id = fb_path_flatten (value->prim->node);
  const FbNode *node = fb_graph_find (self->request->graph, value->prim->node);
  gboolean has_ports = node && node->op && node->op->outputs[0].name;

  if (value->prim->kind == FB_PRIM_INPUT || !has_ports
      || g_strcmp0 (value->port, node->op->outputs[0].name) == 0)
    return g_strdup (id);
  if (value->prim->inserted)
    return g_strconcat (id, "_copy", NULL);
  return g_strconcat (id, "_", value->port ? value->port : fb_prim_name (value->prim), NULL);
}
