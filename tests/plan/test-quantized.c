/* Products read quantised weights as they are: no wide tensor exists, and none is prepared. */
#include "base/error.h"
#include "cpu/compare.h"
#include "cpu/cpu.h"
#include "ir/builder.h"
#include "nodes.h"
#include "plan/conversion.h"
#include "plan/group.h"
#include "plan/work.h"
#include "support.h"

#define WEIGHT(id, dtype, shape) INPUT_WITH (id, dtype, shape, "'weight':true")
#define X INPUT ("x", "bf16", "4,256")
#define QUANTIZE(x, how) NODE ("q", "quantize", "'x':'" x "'", how)
#define WIDEN(x, scale, block)                                                                     \
  NODE ("wide", "dequantize", "'x':'" x "','scale':'" scale "'", "'block':[" block "]")
#define BITCAST(id, x, dtype) NODE (id, "bitcast", "'x':'" x "'", "'dtype':'" dtype "'")
#define LINEAR X UNARY ("t", "transpose", "wide") BINARY ("y", "matmul", "x", "t")
#define EXPERTS                                                                                    \
  X INPUT_WITH ("offsets", "i32", "1", "'fill':{'kind':'range'}") UNARY ("t", "transpose", "flat") \
    NODE ("y", "moe_grouped_matmul", "'token':'x','weight':'t','first_token_offset':'offsets'",    \
          "")
#define COLUMNS(id, range) NODE (id, "slice", "'x':'y'", "'slices':[null," range "]")
#define MXFP4                                                                                      \
  WEIGHT ("blocks", "u8", "1,192,8,16")                                                            \
  INPUT_WITH ("bytes", "u8", "1,192,8,1",                                                          \
              "'weight':true,'fill':{'kind':'uniform','low':120,'high':128}")                      \
  BITCAST ("w", "blocks", "f4e2m1")                                                                \
  BITCAST ("s", "bytes", "f8e8m0")                                                                 \
  WIDEN ("w", "s", "32") NODE ("flat", "reshape", "'x':'wide'", "'shape':[1,192,256]")
#define CELLS (256 * 192)

typedef struct {
  const char *name, *nodes;
  int weight_bytes; /* with the scales; 0 where there is more to read and write than x and y */
} Case;

/* clang-format off */
static const Case cases[] = {
  { "w4a16", X WEIGHT ("w", "bf16", "256,192") QUANTIZE ("w", "'dtype':'i4','block':[128,1]") WIDEN ("q", "q:scale", "128,1")
    BINARY ("y", "matmul", "x", "wide"), CELLS / 2 + CELLS / 128 * 4 },
  { "w8a16", X WEIGHT ("w", "bf16", "256,192") QUANTIZE ("w", "'dtype':'i8','block':[0,1]") WIDEN ("q", "q:scale", "0,1")
    BINARY ("y", "matmul", "x", "wide"), CELLS + 192 * 4 },
  { "nvfp4", WEIGHT ("w", "bf16", "192,256") SCALAR ("g", "0.01")
    NODE ("q", "quantize", "'x':'w','global_scale':'g'", "'dtype':'f4e2m1','block':[16],'scale_dtype':'f8e4m3'")
    NODE ("wide", "dequantize", "'x':'q','scale':'q:scale','global_scale':'g'", "'block':[16]") LINEAR, CELLS / 2 + CELLS / 16 },
  { "fp8-block", WEIGHT ("w", "f8e4m3", "192,256") WEIGHT ("s", "f32", "2,2") WIDEN ("w", "s", "128,128") LINEAR, CELLS + 16 },
  { "gptq", WEIGHT ("words", "i32", "32,192") UNARY ("rows", "transpose", "words") BITCAST ("w", "rows", "u4")
    WEIGHT ("s", "f16", "192,2") WEIGHT ("z", "u4", "192,2")
    NODE ("wide", "dequantize", "'x':'w','scale':'s','zero_point':'z'", "'block':[128]") LINEAR, CELLS / 2 + 192 * 5 },
  { "mxfp4-experts", MXFP4 EXPERTS, CELLS / 2 + CELLS / 32 + 4 },
  { "mxfp4-gate", MXFP4 EXPERTS COLUMNS ("gate", "[0,null,2]") COLUMNS ("up", "[1,null,2]") BINARY ("z", "mul", "gate", "up") },
  { "shared", WEIGHT ("w", "i4", "192,256") WEIGHT ("s", "bf16", "192,8") WIDEN ("w", "s", "32") LINEAR
    BINARY ("back", "matmul", "y", "wide") },
};
/* clang-format on */

