#include "tensor/fill.h"

#include "base/error.h"
#include "tensor/file.h"
#include "tensor/row.h"

#include <glib/gstdio.h>

void
fb_fill_seed (FbFill *fill, gint64 graph_seed, const gint64 *own_seed, const char *node_id)
{
  g_autofree char *text =
    own_seed
      ? g_strdup_printf ("%" G_GINT64_FORMAT " seed %" G_GINT64_FORMAT, graph_seed, *own_seed)
      : g_strdup_printf ("%" G_GINT64_FORMAT " node %s", graph_seed, node_id);
  g_autofree char *digest = g_compute_checksum_for_string (G_CHECKSUM_SHA256, text, -1);

  digest[16] = '\0';

  guint64 key = g_ascii_strtoull (digest, NULL, 16);
  fill->key[0] = key >> 32;
  fill->key[1] = (guint32)key;
}

void
fb_fill_copy (FbFill *to, const FbFill *from)
{
  *to = *from;
  to->values = from->values ? fb_tensor_view (from->values, &from->values->type, 0) : NULL;
  to->path = g_strdup (from->path);
  to->entry = g_strdup (from->entry);
}

void
fb_fill_clear (FbFill *fill)
{
  g_clear_pointer (&fill->values, fb_tensor_free);
  g_clear_pointer (&fill->path, g_free);
  g_clear_pointer (&fill->entry, g_free);
}

/* The largest value of a float dtype that is at most @value, which is within its range. */
static double
round_down (double value, FbDtype dtype)
{
  double gap = ldexp (fb_dtype_epsilon (dtype), value == 0 ? 0 : ilogb (value));

  gap = MAX (gap, fb_dtype_tiny (dtype));
  return floor (value / gap) * gap;
}

FbRandom
fb_fill_random (const FbFill *fill, FbDtype dtype)
{
  FbRandom random = {
    { fill->key[0], fill->key[1] }, fill->kind == FB_FILL_NORMAL, fill->a, fill->b
  };

  if (random.normal)
    return random;
  if (fb_dtype_is_float (dtype)) {
    double top = fb_dtype_max (dtype), below = nextafter (fill->b, -INFINITY);

    random.scale = fill->b - fill->a;
    random.least = 0.0 - round_down (-CLAMP (fill->a, -top, top), dtype);
    random.most = round_down (CLAMP (below, -top, top), dtype);
  } else {
    random.offset = random.least = ceil (fill->a);
    random.scale = ceil (fill->b) - random.offset;
    random.most = floor (nextafter (ceil (fill->b), -INFINITY));
  }
  return random;
}

/* The values of FB_WALK_RUN positions from @start on, which is a multiple of 4. Each loop is plain
 * enough to vectorise. */
FB_VECTORISED static void
draw (FbRandom random, gint64 start, double *restrict values)
{
  unsigned words[FB_WALK_RUN];

  for (int i = 0; i < FB_WALK_RUN / 4; i++) {
    unsigned block[4] = { (unsigned)(start >> 2) + i, (unsigned)(start >> 34), 0, 0 };

    fb_philox (block, random.key[0], random.key[1]);
    for (int lane = 0; lane < 4; lane++)
      words[4 * i + lane] = block[lane];
  }
  if (random.normal) {
    for (int i = 0; i < FB_WALK_RUN; i += 2) {
      values[i] = fb_random_normal (random, words[i], words[i + 1], 0);
      values[i + 1] = fb_random_normal (random, words[i], words[i + 1], 1);
    }
  } else {
    for (int i = 0; i < FB_WALK_RUN; i++)
      values[i] = fb_random_uniform (random, words[i]);
  }
}

static void
write_random (const FbFill *fill, FbTensor *dense)
{
  FbDtype dtype = dense->type.dtype;
  FbRandom random = fb_fill_random (fill, dtype);
  gint64 total = fb_type_count (&dense->type);
  double values[FB_WALK_RUN];
  float narrow[FB_WALK_RUN];

  for (gint64 start = 0; start < total; start += FB_WALK_RUN) {
    gint64 count = MIN (FB_WALK_RUN, total - start);

    draw (random, start, values);
    if (dtype != FB_F64 && fb_dtype_is_float (dtype)) {
      fb_row_load_f32 (narrow, values, 0, 1, count, FB_F64);
      fb_row_store_f32 (dense->data, narrow, start, 1, count, dtype);
    } else {
      for (gint64 i = 0; i < count; i++)
        fb_random_put (random, values[i], dense->data, start + i, dtype);
    }
  }
}

