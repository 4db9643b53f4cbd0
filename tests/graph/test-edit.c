#include "helpers.h"

#define CHAIN                                                                                      \
  INPUTS "{'id': 'a', 'op': 'neg', 'inputs': {'x': 'x'}, 'position': [10, 20]},"                   \
         "{'id': 'p', 'op': 'softmax', 'inputs': {'x': 'a'}},"                                     \
         "{'id': 'mm', 'op': 'matmul', 'inputs': {'a': 'p', 'b': 'w'}},"                           \
         "{'id': 'lse', 'op': 'output', 'inputs': {'x': 'p:stats'}}"

static void
append_ids (GString *log, char sign, GPtrArray *nodes)
{
  FB_EACH (FbNode, node, nodes)
    g_string_append_printf (log, "%c%s", sign, node->id);
}

static void
log_change (FbGraph *graph, const FbChange *change, GString *log)
{
  append_ids (log, '+', change->added);
  append_ids (log, '-', change->removed);
  append_ids (log, '>', change->moved);
  append_ids (log, '*', change->changed);
  g_string_append (log, change->flags & FB_CHANGE_RESULTS ? "! " : " ");
}

static void
test_changes (void)
{
  g_autoptr (FbGraph) graph = fb_test_graph (CHAIN);
  g_autoptr (GString) log = g_string_new (NULL);
  FbNode *a = fb_graph_find (graph, "a");

  g_signal_connect (graph, "changed", G_CALLBACK (log_change), log);
  fb_graph_move (graph, a, 10.2, 20); /* no change */
  fb_graph_move (graph, a, 50, 20);
  fb_graph_set_attr (graph, fb_graph_find (graph, "w"), "shape", fb_test_json ("[8, 3]"));
  fb_graph_set_key (graph, "title", fb_json_string ("T"));
  fb_graph_set_key (graph, "seed", fb_json_int (2));
  fb_graph_add (graph, "neg", "a", NULL);
  fb_graph_undo (graph);
  g_assert_cmpstr (log->str, ==, ">a *w*mm!  ! +a_2! -a_2! ");
}

static void
test_steps_merge (void)
{
  g_autoptr (FbGraph) graph = fb_test_graph (CHAIN);
  FbNode *a = fb_graph_find (graph, "a");

  for (int x = 1; x <= 6; x++) {
    fb_graph_begin (graph, "Drag", "drag");
    fb_graph_move (graph, a, x, 0);
    fb_graph_end (graph);
    if (x == 3)
      fb_graph_set_modified (graph, FALSE);
  }
  g_assert_true (fb_graph_is_modified (graph));
  g_assert_cmpstr (fb_graph_get_undo_label (graph), ==, "Drag");
  g_assert_true (fb_graph_undo (graph) && a->x == 3 && !fb_graph_is_modified (graph));
  g_assert_true (fb_graph_undo (graph) && a->x == 10 && fb_graph_is_modified (graph));
  g_assert_false (fb_graph_undo (graph));

  /* The saved state can no longer be reached. */
  fb_graph_move (graph, a, 99, 0);
  g_assert_true (fb_graph_is_modified (graph));
  g_assert_false (fb_graph_redo (graph));
}

static void
test_remove (void)
{
  g_autoptr (FbGraph) graph = fb_test_graph (CHAIN);
  FbNode *doomed[] = { fb_graph_find (graph, "p"), fb_graph_find (graph, "a") };

  fb_graph_remove (graph, doomed, 2, TRUE);
  assert_saved (graph, "'inputs': {'a': 'x', 'b': 'w'}");
  assert_saved (graph, "{'id': 'lse', 'op': 'output'}");
  assert_type (graph, "mm", "f32 [4, 2]");
  fb_graph_undo (graph);
  g_assert_true (fb_graph_find (graph, "p") == doomed[0]);
  fb_graph_remove (graph, doomed, 2, FALSE);
  assert_saved (graph, "'inputs': {'b': 'w'}");
}

