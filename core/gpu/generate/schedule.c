/* Chooses the schedules that are worth timing for a section, from how its tensors lie. */
#include "gpu/generate/schedule.h"

/* Cells of a row that one thread can keep without spilling registers. */
#define MAX_RESIDENT_CELLS 64
#define MAX_CLUSTER 8

typedef struct {
  const FbGpu *gpu;
  const FbSection *section;
  const FbType *space;
  gboolean alone;
  GArray *schedules;
  double most_bytes; /* of any one access */
  int width;         /* cells in 16 bytes of the narrowest tensor that matters */
} Chooser;

static gboolean
matters (const Chooser *c, const FbAccess *access)
{
  return 8 * access->bytes >= c->most_bytes;
}

static double
distance (const FbAccess *access, int axis)
{
  return access->strides[axis] > 0 ? access->strides[axis] : INFINITY;
}

/* The axes in @axes that have an extent, as they lie in @access. */
static FbAxisRun
order_axes (const Chooser *c, const FbAccess *access, guint axes)
{
  FbAxisRun run = { .length = 1, .cells = 1 };

  for (int axis = 0; axis < c->space->rank; axis++) {
    int at = run.n;

    if (!(axes >> axis & 1) || c->space->shape[axis] == 1)
      continue;
    for (run.n++; at > 0 && distance (access, run.axes[at - 1]) < distance (access, axis); at--)
      run.axes[at] = run.axes[at - 1];
    run.axes[at] = axis;
    run.length *= c->space->shape[axis];
  }
  return run;
}

static int
fastest (const FbAxisRun *run)
{
  return run->n ? run->axes[run->n - 1] : 0;
}

/* A bit for each of the fastest axes of @run, up to the first that is in @stops. */
static guint
axes_before (const FbAxisRun *run, guint stops)
{
  guint axes = 0;

  for (int i = run->n; i-- > 0 && !(stops >> run->axes[i] & 1);)
    axes |= 1U << run->axes[i];
  return axes;
}

static int
power_dividing (gint64 n, int most)
{
  return (int)MIN (n & -n, most);
}

static int
power_from (gint64 n, int most)
{
  int power = 1;

  while (power < n && power < most)
    power *= 2;
  return power;
}

static int
largest_divisor (gint64 n, int most)
{
  while (n % most)
    most--;
  return most;
}

/* The widest vector along @run within which every tensor steps evenly. */
static int
even_width (const Chooser *c, const FbAxisRun *run, int most)
{
  gint64 length = 1;

  for (int i = run->n; i-- > 0;) {
    length *= c->space->shape[run->axes[i]];
    for (FB_IN (FbAccess, access, c->section->accesses))
      if (i > 0
          && access->strides[run->axes[i - 1]]
               != access->strides[run->axes[i]] * (double)c->space->shape[run->axes[i]])
        return power_dividing (length, most);
  }
  return power_dividing (length, most);
}

static gboolean
is_large (const Chooser *c)
{
  return fb_type_count (c->space) > 16384LL * c->gpu->multiprocessors;
}

/* So small that a kernel's time is that of fetching its instructions, and of one thread's work. */
static gboolean
is_tiny (const Chooser *c)
{
  return fb_type_count (c->space) <= 4096LL * c->gpu->multiprocessors;
}

static FbSchedule
start (const Chooser *c, const char *style, int threads)
{
  FbAxisRun none = { .length = 1, .cells = 1 };

  return (FbSchedule){ c->section,   style,      none,
                       none,         none,       c->alone ? threads : FB_SHARED_THREADS,
                       .repeats = 1, .lanes = 1, .splits = 1,
                       .turns = 1,   .items = 1 };
}

static void
add_line (Chooser *c, const FbAxisRun *all, int cells, int repeats, int threads)
{
  FbSchedule s = start (c, "map", threads);

  s.along = *all;
  s.along.cells = cells;
  s.repeats = repeats;
  g_array_append_val (c->schedules, s);
}

