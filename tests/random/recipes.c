/* How to draw a node of each op. A draw that inference refuses is taken back, so these only need
 * to be right most of the time. */
#include "recipes.h"

/* Sets @attr at times, to an entry from @low to @high for each spatial axis. */
static void
roll_spatial (FbMaker *m, FbDraft *d, const char *attr, int low, int high, double probability)
{
  if (fb_chance (m, probability))
    for (int i = 2; i < d->in[0].operand.type.rank; i++)
      fb_json_push (d->attrs, attr, fb_json_int (fb_roll (m, low, high)));
}

static void
roll_paddings (FbMaker *m, FbDraft *d)
{
  roll_spatial (m, d, "padding", 0, 1, 0.6);
  roll_spatial (m, d, "pre_padding", 0, 3, 0.2);
  roll_spatial (m, d, "post_padding", 0, 2, 0.2);
}

static FbMade
partner (FbMaker *m, const FbType *x, gboolean exact)
{
  FbType type = narrowed (m, x);

  if (fb_chance (m, 0.2)) {
    FbDraft constant = fb_draft ("constant");

    fb_json_set (constant.attrs, "value", fb_json_number (FB_PICK (m, -6, -1, 1, 2, 8, 12) / 4.0));
    return fb_add (m, &constant);
  }
  if (type.shape[0] == 1 && fb_chance (m, 0.3))
    type.shape[0] = type.rank == x->rank && x->shape[0] == 1 ? 3 : 1;
  return exact ? fb_make_input (m, type, FB_ROW_MAJOR, NULL)
               : fb_make_operand (m, type, FB_ROW_MAJOR);
}

static void
pointwise (FbMaker *m, FbDraft *d)
{
  gboolean jumps =
    is_among (d, "floor ceil round sign mod floor_div tan reciprocal atan2 pow log sqrt rsqrt "
                 "eq ne lt le gt ge and or not is_nan select");
  int arity = fb_port_count (d->op->inputs);

  d->in[0] = fb_make_subject (m, 1, FB_MAX_RANK, jumps, FB_ROW_MAJOR);
  if (is_among (d, "log sqrt rsqrt pow") && fb_chance (m, 0.7))
    d->in[0] = uniform (m, d->in[0].operand.type, 1, 4);
  for (int slot = 1; slot < arity; slot++)
    d->in[slot] = partner (m, &d->in[0].operand.type, (jumps && arity == 2) || is_among (d, "div"));
  if (arity == 2 && !is_among (d, "div pow") && fb_chance (m, 0.3)) {
    FbMade first = d->in[0];

    d->in[0] = d->in[1];
    d->in[1] = first;
  }
  for (const FbAttr *attr = d->op->attrs; attr->name; attr++)
    if (attr->kind == FB_ATTR_REAL && fb_chance (m, 0.4))
      fb_json_set (d->attrs, attr->name, fb_json_real (FB_PICK (m, 1, 2, 8) / 4.0));
}

static void
cast (FbMaker *m, FbDraft *d)
{
  FbDtype dtype = fb_roll (m, 0, FB_N_DTYPES - 1);

  d->in[0] = fb_make_subject (
    m, 1, FB_MAX_RANK, fb_dtype_bits (dtype) <= 8 || !fb_dtype_is_float (dtype), FB_ROW_MAJOR);
  fb_json_set (d->attrs, "dtype", fb_json_string (fb_dtype_name (dtype)));
}

