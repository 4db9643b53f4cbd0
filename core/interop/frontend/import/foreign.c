#include "interop/frontend/import/foreign.h"

#include "base/error.h"
#include "base/text.h"
#include "interop/common/vocabulary.h"

#define MAX_ELEMENTS ((gint64)1 << 40)
#define MAX_STRIDE ((gint64)1 << 48)

typedef struct {
  FbForeign *foreign;
  GHashTable *written; /* from a uid or a name to the tensor's JsonObject */
  GHashTable *read;    /* from that to its FbForeignTensor */
} Reader;

static void
tensor_free (FbForeignTensor *tensor)
{
  g_ptr_array_unref (tensor->users);
  g_free (tensor);
}

static void
node_free (FbForeignNode *node)
{
  json_object_unref (node->json);
  g_ptr_array_unref (node->inputs);
  g_ptr_array_unref (node->outputs);
  g_free (node);
}

void
fb_foreign_free (FbForeign *self)
{
  g_ptr_array_unref (self->nodes);
  g_ptr_array_unref (self->tensors);
  json_object_unref (self->json);
  g_free (self);
}

static FbForeignNode *
add_node (FbForeign *self, JsonObject *json)
{
  FbForeignNode *node = g_new0 (FbForeignNode, 1);
  node->json = json;
  node->name = fb_json_get_string (json, "name", "");
  /* The frontend writes its softmax without a tag. */
  gboolean has_scores = fb_json_get (fb_json_get_object (json, "inputs"), "P") != NULL;
  node->tag = fb_json_get_string (json, "tag", has_scores ? "SOFTMAX" : "UNTAGGED");
  node->inputs = g_ptr_array_new_with_free_func (g_free);
  node->outputs = g_ptr_array_new_with_free_func (g_free);
  g_ptr_array_add (self->nodes, node);
  return node;
}

static void
attach (FbForeignNode *node, gboolean is_output, const FbForeignPort *port)
{
  g_ptr_array_add (is_output ? node->outputs : node->inputs, g_memdup2 (port, sizeof *port));
  if (is_output)
    port->tensor->producer = node;
  else
    g_ptr_array_add (port->tensor->users, node);
}

/* Version 1.0 refers to a tensor by its uid or its name, and 2.0 by its uid. */
static char *
key_of (JsonNode *reference)
{
  if (fb_json_is_number (reference))
    return g_strdup_printf ("%" G_GINT64_FORMAT, fb_json_as_int (reference, 0));
  return g_strdup (fb_json_as_string (reference, ""));
}

static gboolean
read_type (FbForeignTensor *tensor, GError **error)
{
  gint64 shape[FB_MAX_RANK], strides[FB_MAX_RANK], count = 1;
  g_autofree char *name = fb_format_excerpt (tensor->name);
  int rank = fb_json_get_ints (tensor->json, "dim", shape, FB_MAX_RANK);
  if (rank < 0)
    return fb_fail (error, FB_ERROR_INVALID,
                    "the \"dim\" of the tensor \"%s\" must be a list of at most %d whole numbers",
                    name, FB_MAX_RANK);
  for (int i = 0; i < rank; i++) {
    if (shape[i] < 1 || shape[i] > MAX_ELEMENTS / count)
      return fb_fail (error, FB_ERROR_INVALID,
                      "the tensor \"%s\" has an extent of %" G_GINT64_FORMAT
                      ", but extents start at 1 and a tensor holds at most 2^40 elements",
                      name, shape[i]);
    count *= shape[i];
  }
  if (rank == 0)
    return TRUE;

  tensor->type = fb_type (FB_F32, rank, shape);
  int n_strides = fb_json_get_ints (tensor->json, "stride", strides, FB_MAX_RANK);
  if (n_strides > 0 && n_strides != rank)
    return fb_fail (error, FB_ERROR_INVALID, "the tensor \"%s\" has %d extents but %d strides",
                    name, rank, n_strides);
  tensor->has_strides = n_strides == rank;
  for (int i = 0; i < n_strides; i++) {
    if (strides[i] < 0 || strides[i] > MAX_STRIDE / shape[i])
      return fb_fail (error, FB_ERROR_INVALID,
                      "the tensor \"%s\" has a stride of %" G_GINT64_FORMAT
                      ", which is negative or leads beyond any memory",
                      name, strides[i]);
    tensor->type.strides[i] = strides[i];
    tensor->repeated_axes |= (guint)(strides[i] == 0 && shape[i] > 1) << i;
  }
  return TRUE;
}

