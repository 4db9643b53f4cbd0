/* Private to the naming of axes: one graph, as one pass of one instance has it. */
#pragma once

#include "draw/axis-names.h"

/* A longer expression is harder to read than its value, and a longer name is abbreviated. */
#define FB_MAX_AXIS_NAME 12

struct _FbAxisNames {
  FbGraph *graph;
  GHashTable *by_node; /* a GArray of names, FB_MAX_RANK for each output */

  /* For a definition: the instance that gives it its arguments, and the names around that. */
  const FbNode *instance;
  FbAxisNames *outer;

  /* To name an instance's outputs its definition is gone through, in the terms of the graph @top.
   * @prefix leads there from @top, and is NULL in @top itself. */
  FbAxisNames *top;
  char *prefix;
  int budget; /* of @top: how many more nodes of definitions it may go through */
};

const FbType *fb_scope_get_type (const FbAxisNames *scope, const FbNode *node, int slot);
const FbDims *fb_scope_get_dims (const FbAxisNames *scope, const FbNode *node);
/* @expression, which is written in @scope, as an interned name in the terms of its top graph. NULL
 * unless that is short and equals @extent. */
const char *fb_scope_translate (const FbAxisNames *scope, const char *expression, gint64 extent);
/* The instance whose pass @graph shows, or NULL. */
const FbNode *fb_scope_find_instance (FbGraph *graph);
