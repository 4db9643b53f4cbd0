/* The rules that only the reverse pass calls. ir/gradient.h says what a rule does. */
#pragma once

#include "ir/formula.h"
#include "ir/gradient.h"

/* gradient-pointwise.c */

/* A constant in the dtype that @like is computed in. */
FbValue *fb_number_like (FbBuilder *b, const FbValue *like, double value);
/* @factor · sign (@x). */
FbValue *fb_signed_as (FbBuilder *b, FbValue *factor, FbValue *x);
/* Either may be NULL, for 0. */
FbValue *fb_sum_of (FbBuilder *b, FbValue *x, FbValue *y);

/* gradient-recall.c */

/* @value, or the same worked out again from something that costs less to keep. */
FbValue *fb_recall (FbBuilder *b, FbValue *value);

/* gradient-rows.c */

void fb_reduce_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d, FbValue **grads);
void fb_softmax_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d, FbValue **grads);

/* gradient-matmul.c */

/* @wide is the dtype to multiply in where no operand is a float of 16 bits or more. */
void fb_matmul_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d, FbDtype wide,
                          FbValue **grads);

/* gradient-moves.c */

/* The gradient of some neighbouring entries of one axis, from @start on. */
typedef struct {
  FbValue *gradient;
  int axis;
  gint64 start;
} FbPiece;

/* The only axis that the view @prim cuts, if it takes neighbouring entries there; or -1. */
int fb_view_cut_axis (const FbPrim *prim);
/* The gradient of a whole tensor of @type from @pieces, an array of FbPiece, which it empties. */
FbValue *fb_join_pieces (FbBuilder *b, GArray *pieces, const FbType *type);
FbValue *fb_zeros (FbBuilder *b, FbDtype dtype, const FbType *like);

void fb_view_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d, FbValue **grads);
void fb_concat_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d, FbValue **grads);
void fb_gather_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d, FbValue **grads);
void fb_gather_elements_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d,
                                   FbValue **grads);
void fb_scatter_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d, FbValue **grads);
void fb_scan_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d, FbValue **grads);
/* Of a sort, or of a routing. */
void fb_choice_gradients (FbBuilder *b, const FbPrim *forward, FbValue *const *d, FbValue **grads);
