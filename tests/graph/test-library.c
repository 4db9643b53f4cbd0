/* The library of blocks. */
#include "graph/library.h"
#include "helpers.h"

static FbNode *
insert (FbGraph *graph, const char *name)
{
  g_autoptr (GPtrArray) entries = fb_library_list ();

  FB_EACH (FbLibraryEntry, entry, entries)
    if (g_str_equal (entry->name, name))
      return fb_library_insert (entry, graph, NULL);
  return NULL;
}

static void
wire (FbGraph *graph, const char *source, FbNode *to, const char *port)
{
  g_assert_true (fb_graph_connect_source (graph, source, to, port, NULL));
}

/* In an empty file, each brings all that it needs but its arguments. */
static void
test_each (void)
{
  static const char *const shapes[][2] = { { "moe_layer", "[16, 'D']" },
                                           { "residual_block", "[1, 'C', 8, 8]" },
                                           { "attention", "['B', 'S', 'D']" },
                                           { "transformer_layer", "['B', 'S', 'D']" } };
  g_autoptr (GPtrArray) entries = fb_library_list ();

  g_assert_cmpuint (entries->len, >=, 6);
  FB_EACH (FbLibraryEntry, entry, entries) {
    g_autoptr (FbGraph) graph = fb_graph_new ();
    FbNode *node = fb_library_insert (entry, graph, NULL);
    const char *shape = "[3, 'D']";
    g_autoptr (GError) error = NULL;

    for (guint i = 0; i < G_N_ELEMENTS (shapes); i++)
      shape = g_str_equal (entry->name, shapes[i][0]) ? shapes[i][1] : shape;
    fb_graph_add (graph, "input", "x", fb_test_object ("{'dtype': 'bf16', 'shape': %s}", shape));
    if (fb_port_find (node->op->inputs, "x") >= 0)
      wire (graph, "x", node, "x");
    if (fb_port_find (node->op->inputs, "cos") >= 0 && insert (graph, "rope_angles")) {
      wire (graph, "rope_angles:cos", node, "cos");
      wire (graph, "rope_angles:sin", node, "sin");
    }
    fb_graph_check (graph, &error);
    g_assert_no_error (error);
    g_assert_cmpstr (entry->note, !=, "");
  }
}

static void
test_parts_are_shared (void)
{
  g_autoptr (FbGraph) graph = fb_graph_new ();
  FbGraph *linear = insert (graph, "linear")->block;

  g_assert_true (fb_graph_find (insert (graph, "gated_mlp")->block, "up_proj")->block == linear);
  g_assert_null (insert (linear, "gated_mlp"));
  fb_graph_undo (graph);
  g_assert_cmpuint (fb_graph_get_blocks (graph)->len, ==, 1);
}

static void
test_users (void)
{
  g_autoptr (FbGraph) graph = fb_test_graph (LAYERS_FILE), other = fb_graph_new ();
  FbGraph *mlp = fb_graph_find_block (graph, "mlp");
  FbNode *node;

  g_assert_null (insert (other, "mlp"));
  g_assert_true (fb_library_add (mlp, NULL));
  fb_graph_set_dim (mlp, "F", fb_json_int (3), NULL);
  g_assert_true (fb_library_add (mlp, NULL));

  node = insert (other, "mlp");
  fb_graph_add (other, "input", "x", fb_test_object ("{'shape': [2, 'D']}"));
  wire (other, "x", node, "x");
  wire (other, "x", insert (other, "mlp_2"), "x");
  assert_type (other, "mlp/up", "f32 [2, 32]");
  assert_type (other, "mlp_2/up", "f32 [2, 3]");
}

void
add_library_tests (void)
{
  g_test_add_func ("/blocks/library/each", test_each);
  g_test_add_func ("/blocks/library/parts-are-shared", test_parts_are_shared);
  g_test_add_func ("/blocks/library/users", test_users);
}
