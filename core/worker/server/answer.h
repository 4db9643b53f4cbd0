/* Answers a client's questions. */
#pragma once

#include "worker/server/held.h"

typedef struct {
  FbScheduler *scheduler;
  FbMessage *message;       /* an "ask" */
  FbHeld *found, *expected; /* or NULL */
  GCancellable *cancellable;
} FbQuery;

FbLane fb_query_get_lane (const FbQuery *query);
/* Blocks. Adds to @head, and may set @payload. */
gboolean fb_query_answer (const FbQuery *query, JsonObject *head, GBytes **payload, GError **error);
