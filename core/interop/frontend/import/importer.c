#include "interop/frontend/import/importer.h"

#include "graph/edit.h"
#include "interop/common/views.h"
#include "interop/common/vocabulary.h"
#include "interop/frontend/import/translate.h"

#include <string.h>

void
fb_importer_warn (FbImporter *self, const FbNode *node, const char *format, ...)
{
  va_list args;
  va_start (args, format);
  if (self->warnings)
    g_ptr_array_add (self->warnings, fb_diagnostic_new_valist (
                                       FB_SEVERITY_WARNING, node ? node->id : NULL, format, args));
  va_end (args);
}

JsonObject *
fb_frontend_extra (JsonObject *json)
{
  return fb_json_get_object (json, FB_FRONTEND_EXTRA);
}

gboolean
fb_frontend_name_is_chosen (const char *name)
{
  return name[strspn (name, "0123456789")] != '\0' && !strstr (name, "::");
}

FbNode *
fb_importer_add (FbImporter *self, const char *op, const char *name, JsonObject *attrs)
{
  FbNode *node = fb_graph_add (self->graph, op, name, attrs);
  if (name && !fb_check_id (name, NULL))
    fb_graph_set_node_key (self->graph, node, "label", fb_json_string (name));
  return node;
}

void
fb_importer_wire (FbImporter *self, FbImported from, FbNode *to, const char *port)
{
  g_autofree char *source =
    from.port ? g_strconcat (from.node->id, ":", from.port, NULL) : g_strdup (from.node->id);
  JsonObject *inputs = fb_json_copy (fb_json_get_object (to->record, "inputs"));
  fb_json_set (inputs, port, fb_json_string (source));
  fb_graph_set_node_key (self->graph, to, "inputs", fb_json_from_object (inputs));
}

const FbType *
fb_imported_type (FbImported source)
{
  if (!source.node->op)
    return NULL;
  int slot = source.port ? fb_port_find (source.node->op->outputs, source.port) : 0;
  return slot < 0 ? NULL : fb_node_get_type (source.node, slot);
}

static FbImported
add_views (FbImporter *self, FbImported source, JsonArray *steps, const char *name)
{
  FB_JSON_EACH_OBJECT (step, steps) {
    FbNode *view = fb_importer_add (self, fb_json_get_string (step, "op", "reshape"), name,
                                    fb_json_copy (fb_json_get_object (step, "attrs")));
    fb_importer_wire (self, source, view, "x");
    source = (FbImported){ view };
  }
  return source;
}

JsonNode *
fb_foreign_dtype_json (const FbForeignTensor *tensor)
{
  return fb_json_string (tensor->has_dtype ? fb_dtype_name (tensor->type.dtype)
                                           : tensor->dtype_name);
}

static const char *
input_name (const FbForeignTensor *tensor)
{
  if (fb_frontend_name_is_chosen (tensor->name))
    return tensor->name;
  FB_EACH (FbForeignNode, user, tensor->users)
    FB_EACH (FbForeignPort, port, user->inputs)
      if (port->tensor == tensor && !g_str_has_prefix (port->name, "IN_")
          && fb_frontend_name_is_chosen (port->name))
        return port->name;
  return NULL;
}

