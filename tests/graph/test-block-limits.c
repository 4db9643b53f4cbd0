/* Blocks that could not be expanded are refused by name. */
#include "helpers.h"

#define INSTANCE "{'id': '%s', 'op': 'block', 'attrs': {'block': 'b%d'%s}}"
#define LEAF "{'id': 'c', 'op': 'constant', 'attrs': {'value': 1}}"

/* The blocks b0 to b@last, each with @width instances of the next, with @attrs. The last has
 * @inmost, and the graph an instance of b0. */
static FbGraph *
nest (int last, int width, const char *attrs, const char *inmost)
{
  g_autoptr (GString) blocks = g_string_new (NULL);

  for (int level = 0; level < last; level++) {
    g_string_append_printf (blocks, "'b%d': {'dims': {'N': 1}, 'nodes': [" INSTANCE, level, "i",
                            level + 1, attrs);
    if (width > 1)
      g_string_append_printf (blocks, ", " INSTANCE, "j", level + 1, attrs);
    g_string_append (blocks, "]}, ");
  }
  return fb_test_graph (
    "{'fuseboard': 1, 'dims': {'L': 1000}, 'blocks': {%s'b%d': {'nodes': [%s]}},"
    " 'nodes': [" INSTANCE "]}",
    blocks->str, last, inmost, "top", 0, "");
}

static void
test_refusals (void)
{
  static const char too_large[] = "top: With the block b0 the graph would expand to more than";
  static const struct {
    int last, width;
    const char *attrs, *inmost, *error;
  } cases[] = {
    { 31, 1, "", LEAF, NULL },
    { 32, 1, "", LEAF, "The block b0 nests blocks 33 levels deep" },
    { 5000, 1, "", LEAF, "The block b0 nests blocks 5001 levels deep" },
    { 0, 1, "", "{'id': 'i', 'op': 'block', 'attrs': {'block': 'b0'}}",
      "The block b0 contains itself: b0 → b0." },
    { 2, 2, "", "{'id': 'i', 'op': 'block', 'attrs': {'block': 'b1'}}",
      "The block b1 contains itself: b1 → b2 → b1." },
    { 1, 1, ", 'repeat': 100000", LEAF, NULL },
    { 1, 1, ", 'repeat': 100001", LEAF, too_large },
    { 1, 1, ", 'repeat': 1000000000000", "", too_large },
    { 30, 2, "", LEAF, too_large },
    { 30, 2, ", 'dims': {'N': '2*N+1'}", "", too_large },
    { 3, 1, ", 'repeat': 'L/N', 'dims': {'N': 500}", LEAF, NULL },
    { 3, 1, ", 'repeat': 'L', 'dims': {'L': 2}", LEAF, NULL },
    { 8, 1, ", 'repeat': 'L'", LEAF, too_large },
    { 3, 1, ", 'repeat': 'L', 'dims': {'N': 'N+pass'}", LEAF, too_large },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (FbGraph) graph =
      nest (cases[i].last, cases[i].width, cases[i].attrs, cases[i].inmost);

    if (cases[i].error)
      assert_error (graph, cases[i].error);
    else
      g_assert_false (fb_graph_has_errors (graph));
  }
}

static void
test_unused_cycle (void)
{
  g_autoptr (FbGraph) graph =
    nest (0, 1, "", "{'id': 'i', 'op': 'block', 'attrs': {'block': 'b0'}}");

  fb_graph_remove (graph, (FbNode *[]){ fb_graph_find (graph, "top") }, 1, FALSE);
  assert_error (graph, "The block b0 contains itself");
}

static void
test_sum_of_instances (void)
{
  g_autoptr (FbGraph) graph = nest (1, 1, ", 'repeat': '60*L'", LEAF);
  FbNode *second = fb_graph_add_instance (graph, fb_graph_find_block (graph, "b0"), "second", NULL);

  assert_error (graph, "second: With the block b0");
  fb_graph_remove (graph, (FbNode *[]){ fb_graph_find (graph, "top") }, 1, FALSE);
  g_assert_cmpint (second->state, ==, FB_NODE_VALID);
}

void
add_block_limit_tests (void)
{
  g_test_add_func ("/blocks/limits/refusals", test_refusals);
  g_test_add_func ("/blocks/limits/unused-cycle", test_unused_cycle);
  g_test_add_func ("/blocks/limits/sum-of-instances", test_sum_of_instances);
}
