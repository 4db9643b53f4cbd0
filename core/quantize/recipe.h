/* The ways in which a product can be quantised. docs/low-precision.md describes each. */
#pragma once

#include "tensor/type.h"

/* How many cells share a scale along the summed axis, K, and across it. 0 is the whole axis. */
typedef struct {
  gint64 along, across;
} FbScaleBlock;

typedef struct {
  const char *name, *summary;
  const char *dtype, *scale_dtype; /* a NULL @scale_dtype is f32 */
  gboolean has_activations;        /* they are quantised too */
  gboolean is_per_tensor;          /* there are no blocks */
  FbScaleBlock weights, activations;
  /* The largest element times the largest scale, if there is a global scale; else 0. */
  int global_range;
} FbQuantRecipe;

/* Ends with an entry without a name. */
extern const FbQuantRecipe fb_quant_recipes[];

/* In any letter case, and with _ for -. @name may be NULL. Fails with FB_ERROR_USAGE. */
const FbQuantRecipe *fb_quant_recipe_find (const char *name, GError **error);
/* The bytes of @weight once it is quantised, with its scales. K is @k_from_end places from its end.
 */
gint64 fb_quant_recipe_count_bytes (const FbQuantRecipe *recipe, const FbType *weight,
                                    int k_from_end);