static gboolean
refuse (const FbGroup *group, gpointer data, GError **error)
{
  return fb_fail (error, FB_ERROR_REFUSED, "not this");
}

static void
test_stays_narrow (gconstpointer data)
{
  const Case *c = data;
  g_autoptr (FbProgram) program = fb_test_program (c->nodes);
  g_autoptr (GPtrArray) expected = fb_cpu_run (program, FB_CPU_WIDE, NULL, NULL);

  for (int way = 0; way < 3; way++) {
    g_autoptr (FbPlan) plan = fb_plan_new_full (
      program, way ? FB_GROUPING_CUDNN : FB_GROUPING_WIDEST, way == 2 ? refuse : NULL, NULL);
    g_autoptr (GPtrArray) found = fb_cpu_run (plan->program, FB_CPU_WIDE, NULL, NULL);

    g_assert_true (fb_compare (found->pdata[0], expected->pdata[0], 1e-12).ok);
    FB_EACH (FbGroup, group, plan->groups) {
      FB_EACH (FbValue, output, group->outputs) {
        g_assert_cmpint (fb_type_span (&output->type), <=,
                         group->is_prepared ? CELLS : 4 * 256 * 2);
        g_assert_true (group->is_prepared || !g_str_equal (output->prim->node, "q"));
      }
    }
    if (c->weight_bytes)
      g_assert_cmpfloat (fb_plan_needs (plan, NULL).bytes, ==,
                         c->weight_bytes + 4 * (256 + 192) * 2);
  }
}

#define PROJECTION(id, w)                                                                          \
  UNARY (id "_t", "transpose", w)                                                                  \
  BINARY (id "_p", "matmul", "x", id "_t")                                                         \
  NODE (id "_heads", "reshape", "'x':'" id "_p'", "'shape':[4,-1,32]")                             \
  UNARY (id, "neg", id "_heads")
#define QUANTIZED(id, rows, dtype, block, more)                                                    \
  WEIGHT (id "_w", "bf16", rows ",256")                                                            \
  NODE (id "_q", "quantize", "'x':'" id "_w'", "'dtype':'" dtype "','block':[" block "]" more)     \
  NODE (id "_dq", "dequantize", "'x':'" id "_q','scale':'" id "_q:scale'", "'block':[" block "]")  \
  PROJECTION (id, id "_dq")
#define WITH_ZEROS(id, rows)                                                                       \
  WEIGHT (id "_w", "u4", rows ",256")                                                              \
  WEIGHT (id "_s", "f16", rows ",2")                                                               \
  WEIGHT (id "_z", "u4", rows ",2")                                                                \
  NODE (id "_dq", "dequantize", "'x':'" id "_w','scale':'" id "_s','zero_point':'" id "_z'",       \
        "'block':[128]")                                                                           \
  PROJECTION (id, id "_dq")
#define AGAIN(id)                                                                                  \
  BINARY (id "_p2", "matmul", "x2", id "_t")                                                       \
  NODE (id "_heads2", "reshape", "'x':'" id "_p2'", "'shape':[4,-1,32]")                           \
  UNARY (id "2", "neg", id "_heads2") OUTPUT (id "_y2", id "2")
#define RESULTS OUTPUT ("ya", "a") OUTPUT ("yb", "b")
#define PAIR(rows, ...)                                                                            \
  X QUANTIZED ("a", "512", __VA_ARGS__) QUANTIZED ("b", rows, __VA_ARGS__) RESULTS

