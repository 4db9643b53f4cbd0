#include "editor-tests.h"

static void
test_pan_and_zoom (void)
{
  FbWindow *window = open_at_full_size (CHAIN);
  const FbView *view = fb_canvas_get_view (fb_ui_canvas (window));
  FbSpot start = fb_ui_node (window, "act");

  fb_ui_hold (2, start, shifted (start, 30, 60));
  fb_ui_send ("mouseup 2");
  g_assert_cmpint (fb_ui_node (window, "act").y, ==, start.y + 60);

  fb_ui_send ("keydown space");
  fb_ui_drag (shifted (start, 30, 60), start);
  fb_ui_send ("keyup space");
  g_assert_cmpint (fb_ui_node (window, "act").x, ==, start.x);

  /* What lies under the pointer stays there. */
  fb_ui_send ("click --delay 0 --repeat 2 5");
  g_assert_cmpfloat_with_epsilon (view->zoom, 1 / (1.2 * 1.2), 1e-6);
  g_assert_cmpint (ABS (fb_ui_node (window, "act").x - start.x), <=, 1);
  g_assert_cmpint (ABS (fb_ui_node (window, "act").y - start.y), <=, 1);

  fb_ui_send ("click --delay 0 7");
  g_assert_cmpint (fb_ui_node (window, "act").x, <, start.x - 20);
  g_assert_false (fb_document_get_modified (fb_window_get_document (window)));
}

static void
test_fit_and_minimap (void)
{
  FbWindow *window = open_at_full_size (
    CHAIN ",{'id': 'far', 'op': 'constant', 'attrs': {'value': 1}, 'position': [3000, 0]}");
  const FbView *view = fb_canvas_get_view (fb_ui_canvas (window));
  GtkWidget *minimap;

  FB_UI_WAIT ((minimap = fb_ui_find (window, "Minimap")));
  fb_ui_settle ();
  fb_ui_click (shifted (fb_ui_middle (minimap), 70, 0));
  g_assert_true (fb_rect_contains (fb_view_area (view), (FbPoint){ 3000, 0 }));

  fb_ui_keys ("Home");
  g_assert_true (fb_rect_encloses (fb_view_area (view), (FbRect){ 0, 0, 3090, 300 }));
  FB_UI_WAIT (!fb_ui_find (window, "Minimap"));
  fb_ui_click (fb_ui_node (window, "far"));
  fb_ui_keys ("f");
  g_assert_cmpfloat (view->zoom, ==, 1);
  g_assert_cmpfloat_with_epsilon (fb_rect_center (fb_view_area (view)).x, 3045, 10);
}

static void
test_select (void)
{
  FbWindow *window = open_at_full_size (CHAIN);

  fb_ui_click (fb_ui_node (window, "act"));
  assert_selection (window, "act");
  fb_ui_send ("keydown shift");
  fb_ui_click (fb_ui_node (window, "z"));
  assert_selection (window, "act z");
  fb_ui_click (fb_ui_node (window, "act"));
  fb_ui_send ("keyup shift");
  assert_selection (window, "z");
  fb_ui_click (fb_ui_point (window, 550, 200));
  assert_selection (window, "");
  fb_ui_drag (fb_ui_point (window, -30, -50), fb_ui_point (window, 230, 20));
  assert_selection (window, "x act");
  fb_ui_keys ("ctrl+a");
  assert_selection (window, "x act y z sum");
}

static void
test_move (void)
{
  FbWindow *window = open_at_full_size (CHAIN);
  FbSpot start = fb_ui_node (window, "z");

  fb_ui_drag (start, shifted (start, 33, -27));
  assert_saved (window, "z", "position", "[33, 173]");
  fb_ui_keys ("ctrl+z");
  assert_saved (window, "z", "position", "[0, 200]");
  g_assert_null (fb_graph_get_undo_label (fb_ui_graph (window)));

  fb_ui_keys ("g ctrl+a");
  fb_ui_drag (start, shifted (start, 33, -27));
  assert_saved (window, "z", "position", "[40, 180]");
  assert_saved (window, "y", "position", "[640, -20]");

  start = fb_ui_node (window, "z");
  fb_ui_hold (1, start, shifted (start, 90, 0));
  fb_ui_keys ("Escape");
  fb_ui_send ("mouseup 1");
  g_assert_cmpint (fb_ui_node (window, "z").x, ==, start.x);
  assert_saved (window, "z", "position", "[40, 180]");
}

