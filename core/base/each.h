#pragma once

#include <glib.h>

/* Loops over a GPtrArray: FB_EACH (FbPrim, prim, program->prims) { ... } */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments form a declaration. */
#define FB_EACH(Type, item, array)                                                                 \
  for (Type * item, **item##_at = (Type **)(array)->pdata;                                         \
       item##_at && item##_at < (Type **)(array)->pdata + (array)->len && (item = *item##_at, 1);  \
       item##_at++)
/* Points at each element of a GArray: for (FB_IN (FbRect, rect, rects)) { ... } */
#define FB_IN(Type, item, array)                                                                   \
  Type *item = (Type *)(array)->data;                                                              \
  item &&item < (Type *)(array)->data + (array)->len;                                              \
  item++
/* NOLINTEND(bugprone-macro-parentheses) */
