/* Owns the back end, and decides whose turn it is: the newest run's, on a thread of its own, or a
 * probe's, on the thread that asks. */
#pragma once

#include "worker/watchdog.h"
#include "worker/work.h"

typedef struct _FbRunner FbRunner;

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
} FbRunnerSetup;

/* Takes @open, the client's first message, and answers it once the device is open. */
FbRunner *fb_runner_new (const FbRunnerSetup *setup, FbMessage *open);
/* Waits for the run in flight to heed its cancel. Whatever waits for a turn then fails. */
void fb_runner_stop (FbRunner *runner);
/* After that, and after all its tensors are freed. */
void fb_runner_free (FbRunner *runner);

/* Supersedes the run in flight. @work may be NULL. */
void fb_runner_start (FbRunner *runner, FbWork *work);
/* Has the threads that wait look at their cancellables. */
void fb_runner_wake (FbRunner *runner);
const char *fb_runner_get_device_name (FbRunner *runner);
/* Valid once a call below has given a tensor. */
FbBackend *fb_runner_get_backend (FbRunner *runner);

/* Who waits for a turn. */
typedef struct {
  FbRunner *runner;
  FbWork *work;
  gboolean idle; /* as FB_PROBE_IDLE */
  GCancellable *cancellable;
} FbAsker;

/* The tensor on @wire if it is at hand, or NULL. Never waits. */
FbTensor *fb_runner_peek (FbRunner *runner, FbWork *work, const char *wire);
/* These wait. The tensors lie on the device. */
FbTensor *fb_runner_get_wire (const FbAsker *asker, const char *wire, GError **error);
GPtrArray *fb_runner_evaluate (const FbAsker *asker, const FbProgram *program, GError **error);
FbTensor *fb_runner_reproduce (const FbAsker *asker, const char *group, const char *candidate,
                               gboolean expected, GError **error);
