/* Changing a graph that is there: replacing, inserting, and editing many nodes at once. */
#include "document/port-input.h"
#include "editor-tests.h"

#define PRODUCT                                                                                    \
  "{'fuseboard': 1, 'dims': {'M': 4, 'K': 16}, 'nodes': ["                                         \
  "{'id': 'x', 'op': 'input', 'attrs': {'dtype': 'bf16', 'shape': ['M', 'K']}, 'position': [0, "   \
  "0]},"                                                                                           \
  "{'id': 'mm', 'op': 'matmul', 'inputs': {'a': 'x'}, 'position': [400, 0]},"                      \
  "{'id': 'y', 'op': 'output', 'inputs': {'x': 'mm'}, 'position': [650, 0]}]}"

static void
test_replace (void)
{
  FbWindow *window = fb_ui_open (
    "{'id': 'x', 'op': 'input', 'attrs': {'shape': [1, 2, 4, 4]}},"
    "{'id': 'n', 'op': 'layer_norm', 'inputs': {'x': 'x', 'bias': 'x'}, 'attrs': {'epsilon': 0.5}},"
    "{'id': 'y', 'op': 'output', 'inputs': {'x': 'n:y'}}");

  choose ("ctrl+f", "layer");
  choose ("r", "RMSNorm");
  assert_saved (window, "n", "op", "'rms_norm'");
  assert_saved (window, "n", "attrs", "{'epsilon': 0.5}");
  assert_wires (window, "x>n.x x>n.bias n>y.x");
  choose ("r", "add");
  assert_saved (window, "n", "attrs", "");
  assert_wires (window, "x>n.a n>y.x");
  choose ("r", "avg_pool2d");
  g_assert_cmpstr (
    fb_json_as_string (fb_node_get_attr (fb_graph_find (fb_ui_graph (window), "n"), "mode"), NULL),
    ==, "avg_include_padding");
  g_assert_false (fb_graph_has_errors (fb_ui_graph (window)));
  fb_ui_keys ("ctrl+z ctrl+z");
  assert_wires (window, "x>n.x x>n.bias n>y.x");
}

static void
test_insert (void)
{
  FbWindow *window = fb_ui_open ("{'id': 'x', 'op': 'input', 'attrs': {'shape': [4]}},"
                                 "{'id': 'sum', 'op': 'add', 'inputs': {'a': 'x', 'b': 'x'}}");

  choose ("ctrl+f", "x");
  choose ("i", "exp");
  assert_wires (window, "exp>sum.a exp>sum.b x>exp.x");
  choose ("ctrl+f", "sum");
  choose ("shift+i", "b");
  fb_ui_type ("neg\n");
  assert_wires (window, "exp>sum.a neg>sum.b x>exp.x exp>neg.x");
  g_assert_cmpfloat (fb_graph_find (fb_ui_graph (window), "sum")->x, >,
                     fb_graph_find (fb_ui_graph (window), "neg")->x + 90);
  fb_ui_keys ("ctrl+z ctrl+z");
  assert_wires (window, "x>sum.a x>sum.b");
}

static void
test_many (void)
{
  FbWindow *window =
    fb_ui_open ("{'id': 'x', 'op': 'input', 'attrs': {'shape': [4]}},"
                "{'id': 'a', 'op': 'rms_norm', 'inputs': {'x': 'x'}, 'attrs': {'epsilon': 0.5}},"
                "{'id': 'b', 'op': 'layer_norm', 'inputs': {'x': 'a'}}");

  fb_ui_keys ("ctrl+f");
  fb_ui_type ("norm");
  fb_ui_keys ("shift+Return");
  assert_selection (window, "a b");
  g_assert_cmpstr (gtk_editable_get_text (GTK_EDITABLE (fb_ui_await (window, "epsilon"))), ==,
                   "(mixed)");
  fb_ui_press ("epsilon");
  choose ("ctrl+a", "0.25");
  assert_saved (window, "a", "attrs", "{'epsilon': 0.25}");
  assert_saved (window, "b", "attrs", "{'epsilon': 0.25}");
  fb_ui_keys ("ctrl+z");
  assert_saved (window, "a", "attrs", "{'epsilon': 0.5}");
  assert_saved (window, "b", "attrs", "");
}

static void
test_input_for_port (void)
{
  FbWindow *window = open_at_full_size (PRODUCT);

  fb_ui_drag (fb_ui_input (window, "mm", "b"), fb_ui_point (window, 300, 200));
  fb_ui_type ("input\n");
  assert_saved (window, "mm.weight", "attrs",
                "{'shape': ['K', 'K'], 'weight': true, 'fill': {'kind': 'normal', 'std': 0.25}, "
                "'dtype': 'bf16'}");
  g_assert_false (fb_graph_has_errors (fb_ui_graph (window)));
}

