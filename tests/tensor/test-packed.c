/* How elements of 4 bits lie in memory and in files. */
#include "support/support.h"
#include "tensor/file.h"
#include "tensor/fill.h"
#include "tensor/summary.h"
#include "tensor/tests.h"

/* 1, 2, 3 and so on. */
static FbTensor *
count_up (FbType type)
{
  return fb_fill_make (&(FbFill){ FB_FILL_RANGE, .start = { 1, 1 }, .step = { 1, 1 } }, &type,
                       NULL);
}

static void
test_odd_rows (void)
{
  FbType type = FB_TYPE (FB_U4, 3, 3);
  g_autoptr (FbTensor) rows = count_up (type), columns = NULL;

  fb_type_set_layout (&type, FB_COL_MAJOR);
  columns = count_up (type);
  g_assert_cmpmem (rows->data, fb_type_span (&rows->type), "\x21\x03\x54\x06\x87\x09", 6);
  g_assert_cmpmem (columns->data, fb_type_span (&type), "\x41\x07\x52\x08\x63\x09", 6);
}

static void
test_view_within_a_byte (void)
{
  g_autoptr (FbTensor) whole = count_up (FB_TYPE (FB_U4, 3, 3));
  g_autoptr (FbTensor) view = fb_tensor_view (whole, &(FbType){ FB_U4, 2, { 2, 2 }, { 4, 1 } }, 5);
  FbType type = FB_TYPE (FB_U4, 2, 2);
  g_autoptr (FbTensor) copy = fb_tensor_convert (view, &type, NULL);
  float pixels[2];
  FbStats stats;

  g_assert_cmpmem (copy->data, 2, "\x65\x98", 2);
  fb_tensor_stats (view, &stats);
  g_assert_cmpfloat (stats.mean, ==, 7);
  fb_tensor_shrink (view, 1, 2, pixels);
  g_assert_cmpfloat (pixels[0], ==, 6);
  g_assert_cmpfloat (pixels[1], ==, 9);
  fb_tensor_set (view, 0, 15);
  g_assert_cmphex (whole->data[2], ==, 0xf4);
}

/* Safetensors counts the elements of F4, and pads no row. */
static void
test_safetensors (void)
{
  static const char file[] = "\x37\0\0\0\0\0\0\0{\"w\":{\"dtype\":\"F4\",\"shape\":[2,3],\"data_"
                             "offsets\":[0,3]}}\x21\x43\xf5";
  static const double values[] = { 0.5, 1, 1.5, 2, 3, -6 };
  g_autofree char *path = fb_test_write ("odd.safetensors", file, sizeof file - 1);
  g_autofree char *again = fb_test_path ("even.safetensors");
  g_autoptr (FbTensor) odd = fb_tensor_file_load (path, "w", NULL), even = NULL, back = NULL;
  FbType type = FB_TYPE (FB_F4E2M1, 3, 2);

  for (int i = 0; i < 6; i++)
    g_assert_cmpfloat (fb_tensor_get (odd, i), ==, values[i]);
  even = fb_tensor_view (odd, &type, 0);
  g_assert_true (
    fb_tensor_file_save (again, (const char *[]){ "w" }, (const FbTensor *[]){ even }, 1, NULL));
  back = fb_tensor_file_load (again, "w", NULL);
  g_assert_true (fb_type_equal (&back->type, &type));
  g_assert_cmpmem (back->data, 3, "\x21\x43\xf5", 3);
}

void
add_packed_tests (void)
{
  g_test_add_func ("/packed/odd-rows", test_odd_rows);
  g_test_add_func ("/packed/view-within-a-byte", test_view_within_a_byte);
  g_test_add_func ("/packed/safetensors", test_safetensors);
}
