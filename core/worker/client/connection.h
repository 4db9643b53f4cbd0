/* One worker process, as its client sees it. Threads do all the reading, parsing and writing. */
#pragma once

#include "worker/client/launch.h"
#include "worker/protocol/protocol.h"
#include "worker/protocol/upload.h"

typedef struct _FbConnection FbConnection;

/* These are called in the main context that was the thread's default at fb_connection_open. */
typedef struct {
  void (*message) (FbMessage *message, gpointer data);
  /* What it is waiting for or doing, before the worker is ready or while it sends a file. */
  void (*queued) (const char *text, gpointer data);
  void (*sending) (const char *text, int done, int total, gpointer data);
  /* The last call. */
  void (*ended) (FbWorkerEnd end, const char *reason, gpointer data);
} FbConnectionEvents;

/* @digests outlives the link, and is used by one link at a time. */
FbConnection *fb_connection_open (const char *via, FbDigests *digests,
                                  const FbConnectionEvents *events, gpointer data, GError **error);
/* Ends the worker. No event follows. */
void fb_connection_close (FbConnection *link);

/* Takes @head, which must share nothing with other objects. @payload may be NULL. Behind a
 * launcher, the files that a job or a hold names are sent before it. */
void fb_connection_send (FbConnection *link, const char *type, JsonObject *head, GBytes *payload);
/* Gives up the files of the jobs queued so far. What has arrived of them is not sent again. */
void fb_connection_drop_uploads (FbConnection *link);
/* What the launcher printed before the worker's greeting, or "". Valid from the first message. */
const char *fb_connection_get_banner (FbConnection *link);
