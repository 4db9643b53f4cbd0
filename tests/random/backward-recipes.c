/* Recipes for cuDNN's backward nodes. Most draw the forward node, and ask what it would give. */
#include "recipes.h"

/* Fills @d as a node of @op, and gives that one's output @slot, which has the rank 0 if it fails.
 */
static FbType
draw_as (FbMaker *m, FbDraft *d, const char *op, int slot)
{
  const FbOp *own = d->op;
  FbOperand in[G_N_ELEMENTS (d->in)], out[FB_MAX_OUTPUTS];
  FbOpNode node = { fb_op_find (op), "forward", d->attrs, .inputs = in,
                    .n_inputs = G_N_ELEMENTS (in) };

  d->op = node.op;
  fb_fill_draft (m, d);
  d->op = own;
  fb_json_set (d->attrs, "dtype", NULL);
  for (int i = 0; i < node.n_inputs; i++)
    in[i] = d->in[i].operand;

  g_autoptr (FbDiagnostic) problem = fb_op_infer (&node, out);
  m->spoilt |= problem != NULL;
  return problem ? FB_TYPE (FB_F32, 1) : out[slot].type;
}

void
fb_draw_sdpa_backward (FbMaker *m, FbDraft *d)
{
  enum { BIAS = 3, Y = 12, DY, STATS };
  FbType y = draw_as (m, d, "sdpa", 0);

  if (fb_chance (m, 0.3))
    d->in[BIAS] = fb_make_operand (m, FB_TYPE (y.dtype, y.shape[1], 1, 1), FB_ROW_MAJOR);
  d->in[Y] = d->in[DY] = fb_make_operand (m, y, FB_ROW_MAJOR);
  if (fb_chance (m, 0.5))
    d->in[DY] = fb_make_operand (m, y, FB_ROW_MAJOR);
  y.dtype = FB_F32;
  y.shape[y.rank - 1] = 1;
  d->in[STATS] = uniform (m, y, 3, 5);
}

void
fb_draw_conv_backward (FbMaker *m, FbDraft *d)
{
  FbType y = draw_as (m, d, "conv", 0), w = d->in[1].operand.type;

  d->in[2] = (FbMade){ 0 };
  if (m->spoilt)
    return;
  fb_json_set (d->attrs, "filter", fb_json_ints (w.shape + 2, w.rank - 2));
  set_int (d, "groups", d->in[0].operand.type.shape[1] / w.shape[1]);
  d->in[1] = fb_make_operand (m, y, FB_CHANNELS_LAST);
}

/* Which cell is the largest jumps with x. */
void
fb_draw_resample_backward (FbMaker *m, FbDraft *d)
{
  FbType y = draw_as (m, d, "resample", 0);
  gboolean is_max = g_str_equal (fb_json_get_string (d->attrs, "mode", ""), "max");

  d->in[1] = fb_make_operand (m, y, FB_CHANNELS_LAST);
  y.dtype = FB_I8;
  if (is_max && (!d->in[0].exact || fb_chance (m, 0.5)))
    d->in[2] = uniform (m, y, 0, 4);
}

void
fb_draw_norm_backward (FbMaker *m, FbDraft *d)
{
  gboolean is_batch = is_among (d, "batch_norm_backward");
  FbType x = subject (m, d, is_batch ? 2 : 1, is_batch ? 5 : FB_MAX_RANK,
                      is_batch ? FB_CHANNELS_LAST : FB_ROW_MAJOR);
  int axis = is_batch ? 0 : roll_axis (m, d, x.rank), slot = 1;
  FbType stats = is_batch ? FB_TYPE (FB_F32, x.shape[1]) : x;
  FbType scale = is_batch ? stats : fb_type (x.dtype, x.rank - axis, x.shape + axis);

  stats.dtype = FB_F32;
  for (int i = axis; !is_batch && i < x.rank; i++)
    stats.shape[i] = 1;
  d->in[slot++] = fb_make_operand (m, x, is_batch ? FB_CHANNELS_LAST : FB_ROW_MAJOR);
  if (!is_among (d, "rms_norm_backward"))
    d->in[slot++] = uniform (m, stats, -1, 1);
  d->in[slot++] = uniform (m, stats, 0.5, 1.5);
  if (fb_chance (m, 0.8))
    d->in[slot] =
      fb_make_operand (m, is_batch || fb_chance (m, 0.7) ? scale : narrowed (m, &x), FB_ROW_MAJOR);
}

void
fb_draw_activation_backward (FbMaker *m, FbDraft *d)
{
  d->in[0] = fb_make_subject (m, 1, FB_MAX_RANK, TRUE, FB_ROW_MAJOR);
  d->in[1] = fb_make_operand (m, d->in[0].operand.type, FB_ROW_MAJOR);
  roll_choice (m, d, "function");
  for (const FbAttr *attr = d->op->attrs; attr->name; attr++)
    if (attr->kind == FB_ATTR_REAL && fb_chance (m, 0.4))
      fb_json_set (d->attrs, attr->name, fb_json_real (FB_PICK (m, 1, 2, 8) / 4.0));
}
