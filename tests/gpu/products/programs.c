#include "programs.h"

#include "ir/builder.h"

typedef struct {
  FbBuilder *b;
  GStrv words;
  FbDtype dtype;
  gint64 m, n, k, batch, experts, seed;
} Maker;

/* What follows "name=", "" for the name alone, or NULL. */
static const char *
word (const Maker *maker, const char *name)
{
  gsize length = strlen (name);

  for (char **each = maker->words; *each; each++)
    if (g_str_has_prefix (*each, name) && strchr ("=", (*each)[length]))
      return *each + length + ((*each)[length] == '=');
  return NULL;
}

static gboolean
says (const Maker *maker, const char *name, const char *value)
{
  return g_strcmp0 (word (maker, name), value) == 0;
}

static gint64
number (const Maker *maker, const char *name, gint64 fallback)
{
  return word (maker, name) ? g_ascii_strtoll (word (maker, name), NULL, 10) : fallback;
}

static FbDtype
dtype_of (const Maker *maker, const char *name, FbDtype fallback)
{
  if (word (maker, name) && !fb_dtype_parse (word (maker, name), &fallback))
    g_error ("%s names no dtype", name);
  return fallback;
}

static FbValue *
uniform (Maker *maker, const FbType *type, double low, double high)
{
  FbFill fill = { .kind = FB_FILL_UNIFORM, low, high };

  maker->seed++;
  fb_fill_seed (&fill, 0, &maker->seed, "");
  return fb_input (maker->b, type, &fill);
}

/* Integers take every value of their dtype. */
static FbValue *
random_input (Maker *maker, const FbType *type)
{
  double end = fb_dtype_max (type->dtype) + 1;

  if (fb_dtype_is_packed (type->dtype) || type->dtype == FB_I8 || type->dtype == FB_U8)
    return uniform (maker, type, fb_dtype_number_kind (type->dtype) == FB_KIND_UNSIGNED ? 0 : -end,
                    end);
  return uniform (maker, type, -1, 1);
}

static FbType
matrices (FbDtype dtype, gint64 batch, gint64 rows, gint64 columns, gboolean by_columns)
{
  FbType type = batch ? FB_TYPE (dtype, batch, rows, columns) : FB_TYPE (dtype, rows, columns);

  fb_type_set_layout (&type, by_columns ? FB_COL_MAJOR : FB_ROW_MAJOR);
  return type;
}

static FbType
side_type (const Maker *maker, const char *name, FbDtype dtype, const FbType *full, int terms)
{
  FbType type = *full;

  if (says (maker, name, "block"))
    type.shape[terms] = (maker->k - 1) / number (maker, "block", 1) + 1;
  else
    for (int axis = type.rank - 2; axis < type.rank; axis++)
      if (!says (maker, name, axis == terms ? "k" : "column"))
        type.shape[axis] = 1;
  type = fb_type (dtype, type.rank, type.shape);
  fb_type_set_layout (&type, says (maker, "blocks", "k") ? FB_COL_MAJOR : FB_ROW_MAJOR);
  return type;
}

/* Repeats each of the @entries of b for its block of terms, as dequantize does. */
static FbValue *
spread (Maker *maker, const char *name, FbValue *entries)
{
  FbType full = entries->type;
  int terms = full.rank - 2;
  gint64 shape[] = { terms ? full.shape[0] : 1, full.shape[terms], 1, maker->n };

  if (!says (maker, name, "block"))
    return entries;
  entries = fb_reshape (maker->b, entries, 4, shape);
  shape[2] = number (maker, "block", 1);
  full.shape[terms] *= shape[2];
  entries = fb_reshape (maker->b, fb_expand (maker->b, entries, 4, shape), full.rank, full.shape);
  full.shape[terms] = maker->k;
  return fb_slice (maker->b, entries, (gint64[3]){ 0 }, (gint64[]){ 1, 1, 1 }, full.shape);
}

static FbValue *
dequantise (Maker *maker, FbType type, int terms)
{
  FbBuilder *b = maker->b;

  type.dtype = dtype_of (maker, "narrow", FB_I8);

  FbValue *x = fb_convert (b, random_input (maker, &type), maker->dtype, TRUE);
  if (word (maker, "zero")) {
    FbType zeros =
      side_type (maker, "zero", dtype_of (maker, "zero_dtype", type.dtype), &type, terms);

    x = fb_binary (b, FB_FN_SUB, x, spread (maker, "zero", random_input (maker, &zeros)));
  }
  if (word (maker, "scale")) {
    FbType scales =
      side_type (maker, "scale", dtype_of (maker, "scale_dtype", maker->dtype), &type, terms);

    x = fb_binary (b, FB_FN_MUL, spread (maker, "scale", uniform (maker, &scales, 0.002, 0.01)), x);
  }
  if (word (maker, "global")) {
    FbType one = FB_TYPE (FB_F32, 1);

    x = fb_binary (b, FB_FN_MUL, x, uniform (maker, &one, 0.5, 2));
  }
  if (word (maker, "squared"))
    x = fb_binary (b, FB_FN_MUL, x, x);
  return fb_convert (b, x, maker->dtype, !word (maker, "unrounded"));
}

static FbValue *
make_operand (Maker *maker, const FbType *type, int slot)
{
  if (word (maker, "narrow") && (slot == 0) == (word (maker, "of_a") != NULL))
    return dequantise (maker, *type, type->rank - 1 - slot);
  return random_input (maker, type);
}

static FbValue *
make_b (Maker *maker, int nth)
{
  gint64 batch = maker->experts ? maker->experts : word (maker, "shared") ? 1 : maker->batch;
  gboolean is_packed = word (maker, "gate") && !(nth && word (maker, "apart"));
  FbType type = matrices (maker->dtype, batch, maker->k, is_packed ? 2 * maker->n : maker->n,
                          !says (maker, "b", "n"));

  type.shape[type.rank - 1] = maker->n;
  return make_operand (maker, &type, 1);
}

