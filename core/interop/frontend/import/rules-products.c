/* Rules for matmuls, convolutions and resampling. */
#include "interop/common/views.h"
#include "interop/common/vocabulary.h"
#include "interop/frontend/import/translate.h"

static FbPart *
add_product (FbTranslation *t, const char *op)
{
  FbType a = fb_rule_input_type (t, "A"), b = fb_rule_input_type (t, "B");
  const FbForeignTensor *left = fb_foreign_input (t->node, "A");
  double padding = fb_rule_f32 (t, "padding_value", 0);
  guint batch = 0;

  for (int i = 0; a.rank == b.rank && i < a.rank - 2; i++)
    batch |= (guint)(a.shape[i] >= b.shape[i] && !(left->repeated_axes >> i & 1)) << i;
  FbPart *y = fb_part_new (
    t, op, "a", fb_rule_input (t, "A"), "b", fb_part_broadcast (fb_rule_input (t, "B"), batch),
    "m_override", fb_rule_input (t, "M_override"), "n_override", fb_rule_input (t, "N_override"),
    "k_override", fb_rule_input (t, "K_override"), NULL);
  return fb_part_set (y, "padding_value", padding == 0 ? NULL : fb_json_real (padding));
}

/* At rank 3 cuDNN lets runs of batch entries share b's. We have that at rank 4, for heads. */
static FbPart *
share_heads (FbTranslation *t, FbPart *product)
{
  FbType a = fb_rule_input_type (t, "A"), b = fb_rule_input_type (t, "B");
  if (a.rank != 3 || b.rank != 3 || b.shape[0] == 1 || a.shape[0] <= b.shape[0])
    return product;

  for (FB_IN (FbPartWire, wire, product->wires)) {
    const FbType *own = &wire->from->tensor->type;
    if (own->rank == 3)
      wire->from = fb_part_reshape (t, fb_part_broadcast (wire->from, 0), 4,
                                    (gint64[]){ 1, own->shape[0], own->shape[1], own->shape[2] });
  }
  return fb_part_reshape (t, product, 3, (gint64[]){ a.shape[0], a.shape[1], b.shape[2] });
}

void
fb_rule_matmul (FbTranslation *t)
{
  fb_rule_give (t, "C", share_heads (t, add_product (t, "matmul")));
}

void
fb_rule_matmul_fp8 (FbTranslation *t)
{
  FbType a = fb_rule_input_type (t, "A"), c = fb_rule_output_type (t, "C");
  FbPart *y = add_product (t, "matmul_fp8");

  fb_part_wire (y, "descale_a", fb_rule_input (t, "Descale_A"));
  fb_part_wire (y, "descale_b", fb_rule_input (t, "Descale_B"));
  fb_part_wire (y, "scale_c", fb_rule_input (t, "Scale_C"));
  if (a.rank == 4 && c.rank == 4 && c.shape[1] < a.shape[1])
    fb_part_set (y, "heads", fb_json_int (c.shape[1]));
  fb_rule_give (t, "C", share_heads (t, y));
  fb_rule_give (t, "Amax_C", fb_part_output (t, y, "amax_c"));
}

/* Sums the scattered rows of each token, weighted by its scores [1, T, top_k]. */
static FbPart *
combine (FbTranslation *t, FbPart *rows)
{
  FbType scores = fb_rule_input_type (t, "TopKScores");
  gint64 tokens = scores.shape[1], top_k = scores.shape[2];
  FbPart *weights =
    fb_part_reshape (t, fb_rule_input (t, "TopKScores"), 4, (gint64[]){ 1, tokens, top_k, 1 });
  FbPart *by_token = fb_part_reshape (t, rows, 4, (gint64[]){ 1, tokens, top_k, -1 });
  FbPart *sum = fb_part_reduce (t, "sum", fb_part_binary (t, "mul", by_token, weights), 1U << 2);
  return fb_part_set (sum, "keep_dims", fb_json_bool (FALSE));
}

