#include "ops/call.h"

enum { A, B };
enum { DESCALE_A = 2, DESCALE_B, SCALE_C };

#define OVERRIDE_PORTS                                                                             \
  { "m_override", "i32, one per batch entry: rows from here on hold padding_value.",               \
    .optional = TRUE },                                                                            \
    { "n_override", "Likewise for columns.", .optional = TRUE },                                   \
  {                                                                                                \
    "k_override", "Likewise: only this many terms are summed.", .optional = TRUE                   \
  }
#define PADDING_ATTR                                                                               \
  {                                                                                                \
    "padding_value", FB_ATTR_REAL, "What the cells past m_override or n_override hold.", "0"       \
  }

static int
first_override (const FbCall *call)
{
  return fb_port_count (call->node->op->inputs) - 3;
}

static gint64
batch_extent (const FbType *type, int rank, int axis)
{
  int own = axis - (rank - type->rank);

  return own < 0 ? 1 : type->shape[own];
}

static gboolean
check_inner (FbCall *call)
{
  const FbType *a = fb_in (call, A), *b = fb_in (call, B);
  const gint64 *mk = a->shape + a->rank - 2, *kn = b->shape + b->rank - 2;
  int turned = mk[1] == kn[1] ? B : mk[0] == kn[0] ? A : -1;

  if (mk[1] == kn[0])
    return TRUE;
  fb_refuse_input (
    call, turned == A ? A : B,
    turned < 0 ? fb_say (call, "Give b %" PRId64 " rows, or a %" PRId64 " columns.", mk[1], kn[0])
               : fb_say (call, "Transpose %s?", fb_say_port (call, turned)),
    "%s and %s, but a's last axis must equal b's second to last.", fb_say_input (call, A),
    fb_say_input (call, B));
  return turned >= 0 && fb_offer_insert (call, turned, "transpose", NULL, NULL);
}

/* As cuDNN takes an override: [B, 1, 1, 1] is one limit for all the heads of a batch entry. */
static gboolean
follows_batch_axes (const FbType *limit, const FbType *y)
{
  for (int axis = 0; axis < limit->rank; axis++)
    if (limit->shape[axis] != 1 && (axis >= y->rank - 2 || limit->shape[axis] != y->shape[axis]))
      return FALSE;
  return limit->rank == y->rank;
}

/* The shape of a · b. */
static gboolean
product_shape (FbCall *call, FbType *y)
{
  const FbType *a = fb_in (call, A), *b = fb_in (call, B);
  gint64 batch = 1;

  if (b->rank == 1)
    return fb_refuse_input (call, B, "Make it a column?", "%s, but must be […, K, N].",
                            fb_say_input (call, B))
           || fb_offer_insert (call, B, "reshape", "shape",
                               fb_json_ints ((gint64[]){ b->shape[0], 1 }, 2));
  if (!fb_need_rank (call, A, 2, FB_MAX_RANK, "[…, M, K]") || !check_inner (call))
    return FALSE;
  y->rank = MAX (a->rank, b->rank);
  y->shape[y->rank - 2] = a->shape[a->rank - 2];
  y->shape[y->rank - 1] = b->shape[b->rank - 1];
  for (int i = 0; i < y->rank - 2; i++) {
    gint64 of_a = batch_extent (a, y->rank, i), of_b = batch_extent (b, y->rank, i);
    gboolean heads = y->rank == 4 && i == 1;
    if (of_a != 1 && of_b != 1 && (heads ? of_a % of_b != 0 : of_a != of_b))
      return fb_refuse_input (
        call, B, heads ? "b's heads must divide a's." : "Batch extents must be equal or 1.",
        "%s and %s, whose batch axes do not match: %" PRId64 " meets %" PRId64 ".",
        fb_say_input (call, A), fb_say_input (call, B), of_a, of_b);
    y->shape[i] = MAX (of_a, of_b);
  }
  if (!fb_need_size (call, "the product", y))
    return FALSE;

  for (int i = 0; i < y->rank - 2; i++)
    batch *= y->shape[i];
  for (int slot = first_override (call); slot < first_override (call) + 3; slot++) {
    const FbType *limit = fb_in (call, slot);
    if (!fb_need_indices (call, slot))
      return FALSE;
    if (limit && fb_type_count (limit) != batch && fb_type_count (limit) != 1
        && !follows_batch_axes (limit, y))
      return fb_refuse_input (call, slot, fb_say (call, "Give it the shape [%" PRId64 "].", batch),
                              "%s, but the product %s has %" PRId64 " batch entries.",
                              fb_say_input (call, slot), fb_say_shape (call, y), batch);
  }
  return TRUE;
}

