/* What the planner makes of the parts of a model: weights, floors, regions and whole layers. */
#include "graph/edit.h"
#include "graph/expand.h"
#include "nodes.h"
#include "plan/memory.h"
#include "plan/regions.h"
#include "plan/work.h"
#include "support.h"

#define X INPUT ("x", "bf16", "64,32")
#define WEIGHT(id, dtype, shape) INPUT_WITH (id, dtype, shape, "'weight':true")

static FbPlan *
plan_of (const char *nodes, FbGrouping grouping)
{
  g_autoptr (FbProgram) program = fb_test_program (nodes);

  return fb_plan_new_full (program, grouping, NULL, NULL);
}

static guint
count_groups (const FbPlan *plan, gboolean is_prepared)
{
  guint count = 0;

  FB_EACH (FbGroup, group, plan->groups)
    count += group->program && group->is_prepared == is_prepared;
  return count;
}

static void
test_prepared (void)
{
  g_autoptr (FbPlan) plan =
    plan_of (X WEIGHT ("w", "bf16", "32,32") UNARY ("t", "tanh", "w")
               BINARY ("p", "matmul", "x", "t") BINARY ("y", "matmul", "p", "w"),
             FB_GROUPING_WIDEST);
  g_auto (FbMemoryMap) map = fb_memory_map (plan, NULL);

  g_assert_cmpuint (count_groups (plan, TRUE), ==, 1);
  g_assert_cmpuint (count_groups (plan, FALSE), ==, 2);
  /* It is not made again for each timed run, so nothing else may use its memory. */
  FB_EACH (FbGroup, group, plan->groups)
    if (group->is_prepared) {
      const FbValue *kept = group->outputs->pdata[0];

      FB_EACH (FbValue, value, plan->program->values)
        g_assert_cmpint (map.homes[value->id].owner == kept, ==, value == kept);
    }
}

static void
test_narrow_weights_stay_narrow (void)
{
  g_autoptr (FbPlan) plan =
    plan_of (X WEIGHT ("w", "i8", "32,32") NODE ("c", "cast", "'x':'w'", "'dtype':'bf16'")
               BINARY ("y", "matmul", "x", "c"),
             FB_GROUPING_WIDEST);

  g_assert_cmpuint (count_groups (plan, TRUE), ==, 0);
}

static FbNeeded
needs_of (const char *nodes, FbGrouping grouping)
{
  g_autoptr (FbPlan) plan = plan_of (nodes, grouping);

  return fb_plan_needs (plan, NULL);
}

static void
test_floor_leaves_out_copies (void)
{
  for (FbGrouping grouping = FB_GROUPING_CUDNN; grouping <= FB_GROUPING_PLAIN; grouping++) {
    FbNeeded needed =
      needs_of (INPUT ("x", "f16", "2,8,6,6") INPUT ("w", "f16", "16,8,3,3")
                  NODE ("c", "conv", "'x':'x','w':'w'", "") UNARY ("y", "relu", "c"),
                grouping);

    g_assert_cmpfloat (needed.bytes, ==, 2 * (2 * 8 * 6 * 6 + 16 * 8 * 3 * 3 + 2 * 16 * 4 * 4));
    g_assert_cmpfloat (needed.flops[FB_F16], ==, 2 * (2 * 16 * 4 * 4) * (8 * 3 * 3));
  }
}

static void
test_floor_counts_what_is_read (void)
{
  FbNeeded sliced =
    needs_of (X NODE ("s", "slice", "'x':'x'", "'slices':[[0,16]]") UNARY ("y", "exp", "s"),
              FB_GROUPING_WIDEST);
  FbNeeded gathered = needs_of (INPUT ("x", "f32", "100000,32") INPUT ("i", "i32", "4")
                                  NODE ("y", "gather", "'x':'x','indices':'i'", ""),
                                FB_GROUPING_WIDEST);

  g_assert_cmpfloat (sliced.bytes, ==, 2 * 2 * 16 * 32);
  g_assert_cmpfloat_with_epsilon (gathered.bytes, 2 * 4 * 4 * 32 + 4 * 4, 1);
}

static gboolean
has_node (const FbGroup *group, const char *id)
{
  g_autoptr (GPtrArray) nodes = fb_group_nodes (group);

  return g_ptr_array_find_with_equal_func (nodes, id, g_str_equal, NULL);
}

/* 1 for each group, but @cost for that of the node @id. */
static double *
list_costs (const FbPlan *plan, const char *id, double cost)
{
  double *costs = g_new0 (double, plan->groups->len);

  for (guint i = 0; i < plan->groups->len; i++)
    costs[i] = has_node (plan->groups->pdata[i], id) ? cost : 1;
  return costs;
}

static void
test_regions (void)
{
  g_autoptr (FbProgram) program = fb_test_program (
    X INPUT ("w", "bf16", "32,32") BINARY ("p", "matmul", "x", "w") UNARY ("a", "erf", "p")
      BINARY ("q", "matmul", "a", "w") UNARY ("b", "erf", "q"));
  g_autoptr (FbPlan) fused = fb_plan_new_full (program, FB_GROUPING_WIDEST, NULL, NULL),
                     plain = fb_plan_new_full (program, FB_GROUPING_PLAIN, NULL, NULL);
  g_autofree double *slow_second = list_costs (fused, "q", 3), *even = list_costs (fused, "q", 2),
                    *plain_costs = list_costs (plain, "q", 1);
  g_autoptr (GHashTable) exceptions =
    fb_choose_regions (fused, slow_second, plain, plain_costs, 0.02);
  g_autoptr (FbPlan) mixed =
    fb_plan_new_mixed (program, &(FbGroupings){ FB_GROUPING_WIDEST, exceptions }, NULL, NULL);

  g_assert_null (fb_choose_regions (fused, even, plain, plain_costs, 0.02));
  g_assert_cmpuint (count_groups (mixed, FALSE), ==, 3);
  g_assert_true (has_node (mixed->groups->pdata[0], "a"));
  g_assert_false (has_node (mixed->groups->pdata[1], "b"));
}

