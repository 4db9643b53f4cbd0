/* What blocks mean in a file. */
#include "graph/expand.h"
#include "graph/flatten.h"
#include "graph/override.h"
#include "helpers.h"
#include "tensor/file.h"

static void
test_types (void)
{
  g_autoptr (FbGraph) graph = fb_test_graph (LAYERS_FILE);
  g_autoptr (JsonObject) report = fb_graph_report (graph);
  FbNode *layers = fb_graph_find (graph, "layers");

  g_assert_false (fb_graph_has_errors (graph));
  assert_type (graph, "layers:y", "f32 [4, 8]");
  assert_type (graph, "layers/2/up:y", "f32 [4, 16]");
  assert_type (graph, "peek", "f32 [4, 16]");
  g_assert_nonnull (fb_json_get (fb_json_get_object (report, "tensors"), "layers/2/up.weight:y"));
  g_assert_cmpint (fb_node_count_parameters (layers), ==, 3 * 2 * 8 * 16);
  g_assert_cmpint (fb_block_count_passes (layers->block), ==, 3);
}

static void
test_saves_as_read (void)
{
  g_autoptr (FbGraph) graph = fb_test_graph (LAYERS_FILE);
  g_autofree char *text = fb_graph_serialize (graph);
  g_autoptr (FbGraph) again = fb_graph_parse (text, -1, NULL, NULL);
  g_autofree char *twice = fb_graph_serialize (fb_graph_find_block (again, "mlp"));

  g_assert_cmpstr (twice, ==, text);
  fb_assert_contains (text, "\n        {\"id\": \"x\", \"op\": \"argument\"},\n");
  g_assert_cmpuint (fb_graph_find (fb_graph_find_block (again, "mlp"), "x")->line, ==, 8);
}

#define SIZED(dims, shape)                                                                         \
  "{'dims': {" dims "}, 'nodes': [{'id': 'w', 'op': 'input', 'attrs': {'shape': [" shape "]}},"    \
  "{'id': 'y', 'op': 'output', 'inputs': {'x': 'w'}}]}"
#define USES(dims, attrs)                                                                          \
  "{'dims': {" dims "}, 'nodes': [{'id': 'i', 'op': 'block', 'attrs': {'block': 'inner'" attrs     \
  "}}]}"

