#include "base/error.h"
#include "interop/common/views.h"
#include "interop/common/vocabulary.h"
#include "interop/frontend/export/frontend.h"

static gboolean
is_first_dialect (const FbExporter *self)
{
  return self->request->format == FB_EXPORT_FRONTEND_JSON_1;
}

static JsonNode *
write_values (const FbTensor *values)
{
  JsonArray *list = json_array_new ();
  for (gint64 i = 0; i < fb_type_count (&values->type); i++)
    json_array_add_element (list, fb_dtype_is_float (values->type.dtype)
                                    ? fb_json_number (fb_tensor_get (values, i))
                                    : fb_json_int (fb_tensor_get_int (values, i)));
  return fb_json_from_array (list);
}

/* With numbers in place of expressions, since the dimensions do not come along. */
static JsonObject *
write_fill (const FbExporter *self, const FbValue *source)
{
  static const char *const kinds[] = { "normal", "uniform", "range", "values", "file" };
  g_auto (FbFill) fill = { 0 };
  fb_exporter_fill (source, &fill);
  JsonObject *json = fb_json_object ("kind", fb_json_string (kinds[fill.kind]), NULL);

  if (fill.kind == FB_FILL_NORMAL || fill.kind == FB_FILL_UNIFORM) {
    const FbNode *node = fb_graph_find (self->request->graph, source->prim->node);
    /* Dropout has the seed of its draws as an attribute of its own. */
    JsonNode *own = fb_node_get_attr (node, "seed");
    JsonNode *seed =
      own ? own : fb_json_get (fb_json_as_object (fb_node_get_attr (node, "fill")), "seed");
    gint64 whole;
    fb_json_set (json, fill.kind == FB_FILL_NORMAL ? "mean" : "low", fb_json_number (fill.a));
    fb_json_set (json, fill.kind == FB_FILL_NORMAL ? "std" : "high", fb_json_number (fill.b));
    if (seed && fb_expr_read_whole (seed, fb_graph_get_dims (self->request->graph), &whole, NULL))
      fb_json_set (json, "seed", fb_json_int (whole));
  } else if (fill.kind == FB_FILL_RANGE) {
    fb_json_set (json, "start", fb_json_take_string (fb_fraction_format (fill.start)));
    fb_json_set (json, "step", fb_json_take_string (fb_fraction_format (fill.step)));
  } else if (fill.kind == FB_FILL_FILE) {
    fb_json_set (json, "path", fb_json_string (fill.path));
    fb_json_set (json, "key", fb_json_string (fill.entry));
  } else if (fb_type_count (&fill.values->type) > 1) {
    fb_json_set (json, "values", write_values (fill.values));
  } else {
    fb_json_set (json, "kind", fb_json_string ("constant"));
    fb_json_set (json, "value", fb_json_number (fb_tensor_get (fill.values, 0)));
  }
  return json;
}

static JsonNode *
steps_or_null (JsonArray *steps)
{
  if (json_array_get_length (steps) > 0)
    return fb_json_from_array (steps);
  json_array_unref (steps);
  return NULL;
}

/* Whether all that read @input see it with the type of @tensor. */
static gboolean
has_one_form (const FbFrontendGraph *graph, const FbFrontendTensor *tensor)
{
  FB_EACH (FbFrontendTensor, other, graph->tensors)
    if (other != tensor && other->input && other->input->base == tensor->input->base)
      return FALSE;
  return TRUE;
}

/* What makes an import of the file compute on the same values. */
static JsonObject *
describe_input (const FbExporter *self, const FbFrontendGraph *graph,
                const FbFrontendTensor *tensor)
{
  const FbValue *value = tensor->input, *base = value->base;
  const FbType *type = &base->type;
  JsonArray *steps = json_array_new ();

  if (value->offset == 0 && fb_views_are_alike (type, &tensor->type)
      && has_one_form (graph, tensor)) {
    type = &tensor->type;
  } else {
    fb_views_from_base (steps, value);
    fb_views_between (steps, &value->type, &tensor->type);
  }

  JsonObject *attrs = fb_json_object ("dtype", fb_json_string (fb_dtype_name (type->dtype)),
                                      "shape", fb_json_ints (type->shape, type->rank), NULL);
  fb_views_write_layout (attrs, type, FALSE);
  fb_json_set (attrs, "fill", fb_json_from_object (write_fill (self, base)));
  return fb_json_object ("input", fb_json_take_string (fb_exporter_value_name (self, base)),
                         "attrs", fb_json_from_object (attrs), "views", steps_or_null (steps),
                         NULL);
}

