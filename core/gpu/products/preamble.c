#include "gpu/products/preamble.h"

#include "gpu/products/convolution.h"

#define LONG "%" G_GINT64_FORMAT
#define MOST_NUMBERS 128

typedef struct {
  GString *source;
  GArray *numbers; /* NULL if they stand in the source */
} Writer;

void
fb_emit_constants (GString *source, const char *type, const FbConstant *constants)
{
  for (; constants->name; constants++)
    g_string_append_printf (source, "[[maybe_unused]] constexpr %s %s = " LONG ";\n", type,
                            constants->name, constants->value);
}

/* @before, and then a number that depends on the shape. */
static void
emit_number (Writer *w, const char *before, const char *type, gint64 value)
{
  if (!w->numbers) {
    g_string_append_printf (w->source, "%s(%s) " LONG, before, type, value);
    return;
  }
  g_assert (w->numbers->len < MOST_NUMBERS);
  g_string_append_printf (w->source, "%s(%s) NUMBERS[%u]", before, type, w->numbers->len);
  g_array_append_val (w->numbers, value);
}

static void
emit_sizes (Writer *w, const char *type, const FbConstant *sizes)
{
  if (!w->numbers)
    fb_emit_constants (w->source, type, sizes);
  for (; w->numbers && sizes->name; sizes++) {
    g_string_append_printf (w->source, "#define %s ", sizes->name);
    emit_number (w, "(", type, sizes->value);
    g_string_append (w->source, ")\n");
  }
}

/* A function from a row-major position among @count axes of @shape to its offset in @type, whose
 * extents divide them. */
static void
emit_offset (Writer *w, const char *name, int count, const gint64 *shape, const FbType *type)
{
  gint64 inner = 1;

  g_string_append_printf (w->source,
                          "__device__ __forceinline__ long long %s (unsigned at) { return 0", name);
  for (int axis = count - 1; axis >= 0; axis--) {
    gint64 extent = type->shape[axis], stride = type->strides[axis], span = shape[axis];
    gint64 shared = span / extent;

    /* Each division saved is saved for every run of the result. */
    while (axis > 0 && type->shape[axis - 1] == shape[axis - 1]
           && (shape[axis - 1] == 1 || type->strides[axis - 1] == extent * stride)) {
      extent *= shape[--axis];
      span *= shape[axis];
    }
    if (extent > 1) {
      g_string_append (w->source, " + at");
      if (inner * shared > 1)
        emit_number (w, " / ", "unsigned", inner * shared);
      if (axis > 0)
        emit_number (w, " % ", "unsigned", extent);
      emit_number (w, " * ", "long long", stride);
    }
    inner *= span;
  }
  g_string_append (w->source, "; }\n");
}

/* The filters of taps, and a grouped matmul's b, have batches of their own. */
static void
emit_batch_offset (Writer *w, const char *name, const FbProblem *problem,
                   const FbProductOperand *operand, const FbType *type)
{
  gboolean has_own = problem->form == FB_FORM_TAPS || problem->groups;

  if (operand->is_image || problem->has_ragged_terms)
    emit_offset (w, name, 0, type->shape, type);
  else if (has_own)
    emit_offset (w, name, type->rank - 2, type->shape, type);
  else
    emit_offset (w, name, problem->batch_axes, problem->arranged.shape, type);
}

static void
emit_batch_offsets (Writer *w, const FbProblem *problem)
{
  const FbProductOperand *a = &problem->a, *b = &problem->b[0];

  emit_batch_offset (w, "a_batch_offset", problem, a, &a->type);
  emit_batch_offset (w, "b_batch_offset", problem, b, &b->type);
  if (b->prologue.narrow) {
    FbType places = b->type;

    places.dtype = FB_I32;
    places.shape[places.rank - 1] = places.shape[places.rank - 2] = 1;
    fb_type_set_layout (&places, FB_ROW_MAJOR);
    emit_batch_offset (w, "b_batch_index", problem, b, &places);
  }
}

