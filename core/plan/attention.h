#pragma once

#include "plan/composites.h"

/* The widest head that a fused kernel holds in registers. */
#define FB_MAX_FUSED_DEPTH 256

/* @program with just that attention as FB_PRIM_ATTENTION which a fused kernel can run. A matmul, a
 * softmax and a matmul become one, with the scales, cap, biases and masks between them, as long as
 * nothing else reads the scores or the weights. Attention whose heads are too wide for a fused
 * kernel becomes those primitives. */
FbProgram *fb_recognise_attention (const FbProgram *program);
/* One of its steps. Attention reads k and v from before any copy that repeats their heads, and has
 * both lengths or neither. */
FbProgram *fb_choose_attention_operands (const FbProgram *program);

gboolean fb_prim_is_fp8_attention (const FbPrim *prim);
/* Only cuDNN takes that as it is. Unless @stays passes it, it gets its operands in bf16, which
 * holds them exactly. */
FbProgram *fb_widen_fp8_attention (const FbProgram *program, FbPrimTest stays, gpointer data);