static GtkDragSource *
find_drag_source (GtkWidget *widget)
{
  g_autoptr (GListModel) controllers = gtk_widget_observe_controllers (widget);

  for (guint i = 0; i < g_list_model_get_n_items (controllers); i++) {
    g_autoptr (GObject) controller = g_list_model_get_item (controllers, i);

    if (GTK_IS_DRAG_SOURCE (controller))
      return GTK_DRAG_SOURCE (controller);
  }
  g_error ("%s cannot be dragged", gtk_widget_get_name (widget));
}

/* GTK begins a drag at the first motion after a delay of its own, and the drag finds its target
 * only at a later one. So the pointer keeps moving, as a hand does, while each event is awaited. */
static void
hold_until_taken (FbWindow *window, GtkWidget *source, FbSpot target)
{
  GtkWidget *canvas = GTK_WIDGET (fb_ui_canvas (window));
  FbSpot from = fb_ui_middle (source);
  int tremor = 0;

  fb_ui_move (from);
  fb_ui_send ("mousedown 1");
  FB_UI_WAIT ((fb_ui_move (shifted (from, 12, ++tremor % 2)),
               gtk_drag_source_get_drag (find_drag_source (source))));
  FB_UI_WAIT ((fb_ui_move (shifted (target, 0, ++tremor % 2)),
               gtk_widget_get_state_flags (canvas) & GTK_STATE_FLAG_DROP_ACTIVE));
}

static void
test_add (void)
{
  FbWindow *window = open_at_full_size (CHAIN);
  FbSpot target = fb_ui_point (window, 560, 300);

  fb_ui_double_click (fb_ui_point (window, 560, 190));
  fb_ui_type ("swish\n");
  assert_saved (window, "silu", "position", "[560, 142]");

  hold_until_taken (window, fb_ui_await (window, "constant"), target);
  fb_ui_move (shifted (target, 1, 0));
  fb_ui_send ("mouseup 1");
  FB_UI_WAIT (fb_graph_find (fb_ui_graph (window), "constant"));
  assert_saved (window, "constant", "position", "[561, 282]");

  fb_ui_press ("matmul");
  assert_saved (window, "matmul", "op", "'matmul'");
}

static void
test_wire (void)
{
  FbWindow *window = open_at_full_size (CHAIN);

  fb_ui_drag (fb_ui_output (window, "act", "y"), fb_ui_input (window, "sum", "a"));
  fb_ui_drag (fb_ui_input (window, "sum", "b"), fb_ui_output (window, "z", "y"));
  assert_wires (window, "x>act.x act>y.x act>sum.a z>sum.b");

  fb_ui_drag (fb_ui_output (window, "sum", "y"), fb_ui_input (window, "act", "x"));
  fb_ui_await_part (window, "cycle");
  assert_wires (window, "x>act.x act>y.x act>sum.a z>sum.b");

  fb_ui_drag (fb_ui_input (window, "sum", "a"), fb_ui_point (window, 180, 150));
  assert_wires (window, "x>act.x act>y.x z>sum.b");

  /* A wire moves to another node in one step, and a node's body stands for its free input. */
  fb_ui_drag (fb_ui_input (window, "y", "x"), fb_ui_node (window, "sum"));
  assert_wires (window, "x>act.x z>sum.b act>sum.a");
  fb_ui_keys ("ctrl+z");
  assert_wires (window, "x>act.x act>y.x z>sum.b");
}

static void
test_wire_to_folded_input (void)
{
  FbWindow *window =
    open_at_full_size (CHAIN ",{'id': 'mm', 'op': 'matmul_fp8', 'position': [560, 170]}");
  FbSpot fold = shifted (fb_ui_input (window, "mm", "b"), 0, FB_FIGURE_ROW);

  fb_ui_hold (1, fb_ui_output (window, "z", "y"), fold);
  fb_ui_move (fb_ui_input (window, "mm", "scale_c"));
  fb_ui_send ("mouseup 1");
  assert_wires (window, "x>act.x act>y.x z>mm.scale_c");
}

static void
test_drop_wire (void)
{
  FbWindow *window = open_at_full_size (CHAIN);

  fb_ui_drag (fb_ui_output (window, "z", "y"), fb_ui_point (window, 170, 330));
  /* Pooling needs three axes or more, and z has two. */
  fb_ui_type ("pool");
  g_assert_null (fb_ui_find (fb_ui_find (window, "FbPicker"), "resample"));
  fb_ui_keys ("ctrl+a");
  fb_ui_type ("soft");
  fb_ui_click (fb_ui_middle (fb_ui_await (fb_ui_await (window, "FbPicker"), "softmax")));
  fb_ui_drag (fb_ui_input (window, "sum", "a"), fb_ui_point (window, 250, 150));
  fb_ui_type ("const\n");
  assert_wires (window, "x>act.x act>y.x constant>sum.a z>softmax.x");
}

