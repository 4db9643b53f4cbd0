/* Shared by runner.c, which schedules runs, reports.c, actions.c, analysis.c, tints.c,
 * gradients.c, and focus.c, which knows what is looked at. */
#pragma once

#include "run/analysis.h"
#include "run/control.h"
#include "run/groups.h"
#include "run/thumbnails.h"

/* Fewer nodes or groups than this take a millisecond or two to write or read. */
#define FB_MANY 500

typedef struct _FbDigest FbDigest;

struct _FbRunner {
  GObject parent_instance;

  FbDocument *document;
  GSimpleActionGroup *actions;
  FbClient *client;
  char *device, *via, *host;
  FbEngines engines;
  gboolean live, held, closed;
  gboolean told_of_pins;
  guint start_source;
  gboolean preparing, start_again; /* a thread writes a run's text; another is due after it */
  char *activity;
  double fraction; /* of that which is done, or NaN */

  /* The numbers of edits: the latest, the last that a run was started for, that of the worker's
   * run, and the report's. */
  guint edit, start_edit, run_edit, report_edit;
  gboolean run_has_reported;
  guint serial;
  FbDigest *digest; /* the report that a thread is reading, unless that is superseded */
  JsonObject *report;
  char *summary;
  GPtrArray *groups;
  FbTimes *timed, *before; /* of the last final report with any, and of the edit before */
  guint timed_edit;
  FbThumbnails *thumbnails;

  FbSurvey health, errors, differences;
  guint surveyed_serial;
  FbBaseline *baseline;
  FbColouring colouring;
  FbTints *tints; /* made when asked for */

  gboolean shows_gradient, runs_backward;
  char *loss;        /* as chosen; it may be gone */
  GPtrArray *losses; /* made when asked for */
  gboolean has_own_losses;

  int selected_group;
  char *probe;
  gboolean probe_is_chosen; /* by the user; else it follows the first output */
  char *inspected_group, *inspected;
};

void fb_runner_start (FbRunner *self);
/* What was computed is out of date. */
void fb_runner_invalidate (FbRunner *self);
/* Starts a worker for the state of the action "device". FALSE if that names no saved host. */
gboolean fb_runner_connect (FbRunner *self, const char *choice);
/* The card's name, or NULL until a worker has told it. */
const char *fb_runner_get_device_name (FbRunner *self);

/* Shows a report of the worker's run. Both emit "changed", the first perhaps later. */
void fb_runner_take_report (FbRunner *self, JsonObject *report, gboolean final);
void fb_runner_clear_report (FbRunner *self);

/* Also restores the user's last choices, and connects. */
void fb_runner_init_actions (FbRunner *self);

void fb_runner_init_analysis (FbRunner *self);
/* After the report or its staleness has changed: ends the surveys of an older run, and begins those
 * that are needed. */
void fb_runner_analyse (FbRunner *self);
void fb_runner_announce_analysis (FbRunner *self);
gboolean fb_runner_is_surveying (FbRunner *self);
/* Lets go of all that refers to the client. */
void fb_runner_clear_analysis (FbRunner *self);
gboolean fb_colouring_parse (const char *name, FbColouring *colouring);
void fb_tints_free (FbTints *tints);

void fb_runner_init_gradients (FbRunner *self);
/* The output whose backward pass each run adds, or NULL. */
const char *fb_runner_get_added_loss (FbRunner *self);

/* Moves the probe to an output if its wire is gone, and ends an inspection. */
void fb_runner_check_probe (FbRunner *self);
void fb_runner_follow_selection (FbRunner *self);
/* Keeps a probe inside a block on the pass that is shown. */
void fb_runner_follow_pass (FbRunner *self);
