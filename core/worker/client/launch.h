/* Starts a worker's process, here or behind a launcher, and reads why it ended. */
#pragma once

#include <gio/gio.h>

/* With all three streams as pipes. It is sent a signal when the calling thread ends. Behind @via
 * it is a shell, and *@script, else NULL, is the first thing to write to it. */
GSubprocess *fb_launch_worker (const char *via, char **script, GError **error);
/* Splits @via as a shell would, without expanding anything. */
char **fb_launch_parse (const char *via, GError **error);
/* Whether a launcher's line on stderr says that it waits for resources. */
gboolean fb_launch_is_queued (const char *line);

typedef enum {
  FB_END_FAULT,     /* a crash, a hang or a lost device: the open trials are to blame */
  FB_END_NO_MEMORY, /* this and the next two are not */
  FB_END_NONSENSE,
  FB_END_OUTSIDE, /* it was killed, or the link dropped */
  FB_END_FINAL,   /* another start would end the same way */
} FbWorkerEnd;

/* Why @process, which has ended, did. @log is the end of its stderr. */
FbWorkerEnd fb_launch_explain (GSubprocess *process, const char *via, gboolean greeted,
                               const char *log, char **reason);
