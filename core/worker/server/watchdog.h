/* Sends the worker's pulse, and ends the process when the back end hangs: when a trial stays open
 * too long, a call uses no processor time for as long, or a cancel is not heeded. */
#pragma once

#include "worker/protocol/sender.h"

typedef struct _FbWatchdog FbWatchdog;

FbWatchdog *fb_watchdog_new (FbSender *sender);
void fb_watchdog_free (FbWatchdog *dog);

/* These bracket a turn at the back end. @cancellable may be NULL. */
void fb_watchdog_enter (FbWatchdog *dog, GCancellable *cancellable);
void fb_watchdog_leave (FbWatchdog *dog);
/* Also tells the client, and returns once that is written. */
void fb_watchdog_note_trial (FbWatchdog *dog, const char *trial, gboolean open);
/* Ends the process if @error, which may be NULL, says that the device is lost. */
void fb_exit_if_device_lost (const GError *error);
