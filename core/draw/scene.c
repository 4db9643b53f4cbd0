#include "draw/scene.h"

#include "draw/inlined.h"
#include "draw/scene-private.h"

/* Where a weight without a position stands, from its reader. */
#define BESIDE_X (-220)
#define BESIDE_Y 70

static void
free_figure (gpointer data)
{
  FbFigure *figure = data;

  g_clear_pointer (&figure->sprite, cairo_surface_destroy);
  g_clear_pointer (&figure->thumbnail, cairo_surface_destroy);
  g_clear_pointer (&figure->inside, cairo_surface_destroy);
  g_free (figure->status);
  g_free (figure);
}

static void
clear_link (gpointer data)
{
  g_clear_pointer (&((FbLink *)data)->path, g_array_unref);
}

static FbFigure *
figure_of (FbScene *scene, const FbNode *node)
{
  return node && !node->removed ? g_hash_table_lookup (scene->by_node, node) : NULL;
}

static void
measure (FbScene *scene, const FbNode *node)
{
  FbFigure *figure = figure_of (scene, node);

  if (!figure)
    return;
  if (!node->has_position && node->n_uses && !node->n_wires)
    figure->home = (FbPoint){ node->uses[0]->to->x + BESIDE_X, node->uses[0]->to->y + BESIDE_Y };
  fb_figure_measure (figure);
  scene->links_outdated = TRUE;
}

/* A reader shows the shape of what is inlined in it. */
static void
measure_with_readers (FbScene *scene, const FbNode *node)
{
  const FbFigure *figure = figure_of (scene, node);

  measure (scene, node);
  for (int i = 0; figure && (figure->inlined || fb_node_is_inlined (node)) && i < node->n_uses; i++)
    measure (scene, node->uses[i]->to);
}

static void
add_figure (FbScene *scene, FbNode *node)
{
  FbFigure *figure = g_new0 (FbFigure, 1);

  figure->node = node;
  figure->flags = scene->flags;
  figure->names = scene->flags & FB_FIGURE_NUMBERS ? NULL : scene->names;
  g_hash_table_insert (scene->by_node, node, figure);
  measure (scene, node);
}

static void
list_figures (FbScene *scene)
{
  g_ptr_array_set_size (scene->figures, 0);
  FB_EACH (FbNode, node, fb_graph_get_nodes (scene->graph)) {
    FbFigure *figure = figure_of (scene, node);

    if (!figure)
      continue;
    if (figure->inlined != fb_node_is_inlined (node)) {
      measure_with_readers (scene, node);
      figure->inlined = !figure->inlined;
    }
    if (!figure->inlined)
      g_ptr_array_add (scene->figures, figure);
  }
}

static void
mark_unused (FbScene *scene)
{
  g_autoptr (GHashTable) used = g_hash_table_new (NULL, NULL);
  g_autoptr (GPtrArray) stack = g_ptr_array_new ();

  FB_EACH (FbFigure, figure, scene->figures)
    if (figure->node->op == &fb_op_output && g_hash_table_add (used, figure->node))
      g_ptr_array_add (stack, figure->node);
  while (stack->len) {
    const FbNode *node = g_ptr_array_steal_index (stack, stack->len - 1);

    for (int i = 0; i < node->n_wires; i++)
      if (node->wires[i].from && g_hash_table_add (used, node->wires[i].from))
        g_ptr_array_add (stack, node->wires[i].from);
  }
  /* In a graph without outputs, the end of every branch is a result. */
  FB_EACH (FbFigure, figure, scene->figures) {
    gboolean unused = g_hash_table_size (used) && !g_hash_table_contains (used, figure->node);

    figure->sprite_outdated |= figure->unused != unused;
    figure->unused = unused;
  }
}

