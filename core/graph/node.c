#include "graph/private.h"

#include <string.h>

const char *const fb_node_keys[] = { "id",     "op",       "label", "inputs", "attrs",
                                     "bypass", "position", "note",  NULL };

/* Beyond this a canvas's arithmetic loses whole pixels. */
#define FARTHEST 1e9

void
fb_node_free (Node *node)
{
  g_clear_pointer (&node->base.record, json_object_unref);
  g_ptr_array_unref (node->base.diagnostics);
  g_free (node->base.wires);
  g_free (node->id);
  g_free (node->cycle);
  g_clear_pointer (&node->findings, g_ptr_array_unref);
  g_clear_pointer (&node->obstacle, fb_diagnostic_free);
  fb_typing_clear (&node->own);
  g_free (node);
}

void
fb_node_read (Node *node)
{
  FbNode *base = &node->base;
  JsonArray *position = fb_json_get_array (base->record, "position");

  base->op_name = fb_json_get_string (base->record, "op", "");
  if (!base->op || base->block || g_ascii_strcasecmp (base->op->name, base->op_name) != 0)
    base->op = fb_op_find (base->op_name);
  base->attrs = fb_json_get_object (base->record, "attrs");
  base->block = base->op == &fb_op_block ? fb_node_find_block (base) : NULL;
  if (base->block)
    base->op = &base->block->op;
  base->label = fb_json_get_string (base->record, "label", NULL);
  base->note = fb_json_get_string (base->record, "note", NULL);
  base->bypass = fb_json_get_bool (base->record, "bypass", FALSE);
  base->x = fb_json_as_real (fb_json_at (position, 0), NAN);
  base->y = fb_json_as_real (fb_json_at (position, 1), NAN);
  base->has_position =
    fb_json_length (position) == 2 && fabs (base->x) <= FARTHEST && fabs (base->y) <= FARTHEST;
  if (!base->has_position)
    base->x = base->y = 0;
}

void
fb_node_read_wires (Node *node)
{
  FbNode *base = &node->base;
  JsonObject *inputs = fb_json_get_object (base->record, "inputs");
  int count = inputs ? (int)json_object_get_size (inputs) : 0;

  node->ports_version = base->block ? base->block->ports_version : 0;
  base->wires = g_new (FbWire, count);
  FB_JSON_EACH_MEMBER (port, value, inputs) {
    const char *source = fb_json_as_string (value, NULL);
    int slot = base->op ? fb_port_find (base->op->inputs, port) : -1;

    /* Operands are kept by slot, so one wire to x999999999 must not size that array. */
    if (slot > count + 1024 && !base->block)
      slot = -1;
    if (source)
      base->wires[base->n_wires++] =
        (FbWire){ base, port, slot, source, NULL, -1, fb_graph_split_path (base->graph, source) };
  }
}

const FbType *
fb_node_get_type (const FbNode *node, int slot)
{
  const FbOperand *operand = fb_typing_get (NODE (node)->typing, slot);

  return operand ? &operand->type : NULL;
}

gboolean
fb_node_has_ports (const FbNode *node)
{
  return node->op && node->op != &fb_op_block;
}

int
fb_node_find_output (const FbNode *node, const char *source)
{
  const char *colon = strchr (source, ':');

  if (!fb_node_has_ports (node))
    return colon ? -1 : 0;
  return colon ? fb_port_find (node->op->outputs, colon + 1) : node->op->outputs[0].name ? 0 : -1;
}

const FbWire *
fb_node_get_wire (const FbNode *node, int slot)
{
  for (int i = 0; i < node->n_wires && slot >= 0; i++)
    if (node->wires[i].slot == slot)
      return &node->wires[i];
  return NULL;
}

const FbType *
fb_wire_get_type (const FbWire *wire)
{
  const FbOperand *operand = NULL;

  if (wire && wire->from)
    operand = fb_scope_read (&(Scope){ wire->to->graph, wire->to->graph->shown }, wire, NULL);
  return operand ? &operand->type : NULL;
}

JsonNode *
fb_node_get_attr (const FbNode *node, const char *name)
{
  return fb_json_get (node->attrs, fb_json_find_key (node->attrs, name));
}

gboolean
fb_node_is_weight (const FbNode *node)
{
  return fb_json_as_bool (fb_node_get_attr (node, "weight"), FALSE);
}

char *
fb_node_format_port (const FbNode *node, int slot)
{
  if (!node->op || slot < 0 || slot >= fb_port_count (node->op->outputs))
    return g_strdup (node->id);
  return g_strconcat (node->id, ":", node->op->outputs[slot].name, NULL);
}

char *
fb_node_format_source (const FbNode *node, int slot)
{
  return slot == 0 ? g_strdup (node->id) : fb_node_format_port (node, slot);
}

const char *
fb_node_find_key (const FbNode *node, const char *port)
{
  return fb_json_find_key (fb_json_get_object (node->record, "inputs"), port);
}

const char *
fb_node_get_source (const FbNode *node, const char *port)
{
  return fb_json_get_string (fb_json_get_object (node->record, "inputs"),
                             fb_node_find_key (node, port), NULL);
}
