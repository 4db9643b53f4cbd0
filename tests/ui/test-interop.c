/* Export and import, from the window's menus. */
#include "editor-tests.h"
#include "interop/onnx/onnx.pb-c.h"

#include <fcntl.h>

#define WEIGHT_LENGTH 4096

#define JOINED                                                                                     \
  "{'id': 'x', 'op': 'input', 'attrs': {'dtype': 'bf16', 'shape': [64, 64]}},"                     \
  "{'id': 'mm', 'op': 'matmul', 'inputs': {'a': 'x', 'b': 'x'}},"                                  \
  "{'id': 'up', 'op': 'concat', 'inputs': {'x0': 'mm', 'x1': 'mm'}, 'attrs': {'axis': 0}}"

static char *
read_log (const char *name)
{
  g_autofree char *relative = g_strconcat ("tests/interop/data/", name, ".log", NULL);
  g_autofree char *path = fb_test_source (relative);
  return fb_test_read (path);
}

static void
test_export (void)
{
  g_autofree char *path = fb_ui_path ("chain.py");
  FbWindow *window = fb_ui_open (JOINED);

  fb_ui_press ("Export");
  fb_ui_press ("PyTorch Function…");
  fb_ui_choose_path (path);
  fb_ui_await_part (window, "Exported “chain.py”");
  g_autofree char *code = fb_test_read (path);
  fb_assert_contains (code, "mm = x @ x");
}

static void
test_export_groups (void)
{
  g_autofree char *path = fb_ui_path ("whole.json"), *first = fb_ui_path ("whole-group1.json");
  fb_ui_open (JOINED);

  fb_ui_press ("Export");
  fb_ui_press ("cudnn-frontend JSON…");
  fb_ui_choose_path (path);
  FB_UI_WAIT (fb_ui_find (fb_ui_top (), "Nothing Was Exported"));
  g_assert_false (g_file_test (path, G_FILE_TEST_EXISTS));

  fb_ui_press ("Export Each Group");
  FB_UI_WAIT (fb_ui_find_text (fb_ui_top (), "Exported “whole-group1.json”"));
  g_autofree char *json = fb_test_read (first);
  fb_assert_contains (json, "\"MATMUL\"");
}

static void
test_import (void)
{
  g_autofree char *first = read_log ("rank-2-matmul"), *second = read_log ("row-major-sigmoid");
  g_autofree char *both = g_strconcat (first, second, NULL), *path = fb_ui_path ("both.log");
  FbWindow *window = fb_ui_show (NULL, 0, 0);
  g_assert_true (g_file_set_contents (path, both, -1, NULL));

  fb_ui_keys ("ctrl+i");
  fb_ui_choose_path (path);
  FB_UI_WAIT (fb_ui_find (fb_ui_top (), "Which Graph?"));
  fb_ui_press ("matmul");
  fb_ui_press ("Import");
  FB_UI_WAIT (fb_window_get_document (window));
  g_assert_cmpstr (fb_graph_find (fb_ui_graph (window), "mm")->op_name, ==, "matmul");
  g_assert_cmpstr (fb_document_get_name (fb_window_get_document (window)), ==, "both");
}

/* A copy, since the graph is written beside it. */
static char *
copy_model (const char *name, gssize length)
{
  g_autofree char *source = fb_test_source ("tests/fuzz/seeds/onnx/decoder-model.onnx"),
                  *bytes = NULL;
  char *path = fb_ui_path (name);
  gsize whole = 0;

  g_assert_true (g_file_get_contents (source, &bytes, &whole, NULL));
  g_assert_true (g_file_set_contents (path, bytes, length < 0 ? (gssize)whole : length, NULL));
  return path;
}

static void
test_open_model (void)
{
  g_autofree char *path = copy_model ("net.onnx", -1), *earlier = fb_ui_path ("net.fuse.json");
  g_autoptr (GFile) file = g_file_new_for_path (path);
  FbWindow *window = fb_ui_show (NULL, 0, 0);

  g_assert_true (g_file_set_contents (earlier, "edited", -1, NULL));
  fb_window_open_file (window, file);
  FB_UI_WAIT (fb_window_get_document (window));
  g_assert_cmpstr (fb_document_get_name (fb_window_get_document (window)), ==, "net-2");
  g_assert_false (fb_graph_has_errors (fb_ui_graph (window)));
  g_assert_cmpstr (fb_graph_find (fb_ui_graph (window), "layers")->op_name, ==, "block");

  g_autofree char *kept = fb_test_read (earlier);
  g_assert_cmpstr (kept, ==, "edited");
}

static void
test_open_damaged_model (void)
{
  g_autofree char *path = copy_model ("short.onnx", 999);
  FbWindow *window = fb_ui_show (NULL, 0, 0);

  fb_ui_keys ("ctrl+i");
  fb_ui_choose_path (path);
  FB_UI_WAIT (fb_ui_find (fb_ui_top (), "Nothing Was Imported"));
  g_assert_null (fb_window_get_document (window));
}

