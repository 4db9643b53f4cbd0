#include "run/gradients.h"
#include "run/runner-private.h"

void
fb_runner_announce_analysis (FbRunner *self)
{
  g_clear_pointer (&self->tints, fb_tints_free);
  g_signal_emit_by_name (self, "analysed");
  if (!fb_runner_is_running (self) && !fb_runner_is_surveying (self))
    g_clear_pointer (&self->activity, g_free);
  g_signal_emit_by_name (self, "progress");
}

static gboolean
is_awaited (const FbSurvey *survey)
{
  return survey->run && !survey->answer && !survey->failure;
}

gboolean
fb_runner_is_surveying (FbRunner *self)
{
  return is_awaited (&self->health) || is_awaited (&self->errors)
         || is_awaited (&self->differences);
}

static void
clear_survey (FbSurvey *survey)
{
  g_cancellable_cancel (survey->cancellable);
  g_clear_object (&survey->cancellable);
  g_clear_pointer (&survey->run, fb_kept_run_free);
  g_clear_pointer (&survey->answer, json_object_unref);
  g_clear_pointer (&survey->failure, g_free);
}

typedef struct {
  FbRunner *runner;
  FbSurvey *survey;
  GCancellable *cancellable;
} Question;

static void
on_answer (GObject *source, GAsyncResult *result, gpointer data)
{
  g_autofree Question *question = data;
  g_autoptr (GCancellable) cancellable = question->cancellable;
  g_autoptr (GError) error = NULL;
  g_autoptr (JsonObject) answer = fb_survey_finish (result, &error);

  /* The runner may be gone. */
  if (g_cancellable_is_cancelled (cancellable))
    return;
  question->survey->answer = g_steal_pointer (&answer);
  question->survey->failure = error ? g_strdup (error->message) : NULL;
  fb_runner_announce_analysis (question->runner);
}

static Question *
begin_survey (FbRunner *self, FbSurvey *survey, FbProbeUrgency urgency)
{
  survey->run = fb_kept_run_new (self->client, urgency);
  survey->cancellable = g_cancellable_new ();

  Question question = { self, survey, g_object_ref (survey->cancellable) };
  return g_memdup2 (&question, sizeof question);
}

static gboolean
has_bad_output (JsonObject *report)
{
  FB_JSON_EACH_MEMBER (id, output, fb_json_get_object (report, "outputs"))
    if (fb_json_get_int (fb_json_as_object (output), "nan", 0) > 0
        || fb_json_get_int (fb_json_as_object (output), "inf", 0) > 0)
      return TRUE;
  return FALSE;
}

static void
ask_what_is_needed (FbRunner *self)
{
  Question *question;

  if (!self->health.run
      && (self->colouring == FB_COLOURING_RANGE
          || (self->colouring == FB_COLOURING_GRADIENT && fb_json_get (self->report, "passes"))
          || has_bad_output (self->report))) {
    question = begin_survey (self, &self->health, FB_PROBE_SOON);
    fb_survey_health (self->health.run, question->cancellable, on_answer, question);
  }
  /* It takes long, and would hold up the probes. */
  if (self->colouring != FB_COLOURING_ERROR && is_awaited (&self->errors))
    clear_survey (&self->errors);
  if (!self->errors.run && self->colouring == FB_COLOURING_ERROR) {
    question = begin_survey (self, &self->errors, FB_PROBE_IDLE);
    fb_survey_errors (self->errors.run, question->cancellable, on_answer, question);
  }
  if (!self->differences.run && fb_runner_is_comparing (self)) {
    question = begin_survey (self, &self->differences, FB_PROBE_IDLE);
    fb_survey_differences (self->baseline->run, self->differences.run, question->cancellable,
                           on_answer, question);
  }
}

static void
enable (FbRunner *self, const char *name, gboolean enabled)
{
  g_simple_action_set_enabled (
    G_SIMPLE_ACTION (g_action_map_lookup_action (G_ACTION_MAP (self->actions), name)), enabled);
}

