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

/* Infers again the inputs that are filled from files, which may have changed on disk. */
void fb_graph_reload_files (FbGraph *graph);
