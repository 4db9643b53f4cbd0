#include "agree.h"

double
fb_test_magnitude (const FbTensor *tensor)
{
  FbStats stats;

  fb_tensor_stats (tensor, &stats);
  return isnan (stats.mean) ? 0 : hypot (stats.mean, stats.deviation);
}

char *
fb_test_excess (const FbTensor *found, const FbTensor *expected, const double *bounds)
{
  g_autoptr (GString) text = g_string_new (NULL);
  gint64 count = fb_type_count (&expected->type), misses = 0;

  g_assert_true (fb_type_same_shape (&found->type, &expected->type));
  for (gint64 i = 0; i < count; i++) {
    double value = fb_tensor_get (found, i), wanted = fb_tensor_get (expected, i);
    gboolean close = isfinite (wanted) && fabs (value - wanted) <= bounds[i];

    if (!close && value != wanted && !(isnan (value) && isnan (wanted)) && misses++ < 3)
      g_string_append_printf (text, "; [%" G_GINT64_FORMAT "] is %.9g, not %.9g ± %.2g", i, value,
                              wanted, bounds[i]);
  }
  return misses ? g_strdup_printf ("%" G_GINT64_FORMAT " of %" G_GINT64_FORMAT " wrong%s", misses,
                                   count, text->str)
                : NULL;
}

char *
fb_test_disagreement (const FbTensor *found, const FbTensor *expected, double tolerance)
{
  gint64 count = fb_type_count (&expected->type);
  g_autofree double *bounds = g_new0 (double, count);
  double typical = fb_test_magnitude (expected);

  for (gint64 i = 0; fb_dtype_is_float (found->type.dtype) && i < count; i++)
    bounds[i] = tolerance * (fabs (fb_tensor_get (expected, i)) + typical);
  return fb_test_excess (found, expected, bounds);
}

typedef struct {
  JsonObject *report;
  GPtrArray *tensors;
} Outcome;

static void
keep_final (JsonObject *report, GPtrArray *tensors, gboolean final, gpointer data)
{
  if (final)
    *(Outcome *)data = (Outcome){ json_object_ref (report), g_ptr_array_ref (tensors) };
}

GPtrArray *
fb_test_run_on (FbBackend *backend, const FbProgram *program, FbEngines engines, FbEffort effort,
                JsonObject **report, GError **error)
{
  Outcome outcome = { 0 };
  FbRequest request = { program, engines, effort, .publish = keep_final, .data = &outcome };
  gboolean ran = backend->run (backend, &request, error);
  g_autoptr (JsonObject) final = outcome.report;
  g_autoptr (GPtrArray) tensors = outcome.tensors;
  g_autoptr (GPtrArray) results = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_tensor_free);

  if (!ran)
    return NULL;
  g_assert_nonnull (tensors);
  FB_EACH (FbTensor, tensor, tensors) {
    FbTensor *copy = backend->download (backend, tensor, error);

    if (!copy)
      return NULL;
    g_ptr_array_add (results, copy);
  }
  if (report)
    *report = g_steal_pointer (&final);
  return g_steal_pointer (&results);
}

gboolean
fb_test_in_shard (guint job)
{
  const char *shard = g_getenv ("FUSEBOARD_TEST_SHARD");
  char *slash = NULL;

  if (!shard)
    return TRUE;

  guint64 own = g_ascii_strtoull (shard, &slash, 10);
  g_assert_true (*slash == '/');
  guint64 all = g_ascii_strtoull (slash + 1, NULL, 10);
  g_assert_cmpuint (own, <, all);
  return job % MAX (all, 1) == own;
}
