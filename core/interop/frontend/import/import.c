#include "interop/frontend/import/import.h"

#include "base/text.h"
#include "graph/edit.h"
#include "interop/frontend/import/importer.h"
#include "interop/frontend/import/translate.h"

/* @name, unless an input or an output will want it. */
static char *
spare_name (FbImporter *self, const char *name)
{
  return g_hash_table_contains (self->kept, name) ? g_strconcat (name, "_op", NULL)
                                                  : g_strdup (name);
}

static char *
node_name (FbImporter *self, const FbForeignNode *node, const char *op)
{
  const FbForeignPort *first = node->outputs->len > 0 ? node->outputs->pdata[0] : NULL;
  g_auto (GStrv) words = g_strsplit (node->name, "::", 2);
  g_autofree char *joined = g_strjoinv ("_", words);
  const char *name = words[0] && fb_frontend_name_is_chosen (words[0]) ? joined : op;
  if (name == op && first && first->tensor->is_virtual
      && fb_frontend_name_is_chosen (first->tensor->name))
    name = first->tensor->name;
  return spare_name (self, name);
}

/* Warns, and keeps the warning in the graph. */
static void
add_note (FbImporter *self, FbNode *node, const char *text)
{
  char *all = node->note ? g_strconcat (node->note, "\n", text, NULL) : g_strdup (text);
  fb_graph_set_node_key (self->graph, node, "note", fb_json_take_string (all));
  fb_importer_warn (self, node, "%s", text);
}

static void
keep_unknown (FbImporter *self, const FbForeignNode *node, const char *why)
{
  static const char *const read_already[] = { "tag", "name", "inputs", "outputs" };
  JsonObject *attrs = json_object_new ();
  FB_JSON_EACH_MEMBER (key, value, node->json)
    if (!JSON_NODE_HOLDS_NULL (value))
      fb_json_set (attrs, key, json_node_copy (value));
  for (gsize i = 0; i < G_N_ELEMENTS (read_already); i++)
    fb_json_set (attrs, read_already[i], NULL);

  g_autofree char *tag = fb_format_excerpt (node->tag);
  g_autofree char *op = g_strconcat ("cudnn.", tag, NULL);
  g_autofree char *lower = g_ascii_strdown (tag, -1);
  g_autofree char *name = node_name (self, node, lower);
  FbNode *kept = fb_importer_add (self, op, name, attrs);
  FB_EACH (FbForeignPort, port, node->inputs)
    fb_importer_wire (self, fb_importer_source_of (self, port->tensor), kept, port->name);
  FB_EACH (FbForeignPort, port, node->outputs)
    fb_importer_remember (self, port->tensor,
                          (FbImported){ kept, node->outputs->len > 1 ? port->name : NULL });

  g_autofree char *note = g_strdup_printf ("cuDNN's %s is kept, but cannot run: %s", tag, why);
  add_note (self, kept, note);
}

/* cuDNN rounds even a virtual tensor to its dtype, and we do so only where one is written. */
static void
match_dtype (FbImporter *self, FbNode *node, const FbForeignTensor *tensor)
{
  const FbType *inferred = fb_node_get_type (node, 0);
  if (!tensor->dtype_name || !node->op || !fb_attr_find (node->op->attrs, "dtype"))
    return;
  FbDtype dtype = tensor->type.dtype;
  gboolean is_rounded = tensor->is_virtual && (dtype == FB_F16 || dtype == FB_BF16);
  if (!tensor->has_dtype || !inferred || inferred->dtype != dtype || is_rounded)
    fb_graph_set_attr (self->graph, node, "dtype", fb_foreign_dtype_json (tensor));
}

/* A log has its graphs before the frontend's inference, so ours fills in what they leave open. */
static void
match_shape (FbImporter *self, FbImported source, FbForeignTensor *tensor)
{
  const FbType *inferred = fb_imported_type (source);
  if (!inferred)
    return;
  if (tensor->type.rank == 0) {
    FbDtype dtype = tensor->type.dtype;
    tensor->type = *inferred;
    if (tensor->has_dtype)
      tensor->type.dtype = dtype;
  } else if (!fb_type_same_shape (inferred, &tensor->type) && fb_foreign_is_used (tensor)) {
    g_autofree char *written = fb_type_format_shape (&tensor->type);
    g_autofree char *found = fb_type_format_shape (inferred);
    g_autofree char *note =
      g_strdup_printf ("its result is declared as %s, but its inputs give %s", written, found);
    add_note (self, source.node, note);
  }
}

/* An input holds one entry of an axis whose stride is 0. This repeats it, if there are @axes. */
static FbImported
repeat (FbImporter *self, FbImported source, const FbType *type, guint axes)
{
  return axes ? fb_importer_add_step (self, source, "expand", "shape",
                                      fb_json_ints (type->shape, type->rank))
              : source;
}

typedef struct {
  const FbTranslation *translation;
  GHashTable *nodes; /* from FbPart to FbNode */
  const FbPart *named;
} Parts;

