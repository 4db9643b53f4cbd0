/* Shared by document.c and storage.c, which reads and writes the document's file. */
#pragma once

#include "document/document.h"
#include "document/watch.h"

struct _FbDocument {
  GObject parent_instance;
  FbGraph *graph, *shown;
  GArray *trail;
  char *prefix; /* of the paths of the shown nodes */
  const FbChange *change;
  guint n_changes;

  GFile *file;
  FbWatch *watch;
  char *name;
  gboolean modified, saving;
  gpointer reload; /* the one in flight that still counts, or NULL */

  GPtrArray *selection;
  GHashTable *selected;
  gboolean has_box;
  FbBoxKind box_kind;
  guint box;
};

void fb_document_update_modified (FbDocument *self);
/* Takes @graph, which is laid out and has no history, in place of the one it has. */
void fb_document_replace_graph (FbDocument *self, FbGraph *graph);
/* Emits "changed". @change is as fb_document_get_change gives it. */
void fb_document_announce (FbDocument *self, const FbChange *change, FbDocumentChange what);

/* trail.c */

/* Shortens the trail to what still exists after an edit, and shows where it leads. */
void fb_document_follow_trail (FbDocument *self);
/* Shows the graph that the last id of @path stands in, as far as @path leads anywhere. */
void fb_document_go_to (FbDocument *self, const char *path);
