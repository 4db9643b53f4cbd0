#include "cases.h"

#include "graph/expand.h"
#include "support.h"

#define INPUT(id, dtype, shape, more)                                                              \
  "{'id': '" id "', 'op': 'input', 'attrs': {'dtype': '" dtype "', 'shape': " shape more "}},"
#define NODE(id, op, inputs, attrs)                                                                \
  "{'id': '" id "', 'op': '" op "', 'inputs': {" inputs "}, 'attrs': {" attrs "}},"
#define OUTPUT(wire, attrs)                                                                        \
  "{'id': 'y', 'op': 'output', 'inputs': {'x': '" wire "'}, 'attrs': {" attrs "}}"
#define COLUMNS ", 'layout': 'col_major'"
#define PIXELS ", 'layout': 'channels_last'"
#define FILL(fill) ", 'fill': {" fill "}"
#define PRODUCT NODE ("p", "matmul", "'a': 'a', 'b': 'b'", "")
#define PLAIN(dtype, a, a_more, b, b_more)                                                         \
  INPUT ("a", dtype, a, a_more) INPUT ("b", dtype, b, b_more) PRODUCT
#define BIAS(dtype, shape)                                                                         \
  INPUT ("bias", dtype, shape, "") NODE ("biased", "add", "'a': 'p', 'b': 'bias'", "")
#define SCALE(id, value) INPUT (id, "f32", "[1]", FILL ("'kind': 'constant', 'value': " value))

/* Six groups on three experts: the first and fourth are empty, and one has a single row. */
#define OFFSETS(dtype, values)                                                                     \
  INPUT ("o", dtype, "[6]", FILL ("'kind': 'values', 'values': " values))
#define UNEVEN "[0, 0, 321, 322, 322, 450]"
#define GROUPED(ports, attrs)                                                                      \
  NODE ("p", "moe_grouped_matmul", "'token': 'a', 'weight': 'b', 'first_token_offset': 'o'" ports, \
        attrs)
#define EXPERTS_GRADIENT(dtype, k, n)                                                              \
  INPUT ("a", dtype, "[600, " k "]", "")                                                           \
  INPUT ("b", dtype, "[6, " k ", " n "]", "")                                                      \
  INPUT ("dy", dtype, "[600, " n "]", "")                                                          \
  OFFSETS ("i32", UNEVEN)                                                                          \
  GROUPED ("", "") NODE ("g", "grad", "'y': 'p', 'x': 'b', 'dy': 'dy'", "") OUTPUT ("g", "")
#define CONV(dtype, x, w, bias, attrs)                                                             \
  INPUT ("x", dtype, x, PIXELS)                                                                    \
  INPUT ("w", dtype, w, PIXELS)                                                                    \
  INPUT ("bias", dtype, bias, "") NODE ("p", "conv", "'x': 'x', 'w': 'w', 'bias': 'bias'", attrs)

