/* Generated kernels as candidates: a schedule for each section, the source, and the launch. */
#include "gpu/generate/generate.h"

#include "gpu/generate/schedule.h"
#include "gpu/runtime/compiler.h"
#include "gpu/runtime/launch.h"

/* A kernel's parameters may take 4 KiB. */
#define MAX_POINTERS 480
/* Overlapping saves a microsecond at the start, and costs each block a little. */
#define MAX_OVERLAPPING_BLOCKS 8192

typedef struct {
  FbCandidate candidate;
  GPtrArray *sections;
  GArray *schedules; /* one for each */
  CUmodule module;
  CUfunction kernel;
} Generated;

static const FbSchedule *
first_schedule (const Generated *self)
{
  return (FbSchedule *)self->schedules->data;
}

static gint64
count_blocks (const FbSchedule *s)
{
  return s->section->rows->len ? fb_count_row_blocks (s) : fb_count_map_blocks (s);
}

/* The totals that blocks work out in one launch, and combine in the next. */
static int
count_shared_totals (const FbSchedule *s)
{
  return fb_schedule_is_phased (s) ? fb_count_passes (s->section) : 0;
}

static FbGrid
grid_of (const Generated *self)
{
  const FbSchedule *s = first_schedule (self);
  FbGrid grid = { { 0, s->splits }, s->threads, .cluster = { 1, s->is_cluster ? s->splits : 1 } };

  for (FB_IN (FbSchedule, each, self->schedules))
    grid.blocks[0] += count_blocks (each);
  grid.overlaps = grid.blocks[0] * grid.blocks[1] <= MAX_OVERLAPPING_BLOCKS;
  return grid;
}

static char *
generated_source (FbCandidate *candidate)
{
  Generated *self = (Generated *)candidate;
  GString *source = g_string_new (grid_of (self).overlaps ? "#define FB_OVERLAPS_PREVIOUS\n" : "");
  gint64 first = 0;

  g_string_append (source, "#include \"gpu/generate/rows.cuh\"\n");
  fb_emit_prologue (candidate->program, source);
  g_string_append_printf (source,
                          "constexpr int THREADS = %d;\n"
                          "FB_INLINE void\n"
                          "run_block (const FbArgs &args, void *partials, int phase)\n{\n",
                          first_schedule (self)->threads);
  for (FB_IN (FbSchedule, s, self->schedules)) {
    g_autoptr (FbEmitter) e = fb_emitter_new (candidate->program);

    fb_write_line (e->w, "const Index block = blockIdx.x - %" G_GINT64_FORMAT ";", first);
    (s->section->rows->len ? fb_emit_rows : fb_emit_map) (e, s);
    fb_write_line (e->w, "return;");
    first += count_blocks (s);
    if (s + 1 < first_schedule (self) + self->schedules->len)
      g_string_append_printf (source, "if (blockIdx.x < %" G_GINT64_FORMAT ")\n", first);
    fb_emit_body (e, source);
  }
  g_string_append (source, "}\n#include \"gpu/generate/fused.cu\"\n");
  return g_string_free (source, FALSE);
}

static gboolean
generated_build (FbCandidate *candidate, GError **error)
{
  Generated *self = (Generated *)candidate;
  g_autofree char *source = generated_source (candidate);

  self->kernel = fb_gpu_kernel (candidate->gpu, source, "fused", &self->module, error);
  return self->kernel != NULL;
}

static gboolean
generated_launch (FbCandidate *candidate, const FbLaunch *launch, GError **error)
{
  Generated *self = (Generated *)candidate;
  const FbSchedule *s = first_schedule (self);
  guint n_inputs = candidate->program->inputs->len;
  CUdeviceptr args[MAX_POINTERS + 1] = { 0 }, partials = launch->workspace;
  FbGrid grid = grid_of (self);
  int phases = 2 * count_shared_totals (s);

  for (guint i = 0; i < n_inputs; i++)
    args[i] = launch->inputs[i];
  memcpy (args + MAX (n_inputs, 1), launch->results,
          candidate->program->results->len * sizeof *args);
  for (int phase = 0; phase < phases + (!phases || fb_section_fills_space (s->section)); phase++) {
    grid.blocks[1] = phase % 2 ? 1 : s->splits;
    if (!fb_launch_grid (candidate->gpu, self->kernel, &grid, launch->stream,
                         (void *[]){ args, &partials, &phase }, error))
      return FALSE;
  }
  return TRUE;
}

