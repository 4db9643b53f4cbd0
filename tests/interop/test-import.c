/* The logs in data/ are what cudnn-frontend wrote as write_with_frontend.py built its graphs. */
#include "base/error.h"
#include "cpu/cpu.h"
#include "graph/expand.h"
#include "interop/frontend/import/import.h"
#include "samples.h"
#include "tests.h"

#define TENSOR(uid, name, dim)                                                                     \
  "{'uid': " #uid ", 'name': '" name "', 'data_type': 'FLOAT', 'dim': " dim "}"
#define RELU(in, out)                                                                              \
  "{'tag': 'POINTWISE', 'mode': 'RELU_FWD', 'inputs': {'IN_0': " #in "}, "                         \
  "'outputs': {'OUT_0': " #out "}}"
#define GRAPH(nodes, tensors) "{'context': {}, 'nodes': [" nodes "], 'tensors': [" tensors "]}"
#define TWO_TENSORS TENSOR (1, "x", "[2, 3]") "," TENSOR (2, "y", "[2, 3]")

static GPtrArray *
warnings_new (void)
{
  return g_ptr_array_new_with_free_func ((GDestroyNotify)fb_diagnostic_free);
}

static char *
with_quotes (const char *text)
{
  return g_strdelimit (g_strdup (text), "'", '"');
}

static char *
read_log (const char *name)
{
  g_autofree char *relative = g_strconcat ("tests/interop/data/", name, ".log", NULL);
  g_autofree char *path = fb_test_source (relative);
  return fb_test_read (path);
}

static char *
list_ops (FbGraph *graph)
{
  GString *text = g_string_new (NULL);
  FB_EACH (FbNode, node, fb_graph_get_nodes (graph))
    if (node->op != &fb_op_input && node->op != &fb_op_constant && node->op != &fb_op_output)
      g_string_append_printf (text, "%s%s", text->len ? " " : "", node->op_name);
  return g_string_free (text, FALSE);
}

