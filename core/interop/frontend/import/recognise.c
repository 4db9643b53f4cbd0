#include "interop/frontend/import/foreign.h"

/* Nodes that may become one. Each helper takes and gives NULL for what is not there, so that a
 * pattern reads straight through and is judged at its end. */
typedef struct {
  FbForeign *foreign;
  GPtrArray *parts;
} Match;

static gboolean
is (const FbForeignNode *node, const char *tag, const char *mode)
{
  return node && g_str_equal (node->tag, tag) && g_str_equal (fb_foreign_mode (node), mode)
         && node->outputs->len == 1;
}

static FbForeignTensor *
result_of (const FbForeignNode *node)
{
  return node ? ((FbForeignPort *)node->outputs->pdata[0])->tensor : NULL;
}

static FbForeignNode *
take (Match *match, FbForeignNode *node)
{
  if (node && !g_ptr_array_find (match->parts, node, NULL))
    g_ptr_array_add (match->parts, node);
  return node;
}

static FbForeignNode *
made_by (const FbForeignTensor *tensor, const char *tag, const char *mode)
{
  return tensor && is (tensor->producer, tag, mode) ? tensor->producer : NULL;
}

static FbForeignNode *
read_by (const FbForeignTensor *tensor, const char *tag, const char *mode)
{
  if (tensor)
    FB_EACH (FbForeignNode, user, tensor->users)
      if (is (user, tag, mode))
        return user;
  return NULL;
}

static FbForeignTensor *
other_operand (const FbForeignNode *node, const FbForeignTensor *known)
{
  FbForeignTensor *a = fb_foreign_input (node, "IN_0"), *b = fb_foreign_input (node, "IN_1");
  if (!known || (a != known && b != known))
    return NULL;
  return a == known ? b : a;
}

static gboolean
is_among (const FbForeignTensor *tensor, const FbForeignPort *ports)
{
  for (; ports->name; ports++)
    if (ports->tensor == tensor)
      return TRUE;
  return FALSE;
}

/* Whether nothing but @outputs leaves the parts, and none of @inputs comes from what they make. */
static gboolean
is_closed (const Match *match, const FbForeignPort *inputs, const FbForeignPort *outputs)
{
  g_autoptr (GPtrArray) behind = g_ptr_array_copy (match->parts, NULL, NULL);
  g_autoptr (GHashTable) seen = g_hash_table_new (NULL, NULL);

  FB_EACH (FbForeignNode, part, match->parts) {
    FbForeignTensor *made = result_of (part);
    if (is_among (made, outputs))
      continue;
    if (!made->is_virtual)
      return FALSE;
    FB_EACH (FbForeignNode, user, made->users)
      if (!g_ptr_array_find (match->parts, user, NULL))
        return FALSE;
  }
  while (behind->len > 0) {
    FbForeignNode *node = g_ptr_array_steal_index (behind, behind->len - 1);
    FB_EACH (FbForeignPort, port, node->outputs) {
      if (is_among (port->tensor, inputs))
        return FALSE;
      if (g_hash_table_add (seen, port->tensor))
        g_ptr_array_extend (behind, port->tensor->users, NULL, NULL);
    }
  }
  return TRUE;
}

/* The parts of one of our own exports are called "id::step". */
static JsonObject *
record_for (const char *tag, const FbForeignNode *named, const char *name_of_part)
{
  const char *end = strstr (named->name, "::");
  char *name = end ? g_strndup (named->name, end - named->name) : g_strdup (named->name);
  if (g_str_equal (name, name_of_part))
    *name = '\0';
  return fb_json_object ("tag", fb_json_string (tag), "name", fb_json_take_string (name), NULL);
}

/* The one axis along which @reduction reduces, counted from the end, or else 0. One that keeps the
 * shape reduces along any axis of extent 1. */
