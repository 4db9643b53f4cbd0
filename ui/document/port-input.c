#include "document/port-input.h"

#include "base/text.h"
#include "graph/block.h"
#include "graph/library.h"
#include "palette/op-search.h"

#include <math.h>

#define CONSTANT(value) "'fill': {'kind': 'constant', 'value': " value "}"
#define WEIGHT(fan_in) "'weight': true, 'fill': {'kind': 'normal', 'std': <~" fan_in ">}"
#define NORMS "layer_norm rms_norm"
#define CHANNEL_NORMS "batch_norm group_norm"

/* The attributes are JSON members with ' for ". <x> is the shape at the port x, <x.-1> its last
 * extent, <#x.-1> that as a plain number, and <~x.-1> one over its root. The first row whose ports
 * are wired counts. The dtype is that of the first wire, unless the row has one. */
static const struct {
  const char *ops, *ports, *attrs;
  const char *id; /* after the reader's; NULL for the port's name */
  int rank;       /* of the first wire; 0 for any */
} wants[] = {
  { "matmul", "b", "'shape': [<a.-1>, <a.-1>], " WEIGHT ("a.-1"), "weight" },
  { "matmul_fp8", "b", "'shape': [<a.-1>, <a.-1>], 'layout': 'col_major', 'weight': true",
    "weight" },
  { "matmul matmul_fp8", "a", "'shape': [64, <b.-2>]" },
  { "matmul_fp8", "a", "'shape': [64, 64], 'dtype': 'f8e4m3'" },
  { "matmul_fp8", "descale_a descale_b scale_c", "'shape': [1], 'dtype': 'f32', " CONSTANT ("1") },
  { "matmul matmul_fp8", "m_override", "'shape': [1], 'dtype': 'i32', " CONSTANT ("<a.-2>") },
  { "matmul matmul_fp8", "n_override", "'shape': [1], 'dtype': 'i32', " CONSTANT ("<b.-1>") },
  { "matmul matmul_fp8", "k_override", "'shape': [1], 'dtype': 'i32', " CONSTANT ("<a.-1>") },
  { "moe_grouped_matmul", "weight", "'shape': [4, <token.-1>, <token.-1>], " WEIGHT ("token.-1"),
    "weight" },
  { "moe_grouped_matmul", "first_token_offset",
    "'shape': [<weight.0>], 'dtype': 'i32', 'fill': {'kind': 'range', 'step': "
    "'<#token.-2>/<#weight.0>'}" },
  { "moe_grouped_matmul", "bias", "'shape': [<weight.0>, <weight.2>], 'weight': true", "bias" },
  { "conv conv_transpose", "w", "'shape': [<x.1>, <x.1>, 3], " WEIGHT ("x.1"), "weight", 3 },
  { "conv conv_transpose", "w", "'shape': [<x.1>, <x.1>, 3, 3], " WEIGHT ("x.1"), "weight", 4 },
  { "conv conv_transpose", "w", "'shape': [<x.1>, <x.1>, 3, 3, 3], " WEIGHT ("x.1"), "weight", 5 },
  { "conv", "x", "'shape': [1, <w.1>, 32, 32]", NULL, 4 },
  { "conv", "bias", "'shape': [<w.0>], 'weight': true, " CONSTANT ("0"), "bias" },
  { "conv_transpose", "bias", "'shape': [<w.1>], 'weight': true, " CONSTANT ("0"), "bias" },
  { NORMS, "scale", "'shape': [<x.-1>], 'weight': true, " CONSTANT ("1"), "weight" },
  { NORMS, "bias", "'shape': [<x.-1>], 'weight': true, " CONSTANT ("0"), "bias" },
  { CHANNEL_NORMS, "scale", "'shape': [<x.1>], 'weight': true, " CONSTANT ("1"), "weight" },
  { CHANNEL_NORMS, "bias", "'shape': [<x.1>], 'weight': true, " CONSTANT ("0"), "bias" },
  { "batch_norm", "mean", "'shape': [<x.1>], 'weight': true, " CONSTANT ("0"), "running_mean" },
  { "batch_norm", "var", "'shape': [<x.1>], 'weight': true, " CONSTANT ("1"), "running_var" },
  { "sdpa", "v", "'shape': <k>" },
  { "sdpa", "bias", "'shape': [1, 1, <q.2>, <k.2>]" },
  { "sdpa", "mask", "'shape': [1, 1, <q.2>, <k.2>], 'dtype': 'bool'" },
  { "sdpa", "sink", "'shape': [1, <q.1>, 1, 1], 'dtype': 'f32', 'weight': true", "sinks" },
  { "sdpa", "seq_len_q", "'shape': [<q.0>], 'dtype': 'i32', " CONSTANT ("<q.2>") },
  { "sdpa", "seq_len_kv", "'shape': [<q.0>], 'dtype': 'i32', " CONSTANT ("<k.2>") },
  { "gather", "indices",
    "'shape': [16], 'dtype': 'i32', 'fill': {'kind': 'uniform', 'high': <x.0>}" },
  { "cross_entropy", "targets",
    "'shape': [<logits.0>], 'dtype': 'i32', 'fill': {'kind': 'uniform', 'high': <logits.1>}" },
  { "rope", "cos sin", "'shape': [<x.-2>, '<#x.-1>/2'], 'fill': {'kind': 'uniform', 'low': -1}" },
  { "select", "cond", "'shape': <a>, 'dtype': 'bool'" },
};