static guint
count_llama_groups (int layers)
{
  g_autofree char *path = fb_test_source ("data/examples/15-llama.fuse.json");
  g_autofree char *text = fb_test_read (path);
  g_autoptr (FbGraph) graph = fb_graph_parse (text, -1, NULL, NULL);

  g_assert_true (fb_graph_set_dim (graph, "L", fb_json_int (layers), NULL));

  g_autoptr (FbProgram) program = fb_graph_expand (graph, NULL);
  g_autoptr (FbPlan) plan = fb_plan_new_full (program, FB_GROUPING_WIDEST, NULL, NULL);

  return count_groups (plan, FALSE);
}

/* Two norms, one product for q, k and v, RoPE, attention, and three more, one of them gated. */
static void
test_llama_layer (void)
{
  g_assert_cmpuint (count_llama_groups (3) - count_llama_groups (2), ==, 8);
}

/* As in ConvNeXt: a linear layer on the channels, between transposes, with a residual. */
#define MIXER(id, x)                                                                               \
  NODE (id "_last", "transpose", "'x':'" x "'", "'perm':[0,2,3,1]")                                \
  BINARY (id "_mm", "matmul", id "_last", "w")                                                     \
  NODE (id "_back", "transpose", "'x':'" id "_mm'", "'perm':[0,3,1,2]")                            \
  BINARY (id, "add", x, id "_back")
#define IMAGE(id) INPUT_WITH (id, "bf16", "2,32,8,8", CHANNELS_LAST)

static void
test_residuals_behind_transposes (void)
{
  g_autoptr (FbPlan) plan = plan_of (IMAGE ("x") WEIGHT ("w", "bf16", "32,32") MIXER ("a", "x")
                                       MIXER ("b", "a") MIXER ("c", "b"),
                                     FB_GROUPING_WIDEST);

  g_assert_cmpuint (count_groups (plan, FALSE), ==, 3);
}

/* As in a U-Net, where two convolutions read the joined skip connection. */
static void
test_concat_keeps_channels_last (void)
{
  g_autoptr (FbPlan) plan =
    plan_of (IMAGE ("x") IMAGE ("skip") INPUT_WITH ("w", "bf16", "64,64,1,1", CHANNELS_LAST)
               NODE ("both", "concat", "'x0':'x','x1':'skip'", "'axis':1")
                 UNARY ("act", "silu", "both") NODE ("shortcut", "conv", "'x':'both','w':'w'", "")
                   NODE ("main", "conv", "'x':'act','w':'w'", ""),
             FB_GROUPING_WIDEST);

  FB_EACH (FbPrim, prim, plan->program->prims)
    if (prim->inserted)
      g_assert_true (prim->outputs[0]->is_result);
}

/* Bottlenecks, as in ResNet, of 4 units between the blocks and 1 within. The fullest step has two
 * of the first and one of the second; placed in the order they run, the tensors would take 10. */
#define BOTTLENECK(id, x)                                                                          \
  BINARY (id "1", "matmul", x, "down")                                                             \
  BINARY (id "2", "matmul", id "1", "same")                                                        \
  BINARY (id "3", "matmul", id "2", "up") BINARY (id, "add", id "3", x)

static void
test_memory_has_no_gaps (void)
{
  g_autoptr (FbPlan) plan =
    plan_of (X WEIGHT ("up", "bf16", "32,128") WEIGHT ("same", "bf16", "32,32")
               WEIGHT ("down", "bf16", "128,32") BINARY ("s", "matmul", "x", "same")
                 BINARY ("a", "matmul", "s", "up") BOTTLENECK ("b", "a") BOTTLENECK ("c", "b")
                   WEIGHT ("head", "bf16", "128,8") BINARY ("y", "matmul", "c", "head"),
             FB_GROUPING_CUDNN);
  g_auto (FbMemoryMap) map = fb_memory_map (plan, NULL);

  g_assert_cmpint (map.block, ==, 9 * 64 * 32 * 2 + 256); /* and the least workspace */
}

int
main (int argc, char **argv)
{
  fb_test_init (&argc, &argv);
  g_test_add_func ("/models/prepared", test_prepared);
  g_test_add_func ("/models/narrow-weights-stay-narrow", test_narrow_weights_stay_narrow);
  g_test_add_func ("/models/floor-leaves-out-copies", test_floor_leaves_out_copies);
  g_test_add_func ("/models/floor-counts-what-is-read", test_floor_counts_what_is_read);
  g_test_add_func ("/models/regions", test_regions);
  g_test_add_func ("/models/llama-layer", test_llama_layer);
  g_test_add_func ("/models/residuals-behind-transposes", test_residuals_behind_transposes);
  g_test_add_func ("/models/concat-keeps-channels-last", test_concat_keeps_channels_last);
  g_test_add_func ("/models/memory-has-no-gaps", test_memory_has_no_gaps);
  return g_test_run ();
}
