/* Runs one document's graph in a worker, and holds what came of it. Nothing here waits.
 *
 * Signals:
 *   changed ()                    the report, its staleness, the device or the state changed
 *   progress ()                   only the words about the run in flight changed
 *   thumbnail (const char *id)    that node has a new one
 *   probe-changed ()              the viewer shows another wire
 *   group-selected ()
 *   show-page (const char *name)  asks the window for its page "tensor", "timings" or "sweep"
 *   closed ()                     whoever has work in flight for it must end that */
#pragma once

#include "document/document.h"
#include "worker/client/handle.h"

#include <gtk/gtk.h>

#define FB_TYPE_RUNNER (fb_runner_get_type ())
G_DECLARE_FINAL_TYPE (FbRunner, fb_runner, FB, RUNNER, GObject)

/* The first run starts from the main loop. */
FbRunner *fb_runner_new (FbDocument *document);
/* Ends the worker; the owner must call it. Widgets and dialogs may outlive this: the runner then
 * behaves like one whose worker has failed, and starts no other. */
void fb_runner_close (FbRunner *self);
FbDocument *fb_runner_get_document (FbRunner *self);

/* For the window to insert under the prefix "run":
 *   start          runs now
 *   live           boolean: run after each edit
 *   engines        string: a name of fb_engines_name
 *   device         string: a name that fb_client_new takes, or "host:" and a saved host's name
 *   save-outputs, edit-hosts, open-profile   these open dialogs over the application's active
 * window */
GActionGroup *fb_runner_get_actions (FbRunner *self);

/* NULL before the first. Its keys are those of docs/report.md. */
JsonObject *fb_runner_get_report (FbRunner *self);
/* Whether the report, the groups and the thumbnails are of an older edit, and so to be dimmed. */
gboolean fb_runner_is_stale (FbRunner *self);
gboolean fb_runner_is_running (FbRunner *self);

typedef struct {
  JsonObject *json;      /* its entry in the report */
  GStrv nodes;           /* ids; a stale group may name nodes that are gone */
  const char *by;        /* "cudnn", "cublas", "kernel", "view" or "cpu" */
  const char *why, *cut; /* or NULL */
  char *identity;        /* the same for the group that does the same nodes' work in another run */
  char *caption;         /* "cuDNN · 196 µs · 89% of peak" */
  double time_us;        /* NaN if there is none */
  double before_us;      /* that of the same nodes before the last edit, or NaN */
} FbRunGroup;

/* Of FbRunGroup, in the order they run. Never NULL, and good until the next "changed". */
GPtrArray *fb_runner_get_groups (FbRunner *self);
/* An index into them, or -1. Selecting one shows the Timings page. */
int fb_runner_get_selected_group (FbRunner *self);
void fb_runner_select_group (FbRunner *self, int index);

/* A small heat map of an input or an output, or NULL. Stretch it over a box about twice as wide as
 * it is high. Asking for it is what has it made, so ask only for nodes in view. */
GdkTexture *fb_runner_get_thumbnail (FbRunner *self, const char *id);

/* Shows an output port of the node with the path @id in the Tensor page; a NULL @port is the node's
 * first. Selecting one input or output node in the document does the same by itself. */
void fb_runner_probe (FbRunner *self, const char *id, const char *port);
/* "node:port" or an output's id, or NULL. */
const char *fb_runner_get_probe (FbRunner *self);
