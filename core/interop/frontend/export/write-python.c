#include "base/error.h"
#include "interop/common/vocabulary.h"
#include "interop/frontend/export/frontend.h"
#include "interop/torch/torch.h"

/* What the frontend's Python API cannot state of @node, or NULL. */
static const char *
find_gap (const FbFrontendNode *node)
{
  gboolean is_pointwise = g_str_equal (node->kind->tag, "POINTWISE");
  if (!node->python_method)
    return is_pointwise ? "such function" : "resample";
  /* A word without a keyword is said by the method, or is its default. */
  for (const FbFrontendSetting *setting = node->kind->settings; setting->key; setting++)
    if (!setting->keyword && fb_json_get (node->settings, setting->key)
        && setting->kind != FB_SETTING_WORD)
      return setting->key;
  for (guint slot = 0; !is_pointwise && node->kind->inputs && slot < node->inputs->len; slot++)
    if (node->inputs->pdata[slot] && !node->kind->inputs[slot].keyword)
      return node->kind->inputs[slot].port;
  return NULL;
}

static void
add_ints (GPtrArray *items, const char *format, const gint64 *values, int count)
{
  g_autofree char *list = fb_code_ints ("[]", values, count);
  fb_code_add (items, "%s%s", format, list);
}

static void
write_source (GString *out, const FbFrontendTensor *tensor, const char *variable)
{
  g_autoptr (GPtrArray) items = fb_code_list ();
  g_autofree char *head = g_strdup_printf ("%s = graph.tensor(", variable);
  g_autofree char *name = fb_code_quote (tensor->name);

  fb_code_add (items, "name=%s", name);
  fb_code_add (items, "uid=%" G_GINT64_FORMAT, tensor->uid);
  add_ints (items, "dim=", tensor->type.shape, tensor->type.rank);
  add_ints (items, "stride=", tensor->type.strides, tensor->type.rank);
  fb_code_add (items, "data_type=DataType.%s", fb_frontend_dtype (tensor->type.dtype));
  if (tensor->value && !tensor->on_device)
    fb_code_add (items, "is_pass_by_value=True");
  fb_code_call (out, 4, head, items, ")");
  if (tensor->alignment < FB_FULL_ALIGNMENT)
    g_string_append_printf (out, "    %s.set_alignment(%d)\n", variable, tensor->alignment);
}

static void
write_result (GString *out, const FbFrontendTensor *y, const char *variable)
{
  g_autofree char *shape = fb_code_ints ("[]", y->type.shape, y->type.rank);
  g_autofree char *strides = fb_code_ints ("[]", y->type.strides, y->type.rank);

  g_string_append_printf (out, "    %s.set_dim(%s).set_stride(%s).set_data_type(DataType.%s)\n",
                          variable, shape, strides, fb_frontend_dtype (y->type.dtype));
  if (!fb_frontend_is_virtual (y))
    g_string_append_printf (out, "    %s.set_output(True).set_uid(%" G_GINT64_FORMAT ")\n",
                            variable, y->uid);
}

static void
write_node (GString *out, const FbFrontendNode *node, const char *const *variables)
{
  g_autoptr (GPtrArray) items = fb_code_list ();
  for (guint slot = 0, count; slot < node->inputs->len;) {
    const char *keyword = node->kind->inputs ? node->kind->inputs[slot].keyword : NULL;
    g_autofree char *given =
      fb_frontend_take_argument (node, variables, FB_NAMES_PYTHON, &slot, &count);
    if (count > 1)
      fb_code_add (items, "%s=(%s)", keyword, given);
    else if (given)
      fb_code_add (items, "%s%s%s", keyword ? keyword : "", keyword ? "=" : "", given);
  }
  if (node->handed)
    fb_code_add (items, "%s=%s", node->kind->handed.keyword, variables[node->handed->uid]);
  if (!node->kind->inputs) {
    g_autofree char *list = fb_code_join (items);
    g_ptr_array_set_size (items, 0);
    fb_code_add (items, "inputs=[%s]", list);
  }
  for (const FbFrontendSetting *setting = node->kind->settings; setting->key; setting++) {
    g_autofree char *value =
      setting->keyword ? fb_frontend_format_setting (node, setting, FB_NAMES_PYTHON) : NULL;
    if (value && !g_str_equal (value, "DataType.FLOAT"))
      fb_code_add (items, "%s=%s", setting->keyword, value);
  }

  g_autoptr (GPtrArray) results = fb_code_list ();
  for (int slot = 0; slot < FB_FRONTEND_MAX_OUTPUTS && node->outputs[slot]; slot++)
    fb_code_add (results, "%s", variables[node->outputs[slot]->uid]);

  g_autofree char *name = fb_code_quote (node->name), *list = fb_code_join (results);
  g_autofree char *head = g_strdup_printf ("%s = graph.%s(", list, node->python_method);
  g_autofree char *tail = results->len > 1 ? g_strdup_printf (")[:%u]", results->len)
                                           : g_strdup (node->kind->n_returned ? ")[0]" : ")");
  fb_code_add (items, "name=%s", name);
  fb_code_call (out, 4, head, items, tail);
  for (guint slot = 0; slot < results->len && node->outputs[slot]; slot++)
    write_result (out, node->outputs[slot], results->pdata[slot]);
}