typedef struct {
  const FbAxisNames *names;
  const FbNode *reader;
  gboolean missing;
} Context;

static JsonNode *
extent_of (const FbAxisNames *names, const FbWire *wire, int axis)
{
  const char *name = fb_axis_names_get (names, wire->from, wire->from_slot, axis);

  return name ? fb_json_string (name) : fb_json_int (fb_wire_get_type (wire)->shape[axis]);
}

static JsonNode *
shape_of (const FbAxisNames *names, const FbWire *wire, int first_axis)
{
  JsonArray *shape = json_array_new ();

  for (int axis = first_axis; axis < fb_wire_get_type (wire)->rank; axis++)
    json_array_add_element (shape, extent_of (names, wire, axis));
  return fb_json_from_array (shape);
}

static gboolean
substitute (const GMatchInfo *match, GString *out, gpointer data)
{
  Context *context = data;
  g_auto (GStrv) parts = g_match_info_fetch_all (match);
  const FbNode *reader = context->reader;
  const FbWire *wire = fb_node_get_wire (reader, fb_port_find (reader->op->inputs, parts[2]));
  const FbType *type = wire ? fb_wire_get_type (wire) : NULL;
  int axis = parts[3] ? (int)g_ascii_strtoll (parts[3], NULL, 10) : 0;
  g_autoptr (JsonNode) value = NULL;

  axis += type && axis < 0 ? type->rank : 0;
  context->missing = !type || axis < 0 || axis >= type->rank;
  if (context->missing)
    return TRUE;
  if (*parts[1] == '~') {
    g_autofree char *root = fb_format_real (1 / sqrt ((double)type->shape[axis]), 2);

    g_string_append (out, root);
    return FALSE;
  }
  value = parts[3] ? extent_of (*parts[1] ? NULL : context->names, wire, axis)
                   : shape_of (context->names, wire, 0);
  fb_json_append (out, value);
  return FALSE;
}

/* NULL if it mentions a port that has no type. */
static JsonObject *
fill_in (const char *members, const FbAxisNames *names, const FbNode *reader)
{
  g_autoptr (GRegex) reference = g_regex_new ("<([#~]?)(\\w+)(?:\\.(-?\\d))?>", 0, 0, NULL);
  g_autofree char *pattern = g_strdelimit (g_strdup_printf ("{%s}", members), "'", '"');
  Context context = { names, reader };
  g_autofree char *text =
    g_regex_replace_eval (reference, pattern, -1, 0, 0, substitute, &context, NULL);

  return context.missing ? NULL : fb_json_parse_object (text, -1, NULL);
}

static const FbWire *
find_first_wire (const FbNode *reader, int except)
{
  const FbWire *first = NULL;

  for (const FbWire *wire = reader->wires; wire < reader->wires + reader->n_wires; wire++)
    if (wire->slot != except && fb_wire_get_type (wire) && (!first || wire->slot < first->slot))
      first = wire;
  return first;
}

