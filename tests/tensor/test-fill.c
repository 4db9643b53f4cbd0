#include "tensor/fill.h"
#include "tensor/summary.h"
#include "tensor/tests.h"

static FbFill
random_fill (FbFillKind kind, double a, double b)
{
  FbFill fill = { .kind = kind, .a = a, .b = b };

  fb_fill_seed (&fill, 0, NULL, "x");
  return fill;
}

static FbTensor *
make (FbFill fill, FbType type)
{
  return fb_fill_make (&fill, &type, NULL);
}

/* The answer that Philox's authors publish for the digits of pi. */
static void
test_philox (void)
{
  unsigned words[] = { 0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344 };
  const unsigned expected[] = { 0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1 };

  fb_philox (words, 0xa4093822, 0x299f31d0);
  g_assert_cmpmem (words, sizeof words, expected, sizeof expected);
}

/* Saved graphs depend on these. The words come from a separate Philox, in Python. */
static void
test_first_values (void)
{
  static const unsigned words[] = { 0x74303480, 0x10e060a0, 0x1ed7d50c, 0x96e03342,
                                    0x7f9c2a6c, 0x13fc79d9, 0x5c71dd22, 0xd619706d };
  g_autoptr (FbTensor) uniform = make (random_fill (FB_FILL_UNIFORM, 0, 1), FB_TYPE (FB_F64, 8));
  g_autoptr (FbTensor) normal = make (random_fill (FB_FILL_NORMAL, 0, 1), FB_TYPE (FB_F32, 4096));
  g_autofree char *digest = g_compute_checksum_for_data (G_CHECKSUM_SHA1, normal->data, 4 * 4096);

  for (int i = 0; i < 8; i++) {
    double radius = sqrt (-2 * log (((words[i & 6] >> 1) + 0.5) / 0x1p31));
    double angle = 2 * G_PI * words[i | 1] / 0x1p32;

    g_assert_cmpfloat (fb_tensor_get (uniform, i), ==, words[i] / 0x1p32);
    g_assert_cmpfloat_with_epsilon (fb_tensor_get (normal, i),
                                    radius * (i & 1 ? sin (angle) : cos (angle)), 1e-6);
  }
  g_assert_cmpstr (digest, ==, "021a039728ef16e22278bed9d2cb89a777ce315e");
}

/* The host fills in blocks, and a GPU an element at a time. */
static void
test_same_by_element (void)
{
  for (FbDtype dtype = 0; dtype < FB_N_DTYPES; dtype++)
    for (FbFillKind kind = FB_FILL_NORMAL; kind <= FB_FILL_UNIFORM; kind++) {
      FbFill fill = random_fill (kind, -3, 7.5);
      FbRandom random = fb_fill_random (&fill, dtype);
      FbType type = FB_TYPE (dtype, 37, 41);

      fb_type_set_layout (&type, FB_COL_MAJOR);

      g_autoptr (FbTensor) tensor = make (fill, type);
      g_autoptr (FbTensor) expected = fb_tensor_new (&type, NULL);

      for (gint64 i = 0; i < fb_type_count (&type); i++)
        fb_random_store (random, i, expected->data, fb_type_offset (&type, i), dtype);
      g_assert_cmpmem (tensor->data, fb_type_span (&type), expected->data, fb_type_span (&type));
    }
}

static void
test_distributions (void)
{
  static const struct {
    FbDtype dtype;
    double low, high, min, max, mean;
  } cases[] = {
    { FB_BF16, 1, 2, 1, 2 - 0x1p-7, 1.5 },
    { FB_F8E4M3, 0, 1, 0, 0.9375, 0.5 },
    { FB_F8E5M2, -1.1, -0.5, -1, -0.625, -0.8 },
    { FB_I32, -2, 3, -2, 2, 0 },
    { FB_U8, 0.5, 3.5, 1, 3, 2 },
    { FB_BOOL, 0, 2, 0, 1, 0.5 },
  };
  g_autoptr (FbTensor) normal =
    make (random_fill (FB_FILL_NORMAL, 3, 2), FB_TYPE (FB_F32, 1 << 20));
  FbStats stats;
  gint64 far = 0;

  fb_tensor_stats (normal, &stats);
  g_assert_cmpfloat_with_epsilon (stats.mean, 3, 0.01);
  g_assert_cmpfloat_with_epsilon (stats.deviation, 2, 0.01);
  for (int i = 0; i < 1 << 20; i++)
    far += fabsf (((float *)normal->data)[i] - 3) > 6;
  g_assert_cmpfloat_with_epsilon (far / 0x1p20, 0.0027, 0.0002);

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (FbTensor) uniform = make (random_fill (FB_FILL_UNIFORM, cases[i].low, cases[i].high),
                                         FB_TYPE (cases[i].dtype, 50000));

    fb_tensor_stats (uniform, &stats);
    g_assert_cmpfloat (stats.min, ==, cases[i].min);
    g_assert_cmpfloat (stats.max, ==, cases[i].max);
    g_assert_cmpfloat_with_epsilon (stats.mean, cases[i].mean, 0.02);
  }
}

static void
test_range (void)
{
  FbFill fill = { .kind = FB_FILL_RANGE, .start = { 1, 1 }, .step = { -2, 3 } };
  g_autoptr (FbTensor) whole = make (fill, FB_TYPE (FB_I32, 2, 3));
  g_autoptr (FbTensor) real = make (fill, FB_TYPE (FB_F64, 6));
  const gint32 expected[] = { 1, 0, -1, -1, -2, -3 };

  g_assert_cmpmem (whole->data, sizeof expected, expected, sizeof expected);
  for (int i = 0; i < 6; i++)
    g_assert_cmpfloat (fb_tensor_get (real, i), ==, (3 - 2 * i) / 3.0);
}

static void
test_digest (void)
{
  FbFill fill = random_fill (FB_FILL_NORMAL, 0, 1), same = fill, seeded = fill;
  FbType type = FB_TYPE (FB_F32, 4, 4), turned = type;

  fb_fill_seed (&seeded, 1, NULL, "x");
  fb_type_set_layout (&turned, FB_COL_MAJOR);

  g_autofree char *a = fb_fill_digest (&fill, &type), *b = fb_fill_digest (&same, &type);
  g_autofree char *c = fb_fill_digest (&seeded, &type), *d = fb_fill_digest (&fill, &turned);

  g_assert_cmpstr (a, ==, b);
  g_assert_cmpstr (a, !=, c);
  g_assert_cmpstr (a, !=, d);
}

void
add_fill_tests (void)
{
  g_test_add_func ("/fill/philox", test_philox);
  g_test_add_func ("/fill/first-values", test_first_values);
  g_test_add_func ("/fill/same-by-element", test_same_by_element);
  g_test_add_func ("/fill/distributions", test_distributions);
  g_test_add_func ("/fill/range", test_range);
  g_test_add_func ("/fill/digest", test_digest);
}
