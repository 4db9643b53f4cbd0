/* The figures that the canvas is coloured by. */
#include "base/text.h"
#include "graph/gradients.h"
#include "run/gradients.h"
#include "run/runner-private.h"
#include "worker/client/totals.h"

/* The value of the shown node that @path is or lies in, at first 0. NULL if it is elsewhere. */
static double *
find_value (FbRunner *self, GHashTable *values, const char *path)
{
  const FbNode *node = path ? fb_document_find (self->document, path) : NULL;

  if (node && !g_hash_table_contains (values, node->id))
    g_hash_table_insert (values, g_strdup (node->id), g_new0 (double, 1));
  return node ? g_hash_table_lookup (values, node->id) : NULL;
}

static void
raise_value (FbRunner *self, GHashTable *values, const char *path, double to)
{
  double *value = to > 0 ? find_value (self, values, path) : NULL;

  if (value)
    *value = fmax (*value, to);
}

static void
sum_groups (FbRunner *self, GHashTable *values, double (*measure) (JsonObject *group))
{
  FbGraph *graph = fb_document_get_graph (self->document);

  FB_EACH (FbRunGroup, group, self->groups) {
    double amount = measure (group->json);
    double *value =
      amount > 0 ? find_value (self, values, fb_group_get_main_node (graph, group->json)) : NULL;

    if (value)
      *value += amount;
  }
}

static const char *
find_times (FbRunner *self, GHashTable *values)
{
  sum_groups (self, values, fb_group_get_time);
  return "Nothing here takes time";
}

static double
get_excess (JsonObject *group)
{
  double floor_us = fb_json_get_real (group, "floor_us", 0);

  return floor_us > 0 ? fb_group_get_time (group) - floor_us : 0;
}

static const char *
find_excesses (FbRunner *self, GHashTable *values)
{
  sum_groups (self, values, get_excess);
  return fb_report_floor (self->report) > 0 ? "Nothing here is above its floor"
                                            : "Only a GPU has floors";
}

static const char *
explain_survey (FbRunner *self, const FbSurvey *survey, const char *if_answered)
{
  if (fb_runner_only_plans (self))
    return "A device profile gives no values";
  if (survey->failure)
    return survey->failure;
  if (survey->answer)
    return if_answered;
  return survey->run ? "Checking every tensor…" : "No results yet";
}

/* Of the values for a NULL @loss, of its gradients, or for "" of all gradients. */
static void
raise_by_health (FbRunner *self, GHashTable *values, const char *loss)
{
  FB_JSON_EACH_MEMBER (wire, entry, fb_json_get_object (self->health.answer, "health")) {
    const char *mark = strchr (wire, FB_GRADIENT_MARK);
    if (loss ? !mark || (*loss && !g_str_equal (mark + 1, loss)) : mark != NULL)
      continue;

    JsonObject *stats = fb_json_as_object (entry);
    gboolean bad = fb_json_get_int (stats, "nan", 0) + fb_json_get_int (stats, "inf", 0) > 0;

    raise_value (self, values, wire,
                 bad ? INFINITY
                     : fmax (fabs (fb_json_get_real (stats, "min", 0)),
                             fabs (fb_json_get_real (stats, "max", 0))));
  }
}

static const char *
find_ranges (FbRunner *self, GHashTable *values)
{
  raise_by_health (self, values, NULL);
  return explain_survey (self, &self->health, "Everything here is zero");
}

/* An added backward pass is the only one, and the worker has its own name for its loss. */
static const char *
find_gradients (FbRunner *self, GHashTable *values)
{
  const char *loss = fb_runner_get_loss (self);

  if (!loss)
    return "No output holds floats";
  if (!self->runs_backward && !self->has_own_losses)
    return "Turn on Run ▸ With the Backward Pass";
  raise_by_health (self, values, self->has_own_losses ? loss : "");
  return explain_survey (self, &self->health, "No gradient reaches here");
}

static void
raise_by_nodes (FbRunner *self, GHashTable *values, JsonObject *answer)
{
  FB_JSON_EACH_MEMBER (path, entry, fb_json_get_object (answer, "nodes"))
    raise_value (self, values, path, fb_json_get_real (fb_json_as_object (entry), "rel_l2", 0));
}