static FbValue *
product (FbCall *call, FbBuilder *b, FbValue *const *in)
{
  FbValue *limits[3];

  for (int i = 0; i < 3; i++) {
    FbValue *limit = in[first_override (call) + i];
    limits[i] = limit ? fb_convert (b, limit, FB_I32, FALSE) : NULL;
  }
  return fb_matmul (b, in[A], in[B], limits, fb_arg (call, "padding_value")->real);
}

static gboolean
matmul_infer (FbCall *call)
{
  FbType y = { fb_dtype_product (fb_call_promote (call, A, B)) };

  return product_shape (call, &y) && fb_give (call, 0, &y);
}

static void
matmul_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  *out = product (call, b, in);
}

const FbOp fb_op_matmul = {
  .name = "matmul",
  .category = "Matmul",
  .summary = "Multiplies matrices, or batches of them.",
  .formula = "y[…, m, n] = Σₖ a[…, m, k] · b[…, k, n]",
  .help = "Batch axes broadcast. At rank 4, b may have fewer heads than a if their number divides "
          "a's: each head of b then serves a run of consecutive heads of a.",
  .keywords = "@ mm bmm gemm linear dense dot product projection einsum",
  .inputs = FB_PORTS ({ "a", "[…, M, K]" }, { "b", "[…, K, N]" }, OVERRIDE_PORTS),
  .outputs = FB_PORTS ({ "y", "[…, M, N]; i32 for i8 and u8." }),
  .attrs = FB_ATTRS (PADDING_ATTR, FB_DTYPE_ATTR),
  .infer = matmul_infer,
  .expand = matmul_expand,
};

static gboolean
sum_heads (FbCall *call, FbType *c)
{
  const FbType *a = fb_in (call, A), *b = fb_in (call, B);
  gint64 heads = fb_arg (call, "heads")->whole;

  if (!fb_need_at_least (call, "heads", 1))
    return FALSE;
  if (a->rank != 4 || b->rank != 4 || a->shape[1] != b->shape[1])
    return fb_refuse_attr (call, "heads", "Give both the same H, or remove heads.",
                           "%s and %s, but with heads they must be [B, H, M, K] and [B, H, K, N].",
                           fb_say_input (call, A), fb_say_input (call, B))
           || fb_offer_attr (call, "heads", NULL);
  if (c->shape[1] % heads != 0)
    return fb_refuse_attr (call, "heads", "It is the number of key heads, a divisor of H.",
                           "heads is %" PRId64 ", which does not divide the operands' %" PRId64
                           " heads.",
                           heads, c->shape[1]);
  c->shape[1] = heads;
  return TRUE;
}

static gboolean
fp8_infer (FbCall *call)
{
  FbType c = { FB_F8E4M3 }, amax = { FB_F32, .shape = { 1, 1, 1, 1, 1, 1, 1, 1 } };

  for (int slot = A; slot <= B; slot++)
    if (!fb_dtype_is_fp8 (fb_in (call, slot)->dtype))
      return fb_refuse_input (call, slot, "Give it the dtype f8e4m3, or cast it.",
                              "%s is %s, but must be f8e4m3 or f8e5m2.", fb_say_port (call, slot),
                              fb_dtype_name (fb_in (call, slot)->dtype))
             || fb_offer_insert (call, slot, "cast", "dtype", fb_json_string ("f8e4m3"));
  if (!product_shape (call, &c) || (fb_arg (call, "heads")->written && !sum_heads (call, &c)))
    return FALSE;

  for (int slot = DESCALE_A; slot <= SCALE_C; slot++) {
    const FbType *scale = fb_in (call, slot);
    if (scale && scale->dtype != FB_F32 && !call->node->inputs[slot].scalar)
      return fb_refuse_input (call, slot, "Give it the dtype f32, or cast it.",
                              "%s is %s, but a scale must be f32.", fb_say_port (call, slot),
                              fb_dtype_name (scale->dtype))
             || fb_offer_insert (call, slot, "cast", "dtype", fb_json_string ("f32"));
    if (!fb_need_fit (call, slot, &c, "the result"))
      return FALSE;
  }
  amax.rank = c.rank;
  return fb_give (call, 0, &c) && fb_give (call, 1, &amax);
}

