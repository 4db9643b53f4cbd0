/* Taking in a run's reports. */
#include "background.h"
#include "run/runner-private.h"

/* A report on its way to being shown. Until then nothing else refers to its groups. */
struct _FbDigest {
  FbRunner *runner;
  JsonObject *report;
  gboolean final;
  FbTimes *before, *times;
  GPtrArray *groups;
  char *summary;
};

static void
read_report (gpointer data)
{
  FbDigest *digest = data;

  digest->groups = fb_run_groups_new (digest->report, digest->before);
  digest->summary =
    fb_report_summarise (digest->report, digest->before ? digest->before->whole : NAN);
  if (digest->final && fb_report_time (digest->report) > 0)
    digest->times = fb_times_new (digest->report, digest->groups);
}

/* Takes all three. The groups go last, since they hold most of a report. */
static void
set_report (FbRunner *self, JsonObject *report, GPtrArray *groups, char *summary)
{
  GPtrArray *old = self->groups;

  g_clear_pointer (&self->report, json_object_unref);
  g_free (self->summary);
  self->report = report;
  self->groups = groups;
  self->summary = summary;
  if (self->selected_group >= 0)
    self->selected_group = fb_run_groups_find (groups, old->pdata[self->selected_group]);
  fb_runner_analyse (self);
  g_signal_emit_by_name (self, "changed");
  fb_free_gradually (old);
}

void
fb_runner_clear_report (FbRunner *self)
{
  set_report (self, NULL, fb_run_groups_new (NULL, NULL), NULL);
}

static void
show_digest (FbRunner *self, FbDigest *digest)
{
  gboolean first = !self->run_has_reported;

  self->digest = NULL;
  self->run_has_reported = TRUE;
  self->serial += first;
  self->report_edit = self->run_edit;
  if (digest->times) {
    g_clear_pointer (&self->timed, fb_times_unref);
    self->timed = fb_times_ref (digest->times);
    self->timed_edit = self->report_edit;
  }
  if (digest->final)
    g_clear_pointer (&self->activity, g_free);
  set_report (self, digest->report, digest->groups, digest->summary);
  if (first || digest->final)
    fb_thumbnails_refresh (self->thumbnails);

  if (!self->told_of_pins && fb_runner_count_foreign_pins (self) > 0) {
    self->told_of_pins = TRUE;
    fb_document_notice (self->document, "Engines pinned on other hardware are not used on %s",
                        fb_runner_get_device_name (self));
  }
}

static void
on_read (gpointer data)
{
  g_autofree FbDigest *digest = data;

  if (digest == digest->runner->digest) {
    show_digest (digest->runner, digest);
  } else {
    json_object_unref (digest->report);
    fb_free_gradually (digest->groups);
    g_free (digest->summary);
  }
  g_clear_pointer (&digest->before, fb_times_unref);
  g_clear_pointer (&digest->times, fb_times_unref);
  g_object_unref (digest->runner);
}

void
fb_runner_take_report (FbRunner *self, JsonObject *report, gboolean final)
{
  if (self->timed && self->timed_edit != self->run_edit) {
    g_clear_pointer (&self->before, fb_times_unref);
    self->before = g_steal_pointer (&self->timed);
  }
  self->digest = g_new (FbDigest, 1);
  *self->digest = (FbDigest){ g_object_ref (self), json_object_ref (report), final,
                              self->before ? fb_times_ref (self->before) : NULL };
  fb_in_background_if (fb_json_length (fb_json_get_array (report, "groups")) >= FB_MANY,
                       read_report, on_read, self->digest);
}
