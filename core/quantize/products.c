#include "quantize/products.h"

#include "base/error.h"
#include "base/text.h"
#include "graph/block.h"
#include "graph/flatten.h"

#include <fnmatch.h>
#include <string.h>

const char fb_products_none_text[] =
  "A product can be quantised if one operand comes from inputs with \"weight\": true, and is a "
  "float that is not narrow already.";

/* What a node's values come from. */
typedef enum {
  FROM_WEIGHTS = 1 << 0,
  FROM_NARROW = 1 << 1, /* a weight that is quantised already */
  VARIES = 1 << 2,
} Origin;

static gboolean
is_op (const FbNode *node, const char *name)
{
  return g_str_equal (node->op->name, name);
}

static gboolean
is_wide_float (const FbType *type)
{
  return fb_dtype_is_float (type->dtype) && fb_dtype_bits (type->dtype) >= 16;
}

static Origin
get_origin (GHashTable *origins, const FbWire *wire)
{
  return GPOINTER_TO_UINT (g_hash_table_lookup (origins, wire->from));
}

static Origin
find_origin (const FbNode *node, GHashTable *origins, GHashTable *updated)
{
  const FbType *type = fb_node_get_type (node, 0);
  Origin origin = 0;

  if (node->op == &fb_op_input) {
    gboolean is_weight = fb_node_is_weight (node);

    origin = is_weight && !g_hash_table_contains (updated, node) ? FROM_WEIGHTS : VARIES;
  }
  for (int i = 0; i < node->n_wires; i++)
    if (!node->bypass || node->wires[i].slot == node->op->bypass)
      origin |= get_origin (origins, &node->wires[i]);
  if ((is_op (node, "dequantize") && !node->bypass)
      || (type && type->dtype != FB_BOOL && fb_dtype_bits (type->dtype) <= 8))
    origin |= FROM_NARROW;
  return origin;
}

static FbProduct *
read_product (const FbNode *node, GHashTable *origins)
{
  gboolean is_grouped = is_op (node, "moe_grouped_matmul");

  if (node->bypass || !(is_grouped || is_op (node, "matmul")))
    return NULL;
  for (int slot = is_grouped; slot < 2; slot++) {
    const FbWire *weight = fb_node_get_wire (node, slot), *other = fb_node_get_wire (node, !slot);

    if (get_origin (origins, weight) != FROM_WEIGHTS || !(get_origin (origins, other) & VARIES)
        || !is_wide_float (fb_wire_get_type (weight)) || !is_wide_float (fb_wire_get_type (other)))
      continue;

    FbProduct product = { g_strdup (node->id), slot, *fb_wire_get_type (weight),
                          fb_wire_get_type (other)->dtype };
    return g_memdup2 (&product, sizeof product);
  }
  return NULL;
}

static void
product_free (FbProduct *product)
{
  g_free (product->path);
  g_free (product);
}

GPtrArray *
fb_products_list (FbGraph *graph)
{
  FbGraph *flat = fb_graph_get_flat (graph);
  g_autoptr (GHashTable) origins = g_hash_table_new (NULL, NULL);
  g_autoptr (GHashTable) updated = g_hash_table_new (NULL, NULL);
  GPtrArray *products = g_ptr_array_new_with_free_func ((GDestroyNotify)product_free);

  FB_EACH (FbNode, node, fb_graph_get_nodes (flat))
    if (node->op == &fb_op_output && fb_node_get_attr (node, "updates"))
      g_hash_table_add (
        updated, fb_graph_find (flat, fb_json_as_string (fb_node_get_attr (node, "updates"), "")));
  FB_EACH (FbNode, node, fb_graph_get_order (flat)) {
    FbProduct *product = read_product (node, origins);

    if (product)
      g_ptr_array_add (products, product);
    g_hash_table_insert (origins, node, GUINT_TO_POINTER (find_origin (node, origins, updated)));
  }
  return products;
}

/* By flat names, so that layers/3/up still picks the pass that has become the instance layers.3. */
static gboolean
matches (const FbProduct *product, const char *glob, gboolean by_block)
{
  g_autofree char *pattern = fb_path_flatten (glob), *name = fb_path_flatten (product->path);

  if (!by_block)
    return fnmatch (pattern, name, 0) == 0;
  if (g_str_has_suffix (pattern, "."))
    pattern[strlen (pattern) - 1] = '\0';
  for (char *dot = strrchr (name, '.'); dot; dot = strrchr (name, '.')) {
    *dot = '\0';
    if (fnmatch (pattern, name, 0) == 0)
      return TRUE;
  }
  return FALSE;
}

static gboolean
refuse_glob (GPtrArray *products, const char *glob, GError **error)
{
  g_autoptr (GPtrArray) paths = g_ptr_array_new ();
  g_autofree char *shown = fb_format_excerpt (glob);

  FB_EACH (FbProduct, product, products)
    g_ptr_array_add (paths, product->path);

  g_autofree char *list =
    fb_format_list ((const char *const *)paths->pdata, (int)paths->len, "and");
  return fb_fail (error, FB_ERROR_USAGE, "--only \"%s\" matches no product with a weight. %s%s%s",
                  shown, paths->len ? "Those are " : fb_products_none_text, list,
                  paths->len ? "." : "");
}

gboolean
fb_products_keep_matching (GPtrArray *products, const char *const *globs, GError **error)
{
  g_autofree gboolean *is_kept = g_new0 (gboolean, products->len + 1);

  for (; *globs; globs++) {
    gboolean any = FALSE;

    for (int by_block = FALSE; by_block <= TRUE && !any; by_block++)
      for (guint i = 0; i < products->len; i++)
        if (matches (products->pdata[i], *globs, by_block))
          any = is_kept[i] = TRUE;
    if (!any)
      return refuse_glob (products, *globs, error);
  }
  for (guint i = products->len; i-- > 0;)
    if (!is_kept[i])
      g_ptr_array_remove_index (products, i);
  return TRUE;
}

gboolean
fb_product_is_within (const FbProduct *product, const char *path)
{
  return g_str_has_prefix (product->path, path)
         && (product->path[strlen (path)] == '/' || !product->path[strlen (path)]);
}

gint64
fb_product_count_bytes (const FbProduct *product, const FbQuantRecipe *recipe)
{
  return recipe ? fb_quant_recipe_count_bytes (recipe, &product->weight, 1 + product->weight_slot)
                : fb_dtype_bytes (product->weight.dtype, fb_type_count (&product->weight));
}
