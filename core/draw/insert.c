#include "draw/insert.h"

#include "draw/layout.h"
#include "graph/block.h"
#include "graph/edit.h"

/* The nodes of one column of a layout start no further apart than this. */
#define SAME_COLUMN 60

/* New columns, in front of all that starts at @x or further right. */
typedef struct {
  double x;
  GArray *strides; /* of double, from right to left */
} Gap;

typedef struct {
  FbFigure *figure;
  const FbFigure *anchor; /* a placed one */
  double x;               /* of its gap */
  guint depth;            /* how many columns of the gap lie to its right */
} Newcomer;

static void
gap_clear (Gap *gap)
{
  g_array_unref (gap->strides);
}

static double
sum_strides (const Gap *gap, guint count)
{
  double sum = 0;

  for (guint i = 0; i < MIN (count, gap->strides->len); i++)
    sum += g_array_index (gap->strides, double, i);
  return sum;
}

static double
shift (GArray *gaps, double x)
{
  double by = 0;

  for (FB_IN (Gap, gap, gaps))
    by += gap->x <= x ? sum_strides (gap, G_MAXUINT) : 0;
  return x + by;
}

static Gap *
get_gap (GArray *gaps, double x)
{
  for (FB_IN (Gap, gap, gaps))
    if (gap->x == x)
      return gap;

  Gap gap = { x, g_array_new (FALSE, TRUE, sizeof (double)) };
  g_array_append_val (gaps, gap);
  return &g_array_index (gaps, Gap, gaps->len - 1);
}

static double
find_column (FbScene *scene, const FbFigure *figure)
{
  double x = figure->rect.x;

  FB_EACH (FbFigure, other, scene->figures)
    if (other->node->has_position && figure->rect.x - other->rect.x < SAME_COLUMN)
      x = MIN (x, other->rect.x);
  return x;
}

static Newcomer
find_place (FbScene *scene, FbFigure *figure, GHashTable *newcomers)
{
  const FbNode *node = figure->node;
  Newcomer best = { figure, NULL, INFINITY };

  for (int i = 0; i < node->n_uses; i++) {
    const FbNode *reader = node->uses[i]->to;
    const Newcomer *next = g_hash_table_lookup (newcomers, reader);
    const FbFigure *placed = reader->has_position ? fb_scene_lookup (scene, reader) : NULL;
    Newcomer own = next     ? (Newcomer){ figure, next->anchor, next->x, next->depth + 1 }
                   : placed ? (Newcomer){ figure, placed, find_column (scene, placed) }
                            : best;

    if (own.x < best.x || (own.x == best.x && own.depth > best.depth))
      best = own;
  }
  return best;
}

/* Of Newcomer, each before those that it reads. */
static GPtrArray *
list_newcomers (FbScene *scene, GArray *gaps)
{
  g_autoptr (GHashTable) by_node = g_hash_table_new (NULL, NULL);
  GPtrArray *order = fb_graph_get_order (scene->graph);
  GPtrArray *newcomers = g_ptr_array_new_with_free_func (g_free);

  for (guint i = order->len; i-- > 0;) {
    FbFigure *figure = fb_scene_lookup (scene, order->pdata[i]);
    if (figure->inlined || figure->node->has_position)
      continue;

    Newcomer newcomer = find_place (scene, figure, by_node);
    if (!newcomer.anchor)
      continue;

    GArray *strides = get_gap (gaps, newcomer.x)->strides;
    g_array_set_size (strides, MAX (strides->len, newcomer.depth + 1));
    double *stride = &g_array_index (strides, double, newcomer.depth);
    *stride = MAX (*stride, fb_layout_stride (figure));
    g_ptr_array_add (newcomers, g_memdup2 (&newcomer, sizeof newcomer));
    g_hash_table_insert (by_node, figure->node, newcomers->pdata[newcomers->len - 1]);
  }
  return newcomers;
}

static void
open_gaps (FbScene *scene, GArray *gaps)
{
  FB_EACH (FbFigure, figure, scene->figures) {
    figure->afloat = !figure->node->has_position;
    figure->rect.x = shift (gaps, figure->rect.x);
  }
  for (FbBoxKind kind = FB_BOX_FRAME; kind <= FB_BOX_NOTE; kind++)
    for (guint i = 0; i < fb_graph_count_boxes (scene->graph, kind); i++) {
      FbBox box = fb_graph_get_box (scene->graph, kind, i);
      g_autofree char *text = g_strdup (box.text);
      double x = shift (gaps, box.x);
      double width = kind == FB_BOX_FRAME ? shift (gaps, box.x + box.width) - x : box.width;

      if (x != box.x || width != box.width)
        fb_graph_set_box (scene->graph, kind, i, &(FbBox){ text, x, box.y, width, box.height });
    }
}

/* Level with its first reader, if that is in the gap too, and else with the port that it feeds. */
static double
find_level (FbScene *scene, const Newcomer *newcomer)
{
  const FbWire *use = newcomer->figure->node->uses[0];
  const FbFigure *reader = fb_scene_lookup (scene, use->to);

  if (reader->afloat || use->slot == 0)
    return reader->afloat ? newcomer->anchor->rect.y : reader->rect.y;
  return newcomer->depth > 0 ? reader->rect.y : reader->rect.y + reader->rect.height;
}

static void
insert (FbGraph *graph)
{
  g_autoptr (FbScene) scene = fb_scene_new (graph, FB_FIGURE_THUMBNAILS);
  g_autoptr (GArray) gaps = g_array_new (FALSE, FALSE, sizeof (Gap));
  g_array_set_clear_func (gaps, (GDestroyNotify)gap_clear);
  g_autoptr (GPtrArray) newcomers = list_newcomers (scene, gaps);

  open_gaps (scene, gaps);
  FB_EACH (Newcomer, newcomer, newcomers) {
    FbFigure *figure = newcomer->figure;
    FbRect room = figure->rect;

    room.x =
      shift (gaps, newcomer->x) - sum_strides (get_gap (gaps, newcomer->x), newcomer->depth + 1);
    room.y = find_level (scene, newcomer) - FB_CAPTION_HEIGHT;
    room.height += 2 * FB_CAPTION_HEIGHT;
    figure->rect.x = room.x;
    figure->rect.y = fb_layout_find_room (scene, room, NULL).y + FB_CAPTION_HEIGHT;
    figure->afloat = FALSE;
  }
  FB_EACH (FbFigure, figure, scene->figures)
    if (!figure->afloat)
      fb_graph_move (graph, figure->node, figure->rect.x, figure->rect.y);
}

static void
lay_out (FbGraph *graph)
{
  g_autoptr (FbScene) scene = fb_scene_new (graph, FB_FIGURE_THUMBNAILS);

  fb_layout_unplaced (scene);
  FB_EACH (FbFigure, figure, scene->figures)
    fb_graph_move (graph, figure->node, figure->rect.x, figure->rect.y);
}

static gboolean
is_placed (FbGraph *graph)
{
  FB_EACH (FbNode, node, fb_graph_get_nodes (graph))
    if (node->has_position)
      return TRUE;
  return FALSE;
}

void
fb_layout_insert (FbGraph *root)
{
  fb_graph_begin (root, "Move", NULL);
  if (is_placed (root))
    insert (root);
  FB_EACH (FbGraph, block, fb_graph_get_blocks (root))
    if (is_placed (block))
      insert (block);
    else if (is_placed (root))
      lay_out (block);
  fb_graph_end (root);
}