void
fb_rule_grouped_matmul (FbTranslation *t)
{
  const char *theirs = fb_rule_word (t, "mode");
  gboolean combines = g_str_equal (theirs, "COMBINE");
  const char *mode =
    combines ? "scatter" : fb_frontend_our_word (fb_frontend_grouped_modes, theirs);
  FbPart *y = fb_part_new (
    t, "moe_grouped_matmul", "token", fb_rule_input (t, "Token"), "weight",
    fb_rule_input (t, "Weight"), "first_token_offset", fb_rule_input (t, "FirstTokenOffset"),
    "token_index", fb_rule_input (t, "TokenIndex"), "token_ks", fb_rule_input (t, "TokenKs"), NULL);

  if (!mode && *theirs)
    fb_rule_lack (t, "grouped matmul of this mode");
  fb_part_set (y, "mode", fb_json_string (mode));
  if (fb_json_as_int (fb_rule_key (t, "top_k"), 0) > 1)
    fb_part_copy (t, y, "top_k", "top_k");
  fb_rule_give (t, "Output", combines ? combine (t, y) : y);
}

static FbPart *
copy_window (FbTranslation *t, FbPart *part)
{
  static const char *const keys[] = { "window", "stride", "dilation", "pre_padding",
                                      "post_padding" };
  for (gsize i = 0; i < G_N_ELEMENTS (keys); i++)
    fb_part_copy (t, part, keys[i], keys[i]);
  return fb_part_copy (t, part, "padding", "padding"); /* frontend 1.0 has one for both sides */
}

/* A true convolution is a cross-correlation with the filter reversed. */
static FbPart *
flip (FbTranslation *t, FbPart *w, FbType type)
{
  if (!g_str_equal (fb_rule_word (t, "math_mode"), "CONVOLUTION"))
    return w;
  for (int axis = 2; axis < type.rank; axis++) {
    FbType taps = FB_TYPE (FB_I32, type.shape[axis]);
    FbPart *backwards = fb_part_range (t, &taps, type.shape[axis] - 1, -1);
    if (type.shape[axis] > 1)
      w = fb_part_set (fb_part_new (t, "gather", "x", w, "indices", backwards, NULL), "axis",
                       fb_json_int (axis));
  }
  return w;
}

static FbPart *
filter (FbTranslation *t)
{
  return flip (t, fb_rule_input (t, "W"), fb_rule_input_type (t, "W"));
}

void
fb_rule_conv (FbTranslation *t)
{
  FbPart *y = fb_part_new (t, "conv", "x", fb_rule_input (t, "X"), "w", filter (t), NULL);
  fb_rule_give (t, "Y", copy_window (t, y));
}

/* The gradient of a convolution, whose result's shape gives the groups and the output padding. */
void
fb_rule_conv_transpose (FbTranslation *t)
{
  static const char *const keys[] = { "stride", "dilation", "pre_padding", "post_padding" };
  FbType dy = fb_rule_input_type (t, "DY"), w = fb_rule_input_type (t, "W");
  FbType dx = fb_rule_output_type (t, "DX");
  FbPart *y =
    fb_part_new (t, "conv_transpose", "x", fb_rule_input (t, "DY"), "w", filter (t), NULL);
  gint64 window[G_N_ELEMENTS (keys)][FB_MAX_RANK] = { 0 }, extra[FB_MAX_RANK];

  fb_rule_give (t, "DX", copy_window (t, y));
  if (dx.rank < 3 || dy.rank != dx.rank || w.rank != dx.rank)
    return;
  for (gsize k = 0; k < G_N_ELEMENTS (keys); k++)
    fb_json_get_ints (y->attrs, k < 2 || fb_json_get (y->attrs, keys[k]) ? keys[k] : "padding",
                      window[k], FB_MAX_RANK);
  for (int i = 0; i < dx.rank - 2; i++) {
    /* In doubles, since the file's numbers could overflow. */
    double reached = (double)(dy.shape[i + 2] - 1) * (double)window[0][i]
                     + (double)(w.shape[i + 2] - 1) * (double)window[1][i] + 1
                     - (double)window[2][i] - (double)window[3][i];
    extra[i] = (gint64)CLAMP ((double)dx.shape[i + 2] - reached, 0, G_MAXINT);
  }
  fb_part_set (y, "output_padding", fb_json_ints (extra, dx.rank - 2));
  fb_part_set (y, "groups", fb_json_int (dx.shape[1] / w.shape[1]));
}

/* The result's shape gives the filter's size and the groups. */
void
fb_rule_conv_weights (FbTranslation *t)
{
  FbType x = fb_rule_input_type (t, "X"), type = fb_rule_output_type (t, "DW");
  FbPart *dw = fb_part_new (t, "conv_backward_weights", "x", fb_rule_input (t, "X"), "dy",
                            fb_rule_input (t, "DY"), NULL);

  if (type.rank < 3) {
    fb_rule_lack (t, "way to tell the filter's size, since the result has no shape");
    return;
  }
  fb_part_set (dw, "filter", fb_json_ints (type.shape + 2, type.rank - 2));
  fb_part_set (dw, "groups",
               x.shape[1] > type.shape[1] ? fb_json_int (x.shape[1] / type.shape[1]) : NULL);
  fb_rule_give (t, "DW", flip (t, copy_window (t, dw), type));
}

