/* The actions that select and look. */
#include "canvas/canvas-private.h"

#include <math.h>

#define ZOOM_STEP 1.25
#define PAN_STEP 80

static void
on_select_all (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbCanvas *self = data;
  GPtrArray *nodes = fb_graph_get_nodes (fb_canvas_graph (self));

  fb_document_select_nodes (self->document, (FbNode **)nodes->pdata, nodes->len);
}

static void
on_escape (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbCanvas *self = data;

  if (fb_canvas_cancel_drag (self))
    return;
  if (fb_canvas_selection_bounds (self).width > 0)
    fb_document_select_nodes (self->document, NULL, 0);
  else
    g_action_group_activate_action (fb_canvas_get_actions (self), "leave", NULL);
}

/* Distance across the direction counts more, and a wired neighbour less, so arrows follow the flow.
 * With nothing selected it is the figure nearest to the middle of the view. */
static FbFigure *
find_neighbour (FbCanvas *self, const FbFigure *from, int dx, int dy)
{
  FbPoint start = fb_rect_center (from ? from->rect : fb_view_area (&self->view));
  g_autoptr (GHashTable) wired = g_hash_table_new (NULL, NULL);
  FbFigure *nearest = NULL;
  double least = INFINITY;

  for (int i = 0; from && dx < 0 && i < from->node->n_wires; i++)
    g_hash_table_add (wired, from->node->wires[i].from);
  for (int i = 0; from && dx > 0 && i < from->node->n_uses; i++)
    g_hash_table_add (wired, from->node->uses[i]->to);
  FB_EACH (FbFigure, figure, self->painter.scene->figures) {
    FbPoint at = fb_rect_center (figure->rect);
    double along = (at.x - start.x) * dx + (at.y - start.y) * dy;
    double across = fabs ((at.x - start.x) * dy + (at.y - start.y) * dx);
    double cost = !from ? hypot (along, across) : along > 20 ? along + 3 * across : INFINITY;

    if (g_hash_table_contains (wired, figure->node))
      cost /= 100;
    if (cost < least) {
      least = cost;
      nearest = figure;
    }
  }
  return nearest;
}

static void
step (FbCanvas *self, GVariant *direction, gboolean extend)
{
  GPtrArray *selection = fb_document_get_selection (self->document);
  FbNode *last = selection->len ? selection->pdata[selection->len - 1] : NULL;
  g_autoptr (GPtrArray) nodes =
    extend ? g_ptr_array_copy (selection, NULL, NULL) : g_ptr_array_new ();
  const FbFigure *next;
  int dx, dy;

  g_variant_get (direction, "(ii)", &dx, &dy);
  next = find_neighbour (self, fb_scene_lookup (self->painter.scene, last), dx, dy);
  if (!next)
    return;
  g_ptr_array_remove (nodes, next->node);
  g_ptr_array_add (nodes, next->node);
  fb_graph_seal (fb_canvas_graph (self));
  fb_document_select_nodes (self->document, (FbNode **)nodes->pdata, nodes->len);
  fb_canvas_show_node (self, next->node);
}

static void
on_step (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  step (data, parameter, FALSE);
}

static void
on_extend (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  step (data, parameter, TRUE);
}

static void
on_pan (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  int dx, dy;

  g_variant_get (parameter, "(ii)", &dx, &dy);
  fb_canvas_pan (data, dx * PAN_STEP, dy * PAN_STEP);
}

static void
zoom_to (FbCanvas *self, double zoom)
{
  fb_canvas_set_view (self, fb_rect_center (fb_view_area (&self->view)), zoom);
}

static void
on_zoom_in (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  zoom_to (data, fb_canvas_get_view (data)->zoom * ZOOM_STEP);
}

static void
on_zoom_out (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  zoom_to (data, fb_canvas_get_view (data)->zoom / ZOOM_STEP);
}

static void
on_zoom_reset (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  zoom_to (data, 1);
}

static void
on_fit (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  fb_canvas_fit_all (data);
}

static void
on_fit_selection (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbRect bounds = fb_canvas_selection_bounds (data);

  if (bounds.width > 0)
    fb_canvas_fit (data, bounds);
  else
    fb_canvas_fit_all (data);
}

static void
on_find (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  fb_canvas_pick_node (data);
}

static void
on_probe (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbCanvas *self = data;
  gboolean gradient = g_str_equal (g_action_get_name (G_ACTION (action)), "probe-gradient");

  g_action_group_change_action_state (fb_runner_get_actions (self->runner), "gradient",
                                      g_variant_new_boolean (gradient));
  fb_canvas_probe (self, fb_document_get_active (self->document), 0);
}

void
fb_canvas_init_view_commands (FbCanvas *self)
{
  static const GActionEntry entries[] = {
    { "select-all", on_select_all },
    { "escape", on_escape },
    { "step", on_step, "(ii)" },
    { "extend", on_extend, "(ii)" },
    { "pan", on_pan, "(ii)" },
    { "zoom-in", on_zoom_in },
    { "zoom-out", on_zoom_out },
    { "zoom-reset", on_zoom_reset },
    { "fit", on_fit },
    { "fit-selection", on_fit_selection },
    { "find", on_find },
    { "probe", on_probe },
    { "probe-gradient", on_probe },
    { "minimap", .state = "true" },
  };

  g_action_map_add_action_entries (G_ACTION_MAP (self->actions), entries, G_N_ELEMENTS (entries),
                                   self);
}