static FbForeignTensor *
read_tensor (Reader *reader, JsonObject *json, GError **error)
{
  FbForeignTensor *tensor = g_hash_table_lookup (reader->read, json);
  if (tensor)
    return tensor;

  tensor = g_new0 (FbForeignTensor, 1);
  tensor->json = json;
  tensor->name = fb_json_get_string (json, "name", "");
  tensor->is_virtual = fb_json_get_bool (json, "is_virtual", FALSE);
  tensor->users = g_ptr_array_new ();
  g_ptr_array_add (reader->foreign->tensors, tensor);
  g_hash_table_insert (reader->read, json, tensor);
  if (!read_type (tensor, error))
    return NULL;

  JsonObject *context = fb_json_get_object (reader->foreign->json, "context");
  const char *usual = fb_json_get_string (
    context, tensor->is_virtual ? "intermediate_data_type" : "io_data_type", NULL);
  tensor->dtype_name = fb_json_get_string (json, "data_type", usual);
  tensor->has_dtype = fb_frontend_parse_dtype (tensor->dtype_name, &tensor->type.dtype);
  return tensor;
}

static gboolean
read_ports (Reader *reader, FbForeignNode *node, gboolean is_output, GError **error)
{
  JsonObject *ports = fb_json_get_object (node->json, is_output ? "outputs" : "inputs");
  FB_JSON_EACH_MEMBER (port, reference, ports) {
    if (JSON_NODE_HOLDS_NULL (reference))
      continue;
    g_autofree char *key = key_of (reference);
    g_autofree char *shown = fb_format_excerpt (key);
    JsonObject *json = g_hash_table_lookup (reader->written, key);
    if (!json)
      return fb_fail (error, FB_ERROR_INVALID, "\"tensors\" does not hold the tensor \"%s\"",
                      shown);

    /* Version 1.0 merges tensors of one name, and its Python API calls each reduction's "::Y". */
    const FbForeignTensor *namesake = g_hash_table_lookup (reader->read, json);
    gboolean is_renewed =
      is_output && namesake && namesake->producer && !fb_json_is_number (reference);
    if (is_renewed)
      g_hash_table_remove (reader->read, json);

    FbForeignTensor *tensor = read_tensor (reader, json, error);
    if (!tensor)
      return FALSE;
    tensor->is_by_name = !fb_json_is_number (reference);
    tensor->has_namesake |= is_renewed;
    if (is_output && tensor->producer)
      return fb_fail (error, FB_ERROR_INVALID, "the tensor \"%s\" is written twice", shown);
    attach (node, is_output, &(FbForeignPort){ port, tensor });
  }
  return TRUE;
}