/* For @count axes of the arranged result, from @first on. */
static void
emit_result_offset (Writer *w, const char *name, const FbProblem *problem, int first, int count)
{
  FbType axes = { .rank = count };

  memcpy (axes.shape, problem->arranged.shape + first, count * sizeof (gint64));
  memcpy (axes.strides, problem->arranged.strides + first, count * sizeof (gint64));
  emit_offset (w, name, count, axes.shape, &axes);
}

static gboolean
feeds_product (const FbValue *value)
{
  FB_EACH (FbPrim, user, value->users)
    if (fb_prim_multiplies (user))
      return TRUE;
  return FALSE;
}

/* Asks for the cache lines of a cell's residual and bias: inputs that lie as the result does, or
 * have a cell for each column. */
static void
emit_prefetch (GString *source, const FbProblem *problem)
{
  int column_axis = fb_prim_has_window (problem->prim) ? 1 : problem->result.rank - 1;

  g_string_append (source,
                   "template <typename Fetch> FB_INLINE void\n"
                   "each_addend (const FbArgs &args, i64 offset, int column, Fetch fetch) {\n");
  for (guint i = 0; i < problem->program->inputs->len; i++) {
    const FbValue *input = problem->program->inputs->pdata[i];
    FbType seen = input->type, like = problem->result;
    int axis = column_axis + seen.rank - like.rank;

    like.dtype = seen.dtype;
    gboolean is_bias = !problem->transposed && axis >= 0 && axis < seen.rank
                       && seen.strides[axis] == 1 && seen.shape[axis] == problem->n
                       && fb_type_count (&seen) == problem->n;
    if ((is_bias || fb_type_equal (&seen, &like)) && !feeds_product (input)
        && !fb_dtype_is_packed (seen.dtype))
      g_string_append_printf (source, "  fetch ((const char *)args.in[%u] + %s * %d);\n", i,
                              is_bias ? "(i64)column" : "offset", fb_dtype_size (seen.dtype));
  }
  g_string_append (source, "}\n");
}

static void
emit_result (Writer *w, const FbProblem *problem)
{
  const FbType *type = &problem->arranged, *result = &problem->result;
  int rows_end = problem->batch_axes + problem->row_axes, run = fb_problem_result_run (problem);
  gboolean is_conv = fb_prim_has_window (problem->prim), is_empty = problem->epilogue.is_empty;
  gint64 own_rows = result->shape[result->rank - 2];

  if (problem->any_shape && run < 8)
    run = 1;
  emit_result_offset (w, "result_batch_offset", problem, 0, problem->batch_axes);
  emit_result_offset (w, "result_row_offset", problem, problem->batch_axes, problem->row_axes);
  emit_result_offset (w, "result_column_offset", problem, rows_end, type->rank - rows_end);
  emit_prefetch (w->source, problem);
  fb_emit_constants (w->source, "int",
                     FB_CONSTANTS ({ "RESULT", problem->epilogue.result },
                                   { "RESULTS", problem->program->results->len }, { "RUN", run },
                                   { "EPILOGUE_RUN", problem->transposed && problem->folded
                                                       ? fb_alignment_of (own_rows, run)
                                                       : run },
                                   { "AMAX", problem->epilogue.amax },
                                   { "FOLDED_ROWS", problem->folded && !is_empty ? own_rows : 0 },
                                   { "IMAGE_ROWS", !is_conv || !problem->batch_axes || is_empty ? 0
                                                   : problem->transposed ? problem->n
                                                                         : problem->m }));
  emit_sizes (w, "int",
              FB_CONSTANTS ({ "RESULT_DTYPE", type->dtype },
                            { "COLUMNS_ADJOIN", type->strides[type->rank - 1] == 1 }));
}

static void
emit_routing (Writer *w, const FbProblem *problem)
{
  static const char *const types[] = { "Offset", "Index", "Choice" };
  static const char *const strides[] = { "OFFSETS_STRIDE", "INDEX_STRIDE", "KS_STRIDE" };
  const FbPrim *prim = problem->prim;

  for (int i = 0; i < 3; i++) {
    const FbValue *value = fb_prim_operand (prim, i + 2);

    g_string_append_printf (w->source, "using %s = %s;\n", types[i],
                            value && value->type.dtype == FB_I64 ? "long long" : "int");
    emit_sizes (w, "long long", FB_CONSTANTS ({ strides[i], value ? value->type.strides[0] : 0 }));
  }

  gboolean scatters = fb_problem_has_mode (problem, FB_GROUPED_SCATTER);
  fb_emit_constants (w->source, "int",
                     FB_CONSTANTS ({ "GATHER", fb_problem_has_mode (problem, FB_GROUPED_GATHER) },
                                   { "SCATTER", scatters }, { "GROUPED", problem->groups > 0 },
                                   { "RAGGED_TERMS", problem->has_ragged_terms }));
  emit_sizes (w, "int", FB_CONSTANTS ({ "TOP_K", scatters ? prim->params.grouped.top_k : 1 }));
}

