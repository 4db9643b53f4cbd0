#include "files.h"
#include "tensor/file.h"

#define GRAPH                                                                                      \
  "{'fuseboard': 1, 'dims': {'M': 2}, 'nodes': [\n"                                                \
  "{'id': 'x', 'op': 'input', 'attrs': {'shape': ['M', 3]}},\n"                                    \
  "{'id': 'w', 'op': 'input', 'attrs': {'shape': [%d, 4], 'layout': 'col_major'}},\n"              \
  "{'id': 'mm', 'op': 'matmul', 'inputs': {'a': 'x', 'b': 'w'}}]}"

static void
test_table (void)
{
  g_autofree char *path = fb_test_graph_file ("g.fuse.json", GRAPH, 3);
  g_autoptr (FbTestRun) run = fb_test_cli ("check", path, "--dim", "M=2*50", NULL);

  g_assert_cmpstr (run->out, ==,
                   "tensor  op      dtype  shape     layout\n"
                   "x       input   f32    [100, 3]  row_major\n"
                   "w       input   f32    [3, 4]    col_major\n"
                   "mm      matmul  f32    [100, 4]  row_major\n"
                   "\n3 nodes, no errors.\n");
  g_assert_cmpstr (run->err, ==, "");
  g_assert_cmpint (run->status, ==, 0);
}

static void
test_error_names_its_place (void)
{
  g_autofree char *path = fb_test_graph_file ("g.fuse.json", GRAPH, 5);
  g_autoptr (FbTestRun) text = fb_test_cli ("check", "g.fuse.json", NULL);
  g_autoptr (FbTestRun) json = fb_test_cli ("check", "--json", path, NULL);

  fb_assert_contains (text->err, "g.fuse.json:4: error: mm: a is [2, 3] and b is [5, 4]");
  g_assert_cmpint (text->status, ==, 1);
  assert_refusal (json, 1, "a is [2, 3] and b is [5, 4]");
  g_assert_nonnull (fb_json_get (fb_json_get_object (json->report, "tensors"), "w:y"));
}

static void
test_wrong_usage (void)
{
  static const char *const cases[][5] = {
    { "Name a file", "check" },
    { "one too many", "check", "g.fuse.json", "h.fuse.json" },
    { "Unknown option --dims", "check", "g.fuse.json", "--dims" },
    { "Did you mean M?", "check", "g.fuse.json", "--dim", "m=4" },
    { "takes NAME=N", "check", "g.fuse.json", "--dim", "M" },
    { "without commas", "check", "g.fuse.json", "--dim", "M=4,096" },
    { "--seed takes a whole number", "check", "g.fuse.json", "--seed", "1.5" },
    { "It has x and w", "check", "g.fuse.json", "--input", "mm=x.npy" },
    { "Did you mean check?", "chek", "g.fuse.json" },
    { "follow a command", "g.fuse.json" },
  };

  g_free (fb_test_graph_file ("g.fuse.json", GRAPH, 3));
  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    const char *const *c = cases[i];
    g_autoptr (FbTestRun) run = fb_test_cli (c[1], "--json", c[2], c[3], c[4], NULL);

    assert_refusal (run, 2, c[0]);
  }
}

/* Each tensor is f64 [2, 3], filled with its place among @keys, from 1. */
static void
write_tensors (const char *name, const char *const *keys, guint count)
{
  g_autoptr (GPtrArray) tensors = g_ptr_array_new_with_free_func ((GDestroyNotify)fb_tensor_free);
  g_autofree char *path = fb_test_path (name);
  FbType type = FB_TYPE (FB_F64, 2, 3);

  for (guint i = 0; i < count; i++) {
    g_ptr_array_add (tensors, fb_tensor_new (&type, NULL));
    for (int position = 0; position < 6; position++)
      fb_tensor_set (tensors->pdata[i], position, i + 1);
  }
  g_assert_true (fb_tensor_file_save (path, keys, (const FbTensor **)tensors->pdata, count, NULL));
}

static void
test_inputs (void)
{
  static const struct {
    const char *flag, *argument;
    double value;
  } cases[] = {
    { "--input", "x=at 12:30.npy", 1 },
    { "--input", "x=at 12:30.npz:layer:0", 3 },
    { "--input", "x=~/at 12:30.npz:bias", 1 },
    { "--inputs", "at 12:30.npz", 2 },
  };

  g_free (fb_test_graph_file ("sub/g.fuse.json",
                              "{'id': 'x', 'op': 'input', 'attrs': {'shape': [2, 3]}}"));
  write_tensors ("at 12:30.npy", NULL, 1);
  write_tensors ("at 12:30.npz", (const char *[]){ "bias", "x", "layer:0" }, 3);
  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (FbTestRun) run = fb_test_cli ("run", "sub/g.fuse.json", "--json", "--device", "cpu",
                                             cases[i].flag, cases[i].argument, NULL);
    JsonObject *x = fb_json_get_object (fb_json_get_object (run->report, "outputs"), "x");

    g_assert_cmpfloat (fb_json_get_real (x, "mean", 0), ==, cases[i].value);
    g_assert_cmpstr (fb_json_get_string (x, "dtype", NULL), ==, "f32");
    if (g_str_equal (cases[i].flag, "--inputs"))
      fb_assert_contains (run->out, "no input's id: bias and layer:0.");
  }
}

