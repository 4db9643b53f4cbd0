/* Which products there are, and the edit that quantises them. The numbers of each recipe are
 * checked against PyTorch, in test_schemes.py. */
#include "cpu/compare.h"
#include "cpu/cpu.h"
#include "draw/layout.h"
#include "graph/block.h"
#include "graph/edit.h"
#include "graph/expand.h"
#include "graph/flatten.h"
#include "graph/override.h"
#include "quantize/rewrite.h"
#include "support/support.h"
#include "tensor/file.h"
#include "tests.h"

#define WEIGHT(id, shape)                                                                          \
  "{'id': '" id "', 'op': 'input', 'attrs': {'shape': " shape ", 'weight': true}},"
#define PRODUCT(id, a, b)                                                                          \
  "{'id': '" id "', 'op': 'matmul', 'inputs': {'a': '" a "', 'b': '" b "'}},"

/* Repeats in repeats, with `first`, two carried arguments, `pass` at every depth, a weight that is
 * an argument, one definition in two dtypes, and paths in wires and in `updates`. */
#define TANGLE                                                                                     \
  "{'fuseboard': 1, 'dims': {'D': 8}, 'blocks': {"                                                 \
  "'linear': {'nodes': [{'id': 'x', 'op': 'argument'}," WEIGHT (                                   \
    "weight", "['D', 'D']") "{'id': 'turned', 'op': 'transpose', 'inputs': {'x': "                 \
                            "'weight'}}," PRODUCT (                                                \
                              "product", "x",                                                      \
                              "turned") "{'id': 'squashed', 'op': 'tanh', "                        \
                                        "'inputs': {'x': 'product'}},"                             \
                                        "{'id': 'y', 'op': 'output', "                             \
                                        "'inputs': {'x': 'squashed'}}]},"                          \
                                        "'tied': {'nodes': [{'id': 'x', "                          \
                                        "'op': 'argument'}, {'id': 'w', "                          \
                                        "'op': 'argument'}," PRODUCT (                             \
                                          "product", "x",                                          \
                                          "w") "{'id': 'y', 'op': 'output', "                      \
                                               "'inputs': {'x': "                                  \
                                               "'product'}}]},"                                    \
                                               "'count': {'nodes': [{'id': "                       \
                                               "'x', 'op': 'argument'},"                           \
                                               "{'id': 'n', 'op': "                                \
                                               "'constant', 'attrs': "                             \
                                               "{'value': 'pass/8'}},"                             \
                                               "{'id': 'sum', 'op': 'add', "                       \
                                               "'inputs': {'a': 'x', 'b': "                        \
                                               "'n'}},"                                            \
                                               "{'id': 'y', 'op': 'output', "                      \
                                               "'inputs': {'x': 'sum'}}]},"                        \
                                               "'layer': {'nodes': [{'id': "                       \
                                               "'x', 'op': 'argument'}, "                          \
                                               "{'id': 'w', 'op': "                                \
                                               "'argument'},"                                      \
                                               "{'id': 'total', 'op': "                            \
                                               "'argument'},"                                      \
                                               "{'id': 'cache', 'op': "                            \
                                               "'input', 'attrs': {'shape': "                      \
                                               "[4, 'D']}},"                                       \
                                               "{'id': 'inner', 'op': "                            \
                                               "'block', 'inputs': {'x': "                         \
                                               "'x'},"                                             \
                                               " 'attrs': {'block': "                              \
                                               "'linear', 'repeat': "                              \
                                               "'1+pass'}},"                                       \
                                               "{'id': 'counted', 'op': "                          \
                                               "'block', 'inputs': {'x': "                         \
                                               "'inner'}, 'attrs': "                               \
                                               "{'block': 'count'}},"                              \
                                               "{'id': 'shared', 'op': "                           \
                                               "'block', 'inputs': {'x': "                         \
                                               "'counted', 'w': 'w'},"                             \
                                               " 'attrs': {'block': "                              \
                                               "'tied'}},"                                         \
                                               "{'id': 'gain', 'op': "                             \
                                               "'constant', 'attrs': "                             \
                                               "{'value': 'G'}},"                                  \
                                               "{'id': 'scaled', 'op': "                           \
                                               "'mul', 'inputs': {'a': "                           \
                                               "'inner/0/product', 'b': "                          \
                                               "'gain'}},"                                         \
                                               "{'id': 'sum', 'op': 'add', "                       \
                                               "'inputs': {'a': 'total', "                         \
                                               "'b': 'scaled'}},"                                  \
                                               "{'id': 'new_total', 'op': "                        \
                                               "'output', 'inputs': {'x': "                        \
                                               "'sum'}},"                                          \
                                               "{'id': 'y', 'op': 'output', "                      \
                                               "'inputs': {'x': "                                  \
                                               "'shared'}}]}},"                                    \
                                               "'fills': "                                         \
                                               "{'layers.2.inner.1.weight': "                      \
                                               "{'kind': 'uniform'}}, "                            \
                                               "'nodes': ["                                        \
                                               "{'id': 'x', 'op': 'input', "                       \
                                               "'attrs': {'shape': [4, "                           \
                                               "'D']}}," WEIGHT ("w", "['D', 'D']") "{'id': "      \
                                                                                    "'half', "     \
                                                                                    "'op': "       \
                                                                                    "'input', "    \
                                                                                    "'attrs': "    \
                                                                                    "{'shape': "   \
                                                                                    "['D', 4], "   \
                                                                                    "'dtype': "    \
                                                                                    "'f16', "      \
                                                                                    "'weight': "   \
                                                                                    "true}},"      \
                                                                                    "{'id': "      \
                                                                                    "'layers', "   \
                                                                                    "'op': "       \
                                                                                    "'block', "    \
                                                                                    "'inputs': "   \
                                                                                    "{'x': 'x', "  \
                                                                                    "'w': 'w', "   \
                                                                                    "'total': "    \
                                                                                    "'x'}, "       \
                                                                                    "'attrs':"     \
                                                                                    " {'block': "  \
                                                                                    "'layer', "    \
                                                                                    "'repeat': "   \
                                                                                    "4, 'first': " \
                                                                                    "1, 'dims': "  \
                                                                                    "{'G': "       \
                                                                                    "'1+pass'},"   \
                                                                                    " 'carry': "   \
                                                                                    "{'x': 'y', "  \
                                                                                    "'total': "    \
                                                                                    "'new_total'}" \
                                                                                    "}},"          \
                                                                                    "{'id': "      \
                                                                                    "'left', "     \
                                                                                    "'op': "       \
                                                                                    "'block', "    \
                                                                                    "'inputs': "   \
                                                                                    "{'x': "       \
                                                                                    "'half', "     \
                                                                                    "'w': "        \
                                                                                    "'layers:y'}," \
                                                                                    " 'attrs': "   \
                                                                                    "{'block': "   \
                                                                                    "'tied'}},"    \
                                                                                    "{'id': 'y', " \
                                                                                    "'op': "       \
                                                                                    "'output', "   \
                                                                                    "'inputs': "   \
                                                                                    "{'x': "       \
                                                                                    "'left'}},"    \
                                                                                    "{'id': "      \
                                                                                    "'total', "    \
                                                                                    "'op': "       \
                                                                                    "'output', "   \
                                                                                    "'inputs': "   \
                                                                                    "{'x': "       \
                                                                                    "'layers'}},"  \
                                                                                    "{'id': "      \
                                                                                    "'peek', "     \
                                                                                    "'op': "       \
                                                                                    "'output', "   \
                                                                                    "'inputs': "   \
                                                                                    "{'x': "       \
                                                                                    "'layers/3/"   \
                                                                                    "inner/2/"     \
                                                                                    "product'}},"  \
                                                                                    "{'id': "      \
                                                                                    "'next', "     \
                                                                                    "'op': "       \
                                                                                    "'output', "   \
                                                                                    "'inputs': "   \
                                                                                    "{'x': "       \
                                                                                    "'layers/2/"   \
                                                                                    "inner:y'},"   \
                                                                                    " 'attrs': "   \
                                                                                    "{'updates': " \
                                                                                    "'layers/2/"   \
                                                                                    "cache'}}]}"

