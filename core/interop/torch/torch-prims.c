#include "interop/common/code.h"
#include "interop/common/vocabulary.h"
#include "interop/torch/torch-term.h"
#include "interop/torch/torch.h"

typedef struct {
  GStringChunk *strings;
  const FbPrim *prim;
  const FbType *type; /* of the first output in use */
  const FbTerm *in;
  FbDtype dtype; /* that it works in */
} Call;

#define ATOM(call, ...) fb_term_format ((call)->strings, FB_BINDS_ATOM, (call)->dtype, __VA_ARGS__)

/* Takes @text. */
static const char *
keep (const Call *call, char *text)
{
  const char *kept = g_string_chunk_insert (call->strings, text);
  g_free (text);
  return kept;
}

static const char *
tuple (const Call *call, const gint64 *values, int count)
{
  return keep (call, fb_code_ints ("()", values, count));
}

/* One number where all are the same, as PyTorch's windows take it. */
static const char *
per_axis (const Call *call, const gint64 *values)
{
  for (int i = 1; i < call->type->rank - 2; i++)
    if (values[i] != values[0])
      return tuple (call, values, call->type->rank - 2);
  return ATOM (call, "%" G_GINT64_FORMAT, values[0]).text;
}

static FbTerm
operand (const Call *call, int slot)
{
  return fb_term_convert (call->strings, call->in[slot], call->dtype);
}

/* An operand as it is, but as a tensor that a method can follow. */
static const char *
receiver (const Call *call, int slot)
{
  FbTerm x = fb_term_convert (call->strings, call->in[slot], call->in[slot].dtype);
  return fb_term_within (call->strings, x, FB_BINDS_ATOM);
}

static const char *
converted_receiver (const Call *call, int slot)
{
  return fb_term_within (call->strings, operand (call, slot), FB_BINDS_ATOM);
}

/* ", name=operand", or nothing. */
static const char *
keyword (const Call *call, const char *name, int slot)
{
  return call->in[slot].text ? ATOM (call, ", %s=%s", name, receiver (call, slot)).text : "";
}

/* PyTorch takes f16 and bf16 as they are, and sums in f32 as we do. */
static FbDtype
working_dtype (const FbPrim *prim, const FbTerm *in, int n_values)
{
  FbDtype dtype = fb_prim_output (prim)->type.dtype;
  for (int slot = 0; slot < n_values; slot++)
    if (in[slot].text && in[slot].dtype != dtype)
      return prim->compute;
  return dtype == FB_F16 || dtype == FB_BF16 ? dtype : prim->compute;
}

static FbTerm
view (const Call *call)
{
  const FbParams *params = &call->prim->params;
  const FbType *from = &call->prim->operands[0]->type;
  g_autoptr (GPtrArray) items = fb_code_list ();
  guint n_needed = 1;

  for (int i = 0; i < call->type->rank; i++) {
    gint64 extent = call->type->shape[i];
    if (params->view.kind != FB_VIEW_SLICE) {
      fb_code_add (items, "%" G_GINT64_FORMAT,
                   params->view.kind == FB_VIEW_TRANSPOSE ? params->view.perm[i] : extent);
      continue;
    }
    gint64 start = params->view.start[i], step = params->view.step[i];
    gint64 end = start + extent * step;
    const char *first = start > 0 ? ATOM (call, "%" G_GINT64_FORMAT, start).text : "";
    const char *last = end < from->shape[i] ? ATOM (call, "%" G_GINT64_FORMAT, end).text : "";
    const char *by = step > 1 ? ATOM (call, ":%" G_GINT64_FORMAT, step).text : "";
    fb_code_add (items, "%s:%s%s", first, last, by);
    if (*first || *last || *by)
      n_needed = i + 1;
  }

  if (params->view.kind == FB_VIEW_SLICE) {
    g_ptr_array_set_size (items, n_needed);
    return ATOM (call, "%s[%s]", receiver (call, 0), keep (call, fb_code_join (items)));
  }
  /* Without the extents, so that one function serves a block's instances of any size. */
  if (params->view.kind == FB_VIEW_RESHAPE && call->type->rank == from->rank + 1
      && memcmp (call->type->shape + 1, from->shape, from->rank * sizeof (gint64)) == 0)
    return ATOM (call, "%s[None]", receiver (call, 0));
  return ATOM (call, "%s.%s(%s)", receiver (call, 0),
               params->view.kind == FB_VIEW_TRANSPOSE ? "permute"
               : params->view.kind == FB_VIEW_EXPAND  ? "expand"
                                                      : "reshape",
               keep (call, fb_code_join (items)));
}