static int
reduced_axis (const FbForeignNode *reduction)
{
  const FbForeignTensor *x = fb_foreign_input (reduction, "X"), *y = result_of (reduction);
  int axis = 0;
  if (!x || !y || x->type.rank != y->type.rank)
    return 0;
  for (int i = 0; i < x->type.rank; i++)
    if (x->type.shape[i] != y->type.shape[i]) {
      if (axis != 0 || y->type.shape[i] != 1)
        return 0;
      axis = i - x->type.rank;
    }
  for (int i = x->type.rank - 1; axis == 0 && i >= 0; i--)
    if (x->type.shape[i] == 1)
      axis = i - x->type.rank;
  return axis;
}

/* Takes @power = exp (x - top), and returns the subtraction. */
static FbForeignNode *
take_power (Match *match, const FbForeignTensor *power)
{
  FbForeignNode *exponential = take (match, made_by (power, "POINTWISE", "EXP"));
  return take (match, made_by (fb_foreign_input (exponential, "IN_0"), "POINTWISE", "SUB"));
}

/* Takes @tensor = reduce (x), or with a sink @mode (reduce (x), other), and returns the
 * reduction. */
static FbForeignNode *
take_reduction (Match *match, const FbForeignTensor *tensor, const FbForeignTensor *x,
                const char *mode, FbForeignTensor **other)
{
  FbForeignNode *joined = take (match, made_by (tensor, "POINTWISE", mode));
  FbForeignNode *reduction = made_by (tensor, "REDUCTION", mode);
  if (joined)
    FB_EACH (FbForeignPort, port, joined->inputs)
      if (x && fb_foreign_input (made_by (port->tensor, "REDUCTION", mode), "X") == x)
        reduction = port->tensor->producer;
  *other = other_operand (joined, result_of (reduction));
  return x && fb_foreign_input (reduction, "X") == x ? take (match, reduction) : NULL;
}

/* exp (x - max) / sum, perhaps with a sink and with max + log (sum). */
static gboolean
match_softmax (Match *match, FbForeignNode *division)
{
  FbForeignTensor *power = fb_foreign_input (division, "IN_0");
  FbForeignTensor *sum = fb_foreign_input (division, "IN_1");
  FbForeignNode *shift = take_power (match, power);
  FbForeignTensor *x = fb_foreign_input (shift, "IN_0"), *top = fb_foreign_input (shift, "IN_1");

  FbForeignTensor *sink, *sink_power;
  int axis = reduced_axis (take_reduction (match, top, x, "MAX", &sink));
  if (axis == 0 || reduced_axis (take_reduction (match, sum, power, "ADD", &sink_power)) != axis)
    return FALSE;
  if (sink || sink_power) {
    FbForeignNode *sink_shift = take_power (match, sink_power);
    if (!sink || fb_foreign_input (sink_shift, "IN_0") != sink
        || fb_foreign_input (sink_shift, "IN_1") != top)
      return FALSE;
  }

  FbForeignNode *logarithm = read_by (sum, "POINTWISE", "LOG");
  FbForeignNode *stats = read_by (result_of (logarithm), "POINTWISE", "ADD");
  if (other_operand (stats, result_of (logarithm)) == top) {
    take (match, logarithm);
    take (match, stats);
  } else {
    stats = NULL;
  }

  const FbForeignPort inputs[] = { { "P", x }, { "SINK", sink }, { NULL } };
  const FbForeignPort outputs[] = { { "S", result_of (take (match, division)) },
                                    { "Stats", result_of (stats) },
                                    { "Max", top },
                                    { "Sum_exp", sum },
                                    { NULL } };
  if (!is_closed (match, inputs, outputs))
    return FALSE;

  JsonObject *record = record_for ("SOFTMAX", division, "div");
  if (axis != -1)
    fb_json_set (record, "axis", fb_json_int (x->type.rank + axis));
  fb_foreign_replace (match->foreign, match->parts, record, inputs, outputs);
  return TRUE;
}

static gboolean
is_fp8 (const FbForeignTensor *tensor)
{
  return tensor && tensor->has_dtype && fb_dtype_is_fp8 (tensor->type.dtype);
}

/* Moves *@value on through a multiplication by an f32 factor, which it returns, provided that
 * @n_users nodes read it. */
