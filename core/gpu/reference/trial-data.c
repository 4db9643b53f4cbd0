#include "gpu/reference/trial-data.h"

#include "ir/backward.h"
#include "plan/group.h"

/* So many pages past the last that no memory lies there. */
#define NO_PAGE (1 << 24)

static void
uniform (FbFill *fill, double low, double high)
{
  fill->kind = FB_FILL_UNIFORM;
  fill->a = low;
  fill->b = high;
}

static FbTensor *
listed (FbFill *fill, const FbValue *input)
{
  FbType type = fb_type (FB_I64, input->type.rank, input->type.shape);

  fill->kind = FB_FILL_VALUES;
  return fill->values = fb_tensor_new (&type, NULL);
}

/* Where each of @n groups of @rows starts, and then @rows. The second of every seven groups is
 * empty, and the others differ by up to three times. */
static gint64 *
divide_rows (gint64 n, gint64 rows)
{
  gint64 *offsets = g_new (gint64, n + 1), total = 0;

  for (gint64 g = 0; g < n; g++) {
    offsets[g] = total;
    total += g % 7 == 1 && n > 2 ? 0 : 50 + g * 37 % 101;
  }
  for (gint64 g = 0; g < n; g++)
    offsets[g] = (gint64)((double)offsets[g] / (double)total * (double)rows);
  offsets[n] = rows;
  return offsets;
}

static void
fill_offsets (FbFill *fill, const FbValue *input, gint64 n, gint64 rows)
{
  g_autofree gint64 *offsets = divide_rows (n, rows);

  memcpy (listed (fill, input)->data, offsets, input->type.shape[0] * sizeof *offsets);
}

/* The tokens, or the ks, of one shuffle of the rows. */
static void
fill_scatter (FbFill *fill, const FbValue *input, gint64 top_k, gboolean ks)
{
  gint64 *rows = (gint64 *)listed (fill, input)->data, n = input->type.shape[0];
  g_autoptr (GRand) random = g_rand_new_with_seed (1);

  for (gint64 i = 0; i < n; i++) {
    gint64 other = (gint64)g_rand_double_range (random, 0, (double)i + 1);

    rows[i] = i;
    rows[i] = rows[other];
    rows[other] = i;
  }
  for (gint64 i = 0; i < n; i++)
    rows[i] = ks ? rows[i] % top_k : rows[i] / top_k;
}

/* The queries, or the keys, that the lengths or offsets in @slot may reach. A list may serve both.
 */
static gint64
count_room (const FbPrim *attention, FbAttentionSlot slot)
{
  FbAttentionShape shape = fb_attention_shape (attention);
  FbValue *const *in = attention->operands, *list = in[slot];
  gboolean of_queries = list == in[FB_ATTENTION_LEN_Q] || list == in[FB_ATTENTION_OFFSETS_Q];
  gboolean of_keys = list == in[FB_ATTENTION_LEN_KV] || list == in[FB_ATTENTION_OFFSETS_KV];

  return MIN (of_queries ? shape.queries : G_MAXINT64, of_keys ? shape.keys : G_MAXINT64);
}

/* Sequences are nearly full, so that the trial's time is near the worst case. In a large batch one
 * is short. */
static gint64 *
list_lengths (const FbPrim *attention, FbAttentionSlot slot)
{
  FbAttentionSlot ragged =
    slot == FB_ATTENTION_LEN_Q ? FB_ATTENTION_OFFSETS_Q : FB_ATTENTION_OFFSETS_KV;
  gint64 n = fb_attention_shape (attention).sequences, *lengths = g_new0 (gint64, n);
  g_autofree gint64 *offsets =
    attention->operands[ragged] ? divide_rows (n, count_room (attention, ragged)) : NULL;

  for (gint64 b = 0; b < n; b++) {
    gint64 room = offsets ? offsets[b + 1] - offsets[b] : count_room (attention, slot);

    lengths[b] =
      MAX (b == 1 && n >= 8 ? room / 3 : room - (5 + b * 37) % MAX (room / 16, 3), MIN (room, 1));
  }
  return lengths;
}

static void
fill_lengths (FbFill *fill, const FbValue *input, const FbPrim *user, FbAttentionSlot slot)
{
  g_autofree gint64 *lengths = list_lengths (user, slot);

  memcpy (listed (fill, input)->data, lengths, input->type.shape[0] * sizeof *lengths);
}

