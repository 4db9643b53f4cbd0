/* Cuts a program into groups, each of which one kernel or one cuDNN operation graph runs. */
#pragma once

#include "ir/program.h"

typedef enum {
  FB_GROUPING_CUDNN,  /* groups are cut back, and images copied, so that cuDNN runs what it can */
  FB_GROUPING_WIDEST, /* the fewest kernels, whoever runs them */
  FB_GROUPING_PLAIN,  /* each product by itself, and images in the layouts that they have */
} FbGrouping;

/* As reports have it. */
const char *fb_grouping_name (FbGrouping grouping);

/* A grouping for each node. */
typedef struct {
  FbGrouping usual;
  GHashTable *exceptions; /* NULL, or from a node's id to its FbGrouping */
} FbGroupings;

FbGrouping fb_grouping_of (const FbGroupings *groupings, const FbPrim *prim);

typedef struct {
  GPtrArray *prims; /* of the plan's program, in order */
  /* The values of the plan's program that it reads from memory, and those that it writes. */
  GPtrArray *inputs, *outputs;
  /* The group by itself: an input for each of @inputs, and a result for each of @outputs. NULL for
   * the group of a node that computes nothing, such as a view. */
  FbProgram *program;
  /* The same in the form that cuDNN takes, if cuDNN is to run it; see fb_cudnn_form. */
  FbProgram *cudnn;
  char *key; /* a digest of @program, the same for groups that can share a kernel */
  char *why; /* why cuDNN does not run it, or NULL */
  char *cut; /* why it does not go on into what reads it, or NULL */
  FbGrouping grouping;
  gboolean is_offered;  /* to cuDNN */
  gboolean is_prepared; /* it works on weights alone, and is not timed */
} FbGroup;

typedef struct {
  char *node, *message;
} FbRewrite;

typedef struct {
  FbProgram *program;  /* after the passes of plan/passes.h */
  GPtrArray *groups;   /* of FbGroup, in the order they run */
  GPtrArray *rewrites; /* of FbRewrite: the copies and changes of rank */
  FbProgram *written;
  FbGroupings groupings;
} FbPlan;

/* Whether cuDNN has an engine for group->cudnn. If not, @error says why. */
typedef gboolean (*FbAccepts) (const FbGroup *group, gpointer data, GError **error);

/* Our rules propose groups, largest first, and @accepts decides. With NULL every proposal stands.
 * Accepting just the keys that a report's cuDNN groups have gives that report's plan again. */
FbPlan *fb_plan_new (const FbProgram *program, FbAccepts accepts, gpointer data);

FbPlan *fb_plan_new_full (const FbProgram *program, FbGrouping grouping, FbAccepts accepts,
                          gpointer data);
FbPlan *fb_plan_new_mixed (const FbProgram *program, const FbGroupings *groupings,
                           FbAccepts accepts, gpointer data);
void fb_plan_free (FbPlan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbPlan, fb_plan_free)

/* The whole of the plan's program as one group. Its @cudnn is NULL, and its @why set, if one
 * operation graph cannot even state it. */
FbGroup *fb_plan_whole (const FbPlan *plan);
void fb_group_free (FbGroup *group);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbGroup, fb_group_free)
/* The ids of its nodes, each once. Free the array alone. */
GPtrArray *fb_group_nodes (const FbGroup *group);
/* Whether any of its work is a part of a backward pass. */
gboolean fb_group_is_backward (const FbGroup *group);

/* Restates a group's program so that each primitive is one cuDNN operation. Inputs and results keep
 * their order and their memory, and may change shape. In the form:
 * - all the tensors of an operation have one rank, that which cuDNN wants unless @as_written;
 * - a value that is no input, constant or result is virtual; a constant is passed by value;
 * - softmax is spelt out as reductions and pointwise operations;
 * - an index has an operand, whose shape it takes;
 * - a grouped matmul's operands have rank 3, and a norm has both a scale and a bias or a scale
 * alone;
 * - what cuDNN must write and nothing else reads is scratch;
 * - a view, which only a whole graph and attention's backward pass can hold, is of a computed value
 *   or of attention's keys.
 * Fails with FB_ERROR_REFUSED, naming the node, where cuDNN has no such operation. */
FbProgram *fb_cudnn_form (const FbProgram *program, gboolean as_written, GError **error);
