/* Attention as two products and a softmax. Its band, lengths and offsets become one mask. */
#include "interop/onnx-writer/writer.h"
#include "ir/attention.h"

#include <math.h>

static gboolean
has (const FbOnnxWriter *w, FbAttentionSlot slot)
{
  return w->prim->operands[slot] != NULL;
}

/* Packed queries have a batch of 1, so the pages of all sequences are packed to match. */
static gboolean
packs_pages (const FbOnnxWriter *w)
{
  return has (w, FB_ATTENTION_OFFSETS_Q) && has (w, FB_ATTENTION_PAGES_K);
}

static gint64
count_columns (const FbOnnxWriter *w)
{
  FbAttentionShape shape = fb_attention_shape (w->prim);

  return shape.keys * (packs_pages (w) ? shape.sequences : 1);
}

/* The keys or the values, out of their pages and with a head for each of the queries'. */
static const char *
collect (FbOnnxWriter *w, FbAttentionSlot slot, FbAttentionSlot table)
{
  FbAttentionShape shape = fb_attention_shape (w->prim);
  const gint64 *own = w->prim->operands[slot]->type.shape;
  const char *x = fb_onnx_operand (w, slot);

  if (has (w, table)) {
    gint64 batch = packs_pages (w) ? 1 : shape.sequences;
    /* Entries past a sequence's length may hold anything. */
    const char *pages =
      fb_onnx_emit_clamp (w, fb_onnx_operand_as (w, table, FB_I64), 0, own[0] - 1);

    x = fb_onnx_emit_gather (w, x, RESHAPE (w, pages, batch, -1), 0);
    if (slot == FB_ATTENTION_KT)
      x = RESHAPE (w, fb_onnx_emit_transpose (w, x, (gint64[]){ 0, 2, 3, 1, 4 }, 5), batch, own[1],
                   own[2], -1);
    else
      x = RESHAPE (w, fb_onnx_emit_transpose (w, x, (gint64[]){ 0, 2, 1, 3, 4 }, 5), batch, own[1],
                   -1, own[3]);
  }
  return fb_onnx_emit_repeat (w, x, 1, own[1], shape.heads);
}

/* An operand that broadcasts to the scores. */
static const char *
per_score (FbOnnxWriter *w, FbAttentionSlot slot, FbDtype dtype)
{
  const char *x = fb_onnx_operand_as (w, slot, dtype);

  if (packs_pages (w) && w->prim->operands[slot]->type.shape[3] > 1)
    x = EMIT (w, "Tile", x, INTS (w, 1, 1, 1, fb_attention_shape (w->prim).sequences));
  return x;
}

/* The entry of a list of lengths or offsets for each of @sequences. */
static const char *
look_up (FbOnnxWriter *w, FbAttentionSlot slot, const char *sequences)
{
  return fb_onnx_emit_gather (w, RESHAPE (w, fb_onnx_operand_as (w, slot, FB_I64), -1), sequences,
                              0);
}

/* The sequence that each query belongs to. */
static const char *
find_sequences (FbOnnxWriter *w)
{
  FbAttentionShape shape = fb_attention_shape (w->prim);

  if (!has (w, FB_ATTENTION_OFFSETS_Q))
    return fb_onnx_emit_positions (w, shape.sequences, 0, 4);

  const char *starts =
    look_up (w, FB_ATTENTION_OFFSETS_Q, fb_onnx_emit_positions (w, shape.sequences, 0, 1));
  return RESHAPE (w, fb_onnx_emit_segments (w, starts, shape.queries), 1, 1, shape.queries, 1);
}

/* @a may be NULL, for true. */
static const char *
both (FbOnnxWriter *w, const char *a, const char *b)
{
  return a ? EMIT (w, "And", a, b) : b;
}

/* The queries or the keys, as each query's sequence counts them. */
typedef struct {
  const char *position, *length;
} Side;

/* Narrows @is_seen to the positions that the sequence has. */
static Side
place (FbOnnxWriter *w, const char *position, gint64 room, FbAttentionSlot offsets,
       FbAttentionSlot lengths, const char *sequences, const char **is_seen)
{
  Side side = { position, WHOLE (w, room) };

  if (has (w, offsets)) {
    const char *start = look_up (w, offsets, sequences);
    const char *end = look_up (w, offsets, EMIT (w, "Add", sequences, WHOLE (w, 1)));

    side = (Side){ EMIT (w, "Sub", position, start), EMIT (w, "Sub", end, start) };
  }
  if (has (w, offsets) || packs_pages (w)) {
    *is_seen = both (w, *is_seen, EMIT (w, "GreaterOrEqual", side.position, WHOLE (w, 0)));
    *is_seen = both (w, *is_seen, EMIT (w, "Less", side.position, side.length));
  }
  if (has (w, lengths)) {
    side.length = look_up (w, lengths, sequences);
    *is_seen = both (w, *is_seen, EMIT (w, "Less", side.position, side.length));
  }
  return side;
}

