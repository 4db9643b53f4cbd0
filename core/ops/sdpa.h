/* What the attention ops share. Their first three inputs are q, k and v. */
#pragma once

#include "ir/attention.h"
#include "ops/call.h"

/* clang-format off */
#define FB_SDPA_ATTRS \
  { "scale", FB_ATTR_REAL, "The factor on q · kᵀ.", .unset = "1/√D", .shown = TRUE }, \
  { "causal", FB_ATTR_FLAG, "Masks the keys after d.", "false", .shown = TRUE }, \
  { "window", FB_ATTR_WHOLE, "Masks the keys up to d − window.", .unset = "none", .shown = TRUE }, \
  { "window_right", FB_ATTR_WHOLE, "Masks the keys after d + window_right.", .unset = "none", \
    .shown = TRUE }, \
  { "align", FB_ATTR_CHOICE, "The corner that the diagonal passes through.", "\"top_left\"", \
    .shown = TRUE, .choices = FB_CHOICES ("top_left", "bottom_right") }
#define FB_SDPA_SCORE_ATTRS \
  { "softcap", FB_ATTR_REAL, \
    "Scores become softcap · tanh(scores / softcap), before bias and masks.", .unset = "none", \
    .shown = TRUE }, \
  { "dropout", FB_ATTR_REAL, "The share of weights that is dropped, as by the op dropout.", "0", \
    .shown = TRUE }
/* clang-format on */

/* Checks q, k, v and those attributes. With @is_paged, the batch axis of k and v counts pages. */
gboolean fb_sdpa_check (FbCall *call, gboolean is_paged);
/* Checks the lengths of the queries, in @slot, and of the keys, in the next. */
gboolean fb_sdpa_check_lengths (FbCall *call, int slot, gint64 sequences);
/* What those attributes say. It sets q, kᵀ, v and the lengths among @operands. */
FbAttention fb_sdpa_read (FbCall *call, FbBuilder *b, FbValue *const *in, int lengths_slot,
                          FbValue **operands);

/* For an op whose first inputs are all of sdpa's, and that has its attributes. */
#define FB_SDPA_N_INPUTS 12
/* Checks them, and gives the dtypes and shapes of sdpa's outputs. */
gboolean fb_sdpa_infer_results (FbCall *call, FbType *y, FbType *stats);
/* Sets all the forward primitive's @operands. */
FbAttention fb_sdpa_read_all (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **operands);