static const char *
find_errors (FbRunner *self, GHashTable *values)
{
  raise_by_nodes (self, values, self->errors.answer);
  return explain_survey (self, &self->errors, "Everything here is exact");
}

static const char *
find_differences (FbRunner *self, GHashTable *values)
{
  JsonObject *answer = self->differences.answer;

  if (!fb_runner_is_comparing (self))
    return self->baseline ? "This run is the baseline" : "Keep a baseline on the Timings page";
  raise_by_nodes (self, values, answer);
  FB_JSON_EACH (path, fb_json_get_array (answer, "only_b"))
    raise_value (self, values, fb_json_as_string (path, NULL), INFINITY);
  FB_JSON_EACH (path, fb_json_get_array (answer, "reshaped"))
    raise_value (self, values, fb_json_as_string (path, NULL), INFINITY);
  return explain_survey (self, &self->differences, "Nothing here differs");
}

static char *
format_number (double value)
{
  return fb_format_real (value, 3);
}

static const struct {
  const char *name, *title;
  /* Fills in the values, and returns what to say if there are none. */
  const char *(*find) (FbRunner *self, GHashTable *values);
  char *(*format) (double value);
  const char *infinite;
  gboolean logarithmic;
} colourings[] = {
  [FB_COLOURING_NONE] = { "none" },
  [FB_COLOURING_TIME] = { "time", "Time", find_times, fb_format_time },
  [FB_COLOURING_FLOOR] = { "floor", "Time above the floor", find_excesses, fb_format_time },
  [FB_COLOURING_RANGE] = { "range", "Largest magnitude", find_ranges, format_number, "NaN or inf",
                           TRUE },
  [FB_COLOURING_GRADIENT] = { "gradient", "Largest gradient", find_gradients, format_number,
                              "NaN or inf", TRUE },
  [FB_COLOURING_ERROR] = { "error", "Relative L2 against f64", find_errors, format_number,
                           "NaN or inf", TRUE },
  [FB_COLOURING_DIFFERENCE] = { "difference", "Relative L2 against the baseline", find_differences,
                                format_number, "changed", TRUE },
};

gboolean
fb_colouring_parse (const char *name, FbColouring *colouring)
{
  for (guint i = 0; i < G_N_ELEMENTS (colourings); i++)
    if (g_str_equal (name, colourings[i].name)) {
      *colouring = i;
      return TRUE;
    }
  return FALSE;
}

const FbTints *
fb_runner_get_tints (FbRunner *self)
{
  GHashTableIter iter;
  double *value;

  if (self->tints || self->colouring == FB_COLOURING_NONE || self->closed)
    return self->tints;

  GHashTable *values = g_hash_table_new_full (g_str_hash, g_str_equal, g_free, g_free);
  const char *excuse =
    self->report ? colourings[self->colouring].find (self, values) : "No results yet";
  FbTints tints = { .title = colourings[self->colouring].title,
                    .colouring = self->colouring,
                    .values = values,
                    .low = colourings[self->colouring].logarithmic ? NAN : 0,
                    .high = NAN,
                    .excuse = g_hash_table_size (values) ? NULL : excuse };

  g_hash_table_iter_init (&iter, values);
  while (g_hash_table_iter_next (&iter, NULL, (gpointer *)&value))
    if (isfinite (*value)) {
      tints.low = fmin (tints.low, *value);
      tints.high = fmax (tints.high, *value);
    }
  /* Or values that are all alike would get the colours of alarm and of calm. */
  if (colourings[self->colouring].logarithmic)
    tints.high = fmax (tints.high, 10 * tints.low);
  return self->tints = g_memdup2 (&tints, sizeof tints);
}

void
fb_tints_free (FbTints *tints)
{
  g_hash_table_unref (tints->values);
  g_free (tints);
}

double
fb_tints_place (const FbTints *tints, double value)
{
  if (!colourings[tints->colouring].logarithmic)
    return value / tints->high;
  return log (value / tints->low) / log (tints->high / tints->low);
}

char *
fb_tints_format (const FbTints *tints, double value)
{
  if (isinf (value))
    return g_strdup (colourings[tints->colouring].infinite);
  return value == 0 ? g_strdup ("0") : colourings[tints->colouring].format (value);
}