static char *
join_paths (GPtrArray *products)
{
  GString *text = g_string_new (NULL);

  FB_EACH (FbProduct, product, products)
    g_string_append_printf (text, "%s%s", text->len ? " " : "", product->path);
  return g_string_free (text, FALSE);
}

static void
assert_products (FbGraph *graph, const char *glob, const char *expected)
{
  g_autoptr (GPtrArray) products = fb_products_list (graph);

  g_assert_true (fb_products_keep_matching (products, (const char *[]){ glob, NULL }, NULL));
  g_autofree char *found = join_paths (products);
  g_assert_cmpstr (found, ==, expected);
}

static void
quantize (FbGraph *graph, const char *recipe, const char *glob)
{
  g_autoptr (GPtrArray) products = fb_products_list (graph);
  g_autoptr (GError) error = NULL;

  fb_products_keep_matching (products, (const char *[]){ glob, NULL }, &error);
  g_assert_no_error (error);
  fb_graph_quantize (graph, fb_quant_recipe_find (recipe, NULL), products, NULL, &error);
  g_assert_no_error (error);
}

static FbGraph *
load_example (const char *name)
{
  g_autofree char *relative = g_strdup_printf ("data/examples/%s.fuse.json", name);
  g_autofree char *path = fb_test_source (relative);

  return fb_graph_load (path, NULL);
}