/* The sum over a run of heads is one product whose inner axis spans the run. That costs no copy in
 * attention's gradients, where a is a transposed matrix of scores. */
static FbValue *
product_over_heads (FbCall *call, FbBuilder *b, FbValue *const *in)
{
  const gint64 *c = call->out[0].type.shape, *of_a = in[A]->type.shape;
  FbValue *const *limits = in + first_override (call);
  gint64 run = of_a[1] / c[1];
  const int swap[] = { 0, 1, 3, 2 };

  if (limits[0] || limits[1] || limits[2]) {
    FbValue *p =
      fb_reshape (b, product (call, b, in), 5, (gint64[]){ c[0], c[1], run, c[2], c[3] });
    return fb_reshape (b, fb_reduce (b, FB_REDUCE_SUM, p, 1U << 2), 4, c);
  }

  FbValue *left = fb_reshape (b, fb_transpose (b, in[A], swap), 4,
                              (gint64[]){ of_a[0], c[1], run * of_a[3], c[2] });
  FbValue *right =
    fb_reshape (b, in[B], 4, (gint64[]){ in[B]->type.shape[0], c[1], run * of_a[3], c[3] });
  return fb_matmul (b, fb_transpose (b, left, swap), right, NULL, 0);
}

static void
fp8_expand (FbCall *call, FbBuilder *b, FbValue *const *in, FbValue **out)
{
  const FbArg *heads = fb_arg (call, "heads");
  FbValue *d = heads->written && heads->whole < in[A]->type.shape[1]
                 ? product_over_heads (call, b, in)
                 : product (call, b, in);

  for (int slot = DESCALE_A; slot <= DESCALE_B; slot++)
    if (in[slot])
      d = fb_binary (b, FB_FN_MUL, d, in[slot]);
  out[0] = fb_settle (call, b, in[SCALE_C] ? fb_binary (b, FB_FN_MUL, d, in[SCALE_C]) : d);
  out[1] = fb_reduce (b, FB_REDUCE_AMAX, d, (1U << d->type.rank) - 1);
}

const FbOp fb_op_matmul_fp8 = {
  .name = "matmul_fp8",
  .category = "Matmul",
  .summary = "Multiplies FP8 matrices, with their scales and the result's amax.",
  .formula = "d = (a · b) · descale_a · descale_b\nc = d · scale_c\namax_c = max |d|",
  .help = "The product is that of matmul. With heads, both operands are of rank 4 with H heads, "
          "and the products of each run of H / heads consecutive heads are added: the key and "
          "value gradients of grouped-query attention.",
  .keywords = "scaled_mm fp8 e4m3 e5m2 quantized gemm amax",
  .inputs = FB_PORTS ({ "a", "FP8 […, M, K]" }, { "b", "FP8 […, K, N]" },
                      { "descale_a", "f32; broadcasts to c; 1 if absent.", .optional = TRUE },
                      { "descale_b", "Likewise.", .optional = TRUE },
                      { "scale_c", "Likewise.", .optional = TRUE }, OVERRIDE_PORTS),
  .outputs = FB_PORTS ({ "c", "[…, M, N]" },
                       { "amax_c", "The largest magnitude before scale_c: f32, every extent 1." }),
  .attrs = FB_ATTRS ({ "heads", FB_ATTR_WHOLE, "How many heads c has: a divisor of H.",
                       .unset = "all", .shown = TRUE },
                     PADDING_ATTR,
                     { "dtype", FB_ATTR_DTYPE, "The dtype of c.", "\"f8e4m3\"", .shown = TRUE }),
  .infer = fp8_infer,
  .expand = fp8_expand,
};
