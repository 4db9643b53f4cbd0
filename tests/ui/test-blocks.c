/* Blocks in the window: making them, going in and out, and the library. */
#include "editor-tests.h"
#include "gallery.h"

#include <math.h>

/* Each of L passes adds its own number, so pass p gives 0 + 1 + … + p. */
#define COUNTER                                                                                    \
  "{'fuseboard': 1, 'dims': {'L': 6}, 'blocks': {'step': {'nodes': ["                              \
  "{'id': 'x', 'op': 'argument'}, {'id': 'n', 'op': 'constant', 'attrs': {'value': 'pass'}},"      \
  "{'id': 'sum', 'op': 'add', 'inputs': {'a': 'x', 'b': 'n'}},"                                    \
  "{'id': 'y', 'op': 'output', 'inputs': {'x': 'sum'}}]}}, 'nodes': ["                             \
  "{'id': 'x', 'op': 'input', 'attrs': {'shape': [3, 5], 'fill': {'kind': 'constant', 'value': "   \
  "0}}},"                                                                                          \
  "{'id': 'steps', 'op': 'block', 'inputs': {'x': 'x'}, 'attrs': {'block': 'step', 'repeat': "     \
  "'L'}},"                                                                                         \
  "{'id': 'y', 'op': 'output', 'inputs': {'x': 'steps'}}]}"

static FbGraph *
shown (FbWindow *window)
{
  return fb_document_get_shown (fb_window_get_document (window));
}

static FbFigure *
figure_of (FbWindow *window, const char *id)
{
  return fb_scene_lookup (fb_canvas_get_painter (fb_ui_canvas (window))->scene,
                          fb_graph_find (shown (window), id));
}

static void
await_label (FbWindow *window, const char *name, const char *text)
{
  GtkWidget *label;

  FB_UI_WAIT ((label = fb_ui_find (window, name))
              && g_str_equal (gtk_label_get_text (GTK_LABEL (label)), text));
}

static double
max_of_y (FbWindow *window)
{
  JsonObject *outputs = fb_json_get_object (fb_ui_await_report (window), "outputs");

  return fb_json_get_real (fb_json_get_object (outputs, "y"), "max", NAN);
}

/* A gesture is a key, a click, or a typed word with its Return. */
static int n_gestures;

static void
key (const char *keys)
{
  fb_ui_keys (keys);
  n_gestures++;
}

static void
pick (const char *keys, const char *word)
{
  choose (keys, word);
  n_gestures += 2;
}

static void
click (FbSpot spot)
{
  fb_ui_click (spot);
  n_gestures++;
}

/* The small dimensions are for speed alone: without them the library brings its own. */
static void
test_llama (void)
{
  FbWindow *window =
    fb_ui_open ("{'fuseboard': 1, 'dims': {'S': 4, 'D': 16, 'H': 4}, 'nodes': []}");
  g_autoptr (FbGraph) saved = NULL;
  guint n_gelus = 0;

  n_gestures = 0;
  pick ("shift+a", "transformer");
  pick ("c", "new");
  pick ("e", "output");
  key ("Left");
  pick ("c", "new node");
  key ("Return");
  key ("Right");
  pick ("Return", "32");
  key ("Escape");
  g_test_message ("built and repeated in %d gestures", n_gestures);
  g_assert_cmpint (n_gestures, <, 40);
  g_assert_true (isfinite (max_of_y (window)));
  g_assert_cmpint (fb_block_count_passes (fb_graph_find_block (shown (window), "gated_mlp")), ==,
                   32);

  pick ("ctrl+f", "silu");
  pick ("r", "gelu");
  FB_JSON_EACH_OBJECT (group, fb_json_get_array (fb_ui_await_report (window), "groups"))
    FB_JSON_EACH (path, fb_json_get_array (group, "nodes"))
      n_gelus += fb_graph_find_path (fb_ui_graph (window), json_node_get_string (path))->op
                 == fb_op_find ("gelu");
  g_assert_cmpuint (n_gelus, ==, 32);

  n_gestures = 0;
  click (fb_ui_middle (gtk_editable_get_delegate (GTK_EDITABLE (fb_ui_await (window, "Pass")))));
  fb_ui_settle ();
  fb_ui_type ("17\n");
  n_gestures++;
  key ("v");
  g_assert_cmpint (n_gestures, <=, 3);
  FB_UI_WAIT (fb_ui_find (window, "transformer_layer/17/mlp/act:y")
              && fb_ui_find (window, "bf16 [1, 4, 56]"));

  saved = fb_ui_save (window);
  g_assert_false (fb_graph_has_errors (saved));
}

static void
test_error_in_a_later_pass (void)
{
  FbWindow *window = fb_ui_open (COUNTER);

  choose ("ctrl+f", "steps/4/sum");
  choose ("i", "mul");
  g_assert_cmpstr (fb_graph_get_prefix (shown (window)), ==, "steps/0/");
  g_assert_cmpint (fb_graph_find (shown (window), "mul")->state, ==, FB_NODE_ERROR);
  g_assert_nonnull (fb_node_get_type (fb_graph_find (shown (window), "sum"), 0));
  choose ("c", "New Input");
  g_assert_false (fb_graph_has_errors (fb_ui_graph (window)));
  g_assert_cmpstr (fb_graph_get_prefix (shown (window)), ==, "steps/4/");
}