typedef struct {
  const char *name, *nodes;
  guint n_products;
} Siblings;

/* clang-format off */
static const Siblings siblings[] = {
  { "w4a16", PAIR ("96", "i4", "128", ""), 1 },
  { "w8a16", PAIR ("96", "i8", "0", ""), 1 },
  { "mxfp4", PAIR ("96", "f4e2m1", "32", ",'scale_dtype':'f8e8m0'"), 1 },
  { "blocks-that-do-not-divide-k", PAIR ("96", "i8", "100", ""), 1 },
  { "fp8-block", PAIR ("256", "f8e4m3", "128,128", ""), 1 },
  { "zero-points", X WITH_ZEROS ("a", "512") WITH_ZEROS ("b", "96") RESULTS, 1 },
  { "shared-by-layers", PAIR ("96", "i4", "128", "") UNARY ("x2", "neg", "x") AGAIN ("a") AGAIN ("b"), 2 },
  { "a-short-last-block", X QUANTIZED ("a", "160", "f8e4m3", "128,128", "") QUANTIZED ("b", "160", "f8e4m3", "128,128", "") RESULTS, 2 },
  { "a-scale-for-each-tensor", PAIR ("96", "f8e4m3", "0,0", ""), 2 },
  { "other-blocks", X QUANTIZED ("a", "96", "i4", "128", "") QUANTIZED ("b", "96", "i4", "64", "") RESULTS, 2 },
  { "other-dtypes", X QUANTIZED ("a", "96", "i4", "128", "") QUANTIZED ("b", "96", "i8", "128", "") RESULTS, 2 },
};
/* clang-format on */

static void
test_siblings (gconstpointer data)
{
  const Siblings *c = data;
  g_autoptr (FbProgram) program = fb_test_program (c->nodes);
  g_autoptr (FbPlan) plan = fb_plan_new_full (program, FB_GROUPING_WIDEST, NULL, NULL),
                     apart = fb_plan_new (program, NULL, NULL);
  g_autoptr (GPtrArray) expected = fb_cpu_run (program, FB_CPU_WIDE, NULL, NULL);
  g_autoptr (GPtrArray) found = fb_cpu_run (plan->program, FB_CPU_WIDE, NULL, NULL);
  guint n_products = 0;

  for (guint i = 0; i < found->len; i++)
    g_assert_true (fb_compare (found->pdata[i], expected->pdata[i], 1e-12).ok);
  FB_EACH (FbPrim, prim, plan->program->prims)
    n_products += fb_prim_is_product (prim);
  g_assert_cmpuint (n_products, ==, c->n_products);
  g_assert_cmpfloat (fb_plan_needs (plan, NULL).bytes, ==, fb_plan_needs (apart, NULL).bytes);
  FB_EACH (FbGroup, group, plan->groups)
    FB_EACH (FbValue, output, group->outputs)
      g_assert_cmpint (fb_type_span (&output->type), <=, 768 * (group->is_prepared ? 256 : 4 * 2));
}

/* It would be wide, if it were kept. */
static void
test_dequantize_is_not_prepared (void)
{
  g_autoptr (FbProgram) program = fb_test_program (
    X WEIGHT ("w", "bf16", "4,256") QUANTIZE ("w", "'dtype':'i4','block':[32]")
      WIDEN ("q", "q:scale", "32") UNARY ("e", "exp", "wide") BINARY ("y", "add", "x", "e"));
  g_autoptr (FbPlan) plan = fb_plan_new (program, NULL, NULL);

  FB_EACH (FbGroup, group, plan->groups)
    FB_EACH (FbPrim, prim, group->prims)
      g_assert_false (group->is_prepared
                      && (g_str_equal (prim->node, "wide") || g_str_equal (prim->node, "e")));
}

