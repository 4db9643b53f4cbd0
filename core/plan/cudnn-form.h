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