static void
along_axis (FbMaker *m, FbDraft *d)
{
  FbType x = subject (m, d, 1, FB_MAX_RANK, FB_ROW_MAJOR), other = x;
  int axis = roll_axis (m, d, x.rank);

  for (int slot = 1; is_among (d, "concat") && slot < fb_roll (m, 2, 4); slot++) {
    other.dtype = fb_chance (m, 0.8) ? x.dtype : fb_roll_dtype (m);
    other.shape[axis] = fb_chance (m, 0.5) ? x.shape[axis] : fb_roll_extent (m);
    d->in[slot] = fb_make_operand (m, other, FB_ROW_MAJOR);
  }
  if (is_among (d, "gather")) {
    other =
      fb_type (FB_PICK (m, FB_I32, FB_I64), fb_roll (m, 1, 2), (gint64[]){ fb_roll (m, 1, 9), 2 });
    d->in[1] = uniform (m, other, (double)-x.shape[axis], (double)x.shape[axis]);
  }
  if (is_among (d, "softmax") && fb_chance (m, 0.4)) {
    other.shape[axis] = 1;
    d->in[1] = fb_make_operand (m, narrowed (m, &other), FB_ROW_MAJOR);
  }
  for (int slot = 1; is_among (d, "layer_norm rms_norm") && slot <= 2; slot++)
    if (fb_chance (m, 0.6))
      d->in[slot] = fb_make_operand (m, fb_type (fb_roll_dtype (m), x.rank - axis, x.shape + axis),
                                     FB_ROW_MAJOR);
}

static void
reduce (FbMaker *m, FbDraft *d)
{
  FbType x = subject (m, d, 1, FB_MAX_RANK, FB_CHANNELS_LAST);

  roll_choice (m, d, "mode");
  for (int axis = 0; axis < x.rank; axis++)
    if (fb_chance (m, 0.45))
      fb_json_push (d->attrs, "axes", fb_json_int (axis));
  fb_json_set (d->attrs, "keep_dims", fb_json_bool (fb_chance (m, 0.6)));
}

static void
view (FbMaker *m, FbDraft *d)
{
  FbType x = subject (m, d, 1, FB_MAX_RANK, FB_ROW_MAJOR);
  gint64 order[FB_MAX_RANK] = { 0 };

  for (int i = 0; i < x.rank; i++) {
    int other = fb_roll (m, 0, i);

    order[i] = order[other];
    order[other] = i;
  }
  if (is_among (d, "transpose") && fb_chance (m, 0.6))
    fb_json_set (d->attrs, "perm", fb_json_ints (order, x.rank));
  for (int i = 0, kept = fb_roll (m, 0, MIN (x.rank, FB_MAX_RANK - 1));
       is_among (d, "reshape") && i <= kept; i++)
    fb_json_push (d->attrs, "shape", fb_json_int (i < kept ? x.shape[order[i]] : -1));
  for (int i = 0; is_among (d, "slice") && i < x.rank; i++) {
    int extent = (int)x.shape[i], start = m->aligned ? extent / 2 : fb_roll (m, 0, extent - 1);
    gint64 range[] = { start - extent * fb_chance (m, 0.2),
                       m->aligned ? extent : fb_roll (m, start + 1, extent),
                       FB_PICK (m, 1, 1, 1, 2, 3) };

    fb_json_push (d->attrs, "slices",
                  fb_chance (m, 0.5) ? fb_json_null () : fb_json_ints (range, 3));
  }
}

