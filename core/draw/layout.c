#include "draw/layout.h"

#include "draw/layers.h"

#include <math.h>

/* A longer wire gets no lane, which bounds the work by the number of wires. */
#define MAX_LANE 24
/* More would make one column taller than the graph is long, and so stand apart from it. */
#define MAX_TAPS 8
/* The room for a type that is not known yet. */
#define USUAL_LABEL 64.0

typedef struct {
  GHashTable *cell_of; /* by FbNode */
  GPtrArray *cells;    /* owns them; first those of figures, each after what it reads */
} Layout;

static FbCell *
add_cell (Layout *layout, FbFigure *figure)
{
  FbCell *cell = g_new0 (FbCell, 1);

  cell->figure = figure;
  cell->height = figure ? figure->rect.height : 0;
  cell->row = layout->cells->len;
  cell->edges[FB_LEFT] = g_array_new (FALSE, FALSE, sizeof (FbEdge));
  cell->edges[FB_RIGHT] = g_array_new (FALSE, FALSE, sizeof (FbEdge));
  g_ptr_array_add (layout->cells, cell);
  return cell;
}

static void
free_cell (gpointer data)
{
  FbCell *cell = data;

  g_array_unref (cell->edges[FB_LEFT]);
  g_array_unref (cell->edges[FB_RIGHT]);
  g_free (cell);
}

/* An output that names a path into an instance, as each layer's cache does. */
static gboolean
is_tap (const FbWire *wire)
{
  return wire->to->op == &fb_op_output && wire->from->block && strchr (wire->source, '/');
}

static gboolean
has_many_taps (const FbNode *node)
{
  int count = 0;

  for (int i = 0; i < node->n_uses && count <= MAX_TAPS; i++)
    count += is_tap (node->uses[i]);
  return count > MAX_TAPS;
}

gboolean
fb_layout_sets_apart (const FbNode *node)
{
  return node->n_wires == 1 && is_tap (node->wires) && has_many_taps (node->wires->from);
}

/* NULL for a wire from outside the layout, one that closes a cycle, or one of many taps. */
static FbCell *
source_of (Layout *layout, const FbCell *cell, const FbWire *wire)
{
  FbCell *source = g_hash_table_lookup (layout->cell_of, wire->from);

  if (fb_layout_sets_apart (wire->to))
    return NULL;
  return source && source->row < cell->row ? source : NULL;
}

/* Each node goes as far left as its sources allow, and then as far right as its users do. That puts
 * a weight beside the layer that reads it. */
static void
assign_columns (Layout *layout)
{
  FB_EACH (FbCell, cell, layout->cells)
    for (int i = 0; i < cell->figure->node->n_wires; i++) {
      const FbCell *source = source_of (layout, cell, &cell->figure->node->wires[i]);

      if (source)
        cell->column = MAX (cell->column, source->column + 1);
    }
  for (guint k = layout->cells->len; k-- > 0;) {
    FbCell *cell = layout->cells->pdata[k];
    int latest = G_MAXINT;

    for (int i = 0; i < cell->figure->node->n_uses; i++) {
      const FbCell *user = g_hash_table_lookup (layout->cell_of, cell->figure->node->uses[i]->to);

      if (user && source_of (layout, user, cell->figure->node->uses[i]))
        latest = MIN (latest, user->column - 1);
    }
    if (latest != G_MAXINT)
      cell->column = latest;
  }
}

static void
join (FbCell *left, double left_y, FbCell *right, double right_y)
{
  FbEdge forward = { right, left_y, right_y }, back = { left, right_y, left_y };

  g_array_append_val (left->edges[FB_RIGHT], forward);
  g_array_append_val (right->edges[FB_LEFT], back);
}

/* The wires from one port share their lane. Lanes stand first among a cell's edges. */
static FbCell *
next_lane (Layout *layout, FbCell *from, float from_y)
{
  GArray *edges = from->edges[FB_RIGHT];
  FbEdge forward;
  FbCell *lane;

  for (guint i = 0; i < edges->len && !g_array_index (edges, FbEdge, i).other->figure; i++)
    if (g_array_index (edges, FbEdge, i).own_y == from_y)
      return g_array_index (edges, FbEdge, i).other;
  lane = add_cell (layout, NULL);
  lane->column = from->column + 1;
  join (from, from_y, lane, 0);
  forward = g_array_index (edges, FbEdge, edges->len - 1);
  g_array_set_size (edges, edges->len - 1);
  g_array_prepend_val (edges, forward);
  return lane;
}

static void
add_edges (Layout *layout)
{
  guint n_figures = layout->cells->len;

  for (guint k = 0; k < n_figures; k++) {
    FbCell *cell = layout->cells->pdata[k];

    for (int i = 0; i < cell->figure->node->n_wires; i++) {
      const FbWire *wire = &cell->figure->node->wires[i];
      FbCell *from = source_of (layout, cell, wire);
      float from_y;

      if (!from || cell->column - from->column > MAX_LANE)
        continue;
      from_y = fb_figure_output_point (from->figure, wire->from_slot).y - from->figure->rect.y;
      for (; from->column + 1 < cell->column; from_y = 0)
        from = next_lane (layout, from, from_y);
      join (from, from_y, cell,
            fb_figure_input_point (cell->figure, wire->slot).y - cell->figure->rect.y);
    }
  }
}

