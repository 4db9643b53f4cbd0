/* Which primitives end up together. That no pass changes a result is the random graphs' to test. */
#include "base/error.h"
#include "nodes.h"
#include "plan/arena.h"
#include "plan/group.h"
#include "plan/memory.h"
#include "plan/peak.h"
#include "plan/work.h"
#include "support.h"

#define X INPUT ("x", "bf16", "64,32")
#define LINEAR                                                                                     \
  X INPUT ("w", "bf16", "32,32") INPUT ("b", "bf16", "32") BINARY ("mm", "matmul", "x", "w")       \
    BINARY ("add", "add", "mm", "b")
#define SUM(id, x, axis) NODE (id, "reduce", "'x':'" x "'", "'mode':'sum','axes':[" axis "]")

typedef struct {
  const char *name, *nodes;
  const char *refused; /* cuDNN refuses a group that holds this node; "" for all groups */
  const char *groups;  /* with a * after each that is cuDNN's */
} Case;

/* clang-format off */
static const Case cases[] = {
  { "epilogue", LINEAR UNARY ("act", "gelu", "add"), NULL, "mm,add,act*" },
  { "epilogue-cut-back", LINEAR UNARY ("act", "gelu", "add"), "act", "mm,add* act" },
  { "refused-product-stays-whole", LINEAR UNARY ("act", "gelu", "add"), "", "mm,add,act" },
  { "epilogue-rejoins", LINEAR UNARY ("s", "sigmoid", "add") BINARY ("y", "mul", "add", "s"), NULL, "mm,add,s,y*" },
  { "read-twice", LINEAR UNARY ("act", "relu", "add") OUTPUT ("o", "add") OUTPUT ("p", "act"), NULL, "mm,add* act*" },
  { "two-products", LINEAR BINARY ("next", "matmul", "add", "w"), NULL, "mm,add* next*" },
  { "gate", LINEAR INPUT ("u", "bf16", "32,32") BINARY ("up", "matmul", "x", "u") BINARY ("y", "mul", "add", "up"), NULL, "up* mm,add,y*" },
  { "written-twice", LINEAR BINARY ("again", "matmul", "x", "w") BINARY ("y", "mul", "add", "again"), NULL, "again,mm,add,y*" },
  { "no-cycle", LINEAR BINARY ("next", "matmul", "add", "w") BINARY ("y", "add", "add", "next"), NULL, "mm,add* next,y*" },
  { "attention", LINEAR UNARY ("p", "softmax", "add") BINARY ("y", "matmul", "p", "w"), NULL, "y* mm,add,p,y*" },
  { "attention-refused", LINEAR UNARY ("p", "softmax", "add") BINARY ("y", "matmul", "p", "w"), "y", "y mm,add,p,y" },
  { "view-cuts", X UNARY ("a", "exp", "x") UNARY ("t", "transpose", "a") UNARY ("y", "neg", "t"), "", "a t y" },
  { "views-of-inputs", X UNARY ("t", "transpose", "x") UNARY ("y", "neg", "t"), "", "t y" },
  { "one-row-kernel", X SUM ("s", "x", "1") BINARY ("d", "div", "x", "s") UNARY ("p", "softmax", "d"), "", "s,d,p" },
  { "other-axis", X SUM ("s", "x", "0") BINARY ("d", "div", "x", "s") UNARY ("p", "softmax", "d"), "", "s d,p" },
  { "mask-is-repeated", X NODE ("i", "index", "'x':'x'", "'axis':1") BINARY ("a", "mul", "x", "i") UNARY ("t", "transpose", "a")
    BINARY ("b", "add", "x", "i"), "", "i,a t i,b" },
  { "grouped-at-rank-3", INPUT ("t", "bf16", "1,8,16") INPUT ("w", "bf16", "2,16,16") INPUT ("o", "i32", "2")
    NODE ("moe", "moe_grouped_matmul", "'token':'t','weight':'w','first_token_offset':'o'", "") UNARY ("act", "silu", "moe"), NULL, "moe,act*" },
};
/* clang-format on */