/* The axes of a reduction, counted from the end. */
static int
list_axes (const Call *call, gint64 *axes)
{
  int count = 0, rank = call->prim->operands[0]->type.rank;
  for (int axis = 0; axis < rank; axis++)
    if (call->prim->params.row.axes >> axis & 1)
      axes[count++] = axis - rank;
  return count;
}

static FbTerm
reduce (const Call *call)
{
  static const char *const methods[] = {
    [FB_REDUCE_SUM] = "sum",         [FB_REDUCE_MIN] = "amin",  [FB_REDUCE_MAX] = "amax",
    [FB_REDUCE_AMAX] = "abs().amax", [FB_REDUCE_MEAN] = "mean", [FB_REDUCE_NORM1] = "abs().sum",
  };
  FbReduceMode mode = call->prim->params.row.mode;
  gint64 axes[FB_MAX_RANK] = { 0 };
  int count = list_axes (call, axes);
  const char *x = converted_receiver (call, 0);
  const char *dim =
    count == 1 ? ATOM (call, "%" G_GINT64_FORMAT, axes[0]).text : tuple (call, axes, count);

  /* To PyTorch an empty list of axes means all of them. */
  if (count == 0)
    return ATOM (call, "%s%s", x, fb_reduce_traits (mode).takes_magnitudes ? ".abs()" : "");
  if (mode == FB_REDUCE_NORM2)
    return ATOM (call, "torch.linalg.vector_norm(%s, dim=%s, keepdim=True)", x, dim);
  if (mode != FB_REDUCE_PROD)
    return ATOM (call, "%s.%s(%s, keepdim=True)", x, methods[mode], dim);
  for (int i = 0; i < count; i++)
    x = ATOM (call, "%s.prod(%" G_GINT64_FORMAT ", keepdim=True)", x, axes[i]).text;
  return ATOM (call, "%s", x);
}

/* Whether the graph itself could put -inf there. What comes through a product cannot be a mask. */
static gboolean
may_be_masked (const FbValue *value, int depth)
{
  const FbPrim *prim = value->base->prim;
  if (prim->kind == FB_PRIM_CONSTANT)
    return fb_dtype_is_float (value->type.dtype) && isinf (prim->params.constant.real);
  if (prim->kind == FB_PRIM_INPUT)
    return prim->fill.kind == FB_FILL_VALUES || prim->fill.kind == FB_FILL_FILE;
  for (int slot = 0; prim->kind == FB_PRIM_POINTWISE && slot < prim->n_operands; slot++)
    if (depth == 0 || may_be_masked (prim->operands[slot], depth - 1))
      return TRUE;
  return FALSE;
}

static FbTerm
softmax (Call *call, int *n_results)
{
  const FbPrim *prim = call->prim;
  gint64 axis[FB_MAX_RANK] = { 0 };
  list_axes (call, axis);

  gboolean wants_more = prim->outputs[1] || prim->outputs[2] || prim->outputs[3];
  if (!wants_more && !call->in[1].text && !may_be_masked (prim->operands[0], 8))
    return ATOM (call, "torch.softmax(%s, dim=%" G_GINT64_FORMAT ")", operand (call, 0).text,
                 axis[0]);

  call->dtype = prim->compute;
  *n_results = wants_more ? prim->n_outputs : 1;
  return ATOM (call, "softmax(%s, %" G_GINT64_FORMAT "%s%s)%s", operand (call, 0).text, axis[0],
               call->in[1].text ? ", sink=" : "", call->in[1].text ? operand (call, 1).text : "",
               wants_more ? "" : "[0]");
}