static FbForeignTensor *
take_factor (Match *match, FbForeignTensor **value, guint n_users)
{
  FbForeignNode *product = read_by (*value, "POINTWISE", "MUL");
  FbForeignTensor *factor = other_operand (product, *value);
  if (!factor || !(*value)->is_virtual || (*value)->users->len != n_users || is_fp8 (*value)
      || !factor->has_dtype || factor->type.dtype != FB_F32
      || fb_type_count (&factor->type) >= fb_type_count (&(*value)->type))
    return NULL;
  *value = result_of (take (match, product));
  return factor;
}

/* The sum over each run of heads, which only this node can state. */
static FbForeignTensor *
take_heads (Match *match, FbForeignTensor *product)
{
  FbForeignNode *sum = read_by (product, "REDUCTION", "ADD");
  if (!sum || product->type.rank != 4 || product->users->len != 1 || !product->is_virtual)
    return product;
  FbType kept = product->type;
  kept.shape[1] = result_of (sum)->type.shape[1];
  return fb_type_same_shape (&kept, &result_of (sum)->type) ? result_of (take (match, sum))
                                                            : product;
}

/* a · b in FP8, times two descales, and from there amax and a product with a scale. */
static gboolean
match_fp8 (Match *match, FbForeignNode *matmul)
{
  FbForeignTensor *a = fb_foreign_input (matmul, "A"), *b = fb_foreign_input (matmul, "B");
  if (!is_fp8 (a) || !is_fp8 (b))
    return FALSE;

  FbForeignTensor *c = take_heads (match, result_of (take (match, matmul)));
  FbForeignTensor *descale_a = take_factor (match, &c, 1), *descale_b = take_factor (match, &c, 1);

  FbForeignTensor *descaled = c;
  FbForeignNode *amax = read_by (descaled, "REDUCTION", "AMAX");
  if (amax && (is_fp8 (descaled) || fb_type_count (&result_of (amax)->type) != 1))
    amax = NULL;
  FbForeignTensor *scale_c = take_factor (match, &c, amax ? 2 : 1);

  /* Where amax reads the wide value, a conversion of its own makes c. */
  FbForeignNode *narrowing = read_by (c, "POINTWISE", "IDENTITY");
  if (narrowing && c->is_virtual && !is_fp8 (c) && c->users->len == (amax && !scale_c ? 2 : 1))
    c = result_of (take (match, narrowing));

  const FbForeignPort inputs[] = { { "A", a },
                                   { "B", b },
                                   { "Descale_A", descale_a },
                                   { "Descale_B", descale_b },
                                   { "Scale_C", scale_c },
                                   { "M_override", fb_foreign_input (matmul, "M_override") },
                                   { "N_override", fb_foreign_input (matmul, "N_override") },
                                   { "K_override", fb_foreign_input (matmul, "K_override") },
                                   { NULL } };
  const FbForeignPort outputs[] = { { "C", c },
                                    { "Amax_C", result_of (take (match, amax)) },
                                    { NULL } };
  if (!is_closed (match, inputs, outputs))
    return FALSE;
  JsonObject *record = record_for ("MATMUL_FP8", matmul, "matmul");
  fb_json_set (record, "padding_value",
               fb_json_real (fb_json_get_real (matmul->json, "padding_value", 0)));
  fb_foreign_replace (match->foreign, match->parts, record, inputs, outputs);
  return TRUE;
}

gboolean
fb_foreign_recognise (FbForeign *self)
{
  gboolean found = FALSE;
  for (guint i = 0; i < self->nodes->len;) {
    FbForeignNode *node = self->nodes->pdata[i];
    g_autoptr (GPtrArray) parts = g_ptr_array_new ();
    Match match = { self, parts };
    if ((is (node, "POINTWISE", "DIV") && match_softmax (&match, node))
        || (is (node, "MATMUL", "") && match_fp8 (&match, node))) {
      /* Parts that stood before this node have gone, and the list has closed up. */
      i -= MIN (i, parts->len);
      found = TRUE;
    } else {
      i++;
    }
  }
  return found;
}
