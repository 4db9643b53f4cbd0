#include "tensor/tensor.h"
#include "tensor/tests.h"

#define assert_strides(type, ...)                                                                  \
  g_assert_cmpmem ((type).strides, (type).rank * sizeof (gint64), ((gint64[]){ __VA_ARGS__ }),     \
                   sizeof ((gint64[]){ __VA_ARGS__ }))

static void
test_dtypes (void)
{
  static const char *const cases[][3] = {
    { "torch.float16", "BFLOAT16", "f32" },
    { "FP8_E4M3", "float8_e5m2", "bf16" },
    { "int64", "half", "f16" },
    { "bool", "uint8", "u8" },
    { "i8", "u8", "i32" },
    { "CUDNN_DATA_DOUBLE", "float", "f64" },
    { "int32", "long", "i64" },
  };
  FbDtype a, b;

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_assert_true (fb_dtype_parse (cases[i][0], &a));
    g_assert_true (fb_dtype_parse (cases[i][1], &b));
    g_assert_cmpstr (fb_dtype_name (fb_dtype_promote (a, b)), ==, cases[i][2]);
    g_assert_cmpstr (fb_dtype_name (fb_dtype_promote (b, a)), ==, cases[i][2]);
  }
  g_assert_false (fb_dtype_parse ("f17", &a));
}

static void
test_layouts (void)
{
  FbType type = FB_TYPE (FB_F16, 2, 3, 4, 5), other = FB_TYPE (FB_F16, 3, 1, 1);

  assert_strides (type, 60, 20, 5, 1);
  fb_type_set_layout (&type, FB_COL_MAJOR);
  assert_strides (type, 60, 20, 1, 4);
  fb_type_set_layout (&type, FB_CHANNELS_LAST);
  assert_strides (type, 60, 1, 15, 3);
  g_assert_true (fb_type_is_dense (&type));
  g_assert_false (fb_type_has_layout (&type, FB_ROW_MAJOR));
  assert_strides (fb_type_stretch (&other, &type), 0, 1, 0, 0);
  type.strides[0] = 100;
  g_assert_false (fb_type_is_dense (&type));
  g_assert_cmpint (fb_type_span (&type), ==, 320);

  g_assert_true (fb_type_broadcast (&other, &type));
  g_assert_true (fb_type_same_shape (&other, &type));
  other = FB_TYPE (FB_F16, 4);
  g_assert_false (fb_type_broadcast (&other, &type));
}

static void
test_too_large (void)
{
  FbType type = FB_TYPE (FB_F64, G_MAXINT32, G_MAXINT32, G_MAXINT32);

  g_assert_cmpint (fb_type_count (&type), ==, G_MAXINT64);
  g_assert_cmpint (fb_type_span (&type), ==, G_MAXINT64);
}

static void
test_reshape (void)
{
  FbType sliced = { FB_F32, 3, { 4, 1, 6 }, { 16, 99, 2 } }, view;

  g_assert_true (fb_type_reshape (&sliced, 4, (gint64[]){ 2, 2, 3, 2 }, &view));
  assert_strides (view, 32, 16, 4, 2);
  g_assert_false (fb_type_reshape (&sliced, 2, (gint64[]){ 6, 4 }, &view));
  g_assert_false (fb_type_reshape (&sliced, 1, (gint64[]){ 24 }, &view));
  sliced.strides[0] = 12;
  g_assert_true (fb_type_reshape (&sliced, 2, (gint64[]){ 6, 4 }, &view));
  assert_strides (view, 8, 2);
}

static void
test_convert (void)
{
  FbType type = FB_TYPE (FB_I32, 2, 67, 3, 11);
  g_autoptr (FbTensor) source = fb_tensor_new (&type, NULL);

  for (int i = 0; i < fb_type_count (&type); i++)
    ((gint32 *)source->data)[i] = i;
  for (FbLayout layout = FB_ROW_MAJOR; layout <= FB_CHANNELS_LAST; layout++)
    for (int real = 0; real < 2; real++) {
      type.dtype = real ? FB_F32 : FB_I32;
      fb_type_set_layout (&type, layout);

      g_autoptr (FbTensor) copy = fb_tensor_convert (source, &type, NULL);
      for (int i = 0; i < fb_type_count (&type); i++)
        g_assert_cmpfloat (fb_tensor_get (copy, i), ==, i);
      if (layout == FB_CHANNELS_LAST && real)
        g_assert_cmpfloat (((float *)copy->data)[1], ==, 33);
    }
}

void
add_type_tests (void)
{
  g_test_add_func ("/type/dtypes", test_dtypes);
  g_test_add_func ("/type/layouts", test_layouts);
  g_test_add_func ("/type/too-large", test_too_large);
  g_test_add_func ("/type/reshape", test_reshape);
  g_test_add_func ("/type/convert", test_convert);
}
