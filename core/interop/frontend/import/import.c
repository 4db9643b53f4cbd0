#include "interop/frontend/import/import.h"

#include "base/text.h"
#include "graph/edit.h"
#include "interop/common/views.h"
#include "interop/common/vocabulary.h"
#include "interop/frontend/import/translate.h"

/* An output of one of our nodes. */
typedef struct {
  FbNode *node;
  const char *port; /* NULL for the first */
} Source;

typedef struct {
  FbForeign *foreign;
  FbGraph *graph;
  GHashTable *sources; /* from FbForeignTensor to Source */
  GHashTable *kept;    /* the ids that inputs and outputs will want */
  GPtrArray *warnings;
} Importer;

static void warn (Importer *self, const FbNode *node, const char *format, ...) G_GNUC_PRINTF (3, 4);

static void
warn (Importer *self, const FbNode *node, const char *format, ...)
{
  va_list args;
  va_start (args, format);
  if (self->warnings)
    g_ptr_array_add (self->warnings, fb_diagnostic_new_valist (
                                       FB_SEVERITY_WARNING, node ? node->id : NULL, format, args));
  va_end (args);
}

static JsonObject *
extra_of (JsonObject *json)
{
  return fb_json_get_object (json, FB_FRONTEND_EXTRA);
}

/* The frontend calls an unnamed node "3" or "relu.0", and an unnamed tensor "3::OUT_0". */
static gboolean
is_chosen (const char *name)
{
  return name[strspn (name, "0123456789")] != '\0' && !strstr (name, "::");
}

/* A name that is no valid id stays whole as the label. */
static FbNode *
add (Importer *self, const char *op, const char *name, JsonObject *attrs)
{
  FbNode *node = fb_graph_add (self->graph, op, name, attrs);
  if (name && !fb_check_id (name, NULL))
    fb_graph_set_node_key (self->graph, node, "label", fb_json_string (name));
  return node;
}

static void
wire (Importer *self, Source from, FbNode *to, const char *port)
{
  g_autofree char *source =
    from.port ? g_strconcat (from.node->id, ":", from.port, NULL) : g_strdup (from.node->id);
  JsonObject *inputs = fb_json_copy (fb_json_get_object (to->record, "inputs"));
  fb_json_set (inputs, port, fb_json_string (source));
  fb_graph_set_node_key (self->graph, to, "inputs", fb_json_from_object (inputs));
}

static const FbType *
type_of (Source source)
{
  if (!source.node->op)
    return NULL;
  int slot = source.port ? fb_port_find (source.node->op->outputs, source.port) : 0;
  return slot < 0 ? NULL : fb_node_get_type (source.node, slot);
}

static Source
add_views (Importer *self, Source source, JsonArray *steps, const char *name)
{
  FB_JSON_EACH_OBJECT (step, steps) {
    FbNode *view = add (self, fb_json_get_string (step, "op", "reshape"), name,
                        fb_json_copy (fb_json_get_object (step, "attrs")));
    wire (self, source, view, "x");
    source = (Source){ view };
  }
  return source;
}

static JsonNode *
dtype_of (const FbForeignTensor *tensor)
{
  return fb_json_string (tensor->has_dtype ? fb_dtype_name (tensor->type.dtype)
                                           : tensor->dtype_name);
}

static const char *
input_name (const FbForeignTensor *tensor)
{
  if (is_chosen (tensor->name))
    return tensor->name;
  FB_EACH (FbForeignNode, user, tensor->users)
    FB_EACH (FbForeignPort, port, user->inputs)
      if (port->tensor == tensor && !g_str_has_prefix (port->name, "IN_") && is_chosen (port->name))
        return port->name;
  return NULL;
}

