#include "editor-tests.h"

#include "graph/library.h"
#include "palette/catalogue.h"
#include "palette/op-search.h"

#define SIZED                                                                                      \
  "{'fuseboard': 1, 'dims': {'M': 8}, 'nodes': ["                                                  \
  "{'id': 'x', 'op': 'input', 'attrs': {'shape': ['M', 6]}},"                                      \
  "{'id': 'part', 'op': 'slice', 'attrs': {'slices': [null]}, 'inputs': {'x': 'x'}}]}"

static GtkWidget *
control (FbWindow *window, const char *name)
{
  return fb_ui_find (fb_ui_find (window, "FbInspector"), name);
}

static void
retype (FbWindow *window, const char *name, const char *text)
{
  fb_ui_click (fb_ui_middle (control (window, name)));
  fb_ui_keys ("ctrl+a");
  fb_ui_type (text);
}

static void
pick (FbWindow *window, const char *name, const char *choice)
{
  GtkWidget *button = control (window, name);

  fb_ui_click (fb_ui_middle (button));
  FB_UI_WAIT (fb_ui_find (button, choice));
  fb_ui_settle ();
  fb_ui_click (fb_ui_middle (fb_ui_await (button, choice)));
}

static void
test_typing (void)
{
  FbWindow *window = fb_ui_open (SIZED);
  int field_y;

  fb_ui_click (fb_ui_node (window, "part"));
  field_y = fb_ui_middle (control (window, "slices")).y;
  retype (window, "slices", ":M/2, 1:99");
  fb_ui_await_part (fb_ui_await (window, "FbInspector"), "99");
  g_assert_cmpint (fb_ui_middle (control (window, "slices")).y, ==, field_y);
  fb_ui_keys ("BackSpace BackSpace");
  fb_ui_type (":2");
  g_assert_nonnull (control (window, "Diagram of the cells that are read"));
  assert_saved (window, "part", "attrs", "{'slices': [[null, 'M/2'], [1, null, 2]]}");
  fb_ui_keys ("ctrl+z");
  assert_saved (window, "part", "attrs", "{'slices': [null]}");
  g_assert_cmpstr (gtk_editable_get_text (GTK_EDITABLE (control (window, "slices"))), ==, ":");
}

static void
test_rename (void)
{
  FbWindow *window = fb_ui_open (SIZED);

  fb_ui_double_click (fb_ui_node (window, "x"));
  fb_ui_type ("left.in\n");
  assert_wires (window, "left.in>part.x");
  /* A name that is refused leaves the old one, not the part of it that was acceptable. */
  retype (window, "id", "part\n");
  assert_wires (window, "left.in>part.x");
  g_assert_cmpstr (gtk_editable_get_text (GTK_EDITABLE (control (window, "id"))), ==, "left.in");
}

static void
test_choices_and_fill (void)
{
  FbWindow *window = fb_ui_open (SIZED);

  fb_ui_click (fb_ui_node (window, "x"));
  pick (window, "dtype", "bf16");
  pick (window, "fill", "uniform");
  retype (window, "high", ".5");
  assert_saved (window, "x", "attrs",
                "{'shape': ['M', 6], 'dtype': 'bf16', 'fill': {'kind': 'uniform', 'high': 0.5}}");
}

static void
test_tensor_file (void)
{
  FbWindow *window = fb_ui_open (SIZED);
  g_autofree char *path = write_tensor ("two.npz", (const char *[]){ "first", "second" });

  fb_ui_click (fb_ui_node (window, "x"));
  fb_ui_press ("Load from a File");
  FB_UI_WAIT (fb_ui_top () != GTK_WINDOW (window));
  fb_ui_choose_path (path);
  FB_UI_WAIT (control (window, "key"));
  fb_ui_settle ();
  pick (window, "key", "second");
  assert_saved (window, "x", "attrs",
                "{'fill': {'kind': 'file', 'path': 'two.npz', 'key': 'second'}}");
}

