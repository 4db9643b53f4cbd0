#include "draw/axis-names.h"

/* A longer expression is harder to read than its value. */
#define MAX_NAME 12
/* Past this many inputs or outputs of a node, the rest go without names. */
#define MAX_PORTS 16

typedef struct {
  const char *of[FB_MAX_RANK]; /* interned */
} Axes;

struct _FbAxisNames {
  FbGraph *graph;
  GHashTable *by_node; /* a GArray of Axes, one for each output */
};

const char *
fb_axis_names_get (const FbAxisNames *names, const FbNode *node, int slot, int axis)
{
  const GArray *outputs = names ? g_hash_table_lookup (names->by_node, node) : NULL;

  return outputs && (guint)slot < outputs->len ? g_array_index (outputs, Axes, slot).of[axis]
                                               : NULL;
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
      g_string_append (text, name);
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

static gboolean
equals (const FbAxisNames *names, const char *expression, gint64 extent)
{
  FbFraction value;

  return expression && strlen (expression) <= MAX_NAME
         && fb_expr_evaluate (expression, fb_graph_get_dims (names->graph), &value, NULL)
         && value.num == extent && value.den == 1;
}

static const char *
find_written (const FbAxisNames *names, const FbNode *node, const FbType *type, int axis)
{
  JsonNode *shape = fb_node_get_attr (node, "shape");
  JsonArray *list = fb_json_as_array (shape);
  const char *text = fb_json_as_string (list ? fb_json_at (list, axis) : shape, NULL);

  return equals (names, text, type->shape[axis]) ? g_intern_string (text) : NULL;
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
                     .dims = fb_graph_get_dims (names->graph),
                     .inputs = inputs };
  g_autoptr (FbDiagnostic) error = NULL;

  for (const FbWire *wire = node->wires; wire < node->wires + node->n_wires; wire++) {
    const FbType *type = fb_wire_get_type (wire);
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
  return !error && outputs[slot].type.shape[axis] == 2 * fb_node_get_type (node, slot)->shape[axis];
}

/* Among the inputs' axes of the same extent. */
static const char *
find_inherited (const FbAxisNames *names, const FbNode *node, int slot, int axis)
{
  const FbType *own = fb_node_get_type (node, slot);
  const char *candidates[MAX_PORTS * FB_MAX_RANK], *in_place = NULL;
  gboolean unanimous = TRUE;
  int count = 0;

  for (int i = 0; i < MIN (node->n_wires, MAX_PORTS); i++) {
    const FbType *type = fb_wire_get_type (&node->wires[i]);

    for (int k = 0; type && k < type->rank; k++) {
      const char *name = name_on_wire (names, &node->wires[i], k);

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
  for (int i = 0; i < count && !node->bypass; i++)
    if (follows (names, node, slot, axis, candidates[i]))
      return candidates[i];
  /* Any op may add an axis of extent 1. */
  return unanimous && own->shape[axis] > 1 ? candidates[0] : in_place;
}

/* Returns whether its names changed. */
static gboolean
name_node (FbAxisNames *names, const FbNode *node)
{
  const GArray *old = g_hash_table_lookup (names->by_node, node);
  guint count = node->op ? CLAMP (fb_port_count (node->op->outputs), 1, MAX_PORTS) : 1;
  Axes outputs[MAX_PORTS] = { 0 };

  for (int slot = 0; slot < (int)count; slot++) {
    const FbType *type = fb_node_get_type (node, slot);

    for (int axis = 0; type && axis < type->rank; axis++) {
      const char *written = slot ? NULL : find_written (names, node, type, axis);

      outputs[slot].of[axis] = written ? written : find_inherited (names, node, slot, axis);
    }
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

  return dims && fb_dims_names (dims)[0];
}

FbAxisNames *
fb_axis_names_new (FbGraph *graph)
{
  FbAxisNames *names = g_new (FbAxisNames, 1);

  *names =
    (FbAxisNames){ graph, g_hash_table_new_full (NULL, NULL, NULL, (GDestroyNotify)g_array_unref) };
  if (has_dims (names))
    FB_EACH (FbNode, node, fb_graph_get_order (graph))
      name_node (names, node);
  return names;
}

void
fb_axis_names_free (FbAxisNames *names)
{
  g_hash_table_unref (names->by_node);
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
  FB_EACH (FbNode, node, fb_graph_get_order (names->graph)) {
    if (!g_hash_table_contains (waiting, node) || !name_node (names, node))
      continue;
    g_ptr_array_add (renamed, node);
    for (int i = 0; i < node->n_uses; i++)
      g_hash_table_add (waiting, node->uses[i]->to);
  }
  return renamed;
}
