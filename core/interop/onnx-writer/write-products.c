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

/* The groups' sizes are data, and shapes must be fixed. So each group is padded to tiles of the
 * average group's height, and one batched product takes all tiles: at most about twice the work. */
typedef struct {
  gint64 count, height;
  const char *offsets, *ends; /* of each group */
  const char *moves;          /* how far padding has moved each group's rows */
  const char *group;          /* of each tile */
  const char *rows;           /* of each tile; those of padding lie past their group's end */
} Tiles;

static Tiles
cut_tiles (FbOnnxWriter *w, gint64 rows)
{
  gint64 groups = w->prim->operands[OFFSETS]->type.shape[0], height = (rows + groups - 1) / groups;
  Tiles t = { MIN (rows, (rows + groups * (height - 1)) / height), height,
              fb_onnx_operand_as (w, OFFSETS, FB_I64) };
  const char *bounds = fb_onnx_with (w, EMIT (w, "Concat", t.offsets, INTS (w, rows)), "axis", 0);

  t.ends = EMIT (w, "Slice", bounds, INTS (w, 1), INTS (w, groups + 1));

  const char *padded = EMIT (w, "Add", EMIT (w, "Sub", t.ends, t.offsets), WHOLE (w, height - 1));
  const char *counts = EMIT (w, "Div", padded, WHOLE (w, height));
  const char *firsts = EMIT (w, "Sub", EMIT (w, "CumSum", counts, WHOLE (w, 0)), counts);

  t.moves = EMIT (w, "Sub", EMIT (w, "Mul", firsts, WHOLE (w, height)), t.offsets);
  t.group = fb_onnx_emit_segments (w, firsts, t.count);
  t.rows = RESHAPE (w, fb_onnx_emit_positions (w, t.count * height, 0, 1), t.count, height);
  t.rows = EMIT (w, "Sub", t.rows, RESHAPE (w, pick (w, t.moves, t.group), t.count, 1));
  return t;
}

void
fb_onnx_write_grouped_matmul (FbOnnxWriter *w)
{
  const FbPrim *prim = w->prim;
  FbGroupedMode mode = prim->params.grouped.mode;
  FbDtype dtype = fb_onnx_product_dtype (prim);
  gint64 rows = prim->outputs[0]->type.shape[0], groups = prim->operands[OFFSETS]->type.shape[0];
  gint64 experts = prim->operands[WEIGHT]->type.shape[0];
  Tiles t = cut_tiles (w, rows);
  const char *sources = fb_onnx_emit_clamp (w, t.rows, 0, rows - 1);

  if (mode == FB_GROUPED_GATHER)
    sources = pick (w, fb_onnx_operand_as (w, INDEX, FB_I64), sources);

  const char *expert = groups > experts ? EMIT (w, "Mod", t.group, WHOLE (w, experts)) : t.group;
  const char *products = EMIT (w, "MatMul", pick (w, fb_onnx_operand_as (w, TOKEN, dtype), sources),
                               pick (w, fb_onnx_operand_as (w, WEIGHT, dtype), expert));

  const char *places = EMIT (w, "Add", fb_onnx_emit_positions (w, rows, 0, 1),
                             pick (w, t.moves, fb_onnx_emit_segments (w, t.offsets, rows)));
  if (mode == FB_GROUPED_SCATTER) {
    const char *targets =
      EMIT (w, "Mul", fb_onnx_operand_as (w, INDEX, FB_I64), WHOLE (w, prim->params.grouped.top_k));

    if (fb_prim_operand (prim, KS))
      targets = EMIT (w, "Add", targets, fb_onnx_operand_as (w, KS, FB_I64));
    places = EMIT (w, "ScatterElements", places, targets, places);
  }
  products = RESHAPE (w, products, t.count * t.height, prim->outputs[0]->type.shape[1]);
  fb_onnx_give (w, 0, pick (w, products, places), dtype);
}

void
fb_onnx_write_grouped_weights (FbOnnxWriter *w)
{
  const FbType *type = &w->prim->outputs[0]->type;
  gint64 rows = fb_prim_grouped_rows (w->prim);
  Tiles t = cut_tiles (w, rows);
  const char *sources = fb_onnx_emit_clamp (w, t.rows, 0, rows - 1), *zero = NUMBER (w, 0);
  const char *is_used =
    EMIT (w, "Less", t.rows, RESHAPE (w, pick (w, t.ends, t.group), t.count, 1));
  const char *tiles[2] = { fb_onnx_emit_transpose (w, fb_onnx_operand (w, 0), (gint64[]){ 1, 0 },
                                                   2) };

  tiles[1] = fb_onnx_operand (w, 1);
  is_used = RESHAPE (w, is_used, t.count, t.height, 1);
  for (int i = 0; i < 2; i++)
    tiles[i] = EMIT (w, "Where", is_used, pick (w, tiles[i], sources), zero);

  const char *parts =
    EMIT (w, "MatMul", fb_onnx_emit_transpose (w, tiles[0], (gint64[]){ 0, 2, 1 }, 3), tiles[1]);
  const char *zeros = EMIT (w, "Expand", zero, fb_onnx_emit_list (w, type->shape, 3));
  const char *places = EMIT (w, "Expand", RESHAPE (w, t.group, t.count, 1, 1),
                             INTS (w, t.count, type->shape[1], type->shape[2]));
  const char *sums = EMIT (w, "ScatterElements", zeros, places, parts);

  fb_onnx_draft_set_text (w->draft, "reduction", "add");
  fb_onnx_give (w, 0, sums, w->prim->compute);
}
