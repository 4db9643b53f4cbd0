#include "gpu/products/preamble.h"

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

static void
emit_batch_offsets (Writer *w, const FbProblem *problem)
{
  gboolean batched = problem->prim->kind == FB_PRIM_MATMUL && !problem->folded;
  int axes = batched ? problem->result.rank - 2 : 0;
  const FbType *b = &problem->b[0].type;

  emit_offset (w, "a_batch_offset", axes, problem->result.shape, &problem->a.type);
  if (problem->groups)
    axes = 1;

  const gint64 *shape = problem->groups ? b->shape : problem->result.shape;
  emit_offset (w, "b_batch_offset", axes, shape, b);
  if (problem->b[0].prologue.narrow) {
    FbType places = axes ? fb_type (b->dtype, axes, b->shape) : *b;

    emit_offset (w, "b_batch_index", axes, shape, &places);
  }
}

static void
emit_result (Writer *w, const FbProblem *problem)
{
  FbType type = fb_problem_arrange_result (problem);
  int last = type.rank - 1, size = fb_dtype_size (type.dtype), alignment = 16;
  gboolean batched = problem->prim->kind == FB_PRIM_MATMUL && !problem->folded;

  for (int axis = 0; axis < last; axis++)
    if (type.shape[axis] > 1)
      alignment = fb_alignment_of (type.strides[axis] * size, alignment);
  gboolean in_runs =
    type.strides[last] == 1 && problem->n % 8 == 0 && alignment >= MIN (8 * size, 16);

  emit_offset (w, "result_batch_offset", batched ? last - 1 : 0, type.shape, &type);
  if (batched) {
    FbType rows = { .shape = { type.shape[last - 1] }, .strides = { type.strides[last - 1] } };

    emit_offset (w, "result_row_offset", 1, rows.shape, &rows);
  } else {
    emit_offset (w, "result_row_offset", last, type.shape, &type);
  }
  fb_emit_constants (
    w->source, "int",
    FB_CONSTANTS ({ "RESULT", problem->epilogue.result }, { "IN_RUNS", in_runs },
                  { "AMAX", problem->epilogue.amax },
                  { "FOLDED_ROWS", problem->folded && !problem->epilogue.is_empty
                                     ? problem->result.shape[problem->result.rank - 2]
                                     : 0 }));
  emit_sizes (w, "int", FB_CONSTANTS ({ "RESULT_DTYPE", type.dtype }));
  emit_sizes (w, "long long", FB_CONSTANTS ({ "COLUMN_STRIDE", type.strides[last] }));
}

static void
emit_routing (Writer *w, const FbProblem *problem)
{
  static const char *const types[] = { "Offset", "Index", "Choice" };
  static const char *const strides[] = { "OFFSETS_STRIDE", "INDEX_STRIDE", "KS_STRIDE" };
  const FbPrim *prim = problem->prim;

  for (int i = 0; i < 3; i++) {
    const FbValue *value =
      problem->groups && i + 2 < prim->n_operands ? prim->operands[i + 2] : NULL;

    g_string_append_printf (w->source, "using %s = %s;\n", types[i],
                            value && value->type.dtype == FB_I64 ? "long long" : "int");
    emit_sizes (w, "long long", FB_CONSTANTS ({ strides[i], value ? value->type.strides[0] : 0 }));
  }

  gboolean scatters = fb_problem_has_mode (problem, FB_GROUPED_SCATTER);
  fb_emit_constants (w->source, "int",
                     FB_CONSTANTS ({ "GATHER", fb_problem_has_mode (problem, FB_GROUPED_GATHER) },
                                   { "SCATTER", scatters }, { "GROUPED", problem->groups > 0 }));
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
  g_string_append_printf (source, "#define ANY_SHAPE %d\n#define CONVOLUTION %d\n",
                          problem->any_shape, fb_problem_is_convolution (problem));
  if (problem->any_shape)
    g_string_append_printf (source, "__constant__ long long NUMBERS[%d];\n", MOST_NUMBERS);
  fb_emit_constants (source, "int",
                     FB_CONSTANTS ({ "SIZE", fb_dtype_size (problem->dtype) },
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
  if (fb_problem_is_convolution (problem))
    emit_geometry (&w, problem);
  return w.numbers;
}