/* NULL unless the tensor is among the graph's results. */
static JsonObject *
describe_outputs (const FbExporter *self, const FbFrontendTensor *tensor)
{
  g_autoptr (JsonObject) extra = json_object_new ();
  FB_EACH (FbResult, result, self->plan->program->results) {
    if (!g_ptr_array_find (tensor->outputs, result->value, NULL))
      continue;
    JsonArray *steps = json_array_new ();
    if (!fb_views_are_alike (&tensor->type, &result->value->type))
      fb_views_between (steps, &tensor->type, &result->value->type);
    fb_json_push (extra, "outputs",
                  fb_json_from_object (fb_json_object ("name", fb_json_string (result->name),
                                                       "views", steps_or_null (steps), NULL)));
  }
  return json_object_get_size (extra) > 0 ? g_steal_pointer (&extra) : NULL;
}

/* The place of a scalar's dtype among the frontend's six kinds of number. */
static int
number_place (FbDtype dtype)
{
  switch (dtype) {
  case FB_I64:
    return 0;
  case FB_I32:
    return 1;
  case FB_F32:
    return 3;
  case FB_F64:
    return 4;
  /* These are never passed by value. */
  case FB_F16:
  case FB_BF16:
  case FB_F8E4M3:
  case FB_F8E5M2:
  case FB_F4E2M1:
  case FB_F8E8M0:
  case FB_I4:
  case FB_U4:
  case FB_I8:
  case FB_U8:
  case FB_BOOL:
    break;
  }
  g_assert_not_reached ();
}

static JsonNode *
write_passed (const FbFrontendTensor *tensor)
{
  if (!tensor->value || tensor->on_device)
    return fb_json_null ();
  JsonNode *value = tensor->type.dtype == FB_F32
                      ? fb_frontend_write_f32 (fb_json_as_real (tensor->value, 0))
                      : json_node_copy (tensor->value);
  return fb_json_from_object (fb_json_object (
    "index", fb_json_int (number_place (tensor->type.dtype)), "value", value, NULL));
}

static JsonObject *
write_tensor (const FbExporter *self, const FbFrontendGraph *graph, const FbFrontendTensor *tensor)
{
  const FbType *type = &tensor->type;
  JsonObject *json = json_object_new ();
  JsonObject *extra = tensor->input ? describe_input (self, graph, tensor)
                      : tensor->on_device
                        ? fb_json_object ("constant", json_node_copy (tensor->value), NULL)
                        : describe_outputs (self, tensor);

  fb_json_set (json, "name", fb_json_string (tensor->name));
  fb_json_set (json, "uid", fb_json_int (tensor->uid));
  fb_json_set (json, "uid_assigned", is_first_dialect (self) ? fb_json_bool (TRUE) : NULL);
  fb_json_set (json, "data_type", fb_json_string (fb_frontend_dtype (type->dtype)));
  fb_json_set (json, "dim", fb_json_ints (type->shape, type->rank));
  fb_json_set (json, "stride", fb_json_ints (type->strides, type->rank));
  fb_json_set (json, "is_virtual", fb_json_bool (fb_frontend_is_virtual (tensor)));
  fb_json_set (json, "is_pass_by_value", fb_json_bool (tensor->value && !tensor->on_device));
  fb_json_set (json, "pass_by_value", write_passed (tensor));
  fb_json_set (json, "reordering_type", fb_json_string ("NONE"));
  fb_json_set (json, FB_FRONTEND_EXTRA, fb_json_from_object (extra));
  return json;
}

