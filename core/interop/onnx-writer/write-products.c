/* Matmul, and the grouped matmul of a mixture of experts. */
#include "interop/onnx-writer/writer.h"

FbDtype
fb_onnx_product_dtype (const FbPrim *prim)
{
  gboolean is_half = prim->operands[0]->type.dtype == FB_F16
                     && prim->operands[1]->type.dtype == FB_F16
                     && prim->outputs[0]->type.dtype == FB_F16;

  return is_half ? FB_F16 : prim->compute;
}

/* With each batch entry repeated for those that share it. */
static const char *
batched (FbOnnxWriter *w, int slot, FbDtype dtype)
{
  const FbType *own = &w->prim->operands[slot]->type, *full = &w->prim->outputs[0]->type;
  const char *x = fb_onnx_operand_as (w, slot, dtype);

  for (int axis = 0; axis < full->rank - 2; axis++)
    x = fb_onnx_emit_repeat (w, x, axis, own->shape[axis], full->shape[axis]);
  return x;
}

/* @x, of @type, with @padding from where the override in @slot ends @axis. */
static const char *
cut_off (FbOnnxWriter *w, const char *x, const FbType *type, int axis, int slot, double padding)
{
  if (!fb_prim_operand (w->prim, slot))
    return x;

  const char *positions = fb_onnx_emit_positions (w, type->shape[axis], axis, type->rank);
  return EMIT (w, "Where", EMIT (w, "Less", positions, batched (w, slot, FB_I64)), x,
               fb_onnx_emit_number (w, fb_onnx_product_dtype (w->prim), padding));
}

void
fb_onnx_write_matmul (FbOnnxWriter *w)
{
  enum { A, B, M, N, K };
  const FbPrim *prim = w->prim;
  const FbType *type = &prim->outputs[0]->type;
  FbDtype dtype = fb_onnx_product_dtype (prim);
  int rows = type->rank - 2, columns = type->rank - 1;
  const char *a = cut_off (w, batched (w, A, dtype), &prim->operands[A]->type, columns, K, 0);
  const char *b = cut_off (w, batched (w, B, dtype), &prim->operands[B]->type, rows, K, 0);
  const char *c = EMIT (w, "MatMul", a, b);

  c = cut_off (w, c, type, rows, M, prim->params.padding_value);
  c = cut_off (w, c, type, columns, N, prim->params.padding_value);
  fb_onnx_give (w, 0, c, dtype);
}

enum { TOKEN, WEIGHT, OFFSETS, INDEX, KS };

static const char *
pick (FbOnnxWriter *w, const char *x, const char *indices)
{
  return fb_onnx_emit_gather (w, x, indices, 0);
}

/* The first tile of each group, when each is padded to whole tiles of @height rows. */
static const char *
first_tiles (FbOnnxWriter *w, const char *offsets, gint64 groups, gint64 rows, gint64 height)
{
  const char *bounds = fb_onnx_with (w, EMIT (w, "Concat", offsets, INTS (w, rows)), "axis", 0);
  const char *ends = EMIT (w, "Slice", bounds, INTS (w, 1), INTS (w, groups + 1));
  const char *padded = EMIT (w, "Add", EMIT (w, "Sub", ends, offsets), WHOLE (w, height - 1));
  const char *tiles = EMIT (w, "Div", padded, WHOLE (w, height));

  return EMIT (w, "Sub", EMIT (w, "CumSum", tiles, WHOLE (w, 0)), tiles);
}

/* The groups' sizes are data, and shapes must be fixed. So each group is padded to tiles of the
 * average group's height, and one batched product takes all tiles: at most about twice the work. */
void
fb_onnx_write_grouped_matmul (FbOnnxWriter *w)
{
  const FbPrim *prim = w->prim;
  FbGroupedMode mode = prim->params.grouped.mode;
  FbDtype dtype = fb_onnx_product_dtype (prim);
  gint64 rows = prim->outputs[0]->type.shape[0], groups = prim->operands[OFFSETS]->type.shape[0];
  gint64 experts = prim->operands[WEIGHT]->type.shape[0], height = (rows + groups - 1) / groups;
  gint64 tiles = MIN (rows, (rows + groups * (height - 1)) / height);
  const char *offsets = fb_onnx_operand_as (w, OFFSETS, FB_I64);
  const char *firsts = first_tiles (w, offsets, groups, rows, height);
  /* How far padding has moved the rows of each group. */
  const char *moves = EMIT (w, "Sub", EMIT (w, "Mul", firsts, WHOLE (w, height)), offsets);

  const char *group = fb_onnx_emit_segments (w, firsts, tiles);
  const char *padded = RESHAPE (w, fb_onnx_emit_positions (w, tiles * height, 0, 1), tiles, height);
  const char *sources = fb_onnx_emit_clamp (
    w, EMIT (w, "Sub", padded, RESHAPE (w, pick (w, moves, group), tiles, 1)), 0, rows - 1);
  if (mode == FB_GROUPED_GATHER)
    sources = pick (w, fb_onnx_operand_as (w, INDEX, FB_I64), sources);

  const char *expert = groups > experts ? EMIT (w, "Mod", group, WHOLE (w, experts)) : group;
  const char *products = EMIT (w, "MatMul", pick (w, fb_onnx_operand_as (w, TOKEN, dtype), sources),
                               pick (w, fb_onnx_operand_as (w, WEIGHT, dtype), expert));

  const char *places = EMIT (w, "Add", fb_onnx_emit_positions (w, rows, 0, 1),
                             pick (w, moves, fb_onnx_emit_segments (w, offsets, rows)));
  if (mode == FB_GROUPED_SCATTER) {
    const char *targets =
      EMIT (w, "Mul", fb_onnx_operand_as (w, INDEX, FB_I64), WHOLE (w, prim->params.grouped.top_k));

    if (fb_prim_operand (prim, KS))
      targets = EMIT (w, "Add", targets, fb_onnx_operand_as (w, KS, FB_I64));
    places = EMIT (w, "ScatterElements", places, targets, places);
  }
  products = RESHAPE (w, products, tiles * height, prim->outputs[0]->type.shape[1]);
  fb_onnx_give (w, 0, pick (w, products, places), dtype);
}
