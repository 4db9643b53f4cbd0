/* Chooses which parts of a model to quantise, for the most gain within a budget of error. It only
 * proposes: each proposal is measured, and corrects the next.
 *
 * The errors of parts are taken to be independent, so that their squares add up. A proposal is the
 * best knapsack under that model. The model may be off by any factor, so the size of the knapsack
 * is searched for. */
#pragma once

#include <glib.h>

typedef struct {
  double gain;  /* in any unit; a part that gains nothing is never picked */
  double error; /* of the results, with this part alone quantised */
} FbPart;

/* Sets @error to what the results have with the @picked parts, or returns FALSE to give up. */
typedef gboolean (*FbTrial) (const gboolean *picked, double *error, gpointer data);

#define FB_MOST_TRIALS 8

/* Calls @trial up to FB_MOST_TRIALS times. The caller keeps the best that it has seen. FALSE if it
 * gave up. */
gboolean fb_pick_parts (const FbPart *parts, guint count, double budget, FbTrial trial,
                        gpointer data);