static void
matmul (FbMaker *m, FbDraft *d)
{
  gboolean fp8 = is_among (d, "matmul_fp8"), by_heads = fp8 && fb_chance (m, 0.3);
  FbType a = subject (m, d, by_heads ? 4 : 2, by_heads ? 4 : 5, FB_ROW_MAJOR), b = a;
  gint64 n = fb_roll_extent (m),
         batch = fb_type_count (&a) / a.shape[a.rank - 1] / a.shape[a.rank - 2];

  if (fp8) {
    a.dtype = FB_PICK (m, FB_F8E4M3, FB_F8E4M3, FB_F8E5M2);
    FbDraft narrow = fb_draft ("cast");
    narrow.in[0] = d->in[0].exact ? d->in[0] : fb_make_input (m, a, FB_ROW_MAJOR, NULL);
    fb_json_set (narrow.attrs, "dtype", fb_json_string (fb_dtype_name (a.dtype)));
    d->in[0] = fb_add (m, &narrow);
  }
  b.dtype = fp8                  ? (FbDtype)FB_PICK (m, FB_F8E4M3, FB_F8E4M3, FB_F8E5M2)
            : fb_chance (m, 0.9) ? a.dtype
                                 : fb_roll_dtype (m);
  b.shape[a.rank - 2] = a.shape[a.rank - 1];
  b.shape[a.rank - 1] = n;
  if (by_heads)
    set_int (d, "heads", a.shape[1] % 2 ? 1 : a.shape[1] / 2);
  else if (a.rank == 4 && a.shape[1] % 2 == 0 && fb_chance (m, 0.5))
    b.shape[1] /= 2;
  else if (fb_chance (m, 0.5))
    b = fb_type (b.dtype, 2, b.shape + b.rank - 2);
  d->in[1] = fp8 ? fb_make_input (m, b, FB_COL_MAJOR, NULL) : fb_make_operand (m, b, FB_COL_MAJOR);

  for (int slot = 2; fp8 && slot < 5; slot++)
    if (fb_chance (m, 0.6))
      d->in[slot] = uniform (m, FB_TYPE (FB_F32, fb_chance (m, 0.8) ? 1 : n), 0.25, 1);
  gint64 mnk[] = { a.shape[a.rank - 2], n, a.shape[a.rank - 1] };
  for (int i = 0, first = fb_port_count (d->op->inputs) - 3; i < 3; i++)
    if (fb_chance (m, 0.08)) {
      d->in[first + i] = uniform (m, FB_TYPE (FB_I32, batch), 0, (double)mnk[i] + 1);
      set_int (d, "padding_value", fb_roll (m, 0, 2));
    }
}

static void
grouped (FbMaker *m, FbDraft *d)
{
  FbType token = subject (m, d, 2, 2, FB_ROW_MAJOR);
  int mode = roll_choice (m, d, "mode"), experts = fb_roll (m, 1, 4),
      groups = experts * FB_PICK (m, 1, 1, 2);
  int rows = (int)(mode == FB_GROUPED_GATHER ? fb_roll_extent (m) : token.shape[0]),
      top_k = 2 - rows % 2;
  g_autofree gint64 *index = g_new0 (gint64, rows), *ks = g_new0 (gint64, rows);
  gint64 offsets[8] = { 0 };

  for (int g = 1; g < groups; g++)
    offsets[g] =
      offsets[g - 1] + fb_roll (m, 0, MIN (rows - (int)offsets[g - 1], 2 * rows / groups));
  d->in[1] = fb_make_operand (m, FB_TYPE (token.dtype, experts, token.shape[1], fb_roll_extent (m)),
                              FB_COL_MAJOR);
  d->in[2] = listed (m, offsets, groups);
  if (fb_chance (m, 0.3))
    d->in[5] = fb_make_operand (m, FB_TYPE (token.dtype, experts, d->in[1].operand.type.shape[2]),
                                FB_ROW_MAJOR);
  if (mode == FB_GROUPED_GATHER)
    d->in[3] = uniform (m, FB_TYPE (FB_I32, 1, rows, 1), 0, (double)token.shape[0]);
  if (mode != FB_GROUPED_SCATTER)
    return;

  for (int r = 0; r < rows; r++) {
    int other = fb_roll (m, 0, r);

    index[r] = index[other], ks[r] = ks[other];
    index[other] = r / top_k, ks[other] = r % top_k;
  }
  set_int (d, "top_k", top_k);
  d->in[3] = listed (m, index, rows);
  d->in[4] = listed (m, ks, rows);
}

static void
routing (FbMaker *m, FbDraft *d)
{
  d->in[0] = fb_make_subject (m, 2, 2, TRUE, FB_ROW_MAJOR);
  set_int (d, "top_k", fb_roll (m, 1, 3));
}

/* Cuts @tokens into three sequences, some perhaps empty, and may leave some over. */
static FbMade
sequence_offsets (FbMaker *m, gint64 tokens)
{
  gint64 offsets[4] = { 0 };

  for (int i = 1; i < 4; i++)
    offsets[i] = fb_roll (m, (int)offsets[i - 1], (int)tokens);
  return listed (m, offsets, 4);
}

