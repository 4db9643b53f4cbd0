/* cuDNN's pointwise kernels give NaN where Fuseboard saturates FP8. */
#include "graphs.h"

/* clang-format off */
#define QUOTIENT(divisors, dtype) INPUT ("a", "bf16", "4,64,256") \
  INPUT_WITH ("b", "bf16", "4,64,256", "'fill':{'kind':'uniform'," divisors "}") \
  BINARY ("q", "div", "a", "b") NODE ("y", "cast", "'x':'q'", "'dtype':'" dtype "'")
#define NEAR_ONE "'low':1,'high':2"

typedef struct {
  const char *name, *nodes;
  const char *severity, *message; /* of the diagnostic with cuDNN 9.19, if there is one */
} Case;

static const Case cases[] = {
  { "in-trial-data", QUOTIENT (NEAR_ONE, "f8e4m3"), "note", "NaN for a value too large for f8e4m3" },
  { "in-own-data", QUOTIENT ("'low':0.001,'high':0.002", "f8e4m3"), "warning", "cells overflow" },
  { "on-the-way", QUOTIENT (NEAR_ONE, "f8e4m3") NODE ("z", "cast", "'x':'y'", "'dtype':'bf16'") },
};
/* clang-format on */

static void
test_overflow (gconstpointer data)
{
  const Case *c = data;
  FbBackend *backend = fb_test_backend ("cuda");
  g_autoptr (FbProgram) program = fb_test_program (c->nodes);
  g_autoptr (JsonObject) report = NULL;
  g_autoptr (GError) error = NULL;

  if (backend && !fb_test_is_as_measured (backend))
    g_test_skip ("this is how cuDNN 9.19 overflows on Hopper");
  if (g_test_failed ())
    return;

  g_autoptr (GPtrArray) results =
    fb_test_run_on (backend, program, FB_ENGINES_CUDNN, FB_EFFORT_FIRST, &report, &error);
  JsonObject *group = fb_json_as_object (fb_json_at (fb_json_get_array (report, "groups"), 0));
  JsonObject *said = fb_json_as_object (fb_json_at (fb_json_get_array (report, "diagnostics"), 0));

  g_assert_no_error (error);
  g_assert_cmpstr (fb_json_get_string (group, "by", NULL), ==, "cudnn");
  FB_JSON_EACH_OBJECT (candidate, fb_json_get_array (group, "candidates"))
    if (g_str_equal (fb_json_get_string (candidate, "state", ""), "wrong"))
      g_assert_cmpstr (fb_json_get_string (candidate, "why", ""), ==, NULL);
  g_assert_cmpstr (fb_json_get_string (said, "severity", NULL), ==, c->severity);
  if (c->message)
    fb_assert_contains (fb_json_get_string (said, "message", NULL), c->message);

  gint64 n_nan = 0;
  for (gint64 i = 0; results && i < fb_type_count (&((FbTensor *)results->pdata[0])->type); i++)
    n_nan += isnan (fb_tensor_get (results->pdata[0], i)) != 0;
  g_assert_cmpint (n_nan, ==, 0);
}

void
fb_add_overflow_tests (void)
{
  for (const Case *c = cases; c < cases + G_N_ELEMENTS (cases); c++) {
    g_autofree char *path = g_strconcat ("/gpu/overflow/", c->name, NULL);

    g_test_add_data_func (path, c, test_overflow);
  }
}