static Source
add_input (Importer *self, const FbForeignTensor *tensor)
{
  JsonNode *value = fb_foreign_value (tensor);
  if (value) {
    JsonObject *attrs = fb_json_object ("value", value, "dtype", dtype_of (tensor), NULL);
    return (Source){ add (self, "constant", input_name (tensor), attrs) };
  }

  /* Our own export says which input this is a view of, and how that is filled. */
  JsonObject *extra = extra_of (tensor->json);
  const char *id = fb_json_get_string (extra, "input", NULL);
  if (id) {
    FbNode *input = fb_graph_find (self->graph, id);
    if (!input || input->op != &fb_op_input)
      input = add (self, "input", id, fb_json_copy (fb_json_get_object (extra, "attrs")));
    return add_views (self, (Source){ input }, fb_json_get_array (extra, "views"), NULL);
  }

  FbType stored = tensor->type, *type = &stored;
  for (int i = 0; i < type->rank; i++)
    if (tensor->repeated_axes >> i & 1)
      type->shape[i] = 1;

  JsonObject *attrs = fb_json_object ("dtype", dtype_of (tensor), NULL);
  if (type->rank > 0) {
    fb_json_set (attrs, "shape", fb_json_ints (type->shape, type->rank));
    fb_views_write_layout (attrs, type, FALSE);
    fb_json_set (attrs, "fill", fb_json_from_object (fb_translate_fill (tensor)));
  }
  FbNode *input = add (self, "input", input_name (tensor), attrs);
  if (!tensor->dtype_name)
    warn (self, input, "neither the tensor nor the graph has a data type, so f32 stands in");
  if (fb_json_get_bool (tensor->json, "is_pass_by_value", FALSE) && !fb_json_get (attrs, "fill"))
    warn (self, input, "the program passes this number at run time, so a random one stands in");
  if (tensor->is_virtual)
    warn (self, input, "the tensor is virtual, but no node writes it, which cuDNN refuses");
  return (Source){ input };
}

static void
remember (Importer *self, const FbForeignTensor *tensor, Source source)
{
  g_hash_table_insert (self->sources, (gpointer)tensor, g_memdup2 (&source, sizeof source));
}

static Source
source_of (Importer *self, const FbForeignTensor *tensor)
{
  if (!g_hash_table_contains (self->sources, tensor))
    remember (self, tensor, add_input (self, tensor));
  return *(Source *)g_hash_table_lookup (self->sources, tensor);
}

/* @name, unless an input or an output will want it. */
static char *
spare_name (Importer *self, const char *name)
{
  return g_hash_table_contains (self->kept, name) ? g_strconcat (name, "_op", NULL)
                                                  : g_strdup (name);
}

static char *
node_name (Importer *self, const FbForeignNode *node, const char *op)
{
  const FbForeignPort *first = node->outputs->len > 0 ? node->outputs->pdata[0] : NULL;
  g_auto (GStrv) words = g_strsplit (node->name, "::", 2);
  g_autofree char *joined = g_strjoinv ("_", words);
  const char *name = words[0] && is_chosen (words[0]) ? joined : op;
  if (name == op && first && first->tensor->is_virtual && is_chosen (first->tensor->name))
    name = first->tensor->name;
  return spare_name (self, name);
}

/* Warns, and keeps the warning in the graph. */
static void
add_note (Importer *self, FbNode *node, const char *text)
{
  char *all = node->note ? g_strconcat (node->note, "\n", text, NULL) : g_strdup (text);
  fb_graph_set_node_key (self->graph, node, "note", fb_json_take_string (all));
  warn (self, node, "%s", text);
}

static void
keep_unknown (Importer *self, const FbForeignNode *node, const char *why)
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
  FbNode *kept = add (self, op, name, attrs);
  FB_EACH (FbForeignPort, port, node->inputs)
    wire (self, source_of (self, port->tensor), kept, port->name);
  FB_EACH (FbForeignPort, port, node->outputs)
    remember (self, port->tensor, (Source){ kept, node->outputs->len > 1 ? port->name : NULL });

  g_autofree char *note = g_strdup_printf ("cuDNN's %s is kept, but cannot run: %s", tag, why);
  add_note (self, kept, note);
}