static void
test_names (void)
{
  static const struct {
    const char *inner, *outer, *attrs, *path, *type;
  } cases[] = {
    { SIZED ("'F': '2*D'", "'D', 'F'"), USES ("", ""), "", "o/i/w", "f32 [8, 16]" },
    { SIZED ("'F': '2*D', 'D': 3", "'D', 'F'"), USES ("", ""), "", "o/i/w", "f32 [3, 6]" },
    { SIZED ("'F': '2*D', 'D': 3", "'D', 'F'"), USES ("", ", 'dims': {'D': 'D+1'}"), "", "o/i/w",
      "f32 [9, 18]" },
    /* The caller's D is not seen, unless it is handed on. */
    { SIZED ("", "'D'"), USES ("'D': 5", ""), "", "o/i/w", "f32 [8]" },
    { SIZED ("", "'D'"), USES ("'D': 5", ", 'dims': {'D': 'D'}"), "", "o/i/w", "f32 [5]" },
    { SIZED ("", "'pass'"), USES ("", ""), ", 'repeat': 2, 'first': 4", "o/5/i/w", "f32 [5]" },
    { SIZED ("'pass': 7", "'pass'"), USES ("", ""), ", 'repeat': 2", "o/1/i/w", "f32 [7]" },
    { SIZED ("", "'N', 'pass+1'"), USES ("", ", 'repeat': 3, 'dims': {'N': 'pass+1'}"),
      ", 'repeat': 2", "o/1/i/2/w", "f32 [2, 3]" },
    { SIZED ("", "'N'"), USES ("", ", 'dims': {'N': 'N'}"),
      ", 'repeat': 4, 'dims': {'N': 'pass+1'}", "o/3/i/w", "f32 [4]" },
    { SIZED ("", "2"), USES ("", ", 'repeat': 'pass+1'"), ", 'repeat': 3", "o/2/i/2/y", "f32 [2]" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (FbGraph) graph = fb_test_graph (
      "{'fuseboard': 1, 'dims': {'D': 8}, 'blocks': {'outer': %s, 'inner': %s}, 'nodes': ["
      "{'id': 'o', 'op': 'block', 'attrs': {'block': 'outer'%s}},"
      "{'id': 'y', 'op': 'output', 'inputs': {'x': '%s'}}]}",
      cases[i].outer, cases[i].inner, cases[i].attrs, cases[i].path);
    g_autoptr (GError) error = NULL;
    g_autoptr (FbGraph) flat = fb_graph_flatten (graph, &error);

    g_assert_no_error (error);
    assert_type (graph, "y", cases[i].type);
    assert_type (flat, "y", cases[i].type);
    assert_type (fb_graph_get_flat (graph), cases[i].path, cases[i].type);
  }
}

#define LAYERS(attrs) "{'id': 'layers', 'op': 'block', 'inputs': {'x': 'x'}, 'attrs': {" attrs "}}"
#define READER(source) ", {'id': 'r', 'op': 'relu', 'inputs': {'x': '" source "'}}"

static void
test_errors (void)
{
  static const char *const cases[][2] = {
    { LAYERS ("'block': 'mpl'"), "defines no block \"mpl\". Did you mean mlp?" },
    { LAYERS ("'block': 'mlp', 'repeat': 0"), "repeat is 0" },
    { LAYERS ("'block': 'mlp', 'repeat': 'L/2'"), "not a whole number" },
    { LAYERS ("'block': 'mlp', 'repeat': 2, 'carry': {'z': 'y'}"), "no such argument. It has x." },
    { LAYERS ("'block': 'mlp', 'repeat': 2, 'carry': {'x': 'up'}"), "no such output. It has y." },
    { LAYERS ("'block': 'mlp', 'dims': {'F': 'Q'}"), "layers: dims: F has no value" },
    { LAYERS ("'block': 'mlp', 'repeat': 2, 'dims': {'D': 4}"), "layers/0/up: a is [4, 8]" },
    { "{'id': 'layers', 'op': 'block', 'attrs': {'block': 'mlp'}}", "the input x is not wired" },
    { LAYERS ("'block': 'mlp'") READER ("layers/0/up"), "layers is not repeated" },
    { LAYERS ("'block': 'mlp', 'repeat': 1") READER ("layers/up"), "as in layers/0/ID" },
    { LAYERS ("'block': 'mlp', 'repeat': 2") READER ("layers/2/up"), "the passes 0 to 1" },
    { LAYERS ("'block': 'mlp'") READER ("layers/dwon"), "Did you mean down?" },
    { LAYERS ("'block': 'mlp'") READER ("layers/up:z"), "up has no output \"z\"" },
    { LAYERS ("'block': 'mlp'") READER ("x/up"), "x is no block" },
    { LAYERS ("'block': 'mlp', 'repeat': 2") ", {'id': 'layers.1.up', 'op': 'relu', 'inputs': "
                                             "{'x': 'x'}}",
      "is also that of layers/1/up." },
    { LAYERS ("'block': 'mlp', 'repeat': 2") ", {'id': 'layers.1', 'op': 'block', 'inputs': "
                                             "{'x': 'x'}, 'attrs': {'block': 'mlp'}}",
      "layers.1/x: Its flat name, layers.1.x, is also" },
    { "{'id': 'a', 'op': 'argument'}", "only stand inside a block" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (FbGraph) graph = fb_test_graph (MLP_FILE "%s]}", cases[i][0]);
    g_autoptr (GPtrArray) diagnostics = fb_graph_list_diagnostics (graph);
    g_autoptr (FbProgram) sound = fb_graph_expand (graph, NULL);

    assert_error (graph, cases[i][1]);
    g_assert_cmpuint (diagnostics->len, ==, 1);
    g_assert_nonnull (sound);
  }
}

static void
test_carried_type (void)
{
  g_autoptr (FbGraph) graph = fb_test_graph (LAYERS_FILE);
  FbGraph *mlp = fb_graph_find_block (graph, "mlp");

  fb_graph_set_attr (mlp, fb_graph_find (mlp, "down"), "dtype", fb_json_string ("bf16"));
  assert_error (graph, "the output y of mlp is bf16 [4, 8], but feeds its argument x");
}

static void
test_sound_branches (void)
{
  g_autoptr (FbGraph) graph = fb_test_graph (LAYERS_FILE);
  g_autoptr (FbProgram) program = NULL;
  g_autoptr (GError) error = NULL;

  fb_graph_add (fb_graph_find_block (graph, "mlp"), "relu", NULL, NULL);
  assert_error (graph, "layers/0/relu: the input x is not wired.");
  program = fb_graph_expand (graph, NULL);
  g_assert_cmpuint (program->results->len, ==, 2);
  g_assert_null (fb_graph_expand_ports (graph, (const char *[]){ "layers/1/relu", NULL }, &error));
  fb_assert_contains (error->message, "its node has an error");
}

static void
test_flatten (void)
{
  g_autoptr (FbGraph) graph = fb_test_graph (LAYERS_FILE);
  g_autoptr (FbGraph) flat = fb_graph_flatten (graph, NULL);
  g_autoptr (FbProgram) a = fb_graph_expand (graph, NULL), b = fb_graph_expand (flat, NULL);

  g_assert_cmpuint (fb_graph_get_nodes (flat)->len, ==, 3 + 3 * 4);
  assert_saved (flat, "'id': 'layers.2.up.weight', 'op': 'input', 'attrs': {'shape': ['D', '2*D']");
  assert_saved (flat, "'inputs': {'a': 'layers.1.down', 'b': 'layers.2.up.weight'}");
  g_assert_cmpstr (((FbValue *)a->inputs->pdata[3])->prim->node, ==, "layers/1/up.weight");
  for (guint i = 0; i < a->inputs->len; i++) {
    const FbFill *fill = &((FbValue *)a->inputs->pdata[i])->prim->fill;

    g_assert_cmpuint (fill->key[0], ==, ((FbValue *)b->inputs->pdata[i])->prim->fill.key[0]);
    if (i > 2)
      g_assert_cmpuint (fill->key[0], !=, ((FbValue *)a->inputs->pdata[i - 2])->prim->fill.key[0]);
  }
}

static void
test_implicit_results (void)
{
  g_autoptr (FbGraph) graph = fb_test_graph (MLP_FILE LAYERS ("'block': 'mlp'") READER ("x") "]}");
  FbGraph *mlp = fb_graph_find_block (graph, "mlp");
  g_autoptr (FbGraph) flat = NULL;

  fb_graph_connect_source (mlp, "up", fb_graph_add (mlp, "relu", "unread", NULL), "x", NULL);
  flat = fb_graph_flatten (graph, NULL);
  for (int i = 0; i < 2; i++) {
    g_autoptr (FbProgram) program = fb_graph_expand (i ? flat : graph, NULL);

    g_assert_cmpuint (program->results->len, ==, 2);
    for (guint r = 0; r < 2; r++)
      g_assert_true (g_strv_contains ((const char *[]){ "layers", "r", NULL },
                                      ((FbResult *)program->results->pdata[r])->name));
  }
}

static const FbFill *
find_fill (const FbProgram *program, const char *path)
{
  FB_EACH (FbValue, input, program->inputs)
    if (g_str_equal (input->prim->node, path))
      return &input->prim->fill;
  g_assert_not_reached ();
}

/* It has up.weight for each pass, and down.weight for one. */
static char *
write_checkpoint (void)
{
  const char *const keys[] = { "layers.0.up.weight", "layers.1.up.weight", "layers.2.up.weight",
                               "layers.1.down.weight" };
  FbType wide = FB_TYPE (FB_BF16, 8, 16), narrow = FB_TYPE (FB_BF16, 16, 8);
  FbFill ramp = { FB_FILL_RANGE, .start = { 0, 1 }, .step = { 1, 1 } };
  g_autoptr (FbTensor) up = fb_fill_make (&ramp, &wide, NULL);
  g_autoptr (FbTensor) down = fb_fill_make (&ramp, &narrow, NULL);
  char *path = fb_test_path ("model.safetensors");

  g_assert_true (
    fb_tensor_file_save (path, keys, (const FbTensor *[]){ up, up, up, down }, 4, NULL));
  return path;
}

static void
test_checkpoint (void)
{
  g_autofree char *path = write_checkpoint ();
  g_autoptr (FbGraph) graph = fb_test_graph (LAYERS_FILE);
  FbGraph *mlp = fb_graph_find_block (graph, "mlp");
  FbNode *inner[] = { fb_graph_find (mlp, "up.weight"), fb_graph_find (mlp, "down.weight") };
  g_autoptr (FbProgram) loaded = NULL, moved = NULL;

  g_assert_true (fb_graph_override_inputs (graph, (const char *[]){ path, NULL }, NULL));
  g_assert_false (fb_graph_has_errors (graph));
  assert_type (graph, "layers/1/down.weight", "f32 [16, 8]");
  loaded = fb_graph_expand (graph, NULL);
  g_assert_cmpstr (find_fill (loaded, "layers/2/up.weight")->entry, ==, "layers.2.up.weight");
  g_assert_cmpstr (find_fill (loaded, "layers/1/down.weight")->entry, ==, "layers.1.down.weight");
  g_assert_cmpint (find_fill (loaded, "layers/2/down.weight")->kind, ==, FB_FILL_NORMAL);

  g_assert_nonnull (fb_graph_group (mlp, inner, 2, "g", NULL));
  moved = fb_graph_expand (graph, NULL);
  g_assert_cmpstr (find_fill (moved, "layers/2/g/up.weight")->entry, ==, "layers.2.up.weight");
  g_assert_cmpstr (find_fill (moved, "layers/1/g/down.weight")->entry, ==, "layers.1.down.weight");

  fb_graph_undo (graph);
  fb_graph_set_dim (graph, "D", fb_json_int (4), NULL);
  assert_error (graph, "layers/0/up.weight: layers.0.up.weight in");
  fb_graph_undo (graph);
  fb_graph_set_dim (graph, "L", fb_json_int (4), NULL);
  assert_error (graph, "has no key \"layers.3.up.weight\"");
}

static void
test_show (void)
{
  g_autoptr (FbGraph) graph =
    fb_test_graph (MLP_FILE LAYERS ("'block': 'mlp', 'repeat': 3, 'dims': {'F': '10+pass'}") "]}");
  FbGraph *mlp = fb_graph_find_block (graph, "mlp");

  g_assert_cmpstr (fb_graph_get_prefix (mlp), ==, "layers/0/");
  assert_type (mlp, "up", "f32 [4, 10]");
  g_assert_null (fb_graph_show (graph, "layers/3"));
  g_assert_true (fb_graph_show (graph, "layers/2") == mlp);
  assert_type (mlp, "up", "f32 [4, 12]");
  g_assert_false (fb_graph_is_modified (graph));

  fb_graph_set_attr (graph, fb_graph_find (graph, "layers"), "repeat", fb_json_int (2));
  g_assert_cmpstr (fb_graph_get_prefix (mlp), ==, "layers/0/");
}

void
add_block_tests (void)
{
  g_test_add_func ("/blocks/types", test_types);
  g_test_add_func ("/blocks/saves-as-read", test_saves_as_read);
  g_test_add_func ("/blocks/names", test_names);
  g_test_add_func ("/blocks/errors", test_errors);
  g_test_add_func ("/blocks/carried-type", test_carried_type);
  g_test_add_func ("/blocks/sound-branches", test_sound_branches);
  g_test_add_func ("/blocks/flatten", test_flatten);
  g_test_add_func ("/blocks/implicit-results", test_implicit_results);
  g_test_add_func ("/blocks/checkpoint", test_checkpoint);
  g_test_add_func ("/blocks/show", test_show);
}