/* Each op gets its first input as written here, and a new input for each of the other ports. */
static void
test_inputs_suit_their_ports (void)
{
  static const char *const cases[][3] = {
    { "matmul", "'shape': [3, 8]", "b m_override n_override k_override" },
    { "matmul_fp8", "'shape': [3, 16], 'dtype': 'f8e4m3'", "b descale_a descale_b scale_c" },
    { "moe_grouped_matmul", "'shape': [8, 16]", "weight first_token_offset" },
    { "conv", "'shape': [1, 4, 9, 9]", "w bias" },
    { "conv_transpose", "'shape': [1, 4, 9]", "w bias" },
    { "layer_norm", "'shape': [3, 8], 'dtype': 'bf16'", "scale bias" },
    { "batch_norm", "'shape': [2, 4, 5, 5]", "mean var scale bias" },
    { "sdpa", "'shape': [2, 3, 5, 8]", "k v bias mask sink seq_len_q seq_len_kv" },
    { "softmax", "'shape': [3, 8]", "sink" },
    { "gather", "'shape': [3, 8]", "indices" },
    { "select", "'shape': [3, 8], 'dtype': 'bool'", "a b" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    const FbOp *op = fb_op_find (cases[i][0]);
    g_autoptr (FbGraph) graph = fb_test_graph ("{'id': 'first', 'op': 'input', 'attrs': {%s}}, "
                                               "{'id': 'n', 'op': '%s', 'inputs': {'%s': 'first'}}",
                                               cases[i][1], op->name, op->inputs->name);
    g_auto (GStrv) ports = g_strsplit (cases[i][2], " ", -1);
    FbNode *node = fb_graph_find (graph, "n");
    g_autoptr (GError) error = NULL;

    for (char **port = ports; *port; port++)
      fb_graph_connect (graph,
                        fb_add_input_for (graph, NULL, node, fb_port_find (op->inputs, *port)), 0,
                        node, *port, NULL);
    if (!fb_graph_check (graph, &error))
      g_test_fail_printf ("%s: %s", op->name, error->message);
  }
}

static void
test_inline (void)
{
  FbWindow *window = open_at_full_size (PRODUCT);
  FbScene *scene = fb_canvas_get_painter (fb_ui_canvas (window))->scene;
  FbPoint chip;

  choose ("ctrl+f", "mm");
  choose ("c", "new");
  assert_saved (window, "mm.weight", "position", "");
  g_assert_cmpuint (scene->figures->len, ==, 3);
  fb_ui_keys ("ctrl+d");
  assert_wires (window, "x>mm.a mm.weight>mm.b mm>y.x x>mm_2.a mm.weight_2>mm_2.b");
  fb_ui_keys ("Delete");

  chip = fb_rect_center (fb_scene_lookup (scene, fb_graph_find (scene->graph, "mm.weight"))->rect);
  fb_ui_click (fb_ui_point (window, chip.x, chip.y));
  assert_selection (window, "mm.weight");
  fb_ui_drag (fb_ui_point (window, chip.x, chip.y), fb_ui_point (window, 240, 200));
  g_assert_cmpuint (scene->figures->len, ==, 4);
  g_assert_cmpfloat_with_epsilon (fb_graph_find (scene->graph, "mm.weight")->y, 180, 2);
  fb_ui_keys ("w");
  assert_saved (window, "mm.weight", "position", "");
  fb_ui_keys ("w");
  g_assert_cmpuint (scene->figures->len, ==, 4);
  fb_ui_keys ("w");
  choose ("ctrl+f", "mm");
  fb_ui_keys ("Delete");
  assert_saved (window, "mm.weight", "op", "");
}

static void
test_fix_from_a_field (void)
{
  FbWindow *window = fb_ui_open ("{'id': 'a', 'op': 'input', 'attrs': {'shape': [4, 8]}},"
                                 "{'id': 'b', 'op': 'input', 'attrs': {'shape': [8, 16]}},"
                                 "{'id': 'mm', 'op': 'matmul', 'inputs': {'a': 'a', 'b': 'b'}}");

  choose ("ctrl+f", "b");
  fb_ui_keys ("Return");
  fb_ui_type ("16, 8");
  g_assert_true (fb_graph_has_errors (fb_ui_graph (window)));
  fb_ui_keys ("ctrl+period");
  assert_wires (window, "a>mm.a b_transpose>mm.b b>b_transpose.x");
}

static void
test_ellipsis (void)
{
  FbWindow *window =
    fb_ui_open ("{'fuseboard': 1, 'dims': {'D': 64}, 'nodes': [{'id': 'x', 'op': 'input', 'attrs': "
                "{'shape': [2, 3, 'D']}},"
                "{'id': 'part', 'op': 'slice', 'inputs': {'x': 'x'}, 'attrs': {'slices': []}}]}");
  g_autofree char *type = NULL;

  choose ("ctrl+f", "part");
  choose ("Return", "..., :D/8");
  type = fb_type_format (fb_node_get_type (fb_graph_find (fb_ui_graph (window), "part"), 0));
  g_assert_cmpstr (type, ==, "f32 [2, 3, 8]");
}

static void
test_paste_elsewhere (void)
{
  FbWindow *window = open_at_full_size (PRODUCT);
  FbScene *scene = fb_canvas_get_painter (fb_ui_canvas (window))->scene;
  g_autofree char *text = fb_test_graph_text ("{'fuseboard': 1, 'dims': {'M': 9}, 'nodes': [{'id': "
                                              "'z', 'op': 'input', 'attrs': {'shape': ['M']}}]}");

  gdk_clipboard_set_text (gtk_widget_get_clipboard (GTK_WIDGET (window)), text);
  fb_ui_move (fb_ui_node (window, "mm"));
  fb_ui_keys ("ctrl+v");
  fb_ui_await_part (window, "M is 4, not 9");
  FB_EACH (FbFigure, figure, scene->figures)
    g_assert_true (
      figure->selected
      || !fb_rect_overlaps (figure->rect,
                            fb_scene_lookup (scene, fb_graph_find (scene->graph, "z"))->rect));
}

static void
test_focus_and_type_ahead (void)
{
  FbWindow *window = fb_ui_open (CHAIN ",{'id': 'e', 'op': 'exp', 'inputs': {'x': 'z'}},"
                                       "{'id': 'y2', 'op': 'output', 'inputs': {'x': 'e'}}");

  fb_ui_await_report (window);
  fb_ui_keys ("alt+2");
  FB_UI_WAIT (!gtk_widget_is_focus (GTK_WIDGET (fb_ui_canvas (window))));
  fb_ui_keys ("Down");
  g_assert_cmpint (fb_runner_get_selected_group (fb_window_get_runner (window)), ==, 1);
  fb_ui_keys ("Escape");
  g_assert_true (gtk_widget_is_focus (GTK_WIDGET (fb_ui_canvas (window))));

  choose ("ctrl+f", "z");
  fb_ui_press ("dtype");
  fb_ui_type ("bf\n");
  assert_saved (window, "z", "attrs", "{'shape': [4, 8], 'dtype': 'bf16'}");
}

static void
test_find_leaves_weights (void)
{
  FbWindow *window =
    fb_ui_open ("{'id': 'x', 'op': 'input', 'attrs': {'shape': [4]}},"
                "{'id': 'norm.weight', 'op': 'input', 'attrs': {'shape': [4], 'weight': true}},"
                "{'id': 'norm', 'op': 'rms_norm', 'inputs': {'x': 'x', 'scale': 'norm.weight'}}");
  const char *const cases[][2] = { { "norm", "norm" }, { "weight", "norm.weight" } };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    fb_ui_keys ("ctrl+f");
    fb_ui_type (cases[i][0]);
    fb_ui_keys ("shift+Return");
    assert_selection (window, cases[i][1]);
  }
}