static void
test_logs (void)
{
  static const struct {
    const char *log, *ops, *output;
  } cases[] = {
    { "rank-2-matmul", "matmul", "bf16 [64, 128]" },
    { "row-major-sigmoid", "sigmoid", "bf16 [2, 8, 16, 32]" },
    { "attention-by-hand", "matmul softmax matmul", "bf16 [2, 4, 64, 32]" },
    { "fp8-by-hand", "matmul_fp8", "f8e4m3 [1, 64, 128]" },
    { "grouped", "moe_grouped_matmul", "bf16 [1, 96, 32]" },
    { "attention", "reshape reshape sdpa", "bf16 [2, 4, 64, 32]" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autofree char *log = read_log (cases[i].log);
    g_autoptr (FbGraph) graph = fb_sample_import (log, NULL);
    g_autoptr (GError) error = NULL;
    fb_graph_check (graph, &error);
    g_assert_no_error (error);

    g_autofree char *ops = list_ops (graph);
    g_autofree char *output = fb_type_format (fb_node_get_type (fb_graph_find (graph, "y"), 0));
    g_assert_cmpstr (ops, ==, cases[i].ops);
    g_assert_cmpstr (output, ==, cases[i].output);

    /* The fills that an import makes up must be valid offsets and lengths. */
    g_autoptr (FbProgram) program = fb_graph_expand (graph, NULL);
    g_autoptr (GPtrArray) results = fb_cpu_run (program, FB_CPU_AS_TYPED, NULL, &error);
    g_assert_no_error (error);
    g_assert_cmpuint (results->len, >, 0);
  }
}

static void
test_wrapped_lines (void)
{
  g_autofree char *line = with_quotes (GRAPH (RELU (1, 2), TWO_TENSORS));

  for (gsize width = 12; width < strlen (line); width++) {
    g_autofree char *log = g_strdup_printf ("E: %.*s\r\n%s\r\n", (int)width, line, line + width);
    g_autoptr (FbGraph) graph = fb_sample_import (log, NULL);
    g_autofree char *output = fb_type_format (fb_node_get_type (fb_graph_find (graph, "y"), 0));
    g_assert_cmpstr (output, ==, "f32 [2, 3]");
  }
}

static void
test_several_in_a_log (void)
{
  g_autofree char *log = with_quotes ("\xef\xbb\xbfstep {1}\r\n[rank0]: " GRAPH (
    RELU (1, 2),
    TWO_TENSORS) " and more\r\n"
                 "\xff binary\n{\n  'context': {'name': '} \\' {'},\n 'gid': 1, 'nodes': [" RELU (
                   1, 2) "],\n"
                         "'tensors': [" TWO_TENSORS "]}\n"
                         "{'context': {'name': '} \\' {'}, 'gid': 2, 'nodes': [" RELU (
                           1, 2) "], 'tensors': [" TWO_TENSORS
                                 "]}\n{'context': {}, 'nodes': [{'ta");
  g_autoptr (GPtrArray) warnings = warnings_new ();
  g_autoptr (GPtrArray) found = fb_import_scan (log, strlen (log), warnings, NULL);

  g_assert_cmpuint (found->len, ==, 2);
  const FbFoundGraph *first = found->pdata[0], *second = found->pdata[1];
  g_assert_cmpuint (first->line, ==, 2);
  g_assert_cmpstr (first->ops, ==, "relu");
  g_assert_cmpstr (first->inputs, ==, "f32 [2, 3]");
  g_assert_cmpuint (second->line, ==, 4);
  g_assert_cmpuint (second->repeats, ==, 2);
  g_assert_cmpuint (warnings->len, ==, 1);
  fb_assert_contains (((FbDiagnostic *)warnings->pdata[0])->message, "line 9");
}

static void
test_unknown_is_kept (void)
{
  g_autofree char *text = with_quotes (
    GRAPH (RELU (2, 3) ", {'tag': 'RNG', 'name': 'my noise!', 'distribution': 'NORMAL', "
                       "'inputs': {'Seed': 1}, 'outputs': {'Y': 2}}",
           TWO_TENSORS "," TENSOR (3, "z", "[2, 3]")));
  g_autoptr (GPtrArray) warnings = warnings_new ();
  g_autoptr (FbGraph) imported = fb_sample_import (text, warnings);
  g_autofree char *saved = fb_graph_serialize (imported);
  g_autoptr (FbGraph) graph = fb_graph_parse (saved, -1, NULL, NULL);

  const FbNode *relu = fb_graph_find (graph, "relu"), *kept = relu->wires[0].from;
  g_assert_cmpstr (kept->op_name, ==, "cudnn.RNG");
  g_assert_cmpstr (kept->label, ==, "my noise!");
  g_assert_cmpstr (kept->wires[0].source, ==, "x");
  g_assert_cmpstr (fb_json_as_string (fb_node_get_attr (kept, "distribution"), ""), ==, "NORMAL");
  fb_assert_contains (kept->note, "cannot run");
  g_assert_cmpint (kept->state, ==, FB_NODE_ERROR);
  fb_assert_contains (((FbDiagnostic *)kept->diagnostics->pdata[0])->message, "random numbers");
  g_assert_null (((FbDiagnostic *)kept->diagnostics->pdata[0])->fixes);
  g_assert_cmpint (relu->state, ==, FB_NODE_WAITING);
  g_assert_cmpuint (warnings->len, ==, 1);
}

/* Each would compute something else if its odd part were passed over. */
static void
test_nothing_is_dropped (void)
{
  static const struct {
    const char *node, *warning;
  } cases[] = {
    { "'tag': 'POINTWISE', 'mode': 'COSH', 'inputs': {'IN_0': 1}, 'outputs': {'OUT_0': 2}",
      "pointwise function of this mode" },
    { "'tag': 'POINTWISE', 'mode': 'NEG', 'twice': true, 'inputs': {'IN_0': 1}, "
      "'outputs': {'OUT_0': 2}",
      "\"twice\" of the node, which is true, is not understood" },
    { "'tag': 'POINTWISE', 'mode': 'NEG', 'inputs': {'IN_0': 1, 'IN_1': 1}, "
      "'outputs': {'OUT_0': 2}",
      "with the input IN_1" },
    { "'tag': 'SDPA', 'inputs': {'Q': 1, 'Page_table_K': 1}, 'outputs': {'O': 2}",
      "pages for only one of k and v" },
    { "'tag': 'SDPA', 'inputs': {'Q': 1, 'Block_mask': 1}, 'outputs': {'O': 2}", "block mask" },
    { "'tag': 'SDPA_FP8_BWD', 'inputs': {'Q': 1}, 'outputs': {'dQ': 2}",
      "backward pass of FP8 attention" },
    { "'tag': 'SDPA_FWD', 'inputs': {'Q': 1, 'SEQ_LEN_KV': 1}, 'outputs': {'O': 2}",
      "leave out ragged offsets" },
    { "'tag': 'LAYER_NORM', 'inputs': {'X': 1, 'EPSILON': 1}, 'outputs': {'Y': 2}", "run time" },
    { "'tag': 'TRANSPOSE', 'permutation': [1, 0], 'inputs': {'X': 1}, 'outputs': {'Y': 2}",
      "declared as [2, 3], but its inputs give [3, 2]" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autofree char *plain = g_strdup_printf (GRAPH ("{%s}", TWO_TENSORS), cases[i].node);
    g_autofree char *text = with_quotes (plain);
    g_autoptr (GPtrArray) warnings = warnings_new ();
    g_autoptr (FbGraph) graph = fb_sample_import (text, warnings);
    g_assert_cmpuint (warnings->len, ==, 1);
    const FbDiagnostic *warning = warnings->pdata[0];
    fb_assert_contains (warning->message, cases[i].warning);
    fb_assert_contains (fb_graph_find (graph, warning->node)->note, cases[i].warning);
  }
}

static void
test_doubts (void)
{
  g_autofree char *text = with_quotes (
    "{'context': {'fast': 1}, 'passes': [1], 'nodes': [{'tag': 'POINTWISE', 'mode': 'ADD', "
    "'inputs': {'IN_0': '', 'IN_1': ''}, 'outputs': {'OUT_0': 'y'}}], 'tensors': {'y': {'dim': "
    "[]}, "
    "'': {'data_type': 'FLOAT', 'dim': [2], 'swizzle': 64, 'unset': null}}}");
  static const char *const expected[] = { "\"passes\" of the graph", "\"fast\" of the context",
                                          "\"swizzle\" of the tensor", "without a name" };
  g_autoptr (GPtrArray) warnings = warnings_new ();
  g_autoptr (FbGraph) graph = fb_sample_import (text, warnings);

  g_assert_false (fb_graph_has_errors (graph));
  g_assert_cmpuint (warnings->len, ==, G_N_ELEMENTS (expected));
  for (guint i = 0; i < warnings->len; i++)
    fb_assert_contains (((FbDiagnostic *)warnings->pdata[i])->message, expected[i]);
}

static void
test_bad_files (void)
{
  static const struct {
    const char *text, *message;
  } cases[] = {
    { "", "CUDNN_FRONTEND_LOG_INFO=1" },
    { "no execution plans\n", "CUDNN_FRONTEND_LOG_INFO=1" },
    { "{'fuseboard': 1, 'nodes': []}", "Fuseboard's own" },
    { "{'a': 1}", "not cudnn-frontend's" },
    { "{'context': {}, 'nodes': [", "line 1 cannot be read: it is cut short" },
    { "{'json_version': '3.0', 'nodes': [], 'tensors': []}", "is 3.0" },
    { "{'nodes': [{'type': 'MATMUL', 'params': {}}], 'tensors': {}}", "graph.validate()" },
    { GRAPH ("", ""), "has 0 nodes" },
    { GRAPH ("7", ""), "node 1 is not an object" },
    { GRAPH (RELU (1, 9), TWO_TENSORS), "does not hold the tensor \"9\"" },
    { GRAPH (RELU (1, 2) "," RELU (1, 2), TWO_TENSORS), "written twice" },
    { GRAPH (RELU (1, 2) "," RELU (2, 1), TWO_TENSORS), "cycle" },
    { GRAPH (RELU (1, 1), TENSOR (1, "x", "[0]")), "extent of 0" },
    { GRAPH (RELU (1, 1), TENSOR (1, "x", "[4294967296, 4294967296]")), "2^40" },
    { GRAPH (RELU (1, 1), TENSOR (1, "x", "[2], 'stride': [1, 1]")), "1 extents but 2 strides" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autofree char *text = with_quotes (cases[i].text);
    g_autoptr (GError) error = NULL;
    g_autoptr (GPtrArray) found = fb_import_scan (text, strlen (text), NULL, &error);
    g_assert_null (found ? fb_import_graph (found->pdata[0], NULL, &error) : NULL);
    g_assert_error (error, FB_ERROR, FB_ERROR_INVALID);
    fb_assert_contains (error->message, cases[i].message);
  }
}

void
fb_add_import_tests (void)
{
  g_test_add_func ("/import/logs", test_logs);
  g_test_add_func ("/import/wrapped-lines", test_wrapped_lines);
  g_test_add_func ("/import/several-in-a-log", test_several_in_a_log);
  g_test_add_func ("/import/unknown-is-kept", test_unknown_is_kept);
  g_test_add_func ("/import/nothing-is-dropped", test_nothing_is_dropped);
  g_test_add_func ("/import/doubts", test_doubts);
  g_test_add_func ("/import/bad-files", test_bad_files);
}
