/* Importing files that are sound, damaged and odd. test_pt2.py and check_onnx_cases.py compare the
 * numbers. */
#include "base/error.h"
#include "interop/import-model.h"
#include "interop/onnx/onnx.pb-c.h"
#include "support/support.h"
#include "tensor/file.h"

#include <archive.h>
#include <archive_entry.h>
#include <glib/gstdio.h>
#include <unistd.h>

#define NODE(op, out, ...)                                                                         \
  (&(FbOnnxNode){ PROTOBUF_C_MESSAGE_INIT (&fb_onnx_node__descriptor), .op_type = (op),            \
                  .n_output = 1, .output = (char *[]){ out },                                      \
                  .n_input = G_N_ELEMENTS (((char *[]){ __VA_ARGS__ })),                           \
                  .input = (char *[]){ __VA_ARGS__ } })

/* A model from x, f32 [n, 4], to y. It may have one initializer and one function. */
static char *
write_onnx (FbOnnxNode **nodes, gsize n_nodes, FbOnnxTensor *tensor, FbOnnxFunction *function)
{
  FbOnnxDimension rows = FB_ONNX_DIMENSION__INIT, columns = FB_ONNX_DIMENSION__INIT;
  FbOnnxValueInfo x = FB_ONNX_VALUE_INFO__INIT, y = FB_ONNX_VALUE_INFO__INIT;
  FbOnnxTensorType tensor_type = FB_ONNX_TENSOR_TYPE__INIT;
  FbOnnxShape shape = FB_ONNX_SHAPE__INIT;
  FbOnnxType type = FB_ONNX_TYPE__INIT;
  FbOnnxGraph graph = FB_ONNX_GRAPH__INIT;
  FbOnnxModel model = FB_ONNX_MODEL__INIT;

  rows.dim_param = "n";
  columns.has_dim_value = tensor_type.has_elem_type = TRUE;
  columns.dim_value = 4;
  shape.n_dim = 2;
  shape.dim = (FbOnnxDimension *[]){ &rows, &columns };
  tensor_type.elem_type = 1;
  tensor_type.shape = &shape;
  type.tensor_type = &tensor_type;
  x.name = "x:0";
  x.type = &type;
  y.name = "y";
  graph.n_node = n_nodes;
  graph.node = nodes;
  graph.n_initializer = tensor != NULL;
  graph.initializer = &tensor;
  graph.n_input = graph.n_output = 1;
  graph.input = (FbOnnxValueInfo *[]){ &x };
  graph.output = (FbOnnxValueInfo *[]){ &y };
  model.graph = &graph;
  model.n_functions = function != NULL;
  model.functions = &function;

  g_autofree guint8 *bytes = g_malloc (fb_onnx_model__get_packed_size (&model));
  return fb_test_write ("model/net.onnx", bytes, (gssize)fb_onnx_model__pack (&model, bytes));
}

static FbImportedModel *
import (FbModelImport how, GError **error)
{
  g_autofree char *graph_path = fb_test_path ("net.fuse.json");

  how.graph_path = graph_path;
  return fb_import_model (&how, error);
}

static FbGraph *
load_graph (void)
{
  g_autofree char *path = fb_test_path ("net.fuse.json");

  return fb_graph_load (path, NULL);
}

static void
assert_refused (char *path, const char *cause)
{
  g_autoptr (GError) error = NULL;

  g_assert_null (import ((FbModelImport){ path }, &error));
  fb_assert_contains (error->message, path);
  fb_assert_contains (error->message, cause);
  g_assert_null (load_graph ());
  g_free (path);
}

static char *
write_external (const char *location, const char *offset)
{
  FbOnnxPair where = FB_ONNX_PAIR__INIT, start = FB_ONNX_PAIR__INIT;
  FbOnnxTensor w = FB_ONNX_TENSOR__INIT;

  where = (FbOnnxPair){ where.base, "location", (char *)location };
  start = (FbOnnxPair){ start.base, "offset", (char *)offset };
  w.name = "scale.weight";
  w.n_dims = 1;
  w.dims = (gint64[]){ 4 };
  w.has_data_type = w.data_type = w.has_data_location = w.data_location = 1;
  w.n_external_data = 2;
  w.external_data = (FbOnnxPair *[]){ &where, &start };
  return write_onnx ((FbOnnxNode *[]){ NODE ("Mul", "y", "x:0", "scale.weight") }, 1, &w, NULL);
}