void
fb_runner_analyse (FbRunner *self)
{
  gboolean current = self->report && !fb_runner_is_stale (self) && !self->closed;

  if (!current || self->surveyed_serial != self->serial) {
    clear_survey (&self->health);
    clear_survey (&self->errors);
    clear_survey (&self->differences);
  }
  self->surveyed_serial = self->serial;
  if (current && json_object_has_member (self->report, "outputs") && !fb_runner_only_plans (self))
    ask_what_is_needed (self);
  enable (self, "keep-baseline",
          current && fb_runner_get_time (self) > 0
            && fb_json_get_bool (fb_json_get_object (self->report, "time_us"), "tuned", TRUE));
  enable (self, "drop-baseline", self->baseline != NULL);
  fb_runner_announce_analysis (self);
}

static void
drop_baseline (FbRunner *self)
{
  clear_survey (&self->differences);
  if (!self->baseline)
    return;
  fb_kept_run_free (self->baseline->run);
  for (int kind = 0; kind < FB_N_COST_KINDS; kind++)
    g_object_unref (self->baseline->costs[kind]);
  g_clear_pointer (&self->baseline, g_free);
}

void
fb_runner_clear_analysis (FbRunner *self)
{
  drop_baseline (self);
  clear_survey (&self->health);
  clear_survey (&self->errors);
  g_clear_pointer (&self->tints, fb_tints_free);
}

static double
find_noise (JsonObject *report)
{
  double fastest = fb_json_get_real (fb_json_get_object (report, "time_us"), "min", NAN);

  return fmax (0, 1 - fastest / fb_report_time (report));
}

static void
on_keep_baseline (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  FbRunner *self = data;

  if (self->closed)
    return;
  drop_baseline (self);
  self->baseline = g_new (FbBaseline, 1);
  *self->baseline = (FbBaseline){
    .run = fb_kept_run_new (self->client, FB_PROBE_IDLE),
    .serial = self->serial,
    .time_us = fb_runner_get_time (self),
    .noise = find_noise (self->report),
    .memory = fb_report_memory (self->report),
    .costs = { fb_costs_new (self, FB_COSTS_BY_BLOCK), fb_costs_new (self, FB_COSTS_BY_OP) },
  };
  fb_runner_analyse (self);
  g_signal_emit_by_name (self, "show-page", "timings");
}

static void
on_drop_baseline (GSimpleAction *action, GVariant *parameter, gpointer data)
{
  drop_baseline (data);
  fb_runner_analyse (data);
}

static void
on_colour (GSimpleAction *action, GVariant *state, gpointer data)
{
  FbRunner *self = data;

  if (!fb_colouring_parse (g_variant_get_string (state, NULL), &self->colouring))
    return;
  g_simple_action_set_state (action, state);
  if (self->colouring == FB_COLOURING_GRADIENT && !self->runs_backward && fb_runner_get_loss (self)
      && !self->has_own_losses)
    g_action_group_change_action_state (G_ACTION_GROUP (self->actions), "backward",
                                        g_variant_new_boolean (TRUE));
  fb_runner_analyse (self);
}

void
fb_runner_init_analysis (FbRunner *self)
{
  static const GActionEntry entries[] = {
    { "keep-baseline", on_keep_baseline },
    { "drop-baseline", on_drop_baseline },
    { "colour", NULL, "s", "'none'", on_colour },
  };

  g_action_map_add_action_entries (G_ACTION_MAP (self->actions), entries, G_N_ELEMENTS (entries),
                                   self);
  g_signal_connect_swapped (self->document, "navigated", G_CALLBACK (fb_runner_announce_analysis),
                            self);
}

const FbSurvey *
fb_runner_get_health (FbRunner *self)
{
  return &self->health;
}

const FbSurvey *
fb_runner_get_differences (FbRunner *self)
{
  return &self->differences;
}

const FbBaseline *
fb_runner_get_baseline (FbRunner *self)
{
  return self->baseline;
}

gboolean
fb_runner_is_comparing (FbRunner *self)
{
  return self->baseline && self->baseline->serial != self->serial;
}

double
fb_runner_get_noise (FbRunner *self)
{
  return fmax (find_noise (self->report), self->baseline ? self->baseline->noise : 0);
}

double
fb_runner_get_time (FbRunner *self)
{
  double time = fb_report_time (self->report);

  return time > 0 ? time : fb_json_get_real (self->report, "estimate_us", 0);
}
