#include "draw/scene.h"

#include "draw/box.h"
#include "draw/scene-private.h"

#include <math.h>

static void
free_figure (gpointer data)
{
  FbFigure *figure = data;

  g_clear_pointer (&figure->sprite, cairo_surface_destroy);
  g_clear_pointer (&figure->thumbnail, cairo_surface_destroy);
  g_free (figure);
}

static void
clear_link (gpointer data)
{
  g_clear_pointer (&((FbLink *)data)->path, g_array_unref);
}

static void
add_figure (FbScene *scene, FbNode *node)
{
  FbFigure *figure = g_new0 (FbFigure, 1);

  figure->node = node;
  figure->flags = scene->flags;
  fb_figure_measure (figure);
  g_ptr_array_add (scene->figures, figure);
  g_hash_table_insert (scene->by_node, node, figure);
}

FbScene *
fb_scene_new (FbGraph *graph, FbFigureFlags flags)
{
  FbScene *scene = g_new (FbScene, 1);

  *scene = (FbScene){
    .graph = graph,
    .flags = flags,
    .figures = g_ptr_array_new (),
    .by_node = g_hash_table_new_full (NULL, NULL, NULL, free_figure),
    .links = g_array_new (FALSE, FALSE, sizeof (FbLink)),
    .links_outdated = TRUE,
    .claims = g_array_new (FALSE, FALSE, sizeof (FbClaim)),
    .places = g_array_new (FALSE, FALSE, sizeof (FbPlace)),
  };
  g_array_set_clear_func (scene->links, clear_link);
  FB_EACH (FbNode, node, fb_graph_get_nodes (graph))
    add_figure (scene, node);
  return scene;
}

void
fb_scene_free (FbScene *scene)
{
  g_ptr_array_unref (scene->figures);
  g_hash_table_unref (scene->by_node);
  g_array_unref (scene->links);
  g_array_unref (scene->places);
  g_array_unref (scene->claims);
  g_free (scene);
}

FbFigure *
fb_scene_lookup (FbScene *scene, const FbNode *node)
{
  return g_hash_table_lookup (scene->by_node, node);
}

static void
drop_removed (FbScene *scene)
{
  guint kept = 0;

  FB_EACH (FbFigure, figure, scene->figures)
    if (figure->node->removed)
      g_hash_table_remove (scene->by_node, figure->node);
    else
      scene->figures->pdata[kept++] = figure;
  g_ptr_array_set_size (scene->figures, kept);
}

void
fb_scene_update (FbScene *scene, const FbChange *change)
{
  FbFigure *figure;

  scene->links_outdated |= change->added->len || change->removed->len || change->changed->len
                           || change->flags & (FB_CHANGE_WIRES | FB_CHANGE_HEADER);
  if (change->removed->len)
    drop_removed (scene);
  FB_EACH (FbNode, node, change->added)
    if (!node->removed && !fb_scene_lookup (scene, node))
      add_figure (scene, node);
  FB_EACH (FbNode, node, change->changed)
    if ((figure = fb_scene_lookup (scene, node)))
      fb_figure_measure (figure);
  FB_EACH (FbNode, node, change->moved)
    if ((figure = fb_scene_lookup (scene, node)))
      fb_scene_move (scene, figure, node->x, node->y);
  /* A second output gets its label when it gets its first wire. */
  if (change->flags & FB_CHANGE_WIRES)
    FB_EACH (FbFigure, source, scene->figures)
      if (source->n_outputs > 1)
        fb_figure_measure (source);
}

void
fb_scene_set_unfolded (FbScene *scene, FbFigure *figure, gboolean unfolded)
{
  figure->flags = scene->flags | (unfolded ? FB_FIGURE_UNFOLDED : 0);
  fb_figure_measure (figure);
  scene->links_outdated = TRUE;
}

static void
make_links (FbScene *scene)
{
  g_array_set_size (scene->links, 0);
  g_array_set_size (scene->places, 0);
  g_array_set_size (scene->claims, 0);
  FB_EACH (FbFigure, to, scene->figures) {
    to->first_link = scene->links->len;
    for (int i = 0; i < to->node->n_wires; i++) {
      const FbWire *wire = &to->node->wires[i];
      FbLink link = { fb_scene_lookup (scene, wire->from), to, wire, fb_wire_get_type (wire) };

      if (!link.from)
        continue;
      link.from_y = fb_figure_output_point (link.from, wire->from_slot).y - link.from->rect.y;
      link.to_y = fb_figure_input_point (to, wire->slot).y - to->rect.y;
      g_array_append_val (scene->links, link);
    }
  }
  scene->links_outdated = FALSE;
  scene->disturbed = FB_RECT_EVERYWHERE;
}

GArray *
fb_scene_get_links (FbScene *scene)
{
  if (scene->links_outdated)
    make_links (scene);
  if (scene->disturbed.width > 0)
    fb_scene_settle_wires (scene);
  return scene->links;
}

FbLink *
fb_scene_lookup_link (FbScene *scene, const FbWire *wire)
{
  GArray *links = fb_scene_get_links (scene);
  const FbFigure *to = wire ? fb_scene_lookup (scene, wire->to) : NULL;

  for (guint i = to ? to->first_link : links->len;
       i < links->len && g_array_index (links, FbLink, i).to == to; i++)
    if (g_array_index (links, FbLink, i).wire == wire)
      return &g_array_index (links, FbLink, i);
  return NULL;
}

