/* What makes a graph readable: names of axes, inlined weights, and dimmed branches. */
#include "tests.h"

#include "draw/layout.h"
#include "graph/edit.h"
#include "support.h"

/* B, S and D are equal, so that no name can be told by its value. */
#define HEAD                                                                                       \
  "{'fuseboard': 1, 'dims': {'B': 4, 'S': 4, 'D': 4, 'N': 4}, 'nodes': ["                          \
  "{'id': 'x', 'op': 'input', 'attrs': {'shape': ['B', 'S', 'D']}},"                               \
  "{'id': 'w', 'op': 'input', 'attrs': {'shape': ['D', 'N'], 'weight': true}},"

static void
test_axis_names (void)
{
  static const char *const cases[][2] = {
    { "'op': 'gelu', 'inputs': {'x': 'x'}", "[B, S, D]" },
    { "'op': 'matmul', 'inputs': {'a': 'x', 'b': 'w'}", "[B, S, N]" },
    { "'op': 'matmul', 'inputs': {'a': 'row', 'b': 'unnamed'}", "[B, 4]" },
    { "'op': 'transpose', 'inputs': {'x': 'x'}, 'attrs': {'perm': [2, 0, 1]}", "[D, B, S]" },
    { "'op': 'reduce', 'inputs': {'x': 'x'}, 'attrs': {'mode': 'sum', 'axes': 1, 'keep_dims': "
      "false}",
      "[B, D]" },
    { "'op': 'reshape', 'inputs': {'x': 'x'}, 'attrs': {'shape': ['B*S', 2, 'D/2']}",
      "[B*S, 2, D/2]" },
    { "'op': 'concat', 'inputs': {'x0': 'x', 'x1': 'x'}, 'attrs': {'axis': 1}", "[B, 8, D]" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (FbGraph) graph = fb_test_graph (
      HEAD "{'id': 'row', 'op': 'input', 'attrs': {'shape': ['B', 3]}},"
           "{'id': 'unnamed', 'op': 'input', 'attrs': {'shape': [3, 4]}}, {'id': 'n', %s}]}",
      cases[i][0]);
    g_autoptr (FbAxisNames) names = fb_axis_names_new (graph);
    g_autofree char *text = fb_axis_names_format (names, fb_graph_find (graph, "n"), 0);

    g_assert_cmpstr (text, ==, cases[i][1]);
  }
}

/* Every extent is 4 again, and the block calls its own by other names. */
static void
test_names_through_blocks (void)
{
  g_autoptr (FbGraph) graph = fb_test_graph (
    "{'fuseboard': 1, 'dims': {'S': 4, 'D': 4, 'F': 8}, 'blocks': {'linear': {'dims': {'Half': "
    "'N/2'}, 'nodes': ["
    "{'id': 'x', 'op': 'argument'}, {'id': 'w', 'op': 'input', 'attrs': {'shape': [4, 'Half']}},"
    "{'id': 'mm', 'op': 'matmul', 'inputs': {'a': 'x', 'b': 'w'}}, {'id': 'y', 'op': 'output', "
    "'inputs': {'x': 'mm'}}]}},"
    "'nodes': [{'id': 'x', 'op': 'input', 'attrs': {'shape': ['S', 'D']}},"
    "{'id': 'up', 'op': 'block', 'inputs': {'x': 'x'}, 'attrs': {'block': 'linear', 'dims': {'N': "
    "'F'}}}]}");
  FbNode *up = fb_graph_find (graph, "up");
  g_autoptr (FbAxisNames) outside = fb_axis_names_new (graph),
                          inside = fb_axis_names_new (up->block);
  g_autofree char *outer = fb_axis_names_format (outside, up, 0);
  g_autofree char *inner = fb_axis_names_format (inside, fb_graph_find (up->block, "mm"), 0);

  g_assert_cmpstr (outer, ==, "[S, F/2]");
  g_assert_cmpstr (inner, ==, "[S, Half]");
}

static void
follow (FbScene *scene, const FbChange *change)
{
  fb_scene_update (scene, change);
}

static void
test_follows_edits (void)
{
  g_autoptr (FbGraph) graph =
    fb_test_graph (HEAD "{'id': 'mm', 'op': 'matmul', 'inputs': {'a': 'x', 'b': 'w'}},"
                        "{'id': 'side', 'op': 'exp', 'inputs': {'x': 'x'}},"
                        "{'id': 'y', 'op': 'output', 'inputs': {'x': 'mm'}}]}");
  g_autoptr (FbScene) scene = fb_scene_new (graph, 0);
  FbNode *w = fb_graph_find (graph, "w"), *mm = fb_graph_find (graph, "mm"),
         *side = fb_graph_find (graph, "side");
  g_autofree char *text = NULL;

  g_signal_connect_swapped (graph, "changed", G_CALLBACK (follow), scene);
  g_assert_true (
    fb_rect_encloses (fb_scene_lookup (scene, mm)->rect, fb_scene_lookup (scene, w)->rect));
  g_assert_cmpuint (fb_scene_get_links (scene)->len, ==, 3);
  g_assert_true (fb_scene_lookup (scene, side)->unused);
  g_assert_false (fb_scene_lookup (scene, mm)->unused);

  /* A second reader brings it out, and so does a position. */
  fb_graph_connect (graph, w, 0, side, "x", NULL);
  g_assert_cmpuint (scene->figures->len, ==, 5);
  fb_graph_undo (graph);
  g_assert_cmpuint (scene->figures->len, ==, 4);
  fb_graph_move (graph, w, 10, 300);
  g_assert_cmpuint (fb_scene_get_links (scene)->len, ==, 4);
  g_assert_cmpfloat (fb_scene_lookup (scene, w)->rect.y, ==, 300);

  fb_graph_connect (graph, side, 0, mm, "a", NULL);
  g_assert_false (fb_scene_lookup (scene, side)->unused);

  /* The types stay the same. */
  fb_graph_rename_dim (graph, "S", "Seq", NULL);
  text = fb_figure_label_text (fb_scene_lookup (scene, mm), 0);
  g_assert_cmpstr (text, ==, "f32 [B, Seq, N]");
  g_signal_handlers_disconnect_by_data (graph, scene);
}

static void
test_long_names (void)
{
  g_autoptr (FbGraph) graph = fb_test_graph (
    "{'fuseboard': 1, 'dims': {'input_ids_0': 2, 'input_ids_1': 9}, 'nodes': ["
    "{'id': 'x', 'op': 'input', 'attrs': {'shape': ['input_ids_0', 'input_ids_1', 768]}},"
    "{'id': 'model.transformer.act', 'op': 'relu', 'inputs': {'x': 'x'}}]}");
  g_autoptr (FbScene) scene = fb_scene_new (graph, 0);
  const FbFigure *act = fb_scene_lookup (scene, fb_graph_find (graph, "model.transformer.act"));
  g_auto (GStrv) lines = fb_figure_label_lines (act, 0);

  g_assert_cmpstr (lines[0], ==, "f32 [input_ids_0,");
  g_assert_cmpstr (lines[1], ==, "input_ids_1, 768]");
  g_assert_cmpint (act->title_split, >, 0);
}

static void
test_abbreviations (void)
{
  g_autoptr (FbGraph) graph = fb_test_graph (
    "{'fuseboard': 1, 'dims': {'sequence_length': 2, 'attention_mask_1': 9, 'numberOfTokens': 3},"
    "'nodes': [{'id': 'x', 'op': 'input', 'attrs': {'shape': "
    "['sequence_length', 'attention_mask_1', 'numberOfTokens', 'sequence_length+1']}}]}");
  g_autoptr (FbAxisNames) names = fb_axis_names_new (graph);
  const FbNode *x = fb_graph_find (graph, "x");
  g_autofree char *text = fb_axis_names_format (names, x, 0);

  g_assert_cmpstr (text, ==, "[seq_len, att_mas_1, numOfTok, 3]");
  g_assert_cmpstr (fb_axis_names_get (names, x, 0, 0), ==, "sequence_length");
}

/* As a decoder has one for each layer's cache. */
static void
test_many_outputs (void)
{
  g_autoptr (GString) outputs = g_string_new (NULL);

  for (int pass = 0; pass < 64; pass++)
    g_string_append_printf (
      outputs, ",{'id': 'o%d', 'op': 'output', 'inputs': {'x': 'layers/%d/n'}}", pass, pass);

  g_autoptr (FbGraph) graph = fb_test_graph (
    "{'fuseboard': 1, 'blocks': {'layer': {'nodes': [{'id': 'x', 'op': 'argument'},"
    "{'id': 'n', 'op': 'neg', 'inputs': {'x': 'x'}}, {'id': 'y', 'op': 'output', 'inputs': {'x': "
    "'n'}}]}}, 'nodes': [{'id': 'x', 'op': 'input', 'attrs': {'shape': [4]}},"
    "{'id': 'layers', 'op': 'block', 'inputs': {'x': 'x'}, 'attrs': {'block': 'layer', 'repeat': "
    "64}}, {'id': 'y', 'op': 'output', 'inputs': {'x': 'layers'}}%s]}",
    outputs->str);
  g_autoptr (FbScene) scene = fb_scene_new (graph, 0);

  fb_layout_unplaced (scene);
  g_assert_cmpfloat (fb_scene_bounds (scene).height, <, fb_scene_bounds (scene).width);
  g_assert_cmpfloat (fb_scene_lookup (scene, fb_graph_find (graph, "y"))->rect.y, ==,
                     fb_scene_lookup (scene, fb_graph_find (graph, "x"))->rect.y);
}

void
add_reading_tests (void)
{
  g_test_add_func ("/reading/axis-names", test_axis_names);
  g_test_add_func ("/reading/names-through-blocks", test_names_through_blocks);
  g_test_add_func ("/reading/long-names", test_long_names);
  g_test_add_func ("/reading/abbreviations", test_abbreviations);
  g_test_add_func ("/reading/many-outputs", test_many_outputs);
  g_test_add_func ("/reading/follows-edits", test_follows_edits);
}