/* Takes the batch entries of k and v as pages, or their tokens as sequences that lie end to end. */
static void
serve (FbMaker *m, FbDraft *d, const FbType *q, const FbType *kv)
{
  enum { LEN_KV = 6, PAGES = 8, PAGES_V, OFFSETS_Q, OFFSETS_KV };
  gboolean is_ragged = q->shape[0] == 1 && fb_chance (m, 0.7);
  gint64 sequences = is_ragged ? 3 : q->shape[0], width = fb_roll (m, 1, 4);

  if (is_ragged)
    d->in[OFFSETS_Q] = sequence_offsets (m, q->shape[2]);
  if (is_ragged && fb_chance (m, 0.7)) {
    d->in[OFFSETS_KV] = sequence_offsets (m, kv->shape[2]);
    return;
  }
  d->in[LEN_KV] = uniform (m, FB_TYPE (FB_I32, sequences), 1, (double)(width * kv->shape[2] + 1));
  for (int slot = PAGES, last = FB_PICK (m, PAGES, PAGES_V); slot <= last; slot++)
    d->in[slot] = uniform (m, FB_TYPE (FB_I32, sequences, width), 0, (double)kv->shape[0]);
}

static void
roll_band (FbMaker *m, FbDraft *d)
{
  fb_json_set (d->attrs, "causal", fb_json_bool (fb_chance (m, 0.5)));
  if (fb_chance (m, 0.25))
    set_int (d, "window", fb_roll (m, 1, 9));
  if (fb_chance (m, 0.25))
    set_int (d, "window_right", fb_roll (m, 0, 9));
  roll_choice (m, d, "align");
}

static void
sdpa (FbMaker *m, FbDraft *d)
{
  FbType q = subject (m, d, 4, 4, FB_ROW_MAJOR), kv = q;

  kv.shape[1] = q.shape[1] % 2 == 0 && fb_chance (m, 0.5) ? q.shape[1] / 2 : q.shape[1];
  kv.shape[2] = fb_roll_extent (m);
  d->in[1] = fb_make_operand (m, kv, FB_ROW_MAJOR);
  kv.shape[3] = fb_chance (m, 0.8) ? q.shape[3] : fb_roll_extent (m);
  d->in[2] = fb_make_operand (m, kv, FB_ROW_MAJOR);
  gboolean is_served = fb_chance (m, 0.3);

  if (is_served)
    serve (m, d, &q, &kv);
  if (!is_served && fb_chance (m, 0.25))
    d->in[3] = fb_make_input (m, FB_TYPE (m->dtype, q.shape[2], kv.shape[2]), FB_ROW_MAJOR, NULL);
  if (fb_chance (m, 0.25))
    d->in[4] = fb_make_input (m, FB_TYPE (FB_F32, 1, q.shape[1], 1, 1), FB_ROW_MAJOR, NULL);
  for (int slot = 5; !is_served && slot <= 6; slot++)
    if (fb_chance (m, 0.2))
      d->in[slot] =
        uniform (m, FB_TYPE (FB_I32, q.shape[0]), 1, (double)(slot == 5 ? q : kv).shape[2] + 1);
  roll_band (m, d);
  if (fb_chance (m, 0.15)) {
    fb_json_set (d->attrs, "dropout", fb_json_real (0.25));
    set_int (d, "seed", fb_roll (m, 0, 9));
  }
  if (fb_chance (m, 0.15))
    set_int (d, "softcap", fb_roll (m, 1, 9));
  if (!is_served && fb_chance (m, 0.15))
    d->in[7] = fb_make_input (m, FB_TYPE (FB_BOOL, q.shape[2], kv.shape[2]), FB_ROW_MAJOR, NULL);
}

