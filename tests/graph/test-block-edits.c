/* Edits of blocks, and inside them. */
#include "helpers.h"

typedef struct {
  FbGraph *graph, *mlp;
  FbNode *layers;
  char *original;
} Fixture;

static void
set_up (Fixture *f, gconstpointer data)
{
  f->graph = fb_test_graph (LAYERS_FILE);
  f->mlp = fb_graph_find_block (f->graph, "mlp");
  f->layers = fb_graph_find (f->graph, "layers");
  f->original = fb_graph_serialize (f->graph);
}

/* Whatever a test did, undo retraces it, and so does redo. */
static void
tear_down (Fixture *f, gconstpointer data)
{
  g_autofree char *edited = fb_graph_serialize (f->graph), *undone = NULL, *redone = NULL;
  gboolean had_errors = fb_graph_has_errors (f->graph);
  int count = 0;

  while (fb_graph_undo (f->mlp))
    count++;
  undone = fb_graph_serialize (f->graph);
  g_assert_cmpstr (undone, ==, f->original);
  assert_type (f->graph, "peek", "f32 [4, 16]");
  while (count-- > 0)
    fb_graph_redo (f->graph);
  redone = fb_graph_serialize (f->graph);
  g_assert_cmpstr (redone, ==, edited);
  g_assert_cmpint (fb_graph_has_errors (f->graph), ==, had_errors);
  g_object_unref (f->graph);
  g_free (f->original);
}

static void
note_flags (FbGraph *graph, const FbChange *change, FbChangeFlags *flags)
{
  *flags |= change->flags;
}

static void
test_one_edit_for_all (Fixture *f, gconstpointer data)
{
  FbChangeFlags flags = 0;

  g_signal_connect (f->graph, "changed", G_CALLBACK (note_flags), &flags);
  fb_graph_move (f->mlp, fb_graph_find (f->mlp, "up"), 10, 10);
  g_assert_cmpint (flags, ==, FB_CHANGE_BLOCKS);
  fb_graph_set_attr (f->mlp, fb_graph_find (f->mlp, "up"), "dtype", fb_json_string ("f16"));
  g_assert_cmpint (flags, ==, FB_CHANGE_BLOCKS | FB_CHANGE_RESULTS);
  assert_type (f->graph, "layers/2/up", "f16 [4, 16]");
  assert_type (f->graph, "peek", "f16 [4, 16]");
  g_assert_true (fb_graph_is_modified (f->graph));
  g_signal_handlers_disconnect_by_data (f->graph, &flags);
}

static void
test_renames (Fixture *f, gconstpointer data)
{
  fb_graph_set_attr (f->graph, f->layers, "carry", fb_test_json ("{'x': 'y'}"));
  g_assert_true (fb_graph_rename (f->mlp, fb_graph_find (f->mlp, "x"), "h", NULL));
  g_assert_true (fb_graph_rename (f->mlp, fb_graph_find (f->mlp, "y"), "out", NULL));
  g_assert_true (fb_graph_rename (f->mlp, fb_graph_find (f->mlp, "up"), "wide", NULL));
  g_assert_true (fb_graph_rename (f->graph, f->layers, "stack", NULL));
  g_assert_true (fb_block_rename (f->mlp, "ffn", NULL));
  g_assert_true (fb_graph_rename_dim (f->mlp, "F", "Wide", NULL));
  g_assert_false (fb_graph_rename_dim (f->graph, "D", "Wide", NULL));
  g_assert_true (fb_graph_rename_dim (f->graph, "D", "E", NULL));
  assert_saved (f->graph, "'inputs': {'h': 'x'}, 'attrs': {'block': 'ffn', 'repeat': 'L', "
                          "'dims': {'Wide': '2*E'}, 'carry': {'h': 'out'}}");
  assert_saved (f->graph, "'stack:out'");
  assert_saved (f->graph, "'stack/1/wide'");
  g_assert_false (fb_graph_has_errors (f->graph));
}

