/* The primitives that move, pick or order cells. */
#include "interop/onnx-writer/writer.h"

static const char *
shape_of (FbOnnxWriter *w, const FbValue *value)
{
  return fb_onnx_emit_list (w, value->type.shape, value->type.rank);
}

static const char *
slice (FbOnnxWriter *w, const char *x)
{
  const FbType *from = &w->prim->operands[0]->type, *to = &w->prim->outputs[0]->type;
  gint64 starts[FB_MAX_RANK] = { 0 }, ends[FB_MAX_RANK] = { 0 };
  gint64 axes[FB_MAX_RANK] = { 0 }, steps[FB_MAX_RANK] = { 0 }, n = 0;

  for (int axis = 0; axis < to->rank; axis++) {
    gint64 start = w->prim->params.view.start[axis], step = w->prim->params.view.step[axis];

    if (to->shape[axis] == from->shape[axis])
      continue;
    starts[n] = start;
    ends[n] = start + (to->shape[axis] - 1) * step + 1;
    axes[n] = axis;
    steps[n++] = step;
  }
  if (n == 0)
    return x;
  return EMIT (w, "Slice", x, fb_onnx_emit_list (w, starts, n), fb_onnx_emit_list (w, ends, n),
               fb_onnx_emit_list (w, axes, n), fb_onnx_emit_list (w, steps, n));
}

static const char *
view (FbOnnxWriter *w, const char *x)
{
  const FbValue *y = w->prim->outputs[0];
  gint64 perm[FB_MAX_RANK] = { 0 };

  switch (w->prim->params.view.kind) {
  case FB_VIEW_SLICE:
    return slice (w, x);
  case FB_VIEW_TRANSPOSE:
    for (int axis = 0; axis < y->type.rank; axis++)
      perm[axis] = w->prim->params.view.perm[axis];
    return fb_onnx_emit_transpose (w, x, perm, y->type.rank);
  case FB_VIEW_RESHAPE:
    return EMIT (w, "Reshape", x, shape_of (w, y));
  case FB_VIEW_EXPAND:
    return EMIT (w, "Expand", x, shape_of (w, y));
  }
  g_assert_not_reached ();
}

void
fb_onnx_write_view (FbOnnxWriter *w)
{
  fb_onnx_give_moved (w, view (w, fb_onnx_operand_to_move (w, 0)));
}

void
fb_onnx_write_index (FbOnnxWriter *w)
{
  const FbValue *y = w->prim->outputs[0];
  int axis = w->prim->params.axis;
  const char *positions = fb_onnx_emit_positions (w, y->type.shape[axis], axis, y->type.rank);

  if (fb_type_count (&y->type) > y->type.shape[axis])
    positions = EMIT (w, "Expand", positions, shape_of (w, y));
  fb_onnx_give (w, 0, positions, FB_I64);
}

void
fb_onnx_write_concat (FbOnnxWriter *w)
{
  g_autofree const char **parts = g_new0 (const char *, w->prim->n_operands + 1);

  for (int slot = 0; slot < w->prim->n_operands; slot++)
    parts[slot] = fb_onnx_operand_to_move (w, slot);
  fb_onnx_give_moved (
    w, fb_onnx_with (w, fb_onnx_emit (w, "Concat", parts), "axis", w->prim->params.axis));
}

/* Those that are checked fail in ONNX too when they are out of range. The others are clamped. */
static const char *
indices (FbOnnxWriter *w)
{
  gint64 extent = w->prim->operands[0]->type.shape[w->prim->params.axis];
  const char *given = fb_onnx_operand_as (w, 1, FB_I64);

  return w->prim->params.rule == FB_INDICES_CHECKED
           ? given
           : fb_onnx_emit_clamp (w, given, -extent, extent - 1);
}

void
fb_onnx_write_gather (FbOnnxWriter *w)
{
  const char *y = EMIT (w, w->prim->kind == FB_PRIM_GATHER ? "Gather" : "GatherElements",
                        fb_onnx_operand_to_move (w, 0), indices (w));

  fb_onnx_give_moved (w, fb_onnx_with (w, y, "axis", w->prim->params.axis));
}

void
fb_onnx_write_scatter (FbOnnxWriter *w)
{
  const FbPrim *prim = w->prim;
  const char *places = EMIT (w, "Expand", indices (w), shape_of (w, prim->operands[2]));
  const char *(*operand) (FbOnnxWriter *, int) =
    prim->params.adds ? fb_onnx_operand : fb_onnx_operand_to_move;
  const char *y = EMIT (w, "ScatterElements", operand (w, 0), places, operand (w, 2));

  fb_onnx_draft_set_int (w->draft, "axis", prim->params.axis);
  if (prim->params.adds) {
    fb_onnx_draft_set_text (w->draft, "reduction", "add");
    fb_onnx_give (w, 0, y, prim->compute);
  } else {
    fb_onnx_give_moved (w, y);
  }
}

/* The positions of the first @count of @keys in order. Equal keys keep theirs. */
static const char *
order (FbOnnxWriter *w, const char *keys, int axis, gint64 count, gboolean descending)
{
  EMIT (w, "TopK", keys, INTS (w, count));
  fb_onnx_draft_set_int (w->draft, "axis", axis);
  fb_onnx_draft_set_int (w->draft, "largest", descending != FALSE);
  return fb_onnx_draft_add_node_output (w->draft);
}

/* Gives the first @count values in order as the output in @slot, and their positions as the next,
 * which it also returns. */
static const char *
give_sorted (FbOnnxWriter *w, int slot, int axis, gint64 count, gboolean descending)
{
  const char *x = fb_onnx_operand (w, 0);
  const char *positions = order (w, fb_onnx_emit_sort_keys (w, x), axis, count, descending);

  fb_onnx_give (w, slot, fb_onnx_with (w, EMIT (w, "GatherElements", x, positions), "axis", axis),
                w->prim->compute);
  fb_onnx_give (w, slot + 1, positions, FB_I64);
  return positions;
}

void
fb_onnx_write_sort (FbOnnxWriter *w)
{
  int axis = w->prim->params.axis;

  give_sorted (w, 0, axis, fb_prim_output (w->prim)->type.shape[axis], w->prim->params.descending);
}

void
fb_onnx_write_scan (FbOnnxWriter *w)
{
  fb_onnx_give (w, 0, EMIT (w, "CumSum", fb_onnx_operand (w, 0), WHOLE (w, w->prim->params.axis)),
                w->prim->compute);
}

void
fb_onnx_write_routing (FbOnnxWriter *w)
{
  enum { OFFSETS, INDEX, KS, TOP };
  const gint64 *shape = w->prim->operands[0]->type.shape;
  gint64 top_k = w->prim->params.grouped.top_k, rows = shape[0] * top_k;
  const char *chosen = RESHAPE (w, give_sorted (w, TOP, 1, top_k, TRUE), rows);
  const char *choices = order (w, chosen, 0, rows, FALSE);
  const char *is_earlier = EMIT (w, "Less", chosen, fb_onnx_emit_positions (w, shape[1], 0, 2));

  fb_onnx_give (w, OFFSETS, fb_onnx_emit_count (w, is_earlier), FB_I64);
  fb_onnx_give (w, INDEX, EMIT (w, "Div", choices, WHOLE (w, top_k)), FB_I64);
  fb_onnx_give (w, KS, EMIT (w, "Mod", choices, WHOLE (w, top_k)), FB_I64);
}