/* clang-format off */
const FbProductCase fb_product_cases[] = {
  { "many-tiles", "wgmma",
    PLAIN ("bf16", "[2500, 200]", "", "[200, 2056]", COLUMNS) BIAS ("bf16", "[2056]")
    NODE ("g", "gelu", "'x': 'biased'", "") OUTPUT ("g", "") },
  { "odd", "wgmma", PLAIN ("f16", "[301, 133]", "", "[133, 77]", COLUMNS) OUTPUT ("p", "") },
  { "one-term", "wgmma", PLAIN ("f16", "[70, 1]", "", "[1, 9]", "") OUTPUT ("p", "") },
  { "one-column", "wgmma", PLAIN ("bf16", "[70, 90]", "", "[90, 1]", "") OUTPUT ("p", "") },
  { "across-terms", "wgmma",
    PLAIN ("bf16", "[328, 150]", COLUMNS, "[150, 200]", "") OUTPUT ("p", "'layout': 'col_major'") },
  { "shared-heads", "wgmma",
    PLAIN ("f16", "[2, 6, 100, 72]", "", "[1, 3, 72, 136]", "") OUTPUT ("p", "") },
  { "batched", "cublaslt", PLAIN ("bf16", "[3, 96, 64]", "", "[3, 64, 80]", "") OUTPUT ("p", "") },
  { "folded-batches", "wgmma",
    PLAIN ("bf16", "[5, 30, 64]", "", "[64, 72]", "") BIAS ("bf16", "[5, 1, 72]")
    OUTPUT ("biased", "") },
  { "residual", "cublaslt",
    PLAIN ("bf16", "[2, 100, 64]", "", "[64, 72]", COLUMNS) BIAS ("bf16", "[72]")
    INPUT ("r", "bf16", "[2, 100, 72]", "") NODE ("sum", "add", "'a': 'r', 'b': 'biased'", "")
    OUTPUT ("sum", "") },
  { "gelu-tanh", "cublaslt",
    PLAIN ("f16", "[100, 64]", "", "[64, 72]", COLUMNS) BIAS ("f16", "[72]")
    NODE ("g", "gelu_tanh", "'x': 'biased'", "") OUTPUT ("g", "") },
  { "sliced", "wgmma",
    INPUT ("whole", "bf16", "[90, 104]", "") NODE ("a", "slice", "'x': 'whole'", "'slices': [null, [3, 99]]")
    INPUT ("b", "bf16", "[96, 40]", "") PRODUCT OUTPUT ("p", "") },
  { "tf32", "wgmma", PLAIN ("f32", "[130, 70]", "", "[70, 90]", "") OUTPUT ("p", "") },
  { "fp8", "cublaslt",
    INPUT ("a", "f8e4m3", "[272, 160]", "") INPUT ("b", "f8e4m3", "[160, 144]", COLUMNS)
    SCALE ("da", "0.5") SCALE ("db", "0.25") SCALE ("sc", "3")
    NODE ("p", "matmul_fp8", "'a': 'a', 'b': 'b', 'descale_a': 'da', 'descale_b': 'db', 'scale_c': 'sc'", "")
    NODE ("amax", "output", "'x': 'p:amax_c'", "") OUTPUT ("p", "") },
  { "fp8-odd", "wgmma",
    INPUT ("a", "f8e5m2", "[101, 75]", "") INPUT ("b", "f8e4m3", "[75, 53]", "")
    NODE ("p", "matmul_fp8", "'a': 'a', 'b': 'b'", "'dtype': 'bf16'")
    NODE ("amax", "output", "'x': 'p:amax_c'", "") OUTPUT ("p", "") },
  { "few-rows", "stream",
    PLAIN ("bf16", "[13, 2600]", "", "[2600, 72]", COLUMNS) BIAS ("f32", "[72]") OUTPUT ("biased", "") },
  { "few-rows-odd", "stream", PLAIN ("f16", "[37, 333]", "", "[333, 21]", COLUMNS) OUTPUT ("p", "") },
  { "grouped", "wgmma",
    INPUT ("a", "bf16", "[600, 136]", "") INPUT ("b", "bf16", "[3, 136, 4600]", "")
    OFFSETS ("i64", UNEVEN) GROUPED ("", "") OUTPUT ("p", "") },
  { "many-groups", "stream",
    INPUT ("a", "f16", "[500, 64]", "") INPUT ("b", "f16", "[35, 64, 264]", COLUMNS)
    INPUT ("o", "i32", "[70]", FILL ("'kind': 'range', 'step': '20/3'"))
    GROUPED ("", "") OUTPUT ("p", "") },
  { "gather", "wgmma",
    INPUT ("a", "f16", "[90, 100]", "") INPUT ("b", "f16", "[3, 100, 270]", COLUMNS)
    OFFSETS ("i32", UNEVEN) INPUT ("i", "i32", "[600]", FILL ("'kind': 'uniform', 'high': 90"))
    GROUPED (", 'token_index': 'i'", "'mode': 'gather'") BIAS ("f16", "[270]") OUTPUT ("biased", "") },
  { "scatter", "wgmma",
    INPUT ("a", "bf16", "[8, 72]", "") INPUT ("b", "bf16", "[3, 72, 88]", COLUMNS)
    OFFSETS ("i32", "[0, 0, 3, 4, 4, 8]")
    INPUT ("i", "i64", "[8]", FILL ("'kind': 'values', 'values': [0, 2, 3, 1, 0, 1, 2, 3]"))
    INPUT ("k", "i32", "[8]", FILL ("'kind': 'values', 'values': [1, 0, 1, 1, 0, 0, 1, 0]"))
    GROUPED (", 'token_index': 'i', 'token_ks': 'k'", "'mode': 'scatter', 'top_k': 2")
    BIAS ("bf16", "[8, 1]") OUTPUT ("biased", "") },
  { "experts-gradient", "wgmma", EXPERTS_GRADIENT ("bf16", "136", "264") },
  { "experts-gradient-odd", "wgmma", EXPERTS_GRADIENT ("f16", "70", "33") },
  { "experts-gradient-tf32", "mma", EXPERTS_GRADIENT ("f32", "70", "36") },
  { "conv", "wgmma",
    CONV ("bf16", "[3, 24, 19, 23]", "[72, 24, 3, 2]", "[72]",
          "'stride': [2, 1], 'dilation': [1, 3], 'pre_padding': [1, 2], 'post_padding': [0, 3]")
    OUTPUT ("p", "") },
  { "conv-1d", "wgmma", CONV ("f32", "[2, 5, 99]", "[7, 5, 4]", "[7]", "'padding': 2") OUTPUT ("p", "") },
  { "conv-3d", "wgmma",
    CONV ("f16", "[2, 19, 5, 6, 7]", "[16, 19, 3, 3, 3]", "[16]", "'padding': 1") OUTPUT ("p", "") },
  { "few-channels", "patch",
    CONV ("f16", "[2, 3, 37, 41]", "[77, 3, 3, 5]", "[77]", "'padding': 1, 'dilation': [2, 1]")
    OUTPUT ("p", "") },
  { "pooled", "patch",
    CONV ("bf16", "[40, 3, 75, 91]", "[72, 3, 7, 7]", "[72]", "'stride': 2, 'padding': 3")
    NODE ("n", "neg", "'x': 'p'", "")
    NODE ("pool", "resample", "'x': 'n'", "'mode': 'max', 'window': 3, 'stride': 2, 'padding': 1")
    OUTPUT ("pool", "") },
  { "pooled-with-zeros", "patch",
    CONV ("f16", "[2, 1, 28, 28]", "[8, 1, 5, 5]", "[8]", "")
    NODE ("pool", "resample", "'x': 'p'", "'mode': 'max', 'window': 2, 'padding': 1, 'padding_mode': 'zero'")
    OUTPUT ("pool", "") },
  { NULL },
};
/* clang-format on */

FbPlan *
fb_product_plan (const char *nodes, const FbGroup **group)
{
  g_autoptr (FbGraph) graph = fb_test_graph ("%s", nodes);
  g_autoptr (FbProgram) program = fb_graph_expand (graph, NULL);
  FbPlan *plan = fb_plan_new_full (program, FB_GROUPING_WIDEST, NULL, NULL);

  *group = NULL;
  FB_EACH (FbGroup, each, plan->groups)
    if (each->program) {
      g_assert_null (*group);
      *group = each;
    }
  g_assert_nonnull (*group);
  return plan;
}
