/* What lies at a point of a scene. */
#include "draw/box.h"

#include "draw/scene.h"

#include <math.h>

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

static FbHit
hit_chips (FbScene *scene, const FbFigure *figure, FbPoint point)
{
  for (int i = 0; i < figure->node->n_wires; i++) {
    FbFigure *source = fb_scene_lookup (scene, figure->node->wires[i].from);

    if (source && source->inlined && fb_rect_contains (source->rect, point))
      return (FbHit){ FB_HIT_NODE, source };
  }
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
    if (detail == FB_DETAIL_FULL
        && ((hit = hit_ports (figure, point, reach)).kind
            || (hit = hit_chips (scene, figure, point)).kind))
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
