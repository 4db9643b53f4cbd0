#include "graph/private.h"

#include <string.h>

/* Blocks that hold nothing but instances and ports add no nodes, yet take time to expand. */
#define MOST_STEPS (10 * FB_MAX_NODES)
#define SATURATED ((gint64)1 << 20)
G_STATIC_ASSERT (SATURATED > MOST_STEPS);

void
fb_typing_clear (Typing *typing)
{
  g_free (typing->outputs);
  g_clear_pointer (&typing->diagnostics, g_ptr_array_unref);
  g_clear_pointer (&typing->passes, g_ptr_array_unref);
  *typing = (Typing){ FB_NODE_WAITING };
}

void
fb_typing_report (Typing *typing, FbDiagnostic *diagnostic)
{
  if (!typing->diagnostics)
    typing->diagnostics = fb_diagnostics_new ();
  diagnostic->severity = FB_SEVERITY_ERROR;
  g_ptr_array_insert (typing->diagnostics, 0, diagnostic);
  typing->state = FB_NODE_ERROR;
}

const FbOperand *
fb_typing_get (const Typing *typing, int slot)
{
  if (slot < 0 || slot >= typing->n_outputs || typing->outputs[slot].type.rank == 0)
    return NULL;
  return &typing->outputs[slot];
}

gboolean
fb_operand_same (const FbOperand *a, const FbOperand *b)
{
  gsize size = a->type.rank * sizeof (gint64);

  return a->scalar == b->scalar && a->real == b->real && !signbit (a->real) == !signbit (b->real)
         && a->type.dtype == b->type.dtype && a->type.rank == b->type.rank
         && memcmp (a->type.shape, b->type.shape, size) == 0
         && memcmp (a->type.strides, b->type.strides, size) == 0;
}

gboolean
fb_typing_same (const Typing *a, const Typing *b)
{
  if (a->state != b->state || a->n_outputs != b->n_outputs || a->passes || b->passes)
    return FALSE;
  for (int slot = 0; slot < a->n_outputs; slot++)
    if (!fb_operand_same (&a->outputs[slot], &b->outputs[slot]))
      return FALSE;
  return TRUE;
}

const Typing *
fb_typing_of (const Body *body, const Node *node)
{
  /* Within an open step a node may be newer than the body. */
  return body && node->serial < body->n_typings ? &body->typings[node->serial] : &node->own;
}

static void
list_diagnostics (FbNode *node, GPtrArray *from, gboolean errors)
{
  for (guint i = 0; from && i < from->len; i++)
    if ((((FbDiagnostic *)from->pdata[i])->severity == FB_SEVERITY_ERROR) == errors)
      g_ptr_array_add (node->diagnostics, from->pdata[i]);
}

void
fb_node_show (Node *node, const Typing *typing)
{
  FbNode *base = &node->base;

  node->typing = typing;
  base->state = node->is_malformed || node->obstacle ? FB_NODE_ERROR : typing->state;
  g_ptr_array_set_size (base->diagnostics, 0);
  if (node->obstacle)
    g_ptr_array_add (base->diagnostics, node->obstacle);
  for (int errors = TRUE; errors >= FALSE; errors--) {
    list_diagnostics (base, node->findings, errors);
    list_diagnostics (base, typing->diagnostics, errors);
  }
}

void
fb_size_add (Size *size, Size more, gint64 times)
{
  times = MIN (times, SATURATED);
  size->nodes = MIN (size->nodes + more.nodes * times, SATURATED);
  size->steps = MIN (size->steps + more.steps * times, SATURATED);
}

gboolean
fb_size_is_over (Size size)
{
  return size.nodes > FB_MAX_NODES || size.steps > MOST_STEPS;
}
