/* The passes that rewrite a program before it is cut into groups, in the order that they run. Each
 * gives the same results, in the same layouts. */
#pragma once

#include "plan/plan.h"

/* Recognises attention, works out what is made of constants alone, and computes once what is
 * written twice. */
FbProgram *fb_simplify (const FbProgram *program);

/* Moves what reads a gradient up to where the backward pass has that gradient. */
FbProgram *fb_hoist_steps (const FbProgram *program);

/* In the widest grouping, makes one product of those that multiply one input by several weights. */
FbProgram *fb_merge_siblings (const FbProgram *program, const FbGroupings *groupings);

/* Moves views from between a product and the pointwise primitives around it, so that those can be
 * its prologue, its epilogue or a gate. */
FbProgram *fb_move_views (const FbProgram *program, const FbGroupings *groupings);

/* Gives the intermediates the layouts and dtypes that their readers take. Each copy that this needs
 * says why in @inserted. */
FbProgram *fb_lay_out (const FbProgram *program, const FbGroupings *groupings);

/* For each primitive, whether it is worked out from weights once and for all. Weights count. */
gboolean *fb_find_prepared (const FbProgram *program);
