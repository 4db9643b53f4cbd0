/* Making norms, and recognising those that are spelt out. */
#include "interop/model/build.h"
#include "interop/model/private.h"

static JsonObject *
norm_attrs (const char *key, JsonNode *value, double epsilon)
{
  return fb_json_object (key, value, "epsilon", fb_json_real (epsilon), NULL);
}

/* A constant that does nothing as a scale or a bias is left out. */
static FbSym *
unless_neutral (FbSym *parameter, double neutral)
{
  if (!parameter || parameter->varies || parameter->has_weights)
    return parameter;

  g_autoptr (FbTensor) values = fb_sym_evaluate (parameter, FALSE);
  for (gint64 i = 0; values && i < fb_sym_count (parameter); i++)
    if (fb_tensor_get (values, i) != neutral)
      return parameter;
  return values ? NULL : parameter;
}

FbSym *
fb_sym_norm (const char *op, FbSym *x, gint64 axis, FbSym *scale, FbSym *bias, double epsilon)
{
  int at = fb_model_axis (x->model, axis, x->shape.rank), rank = x->shape.rank;
  FbSym *draft =
    fb_sym_draft (x->model, op, x->shape,
                  norm_attrs ("axis", at >= rank - 1 ? NULL : fb_json_int (at - rank), epsilon));

  draft->axis = at;
  fb_sym_wire (draft, "x", x);
  fb_sym_wire (draft, "scale", unless_neutral (scale, 1));
  fb_sym_wire (draft, "bias", unless_neutral (bias, 0));
  return fb_sym_finish (draft);
}

FbSym *
fb_sym_group_norm (FbSym *x, const FbSymInt *groups, FbSym *scale, FbSym *bias, double epsilon)
{
  return fb_sym_make ("group_norm", x->shape,
                      norm_attrs ("groups", fb_json_int (fb_symint_fix (groups)), epsilon), "x", x,
                      "scale", unless_neutral (scale, 1), "bias", unless_neutral (bias, 0), NULL);
}

FbSym *
fb_sym_batch_norm (FbSym *x, FbSym *mean, FbSym *var, FbSym *scale, FbSym *bias, double epsilon)
{
  return fb_sym_make ("batch_norm", x->shape,
                      fb_json_object ("epsilon", fb_json_real (epsilon), NULL), "x", x, "mean",
                      mean, "var", var, "scale", scale, "bias", bias, NULL);
}

static gboolean
is_norm (const FbSym *term)
{
  return fb_sym_is (term, "layer_norm") || fb_sym_is (term, "rms_norm")
         || fb_sym_is (term, "group_norm");
}

static FbSym *
remake (const FbSym *norm, FbSym *x, FbSym *scale, FbSym *bias)
{
  double epsilon = fb_json_get_real (norm->attrs, "epsilon", 0);

  if (!fb_sym_is (norm, "group_norm"))
    return fb_sym_norm (norm->op, x, norm->axis, scale, bias, epsilon);
  return fb_sym_group_norm (x, fb_model_size (x->model, fb_json_get_int (norm->attrs, "groups", 0)),
                            scale, bias, epsilon);
}

/* The first axis of the row, if @term is the mean of each row with its axes kept. Else -1. */
static int
get_row_of_mean (const FbSym *term)
{
  if (!fb_sym_is (term, "reduce") || term->shape.rank != term->in[0]->shape.rank
      || !g_str_equal (fb_json_get_string (term->attrs, "mode", ""), "mean"))
    return -1;

  guint axes = fb_sym_get_axes (term);
  int first = g_bit_nth_lsf (axes, -1);
  return axes == (FB_ALL_AXES (term) >> first << first) ? first : -1;
}

/* @x over the root of @mean_square. */
static FbSym *
recognise_rms (FbSym *x, FbSym *mean_square)
{
  double epsilon = 0;
  FbSym *mean = fb_sym_beside_number (mean_square, "add", &epsilon);
  int axis = get_row_of_mean (mean);

  if (axis < 0)
    return NULL;

  FbSym *square = mean->in[0];
  if (!(fb_sym_is (square, "pow") && fb_sym_is_number (square->in[1], 2))
      && !(fb_sym_is (square, "mul") && square->in[0] == square->in[1]))
    return NULL;

  FbSym *root = square->in[0];
  gboolean is_widened = fb_sym_is (root, "cast") && root->in[0] == x && root->dtype == FB_F32;
  return root == x || is_widened ? fb_sym_norm ("rms_norm", root, axis, NULL, NULL, epsilon) : NULL;
}

