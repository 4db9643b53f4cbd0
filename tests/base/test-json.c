#include "base/error.h"
#include "support.h"

#include <math.h>

static char *
rewrite (const char *text, gssize length, GError **error)
{
  g_autoptr (JsonNode) node = fb_json_parse (text, length, error);

  return node ? fb_json_format (node, FB_JSON_LINE) : NULL;
}

static void
test_accepted (void)
{
  static const char *const cases[][2] = {
    { "\xef\xbb\xbf{\r\n\"a\" :\t1}\r\n", "{\"a\": 1}" },
    { "{\"b\":[],\"a\":{},\"\":null}", "{\"b\": [], \"a\": {}, \"\": null}" },
    { "[0.1, 1e-8, 1E20, 1e+2, 4096.0, -0.0, -0, 5e-324]",
      "[0.1, 1e-8, 1e20, 100.0, 4096.0, -0.0, 0, 5e-324]" },
    { "[1.7976931348623157e308, 0.30000000000000004, 1e-400, 0e0, 0E5]",
      "[1.7976931348623157e308, 0.30000000000000004, 0.0, 0.0, 0.0]" },
    { "[9223372036854775807, -9223372036854775808]",
      "[9223372036854775807, -9223372036854775808]" },
    { "100000000000000000000.0", "1e20" },
    { "\"\\u001f\\n\\/\\\\\\\"\\u00e9\\ud83d\\ude00\\b\\f\"", "\"\\u001f\\n/\\\\\\\"é😀\\b\\f\"" },
    { "[{\"a\": 1}, {\"a\": {\"a\": true}}]", "[{\"a\": 1}, {\"a\": {\"a\": true}}]" },
    { "\"/* no comment */ // # '\"", "\"/* no comment */ // # '\"" },
    { "null", "null" },
    { "-1.5", "-1.5" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (GError) error = NULL;
    g_autofree char *text = rewrite (cases[i][0], -1, &error);

    g_assert_no_error (error);
    g_assert_cmpstr (text, ==, cases[i][1]);
  }
}

static void
test_refused (void)
{
  static const char *const cases[][2] = {
    { "", "it is empty" },
    { " \n", "it is empty" },
    { "{\n// note\n}", "line 2: JSON has no comments" },
    { "[1,\n\n/* 2 */]", "line 3: JSON has no comments" },
    { "[\r\n1,\r\n]", "line 2: JSON allows no comma" },
    { "{\"a\": 1,}", "line 1: JSON allows no comma" },
    { "{\"a\": 1,\r\"\\u0061\": 2}", "line 2: the key \"a\" stands twice" },
    { "{\"a\":0,\"b\":0,\"c\":0,\"d\":0,\"e\":0,\"f\":0,\"g\":0,\"h\":0,\"i\":0,\"j\":0,\"k\":0,"
      "\"l\":0,\"m\":0,\"n\":0,\"o\":0,\"p\":0,\"q\":0,\"r\":0,\"q\":0}",
      "the key \"q\" stands twice" },
    { "[9223372036854775808]", "does not fit in 64 bits" },
    { "[-9223372036854775809]", "does not fit in 64 bits" },
    { "[1e999]", "too large" },
    { "[010]", "cannot start with a zero" },
    { "[0x10]", "found 'x10'" },
    { "[1.]", "expected a digit" },
    { "[NaN]", "Write \"nan\"" },
    { "[-Infinity]", "Write \"nan\"" },
    { "[True]", "Python" },
    { "{'a': 1}", "straight double quotes" },
    { "{a: 1}", "a key in double quotes" },
    { "[1,\xc2\xa0 2]", "U+00A0" },
    { "\"a\\u0000b\"", "cannot hold \\u0000" },
    { "\"\\ud800\"", "half of a character" },
    { "\"\\udc00\\ud800\"", "half of a character" },
    { "\"C:\\data\"", "must be doubled" },
    { "\"a\nb\"", "line 1: a string is not closed" },
    { "{}\n{}", "line 2: expected the end of the text" },
    { "{\"a\": [1,\n2", "line 2: the text ends" },
    { "{\"a\": 1\n\"b\": 2}", "line 2: expected a comma or }" },
    { "\n\"caf\xe9\"", "line 2: the byte 0xE9 is not UTF-8" },
    { "\xff\xfe{", "UTF-16" },
  };
  g_autoptr (GError) binary = NULL;

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (GError) error = NULL;

    g_assert_null (fb_json_parse (cases[i][0], -1, &error));
    g_assert_error (error, FB_ERROR, FB_ERROR_INVALID);
    fb_assert_contains (error->message, cases[i][1]);
  }
  g_assert_null (fb_json_parse ("{}\0{}", 5, &binary));
  fb_assert_contains (binary->message, "binary");
}

