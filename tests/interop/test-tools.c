/* The exports, judged by PyTorch, by the real cudnn-frontend and by a C++ compiler. No GPU. */
#include "interop/frontend/import/import.h"
#include "tools.h"

#define NO_CUDNN "cuDNN is not installed"

/* Values that a detour through f32, or through the dtype of a narrower operand, would change. */
static FbGraph *
graph_of_extremes (const char *dtype, const char *values, const char *constant)
{
  static const char *const binary[] = { "add", "sub", "mul", "max", "min", "add_square",
                                        "lt",  "ge",  "eq",  "mod", "and" };
  static const char *const relus[] = { "'max': 1073741824", "'slope': -2, 'max': 6",
                                       "'slope': 0.5" };
  g_autoptr (GString) nodes = g_string_new (NULL);

  g_string_printf (
    nodes,
    "{'id': 'x', 'op': 'input', 'attrs': {'dtype': '%s', 'shape': [1, 4, 1], 'fill': {'kind': "
    "'values', 'values': [%s]}}}, {'id': 't', 'op': 'transpose', 'inputs': {'x': 'x'}},"
    "{'id': 'c', 'op': 'constant', 'attrs': {'value': %s}},"
    "{'id': 'rows', 'op': 'constant', 'attrs': {'dtype': 'i32', 'value': [[[3]]]}},"
    "{'id': 'padded', 'op': 'matmul', 'inputs': {'a': 'x', 'b': 't', 'm_override': 'rows'}}",
    dtype, values, constant);
  for (gsize i = 0; i < G_N_ELEMENTS (binary); i++)
    for (const char *pair = "xtxccx"; *pair; pair += 2)
      g_string_append_printf (nodes,
                              ",{'id': '%s_%.2s', 'op': '%s', 'inputs': {'a': '%c', 'b': '%c'}}",
                              binary[i], pair, binary[i], pair[0], pair[1]);
  for (gsize i = 0; i < G_N_ELEMENTS (relus); i++)
    g_string_append_printf (
      nodes, ",{'id': 'relu%zu', 'op': 'relu', 'inputs': {'x': 'x'}, 'attrs': {%s}}", i, relus[i]);
  return fb_test_graph ("%s", nodes->str);
}

/* The second has names that Python or the script already uses, and carries that change places. */
static void
add_block_samples (GPtrArray *samples)
{
  g_autofree char *path = fb_test_source ("tests/app/version-1/graphs/blocks-nested.fuse.json");

  fb_samples_add (samples, "nested-blocks", fb_graph_load (path, NULL));
  fb_samples_add (
    samples, "odd-blocks",
    fb_test_graph (
      "{'fuseboard': 1, 'blocks': {'print': {'note': 'a\\nb', 'nodes': ["
      "{'id': 'weights', 'op': 'argument'}, {'id': 'i', 'op': 'argument'},"
      "{'id': 'prefix', 'op': 'input', 'attrs': {'shape': [3]}},"
      "{'id': 'range', 'op': 'add', 'inputs': {'a': 'weights', 'b': 'prefix'}},"
      "{'id': 'print', 'op': 'mul', 'inputs': {'a': 'range', 'b': 'i'}},"
      "{'id': 'def', 'op': 'output', 'inputs': {'x': 'print'}},"
      "{'id': 'ß', 'op': 'output', 'inputs': {'x': 'weights'}}]}}, 'nodes': ["
      "{'id': 'inner', 'op': 'input', 'attrs': {'shape': [3]}},"
      "{'id': 'print', 'op': 'block', 'inputs': {'weights': 'inner', 'i': 'inner'}, 'attrs': "
      "{'block': 'print', 'repeat': 5, 'carry': {'weights': 'def', 'i': 'ß'}}},"
      "{'id': 'é-2', 'op': 'block', 'inputs': {'weights': 'print', 'i': 'inner'}, 'attrs': "
      "{'block': 'print', 'repeat': 4, 'first': 7}},"
      "{'id': 'y', 'op': 'output', 'inputs': {'x': 'é-2'}},"
      "{'id': 'early', 'op': 'output', 'inputs': {'x': 'é-2/8/range'}}]}"));
}