static const FbFrontendLanguage python = {
  .names = FB_NAMES_PYTHON,
  .write_source = write_source,
  .write_node = write_node,
  .call_start = "graph.",
  .call_end = "",
  .build = "build_operation_graph()",
  .heuristics = "create_execution_plans([cudnn.heur_mode.A, cudnn.heur_mode.FALLBACK])",
  .without_tensor_cores = "graph.deselect_numeric_notes([cudnn.numerical_note.TENSOR_CORE])",
  .knob = { "cudnn.knob_type.", ": ", "" },
};

static void
write_builder (GString *out, const FbExporter *self, const FbGroup *group,
               const FbFrontendGraph *graph)
{
  g_autofree char *title = fb_exporter_describe (self, group);

  g_string_append_printf (out, "\n\ndef group_%u(handle):\n", fb_exporter_number (self, group));
  fb_code_comment (out, "    # ", "%s", title);
  g_string_append (out, "    graph = cudnn.pygraph(\n"
                        "        handle=handle, compute_data_type=DataType.FLOAT, "
                        "intermediate_data_type=DataType.FLOAT\n"
                        "    )\n");
  fb_frontend_write_steps (out, &python, self, group, graph);
  g_string_append (out, "    return graph\n");
}

static char *
pass_tensor (FbTorch *torch, const FbFrontendTensor *tensor)
{
  if (tensor->input)
    return g_strdup (fb_torch_variable (torch, tensor->input));
  if (tensor->value) {
    g_autofree char *number = fb_frontend_format_value (tensor, FB_NAMES_PYTHON);
    return g_strdup_printf ("scalar(%s, %s)%s", number, fb_torch_dtype (tensor->type.dtype),
                            tensor->on_device ? ".cuda()" : "");
  }

  const FbValue *value = tensor->is_scratch ? NULL : tensor->outputs->pdata[0];
  const FbType *type = value ? &value->type : &tensor->type;
  g_autofree char *shape = fb_code_ints ("()", type->shape, type->rank);
  g_autofree char *strides = fb_code_ints ("()", type->strides, type->rank);
  g_autofree char *memory =
    g_strdup_printf ("allocate(%s, %s, %s)", shape, strides, fb_torch_dtype (type->dtype));
  if (!value)
    return g_steal_pointer (&memory);

  const char *variable = fb_torch_declare (torch, value);
  g_string_append_printf (fb_torch_body (torch), "    %s = %s\n", variable, memory);
  return g_strdup (variable);
}

static void
write_execution (FbTorch *torch, guint number, const FbFrontendGraph *graph)
{
  g_autoptr (GPtrArray) entries = fb_code_list ();
  g_autofree char *head = g_strdup_printf ("execute(group_%u(handle), handle, {", number);
  FB_EACH (FbFrontendTensor, tensor, graph->tensors)
    if (!fb_frontend_is_virtual (tensor)) {
      g_autofree char *passed = pass_tensor (torch, tensor);
      fb_code_add (entries, "%" G_GINT64_FORMAT ": %s", tensor->uid, passed);
    }
  fb_code_call (fb_torch_body (torch), 4, head, entries, "})");
}

/* Those of @values that cuDNN will read must lie just as it was told. */
static void
lay_out (FbTorch *torch, GPtrArray *values, GHashTable *read_by_cudnn)
{
  FB_EACH (FbValue, value, values)
    if (g_hash_table_contains (read_by_cudnn, value)) {
      const char *variable = fb_torch_variable (torch, value);
      g_autofree char *strides = fb_code_ints ("()", value->type.strides, value->type.rank);
      g_string_append_printf (fb_torch_body (torch), "    %s = laid_out(%s, %s)\n", variable,
                              variable, strides);
    }
}

