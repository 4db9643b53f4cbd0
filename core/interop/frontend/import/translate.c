#include "interop/frontend/import/translate.h"

#include "base/text.h"
#include "interop/common/vocabulary.h"

static const struct {
  const char *tag;
  FbRule *rule;
} rules[] = {
  { "POINTWISE", fb_rule_pointwise },
  { "REDUCTION", fb_rule_reduction },
  { "SLICE", fb_rule_slice },
  { "TRANSPOSE", fb_rule_transpose },
  { "RESHAPE", fb_rule_reshape },
  { "CONCATENATE", fb_rule_concat },
  { "MATMUL", fb_rule_matmul },
  { "MATMUL_FP8", fb_rule_matmul_fp8 },
  { "MOE_GROUPED_MATMUL", fb_rule_grouped_matmul },
  { "CONV_FPROP", fb_rule_conv },
  { "CONV_DGRAD", fb_rule_conv_transpose },
  { "RESAMPLE", fb_rule_resample },
  { "LAYER_NORM", fb_rule_layer_norm },
  { "ADA_LAYER_NORM", fb_rule_ada_layer_norm },
  { "RMS_NORM", fb_rule_rms_norm },
  { "INSTANCE_NORM", fb_rule_instance_norm },
  { "BATCHNORM", fb_rule_batch_norm },
  { "BATCHNORM_INFERENCE", fb_rule_batch_norm_inference },
  { "GENSTATS", fb_rule_batch_sums },
  { "BN_FINALIZE", fb_rule_batch_finalize },
  { "SOFTMAX", fb_rule_softmax },
  { "SDPA", fb_rule_attention },
  { "SDPA_FWD", fb_rule_attention }, /* up to frontend 1.18 */
  { "SDPA_FP8_FWD", fb_rule_attention_fp8 },
  { "ROPE", fb_rule_rope },
  { "BLOCK_SCALE_QUANTIZE", fb_rule_quantize },
  { "BLOCK_SCALE_DEQUANTIZE", fb_rule_dequantize },
  { "SDPA_BWD", fb_rule_attention_backward },
  { "ROPE_BWD", fb_rule_rope_backward },
  { "CONV_WGRAD", fb_rule_conv_weights },
  { "MOE_GROUPED_MATMUL_BWD", fb_rule_grouped_weights },
  { "RESAMPLE_BWD", fb_rule_resample_backward }, /* only in cuDNN's own log */
  { "LAYER_NORM_BPROP", fb_rule_layer_norm_backward },
  { "ADA_LAYER_NORM_BPROP", fb_rule_layer_norm_backward },
  { "RMS_NORM_BPROP", fb_rule_rms_norm_backward },
  { "INSTANCE_NORM_BPROP", fb_rule_instance_norm_backward },
  { "DBN", fb_rule_batch_norm_backward },
  { "DBN_WEIGHT", fb_rule_batch_norm_weights },
};

/* What the nodes without a rule are, in the field's words. */
static const FbFrontendWord lacking[] = {
  { "MXFP8 attention", "SDPA_MXFP8_FWD" },
  { "backward pass of FP8 attention", "SDPA_FP8_BWD" },
  { "backward pass of MXFP8 attention", "SDPA_MXFP8_BWD" },
  { "load of a paged cache outside attention", "PAGED_CACHE_LOAD" },
  { "generator of cuDNN's random numbers", "RNG" },
  { "reduction by a function of the program's", "CUSTOM_REDUCTION" },
  { NULL },
};

static gboolean
is_set (JsonNode *value)
{
  JsonArray *list = fb_json_as_array (value);
  return value && !JSON_NODE_HOLDS_NULL (value) && (!list || fb_json_length (list) > 0);
}

JsonNode *
fb_rule_key (FbTranslation *t, const char *key)
{
  JsonNode *value = fb_json_get (t->node->json, key);
  g_hash_table_add (t->read, value);
  return is_set (value) ? value : NULL;
}

double
fb_rule_f32 (FbTranslation *t, const char *key, double usual)
{
  return fb_frontend_read_f32 (fb_rule_key (t, key), usual);
}

const char *
fb_rule_word (FbTranslation *t, const char *key)
{
  return fb_json_as_string (fb_rule_key (t, key), "");
}

void
fb_rule_ignore (FbTranslation *t, ...)
{
  va_list args;
  va_start (args, t);
  for (const char *key; (key = va_arg (args, const char *));)
    fb_rule_key (t, key);
  va_end (args);
}

static FbForeignTensor *
take_port (FbTranslation *t, GPtrArray *ports, const char *name)
{
  FB_EACH (FbForeignPort, port, ports)
    if (g_str_equal (port->name, name)) {
      g_hash_table_add (t->read, port);
      return port->tensor;
    }
  return NULL;
}

FbPart *
fb_rule_input (FbTranslation *t, const char *port)
{
  FbForeignTensor *tensor = take_port (t, t->node->inputs, port);
  FbPart *part = tensor ? fb_part_new (t, NULL, NULL) : NULL;
  if (part)
    part->tensor = tensor;
  return part;
}

