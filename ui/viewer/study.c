#include "viewer/study.h"

#include "graph/gradients.h"
#include "run/gradients.h"
#include "tensor/file.h"
#include "viewer/parts.h"

G_DEFINE_FINAL_TYPE (FbStudy, fb_study, G_TYPE_OBJECT)

static void compare (FbStudy *self);

static void
on_summary (GObject *source, GAsyncResult *result, gpointer data)
{
  FbSpecimen *specimen = data;
  g_autoptr (GError) error = NULL;
  FbSummary summary;

  if (fb_handle_summarise_finish (result, &summary, &error))
    specimen->summary = summary;
  else if (fb_was_cancelled (error))
    return;
  else
    specimen->problem = g_strdup (error->message);
  specimen->ready = !error;
  if (specimen != &specimen->study->error)
    compare (specimen->study);
  g_signal_emit_by_name (specimen->study, "changed");
}

/* Takes @handle, which may be NULL. */
static void
set_specimen (FbSpecimen *specimen, FbHandle *handle)
{
  fb_cancellable_clear (&specimen->cancellable);
  g_clear_object (&specimen->handle);
  g_clear_pointer (&specimen->problem, g_free);
  specimen->ready = FALSE;
  specimen->handle = handle;
  if (handle)
    fb_handle_summarise (handle, fb_cancellable_renew (&specimen->cancellable), on_summary,
                         specimen);
}

static void
on_difference (GObject *source, GAsyncResult *result, gpointer data)
{
  FbStudy *self = data;
  g_autoptr (GError) error = NULL;
  FbDifference difference;

  if (fb_handle_compare_finish (result, &difference, &error))
    self->difference = difference;
  else if (fb_was_cancelled (error))
    return;
  else if (!self->expected.problem)
    self->expected.problem = g_strdup (error->message);
  self->compared = !error;
  g_signal_emit_by_name (self, "changed");
}

static void
measure_error (FbStudy *self)
{
  gboolean able = self->found.ready && self->expected.ready && !self->expected.problem;

  set_specimen (&self->error, able && self->measure != FB_SIDE_BY_SIDE ? fb_handle_new_error (
                                self->found.handle, self->expected.handle, self->measure)
                                                                       : NULL);
}

static void
compare (FbStudy *self)
{
  const FbType *found = &self->found.summary.type, *expected = &self->expected.summary.type;

  if (!self->found.ready || !self->expected.ready)
    return;
  if (!fb_tensor_file_fits (found, expected)) {
    g_autofree char *ours = fb_type_format_shape (found), *theirs = fb_type_format_shape (expected);

    self->expected.problem = g_strdup_printf ("The shapes differ: %s and %s.", ours, theirs);
    return;
  }
  fb_handle_compare (self->found.handle, self->expected.handle, self->expected.cancellable,
                     on_difference, self);
  measure_error (self);
}

static FbHandle *
make_expected (FbStudy *self)
{
  const char *group, *candidate = fb_runner_get_inspected (self->runner, &group);

  g_clear_pointer (&self->against_name, g_free);
  if (!self->found.handle)
    return NULL;
  if (candidate) {
    self->against_name = g_strdup ("the reference");
    return fb_handle_new_candidate (self->client, group, candidate, TRUE);
  }
  switch (self->against) {
  case FB_AGAINST_REFERENCE:
    self->against_name = g_strdup ("the f64 reference");
    return fb_handle_new_reference (self->found.handle, TRUE);
  case FB_AGAINST_ROUNDED:
    self->against_name = g_strdup ("f64 with FP8 rounding");
    return fb_handle_new_reference (self->found.handle, FALSE);
  case FB_AGAINST_FILE:
    self->against_name =
      self->key ? g_strdup (self->key) : g_filename_display_basename (self->path);
    return fb_handle_new_file (self->client, self->path, self->key);
  case FB_AGAINST_PINNED:
    self->against_name = g_strconcat ("pinned ", self->pinned_name, NULL);
    return g_object_ref (self->pinned);
  default:
    return NULL;
  }
}

void
fb_study_compare (FbStudy *self, FbAgainst against)
{
  self->against = against == FB_AGAINST_PINNED && !self->pinned ? FB_AGAINST_NOTHING : against;
  self->compared = FALSE;
  set_specimen (&self->error, NULL);
  set_specimen (&self->expected, make_expected (self));
  g_signal_emit_by_name (self, "changed");
}