/* NULL if one is no whole number. */
static JsonNode *
write_numerators (JsonArray *pairs)
{
  g_autoptr (JsonArray) numerators = json_array_new ();
  FB_JSON_EACH (pair, pairs) {
    if (fb_json_as_int (fb_json_at (fb_json_as_array (pair), 1), 1) != 1)
      return NULL;
    json_array_add_element (numerators, json_node_copy (fb_json_at (fb_json_as_array (pair), 0)));
  }
  return fb_json_from_array (g_steal_pointer (&numerators));
}

/* The reader wants every key, and a null only where its field is optional. */
static JsonNode *
write_setting (const FbFrontendNode *node, const FbFrontendSetting *setting, GError **error)
{
  JsonNode *value = fb_json_get (node->settings, setting->key);
  if (setting->kind == FB_SETTING_FLAG)
    return fb_json_bool (fb_json_as_bool (value, FALSE));
  if (setting->kind == FB_SETTING_F64 && isfinite (fb_json_as_real (value, 0)))
    return fb_json_real (fb_json_as_real (value, 0));
  if (!value)
    return fb_json_null ();
  if (setting->kind == FB_SETTING_F32)
    return fb_frontend_write_f32 (fb_json_as_real (value, 0));
  if (setting->kind != FB_SETTING_FRACTIONS && setting->kind != FB_SETTING_F64)
    return json_node_copy (value);

  gboolean is_number = setting->kind == FB_SETTING_F64;
  JsonNode *numerators = is_number ? NULL : write_numerators (fb_json_as_array (value));
  if (!numerators)
    fb_fail (error, FB_ERROR_REFUSED, "%s: the JSON cannot hold its %s, %s. The C++ export can",
             node->origin, setting->key,
             is_number ? "which is not finite" : "since it keeps only a fraction's numerator");
  return numerators;
}

static gboolean
check_node (const FbFrontendNode *node, GError **error)
{
  if (!node->kind->is_readable)
    return fb_fail (error, FB_ERROR_REFUSED,
                    "%s: cudnn-frontend cannot read a %s node from JSON. Export a file for each "
                    "group, or Python or C++",
                    node->origin, node->kind->tag);
  if (g_str_equal (node->kind->tag, "POINTWISE") && !fb_json_get (node->settings, "mode"))
    return fb_fail (error, FB_ERROR_REFUSED, "%s: cudnn-frontend has no such pointwise function",
                    node->origin);
  FB_EACH (FbFrontendTensor, input, node->inputs)
    if (input && input->type.dtype == FB_F64 && !isfinite (fb_json_as_real (input->value, 0)))
      return fb_fail (error, FB_ERROR_REFUSED, "%s: the JSON cannot hold an f64 that is not finite",
                      node->origin);
  return TRUE;
}

static JsonObject *
write_node (FbExporter *self, const FbFrontendNode *node, GError **error)
{
  if (!check_node (node, error))
    return NULL;

  JsonObject *inputs = json_object_new (), *outputs = json_object_new ();
  g_autoptr (JsonObject) json = fb_json_object (
    "tag", fb_json_string (node->kind->tag), "name", fb_json_string (node->name), "inputs",
    fb_json_from_object (inputs), "outputs", fb_json_from_object (outputs), NULL);
  for (guint slot = 0; slot < node->inputs->len; slot++) {
    const FbFrontendTensor *input = node->inputs->pdata[slot];
    if (input)
      fb_json_set (inputs, node->kind->inputs[slot].port, fb_json_int (input->uid));
  }
  for (gsize slot = 0; slot < G_N_ELEMENTS (node->outputs); slot++)
    if (node->outputs[slot])
      fb_json_set (outputs, node->kind->outputs[slot], fb_json_int (node->outputs[slot]->uid));
  if (node->handed)
    fb_json_set (outputs, node->kind->handed.port, fb_json_int (node->handed->uid));
  for (const FbFrontendSetting *setting = node->kind->settings; setting->key; setting++) {
    JsonNode *value = write_setting (node, setting, error);
    if (!value)
      return NULL;
    fb_json_set (json, setting->key, value);
  }

  const FbNode *origin = fb_graph_find (self->request->graph, node->origin);
  if (origin->label)
    fb_json_set (
      json, FB_FRONTEND_EXTRA,
      fb_json_from_object (fb_json_object ("label", fb_json_string (origin->label), NULL)));
  return g_steal_pointer (&json);
}

