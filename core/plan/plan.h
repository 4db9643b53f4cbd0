/* Cuts a program into groups, each of which one kernel or one cuDNN operation graph runs. */
#pragma once

#include "ir/program.h"

typedef struct {
  GPtrArray *prims; /* of the plan's program, in order */
  /* The values of the plan's program that it reads from memory, and those that it writes. */
  GPtrArray *inputs, *outputs;
  /* The group by itself, without views: an input for each of @inputs, and a result for each of
   * @outputs. NULL for a group of views, which runs nothing. */
  FbProgram *program;
  /* The same in the form that cuDNN takes, if cuDNN is to run it; see fb_cudnn_form. */
  FbProgram *cudnn;
  char *key; /* a digest of @program, the same for groups that can share a kernel */
  char *why; /* why cuDNN does not run it, or NULL */
  char *cut; /* why it does not go on into what reads it, or NULL */
} FbGroup;

typedef struct {
  char *node, *message;
} FbRewrite;

typedef struct {
  FbProgram *program;  /* normalised */
  GPtrArray *groups;   /* of FbGroup, in the order they run */
  GPtrArray *rewrites; /* of FbRewrite: what normalising changed */
} FbPlan;

/* Whether cuDNN has an engine for group->cudnn. If not, @error says why. */
typedef gboolean (*FbAccepts) (const FbGroup *group, gpointer data, GError **error);

/* Our rules propose groups, largest first, and @accepts decides. With NULL every proposal stands.
 * Accepting just the keys that a report's cuDNN groups have gives that report's plan again. */
FbPlan *fb_plan_new (const FbProgram *program, FbAccepts accepts, gpointer data);

typedef enum {
  FB_GROUPING_CUDNN,  /* that of fb_plan_new: groups are cut back so that cuDNN runs what it can */
  FB_GROUPING_WIDEST, /* the fewest kernels, whoever runs them */
} FbGrouping;

FbPlan *fb_plan_new_full (const FbProgram *program, FbGrouping grouping, FbAccepts accepts,
                          gpointer data);
void fb_plan_free (FbPlan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbPlan, fb_plan_free)

/* The whole of the plan's program as one group. Its @cudnn is NULL, and its @why set, if one
 * operation graph cannot even state it. */
FbGroup *fb_plan_whole (const FbPlan *plan);
void fb_group_free (FbGroup *group);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbGroup, fb_group_free)
/* The ids of its nodes, each once. Free the array alone. */
GPtrArray *fb_group_nodes (const FbGroup *group);

/* Restates a group's program so that each primitive is one cuDNN operation. Inputs and results keep
 * their order and their memory, and may change shape. In the form:
 * - all the tensors of an operation have one rank, that which cuDNN wants unless @as_written;
 * - a value that is no input, constant or result is virtual; a constant is passed by value;
 * - softmax is spelt out as reductions and pointwise operations;
 * - an index has an operand, whose shape it takes;
 * - a grouped matmul's operands have rank 3, and a norm has both a scale and a bias or a scale
 * alone;
 * - a view, which only a whole graph can hold, is of a computed value.
 * Fails with FB_ERROR_REFUSED, naming the node, where cuDNN has no such operation. */
FbProgram *fb_cudnn_form (const FbProgram *program, gboolean as_written, GError **error);
