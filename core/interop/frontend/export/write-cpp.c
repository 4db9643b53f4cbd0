#include "interop/common/vocabulary.h"
#include "interop/frontend/export/frontend.h"

#define LINE_WIDTH 100

/* "{2, 3}, {3, 1}". */
static char *
format_layout (const FbType *type)
{
  g_autofree char *shape = fb_code_ints ("{}", type->shape, type->rank);
  g_autofree char *strides = fb_code_ints ("{}", type->strides, type->rank);
  return g_strconcat (shape, ", ", strides, NULL);
}

/* @head, then each of @calls after a dot, then @tail, in as few lines as fit. */
static void
write_chain (GString *out, const char *head, GPtrArray *calls, const char *tail)
{
  gsize column = strlen ("    ") + strlen (head);
  g_string_append_printf (out, "    %s", head);
  FB_EACH (char, call, calls) {
    if (column + strlen (call) + 1 + strlen (tail) > LINE_WIDTH) {
      g_string_append (out, "\n        ");
      column = strlen ("        ");
    }
    g_string_append_printf (out, ".%s", call);
    column += strlen (call) + 1;
  }
  g_string_append_printf (out, "%s\n", tail);
}

static void
add_name (GPtrArray *calls, const char *name)
{
  g_autofree char *quoted = fb_code_quote (name);
  fb_code_add (calls, "set_name(%s)", quoted);
}

static GPtrArray *
describe_tensor (const FbFrontendTensor *tensor)
{
  GPtrArray *calls = fb_code_list ();
  g_autofree char *shape = fb_code_ints ("{}", tensor->type.shape, tensor->type.rank);
  g_autofree char *strides = fb_code_ints ("{}", tensor->type.strides, tensor->type.rank);

  if (!fb_frontend_is_virtual (tensor))
    fb_code_add (calls, "set_uid(%" G_GINT64_FORMAT ")", tensor->uid);
  if (tensor->outputs->len > 0 || tensor->is_scratch)
    fb_code_add (calls, "set_output(true)");
  fb_code_add (calls, "set_dim(%s)", shape);
  fb_code_add (calls, "set_stride(%s)", strides);
  fb_code_add (calls, "set_data_type(DataType_t::%s)", fb_frontend_dtype (tensor->type.dtype));
  if (tensor->alignment < FB_FULL_ALIGNMENT)
    fb_code_add (calls, "set_alignment(%d)", tensor->alignment);
  return calls;
}

static const char *
scalar_type (FbDtype dtype)
{
  switch (dtype) {
  case FB_I64:
    return "int64_t";
  case FB_I32:
    return "int32_t";
  case FB_F32:
    return "float";
  case FB_F64:
    return "double";
  /* These are never passed by value. */
  case FB_F16:
  case FB_BF16:
  case FB_F8E4M3:
  case FB_F8E5M2:
  case FB_F4E2M1:
  case FB_F8E8M0:
  case FB_I4:
  case FB_U4:
  case FB_I8:
  case FB_U8:
  case FB_BOOL:
    break;
  }
  g_assert_not_reached ();
}

static void
write_source (GString *out, const FbFrontendTensor *tensor, const char *variable)
{
  if (tensor->value && !tensor->on_device) {
    g_autofree char *number = fb_frontend_format_value (tensor, FB_NAMES_CPP);
    g_string_append_printf (out, "    auto %s = scalar<%s>(*graph, %s, %d);\n", variable,
                            scalar_type (tensor->type.dtype), number, tensor->type.rank);
    return;
  }
  g_autofree char *head = g_strdup_printf ("auto %s = graph->tensor(Tensor_attributes()", variable);
  g_autoptr (GPtrArray) calls = fb_code_list ();
  add_name (calls, tensor->name);
  g_ptr_array_extend_and_steal (calls, describe_tensor (tensor));
  write_chain (out, head, calls, ");");
}

static void
write_result (GString *out, const FbFrontendTensor *tensor, const char *variable)
{
  g_autoptr (GPtrArray) calls = describe_tensor (tensor);
  g_autofree char *first = g_ptr_array_steal_index (calls, 0);
  g_autofree char *head = g_strdup_printf ("%s->%s", variable, first);
  write_chain (out, head, calls, ";");
}

