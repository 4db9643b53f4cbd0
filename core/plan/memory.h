/* Where the tensors of a plan lie. Sources, results and prepared weights have memory of their own.
 * The others, and the workspaces, share one block, or borrow the memory of a result that is still
 * to come. A scatter in place lies in the input that it updates. */
#pragma once

#include "plan/plan.h"

typedef struct {
  const FbValue *owner; /* the source or result in whose memory it lies; NULL for the block */
  gint64 offset;
} FbHome;

typedef struct {
  FbHome *homes;         /* for each value of the plan's program that is no view */
  gint64 *workspaces;    /* for each group, an offset in the block */
  gint64 block, results; /* bytes */
} FbMemoryMap;

/* @workspaces has the bytes that each group needs, or is NULL. */
FbMemoryMap fb_memory_map (const FbPlan *plan, const gint64 *workspaces);
void fb_memory_map_clear (FbMemoryMap *map);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC (FbMemoryMap, fb_memory_map_clear)