static FbTerm
norm (Call *call)
{
  const FbParams *params = &call->prim->params;
  gint64 axes[FB_MAX_RANK];
  int count = list_axes (call, axes);
  const gint64 *shape = call->type->shape + call->type->rank - count;
  FbType row = fb_type (call->dtype, count, shape);

  /* PyTorch's own parameters must have just the normalised shape, and its RMS norm has no bias. */
  gboolean takes_parameters = params->row.centered || !call->in[2].text;
  for (int slot = 1; slot < 3; slot++)
    takes_parameters &=
      !call->in[slot].text || fb_type_same_shape (&call->prim->operands[slot]->type, &row);
  if (!takes_parameters)
    call->dtype = call->prim->compute;

  g_autoptr (GString) more = g_string_new (NULL);
  for (int slot = 1; slot < 3; slot++)
    if (call->in[slot].text && takes_parameters)
      g_string_append_printf (more, ", %s=%s", slot == 1 ? "weight" : "bias",
                              operand (call, slot).text);
  FbTerm y = ATOM (call, "F.%s(%s, %s%s, eps=%s)", params->row.centered ? "layer_norm" : "rms_norm",
                   operand (call, 0).text, tuple (call, shape, count), more->str,
                   fb_term_real (call->strings, params->row.epsilon));
  for (int slot = 1; slot < 3; slot++)
    if (call->in[slot].text && !takes_parameters)
      y = fb_term_format (call->strings, FB_BINDS_SUM, call->dtype, "%s %s %s", y.text,
                          slot == 1 ? "*" : "+", converted_receiver (call, slot));
  return y;
}

/* Either pass. */
static FbTerm
training_norm (Call *call, int *n_results)
{
  const FbPrim *prim = call->prim;
  gint64 axes[FB_MAX_RANK];
  int count = list_axes (call, axes);
  g_autoptr (GPtrArray) arguments = fb_code_list ();

  call->dtype = prim->compute;
  *n_results = prim->n_outputs;
  for (int slot = 0; slot < prim->n_operands; slot++)
    fb_code_add (arguments, "%s", call->in[slot].text ? operand (call, slot).text : "None");
  fb_code_add (arguments, "%s", tuple (call, axes, count));
  if (prim->kind == FB_PRIM_NORM_BACKWARD)
    return ATOM (call, "norm_backward(%s)", keep (call, fb_code_join (arguments)));
  return ATOM (call, "norm_with_statistics(%s, %s%s)", keep (call, fb_code_join (arguments)),
               fb_term_real (call->strings, prim->params.row.epsilon),
               prim->params.row.centered ? "" : ", centered=False");
}

/* With each head repeated for those that share it. */
static FbTerm
matrix (const Call *call, int slot)
{
  const FbType *type = &call->prim->operands[slot]->type;
  FbTerm x = operand (call, slot);
  for (int axis = 0; axis < type->rank - 2; axis++)
    if (type->shape[axis] > 1 && type->shape[axis] < call->type->shape[axis])
      x = ATOM (call, "%s.repeat_interleave(%" G_GINT64_FORMAT ", dim=%d)",
                fb_term_within (call->strings, x, FB_BINDS_ATOM),
                call->type->shape[axis] / type->shape[axis], axis);
  return x;
}

