/* Gives each thread its cells, and writes the sections that have no rows. */
#include "gpu/generate/schedule.h"

FbPatch
fb_patch_new (FbEmitter *e, const FbSchedule *s)
{
  return (FbPatch){ e, s, g_ptr_array_new_with_free_func (g_free),
                    g_array_new (FALSE, FALSE, sizeof (int)) };
}

void
fb_patch_clear (FbPatch *patch)
{
  g_ptr_array_unref (patch->places);
  g_array_unref (patch->rows);
}

static void
unravel (FbCoordinates *c, const FbType *space, const FbAxisRun *run, const FbIndex *step, int cell)
{
  fb_coordinates_unravel (c, space, run->axes, run->n, fb_index_scale (step, run->cells, cell));
}

void
fb_patch_add (FbPatch *patch, const FbIndex *along, const FbIndex *across, const FbIndex *outer)
{
  const FbSchedule *s = patch->schedule;
  const FbType *space = &s->section->anchor->type;
  FbCoordinates c = { 0 };

  for (int axis = 0; axis < space->rank; axis++)
    c.at[axis] = fb_index_constant (along->pool, 0);
  unravel (&c, space, &s->outer, outer, 0);
  for (int row = 0; row < s->across.cells; row++) {
    unravel (&c, space, &s->across, across, row);
    for (int column = 0; column < s->along.cells; column++) {
      unravel (&c, space, &s->along, along, column);
      g_ptr_array_add (patch->places, fb_section_place (s->section, &c));
      g_array_append_val (patch->rows, row);
    }
  }
}

FbPoint *
fb_patch_tile (const FbPatch *patch, const FbValue *value)
{
  FbPoint *tile;

  patch->e->n_points = (int)patch->places->len;
  tile = fb_emit_tile (patch->e, NULL);
  FB_EACH_POINT (i, patch->e)
  tile[i] = (FbPoint){ ((FbCoordinates *)patch->places->pdata[i])[value->id],
                       .row = g_array_index (patch->rows, int, i) };
  return tile;
}

static gint64
blocks_along (const FbSchedule *s)
{
  return fb_ceil_div (fb_axis_run_steps (&s->along), s->block_width);
}

static gint64
blocks_across (const FbSchedule *s)
{
  return fb_ceil_div (fb_axis_run_steps (&s->across), s->threads / s->block_width * s->repeats);
}

static gint64
count_steps (const FbSchedule *s)
{
  return fb_axis_run_steps (&s->along) * fb_axis_run_steps (&s->across) * s->outer.length;
}

gint64
fb_count_map_blocks (const FbSchedule *s)
{
  return s->block_width ? blocks_along (s) * blocks_across (s) * s->outer.length
                        : fb_ceil_div (count_steps (s), (gint64)s->threads * s->repeats);
}

/* Returns the last digit of *@x in @base, as a variable of its own, and leaves the others. */
static const FbIndex *
take_digit (FbWriter *w, const FbIndex **x, gint64 base)
{
  const FbIndex *digit = fb_index_remainder (*x, base);

  *x = fb_index_divide (*x, base);
  return fb_write_variable (w, fb_write_index (w, digit), base);
}

/* Here and below, a thread past the end repeats the last step. It stores the same values again,
 * which keeps branches away from the loads. */
static void
add_in_line (FbPatch *patch, const FbIndex *block, const FbIndex *thread, int repeat)
{
  const FbSchedule *s = patch->schedule;
  FbWriter *w = patch->e->w;
  const FbIndex *step = fb_write_clamp (
    w, fb_index_add (thread, s->threads, fb_index_scale (block, s->repeats, repeat)),
    count_steps (s));
  const FbIndex *along = fb_index_remainder (step, fb_axis_run_steps (&s->along));
  const FbIndex *rest = fb_index_divide (step, fb_axis_run_steps (&s->along));

  fb_patch_add (patch, along, fb_index_remainder (rest, fb_axis_run_steps (&s->across)),
                fb_index_divide (rest, fb_axis_run_steps (&s->across)));
}

static void
add_in_rectangle (FbPatch *patch, const FbIndex *block, const FbIndex *thread, int repeat)
{
  const FbSchedule *s = patch->schedule;
  FbWriter *w = patch->e->w;
  const FbIndex *along = take_digit (w, &thread, s->block_width), *across;

  along = fb_index_add (along, s->block_width, take_digit (w, &block, blocks_along (s)));
  across =
    fb_index_add (thread, s->threads / s->block_width,
                  fb_index_scale (take_digit (w, &block, blocks_across (s)), s->repeats, repeat));
  fb_patch_add (patch, fb_write_clamp (w, along, fb_axis_run_steps (&s->along)),
                fb_write_clamp (w, across, fb_axis_run_steps (&s->across)), block);
}

void
fb_emit_map (FbEmitter *e, const FbSchedule *s)
{
  const FbIndex *block = fb_write_variable (e->w, "block", fb_count_map_blocks (s)),
                *thread = fb_write_variable (e->w, "threadIdx.x", s->threads);
  g_auto (FbPatch) patch = fb_patch_new (e, s);

  for (int repeat = 0; repeat < s->repeats; repeat++)
    (s->block_width ? add_in_rectangle : add_in_line) (&patch, block, thread, repeat);
  /* No load may move past a store, so the stores come last. */
  for (FB_IN (guint, result, s->section->results)) {
    const FbValue *value = fb_program_result (e->program, *result);

    fb_emit_value (e, value, fb_patch_tile (&patch, value));
  }
  for (FB_IN (guint, result, s->section->results))
    fb_emit_store (e, *result, fb_patch_tile (&patch, fb_program_result (e->program, *result)),
                   NULL);
}