static void
test_torch (gconstpointer tools)
{
  g_autofree char *python = fb_tools_torch (tools);
  g_autoptr (GPtrArray) samples = fb_samples_new ();
  fb_samples_add_examples (samples);
  fb_samples_add (samples, "odd-names", fb_sample_of_odd_names ());
  fb_samples_add (samples, "i64",
                  graph_of_extremes ("i64", "16777217, -3, 9007199254740993, 0", "7"));
  fb_samples_add (samples, "i32", graph_of_extremes ("i32", "16777217, -5, 1, 0", "4294967296"));
  fb_samples_add (samples, "u8", graph_of_extremes ("u8", "255, 3, 1, 0", "-300"));
  fb_samples_add (samples, "f16", graph_of_extremes ("f16", "-60000, 300, 0.1, -7", "70000.0"));
  fb_samples_add (samples, "bf16", graph_of_extremes ("bf16", "257, -3, 0.1, 1e30", "0.1"));
  add_block_samples (samples);
  fb_samples_add (
    samples, "lowest-float",
    fb_test_graph ("{'id': 'c', 'op': 'input', 'attrs': {'dtype': 'bool', 'shape': [8]}},"
                   "{'id': 'x', 'op': 'input', 'attrs': {'shape': [8]}},"
                   "{'id': 'low', 'op': 'constant', 'attrs': {'value': -3.4028234663852886e38}},"
                   "{'id': 'y', 'op': 'select', 'inputs': {'cond': 'c', 'a': 'x', 'b': 'low'}}"));
  fb_samples_add_ops (samples, (FbCase){ .dtype = FB_F32, .size = FB_CASE_SMALL }, NULL);
  fb_samples_add_ops (samples, (FbCase){ .dtype = FB_BF16, .size = FB_CASE_ODD }, NULL);
  fb_samples_add_gradients (samples);

  FB_EACH (FbSample, sample, samples)
    g_assert_true (fb_tools_export (sample, (FbExportRequest){ FB_EXPORT_TORCH }, TRUE));
  fb_tools_run (python, "run_exports.py", NULL, NULL);
  FB_EACH (FbSample, sample, samples)
    fb_tools_check (sample, FALSE, FALSE);
}

static void
check_loading (const FbTools *tools, const char *release, FbExportFormat format)
{
  g_autoptr (GPtrArray) samples = fb_samples_new ();
  fb_samples_add_examples (samples);
  fb_samples_add (samples, "odd-names", fb_sample_of_odd_names ());

  FB_EACH (FbSample, sample, samples) {
    g_autoptr (JsonObject) report = fb_sample_plan (sample->graph);
    if (!report) {
      fb_test_skip_without_gpu (NO_CUDNN);
      return;
    }
    fb_tools_export (sample, (FbExportRequest){ format, .report = report }, FALSE);
    fb_tools_export (sample, (FbExportRequest){ format, .report = report, .per_group = TRUE },
                     FALSE);
    g_assert_true (
      fb_tools_export (sample, (FbExportRequest){ FB_EXPORT_PYTHON, .report = report }, FALSE));
  }

  /* Each kind of node, whether or not cuDNN has an engine for it. */
  g_autoptr (GPtrArray) ops = fb_samples_new ();
  fb_samples_add_ops (ops, (FbCase){ .dtype = FB_F16, .layout = FB_CASE_NATIVE }, NULL);
  FB_EACH (FbSample, sample, ops)
    fb_tools_export (sample, (FbExportRequest){ format }, FALSE);

  g_autofree char *python = fb_tools_python (tools);
  g_autofree char *frontend = fb_tools_frontend (tools, python, release);
  g_autofree char *profile = fb_test_source ("data/profiles/h200.json");
  fb_tools_run (python, "load_with_frontend.py", frontend, profile);
}

static void
test_loads_1 (gconstpointer tools)
{
  check_loading (tools, FB_FRONTEND_1, FB_EXPORT_FRONTEND_JSON_1);
}

static void
test_loads_2 (gconstpointer tools)
{
  check_loading (tools, FB_FRONTEND_2, FB_EXPORT_FRONTEND_JSON);
}