/* Counts in a whole part and a remainder, so that no error gathers and integers are exact. */
static void
write_range (const FbFill *fill, FbTensor *dense)
{
  const FbFraction *start = &fill->start, *step = &fill->step;
  FbDtype dtype = dense->type.dtype;
  __int128 den = (__int128)start->den * step->den;
  __int128 whole = start->num / start->den, rest = (__int128)(start->num % start->den) * step->den;
  __int128 step_rest = (__int128)(step->num % step->den) * start->den;
  gint64 step_whole = step->num / step->den;
  gboolean real = fb_dtype_is_float (dtype);

  for (gint64 i = 0, count = fb_type_count (&dense->type); i < count; i++) {
    int carry = rest < 0 ? -1 : rest >= den;

    whole += carry;
    rest -= carry * den;
    if (!real || rest == 0)
      fb_store_i64 (dense->data, i, dtype, (gint64)CLAMP (whole, G_MININT64, G_MAXINT64));
    else
      fb_store_f64 (dense->data, i, dtype,
                    den >> 40 ? (double)((long double)whole + (long double)rest / (long double)den)
                              : (double)(whole * den + rest) / (double)den);
    whole += step_whole;
    rest += step_rest;
  }
}

/* @tensor has the elements of @type in row-major order, or one for all. Takes it over. */
static FbTensor *
adapt (FbTensor *tensor, const FbType *type, GError **error)
{
  g_autoptr (FbTensor) source = tensor;
  FbType seen = *type;

  if (!source)
    return NULL;
  if (fb_type_count (&source->type) == 1) {
    seen.dtype = source->type.dtype;
    memset (seen.strides, 0, sizeof seen.strides);
  } else if (!fb_type_reshape (&source->type, type->rank, type->shape, &seen)) {
    g_assert_not_reached ();
  }
  source->type = seen;
  if (!fb_type_equal (&seen, type))
    return fb_tensor_convert (source, type, error);
  source->type = *type;
  return g_steal_pointer (&source);
}

static FbTensor *
load_file (const FbFill *fill, const FbType *type, GError **error)
{
  g_autoptr (FbTensor) loaded = fb_tensor_file_load_for (fill->path, fill->entry, type, error);

  if (loaded && !fb_tensor_file_fits (&loaded->type, type)) {
    g_autofree char *found = fb_type_format_shape (&loaded->type);
    g_autofree char *wanted = fb_type_format_shape (type);

    fb_fail (error, FB_ERROR_INVALID, "%s%s%s is %s, but the input is %s", fill->path,
             fill->entry ? ":" : "", fill->entry ? fill->entry : "", found, wanted);
    return NULL;
  }
  return g_steal_pointer (&loaded);
}

FbTensor *
fb_fill_make (const FbFill *fill, const FbType *type, GError **error)
{
  if (fill->kind == FB_FILL_FILE)
    return adapt (load_file (fill, type, error), type, error);
  if (fill->kind == FB_FILL_VALUES)
    return adapt (fb_tensor_view (fill->values, &fill->values->type, 0), type, error);

  FbType line = FB_TYPE (type->dtype, fb_type_count (type));
  FbTensor *dense = fb_tensor_new (&line, error);

  if (dense && fill->kind == FB_FILL_RANGE)
    write_range (fill, dense);
  else if (dense)
    write_random (fill, dense);
  return adapt (dense, type, error);
}

static void
add (GChecksum *sum, gconstpointer data, gsize size)
{
  g_checksum_update (sum, data, (gssize)size);
}

static void
add_type (GChecksum *sum, const FbType *type)
{
  add (sum, &type->dtype, sizeof type->dtype);
  add (sum, &type->rank, sizeof type->rank);
  add (sum, type->shape, type->rank * sizeof *type->shape);
  add (sum, type->strides, type->rank * sizeof *type->strides);
}

char *
fb_fill_digest (const FbFill *fill, const FbType *type)
{
  g_autoptr (GChecksum) sum = g_checksum_new (G_CHECKSUM_SHA256);
  GStatBuf file = { 0 };

  add (sum, &fill->kind, sizeof fill->kind);
  add_type (sum, type);
  switch (fill->kind) {
  case FB_FILL_NORMAL:
  case FB_FILL_UNIFORM:
    add (sum, (double[]){ fill->a, fill->b }, 2 * sizeof (double));
    add (sum, fill->key, sizeof fill->key);
    break;
  case FB_FILL_RANGE:
    add (sum, (FbFraction[]){ fill->start, fill->step }, 2 * sizeof (FbFraction));
    break;
  case FB_FILL_VALUES:
    add_type (sum, &fill->values->type);
    if (fill->key[0])
      add (sum, fill->key, sizeof fill->key);
    else
      add (sum, fill->values->data, fb_type_span (&fill->values->type));
    break;
  case FB_FILL_FILE:
    g_stat (fill->path, &file);
    add (sum, (gint64[]){ file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec, file.st_ino },
         4 * sizeof (gint64));
    add (sum, fill->path, strlen (fill->path) + 1);
    if (fill->entry)
      add (sum, fill->entry, strlen (fill->entry));
    break;
  }
  return g_strdup (g_checksum_get_string (sum));
}
