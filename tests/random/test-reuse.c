/* After any edits, a run that reuses earlier values gives what a fresh one does, to the bit. */
#include "cpu/compare.h"
#include "cpu/run.h"
#include "generate.h"
#include "graph/edit.h"
#include "graph/expand.h"
#include "nodes.h"
#include "support/support.h"

#include <string.h>

#define N_GRAPHS 60
#define N_EDITS 10

/* A new name draws other random numbers for an input. */
static void
edit (FbGraph *graph, GRand *rand, int number)
{
  GPtrArray *nodes = fb_graph_get_nodes (graph);
  FbNode *node = nodes->pdata[g_rand_int_range (rand, 0, (int)nodes->len)];
  g_autofree char *id = g_strdup_printf ("edited%d", number);

  switch (g_rand_int_range (rand, 0, 4)) {
  case 0:
    fb_graph_undo (graph);
    break;
  case 1:
    fb_graph_set_bypass (graph, node, !node->bypass);
    break;
  default:
    g_assert_true (fb_graph_rename (graph, node, id, NULL));
  }
}

static void
assert_same (const FbTensor *found, const FbTensor *expected)
{
  FbType packed = fb_type (expected->type.dtype, expected->type.rank, expected->type.shape);
  g_autoptr (FbTensor) a = fb_tensor_convert (found, &packed, NULL),
                       b = fb_tensor_convert (expected, &packed, NULL);

  g_assert_true (fb_type_equal (&found->type, &expected->type));
  g_assert_cmpmem (a->data, fb_type_span (&packed), b->data, fb_type_span (&packed));
}

/* Returns how many primitives did not run. */
static guint
compare_runs (const FbProgram *program, FbValueCache *cache)
{
  guint n_reused = 0;
  g_autoptr (GPtrArray) fresh = fb_cpu_run (program, FB_CPU_AS_TYPED, NULL, NULL);
  g_autoptr (GPtrArray) found = fb_cpu_execute (
    &(FbCpuRun){ program, FB_CPU_AS_TYPED, .cache = cache, .n_reused = &n_reused }, NULL);

  g_assert_cmpint (!found, ==, !fresh);
  for (guint i = 0; found && fresh && i < fresh->len; i++)
    assert_same (found->pdata[i], fresh->pdata[i]);
  return n_reused;
}

static void
test_edits (gconstpointer data)
{
  gint64 budget = GPOINTER_TO_INT (data);
  g_autoptr (FbValueCache) cache = fb_value_cache_new ();
  guint n_reused = 0;

  fb_value_cache_set_budget (cache, budget);
  for (guint number = 0; number < N_GRAPHS; number++) {
    g_autoptr (GRand) rand = g_rand_new_with_seed (number);
    g_autoptr (JsonObject) file = fb_random_graph (rand, number);
    g_autofree char *text = fb_json_format_object (file, FB_JSON_PRETTY);
    g_autoptr (FbGraph) graph = fb_graph_parse (text, -1, NULL, NULL);

    for (int i = 0; i < N_EDITS; i++) {
      g_autoptr (FbProgram) program = fb_graph_expand (graph, NULL);

      n_reused += program ? compare_runs (program, cache) : 0;
      g_assert_cmpint (fb_value_cache_get_size (cache), <=, budget);
      edit (graph, rand, i);
    }
  }
  g_assert_cmpuint (n_reused, >, N_GRAPHS);
}

#define CHAIN(last)                                                                                \
  INPUT ("x", "f32", "32,32")                                                                      \
  INPUT ("wide", "f32", "8,1,1")                                                                   \
  UNARY ("a", "tanh", "x")                                                                         \
  BINARY ("b", "mul", "a", "wide")                                                                 \
  NODE ("c", "reduce", "'x':'b'", "'mode':'sum','axes':[0]") UNARY ("y", last, "c")

/* There is room for the three narrow values, and not for the wide one among them. */
static void
test_only_downstream (void)
{
  g_autoptr (FbValueCache) cache = fb_value_cache_new ();
  g_autoptr (FbProgram) before = fb_test_program (CHAIN ("exp")),
                        after = fb_test_program (CHAIN ("sin"));

  fb_value_cache_set_budget (cache, 9LL * 4096);
  g_assert_cmpuint (compare_runs (before, cache), ==, 0);
  g_assert_cmpint (fb_value_cache_get_size (cache), ==, 3LL * 4096);
  g_assert_cmpuint (compare_runs (after, cache), ==, 3);
  g_assert_cmpuint (compare_runs (before, cache), ==, 4);
}

static void
test_old_values_go (void)
{
  g_autoptr (FbValueCache) cache = fb_value_cache_new ();
  g_autoptr (FbProgram) old = fb_test_program (CHAIN ("exp")),
                        other = fb_test_program (INPUT ("z", "f32", "4") UNARY ("y", "neg", "z"));

  fb_value_cache_set_budget (cache, 1 << 20);
  compare_runs (old, cache);
  for (int i = 0; i < 4; i++)
    compare_runs (other, cache);
  g_assert_cmpint (fb_value_cache_get_size (cache), ==, 4096);
}

int
main (int argc, char **argv)
{
  fb_test_init (&argc, &argv);
  g_test_add_data_func ("/reuse/edits", GINT_TO_POINTER (256 << 20), test_edits);
  g_test_add_data_func ("/reuse/edits-in-little-memory", GINT_TO_POINTER (20 << 10), test_edits);
  g_test_add_func ("/reuse/only-downstream", test_only_downstream);
  g_test_add_func ("/reuse/old-values-go", test_old_values_go);
  return g_test_run ();
}