static void
list_lines (Chooser *c, const FbAxisRun *all)
{
  int even = even_width (c, all, c->width), full = power_dividing (all->length, c->width);
  int first = even > 2 ? even : full, repeats = first > 2 ? 1 : 4;

  if (!is_large (c)) {
    add_line (c, all, MIN (first, 8), 1, 128);
    add_line (c, all, MIN (even, 2), 1, 256);
    if (is_tiny (c))
      add_line (c, all, 1, 1, 256);
    return;
  }
  add_line (c, all, first, 2 * repeats, 256);
  add_line (c, all, first, repeats, 128);
  add_line (c, all, first, 4 * repeats, 128);
  if (even != full)
    add_line (c, all, first == full ? even : full, first == full ? 4 : 1, 256);
}

/* A thread takes neighbours along a second axis too, whose windows overlap. */
static void
list_windows (Chooser *c, const FbAccess *lead, const FbAxisRun *all)
{
  static const int shapes[][2] = { { 8, 2 }, { 4, 4 }, { 8, 1 }, { 2, 8 },
                                   { 8, 4 }, { 4, 8 }, { 2, 16 } };
  int inner = all->axes[all->n - 1], next = all->axes[all->n - 2];

  for (gsize i = 0; i < (is_large (c) || c->section->taps > 16 ? G_N_ELEMENTS (shapes) : 3); i++) {
    FbSchedule s = start (c, "window", 128);

    s.along = order_axes (c, lead, 1U << inner);
    s.across = order_axes (c, lead, 1U << next);
    s.outer = order_axes (c, lead, ~(1U << inner | 1U << next));
    s.along.cells = power_dividing (s.along.length, MIN (shapes[i][0], c->width));
    s.across.cells = largest_divisor (s.across.length, shapes[i][1]);
    s.repeats = s.along.cells * s.across.cells <= 2 && is_large (c) ? 1 << i % 3 : 1;
    g_array_append_val (c->schedules, s);
  }
}

/* A thread takes a small matrix, which it loads by rows and stores by columns. */
static void
list_rectangles (Chooser *c, const FbAccess *lead, const FbAccess *other)
{
  static const int shapes[][3] = {
    { 8, 4, 8 }, { 8, 8, 4 }, { 4, 4, 8 }, { 8, 2, 2 }, { 2, 2, 16 }
  };
  FbAxisRun stored = order_axes (c, lead, ~0U), loaded = order_axes (c, other, ~0U);
  guint along = axes_before (&stored, 1U << fastest (&loaded)),
        across = axes_before (&loaded, along);

  for (gsize i = 0; i < G_N_ELEMENTS (shapes); i++) {
    FbSchedule s = start (c, "transpose", 256);
    int most = c->section->taps > 4 ? 32 : 64;

    s.along = order_axes (c, lead, along);
    s.across = order_axes (c, other, across);
    s.outer = order_axes (c, lead, ~(along | across));
    s.along.cells = s.along.length < 8
                      ? (int)s.along.length
                      : power_dividing (s.along.length, MIN (shapes[i][0], 16 / lead->cell_bytes));
    s.across.cells =
      s.across.length < 8
        ? (int)s.across.length
        : power_dividing (s.across.length,
                          MIN (MIN (shapes[i][1], most / s.along.cells), 16 / other->cell_bytes));
    s.block_width = MAX (power_from (fb_axis_run_steps (&s.along), shapes[i][2]),
                         s.threads / power_from (fb_axis_run_steps (&s.across), s.threads));
    if (s.along.cells * s.across.cells <= 4
        && fb_axis_run_steps (&s.across) * s.block_width >= 8 * s.threads)
      s.repeats = 4;
    g_array_append_val (c->schedules, s);
  }
}

