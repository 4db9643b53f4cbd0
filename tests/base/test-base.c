#include "base/error.h"
#include "base/expr.h"
#include "base/file.h"
#include "base/text.h"
#include "support.h"

#include <glib/gstdio.h>
#include <math.h>
#include <unistd.h>

static void
assert_takes (char *found, const char *expected)
{
  g_assert_cmpstr (found, ==, expected);
  g_free (found);
}

static FbDims *
make_dims (void)
{
  FbDims *dims = fb_dims_new ();

  fb_dims_set (dims, "M", fb_fraction (512, 1));
  fb_dims_set (dims, "heads", fb_fraction (3, 1));
  fb_dims_set (dims, "批量", fb_fraction (8, 1));
  return dims;
}

static void
test_fractions (void)
{
  FbFraction big = { G_MAXINT64, 1 }, result;

  assert_takes (fb_fraction_format (fb_fraction (6, -4)), "-3/2");
  assert_takes (fb_fraction_format (fb_fraction (0, -4)), "0");
  g_assert_cmpint (fb_fraction_floor (fb_fraction (-3, 2)), ==, -2);
  g_assert_cmpint (fb_fraction_floor (fb_fraction (3, 2)), ==, 1);
  g_assert_cmpint (fb_fraction_compare (fb_fraction (1, 3), fb_fraction (1, 2)), <, 0);
  g_assert_false (fb_fraction_add (big, fb_fraction (1, 1), &result));
  g_assert_false (fb_fraction_div (big, fb_fraction (0, 1), &result));
  g_assert_false (fb_fraction_sub (fb_fraction (0, 1), (FbFraction){ G_MININT64, 1 }, &result));
  /* Only the reduced result has to fit. */
  g_assert_true (fb_fraction_mul (big, fb_fraction (2, G_MAXINT64), &result));
  assert_takes (fb_fraction_format (result), "2");
}

static void
test_expressions (void)
{
  static const char *const cases[][2] = {
    { "4*M", "2048" },
    { " M / heads ", "512/3" },
    { "2+3*4", "14" },
    { "(2+3)*4", "20" },
    { "8/4/2", "1" },
    { "8-4-2", "2" },
    { "M//heads", "170" },
    { "-7//2*2", "-8" },
    { "min(M, 100) + max(1, heads, 2)", "103" },
    { "-M+-(-2)", "-510" },
    { "0.1+0.2", "3/10" },
    { "1e3", "1000" },
    { "2.5E-1", "1/4" },
    { ".5", "1/2" },
    { "批量*2", "16" },
    { "1/3*3", "1" },
    { "100.0010", "100001/1000" },
    { "4096.00000000000000000000000", "4096" },
    { "0e999999999999999999999", "0" },
  };
  g_autoptr (FbDims) dims = make_dims ();

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (GError) error = NULL;
    FbFraction value;

    fb_expr_evaluate (cases[i][0], dims, &value, &error);
    g_assert_no_error (error);
    assert_takes (fb_fraction_format (value), cases[i][1]);
  }
}

static void
test_bad_expressions (void)
{
  g_autofree char *deep = g_strnfill (100000, '(');
  const char *const cases[][2] = {
    { "", "ends where a number" },
    { "4*", "ends where a number" },
    { "4M", "has \"M\" where +, -, * or / should be" },
    { "M//0", "divides by zero" },
    { "min(M,", "ends where a number" },
    { "(M", "closing parenthesis" },
    { "M/(heads-3)", "divides by zero" },
    { "2*head", "Did you mean heads?" },
    { "m", "Did you mean M?" },
    { "1,5", "has \",5\"" },
    { "M*M*M*M*M*M*M*M", "overflows" },
    { "9223372036854775808", "overflows" },
    { "inf", "not a finite number" },
    { "\xff", "where a number" },
    { deep, "nested more than 64 deep" },
  };
  g_autoptr (FbDims) dims = make_dims ();

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (GError) error = NULL;
    FbFraction value;

    g_assert_false (fb_expr_evaluate (cases[i][0], dims, &value, &error));
    fb_assert_contains (error->message, cases[i][1]);
  }
}

