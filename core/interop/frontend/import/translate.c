#include "interop/frontend/import/translate.h"

#include "base/error.h"
#include "base/text.h"
#include "interop/common/views.h"
#include "interop/common/vocabulary.h"
#include "ops/op.h"

#define USUAL_EPSILON 1e-5

typedef struct {
  const char *theirs;
  const char *ours; /* NULL for an input that becomes an attribute */
} Rename;

typedef struct {
  const char *tag, *op;
  const Rename *inputs, *outputs;
  gboolean (*attributes) (const FbForeignNode *node, FbTranslation *t, GError **error);
} Rule;

#define RENAMES(...) ((const Rename[]){ __VA_ARGS__, { NULL } })

static gboolean
lack (GError **error, const char *what)
{
  return fb_fail (error, FB_ERROR_REFUSED, "Fuseboard has no %s", what);
}

static gboolean
is_set (const FbForeignNode *node, const char *key)
{
  JsonNode *value = fb_json_get (node->json, key);
  return value && !JSON_NODE_HOLDS_NULL (value);
}

static void
copy_attr (const FbForeignNode *node, FbTranslation *t, const char *theirs, const char *ours)
{
  JsonNode *value = fb_json_get (node->json, theirs);
  gboolean is_empty = fb_json_as_array (value) && fb_json_length (fb_json_as_array (value)) == 0;
  if (is_set (node, theirs) && !is_empty)
    fb_json_set (t->attrs, ours, json_node_copy (value));
}

static double
get_f32 (const FbForeignNode *node, const char *key, double usual)
{
  return fb_frontend_read_f32 (fb_json_get (node->json, key), usual);
}

static void
copy_f32 (const FbForeignNode *node, FbTranslation *t, const char *theirs, const char *ours,
          double usual)
{
  if (get_f32 (node, theirs, usual) != usual)
    fb_json_set (t->attrs, ours, fb_json_real (get_f32 (node, theirs, usual)));
}

static gboolean
copy_word (const FbForeignNode *node, FbTranslation *t, const char *theirs, const char *ours,
           const FbFrontendWord *words)
{
  const char *word = fb_frontend_our_word (words, fb_json_get_string (node->json, theirs, NULL));
  fb_json_set (t->attrs, ours, fb_json_string (word));
  return word != NULL;
}

/* The number in the input @port, as the attribute @ours. */
static void
copy_scalar (const FbForeignNode *node, FbTranslation *t, const char *port, const char *ours,
             double guess)
{
  JsonNode *value = fb_foreign_value (fb_foreign_input (node, port));
  if (!value) {
    char text[G_ASCII_DTOSTR_BUF_SIZE];
    value = fb_json_real (guess);
    g_ptr_array_add (t->guesses,
                     g_strdup_printf ("the program passes %s at run time, so %s stands in for it",
                                      ours, fb_format_double (text, guess)));
  }
  fb_json_set (t->attrs, ours, value);
}

/* Of rank 0 if the port or its shape is missing. */
static FbType
type_at (const FbForeignTensor *tensor)
{
  return tensor ? tensor->type : (FbType){ 0 };
}

static void
add_port (GArray *ports, const char *name, FbForeignTensor *tensor)
{
  FbForeignPort port = { name, tensor };
  if (tensor)
    g_array_append_val (ports, port);
}

static gboolean
pointwise (const FbForeignNode *node, FbTranslation *t, GError **error)
{
  static const char *const ports[][3] = { { "x" }, { "a", "b" }, { "a", "b", "cond" } };
  static const char *const slots[] = { "IN_0", "IN_1", "IN_2" };
  const FbFrontendFunction *function = fb_frontend_find_function (fb_foreign_mode (node));

  if (function) {
    t->op = function->op;
  } else if (g_str_equal (fb_foreign_mode (node), "GEN_INDEX")) {
    t->op = "index";
    copy_attr (node, t, "axis", "axis");
  } else {
    return lack (error, "pointwise function of this mode");
  }
  int arity = function ? fb_function_arity (function->fn) : 1;
  g_assert (arity <= (int)G_N_ELEMENTS (slots));
  for (int i = 0; i < arity; i++)
    add_port (t->inputs, ports[arity - 1][i], fb_foreign_input (node, slots[i]));

  if (get_f32 (node, "relu_lower_clip", 0) != 0)
    return lack (error, "relu with a lower clip other than 0");
  if (get_f32 (node, "swish_beta", 1) != 1)
    return lack (error, "swish with a beta other than 1");
  copy_f32 (node, t, "relu_lower_clip_slope", "slope", 0);
  copy_f32 (node, t, "relu_upper_clip", "max", INFINITY);
  copy_f32 (node, t, "elu_alpha", "alpha", 1);
  copy_f32 (node, t, "softplus_beta", "beta", 1);
  return TRUE;
}

