#include "worker/server/health-gradients.h"

#include "base/text.h"
#include "graph/gradients.h"

static char *
name_gradient (const FbNode *node, int slot, const char *loss)
{
  g_autofree char *port = fb_node_format_port (node, slot);

  return g_strdup_printf ("%s%c%s", port, FB_GRADIENT_MARK, loss);
}

/* The nodes on a way from some x of the backward pass @loss to its y. */
static GHashTable *
find_nodes_between (FbGraph *flat, const char *loss)
{
  g_autoptr (GHashTable) behind_x = g_hash_table_new (NULL, NULL);
  GHashTable *between = g_hash_table_new (NULL, NULL);
  GPtrArray *order = fb_graph_get_order (flat);

  FB_EACH (FbNode, node, order) {
    g_autofree char *own = fb_node_name_loss (node);

    if (g_strcmp0 (own, loss) != 0)
      continue;
    g_hash_table_add (behind_x, fb_node_get_wire (node, FB_GRAD_X)->from);
    g_hash_table_add (between, fb_node_get_wire (node, FB_GRAD_Y)->from);
  }
  FB_EACH (FbNode, node, order)
    for (int i = 0; i < node->n_wires; i++)
      if (g_hash_table_contains (behind_x, node->wires[i].from))
        g_hash_table_add (behind_x, node);
  for (guint at = order->len; at-- > 0;) {
    const FbNode *node = order->pdata[at];

    for (int i = 0; i < node->n_wires && g_hash_table_contains (between, node); i++)
      if (g_hash_table_contains (behind_x, node->wires[i].from))
        g_hash_table_add (between, node->wires[i].from);
  }
  return between;
}

static gboolean
is_read (const FbNode *node, int slot)
{
  for (int i = 0; i < node->n_uses; i++)
    if (node->uses[i]->from_slot == slot)
      return TRUE;
  return FALSE;
}

GPtrArray *
fb_list_gradient_wires (FbGraph *flat)
{
  g_autoptr (GPtrArray) losses = fb_graph_list_losses (flat);
  GPtrArray *wires = g_ptr_array_new_with_free_func (g_free);

  FB_EACH (char, loss, losses) {
    g_autoptr (GHashTable) between = find_nodes_between (flat, loss);

    FB_EACH (FbNode, node, fb_graph_get_order (flat))
      for (int slot = 0; g_hash_table_contains (between, node) && node->op->outputs[slot].name;
           slot++) {
        const FbType *type = fb_node_get_type (node, slot);

        if (type && fb_dtype_is_float (type->dtype) && is_read (node, slot))
          g_ptr_array_add (wires, name_gradient (node, slot, loss));
      }
  }
  return wires;
}

typedef struct {
  const char *loss;
  GHashTable *stats;
} Search;

/* NULL if the pass does not go through that output. */
static const FbStats *
stats_of (const Search *search, const FbNode *node, int slot)
{
  g_autofree char *name = name_gradient (node, slot, search->loss);

  return g_hash_table_lookup (search->stats, name);
}

/* An output of a reader of @wire whose gradient is bad too. Else @readers gets the ids of those
 * readers that the pass goes through. */
static FbWire
find_bad_reader (const Search *search, FbWire wire, GPtrArray *readers)
{
  g_ptr_array_set_size (readers, 0);
  for (int i = 0; i < wire.from->n_uses; i++) {
    FbNode *reader = wire.from->uses[i]->to;

    for (int slot = 0; wire.from->uses[i]->from_slot == wire.from_slot && reader->op
                       && reader->op->outputs[slot].name;
         slot++) {
      const FbStats *stats = stats_of (search, reader, slot);

      if (stats && stats->nan + stats->inf > 0)
        return (FbWire){ .from = reader, .from_slot = slot };
      if (stats && !g_ptr_array_find (readers, reader->id, NULL))
        g_ptr_array_add (readers, (char *)reader->id);
    }
  }
  return (FbWire){ 0 };
}

FbDiagnostic *
fb_blame_backward (const FbNode *grad, const char *result, GHashTable *stats)
{
  g_autofree char *loss = fb_node_name_loss (grad);
  g_autoptr (GPtrArray) readers = g_ptr_array_new ();
  Search search = { loss, stats };

  if (!loss)
    return NULL;

  FbWire at = *fb_node_get_wire (grad, FB_GRAD_X);
  for (FbWire next = at; next.from; next = find_bad_reader (&search, at, readers))
    at = next;

  const FbStats *found = stats_of (&search, at.from, at.from_slot);
  if (!found || readers->len == 0)
    return NULL;

  gint64 count = found->nan > 0 ? found->nan : found->inf;
  g_autofree char *many = fb_format_count (count);
  g_autofree char *who =
    fb_format_list ((const char *const *)readers->pdata, (int)readers->len, "or");
  FbDiagnostic *warning =
    fb_diagnostic_new (FB_SEVERITY_WARNING, readers->len == 1 ? readers->pdata[0] : at.from->id,
                       "The NaN or infinity in %s begins in the backward pass of %s: %s %s of the "
                       "gradient by %s %s %s.",
                       result, who, many, count == 1 ? "cell" : "cells", at.from->id,
                       count == 1 ? "is" : "are", found->nan > 0 ? "NaN" : "infinite");
  if (found->nan == 0 && fb_node_get_type (at.from, at.from_slot)->dtype == FB_F16)
    fb_diagnostic_set_fix (warning, "f16 ends at 65504: would a smaller dy, or bf16, do?");
  return warning;
}
