/* The steps of fb_cudnn_form. */
#pragma once

#include "plan/axes.h"

/* Whether @prim is an index, or a few pointwise steps from one. */
gboolean fb_comes_from_positions (const FbPrim *prim);
/* Fails with FB_ERROR_REFUSED, naming the node, if one operation graph cannot state @program or,
 * unless @as_written, if cuDNN would take it to mean something else. */
gboolean fb_cudnn_can_state (const FbProgram *program, gboolean as_written, GError **error);
/* The axes over which cuDNN takes @program. */
gboolean fb_cudnn_choose_axes (const FbProgram *program, gboolean as_written, FbAxisMap *map,
                               GError **error);

/* @program with each multiplication by spread scales as cuDNN's block-scale dequantisation: a MUL
 * of the narrow input by one entry for each block, with a block's rows in p and its columns in q.
 */
FbProgram *fb_fold_block_scales (const FbProgram *program);
/* Whether @prim is such a MUL. Only cuDNN's forms have them. */
gboolean fb_prim_scales_blocks (const FbPrim *prim);
/* Whether @prim casts a narrow input to a float that holds its values, on the way to a matmul. */
gboolean fb_prim_widens_for_product (const FbPrim *prim);
