/* The worker's way to its client, for any thread. */
#pragma once

#include "worker/protocol/protocol.h"

typedef struct {
  GOutputStream *out;
  GMutex lock;
} FbSender;

/* Takes @head. A client that has gone is the reader's to notice. */
static inline void
fb_sender_send (FbSender *sender, const char *type, JsonObject *head, GBytes *payload)
{
  g_mutex_lock (&sender->lock);
  fb_message_write (sender->out, type, head, payload, NULL, NULL);
  g_mutex_unlock (&sender->lock);
  json_object_unref (head);
}