/* Whether each query sees each key, or NULL if all do. */
static const char *
find_seen (FbOnnxWriter *w)
{
  FbAttentionShape shape = fb_attention_shape (w->prim);
  FbBand band = w->prim->params.attention.band;
  const char *sequences = find_sequences (w), *is_seen = NULL;
  const char *rows = fb_onnx_emit_positions (w, shape.queries, 2, 4);
  const char *columns = fb_onnx_emit_positions (w, count_columns (w), 3, 4);

  if (packs_pages (w))
    columns = EMIT (w, "Sub", columns, EMIT (w, "Mul", sequences, WHOLE (w, shape.keys)));

  Side query =
    place (w, rows, shape.queries, FB_ATTENTION_OFFSETS_Q, FB_ATTENTION_LEN_Q, sequences, &is_seen);
  Side key = place (w, columns, shape.keys, FB_ATTENTION_OFFSETS_KV, FB_ATTENTION_LEN_KV, sequences,
                    &is_seen);
  const char *diagonal = query.position;
  if (band.from_end)
    diagonal = EMIT (w, "Add", diagonal, EMIT (w, "Sub", key.length, query.length));

  const char *ahead = EMIT (w, "Sub", key.position, diagonal);
  if (band.first != -FB_UNLIMITED)
    is_seen = both (w, is_seen, EMIT (w, "GreaterOrEqual", ahead, WHOLE (w, band.first)));
  if (band.last != FB_UNLIMITED)
    is_seen = both (w, is_seen, EMIT (w, "LessOrEqual", ahead, WHOLE (w, band.last)));
  return is_seen;
}

static const char *
score (FbOnnxWriter *w)
{
  const FbAttention *how = &w->prim->params.attention;
  FbDtype compute = w->prim->compute;
  const char *x = EMIT (w, "MatMul", fb_onnx_operand (w, FB_ATTENTION_Q),
                        collect (w, FB_ATTENTION_KT, FB_ATTENTION_PAGES_K));

  x = EMIT (w, "Mul", x, NUMBER (w, how->scale));
  if (has (w, FB_ATTENTION_SCORE_SCALE))
    x = EMIT (w, "Mul", x, per_score (w, FB_ATTENTION_SCORE_SCALE, compute));
  if (how->softcap != 0)
    x = EMIT (w, "Mul", EMIT (w, "Tanh", EMIT (w, "Div", x, NUMBER (w, how->softcap))),
              NUMBER (w, how->softcap));
  if (has (w, FB_ATTENTION_BIAS))
    x = EMIT (w, "Add", x, per_score (w, FB_ATTENTION_BIAS, compute));
  if (has (w, FB_ATTENTION_MASK))
    x = EMIT (w, "Where", per_score (w, FB_ATTENTION_MASK, FB_BOOL), x,
              NUMBER (w, how->masked_score));
  return x;
}

/* The values past a sequence's length may hold NaN, which a weight of 0 would not cancel. */
static const char *
clear_unread (FbOnnxWriter *w, const char *values, const char *is_seen)
{
  const char *readers =
    EMIT (w, "ReduceMax", fb_onnx_emit_cast (w, is_seen, FB_BOOL, FB_F32), INTS (w, 2));
  const char *is_read =
    fb_onnx_emit_cast (w, RESHAPE (w, readers, -1, 1, count_columns (w), 1), FB_F32, FB_BOOL);

  return EMIT (w, "Where", is_read, values, NUMBER (w, 0));
}

static const char *
scaled (FbOnnxWriter *w, const char *x, FbAttentionSlot slot)
{
  return has (w, slot) ? EMIT (w, "Mul", x, fb_onnx_operand (w, slot)) : x;
}

void
fb_onnx_write_attention (FbOnnxWriter *w)
{
  FbDtype compute = w->prim->compute;
  const char *scores = score (w), *is_seen = find_seen (w), *outputs[FB_ATTENTION_N_OUTPUTS];
  const char *values = collect (w, FB_ATTENTION_V, FB_ATTENTION_PAGES_V);

  if (is_seen)
    scores = EMIT (w, "Where", is_seen, scores, NUMBER (w, -INFINITY));
  if (has (w, FB_ATTENTION_LEN_KV) || has (w, FB_ATTENTION_OFFSETS_KV))
    values = clear_unread (w, values, is_seen);
  fb_onnx_emit_softmax (w, scores, fb_onnx_operand (w, FB_ATTENTION_SINK), 3,
                        !fb_attention_is_plain (w->prim), outputs);

  const char *weights = outputs[0];
  if (has (w, FB_ATTENTION_WEIGHT_SCALE))
    weights = EMIT (w, "Mul", weights, per_score (w, FB_ATTENTION_WEIGHT_SCALE, compute));

  const char *o = scaled (w, EMIT (w, "MatMul", weights, values), FB_ATTENTION_VALUE_SCALE);
  outputs[FB_ATTENTION_Y] = scaled (w, o, FB_ATTENTION_RESULT_SCALE);

  const char *sum = outputs[FB_ATTENTION_SUM_EXP];
  const char *tops =
    EMIT (w, "Where", EMIT (w, "Equal", sum, NUMBER (w, 0)), sum, EMIT (w, "Reciprocal", sum));
  outputs[FB_ATTENTION_AMAX_S] = EMIT (w, "ReduceMax", tops);
  outputs[FB_ATTENTION_AMAX_O] = EMIT (w, "ReduceMax", EMIT (w, "Abs", o));
  for (int slot = 0; slot < FB_ATTENTION_N_OUTPUTS; slot++)
    fb_onnx_give (w, slot, outputs[slot], compute);
}
