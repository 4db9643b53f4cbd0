/* Inferred dtypes, shapes and strides, worked out by hand; promotions are PyTorch's. */
#include "graph/expand.h"
#include "sketch.h"
#include "tensor/file.h"
#include "tests.h"

static const struct {
  const char *op, *inputs, *attrs, *outputs;
} cases[] = {
  { "input", "", "'shape': ['M', 'M/2'], 'dtype': 'BFloat16'", "bf16 [6, 3] 3 1" },
  { "input", "", "'shape': [2, 3, 4], 'layout': 'COL_MAJOR'", "f32 [2, 3, 4] 12 1 3" },
  { "input", "", "'shape': [2, 3, 4], 'layout': 'channels_last'", "f32 [2, 3, 4] 12 1 3" },
  { "input", "", "'shape': [2, 3], 'strides': [2, 8]", "f32 [2, 3] 2 8" },
  { "input", "", "'shape': []", "f32 [1] 1" },
  { "input", "", "'fill': {'kind': 'values', 'values': [[1, 2]]}", "f32 [1, 2] 2 1" },
  { "constant", "", "'value': [[1, 2], [3, 4]]", "i32 [2, 2] 2 1" },
  { "constant", "", "'value': [1, 2.0]", "f32 [2] 1" },
  { "constant", "", "'value': true", "bool [1] 1" },
  { "constant", "", "'value': 'M'", "f32 [1] 1" },
  { "constant", "", "'value': 5000000000", "i64 [1] 1" },
  { "constant", "", "'value': [[2]], 'dtype': 'half'", "f16 [1, 1] 1 1" },

  { "add", "a: bf16 [2]; b: f16 [2]", "", "f32 [2] 1" },
  { "add", "a: i64 [2]; b: f16 [2]", "", "f16 [2] 1" },
  { "add", "a: f8e4m3 [2]; b: f8e4m3 [2]", "", "bf16 [2] 1" },
  { "mul", "a: bf16 [2]; b: 0.5", "", "bf16 [2] 1" },
  { "mul", "a: bf16 [2]; b: [0.5, 1]", "", "f32 [2] 1" },
  { "mul", "a: i8 [2]; b: 300", "", "i8 [2] 1" },
  { "mul", "a: i8 [2]; b: 'M'", "", "f32 [2] 1" },
  { "add", "a: bool [2]; b: 1", "", "i64 [2] 1" },
  { "add", "a: true; b: u8 [2]", "", "u8 [2] 1" },
  { "div", "a: i32 [2]; b: 2", "", "f32 [2] 1" },
  { "pow", "a: i32 [2]; b: 2", "", "i32 [2] 1" },
  { "exp", "x: i64 [2]", "", "f32 [2] 1" },
  { "floor", "x: u8 [2]", "", "u8 [2] 1" },
  { "identity", "x: f8e5m2 [2]", "", "bf16 [2] 1" },
  { "lt", "a: f64 [2]; b: 1", "", "bool [2] 1" },
  { "lt", "a: f64 [2]; b: 1", "'dtype': 'f16'", "f16 [2] 1" },
  { "select", "cond: f64 [2]; a: bf16 [2]; b: '-inf'", "", "bf16 [2] 1" },
  { "add", "a: f32 [3]; b: f32 [2, 3] col_major", "", "f32 [2, 3] 1 2" },
  { "add", "a: f32 [2, 3]; b: f32 [2, 3] col_major", "", "f32 [2, 3] 3 1" },
  { "add", "a: f32 [2, 1]; b: f32 [3]", "", "f32 [2, 3] 3 1" },
  { "index", "x: bf16 [2, 3] col_major", "'axis': 0", "i32 [2, 3] 1 2" },

  { "reduce", "x: bool [2, 3]", "'mode': 'sum'", "i64 [1, 1] 1 1" },
  { "reduce", "x: i8 [2, 3]", "'mode': 'max', 'keep_dims': false", "i8 [1] 1" },
  { "reduce", "x: i32 [2, 3] col_major", "'mode': 'norm1', 'axes': 0", "f32 [1, 3] 3 1" },
  { "softmax", "x: bf16 [2, 3] col_major; sink: f64 [1]", "",
    "bf16 [2, 3] 1 2; f32 [2, 1] 1 2; f32 [2, 1] 1 2; f32 [2, 1] 1 2" },
  { "softmax", "x: f64 [3]", "'dtype': 'f16'", "f16 [3] 1; f64 [1] 1; f64 [1] 1; f64 [1] 1" },
  { "layer_norm", "x: f16 [2, 3]; scale: f64 [3]", "", "f16 [2, 3] 3 1" },
  { "batch_norm", "x: bf16 [2, 3, 4] channels_last; mean: f32 [3]; var: f32 [1, 3, 1]", "",
    "bf16 [2, 3, 4] 12 1 3" },

  { "slice", "x: f8e4m3 [4, 6]", "'slices': [[1, null], [-5, 'M', 2]]", "f8e4m3 [3, 3] 6 2" },
  { "slice", "x: f32 [4, 6]", "'slices': [[0, 4, 9000000000000000000]]", "f32 [1, 6] 6 1" },
  { "reshape", "x: f32 [4, 6] col_major", "'shape': [4, 2, -1]", "f32 [4, 2, 3] 1 12 4" },
  { "reshape", "x: f32 [4, 6] col_major", "'shape': [8, 3]", "f32 [8, 3] 3 1" },
  { "transpose", "x: f32 [2, 3, 4]", "'perm': [-1, 0, 1]", "f32 [4, 2, 3] 1 12 4" },
  { "concat", "x0: f8e4m3 [2]; x1: f8e4m3 [3]", "'axis': 0", "f8e4m3 [5] 1" },
  { "concat", "x0: f8e4m3 [2]; x1: f8e5m2 [3]", "'axis': 0", "bf16 [5] 1" },
  { "gather", "x: f8e5m2 [2, 3]; indices: i64 [4, 5]", "'axis': 1", "f8e5m2 [2, 4, 5] 20 5 1" },

  { "matmul", "a: u8 [2, 3] col_major; b: u8 [3, 4]", "", "i32 [2, 4] 4 1" },
  { "matmul", "a: f16 [5, 6, 2, 3]; b: f16 [2, 3, 4]", "", "f16 [5, 6, 2, 4] 48 8 4 1" },
  { "matmul_fp8", "a: f8e5m2 [1, 6, 2, 3]; b: f8e4m3 [1, 6, 3, 4]; scale_c: 2", "'heads': 'M/2'",
    "f8e4m3 [1, 3, 2, 4] 24 8 4 1; f32 [1, 1, 1, 1] 1 1 1 1" },
  { "moe_grouped_matmul",
    "token: bf16 [1, 5, 3]; weight: bf16 [2, 3, 4]; first_token_offset: i64 [4, 1]; token_index: "
    "i32 [1, 7]",
    "'mode': 'gather'", "bf16 [1, 7, 4] 28 4 1" },
  { "moe_routing", "scores: f16 [5, 3]", "'top_k': 2",
    "i32 [3] 1; i32 [10] 1; i32 [10] 1; f16 [5, 2] 2 1; i32 [5, 2] 2 1" },
  { "sdpa",
    "q: bf16 [1, 2, 3, 4] channels_last; k: bf16 [1, 1, 5, 4]; v: bf16 [1, 1, 5, 6]; bias: f32 [5]",
    "", "bf16 [1, 2, 3, 6] 36 1 12 2; f32 [1, 2, 3, 1] 6 1 2 2" },
  { "conv", "x: i8 [1, 1, 4, 5] channels_last; w: i8 [2, 1, 3, 3]", "",
    "i32 [1, 2, 2, 3] 12 1 6 2" },
  { "conv", "x: f16 [1, 1, 4, 5]; w: f16 [2, 1, 3, 3]", "'padding': 1, 'post_padding': 0",
    "f16 [1, 2, 3, 4] 24 12 4 1" },
  { "resample", "x: f8e4m3 [1, 2, 256]", "'mode': 'max', 'window': 128",
    "bf16 [1, 2, 2] 4 1 2; i8 [1, 2, 2] 4 1 2" },
  { "resample", "x: u8 [1, 2, 256]", "'mode': 'max', 'window': 129",
    "u8 [1, 2, 1] 2 1 2; i32 [1, 2, 1] 2 1 2" },
  { "resample", "x: u8 [1, 2, 10]", "'mode': 'bilinear', 'scale': 0.7", "f32 [1, 2, 7] 14 1 2" },
  { "output", "x: f8e4m3 [2, 3]", "'layout': 'col_major'", "f8e4m3 [2, 3] 1 2" },
};