/* Pages far apart, and each used once if there are enough. A graph may have anything in the entries
 * past a sequence's length, so a candidate that reads those must fail here. */
static void
fill_pages (FbFill *fill, const FbValue *input, const FbPrim *user)
{
  const FbType *k = &user->operands[FB_ATTENTION_KT]->type,
               *v = &user->operands[FB_ATTENTION_V]->type;
  gint64 n_pages = MIN (k->shape[0], v->shape[0]), step = n_pages * 5 / 8 + 1,
         width = input->type.shape[2];
  gint64 *pages = (gint64 *)listed (fill, input)->data;
  g_autofree gint64 *lengths = list_lengths (user, FB_ATTENTION_LEN_KV);

  while (fb_fraction (step, n_pages).den != n_pages)
    step++;
  for (gint64 i = 0, page = 0; i < fb_type_count (&input->type); i++) {
    page = (page + step) % n_pages;
    pages[i] = i % width * v->shape[2] < lengths[i / width] ? page : n_pages + NO_PAGE;
  }
}

static void
fill_attention (FbFill *fill, const FbValue *input, const FbPrim *user, FbAttentionSlot slot)
{
  FbAttentionShape shape = fb_attention_shape (user);
  /* As FP8 is used: with the weights scaled up into its range, and the values back down. */
  double boost = fb_dtype_is_fp8 (user->params.attention.weights)
                     && user->operands[FB_ATTENTION_WEIGHT_SCALE]
                     && user->operands[FB_ATTENTION_VALUE_SCALE]
                   ? 256
                   : 1;
  double spread = fabs (user->params.attention.scale) * sqrt ((double)shape.depth);

  switch (slot) {
  case FB_ATTENTION_Q:
  case FB_ATTENTION_KT:
    /* Scores with a deviation of 1.5 give weights that are neither even nor all on one key. */
    fill->b = CLAMP (sqrt (1.5 / spread), 0.02, 8);
    break;
  case FB_ATTENTION_V:
  case FB_ATTENTION_BIAS:
  case FB_ATTENTION_SINK:
    fill->b = 1;
    break;
  case FB_ATTENTION_WEIGHT_SCALE:
    uniform (fill, 0.5 * boost, 1.5 * boost);
    break;
  case FB_ATTENTION_VALUE_SCALE:
    uniform (fill, 0.5 / boost, 1.5 / boost);
    break;
  case FB_ATTENTION_SCORE_SCALE:
  case FB_ATTENTION_RESULT_SCALE:
    uniform (fill, 0.5, 1.5);
    break;
  case FB_ATTENTION_MASK:
    uniform (fill, 0, 2);
    break;
  case FB_ATTENTION_LEN_Q:
  case FB_ATTENTION_LEN_KV:
    fill_lengths (fill, input, user, slot);
    break;
  case FB_ATTENTION_PAGES_K:
  case FB_ATTENTION_PAGES_V:
    fill_pages (fill, input, user);
    break;
  case FB_ATTENTION_OFFSETS_Q:
  case FB_ATTENTION_OFFSETS_KV:
    fill_offsets (fill, input, shape.sequences, count_room (user, slot));
    break;
  case FB_ATTENTION_N_OPERANDS:
    g_assert_not_reached ();
  }
  if (fill->kind == FB_FILL_NORMAL && !fb_dtype_is_float (input->type.dtype))
    uniform (fill, 0, 3);
}

/* The stats are those that scores with the deviation above would have, or a little more. */
static void
fill_saved (FbFill *fill, const FbPrim *user, int slot)
{
  double stats = log ((double)fb_attention_shape (user).keys) + 1.125;

  if (slot == FB_ATTENTION_SAVED_STATS)
    uniform (fill, stats, stats + 1);
  else
    fill->b = slot == FB_ATTENTION_SAVED_Y ? 0.5 : 1;
}

static double
count_taps (const FbPrim *pool)
{
  double taps = 1;

  for (int i = 0; i < pool->operands[0]->type.rank - 2; i++)
    taps *= (double)pool->params.pool.window.size[i];
  return taps;
}

