/* Finds what lies in an area, by a list that is sorted from left to right. */
#include "draw/box.h"
#include "draw/scene-private.h"

/* After this many moves with no search between them, sorting anew is the cheaper way. */
#define MAX_SINGLE_MOVES 16
#define LABEL_AIR 8.0

FbRect
fb_figure_reach (const FbFigure *figure)
{
  return fb_rect_grow (fb_rect_union (fb_figure_ink (figure), fb_figure_caption_room (figure)),
                       FB_FIGURE_REACH);
}

static FbPlace *
place_at (FbScene *scene, guint index)
{
  return &g_array_index (scene->places, FbPlace, index);
}

/* The first place whose left edge is not before @x. */
static guint
find_place (FbScene *scene, double x)
{
  guint low = 0, high = scene->places->len;

  while (low < high) {
    guint middle = (low + high) / 2;

    if (place_at (scene, middle)->rect.x < x)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

void
fb_scene_move (FbScene *scene, FbFigure *figure, double x, double y)
{
  FbRect old = fb_figure_reach (figure);
  FbPlace place = { .figure = figure };
  guint index;

  figure->rect.x = x;
  figure->rect.y = y;
  place.rect = fb_figure_reach (figure);
  scene->disturbed = fb_rect_union (scene->disturbed, fb_rect_union (old, place.rect));
  if (scene->links_outdated || ++scene->n_moves > MAX_SINGLE_MOVES)
    g_array_set_size (scene->places, 0);
  if (!scene->places->len)
    return;
  for (index = find_place (scene, old.x); place_at (scene, index)->figure != figure; index++)
    g_assert (index + 1 < scene->places->len);
  g_array_remove_index (scene->places, index);
  g_array_insert_val (scene->places, find_place (scene, place.rect.x), place);
}

static int
by_left (gconstpointer a, gconstpointer b)
{
  double p = ((const FbPlace *)a)->rect.x, q = ((const FbPlace *)b)->rect.x;

  return (p > q) - (p < q);
}

static void
add_place (FbScene *scene, FbRect rect, FbFigure *figure)
{
  FbPlace place = { rect, figure };

  g_array_append_val (scene->places, place);
  scene->widest_place = MAX (scene->widest_place, rect.width);
}

static void
sort_places (FbScene *scene)
{
  scene->widest_place = 0;
  FB_EACH (FbFigure, figure, scene->figures)
    add_place (scene, fb_figure_reach (figure), figure);
  for (FbBoxKind kind = FB_BOX_FRAME; kind <= FB_BOX_NOTE; kind++)
    for (guint i = 0; i < fb_graph_count_boxes (scene->graph, kind); i++)
      add_place (scene, fb_box_text_rect (fb_graph_get_box (scene->graph, kind, i), kind), NULL);
  g_array_sort (scene->places, by_left);
}

GPtrArray *
fb_scene_list_places (FbScene *scene, FbRect area)
{
  GPtrArray *found = g_ptr_array_sized_new (32);

  /* It empties the list if that is of an older edit. */
  fb_scene_get_links (scene);
  if (!scene->places->len)
    sort_places (scene);
  scene->n_moves = 0;
  for (guint i = find_place (scene, area.x - scene->widest_place);
       i < scene->places->len && place_at (scene, i)->rect.x <= area.x + area.width; i++)
    if (fb_rect_overlaps (place_at (scene, i)->rect, area))
      g_ptr_array_add (found, place_at (scene, i));
  return found;
}

GPtrArray *
fb_scene_list_figures (FbScene *scene, FbRect area)
{
  g_autoptr (GPtrArray) places = fb_scene_list_places (scene, area);
  GPtrArray *figures = g_ptr_array_sized_new (places->len);

  FB_EACH (FbPlace, place, places)
    if (place->figure)
      g_ptr_array_add (figures, place->figure);
  return figures;
}

void
fb_scene_trim_label (FbScene *scene, FbFigure *figure)
{
  double old = figure->label_cut;
  g_autoptr (GPtrArray) near = fb_scene_list_figures (scene, fb_figure_ink (figure));
  FbRect label;

  figure->label_cut = 0;
  label = fb_figure_labels_rect (figure);
  label.width += LABEL_AIR;
  FB_EACH (FbFigure, other, near)
    if (figure->labelled && other != figure && !other->afloat
        && fb_rect_overlaps (other->rect, label))
      figure->label_cut = MAX (figure->label_cut, label.x + label.width - other->rect.x);
  figure->sprite_outdated |= figure->label_cut != old;
}
