#pragma once

#include "graph/block.h"
#include "graph/edit.h"

#include <gio/gio.h>

/* One open graph: its file, its selection, and signals for whatever shows it.
 *
 * Signals:
 *   changed (FbDocumentChange what)   after an edit, an undo or a reload; inference is up to date
 *   navigated ()                      another block is shown, or another pass of it
 *   selection-changed ()
 *   reveal (const char *id)           asks the canvas to bring a node into view
 *   notice (const char *message)      plain text, which the window shows as a toast
 *   conflict ()                       the file changed on disk, and there are unsaved edits here
 * Read-only properties: file (GFile, or NULL), name (string), modified (boolean). */
#define FB_TYPE_DOCUMENT (fb_document_get_type ())
G_DECLARE_FINAL_TYPE (FbDocument, fb_document, FB, DOCUMENT, GObject)

typedef enum {
  FB_DOCUMENT_LOOKS = 1 << 0,    /* positions, labels, frames or notes */
  FB_DOCUMENT_RESULTS = 1 << 1,  /* something that a run depends on */
  FB_DOCUMENT_REPLACED = 1 << 2, /* another FbGraph altogether; comes with both of the above */
} FbDocumentChange;

/* Any thread may make a document, as a large one takes a second. The rest is for the main thread.
 */

/* An empty, untitled document. */
FbDocument *fb_document_new (void);
/* A document that has no file yet, such as an example or an import. Takes @graph, and lays out the
 * nodes that have no position. @name has no extension. */
FbDocument *fb_document_new_for_graph (FbGraph *graph, const char *name);
FbDocument *fb_document_open (GFile *file, GError **error);
/* Unsaved work on @file, which may be NULL. Takes @graph. */
FbDocument *fb_document_new_restored (FbGraph *graph, const char *name, GFile *file);

/* Call once. From then on the document reloads its file when that changes, unless it is modified.
 */
void fb_document_watch (FbDocument *self);
/* Reads the file again, on a thread, and drops the edits made so far. A failure gives a notice, and
 * an edit during the reading a conflict. */
void fb_document_reload (FbDocument *self);

typedef void (*FbSaved) (gpointer data, const GError *error);

/* Writes the graph as it is now, atomically and on a thread, and makes @file the document's own.
 * One save at a time. */
void fb_document_save (FbDocument *self, GFile *file, FbSaved saved, gpointer data);
gboolean fb_document_is_saving (FbDocument *self);

/* The root: owned by the document, and good until a change with FB_DOCUMENT_REPLACED. Edit it
 * directly. */
FbGraph *fb_document_get_graph (FbDocument *self);
/* During "changed": what the edit did to the graph that is shown, or NULL if that is another. */
const FbChange *fb_document_get_change (FbDocument *self);

/* The window shows one graph at a time: the root, or a definition as one pass of one instance has
 * it. The trail leads there, by the instances that were entered. */
typedef struct {
  FbNode *instance;
  gint64 pass; /* -1 unless the instance is repeated */
  /* How far the user's pass lies beyond @pass, where an edit has made an error that stops it. */
  gint64 ahead;
} FbCrumb;

FbGraph *fb_document_get_shown (FbDocument *self);
/* Of FbCrumb, the outermost first. It is the document's. */
GArray *fb_document_get_trail (FbDocument *self);
/* @instance stands in the graph that is shown, and has a definition. */
void fb_document_enter (FbDocument *self, FbNode *instance);
/* Goes back until the trail has @depth crumbs, and selects the instance that was left. */
void fb_document_leave (FbDocument *self, guint depth);
/* Picks the pass of the crumb at @index, or the nearest that it has. */
void fb_document_set_pass (FbDocument *self, guint index, gint64 pass);
/* What reports and probes call @node, of the graph that is shown: "layers/17/up". */
char *fb_document_path_of (FbDocument *self, const FbNode *node);
/* The shown node that @path names or leads into, or NULL. A ":port" is ignored. */
FbNode *fb_document_find (FbDocument *self, const char *path);

/* Applies a fix, {label, edits}, and places the nodes that it adds, as one undo step. A fix that no
 * longer applies gives a notice. Its paths start at @graph, or with NULL at the root. */
void fb_document_apply_fix (FbDocument *self, FbGraph *graph, JsonObject *fix);

/* The same for the first fix of the selected node, or else of the nearest node along its wires that
 * has one: the cause of an error and its fix often lie a wire apart. */
void fb_document_apply_nearest_fix (FbDocument *self);

GFile *fb_document_get_file (FbDocument *self);
/* "moe" for moe.fuse.json: the stem for the title, and for the names of exported files. */
const char *fb_document_get_name (FbDocument *self);
gboolean fb_document_get_modified (FbDocument *self);

/* The selection is a set of nodes of the graph that is shown. These name them by their paths. */
gboolean fb_document_is_selected (FbDocument *self, const char *id);
/* The selected ids in the order of their selection. Free with g_strfreev. */
GStrv fb_document_dup_selection (FbDocument *self);
/* Replaces the selection. Ids that name no node are passed over; NULL selects nothing. */
void fb_document_select (FbDocument *self, const char *const *ids);
/* Goes to the block and the pass that hold the node, selects it and brings it into view. */
void fb_document_reveal (FbDocument *self, const char *id);

/* The same selection by node. The array, of FbNode, is the document's. */
GPtrArray *fb_document_get_selection (FbDocument *self);
/* The selected node if there is just one, or else NULL. */
FbNode *fb_document_get_active (FbDocument *self);
void fb_document_select_nodes (FbDocument *self, FbNode *const *nodes, guint n_nodes);
/* One frame or note may be selected in place of nodes. */
void fb_document_select_box (FbDocument *self, FbBoxKind kind, guint index);
gboolean fb_document_get_box (FbDocument *self, FbBoxKind *kind, guint *index);

void fb_document_notice (FbDocument *self, const char *format, ...) G_GNUC_PRINTF (2, 3);
