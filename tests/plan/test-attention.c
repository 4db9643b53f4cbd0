/* Attention that is drawn by hand becomes the primitive, and gives the same numbers. */
#include "agree.h"
#include "cpu/cpu.h"
#include "nodes.h"
#include "plan/attention.h"
#include "plan/plan.h"
#include "plan/spell-attention.h"
#include "support.h"

#define SHAPED(q, k, v) INPUT ("q", "f32", q) INPUT ("k", "f32", k) INPUT ("v", "f32", v)
#define QKV SHAPED ("2,3,5,8", "2,3,7,8", "2,3,7,4")
#define PRODUCT UNARY ("kt", "transpose", "k") BINARY ("s", "matmul", "q", "kt")
#define END(scores) UNARY ("p", "softmax", scores) BINARY ("y", "matmul", "p", "v")
#define WITH(id, op, a, number) SCALAR (id "_by", number) BINARY (id, op, a, id "_by")
#define INDEX(id, x, axis) NODE (id, "index", "'x':'" x "'", "'axis':" axis)
#define POSITIONS INDEX ("i", "s", "-2") INDEX ("j", "s", "-1")
#define SELECT(id, cond, a, b) NODE (id, "select", "'cond':'" cond "','a':'" a "','b':'" b "'", "")
#define KEEP(cond, low) SCALAR ("low", low) SELECT ("kept", cond, "s", "low")
#define RESHAPE(id, x, shape) NODE (id, "reshape", "'x':'" x "'", "'shape':[" shape "]")
#define SDPA(inputs, attrs) NODE ("y", "sdpa", "'q':'q','k':'k','v':'v'" inputs, attrs)
#define LISTED(values) "'fill':{'kind':'values','values':[" values "]}"

typedef struct {
  const char *name, *nodes;
  const char *found; /* as describe() gives it */
} Case;

