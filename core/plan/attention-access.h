/* Paged and ragged attention in cuDNN's form, where tensors have a batch entry for each sequence.
 */
#pragma once

#include "ir/attention.h"

/* FB_DIRECT unless @prim is one of the gathers that this file makes. */
FbIndirection fb_prim_indirection (const FbPrim *prim);
/* Why cuDNN cannot be given the pages or offsets of @attention, or NULL. */
const char *fb_access_obstacle (const FbPrim *attention);
/* Replaces q, kᵀ, v and the lengths among @in, which stand for the operands of @attention. */
void fb_access_operands (FbBuilder *b, const FbPrim *attention, FbValue **in);
/* @y, laid end to end again if the queries were. */
FbValue *fb_access_result (FbBuilder *b, const FbPrim *attention, FbValue *const *in, FbValue *y);