static void
sdpa_fp8 (FbMaker *m, FbDraft *d)
{
  enum { FIRST_SCALE = 3, LEN_Q = 9, LEN_KV };
  gint64 batch = fb_roll (m, 1, 2), depth = m->aligned ? 64 : fb_roll_extent (m);
  FbType q = FB_TYPE (FB_PICK (m, FB_F8E4M3, FB_F8E5M2), batch, 2, fb_roll_extent (m), depth);
  FbType kv = FB_TYPE (q.dtype, batch, fb_roll (m, 1, 2), fb_roll_extent (m), depth);

  /* A graph has few nodes, so some inputs serve twice. */
  d->in[0] = fb_make_input (m, q, FB_ROW_MAJOR, NULL);
  d->in[1] = d->in[2] = fb_make_input (m, kv, FB_ROW_MAJOR, NULL);
  FbMade scale = uniform (m, FB_TYPE (FB_F32, 1), 0.5, 1.5);
  for (int slot = FIRST_SCALE; slot < LEN_Q; slot++)
    if (fb_chance (m, 0.6))
      d->in[slot] = scale;
  for (int slot = LEN_Q; slot <= LEN_KV; slot++)
    if (fb_chance (m, 0.3))
      d->in[slot] =
        uniform (m, FB_TYPE (FB_I32, batch), 1, (double)(slot == LEN_Q ? q : kv).shape[2] + 1);
  roll_band (m, d);
}

static void
conv (FbMaker *m, FbDraft *d)
{
  FbType x = subject (m, d, m->aligned ? 4 : 3, 5, FB_CHANNELS_LAST), w = x;
  gboolean transposed = is_among (d, "conv_transpose");
  gint64 groups = fb_chance (m, 0.7) ? 1 : x.shape[1] % 2 ? x.shape[1] : 2;
  gint64 filters = m->aligned ? 8 : fb_roll (m, 1, 5);

  w.shape[0] = transposed ? x.shape[1] : filters * groups;
  w.shape[1] = transposed ? filters : x.shape[1] / groups;
  for (int i = 2; i < x.rank; i++)
    w.shape[i] = fb_roll (m, 1, (int)MIN (x.shape[i], 3));
  d->in[1] = fb_make_operand (m, w, FB_CHANNELS_LAST);
  if (fb_chance (m, 0.5))
    d->in[2] = fb_make_operand (m, FB_TYPE (x.dtype, filters * groups), FB_ROW_MAJOR);
  roll_spatial (m, d, "stride", 1, 2, 0.5);
  roll_spatial (m, d, "dilation", 1, 2, 0.2);
  roll_paddings (m, d);
  if (transposed) {
    set_int (d, "groups", groups);
    roll_spatial (m, d, "output_padding", 0, 1, 0.3);
  }
}

static void
resample (FbMaker *m, FbDraft *d)
{
  static const char *const fractions[] = { "1/2", "2/3", "1", "3/2", "2", "2" };
  FbType x = subject (m, d, m->aligned ? 4 : 3, 5, FB_CHANNELS_LAST);
  gboolean pools = roll_choice (m, d, "mode") <= FB_POOL_AVG_EXCLUDE,
           scaled = !pools && fb_chance (m, 0.6);

  for (int i = 2; !pools && i < x.rank; i++)
    fb_json_push (d->attrs, scaled ? "scale" : "stride",
                  fb_json_string (fractions[fb_roll (m, 0, 5)]));
  if (scaled) {
    roll_choice (m, d, "align");
    return;
  }
  roll_spatial (m, d, "window", 1, 3, 1);
  roll_spatial (m, d, "stride", 1, 2, pools ? 0.6 : 0);
  roll_paddings (m, d);
  if (pools && fb_chance (m, 0.5))
    roll_choice (m, d, "padding_mode");
}

static void
batch_norm (FbMaker *m, FbDraft *d)
{
  FbType x = subject (m, d, 2, 5, FB_CHANNELS_LAST),
         vector = FB_TYPE (FB_PICK (m, FB_F32, m->dtype), x.shape[1]);
  gboolean trains = fb_chance (m, 0.5);

  fb_json_set (d->attrs, "training", fb_json_bool (trains));
  for (int slot = trains ? 3 : 1; slot <= 4; slot++)
    if (slot <= 2 || fb_chance (m, 0.6))
      d->in[slot] =
        slot == 2 ? uniform (m, vector, 0.5, 2) : fb_make_operand (m, vector, FB_ROW_MAJOR);
}