static void
test_wiring (void)
{
  g_autoptr (FbGraph) graph = fb_test_graph (CHAIN);
  FbNode *a = fb_graph_find (graph, "a"), *mm = fb_graph_find (graph, "mm");
  FbNode *p = fb_graph_find (graph, "p");
  g_autoptr (GError) error = NULL;

  g_assert_false (fb_graph_connect (graph, mm, 0, a, "x", &error));
  fb_assert_contains (error->message, "cycle");
  g_assert_false (fb_graph_rename (graph, p, "mm", NULL));
  g_assert_false (fb_graph_rename (graph, p, "a b", NULL));
  g_assert_false (fb_graph_splice (graph, p, a, "x", NULL));
  g_assert_null (fb_graph_get_undo_label (graph));

  g_assert_true (fb_graph_rename (graph, p, "概率", NULL));
  assert_saved (graph, "'x': '概率:stats'");
  g_assert_true (fb_graph_splice (graph, fb_graph_add (graph, "exp", NULL, NULL), mm, "b", NULL));
  assert_saved (graph, "{'a': '概率', 'b': 'exp'}");
  assert_saved (graph, "{'id': 'exp', 'op': 'exp', 'inputs': {'x': 'w'}}");
  g_assert_false (fb_graph_has_errors (graph));
}

static void
test_dimensions (void)
{
  g_autoptr (FbGraph) graph = fb_test_graph (
    "{'fuseboard': 1, 'dims': {'sum': 4, 'N': '2*sum'}, 'nodes': ["
    "{'id': 'x', 'op': 'input', 'attrs': {'shape': ['sum', 'N'], 'fill': {'kind': 'range', "
    "'step': '1/sum'}}},"
    "{'id': 'r', 'op': 'reduce', 'inputs': {'x': 'x'}, 'attrs': {'mode': 'sum', 'axes': [0]}}]}");

  g_assert_true (fb_graph_set_dim (graph, "sum", fb_json_int (5), NULL));
  assert_type (graph, "r", "f32 [1, 10]");
  g_assert_false (fb_graph_rename_dim (graph, "sum", "N", NULL));
  g_assert_true (fb_graph_rename_dim (graph, "sum", "M", NULL));
  assert_saved (graph, "'dims': {'M': 5, 'N': '2*M'}");
  assert_saved (graph, "'step': '1/M'");
  assert_type (graph, "r", "f32 [1, 10]");
}

static void
test_fixes_mend (void)
{
  static const char *const cases[] = {
    "{'id': 'n', 'op': 'matmul', 'inputs': {'a': 'x', 'b': 'x'}}",
    "{'id': 'n', 'op': 'sofmax', 'inputs': {'x': 'x'}}",
    "{'id': 'n', 'op': 'softmax', 'inputs': {'x': 'x'}, 'attrs': {'axes': 0}}",
    "{'id': 'n', 'op': 'neg', 'inputs': {'a': 'x'}}",
    "{'id': 'n', 'op': 'neg', 'inputs': {'x': 'xx'}}",
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (FbGraph) graph = fb_test_graph (INPUTS "%s", cases[i]);
    const FbDiagnostic *error = fb_graph_find (graph, "n")->diagnostics->pdata[0];

    g_assert_true (
      fb_graph_apply_fix (graph, fb_json_as_object (fb_json_at (error->fixes, 0)), NULL));
    g_assert_false (fb_graph_has_errors (graph));
    g_assert_true (fb_graph_undo (graph));
    g_assert_false (fb_graph_is_modified (graph));
  }
}

static void
test_failed_fix_changes_nothing (void)
{
  g_autoptr (FbGraph) graph = fb_test_graph (CHAIN);
  g_autoptr (JsonObject) fix = fb_test_object ("{'edits': [{'node': 'mm', 'port': 'b', 'insert': "
                                               "'transpose'}, {'node': 'gone', 'attr': 'x'}]}");
  g_autofree char *before = fb_graph_serialize (graph), *after = NULL;

  g_assert_false (fb_graph_apply_fix (graph, fix, NULL));
  after = fb_graph_serialize (graph);
  g_assert_cmpstr (after, ==, before);
  g_assert_false (fb_graph_is_modified (graph));
  assert_type (graph, "mm", "f32 [4, 2]");
}

