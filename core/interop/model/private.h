/* What the making of a term goes through. */
#pragma once

#include "interop/model/model.h"

FbSym *fb_sym_new (FbModel *model, FbSymKind kind, FbDtype dtype, FbShape shape);
/* @term, or the equal one that was made before. */
FbSym *fb_sym_intern (FbSym *term);

/* @node as its op sees it. @operands is of FbOperand. FALSE if it has no such op or port. */
gboolean fb_sym_describe (const FbSym *node, GArray *operands, FbOpNode *described);

/* Each gives a simpler or better known term that equals @draft, or NULL. */
FbSym *fb_sym_fold (FbSym *draft);
FbSym *fb_sym_recognise (FbSym *draft);
FbSym *fb_sym_match_activation (FbSym *draft);
FbSym *fb_sym_match_norm (FbSym *draft);
FbSym *fb_sym_match_rope (FbSym *draft);
FbSym *fb_sym_match_attention (FbSym *draft);
FbSym *fb_sym_match_experts (FbSym *draft);

/* Whether @term is a reshape that leaves the last @count axes as they are. */
gboolean fb_sym_keeps_last (const FbSym *term, int count);
/* The other operand of @term, if that is the op @op and one of its two operands is a number. */
FbSym *fb_sym_beside_number (FbSym *term, const char *op, double *number);

/* Gives @term its ramp, if it is one. */
void fb_ramp_derive (FbSym *term);
/* The ramp of @term as it broadcasts to @rank axes. FALSE if it has none. */
gboolean fb_ramp_get (const FbSym *term, int rank, FbRamp *ramp);
/* The ramp of @a - @b, likewise. */
gboolean fb_ramp_subtract (const FbSym *a, const FbSym *b, int rank, FbRamp *ramp);
/* Whether no element is below @number, or with a @sign of -1 above -@number, at any dimensions. */
gboolean fb_ramp_at_least (const FbRamp *ramp, FbShape shape, int sign, gint64 number);

/* A mask or bias, with what it says of positions taken out: a key is visible only if
 * low <= key - query <= high. Each pointer may be NULL. */
typedef struct {
  const FbSymInt *queries, *keys;
  const FbSymInt *low, *high;
  FbSym *mask, *bias;
} FbBandMask;

void fb_band_mask_add (FbBandMask *mask, FbSym *visible);
void fb_band_mask_add_bias (FbBandMask *mask, FbSym *bias);