/* What the file holds, and yet the frontend will not do with it what the graph says. */
static void
warn_of_limits (FbExporter *self, const FbGroup *group, const FbFrontendGraph *graph)
{
  FB_EACH (FbFrontendTensor, tensor, graph->tensors) {
    const FbValue *value = tensor->input;
    if (value && value->offset != 0)
      fb_exporter_warn (
        self, value->prim->node,
        "the tensor \"%s\" is a view: pass the address of %s plus %" G_GINT64_FORMAT " bytes",
        tensor->name, value->base->prim->node, fb_dtype_bytes (value->type.dtype, value->offset));
    if (tensor->on_device) {
      g_autofree char *number = fb_frontend_format_value (tensor, FB_NAMES_PYTHON);
      fb_exporter_warn (self, NULL,
                        "pass \"%s\" as an f32 on the GPU that holds %s: cuDNN's FP8 products "
                        "fault on scales that are passed by value",
                        tensor->name, number);
    }
    if (tensor->is_copy)
      fb_exporter_warn (
        self, NULL,
        "the output \"%s\" is also read, which the frontend loads only behind an identity node, "
        "and cuDNN may leave that unwritten. The Python and C++ exports need none",
        tensor->name);
    if (tensor->alignment < FB_FULL_ALIGNMENT)
      fb_exporter_warn (self, NULL,
                        "the JSON cannot say that \"%s\" is aligned to only %d bytes, so cuDNN may "
                        "choose an engine that needs more. The Python and C++ exports say it",
                        tensor->name, tensor->alignment);
  }
  FB_EACH (FbFrontendNode, node, graph->nodes)
    if (g_str_equal (node->kind->tag, "RESAMPLE"))
      fb_exporter_warn (self, node->origin,
                        "cudnn-frontend loads a RESAMPLE node from JSON without the denominators "
                        "of its window, and then cannot build it. The C++ export runs it");
  if (!group->cudnn)
    return;
  FB_EACH (FbPrim, prim, group->cudnn->prims)
    if (prim->kind == FB_PRIM_NORM)
      fb_exporter_warn (
        self, prim->node,
        "cudnn-frontend cannot read a norm from JSON, so it is spelt out, and cuDNN "
        "may have no engine for that. The Python and C++ exports keep the norm");
  if (fb_frontend_forbids_tf32 (group))
    fb_exporter_warn (self, NULL, "the JSON cannot forbid TF32, which cuDNN may use for f32");
}

/* The frontend's reader drops that of a grouped matmul, which then gets the context's. */
static const char *
choose_compute_type (const FbFrontendGraph *graph)
{
  FB_EACH (FbFrontendNode, node, graph->nodes)
    if (g_str_equal (node->kind->tag, "MOE_GROUPED_MATMUL"))
      return fb_json_get_string (node->settings, "compute_data_type", NULL);
  return fb_frontend_dtype (FB_F32);
}

static JsonObject *
write_header (const FbExporter *self, const char *compute_type)
{
  FbGraph *graph = self->request->graph;
  const char *title = fb_json_get_string (fb_graph_get_header (graph), "title", "");
  const char *f32 = fb_frontend_dtype (FB_F32);
  JsonObject *context = fb_json_object (
    "name", fb_json_string (title), "compute_data_type", fb_json_string (compute_type),
    "intermediate_data_type", fb_json_string (f32), "io_data_type", fb_json_null (), NULL);
  JsonObject *extra = fb_json_object (
    "seed", fb_graph_get_seed (graph) ? fb_json_int (fb_graph_get_seed (graph)) : NULL, "tf32",
    fb_graph_get_tf32 (graph) ? NULL : fb_json_bool (FALSE), NULL);

  return fb_json_object ("context", fb_json_from_object (context), "json_version",
                         fb_json_string (is_first_dialect (self) ? "1.0" : "2.0"), "gid",
                         is_first_dialect (self) ? NULL : fb_json_int (1), FB_FRONTEND_EXTRA,
                         fb_json_from_object (extra), NULL);
}