/* The passes of one block lie in two shards, and a third has nothing for the graph. */
static void
test_shards (void)
{
  static const char *const ways[][3] = {
    { "model/model.safetensors.index.json" },
    { "model" },
    { "model/1.safetensors", "model/2.safetensors", "model/3.safetensors" },
  };

  g_free (fb_test_graph_file (
    "g.fuse.json",
    "{'fuseboard': 1, 'blocks': {'b': {'nodes': [{'id': 'x', 'op': 'argument'},"
    "{'id': 'w', 'op': 'input', 'attrs': {'shape': [2, 3]}},"
    "{'id': 'sum', 'op': 'add', 'inputs': {'a': 'x', 'b': 'w'}},"
    "{'id': 'y', 'op': 'output', 'inputs': {'x': 'sum'}}]}}, 'nodes': ["
    "{'id': 'x', 'op': 'input', 'attrs': {'shape': [2, 3], 'fill': {'kind': 'constant', 'value': "
    "10}}},"
    "{'id': 'layers', 'op': 'block', 'inputs': {'x': 'x'}, 'attrs': {'block': 'b', 'repeat': 3}},"
    "{'id': 'y', 'op': 'output', 'inputs': {'x': 'layers'}}]}"));
  g_autofree char *index = g_strdelimit (
    g_strdup ("{'weight_map': {'layers.0.w': '1.safetensors', 'layers.1.w': '1.safetensors', "
              "'layers.2.w': '2.safetensors', 'head': '3.safetensors'}}"),
    "'", '"');
  g_free (fb_test_write ("model/model.safetensors.index.json", index, -1));
  write_tensors ("model/1.safetensors", (const char *[]){ "layers.0.w", "layers.1.w" }, 2);
  write_tensors ("model/2.safetensors", (const char *[]){ "layers.2.w", "norm" }, 2);
  write_tensors ("model/3.safetensors", (const char *[]){ "head" }, 1);

  for (guint i = 0; i < G_N_ELEMENTS (ways); i++) {
    g_autoptr (FbTestRun) run = fb_test_cli ("run", "g.fuse.json", "--json", "--device=cpu",
                                             "--inputs", ways[i][0], ways[i][1], ways[i][2], NULL);
    JsonObject *y = fb_json_get_object (fb_json_get_object (run->report, "outputs"), "y");

    g_assert_cmpstr (run->status == 0 ? "" : run->out, ==, "");

    g_assert_cmpfloat (fb_json_get_real (y, "mean", 0), ==, 10 + 1 + 2 + 1);
    g_assert_cmpuint (fb_json_length (fb_json_get_array (run->report, "diagnostics")), ==, 2);
    fb_assert_contains (run->out, "no input's id: norm and head.");
    fb_assert_contains (run->out, "keep their fills: x.");
  }
}

static void
test_data_leaves_weights (void)
{
  static const char *const cases[][2] = { { "x", "keep their fills: b." },
                                          { "b", "keep their fills: x and w." } };

  write_tensors ("w.npy", NULL, 1);
  g_free (fb_test_graph_file (
    "g.fuse.json", "{'id': 'x', 'op': 'input', 'attrs': {'shape': [2, 3]}},"
                   "{'id': 'w', 'op': 'input', 'attrs': {'weight': true, 'fill': {'kind': 'file', "
                   "'path': 'w.npy'}}},"
                   "{'id': 'b', 'op': 'input', 'attrs': {'weight': true, 'shape': [2, 3]}}"));
  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    write_tensors ("t.npz", cases[i], 1);

    g_autoptr (FbTestRun) run =
      fb_test_cli ("check", "g.fuse.json", "--json", "--inputs", "t.npz", NULL);
    fb_assert_contains (run->out, cases[i][1]);
  }
}

static void
test_wrong_inputs (void)
{
  static const char *const cases[][3] = {
    { "--input", "x=gone.npy:key", "there is no file gone.npy:key" },
    { "--input", "w=t.npy", "[2, 3]" },
    { "--inputs", "t.npz", "No key of t.npz is the id of an input" },
    { "--inputs", "t.npy", "--input ID=t.npy" },
  };

  g_free (fb_test_graph_file ("g.fuse.json", GRAPH, 3));
  write_tensors ("t.npy", NULL, 1);
  write_tensors ("t.npz", (const char *[]){ "mm" }, 1);
  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (FbTestRun) run =
      fb_test_cli ("check", "g.fuse.json", "--json", cases[i][0], cases[i][1], NULL);

    assert_refusal (run, 1, cases[i][2]);
  }
}

static void
test_full_output (void)
{
  g_autofree char *path = fb_test_graph_file ("g.fuse.json", GRAPH, 3);
  g_autofree char *program = fb_test_built ("app/fuseboard");
  g_autoptr (FbTestRun) run = fb_test_spawn (
    (const char *[]){ "sh", "-c", "\"$0\" check --json \"$1\" >/dev/full", program, path, NULL },
    NULL);

  fb_assert_contains (run->err, "No space left");
  g_assert_cmpint (run->status, ==, 1);
}

void
add_check_tests (void)
{
  g_test_add_func ("/check/table", test_table);
  g_test_add_func ("/check/error-place", test_error_names_its_place);
  g_test_add_func ("/check/wrong-usage", test_wrong_usage);
  g_test_add_func ("/check/inputs", test_inputs);
  g_test_add_func ("/check/shards", test_shards);
  g_test_add_func ("/check/data-leaves-weights", test_data_leaves_weights);
  g_test_add_func ("/check/wrong-inputs", test_wrong_inputs);
  g_test_add_func ("/check/full-output", test_full_output);
}