static FbImported
add_input (FbImporter *self, const FbForeignTensor *tensor)
{
  JsonNode *value = fb_foreign_value (tensor);
  if (value) {
    JsonObject *attrs =
      fb_json_object ("value", value, "dtype", fb_foreign_dtype_json (tensor), NULL);
    return (FbImported){ fb_importer_add (self, "constant", input_name (tensor), attrs) };
  }

  /* Our own export says which input this is a view of, and how that is filled. */
  JsonObject *extra = fb_frontend_extra (tensor->json);
  const char *id = fb_json_get_string (extra, "input", NULL);
  if (id) {
    FbNode *input = fb_graph_find (self->graph, id);
    if (!input || input->op != &fb_op_input)
      input =
        fb_importer_add (self, "input", id, fb_json_copy (fb_json_get_object (extra, "attrs")));
    return add_views (self, (FbImported){ input }, fb_json_get_array (extra, "views"), NULL);
  }

  FbType stored = tensor->type, *type = &stored;
  for (int i = 0; i < type->rank; i++)
    if (tensor->repeated_axes >> i & 1)
      type->shape[i] = 1;

  JsonObject *attrs = fb_json_object ("dtype", fb_foreign_dtype_json (tensor), NULL);
  if (type->rank > 0) {
    fb_json_set (attrs, "shape", fb_json_ints (type->shape, type->rank));
    fb_views_write_layout (attrs, type, FALSE);
    fb_json_set (attrs, "fill", fb_json_from_object (fb_translate_fill (tensor)));
  }
  FbNode *input = fb_importer_add (self, "input", input_name (tensor), attrs);
  if (!tensor->dtype_name)
    fb_importer_warn (self, input,
                      "neither the tensor nor the graph has a data type, so f32 stands in");
  if (fb_json_get_bool (tensor->json, "is_pass_by_value", FALSE) && !fb_json_get (attrs, "fill"))
    fb_importer_warn (self, input,
                      "the program passes this number at run time, so a random one stands in");
  if (tensor->is_virtual)
    fb_importer_warn (self, input,
                      "the tensor is virtual, but no node writes it, which cuDNN refuses");
  return (FbImported){ input };
}

void
fb_importer_remember (FbImporter *self, const FbForeignTensor *tensor, FbImported source)
{
  g_hash_table_insert (self->sources, (gpointer)tensor, g_memdup2 (&source, sizeof source));
}

FbImported
fb_importer_source_of (FbImporter *self, const FbForeignTensor *tensor)
{
  if (!g_hash_table_contains (self->sources, tensor))
    fb_importer_remember (self, tensor, add_input (self, tensor));
  return *(FbImported *)g_hash_table_lookup (self->sources, tensor);
}

FbImported
fb_importer_add_step (FbImporter *self, FbImported source, const char *op, const char *attr,
                      JsonNode *value)
{
  FbNode *node = fb_importer_add (self, op, NULL, fb_json_object (attr, value, NULL));
  fb_importer_wire (self, source, node, "x");
  return (FbImported){ node };
}

/* Where a node has several results, their ports tell them apart. */
static const char *
output_name (const FbForeignTensor *tensor)
{
  if (fb_frontend_name_is_chosen (tensor->name))
    return tensor->name;
  FB_EACH (FbForeignPort, port, tensor->producer->outputs)
    if (port->tensor == tensor && tensor->producer->outputs->len > 1)
      return port->name;
  return NULL;
}

void
fb_importer_add_output (FbImporter *self, const FbForeignTensor *tensor)
{
  FbImported source = fb_importer_source_of (self, tensor);
  const FbType *type = fb_imported_type (source);
  if (type && tensor->has_dtype && type->dtype != tensor->type.dtype) {
    source = fb_importer_add_step (self, source, "cast", "dtype", fb_foreign_dtype_json (tensor));
    type = fb_imported_type (source);
  }

  JsonArray *results = fb_json_get_array (fb_frontend_extra (tensor->json), "outputs");
  g_autoptr (JsonObject) layout = json_object_new ();
  if (type && tensor->has_strides && fb_type_same_shape (type, &tensor->type)
      && !fb_type_equal (type, &tensor->type))
    fb_views_write_layout (layout, &tensor->type, TRUE);

  if (!results) {
    fb_importer_wire (self, source,
                      fb_importer_add (self, "output", output_name (tensor), fb_json_copy (layout)),
                      "x");
  }
  FB_JSON_EACH_OBJECT (result, results) {
    JsonArray *views = fb_json_get_array (result, "views");
    FbImported seen = add_views (self, source, views, NULL);
    FbNode *output = fb_importer_add (self, "output", fb_json_get_string (result, "name", NULL),
                                      fb_json_copy (views ? NULL : layout));
    fb_importer_wire (self, seen, output, "x");
  }
}
