/* Blocks to start from: our own, and those that the user has added. */
#pragma once

#include "graph/graph.h"

typedef struct {
  char *name;
  const char *title, *note; /* never NULL */
  gboolean is_users;
  char *path;     /* of the file of one that is the user's */
  FbGraph *block; /* its definition, in a document of its own; read-only */
} FbLibraryEntry;

/* A new document with all of our own definitions. */
FbGraph *fb_library_open (void);
/* Of FbLibraryEntry, which the array owns: ours, and then the user's by name. A file of theirs that
 * does not open is left out, with a message in the log. */
GPtrArray *fb_library_list (void);
/* An edit that adds an instance. The definitions and dimensions that it needs are copied into the
 * document, unless it has their like. */
FbNode *fb_library_insert (const FbLibraryEntry *entry, FbGraph *graph, GError **error);
/* Saves the definition @block, with all that it needs, as a new file in fb_library_get_folder. */
gboolean fb_library_add (FbGraph *block, GError **error);
/* The first definition of each graph file here is one of the user's blocks. */
char *fb_library_get_folder (void);
