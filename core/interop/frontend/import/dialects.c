/* What differs between the frontend's releases, besides its nodes. */
#include "base/text.h"
#include "interop/common/vocabulary.h"
#include "interop/frontend/import/foreign.h"
#include "tensor/scalar.h"

/* From a list of [port, tensor] to an object that names each tensor. */
static JsonNode *
upgrade_ports (JsonArray *pairs, JsonObject *tensors)
{
  JsonObject *ports = json_object_new ();
  FB_JSON_EACH (pair, pairs) {
    const char *port = fb_json_as_string (fb_json_at (fb_json_as_array (pair), 0), NULL);
    JsonNode *tensor = fb_json_at (fb_json_as_array (pair), 1);
    if (!port || !fb_json_as_object (tensor))
      continue;

    /* Two tensors of one name that differ in anything else are two. */
    char *key = fb_json_format (tensor, FB_JSON_LINE);
    fb_json_set (tensors, key, json_node_copy (tensor));
    fb_json_set (ports, port, fb_json_take_string (key));
  }
  return fb_json_from_object (ports);
}

JsonObject *
fb_foreign_upgrade (JsonObject *json)
{
  JsonArray *nodes = fb_json_get_array (json, "nodes");
  if (!fb_json_get_array (fb_json_as_object (fb_json_at (nodes, 0)), "outputs"))
    return json_object_ref (json);

  JsonObject *upgraded = fb_json_copy (json), *tensors = json_object_new ();
  fb_json_set (upgraded, "nodes", NULL);
  FB_JSON_EACH_OBJECT (node, nodes) {
    JsonObject *copy = fb_json_copy (node);
    fb_json_set (copy, "inputs", upgrade_ports (fb_json_get_array (node, "inputs"), tensors));
    fb_json_set (copy, "outputs", upgrade_ports (fb_json_get_array (node, "outputs"), tensors));
    fb_json_push (upgraded, "nodes", fb_json_from_object (copy));
  }
  fb_json_set (upgraded, "tensors", fb_json_from_object (tensors));
  return upgraded;
}

/* {"type": "HALF", "raw": "3C00"}, the bits with the highest first. */
static JsonNode *
read_bits (JsonObject *constant)
{
  FbDtype dtype;
  guint64 bits;

  if (!fb_frontend_parse_dtype (fb_json_get_string (constant, "type", NULL), &dtype)
      || !g_ascii_string_to_unsigned (fb_json_get_string (constant, "raw", ""), 16, 0, G_MAXUINT64,
                                      &bits, NULL))
    return NULL;

  guint8 bytes[sizeof bits] __attribute__ ((aligned (8)));
  memcpy (bytes, &bits, sizeof bits);
  if (!fb_dtype_is_float (dtype))
    return fb_json_int (fb_load_i64 (bytes, 0, dtype));

  double value = fb_load_f64 (bytes, 0, dtype);
  return fb_json_real (dtype == FB_F64 ? value : fb_shortest_f32 ((float)value));
}

JsonNode *
fb_foreign_value (const FbForeignTensor *tensor)
{
  JsonNode *passed = fb_json_get (fb_json_get_object (tensor->json, "pass_by_value"), "value");
  JsonNode *ours = fb_json_get (fb_json_get_object (tensor->json, FB_FRONTEND_EXTRA), "constant");

  if (tensor->producer)
    return NULL;
  if (ours)
    return fb_json_real (fb_json_as_real (ours, 0));
  if (!passed)
    return read_bits (fb_json_get_object (tensor->json, "compile_time_constant_value"));
  /* Its "index" counts kinds of number that differ from release to release. */
  return fb_json_is_number (passed) ? json_node_copy (passed)
                                    : fb_json_real (fb_frontend_read_f32 (passed, 0));
}

char *
fb_foreign_say_unknown (const char *key, JsonNode *value, const char *owner)
{
  g_autofree char *name = fb_format_excerpt (key), *shown = fb_json_excerpt (value);
  return g_strdup_printf (
    "the key \"%s\" of %s, which is %s, is not understood and is left out, so "
    "the results may differ from cuDNN's",
    name, owner, shown);
}

static void
list_unknown (GPtrArray *doubts, JsonObject *json, const char *const *known, const char *owner)
{
  FB_JSON_EACH_MEMBER (key, value, json)
    if (!JSON_NODE_HOLDS_NULL (value) && !g_strv_contains (known, key))
      g_ptr_array_add (doubts, fb_foreign_say_unknown (key, value, owner));
}

GPtrArray *
fb_foreign_list_doubts (const FbForeign *self)
{
  /* clang-format off */
  static const char *const of_graph[] = {
    "context", "nodes", "tensors", "gid", "graph_uid", "json_version", "cudnn_backend_version",
    "cudnn_frontend_version", "tag", FB_FRONTEND_EXTRA,
    /* Those of a compiled plan. */
    "cudnn_backend_data", "behavior_notes", "fe_workspace_size", "pass_by_values",
    "variant_pack_replacements", "variant_pack_uids", "workspace_modifications", "tensors_to_dump",
    "aligned_operands", "ragged_aligned_operands", "runtime_scalar_uids",
    NULL
  };
  static const char *const of_context[] = {
    "name", "compute_data_type", "intermediate_data_type", "io_data_type", "sm_count", "sm_version",
    "is_dynamic_shape_enabled", "is_override_shape_enabled", NULL
  };
  static const char *const of_tensor[] = {
    "name", "uid", "uid_assigned", "data_type", "dim", "stride", "alignment", "is_virtual",
    "is_pass_by_value", "pass_by_value", "has_compile_time_constant", "compile_time_constant_value",
    "reordering_type", "ragged_offset_uid", "ragged_offset_name", "ragged_offset_multiplier",
    FB_FRONTEND_EXTRA, NULL
  };
  /* clang-format on */
  GPtrArray *doubts = g_ptr_array_new_with_free_func (g_free);

  list_unknown (doubts, self->json, of_graph, "the graph");
  list_unknown (doubts, fb_json_get_object (self->json, "context"), of_context, "the context");
  FB_EACH (FbForeignTensor, tensor, self->tensors) {
    g_autofree char *name = fb_format_excerpt (tensor->name);
    g_autofree char *owner = g_strdup_printf ("the tensor \"%s\"", name);

    list_unknown (doubts, tensor->json, of_tensor, owner);
    if (tensor->is_by_name && !*tensor->name && tensor->users->len > 1)
      g_ptr_array_add (doubts, g_strdup ("this JSON merges tensors without a name, and one of them "
                                         "is read more than once. Name them in the program"));
  }
  return doubts;
}
