#include "gpu/indexing/indexing.h"

#include "gpu/generate/writer.h"
#include "gpu/indexing/passes.h"
#include "gpu/runtime/compiler.h"
#include "gpu/runtime/launch.h"

#define WHOLE "%" G_GINT64_FORMAT
/* More blocks than this start faster one kernel after the other. */
#define MAX_OVERLAPPED 4096

typedef struct {
  gint64 blocks;
  gboolean is_copy;
  CUfunction kernel;
} Pass;

/* The FbArgs of passes.cuh. */
typedef struct {
  CUdeviceptr in[3], out[2], workspace;
} Args;

void
fb_passes_define (FbPasses *self, const char *name, gint64 value)
{
  g_string_append_printf (self->definitions, "constexpr Index %s = " WHOLE ";\n", name, value);
}

void
fb_passes_map (FbPasses *self, const char *name, const FbType *space, const gint64 *strides)
{
  int order[FB_MAX_RANK];
  gint64 below = 1;

  fb_type_axis_order (space, order);
  g_string_append_printf (self->definitions, "FB_INLINE Index %s (Index i) { return 0", name);
  for (int i = space->rank; i-- > 0;) {
    gint64 extent = space->shape[order[i]], stride = strides[order[i]];

    while (i > 0 && (space->shape[order[i - 1]] == 1 || strides[order[i - 1]] == stride * extent))
      extent *= space->shape[order[--i]];
    if (extent > 1 && stride != 0)
      g_string_append_printf (self->definitions,
                              " + i / Index (" WHOLE ") %% Index (" WHOLE ") * Index (" WHOLE ")",
                              below, extent, stride);
    below *= extent;
  }
  g_string_append (self->definitions, "; }\n");
}

void
fb_passes_map_rows (FbPasses *self, const char *name, const FbType *rows, const FbType *type)
{
  g_autofree char *row = g_strconcat (name, "_row", NULL),
                  *step = g_strconcat (name, "_step", NULL);
  const gint64 *strides = (type ? type : rows)->strides;

  fb_passes_map (self, row, rows, strides);
  fb_passes_define (self, step, strides[self->prim->params.axis]);
}

void
fb_passes_add (FbPasses *self, gint64 threads, const char *call_format, ...)
{
  Pass pass = { fb_ceil_div (threads, FB_PASS_THREADS) };
  va_list args;

  g_string_append_printf (self->kernels, "FB_PASS (pass%u, ", self->passes->len);
  va_start (args, call_format);
  g_string_append_vprintf (self->kernels, call_format, args);
  va_end (args);
  g_string_append (self->kernels, ")\n");
  g_array_append_val (self->passes, pass);
}

static void
add_word_copy (FbPasses *self)
{
  gint64 bytes = fb_type_span (&self->prim->outputs[0]->type);
  int word = self->prim->operands[0]->prim->alignment;

  while (bytes % word != 0)
    word /= 2;
  fb_passes_add (self, bytes / word, "copy_words<%d, " WHOLE ">", word, bytes / word);
}

void
fb_passes_add_copy (FbPasses *self)
{
  const FbType *x = &self->prim->operands[0]->type, *y = &self->prim->outputs[0]->type;

  if (fb_type_equal (x, y) && fb_type_is_dense (y))
    add_word_copy (self);
  else
    fb_passes_add (self, fb_type_count (y), "copy_cells");
  g_array_index (self->passes, Pass, self->passes->len - 1).is_copy = TRUE;
}

gint64
fb_passes_reserve (FbPasses *self, gint64 bytes)
{
  gint64 offset = self->candidate.workspace;

  self->candidate.workspace += fb_round_up (bytes, 256);
  return offset;
}

static void
append_dtypes (GString *source, const char *name, FbValue *const *values, int n, int room)
{
  for (int slot = 0; slot < room; slot++) {
    g_autofree char *dtype = g_ascii_strup (
      fb_dtype_name (slot < n && values[slot] ? values[slot]->type.dtype : FB_I64), -1);

    g_string_append_printf (source, "constexpr FbDtype %s%d = FB_%s;\n", name, slot, dtype);
  }
}

