/* Writes attention out as two matmuls, pointwise primitives and a softmax. */
#pragma once

#include "ir/attention.h"

typedef enum {
  FB_SPELLING_PLAIN,
  /* As cudnn-frontend builds it. cuDNN skips hidden keys only where it finds that very pattern. */
  FB_SPELLING_CUDNN,
} FbSpelling;

/* Paged and ragged attention cannot be. */
gboolean fb_attention_can_be_spelt (const FbPrim *prim);
/* The finished scores of @prim, [B, H, S, Skv], from @in, which stand for its operands. */
FbValue *fb_spell_scores (FbBuilder *b, const FbPrim *prim, FbValue *const *in,
                          FbSpelling spelling);
/* @program with each attention spelt out that @chosen, or NULL for all, says should be. */
FbProgram *fb_spell_attention (const FbProgram *program, FbSpelling spelling,
                               gboolean (*chosen) (const FbPrim *prim));