static void
test_loads_newest (gconstpointer tools)
{
  check_loading (tools, FB_FRONTEND_NEWEST, FB_EXPORT_FRONTEND_JSON);
}

/* After the frontend's inference each tensor has its shape, and an import warns where ours differs.
 */
static void
check_written (const char *name)
{
  g_autofree char *path = fb_test_path (name), *text = fb_test_read (path);
  g_autoptr (GPtrArray) warnings =
    g_ptr_array_new_with_free_func ((GDestroyNotify)fb_diagnostic_free);
  g_autoptr (FbGraph) graph = fb_sample_import (text, warnings);
  g_autoptr (GError) error = NULL;

  g_test_message ("%s", name);
  fb_graph_check (graph, &error);
  g_assert_no_error (error);
  g_assert_true (fb_graph_find (graph, "y")->op == &fb_op_output);
  FB_EACH (FbDiagnostic, warning, warnings)
    g_assert_null (strstr (warning->message, "is declared as"));
}

static void
check_writing (const FbTools *tools, const char *release)
{
  if (!*FB_NVIDIA_ROOTS) {
    fb_test_skip_without_gpu (NO_CUDNN);
    return;
  }
  g_autofree char *python = fb_tools_python (tools);
  g_autofree char *frontend = fb_tools_frontend (tools, python, release);
  fb_tools_run (python, "write_with_frontend.py", frontend, NULL);

  g_autoptr (GDir) dir = g_dir_open (fb_test_folder (), 0, NULL);
  int count = 0;
  for (const char *name; (name = g_dir_read_name (dir));)
    if (g_str_has_suffix (name, ".json")) {
      check_written (name);
      count++;
    }
  g_assert_cmpint (count, >, 10);
}

static void
test_writes_1 (gconstpointer tools)
{
  check_writing (tools, FB_FRONTEND_1);
}

static void
test_writes_2 (gconstpointer tools)
{
  check_writing (tools, FB_FRONTEND_2);
}

/* The frontend's headers are slow to compile, so one graph has a group of every kind. */
static void
test_cpp (gconstpointer tools)
{
  if (!*FB_NVIDIA_ROOTS) {
    fb_test_skip_without_gpu (NO_CUDNN);
    return;
  }
  g_autofree char *source = fb_test_source ("tests/interop/data/every-kind.fuse.json");
  g_autoptr (FbGraph) graph = fb_graph_load (source, NULL);
  g_autofree char *code = fb_sample_export (graph, FB_EXPORT_CPP);
  static const char *const calls[] = {
    "pointwise",          "matmul",     "reduction",    "conv_fprop",         "conv_dgrad",
    "resample",           "layernorm",  "rmsnorm",      "moe_grouped_matmul", "batchnorm",
    "batchnorm_backward", "conv_wgrad", "sdpa_backward"
  };
  for (gsize i = 0; i < G_N_ELEMENTS (calls); i++) {
    g_autofree char *call = g_strconcat ("graph->", calls[i], "(", NULL);
    fb_assert_contains (code, call);
  }

  g_autofree char *path = fb_test_write ("graph.cpp", code, -1);
  g_autofree char *python = fb_tools_python (tools);
  g_autofree char *frontend = fb_tools_frontend (tools, python, FB_FRONTEND_NEWEST);
  fb_tools_compile (path, frontend, (const char *[]){ "-fsyntax-only", NULL });
}

int
main (int argc, char **argv)
{
  g_auto (GStrv) environment = g_get_environ ();
  FbTools tools = { environment };

  fb_tools_init (&argc, &argv);
  g_test_add_data_func ("/tools/torch", &tools, test_torch);
  g_test_add_data_func ("/tools/frontend-loads-1", &tools, test_loads_1);
  g_test_add_data_func ("/tools/frontend-loads-2", &tools, test_loads_2);
  g_test_add_data_func ("/tools/frontend-loads-newest", &tools, test_loads_newest);
  g_test_add_data_func ("/tools/frontend-writes-1", &tools, test_writes_1);
  g_test_add_data_func ("/tools/frontend-writes-2", &tools, test_writes_2);
  g_test_add_data_func ("/tools/cpp-compiles", &tools, test_cpp);
  return g_test_run ();
}