static void
test_types (void)
{
  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (FbGraph) graph = fb_sketch (cases[i].op, cases[i].inputs, cases[i].attrs);
    g_autoptr (GString) found = g_string_new (NULL);
    g_autoptr (GError) error = NULL;
    const FbNode *node = fb_graph_find (graph, "n");

    fb_graph_check (graph, &error);
    g_assert_no_error (error);
    for (int slot = 0; slot < FB_MAX_OUTPUTS && fb_node_get_type (node, slot); slot++) {
      const FbType *type = fb_node_get_type (node, slot);
      g_autofree char *text = fb_type_format (type);

      g_string_append_printf (found, "%s%s", slot ? "; " : "", text);
      for (int axis = 0; axis < type->rank; axis++)
        g_string_append_printf (found, " %" G_GINT64_FORMAT, type->strides[axis]);
    }
    g_assert_cmpstr (found->str, ==, cases[i].outputs);

    g_autoptr (FbProgram) program = fb_graph_expand (graph, NULL);
    g_assert_true (
      fb_type_equal (&fb_program_result (program, 0)->type, fb_node_get_type (node, 0)));
  }
}

static void
test_file_fill (void)
{
  FbType type = FB_TYPE (FB_I8, 2, 3);
  g_autoptr (FbTensor) tensor = fb_tensor_new (&type, NULL);
  g_autofree char *path = fb_test_path ("x.npy");

  memset (tensor->data, 1, 6);
  g_assert_true (fb_tensor_file_save (path, NULL, (const FbTensor *[]){ tensor }, 1, NULL));

  g_autoptr (FbGraph) bare = fb_sketch ("input", "", "'fill': {'kind': 'file', 'path': 'x.npy'}");
  g_assert_true (fb_type_equal (fb_node_get_type (fb_graph_find (bare, "n"), 0), &type));

  g_autoptr (FbGraph) typed = fb_sketch (
    "input", "", "'dtype': 'f16', 'shape': [1, 2, 3], 'fill': {'kind': 'file', 'path': 'x.npy'}");
  type = FB_TYPE (FB_F16, 1, 2, 3);
  g_assert_true (fb_type_equal (fb_node_get_type (fb_graph_find (typed, "n"), 0), &type));

  g_autoptr (FbGraph) other =
    fb_sketch ("input", "", "'shape': [3, 2], 'fill': {'kind': 'file', 'path': 'x.npy'}");
  g_autoptr (GError) error = NULL;
  g_assert_false (fb_graph_check (other, &error));
  fb_assert_contains (error->message, "x.npy is [2, 3], but the input is [3, 2].");
}

void
add_type_tests (void)
{
  g_test_add_func ("/ops/types/table", test_types);
  g_test_add_func ("/ops/types/file-fill", test_file_fill);
}
