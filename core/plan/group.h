/* Makes groups, for the passes that choose them. */
#pragma once

#include "plan/conversion.h"
#include "plan/plan.h"

/* @prims are in order. It takes both arrays. */
FbGroup *fb_group_new (const FbProgram *program, GPtrArray *prims, GPtrArray *outputs);
/* The same without the key, which takes longer than all the rest. */
FbGroup *fb_group_new_unkeyed (const FbProgram *program, GPtrArray *prims, GPtrArray *outputs);
/* Sets @cudnn and returns TRUE, or else sets @why. */
gboolean fb_group_offer (FbGroup *group, gboolean as_written, FbAccepts accepts, gpointer data);
/* All of @program as one group, with its @cudnn or its @why. */
FbGroup *fb_group_whole (const FbProgram *program, gboolean as_written);

/* A plan of @program, as it stands, whose one group is @whole. Takes @whole. */
FbPlan *fb_plan_of_group (const FbProgram *program, FbGroup *whole);

/* Whether @user works out again, in its own kernel, an operand that is made from positions. */
gboolean fb_takes_recipes (const FbPrim *user);
/* The number of terms in each sum of a product. */
gint64 fb_product_depth (const FbPrim *prim);
/* Whether one kernel can run @conv, an epilogue, and @pool of its result. */
gboolean fb_can_fuse_pooling (const FbPrim *conv, const FbPrim *pool);