static void
test_what_is_a_weight (void)
{
  g_autoptr (FbGraph) graph = fb_test_graph (
    "{'id': 'x', 'op': 'input', 'attrs': {'shape': [4, 4]}}," WEIGHT ("w", "[4, 4]") WEIGHT (
      "state", "[4, 4]") "{'id': 'narrow', 'op': 'input', 'attrs': {'shape': [4, 4], 'dtype': "
                         "'i8', 'weight': true}},"
                         "{'id': 'widened', 'op': 'cast', 'inputs': {'x': 'narrow'}, 'attrs': "
                         "{'dtype': 'f32'}},"
                         "{'id': 'table', 'op': 'constant', 'attrs': {'value': [[1.0], [2.0], "
                         "[3.0], [4.0]]}},"
                         "{'id': 'mixed', 'op': 'add', 'inputs': {'a': 'w', 'b': 'x'}},"
                         "{'id': 'passed', 'op': 'add', 'inputs': {'a': 'w', 'b': 'x'}, 'bypass': "
                         "true}," PRODUCT ("right", "x", "w") PRODUCT ("left", "w", "x")
                           PRODUCT ("prepared", "w", "w") PRODUCT ("merged", "x", "prepared")
                             PRODUCT ("none", "x", "x") PRODUCT ("done", "x", "widened")
                               PRODUCT ("constant", "x", "table") PRODUCT ("varies", "x", "mixed")
                                 PRODUCT ("through", "x", "passed") PRODUCT (
                                   "updated", "x",
                                   "state") "{'id': 'off', 'op': 'matmul', 'inputs': {'a': 'x', "
                                            "'b': 'w'}, 'bypass': true},"
                                            "{'id': 'next', 'op': 'output', 'inputs': {'x': "
                                            "'updated'}, 'attrs': {'updates': 'state'}}");

  assert_products (graph, "*", "right left merged through");
  quantize (graph, "fp8", "*t");
  assert_products (graph, "*", "merged through");
}

static void
test_globs (void)
{
  g_autoptr (FbGraph) graph = load_example ("15-llama");
  g_autoptr (GPtrArray) products = fb_products_list (graph);
  g_autoptr (GError) error = NULL;

  g_assert_cmpuint (products->len, ==, 4 * 7 + 1);
  assert_products (graph, "lm_head", "lm_head/product");
  assert_products (graph, "lm_head/", "lm_head/product");
  assert_products (graph, "model.layers.2.mlp.up_proj", "model.layers/2/mlp/up_proj/product");
  assert_products (
    graph, "*/[03]/*/q_proj/product",
    "model.layers/0/self_attn/q_proj/product model.layers/3/self_attn/q_proj/product");
  g_assert_false (
    fb_products_keep_matching (products, (const char *[]){ "*", "mpl", NULL }, &error));
  fb_assert_contains (error->message, "\"mpl\" matches no product");
}

static void
test_definitions_stay_shared (void)
{
  g_autoptr (FbGraph) graph = load_example ("15-llama");
  guint count = fb_graph_get_blocks (graph)->len;

  quantize (graph, "w8a16", "*");
  g_assert_cmpuint (fb_graph_get_blocks (graph)->len, ==, count);
  fb_graph_undo (graph);

  quantize (graph, "w8a16", "*/mlp");
  g_assert_cmpuint (fb_graph_get_blocks (graph)->len, ==, count + 1);
  g_assert_cmpstr (
    fb_block_get_name (fb_graph_find_path (graph, "model.layers/0/mlp/up_proj")->block), ==,
    "linear_w8a16");
  g_assert_cmpstr (
    fb_json_as_string (fb_node_get_attr (fb_graph_find (graph, "model.layers"), "repeat"), NULL),
    ==, "L");
  fb_graph_undo (graph);

  quantize (graph, "w8a16", "model.layers/[012]");
  g_assert_nonnull (fb_graph_find_path (graph, "model.layers/2/mlp/up_proj/product.weight_q"));
  g_assert_nonnull (fb_graph_find_path (graph, "model.layers.3/mlp/up_proj/product"));
  g_assert_null (fb_graph_find_path (graph, "model.layers.3/mlp/up_proj/product.weight_q"));
  assert_products (graph, "model.layers/*/mlp/up_proj", "model.layers.3/mlp/up_proj/product");
}