static gboolean
accepts (const FbGroup *group, gpointer refused, GError **error)
{
  FB_EACH (FbPrim, prim, group->prims)
    if (refused && (!*(char *)refused || g_str_equal (prim->node, refused)))
      return fb_fail (error, FB_ERROR_REFUSED, "not this");
  return TRUE;
}

static void
test_groups (gconstpointer data)
{
  const Case *c = data;
  g_autoptr (FbProgram) program = fb_test_program (c->nodes);
  g_autoptr (FbPlan) plan = fb_plan_new (program, accepts, (gpointer)c->refused);
  g_autoptr (GString) text = g_string_new (NULL);

  FB_EACH (FbGroup, group, plan->groups) {
    g_autoptr (GPtrArray) nodes = fb_group_nodes (group);

    for (guint i = 0; i < nodes->len; i++)
      g_string_append_printf (text, "%s%s", i ? "," : " ", (char *)nodes->pdata[i]);
    g_string_append (text, group->cudnn ? "*" : "");
    g_assert_true (!group->program || !group->cudnn != !group->why);
  }
  g_assert_cmpstr (text->str + 1, ==, c->groups);
}

static FbPlan *
plan_of (const char *nodes)
{
  g_autoptr (FbProgram) program = fb_test_program (nodes);

  return fb_plan_new (program, NULL, NULL);
}

static FbGroup *
last_group (const FbPlan *plan)
{
  return plan->groups->pdata[plan->groups->len - 1];
}

static void
test_keys (void)
{
  g_autoptr (FbPlan) plan = plan_of (X UNARY ("y", "relu", "x"));
  g_autoptr (FbPlan) renamed = plan_of (INPUT ("a", "bf16", "64,32") UNARY ("b", "relu", "a"));
  g_autoptr (FbPlan) leaky = plan_of (X NODE ("y", "relu", "'x':'x'", "'slope':0.1"));

  g_assert_cmpstr (last_group (plan)->key, ==, last_group (renamed)->key);
  g_assert_cmpstr (last_group (plan)->key, !=, last_group (leaky)->key);
}

static void
test_alignment (void)
{
  g_autoptr (FbPlan) plan =
    plan_of (X NODE ("s", "slice", "'x':'x'", "'slices':[null,[6,30]]") UNARY ("y", "relu", "s"));
  const FbValue *input = last_group (plan)->cudnn->inputs->pdata[0];

  g_assert_cmpint (input->prim->alignment, ==, 4);
  g_assert_cmpmem (input->type.strides, 3 * sizeof (gint64), ((gint64[]){ 2048, 32, 1 }),
                   3 * sizeof (gint64));
}

static void
test_layout_copies (void)
{
  g_autoptr (FbPlan) plan =
    plan_of (INPUT ("x", "f16", "2,8,6,6") INPUT_WITH ("w", "f16", "8,8,3,3", CHANNELS_LAST)
               NODE ("c", "conv", "'x':'x','w':'w'", "") UNARY ("y", "relu", "c"));
  const FbGroup *conv = plan->groups->pdata[1];

  g_assert_cmpuint (plan->groups->len, ==, 3);
  g_assert_cmpuint (conv->prims->len, ==, 2);
  g_assert_true (
    fb_type_has_layout (&fb_program_result (conv->program, 0)->type, FB_CHANNELS_LAST));
  g_assert_true (fb_type_has_layout (&fb_program_result (plan->program, 0)->type, FB_ROW_MAJOR));
  fb_assert_contains (((FbRewrite *)plan->rewrites->pdata[0])->message,
                      "f16 [2, 8, 6, 6] is copied to channels_last");
}

static void
test_cost (void)
{
  g_autoptr (FbPlan) plan = plan_of (LINEAR);

  FbNeeded needed = fb_group_needs (last_group (plan), NULL);

  g_assert_cmpfloat (fb_needed_flops (&needed), ==, 2 * 64 * 32 * 32 + 64 * 32);
  g_assert_cmpfloat (needed.bytes, ==, 2 * (64 * 32 + 32 * 32 + 32 + 64 * 32));
}

