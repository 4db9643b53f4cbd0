/* Recognises what widens a narrow tensor, such as a dequantize, so that a product can read the
 * narrow one. */
#pragma once

#include "ir/program.h"

/* Entries that each stand for a block of cells: views of a row-major copy of an expanded tensor. */
typedef struct {
  const FbPrim *copy;
  /* In the rank of the cells. They lie in the memory of the copy's operand, from @offset on. */
  FbType entries;
  gint64 offset;
  gint64 block[FB_MAX_RANK]; /* the extent of the axis, where it has one entry */
} FbSpread;

gboolean fb_spread_match (const FbValue *value, FbSpread *spread);
gboolean fb_is_spread (const FbValue *value);

/* A few cheap pointwise primitives on one tensor of 8 bits or fewer. Their other operands are
 * smaller, or spread. */
typedef struct {
  const FbPrim *first; /* which reads the narrow tensor */
  int slot;
  gboolean has_blocks; /* an operand is spread, or has a storage dtype */
} FbConversion;

gboolean fb_conversion_match (const FbValue *value, FbConversion *conversion);
gboolean fb_converts_narrow (const FbValue *value);