/* Stands for the operand of a forward pass, of which its gradient needs only the shape. */
static FbPart *
zeros (FbTranslation *t, FbDtype dtype, FbType type)
{
  FbPart *part;

  type.dtype = dtype;
  part = fb_part_range (t, &type, 0, 0);
  if (type.rank > 0)
    fb_views_write_layout (part->attrs, &type, FALSE);
  return part;
}

void
fb_rule_grouped_weights (FbTranslation *t)
{
  FbType token = fb_rule_input_type (t, "Token"), dy = fb_rule_input_type (t, "DOutput");
  FbType offsets = fb_rule_input_type (t, "FirstTokenOffset"),
         type = fb_rule_output_type (t, "DWeight");
  FbPart *w =
    zeros (t, token.dtype,
           type.rank ? type : FB_TYPE (token.dtype, offsets.shape[0], token.shape[2], dy.shape[2]));
  FbPart *y = fb_part_new (t, "moe_grouped_matmul", "token", fb_rule_input (t, "Token"), "weight",
                           w, "first_token_offset", fb_rule_input (t, "FirstTokenOffset"), NULL);

  fb_rule_give (t, "DWeight",
                fb_part_new (t, "grad", "y", y, "x", w, "dy", fb_rule_input (t, "DOutput"), NULL));
}

static gboolean
doubles (const FbType *x, const FbType *y)
{
  for (int i = 2; i < x->rank; i++)
    if (y->rank != x->rank || y->shape[i] != 2 * x->shape[i])
      return FALSE;
  return x->rank > 2;
}

/* Gives @y the attributes of a resampling @from one shape @to another. */
static FbPart *
read_resampling (FbTranslation *t, FbPart *y, FbType from, FbType to)
{
  static const FbFrontendWord samplings[] = { { "nearest", "NEAREST" },
                                              { "bilinear", "BILINEAR" },
                                              { NULL } };
  const char *mode = fb_rule_word (t, "resample_mode"), *padding = fb_rule_word (t, "padding_mode");
  const char *pooling = fb_frontend_our_word (fb_frontend_poolings, mode);
  const char *sampling = fb_frontend_our_word (samplings, mode);

  fb_rule_ignore (t, "generate_index", "is_inference", "window", "stride", "pre_padding",
                  "post_padding", NULL);
  fb_part_set (y, "mode", fb_json_string (pooling ? pooling : sampling));
  if (pooling) {
    fb_part_set (y, "padding_mode",
                 fb_json_string (fb_frontend_our_word (fb_frontend_paddings, padding)));
    copy_window (t, y);
  } else if (!sampling) {
    fb_rule_lack (t, "resampling of this mode");
  } else if (fb_rule_key (t, "has_denominators")) {
    copy_window (t, y);
  } else if (doubles (&from, &to)) {
    fb_part_set (y, "scale", fb_json_int (2));
  } else {
    copy_window (t, y);
    fb_rule_note (t, "the JSON keeps only the numerators of the window, the stride and the "
                     "paddings, so check them");
  }
  fb_rule_ignore (t, "has_denominators", NULL);
  return y;
}

void
fb_rule_resample (FbTranslation *t)
{
  FbPart *y = read_resampling (t, fb_part_unary (t, "resample", fb_rule_input (t, "X")),
                               fb_rule_input_type (t, "X"), fb_rule_output_type (t, "Y"));

  fb_rule_give (t, "Y", y);
  fb_rule_give (t, "Index", fb_part_output (t, y, "index"));
}

void
fb_rule_resample_backward (FbTranslation *t)
{
  FbType dy = fb_rule_input_type (t, "DY"), dx = fb_rule_output_type (t, "DX");
  FbPart *x = fb_rule_input (t, "X");
  FbPart *part = fb_part_new (t, "resample_backward", "x", x ? x : zeros (t, dy.dtype, dx), "dy",
                              fb_rule_input (t, "DY"), "index", fb_rule_input (t, "Index"), NULL);

  fb_rule_input (t, "Y");
  fb_rule_give (t, "DX", read_resampling (t, part, dx, dy));
}
