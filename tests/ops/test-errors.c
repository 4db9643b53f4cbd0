/* An error names the values and a way out, and a fix that it offers works. */
#include "graph/edit.h"
#include "sketch.h"
#include "tests.h"

#define MOE "token: f32 [6, 3]; weight: f32 [2, 3, 4]; first_token_offset: i32 [2]"
#define QKV "q: f32 [2, 4, 3, 8]; k: f32 [2, 2, 5, 8]; v: f32 [2, 2, 5, 8]"
#define IMAGE "x: f32 [1, 4, 5, 5]"

static const struct {
  const char *op, *inputs, *attrs, *message;
  const char *button; /* of the fix that mends it, if there is one */
} cases[] = {
  { "softmax", "", "", "the input x is not wired" },
  { "softmax", "x: f32 [2]", "'axes': 0", "softmax has no attribute \"axes\". Did you mean axis?",
    "Rename to axis" },
  { "softmax", "x: f32 [2]", "'temperature': 2", "It has axis and dtype", "Remove temperature" },
  { "softmax", "x: f32 [2]", "'axis': 0, 'AXIS': 0", "axis is written twice" },
  { "softmax", "x: f32 [2]", "'axis': 'M/4'", "3/2" },
  { "softmax", "x: f32 [2]", "'axis': 1",
    "x is [2], which has no axis 1. Use an axis from -1 to 0." },
  { "softmax", "x: f32 [2, 3]; sink: f32 [2]", "",
    "sink is [2], which does not broadcast to one value per row, [2, 1]",
    "Reshape sink to [-1, 1]" },
  { "cast", "x: f32 [2]", "", "cast needs the attribute dtype", "Set dtype to bf16" },
  { "cast", "x: f32 [2]", "'dtype': 'fp8'", "Did you mean f8e4m3?", "Set dtype to f8e4m3" },
  { "softmax", "x: f32 [2]", "'dim': 0", "Did you mean axis?", "Rename to axis" },
  { "resample", "x: f32 [1, 1, 4, 4]", "'mode': 'max', 'kernel_size': 2", "Did you mean window?",
    "Rename to window" },
  { "reduce", "x: f32 [2]", "'mode': 'variance'", "Choose one of them." },
  { "slice", "x: f32 [2]", "'slices': ['...', '...']", "has ... 2 times" },
  { "cast", "x: f32 [2]", "'dtype': 'bf61'", "Did you mean bf16?", "Set dtype to bf16" },
  { "reduce", "x: f32 [2]", "'mode': 'maen'", "mode is \"maen\", but must be sum, prod",
    "Set mode to mean" },
  { "reduce", "x: f32 [2]", "'mode': 'sum', 'keep_dims': 'no'", "must be true or false" },
  { "reduce", "x: f32 [2]", "'mode': 'sum', 'keep_dims': []", "must be true or false" },
  { "reduce", "x: f32 [2, 3]", "'mode': 'sum', 'axes': [1, -1]", "names axis 1 twice" },
  { "reduce", "x: f32 [2, 3]", "'mode': 'sum', 'axes': []", "empty list", "Remove axes" },

  { "expand", "x: f32 [2, 3]", "'shape': [4, 3]", "x is [2, 3], which does not broadcast to" },
  { "expand", "x: f32 [3]", "'shape': [-1, 3]", "the shape [-1, 3] is not possible" },
  { "pad", "x: f32 [4]", "'pads': [1, 1]", "must hold [before, after] for each" },
  { "pad", "x: f32 [4]", "'pads': [[1, 1], [1, 1]]", "pads has 2 entries" },
  { "pad", "x: f32 [4]", "'pads': [[-2, -2]]", "leave nothing of axis 0" },
  { "pad", "x: f32 [4]", "'pads': [[4, 0]], 'mode': 'reflect'", "reflect at most 3 cells, not 4" },
  { "rope", "x: f32 [2, 5]; cos: f32 [2]; sin: f32 [2]", "", "last axis must be even" },
  { "rope", "x: f32 [3, 4]; cos: f32 [3, 4]; sin: f32 [3, 2]", "", "one value per pair, [3, 2]" },
  { "group_norm", IMAGE, "'groups': 3", "4 channels do not fall into 3 groups" },
  { "dropout", "x: f32 [4]", "'p': 10", "p is 10, but must be from 0 to 1" },
  { "bit_and", "a: f32 [4]; b: i32 [4]", "", "must be an integer or bool", "Cast a to i32" },
  { "bitcast", "x: u8 [2, 6]", "'dtype': 'f32'", "rows of 48 bits hold no whole number of f32" },
  { "top_k", "x: f32 [2, 3]", "'k': 4", "with 3 cells along axis 1", "Set k to 3" },
  { "gather_elements", "x: f32 [2, 3]; indices: i32 [2]", "", "the same number of axes" },
  { "gather_elements", "x: f32 [2, 3]; indices: i32 [5, 4]", "", "not be the larger on axis 1" },
  { "scatter", "x: f32 [5, 3]; indices: i32 [2]; updates: f32 [3, 3]", "", "the shape [2, 3]" },
  { "cross_entropy", "logits: f32 [4, 3]; targets: i32 [3]", "", "one entry per row of logits" },
  { "moe_grouped_matmul", MOE "; bias: f32 [4]", "", "Give it the shape [2, 4]" },

  { "input", "", "", "needs the attribute shape", "Set shape to [64, 64]" },
  { "input", "", "'shape': [2, 'M-6']", "[2, 0], with an extent of 0" },
  { "input", "", "'shape': ['N']", "N", "Add the dimension N" },
  { "input", "", "'shape': [1, 1, 1, 1, 1, 1, 1, 1, 1]", "9 entries" },
  { "input", "", "'shape': [1e12, 1e12, 1e12]", "at most 2^40 elements" },
  { "input", "", "'shape': [2, 3], 'layout': 'channels_last'", "3 axes or more", "Remove layout" },
  { "input", "", "'shape': [2, 3], 'strides': [2, 1]",
    "overlap. Axis 0 needs a stride of at least 3" },
  { "input", "", "'shape': [2, 3], 'strides': [0, 1]", "must be positive" },
  { "input", "", "'shape': [3, 3], 'strides': [1e12, 1]", "over more than 2^40" },
  { "input", "", "'shape': [2], 'strides': [1], 'layout': 'row_major'", "both", "Remove strides" },
  { "input", "", "'shape': [2], 'fill': {'kind': 'nromal'}", "Did you mean normal?" },
  { "input", "", "'shape': [2], 'fill': {'kind': 'normal', 'stdev': 1}",
    "a normal fill has no key \"stdev\"" },
  { "input", "", "'shape': [2], 'fill': {'kind': 'normal', 'std': -1}", "the std -1" },
  { "input", "", "'shape': [2], 'fill': {'kind': 'uniform', 'low': 1}", "f32 from 1 to below 1" },
  { "input", "", "'shape': [2], 'fill': {'kind': 'constant'}", "needs the key value" },
  { "input", "", "'shape': [2], 'fill': {'kind': 'values', 'values': [1, 2, 3]}",
    "values are [3], but the input is [2]", "Set shape to [3]" },
  { "input", "", "'shape': [1, 'M'], 'fill': {'kind': 'values', 'values': [[1, 2, 3]]}",
    "the input is [1, 6]. Set the dimension M to 3?", "Set M to 3" },
  { "input", "", "'shape': ['M', 'M-1'], 'fill': {'kind': 'values', 'values': [[1], [2]]}",
    "the input is [6, 5]", "Set M to 2" },
  { "input", "", "'shape': ['M', 'M'], 'fill': {'kind': 'values', 'values': [[1], [2]]}",
    "the input is [6, 6]", "Set shape to [2, 1]" },
  { "input", "", "'fill': {'kind': 'file', 'path': 'none.npy'}", "none.npy" },
  { "constant", "", "'value': [[1, 2], [3]]", "the shape [2, 2], which [3] does not fit" },
  { "constant", "", "'value': [1, [2]]", "uneven" },
  { "constant", "", "'value': [[]]", "empty" },
  { "constant", "", "'value': [1, null]", "null" },

  { "add", "a: f32 [2, 3]; b: f32 [2]", "",
    "a is [2, 3] and b is [2], which do not broadcast: 3 meets 2", "Reshape b to [-1, 1]" },
  { "select", "cond: bool [1]; a: f32 [4]; b: f32 [5]", "", "a is [4] and b is [5]" },
  { "mul", "a: f32 [1e12, 1, 1]; b: f32 [1e12, 1]", "", "at most 2^40 elements" },
  { "slice", "x: f32 [4]", "'slices': [[0, 5]]", "from 0 to 5 passes the extent 4 of axis 0" },
  { "slice", "x: f32 [4]", "'slices': [[-5, null]]", "from -5 to 4 passes" },
  { "slice", "x: f32 [4]", "'slices': [[2, -2]]", "is empty" },
  { "slice", "x: f32 [4]", "'slices': [[0, 4, -1]]", "step on axis 0 is -1" },
  { "slice", "x: f32 [4, 4]", "'slices': [0, 2]", "slices has 0 for axis 0" },
  { "slice", "x: f32 [4]", "'slices': [null, null]", "x is [4], but slices has 2 entries" },
  { "reshape", "x: f32 [2, 3]", "'shape': [4, -1]", "6 elements do not make the shape [4, -1]" },
  { "reshape", "x: f32 [2, 3]", "'shape': [-1, -1]", "one alone may be -1" },
  { "transpose", "x: f32 [2]", "", "rank 2 or more", "Reshape x to [1, 2]" },
  { "transpose", "x: f32 [2, 3]", "'perm': [0, 0]", "names axis 0 twice" },
  { "concat", "x0: f32 [2, 3]; x1: f32 [3, 3]", "'axis': 1", "x0 is [2, 3] and x1 is [3, 3]" },
  { "concat", "x0: f32 [2]; x2: f32 [2]", "'axis': 0", "x1 is not wired" },
  { "gather", "x: f32 [2]; indices: f32 [2]", "", "indices is f32", "Cast indices to i32" },

  { "matmul", "a: f32 [5, 3]; b: f32 [4, 3]", "",
    "a is [5, 3] and b is [4, 3], but a's last axis must equal b's second to last. Transpose b?",
    "Transpose b" },
  { "matmul", "a: f32 [3, 5]; b: f32 [3, 4]", "", "Transpose a?", "Transpose a" },
  { "matmul", "a: f32 [3]; b: f32 [3, 4]", "", "a is [3], but must be […, M, K]",
    "Reshape a to [1, 3]" },
  { "matmul", "a: f32 [3, 4]; b: f32 [4]", "", "b is [4], but must be […, K, N]",
    "Reshape b to [4, 1]" },
  { "matmul", "a: f32 [4, 2, 3]; b: f32 [2, 3, 4]", "", "4 meets 2" },
  { "matmul", "a: f32 [1, 4, 2, 3]; b: f32 [1, 3, 3, 4]", "", "b's heads must divide a's" },
  { "matmul", "a: f32 [4, 2, 3]; b: f32 [3, 4]; k_override: i32 [2]", "", "has 4 batch entries" },
  { "matmul_fp8", "a: bf16 [2, 3]; b: f8e4m3 [3, 4]", "", "a is bf16", "Cast a to f8e4m3" },
  { "matmul_fp8", "a: f8e4m3 [2, 3]; b: f8e4m3 [3, 4]; scale_c: f16 [1]", "", "scale_c is f16",
    "Cast scale_c to f32" },
  { "matmul_fp8", "a: f8e4m3 [2, 3]; b: f8e4m3 [3, 4]; descale_a: f32 [2]", "",
    "does not broadcast", "Reshape descale_a to [-1, 1]" },
  { "matmul_fp8", "a: f8e4m3 [2, 3]; b: f8e4m3 [3, 4]", "'heads': 1", "with heads they must be",
    "Remove heads" },
  { "matmul_fp8", "a: f8e4m3 [1, 4, 2, 3]; b: f8e4m3 [1, 4, 3, 4]", "'heads': 3",
    "heads is 3, which does not divide the operands' 4" },
  { "moe_grouped_matmul", MOE, "'mode': 'gather'", "gather needs the input token_index" },
  { "moe_grouped_matmul", MOE "; token_index: i32 [5]", "'mode': 'scatter'",
    "one entry per row of token, 6 in all" },
  { "moe_grouped_matmul", MOE "; token_index: i32 [6]; token_ks: i32 [6]",
    "'mode': 'scatter', 'top_k': 4", "6 rows, which is no multiple of top_k, 4" },
  { "moe_grouped_matmul", MOE, "'top_k': 0", "top_k is 0", "Set top_k to 1" },
  { "moe_grouped_matmul", "token: f32 [6, 3]; weight: f32 [2, 4, 3]; first_token_offset: i32 [2]",
    "", "token is [6, 3] and weight is [2, 4, 3]", "Transpose weight" },
  { "moe_grouped_matmul",
    "token: f32 [2, 6, 3]; weight: f32 [2, 3, 4]; first_token_offset: i32 [2]", "", "[1, T, K]",
    "Reshape token to [-1, 3]" },
  { "moe_grouped_matmul", "token: f32 [6, 3]; weight: f32 [2, 3, 4]; first_token_offset: i32 [3]",
    "", "3 entries, which is no multiple of weight's 2 experts" },
  { "moe_routing", "scores: f32 [5, 3]", "'top_k': 4", "with 3 experts", "Set top_k to 3" },
  { "sdpa", "q: f32 [2, 3, 3, 8]; k: f32 [2, 2, 5, 8]; v: f32 [2, 2, 5, 8]", "",
    "2 heads do not divide q's 3" },
  { "sdpa", "q: f32 [2, 2, 3, 8]; k: f32 [2, 2, 8, 5]; v: f32 [2, 2, 5, 8]", "",
    "last axes must be equal", "Transpose k" },
  { "sdpa", QKV "; bias: bool [3, 5]", "", "bias is bool" },
  { "sdpa", QKV "; sink: f32 [4]", "", "[2, 4, 3, 1]", "Reshape sink to [1, -1, 1, 1]" },
  { "sdpa", QKV "; seq_len_kv: i32 [3]", "", "one entry per batch entry, 2 in all" },

  { "layer_norm", "x: f32 [2, 3]; scale: f32 [4]", "",
    "scale is [4], which does not broadcast to x, [2, 3]" },
  { "batch_norm", IMAGE "; mean: f32 [4]; var: f32 [5]", "",
    "var is [5], but must have one entry per channel of x, 4 in all" },
  { "conv", IMAGE "; w: f32 [2, 3, 1, 1]", "", "3 channels do not divide x's 4" },
  { "conv", IMAGE "; w: f32 [3, 2, 1, 1]", "", "2 groups for 3 filters" },
  { "conv", IMAGE "; w: f32 [2, 4, 3, 3]", "'dilation': 3", "spans 7 cells of axis 2" },
  { "conv", IMAGE "; w: f32 [2, 4, 3, 3]", "'stride': [1, 1, 1]",
    "stride has 3 entries, but x is [1, 4, 5, 5], with 2 spatial axes" },
  { "conv", IMAGE "; w: f32 [2, 4, 3, 3]", "'stride': 0", "stride is 0" },
  { "conv_transpose", IMAGE "; w: f32 [2, 4, 3, 3]", "", "w's first axis must equal x's channels" },
  { "conv_transpose", IMAGE "; w: f32 [4, 2, 1, 1]", "'padding': 3",
    "5 cells, and the padding takes off 6" },
  { "resample", "x: f32 [5, 5]", "'mode': 'max', 'window': 2", "1 to 3 spatial axes",
    "Reshape x to [1, 5, 5]" },
  { "resample", IMAGE, "'mode': 'max'", "needs the attribute window", "Set window to 2" },
  { "resample", IMAGE, "'mode': 'max', 'window': '3/2'",
    "window is 3/2, but pooling takes whole numbers" },
  { "resample", IMAGE, "'mode': 'max', 'window': 6", "the window is 6 on axis 2" },
  { "resample", IMAGE, "'mode': 'max', 'window': 2, 'padding': -1", "padding is -1" },
  { "resample", IMAGE, "'mode': 'max', 'window': 2, 'scale': 2", "scale is for", "Remove scale" },
  { "resample", IMAGE, "'mode': 'nearest', 'window': 2, 'scale': 2", "both are set",
    "Remove window" },
  { "resample", IMAGE, "'mode': 'nearest', 'window': 2, 'align': 'corners'", "scale alone",
    "Remove align" },
  { "resample", IMAGE, "'mode': 'nearest', 'scale': '1/6'", "leaves no cell on axis 2" },
  { "resample", IMAGE, "'mode': 'bilinear', 'scale': 0.3333333331234567, 'align': 'half_pixel'",
    "\"1/3\"" },
};

static void
test_errors (void)
{
  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (FbGraph) graph = fb_sketch (cases[i].op, cases[i].inputs, cases[i].attrs);
    const FbNode *node = fb_graph_find (graph, "n");
    g_autoptr (GError) error = NULL;

    g_test_message ("%s %s", cases[i].op, cases[i].attrs);
    g_assert_cmpint (node->state, ==, FB_NODE_ERROR);

    const FbDiagnostic *problem = node->diagnostics->pdata[0];
    g_autofree char *text = fb_diagnostic_format (problem);
    JsonObject *fix = fb_json_as_object (fb_json_at (problem->fixes, 0));
    g_test_message ("%s", text);
    fb_assert_contains (text, cases[i].message);
    g_assert_cmpstr (fb_json_get_string (fix, "label", NULL), ==, cases[i].button);
    if (!fix)
      continue;

    g_autoptr (JsonArray) edits = json_array_ref (fb_json_get_array (fix, "edits"));
    g_assert_true (fb_graph_apply_edits (graph, cases[i].button, edits, NULL));
    fb_graph_check (graph, &error);
    g_assert_no_error (error);
  }
}

void
add_error_tests (void)
{
  g_test_add_func ("/ops/errors", test_errors);
}
