/* Fills for what has no values in the file, chosen by how it is used, so that the graph runs and
 * its numbers stay finite. */
#include "interop/model/outline.h"

#include "base/text.h"

#include <math.h>
#include <string.h>

static JsonNode *
make_fill (const char *kind, const char *key, JsonNode *value, const char *other, JsonNode *second)
{
  return fb_json_from_object (
    fb_json_object ("kind", fb_json_string (kind), key, value, other, second, NULL));
}

static gboolean
is_view (const FbSym *term)
{
  return fb_sym_is (term, "reshape") || fb_sym_is (term, "transpose") || fb_sym_is (term, "slice")
         || fb_sym_is (term, "cast") || fb_sym_is (term, "expand");
}

/* The place of the last view of @term, whose reader computes with it. */
static const FbOutlinePlace *
find_use (const FbModelOutline *outline, const FbSym *term)
{
  const FbOutlinePlace *place = fb_model_outline_locate (outline, term);

  while (is_view (place->reader))
    place = fb_model_outline_locate (outline, place->reader);
  return place;
}

static JsonNode *
fill_input (const FbModelOutline *outline, const FbSym *term)
{
  g_autofree char *name = g_ascii_strdown (term->name, -1);
  const FbOutlinePlace *use = find_use (outline, term);

  if (fb_dtype_is_float (term->dtype))
    return NULL;
  if (strstr (name, "mask"))
    return make_fill ("constant", "value", fb_json_int (!strstr (name, "key_padding")), NULL, NULL);
  if (!use->reader || !g_str_equal (use->reader_port, "indices"))
    return NULL;
  if (fb_sym_is (use->reader, "scatter"))
    return make_fill ("range", NULL, NULL, NULL, NULL);
  return make_fill ("uniform", "high",
                    fb_symint_to_json (use->reader->in[0]->shape.at[use->reader->axis]), NULL,
                    NULL);
}

/* How many of its elements each output is a sum of. */
static double
count_summed (const FbSym *term, const FbOutlinePlace *use)
{
  if (!use->reader || fb_sym_is (use->reader, "gather"))
    return 1;
  if (fb_sym_is (use->reader, "matmul") || fb_sym_is (use->reader, "moe_grouped_matmul"))
    return (double)fb_sym_extent (use->reader->in[0], -1)->value;
  return (double)fb_sym_count (term) / (double)term->shape.at[0]->value;
}

static JsonNode *
fill_weight (const FbModelOutline *outline, const FbSym *term)
{
  const FbOutlinePlace *use = find_use (outline, term);
  const char *port = use->reader ? use->reader_port : "", *name = term->name ? term->name : "";

  if (!fb_dtype_is_float (term->dtype))
    return make_fill ("constant", "value", fb_json_int (term->dtype == FB_BOOL), NULL, NULL);
  if (g_str_equal (port, "var") || g_str_equal (port, "scale")
      || (term->shape.rank == 1 && g_str_has_suffix (name, "weight")))
    return make_fill ("uniform", "low", fb_json_real (0.9), "high", fb_json_real (1.1));

  double std =
    term->shape.rank < 2 || g_str_equal (port, "bias") ? 0.02 : 1 / sqrt (count_summed (term, use));
  g_autofree char *rounded = fb_format_real (std, 2);
  return make_fill ("normal", "std", fb_json_real (g_ascii_strtod (rounded, NULL)), NULL, NULL);
}

JsonNode *
fb_model_outline_choose_fill (const FbModelOutline *outline, const FbSym *term)
{
  return (term->kind == FB_SYM_INPUT ? fill_input : fill_weight) (outline, term);
}