static void
test_external_data (void)
{
  static const float values[] = { 9, 1, 2, 3, 4 };
  g_autofree char *outside = fb_test_write ("other.data", values, sizeof values);
  g_autofree char *link = fb_test_path ("model/link.data");

  g_free (fb_test_write ("model/net.data", values, sizeof values));
  g_assert_cmpint (symlink (outside, link), ==, 0);
  assert_refused (write_external ("../other.data", "0"), "outside the model's folder");
  assert_refused (write_external (outside, "0"), "outside the model's folder");
  assert_refused (write_external ("link.data", "0"), "outside the model's folder");
  assert_refused (write_external ("net.onnx", "0"), "names itself");
  assert_refused (write_external ("gone.data", "0"), "\"gone.data\", which is missing");
  assert_refused (write_external ("net.data", "8"), "cut short");
  assert_refused (write_external ("net.data", "-4"), "cut short");

  g_autofree char *path = write_external ("net.data", "4");
  g_autoptr (FbImportedModel) imported = import ((FbModelImport){ path }, NULL);
  g_autoptr (FbTensor) weight = fb_tensor_file_load (imported->weights_path, "scale.weight", NULL);
  g_assert_cmpmem (weight->data, 16, values + 1, 16);
}

static void
test_senseless_graphs (void)
{
  FbOnnxFunction again = FB_ONNX_FUNCTION__INIT;
  FbOnnxTensor huge = FB_ONNX_TENSOR__INIT;
  FbOnnxNode *call[] = { NODE ("Again", "y", "x:0") };

  again.name = "Again";
  again.n_input = again.n_output = again.n_node = 1;
  again.input = call[0]->input;
  again.output = call[0]->output;
  again.node = call;
  huge.name = "w";
  huge.has_data_type = huge.data_type = 1;
  huge.n_dims = 2;
  huge.dims = (gint64[]){ 1 << 19, 1 << 19 };
  assert_refused (write_onnx (call, 1, NULL, &again), "call themselves");
  assert_refused (write_onnx ((FbOnnxNode *[]){ NODE ("Add", "y", "x:0", "y") }, 1, NULL, NULL),
                  "circular");
  assert_refused (write_onnx (NULL, 0, NULL, NULL), "no node gives the result \"y\"");
  assert_refused (write_onnx (call, 1, &huge, NULL), "w needs 1099511627776 bytes, and has 0");
  huge.dims[0] = G_MAXINT64;
  assert_refused (write_onnx (call, 1, &huge, NULL), "out of range");
}

static void
test_marked_nodes (void)
{
  FbOnnxAttribute odd = FB_ONNX_ATTRIBUTE__INIT;
  FbOnnxNode *nodes[] = { NODE ("Frobnicate", "a", "x:0"), NODE ("Relu", "b", "x:0"),
                          NODE ("Add", "y", "a", "b") };

  odd.name = "sharpness";
  odd.has_i = TRUE;
  nodes[1]->n_attribute = 1;
  nodes[1]->attribute = (FbOnnxAttribute *[]){ &odd };

  g_autofree char *path = write_onnx (nodes, G_N_ELEMENTS (nodes), NULL, NULL);
  g_autoptr (FbTestRun) run = fb_test_cli ("import", path, "-o", "net.fuse.json", NULL);
  g_autoptr (FbGraph) graph = load_graph ();

  g_assert_cmpint (run->status, ==, 1);
  fb_assert_contains (run->err, "onnx.Frobnicate is not imported");
  fb_assert_contains (run->err,
                      "onnx.Relu is not imported: its argument sharpness is not understood");
  g_assert_cmpint (fb_graph_find (graph, "onnx.Relu")->state, ==, FB_NODE_ERROR);
  g_assert_cmpint (fb_graph_find (graph, "add")->state, ==, FB_NODE_WAITING);
}

