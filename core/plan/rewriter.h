/* What the passes that build one program from another share. */
#pragma once

#include "ir/builder.h"

typedef struct {
  const FbProgram *from;
  FbBuilder *b;
  GHashTable *values; /* what stands for each old value */
} FbRewriter;

FbRewriter *fb_rewriter_new (const FbProgram *from);
void fb_rewriter_free (FbRewriter *r);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbRewriter, fb_rewriter_free)

/* NULL for NULL, and for a value that has not been set. */
FbValue *fb_rewriter_get (FbRewriter *r, const FbValue *old);
void fb_rewriter_set (FbRewriter *r, const FbValue *old, FbValue *value);
/* A new array of what stands for the operands of @old. */
FbValue **fb_rewriter_operands (FbRewriter *r, const FbPrim *old);
/* As fb_builder_repeat, and the copy's outputs stand for the old ones. */
FbPrim *fb_rewriter_repeat (FbRewriter *r, const FbPrim *old, FbValue *const *operands);
/* Repeats @old, which may be a view, on what stands for its operands. */
void fb_rewriter_keep (FbRewriter *r, const FbPrim *old);
/* Has @value, which has just been made, stand for @old and take its type, rounding and port. @old
 * may be NULL. Returns @value. */
FbValue *fb_rewriter_replace (FbRewriter *r, const FbValue *old, FbValue *value);
/* Copies what stands for each result into that result's layout, where it has another. */
void fb_rewriter_arrange_results (FbRewriter *r);
/* With what stands for each of the old results. */
FbProgram *fb_rewriter_finish (FbRewriter *r);