static void
test_clipboard (void)
{
  g_autoptr (FbGraph) graph = fb_test_graph (
    "{'fuseboard': 1, 'dims': {'D': 2, 'F': '4*D', 'unused': 1}, 'nodes': [" CHAIN
    ", {'id': 'r', 'op': 'reshape', 'inputs': {'x': 'a'}, 'attrs': {'shape': ['F', -1]}}]}");
  g_autoptr (FbGraph) other = fb_graph_new ();
  FbNode *chosen[] = { fb_graph_find (graph, "a"), fb_graph_find (graph, "r") };
  g_autofree char *text = fb_graph_copy (graph, chosen, 2);
  g_autoptr (GPtrArray) here = fb_graph_paste (graph, text, 5, 5, NULL);
  g_autofree char *fenced = g_strconcat ("```json\n", text, "```\n", NULL);
  g_autoptr (GPtrArray) there = fb_graph_paste (other, fenced, 0, 0, NULL);

  assert_saved (graph, "{'id': 'a_2', 'op': 'neg', 'inputs': {'x': 'x'}, 'position': [15, 25]}");
  assert_saved (graph, "{'id': 'r_2', 'op': 'reshape', 'inputs': {'x': 'a_2'}");
  assert_type (graph, "r_2", "f32 [8, 4]");
  assert_saved (other, "'dims': {'F': '4*D', 'D': 2}");
  assert_saved (other, "{'id': 'a', 'op': 'neg', 'position': [10, 20]}");
  g_assert_cmpuint (here->len + there->len, ==, 4);
  g_assert_null (fb_graph_paste (other, "hello", 0, 0, NULL));
}

static void
test_pins_and_boxes (void)
{
  g_autoptr (FbGraph) graph = fb_graph_new (), again = NULL;
  g_autoptr (JsonObject) pins = NULL;
  g_autofree char *text = NULL;
  guint n_foreign;

  fb_graph_set_pin (graph, "k1", "eng7", "H200");
  fb_graph_set_pin (graph, "k2", "eng0", "A100");
  fb_graph_set_box (graph, FB_BOX_FRAME, 0, &(FbBox){ "first", 0, 0, 10, 10 });
  fb_graph_set_box (graph, FB_BOX_FRAME, 1, &(FbBox){ "MLP", -5, 6, 300, 200 });
  fb_graph_set_box (graph, FB_BOX_FRAME, 0, NULL);
  text = fb_graph_serialize (graph);
  again = fb_graph_parse (text, -1, NULL, NULL);

  assert_saved (again,
                "'frames': [\n    {'title': 'MLP', 'position': [-5, 6], 'size': [300, 200]}\n");
  g_assert_cmpfloat (fb_graph_get_box (again, FB_BOX_FRAME, 0).height, ==, 200);
  pins = fb_graph_get_pins (again, "H200", &n_foreign);
  g_assert_cmpstr (fb_json_get_string (pins, "k1", NULL), ==, "eng7");
  g_assert_true (n_foreign == 1 && json_object_get_size (pins) == 1);
  fb_graph_drop_foreign_pins (again, "H200");
  assert_saved (again, "'pins': {'k1': {'engine': 'eng7', 'device': 'H200'}}");
}

static void
test_history_is_bounded (void)
{
  const int n_nodes = 1000, n_kept = FB_MAX_HISTORY / n_nodes;
  g_autoptr (FbGraph) graph = fb_graph_new ();
  int n_undone = 0;

  fb_graph_begin (graph, "Add", NULL);
  for (int i = 0; i < n_nodes; i++)
    fb_graph_add (graph, "input", NULL, NULL);
  fb_graph_end (graph);
  fb_graph_clear_history (graph);
  for (int step = 1; step <= n_kept + 3; step++) {
    fb_graph_begin (graph, "Move", NULL);
    FB_EACH (FbNode, node, fb_graph_get_nodes (graph))
      fb_graph_move (graph, node, step, 0);
    fb_graph_end (graph);
  }
  while (fb_graph_undo (graph))
    n_undone++;
  g_assert_cmpint (n_undone, ==, n_kept);
  g_assert_cmpfloat (fb_graph_find (graph, "input")->x, ==, 3);
  g_assert_true (fb_graph_is_modified (graph));
}

void
add_edit_tests (void)
{
  g_test_add_func ("/edit/changes", test_changes);
  g_test_add_func ("/edit/steps-merge", test_steps_merge);
  g_test_add_func ("/edit/history-is-bounded", test_history_is_bounded);
  g_test_add_func ("/edit/remove", test_remove);
  g_test_add_func ("/edit/wiring", test_wiring);
  g_test_add_func ("/edit/dimensions", test_dimensions);
  g_test_add_func ("/edit/fixes-mend", test_fixes_mend);
  g_test_add_func ("/edit/failed-fix", test_failed_fix_changes_nothing);
  g_test_add_func ("/edit/clipboard", test_clipboard);
  g_test_add_func ("/edit/pins-and-boxes", test_pins_and_boxes);
}