static void
test_ports (Fixture *f, gconstpointer data)
{
  FbNode *extra = fb_graph_add (f->mlp, "argument", "extra", NULL);

  g_assert_cmpstr (f->layers->op->inputs[1].name, ==, "extra");
  assert_error (f->graph, "layers: the input extra is not wired.");
  g_assert_true (fb_graph_connect_source (f->graph, "x", f->layers, "extra", NULL));
  fb_graph_remove (f->mlp, &extra, 1, FALSE);
  g_assert_false (fb_graph_has_errors (f->graph));

  for (int i = 0; i < 9; i++)
    fb_graph_connect_source (f->mlp, "up", fb_graph_add (f->mlp, "output", "y", NULL), "x", NULL);
  assert_type (f->graph, "layers:y_10", "f32 [4, 16]");
}

static void
test_fix_by_path (Fixture *f, gconstpointer data)
{
  FbDiagnostic *error;

  fb_graph_set_node_key (f->mlp, fb_graph_find (f->mlp, "down"), "op", fb_json_string ("matmull"));
  error = f->layers->diagnostics->pdata[0];
  g_assert_cmpstr (error->node, ==, "layers/0/down");
  g_assert_true (
    fb_graph_apply_fix (f->graph, fb_json_as_object (fb_json_at (error->fixes, 0)), NULL));
  g_assert_false (fb_graph_has_errors (f->graph));
}

static void
test_group (Fixture *f, gconstpointer data)
{
  FbNode *chosen[] = { fb_graph_find (f->mlp, "up.weight"), fb_graph_find (f->mlp, "down"),
                       fb_graph_find (f->mlp, "up") };
  g_autoptr (GError) error = NULL;

  g_assert_null (fb_graph_group (f->mlp, chosen, 2, NULL, &error));
  fb_assert_contains (error->message, "up both depends on the selection and feeds it");
  g_assert_nonnull (fb_graph_group (f->mlp, chosen, 3, "core", NULL));
  assert_saved (f->graph, "'attrs': {'block': 'core', 'dims': {'F': 'F'}}");
  assert_saved (f->graph, "'layers/1/core/up'");
  assert_type (f->graph, "peek", "f32 [4, 16]");
}

static void
test_dissolve (Fixture *f, gconstpointer data)
{
  g_autoptr (GPtrArray) added = fb_graph_dissolve (f->graph, f->layers, NULL);

  g_assert_cmpuint (added->len, ==, 12);
  g_assert_null (fb_block_get_name (f->mlp));
  assert_saved (f->graph, "'inputs': {'a': 'layers.0.down', 'b': 'layers.1.up.weight'}");
  assert_saved (f->graph, "{'id': 'peek', 'op': 'output', 'inputs': {'x': 'layers.1.up'}}");
  assert_saved (f->graph, "{'id': 'y', 'op': 'output', 'inputs': {'x': 'layers.2.down'}}");
  assert_type (f->graph, "peek", "f32 [4, 16]");
}

static void
test_keys_of_the_top (void)
{
  static const char *const keys[] = { "fills", "pins", "blocks", "seed", "tf32", "fuseboard" };

  for (guint i = 0; i < G_N_ELEMENTS (keys); i++) {
    g_autoptr (FbGraph) graph = fb_test_graph (
      "{'fuseboard': 1, 'blocks': {'b': {'%s': {}, 'nodes': []}}, 'nodes': []}", keys[i]);
    g_autoptr (JsonObject) report = fb_graph_report (graph);
    g_autofree char *said = fb_json_format_object (report, FB_JSON_LINE);

    fb_assert_contains (said, keys[i]);
  }
}

