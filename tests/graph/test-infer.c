#include "graph/expand.h"
#include "helpers.h"

static void
test_node_errors (void)
{
  static const char *const cases[][2] = {
    { "{'id': 'n', 'op': 'matmull'}", "n: There is no op \"matmull\". Did you mean matmul?" },
    { "{'id': 'n', 'op': 'swish'}", "Did you mean silu?" },
    { "{'id': 'n', 'op': 'view'}", "Did you mean reshape?" },
    { "{'id': 'n', 'op': 'torch.ops.aten.avg_pool2d.default'}", "Did you mean resample?" },
    { "{'id': 'n', 'op': 'nn.LayerNorm'}", "Did you mean layer_norm?" },
    { "{'id': 'n', 'op': 'ReduceMean'}", "Did you mean reduce?" },
    { "{'id': 'n', 'op': 'CUDNN_POINTWISE_RELU_FWD'}", "Did you mean relu?" },
    { "{'id': 'n', 'op': 'lstm'}", "There is no op \"lstm\". The op reference" },
    { "{'id': 'n'}", "n: It has no \"op\"" },
    { "{'op': 'neg'}", "A node has no \"id\"" },
    { "{'id': '../n', 'op': 'neg'}", "cannot start with a dot" },
    { "{'id': 'a/b', 'op': 'neg'}", "cannot hold \"/\"" },
    { "{'id': 'x', 'op': 'neg'}", "x: Another node has the id x" },
    { "{'id': 'n', 'op': 'add', 'inputs': {'a': 'x', 'c': 'x'}}",
      "add has no input \"c\", only a and b. Did you mean b?" },
    { "{'id': 'n', 'op': 'add', 'inputs': {'a': 'x', 'b': 2}}", "needs a constant node" },
    { "{'id': 'n', 'op': 'neg', 'inputs': ['x']}", "an object that names each port" },
    { "{'id': 'n', 'op': 'neg', 'inputs': {'x': 'W'}}", "no node has that id. Did you mean w?" },
    { "{'id': 'n', 'op': 'neg', 'inputs': {'x': 'n'}}", "its own result: n → n." },
    { "{'id': 'a', 'op': 'neg', 'inputs': {'x': 'c'}}, {'id': 'b', 'op': 'neg', 'inputs': {'x': "
      "'a'}},"
      "{'id': 'c', 'op': 'neg', 'inputs': {'x': 'b'}}",
      "b → c → a → b" },
    { "{'id': 'p', 'op': 'softmax', 'inputs': {'x': 'x'}},"
      "{'id': 'n', 'op': 'neg', 'inputs': {'x': 'p:stat'}}",
      "sum_exp is stats" },
    { "{'id': 'p', 'op': 'softmax', 'inputs': {'x': 'x'}, 'bypass': true},"
      "{'id': 'n', 'op': 'neg', 'inputs': {'x': 'p:stats'}}",
      "p is bypassed" },
    { "{'id': 'o', 'op': 'output', 'inputs': {'x': 'x'}}, {'id': 'n', 'op': 'neg', 'inputs': {'x': "
      "'o'}}",
      "o is an output node" },
    { "{'id': 'n', 'op': 'neg', 'bypass': true}", "no input to hand on" },
    { "{'id': 'n', 'op': 'concat', 'inputs': {'x999999': 'x'}}", "no input \"x999999\"" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (FbGraph) graph = fb_test_graph (INPUTS "%s", cases[i][0]);
    g_autoptr (GPtrArray) diagnostics = fb_graph_list_diagnostics (graph);
    g_autoptr (GError) error = NULL;

    g_assert_false (fb_graph_check (graph, &error));
    fb_assert_contains (error->message, cases[i][1]);
    g_assert_cmpuint (diagnostics->len, ==, 1);
  }
}

static void
test_header_errors (void)
{
  static const char *const cases[][2] = {
    { "'dims': {'inf': 1}", "cannot name a dimension" },
    { "'dims': {'A': 'B', 'B': 'A'}", "The dimension A has no value" },
    { "'dims': [1]", "must be an object" },
    { "'seed': 0.5", "\"seed\" is 0.5, but must be a whole number" },
    { "'tf32': 'no'", "true or false" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (FbGraph) graph = fb_test_graph ("{'fuseboard': 1, %s}", cases[i][0]);
    g_autoptr (GError) error = NULL;

    g_assert_false (fb_graph_check (graph, &error));
    fb_assert_contains (error->message, cases[i][1]);
  }
}

static void
test_unknown_keys_warn (void)
{
  g_autoptr (FbGraph) graph =
    fb_test_graph ("{'fuseboard': 1, 'sead': 3, 'dims': {'F': '4*D', 'D': 2}, 'nodes': [\n"
                   "{'id': 'x', 'op': 'input', 'attrs': {'shape': ['F']}, 'dtype': 'bf16'}]}");
  g_autoptr (GPtrArray) diagnostics = fb_graph_list_diagnostics (graph);
  FbDiagnostic **found = (FbDiagnostic **)diagnostics->pdata;

  g_assert_false (fb_graph_has_errors (graph));
  assert_type (graph, "x", "f32 [8]");
  g_assert_cmpuint (diagnostics->len, ==, 2);
  g_assert_cmpstr (found[0]->fix, ==, "Did you mean \"seed\"?");
  fb_assert_contains (found[1]->fix, "belongs in \"attrs\"");
  g_assert_cmpuint (found[1]->line, ==, 2);
}

static char *
list_results (const FbProgram *program)
{
  GString *out = g_string_new (NULL);

  FB_EACH (FbResult, result, program->results) {
    g_autofree char *type = fb_type_format (&result->value->type);

    g_string_append_printf (out, "%s=%s;", result->name, type);
  }
  return g_string_free (out, FALSE);
}

static void
test_sound_branches_run (void)
{
  g_autoptr (FbGraph) graph = fb_test_graph (
    "{'id': 'good', 'op': 'output', 'inputs': {'x': 'skip'}}," INPUTS
    "{'id': 'bad', 'op': 'matmul', 'inputs': {'a': 'x', 'b': 'x'}},"
    "{'id': 'behind', 'op': 'output', 'inputs': {'x': 'bad'}},"
    "{'id': 'skip', 'op': 'select', 'bypass': true, 'inputs': {'cond': 'bad', 'a': 'mm', 'b': "
    "'x'}},"
    "{'id': 'mm', 'op': 'matmul', 'inputs': {'a': 'x', 'b': 'w'}, 'attrs': {'dtype': 'bf16'}}");
  g_autoptr (FbProgram) program = fb_graph_expand (graph, NULL);
  g_autofree char *results = list_results (program);
  g_autoptr (GError) error = NULL;

  g_assert_cmpint (fb_graph_find (graph, "bad")->state, ==, FB_NODE_ERROR);
  g_assert_cmpint (fb_graph_find (graph, "behind")->state, ==, FB_NODE_WAITING);
  g_assert_cmpuint (fb_graph_find (graph, "behind")->diagnostics->len, ==, 0);
  g_assert_cmpstr (results, ==, "good=bf16 [4, 2];");
  g_assert_null (fb_graph_expand_ports (graph, (const char *[]){ "behind", NULL }, &error));
  fb_assert_contains (error->message, "a node before it has an error");
}

static void
test_implicit_outputs_and_probes (void)
{
  g_autoptr (FbGraph) graph =
    fb_test_graph (INPUTS "{'id': 'p', 'op': 'softmax', 'inputs': {'x': 'x'}},"
                          "{'id': 'n', 'op': 'neg', 'inputs': {'x': 'p:max'}}");
  g_autoptr (FbProgram) whole = fb_graph_expand (graph, NULL);
  g_autoptr (FbProgram) probe =
    fb_graph_expand_ports (graph, (const char *[]){ "p:stats", NULL }, NULL);
  g_autofree char *results = list_results (whole), *probed = list_results (probe);

  g_assert_cmpstr (results, ==, "w=f32 [8, 2];p=f32 [4, 8];n=f32 [4, 1];");
  g_assert_cmpstr (probed, ==, "p:stats=f32 [4, 1];");
  g_assert_cmpuint (probe->inputs->len, ==, 1);
}

void
add_infer_tests (void)
{
  g_test_add_func ("/infer/node-errors", test_node_errors);
  g_test_add_func ("/infer/header-errors", test_header_errors);
  g_test_add_func ("/infer/unknown-keys", test_unknown_keys_warn);
  g_test_add_func ("/expand/sound-branches", test_sound_branches_run);
  g_test_add_func ("/expand/outputs-and-probes", test_implicit_outputs_and_probes);
}