static gboolean
matmul (const FbForeignNode *node, FbTranslation *t, GError **error)
{
  copy_f32 (node, t, "padding_value", "padding_value", 0);
  return TRUE;
}

static gboolean
matmul_fp8 (const FbForeignNode *node, FbTranslation *t, GError **error)
{
  FbType a = type_at (fb_foreign_input (node, "A")), c = type_at (fb_foreign_output (node, "C"));
  if (a.rank == 4 && c.rank == 4 && c.shape[1] < a.shape[1])
    fb_json_set (t->attrs, "heads", fb_json_int (c.shape[1]));
  return matmul (node, t, error);
}

/* The frontend has no list of axes: the result's shape says which are reduced. */
static gboolean
reduction (const FbForeignNode *node, FbTranslation *t, GError **error)
{
  FbType x = type_at (fb_foreign_input (node, "X")), y = type_at (fb_foreign_output (node, "Y"));
  if (!copy_word (node, t, "mode", "mode", fb_frontend_reductions))
    return lack (error, "reduction of this mode");
  if (y.rank == 0)
    return fb_fail (error, FB_ERROR_REFUSED, "its result has no shape to say what is reduced");

  gint64 axes[FB_MAX_RANK];
  int n_axes = 0;
  for (int i = 0; i < y.rank; i++) {
    if (y.shape[i] == 1)
      axes[n_axes++] = i;
    else if (x.rank == y.rank && x.shape[i] != y.shape[i])
      return lack (error, "reduction that leaves more than one entry of an axis");
  }
  if (n_axes == 0)
    return lack (error, "reduction over no axis");

  /* An axis that had extent 1 before would only clutter the list. */
  int n_long = 0;
  for (int i = 0; i < n_axes; i++)
    if (x.rank != y.rank || x.shape[axes[i]] > 1)
      axes[n_long++] = axes[i];
  fb_json_set (t->attrs, "axes", fb_json_ints (axes, MAX (n_long, 1)));
  return TRUE;
}

static gboolean
softmax (const FbForeignNode *node, FbTranslation *t, GError **error)
{
  copy_attr (node, t, "axis", "axis");
  if (fb_json_get_bool (node->json, "stats_use_log2", FALSE))
    return lack (error, "statistics to the base 2");
  return TRUE;
}

static void
copy_window (const FbForeignNode *node, FbTranslation *t)
{
  static const char *const keys[] = { "window", "stride", "dilation", "pre_padding",
                                      "post_padding" };
  for (gsize i = 0; i < G_N_ELEMENTS (keys); i++)
    copy_attr (node, t, keys[i], keys[i]);
}

static gboolean
doubles (const FbType *x, const FbType *y)
{
  for (int i = 2; i < x->rank; i++)
    if (y->rank != x->rank || y->shape[i] != 2 * x->shape[i])
      return FALSE;
  return x->rank > 2;
}

static gboolean
resample (const FbForeignNode *node, FbTranslation *t, GError **error)
{
  static const FbFrontendWord samplings[] = { { "nearest", "NEAREST" },
                                              { "bilinear", "BILINEAR" },
                                              { NULL } };
  FbType x = type_at (fb_foreign_input (node, "X")), y = type_at (fb_foreign_output (node, "Y"));

  if (copy_word (node, t, "resample_mode", "mode", fb_frontend_poolings)) {
    copy_word (node, t, "padding_mode", "padding_mode", fb_frontend_paddings);
    copy_window (node, t);
  } else if (!copy_word (node, t, "resample_mode", "mode", samplings)) {
    return lack (error, "resampling of this mode");
  } else if (doubles (&x, &y)) {
    fb_json_set (t->attrs, "scale", fb_json_int (2));
  } else {
    copy_window (node, t);
    g_ptr_array_add (t->guesses, g_strdup ("the JSON keeps only the numerators of the window, the "
                                           "stride and the paddings, so check them"));
  }
  return TRUE;
}

static gboolean
conv (const FbForeignNode *node, FbTranslation *t, GError **error)
{
  if (g_str_equal (fb_json_get_string (node->json, "math_mode", ""), "CONVOLUTION"))
    return lack (error, "convolution that flips its filter");
  copy_window (node, t);
  return TRUE;
}

