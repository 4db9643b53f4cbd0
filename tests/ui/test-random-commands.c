/* Any command on any selection, at any level of a graph with blocks, keeps the canvas in step with
 * the graph, and can be undone. */
#include "editor-tests.h"
#include "gallery.h"

#include "draw/inlined.h"

#define N_COMMANDS 150

static void
select_some (FbDocument *document, GRand *rand)
{
  GPtrArray *nodes = fb_graph_get_order (fb_document_get_shown (document));
  int first = nodes->len ? g_rand_int_range (rand, 0, (int)nodes->len) : 0;
  int count = g_rand_boolean (rand) ? 1 : g_rand_int_range (rand, 0, 4);

  if (nodes->len)
    fb_document_select_nodes (document, (FbNode **)nodes->pdata + first,
                              MIN (count, (int)nodes->len - first));
}

/* These open the picker, and then take what a word finds first. */
static void
pick_something (FbWindow *window, GRand *rand)
{
  static const char *const words[] = {
    "exp", "add", "gated", "rotate", "input", "", "output", "new"
  };
  GtkWidget *focus = gtk_window_get_focus (GTK_WINDOW (window));

  for (int i = 0; i < 2 && focus && gtk_widget_get_ancestor (focus, FB_TYPE_PICKER); i++) {
    gtk_editable_set_text (GTK_EDITABLE (focus),
                           words[g_rand_int_range (rand, 0, G_N_ELEMENTS (words))]);
    g_signal_emit_by_name (focus, "activate");
    focus = gtk_window_get_focus (GTK_WINDOW (window));
  }
}

static void
assert_in_step (FbWindow *window)
{
  FbGraph *shown = fb_document_get_shown (fb_window_get_document (window));
  FbScene *scene = fb_canvas_get_painter (fb_ui_canvas (window))->scene;

  g_assert_true (scene->graph == shown);
  g_assert_cmpuint (g_hash_table_size (scene->by_node), ==, fb_graph_get_nodes (shown)->len);
  FB_EACH (FbNode, node, fb_graph_get_nodes (shown))
    g_assert_cmpint (fb_scene_lookup (scene, node)->inlined, ==, fb_node_is_inlined (node));
}

static void
test_random_commands (void)
{
  static const char *const commands[] = {
    "canvas.enter",
    "canvas.enter",
    "canvas.enter",
    "canvas.leave",
    "canvas.group",
    "canvas.ungroup",
    "canvas.unfold",
    "canvas.make-unique",
    "canvas.next-pass",
    "canvas.duplicate",
    "canvas.delete",
    "canvas.dissolve",
    "canvas.bypass",
    "canvas.inline",
    "canvas.tidy",
    "canvas.replace",
    "canvas.append",
    "canvas.insert-after",
    "canvas.insert-before",
    "canvas.connect",
    "canvas.probe",
    "canvas.apply-fix",
    "canvas.numbers",
    "canvas.remove-unused",
    "canvas.find",
    "win.undo",
    "win.undo",
    "win.undo",
    "win.redo",
  };
  g_autoptr (GRand) rand = g_rand_new_with_seed (g_test_thorough () ? g_test_rand_int () : 1);
  FbWindow *window = fb_ui_show (fb_example_open ("llama", NULL), 900, 600);
  GActionGroup *run = fb_runner_get_actions (fb_window_get_runner (window));
  g_autofree char *before = fb_graph_serialize (fb_ui_graph (window)), *after = NULL;

  g_action_group_change_action_state (run, "live", g_variant_new_boolean (FALSE));
  for (int i = 0; i < N_COMMANDS; i++) {
    const char *command = commands[g_rand_int_range (rand, 0, G_N_ELEMENTS (commands))];

    g_test_message ("%s", command);
    select_some (fb_window_get_document (window), rand);
    gtk_widget_activate_action (GTK_WIDGET (window), command, NULL);
    pick_something (window, rand);
    if (i % 3 == 0)
      fb_ui_settle ();
    assert_in_step (window);
  }
  while (fb_graph_undo (fb_ui_graph (window)))
    assert_in_step (window);
  after = fb_graph_serialize (fb_ui_graph (window));
  g_assert_cmpstr (after, ==, before);
  g_action_group_change_action_state (run, "live", g_variant_new_boolean (TRUE));
}

void
add_random_command_tests (void)
{
  fb_ui_add ("/blocks/random-commands", test_random_commands);
}