static void
test_dimensions (void)
{
  FbWindow *window = fb_ui_open (SIZED);
  GtkWidget *slider = control (window, "dimension 1 slider");
  FbSpot middle = fb_ui_middle (slider), left = fb_ui_spot (slider, -8, 5);

  fb_ui_drag (middle, left);
  g_assert_cmpint (fb_node_get_type (fb_graph_find (fb_ui_graph (window), "part"), 0)->shape[0], ==,
                   1);
  fb_ui_keys ("ctrl+z");
  assert_saved (window, NULL, "dims", "{'M': 8}");
  fb_ui_keys ("Right");
  assert_saved (window, NULL, "dims", "{'M': 12}");

  retype (window, "dimension 1", "Batch");
  assert_saved (window, "x", "attrs", "{'shape': ['Batch', 6]}");
}

static void
test_wiring (void)
{
  FbWindow *window = fb_ui_open (CHAIN);

  fb_ui_click (fb_ui_node (window, "sum"));
  fb_ui_press ("Connect b");
  fb_ui_type ("z\n");
  assert_wires (window, "x>act.x act>y.x z>sum.b");
  fb_ui_press ("Disconnect b");
  assert_wires (window, "x>act.x act>y.x");
  /* The button that had the focus is gone, and the keys still work. */
  fb_ui_keys ("Delete");
  assert_saved (window, "sum", "op", "");
}

static void
assert_named (GtkWidget *widget, const char *op)
{
  if (GTK_IS_ENTRY (widget) || GTK_IS_DROP_DOWN (widget) || GTK_IS_SWITCH (widget)
      || GTK_IS_BUTTON (widget) || GTK_IS_RANGE (widget)) {
    if (!gtk_test_accessible_has_property (GTK_ACCESSIBLE (widget), GTK_ACCESSIBLE_PROPERTY_LABEL))
      g_error ("A %s of %s has no accessible name", G_OBJECT_TYPE_NAME (widget), op);
    return;
  }
  for (GtkWidget *child = gtk_widget_get_first_child (widget); child;
       child = gtk_widget_get_next_sibling (child))
    if (!GTK_IS_SCROLLBAR (child))
      assert_named (child, op);
}

static void
test_each_op (void)
{
  FbWindow *window = fb_ui_open (SIZED);
  GtkWidget *inspector = fb_ui_await (window, "FbInspector");

  for (const FbOp *const *op = fb_ops; *op; op++) {
    gtk_widget_activate_action (GTK_WIDGET (window), "canvas.add-op", "(ss)", (*op)->name, "");
    for (const FbAttr *attr = (*op)->attrs; attr->name; attr++)
      g_assert_cmpstr (gtk_widget_get_name (control (window, attr->name)), ==, attr->name);
    assert_named (inspector, (*op)->name);
    fb_graph_undo (fb_ui_graph (window));
  }
}

static void
test_search_words (void)
{
  static const char *const cases[][2] = {
    { "swish", "silu" },        { "pool", "resample" },           { "linear", "matmul" },
    { "upsample", "resample" }, { " Layer Norm ", "layer_norm" }, { "LayerNorm", "layer_norm" },
    { "max", "max" },           { "moe", "moe_grouped_matmul" },  { "permute", "transpose" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (GPtrArray) found = fb_op_search (cases[i][0]);

    g_assert_cmpstr (found->len ? ((FbOp *)found->pdata[0])->name : "", ==, cases[i][1]);
  }

  /* Blocks whose notes mention a word follow the ops that are named by it. */
  g_autoptr (GPtrArray) library = fb_library_list ();
  g_autoptr (GArray) norms = fb_catalogue_search (NULL, library, "Norm");
  g_autoptr (GArray) gates = fb_catalogue_search (NULL, library, "swiglu");
  g_assert_cmpstr (g_array_index (norms, FbOffer, 0).title, ==, "layer_norm");
  g_assert_cmpstr (g_array_index (gates, FbOffer, 0).title, ==, "Gated MLP");
}

void
add_inspector_tests (void)
{
  fb_ui_add ("/inspector/typing", test_typing);
  fb_ui_add ("/inspector/rename", test_rename);
  fb_ui_add ("/inspector/choices-and-fill", test_choices_and_fill);
  fb_ui_add ("/inspector/tensor-file", test_tensor_file);
  fb_ui_add ("/inspector/dimensions", test_dimensions);
  fb_ui_add ("/inspector/wiring", test_wiring);
  fb_ui_add ("/inspector/each-op", test_each_op);
  fb_ui_add ("/inspector/search-words", test_search_words);
}
