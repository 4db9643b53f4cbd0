#include "draw/axis-scope.h"
#include "graph/block.h"

/* Past this many inputs or outputs of a node, the rest go without names. */
#define MAX_PORTS 16
/* And so do instances, past this many nodes of their definitions for one edit. */
#define BUDGET 2000

typedef struct {
  const char *of[FB_MAX_RANK]; /* interned */
} Axes;

const char *
fb_axis_names_get (const FbAxisNames *names, const FbNode *node, int slot, int axis)
{
  const GArray *outputs = names ? g_hash_table_lookup (names->by_node, node) : NULL;

  return outputs && (guint)slot < outputs->len ? g_array_index (outputs, Axes, slot).of[axis]
                                               : NULL;
}

/* A long name keeps the first three letters of each word: sequence_length is seq_len. */
static void
append_name (GString *text, const char *name)
{
  gboolean is_long = g_utf8_strlen (name, -1) > FB_MAX_AXIS_NAME;
  int letters = 0;

  for (const char *at = name; *at; at = g_utf8_next_char (at)) {
    gunichar c = g_utf8_get_char (at);

    letters = g_unichar_isupper (c) ? 1 : g_unichar_isalpha (c) ? letters + 1 : 0;
    if (!is_long || letters <= 3)
      g_string_append_unichar (text, c);
  }
}

char *
fb_axis_names_format (const FbAxisNames *names, const FbNode *node, int slot)
{
  const FbType *type = fb_node_get_type (node, slot);
  GString *text;

  if (!type)
    return NULL;
  text = g_string_new ("[");
  for (int axis = 0; axis < type->rank; axis++) {
    const char *name = fb_axis_names_get (names, node, slot, axis);

    g_string_append (text, axis ? ", " : "");
    if (name)
      append_name (text, name);
    else
      g_string_append_printf (text, "%" G_GINT64_FORMAT, type->shape[axis]);
  }
  return g_string_free (g_string_append_c (text, ']'), FALSE);
}

static const char *
name_on_wire (const FbAxisNames *names, const FbWire *wire, int axis)
{
  return fb_axis_names_get (names, wire->from, wire->from_slot, axis);
}

static const FbType *
type_on_wire (const FbAxisNames *names, const FbWire *wire)
{
  return fb_scope_get_type (names, wire->from, wire->from_slot);
}

/* Whether that axis of an output doubles with the inputs' axes that are called @name. The op's own
 * inference says so, and so no op needs a rule for names. */
static gboolean
follows (const FbAxisNames *names, const FbNode *node, int slot, int axis, const char *name)
{
  FbOperand inputs[MAX_PORTS] = { 0 }, outputs[FB_MAX_OUTPUTS];
  FbOpNode trial = { .op = node->op,
                     .id = node->id,
                     .attrs = node->attrs,
                     .dims = fb_scope_get_dims (names, node),
                     .inputs = inputs };
  g_autoptr (FbDiagnostic) error = NULL;

  for (const FbWire *wire = node->wires; wire < node->wires + node->n_wires; wire++) {
    const FbType *type = type_on_wire (names, wire);
    FbType *doubled;

    if (!type || (guint)wire->slot >= MAX_PORTS)
      return FALSE;
    doubled = &inputs[wire->slot].type;
    *doubled = *type;
    for (int i = 0; i < type->rank; i++)
      doubled->shape[i] *= name_on_wire (names, wire, i) == name ? 2 : 1;
    fb_type_set_layout (doubled, FB_ROW_MAJOR);
    trial.n_inputs = MAX (trial.n_inputs, wire->slot + 1);
  }
  error = fb_op_infer (&trial, outputs);
  return !error
         && outputs[slot].type.shape[axis]
              == 2 * fb_scope_get_type (names, node, slot)->shape[axis];
}

/* Among the inputs' axes of the same extent. */
static const char *
find_inherited (const FbAxisNames *names, const FbNode *node, int slot, int axis)
{
  const FbType *own = fb_scope_get_type (names, node, slot);
  const char *candidates[MAX_PORTS * FB_MAX_RANK], *in_place = NULL;
  gboolean unanimous = TRUE, has_unnamed = FALSE;
  int count = 0;

  for (int i = 0; i < MIN (node->n_wires, MAX_PORTS); i++) {
    const FbType *type = type_on_wire (names, &node->wires[i]);

    for (int k = 0; type && k < type->rank; k++) {
      const char *name = name_on_wire (names, &node->wires[i], k);

      has_unnamed |= !name && type->shape[k] == own->shape[axis];
      if (!name || type->shape[k] != own->shape[axis])
        continue;
      candidates[count++] = name;
      unanimous &= name == candidates[0];
      if (!in_place && type->rank - k == own->rank - axis)
        in_place = name;
    }
  }
  if (!count || (unanimous && in_place))
    return in_place;
  for (int i = 0; i < count && !node->bypass && !node->block; i++)
    if (follows (names, node, slot, axis, candidates[i]))
      return candidates[i];
  /* Any op may add an axis of extent 1. */
  return unanimous && !has_unnamed && own->shape[axis] > 1 ? candidates[0] : in_place;
}

/* An argument keeps the names that it has outside, as far as they mean the same in here. */
static const char *
find_passed (const FbAxisNames *names, const FbNode *node, const FbType *type, int axis)
{
  const FbNode *instance = names->instance;
  const FbWire *wire =
    instance ? fb_node_get_wire (instance, fb_port_find (instance->op->inputs, node->id)) : NULL;
  const char *name = wire ? name_on_wire (names->outer, wire, axis) : NULL;

  return fb_scope_translate (names->top, name, type->shape[axis]);
}