/* clang-format off */
static const Case cases[] = {
  { "bare", QKV PRODUCT END ("s"), "[2, 3, 5, 8] x1" },
  { "scaled-after", QKV PRODUCT WITH ("z", "div", "s", "4") END ("z"), "[2, 3, 5, 8] x0.25" },
  { "scaled-before", QKV WITH ("qs", "mul", "q", "0.5") WITH ("ks", "mul", "k", "0.25") UNARY ("kt", "transpose", "ks")
    BINARY ("s", "matmul", "qs", "kt") END ("s"), "[2, 3, 5, 8] x0.125" },
  { "scaled-by-a-tensor", QKV INPUT ("t", "f32", "3,1,1") PRODUCT BINARY ("z", "div", "s", "t") END ("z"), "[2, 3, 5, 8] x1 score-scale[1, 3, 1, 1]" },
  { "biases-then-scale", QKV INPUT ("a", "f32", "5,7") INPUT ("b", "f32", "2,1,1,7") PRODUCT BINARY ("sa", "add", "a", "s")
    BINARY ("sb", "sub", "sa", "b") WITH ("z", "mul", "sb", "0.5") END ("z"), "[2, 3, 5, 8] x0.5 bias[2, 1, 5, 7]" },
  { "soft-cap", QKV PRODUCT WITH ("a", "div", "s", "8") UNARY ("t", "tanh", "a") WITH ("z", "mul", "t", "2") END ("z"), "[2, 3, 5, 8] x0.25 cap2" },
  { "causal", QKV PRODUCT POSITIONS BINARY ("m", "ge", "i", "j") KEEP ("m", "'-inf'") END ("kept"), "[2, 3, 5, 8] x1 ..0" },
  { "causal-from-the-end", QKV PRODUCT POSITIONS WITH ("d", "add", "i", "2") BINARY ("m", "gt", "j", "d") SCALAR ("low", "'-inf'")
    SELECT ("z", "m", "low", "s") END ("z"), "[2, 3, 5, 8] x1 ..0 from-end" },
  { "strictly-causal", QKV PRODUCT POSITIONS BINARY ("m", "lt", "j", "i") KEEP ("m", "'-inf'") END ("kept"), "[2, 3, 5, 8] x1 ..-1" },
  { "window", QKV PRODUCT POSITIONS BINARY ("d", "sub", "i", "j") WITH ("near", "lt", "d", "2") WITH ("past", "ge", "d", "0")
    BINARY ("m", "and", "near", "past") KEEP ("m", "-1e9") END ("kept"), "[2, 3, 5, 8] x1 -1..0" },
  { "both-ways", QKV PRODUCT POSITIONS BINARY ("d", "sub", "i", "j") UNARY ("far", "abs", "d") WITH ("m", "le", "far", "1")
    KEEP ("m", "'-inf'") END ("kept"), "[2, 3, 5, 8] x1 -1..1" },
  { "mask-as-a-bias", QKV PRODUCT INPUT ("r", "f32", "7") INDEX ("n", "r", "0") NODE ("first", "slice", "'x':'n'", "'slices':[[0,5]]")
    RESHAPE ("i", "first", "5,1") BINARY ("m", "le", "n", "i") SCALAR ("zero", "0.0") SCALAR ("low", "-3e38")
    SELECT ("b", "m", "zero", "low") BINARY ("z", "add", "s", "b") END ("z"), "[2, 3, 5, 8] x1 ..0" },
  { "low-score-in-an-empty-row", QKV PRODUCT POSITIONS BINARY ("m", "lt", "j", "i") KEEP ("m", "-1e9") END ("kept"),
    "[2, 3, 5, 8] x1 mask[1, 1, 5, 7]" },
  { "causal-and-padding", QKV INPUT_WITH ("n", "i32", "2,1,1,1", LISTED ("3,6")) PRODUCT POSITIONS BINARY ("past", "ge", "i", "j")
    BINARY ("real", "lt", "j", "n") BINARY ("m", "and", "past", "real") KEEP ("m", "'-inf'") END ("kept"), "[2, 3, 5, 8] x1 ..0 mask[2, 1, 1, 7]" },
  { "no-band", QKV PRODUCT POSITIONS BINARY ("d", "add", "i", "j") WITH ("m", "lt", "d", "6") KEEP ("m", "'-inf'") END ("kept"),
    "[2, 3, 5, 8] x1 mask[1, 1, 5, 7]" },
  { "alibi", QKV INPUT ("slope", "f32", "3,1,1") PRODUCT POSITIONS BINARY ("d", "sub", "j", "i") BINARY ("b", "mul", "d", "slope")
    BINARY ("z", "add", "s", "b") END ("z"), "[2, 3, 5, 8] x1 bias[1, 3, 5, 7]" },
  { "sink-and-stats", QKV INPUT ("sink", "f32", "3,1,1") PRODUCT NODE ("p", "softmax", "'x':'s','sink':'sink'", "") BINARY ("y", "matmul", "p", "v")
    OUTPUT ("o", "y") OUTPUT ("lse", "p:stats") OUTPUT ("top", "p:max"), "[2, 3, 5, 8] x1 sink[1, 3, 1, 1]" },
  { "dropped-weights", QKV INPUT ("keep", "f32", "5,7") PRODUCT UNARY ("p", "softmax", "s") BINARY ("d", "mul", "p", "keep")
    BINARY ("y", "matmul", "d", "v"), "[2, 3, 5, 8] x1 weight-scale[1, 1, 5, 7]" },
  { "rank-3", SHAPED ("6,5,8", "6,7,8", "6,7,4") PRODUCT END ("s"), "[1, 6, 5, 8] x1" },
  { "rank-5-shared-keys", SHAPED ("2,3,2,5,8", "2,3,1,7,8", "2,3,1,7,4") PRODUCT END ("s"), "[2, 6, 5, 8] x1 group2" },
  { "rank-5-windows", SHAPED ("2,4,3,5,8", "2,4,3,7,8", "2,4,3,7,4") INPUT ("b", "f32", "3,5,7") PRODUCT BINARY ("z", "add", "s", "b") END ("z"),
    "[8, 3, 5, 8] x1 bias[1, 3, 5, 7]" },
  { "heads-split-for-the-bias", SHAPED ("6,5,8", "6,7,8", "6,7,4") INPUT ("b", "f32", "2,1,1,7") PRODUCT RESHAPE ("split", "s", "2,3,5,7")
    BINARY ("z", "add", "split", "b") UNARY ("p", "softmax", "z") RESHAPE ("joined", "p", "6,5,7") BINARY ("y", "matmul", "joined", "v"),
    "[2, 3, 5, 8] x1 bias[2, 1, 1, 7]" },
  { "repeated-heads", SHAPED ("2,6,5,8", "2,3,1,7,8", "2,7,3,1,4") NODE ("ke", "expand", "'x':'k'", "'shape':[2,3,2,7,8]")
    RESHAPE ("kr", "ke", "2,6,7,8") NODE ("ve", "expand", "'x':'v'", "'shape':[2,7,3,2,4]") RESHAPE ("vr", "ve", "2,7,6,4")
    NODE ("vt", "transpose", "'x':'vr'", "'perm':[0,2,1,3]") NODE ("y", "sdpa", "'q':'q','k':'kr','v':'vt'", "'scale':1"), "[2, 6, 5, 8] x1 group2" },
  { "tiled-heads", SHAPED ("2,6,5,8", "2,1,3,7,8", "2,3,7,4") NODE ("ke", "expand", "'x':'k'", "'shape':[2,2,3,7,8]")
    RESHAPE ("kr", "ke", "2,6,7,8") NODE ("y", "sdpa", "'q':'q','k':'kr','v':'v'", "'scale':1"), "[2, 6, 5, 8] x1" },

  { "weights-are-read", QKV PRODUCT END ("s") OUTPUT ("o", "y") OUTPUT ("w", "p"), "" },
  { "scores-are-rounded", QKV PRODUCT NODE ("z", "cast", "'x':'s'", "'dtype':'bf16'") END ("z"), "" },
  { "other-axis", QKV PRODUCT NODE ("p", "softmax", "'x':'s'", "'axis':2") BINARY ("y", "matmul", "p", "v"), "" },
  { "other-function", QKV PRODUCT UNARY ("z", "relu", "s") END ("z"), "" },
  { "cap-after-the-mask", QKV INPUT ("m", "bool", "5,7") PRODUCT KEEP ("m", "'-inf'") UNARY ("z", "tanh", "kept") END ("z"), "" },
  { "wide-heads", SHAPED ("1,2,5,300", "1,1,7,300", "1,1,7,4") SDPA ("", "'causal':true"), "" },
};
/* clang-format on */

