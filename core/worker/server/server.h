/* The worker's side of the protocol. */
#pragma once

#include "worker/server/scheduler.h"

typedef struct _FbServer FbServer;

/* Writes the greeting to @out. */
FbServer *fb_server_new (GOutputStream *out, FbOpenDevice open);
/* Serves the messages on @in. Returns TRUE at its end, and FALSE at what is no message. */
gboolean fb_server_read (FbServer *server, GInputStream *in, GError **error);
/* Cancels all work, and waits for it to end. */
void fb_server_free (FbServer *server);

/* A whole worker, on stdin and stdout. Returns its exit code. */
int fb_server_main (FbOpenDevice open);
