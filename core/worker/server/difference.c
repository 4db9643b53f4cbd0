#include "worker/server/difference.h"

#include "base/error.h"
#include "tensor/file.h"
#include "tensor/row.h"

#include <math.h>

/* The two tensors, a run of cells at a time. */
typedef struct {
  const FbTensor *tensors[2];
  double epsilon, tiny; /* of the first */
  gint64 start, count;
  double found[FB_WALK_RUN], expected[FB_WALK_RUN];
} Pair;

static gboolean
pair_init (Pair *pair, const FbTensor *found, const FbTensor *expected, GError **error)
{
  *pair = (Pair){ { found, expected },
                  fb_dtype_epsilon (found->type.dtype),
                  fb_dtype_tiny (found->type.dtype) };
  if (fb_tensor_file_fits (&found->type, &expected->type))
    return TRUE;

  g_autofree char *one = fb_type_format_shape (&found->type);
  g_autofree char *other = fb_type_format_shape (&expected->type);
  return fb_fail (error, FB_ERROR_INVALID,
                  "The tensor is %s, and cannot be compared with one that is %s.", one, other);
}

static gboolean
pair_next (Pair *pair)
{
  pair->start += pair->count;
  pair->count = MIN (FB_WALK_RUN, fb_type_count (&pair->tensors[0]->type) - pair->start);
  for (int i = 0; i < 2 && pair->count > 0; i++) {
    const FbTensor *tensor = pair->tensors[i];
    double *values = i ? pair->expected : pair->found;

    /* Its rows may be padded. */
    if (fb_dtype_is_packed (tensor->type.dtype))
      for (gint64 cell = 0; cell < pair->count; cell++)
        values[cell] = fb_tensor_get (tensor, pair->start + cell);
    else
      fb_tensor_read (tensor, pair->start, 1, pair->count, values);
  }
  return pair->count > 0;
}

static double
measure_cell (const Pair *pair, gint64 i, FbMeasure measure)
{
  double found = pair->found[i], expected = pair->expected[i];

  if (found == expected || (isnan (found) && isnan (expected)))
    return 0;
  if (!isfinite (found) || !isfinite (expected))
    return NAN;

  double gap = fabs (found - expected);
  if (measure == FB_MEASURE_RELATIVE)
    return gap / fabs (expected);
  if (measure == FB_MEASURE_ABSOLUTE || pair->epsilon == 0)
    return gap;
  return gap
         / (expected == 0 ? pair->tiny
                          : fmax (ldexp (pair->epsilon, ilogb (expected)), pair->tiny));
}

gboolean
fb_difference_find (const FbTensor *found, const FbTensor *expected, FbDifference *difference,
                    GError **error)
{
  Pair pair;
  double gaps = 0, sizes = 0;

  *difference = (FbDifference){ .first_unlike = -1 };
  for (int measure = 0; measure < FB_N_MEASURES; measure++)
    difference->worst[measure].position = -1;
  if (!pair_init (&pair, found, expected, error))
    return FALSE;

  while (pair_next (&pair))
    for (gint64 i = 0; i < pair.count; i++) {
      double gap = measure_cell (&pair, i, FB_MEASURE_ABSOLUTE);
      if (isnan (gap) && difference->unlike++ == 0)
        difference->first_unlike = pair.start + i;
      if (isnan (gap) || !isfinite (pair.expected[i]))
        continue;

      gaps += gap * gap;
      sizes += pair.expected[i] * pair.expected[i];
      for (int measure = 0; measure < FB_N_MEASURES; measure++) {
        double size = measure_cell (&pair, i, (FbMeasure)measure);
        if (size > difference->worst[measure].error || difference->worst[measure].position < 0) {
          difference->worst[measure].error = size;
          difference->worst[measure].found = pair.found[i];
          difference->worst[measure].expected = pair.expected[i];
          difference->worst[measure].position = pair.start + i;
        }
      }
    }
  difference->rel_l2 = gaps == 0 ? 0 : sqrt (gaps / sizes);
  return TRUE;
}

FbTensor *
fb_difference_map (const FbTensor *found, const FbTensor *expected, FbMeasure measure,
                   GError **error)
{
  FbType type = fb_type (FB_F32, found->type.rank, found->type.shape);
  Pair pair;
  FbTensor *map = pair_init (&pair, found, expected, error) ? fb_tensor_new (&type, error) : NULL;

  while (map && pair_next (&pair))
    for (gint64 i = 0; i < pair.count; i++)
      ((float *)map->data)[pair.start + i] = (float)measure_cell (&pair, i, measure);
  return map;
}