/* Kernels see three spatial axes; those that are missing come first, with the value @absent. */
static void
emit_axes (Writer *w, const char *type, int count, const gint64 *values, gint64 absent)
{
  g_string_append (w->source, ", {");
  for (int axis = count - FB_MAX_SPATIAL; axis < count; axis++) {
    if (axis < 0)
      g_string_append_printf (w->source, " " LONG, absent);
    else
      emit_number (w, " ", type, values[axis]);
    g_string_append_c (w->source, ',');
  }
  g_string_append (w->source, " }");
}

static void
emit_geometry (Writer *w, const FbProblem *problem)
{
  const FbType *x = &problem->a.type;
  const FbStencil *window = &problem->prim->params.conv.window;
  int count = x->rank - 2;

  emit_number (w, "#define GEOMETRY { ", "int", problem->channels);
  emit_number (w, ", ", "long long", x->strides[0]);
  emit_axes (w, "long long", count, x->strides + 2, 0);
  emit_axes (w, "int", count, x->shape + 2, 1);
  emit_axes (w, "int", count, problem->result.shape + 2, 1);
  emit_axes (w, "int", count, problem->b[0].type.shape + 2, 1);
  emit_axes (w, "int", count, window->stride, 1);
  emit_axes (w, "int", count, window->dilation, 1);
  emit_axes (w, "int", count, window->pre, 0);
  g_string_append (w->source, " }\n");
}

GArray *
fb_emit_problem (GString *source, const FbProblem *problem)
{
  const FbProductOperand *a = &problem->a, *b = &problem->b[0];
  Writer w = { source, problem->any_shape ? g_array_new (FALSE, FALSE, sizeof (gint64)) : NULL };

  fb_epilogue_emit (problem->program, &problem->epilogue, source);
  g_string_append_printf (source, "#define ANY_SHAPE %d\n#define WINDOWS %d\n#define TAPPED %d\n",
                          problem->any_shape, problem->form == FB_FORM_WINDOWS,
                          problem->form == FB_FORM_TAPS);
  if (problem->any_shape)
    g_string_append_printf (source, "__constant__ long long NUMBERS[%d];\n", MOST_NUMBERS);
  fb_emit_constants (source, "int",
                     FB_CONSTANTS ({ "SIZE", fb_dtype_size (problem->dtype) },
                                   { "B_BITS", fb_dtype_bits (b->type.dtype) },
                                   { "PRODUCTS", problem->products },
                                   { "TRANSPOSED", problem->transposed },
                                   { "A_ALONG_K", a->along_k }, { "B_ALONG_K", b->along_k }));
  emit_sizes (&w, "int",
              FB_CONSTANTS ({ "M", problem->m }, { "N", problem->n }, { "K", problem->k },
                            { "BATCHES", problem->batches }, { "GROUPS", problem->groups },
                            { "A_ALIGNMENT", a->alignment }, { "B_ALIGNMENT", b->alignment }));
  emit_sizes (&w, "long long",
              FB_CONSTANTS ({ "A_PITCH", a->pitch }, { "B_PITCH", b->pitch },
                            { "A_BATCH_UNIT", a->batch_unit }, { "B_BATCH_UNIT", b->batch_unit }));
  emit_batch_offsets (&w, problem);
  emit_result (&w, problem);
  emit_routing (&w, problem);
  if (problem->form == FB_FORM_WINDOWS)
    emit_geometry (&w, problem);
  if (problem->form == FB_FORM_TAPS)
    fb_convolution_emit_taps (source, problem);
  return w.numbers;
}