static void
test_numbers_from_json (void)
{
  g_autoptr (JsonNode) list =
    fb_test_json ("[4096.0, 'M/2', 'M/heads', 1.5, true, '1e-30/2', '-INF', 'nan', 0.1]");
  JsonArray *cases = fb_json_as_array (list);
  g_autoptr (FbDims) dims = make_dims ();
  g_autoptr (GError) error = NULL;
  FbFraction fraction;
  gint64 whole;
  double real;

  g_assert_true (fb_expr_read_whole (fb_json_at (cases, 0), dims, &whole, NULL) && whole == 4096);
  g_assert_true (fb_expr_read_whole (fb_json_at (cases, 1), dims, &whole, NULL) && whole == 256);
  g_assert_false (fb_expr_read_whole (fb_json_at (cases, 2), dims, &whole, &error));
  g_assert_cmpstr (error->message, ==, "\"M/heads\" is 512/3, which is not a whole number.");
  g_assert_false (fb_expr_read_whole (fb_json_at (cases, 3), dims, &whole, NULL));
  g_assert_false (fb_expr_read_real (fb_json_at (cases, 4), dims, &real, NULL));
  g_assert_true (fb_expr_read_real (fb_json_at (cases, 5), dims, &real, NULL) && real == 5e-31);
  g_assert_true (fb_expr_read_real (fb_json_at (cases, 6), dims, &real, NULL) && real == -INFINITY);
  g_assert_true (fb_expr_read_real (fb_json_at (cases, 7), dims, &real, NULL) && isnan (real));
  g_assert_true (fb_expr_read_fraction (fb_json_at (cases, 8), dims, &fraction, NULL));
  assert_takes (fb_fraction_format (fraction), "1/10");
}

static void
test_dimension_names (void)
{
  assert_takes (fb_expr_rename ("e*1e3+e2/(e)", "e", "E"), "E*1e3+e2/(E)");
  assert_takes (fb_expr_rename ("MM+1", "M", "N"), NULL);
  g_assert_true (fb_dims_check_name ("_größe2", NULL));
  g_assert_false (fb_dims_check_name ("2x", NULL));
  g_assert_false (fb_dims_check_name ("a-b", NULL));
  g_assert_false (fb_dims_check_name ("NaN", NULL));
  g_assert_false (fb_dims_check_name ("", NULL));
}

static void
test_names (void)
{
  static const char *const names[] = { "cos", "conv", "matmul", "softmax", "softplus", NULL };

  g_assert_cmpstr (fb_nearest_name ("sofmax", names, -1), ==, "softmax");
  g_assert_cmpstr (fb_similar_name ("MATMLU", names, -1), ==, "matmul");
  g_assert_cmpstr (fb_similar_name ("conv2d", names, -1), ==, "conv");
  g_assert_null (fb_similar_name ("dropout", names, -1));
  g_assert_null (fb_nearest_name ("x", names, 0));
  assert_takes (fb_format_list (names, 3, "or"), "cos, conv or matmul");
  assert_takes (fb_format_list (names, 1, "or"), "cos");
}

static void
test_quantities (void)
{
  assert_takes (fb_format_time (9.8), "9.80 µs");
  assert_takes (fb_format_time (196.4), "196 µs");
  assert_takes (fb_format_time (999.6), "1.00 ms");
  assert_takes (fb_format_time (2.5e6), "2.50 s");
  assert_takes (fb_format_bytes (512), "512 B");
  assert_takes (fb_format_bytes (1.5 * 1024 * 1024), "1.50 MiB");
  assert_takes (fb_format_si (7.88e14, "FLOP/s"), "788 TFLOP/s");
  assert_takes (fb_format_count (-123456), "-123,456");
  assert_takes (fb_format_count (1048576), "1,048,576");
  assert_takes (fb_format_real (0.000244140625, 3), "0.000244");
  assert_takes (fb_format_real (1.5e-8, 3), "1.5e-8");
}

static void
test_relative_paths (void)
{
  assert_takes (fb_path_relative ("/a/b/x.npy", "/a/b"), "x.npy");
  assert_takes (fb_path_relative ("/a/bc/x.npy", "/a/b/d"), "../../bc/x.npy");
  assert_takes (fb_path_relative ("/data/x.npy", "/home/me"), "/data/x.npy");
}

static void
test_write_keeps_link_and_mode (void)
{
  g_autofree char *target = fb_test_write ("target", "old", -1), *link = fb_test_path ("link");
  g_autoptr (GError) error = NULL;
  GStatBuf info;

  g_assert_no_errno (g_chmod (target, 0660));
  g_assert_no_errno (symlink ("target", link));
  g_assert_true (fb_file_write (link, "new", -1, NULL));
  g_assert_true (g_file_test (link, G_FILE_TEST_IS_SYMLINK));
  assert_takes (fb_test_read (target), "new");
  g_assert_no_errno (g_stat (target, &info));
  g_assert_cmpuint (info.st_mode & 0777, ==, 0660);

  g_assert_false (fb_file_write (fb_test_folder (), "new", -1, &error));
  fb_assert_contains (error->message, "It is a folder");
}

int
main (int argc, char **argv)
{
  fb_test_init (&argc, &argv);
  g_test_add_func ("/fraction/arithmetic", test_fractions);
  g_test_add_func ("/expr/values", test_expressions);
  g_test_add_func ("/expr/errors", test_bad_expressions);
  g_test_add_func ("/expr/from-json", test_numbers_from_json);
  g_test_add_func ("/expr/names", test_dimension_names);
  g_test_add_func ("/text/names", test_names);
  g_test_add_func ("/text/quantities", test_quantities);
  g_test_add_func ("/file/relative", test_relative_paths);
  g_test_add_func ("/file/link-and-mode", test_write_keeps_link_and_mode);
  return g_test_run ();
}
