/* Owns the back end, and decides whose turn it is: the newest run's, on a thread of its own, or a
 * probe's, on the thread that asks. */
#pragma once

#include "worker/server/stages.h"
#include "worker/server/watchdog.h"
#include "worker/server/work.h"

typedef struct _FbScheduler FbScheduler;

/* As fb_device_open. */
typedef FbBackend *(*FbOpenDevice) (const char *name, char **why, GError **error);

typedef struct {
  FbSender *sender;
  FbWatchdog *watchdog;
  FbOpenDevice open;
  /* Moves what it can off the device, before a run that lacked memory is tried again. Returns
   * whether there was anything. */
  gboolean (*make_room) (gpointer data);
  gpointer data;
} FbSchedulerSetup;

/* Takes @open, the client's first message, and answers it once the device is open. */
FbScheduler *fb_scheduler_new (const FbSchedulerSetup *setup, FbMessage *open);
/* Waits for the run in flight to heed its cancel. Whatever waits for a turn then fails. */
void fb_scheduler_stop (FbScheduler *scheduler);
/* After that, and after all its tensors are freed. */
void fb_scheduler_free (FbScheduler *scheduler);

/* Supersedes the run in flight. @work may be NULL. */
void fb_scheduler_start (FbScheduler *scheduler, FbWork *work);
/* Has the threads that wait look at their cancellables. */
void fb_scheduler_wake (FbScheduler *scheduler);
const char *fb_scheduler_get_device_name (FbScheduler *scheduler);
/* Valid once a call below has given a tensor. */
FbBackend *fb_scheduler_get_backend (FbScheduler *scheduler);

/* Who waits for a turn. */
typedef struct {
  FbScheduler *scheduler;
  FbWork *work;
  gboolean idle; /* as FB_PROBE_IDLE */
  GCancellable *cancellable;
} FbAsker;

/* The tensor on @wire if it is at hand, or NULL. Never waits. */
FbTensor *fb_scheduler_peek (FbScheduler *scheduler, FbWork *work, const char *wire);
/* These wait. The tensors lie on the device. */
FbTensor *fb_scheduler_get_wire (const FbAsker *asker, const char *wire, GError **error);
GPtrArray *fb_scheduler_evaluate (const FbAsker *asker, const FbProgram *program, GError **error);
/* Sets @evaluator to take a turn for each program. It refers to @asker. */
gboolean fb_scheduler_get_evaluator (FbAsker *asker, FbEvaluator *evaluator, GError **error);
FbTensor *fb_scheduler_reproduce (const FbAsker *asker, const char *group, const char *candidate,
                                  gboolean expected, GError **error);