/* y = x + a + b, where each weight lies in a file of its own, with its name. */
static void
write_external_model (const char *path)
{
  FbOnnxDimension extent = FB_ONNX_DIMENSION__INIT, *extents = &extent;
  FbOnnxShape shape = FB_ONNX_SHAPE__INIT;
  FbOnnxTensorType tensor_type = FB_ONNX_TENSOR_TYPE__INIT;
  FbOnnxType type = FB_ONNX_TYPE__INIT;
  FbOnnxValueInfo x = FB_ONNX_VALUE_INFO__INIT, y = FB_ONNX_VALUE_INFO__INIT;
  FbOnnxPair places[] = { FB_ONNX_PAIR__INIT, FB_ONNX_PAIR__INIT };
  FbOnnxPair *place_list[] = { &places[0], &places[1] };
  FbOnnxTensor weights[] = { FB_ONNX_TENSOR__INIT, FB_ONNX_TENSOR__INIT };
  FbOnnxNode sum = FB_ONNX_NODE__INIT;
  FbOnnxGraph graph = FB_ONNX_GRAPH__INIT;
  FbOnnxOpset opset = FB_ONNX_OPSET__INIT;
  FbOnnxModel model = FB_ONNX_MODEL__INIT;
  char *operands[] = { (char *)"x", (char *)"a", (char *)"b" };
  int64_t length = WEIGHT_LENGTH;

  extent.has_dim_value = tensor_type.has_elem_type = opset.has_version = TRUE;
  extent.dim_value = length;
  shape.n_dim = 1;
  shape.dim = &extents;
  tensor_type.elem_type = 1;
  tensor_type.shape = &shape;
  type.tensor_type = &tensor_type;
  x.name = operands[0];
  x.type = &type;
  y.name = (char *)"y";
  for (int i = 0; i < 2; i++) {
    places[i].key = (char *)"location";
    places[i].value = weights[i].name = operands[i + 1];
    weights[i].n_dims = weights[i].n_external_data = 1;
    weights[i].dims = &length;
    weights[i].external_data = &place_list[i];
    weights[i].has_data_type = weights[i].has_data_location = TRUE;
    weights[i].data_type = weights[i].data_location = 1;
  }
  sum.op_type = (char *)"Sum";
  sum.n_input = G_N_ELEMENTS (operands);
  sum.input = operands;
  sum.output = &y.name;
  sum.n_output = graph.n_node = graph.n_input = graph.n_output = model.n_opset_import = 1;
  graph.node = (FbOnnxNode *[]){ &sum };
  graph.input = (FbOnnxValueInfo *[]){ &x };
  graph.output = (FbOnnxValueInfo *[]){ &y };
  graph.n_initializer = 2;
  graph.initializer = (FbOnnxTensor *[]){ &weights[0], &weights[1] };
  opset.version = 20;
  model.opset_import = (FbOnnxOpset *[]){ &opset };
  model.graph = &graph;

  g_autofree guint8 *bytes = g_malloc (fb_onnx_model__get_packed_size (&model));
  gsize size = fb_onnx_model__pack (&model, bytes);
  g_assert_true (g_file_set_contents (path, (char *)bytes, (gssize)size, NULL));
}

static guint
count_files (const char *folder)
{
  g_autoptr (GDir) dir = g_dir_open (folder, 0, NULL);
  guint count = 0;

  while (g_dir_read_name (dir))
    count++;
  return count;
}

/* A lease on a weight's file holds up whoever opens it, and so makes the import as long as the test
 * needs. After the last weight, it is too late to stop the import itself. */
static void
check_cancelled_import (const char *slow_weight, double fraction)
{
  static const char zeros[WEIGHT_LENGTH * sizeof (float)];
  g_autofree char *folder = fb_ui_path (slow_weight);
  g_autofree char *path = g_build_filename (folder, "slow.onnx", NULL);
  g_autofree char *slow = g_build_filename (folder, slow_weight, NULL);
  g_autoptr (GFile) file = g_file_new_for_path (path);

  g_mkdir_with_parents (folder, 0700);
  write_external_model (path);
  for (const char *name = "ab"; *name; name++) {
    g_autofree char *weight = g_strdup_printf ("%s/%c", folder, *name);
    g_assert_true (g_file_set_contents (weight, zeros, sizeof zeros, NULL));
  }

  int lease = open (slow, O_RDWR | O_CLOEXEC);
  signal (SIGIO, SIG_IGN);
  if (fcntl (lease, F_SETLEASE, F_WRLCK) != 0) {
    g_test_skip ("This file system has no leases");
    close (lease);
    return;
  }

  FbWindow *window = fb_ui_show (NULL, 0, 0);
  fb_window_open_file (window, file);
  FB_UI_WAIT (fb_ui_find (fb_ui_top (), "Importing “slow.onnx”"));

  GtkWidget *bar = adw_message_dialog_get_extra_child (ADW_MESSAGE_DIALOG (fb_ui_top ()));
  FB_UI_WAIT (fabs (gtk_progress_bar_get_fraction (GTK_PROGRESS_BAR (bar)) - fraction) < 0.01);
  g_assert_cmpstr (gtk_progress_bar_get_text (GTK_PROGRESS_BAR (bar)), ==, "Copying the weights");

  /* The import holds the dialog's bar until it has ended. */
  g_object_add_weak_pointer (G_OBJECT (bar), (gpointer *)&bar);
  fb_ui_press ("Cancel");
  close (lease);
  FB_UI_WAIT (!g_atomic_pointer_get (&bar));
  g_assert_cmpuint (count_files (folder), ==, 3);
  g_assert_null (fb_window_get_document (window));
  g_assert_true (fb_ui_top () == GTK_WINDOW (window));
}

static void
test_cancel_import (void)
{
  check_cancelled_import ("a", 0.1);
  check_cancelled_import ("b", 0.55);
}

void
add_interop_tests (void)
{
  fb_ui_add ("/interop/export", test_export);
  fb_ui_add ("/interop/export-groups", test_export_groups);
  fb_ui_add ("/interop/import", test_import);
  fb_ui_add ("/interop/open-model", test_open_model);
  fb_ui_add ("/interop/cancel-import", test_cancel_import);
  fb_ui_add ("/interop/open-damaged-model", test_open_damaged_model);
}