static FbTerm
matmul (const Call *call)
{
  FbTerm a = matrix (call, 0), b = matrix (call, 1);
  if (!call->in[2].text && !call->in[3].text && !call->in[4].text)
    return fb_term_format (call->strings, FB_BINDS_MATMUL, call->dtype, "%s @ %s",
                           fb_term_within (call->strings, a, FB_BINDS_SIGN),
                           fb_term_within (call->strings, b, FB_BINDS_SIGN));
  return ATOM (call, "masked_matmul(%s, %s%s%s%s, padding=%s)", a.text, b.text,
               keyword (call, "m", 2), keyword (call, "n", 3), keyword (call, "k", 4),
               fb_term_real (call->strings, call->prim->params.padding_value));
}

static FbTerm
grouped_matmul (const Call *call)
{
  const FbParams *params = &call->prim->params;
  const char *rows = params->grouped.mode == FB_GROUPED_GATHER ? keyword (call, "gather", 3) : "";
  if (params->grouped.mode == FB_GROUPED_SCATTER)
    rows = ATOM (call, ", scatter=%s * %" G_GINT64_FORMAT " + %s", receiver (call, 3),
                 params->grouped.top_k, call->in[4].text ? receiver (call, 4) : "0")
             .text;
  return ATOM (call, "grouped_matmul(%s, %s, %s%s)", operand (call, 0).text, operand (call, 1).text,
               receiver (call, 2), rows);
}

static const char *
padded (const Call *call, const char *x, const gint64 *pre, const gint64 *post)
{
  int n_spatial = call->type->rank - 2;
  gint64 sizes[2 * FB_MAX_SPATIAL];
  for (int i = 0; i < n_spatial; i++) {
    sizes[2 * i] = pre[n_spatial - 1 - i];
    sizes[2 * i + 1] = post[n_spatial - 1 - i];
  }
  return ATOM (call, "F.pad(%s, %s)", x, tuple (call, sizes, 2 * n_spatial)).text;
}

/* ", name=values", unless each is @usual. */
static const char *
unusual (const Call *call, const char *name, const gint64 *values, gint64 usual)
{
  for (int i = 0; i < call->type->rank - 2; i++)
    if (values[i] != usual)
      return ATOM (call, ", %s=%s", name, per_axis (call, values)).text;
  return "";
}

static gboolean
is_symmetric (const Call *call, const FbStencil *window)
{
  return memcmp (window->pre, window->post, (call->type->rank - 2) * sizeof (gint64)) == 0;
}

static FbTerm
conv (const Call *call)
{
  const FbStencil *window = &call->prim->params.conv.window;
  gint64 groups = call->prim->params.conv.groups;
  int n_spatial = call->type->rank - 2;
  const char *x = operand (call, 0).text, *w = operand (call, 1).text;
  const char *padding = unusual (call, "padding", window->pre, 0);
  const char *options =
    ATOM (call, "%s%s%s", unusual (call, "stride", window->stride, 1),
          unusual (call, "dilation", window->dilation, 1),
          groups > 1 ? ATOM (call, ", groups=%" G_GINT64_FORMAT, groups).text : "")
      .text;

  if (call->prim->kind == FB_PRIM_CONV && is_symmetric (call, window))
    return ATOM (call, "F.conv%dd(%s, %s%s%s)", n_spatial, x, w, padding, options);
  if (call->prim->kind == FB_PRIM_CONV)
    return ATOM (call, "F.conv%dd(%s, %s%s)", n_spatial,
                 padded (call, x, window->pre, window->post), w, options);

  /* The padding is cut from the full result, and zeros make up what the output wants beyond it. */
  gint64 before[FB_MAX_SPATIAL], after[FB_MAX_SPATIAL], extra[FB_MAX_SPATIAL];
  gboolean is_usual = TRUE;
  for (int i = 0; i < n_spatial; i++) {
    gint64 full = (call->prim->operands[0]->type.shape[i + 2] - 1) * window->stride[i]
                  + (window->size[i] - 1) * window->dilation[i] + 1;
    before[i] = -window->pre[i];
    after[i] = call->type->shape[i + 2] + window->pre[i] - full;
    extra[i] = after[i] + window->pre[i];
    is_usual &= extra[i] >= 0 && extra[i] < window->stride[i];
  }
  FbTerm y =
    ATOM (call, "F.conv_transpose%dd(%s, %s%s%s%s)", n_spatial, x, w, is_usual ? padding : "",
          is_usual ? unusual (call, "output_padding", extra, 0) : "", options);
  return is_usual ? y : ATOM (call, "%s", padded (call, y.text, before, after));
}