static GPtrArray *
run (FbGraph *graph)
{
  g_autoptr (FbProgram) program = fb_graph_expand (graph, NULL);

  return fb_cpu_run (program, FB_CPU_AS_TYPED, NULL, NULL);
}

static void
assert_has_flat_name (const FbPlace *place, gpointer graph)
{
  g_autofree char *name = fb_path_flatten (place->path);
  g_autofree char *path = fb_graph_find_flat_name (graph, name);

  g_assert_cmpstr (path || place->node->block ? "" : name, ==, "");
}

/* Without blocks there is nothing to part, so the flat graph says what the results must be. */
static void
check_subset (FbGraph *original, GRand *rand)
{
  g_autofree char *before = fb_graph_serialize (original);
  g_autoptr (FbGraph) graph = fb_graph_parse (before, -1, NULL, NULL);
  g_autoptr (FbGraph) flat = fb_graph_flatten (original, NULL);
  g_autoptr (GPtrArray) products = fb_products_list (graph),
                        flat_products = fb_products_list (flat);
  const FbQuantRecipe *recipe = &fb_quant_recipes[g_rand_int_range (rand, 0, 7)];
  double share = g_rand_double (rand);
  g_autoptr (GError) error = NULL;

  g_assert_cmpuint (products->len, ==, 14 + 4 + 1);
  for (guint i = products->len; i-- > 1;)
    if (g_rand_double (rand) < share) {
      g_ptr_array_remove_index (products, i);
      g_ptr_array_remove_index (flat_products, i);
    }
  fb_graph_quantize (graph, recipe, products, NULL, &error);
  g_assert_no_error (error);
  g_assert_true (fb_graph_quantize (flat, recipe, flat_products, NULL, NULL));
  fb_graph_walk (original, assert_has_flat_name, graph);

  g_autofree char *text = fb_graph_serialize (graph);
  g_autoptr (FbGraph) saved = fb_graph_parse (text, -1, NULL, NULL);
  g_autoptr (GPtrArray) diagnostics = fb_graph_list_diagnostics (saved);
  g_assert_cmpuint (diagnostics->len, ==, 0);

  g_autoptr (GPtrArray) found = run (saved), expected = run (flat), plain = run (original);
  g_assert_cmpuint (found->len, ==, 4);
  for (guint i = 0; i < found->len; i++)
    g_assert_true (fb_compare (found->pdata[i], expected->pdata[i], 0).ok);
  g_assert_false (fb_compare (found->pdata[1], plain->pdata[1], 0).ok);

  g_assert_true (fb_graph_undo (graph));
  g_autofree char *after = fb_graph_serialize (graph);
  g_assert_cmpstr (after, ==, before);
}

static void
test_any_subset (void)
{
  g_autoptr (FbGraph) graph = fb_test_graph (TANGLE);
  g_autoptr (GRand) rand = g_rand_new_with_seed (1);

  for (int i = 0; i < 40; i++)
    check_subset (graph, rand);
}

static void
test_an_instance_as_the_result (void)
{
  g_autoptr (FbGraph) graph = fb_test_graph (
    "{'fuseboard': 1, 'blocks': {'b': {'nodes': [{'id': 'x', 'op': 'argument'}," WEIGHT ("w",
                                                                                         "[4, 4]")
      PRODUCT ("p", "x", "w") "{'id': 'y', 'op': 'output', 'inputs': {'x': 'p'}}]}}, 'nodes': ["
                              "{'id': 'x', 'op': 'input', 'attrs': {'shape': [4, 4]}},"
                              "{'id': 'all', 'op': 'block', 'inputs': {'x': 'x'}, 'attrs': "
                              "{'block': 'b', 'repeat': 4}}]}");

  quantize (graph, "w8a16", "all/3/p");
  g_autoptr (GPtrArray) results = fb_graph_list_outputs (graph);
  g_assert_cmpuint (results->len, ==, 1);
  g_assert_cmpstr (((FbNode *)results->pdata[0])->id, ==, "all");
}

