/* Graphs to export, and the judgement of what comes back. */
#pragma once

#include "cases.h"
#include "interop/common/export.h"

typedef struct {
  char *name; /* fit for a file */
  FbGraph *graph;
} FbSample;

GPtrArray *fb_samples_new (void);
/* Takes @graph. */
void fb_samples_add (GPtrArray *samples, const char *name, FbGraph *graph);
void fb_samples_add_examples (GPtrArray *samples);
/* Each op case that has gradients, in f32, with its backward pass. */
void fb_samples_add_gradients (GPtrArray *samples);
/* Every mode of every op, or of those in @ops, which ends in NULL, with all of its outputs. */
void fb_samples_add_ops (GPtrArray *samples, FbCase form, const char *const *ops);
/* A graph whose ids, labels and notes would break code that took them as code. */
FbGraph *fb_sample_of_odd_names (void);

/* What cuDNN says on this GPU or on the H200's profile. NULL if there is no cuDNN. */
JsonObject *fb_sample_plan (FbGraph *graph);
/* The text of the first file. The export must succeed. */
char *fb_sample_export (FbGraph *graph, FbExportFormat format);
/* The one graph in @text. The import must succeed. */
FbGraph *fb_sample_import (const char *text, GPtrArray *warnings);

/* Gives the output called @name, or NULL. */
typedef FbTensor *(*FbOutputFinder) (const char *name, gpointer data);

/* Fails the test unless each output that is found agrees with a run of @sample on the CPU, and
 * unless @may_lack every one is found. Returns how many were. */
guint fb_sample_check (const FbSample *sample, FbOutputFinder find, gpointer data, gboolean on_gpu,
                       gboolean may_lack);
