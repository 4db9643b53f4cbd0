/* Finds attention among plain primitives, for plan/attention.c to rewrite. */
#pragma once

#include "ir/attention.h"
#include "plan/attention.h"

/* Something that goes into an operand of attention. Several for one slot are combined. */
typedef struct {
  FbAttentionSlot slot;
  const FbValue *value;
  const FbType *met;   /* what it is combined with, whose batch axes it follows */
  double factor;       /* on a bias */
  gboolean is_inverse; /* a scale that divides, or a mask that hides where it holds */
} FbMatchedTerm;

typedef struct {
  const FbPrim *softmax, *last; /* @last is the product with the values */
  FbAttention how;
  gint64 batch, heads;  /* what the batch axes are merged into */
  GArray *terms;        /* of FbMatchedTerm */
  GPtrArray *parts;     /* the primitives that it stands for, some more than once */
  GPtrArray *prescales; /* the products of q or k with a number, which @how has taken over */
} FbAttentionMatch;

/* NULL unless @softmax is that of attention. */
FbAttentionMatch *fb_attention_match (const FbPrim *softmax);
void fb_attention_match_free (FbAttentionMatch *match);
G_DEFINE_AUTOPTR_CLEANUP_FUNC (FbAttentionMatch, fb_attention_match_free)

/* Sets @shape to that of @term at rank 4, if the match's batch and heads allow one. @type is the
 * term's own, or one that broadcasts to it. */
gboolean fb_attention_match_fit (const FbAttentionMatch *match, const FbMatchedTerm *term,
                                 const FbType *type, gint64 *shape);