/* The gradient of a convolution, whose result's shape gives the groups and the output padding. */
static gboolean
conv_transpose (const FbForeignNode *node, FbTranslation *t, GError **error)
{
  FbType dy = type_at (fb_foreign_input (node, "DY")), w = type_at (fb_foreign_input (node, "W"));
  FbType dx = type_at (fb_foreign_output (node, "DX"));
  if (dx.rank < 3 || dy.rank != dx.rank || w.rank != dx.rank)
    return conv (node, t, error);

  static const char *const keys[] = { "stride", "dilation", "pre_padding", "post_padding" };
  gint64 window[G_N_ELEMENTS (keys)][FB_MAX_RANK] = { 0 }, extra[FB_MAX_RANK];
  for (gsize k = 0; k < G_N_ELEMENTS (keys); k++)
    fb_json_get_ints (node->json, keys[k], window[k], FB_MAX_RANK);
  for (int i = 0; i < dx.rank - 2; i++) {
    /* In doubles, since the file's numbers could overflow. */
    double reached = (double)(dy.shape[i + 2] - 1) * (double)window[0][i]
                     + (double)(w.shape[i + 2] - 1) * (double)window[1][i] + 1
                     - (double)window[2][i] - (double)window[3][i];
    extra[i] = (gint64)CLAMP ((double)dx.shape[i + 2] - reached, 0, G_MAXINT);
  }
  fb_json_set (t->attrs, "output_padding", fb_json_ints (extra, dx.rank - 2));
  fb_json_set (t->attrs, "groups", fb_json_int (dx.shape[1] / w.shape[1]));
  return conv (node, t, error);
}

static gboolean
grouped_matmul (const FbForeignNode *node, FbTranslation *t, GError **error)
{
  copy_word (node, t, "mode", "mode", fb_frontend_grouped_modes);
  if (fb_json_get_int (node->json, "top_k", 0) > 1)
    copy_attr (node, t, "top_k", "top_k");
  return TRUE;
}

static gboolean
slice (const FbForeignNode *node, FbTranslation *t, GError **error)
{
  JsonArray *ranges = fb_json_get_array (node->json, "slices");
  JsonArray *steps = fb_json_get_array (node->json, "slice_strides");
  FbType x = type_at (fb_foreign_input (node, "X"));

  for (guint i = 0; i < fb_json_length (ranges); i++) {
    JsonArray *bounds = fb_json_as_array (fb_json_at (ranges, i));
    gint64 range[] = { fb_json_as_int (fb_json_at (bounds, 0), 0),
                       fb_json_as_int (fb_json_at (bounds, 1), 0),
                       fb_json_as_int (fb_json_at (steps, i), 1) };
    gboolean is_all = (int)i < x.rank && range[0] == 0 && range[1] == x.shape[i] && range[2] == 1;
    fb_json_push (t->attrs, "slices",
                  is_all ? fb_json_null () : fb_json_ints (range, range[2] == 1 ? 2 : 3));
  }
  return TRUE;
}

static gboolean
transpose (const FbForeignNode *node, FbTranslation *t, GError **error)
{
  copy_attr (node, t, "permutation", "perm");
  return TRUE;
}

/* Unless it is LOGICAL, the frontend's reshape lays other strides over the same memory, which is
 * also how its users transpose. */
static gboolean
reshape (const FbForeignNode *node, FbTranslation *t, GError **error)
{
  FbForeignTensor *result = fb_foreign_output (node, "Y");
  FbType x = type_at (fb_foreign_input (node, "X")), y = type_at (result);
  gboolean is_logical =
    g_str_equal (fb_json_get_string (node->json, "reshape_mode", ""), "LOGICAL");

  if (y.rank == 0) {
    copy_attr (node, t, "dim", "shape");
    return TRUE;
  }
  fb_json_set (t->attrs, "shape", fb_json_ints (y.shape, y.rank));
  if (!is_logical && result->has_strides && x.rank > 0 && fb_type_is_dense (&x)
      && fb_type_is_dense (&y)) {
    y.dtype = x.dtype;
    t->views = json_array_new ();
    fb_views_between (t->views, &x, &y);
    if (json_array_get_length (t->views) == 0)
      g_clear_pointer (&t->views, json_array_unref);
  }
  return TRUE;
}