static void
test_dimensions (void)
{
  g_autofree char *path = write_onnx ((FbOnnxNode *[]){ NODE ("Relu", "y", "x:0") }, 1, NULL, NULL);
  g_autoptr (FbTestRun) unknown =
    fb_test_cli ("import", path, "-o", "net.fuse.json", "--dim", "m=3", NULL);
  g_autoptr (FbTestRun) run =
    fb_test_cli ("import", path, "-o", "net.fuse.json", "--dim", "n=3", NULL);
  g_autoptr (FbGraph) graph = load_graph ();
  g_autofree char *written =
    fb_json_format (fb_node_get_attr (fb_graph_find (graph, "x_0"), "shape"), FB_JSON_LINE);

  g_assert_cmpint (unknown->status, ==, 2);
  fb_assert_contains (unknown->err, "no dimension m. It has n.");
  g_assert_cmpint (run->status, ==, 0);
  g_assert_cmpstr (written, ==, "[\"n\", 4]");
  g_assert_cmpint (fb_node_get_type (fb_graph_find (graph, "y"), 0)->shape[0], ==, 3);
}

/* Names and texts by turns. */
static char *
write_zip (const char *const *members)
{
  struct archive *zip = archive_write_new ();
  char *path = fb_test_path ("net.pt2");

  archive_write_set_format_zip (zip);
  archive_write_zip_set_compression_store (zip);
  archive_write_open_filename (zip, path);
  for (; *members; members += 2) {
    struct archive_entry *entry = archive_entry_new ();

    archive_entry_set_pathname (entry, members[0]);
    archive_entry_set_filetype (entry, AE_IFREG);
    archive_entry_set_size (entry, (gint64)strlen (members[1]));
    archive_write_header (zip, entry);
    archive_write_data (zip, members[1], strlen (members[1]));
    archive_entry_free (entry);
  }
  archive_write_free (zip);
  return path;
}

#define ZIP(...) write_zip ((const char *const[]){ __VA_ARGS__, NULL })

static char *
write_seed (const char *weights)
{
  g_autofree char *source = fb_test_source ("tests/fuzz/seeds/pt2/changed_buffers-model.json");
  g_autofree char *program = fb_test_read (source);

  return ZIP ("m/models/model.json", program, "m/data/weights/model_weights_config.json", program,
              "m/data/weights/zeros", weights);
}

static void
test_bad_archives (void)
{
  g_autofree char *whole = write_seed ("");

  g_assert_cmpint (truncate (whole, 2000), ==, 0);
  assert_refused (g_strdup (whole), "cut short");
  assert_refused (write_seed ("few"), "does not fit in the 3 bytes it has");
  assert_refused (ZIP ("m/data.pkl", "."), "torch.export.save");
  assert_refused (ZIP ("serialized_exported_program.json", "{}"), "PyTorch 2.9");
  assert_refused (ZIP ("m/models/model.json", "{}", "m/data/weights/model.pt", "."), "pickled");
  assert_refused (ZIP ("m/models/model.json", "{"), "model.json is damaged");
  assert_refused (ZIP ("m/notes.txt", ""), "without an exported program");
  assert_refused (fb_test_write ("empty.onnx", "", 0), "no ONNX model");
}

static void
cancel_midway (const char *text, double fraction, gpointer cancellable)
{
  if (fraction > 0.5)
    g_cancellable_cancel (cancellable);
}

static void
test_cancel (void)
{
  g_autofree char *path = fb_test_source ("tests/fuzz/seeds/onnx/decoder-model.onnx");
  g_autofree char *old = fb_test_write ("net.weights.safetensors", "old", -1);
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_autoptr (GError) error = NULL;

  g_assert_null (
    import ((FbModelImport){ path, NULL, NULL, cancellable, cancel_midway, cancellable }, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);

  g_autofree char *kept = fb_test_read (old);
  g_autoptr (GDir) folder = g_dir_open (fb_test_folder (), 0, NULL);
  g_assert_cmpstr (kept, ==, "old");
  g_assert_cmpstr (g_dir_read_name (folder), ==, "net.weights.safetensors");
  g_assert_null (g_dir_read_name (folder));
}

int
main (int argc, char **argv)
{
  fb_test_init (&argc, &argv);
  g_test_add_func ("/models/external-data", test_external_data);
  g_test_add_func ("/models/senseless-graphs", test_senseless_graphs);
  g_test_add_func ("/models/marked-nodes", test_marked_nodes);
  g_test_add_func ("/models/dimensions", test_dimensions);
  g_test_add_func ("/models/bad-archives", test_bad_archives);
  g_test_add_func ("/models/cancel", test_cancel);
  return g_test_run ();
}
