/* The products that a recipe can rewrite. */
#pragma once

#include "graph/graph.h"
#include "quantize/recipe.h"

/* A matmul or a grouped matmul, in one pass. Just one of its operands is computed from weights
 * alone, and both are floats of 16 bits or more that were never narrower. */
typedef struct {
  char *path;
  int weight_slot; /* 0 or 1; the activations are the other */
  FbType weight;   /* as the product takes it */
  FbDtype activations;
} FbProduct;

/* Of FbProduct, which the array owns, in the order they run. @graph must have no errors. */
GPtrArray *fb_products_list (FbGraph *graph);
/* Removes those that none of @globs picks; @globs ends in NULL. A glob picks the products whose
 * paths it matches, or if there are none, those in the blocks that it matches. Fails with
 * FB_ERROR_USAGE if one picks nothing. */
gboolean fb_products_keep_matching (GPtrArray *products, const char *const *globs, GError **error);
/* Whether @path names the product, or an instance or a pass that it lies in. */
gboolean fb_product_is_within (const FbProduct *product, const char *path);
/* The bytes of its weight under @recipe, or with NULL as it is. */
gint64 fb_product_count_bytes (const FbProduct *product, const FbQuantRecipe *recipe);
/* Why a graph may have no such product, as a sentence. */
extern const char fb_products_none_text[];
