#include "quantize/recipe.h"

#include "base/error.h"
#include "base/text.h"

const FbQuantRecipe fb_quant_recipes[] = {
  { "w8a16", "Weights in i8, a scale for each column", "i8", .weights = { 0, 1 } },
  { "w4a16", "Weights in i4, a scale for each 128", "i4", .weights = { 128, 1 } },
  { "fp8", "Operands in FP8, a scale for each tensor", "f8e4m3", .has_activations = TRUE,
    .is_per_tensor = TRUE },
  { "fp8-block", "Operands in FP8, blocks of 128 as in DeepSeek", "f8e4m3", .has_activations = TRUE,
    .weights = { 128, 128 }, .activations = { 128, 1 } },
  { "mxfp8", "Operands in FP8, a power of two for each 32", "f8e4m3", "f8e8m0",
    .has_activations = TRUE, .weights = { 32, 1 }, .activations = { 32, 1 } },
  { "mxfp4", "Operands in FP4, a power of two for each 32", "f4e2m1", "f8e8m0",
    .has_activations = TRUE, .weights = { 32, 1 }, .activations = { 32, 1 } },
  { "nvfp4", "Operands in FP4, an FP8 scale for each 16", "f4e2m1", "f8e4m3",
    .has_activations = TRUE, .weights = { 16, 1 }, .activations = { 16, 1 },
    .global_range = 6 * 448 },
  { NULL },
};

const FbQuantRecipe *
fb_quant_recipe_find (const char *name, GError **error)
{
  const char *names[G_N_ELEMENTS (fb_quant_recipes)] = { NULL };
  g_autofree char *plain = g_strdelimit (g_ascii_strdown (name ? name : "", -1), "_", '-');

  for (int i = 0; fb_quant_recipes[i].name; i++) {
    names[i] = fb_quant_recipes[i].name;
    if (g_str_equal (plain, names[i]))
      return &fb_quant_recipes[i];
  }

  g_autofree char *list = fb_format_list (names, -1, "or"), *shown = fb_format_excerpt (plain);
  if (name)
    fb_fail (error, FB_ERROR_USAGE, "--recipe takes %s, and not \"%s\".", list, shown);
  else
    fb_fail (error, FB_ERROR_USAGE, "Choose a recipe with --recipe: %s.", list);
  return NULL;
}

static gint64
count_bytes (const char *dtype_name, gint64 count)
{
  FbDtype dtype = FB_F32;

  if (dtype_name)
    fb_dtype_parse (dtype_name, &dtype);
  return fb_dtype_bytes (dtype, count);
}

static gint64
count_blocks (gint64 extent, gint64 block)
{
  return block ? (extent + block - 1) / block : 1;
}

gint64
fb_quant_recipe_count_bytes (const FbQuantRecipe *recipe, const FbType *weight, int k_from_end)
{
  gint64 count = fb_type_count (weight), k = weight->shape[weight->rank - k_from_end];
  gint64 n = weight->shape[weight->rank - (3 - k_from_end)];
  gint64 scales = count / (k * n) * count_blocks (k, recipe->weights.along)
                  * count_blocks (n, recipe->weights.across);

  return count_bytes (recipe->dtype, count)
         + count_bytes (recipe->scale_dtype, recipe->is_per_tensor ? 1 : scales);
}
