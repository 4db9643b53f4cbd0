/* Rules for narrow values with a scale for each block. */
#include "interop/frontend/import/translate.h"

static JsonNode *
name_dtype (FbDtype dtype)
{
  return fb_json_string (fb_dtype_name (dtype));
}

void
fb_rule_quantize (FbTranslation *t)
{
  int rank = fb_rule_input_type (t, "X").rank;
  gint64 axis = fb_json_as_int (fb_rule_key (t, "axis"), -1);
  gint64 block[FB_MAX_RANK] = {
    fb_json_as_int (fb_rule_key (t, "block_size"), 0), 1, 1, 1, 1, 1, 1, 1
  };
  FbPart *y = fb_part_unary (t, "quantize", fb_rule_input (t, "X"));

  if (axis < -rank || axis >= rank)
    fb_rule_lack (t, "blocks along an axis that the tensor lacks");
  else
    fb_part_set (y, "block", fb_json_ints (block, (int)(axis < 0 ? -axis : rank - axis)));
  fb_part_set (y, "dtype", name_dtype (fb_rule_output_type (t, "Y").dtype));
  fb_part_set (y, "scale_dtype", name_dtype (fb_rule_output_type (t, "scale").dtype));
  fb_rule_give (t, "Y", y);
  fb_rule_give (t, "scale", fb_part_output (t, y, "scale"));
}

/* A block of one extent does not name its axis, which is the one with fewer scales than cells. */
static int
find_blocked_axis (const FbType *x, const FbType *scale)
{
  for (int axis = x->rank - 1; axis >= 0; axis--)
    if (scale->shape[axis] < x->shape[axis])
      return axis;
  return x->rank - 1;
}

void
fb_rule_dequantize (FbTranslation *t)
{
  FbType x = fb_rule_input_type (t, "X"), given = fb_rule_input_type (t, "scale");
  gint64 block[FB_MAX_RANK] = { 1, 1, 1, 1, 1, 1, 1, 1 };
  int count = fb_json_get_ints (t->node->json, "block_size", block, FB_MAX_RANK);
  FbPart *scale = fb_rule_input (t, "scale");

  /* Older frontends write a number. */
  if (count < 1) {
    block[0] = fb_json_as_int (fb_rule_key (t, "block_size"), 0);
    count = 1;
  }
  if (count == 1 && x.rank > 0 && given.rank == x.rank)
    count = x.rank - find_blocked_axis (&x, &given);
  /* Tiled scales are padded to whole tiles. */
  for (int back = 1; given.rank == x.rank && back <= x.rank; back++) {
    int axis = x.rank - back;
    gint64 needed = (x.shape[axis] - 1) / (back <= count ? MAX (block[count - back], 1) : 1) + 1;

    if (given.shape[axis] > needed)
      scale = fb_part_slice (t, scale, axis, 0, needed);
  }
  /* It only tells cuDNN that scales may be negative. */
  fb_rule_ignore (t, "block_size", "is_negative_scale", NULL);

  FbPart *y = fb_part_new (t, "dequantize", "x", fb_rule_input (t, "X"), "scale", scale, NULL);
  fb_rule_give (t, "Y", fb_part_set (y, "block", fb_json_ints (block, count)));
}