static void
test_depth (void)
{
  for (int depth = FB_JSON_MAX_DEPTH; depth <= FB_JSON_MAX_DEPTH + 1; depth++) {
    g_autofree char *open = g_strnfill (depth, '['), *close = g_strnfill (depth, ']');
    g_autofree char *text = g_strconcat (open, close, NULL), *again = rewrite (text, -1, NULL);

    g_assert_cmpstr (again, ==, depth == FB_JSON_MAX_DEPTH ? text : NULL);
  }
}

static void
test_listing (void)
{
  const char *text = "{\"x\": {\"rows\": [1]},\n\"rows\": [{},\n\n[1,\n2], 3]}";
  g_autoptr (GArray) lines = g_array_new (FALSE, FALSE, sizeof (guint));
  g_autoptr (JsonObject) object =
    fb_json_parse_listing (text, -1, &(FbJsonListing){ "rows", "parts", 3, lines }, NULL);
  g_autoptr (GError) error = NULL;
  const guint expected[] = { 2, 4, 5 };

  g_assert_nonnull (object);
  g_assert_cmpmem (lines->data, lines->len * sizeof (guint), expected, sizeof expected);
  g_assert_null (fb_json_parse_listing (text, -1, &(FbJsonListing){ "rows", "parts", 2 }, &error));
  fb_assert_contains (error->message, "line 5: there are more than 2 rows");
}

static void
test_doubles_read_back (void)
{
  g_autoptr (GRand) rand = g_rand_new_with_seed (1);

  for (int i = 0; i < 20000; i++) {
    union {
      guint64 bits;
      double real;
    } value = { (guint64)g_rand_int (rand) << 32 };
    g_autoptr (JsonNode) node = NULL, again = NULL;
    g_autofree char *text = NULL;

    value.bits |= g_rand_int (rand);
    node = fb_json_real (value.real);
    text = fb_json_format (node, FB_JSON_LINE);
    again = fb_json_parse (text, -1, NULL);
    if (isnan (value.real))
      g_assert_cmpstr (text, ==, "\"nan\"");
    else
      g_assert_cmpfloat (fb_json_as_real (again, NAN), ==, value.real);
  }
}

static void
test_pretty (void)
{
  g_autofree char *long_text = g_strnfill (90, 'x');
  g_autoptr (JsonObject) object =
    fb_json_object ("short", fb_json_ints ((gint64[]){ 1, 2 }, 2), "absent", NULL, "long",
                    fb_json_strings ((const char *[]){ long_text, "\xff" }, 2), "low",
                    fb_json_real (-INFINITY), NULL);
  g_autofree char *text = fb_json_format_object (object, FB_JSON_PRETTY);
  g_autofree char *expected = g_strdup_printf (
    "{\n  \"short\": [1, 2],\n  \"long\": [\n    \"%s\",\n    \"�\"\n  ],\n  \"low\": \"-inf\"\n}",
    long_text);

  g_assert_cmpstr (text, ==, expected);
}

static void
test_getters_take_anything (void)
{
  g_autoptr (JsonObject) object =
    fb_test_object ("{'whole': 4096.0, 'half': 0.5, 'list': [1, {}, null], 'text': '1'}");
  gint64 values[3];
  int count = 0;

  g_assert_cmpint (fb_json_get_int (object, "whole", -1), ==, 4096);
  g_assert_cmpint (fb_json_get_int (object, "half", -1), ==, -1);
  g_assert_cmpint (fb_json_get_int (object, "text", -1), ==, -1);
  g_assert_cmpint (fb_json_get_ints (object, "list", values, 3), ==, -1);
  g_assert_null (fb_json_get_string (fb_json_get_object (object, "list"), "a", NULL));
  FB_JSON_EACH_OBJECT (entry, fb_json_get_array (object, "list"))
    count++;
  FB_JSON_EACH (entry, fb_json_get_array (object, "text"))
    count++;
  FB_JSON_EACH_MEMBER (key, entry, object)
    if (++count == 3)
      break;
  g_assert_cmpint (count, ==, 3);
}

int
main (int argc, char **argv)
{
  g_test_init (&argc, &argv, NULL);
  g_test_add_func ("/json/accepted", test_accepted);
  g_test_add_func ("/json/refused", test_refused);
  g_test_add_func ("/json/depth", test_depth);
  g_test_add_func ("/json/listing", test_listing);
  g_test_add_func ("/json/doubles-read-back", test_doubles_read_back);
  g_test_add_func ("/json/pretty", test_pretty);
  g_test_add_func ("/json/getters", test_getters_take_anything);
  return g_test_run ();
}