static void
test_laptop_screen (void)
{
  FbWindow *window = fb_ui_show (fb_document_new (), 1366, 768);
  const FbView *view = fb_canvas_get_view (fb_ui_canvas (window));

  fb_ui_settle ();
  g_assert_cmpint (2 * view->width * view->height, >=, 1366 * 768);

  int height = view->height;
  fb_ui_press ("Enlarge the Results");
  FB_UI_WAIT (view->height < 768 / 2);
  fb_ui_keys ("ctrl+shift+F9");
  FB_UI_WAIT (view->height == height);
}

void
add_editing_tests (void)
{
  fb_ui_add ("/editing/replace", test_replace);
  fb_ui_add ("/editing/insert", test_insert);
  fb_ui_add ("/editing/many", test_many);
  fb_ui_add ("/editing/input-for-port", test_input_for_port);
  fb_ui_add ("/editing/inputs-suit-their-ports", test_inputs_suit_their_ports);
  fb_ui_add ("/editing/inline", test_inline);
  fb_ui_add ("/editing/fix-from-a-field", test_fix_from_a_field);
  fb_ui_add ("/editing/ellipsis", test_ellipsis);
  fb_ui_add ("/editing/paste-elsewhere", test_paste_elsewhere);
  fb_ui_add ("/editing/focus-and-type-ahead", test_focus_and_type_ahead);
  fb_ui_add ("/editing/find-leaves-weights", test_find_leaves_weights);
  fb_ui_add ("/editing/laptop-screen", test_laptop_screen);
}
