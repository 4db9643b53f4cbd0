/* One run of a job on a back end, from its graph to its final report. */
#pragma once

#include "worker/server/watchdog.h"
#include "worker/server/work.h"

/* An open back end, and all else that its requests need. One thread at a time may use it. */
typedef struct {
  FbBackend *backend;
  FbSender *sender;
  FbWatchdog *watchdog;
  char **suspects, **banned;
  GHashTable *losses; /* for fb_find_input_losses */
} FbStation;

typedef struct {
  const FbStation *station;
  FbWork *work;
  gboolean resumed; /* the client has its provisional reports already */
  GCancellable *cancellable;
  /* Called before each report that has tensors, one for each of the program's results. After the
   * @final call the back end is busy only with the checks. */
  void (*published) (const FbProgram *program, GPtrArray *tensors, gboolean final, gpointer data);
  gpointer data;
} FbJobRun;

/* Sends the reports but the last, and returns that. It may come with an @error, when the results
 * are wrong. */
JsonObject *fb_execute (const FbJobRun *execution, GError **error);
/* The report for a run of @work that failed. */
JsonObject *fb_execute_explain (FbWork *work, const GError *error);
/* Takes @report. @error may be NULL. */
void fb_station_send_report (const FbStation *station, FbWork *work, JsonObject *report,
                             gboolean final, const GError *error);
void fb_station_send_progress (const FbStation *station, FbWork *work, const char *text, int done,
                               int total);

/* A tensor for each of the program's results, by the quickest way. */
GPtrArray *fb_station_evaluate (const FbStation *station, const FbProgram *program,
                                GCancellable *cancellable, GError **error);
FbTensor *fb_station_reproduce (const FbStation *station, FbWork *work, const char *group,
                                const char *candidate, gboolean expected, GCancellable *cancellable,
                                GError **error);

/* Another reference to the same tensor. */
FbTensor *fb_tensor_share (const FbTensor *tensor);