static void
test_fp8_scales_the_sums (void)
{
  g_autoptr (FbProgram) program = fb_test_program (
    INPUT ("a", "f8e4m3", "4,256") INPUT ("rows", "f32", "4,1")
      NODE ("x", "dequantize", "'x':'a','scale':'rows'", "'block':[0]")
        WEIGHT ("w", "f8e4m3", "192,256") WEIGHT ("s", "f32", "192,1") WIDEN ("w", "s", "0")
          UNARY ("t", "transpose", "wide") BINARY ("y", "matmul", "x", "t"));
  g_autoptr (FbPlan) plan = fb_plan_new (program, NULL, NULL);
  g_autoptr (GPtrArray) found = fb_cpu_run (plan->program, FB_CPU_WIDE, NULL, NULL);
  g_autoptr (GPtrArray) expected = fb_cpu_run (program, FB_CPU_WIDE, NULL, NULL);

  g_assert_cmpfloat (fb_plan_needs (plan, NULL).flops[FB_F8E4M3], ==, 2 * 4 * CELLS);
  g_assert_true (fb_compare (found->pdata[0], expected->pdata[0], 1e-12).ok);
}

/* Where a cell of @view, of a copy of @source, comes from. */
static gint64
trace (const FbValue *view, const FbType *source, gint64 position)
{
  return fb_type_offset (source, view->offset + fb_type_offset (&view->type, position));
}

static FbValue *
take_random_view (FbBuilder *b, FbValue *x)
{
  gint64 start[2], step[2], shape[2];

  for (int axis = 0; axis < 2; axis++) {
    gint64 extent = x->type.shape[axis];

    start[axis] = g_test_rand_bit () ? 0 : g_test_rand_int_range (0, (gint32)extent);
    step[axis] = g_test_rand_bit () ? 1 : g_test_rand_int_range (1, 4);
    shape[axis] = g_test_rand_int_range (1, (gint32)((extent - start[axis] - 1) / step[axis]) + 2);
  }
  x = fb_slice (b, x, start, step, shape);
  return g_test_rand_bit () ? fb_transpose (b, x, (int[]){ 1, 0 }) : x;
}

static void
test_spreads (void)
{
  int matched = 0;

  for (int turn = 0; turn < 3000; turn++) {
    g_autoptr (FbBuilder) b = fb_builder_new ();
    gint64 all[4], index[2];
    FbSpread spread;

    for (int axis = 0; axis < 4; axis++)
      all[axis] = g_test_rand_int_range (1, 7);

    FbType type = FB_TYPE (FB_F32, all[0], 1, all[2], 1);
    FbValue *source = fb_expand (b, fb_input (b, &type, NULL), 4, all);
    FbValue *view = take_random_view (
      b, fb_reshape (b, source, 2, (gint64[]){ all[0] * all[1], all[2] * all[3] }));

    if (!fb_spread_match (view, &spread))
      continue;
    matched++;
    for (gint64 position = 0; position < fb_type_count (&view->type); position++) {
      gint64 offset = spread.offset;

      fb_type_unravel (&view->type, position, index);
      for (int axis = 0; axis < 2; axis++)
        offset += index[axis] / spread.block[axis] * spread.entries.strides[axis];
      g_assert_cmpint (offset, ==, trace (view, &source->type, position));
    }
  }
  g_assert_cmpint (matched, >, 500);
}

int
main (int argc, char **argv)
{
  fb_test_init (&argc, &argv);
  for (const Case *c = cases; c < cases + G_N_ELEMENTS (cases); c++) {
    g_autofree char *path = g_strconcat ("/quantized/stays-narrow/", c->name, NULL);

    g_test_add_data_func (path, c, test_stays_narrow);
  }
  for (const Siblings *c = siblings; c < siblings + G_N_ELEMENTS (siblings); c++) {
    g_autofree char *path = g_strconcat ("/quantized/siblings/", c->name, NULL);

    g_test_add_data_func (path, c, test_siblings);
  }
  g_test_add_func ("/quantized/dequantize-is-not-prepared", test_dequantize_is_not_prepared);
  g_test_add_func ("/quantized/fp8-scales-the-sums", test_fp8_scales_the_sums);
  g_test_add_func ("/quantized/spreads", test_spreads);
  return g_test_run ();
}
