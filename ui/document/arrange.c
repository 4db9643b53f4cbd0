#include "document/arrange.h"

#include "draw/box.h"
#include "draw/inlined.h"
#include "draw/instance.h"
#include "draw/layout.h"
#include "graph/block.h"

GHashTable *
fb_node_reach (FbNode *node, gboolean downstream)
{
  GHashTable *reached = g_hash_table_new (NULL, NULL);
  g_autoptr (GPtrArray) stack = g_ptr_array_new ();

  g_hash_table_add (reached, node);
  g_ptr_array_add (stack, node);
  while (stack->len) {
    const FbNode *at = g_ptr_array_steal_index (stack, stack->len - 1);

    for (int i = 0; i < (downstream ? at->n_uses : at->n_wires); i++) {
      FbNode *next = downstream ? at->uses[i]->to : at->wires[i].from;

      if (next && g_hash_table_add (reached, next))
        g_ptr_array_add (stack, next);
    }
  }
  return reached;
}

static gboolean
all_placed (FbGraph *graph)
{
  FB_EACH (FbNode, node, fb_graph_get_nodes (graph))
    if (!node->has_position && !fb_node_is_inlined (node))
      return FALSE;
  return TRUE;
}

void
fb_arrange_unplaced (FbGraph *graph)
{
  g_autoptr (FbScene) scene = NULL;

  if (all_placed (graph))
    return;
  scene = fb_scene_new (graph, FB_FIGURE_THUMBNAILS);
  fb_layout_unplaced (scene);
  fb_graph_begin (graph, "Tidy", NULL);
  FB_EACH (FbFigure, figure, scene->figures)
    if (!figure->node->has_position)
      fb_graph_move (graph, figure->node, figure->rect.x, figure->rect.y);
  fb_graph_end (graph);
}

void
fb_arrange_all_unplaced (FbGraph *graph)
{
  fb_graph_begin (graph, "Tidy", NULL);
  fb_arrange_unplaced (fb_graph_get_root (graph));
  FB_EACH (FbGraph, block, fb_graph_get_blocks (graph))
    fb_arrange_unplaced (block);
  fb_graph_end (graph);
}

void
fb_arrange_in_place_of (FbGraph *graph, GPtrArray *nodes, FbRect old)
{
  g_autoptr (FbScene) scene = fb_scene_new (graph, FB_FIGURE_THUMBNAILS);
  g_autoptr (GPtrArray) figures = g_ptr_array_new ();
  FbRect bounds = { 0 };

  FB_EACH (FbNode, node, nodes)
    if (!fb_node_is_inlined (node))
      g_ptr_array_add (figures, fb_scene_lookup (scene, node));
  fb_layout (scene, figures, (FbPoint){ old.x, old.y });
  FB_EACH (FbFigure, figure, figures) {
    bounds = fb_rect_union (bounds, figure->rect);
    figure->selected = TRUE;
  }
  fb_graph_begin (graph, "Tidy", NULL);
  FB_EACH (FbFigure, figure, scene->figures) {
    FbPoint growth = { MAX (bounds.width - old.width, 0), MAX (bounds.height - old.height, 0) };
    FbPoint by = figure->selected ? (FbPoint){ 0 } : fb_give_way (figure->rect, old, growth);

    fb_graph_move (graph, figure->node, figure->rect.x + by.x, figure->rect.y + by.y);
  }
  fb_graph_end (graph);
}

/* The figures have moved, and their nodes not yet. */
static void
refit_frame (FbScene *scene, guint index)
{
  FbBox box = fb_graph_get_box (scene->graph, FB_BOX_FRAME, index);
  g_autofree char *title = g_strdup (box.text);
  FbRect content = { 0 };
  gboolean moved = FALSE;

  FB_EACH (FbFigure, figure, scene->figures) {
    FbRect before = { figure->node->x, figure->node->y, figure->rect.width, figure->rect.height };

    if (fb_rect_encloses (fb_box_rect (box), before)) {
      content = fb_rect_union (content, figure->rect);
      moved |= before.x != figure->rect.x || before.y != figure->rect.y;
    }
  }
  content = fb_frame_around (content);
  if (moved)
    fb_graph_set_box (scene->graph, FB_BOX_FRAME, index,
                      &(FbBox){ title, content.x, content.y, content.width, content.height });
}

void
fb_arrange_tidy (FbGraph *graph, GPtrArray *nodes)
{
  g_autoptr (FbScene) scene = fb_scene_new (graph, FB_FIGURE_THUMBNAILS);
  g_autoptr (GPtrArray) figures = g_ptr_array_new ();
  FbRect bounds = { 0 };

  FB_EACH (FbNode, node, nodes) {
    FbFigure *figure = fb_scene_lookup (scene, node);

    if (figure->inlined)
      continue;
    g_ptr_array_add (figures, figure);
    bounds = fb_rect_union (bounds, figure->rect);
  }
  fb_layout (scene, figures, (FbPoint){ bounds.x, bounds.y });
  fb_graph_begin (graph, "Tidy", NULL);
  for (guint i = 0; i < fb_graph_count_boxes (graph, FB_BOX_FRAME); i++)
    refit_frame (scene, i);
  FB_EACH (FbFigure, figure, figures)
    fb_graph_move (graph, figure->node, figure->rect.x, figure->rect.y);
  fb_graph_end (graph);
}