FbCurve
fb_link_curve (const FbLink *link)
{
  const FbRect *from = &link->from->rect, *to = &link->to->rect;

  return fb_curve_plain ((FbPoint){ from->x + from->width, from->y + link->from_y },
                         (FbPoint){ to->x, to->y + link->to_y });
}

FbRect
fb_box_rect (FbBox box)
{
  return (FbRect){ box.x, box.y, box.width, box.height };
}

FbRect
fb_scene_bounds (FbScene *scene)
{
  GArray *links = fb_scene_get_links (scene);
  FbRect bounds = { 0 };

  FB_EACH (FbFigure, figure, scene->figures)
    bounds = fb_rect_union (bounds, fb_figure_ink (figure));
  for (FB_IN (FbLink, link, links))
    if (link->path)
      bounds = fb_rect_union (bounds, link->bounds);
  for (FbBoxKind kind = FB_BOX_FRAME; kind <= FB_BOX_NOTE; kind++)
    for (guint i = 0; i < fb_graph_count_boxes (scene->graph, kind); i++)
      bounds = fb_rect_union (bounds, fb_box_rect (fb_graph_get_box (scene->graph, kind, i)));
  return bounds;
}

static gboolean
near_port (FbPoint port, FbPoint point, double reach)
{
  return fabs (port.x - point.x) <= reach && fabs (port.y - point.y) <= FB_FIGURE_ROW / 2;
}

static FbHit
hit_ports (FbFigure *figure, FbPoint point, double reach)
{
  FbPoint fold = fb_figure_fold_point (figure);

  for (int slot = 0; slot < figure->n_outputs; slot++)
    if (near_port (fb_figure_output_point (figure, slot), point, reach))
      return (FbHit){ FB_HIT_OUTPUT, figure, slot };
  for (int row = 0; row < figure->n_inputs; row++) {
    int slot = fb_figure_input_slot (figure, row);

    if (near_port (fb_figure_input_point (figure, slot), point, reach))
      return (FbHit){ FB_HIT_INPUT, figure, slot };
  }
  if (figure->n_folded && near_port ((FbPoint){ fold.x + 26, fold.y }, point, 34))
    return (FbHit){ FB_HIT_FOLD, figure };
  return (FbHit){ FB_HIT_NOTHING };
}

const FbLink *
fb_scene_find_link (FbScene *scene, FbPoint point, double reach, const FbFigure *except)
{
  g_autoptr (GPtrArray) links =
    fb_scene_list_links (scene, fb_rect_grow ((FbRect){ point.x, point.y }, reach));
  const FbLink *nearest = NULL;

  FB_EACH (FbLink, link, links) {
    FbCurve plain = fb_link_curve (link);
    double distance;

    if (link->from == except || link->to == except || link->wire->slot < 0)
      continue;
    distance = link->path ? fb_curves_distance ((FbCurve *)link->path->data, link->path->len, point)
                          : fb_curves_distance (&plain, 1, point);
    if (distance <= reach) {
      reach = distance;
      nearest = link;
    }
  }
  return nearest;
}

static FbHit
hit_boxes (FbScene *scene, FbBoxKind kind, FbPoint point)
{
  for (guint i = fb_graph_count_boxes (scene->graph, kind); i-- > 0;) {
    FbRect rect = fb_box_rect (fb_graph_get_box (scene->graph, kind, i));

    if (fb_rect_contains (fb_box_corner (rect), point))
      return (FbHit){ FB_HIT_BOX_CORNER, .box_kind = kind, .box = i };
    if (kind == FB_BOX_FRAME)
      rect.height = FB_FRAME_TITLE;
    if (fb_rect_contains (rect, point))
      return (FbHit){ FB_HIT_BOX, .box_kind = kind, .box = i };
  }
  return (FbHit){ FB_HIT_NOTHING };
}

FbHit
fb_scene_hit (FbScene *scene, FbPoint point, double zoom)
{
  FbDetail detail = fb_detail_for_zoom (zoom);
  double reach = MAX (10, 8 / zoom);
  const FbLink *link = NULL;
  FbHit hit;

  for (guint i = scene->figures->len; i-- > 0;) {
    FbFigure *figure = scene->figures->pdata[i];

    if (!fb_rect_contains (fb_rect_grow (figure->rect, reach), point))
      continue;
    if (detail == FB_DETAIL_FULL && (hit = hit_ports (figure, point, reach)).kind)
      return hit;
    if (fb_rect_contains (fb_rect_grow (figure->rect, 1 / zoom), point))
      return (FbHit){ FB_HIT_NODE, figure };
  }
  if (detail != FB_DETAIL_BLOCKS)
    link = fb_scene_find_link (scene, point, 6 / zoom, NULL);
  if (link)
    return (FbHit){ FB_HIT_WIRE, link->to, link->wire->slot };
  hit = hit_boxes (scene, FB_BOX_NOTE, point);
  return hit.kind ? hit : hit_boxes (scene, FB_BOX_FRAME, point);
}