static FbTerm
conv_weights (const Call *call)
{
  const FbStencil *window = &call->prim->params.conv.window;
  gint64 groups = call->prim->params.conv.groups;
  gboolean is_usual = is_symmetric (call, window);
  const char *x = operand (call, 0).text;

  return ATOM (call, "torch.nn.grad.conv%dd_weight(%s, %s, %s%s%s%s%s)", call->type->rank - 2,
               is_usual ? x : padded (call, x, window->pre, window->post),
               tuple (call, call->type->shape, call->type->rank), operand (call, 1).text,
               unusual (call, "stride", window->stride, 1),
               is_usual ? unusual (call, "padding", window->pre, 0) : "",
               unusual (call, "dilation", window->dilation, 1),
               groups > 1 ? ATOM (call, ", groups=%" G_GINT64_FORMAT, groups).text : "");
}

static FbTerm
pool (Call *call, int *n_results)
{
  static const char *const paddings[] = {
    [FB_PAD_ZERO] = "0.0", [FB_PAD_NEG_INF] = "-math.inf", [FB_PAD_EDGE] = "\"edge\""
  };
  const FbParams *params = &call->prim->params;
  const FbStencil *window = &params->pool.window;
  FbPoolMode mode = params->pool.mode;
  int n_spatial = call->type->rank - 2;

  const char *padding = unusual (call, "padding", window->pre, 0);
  gboolean is_usual =
    !call->prim->outputs[1] && is_symmetric (call, window) && fb_dtype_is_float (call->dtype)
    && (!*padding || mode == FB_POOL_AVG_EXCLUDE
        || params->pool.padding == (mode == FB_POOL_MAX ? FB_PAD_NEG_INF : FB_PAD_ZERO));
  for (int i = 0; i < n_spatial; i++)
    is_usual &= window->pre[i] <= window->size[i] / 2
                && window->size[i] <= call->prim->operands[0]->type.shape[i + 2];
  if (n_spatial == 3 || !is_usual)
    call->dtype = call->prim->compute == FB_I64 ? FB_F64 : call->prim->compute;

  if (is_usual)
    return ATOM (call, "F.%s_pool%dd(%s, %s, stride=%s%s%s)", mode == FB_POOL_MAX ? "max" : "avg",
                 n_spatial, operand (call, 0).text, per_axis (call, window->size),
                 per_axis (call, window->stride), padding,
                 mode == FB_POOL_AVG_EXCLUDE ? ", count_include_pad=False" : "");
  *n_results = call->prim->outputs[1] ? 2 : 1;
  return ATOM (call, "pool(%s, \"%s\", %s, %s, %s, %s, %s)%s", operand (call, 0).text,
               fb_frontend_poolings[mode].ours, tuple (call, window->size, n_spatial),
               tuple (call, window->stride, n_spatial), tuple (call, window->pre, n_spatial),
               tuple (call, window->post, n_spatial), paddings[params->pool.padding],
               *n_results == 1 ? "[0]" : "");
}

static FbTerm
pool_backward (Call *call)
{
  const FbParams *params = &call->prim->params;
  const FbStencil *window = &params->pool.window;
  int n_spatial = call->type->rank - 2;

  call->dtype = call->prim->compute;
  return ATOM (call, "pool_backward(%s, %s, \"%s\", %s, %s, %s, %s%s)", operand (call, 0).text,
               tuple (call, call->type->shape, call->type->rank),
               fb_frontend_poolings[params->pool.mode].ours, tuple (call, window->size, n_spatial),
               tuple (call, window->stride, n_spatial), tuple (call, window->pre, n_spatial),
               tuple (call, window->post, n_spatial), keyword (call, "index", 1));
}