/* @parameter as the scale or bias of @norm, if it has an entry for each of its features. */
static FbSym *
as_parameter (const FbSym *norm, FbSym *parameter)
{
  FbModel *model = norm->model;
  gboolean by_channel = fb_sym_is (norm, "group_norm");
  int first = by_channel ? 1 : norm->axis, end = by_channel ? 2 : norm->shape.rank;
  int lead = norm->shape.rank - parameter->shape.rank;

  if (parameter->varies || parameter->is_weak || lead < 0 || lead > first
      || norm->scope != model->scope)
    return NULL;
  for (int i = lead; i < norm->shape.rank; i++)
    if (parameter->shape.at[i - lead] != (i >= first && i < end ? norm->shape.at[i] : model->one))
      return NULL;
  return fb_sym_reshape (parameter, fb_shape_new (model, end - first, norm->shape.at + first));
}

static FbSym *
absorb (FbSym *norm, FbSym *operand, gboolean is_scale)
{
  if (!is_norm (norm) || fb_sym_get (norm, "bias") || (is_scale && fb_sym_get (norm, "scale"))
      || !(operand = as_parameter (norm, operand)))
    return NULL;
  return is_scale ? remake (norm, norm->in[0], operand, NULL)
                  : remake (norm, norm->in[0], fb_sym_get (norm, "scale"), operand);
}

/* ONNX has a group norm as an instance norm between two reshapes. */
static FbSym *
recognise_groups (FbSym *draft, FbSym *norm)
{
  const FbSymInt *groups = norm->shape.at[1];

  if (norm->n_in > 1 || !fb_sym_is (norm->in[0], "reshape") || draft->shape.rank < 2
      || !fb_symint_is (groups, fb_json_get_int (norm->attrs, "groups", 0))
      || draft->shape.at[0] != norm->shape.at[0]
      || !fb_symint_is (fb_symint_mod (draft->shape.at[1], groups), 0))
    return NULL;
  return remake (norm, fb_sym_reshape (norm->in[0], draft->shape), NULL, NULL);
}

FbSym *
fb_sym_match_norm (FbSym *draft)
{
  FbSym *x = draft->in[0], *found = NULL;
  gboolean is_product = fb_sym_is (draft, "mul");

  for (int i = 0; i < 2 && !found && (is_product || fb_sym_is (draft, "add")); i++) {
    FbSym *a = draft->in[i], *b = draft->in[1 - i];

    found = is_product && fb_sym_is (b, "rsqrt") ? recognise_rms (a, b->in[0])
                                                 : absorb (a, b, is_product);
  }
  if (fb_sym_is (draft, "div") && fb_sym_is (draft->in[1], "sqrt"))
    return recognise_rms (x, draft->in[1]->in[0]);
  if (fb_sym_is (draft, "rms_norm") && fb_sym_is (x, "sub")
      && get_row_of_mean (x->in[1]) == draft->axis && x->in[1]->in[0] == x->in[0])
    return fb_sym_norm ("layer_norm", x->in[0], draft->axis, fb_sym_get (draft, "scale"),
                        fb_sym_get (draft, "bias"), fb_json_get_real (draft->attrs, "epsilon", 0));
  /* A norm computes in f32 in any case. */
  if (fb_sym_is (draft, "cast") && is_norm (x) && x->dtype == FB_F32 && fb_sym_is (x->in[0], "cast")
      && x->in[0]->in[0]->dtype == draft->dtype && fb_dtype_is_float (draft->dtype)
      && draft->dtype != FB_F64)
    return remake (x, x->in[0]->in[0], fb_sym_get (x, "scale"), fb_sym_get (x, "bias"));
  if (fb_sym_is (draft, "reshape") && fb_sym_is (x, "group_norm"))
    return recognise_groups (draft, x);
  return found;
}