static char *
describe (const FbProgram *program)
{
  static const char *const names[FB_ATTENTION_N_OPERANDS] = {
    [FB_ATTENTION_SCORE_SCALE] = "score-scale",
    [FB_ATTENTION_BIAS] = "bias",
    [FB_ATTENTION_MASK] = "mask",
    [FB_ATTENTION_WEIGHT_SCALE] = "weight-scale",
    [FB_ATTENTION_SINK] = "sink",
  };
  GString *text = g_string_new (NULL);

  FB_EACH (FbPrim, prim, program->prims) {
    const FbAttention *how = &prim->params.attention;
    g_autofree char *q = NULL;

    if (prim->kind != FB_PRIM_ATTENTION)
      continue;
    q = fb_type_format_shape (&prim->operands[FB_ATTENTION_Q]->type);
    g_string_append_printf (text, "%s x%g", q, how->scale);
    if (fb_attention_shape (prim).group > 1)
      g_string_append_printf (text, " group%d", (int)fb_attention_shape (prim).group);
    if (how->softcap != 0)
      g_string_append_printf (text, " cap%g", how->softcap);
    if (how->band.first != -FB_UNLIMITED)
      g_string_append_printf (text, " %d", (int)how->band.first);
    if (how->band.last != FB_UNLIMITED)
      g_string_append_printf (text, "%s..%d%s", how->band.first == -FB_UNLIMITED ? " " : "",
                              (int)how->band.last, how->band.from_end ? " from-end" : "");
    for (int slot = 0; slot < FB_ATTENTION_N_OPERANDS; slot++)
      if (names[slot] && prim->operands[slot]) {
        g_autofree char *shape = fb_type_format_shape (&prim->operands[slot]->type);

        g_string_append_printf (text, " %s%s", names[slot], shape);
      }
  }
  return g_string_free (text, FALSE);
}