static const char *
fractions (const Call *call, const FbFraction *values)
{
  g_autoptr (GPtrArray) items = fb_code_list ();
  for (int i = 0; i < call->type->rank - 2; i++)
    fb_code_add (items, "\"%s\"", keep (call, fb_fraction_format (values[i])));
  return keep (call, fb_code_join (items));
}

/* Whether it is PyTorch's own linear interpolation. That rounds the equal values at an edge apart,
 * which would move the index of a pooling. */
static gboolean
is_half_pixel (const Call *call)
{
  const FbParams *params = &call->prim->params;
  for (int i = 0; i < call->type->rank - 2; i++) {
    gint64 in = call->prim->operands[0]->type.shape[i + 2], out = call->type->shape[i + 2];
    if (fb_fraction_compare (params->interpolate.step[i], fb_fraction (in, out)) != 0
        || fb_fraction_compare (params->interpolate.origin[i], fb_fraction (in - out, 2 * out))
             != 0)
      return FALSE;
  }
  FB_EACH (FbPrim, user, call->prim->outputs[0]->users)
    if (user->kind == FB_PRIM_POOL && user->outputs[1])
      return FALSE;
  return params->interpolate.mode == FB_SAMPLE_LINEAR;
}

static FbTerm
interpolate (Call *call)
{
  static const char *const modes[] = {
    [FB_SAMPLE_FLOOR] = "floor", [FB_SAMPLE_ROUND] = "round", [FB_SAMPLE_LINEAR] = "linear"
  };
  const FbParams *params = &call->prim->params;
  if (is_half_pixel (call))
    return ATOM (call, "F.interpolate(%s, %s, mode=\"%slinear\")", operand (call, 0).text,
                 tuple (call, call->type->shape + 2, call->type->rank - 2),
                 (const char *[]){ "", "bi", "tri" }[call->type->rank - 3]);

  call->dtype = call->prim->compute;
  return ATOM (
    call, "interpolate(%s, \"%s\", %s, origin=[%s], step=[%s])", operand (call, 0).text,
    modes[params->interpolate.mode], tuple (call, call->type->shape + 2, call->type->rank - 2),
    fractions (call, params->interpolate.origin), fractions (call, params->interpolate.step));
}

static FbTerm
concat (Call *call)
{
  g_autoptr (GPtrArray) parts = fb_code_list ();
  call->dtype = call->type->dtype;
  for (int slot = 0; slot < call->prim->n_operands; slot++)
    fb_code_add (parts, "%s", operand (call, slot).text);
  return ATOM (call, "torch.cat([%s], dim=%d)", keep (call, fb_code_join (parts)),
               call->prim->params.axis);
}

static FbTerm
gather (Call *call)
{
  g_autoptr (GString) before = g_string_new (NULL);
  for (int axis = 0; axis < call->prim->params.axis; axis++)
    g_string_append (before, ":, ");
  FbTerm indices = fb_term_convert (call->strings, call->in[1], FB_I64);
  call->dtype = call->in[0].dtype;
  return ATOM (call, "%s[%s%s]", receiver (call, 0), before->str, indices.text);
}

static FbTerm
bitcast (Call *call)
{
  FbDtype from = call->in[0].dtype, to = call->type->dtype;
  const char *shape = tuple (call, call->type->shape, call->type->rank);
  const char *bits =
    fb_dtype_is_storage (from)
      ? ATOM (call, "encode(%s, \"%s\")", receiver (call, 0), fb_dtype_name (from)).text
      : ATOM (call, "%s.flatten().clone()", receiver (call, 0)).text;

  call->dtype = to;
  if (fb_dtype_is_storage (to))
    return ATOM (call, "decode(%s, \"%s\", %s)", bits, fb_dtype_name (to), shape);
  return ATOM (call, "%s.view(%s).reshape(%s)", bits, fb_torch_dtype (to), shape);
}