static void
list_maps (Chooser *c)
{
  const FbAccess *lead = (FbAccess *)c->section->accesses->data, *other = NULL;
  FbAxisRun all = order_axes (c, lead, ~0U);

  for (FB_IN (FbAccess, access, c->section->accesses)) {
    FbAxisRun own = order_axes (c, access, ~0U);

    if (all.n > 1 && matters (c, access) && access->strides[fastest (&all)] >= 3
        && access->strides[fastest (&own)] < 3 && (!other || access->bytes > other->bytes))
      other = access;
  }
  if (other)
    list_rectangles (c, lead, other);
  else if (c->section->taps > 1 && all.n > 1)
    list_windows (c, lead, &all);
  if (other || c->section->taps > 1)
    add_line (c, &all, even_width (c, &all, MIN (c->width, 8)), 1, 256);
  else
    list_lines (c, &all);
}

/* Adds @s with @splits blocks to a row, as a cluster if they can be one. */
static void
add_rows (Chooser *c, FbSchedule s, gint64 splits)
{
  int width = s.along.cells * s.across.cells;
  gint64 items;

  s.splits = c->alone ? (int)CLAMP (splits, 1, 1024) : 1;
  s.is_cluster = s.splits > 1 && s.splits <= MAX_CLUSTER && c->gpu->arch >= 90;
  items = fb_ceil_div (fb_axis_run_steps (&s.along), (gint64)s.lanes * s.splits);
  if (items * width > (s.threads > 512 ? MAX_RESIDENT_CELLS / 2 : MAX_RESIDENT_CELLS)) {
    s.style = s.is_strided ? "long column" : "long row";
    s.items = width > 2 ? 4 : 16 / width;
    s.turns = fb_ceil_div (items, s.items);
  } else {
    s.items = (int)items;
  }
  g_array_append_val (c->schedules, s);
}

/* Enough blocks to fill the GPU @times over, while each thread has some work. */
static gint64
wanted_splits (const Chooser *c, const FbSchedule *s, int times)
{
  return MIN (times * c->gpu->multiprocessors / fb_count_row_blocks (s),
              fb_axis_run_steps (&s->along) / s->lanes / 4);
}

static void
set_lanes (const Chooser *c, FbSchedule *s, gint64 lanes)
{
  if (!c->alone) {
    s->lanes = power_from (lanes, s->threads);
    return;
  }
  s->lanes = lanes > 32 ? (int)MIN (fb_round_up (lanes, 32), 1024) : power_from (lanes, 32);
  s->threads = (int)fb_round_up (128, s->lanes);
}

static void
list_rows (Chooser *c, FbSchedule s)
{
  /* The first gives the time after an edit, and compiling takes longer with each cell. */
  const int cells[] = { is_large (c) ? 16 : 8, is_large (c) ? 32 : 4, is_large (c) ? 8 : 16,
                        is_large (c) ? 64 : 32 };
  gint64 length = s.along.length;

  for (gsize i = 0; i < G_N_ELEMENTS (cells); i++) {
    gint64 lanes = fb_ceil_div (length, MAX (cells[i], s.along.cells)),
           splits = power_from (fb_ceil_div (lanes, 512), MAX_CLUSTER);

    set_lanes (c, &s, lanes);
    if (length <= MIN (1024LL * cells[i], 32768) || !c->alone)
      add_rows (c, s, 1);
    if (splits > 1 && c->gpu->arch >= 90
        && length <= MAX_CLUSTER * MIN (1024LL * cells[i], 32768)) {
      set_lanes (c, &s, fb_ceil_div (lanes, splits));
      add_rows (c, s, splits);
    }
  }
  for (int i = 0; length > 8192 && i < 2; i++) {
    set_lanes (c, &s, 256 << 2 * i);
    add_rows (c, s, wanted_splits (c, &s, i ? 2 : 8));
  }
  for (s.along.cells /= 2; is_tiny (c) && c->alone && s.along.cells; s.along.cells /= 2)
    if (length <= 1024 * s.along.cells) {
      set_lanes (c, &s, length / s.along.cells);
      add_rows (c, s, 1);
    }
}

/* With @teams vectors of rows in a block, and blocks to fill the GPU @times over. Returns the
 * blocks that it takes. */