static void
assert_same_numbers (const FbProgram *a, const FbProgram *b)
{
  g_autoptr (GPtrArray) expected = fb_cpu_run (a, FB_CPU_WIDE, NULL, NULL);
  g_autoptr (GPtrArray) found = fb_cpu_run (b, FB_CPU_WIDE, NULL, NULL);

  for (guint i = 0; i < expected->len; i++) {
    g_autofree char *miss = fb_test_disagreement (found->pdata[i], expected->pdata[i], 1e-6);

    g_assert_cmpstr (miss, ==, NULL);
    g_assert_true (
      fb_type_equal (&fb_program_result (a, i)->type, &fb_program_result (b, i)->type));
  }
}

static void
test_recognise (gconstpointer data)
{
  const Case *c = data;
  g_autoptr (FbProgram) drawn = fb_test_program (c->nodes);
  g_autoptr (FbProgram) recognised = fb_recognise_attention (drawn);
  g_autoptr (FbProgram) spelt = fb_spell_attention (recognised, FB_SPELLING_PLAIN, NULL);
  g_autofree char *found = describe (recognised);

  g_assert_cmpstr (found, ==, c->found);
  assert_same_numbers (drawn, recognised);
  assert_same_numbers (drawn, spelt);
}

static void
test_cudnn_form (void)
{
  static const char *const graphs[] = {
    QKV SDPA ("", "'causal':true,'window':2,'softcap':1.5"),
    QKV SDPA ("", "'window':3,'window_right':1,'align':'bottom_right'"),
    QKV INPUT_WITH ("n", "i32", "2", LISTED ("5,6"))
      SDPA (",'seq_len_kv':'n'", "'causal':true,'window':2,'align':'bottom_right'"),
  };

  for (gsize i = 0; i < G_N_ELEMENTS (graphs); i++) {
    g_autoptr (FbProgram) program = fb_test_program (graphs[i]);
    g_autoptr (FbProgram) spelt = fb_spell_attention (program, FB_SPELLING_CUDNN, NULL);

    assert_same_numbers (program, spelt);
  }
}

static const FbGroup *
find_group (const FbPlan *plan)
{
  FB_EACH (FbGroup, group, plan->groups)
    FB_EACH (FbPrim, prim, group->prims)
      if (prim->kind == FB_PRIM_ATTENTION)
        return group;
  g_assert_not_reached ();
}

static void
test_nodes_are_listed (void)
{
  g_autoptr (FbProgram) program = fb_test_program (
    QKV PRODUCT POSITIONS BINARY ("m", "ge", "i", "j") KEEP ("m", "'-inf'") END ("kept"));
  g_autoptr (FbPlan) plan = fb_plan_new (program, NULL, NULL);
  g_autoptr (GPtrArray) nodes = fb_group_nodes (find_group (plan));
  g_autofree char *text = NULL;

  g_ptr_array_add (nodes, NULL);
  text = g_strjoinv (" ", (char **)nodes->pdata);
  g_assert_cmpstr (text, ==, "s i j m kept p y");
}

