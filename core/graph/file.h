/* The graph file. Reading fails only on what is no graph at all, is of a later version or passes a
 * limit. Any other file opens, with diagnostics, and saves with nothing lost. */
#pragma once

#include "graph/graph.h"

/* @folder is what file fills are relative to; NULL means the current one. */
FbGraph *fb_graph_parse (const char *text, gssize length, const char *folder, GError **error);
/* Errors name the file. */
FbGraph *fb_graph_load (const char *path, GError **error);

/* The file's text, one node a line. With the graph's folder it is all that a worker needs. */
char *fb_graph_serialize (FbGraph *graph);
/* Writes @path whole or not at all, and leaves @graph as it is. If @path lies in another folder,
 * the paths of file fills are rewritten there so that they name the same files. */
gboolean fb_graph_write (FbGraph *graph, const char *path, GError **error);
/* The same, after which the graph is unmodified and its folder is that of @path. */
gboolean fb_graph_save (FbGraph *graph, const char *path, GError **error);

/* The same in steps, of which the slow ones need not hold up edits. A snapshot is the graph as it
 * is now, for the file @path, or with NULL for its own folder. Any thread may format or write it;
 * the graph's thread takes it and frees it. */
typedef struct {
  char *path, *folder;
  char *name; /* of a definition */
  JsonObject *header;
  GPtrArray *records; /* of JsonObject */
  GPtrArray *blocks;  /* of FbSnapshot */
  guint revision;
} FbSnapshot;

FbSnapshot *fb_graph_snapshot (FbGraph *graph, const char *path);
void fb_snapshot_free (FbSnapshot *snapshot);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbSnapshot, fb_snapshot_free)
char *fb_snapshot_format (const FbSnapshot *snapshot);
gboolean fb_snapshot_write (const FbSnapshot *snapshot, GError **error);
/* For after @snapshot is written. @graph stays modified if it has been edited meanwhile. */
void fb_graph_mark_saved (FbGraph *graph, const FbSnapshot *snapshot);

/* Infers again the inputs that are filled from files, which may have changed on disk. */
void fb_graph_reload_files (FbGraph *graph);
