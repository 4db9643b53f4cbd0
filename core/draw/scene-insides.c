/* Instances that are unfolded in place, and the room that the other figures make for them. */
#include "draw/instance.h"
#include "draw/scene-private.h"

/* As it would be if nothing were unfolded. */
static FbRect
plain_rect (const FbFigure *figure)
{
  return (FbRect){ figure->node->x, figure->node->y, figure->rect.width - figure->growth.x,
                   figure->rect.height - figure->growth.y };
}

void
fb_scene_spread (FbScene *scene)
{
  FB_EACH (FbFigure, figure, scene->figures) {
    FbPoint shift = { 0 };

    FB_EACH (FbFigure, opened, scene->opened) {
      FbPoint more = fb_give_way (plain_rect (figure), plain_rect (opened), opened->growth);

      shift = (FbPoint){ shift.x + more.x, shift.y + more.y };
    }
    if (figure->node->has_position && (shift.x != figure->shift.x || shift.y != figure->shift.y)) {
      figure->shift = shift;
      fb_figure_measure (figure);
      scene->links_outdated = TRUE;
    }
  }
}

void
fb_scene_set_inside (FbScene *scene, FbFigure *figure, cairo_surface_t *inside)
{
  g_clear_pointer (&figure->inside, cairo_surface_destroy);
  g_ptr_array_remove (scene->opened, figure);
  figure->inside = inside;
  if (inside)
    g_ptr_array_add (scene->opened, figure);
  fb_figure_measure (figure);
  fb_scene_spread (scene);
  scene->links_outdated = TRUE;
}

FbPoint
fb_scene_unshift (FbScene *scene, FbPoint point)
{
  FbPoint plain = point;

  FB_EACH (FbFigure, opened, scene->opened)
    if (point.x >= opened->rect.x + opened->rect.width)
      plain.x -= opened->growth.x;
  return plain;
}
