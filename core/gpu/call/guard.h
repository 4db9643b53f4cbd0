/* Kernels trust their offsets and indices, which the worker checks on the host. A call cannot wait
 * for that, so a small kernel hands each step a harmless copy of them, and sets a flag. */
#pragma once

#include "gpu/call/edges.h"
#include "plan/plan.h"

typedef struct {
  FbGuardArgs args; /* without its addresses and its number */
  const char *node, *name;
  guint input; /* the group's, that it checks */
  int lengths; /* the input that has @args' lengths, or -1 */
} FbGuard;

FbCells fb_cells_of (const FbType *type);

/* Appends an FbGuard for each operand of @group that needs one. */
gboolean fb_guards_list (const FbGroup *group, GArray *guards, GError **error);
/* Fails with FB_ERROR_INVALID, saying that @guard has found @value. */
gboolean fb_guard_fail (const FbGuard *guard, gint64 value, GError **error);
