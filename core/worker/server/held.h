/* The worker's side of a handle: how a tensor is made, and the tensor once it has been. Any thread
 * may use one. */
#pragma once

#include "worker/server/scheduler.h"

typedef struct _FbHeld FbHeld;

/* Takes @message, a "hold". The others are what it refers to, or NULL. */
FbHeld *fb_held_new (FbScheduler *scheduler, FbMessage *message, FbWork *work, FbHeld *found,
                     FbHeld *expected);
FbHeld *fb_held_ref (FbHeld *held);
void fb_held_unref (FbHeld *held);

/* How long a question about it may take to begin. */
typedef enum { FB_LANE_READY, FB_LANE_SOON, FB_LANE_IDLE, FB_N_LANES } FbLane;
FbLane fb_held_get_lane (FbHeld *held);
/* The wire that it stands for, or NULL, and who asks for that. */
const char *fb_held_get_wire (FbHeld *held, GCancellable *cancellable, FbAsker *asker);

/* Makes the tensor if need be. *@owner is the back end that can read it, or NULL for the host. */
FbTensor *fb_held_get (FbHeld *held, GCancellable *cancellable, FbBackend **owner, GError **error);
/* The same on the host, row-major. */
FbTensor *fb_held_download (FbHeld *held, GCancellable *cancellable, GError **error);
/* Moves its tensor from the device to the host. Returns whether it did. */
gboolean fb_held_evict (FbHeld *held);

/* A row-major copy of @tensor, whose @owner is as above. */
FbTensor *fb_tensor_fetch (const FbTensor *tensor, FbBackend *owner, GError **error);
