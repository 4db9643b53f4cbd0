#include "base/error.h"
#include "ir/builder.h"
#include "support.h"

static FbValue *
input (FbBuilder *b, FbType type)
{
  return fb_input (b, &type, NULL);
}

static void
assert_program (FbBuilder *b, const char *expected)
{
  g_autoptr (FbProgram) program = fb_builder_finish (b, FALSE);
  g_autoptr (GString) text = g_string_new (NULL);

  FB_EACH (FbPrim, prim, program->prims)
    g_string_append_printf (text, " %s:%s", fb_prim_name (prim),
                            fb_dtype_name (fb_prim_output (prim)->type.dtype));
  g_assert_cmpstr (text->str + 1, ==, expected);
}

static void
test_conversion_folds (void)
{
  g_autoptr (FbBuilder) b = fb_builder_new ();
  FbValue *x = input (b, FB_TYPE (FB_BF16, 4));

  fb_unary (b, FB_FN_LOG, x);
  fb_builder_add_result (b, "y", fb_convert (b, fb_unary (b, FB_FN_EXP, x), FB_BF16, FALSE));
  assert_program (b, "input:bf16 exp:bf16");
}

static void
test_wide_value_stays (void)
{
  g_autoptr (FbBuilder) b = fb_builder_new ();
  FbValue *wide = fb_unary (b, FB_FN_EXP, input (b, FB_TYPE (FB_BF16, 4)));

  fb_builder_add_result (b, "y", fb_convert (b, wide, FB_F8E4M3, FALSE));
  fb_builder_add_result (b, "amax", fb_reduce (b, FB_REDUCE_AMAX, wide, 1));
  assert_program (b, "input:bf16 exp:f32 identity:f8e4m3 reduce:f32");
}

static void
test_views (void)
{
  g_autoptr (FbBuilder) b = fb_builder_new ();
  FbValue *x = input (b, FB_TYPE (FB_F32, 6, 10));
  FbValue *part = fb_slice (b, x, (gint64[]){ 1, 3 }, (gint64[]){ 2, 1 }, (gint64[]){ 3, 4 });
  FbValue *turned = fb_transpose (b, part, (int[]){ 1, 0 });

  g_assert_true (turned->base == x);
  g_assert_cmpint (turned->offset, ==, 13);
  g_assert_cmpint (turned->type.strides[1], ==, 20);
  fb_builder_add_result (b, "y", fb_reshape (b, turned, 1, (gint64[]){ 12 }));
  assert_program (b, "input:f32 view:f32 view:f32 identity:f32 view:f32");
}

static void
test_scatter_checks (void)
{
  static const struct {
    gint32 lists[3][4]; /* offsets, token_index and token_ks, of 4 rows with top_k 2 */
    const char *message;
  } cases[] = {
    { { { 0, 0, 3, 4 }, { 0, 1, 1, 0 }, { 0, 0, 1, 1 } }, NULL },
    { { { 1, 1, 3, 4 } }, "first_token_offset[0] is 1" },
    { { { 0, 3, 2, 4 } }, "first_token_offset[2] is 2 after 3" },
    { { { 0, 0, 3, 5 } }, "first_token_offset[3] is 5" },
    { { { 0 }, { 0, 2 } }, "token_index[1] is 2, but must be from 0 to 1" },
    { { { 0 }, { 0 }, { 0, 0, -1 } }, "token_ks[2] is -1" },
    { { { 0 }, { 0, 1, 1, 1 }, { 0, 0, 1, 0 } },
      "rows 1 and 3 both have token_index 1 and token_ks 0" },
  };
  g_autoptr (FbBuilder) b = fb_builder_new ();
  FbType list = FB_TYPE (FB_I32, 4);
  FbValue *operands[] = { input (b, FB_TYPE (FB_F32, 4, 8)), input (b, FB_TYPE (FB_F32, 2, 8, 8)),
                          input (b, list), input (b, list), input (b, list) };
  const FbPrim *prim = fb_grouped_matmul (b, operands, FB_GROUPED_SCATTER, 2)->prim;

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    FbTensor lists[3];
    g_autoptr (GError) error = NULL;

    for (int j = 0; j < 3; j++)
      lists[j] = (FbTensor){ list, (guint8 *)cases[i].lists[j] };
    g_assert_cmpint (fb_prim_check_indices (
                       prim, (FbTensor *[]){ NULL, NULL, &lists[0], &lists[1], &lists[2] }, &error),
                     ==, !cases[i].message);
    if (cases[i].message)
      fb_assert_contains (error->message, cases[i].message);
  }
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/ir/conversion-folds", test_conversion_folds);
  g_test_add_func ("/ir/wide-value-stays", test_wide_value_stays);
  g_test_add_func ("/ir/views", test_views);
  g_test_add_func ("/ir/scatter-checks", test_scatter_checks);
  return g_test_run ();
}
