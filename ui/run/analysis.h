/* What the runner finds out beyond the report: the health and the error of every tensor, and how a
 * run differs from the baseline. The worker is asked only for what is needed, and the runner emits
 * "analysed" when anything here has changed.
 *
 * These actions are among the runner's:
 *   keep-baseline, drop-baseline
 *   colour    string: "none", "time", "floor", "range", "gradient", "error" or "difference" */
#pragma once

#include "run/costs.h"
#include "worker/client/survey.h"

typedef struct {
  JsonObject *answer; /* see worker/client/survey.h; NULL until it has come */
  char *failure;      /* why none will */
  FbKeptRun *run;     /* NULL until it is asked for */
  GCancellable *cancellable;
} FbSurvey;

typedef struct {
  FbKeptRun *run;
  guint serial;
  double time_us, noise, memory;
  FbCost *costs[FB_N_COST_KINDS];
} FbBaseline;

/* Both are of the report that is shown. Never NULL. */
const FbSurvey *fb_runner_get_health (FbRunner *self);
const FbSurvey *fb_runner_get_differences (FbRunner *self);

/* NULL if none is kept. */
const FbBaseline *fb_runner_get_baseline (FbRunner *self);
/* Whether there is a baseline, and the report is of a later run. */
gboolean fb_runner_is_comparing (FbRunner *self);
/* How far the fastest run lies below the median, as a share: here or in the baseline, if more. */
double fb_runner_get_noise (FbRunner *self);
/* The measured time of the whole graph, or on a device profile its estimate, or 0. */
double fb_runner_get_time (FbRunner *self);

typedef enum {
  FB_COLOURING_NONE,
  FB_COLOURING_TIME,
  FB_COLOURING_FLOOR,
  FB_COLOURING_RANGE,
  FB_COLOURING_GRADIENT,
  FB_COLOURING_ERROR,
  FB_COLOURING_DIFFERENCE,
} FbColouring;

/* A figure for each node of the graph that is shown. */
typedef struct {
  FbColouring colouring;
  const char *title;
  GHashTable *values; /* of doubles, by id: positive, and infinite where no number fits */
  double low, high;   /* of the finite ones */
  const char *excuse; /* why there are none, or NULL */
} FbTints;

/* NULL if the canvas is not coloured. Good until the next "analysed". */
const FbTints *fb_runner_get_tints (FbRunner *self);
/* Where a finite @value lies on the scale, from 0 to 1. */
double fb_tints_place (const FbTints *tints, double value);
char *fb_tints_format (const FbTints *tints, double value);