/* cuDNN rounds even a virtual tensor to its dtype, and we do so only where one is written. */
static void
match_dtype (Importer *self, FbNode *node, const FbForeignTensor *tensor)
{
  const FbType *inferred = fb_node_get_type (node, 0);
  if (!tensor->dtype_name || !node->op || !fb_attr_find (node->op->attrs, "dtype"))
    return;
  FbDtype dtype = tensor->type.dtype;
  gboolean is_rounded = tensor->is_virtual && (dtype == FB_F16 || dtype == FB_BF16);
  if (!tensor->has_dtype || !inferred || inferred->dtype != dtype || is_rounded)
    fb_graph_set_attr (self->graph, node, "dtype", dtype_of (tensor));
}

/* A log has its graphs before the frontend's inference, so ours fills in what they leave open. */
static void
match_shape (Importer *self, Source source, FbForeignTensor *tensor)
{
  const FbType *inferred = type_of (source);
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

static Source
add_step (Importer *self, Source source, const char *op, const char *attr, JsonNode *value)
{
  FbNode *node = add (self, op, NULL, fb_json_object (attr, value, NULL));
  wire (self, source, node, "x");
  return (Source){ node };
}

/* An input holds one entry of an axis whose stride is 0. This repeats it along @axes. */
static Source
repeat (Importer *self, Source source, const FbType *type, guint axes)
{
  for (int i = 0; i < type->rank; i++) {
    if (!(axes >> i & 1))
      continue;
    JsonObject *fill =
      fb_json_object ("kind", fb_json_string ("constant"), "value", fb_json_int (0), NULL);
    FbNode *zeros = add (self, "input", "zeros",
                         fb_json_object ("dtype", fb_json_string ("i32"), "shape",
                                         fb_json_ints (&type->shape[i], 1), "fill",
                                         fb_json_from_object (fill), NULL));
    source = add_step (self, source, "gather", "axis", fb_json_int (i));
    wire (self, (Source){ zeros }, source.node, "indices");
  }
  return source;
}

typedef struct {
  const FbTranslation *translation;
  GHashTable *nodes; /* from FbPart to FbNode */
  const FbPart *named;
} Parts;

static Source
add_part (Importer *self, Parts *parts, const FbPart *part)
{
  if (part->tensor)
    return repeat (self, source_of (self, part->tensor), &part->tensor->type,
                   part->tensor->producer ? 0 : part->tensor->repeated_axes & ~part->broadcasts);
  if (part->whole)
    return (Source){ add_part (self, parts, part->whole).node, part->port };
  if (g_hash_table_contains (parts->nodes, part))
    return (Source){ g_hash_table_lookup (parts->nodes, part) };

  g_autofree Source *sources = g_new0 (Source, part->wires->len);
  for (guint i = 0; i < part->wires->len; i++)
    sources[i] = add_part (self, parts, g_array_index (part->wires, FbPartWire, i).from);

  g_autofree char *name = part == parts->named
                            ? node_name (self, parts->translation->node, part->op)
                            : spare_name (self, part->op);
  fb_graph_begin (self->graph, "Import", NULL);
  FbNode *node = add (self, part->op, name, json_object_ref (part->attrs));
  for (guint i = 0; i < part->wires->len; i++)
    wire (self, sources[i], node, g_array_index (part->wires, FbPartWire, i).port);
  fb_graph_end (self->graph);
  g_hash_table_insert (parts->nodes, (gpointer)part, node);
  return (Source){ node };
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
add_node (Importer *self, const FbForeignNode *foreign)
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
  const char *label = fb_json_get_string (extra_of (foreign->json), "label", NULL);
  if (label)
    fb_graph_set_node_key (self->graph, node, "label", fb_json_string (label));
  FB_EACH (char, note, t.notes)
    add_note (self, node, note);

  for (FB_IN (FbPartResult, result, t.results)) {
    Source source = add_part (self, &parts, result->part);
    if (!source.port)
      match_dtype (self, add_part (self, &parts, find_maker (result->part)).node, result->tensor);
    if (result->tensor->has_namesake)
      warn (
        self, node,
        "its result has the name of an earlier one, and JSON 1.0 does not tell them apart. Each "
        "later node is wired to the latest: check that, or name the nodes in the program");
    match_shape (self, source, result->tensor);
    remember (self, result->tensor, source);
  }
}

/* Where a node has several results, their ports tell them apart. */
static const char *
output_name (const FbForeignTensor *tensor)
{
  if (is_chosen (tensor->name))
    return tensor->name;
  FB_EACH (FbForeignPort, port, tensor->producer->outputs)
    if (port->tensor == tensor && tensor->producer->outputs->len > 1)
      return port->name;
  return NULL;
}

static void
add_output (Importer *self, const FbForeignTensor *tensor)
{
  Source source = source_of (self, tensor);
  const FbType *type = type_of (source);
  if (type && tensor->has_dtype && type->dtype != tensor->type.dtype) {
    source = add_step (self, source, "cast", "dtype", dtype_of (tensor));
    type = type_of (source);
  }

  JsonArray *results = fb_json_get_array (extra_of (tensor->json), "outputs");
  g_autoptr (JsonObject) layout = json_object_new ();
  if (type && tensor->has_strides && fb_type_same_shape (type, &tensor->type)
      && !fb_type_equal (type, &tensor->type))
    fb_views_write_layout (layout, &tensor->type, TRUE);

  if (!results) {
    wire (self, source, add (self, "output", output_name (tensor), fb_json_copy (layout)), "x");
  }
  FB_JSON_EACH_OBJECT (result, results) {
    JsonArray *views = fb_json_get_array (result, "views");
    Source seen = add_views (self, source, views, NULL);
    FbNode *output = add (self, "output", fb_json_get_string (result, "name", NULL),
                          fb_json_copy (views ? NULL : layout));
    wire (self, seen, output, "x");
  }
}

static void
keep_names (Importer *self, const FbForeignTensor *tensor)
{
  JsonObject *extra = extra_of (tensor->json);
  g_hash_table_add (self->kept, (char *)fb_json_get_string (extra, "input", tensor->name));
  FB_JSON_EACH_OBJECT (result, fb_json_get_array (extra, "outputs"))
    g_hash_table_add (self->kept, (char *)fb_json_get_string (result, "name", ""));
}

static void
copy_header (Importer *self)
{
  static const char *const keys[] = { "title", "seed", "tf32" };
  JsonObject *json = self->foreign->json;
  const char *title = fb_json_get_string (fb_json_get_object (json, "context"), "name", "");
  if (*title)
    fb_graph_set_key (self->graph, "title", fb_json_string (title));
  for (gsize i = 0; i < G_N_ELEMENTS (keys); i++)
    if (fb_json_get (extra_of (json), keys[i]))
      fb_graph_set_key (self->graph, keys[i],
                        json_node_copy (fb_json_get (extra_of (json), keys[i])));
}

static FbGraph *
convert (FbForeign *foreign, GPtrArray *warnings)
{
  g_autoptr (GHashTable) sources = g_hash_table_new_full (NULL, NULL, NULL, g_free);
  g_autoptr (GHashTable) kept = g_hash_table_new (g_str_hash, g_str_equal);
  Importer self = { foreign, fb_graph_new (), sources, kept, warnings };

  g_autoptr (GPtrArray) doubts = fb_foreign_list_doubts (foreign);
  FB_EACH (char, doubt, doubts)
    warn (&self, NULL, "%s", doubt);
  copy_header (&self);
  FB_EACH (FbForeignTensor, tensor, foreign->tensors)
    if (!tensor->is_virtual)
      keep_names (&self, tensor);
  FB_EACH (FbForeignNode, node, foreign->nodes)
    add_node (&self, node);
  FB_EACH (FbForeignTensor, tensor, foreign->tensors)
    if (tensor->producer && !tensor->is_virtual)
      add_output (&self, tensor);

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