static void
test_dissolve_needs_ids (void)
{
  static const char *const ids[] = {
    "", "'id': '',", "'id': 7,", "'id': 'a/b',", "'id': 'a:b',", "'id': 'x',"
  };

  for (guint i = 0; i < G_N_ELEMENTS (ids); i++) {
    g_autoptr (FbGraph) graph =
      fb_test_graph ("{'fuseboard': 1, 'blocks': {'b': {'nodes': [{'id': 'x', 'op': 'argument'},"
                     "{%s 'op': 'output', 'inputs': {'x': 'x'}}]}}, 'nodes': ["
                     "{'id': 'x', 'op': 'input', 'attrs': {'shape': [2]}},"
                     "{'id': 'one', 'op': 'block', 'attrs': {'block': 'b'}, 'inputs': {'x': 'x'}},"
                     "{'id': 'y', 'op': 'output', 'inputs': {'x': 'one'}}]}",
                     ids[i]);
    g_autoptr (GError) error = NULL;

    g_assert_null (fb_graph_dissolve (graph, fb_graph_find (graph, "one"), &error));
    fb_assert_contains (error->message, "until each node in b has an id of its own");
    g_assert_false (fb_graph_undo (graph));
  }
}

static void
test_sharing (Fixture *f, gconstpointer data)
{
  g_autofree char *text = fb_graph_copy (f->graph, &f->layers, 1);
  g_autoptr (GPtrArray) pasted = NULL;
  g_autoptr (GError) error = NULL;
  FbNode *twin;
  FbGraph *own;

  fb_graph_set_attr (f->mlp, fb_graph_find (f->mlp, "up"), "dtype", fb_json_string ("f16"));
  pasted = fb_graph_paste (f->graph, text, 0, 0, NULL);
  twin = pasted->pdata[0];
  g_assert_true (twin->block == f->mlp);
  g_assert_null (fb_graph_paste (f->mlp, text, 0, 0, &error));
  fb_assert_contains (error->message, "would contain itself");

  own = fb_graph_make_unique (f->graph, twin);
  fb_graph_set_attr (own, fb_graph_find (own, "up"), "dtype", fb_json_string ("bf16"));
  assert_type (f->graph, "layers/0/up", "f16 [4, 16]");
  assert_type (f->graph, "layers_2/0/up", "bf16 [4, 16]");

  fb_graph_remove (f->graph, &twin, 1, FALSE);
  fb_graph_remove_unused_blocks (f->graph);
  g_assert_cmpuint (fb_graph_get_blocks (f->graph)->len, ==, 1);
}

static void
test_definitions_travel (Fixture *f, gconstpointer data)
{
  g_autofree char *text = fb_graph_copy (f->graph, &f->layers, 1);
  g_autoptr (FbGraph) other =
    fb_test_graph ("{'fuseboard': 1, 'blocks': {'mlp': {}}, 'nodes': ["
                   "{'id': 'x', 'op': 'input', 'attrs': {'shape': [5, 8]}}]}");

  for (int i = 0; i < 2; i++)
    g_ptr_array_unref (fb_graph_paste (other, text, 0, 0, NULL));
  g_assert_cmpuint (fb_graph_get_blocks (other)->len, ==, 2);
  g_assert_cmpstr (fb_block_get_name (fb_graph_find (other, "layers_2")->block), ==, "mlp_2");
  assert_type (other, "layers/2/up", "f32 [5, 16]");
}

void
add_block_edit_tests (void)
{
  static const struct {
    const char *path;
    void (*run) (Fixture *f, gconstpointer data);
  } tests[] = {
    { "/blocks/edits/one-for-all", test_one_edit_for_all },
    { "/blocks/edits/renames", test_renames },
    { "/blocks/edits/ports", test_ports },
    { "/blocks/edits/fix-by-path", test_fix_by_path },
    { "/blocks/edits/group", test_group },
    { "/blocks/edits/dissolve", test_dissolve },
    { "/blocks/edits/sharing", test_sharing },
    { "/blocks/edits/definitions-travel", test_definitions_travel },
  };

  for (guint i = 0; i < G_N_ELEMENTS (tests); i++)
    g_test_add (tests[i].path, Fixture, NULL, set_up, tests[i].run, tear_down);
  g_test_add_func ("/blocks/edits/keys-of-the-top", test_keys_of_the_top);
  g_test_add_func ("/blocks/edits/dissolve-needs-ids", test_dissolve_needs_ids);
}
