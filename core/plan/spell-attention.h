/* Writes attention out as two matmuls, pointwise primitives and a softmax. */
#pragma once

#include "ir/attention.h"

typedef enum {
  FB_SPELLING_PLAIN,
  /* As cudnn-frontend builds it. cuDNN skips hidden keys only where it finds that very pattern. */
  FB_SPELLING_CUDNN,
} FbSpelling;

/* Paged and ragged attention can be only for cuDNN. */
gboolean fb_attention_can_be_spelt (const FbPrim *prim);
/* A matmul with the overrides @m, @n and @k as they are, since cuDNN takes no view of lengths. */
FbValue *fb_spell_product (FbBuilder *b, FbValue *x, FbValue *y, FbValue *m, FbValue *n,
                           FbValue *k);
/* The finished scores of @prim, [B, H, S, Skv], from @in, which stand for its operands. Those of
 * the backward pass have the stats taken off. */
FbValue *fb_spell_scores (FbBuilder *b, const FbPrim *prim, FbValue *const *in,
                          FbSpelling spelling);
/* @program with each attention spelt out that @chosen, or NULL for all, says should be. */
FbProgram *fb_spell_attention (const FbProgram *program, FbSpelling spelling,
                               gboolean (*chosen) (const FbPrim *prim));
/* cuDNN's form of a @program that is one backward pass of attention, and its inputs. */
FbProgram *fb_spell_attention_backward (const FbProgram *program);
