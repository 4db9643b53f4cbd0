#include "base/error.h"
#include "base/json.h"
#include "interop/common/exporter.h"
#include "interop/onnx-writer/writer.h"

static gboolean
write_prim (FbOnnxWriter *w, GError **error)
{
  switch (w->prim->kind) {
  case FB_PRIM_INPUT:    /* declared beforehand */
  case FB_PRIM_CONSTANT: /* written in the dtype of each use */
    break;
  case FB_PRIM_VIEW:
    fb_onnx_write_view (w);
    break;
  case FB_PRIM_POINTWISE:
    fb_onnx_write_pointwise (w);
    break;
  case FB_PRIM_INDEX:
    fb_onnx_write_index (w);
    break;
  case FB_PRIM_REDUCE:
    fb_onnx_write_reduce (w);
    break;
  case FB_PRIM_SOFTMAX:
    fb_onnx_write_softmax (w);
    break;
  case FB_PRIM_NORM:
    fb_onnx_write_norm (w);
    break;
  case FB_PRIM_MATMUL:
    fb_onnx_write_matmul (w);
    break;
  case FB_PRIM_GROUPED_MATMUL:
    fb_onnx_write_grouped_matmul (w);
    break;
  case FB_PRIM_GROUPED_WEIGHTS:
    fb_onnx_write_grouped_weights (w);
    break;
  case FB_PRIM_CONV:
  case FB_PRIM_CONV_TRANSPOSE:
    return fb_onnx_write_conv (w, error);
  case FB_PRIM_POOL:
    fb_onnx_write_pool (w);
    break;
  case FB_PRIM_INTERPOLATE:
    fb_onnx_write_interpolate (w);
    break;
  case FB_PRIM_CONCAT:
    fb_onnx_write_concat (w);
    break;
  case FB_PRIM_GATHER:
  case FB_PRIM_GATHER_ELEMENTS:
    fb_onnx_write_gather (w);
    break;
  case FB_PRIM_SCATTER:
    fb_onnx_write_scatter (w);
    break;
  case FB_PRIM_SORT:
    fb_onnx_write_sort (w);
    break;
  case FB_PRIM_SCAN:
    fb_onnx_write_scan (w);
    break;
  case FB_PRIM_BITCAST:
    return fb_fail (error, FB_ERROR_REFUSED,
                    "%s: ONNX's opset 20 cannot read bits as another dtype. Use a cast, or make "
                    "the bitcast's result an input.",
                    w->prim->node);
  case FB_PRIM_ATTENTION:
    fb_onnx_write_attention (w);
    break;
  case FB_PRIM_ROUTING:
    fb_onnx_write_routing (w);
    break;
  case FB_PRIM_ATTENTION_BACKWARD:
  case FB_PRIM_CONV_WEIGHTS:
  case FB_PRIM_NORM_TRAINING:
  case FB_PRIM_NORM_BACKWARD:
  case FB_PRIM_POOL_BACKWARD:
    return fb_fail (error, FB_ERROR_REFUSED,
                    "%s: ONNX has no operator for %s. Export to PyTorch or to cudnn-frontend, or "
                    "leave that gradient out.",
                    w->prim->node,
                    w->prim->kind == FB_PRIM_CONV_WEIGHTS ? "a filter's gradient"
                                                          : fb_prim_name (w->prim));
  }
  return TRUE;
}

/* Whether the model's user supplies it, unlike a weight or a table that an op has made. */
static gboolean
is_fed (const FbExporter *self, const FbValue *input)
{
  const FbNode *node = fb_graph_find (self->request->graph, input->prim->node);

  return !input->prim->is_weight && node && g_str_equal (node->op->name, "input");
}

static const char *
reserve_name (const FbExporter *self, FbOnnxWriter *w, const FbValue *value)
{
  g_autofree char *name = fb_exporter_value_name (self, value);

  return fb_onnx_draft_reserve (w->draft, name);
}

static void
declare_inputs (const FbExporter *self, FbOnnxWriter *w, gboolean fed)
{
  FB_EACH (FbValue, input, self->program->inputs) {
    FbOnnxForms *known = &w->values[input->id];

    if (is_fed (self, input) != fed)
      continue;
    known->held = input->type.dtype;
    known->forms[known->held] = reserve_name (self, w, input);
    if (fed)
      fb_onnx_draft_add_input (w->draft, known->forms[known->held], &input->type);
    else
      fb_onnx_draft_add_weight (w->draft, known->forms[known->held], &input->type,
                                &input->prim->fill);
  }
}

/* Names what the nodes of the graph give. Results get theirs last. */
static void
name_outputs (const FbExporter *self, FbOnnxWriter *w)
{
  for (int slot = 0; slot < w->prim->n_outputs && !fb_prim_is_source (w->prim); slot++) {
    const FbValue *value = w->prim->outputs[slot];

    if (value && value->port && !value->is_result) {
      const FbOnnxForms *known = &w->values[value->id];

      fb_onnx_draft_rename (w->draft, known->forms[known->held], reserve_name (self, w, value));
    }
  }
}

static void
write_result (FbOnnxWriter *w, const FbValue *value, const char *name)
{
  w->prim = value->prim;

  const char *y = fb_onnx_value_as (w, value, value->type.dtype);
  if (!fb_onnx_draft_rename (w->draft, y, name))
    fb_onnx_draft_rename (w->draft, EMIT (w, "Identity", y), name);
  fb_onnx_draft_add_output (w->draft, name, &value->type);
}

gboolean
fb_write_onnx (FbExporter *self, GError **error)
{
  const FbProgram *program = self->program;
  const char *title = fb_json_get_string (fb_graph_get_header (self->document), "title", "");
  g_autoptr (FbOnnxDraft) draft = fb_onnx_draft_new (*title ? title : "graph");
  g_autofree FbOnnxForms *values = g_new0 (FbOnnxForms, program->values->len);
  g_autoptr (GPtrArray) names = g_ptr_array_new ();
  FbOnnxWriter w = { draft, values };

  /* The names that callers use come first, and so are never numbered to make way for others. */
  declare_inputs (self, &w, TRUE);
  FB_EACH (FbResult, result, program->results)
    g_ptr_array_add (names, (gpointer)fb_onnx_draft_reserve (draft, result->name));
  declare_inputs (self, &w, FALSE);

  FB_EACH (FbPrim, prim, program->prims) {
    w.prim = prim;
    if (!write_prim (&w, error))
      return FALSE;
    name_outputs (self, &w);
  }
  for (guint i = 0; i < names->len; i++)
    write_result (&w, fb_program_result (program, i), names->pdata[i]);
  fb_onnx_draft_finish (draft);

  if (fb_onnx_draft_is_large (draft)) {
    self->result->onnx = g_steal_pointer (&draft);
    return TRUE;
  }

  GBytes *bytes = fb_onnx_draft_pack (draft, error);
  if (bytes)
    g_ptr_array_add (self->result->files, bytes);
  return bytes != NULL;
}
