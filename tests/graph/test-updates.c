/* An output's attribute "updates". */
#include "graph/expand.h"
#include "graph/file.h"
#include "graph/flatten.h"
#include "helpers.h"

#define CACHE                                                                                      \
  INPUTS "{'id': 'cache', 'op': 'input', 'attrs': {'shape': [4, 8], 'weight': true}},"             \
         "{'id': 'sum', 'op': 'add', 'inputs': {'a': 'cache', 'b': 'x'}},"                         \
         "{'id': 'next', 'op': 'output', 'inputs': {'x': 'sum'}, 'attrs': {'updates': '%s'}}"

static void
test_errors (void)
{
  static const char *const cases[][2] = {
    { "cash", "next: updates is \"cash\", which is no input." },
    { "sum", "which is no input" },
    { "cache:y", "which is no input" },
    { "w", "x is f32 [4, 8], but w, whose next value it is to be, is f32 [8, 2]." },
  };
  g_autoptr (FbGraph) twice = fb_test_graph (
    CACHE ", {'id': 'again', 'op': 'output', 'inputs': {'x': 'x'}, 'attrs': {'updates': 'cache'}}",
    "cache");

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (FbGraph) graph = fb_test_graph (CACHE, cases[i][0]);

    assert_error (graph, cases[i][1]);
  }
  assert_error (twice, "again: next updates cache too.");
}

static void
test_is_no_weight (void)
{
  g_autoptr (FbGraph) graph = fb_test_graph (CACHE, "cache");
  g_autoptr (FbProgram) program = fb_graph_expand (graph, NULL);

  g_assert_false (fb_graph_has_errors (graph));
  g_assert_cmpuint (program->inputs->len, ==, 2);
  FB_EACH (FbValue, input, program->inputs)
    g_assert_false (input->prim->is_weight);
}

static void
test_follows_edits (void)
{
  g_autoptr (FbGraph) graph = fb_test_graph (CACHE, "cache");
  FbNode *nodes[] = { fb_graph_find (graph, "cache"), fb_graph_find (graph, "sum") };

  g_assert_true (fb_graph_rename (graph, nodes[0], "keys", NULL));
  assert_saved (graph, "'updates': 'keys'");

  FbNode *instance = fb_graph_group (graph, nodes, 2, "layer", NULL);
  assert_saved (graph, "'updates': 'layer/keys'");

  g_autoptr (FbGraph) flat = fb_graph_flatten (graph, NULL);
  assert_saved (flat, "'updates': 'layer.keys'");
  g_assert_false (fb_graph_has_errors (flat));

  g_ptr_array_unref (fb_graph_dissolve (graph, instance, NULL));
  assert_saved (graph, "'updates': 'layer.keys'");
  g_assert_false (fb_graph_has_errors (graph));
}

void
add_update_tests (void)
{
  g_test_add_func ("/graph/updates/errors", test_errors);
  g_test_add_func ("/graph/updates/is-no-weight", test_is_no_weight);
  g_test_add_func ("/graph/updates/follows-edits", test_follows_edits);
}
