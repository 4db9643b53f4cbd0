/* What the commands that start a worker share: their options, and waiting with progress shown. */
#pragma once

#include "cli.h"
#include "worker/client/client.h"

typedef enum {
  FB_SESSION_TARGET = 1 << 0, /* --target */
  FB_SESSION_GRAPH = 1 << 1,  /* --engines, and the overrides */
  FB_SESSION_GRAD = 1 << 2,   /* --grad */
} FbSessionFlags;

typedef struct {
  FbCli *cli;
  char *device, *via; /* for fb_client_new */
  FbEngines engines;
  char *grad;
  FbClient *client; /* after fb_session_connect */

  /* private */
  char *line, *said; /* the progress on show, and the last announcement */
  gint64 started;
  guint clock;
} FbSession;

void fb_session_clear (FbSession *session);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (FbSession, fb_session_clear)

/* As fb_cli_parse, with --device, --via and those of @flags besides the command's own @entries. */
gboolean fb_session_parse (FbSession *session, FbCli *cli, FbSessionFlags flags,
                           const GOptionEntry *entries, GError **error);
void fb_session_connect (FbSession *session, const char *device);
/* Loads the graph and runs it as @job says, and adds the final report to the command's. Fails as
 * a command does: without @error, if the report says why. */
gboolean fb_session_run (FbSession *session, FbJob job, GError **error);
/* The same for any @graph without errors, whose text @job may have already. *@report gets the final
 * report, unless @error is set. */
gboolean fb_session_run_graph (FbSession *session, FbGraph *graph, FbJob job, JsonObject **report,
                               GError **error);

/* As a callback whose data is a GAsyncResult **, which fb_session_wait then waits for. */
void fb_session_keep_result (GObject *source, GAsyncResult *result, gpointer data);
GAsyncResult *fb_session_wait (FbSession *session, GAsyncResult **result);

/* One line on stderr, if that is a terminal, in place of the last. NULL clears it. */
void fb_session_show_progress (FbSession *session, const char *text, int done, int total);
/* The same without a count. A @share below 0 gives no bar. */
void fb_session_show_share (FbSession *session, const char *text, double share);
/* A line on stderr that stays, also in a log, unless it is the same as the last: for a long wait.
 */
void fb_session_announce (FbSession *session, const char *text);