/* A structured binding must name all that a method returns. */
static char *
name_results (const FbFrontendNode *node, const char *const *variables)
{
  const char *first = variables[node->outputs[0]->uid];
  g_autoptr (GPtrArray) names = fb_code_list ();
  g_autofree char *list = NULL;

  if (!node->outputs[1])
    return g_strdup (first);
  for (int slot = 0; slot < node->kind->n_returned; slot++)
    if (node->outputs[slot])
      fb_code_add (names, "%s", variables[node->outputs[slot]->uid]);
    else
      fb_code_add (names, "%s__unused%d", first, slot);
  list = fb_code_join (names);
  return g_strdup_printf ("[%s]", list);
}

static void
write_node (GString *out, const FbFrontendNode *node, const char *const *variables)
{
  const FbFrontendKind *kind = node->kind;
  g_autoptr (GPtrArray) arguments = fb_code_list (), calls = fb_code_list ();

  add_name (calls, node->name);
  for (guint slot = 0, count; slot < node->inputs->len;) {
    const char *setter = kind->inputs ? kind->inputs[slot].setter : NULL;
    g_autofree char *given =
      fb_frontend_take_argument (node, variables, FB_NAMES_CPP, &slot, &count);
    if (setter && given)
      fb_code_add (calls, "%s(%s)", setter, given);
    else if (!setter)
      fb_code_add (arguments, "%s", given ? given : "nullptr");
  }
  if (node->handed)
    fb_code_add (calls, "%s(%s)", kind->handed.setter, variables[node->handed->uid]);
  for (const FbFrontendSetting *setting = kind->settings; setting->key; setting++) {
    g_autofree char *value = fb_frontend_format_setting (node, setting, FB_NAMES_CPP);
    if (value && !g_str_equal (value, "DataType_t::FLOAT"))
      fb_code_add (calls, "%s(%s)", setting->setter, value);
  }

  g_autofree char *list = fb_code_join (arguments), *names = name_results (node, variables);
  g_autofree char *head =
    g_strdup_printf ("auto %s = graph->%s(%s%s%s, %s()", names, kind->cpp_method,
                     kind->inputs ? "" : "{", list, kind->inputs ? "" : "}", kind->cpp_class);
  write_chain (out, head, calls, kind->n_returned && !node->outputs[1] ? ")[0];" : ");");
  for (gsize slot = 0; slot < G_N_ELEMENTS (node->outputs); slot++)
    if (node->outputs[slot])
      write_result (out, node->outputs[slot], variables[node->outputs[slot]->uid]);
}

static const FbFrontendLanguage cpp = {
  .names = FB_NAMES_CPP,
  .write_source = write_source,
  .write_node = write_node,
  .call_start = "check(graph->",
  .call_end = ");",
  .build = "build_operation_graph(handle)",
  .heuristics = "create_execution_plans({fe::HeurMode_t::A, fe::HeurMode_t::FALLBACK})",
  .without_tensor_cores = "graph->deselect_numeric_notes({fe::NumericalNote_t::TENSOR_CORE});",
  .knob = { "{fe::KnobType_t::", ", ", "}" },
};

static void
write_builder (GString *out, const FbExporter *self, const FbGroup *group,
               const FbFrontendGraph *graph)
{
  g_autofree char *title = fb_exporter_describe (self, group);

  fb_code_comment (g_string_append_c (out, '\n'), "// ", "%s", title);
  g_string_append_printf (out,
                          "std::shared_ptr<Graph> group_%u(cudnnHandle_t handle) {\n"
                          "    auto graph = std::make_shared<Graph>();\n"
                          "    graph->set_compute_data_type(DataType_t::FLOAT);\n"
                          "    graph->set_intermediate_data_type(DataType_t::FLOAT);\n",
                          fb_exporter_number (self, group));
  fb_frontend_write_steps (out, &cpp, self, group, graph);
  g_string_append (out, "    return graph;\n}\n");
}

/* The function main, as it grows. */
typedef struct {
  FbExporter *exporter;
  GString *body;
  FbNames *names;
  GHashTable *variables; /* from each FbValue that has memory of its own to its name */
} Program;