static const char *
find_name (const FbAxisNames *names, const FbNode *node, int slot, const FbType *type, int axis)
{
  JsonNode *shape = slot ? NULL : fb_node_get_attr (node, "shape");
  JsonArray *list = fb_json_as_array (shape);

  if (node->op == &fb_op_argument)
    return find_passed (names, node, type, axis);
  if (!shape || node->bypass)
    return find_inherited (names, node, slot, axis);
  return fb_scope_translate (
    names, fb_json_as_string (list ? fb_json_at (list, axis) : shape, NULL), type->shape[axis]);
}

static FbAxisNames *
names_new (FbGraph *graph)
{
  FbAxisNames *names = g_new (FbAxisNames, 1);

  *names =
    (FbAxisNames){ graph, g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify)g_array_unref),
                   .top = names };
  return names;
}

static gboolean name_node (FbAxisNames *names, const FbNode *node);

/* The names in the first pass of @instance. */
static FbAxisNames *
look_inside (FbAxisNames *names, const FbNode *instance)
{
  GString *prefix = g_string_append (g_string_new (names->prefix), instance->id);
  FbAxisNames *inner = names_new (instance->block);
  gint64 first, count;
  FbPlace place;

  if (fb_graph_locate (names->top->graph, prefix->str, &place, NULL)
      && fb_place_get_passes (&place, &first, &count))
    g_string_append_printf (prefix, "/%" G_GINT64_FORMAT, first);
  inner->prefix = g_string_free (g_string_append_c (prefix, '/'), FALSE);
  inner->instance = instance;
  inner->outer = names;
  inner->top = names->top;
  FB_EACH (FbNode, node, fb_graph_get_order (inner->graph))
    if (names->top->budget-- > 0)
      name_node (inner, node);
  return inner;
}

/* Returns whether its names changed. */
static gboolean
name_node (FbAxisNames *names, const FbNode *node)
{
  const GArray *old = g_hash_table_lookup (names->by_node, node);
  guint count = node->op ? CLAMP (fb_port_count (node->op->outputs), 1, MAX_PORTS) : 1;
  g_autoptr (FbAxisNames) inner = node->block && !node->bypass && fb_scope_get_type (names, node, 0)
                                    ? look_inside (names, node)
                                    : NULL;
  Axes outputs[MAX_PORTS] = { 0 };

  for (int slot = 0; slot < (int)count; slot++) {
    const FbType *type = fb_scope_get_type (names, node, slot);
    const FbNode *port =
      inner && type && node->op ? fb_graph_find (inner->graph, node->op->outputs[slot].name) : NULL;

    for (int axis = 0; type && axis < type->rank; axis++)
      outputs[slot].of[axis] =
        port ? fb_axis_names_get (inner, port, 0, axis) : find_name (names, node, slot, type, axis);
  }
  if (old && old->len == count && memcmp (old->data, outputs, count * sizeof (Axes)) == 0)
    return FALSE;
  g_hash_table_insert (
    names->by_node, (gpointer)node,
    g_array_append_vals (g_array_new (FALSE, FALSE, sizeof (Axes)), outputs, count));
  return TRUE;
}

static gboolean
has_dims (const FbAxisNames *names)
{
  const FbDims *dims = fb_graph_get_dims (names->graph);

  return fb_graph_get_blocks (names->graph)->len || (dims && fb_dims_names (dims)[0]);
}

static void
begin_naming (FbAxisNames *names)
{
  names->budget = BUDGET;
  names->instance = fb_scope_find_instance (names->graph);
  names->outer = names->instance ? fb_axis_names_new (names->instance->graph) : NULL;
}

FbAxisNames *
fb_axis_names_new (FbGraph *graph)
{
  FbAxisNames *names = names_new (graph);

  if (!has_dims (names))
    return names;
  begin_naming (names);
  FB_EACH (FbNode, node, fb_graph_get_order (graph))
    name_node (names, node);
  g_clear_pointer (&names->outer, fb_axis_names_free);
  return names;
}

void
fb_axis_names_free (FbAxisNames *names)
{
  g_hash_table_unref (names->by_node);
  g_free (names->prefix);
  g_free (names);
}

GPtrArray *
fb_axis_names_update (FbAxisNames *names, const FbChange *change)
{
  g_autoptr (GHashTable) waiting = g_hash_table_new (NULL, NULL);
  GPtrArray *renamed = g_ptr_array_new ();

  FB_EACH (FbNode, node, change->added)
    g_hash_table_add (waiting, node);
  FB_EACH (FbNode, node, change->changed)
    g_hash_table_add (waiting, node);
  if (!g_hash_table_size (waiting) || !(has_dims (names) || g_hash_table_size (names->by_node)))
    return renamed;
  begin_naming (names);
  FB_EACH (FbNode, node, fb_graph_get_order (names->graph)) {
    if (!g_hash_table_contains (waiting, node) || !name_node (names, node))
      continue;
    g_ptr_array_add (renamed, node);
    for (int i = 0; i < node->n_uses; i++)
      g_hash_table_add (waiting, node->uses[i]->to);
  }
  g_clear_pointer (&names->outer, fb_axis_names_free);
  return renamed;
}
