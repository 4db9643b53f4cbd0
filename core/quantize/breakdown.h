/* What quantising did to each block. */
#pragma once

#include "quantize/search.h"
#include "quantize/trial.h"

/* The report's "blocks", for the run @b of the @picked products against the run @a of the graph as
 * it is. @nodes is from fb_trial_compare_nodes, or NULL. */
JsonObject *fb_search_break_down (const FbSearch *search, const gboolean *picked,
                                  const FbTrialRun *a, const FbTrialRun *b, JsonObject *nodes);