static const char *
declare (Program *program, const FbValue *value)
{
  g_autofree char *wish = fb_exporter_value_name (program->exporter, value);
  g_autofree char *layout = format_layout (&value->type);
  const char *variable = fb_names_claim (program->names, wish);
  g_hash_table_insert (program->variables, (gpointer)value, (gpointer)variable);
  /* With a parenthesis after it, a name such as assert would be a macro's. */
  g_string_append_printf (program->body, "    auto %s = Tensor(DataType_t::%s, %s);\n", variable,
                          fb_frontend_dtype (value->type.dtype), layout);
  return variable;
}

static void
add_real (GPtrArray *numbers, double value)
{
  g_ptr_array_add (numbers, fb_code_real (FB_NAMES_CPP, value));
}

static void
write_input (Program *program, const FbValue *value)
{
  static const char *const makers[] = { "normal(", "uniform(", "range(", "values({", "uniform(" };
  g_autoptr (GPtrArray) numbers = fb_code_list ();
  g_auto (FbFill) fill = { 0 };
  fb_exporter_fill (value, &fill);

  if (fill.kind == FB_FILL_VALUES) {
    for (gint64 i = 0; i < fb_type_count (&fill.values->type); i++)
      add_real (numbers, fb_tensor_get (fill.values, i));
  } else if (fill.kind == FB_FILL_RANGE) {
    add_real (numbers, (double)fill.start.num * (double)fill.step.den);
    add_real (numbers, (double)fill.step.num * (double)fill.start.den);
    add_real (numbers, (double)fill.start.den * (double)fill.step.den);
  } else {
    add_real (numbers, fill.kind == FB_FILL_FILE ? 0 : fill.a);
    add_real (numbers, fill.kind == FB_FILL_FILE ? 1 : fill.b);
  }

  if (!fb_prim_is_source (value->prim))
    fb_code_comment (program->body, "    // ", "Made up: the group that computes it is left out.");
  g_autofree char *name = fb_exporter_value_name (program->exporter, value);
  g_autofree char *quoted = fb_code_quote (name);
  g_autofree char *head = g_strdup_printf ("options.fill(%s, %s, %s", declare (program, value),
                                           quoted, makers[fill.kind]);
  fb_code_call (program->body, 4, head, numbers, fill.kind == FB_FILL_VALUES ? "}));" : "));");
}

static void
write_execution (Program *program, const FbGroup *group, const FbFrontendGraph *graph)
{
  g_autoptr (GPtrArray) entries = fb_code_list ();
  g_autofree char *head = g_strdup_printf ("execute(group_%u(handle), handle, {",
                                           fb_exporter_number (program->exporter, group));
  g_string_append_c (program->body, '\n');
  FB_EACH (FbValue, output, group->outputs)
    declare (program, output);
  FB_EACH (FbFrontendTensor, tensor, graph->tensors) {
    if (tensor->on_device) {
      g_autofree char *number = fb_frontend_format_value (tensor, FB_NAMES_CPP);
      fb_code_add (entries, "{%" G_GINT64_FORMAT ", on_device(%s)}", tensor->uid, number);
    }
    if (tensor->is_scratch) {
      g_autofree char *layout = format_layout (&tensor->type);
      fb_code_add (entries, "{%" G_GINT64_FORMAT ", Tensor(DataType_t::%s, %s).at(0)}", tensor->uid,
                   fb_frontend_dtype (tensor->type.dtype), layout);
    }
    if (!tensor->input && tensor->outputs->len == 0)
      continue;
    const FbValue *value = tensor->input ? tensor->input : tensor->outputs->pdata[0];
    fb_code_add (entries, "{%" G_GINT64_FORMAT ", %s.at(%" G_GINT64_FORMAT ")}", tensor->uid,
                 (char *)g_hash_table_lookup (program->variables, value->base), value->offset);
  }
  fb_code_call (program->body, 4, head, entries, "});");
}