FbScene *
fb_scene_new (FbGraph *graph, FbFigureFlags flags)
{
  FbScene *scene = g_new (FbScene, 1);

  *scene = (FbScene){
    .graph = graph,
    .flags = flags,
    .names = fb_axis_names_new (graph),
    .figures = g_ptr_array_new (),
    .opened = g_ptr_array_new (),
    .by_node = g_hash_table_new_full (NULL, NULL, NULL, free_figure),
    .links = g_array_new (FALSE, FALSE, sizeof (FbLink)),
    .links_outdated = TRUE,
    .claims = g_array_new (FALSE, FALSE, sizeof (FbClaim)),
    .places = g_array_new (FALSE, FALSE, sizeof (FbPlace)),
  };
  g_array_set_clear_func (scene->links, clear_link);
  FB_EACH (FbNode, node, fb_graph_get_nodes (graph))
    add_figure (scene, node);
  list_figures (scene);
  mark_unused (scene);
  return scene;
}

void
fb_scene_free (FbScene *scene)
{
  g_ptr_array_unref (scene->figures);
  g_ptr_array_unref (scene->opened);
  g_hash_table_unref (scene->by_node);
  g_array_unref (scene->links);
  g_array_unref (scene->places);
  g_array_unref (scene->claims);
  fb_axis_names_free (scene->names);
  g_free (scene);
}

FbFigure *
fb_scene_lookup (FbScene *scene, const FbNode *node)
{
  FbFigure *figure = g_hash_table_lookup (scene->by_node, node);
  const FbFigure *reader = figure && figure->inlined && !node->removed && fb_node_is_inlined (node)
                             ? figure_of (scene, node->uses[0]->to)
                             : NULL;

  /* A chip goes wherever its reader has gone. */
  if (reader)
    figure->rect = fb_chip_rect (reader, node->uses[0]->slot);
  return figure;
}

/* Returns whether that pulled it out of its reader, or put it in. */
static gboolean
follow_move (FbScene *scene, const FbNode *node)
{
  FbFigure *figure = figure_of (scene, node);

  if (!figure || figure->inlined || !node->has_position)
    return TRUE;
  figure->home = (FbPoint){ node->x + figure->shift.x, node->y + figure->shift.y };
  fb_scene_move (scene, figure, figure->home.x, figure->home.y);
  return FALSE;
}

void
fb_scene_update (FbScene *scene, const FbChange *change)
{
  g_autoptr (GPtrArray) renamed = fb_axis_names_update (scene->names, change);
  gboolean rewired = change->added->len || change->removed->len || change->flags & FB_CHANGE_WIRES;
  gboolean relist = rewired, spread = scene->opened->len > 0;

  scene->links_outdated |= rewired || change->flags & FB_CHANGE_HEADER;
  FB_EACH (FbNode, node, change->removed)
    if (node->removed) {
      g_ptr_array_remove (scene->opened, g_hash_table_lookup (scene->by_node, node));
      g_hash_table_remove (scene->by_node, node);
    }
  FB_EACH (FbNode, node, change->added)
    if (!node->removed && !figure_of (scene, node))
      add_figure (scene, node);
  g_ptr_array_extend (renamed, change->changed, NULL, NULL);
  FB_EACH (FbNode, node, renamed) {
    const FbFigure *figure = figure_of (scene, node);

    measure_with_readers (scene, node);
    relist |= figure && figure->inlined != fb_node_is_inlined (node);
  }
  FB_EACH (FbNode, node, change->moved)
    relist |= follow_move (scene, node);
  if (relist) {
    list_figures (scene);
    mark_unused (scene);
  }
  if (spread)
    fb_scene_spread (scene);
  /* A second output gets its label when it gets its first wire. */
  if (rewired)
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
      FbLink link = { figure_of (scene, wire->from), to, wire };

      if (!link.from || link.from->inlined)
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

FbColor
fb_link_color (const FbLink *link, const FbTheme *theme)
{
  /* Inside a block, an edit that changes no type may still move them all in memory. */
  const FbType *type = fb_wire_get_type (link->wire);

  return fb_color_mix (theme->canvas, fb_theme_type_color (theme, type),
                       link->to->unused ? 0.45 : 1);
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
