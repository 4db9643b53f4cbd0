/* What the Tensor page has found out about the runner's probe, and what it compares that with.
 *
 * Its signal "changed" () follows each answer and each choice. */
#pragma once

#include "run/control.h"

#define FB_TYPE_STUDY (fb_study_get_type ())
G_DECLARE_FINAL_TYPE (FbStudy, fb_study, FB, STUDY, GObject)

typedef enum {
  FB_AGAINST_NOTHING,
  FB_AGAINST_REFERENCE,
  FB_AGAINST_ROUNDED,
  FB_AGAINST_FILE,
  FB_AGAINST_PINNED,
} FbAgainst;

/* In place of an FbMeasure: the two tensors themselves. */
#define FB_SIDE_BY_SIDE FB_N_MEASURES

typedef struct {
  FbStudy *study;
  FbHandle *handle; /* or NULL */
  gboolean ready;   /* @summary is that of @handle */
  FbSummary summary;
  char *problem;
  GCancellable *cancellable;
} FbSpecimen;

/* Read-only. */
struct _FbStudy {
  GObject parent_instance;

  FbRunner *runner;
  FbSpecimen found, expected, error;

  FbAgainst against;
  FbMeasure measure;
  char *against_name; /* "the f64 reference" */
  gboolean compared;  /* @difference is there */
  FbDifference difference;

  FbHandle *pinned;
  char *pinned_name, *path, *key;

  /* What @found was made for. */
  FbClient *client;
  char *name;
  guint serial;
  gboolean final;
};

FbStudy *fb_study_new (FbRunner *runner);
/* Asks again if the probe or the results are not those that it last asked about. */
void fb_study_refresh (FbStudy *self);

void fb_study_compare (FbStudy *self, FbAgainst against);
void fb_study_compare_file (FbStudy *self, const char *path, const char *key);
void fb_study_set_measure (FbStudy *self, FbMeasure measure);
/* Keeps the present values through later edits, and compares with them. */
void fb_study_pin (FbStudy *self);
