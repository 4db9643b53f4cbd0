#include "draw/layers.h"

#include <math.h>

#define ORDER_SWEEPS 8
#define ALIGN_SWEEPS 6
#define SOURCE_GAP 22.0
/* Above a node there is room for the caption of a group. */
#define NODE_GAP 44.0
#define LANE_ABOVE_NODE 34.0
#define LANE_BELOW_NODE 26.0
#define LANE_GAP FB_FIGURE_ROW

static FbEdge *
edge_at (const FbCell *cell, int side, guint index)
{
  return &g_array_index (cell->edges[side], FbEdge, index);
}

static void
number_rows (GPtrArray *column)
{
  for (guint row = 0; row < column->len; row++)
    ((FbCell *)column->pdata[row])->row = row;
}

/* Where an edge ends in the other column: a row, and a share of it for the port. */
static double
far_end (const FbEdge *edge)
{
  return edge->other->row + edge->other_y / (edge->other->height + 1);
}

static int
by_key (gconstpointer a, gconstpointer b)
{
  double x = (*(FbCell *const *)a)->key, y = (*(FbCell *const *)b)->key;

  return (x > y) - (x < y);
}

/* Sorts the cells that have edges on @side by where those lead. The others keep their rows. */
static void
sort_column (GPtrArray *column, int side)
{
  g_autoptr (GPtrArray) movable = g_ptr_array_sized_new (column->len);
  guint next = 0;

  FB_EACH (FbCell, cell, column) {
    guint count = cell->edges[side]->len;

    cell->key = 0;
    for (guint i = 0; i < count; i++)
      cell->key += far_end (edge_at (cell, side, i)) / count;
    if (count)
      g_ptr_array_add (movable, cell);
  }
  g_ptr_array_sort (movable, by_key);
  for (guint row = 0; row < column->len; row++)
    if (((FbCell *)column->pdata[row])->edges[side]->len)
      column->pdata[row] = movable->pdata[next++];
  number_rows (column);
}

static int
by_x_then_y (gconstpointer a, gconstpointer b)
{
  const FbPoint *p = a, *q = b;

  return p->x != q->x ? (p->x > q->x) - (p->x < q->x) : (p->y > q->y) - (p->y < q->y);
}

/* Edges sorted by their left ends cross where their right ends are out of order. A Fenwick tree
 * over the right ends, in steps finer than ports lie, counts those. */
static guint64
count_crossings (GPtrArray *left, GPtrArray *right)
{
  enum { STEPS = 16 };
  g_autoptr (GArray) ends = g_array_new (FALSE, FALSE, sizeof (FbPoint));
  guint size = right->len * STEPS + 1;
  g_autofree guint *tree = g_new0 (guint, size + 1);
  guint64 crossings = 0;

  FB_EACH (FbCell, cell, left)
    for (guint i = 0; i < cell->edges[FB_RIGHT]->len; i++) {
      const FbEdge *edge = edge_at (cell, FB_RIGHT, i);
      FbPoint end = { cell->row + edge->own_y / (cell->height + 1), far_end (edge) };

      g_array_append_val (ends, end);
    }
  g_array_sort (ends, by_x_then_y);
  for (guint i = 0; i < ends->len; i++) {
    guint at = (guint)(g_array_index (ends, FbPoint, i).y * STEPS) + 1;

    crossings += i;
    for (guint k = at; k > 0; k -= k & -k)
      crossings -= tree[k];
    for (guint k = at; k <= size; k += k & -k)
      tree[k]++;
  }
  return crossings;
}

static guint64
count_all_crossings (GPtrArray *columns)
{
  guint64 crossings = 0;

  for (guint i = 0; i + 1 < columns->len; i++)
    crossings += count_crossings (columns->pdata[i], columns->pdata[i + 1]);
  return crossings;
}

static GPtrArray *
sweep_column (GPtrArray *columns, guint step, int side)
{
  return columns->pdata[side == FB_LEFT ? step : columns->len - 1 - step];
}