/* The group as the frontend's nodes, or NULL with the reason why PyTorch runs it. */
static FbFrontendGraph *
state_group (FbExporter *self, const FbGroup *group, char **why)
{
  if (!group->cudnn) {
    *why = g_strconcat ("The plan says why: ", fb_exporter_why (self, group), NULL);
    return NULL;
  }
  g_autoptr (FbFrontendGraph) graph = fb_frontend_graph_new (self, group, FALSE, FALSE);
  FB_EACH (FbFrontendNode, node, graph->nodes)
    if (!node->kind->cpp_method) {
      *why =
        g_strdup_printf ("The frontend has no %s, which %s needs", node->kind->tag, node->origin);
      return NULL;
    } else if (find_gap (node)) {
      *why = g_strdup_printf ("The frontend's Python API has no %s, which %s needs. The C++ "
                              "export runs it through cuDNN",
                              find_gap (node), node->origin);
      return NULL;
    }
  return g_steal_pointer (&graph);
}

static gboolean
write_groups (FbExporter *self, GString *code, GPtrArray *groups, GPtrArray *sources,
              GError **error)
{
  g_autoptr (FbTorch) torch = fb_torch_new (self);
  g_autoptr (GString) function = g_string_new (NULL);
  g_autoptr (GHashTable) read_by_cudnn = g_hash_table_new (NULL, NULL);
  GString *body = fb_torch_body (torch);

  FB_EACH (FbGroup, group, groups)
    FB_EACH (FbValue, input, group->inputs)
      if (group->cudnn)
        g_hash_table_add (read_by_cudnn, input->base);

  fb_torch_begin_function (torch, function, self->only ? "with_cudnn" : "run", sources);
  if (g_hash_table_size (read_by_cudnn) > 0)
    g_string_append (body, "    handle = cudnn.create_handle()\n");
  lay_out (torch, sources, read_by_cudnn);

  FB_EACH (FbGroup, group, groups) {
    g_autofree char *title = fb_exporter_describe (self, group), *why = NULL;
    g_autoptr (FbFrontendGraph) graph = state_group (self, group, &why);
    if (!graph && self->only)
      return fb_fail (error, FB_ERROR_REFUSED, "%s", why);

    g_string_append (body, body->len > 0 ? "\n" : "");
    if (graph) {
      fb_code_comment (body, "    # ", "%s", title);
      write_builder (code, self, group, graph);
      write_execution (torch, fb_exporter_number (self, group), graph);
    } else {
      fb_code_comment (body, "    # ", "%s is in PyTorch. %s", title, why);
      fb_exporter_warn (self, NULL, "%s is in PyTorch. %s", title, why);
      fb_torch_write (torch, group->prims, group->outputs);
      lay_out (torch, group->outputs, read_by_cudnn);
    }
  }
  fb_torch_end_function (torch, function, sources);
  g_string_append (code, function->str);
  return TRUE;
}

static void
write_comparison (const FbExporter *self, GString *code, GPtrArray *sources)
{
  g_autoptr (FbTorch) torch = fb_torch_new (self);
  fb_torch_begin_function (torch, code, "with_torch", sources);
  fb_torch_write (torch, self->only->prims, self->only->outputs);
  fb_torch_end_function (torch, code, sources);
  g_string_append (code, fb_code_template ("compare.py.in"));
}

gboolean
fb_write_python (FbExporter *self, GError **error)
{
  g_autoptr (GPtrArray) groups = fb_exporter_list_groups (self);
  g_autoptr (GPtrArray) sources = fb_exporter_list_sources (self, groups);
  g_autoptr (GString) code = g_string_new (NULL);

  if (!write_groups (self, code, groups, sources, error))
    return FALSE;
  if (self->only)
    write_comparison (self, code, sources);
  fb_torch_write_inputs (self, code, sources);

  g_autofree char *start = fb_torch_heading (
    self, self->only ? "Runs one cuDNN operation graph, and compares it with PyTorch.\n\n"
                       "It needs a GPU, and: pip install nvidia-cudnn-frontend torch numpy"
                     : "Builds and runs a graph through cudnn-frontend, group by group.\n\n"
                       "It needs a GPU, and: pip install nvidia-cudnn-frontend torch numpy");
  g_autoptr (GString) heading = g_string_new (start);
  g_autofree char *provenance = fb_exporter_provenance (self);
  fb_code_comment (g_string_append_c (heading, '\n'), "# ", "%s", provenance);
  fb_exporter_add_file (self, fb_code_assemble_python (heading->str, code->str));
  return TRUE;
}