FbTerm
fb_term_of_prim (GStringChunk *strings, const FbPrim *prim, const FbTerm *in, int *n_results)
{
  int n_values = prim->kind == FB_PRIM_NORM ? 3 : fb_prim_multiplies (prim) ? 2 : 1;
  Call call = { strings, prim, &fb_prim_output (prim)->type, in,
                working_dtype (prim, in, n_values) };

  /* PyTorch has no integer products on the GPU, and doubles hold those of bytes exactly. */
  if (fb_prim_is_product (prim) && call.dtype == FB_I64 && fb_dtype_size (in[0].dtype) == 1
      && fb_dtype_size (in[1].dtype) == 1)
    call.dtype = FB_F64;

  *n_results = 1;
  switch (prim->kind) {
  case FB_PRIM_VIEW:
    call.dtype = in[0].dtype;
    return view (&call);
  case FB_PRIM_POINTWISE:
    return fb_term_of_pointwise (strings, prim, in);
  case FB_PRIM_INDEX:
    call.dtype = FB_I32;
    return ATOM (&call, "positions(%s, %d, device)",
                 tuple (&call, call.type->shape, call.type->rank), prim->params.axis);
  case FB_PRIM_REDUCE:
    return reduce (&call);
  case FB_PRIM_SOFTMAX:
    return softmax (&call, n_results);
  case FB_PRIM_NORM:
    return norm (&call);
  case FB_PRIM_MATMUL:
    return matmul (&call);
  case FB_PRIM_GROUPED_MATMUL:
    return grouped_matmul (&call);
  case FB_PRIM_CONV:
  case FB_PRIM_CONV_TRANSPOSE:
    return conv (&call);
  case FB_PRIM_POOL:
    return pool (&call, n_results);
  case FB_PRIM_INTERPOLATE:
    return interpolate (&call);
  case FB_PRIM_CONCAT:
    return concat (&call);
  case FB_PRIM_GATHER:
    return gather (&call);
  case FB_PRIM_GATHER_ELEMENTS:
    return fb_term_of_gather_elements (strings, prim, in);
  case FB_PRIM_SCATTER:
    return fb_term_of_scatter (strings, prim, in);
  case FB_PRIM_SORT:
    *n_results = prim->n_outputs;
    return fb_term_of_sort (strings, prim, in);
  case FB_PRIM_SCAN:
    return fb_term_of_scan (strings, prim, in);
  case FB_PRIM_BITCAST:
    return bitcast (&call);
  case FB_PRIM_ATTENTION:
    return fb_term_of_attention (strings, prim, in, n_results);
  case FB_PRIM_ROUTING:
    *n_results = prim->n_outputs;
    call.dtype = prim->compute;
    return ATOM (&call, "route(%s, %" G_GINT64_FORMAT ")", operand (&call, 0).text,
                 prim->params.grouped.top_k);
  case FB_PRIM_ATTENTION_BACKWARD:
    return fb_term_of_attention_backward (strings, prim, in, n_results);
  case FB_PRIM_NORM_TRAINING:
  case FB_PRIM_NORM_BACKWARD:
    return training_norm (&call, n_results);
  case FB_PRIM_POOL_BACKWARD:
    return pool_backward (&call);
  case FB_PRIM_GROUPED_WEIGHTS:
    return ATOM (&call, "grouped_weights(%s, %s, %s)", operand (&call, 0).text,
                 operand (&call, 1).text, receiver (&call, 2));
  case FB_PRIM_CONV_WEIGHTS:
    return conv_weights (&call);
  case FB_PRIM_INPUT:
  case FB_PRIM_CONSTANT:
    break;
  }
  g_assert_not_reached ();
}