static void
test_arena (void)
{
  g_autoptr (FbArena) arena = fb_arena_new ();

  g_assert_cmpint (fb_arena_take (arena, 1000), ==, 0);
  g_assert_cmpint (fb_arena_take (arena, 256), ==, 1024);
  g_assert_cmpint (fb_arena_take (arena, 512), ==, 1280);
  fb_arena_release (arena, 0, 1000);
  fb_arena_release (arena, 1280, 512);
  g_assert_cmpint (fb_arena_take (arena, 300), ==, 1280); /* the tightest gap */
  fb_arena_release (arena, 1280, 300);
  fb_arena_release (arena, 1024, 256);
  g_assert_cmpint (fb_arena_take (arena, 2048), ==,
                   0); /* the three have merged, and grow at the end */
  g_assert_cmpint (fb_arena_size (arena), ==, 2048);
}

static void
test_cut_names_the_reader (void)
{
  g_autoptr (FbPlan) named = plan_of (LINEAR UNARY ("p", "softmax", "add"));
  g_autoptr (FbPlan) unnamed = plan_of (LINEAR UNARY ("softmax2", "softmax", "add"));

  g_assert_true (
    g_str_has_prefix (((FbGroup *)named->groups->pdata[0])->cut, "The softmax of p needs"));
  g_assert_true (g_str_has_prefix (((FbGroup *)unnamed->groups->pdata[0])->cut, "softmax2 needs"));
}

/* A block with a residual. At its fullest, h, u and either n or y are alive: 1 + 4 + 1 units. */
static void
test_memory (void)
{
  const gint64 unit = 64 * 32 * 2;
  g_autoptr (FbPlan) plan =
    plan_of (X INPUT ("w", "bf16", "32,32") INPUT ("up", "bf16", "32,128")
               INPUT ("down", "bf16", "128,32") BINARY ("h", "matmul", "x", "w")
                 BINARY ("n", "matmul", "h", "w") BINARY ("u", "matmul", "n", "up")
                   BINARY ("d", "matmul", "u", "down") BINARY ("y", "add", "d", "h"));
  g_auto (FbMemoryMap) map = fb_memory_map (plan, NULL);

  g_assert_cmpint (map.results, ==, unit);
  g_assert_cmpint (map.block, ==, 5 * unit + 256); /* the least that a workspace takes */
}

/* a and b are alive together, and both fit into y. Only c, which y is made from, needs the block.
 */
static void
test_shared_result (void)
{
  const gint64 unit = 64 * 32 * 2;
  g_autoptr (FbPlan) plan =
    plan_of (X INPUT ("w", "bf16", "32,32") INPUT ("up", "bf16", "32,64")
               BINARY ("a", "matmul", "x", "w") BINARY ("b", "matmul", "a", "w")
                 BINARY ("c", "matmul", "b", "w") BINARY ("y", "matmul", "c", "up"));
  g_auto (FbMemoryMap) map = fb_memory_map (plan, NULL);

  g_assert_cmpint (map.results, ==, 2 * unit);
  g_assert_cmpint (map.block, ==, unit + 256);
}

/* The skip connection's gradient is as large as x. It is made first, but waits for the sum. */
static void
test_delayed_gradient (void)
{
  g_autoptr (FbProgram) program = fb_test_program (
    INPUT ("x", "bf16", "64,256") INPUT ("down", "bf16", "256,32") INPUT ("w", "bf16", "32,32")
      INPUT ("skip", "bf16", "256,32") INPUT ("dy", "bf16", "64,32")
        BINARY ("a", "matmul", "x", "down") BINARY ("b", "matmul", "a", "w")
          BINARY ("s", "matmul", "x", "skip") BINARY ("y", "add", "b", "s")
            NODE ("dx", "grad", "'y':'y','x':'x','dy':'dy'", ""));
  g_autoptr (FbPlan) plan = fb_plan_new_full (program, FB_GROUPING_PLAIN, NULL, NULL);
  g_autoptr (GString) order = g_string_new (NULL);

  FB_EACH (FbGroup, group, plan->groups)
    if (group->program)
      g_string_append_printf (order, "%s ", ((FbPrim *)group->prims->pdata[0])->node);
  g_assert_cmpstr (order->str, ==, "b s a a ");
}