double
fb_rule_scalar (FbTranslation *t, const char *port, const char *meaning, double guess)
{
  const FbForeignTensor *tensor = take_port (t, t->node->inputs, port);
  g_autoptr (JsonNode) value = tensor ? fb_foreign_value (tensor) : NULL;
  char text[G_ASCII_DTOSTR_BUF_SIZE];

  if (tensor && !value)
    fb_rule_note (t, "the program passes %s at run time, so %s stands in for it", meaning,
                  fb_format_double (text, guess));
  return fb_json_as_real (value, guess);
}

FbType
fb_rule_input_type (const FbTranslation *t, const char *port)
{
  const FbForeignTensor *tensor = fb_foreign_input (t->node, port);
  return tensor ? tensor->type : (FbType){ 0 };
}

FbType
fb_rule_output_type (const FbTranslation *t, const char *port)
{
  const FbForeignTensor *tensor = fb_foreign_output (t->node, port);
  return tensor ? tensor->type : (FbType){ 0 };
}

void
fb_rule_give (FbTranslation *t, const char *port, FbPart *part)
{
  FbPartResult result = { take_port (t, t->node->outputs, port), part };
  if (result.tensor && (t->results->len == 0 || fb_foreign_is_used (result.tensor)))
    g_array_append_val (t->results, result);
}

void
fb_rule_note (FbTranslation *t, const char *format, ...)
{
  va_list args;
  va_start (args, format);
  g_ptr_array_add (t->notes, g_strdup_vprintf (format, args));
  va_end (args);
}

void
fb_rule_lack (FbTranslation *t, const char *what)
{
  if (!t->refusal)
    t->refusal = g_strconcat ("Fuseboard has no ", what, NULL);
}

gboolean
fb_translate_is_ragged (const FbForeignTensor *tensor)
{
  return tensor
         && (fb_json_get (tensor->json, "ragged_offset_uid")
             || *fb_json_get_string (tensor->json, "ragged_offset_name", ""));
}

static void
check_storage (FbTranslation *t, GPtrArray *ports)
{
  FB_EACH (FbForeignPort, port, ports) {
    const char *order = fb_json_get_string (port->tensor->json, "reordering_type", "NONE");
    if (fb_translate_is_ragged (port->tensor) && !t->takes_ragged)
      fb_rule_lack (t, "ragged tensors outside attention");
    if (g_str_equal (order, "F8_128x4") && g_str_equal (port->name, "scale"))
      fb_rule_note (
        t, "the program holds the scales in tiles of 128 by 4, and here they are in plain order");
    else if (!g_str_equal (order, "NONE"))
      fb_rule_lack (t, "reordered tensors");
  }
}

static void
check_ports_read (FbTranslation *t, GPtrArray *ports, const char *kind)
{
  FB_EACH (FbForeignPort, port, ports)
    if (!g_hash_table_contains (t->read, port) && fb_foreign_is_used (port->tensor)) {
      g_autofree char *name = fb_format_excerpt (port->name);
      g_autofree char *what = g_strdup_printf ("op for it with the %s %s", kind, name);
      fb_rule_lack (t, what);
    }
}

static void
check_keys_read (FbTranslation *t)
{
  fb_rule_ignore (t, "tag", "name", "inputs", "outputs", "compute_data_type", FB_FRONTEND_EXTRA,
                  NULL);
  FB_JSON_EACH_MEMBER (key, value, t->node->json)
    if (is_set (value) && !g_hash_table_contains (t->read, value))
      g_ptr_array_add (t->notes, fb_foreign_say_unknown (key, value, "the node"));
}

static void
part_free (FbPart *part)
{
  json_object_unref (part->attrs);
  g_array_unref (part->wires);
  g_free (part);
}

void
fb_translate (FbTranslation *t, const FbForeign *foreign, const FbForeignNode *node)
{
  *t = (FbTranslation){
    .node = node,
    .graph = foreign->json,
    .parts = g_ptr_array_new_with_free_func ((GDestroyNotify)part_free),
    .results = g_array_new (FALSE, FALSE, sizeof (FbPartResult)),
    .notes = g_ptr_array_new_with_free_func (g_free),
    .read = g_hash_table_new (NULL, NULL),
  };

  FbRule *rule = NULL;
  for (gsize i = 0; i < G_N_ELEMENTS (rules); i++)
    if (g_str_equal (rules[i].tag, node->tag))
      rule = rules[i].rule;
  if (!rule) {
    const char *what = fb_frontend_our_word (lacking, node->tag);
    fb_rule_lack (t, what ? what : "op like it");
    return;
  }

  rule (t);
  check_storage (t, node->inputs);
  check_storage (t, node->outputs);
  check_ports_read (t, node->inputs, "input");
  check_ports_read (t, node->outputs, "output");
  check_keys_read (t);
  if (t->results->len == 0)
    fb_rule_lack (t, "use for a node without a result");
}

void
fb_translation_clear (FbTranslation *t)
{
  g_clear_pointer (&t->parts, g_ptr_array_unref);
  g_clear_pointer (&t->results, g_array_unref);
  g_clear_pointer (&t->notes, g_ptr_array_unref);
  g_clear_pointer (&t->refusal, g_free);
  g_clear_pointer (&t->read, g_hash_table_unref);
}