static void
test_given_dims (void)
{
  FbWindow *window =
    fb_ui_open ("{'fuseboard': 1, 'blocks': {'source': {'dims': {'N': 2}, 'nodes': ["
                "{'id': 'w', 'op': 'input', 'attrs': {'shape': ['N']}},"
                "{'id': 'y', 'op': 'output', 'inputs': {'x': 'w'}}]}}, 'nodes': ["
                "{'id': 'plain', 'op': 'block', 'attrs': {'block': 'source'}},"
                "{'id': 'wide', 'op': 'block', 'attrs': {'block': 'source', 'dims': {'N': 8}}}]}");

  choose ("ctrl+f", "wide/w");
  fb_ui_await_part (window, "This instance sets N = 8");
  g_assert_false (gtk_widget_get_sensitive (fb_ui_await (window, "block dimension 1 slider")));
  choose ("ctrl+f", "plain/w");
  g_assert_null (fb_ui_find_text (window, "This instance sets"));
  g_assert_true (gtk_widget_get_sensitive (fb_ui_await (window, "block dimension 1 slider")));
}

static void
test_passes (void)
{
  FbWindow *window = fb_ui_open (COUNTER);

  g_assert_cmpfloat (max_of_y (window), ==, 15);
  g_assert_true (g_str_has_suffix (figure_of (window, "steps")->status, "100%"));
  fb_ui_double_click (fb_ui_node (window, "steps"));
  fb_ui_await (window, "Shared by 6");
  fb_ui_click (fb_ui_output (window, "sum", "y"));
  fb_ui_keys ("Page_Down Page_Down Page_Down Page_Down");
  await_label (window, "Max", "10");
  fb_ui_click (fb_ui_node (window, "x"));
  await_label (window, "Max", "6");
  fb_ui_click (fb_ui_node (window, "y"));
  await_label (window, "Max", "10");

  choose ("p", "5");
  await_label (window, "Max", "15");

  /* The pass that is shown goes away. */
  fb_graph_set_dim (fb_ui_graph (window), "L", fb_json_int (3), NULL);
  g_assert_cmpstr (fb_graph_get_prefix (shown (window)), ==, "steps/2/");
  await_label (window, "Max", "3");
  fb_ui_keys ("Escape Escape");
  assert_selection (window, "steps");
  g_assert_null (fb_ui_find (window, "Pass"));
  choose ("ctrl+f", "steps/1/sum");
  assert_selection (window, "steps/1/sum");
  fb_ui_press ("graph");
  g_assert_true (shown (window) == fb_ui_graph (window));
}

static void
test_group_and_dissolve (void)
{
  FbWindow *window =
    fb_ui_open ("{'id': 'x', 'op': 'input', 'attrs': {'shape': [4], 'fill': {'kind': 'range'}}},"
                "{'id': 'two', 'op': 'constant', 'attrs': {'value': 2}},"
                "{'id': 'n1', 'op': 'mul', 'inputs': {'a': 'x', 'b': 'two'}},"
                "{'id': 'n2', 'op': 'add', 'inputs': {'a': 'n1', 'b': 'x'}},"
                "{'id': 'y', 'op': 'output', 'inputs': {'x': 'n2'}}");

  choose ("ctrl+f", "n1");
  fb_ui_keys ("shift+Right ctrl+g");
  g_assert_cmpuint (fb_graph_get_nodes (shown (window))->len, ==, 3);
  g_assert_cmpfloat (max_of_y (window), ==, 9);

  /* Undoing the block that is shown leads out of it. */
  fb_ui_keys ("Tab");
  g_assert_true (figure_of (window, "two")->inlined);
  fb_ui_keys ("ctrl+z");
  g_assert_true (shown (window) == fb_ui_graph (window));
  g_assert_null (fb_graph_get_undo_label (shown (window)));

  fb_ui_keys ("ctrl+shift+z");
  choose ("ctrl+f", "block");
  fb_ui_keys ("ctrl+shift+g");
  g_assert_cmpuint (fb_graph_get_nodes (shown (window))->len, ==, 5);
  g_assert_cmpfloat (max_of_y (window), ==, 9);
}

static void
test_sharing (void)
{
  FbWindow *window = fb_ui_open (COUNTER);
  FbNode *original = fb_graph_find (shown (window), "steps"), *copy;

  choose ("ctrl+f", "steps");
  fb_ui_keys ("ctrl+d");
  fb_ui_await_part (window, "The copy shares");
  copy = fb_document_get_active (fb_window_get_document (window));
  g_assert_true (copy->block == original->block);
  fb_ui_keys ("m");
  g_assert_true (copy->bypass && !original->bypass);
  fb_ui_keys ("m Tab");
  fb_ui_press ("Make Unique");
  g_assert_true (copy->block != original->block && shown (window) == copy->block);
  choose ("ctrl+f", "sum");
  choose ("r", "sub");
  g_assert_cmpfloat (max_of_y (window), ==, 15);
}

