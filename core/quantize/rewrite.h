/* Quantises products, as an edit. */
#pragma once

#include "quantize/products.h"

/* Puts quantize and dequantize in front of the operands of @products, of FbProduct, which come from
 * fb_products_list of this document or of a copy. Definitions and repeats are parted as
 * graph/specialize.h says, where @parted is described too. It is one undo step, and a failure
 * changes nothing. */
gboolean fb_graph_quantize (FbGraph *graph, const FbQuantRecipe *recipe, GPtrArray *products,
                            GPtrArray *parted, GError **error);