static void
test_insert (void)
{
  FbWindow *window = open_at_full_size (CHAIN);

  fb_ui_drag (fb_ui_node (window, "sum"), fb_ui_wire (window, "act", "x"));
  assert_wires (window, "sum>act.x act>y.x x>sum.a");
  g_assert_cmpfloat (fb_graph_find (fb_ui_graph (window), "act")->x, >,
                     fb_graph_find (fb_ui_graph (window), "sum")->x + 90);
  fb_ui_keys ("ctrl+z");
  assert_wires (window, "x>act.x act>y.x");
  assert_saved (window, "act", "position", "[200, 0]");
}

static void
test_probe (void)
{
  FbWindow *window = open_at_full_size (CHAIN);
  FbRunner *runner = fb_window_get_runner (window);

  fb_ui_click (fb_ui_wire (window, "y", "x"));
  g_assert_cmpstr (fb_runner_get_probe (runner), ==, "act:y");
  fb_ui_click (fb_ui_output (window, "z", "y"));
  g_assert_cmpstr (fb_runner_get_probe (runner), ==, "z:y");
}

static void
test_group_caption (void)
{
  FbWindow *window = open_at_full_size (CHAIN);
  const FbPainter *painter = fb_canvas_get_painter (fb_ui_canvas (window));
  FbPoint at;

  fb_ui_await_report (window);
  g_assert_cmpuint (painter->outlines->len, ==, 1);
  at = fb_rect_center (((FbOutline *)painter->outlines->pdata[0])->caption_rect);
  fb_ui_click (fb_ui_point (window, at.x, at.y));
  g_assert_cmpint (fb_runner_get_selected_group (fb_window_get_runner (window)), ==, 0);
}

static void
test_fix (void)
{
  FbWindow *window = open_at_full_size (
    "{'id': 'a', 'op': 'input', 'attrs': {'shape': [4, 8]}, 'position': [0, 0]},"
    "{'id': 'b', 'op': 'input', 'attrs': {'shape': [16, 8]}, 'position': [0, 150]},"
    "{'id': 'mm', 'op': 'matmul', 'inputs': {'a': 'a', 'b': 'b'}, 'position': [200, 0]}");
  GArray *callouts = fb_canvas_get_painter (fb_ui_canvas (window))->callouts;
  FbPoint at;

  g_assert_cmpuint (callouts->len, ==, 1);
  at = fb_rect_center (g_array_index (callouts, FbCallout, 0).buttons[0]);
  fb_ui_click (fb_ui_point (window, at.x, at.y));
  assert_wires (window, "a>mm.a b_transpose>mm.b b>b_transpose.x");
  g_assert_false (fb_graph_has_errors (fb_ui_graph (window)));
  g_assert_true (fb_graph_find (fb_ui_graph (window), "b_transpose")->has_position);
  fb_ui_keys ("ctrl+z");
  assert_wires (window, "a>mm.a b>mm.b");
  g_assert_null (fb_graph_get_undo_label (fb_ui_graph (window)));

  fb_ui_click (fb_ui_node (window, "mm"));
  fb_ui_keys ("ctrl+period");
  g_assert_false (fb_graph_has_errors (fb_ui_graph (window)));
  fb_ui_keys ("ctrl+z Escape alt+4");
  fb_ui_await (window, "Problems (1)");
  fb_ui_press ("Transpose b");
  assert_wires (window, "a>mm.a b_transpose>mm.b b>b_transpose.x");
}

static void
test_frame_and_note (void)
{
  FbWindow *window = open_at_full_size (CHAIN);
  FbSpot spot;

  fb_ui_click (fb_ui_node (window, "act"));
  fb_ui_keys ("ctrl+j");
  fb_ui_type ("Middle");
  spot = fb_ui_point (window, 220, -50);
  fb_ui_drag (spot, shifted (spot, 20, 30));
  assert_saved (window, "act", "position", "[220, 30]");
  g_assert_cmpstr (fb_graph_get_box (fb_ui_graph (window), FB_BOX_FRAME, 0).text, ==, "Middle");
  g_assert_cmpfloat (fb_graph_get_box (fb_ui_graph (window), FB_BOX_FRAME, 0).x, ==, 200);
  fb_ui_keys ("ctrl+z");
  assert_saved (window, "act", "position", "[200, 0]");
  fb_ui_keys ("Delete");
  assert_saved (window, NULL, "frames", "");

  fb_ui_move (fb_ui_point (window, 560, 180));
  fb_ui_keys ("n");
  fb_ui_type ("Check <this>");
  spot = fb_ui_point (window, 755, 255);
  fb_ui_drag (spot, shifted (spot, -60, 20));
  assert_saved (window, NULL, "notes",
                "[{'text': 'Check <this>', 'position': [560, 180], 'size': [140, 100]}]");
}