static gint64
add_columns (Chooser *c, FbSchedule s, int teams, int times, gboolean favours_cluster)
{
  gint64 columns = s.along.length, resident, splits;

  s.lanes = power_from (fb_ceil_div (columns, 4),
                        s.threads / power_from (fb_axis_run_steps (&s.across), teams));
  resident = fb_ceil_div (columns * s.across.cells, (gint64)s.lanes * MAX_RESIDENT_CELLS);
  splits = wanted_splits (c, &s, times);
  if (fb_section_fills_space (c->section) && resident <= MAX_CLUSTER && c->gpu->arch >= 90)
    splits = resident;
  else if (favours_cluster && splits <= 4 * MAX_CLUSTER)
    splits = MIN (splits, MAX_CLUSTER);
  splits = splits > MAX_CLUSTER ? splits : power_from (splits, MAX_CLUSTER);
  add_rows (c, s, splits);
  return splits * fb_count_row_blocks (&s);
}

static int
resident_first (gconstpointer a, gconstpointer b)
{
  return fb_schedule_is_resident (b) - fb_schedule_is_resident (a);
}

static void
list_columns (Chooser *c, FbSchedule s)
{
  static const int teams[] = { 32, 8, 16, 4 };
  gint64 columns = s.along.length, blocks = 0;
  int threads = s.threads, widest = s.across.cells;

  if (columns <= 64) {
    s.lanes = 1;
    s.across.cells = fb_section_fills_space (c->section)
                       ? MIN (widest, power_from (64 / columns + 1, 16) / 2)
                       : widest;
    s.across.cells = MAX (s.across.cells, 1);
    add_rows (c, s, 1);
    s.across.cells = widest;
  }
  if (columns <= 4)
    return;
  /* A single block combines the parts of long columns, so it is best large, and they few. */
  for (int times = 2; times > 0 && c->alone && columns > 4096; times--) {
    s.threads = 512;
    add_columns (c, s, 8, times, FALSE);
  }
  for (gsize i = 0; i < G_N_ELEMENTS (teams); i++) {
    s.threads = c->alone && i >= 2 ? 512 : threads;
    blocks = add_columns (c, s, teams[i], 4, i % 2);
  }
  /* A thread shares a total for each cell of its vector, and wide vectors make few blocks. A team
   * still reads whole sectors of 32 bytes. */
  for (s.across.cells /= 2; s.across.cells && blocks < 2 * c->gpu->multiprocessors && c->alone;
       s.across.cells /= 2)
    add_columns (c, s, MAX (2 * c->width / s.across.cells, 4), 4, TRUE);
  if (fb_section_fills_space (c->section))
    g_array_sort (c->schedules, resident_first);
}

static void
list_folds (Chooser *c)
{
  const FbAccess *lead = fb_section_lead (c->section);
  FbSchedule s = start (c, "row", 256);
  FbAxisRun all = order_axes (c, lead, ~0U);
  s.along = order_axes (c, lead, c->section->row_axes);
  s.across = order_axes (c, lead, ~c->section->row_axes);
  s.is_strided = !(c->section->row_axes >> fastest (&all) & 1);

  FbAxisRun *run = s.is_strided ? &s.across : &s.along;
  FbAxisRun inner = order_axes (
    c, lead, axes_before (&all, s.is_strided ? c->section->row_axes : ~c->section->row_axes));
  run->cells = power_dividing (inner.length, MIN (c->width, 8));
  if (s.is_strided) {
    s.style = "column";
    list_columns (c, s);
  } else {
    list_rows (c, s);
  }
}

GArray *
fb_list_schedules (const FbGpu *gpu, const FbSection *section, gboolean alone)
{
  Chooser c = { gpu,
                section,
                &section->anchor->type,
                alone,
                g_array_new (FALSE, FALSE, sizeof (FbSchedule)),
                .width = 1 };

  for (FB_IN (FbAccess, access, section->accesses))
    c.most_bytes = MAX (c.most_bytes, access->bytes);
  for (FB_IN (FbAccess, access, section->accesses))
    if (matters (&c, access))
      c.width = MAX (c.width, 16 / access->cell_bytes);
  (section->rows->len ? list_folds : list_maps) (&c);
  return c.schedules;
}
