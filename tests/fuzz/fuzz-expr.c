#include "base/expr.h"
#include "base/json.h"
#include "fuzz.h"

#include <math.h>
#include <string.h>

int
LLVMFuzzerTestOneInput (const guint8 *data, size_t size)
{
  g_autofree char *text = g_strndup (size ? (const char *)data : "", size);
  g_autoptr (JsonNode) node = fb_json_string (text);
  g_autoptr (FbDims) dims = fb_dims_new ();
  g_autoptr (GError) error = NULL;
  FbFraction value, again;
  double real;

  fb_dims_set (dims, "M", fb_fraction (512, 1));
  fb_dims_set (dims, "big", fb_fraction (G_MININT64, 1));
  fb_dims_set (dims, "é", fb_fraction (1, G_MAXINT64));
  gboolean is_real = fb_expr_read_real (node, dims, &real, NULL);
  if (!fb_expr_evaluate (text, dims, &value, &error))
    return 0;
  g_assert_true (value.den > 0 && is_real);
  g_assert_cmpfloat (fabs (real - fb_fraction_to_double (value)), <=, 1e-12 * fabs (real));

  g_autofree char *renamed = fb_expr_rename (text, "M", "rows");
  fb_dims_set (dims, "rows", fb_fraction (512, 1));
  fb_dims_set (dims, "M", fb_fraction (7, 1));
  g_assert_true (fb_expr_evaluate (renamed ? renamed : text, dims, &again, NULL));
  g_assert_cmpint (fb_fraction_compare (value, again), ==, 0);
  return 0;
}