static char *
passes_source (FbCandidate *candidate)
{
  const FbPasses *self = (FbPasses *)candidate;
  const FbPrim *prim = self->prim;
  GString *source = g_string_new ("#include \"gpu/generate/common.cuh\"\n");
  gint64 most = candidate->workspace;

  FB_EACH (FbValue, value, candidate->program->values)
    most = MAX (most, MAX (fb_type_span (&value->type), fb_type_count (&value->type)));
  g_string_append_printf (
    source, "typedef unsigned %s Index;\ntypedef %s T;\nconstexpr int THREADS = %d;\n",
    most > 1 << 30 ? "long long" : "int", fb_arithmetic_type (prim->compute), FB_PASS_THREADS);
  append_dtypes (source, "IN", prim->operands, prim->n_operands, 3);
  append_dtypes (source, "OUT", prim->outputs, prim->n_outputs, 2);
  g_string_append_printf (source, "%s#include \"gpu/indexing/%s\"\n%s", self->definitions->str,
                          self->file, self->kernels->str);
  return g_string_free (source, FALSE);
}

static gboolean
passes_build (FbCandidate *candidate, GError **error)
{
  FbPasses *self = (FbPasses *)candidate;
  g_autofree char *source = passes_source (candidate);

  for (guint i = 0; i < self->passes->len; i++) {
    g_autofree char *name = g_strdup_printf ("pass%u", i);
    Pass *pass = &g_array_index (self->passes, Pass, i);

    pass->kernel = fb_gpu_kernel (candidate->gpu, source, name, &self->module, error);
    if (!pass->kernel)
      return FALSE;
  }
  return TRUE;
}

static gboolean
passes_launch (FbCandidate *candidate, const FbLaunch *launch, GError **error)
{
  const FbPasses *self = (FbPasses *)candidate;
  const FbProgram *program = candidate->program;
  Args args = { .workspace = launch->workspace };

  for (guint i = 0; i < program->inputs->len; i++)
    for (int slot = 0; slot < self->prim->n_operands; slot++)
      if (self->prim->operands[slot] == program->inputs->pdata[i])
        args.in[slot] = launch->inputs[i];
  for (guint i = 0; i < program->results->len; i++)
    args.out[fb_program_result (program, i) != self->prim->outputs[0]] = launch->results[i];
  for (FB_IN (Pass, pass, self->passes))
    if (!(pass->is_copy && args.in[0] == args.out[0])
        && !fb_launch_grid (candidate->gpu, pass->kernel,
                            &(FbGrid){ { pass->blocks, 1 },
                                       FB_PASS_THREADS,
                                       .overlaps = pass->blocks <= MAX_OVERLAPPED },
                            launch->stream, (void *[]){ &args }, error))
      return FALSE;
  return TRUE;
}

static void
passes_unbuild (FbCandidate *candidate)
{
  g_clear_pointer (&((FbPasses *)candidate)->module, fb_module_free);
}

static void
passes_finalize (FbCandidate *candidate)
{
  FbPasses *self = (FbPasses *)candidate;

  g_string_free (self->definitions, TRUE);
  g_string_free (self->kernels, TRUE);
  g_array_unref (self->passes);
}

static gboolean
is_plain_bitcast (const FbPrim *prim)
{
  return fb_type_has_layout (&prim->operands[0]->type, FB_ROW_MAJOR)
         && fb_type_has_layout (&prim->outputs[0]->type, FB_ROW_MAJOR);
}

void
fb_propose_indexing (FbGpu *gpu, const FbProgram *program, GPtrArray *candidates)
{
  static const FbCandidateClass klass = {
    .by = "kernel",
    .build = passes_build,
    .launch = passes_launch,
    .unbuild = passes_unbuild,
    .finalize = passes_finalize,
    .source = passes_source,
  };
  static const struct {
    FbPrimKind kind;
    const char *id, *file;
    void (*plan) (FbPasses *self);
  } kernels[] = {
    { FB_PRIM_SORT, "bitonic sort", "sort.cu", fb_plan_sort },
    { FB_PRIM_SCAN, "chunked scan", "scan.cu", fb_plan_scan },
    { FB_PRIM_SCATTER, "scatter", "scatter.cu", fb_plan_scatter },
    { FB_PRIM_BITCAST, "copy", "passes.cuh", add_word_copy },
  };
  const FbPrim *prim = program->prims->pdata[program->prims->len - 1];

  if (program->prims->len != program->inputs->len + 1
      || (prim->kind == FB_PRIM_BITCAST && !is_plain_bitcast (prim)))
    return;
  for (gsize i = 0; i < G_N_ELEMENTS (kernels); i++)
    if (kernels[i].kind == prim->kind) {
      FbPasses *self =
        fb_candidate_add (candidates, &klass, sizeof *self, gpu, program, "%s", kernels[i].id);

      self->prim = prim;
      self->file = kernels[i].file;
      self->definitions = g_string_new (NULL);
      self->kernels = g_string_new (NULL);
      self->passes = g_array_new (FALSE, FALSE, sizeof (Pass));
      kernels[i].plan (self);
    }
}
