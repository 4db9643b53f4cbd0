/* The slow parts of Quantise…, each on a thread with a copy of the graph. Callbacks come from the
 * main loop, and never once the cancellable is cancelled. */
#pragma once

#include "quantize/search.h"
#include "run/runner.h"

/* The document as it was when it was read. Nothing in it changes, so threads share it. */
typedef struct {
  char *text, *folder;
  GPtrArray *products; /* of FbProduct */
} FbModel;

void fb_model_unref (FbModel *model);
/* Takes @model. */
typedef void (*FbModelRead) (FbModel *model, gpointer data);
/* @graph has no errors. */
void fb_model_read (FbGraph *graph, GCancellable *cancellable, FbModelRead done, gpointer data);

/* Either argument is NULL. */
typedef void (*FbMeasured) (JsonObject *report, const GError *error, gpointer data);
/* Runs @search in a worker of its own, on the runner's device and in its mode. The products of
 * @search are among those of @model, and it needs no graph. */
void fb_model_measure (FbModel *model, FbRunner *runner, FbSearch search, FbMeasured done);