static FbValue *
range (Maker *maker, gint64 count, gint64 start, FbFraction step)
{
  FbType type = FB_TYPE (FB_I32, count);

  return fb_input (maker->b, &type,
                   &(FbFill){ .kind = FB_FILL_RANGE, .start = { start, 1 }, .step = step });
}

static FbGroupedMode
add_routing (Maker *maker, FbValue **operands)
{
  FbType rows = FB_TYPE (FB_I32, maker->m);

  operands[2] = range (maker, maker->experts, 0, fb_fraction (maker->m, maker->experts));
  if (says (maker, "mode", "gather")) {
    operands[3] = uniform (maker, &rows, 0, (double)maker->m);
    return FB_GROUPED_GATHER;
  }
  if (!says (maker, "mode", "scatter"))
    return FB_GROUPED_NONE;
  operands[3] = range (maker, maker->m, maker->m - 1, (FbFraction){ -1, 1 });
  operands[4] = range (maker, maker->m, 0, (FbFraction){ 0, 1 });
  return FB_GROUPED_SCATTER;
}

static FbValue *
multiply (Maker *maker)
{
  FbBuilder *b = maker->b;
  FbType a = matrices (maker->dtype, maker->batch, maker->m, maker->k, says (maker, "a", "m"));
  FbValue *operands[5] = { make_operand (maker, &a, 0) }, *sums[2] = { NULL };
  FbGroupedMode mode = maker->experts ? add_routing (maker, operands) : FB_GROUPED_NONE;

  for (int i = 0; i < (word (maker, "gate") ? 2 : 1); i++) {
    operands[1] = make_b (maker, i);
    sums[i] = maker->experts ? fb_grouped_matmul (b, operands, mode, 1)
                             : fb_matmul (b, operands[0], operands[1], NULL, 0);
  }
  if (word (maker, "sums"))
    fb_builder_add_result (b, "sums", sums[0]);
  return sums[1] ? fb_binary (b, FB_FN_MUL, fb_unary (b, FB_FN_SILU, sums[0]), sums[1]) : sums[0];
}

static FbType
images (const Maker *maker, const char *name, FbDtype dtype, const gint64 *shape)
{
  FbType type = fb_type (dtype, 4, shape);

  fb_type_set_layout (&type, says (maker, name, "nchw") ? FB_ROW_MAJOR : FB_CHANNELS_LAST);
  return type;
}

static FbValue *
convolve (Maker *maker)
{
  gboolean up = word (maker, "up") != NULL;
  gint64 size = number (maker, "conv", 1), stride = number (maker, "stride", 1);
  gint64 pad = number (maker, "pad", (size - 1) / 2), height = number (maker, "side", 1);
  gint64 x[] = { maker->batch, maker->k, height, number (maker, "width", height) };
  gint64 w[] = { up ? maker->k : maker->n, up ? maker->n : maker->k, size, size };
  gint64 y[4] = { maker->batch, maker->n };
  FbStencil window = {
    .stride = { stride, stride }, .dilation = { 1, 1 }, .pre = { pad, pad }, .post = { pad, pad }
  };
  FbType x_type = images (maker, "x", maker->dtype, x),
         w_type = images (maker, "w", maker->dtype, w);
  FbValue *image = random_input (maker, &x_type), *filters = random_input (maker, &w_type);

  for (int axis = 2; axis < 4; axis++)
    y[axis] = up ? x[axis] * stride : (x[axis] + 2 * pad - size) / stride + 1;
  return fb_conv (maker->b, image, filters, &window, 1, up, y);
}

static void
add_epilogue (Maker *maker, FbValue *y)
{
  FbBuilder *b = maker->b;
  FbDtype dtype = dtype_of (maker, "out", maker->dtype);
  FbType bias = FB_TYPE (dtype, maker->n);
  FbType result = matrices (dtype, maker->batch, maker->m, number (maker, "pitch", maker->n),
                            says (maker, "y", "m"));

  result.shape[result.rank - 1] = maker->n;
  if (word (maker, "conv")) {
    result = images (maker, "y", dtype, y->type.shape);
    bias = FB_TYPE (dtype, maker->n, 1, 1);
  }
  if (word (maker, "bias"))
    y = fb_binary (b, FB_FN_ADD, y, random_input (maker, &bias));
  if (word (maker, "gelu"))
    y = fb_unary (b, FB_FN_GELU, y);
  if (word (maker, "residual"))
    y = fb_binary (b, FB_FN_ADD, y, random_input (maker, &result));
  if (word (maker, "amax"))
    fb_builder_add_result (b, "amax", fb_reduce (b, FB_REDUCE_AMAX, y, (1U << y->type.rank) - 1));
  fb_builder_add_result (b, "y", fb_copy (b, y, &result));
}

FbProgram *
fb_product_program (const char *words)
{
  g_autoptr (FbBuilder) b = fb_builder_new ();
  g_auto (GStrv) split = g_strsplit (words, " ", -1);
  Maker maker = { b, split };

  maker.dtype = dtype_of (&maker, "dtype", FB_BF16);
  maker.m = number (&maker, "m", 1);
  maker.n = number (&maker, "n", 1);
  maker.k = number (&maker, "k", 1);
  maker.batch = number (&maker, "batch", 0);
  maker.experts = number (&maker, "experts", 0);
  add_epilogue (&maker, word (&maker, "conv") ? convolve (&maker) : multiply (&maker));
  return fb_builder_finish (b, TRUE);
}
