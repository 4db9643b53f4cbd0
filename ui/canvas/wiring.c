/* Dragging a wire: which ports suit its loose end, and what its drop does. */
#include "canvas/canvas-private.h"
#include "document/arrange.h"
#include "palette/op-search.h"

#define MAX_LIT_PORTS 30

gboolean
fb_canvas_connect (FbCanvas *self, FbEnd a, FbEnd b)
{
  FbEnd from = a.is_output ? a : b, to = a.is_output ? b : a;
  g_autofree char *port = fb_port_name (to.node->op->inputs, to.slot);
  g_autoptr (GError) error = NULL;

  if (fb_graph_connect (fb_canvas_graph (self), from.node, from.slot, to.node, port, &error))
    return TRUE;
  fb_document_notice (self->document, "%s", error->message);
  return FALSE;
}

/* Taking a wire by its far end, or anywhere along it, pulls it off its input. */
void
fb_wiring_begin (FbCanvas *self, FbHit hit)
{
  FbWiring *wiring = &self->wiring;
  const FbWire *wire =
    hit.kind == FB_HIT_OUTPUT ? NULL : fb_node_get_wire (hit.figure->node, hit.slot);

  wiring->fixed = (FbEnd){ hit.figure->node, hit.slot, hit.kind == FB_HIT_OUTPUT };
  if (wire && wire->from && wire->from_slot >= 0) {
    wiring->fixed = (FbEnd){ wire->from, wire->from_slot, TRUE };
    self->painter.hidden_wire = wire;
  }
  wiring->cyclic = fb_node_reach (wiring->fixed.node, !wiring->fixed.is_output);
  wiring->fits = g_hash_table_new (NULL, NULL);
}

static gboolean
try_port (FbCanvas *self, const FbNode *node, int slot)
{
  FbEnd fixed = self->wiring.fixed;
  FbGraph *graph = fb_canvas_graph (self);

  if (fixed.is_output)
    return fb_node_accepts (graph, node, slot, fb_node_get_type (fixed.node, fixed.slot));
  return fb_node_get_type (node, slot)
         && fb_node_accepts (graph, fixed.node, fixed.slot, fb_node_get_type (node, slot));
}

gboolean
fb_wiring_fits (FbCanvas *self, const FbFigure *figure, int slot)
{
  FbWiring *wiring = &self->wiring;
  guint bits = GPOINTER_TO_UINT (g_hash_table_lookup (wiring->fits, figure->node));
  int count = wiring->fixed.is_output ? figure->n_inputs + figure->n_folded : figure->n_outputs;

  if (g_hash_table_contains (wiring->cyclic, figure->node))
    return FALSE;
  if (slot >= MAX_LIT_PORTS)
    return TRUE;
  if (!bits) {
    bits = 1;
    for (int i = 0; i < MIN (count, MAX_LIT_PORTS); i++)
      bits |= try_port (self, figure->node, i) ? 2U << i : 0;
    g_hash_table_insert (wiring->fits, figure->node, GUINT_TO_POINTER (bits));
  }
  return (bits & 2U << slot) != 0;
}

/* For a drop on a node's body: a free input before a wired one, and then one that suits. An
 * optional input has to be aimed at. */
static int
best_slot (FbCanvas *self, const FbFigure *figure)
{
  gboolean inputs = self->wiring.fixed.is_output;
  int best = -1, best_rank = -1;

  for (int row = 0; row < (inputs ? figure->n_inputs : figure->n_outputs); row++) {
    int slot = inputs ? fb_figure_input_slot (figure, row) : row;
    const FbPort *ports = figure->node->op->inputs;
    const FbWire *wire = inputs ? fb_node_get_wire (figure->node, slot) : NULL;
    int rank =
      2 * (!wire || wire == self->painter.hidden_wire) + fb_wiring_fits (self, figure, slot);

    if (rank > best_rank && !(inputs && !ports[0].variadic && ports[slot].optional)) {
      best = slot;
      best_rank = rank;
    }
  }
  return best;
}

static void
unfold (FbCanvas *self, FbFigure *figure)
{
  if (self->wiring.unfolded)
    fb_scene_set_unfolded (self->painter.scene, self->wiring.unfolded, FALSE);
  if (figure)
    fb_scene_set_unfolded (self->painter.scene, figure, TRUE);
  self->wiring.unfolded = figure;
}

void
fb_wiring_update (FbCanvas *self)
{
  FbWiring *wiring = &self->wiring;
  FbHit hit = fb_scene_hit (self->painter.scene, fb_canvas_pointer (self), self->view.zoom);
  gboolean inputs = wiring->fixed.is_output;
  int slot;

  wiring->target = (FbEnd){ NULL };
  if (!hit.figure || hit.kind == FB_HIT_WIRE)
    return;
  if (hit.figure->inlined) {
    const FbWire *wire = hit.figure->node->uses[0];

    hit = (FbHit){ FB_HIT_INPUT, fb_scene_lookup (self->painter.scene, wire->to), wire->slot };
  }
  if (hit.kind == FB_HIT_FOLD && inputs)
    unfold (self, hit.figure);
  slot =
    hit.kind == (inputs ? FB_HIT_INPUT : FB_HIT_OUTPUT) ? hit.slot : best_slot (self, hit.figure);
  wiring->target = (FbEnd){ hit.figure->node, slot, !inputs };
}

void
fb_wiring_finish (FbCanvas *self)
{
  FbGraph *graph = fb_canvas_graph (self);
  FbEnd fixed = self->wiring.fixed, target = self->wiring.target;
  const FbWire *pulled = self->painter.hidden_wire;
  FbNode *old_node = pulled ? pulled->to : NULL;
  g_autofree char *old_port = pulled ? g_strdup (pulled->port) : NULL;

  if (!target.node && !pulled) {
    fb_canvas_pick_op (self, fb_canvas_pointer (self), fixed, TRUE);
  } else if (!target.node) {
    fb_graph_disconnect (graph, old_node, old_port);
  } else if (target.slot >= 0 && target.node != fixed.node
             && !(pulled && target.node == old_node && target.slot == pulled->slot)) {
    fb_graph_begin (graph, "Connect", NULL);
    if (fb_canvas_connect (self, fixed, target) && old_node)
      fb_graph_disconnect (graph, old_node, old_port);
    fb_graph_end (graph);
  }
}

void
fb_wiring_clear (FbCanvas *self)
{
  unfold (self, NULL);
  g_clear_pointer (&self->wiring.cyclic, g_hash_table_unref);
  g_clear_pointer (&self->wiring.fits, g_hash_table_unref);
  self->wiring = (FbWiring){ 0 };
  self->painter.hidden_wire = NULL;
}