static void
lay_out (FbGraph *graph)
{
  g_autoptr (FbScene) scene = fb_scene_new (graph, FB_FIGURE_THUMBNAILS);

  fb_layout_unplaced (scene);
  fb_graph_begin (graph, "Tidy", NULL);
  FB_EACH (FbFigure, figure, scene->figures)
    fb_graph_move (graph, figure->node, figure->rect.x, figure->rect.y);
  fb_graph_end (graph);
}

static void
assert_readable (FbGraph *graph)
{
  g_autoptr (FbScene) scene = fb_scene_new (graph, FB_FIGURE_THUMBNAILS);

  FB_EACH (FbFigure, figure, scene->figures) {
    g_assert_true (figure->node->has_position);
    FB_EACH (FbFigure, other, scene->figures)
      g_assert_true (other == figure || !fb_rect_overlaps (figure->rect, other->rect));
    for (int i = 0; i < figure->node->n_uses; i++)
      g_assert_cmpfloat (figure->rect.x + figure->rect.width, <, figure->node->uses[i]->to->x);
  }
}

static void
test_places (void)
{
  g_autoptr (FbGraph) graph = load_example ("15-llama"), unplaced = load_example ("15-llama");

  lay_out (graph);
  FB_EACH (FbGraph, block, fb_graph_get_blocks (graph))
    lay_out (block);
  g_autofree char *before = fb_graph_serialize (graph);
  quantize (graph, "nvfp4", "model.layers/[12]");
  assert_readable (graph);
  FB_EACH (FbGraph, block, fb_graph_get_blocks (graph))
    assert_readable (block);
  fb_graph_undo (graph);
  g_autofree char *after = fb_graph_serialize (graph);
  g_assert_cmpstr (after, ==, before);

  quantize (unplaced, "fp8-block", "*");
  g_autofree char *text = fb_graph_serialize (unplaced);
  g_assert_null (strstr (text, "\"position\": ["));
}

/* The numbers are checked in test_schemes.py. */
static void
test_loading_is_one_step (void)
{
  g_autoptr (FbGraph) graph = load_example ("15-llama");
  g_autofree char *before = fb_graph_serialize (graph), *path = fb_test_path ("fp8.safetensors");
  FbType weight = fb_type (FB_F8E4M3, 2, (gint64[]){ 128, 512 });
  FbType scale = fb_type (FB_F32, 2, (gint64[]){ 1, 4 });
  g_autoptr (FbTensor) codes = fb_tensor_new (&weight, NULL), scales = fb_tensor_new (&scale, NULL);
  const char *keys[] = { "model.layers.1.self_attn.k_proj.weight",
                         "model.layers.1.self_attn.k_proj.weight_scale_inv" };

  g_assert_true (fb_tensor_file_save (path, keys, (const FbTensor *[]){ codes, scales }, 2, NULL));
  g_assert_true (fb_graph_override_inputs (graph, (const char *[]){ path, NULL }, NULL));
  g_assert_false (fb_graph_has_errors (graph));
  assert_products (
    graph, "*/k_proj",
    "model.layers.0/self_attn/k_proj/product model.layers/2/self_attn/k_proj/product "
    "model.layers/3/self_attn/k_proj/product");

  g_autofree char *once = fb_graph_serialize (graph);
  g_assert_true (fb_graph_override_inputs (graph, (const char *[]){ path, NULL }, NULL));
  g_autofree char *twice = fb_graph_serialize (graph);
  g_assert_cmpstr (twice, ==, once);

  g_assert_true (fb_graph_undo (graph));
  g_autofree char *after = fb_graph_serialize (graph);
  g_assert_cmpstr (after, ==, before);
}

void
add_rewrite_tests (void)
{
  g_test_add_func ("/quantize/rewrite/what-is-a-weight", test_what_is_a_weight);
  g_test_add_func ("/quantize/rewrite/globs", test_globs);
  g_test_add_func ("/quantize/rewrite/definitions-stay-shared", test_definitions_stay_shared);
  g_test_add_func ("/quantize/rewrite/any-subset", test_any_subset);
  g_test_add_func ("/quantize/rewrite/an-instance-as-the-result", test_an_instance_as_the_result);
  g_test_add_func ("/quantize/rewrite/places", test_places);
  g_test_add_func ("/quantize/rewrite/loading-is-one-step", test_loading_is_one_step);
}