static FbImported
add_part (FbImporter *self, Parts *parts, const FbPart *part)
{
  if (part->tensor)
    return repeat (self, fb_importer_source_of (self, part->tensor), &part->tensor->type,
                   part->tensor->producer ? 0 : part->tensor->repeated_axes & ~part->broadcasts);
  if (part->whole)
    return (FbImported){ add_part (self, parts, part->whole).node, part->port };
  if (g_hash_table_contains (parts->nodes, part))
    return (FbImported){ g_hash_table_lookup (parts->nodes, part) };

  g_autofree FbImported *sources = g_new0 (FbImported, part->wires->len);
  for (guint i = 0; i < part->wires->len; i++)
    sources[i] = add_part (self, parts, g_array_index (part->wires, FbPartWire, i).from);

  g_autofree char *name = part == parts->named
                            ? node_name (self, parts->translation->node, part->op)
                            : spare_name (self, part->op);
  fb_graph_begin (self->graph, "Import", NULL);
  FbNode *node = fb_importer_add (self, part->op, name, json_object_ref (part->attrs));
  for (guint i = 0; i < part->wires->len; i++)
    fb_importer_wire (self, sources[i], node, g_array_index (part->wires, FbPartWire, i).port);
  fb_graph_end (self->graph);
  g_hash_table_insert (parts->nodes, (gpointer)part, node);
  return (FbImported){ node };
}

/* The part that computes @part, which a reshape may only hand on. */
static const FbPart *
find_maker (const FbPart *part)
{
  if (g_strcmp0 (part->op, "reshape") != 0 || part->wires->len == 0)
    return part;
  const FbPart *from = g_array_index (part->wires, FbPartWire, 0).from;
  return from->op ? from : part;
}

static void
add_node (FbImporter *self, const FbForeignNode *foreign)
{
  g_auto (FbTranslation) t = { 0 };
  fb_translate (&t, self->foreign, foreign);
  if (t.refusal) {
    keep_unknown (self, foreign, t.refusal);
    return;
  }

  g_autoptr (GHashTable) nodes = g_hash_table_new (NULL, NULL);
  Parts parts = { &t, nodes, find_maker (g_array_index (t.results, FbPartResult, 0).part) };
  FbNode *node = add_part (self, &parts, parts.named).node;
  const char *label = fb_json_get_string (fb_frontend_extra (foreign->json), "label", NULL);
  if (label)
    fb_graph_set_node_key (self->graph, node, "label", fb_json_string (label));
  FB_EACH (char, note, t.notes)
    add_note (self, node, note);

  for (FB_IN (FbPartResult, result, t.results)) {
    FbImported source = add_part (self, &parts, result->part);
    if (!source.port)
      match_dtype (self, add_part (self, &parts, find_maker (result->part)).node, result->tensor);
    if (result->tensor->has_namesake)
      fb_importer_warn (
        self, node,
        "its result has the name of an earlier one, and JSON 1.0 does not tell them apart. Each "
        "later node is wired to the latest: check that, or name the nodes in the program");
    match_shape (self, source, result->tensor);
    fb_importer_remember (self, result->tensor, source);
  }
}

static void
keep_names (FbImporter *self, const FbForeignTensor *tensor)
{
  JsonObject *extra = fb_frontend_extra (tensor->json);
  g_hash_table_add (self->kept, (char *)fb_json_get_string (extra, "input", tensor->name));
  FB_JSON_EACH_OBJECT (result, fb_json_get_array (extra, "outputs"))
    g_hash_table_add (self->kept, (char *)fb_json_get_string (result, "name", ""));
}

static void
copy_header (FbImporter *self)
{
  static const char *const keys[] = { "title", "seed", "tf32" };
  JsonObject *json = self->foreign->json;
  const char *title = fb_json_get_string (fb_json_get_object (json, "context"), "name", "");
  if (*title)
    fb_graph_set_key (self->graph, "title", fb_json_string (title));
  for (gsize i = 0; i < G_N_ELEMENTS (keys); i++)
    if (fb_json_get (fb_frontend_extra (json), keys[i]))
      fb_graph_set_key (self->graph, keys[i],
                        json_node_copy (fb_json_get (fb_frontend_extra (json), keys[i])));
}

static FbGraph *
convert (FbForeign *foreign, GPtrArray *warnings)
{
  g_autoptr (GHashTable) sources = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  g_autoptr (GHashTable) kept = g_hash_table_new (g_str_hash, g_str_equal);
  FbImporter self = { foreign, fb_graph_new (), sources, kept, warnings };

  g_autoptr (GPtrArray) doubts = fb_foreign_list_doubts (foreign);
  FB_EACH (char, doubt, doubts)
    fb_importer_warn (&self, NULL, "%s", doubt);
  copy_header (&self);
  FB_EACH (FbForeignTensor, tensor, foreign->tensors)
    if (!tensor->is_virtual)
      keep_names (&self, tensor);
  FB_EACH (FbForeignNode, node, foreign->nodes)
    add_node (&self, node);
  FB_EACH (FbForeignTensor, tensor, foreign->tensors)
    if (tensor->producer && !tensor->is_virtual)
      fb_importer_add_output (&self, tensor);

  fb_graph_clear_history (self.graph);
  return self.graph;
}

FbGraph *
fb_import_graph (const FbFoundGraph *found, GPtrArray *warnings, GError **error)
{
  g_autoptr (FbForeign) foreign = fb_foreign_read (found->json, error);
  if (!foreign)
    return NULL;

  /* Patterns are told by their shapes, which a first conversion finds. */
  g_object_unref (convert (foreign, NULL));
  if (fb_foreign_recognise (foreign) && !fb_foreign_sort (foreign, error))
    return NULL;
  return convert (foreign, warnings);
}
