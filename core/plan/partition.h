/* The state of cutting a program into groups.
 *
 * A group runs at the place of its last primitive. That is in time for all who read its outputs as
 * long as none of them comes earlier, which is the one rule that keeps groups free of cycles. */
#pragma once

#include "plan/group.h"

typedef struct {
  const FbProgram *program;
  FbAccepts accepts;
  gpointer data;
  GPtrArray *groups;
  /* For each primitive: */
  int *place; /* where its group runs, or -1 while it has none */
  /* Nonzero for one that is made from positions, as masks are: the size of that recipe. It is
   * cheaper to work out again in each group that uses it than to read. */
  int *recipe;
  gboolean shortens; /* whether an epilogue is cut back to what cuDNN accepts */
} FbPartition;

/* Whether @user can take its operands from registers. */
gboolean fb_takes_registers (const FbPrim *user);
/* Whether some primitive outside @members reads @value, or it is a result. */
gboolean fb_value_escapes (const FbValue *value, const GPtrArray *members);
/* Whether all outside @members who read the outputs of @prim run after @place. */
gboolean fb_partition_is_in_time (const FbPartition *p, const FbPrim *prim,
                                  const GPtrArray *members, int place);

/* A group of @members and the recipes that they use, offered to cuDNN. */
FbGroup *fb_partition_propose (FbPartition *p, const GPtrArray *members);
/* Takes @group. */
void fb_partition_keep (FbPartition *p, FbGroup *group, const GPtrArray *members);

/* Gives @anchor, a product, a window, a norm or a reduction, the largest group that cuDNN accepts.
 * If there is none, a product gets its largest group all the same, and the others get none. */
void fb_partition_grow (FbPartition *p, FbPrim *anchor);
/* Groups @last with as much before it as one generated kernel can run. */
void fb_partition_fuse (FbPartition *p, FbPrim *last);
