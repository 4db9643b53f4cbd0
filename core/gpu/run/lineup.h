/* A plan, and for each of its groups the contest that decides who runs it. */
#pragma once

#include "gpu/tune/tuner.h"

typedef struct {
  FbPlan *plan;
  GArray *heats; /* of FbRace, each contest once */
  int *heat_of;  /* for each group its place in @heats, or -1 for a group of views */
} FbLineup;

#define FB_ASK_NOTHING 0
#define FB_ASK_ALL G_MAXINT32

/* After @ask_us microseconds cuDNN is not asked anything new, and is taken to accept it. Fails
 * where the request's mode leaves a group with nobody to run it. */
FbLineup *fb_lineup_new (FbTuner *tuner, FbGrouping grouping, gint64 ask_us, GError **error);
void fb_lineup_free (FbLineup *lineup);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbLineup, fb_lineup_free)

/* NULL for a group of views. */
const FbRace *fb_lineup_heat (const FbLineup *lineup, guint group);
/* NULL while the group has none. */
FbCandidate *fb_lineup_winner (const FbLineup *lineup, guint group);
/* The sum of the winners' times, or infinity if a group has none. */
double fb_lineup_time (const FbLineup *lineup);
/* Whether every group has a winner that is built. */
gboolean fb_lineup_is_ready (const FbLineup *lineup);
/* Whether a group was made for cuDNN, all of whose engines have failed since. */
gboolean fb_lineup_is_stale (const FbLineup *lineup);

/* An FbAccepts, whose data is the tuner. */
gboolean fb_tuner_accepts (const FbGroup *group, gpointer data, GError **error);
/* The contest of a group from fb_group_whole. One that is written as it is normalised shares its
 * contest. */
FbContest *fb_tuner_whole_contest (FbTuner *tuner, const FbGroup *group);