/* These keys are from the release that first saved pins. */
static void
test_keys_stay (void)
{
#define HEADS                                                                                      \
  INPUT ("q", "bf16", "2,8,128,64")                                                                \
  INPUT ("k", "bf16", "2,2,128,64") INPUT ("v", "bf16", "2,2,128,64")
  static const Case keyed[] = {
    { "plain", HEADS SDPA ("", ""), "35b5ffd10d6265d696e6" },
    { "causal", HEADS SDPA ("", "'causal':true"), "fe0fe2d07c01230dd582" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (keyed); i++) {
    g_autoptr (FbProgram) program = fb_test_program (keyed[i].nodes);
    g_autoptr (FbPlan) plan = fb_plan_new (program, NULL, NULL);

    g_assert_cmpstr (find_group (plan)->key, ==, keyed[i].found);
  }
}

/* Pairs of a query and a key, and keys that some query sees, counted by hand. */
static void
test_work (void)
{
  static const struct {
    const char *nodes;
    int pairs, keys;
  } counted[] = {
    { QKV SDPA ("", ""), 2 * 35, 2 * 7 },
    { QKV SDPA ("", "'causal':true"), 2 * 15, 2 * 5 },
    { QKV SDPA ("", "'causal':true,'window':2,'align':'bottom_right'"), 2 * 10, 2 * 6 },
    { QKV INPUT_WITH ("n", "i32", "2", LISTED ("0,3"))
        SDPA (",'seq_len_kv':'n'", "'window_right':1"),
      2 + 3 + 3 + 3 + 3, 3 },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (counted); i++) {
    g_autoptr (FbProgram) program = fb_test_program (counted[i].nodes);
    FbAttentionWork work = fb_attention_work (fb_program_result (program, 0)->prim);

    g_assert_cmpfloat (work.flops, ==, counted[i].pairs * 3 * 2 * (8 + 4));
    g_assert_cmpfloat (work.bytes[FB_ATTENTION_KT], ==, counted[i].keys * 3 * 8 * 4);
    g_assert_cmpfloat (work.bytes[FB_ATTENTION_Q], ==, 2 * 3 * 5 * 8 * 4);
  }
}

static void
test_bad_addresses (void)
{
#define PAGED(table, lengths)                                                                      \
  SHAPED ("2,1,1,4", "3,1,2,4", "3,1,2,4")                                                         \
  INPUT_WITH ("t", "i32", "2,2", LISTED (table))                                                   \
  INPUT_WITH ("n", "i32", "2", LISTED (lengths)) SDPA (",'page_table':'t','seq_len_kv':'n'", "")
#define RAGGED(offsets)                                                                            \
  SHAPED ("1,1,5,4", "1,1,5,4", "1,1,5,4")                                                         \
  INPUT_WITH ("o", "i32", "3", LISTED (offsets)) SDPA (",'offsets_q':'o','offsets_kv':'o'", "")
  static const Case bad[] = {
    { "page", PAGED ("0,1,2,3", "4,3"), "y: page_table[1, 1] is 3, but must be from 0 to 2" },
    { "length", PAGED ("0,1,2,0", "4,5"), "y: seq_len_kv[1] is 5, but must be from 0 to 4" },
    { "order", RAGGED ("0,4,3"), "y: offsets_q[2] is 3 after 4" },
    { "end", RAGGED ("0,4,6"), "y: offsets_q[2] is 6, but must be from 0 to 5" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (bad); i++) {
    g_autoptr (FbProgram) program = fb_test_program (bad[i].nodes);
    g_autoptr (GError) error = NULL;

    g_assert_null (fb_cpu_run (program, FB_CPU_AS_TYPED, NULL, &error));
    fb_assert_contains (error->message, bad[i].found);
  }
}

int
main (int argc, char **argv)
{
  fb_test_init (&argc, &argv);
  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autofree char *path = g_strconcat ("/attention/recognise/", cases[i].name, NULL);

    g_test_add_data_func (path, &cases[i], test_recognise);
  }
  g_test_add_func ("/attention/nodes-are-listed", test_nodes_are_listed);
  g_test_add_func ("/attention/keys-stay", test_keys_stay);
  g_test_add_func ("/attention/cudnn-form", test_cudnn_form);
  g_test_add_func ("/attention/work", test_work);
  g_test_add_func ("/attention/bad-addresses", test_bad_addresses);
  return g_test_run ();
}