/* The columns of the connected part that holds @start. Walking depth first fills them in an order
 * that has no crossings if the part is a tree. */
static GPtrArray *
collect_part (FbCell *start)
{
  g_autoptr (GPtrArray) stack = g_ptr_array_new ();
  g_autoptr (GPtrArray) part = g_ptr_array_new ();
  GPtrArray *columns = g_ptr_array_new_with_free_func ((GDestroyNotify)g_ptr_array_unref);
  int first = start->column;

  g_ptr_array_add (stack, start);
  while (stack->len) {
    FbCell *cell = g_ptr_array_steal_index (stack, stack->len - 1);

    if (cell->seen)
      continue;
    cell->seen = TRUE;
    first = MIN (first, cell->column);
    g_ptr_array_add (part, cell);
    for (int side = FB_RIGHT; side >= FB_LEFT; side--)
      for (guint i = cell->edges[side]->len; i-- > 0;)
        g_ptr_array_add (stack, g_array_index (cell->edges[side], FbEdge, i).other);
  }
  FB_EACH (FbCell, cell, part) {
    while ((int)columns->len <= cell->column - first)
      g_ptr_array_add (columns, g_ptr_array_new ());
    g_ptr_array_add (columns->pdata[cell->column - first], cell);
  }
  return columns;
}

double
fb_layout_stride (const FbFigure *figure)
{
  gboolean untyped = figure->n_outputs && figure->node->state != FB_NODE_VALID;
  double label = untyped ? USUAL_LABEL : figure->label_width * 1.1;
  double taken = figure->rect.width + FB_OUTLINE_MARGIN + 10 + label;

  return ceil ((MAX (taken, fb_figure_caption_room (figure).width + 4) + FB_INPUT_STUB) / 10) * 10;
}

void
fb_layout (FbScene *scene, GPtrArray *figures, FbPoint corner)
{
  g_autoptr (GHashTable) cell_of = g_hash_table_new (NULL, NULL);
  g_autoptr (GPtrArray) cells = g_ptr_array_new_with_free_func (free_cell);
  g_autoptr (GPtrArray) parts = g_ptr_array_new_with_free_func ((GDestroyNotify)g_ptr_array_unref);
  Layout layout = { cell_of, cells };

  FB_EACH (FbFigure, figure, figures)
    if (!figure->inlined)
      g_hash_table_insert (cell_of, figure->node, NULL);
  FB_EACH (FbNode, node, fb_graph_get_order (scene->graph))
    if (g_hash_table_contains (cell_of, node))
      g_hash_table_insert (cell_of, node, add_cell (&layout, fb_scene_lookup (scene, node)));
  assign_columns (&layout);
  add_edges (&layout);
  FB_EACH (FbCell, cell, cells)
    if (!cell->seen && !cell->edges[FB_RIGHT]->len)
      g_ptr_array_add (parts, collect_part (cell));
  FB_EACH (GPtrArray, columns, parts) {
    fb_layers_order (columns);
    fb_layers_align (columns);
  }
  fb_layers_place (parts, corner);
  scene->links_outdated = TRUE;
}

void
fb_layout_unplaced (FbScene *scene)
{
  g_autoptr (GPtrArray) unplaced = g_ptr_array_new ();
  FbRect taken = { 0 };

  FB_EACH (FbFigure, figure, scene->figures)
    if (figure->node->has_position)
      taken = fb_rect_union (taken, figure->rect);
    else
      g_ptr_array_add (unplaced, figure);
  for (guint i = 0; i < fb_graph_count_boxes (scene->graph, FB_BOX_NOTE); i++)
    taken = fb_rect_union (taken, fb_box_rect (fb_graph_get_box (scene->graph, FB_BOX_NOTE, i)));
  fb_layout (scene, unplaced,
             (FbPoint){ taken.x, taken.width > 0 ? taken.y + taken.height + FB_PART_GAP : 0 });
}

FbPoint
fb_layout_find_room (FbScene *scene, FbRect rect, const FbFigure *except)
{
  g_autoptr (GPtrArray) rivals = g_ptr_array_new ();
  FbRect strip = { rect.x - 20, -G_MAXFLOAT / 2, rect.width + 40, G_MAXFLOAT };

  FB_EACH (FbFigure, figure, scene->figures)
    if (figure != except && !figure->afloat && fb_rect_overlaps (figure->rect, strip))
      g_ptr_array_add (rivals, figure);
  /* Downward is tried twice as eagerly, since a list grows that way. */
  for (int step = 0; step < 3000; step++) {
    FbRect place = rect;
    gboolean taken = FALSE;

    place.y += step % 3 == 2 ? -20 * (step / 3 + 1) : 20 * (step - step / 3);
    FB_EACH (FbFigure, rival, rivals)
      taken = taken || fb_rect_overlaps (rival->rect, fb_rect_grow (place, 20));
    if (!taken)
      return (FbPoint){ place.x, place.y };
  }
  return (FbPoint){ rect.x, rect.y };
}
