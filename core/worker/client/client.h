/* Starts a worker process and talks to it. Nothing here blocks: use a client from one thread, whose
 * thread-default main context delivers its signals and answers.
 *
 * A worker that dies or hangs is started again, and the run and the open questions are sent again,
 * so callers need do nothing but show the state.
 *
 * Signals:
 *   void changed (FbClient *client, gpointer data)
 *     The state, its text or the device changed.
 *   void report (FbClient *client, JsonObject *report, gboolean final, gpointer data)
 *     A report on the newest run, never on one that it superseded. The keys are those of
 *     docs/report.md; reference it to keep it. Each run that is not superseded or cancelled ends
 *     with one final report, with "ok" false and "diagnostics" if it failed, also when the client
 *     fails. What the graph itself knows, "tensors" and its own diagnostics, is left out.
 *   void progress (FbClient *client, const char *text, int done, int total, gpointer data)
 *     Of the newest run, or of a survey of it. @total is 0 if unknown. */
#pragma once

#include "worker/protocol/job.h"

typedef enum {
  FB_CLIENT_STARTING,
  FB_CLIENT_QUEUED, /* the launcher says that it waits for resources */
  FB_CLIENT_READY,
  FB_CLIENT_LOST,   /* the worker or the link went away; another is about to start */
  FB_CLIENT_FAILED, /* until fb_client_retry, or the next run */
} FbClientState;

#define FB_TYPE_CLIENT (fb_client_get_type ())
G_DECLARE_FINAL_TYPE (FbClient, fb_client, FB, CLIENT, GObject)

/* @device is a name that fb_device_open takes: "auto", "cpu", "cuda", "cuda:N", or "profile:" and
 * then "h200" or a file's path. @via is NULL, or the command line to start the worker behind.
 * The worker ends with the last reference, or with g_object_run_dispose. */
FbClient *fb_client_new (const char *device, const char *via);
void fb_client_retry (FbClient *self);

FbClientState fb_client_get_state (FbClient *self);
/* The state in a sentence, with its reason: for a status line. Never NULL. */
const char *fb_client_get_status (FbClient *self);
/* The report's "device", or NULL until the first worker is ready. Its "why" says why "auto" chose
 * the CPU. */
JsonObject *fb_client_get_device (FbClient *self);
/* The worker's process id on its own host, or 0. */
int fb_client_get_pid (FbClient *self);

/* Copies @job, and supersedes the run in flight. It may be called in any state. */
void fb_client_run (FbClient *self, const FbJob *job);
/* Ends the run in flight without a report. */
void fb_client_cancel (FbClient *self);
/* Whether the final report is still to come. */
gboolean fb_client_is_running (FbClient *self);
/* Why the newest run failed, in FB_ERROR, or NULL. The report's diagnostics say the same. */
const GError *fb_client_get_error (FbClient *self);

/* What `doctor` reports of the worker's host: "libraries", "profiles" (the names of the built-in
 * ones), and "devices", each with a "kind", a "name", and the "id" that fb_client_new takes. */
void fb_client_list_devices (FbClient *self, GCancellable *cancellable,
                             GAsyncReadyCallback callback, gpointer data);
JsonObject *fb_client_list_devices_finish (GAsyncResult *result, GError **error);

/* The text of the profile of the worker's GPU. */
void fb_client_read_profile (FbClient *self, GCancellable *cancellable,
                             GAsyncReadyCallback callback, gpointer data);
char *fb_client_read_profile_finish (GAsyncResult *result, GError **error);
