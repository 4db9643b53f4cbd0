#include "editor-tests.h"

static void
add_input (const char *id, const char *shape)
{
  fb_ui_keys ("shift+a");
  fb_ui_type ("input\n");
  fb_ui_keys ("F2");
  fb_ui_type (id);
  fb_ui_keys ("Escape Return");
  fb_ui_type (shape);
  fb_ui_keys ("Escape");
}

static gint64
rows_of_output (FbWindow *window)
{
  JsonObject *outputs = fb_json_get_object (fb_ui_await_report (window), "outputs");
  gint64 shape[2];

  g_assert_cmpint (fb_json_get_ints (fb_json_get_object (outputs, "y"), "shape", shape, 2), ==, 2);
  g_assert_cmpint (shape[1], ==, 10);
  /* Each row of a softmax sums to 1. */
  g_assert_cmpfloat_with_epsilon (fb_json_get_real (fb_json_get_object (outputs, "y"), "mean", 0),
                                  0.1, 1e-4);
  return shape[0];
}

static void
test_build_and_run (void)
{
  FbWindow *window = fb_ui_open ("{'fuseboard': 1, 'nodes': []}");

  fb_ui_keys ("alt+d");
  fb_ui_type ("Rows");
  fb_ui_keys ("Escape");
  add_input ("bias", "10");
  add_input ("w", "32, 10");
  add_input ("x", "Rows, 32");
  choose ("e", "linear");
  choose ("c", "w");
  choose ("e", "add");
  choose ("c", "bias");
  choose ("e", "gelu");
  choose ("e", "softmax");
  choose ("e", "output");
  assert_wires (
    window, "x>matmul.a w>matmul.b matmul>add.a bias>add.b add>gelu.x gelu>softmax.x softmax>y.x");
  g_assert_cmpint (rows_of_output (window), ==, 64);

  choose ("d", "7");
  g_assert_cmpint (rows_of_output (window), ==, 7);

  fb_ui_keys ("ctrl+l Escape");
  choose ("d", "9");
  g_assert_true (fb_runner_is_stale (fb_window_get_runner (window)));
  fb_ui_keys ("ctrl+Return");
  g_assert_cmpint (rows_of_output (window), ==, 9);
  fb_ui_keys ("ctrl+l");
}

static void
test_navigate (void)
{
  FbWindow *window = fb_ui_open (CHAIN);

  choose ("ctrl+f", "RELU");
  assert_selection (window, "act");
  fb_ui_keys ("Left");
  assert_selection (window, "x");
  fb_ui_keys ("shift+Down");
  assert_selection (window, "x z");
  fb_ui_keys ("ctrl+Right ctrl+Right ctrl+Up");
  assert_saved (window, "z", "position", "[40, 180]");
  fb_ui_keys ("ctrl+z");
  assert_saved (window, "z", "position", "[0, 200]");
  fb_ui_keys ("Escape");
  assert_selection (window, "");
}

static void
test_remove_and_bypass (void)
{
  FbWindow *window = fb_ui_open (CHAIN);

  choose ("ctrl+f", "act");
  fb_ui_keys ("m");
  assert_saved (window, "act", "bypass", "true");
  fb_ui_keys ("m");
  assert_saved (window, "act", "bypass", "");
  fb_ui_keys ("ctrl+Delete");
  assert_wires (window, "x>y.x");
  fb_ui_keys ("ctrl+z");
  choose ("ctrl+f", "act");
  fb_ui_keys ("Delete");
  assert_wires (window, "");
  fb_ui_keys ("ctrl+z ctrl+shift+z");
  assert_saved (window, "act", "op", "");
}

static void
test_clipboard (void)
{
  FbWindow *first = fb_ui_open (CHAIN), *second;
  GPtrArray *nodes;

  choose ("ctrl+f", "act");
  fb_ui_keys ("ctrl+d");
  assert_wires (first, "x>act.x act>y.x x>act_2.x");
  fb_ui_keys ("ctrl+z");
  choose ("ctrl+f", "act");
  fb_ui_keys ("shift+Left ctrl+x");
  assert_wires (first, "");

  fb_ui_keys ("ctrl+n");
  second = FB_WINDOW (fb_ui_top ());
  g_assert_true (second != first);
  fb_ui_keys ("ctrl+v");
  FB_UI_WAIT (fb_graph_get_nodes (fb_ui_graph (second))->len == 2);
  g_assert_cmpstr (fb_graph_find (fb_ui_graph (second), "act")->wires[0].source, ==, "x");

  /* As from a chat: no positions. */
  gdk_clipboard_set_text (gtk_widget_get_clipboard (GTK_WIDGET (second)),
                          "{\"fuseboard\": 1, \"nodes\": [{\"id\": \"a\", \"op\": \"exp\"},"
                          "{\"id\": \"b\", \"op\": \"log\", \"inputs\": {\"x\": \"a\"}}]}");
  fb_ui_keys ("ctrl+v");
  FB_UI_WAIT ((nodes = fb_graph_get_nodes (fb_ui_graph (second)))->len == 4);
  g_assert_cmpfloat (((FbNode *)nodes->pdata[3])->x, >, ((FbNode *)nodes->pdata[2])->x + 90);
  fb_ui_keys ("ctrl+z");
  g_assert_cmpuint (fb_graph_get_nodes (fb_ui_graph (second))->len, ==, 2);

  gdk_clipboard_set_text (gtk_widget_get_clipboard (GTK_WIDGET (second)), "<b>hello");
  fb_ui_keys ("ctrl+v");
  FB_UI_WAIT (fb_ui_find_text (second, "holds no graph"));
}

static void
test_tidy (void)
{
  FbWindow *window =
    fb_ui_open ("{'id': 'x', 'op': 'input', 'attrs': {'shape': [4]}, 'position': [300, 90]},"
                "{'id': 'a', 'op': 'exp', 'inputs': {'x': 'x'}, 'position': [0, 0]},"
                "{'id': 'b', 'op': 'log', 'inputs': {'x': 'a'}, 'position': [0, 200]}");

  choose ("ctrl+f", "a");
  fb_ui_keys ("shift+Down l");
  assert_saved (window, "b", "position", "[160, 0]");
  assert_saved (window, "x", "position", "[300, 90]");
  fb_ui_keys ("Escape l");
  assert_saved (window, "x", "position", "[0, 0]");
  assert_saved (window, "b", "position", "[320, 0]");
}

static void
test_shortcuts_window (void)
{
  fb_ui_open (CHAIN);
  fb_ui_keys ("ctrl+question");
  FB_UI_WAIT (fb_ui_find (fb_ui_top (), "Append a node to the selected one"));
}

void
add_keyboard_tests (void)
{
  fb_ui_add ("/keyboard/build-and-run", test_build_and_run);
  fb_ui_add ("/keyboard/navigate", test_navigate);
  fb_ui_add ("/keyboard/remove-and-bypass", test_remove_and_bypass);
  fb_ui_add ("/keyboard/clipboard", test_clipboard);
  fb_ui_add ("/keyboard/tidy", test_tidy);
  fb_ui_add ("/keyboard/shortcuts-window", test_shortcuts_window);
}