/* x is 1 unit, w half of one, and up 2. Then h, u and n are alive, and the product's workspace. */
static void
test_peak (void)
{
  const gint64 unit = 64 * 32 * 2, workspaces[] = { 0, 0, 100, 0 };
  g_autoptr (FbPlan) plan =
    plan_of (X INPUT ("w", "bf16", "32,32") INPUT ("up", "bf16", "32,128")
               INPUT ("down", "bf16", "128,32") BINARY ("h", "matmul", "x", "w")
                 BINARY ("n", "matmul", "h", "w") BINARY ("u", "matmul", "n", "up")
                   BINARY ("d", "matmul", "u", "down") BINARY ("y", "add", "d", "h"));

  g_assert_cmpuint (plan->groups->len, ==, G_N_ELEMENTS (workspaces));

  g_auto (FbPeak) peak = fb_plan_find_peak (plan, workspaces);
  g_autoptr (JsonObject) json = fb_peak_to_json (&peak);
  g_autofree char *computed = fb_json_format (fb_json_get (json, "computed"), FB_JSON_LINE);

  g_assert_cmpstr (peak.node, ==, "u");
  g_assert_cmpint (peak.bytes, ==, 6 * unit + 11 * unit / 2 + 100);
  g_strdelimit (computed, "\"", '\'');
  g_assert_cmpstr (
    computed, ==,
    "{'bytes': 24576, 'count': 3, 'tensors': ["
    "{'node': 'u', 'dtype': 'bf16', 'shape': [64, 128], 'count': 1, 'bytes': 16384}, "
    "{'node': 'h', 'dtype': 'bf16', 'shape': [64, 32], 'count': 1, 'bytes': 4096}, "
    "{'node': 'n', 'dtype': 'bf16', 'shape': [64, 32], 'count': 1, 'bytes': 4096}]}");
}

#define CACHE(mode)                                                                                \
  INPUT ("x", "bf16", "64,32")                                                                     \
  INPUT ("i", "i32", "2")                                                                          \
  INPUT ("u", "bf16", "2,32")                                                                      \
  NODE ("s", "scatter", "'x':'x','indices':'i','updates':'u'", "'mode':'" mode "'")
#define UPDATE NODE ("next", "output", "'x':'s'", "'updates':'x'")

static void
test_in_place (void)
{
  static const struct {
    const char *nodes;
    gint64 results, needed; /* bytes */
  } forms[] = {
    { CACHE ("set") UPDATE, 0, 8 + 2 * 128 },
    { CACHE ("set") OUTPUT ("next", "s"), 4096, 8 + 128 + 2 * 4096 },
    { CACHE ("add") UPDATE, 4096, 8 + 128 + 2 * 4096 },
    { CACHE ("set") UPDATE UNARY ("n", "neg", "x") OUTPUT ("old", "n"), 8192, 8 + 128 + 3 * 4096 },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (forms); i++) {
    g_autoptr (FbPlan) plan = plan_of (forms[i].nodes);
    g_auto (FbMemoryMap) map = fb_memory_map (plan, NULL);

    g_assert_cmpint (map.results, ==, forms[i].results);
    g_assert_cmpfloat (fb_plan_needs (plan, NULL).bytes, ==, forms[i].needed);
  }
}

int
main (int argc, char **argv)
{
  fb_test_init (&argc, &argv);
  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autofree char *path = g_strconcat ("/plan/groups/", cases[i].name, NULL);

    g_test_add_data_func (path, &cases[i], test_groups);
  }
  g_test_add_func ("/plan/keys", test_keys);
  g_test_add_func ("/plan/alignment", test_alignment);
  g_test_add_func ("/plan/layout-copies", test_layout_copies);
  g_test_add_func ("/plan/cost", test_cost);
  g_test_add_func ("/plan/arena", test_arena);
  g_test_add_func ("/plan/cut-names-the-reader", test_cut_names_the_reader);
  g_test_add_func ("/plan/memory", test_memory);
  g_test_add_func ("/plan/shared-result", test_shared_result);
  g_test_add_func ("/plan/delayed-gradient", test_delayed_gradient);
  g_test_add_func ("/plan/peak", test_peak);
  g_test_add_func ("/plan/in-place", test_in_place);
  return g_test_run ();
}