void
fb_study_compare_file (FbStudy *self, const char *path, const char *key)
{
  g_free (self->path);
  g_free (self->key);
  self->path = g_strdup (path);
  self->key = g_strdup (key);
  fb_study_compare (self, FB_AGAINST_FILE);
}

void
fb_study_set_measure (FbStudy *self, FbMeasure measure)
{
  self->measure = measure;
  measure_error (self);
  g_signal_emit_by_name (self, "changed");
}

void
fb_study_pin (FbStudy *self)
{
  if (!self->found.ready)
    return;
  g_set_object (&self->pinned, self->found.handle);
  g_free (self->pinned_name);
  self->pinned_name = g_strdup (self->name);
  fb_study_compare (self, FB_AGAINST_PINNED);
}

/* Takes @handle. */
static void
set_found (FbStudy *self, const char *name, FbHandle *handle)
{
  g_free (self->name);
  self->name = g_strdup (name);
  set_specimen (&self->found, handle);
  fb_study_compare (self, self->against);
}

void
fb_study_refresh (FbStudy *self)
{
  FbRunner *runner = self->runner;
  const char *group, *candidate = fb_runner_get_inspected (runner, &group);
  const char *loss = fb_runner_get_probed_loss (runner);
  g_autofree char *gradient =
    loss ? g_strdup_printf ("%s%c%s", fb_runner_get_probe (runner), FB_GRADIENT_MARK, loss) : NULL;
  const char *name = candidate ? candidate : gradient ? gradient : fb_runner_get_probe (runner);
  const FbNode *node = fb_runner_get_probed_node (runner);
  JsonObject *report = fb_runner_get_report (runner);
  gboolean final = !fb_runner_is_running (runner);

  if (g_set_object (&self->client, fb_runner_get_client (runner))) {
    g_clear_object (&self->pinned);
    set_found (self, NULL, NULL);
  }
  if (!name || !report || fb_runner_only_plans (runner)) {
    if (self->found.handle)
      set_found (self, NULL, NULL);
    return;
  }

  /* An output changes as tuning ends, while a probe is a run of its own. */
  gboolean output = !candidate && !gradient && node && !strchr (name, '/')
                    && fb_json_get (fb_json_get_object (report, "outputs"), node->id);
  gboolean same = g_strcmp0 (name, self->name) == 0;

  if (same && self->serial == fb_runner_get_serial (runner) && (self->final || !final || !output))
    return;
  if (fb_runner_is_stale (runner) && !final) {
    if (!same && self->found.handle)
      set_found (self, NULL, NULL);
    return;
  }
  self->serial = fb_runner_get_serial (runner);
  self->final = final;
  if (candidate)
    self->measure = FB_SIDE_BY_SIDE;
  set_found (self, name,
             candidate ? fb_handle_new_candidate (self->client, group, candidate, FALSE)
                       : fb_handle_new (self->client, output ? node->id : name, FB_PROBE_SOON));
}

/* This cancels each question, also one whose answer is already on its way. */
static void
drop_specimens (FbStudy *self)
{
  set_specimen (&self->error, NULL);
  set_specimen (&self->expected, NULL);
  set_specimen (&self->found, NULL);
}

static void
fb_study_finalize (GObject *object)
{
  FbStudy *self = FB_STUDY (object);

  drop_specimens (self);
  g_clear_object (&self->pinned);
  g_clear_object (&self->client);
  g_object_unref (self->runner);
  g_free (self->against_name);
  g_free (self->pinned_name);
  g_free (self->path);
  g_free (self->key);
  g_free (self->name);
  G_OBJECT_CLASS (fb_study_parent_class)->finalize (object);
}

static void
fb_study_class_init (FbStudyClass *klass)
{
  G_OBJECT_CLASS (klass)->finalize = fb_study_finalize;
  g_signal_new ("changed", FB_TYPE_STUDY, G_SIGNAL_RUN_LAST, 0, NULL, NULL, NULL, G_TYPE_NONE, 0);
}

static void
fb_study_init (FbStudy *self)
{
  self->found.study = self->expected.study = self->error.study = self;
}

FbStudy *
fb_study_new (FbRunner *runner)
{
  FbStudy *self = g_object_new (FB_TYPE_STUDY, NULL);

  self->runner = g_object_ref (runner);
  g_signal_connect_object (runner, "closed", G_CALLBACK (drop_specimens), self, G_CONNECT_SWAPPED);
  return self;
}