FbForeign *
fb_foreign_read (JsonObject *json, GError **error)
{
  g_autoptr (FbForeign) self = g_new0 (FbForeign, 1);
  self->json = json_object_ref (json);
  self->tensors = g_ptr_array_new_with_free_func ((GDestroyNotify)tensor_free);
  self->nodes = g_ptr_array_new_with_free_func ((GDestroyNotify)node_free);

  g_autoptr (GHashTable) written = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, NULL);
  g_autoptr (GHashTable) read = g_hash_table_new (NULL, NULL);
  FB_JSON_EACH_OBJECT (tensor, fb_json_get_array (json, "tensors"))
    g_hash_table_insert (written, key_of (fb_json_get (tensor, "uid")), tensor);
  FB_JSON_EACH_MEMBER (key, tensor, fb_json_get_object (json, "tensors"))
    g_hash_table_insert (written, g_strdup (key), fb_json_as_object (tensor));

  JsonArray *nodes = fb_json_get_array (json, "nodes");
  guint count = fb_json_length (nodes);
  if (count == 0 || count > FB_FOREIGN_MAX_NODES) {
    fb_fail (error, FB_ERROR_INVALID, "the graph has %u nodes, but must have from 1 to %d", count,
             FB_FOREIGN_MAX_NODES);
    return NULL;
  }

  Reader reader = { self, written, read };
  for (guint i = 0; i < count; i++) {
    JsonObject *record = fb_json_as_object (fb_json_at (nodes, i));
    if (!record) {
      fb_fail (error, FB_ERROR_INVALID, "node %u is not an object", i + 1);
      return NULL;
    }
    FbForeignNode *node = add_node (self, json_object_ref (record));
    if (!read_ports (&reader, node, FALSE, error) || !read_ports (&reader, node, TRUE, error)) {
      g_autofree char *name = fb_format_excerpt (*node->name ? node->name : node->tag);
      g_prefix_error (error, "node %u (%s): ", i + 1, name);
      return NULL;
    }
  }
  return fb_foreign_sort (self, error) ? g_steal_pointer (&self) : NULL;
}

static gboolean
is_ready (const FbForeignNode *node, GHashTable *placed)
{
  FB_EACH (FbForeignPort, port, node->inputs)
    if (port->tensor->producer && !g_hash_table_contains (placed, port->tensor->producer))
      return FALSE;
  return TRUE;
}

gboolean
fb_foreign_sort (FbForeign *self, GError **error)
{
  g_autoptr (GHashTable) placed = g_hash_table_new (NULL, NULL);
  FbForeignNode **nodes = (FbForeignNode **)self->nodes->pdata;

  for (guint at = 0; at < self->nodes->len; at++) {
    guint next = at;
    while (next < self->nodes->len && !is_ready (nodes[next], placed))
      next++;
    if (next == self->nodes->len) {
      g_autofree char *name = fb_format_excerpt (nodes[at]->name);
      return fb_fail (error, FB_ERROR_INVALID,
                      "the node \"%s\" lies in or behind a cycle. Do two tensors share a name?",
                      name);
    }
    FbForeignNode *node = nodes[next];
    memmove (nodes + at + 1, nodes + at, (next - at) * sizeof *nodes);
    nodes[at] = node;
    g_hash_table_add (placed, node);
  }
  return TRUE;
}

void
fb_foreign_replace (FbForeign *self, GPtrArray *parts, JsonObject *json,
                    const FbForeignPort *inputs, const FbForeignPort *outputs)
{
  FB_EACH (FbForeignNode, part, parts) {
    FB_EACH (FbForeignPort, port, part->inputs)
      g_ptr_array_remove (port->tensor->users, part);
    FB_EACH (FbForeignPort, port, part->outputs)
      port->tensor->producer = NULL;
    g_ptr_array_remove (self->nodes, part);
  }

  FbForeignNode *node = add_node (self, json);
  for (; inputs->name; inputs++)
    if (inputs->tensor)
      attach (node, FALSE, inputs);
  for (; outputs->name; outputs++)
    if (outputs->tensor)
      attach (node, TRUE, outputs);
}

static FbForeignTensor *
find_port (GPtrArray *ports, const char *name)
{
  FB_EACH (FbForeignPort, port, ports)
    if (g_str_equal (port->name, name))
      return port->tensor;
  return NULL;
}

FbForeignTensor *
fb_foreign_input (const FbForeignNode *node, const char *port)
{
  return node ? find_port (node->inputs, port) : NULL;
}

FbForeignTensor *
fb_foreign_output (const FbForeignNode *node, const char *port)
{
  return node ? find_port (node->outputs, port) : NULL;
}

const char *
fb_foreign_mode (const FbForeignNode *node)
{
  return fb_json_get_string (node->json, "mode", "");
}

gboolean
fb_foreign_is_used (const FbForeignTensor *tensor)
{
  return tensor && (!tensor->is_virtual || tensor->users->len > 0);
}