static void
generated_unbuild (FbCandidate *candidate)
{
  g_clear_pointer (&((Generated *)candidate)->module, fb_module_free);
}

static void
generated_finalize (FbCandidate *candidate)
{
  g_array_unref (((Generated *)candidate)->schedules);
  g_ptr_array_unref (((Generated *)candidate)->sections);
}

static const FbCandidateClass generated_class = {
  .by = "kernel",
  .build = generated_build,
  .launch = generated_launch,
  .unbuild = generated_unbuild,
  .finalize = generated_finalize,
  .source = generated_source,
};

/* Such as "row 128x4x8, 32 per row": threads, vectors for each, and cells in a vector. */
static char *
describe (const FbSchedule *s)
{
  GString *id = g_string_new (NULL);

  g_string_printf (id, "%s %dx%" G_GINT64_FORMAT "x%d", s->style, s->threads,
                   s->turns * s->items * s->repeats * (s->is_strided ? 1 : s->across.cells),
                   s->is_strided ? s->across.cells : s->along.cells);
  if (s->lanes * s->splits > 1)
    g_string_append_printf (id, ", %d per row", s->lanes * s->splits);
  if (s->block_width)
    g_string_append_printf (id, ", %d wide", s->block_width);
  return g_string_free (id, FALSE);
}

/* Takes @schedules. It is named after that of the section @largest. */
static void
add (FbGpu *gpu, GPtrArray *sections, GArray *schedules, guint largest, GPtrArray *candidates)
{
  const FbSchedule *s = &g_array_index (schedules, FbSchedule, largest);
  g_autofree char *id = describe (s);
  Generated *self;

  FB_EACH (FbCandidate, other, candidates)
    if (g_str_equal (other->id, id)) {
      g_array_unref (schedules);
      return;
    }
  self = fb_candidate_add (candidates, &generated_class, sizeof *self, gpu, s->section->program,
                           "%s", id);
  self->sections = g_ptr_array_ref (sections);
  self->schedules = schedules;
  self->candidate.workspace =
    count_shared_totals (s) * s->across.length * (s->splits + 1) * (gint64)sizeof (double);
  json_object_set_int_member (self->candidate.knobs, "threads", s->threads);
  json_object_set_int_member (self->candidate.knobs, "vector",
                              MAX (s->along.cells, s->across.cells));
  json_object_set_int_member (self->candidate.knobs, "threads_per_row", s->lanes);
  json_object_set_int_member (self->candidate.knobs, "blocks_per_row", s->splits);
  json_object_set_int_member (self->candidate.knobs, "vectors_per_thread",
                              s->turns * s->items * s->repeats);
}

void
fb_propose_generated (FbGpu *gpu, const FbProgram *program, GPtrArray *candidates)
{
  g_autoptr (GPtrArray) sections = fb_sections_new (program);
  g_autoptr (GPtrArray) lists = g_ptr_array_new_with_free_func ((GDestroyNotify)g_array_unref);
  guint largest = 0;

  if (!sections || program->inputs->len + program->results->len > MAX_POINTERS)
    return;
  FB_EACH (FbSection, section, sections) {
    if (section->work > ((FbSection *)sections->pdata[largest])->work)
      largest = lists->len;
    g_ptr_array_add (lists, fb_list_schedules (gpu, section, sections->len == 1));
  }
  for (guint i = 0; i < ((GArray *)lists->pdata[largest])->len; i++) {
    GArray *schedules = g_array_new (FALSE, FALSE, sizeof (FbSchedule));

    FB_EACH (GArray, list, lists)
      g_array_append_val (schedules, g_array_index (list, FbSchedule, i < list->len ? i : 0));
    add (gpu, sections, schedules, largest, candidates);
  }
}