static void
test_context_menu (void)
{
  FbWindow *window = open_at_full_size (CHAIN);

  fb_ui_move (fb_ui_node (window, "act"));
  fb_ui_send ("mousedown 3 mouseup 3");
  fb_ui_press ("Delete and Rejoin");
  assert_wires (window, "x>y.x");
}

/* A label in a window of its own stands in for the file manager. */
static void
drop_file (FbWindow *window, const char *path, FbSpot target)
{
  g_autoptr (GFile) file = g_file_new_for_path (path);
  g_autofree char *uri = g_file_get_uri (file), *list = g_strconcat (uri, "\r\n", NULL);
  g_autoptr (GBytes) bytes = g_bytes_new (list, strlen (list));
  g_autoptr (GdkContentProvider) content =
    gdk_content_provider_new_for_bytes ("text/uri-list", bytes);
  GtkWidget *label = gtk_label_new ("file");
  GtkWindow *source = g_object_new (GTK_TYPE_WINDOW, "child", label, "decorated", FALSE,
                                    "default-width", 40, "default-height", 30, NULL);
  GtkDragSource *drag = gtk_drag_source_new ();

  gtk_drag_source_set_content (drag, content);
  gtk_widget_add_controller (label, GTK_EVENT_CONTROLLER (drag));
  gtk_window_present (source);
  fb_ui_settle ();
  hold_until_taken (window, label, target);
  fb_ui_move (shifted (target, 1, 0));
  fb_ui_send ("mouseup 1");
  FB_UI_WAIT (fb_document_get_modified (fb_window_get_document (window)) || fb_ui_top () != source);
  gtk_window_destroy (source);
  fb_ui_settle ();
}

static void
test_drop_files (void)
{
  FbWindow *window = open_at_full_size (CHAIN);
  g_autofree char *lone = write_tensor ("my weights.npy", NULL);
  g_autofree char *archive = write_tensor ("pair.safetensors", (const char *[]){ "q", "k" });
  g_autofree char *other = fb_ui_path ("other.fuse.json");

  drop_file (window, lone, fb_ui_node (window, "x"));
  assert_saved (window, "x", "attrs", "{'fill': {'kind': 'file', 'path': 'my weights.npy'}}");
  drop_file (window, archive, fb_ui_point (window, 560, 150));
  assert_saved (window, "k", "attrs",
                "{'fill': {'kind': 'file', 'path': 'pair.safetensors', 'key': 'k'}}");

  g_file_set_contents (other, "{\"fuseboard\": 1, \"nodes\": []}", -1, NULL);
  drop_file (window, other, fb_ui_point (window, 450, 120));
  g_assert_cmpstr (gtk_window_get_title (fb_ui_top ()), ==, "other");
}

void
add_pointer_tests (void)
{
  fb_ui_add ("/pointer/pan-and-zoom", test_pan_and_zoom);
  fb_ui_add ("/pointer/fit-and-minimap", test_fit_and_minimap);
  fb_ui_add ("/pointer/select", test_select);
  fb_ui_add ("/pointer/move", test_move);
  fb_ui_add ("/pointer/add", test_add);
  fb_ui_add ("/pointer/wire", test_wire);
  fb_ui_add ("/pointer/wire-to-folded-input", test_wire_to_folded_input);
  fb_ui_add ("/pointer/drop-wire", test_drop_wire);
  fb_ui_add ("/pointer/insert", test_insert);
  fb_ui_add ("/pointer/probe", test_probe);
  fb_ui_add ("/pointer/group-caption", test_group_caption);
  fb_ui_add ("/pointer/fix", test_fix);
  fb_ui_add ("/pointer/frame-and-note", test_frame_and_note);
  fb_ui_add ("/pointer/context-menu", test_context_menu);
  fb_ui_add ("/pointer/drop-files", test_drop_files);
}