static gboolean
write_group (FbExporter *self, const FbGroup *group, gboolean is_whole, GError **error)
{
  g_autoptr (FbFrontendGraph) graph = fb_frontend_graph_new (self, group, TRUE, is_whole);
  g_autoptr (JsonObject) json = write_header (self, choose_compute_type (graph));

  FB_EACH (FbFrontendNode, node, graph->nodes) {
    JsonObject *written = write_node (self, node, error);
    if (!written)
      return FALSE;
    fb_json_push (json, "nodes", fb_json_from_object (written));
  }
  if (is_first_dialect (self))
    fb_json_set (json, "tensors", fb_json_from_object (json_object_new ()));
  FB_EACH (FbFrontendTensor, tensor, graph->tensors) {
    JsonNode *written = fb_json_from_object (write_tensor (self, graph, tensor));
    g_autofree char *uid = g_strdup_printf ("%" G_GINT64_FORMAT, tensor->uid);
    if (is_first_dialect (self))
      fb_json_set (fb_json_get_object (json, "tensors"), uid, written);
    else
      fb_json_push (json, "tensors", written);
  }

  warn_of_limits (self, group, graph);
  g_autofree char *text = fb_json_format_object (json, FB_JSON_PRETTY);
  fb_exporter_add_file (self, g_string_append_c (g_string_new (text), '\n'));
  return TRUE;
}

static gboolean
write_each_group (FbExporter *self, GError **error)
{
  g_autoptr (GPtrArray) groups = fb_exporter_list_groups (self);
  FB_EACH (FbGroup, group, groups) {
    g_autofree char *title = fb_exporter_describe (self, group);
    g_autoptr (GError) fault = NULL;
    guint number = fb_exporter_number (self, group);

    if (!group->cudnn)
      fb_exporter_warn (self, NULL, "%s has no file, since cuDNN does not run it: %s", title,
                        fb_exporter_why (self, group));
    else if (write_group (self, group, FALSE, &fault))
      g_array_append_val (self->result->groups, number);
    else if (fault)
      fb_exporter_warn (self, NULL, "%s has no file: %s", title, fault->message);
  }
  if (self->result->files->len > 0)
    return TRUE;

  GPtrArray *warnings = self->result->warnings;
  return fb_fail (error, FB_ERROR_REFUSED, "no group can be written as JSON. %s",
                  groups->len > 0 ? ((FbDiagnostic *)warnings->pdata[warnings->len - 1])->message
                                  : "The graph computes nothing");
}

gboolean
fb_write_frontend_json (FbExporter *self, GError **error)
{
  if (self->request->per_group)
    return write_each_group (self, error);

  g_autoptr (FbGroup) whole = fb_plan_whole (self->plan);
  if (whole->program && !fb_group_keep_to_frontend (whole))
    return fb_fail (error, FB_ERROR_REFUSED, "%s", whole->why);
  if (!write_group (self, whole, TRUE, error))
    return FALSE;

  JsonObject *verdict = fb_json_get_object (self->request->report, "whole_graph");
  if (fb_json_get_bool (verdict, "accepted", TRUE) && fb_json_get_bool (verdict, "correct", TRUE))
    return TRUE;
  fb_exporter_warn (self, NULL, "the file loads, but cuDNN cannot run it as one graph: %s",
                    fb_json_get_string (verdict, "why", "it gives no reason"));
  FB_EACH (FbGroup, group, self->plan->groups)
    self->result->offers_groups |= group->cudnn != NULL;
  return TRUE;
}