static void
test_unfold (void)
{
  FbWindow *window = fb_ui_open (COUNTER);
  FbFigure *block = figure_of (window, "steps"), *next = figure_of (window, "y");
  FbRect folded = block->rect;
  double x = next->rect.x;

  choose ("ctrl+f", "steps");
  fb_ui_keys ("u");
  g_assert_cmpfloat (block->rect.width, >, 3 * folded.width);
  g_assert_cmpfloat (next->rect.x, >, block->rect.x + block->rect.width);
  g_assert_false (fb_document_get_modified (fb_window_get_document (window)));
  fb_ui_keys ("u");
  g_assert_cmpfloat (next->rect.x, ==, x);
}

static void
test_error_inside (void)
{
  FbWindow *window = fb_ui_open (COUNTER);
  FbGraph *block = fb_graph_find_block (shown (window), "step");

  fb_graph_set_attr (block, fb_graph_find (block, "n"), "value", fb_json_string ("Bias"));
  fb_ui_keys ("alt+4");
  g_assert_true (figure_of (window, "steps")->alarm);
  fb_ui_press ("steps/0/n");
  assert_selection (window, "steps/0/n");
  fb_ui_keys ("ctrl+period");
  g_assert_cmpfloat (max_of_y (window), ==, 6 * 64);
}

static void
test_own_library (void)
{
  FbWindow *window = fb_ui_open (COUNTER);

  choose ("ctrl+f", "steps");
  fb_ui_keys ("Tab");
  fb_ui_press ("Add to Library");
  fb_ui_await (window, "My blocks");
  window = fb_ui_open ("{'fuseboard': 1, 'nodes': []}");
  choose ("shift+a", "step");
  g_assert_nonnull (fb_graph_find (fb_graph_find_block (shown (window), "step"), "sum"));
  fb_ui_keys ("ctrl+z");
  g_assert_cmpuint (fb_graph_get_blocks (shown (window))->len, ==, 0);
}

static void
test_load_weights (void)
{
  FbWindow *window = fb_ui_open ("{'fuseboard': 1, 'blocks': {'b': {'nodes': [{'id': 'w', 'op': "
                                 "'input', 'attrs': {'shape': [3, 5], "
                                 "'weight': true, 'fill': {'kind': 'constant', 'value': 100}}}, "
                                 "{'id': 'y', 'op': 'output', 'inputs': {'x': 'w'}}]}},"
                                 "'nodes': [{'id': 'layer', 'op': 'block', 'attrs': {'block': "
                                 "'b'}}, {'id': 'y', 'op': 'output', 'inputs': {'x': 'layer'}}]}");
  g_autofree char *path =
    write_tensor ("checkpoint.safetensors", (const char *[]){ "layer.w", "stray" });

  g_assert_cmpfloat (max_of_y (window), ==, 100);
  fb_ui_keys ("ctrl+shift+o");
  fb_ui_choose_path (path);
  FB_UI_WAIT (fb_ui_find_text (fb_ui_top (), "stray"));
  g_assert_cmpfloat (max_of_y (window), <, 10);
}

/* Fitted to a laptop's screen, every level of every example shows its nodes in full. */
static void
test_examples_fit (void)
{
  g_auto (GStrv) names = fb_example_list ();

  for (char **name = names; *name; name++) {
    FbWindow *window = fb_ui_show (fb_example_open (*name, NULL), 1366, 768);
    GPtrArray *blocks = fb_graph_get_blocks (fb_ui_graph (window));

    fb_ui_settle ();
    for (guint i = 0; i <= blocks->len; i++) {
      g_autofree char *prefix = g_strdup (i ? fb_graph_get_prefix (blocks->pdata[i - 1]) : "");
      double zoom;

      fb_document_reveal (fb_window_get_document (window), prefix);
      g_action_group_activate_action (fb_canvas_get_actions (fb_ui_canvas (window)), "fit", NULL);
      zoom = fb_canvas_get_view (fb_ui_canvas (window))->zoom;
      g_test_message ("%s %s: %.0f%%", *name, prefix, 100 * zoom);
      if (fb_detail_for_zoom (zoom) != FB_DETAIL_FULL)
        g_test_fail_printf ("%s %s fits only at %.0f%%", *name, prefix, 100 * zoom);
    }
    fb_ui_close_all ();
  }
}

void
add_block_tests (void)
{
  fb_ui_add ("/blocks/llama", test_llama);
  fb_ui_add ("/blocks/error-in-a-later-pass", test_error_in_a_later_pass);
  fb_ui_add ("/blocks/given-dims", test_given_dims);
  fb_ui_add ("/blocks/passes", test_passes);
  fb_ui_add ("/blocks/group-and-dissolve", test_group_and_dissolve);
  fb_ui_add ("/blocks/sharing", test_sharing);
  fb_ui_add ("/blocks/unfold", test_unfold);
  fb_ui_add ("/blocks/error-inside", test_error_inside);
  fb_ui_add ("/blocks/own-library", test_own_library);
  fb_ui_add ("/blocks/load-weights", test_load_weights);
  fb_ui_add ("/blocks/examples-fit", test_examples_fit);
}