void
fb_fill_draft (FbMaker *m, FbDraft *d)
{
  static const struct {
    const char *ops;
    void (*draw) (FbMaker *, FbDraft *);
  } recipes[] = {
    { "cast", cast },
    { "index concat gather softmax log_softmax cumsum layer_norm rms_norm", along_axis },
    { "bit_and bit_or bit_xor shift_left shift_right", fb_draw_bits },
    { "bitcast", fb_draw_bitcast },
    { "quantize", fb_draw_quantize },
    { "dequantize", fb_draw_dequantize },
    { "dropout", fb_draw_dropout },
    { "expand", fb_draw_expand },
    { "pad", fb_draw_pad },
    { "rope", fb_draw_rope },
    { "group_norm", fb_draw_group_norm },
    { "cross_entropy", fb_draw_cross_entropy },
    { "sort top_k", fb_draw_sort },
    { "gather_elements scatter_elements", fb_draw_elements },
    { "scatter", fb_draw_scatter },
    { "grad", fb_draw_grad },
    { "reduce", reduce },
    { "slice reshape transpose", view },
    { "matmul matmul_fp8", matmul },
    { "moe_grouped_matmul", grouped },
    { "moe_routing", routing },
    { "sdpa", sdpa },
    { "sdpa_fp8", sdpa_fp8 },
    { "conv conv_transpose", conv },
    { "resample", resample },
    { "batch_norm", batch_norm },
    { "sdpa_backward", fb_draw_sdpa_backward },
    { "conv_backward_weights", fb_draw_conv_backward },
    { "resample_backward", fb_draw_resample_backward },
    { "layer_norm_backward rms_norm_backward batch_norm_backward", fb_draw_norm_backward },
    { "activation_backward", fb_draw_activation_backward },
  };
  void (*draw) (FbMaker *, FbDraft *) = pointwise;

  for (gsize i = 0; i < G_N_ELEMENTS (recipes); i++)
    if (is_among (d, recipes[i].ops))
      draw = recipes[i].draw;
  draw (m, d);
  if (fb_attr_find (d->op->attrs, "dtype")
      && !is_among (d, "cast bitcast quantize moe_routing sort top_k")
      && fb_chance (m, is_among (d, "matmul_fp8") ? 0.6 : 0.08))
    fb_json_set (d->attrs, "dtype",
                 fb_json_string (fb_dtype_name (
                   FB_PICK (m, FB_F64, FB_F32, FB_F16, FB_BF16, FB_F8E4M3, FB_F8E5M2))));
}

gboolean
fb_draft_keeps_exact (const FbDraft *d, FbDtype result)
{
  const char *mode = fb_json_get_string (d->attrs, "mode", "");
  gboolean picks =
    g_strv_contains ((const char *const[]){ "min", "max", "amax", "nearest", NULL }, mode);

  if (is_among (
        d, "input constant output cast bitcast quantize gather slice reshape transpose expand"))
    return TRUE;
  if (is_among (d, "resample_backward"))
    return FALSE;
  if (!picks
      && !is_among (d, "identity abs neg ceil floor round sign max min mod select concat pad "
                       "gather_elements sort top_k"))
    return FALSE;
  gsize n_values = is_among (d, "gather_elements") ? 1 : G_N_ELEMENTS (d->in);
  /* A back end need not round to a narrower result. */
  for (gsize slot = is_among (d, "select"); slot < n_values; slot++) {
    FbDtype dtype = d->in[slot].operand.type.dtype;

    if (d->in[slot].source[0] && dtype != result
        && (fb_dtype_bits (dtype) > 8 || fb_dtype_bits (result) <= 8))
      return FALSE;
  }
  return TRUE;
}
