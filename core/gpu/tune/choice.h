/* Which of a group's candidates are still worth trying. */
#pragma once

#include "gpu/tune/tuning.h"

typedef struct {
  FbTuning *tuning;
  FbFilter filter;
} FbChoice;

/* With @race all that are untried and within the quota, or else @batch of them if none has passed.
 */
GPtrArray *fb_choice_list_untried (const FbChoice *choice, gboolean race, guint batch);
/* Those close to the best, which have not been timed at length. */
GPtrArray *fb_choice_list_finalists (const FbChoice *choice);
/* Whether none of @choices has anything left to try. */
gboolean fb_choices_are_settled (const GArray *choices, gboolean race);