void
fb_layers_order (GPtrArray *columns)
{
  guint64 fewest = G_MAXUINT64;

  FB_EACH (GPtrArray, column, columns)
    number_rows (column);
  /* Until the cells are aligned, y keeps each one's row in the best order so far. */
  for (int sweep = 0; sweep <= ORDER_SWEEPS; sweep++) {
    guint64 crossings = count_all_crossings (columns);
    int side = sweep % 2 ? FB_LEFT : FB_RIGHT;

    if (crossings < fewest)
      FB_EACH (GPtrArray, column, columns)
        FB_EACH (FbCell, cell, column)
          cell->y = cell->row;
    fewest = MIN (fewest, crossings);
    if (fewest == 0)
      break;
    for (guint step = 1; step < columns->len; step++)
      sort_column (sweep_column (columns, step, side), side);
  }
  FB_EACH (GPtrArray, column, columns) {
    FB_EACH (FbCell, cell, column)
      cell->key = cell->y;
    g_ptr_array_sort (column, by_key);
  }
}

static gboolean
is_source (const FbCell *cell)
{
  return cell->figure && cell->figure->n_inputs == 0;
}

/* The main line stays straight, and the wires that skip it give way. A source can go anywhere. */
static double
firmness (const FbCell *cell)
{
  return !cell->figure ? 0.03 : is_source (cell) ? 0.003 : 1;
}

static double
gap_between (const FbCell *above, const FbCell *below)
{
  if (!above->figure)
    return below->figure ? LANE_ABOVE_NODE : LANE_GAP;
  if (!below->figure)
    return LANE_BELOW_NODE;
  return is_source (above) && is_source (below) ? SOURCE_GAP : NODE_GAP;
}

/* The top that makes the cell's edges on @side level, those to firm cells above all. */
static double
wanted_y (const FbCell *cell, int side)
{
  double sum = 0, total = 0;

  if (!cell->edges[side]->len)
    side = !side;
  for (guint i = 0; i < cell->edges[side]->len; i++) {
    const FbEdge *edge = edge_at (cell, side, i);
    double weight = pow (firmness (edge->other), 2);

    sum += weight * (edge->other->y + edge->other_y - edge->own_y);
    total += weight;
  }
  return total > 0 ? sum / total : cell->y;
}

typedef struct {
  double y, weight;
  guint first;
} Run;

/* Puts each cell as near to where it wants to be as the order allows. Neighbours that would overlap
 * are pooled into runs, which move as one. */
static void
align_column (GPtrArray *column, int side)
{
  g_autofree Run *runs = g_new (Run, column->len + 1);
  FbCell **cells = (FbCell **)column->pdata;
  guint n_runs = 0;

  for (guint row = 0; row < column->len; row++) {
    FbCell *cell = cells[row];
    Run run;

    cell->key =
      row ? cells[row - 1]->key + cells[row - 1]->height + gap_between (cells[row - 1], cell) : 0;
    run = (Run){ wanted_y (cell, side) - cell->key, pow (firmness (cell), 2), row };
    while (n_runs && runs[n_runs - 1].y > run.y) {
      Run above = runs[--n_runs];
      double weight = above.weight + run.weight;

      run = (Run){ (above.y * above.weight + run.y * run.weight) / weight, weight, above.first };
    }
    runs[n_runs++] = run;
  }
  runs[n_runs].first = column->len;
  for (guint i = 0; i < n_runs; i++)
    for (guint row = runs[i].first; row < runs[i + 1].first; row++)
      cells[row]->y = round (runs[i].y) + cells[row]->key;
}

void
fb_layers_align (GPtrArray *columns)
{
  FB_EACH (GPtrArray, column, columns)
    FB_EACH (FbCell, cell, column)
      cell->y = 0;
  for (int sweep = 0; sweep <= ALIGN_SWEEPS; sweep++) {
    int side = sweep % 2 ? FB_LEFT : FB_RIGHT;

    for (guint step = 0; step < columns->len; step++)
      align_column (sweep_column (columns, step, side), side);
  }
}