static void
write_reports (Program *program, GPtrArray *made_up)
{
  g_autoptr (GPtrArray) results = fb_exporter_list_results (program->exporter);
  g_string_append_c (program->body, '\n');
  FB_EACH (FbResult, result, results) {
    const FbValue *value = result->value;
    const char *variable = g_hash_table_lookup (program->variables, value->base);
    g_autofree char *name = fb_code_quote (result->name), *layout = format_layout (&value->type);

    if (!variable
        || (!fb_prim_is_source (value->base->prim)
            && g_ptr_array_find (made_up, value->base, NULL)))
      fb_code_comment (program->body, "    // ", "%s comes from a group that is left out.", name);
    else if (value == value->base)
      g_string_append_printf (program->body, "    options.report(%s, %s);\n", variable, name);
    else
      g_string_append_printf (program->body,
                              "    options.report(%s.view(%s, %" G_GINT64_FORMAT "), %s);\n",
                              variable, layout, value->offset, name);
  }
}

static void
write_heading (GString *out, const FbExporter *self)
{
  JsonObject *header = fb_graph_get_header (self->request->graph);
  g_autofree char *provenance = fb_exporter_provenance (self);
  fb_code_comment (out, "// ", "%s", fb_json_get_string (header, "title", ""));
  g_string_append (
    out,
    "// Builds and runs cuDNN operation graphs through cudnn-frontend. Written by "
    "Fuseboard " FB_VERSION ".\n//\n"
    "//   export CPATH=$FRONTEND/include:$CUDA_HOME/include LIBRARY_PATH=$CUDA_HOME/lib64\n"
    "//   g++ -std=c++17 THIS.cpp -o graph -lcudnn -lcudart -lnvrtc -lcuda\n"
    "//   ./graph [--inputs FOLDER] [--save FOLDER]\n//\n"
    "// It runs on made-up inputs, or on those that `fuseboard export --save-inputs` wrote.\n");
  fb_code_comment (out, "// ", "%s", provenance);
}

/* Why the frontend cannot state @group, or NULL. */
static const char *
find_gap (FbExporter *self, const FbGroup *group)
{
  if (!group->cudnn)
    return fb_exporter_why (self, group);
  FB_EACH (FbPrim, prim, group->prims) {
    if (prim->kind == FB_PRIM_POINTWISE && !fb_frontend_function (prim->params.pointwise.fn))
      return "cudnn-frontend lacks one of its pointwise functions";
    if (prim->kind == FB_PRIM_POOL_BACKWARD)
      return "cudnn-frontend lacks the backward pass of pooling";
  }
  return NULL;
}

gboolean
fb_write_cpp (FbExporter *self, GError **error)
{
  g_autoptr (GPtrArray) all = fb_exporter_list_groups (self), groups = g_ptr_array_new ();
  g_autoptr (GString) out = g_string_new (NULL);
  write_heading (out, self);

  FB_EACH (FbGroup, group, all) {
    g_autofree char *title = fb_exporter_describe (self, group);
    const char *why = find_gap (self, group);
    if (!why) {
      g_ptr_array_add (groups, group);
    } else {
      fb_code_comment (g_string_append (out, "//\n"), "// ", "%s is left out: %s", title, why);
      fb_exporter_warn (self, NULL, "%s is left out: %s", title, why);
    }
  }
  g_string_append (out, fb_code_template ("support.cpp.in"));

  g_autoptr (GPtrArray) sources = fb_exporter_list_sources (self, groups);
  g_autoptr (GString) body = g_string_new (NULL);
  g_autoptr (FbNames) names = fb_names_new (FB_NAMES_CPP);
  g_autoptr (GHashTable) variables = g_hash_table_new (NULL, NULL);
  Program program = { self, body, names, variables };

  FB_EACH (FbValue, source, sources)
    write_input (&program, source);
  FB_EACH (FbGroup, group, groups) {
    g_autoptr (FbFrontendGraph) graph = fb_frontend_graph_new (self, group, FALSE, FALSE);
    write_builder (out, self, group, graph);
    write_execution (&program, group, graph);
  }
  write_reports (&program, sources);

  g_string_append_printf (out,
                          "\nint main(int argc, char** argv) try {\n"
                          "    Options options(argc, argv);\n"
                          "    cudnnHandle_t handle;\n"
                          "    check(cudnnCreate(&handle));\n\n"
                          "%s"
                          "} catch (std::exception const& error) {\n"
                          "    std::fprintf(stderr, \"%%s\\n\", error.what());\n"
                          "    return 1;\n"
                          "}\n",
                          body->str);
  fb_exporter_add_file (self, g_steal_pointer (&out));
  return TRUE;
}
