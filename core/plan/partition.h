/* The state of cutting a program into groups.
 *
 * A group runs at the place of its last primitive. That is in time for all who read its outputs as
 * long as none of them comes earlier, which is the one rule that keeps groups free of cycles. Views
 * belong to no group: one that lies between two members is part of their kernel, and any other is
 * an offset into memory. */
#pragma once

#include "plan/group.h"

/* A group in the making. */
typedef struct {
  GPtrArray *members; /* of FbPrim, in order */
  FbGroup *group;     /* NULL while it is a generated kernel that may still grow */
  double cost_us;     /* of such a kernel, roughly; 0 until it is needed */
} FbCluster;

typedef struct {
  const FbProgram *program;
  const FbGroupings *groupings;
  FbAccepts accepts;
  gpointer data;
  GPtrArray *clusters; /* one that was merged into another has no members */
  /* For each primitive: */
  FbCluster **homes; /* NULL while it has none */
  gboolean *is_prepared;
  /* Nonzero for one that is made from positions, as masks are: the size of that recipe. It is
   * cheaper to work out again in each group that uses it than to read. */
  int *recipes;
} FbPartition;

FbPartition *fb_partition_new (const FbProgram *program, const FbGroupings *groupings,
                               FbAccepts accepts, gpointer data);
void fb_partition_free (FbPartition *p);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbPartition, fb_partition_free)

/* Where @prim runs, as far as that is settled. */
guint fb_partition_place (const FbPartition *p, const FbPrim *prim);
/* Those that read an output of @prim, by way of views or not. Free the array alone. */
GPtrArray *fb_list_readers (const FbPrim *prim);
/* Whether @value must be stored by a group of @members. */
gboolean fb_value_escapes (const FbValue *value, const GPtrArray *members);
/* Whether all outside @members who read the outputs of @prim run after the last of @members. */
gboolean fb_partition_is_in_time (const FbPartition *p, const FbPrim *prim,
                                  const GPtrArray *members);
/* Keeps the order. */
void fb_members_add (GPtrArray *members, const FbPrim *prim);

/* @prim in a new array. FP8 attention comes with the products of its scales, since cuDNN takes
 * their factors. */
GPtrArray *fb_members_new (const FbPartition *p, FbPrim *prim);

/* A group of @members, the views between them and the recipes that they use. It has no key. */
FbGroup *fb_partition_make (const FbPartition *p, const GPtrArray *members);
/* The same with its key, offered to cuDNN. */
FbGroup *fb_partition_propose (const FbPartition *p, const GPtrArray *members);
/* Gives @members a home. Takes @group, which may be NULL. */
FbCluster *fb_partition_keep (FbPartition *p, const GPtrArray *members, FbGroup *group);

/* grow.c: gives @anchor, a product, a window, a norm or a reduction, its prologue, gate and
 * epilogue, as far as its grouping asks for. Only a product is sure to get a home. */
void fb_partition_grow (FbPartition *p, FbPrim *anchor);
/* fuse.c: gives all the rest a home, in as few generated kernels as pays. */
void fb_partition_fuse (FbPartition *p);