static gboolean
concat (const FbForeignNode *node, FbTranslation *t, GError **error)
{
  copy_attr (node, t, "axis", "axis");
  for (guint i = 0; i < node->inputs->len; i++) {
    g_autofree char *ours = g_strdup_printf ("x%u", i);
    add_port (t->inputs, g_intern_string (ours), fb_foreign_input (node, ours + 1));
  }
  return TRUE;
}

/* The axes that are normalised are those along which the scale varies. */
static gboolean
norm (const FbForeignNode *node, FbTranslation *t, GError **error)
{
  FbType x = type_at (fb_foreign_input (node, "X"));
  FbType scale = type_at (fb_foreign_input (node, "SCALE"));
  int axis = 0;
  while (axis < scale.rank - 1 && scale.shape[axis] == 1)
    axis++;
  for (int i = axis; x.rank == scale.rank && i < x.rank; i++)
    if (scale.shape[i] != x.shape[i])
      return lack (error, "norm over axes other than the last ones");

  if (axis < scale.rank - 1)
    fb_json_set (t->attrs, "axis", fb_json_int (axis - scale.rank));
  if (fb_foreign_input (node, "EPSILON"))
    copy_scalar (node, t, "EPSILON", "epsilon", USUAL_EPSILON);
  return TRUE;
}

static gboolean
attention (const FbForeignNode *node, FbTranslation *t, GError **error)
{
  FbType q = type_at (fb_foreign_input (node, "Q"));
  if (fb_json_get_bool (node->json, "alibi_mask", FALSE))
    return lack (error, "ALiBi mask");
  if (get_f32 (node, "dropout_probability", 0) != 0)
    return lack (error, "dropout");
  if (fb_json_get_int (node->json, "right_bound", 0) != 0)
    return lack (error, "attention band that reaches past the diagonal");

  /* Unlike ours, the frontend's attention does not scale unless it is told to. */
  if (fb_foreign_input (node, "Attn_scale"))
    copy_scalar (node, t, "Attn_scale", "scale",
                 q.rank > 0 ? 1 / sqrt ((double)q.shape[q.rank - 1]) : 1);
  else
    fb_json_set (t->attrs, "scale", fb_json_real (get_f32 (node, "attn_scale_value", 1)));

  if (is_set (node, "right_bound"))
    fb_json_set (t->attrs, "causal", fb_json_bool (TRUE));
  copy_attr (node, t, "left_bound", "window");
  if (g_str_equal (fb_json_get_string (node->json, "diagonal_alignment", ""), "BOTTOM_RIGHT"))
    fb_json_set (t->attrs, "align", fb_json_string ("bottom_right"));
  return softmax (node, t, error);
}

#define X_TO_Y RENAMES ({ "X", "x" }), RENAMES ({ "Y", "y" })
#define OVERRIDES                                                                                  \
  { "M_override", "m_override" }, { "N_override", "n_override" }, { "K_override", "k_override" }
#define NORM_PORTS                                                                                 \
  RENAMES ({ "X", "x" }, { "SCALE", "scale" }, { "BIAS", "bias" }, { "EPSILON" }),                 \
    RENAMES ({ "Y", "y" })