static FbFigure
measure (FbNode *node)
{
  FbFigure figure = { node, .flags = FB_FIGURE_THUMBNAILS };

  fb_figure_measure (&figure);
  return figure;
}

void
fb_arrange_make_room (FbGraph *graph, FbNode *node)
{
  FbFigure figure = measure (node);
  g_autoptr (GHashTable) behind = NULL;
  double shift = 0;

  for (int i = 0; i < node->n_uses; i++)
    shift = MAX (shift, node->x + fb_layout_stride (&figure) - node->uses[i]->to->x);
  if (shift <= 0)
    return;
  behind = fb_node_reach (node, TRUE);
  fb_graph_begin (graph, "Move", NULL);
  FB_EACH (FbNode, other, fb_graph_get_nodes (graph))
    if (other != node && other->has_position && g_hash_table_contains (behind, other))
      fb_graph_move (graph, other, other->x + shift, other->y);
  fb_graph_end (graph);
}

void
fb_arrange_added (FbGraph *graph, FbNode *node, const char *label, const char *merge_key)
{
  FbFigure own = measure (node);
  g_autoptr (FbScene) scene = NULL;
  FbPoint at = { 0, 0 };

  if (node->n_wires && node->wires[0].from && node->wires[0].from->has_position) {
    FbFigure source = measure (node->wires[0].from);

    at = (FbPoint){ source.rect.x + fb_layout_stride (&source), source.rect.y };
  } else if (node->n_uses) {
    at = (FbPoint){ node->uses[0]->to->x - fb_layout_stride (&own), node->uses[0]->to->y };
  }
  fb_graph_begin (graph, label, merge_key);
  fb_graph_move (graph, node, at.x, at.y);
  fb_arrange_make_room (graph, node);
  scene = fb_scene_new (graph, FB_FIGURE_THUMBNAILS);
  at = fb_layout_find_room (scene, measure (node).rect, fb_scene_lookup (scene, node));
  fb_graph_move (graph, node, at.x, at.y);
  fb_graph_end (graph);
}

static void
add_inlinable (GPtrArray *found, GHashTable *seen, FbNode *node)
{
  if (node && fb_node_can_inline (node) && g_hash_table_add (seen, node))
    g_ptr_array_add (found, node);
}

static void
pull_out (FbGraph *graph, GPtrArray *nodes)
{
  g_autoptr (FbScene) scene = fb_scene_new (graph, FB_FIGURE_THUMBNAILS);

  FB_EACH (FbNode, node, nodes) {
    FbFigure *figure = fb_scene_lookup (scene, node);
    FbPoint at;

    fb_figure_measure (figure);
    at = fb_layout_find_room (scene, figure->rect, NULL);
    figure->rect.y = at.y;
    g_ptr_array_add (scene->figures, figure);
  }
  fb_graph_begin (graph, "Pull Out", NULL);
  FB_EACH (FbFigure, figure, scene->figures)
    if (figure->inlined)
      fb_graph_move (graph, figure->node, figure->rect.x, figure->rect.y);
  fb_graph_end (graph);
}

gboolean
fb_arrange_toggle_inlined (FbGraph *graph, GPtrArray *nodes)
{
  g_autoptr (GPtrArray) found = g_ptr_array_new ();
  g_autoptr (GHashTable) seen = g_hash_table_new (NULL, NULL);
  gboolean any_out = FALSE;

  FB_EACH (FbNode, node, nodes) {
    add_inlinable (found, seen, node);
    for (int i = 0; i < node->n_wires; i++)
      add_inlinable (found, seen, node->wires[i].from);
  }
  FB_EACH (FbNode, node, found)
    any_out |= node->has_position;
  if (!any_out) {
    pull_out (graph, found);
    return found->len > 0;
  }
  fb_graph_begin (graph, "Inline", NULL);
  FB_EACH (FbNode, node, found)
    fb_graph_set_node_key (graph, node, "position", NULL);
  fb_graph_end (graph);
  return TRUE;
}

gboolean
fb_arrange_fix (FbGraph *graph, JsonObject *fix, GError **error)
{
  const char *label = fb_json_get_string (fix, "label", "Fix");
  g_autoptr (GHashTable) known = g_hash_table_new (NULL, NULL);
  JsonObject *edit = fb_json_as_object (fb_json_at (fb_json_get_array (fix, "edits"), 0));
  const FbNode *subject = fb_graph_find_path (graph, fb_json_get_string (edit, "node", ""));
  FbGraph *home = subject ? subject->graph : graph;
  g_autoptr (GPtrArray) order = NULL;
  gboolean applied;

  FB_EACH (FbNode, node, fb_graph_get_nodes (home))
    g_hash_table_add (known, node);
  /* Wires are resolved only at the end of a step, so this takes several, merged. */
  fb_graph_seal (graph);
  fb_graph_begin (graph, label, "fix");
  applied = fb_graph_apply_fix (graph, fix, error);
  fb_graph_end (graph);
  order = g_ptr_array_copy (fb_graph_get_order (home), NULL, NULL);
  FB_EACH (FbNode, node, order)
    if (!g_hash_table_contains (known, node) && !fb_node_is_inlined (node))
      fb_arrange_added (home, node, label, "fix");
  fb_graph_seal (graph);
  return applied;
}