/* For any other port: the first of some usual types that the op's inference takes. */
static JsonObject *
try_usual (FbGraph *graph, const FbAxisNames *names, const FbNode *reader, int slot)
{
  const FbWire *wire = find_first_wire (reader, slot);
  const FbType *like = wire ? fb_wire_get_type (wire) : NULL;
  FbDtype own = like ? like->dtype : FB_F32, dtypes[] = { own, FB_I32, FB_BOOL, FB_F32 };
  FbType shapes[] = { like ? *like : FB_TYPE (own, 64, 64),
                      like ? fb_type (own, 1, &like->shape[like->rank - 1]) : FB_TYPE (own, 64),
                      FB_TYPE (own, 1), FB_TYPE (own, 1, 8, 32, 32) };

  for (guint i = 0; i < G_N_ELEMENTS (shapes); i++)
    for (guint k = 0; k < G_N_ELEMENTS (dtypes); k++) {
      FbType type = fb_type (dtypes[k], shapes[i].rank, shapes[i].shape);

      if (fb_node_accepts (graph, reader, slot, &type))
        return fb_json_object ("dtype", fb_json_string (fb_dtype_name (type.dtype)), "shape",
                               like && i < 2 ? shape_of (names, wire, like->rank - type.rank)
                                             : fb_json_ints (type.shape, type.rank),
                               NULL);
    }
  return fb_op_starter (&fb_op_input, NULL);
}

/* The library has each of its blocks in use, and so knows what their arguments are. */
static JsonObject *
ask_library (FbGraph *graph, const FbNode *reader, const char *port)
{
  g_autoptr (GPtrArray) entries = fb_library_list ();

  FB_EACH (FbLibraryEntry, entry, entries) {
    const FbNode *argument = g_str_equal (entry->name, fb_block_get_name (reader->block))
                               ? fb_graph_find (entry->block, port)
                               : NULL;
    const FbType *type = argument ? fb_node_get_type (argument, 0) : NULL;
    g_autoptr (FbAxisNames) names = type ? fb_axis_names_new (entry->block) : NULL;
    JsonArray *shape;

    if (!type)
      continue;
    shape = json_array_new ();
    for (int axis = 0; axis < type->rank; axis++) {
      const char *name = fb_axis_names_get (names, argument, 0, axis);
      gboolean known =
        name && fb_expr_evaluate (name, fb_graph_get_dims (graph), &(FbFraction){ 0 }, NULL);

      json_array_add_element (shape,
                              known ? fb_json_string (name) : fb_json_int (type->shape[axis]));
    }
    return fb_json_object ("dtype", fb_json_string (fb_dtype_name (type->dtype)), "shape",
                           fb_json_from_array (shape), NULL);
  }
  return NULL;
}

static gboolean
is_among (const char *word, const char *words)
{
  g_auto (GStrv) each = g_strsplit (words, " ", -1);

  return g_strv_contains ((const char *const *)each, word);
}

FbNode *
fb_add_input_for (FbGraph *graph, const FbAxisNames *names, const FbNode *reader, int slot)
{
  g_autofree char *port = fb_port_name (reader->op->inputs, slot);
  const FbWire *wire = find_first_wire (reader, slot);
  const FbType *like = wire ? fb_wire_get_type (wire) : NULL;
  JsonObject *known = reader->block ? ask_library (graph, reader, port) : NULL;

  if (known)
    return fb_graph_add (graph, "input", port, known);
  for (guint i = 0; i < G_N_ELEMENTS (wants); i++) {
    gboolean applies = is_among (reader->op->name, wants[i].ops) && is_among (port, wants[i].ports)
                       && (!wants[i].rank || (like && like->rank == wants[i].rank));
    JsonObject *attrs = applies ? fill_in (wants[i].attrs, names, reader) : NULL;
    g_autofree char *id = g_strjoin (".", reader->id, wants[i].id, NULL);

    if (!attrs)
      continue;
    if (like && !fb_json_get (attrs, "dtype"))
      fb_json_set (attrs, "dtype", fb_json_string (fb_dtype_name (like->dtype)));
    return fb_graph_add (graph, "input", wants[i].id ? id : port, attrs);
  }
  return fb_graph_add (graph, "input", port, try_usual (graph, names, reader, slot));
}