/* A rule without inputs finds them itself. */
static const Rule rules[] = {
  { "POINTWISE", NULL, NULL, RENAMES ({ "OUT_0", "y" }), pointwise },
  { "MATMUL", "matmul", RENAMES ({ "A", "a" }, { "B", "b" }, OVERRIDES), RENAMES ({ "C", "y" }),
    matmul },
  { "MATMUL_FP8", "matmul_fp8",
    RENAMES ({ "A", "a" }, { "B", "b" }, { "Descale_A", "descale_a" }, { "Descale_B", "descale_b" },
             { "Scale_C", "scale_c" }, OVERRIDES),
    RENAMES ({ "C", "c" }, { "Amax_C", "amax_c" }), matmul_fp8 },
  { "REDUCTION", "reduce", X_TO_Y, reduction },
  { "SOFTMAX", "softmax", RENAMES ({ "P", "x" }, { "SINK", "sink" }),
    RENAMES ({ "S", "y" }, { "Stats", "stats" }, { "Max", "max" }, { "Sum_exp", "sum_exp" }),
    softmax },
  { "RESAMPLE", "resample", RENAMES ({ "X", "x" }), RENAMES ({ "Y", "y" }, { "Index", "index" }),
    resample },
  { "CONV_FPROP", "conv", RENAMES ({ "X", "x" }, { "W", "w" }), RENAMES ({ "Y", "y" }), conv },
  { "CONV_DGRAD", "conv_transpose", RENAMES ({ "DY", "x" }, { "W", "w" }), RENAMES ({ "DX", "y" }),
    conv_transpose },
  { "MOE_GROUPED_MATMUL", "moe_grouped_matmul",
    RENAMES ({ "Token", "token" }, { "Weight", "weight" },
             { "FirstTokenOffset", "first_token_offset" }, { "TokenIndex", "token_index" },
             { "TokenKs", "token_ks" }),
    RENAMES ({ "Output", "y" }), grouped_matmul },
  { "SLICE", "slice", X_TO_Y, slice },
  { "TRANSPOSE", "transpose", X_TO_Y, transpose },
  { "RESHAPE", "reshape", X_TO_Y, reshape },
  { "CONCATENATE", "concat", NULL, RENAMES ({ "Y", "y" }), concat },
  { "LAYER_NORM", "layer_norm", NORM_PORTS, norm },
  { "RMS_NORM", "rms_norm", NORM_PORTS, norm },
  { "SDPA", "sdpa",
    RENAMES ({ "Q", "q" }, { "K", "k" }, { "V", "v" }, { "Bias", "bias" }, { "SINK_TOKEN", "sink" },
             { "SEQ_LEN_Q", "seq_len_q" }, { "SEQ_LEN_KV", "seq_len_kv" }, { "Attn_scale" }),
    RENAMES ({ "O", "y" }, { "Stats", "stats" }), attention },
};

/* In the order of @renames, which is that of our op's ports. */
static gboolean
rename_ports (GPtrArray *theirs, const Rename *renames, GArray *ours, GError **error)
{
  FB_EACH (FbForeignPort, port, theirs) {
    const Rename *rename = renames;
    while (rename->theirs && !g_str_equal (rename->theirs, port->name))
      rename++;
    if (!rename->theirs && fb_foreign_is_used (port->tensor)) {
      g_autofree char *name = fb_format_excerpt (port->name);
      return fb_fail (error, FB_ERROR_REFUSED, "Fuseboard's op for it has nothing like %s", name);
    }
  }
  for (; renames->theirs; renames++)
    FB_EACH (FbForeignPort, port, theirs)
      if (renames->ours && g_str_equal (renames->theirs, port->name))
        add_port (ours, renames->ours, port->tensor);
  return TRUE;
}

static gboolean
check_plain (GPtrArray *ports, GError **error)
{
  FB_EACH (FbForeignPort, port, ports) {
    JsonObject *json = port->tensor->json;
    if (fb_json_get (json, "ragged_offset_uid"))
      return lack (error, "ragged tensors");
    if (!g_str_equal (fb_json_get_string (json, "reordering_type", "NONE"), "NONE"))
      return lack (error, "reordered tensors");
  }
  return TRUE;
}

gboolean
fb_translate (const FbForeignNode *node, FbTranslation *translation, GError **error)
{
  *translation = (FbTranslation){
    .attrs = json_object_new (),
    .inputs = g_array_new (FALSE, FALSE, sizeof (FbForeignPort)),
    .outputs = g_array_new (FALSE, FALSE, sizeof (FbForeignPort)),
    .guesses = g_ptr_array_new_with_free_func (g_free),
  };

  for (const Rule *rule = rules; rule < rules + G_N_ELEMENTS (rules); rule++) {
    if (!g_str_equal (rule->tag, node->tag))
      continue;
    translation->op = rule->op;
    if (!check_plain (node->inputs, error) || !check_plain (node->outputs, error)
        || (rule->inputs && !rename_ports (node->inputs, rule->inputs, translation->inputs, error))
        || !rename_ports (node->outputs, rule->outputs, translation->outputs, error)
        || !rule->attributes (node, translation, error))
      return FALSE;
    return rule->inputs || translation->inputs->len == node->inputs->len
           || fb_fail (error, FB_ERROR_REFUSED, "it has inputs that its kind does not take");
  }
  return lack (error, "op like it");
}

void
fb_translation_clear (FbTranslation *translation)
{
  g_clear_pointer (&translation->attrs, json_object_unref);
  g_clear_pointer (&translation->inputs, g_array_unref);
  g_clear_pointer (&translation->outputs, g_array_unref);
  g_clear_pointer (&translation->views, json_array_unref);
  g_clear_pointer (&translation->guesses, g_ptr_array_unref);
}