static gboolean
fill_address (FbFill *fill, const FbValue *input, const FbPrim *user, int slot)
{
  const FbType *x = &user->operands[0]->type, *y = &fb_prim_output (user)->type;

  if (fb_prim_is_attention (user) && slot < FB_ATTENTION_N_OPERANDS) {
    fill_attention (fill, input, user, slot);
  } else if (fb_prim_is_attention (user)) {
    fill_saved (fill, user, slot);
  } else if (user->kind == FB_PRIM_NORM_BACKWARD && slot == FB_NORM_SAVED_INV_STD) {
    uniform (fill, 0.5, 1.5);
  } else if (user->kind == FB_PRIM_POOL_BACKWARD && slot == 1) {
    uniform (fill, 0, count_taps (user));
  } else if (user->kind == FB_PRIM_MATMUL && slot >= 2) {
    double extent = (double)(slot == 4 ? x->shape[x->rank - 1] : y->shape[y->rank - 4 + slot]);

    uniform (fill, ceil (extent / 3), extent + 1);
  } else if (fb_prim_takes_indices (user) && slot == 1) {
    uniform (fill, 0, MIN ((double)x->shape[user->params.axis], fb_dtype_max (input->type.dtype)));
  } else if (!fb_prim_is_address (user, slot)) {
    return FALSE;
  } else if (slot == 2) {
    fill_offsets (fill, input, input->type.shape[0], fb_prim_grouped_rows (user));
  } else if (user->params.grouped.mode == FB_GROUPED_GATHER) {
    uniform (fill, 0, (double)x->shape[0]);
  } else {
    fill_scatter (fill, input, user->params.grouped.top_k, slot == 4);
  }
  return TRUE;
}

/* Lengths that positions are compared with must fall among those positions. */
static double
longest_index (const FbProgram *program)
{
  gint64 extent = 0;

  FB_EACH (FbPrim, prim, program->prims)
    if (prim->kind == FB_PRIM_INDEX)
      extent = MAX (extent, prim->outputs[0]->type.shape[prim->params.axis]);
  return (double)extent;
}

static gboolean
multiplies_a_row (const FbProgram *program)
{
  FB_EACH (FbPrim, prim, program->prims)
    if (prim->kind == FB_PRIM_REDUCE && prim->params.row.mode == FB_REDUCE_PROD)
      return TRUE;
  return FALSE;
}

/* Back ends differ where a value overflows FP8. In a result that can be told apart from a fault,
 * but not once more has been computed from it. */
static gboolean
divides_before_fp8 (const FbProgram *program, const FbValue *input)
{
  gboolean divides = FALSE, has_fp8 = FALSE;

  FB_EACH (FbPrim, user, input->users)
    divides |= user->kind == FB_PRIM_POINTWISE
               && ((user->params.pointwise.fn == FB_FN_DIV && user->operands[1] == input)
                   || user->params.pointwise.fn == FB_FN_RECIPROCAL);
  FB_EACH (FbValue, value, program->values)
    has_fp8 |= value->rounded && value->users->len && fb_dtype_is_fp8 (value->type.dtype);
  return divides && has_fp8;
}

void
fb_trial_fill (const FbProgram *program, const FbValue *input, FbFill *fill)
{
  FbDtype dtype = input->type.dtype;
  double deviation = 1, positions = longest_index (program);

  *fill = (FbFill){ .kind = FB_FILL_NORMAL };
  fb_fill_seed (fill, 0, &(gint64){ input->id }, "");
  FB_EACH (FbPrim, user, input->users)
    for (int slot = 0; slot < user->n_operands; slot++) {
      if (user->operands[slot] != input)
        continue;
      if (fill_address (fill, input, user, slot))
        return;
      /* A product's cells then have a deviation of 1, where an epilogue neither saturates nor is
       * flat. */
      if (fb_prim_multiplies (user))
        deviation = pow ((double)fb_product_depth (user), -0.25);
    }

  if (dtype == FB_BOOL)
    uniform (fill, 0, 2);
  else if (!fb_dtype_is_float (dtype) && positions > 0)
    uniform (fill, ceil (MIN (positions, fb_dtype_max (dtype)) / 2),
             MIN (positions, fb_dtype_max (dtype)) + 1);
  else if (!fb_dtype_is_float (dtype))
    uniform (fill, fb_dtype_number_kind (dtype) == FB_KIND_UNSIGNED ? 0 : -9, 10);
  else if (multiplies_a_row (program))
    uniform (fill, 0.97, 1.03);
  else if (fb_type_count (&input->type) == 1 || divides_before_fp8 (program, input))
    uniform (fill, 0.5, 1.5);
  else
    fill->b = deviation;
}
