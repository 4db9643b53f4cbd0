#include "worker/server/losses.h"

#define MOST_KNOWN 200000

static void
warn (GPtrArray *warnings, const char *node, const char *loss)
{
  if (!loss || !*loss)
    return;

  FbDiagnostic *warning = fb_diagnostic_new (FB_SEVERITY_WARNING, node, "%s", loss);
  warning->attr = g_strdup ("dtype");
  g_ptr_array_add (warnings, warning);
}

void
fb_find_input_losses (const FbProgram *program, GHashTable *known, GPtrArray *warnings)
{
  if (g_hash_table_size (known) > MOST_KNOWN)
    g_hash_table_remove_all (known);

  FB_EACH (FbPrim, prim, program->prims) {
    if (prim->kind != FB_PRIM_INPUT)
      continue;

    const FbType *type = &prim->outputs[0]->type;
    g_autofree char *digest =
      prim->fill.kind == FB_FILL_FILE ? fb_fill_digest (&prim->fill, type) : NULL;
    const char *remembered = digest ? g_hash_table_lookup (known, digest) : NULL;
    g_autofree char *loss =
      remembered ? g_strdup (remembered) : fb_fill_describe_loss (&prim->fill, type);

    warn (warnings, prim->node, loss);
    if (digest && !remembered)
      g_hash_table_insert (known, g_steal_pointer (&digest), g_strdup (loss ? loss : ""));
  }
}

void
fb_find_constant_losses (FbGraph *graph, GPtrArray *warnings)
{
  FB_EACH (FbNode, node, fb_graph_get_nodes (graph)) {
    JsonNode *value = node->op == &fb_op_constant ? fb_node_get_attr (node, "value") : NULL;
    if (!fb_json_is_number (value) || !fb_node_get_attr (node, "dtype")
        || !fb_node_get_type (node, 0))
      continue;

    gint64 whole = fb_json_as_int (value, 0);
    double real = fb_json_as_real (value, 0);
    gboolean is_whole = json_node_get_value_type (value) == G_TYPE_INT64;
    FbTensor written = { FB_TYPE (is_whole ? FB_I64 : FB_F64, 1),
                         is_whole ? (guint8 *)&whole : (guint8 *)&real };
    g_autofree char *loss = fb_tensor_describe_loss (&written, fb_node_get_type (node, 0)->dtype);
    warn (warnings, node->id, loss);
  }
}
