/* `fuseboard quantize`, judged by `fuseboard compare`. */
#include "quantize/search.h"
#include "support/support.h"
#include "tests.h"

#include <math.h>

/* Each pass adds its product, whose weight is 100 times larger in pass 2. */
#define LAYERS                                                                                     \
  "{'fuseboard': 1, 'dims': {'D': 32, 'L': 5}, 'blocks': {'layer': {'nodes': ["                    \
  "{'id': 'x', 'op': 'argument'}, {'id': 'w', 'op': 'input', 'attrs': {'shape': ['D', 'D'],"       \
  " 'dtype': 'f32', 'weight': true, 'fill': {'kind': 'normal', 'std': 0.002}}},"                   \
  "{'id': 'up', 'op': 'matmul', 'inputs': {'a': 'x', 'b': 'w'}},"                                  \
  "{'id': 'sum', 'op': 'add', 'inputs': {'a': 'x', 'b': 'up'}},"                                   \
  "{'id': 'y', 'op': 'output', 'inputs': {'x': 'sum'}}]}},"                                        \
  "'fills': {'layers.2.w': {'kind': 'normal', 'std': 0.2}}, 'nodes': ["                            \
  "{'id': 'x', 'op': 'input', 'attrs': {'shape': [8, 'D']}},"                                      \
  "{'id': 'layers', 'op': 'block', 'inputs': {'x': 'x'}, 'attrs': {'block': 'layer',"              \
  " 'repeat': 'L'}}, {'id': 'y', 'op': 'output', 'inputs': {'x': 'layers'}}]}"

static double
get_error (JsonObject *report, const char *part, const char *id)
{
  return fb_json_get_real (fb_json_get_object (fb_json_get_object (report, part), id), "rel_l2",
                           NAN);
}

static char *
spell_picks (JsonObject *report)
{
  GString *text = g_string_new (NULL);

  FB_JSON_EACH_OBJECT (product, fb_json_get_array (report, "products"))
    g_string_append_c (text, fb_json_get_bool (product, "quantized", FALSE) ? 'q' : '-');
  return g_string_free (text, FALSE);
}

static void
test_budget (void)
{
  static const char *const cases[][2] = { { "0.1%", "qq-qq" }, { "0", "-----" }, { "1", "qqqqq" } };
  g_autofree char *path = fb_test_graph_file ("a.json", LAYERS);

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (FbTestRun) run =
      fb_test_cli ("quantize", path, "--recipe=w8a16", "-o", "b.json", "--budget", cases[i][0],
                   "--device=cpu", "--json", NULL);
    g_autoptr (FbTestRun) check =
      fb_test_cli ("compare", path, "b.json", "--device=cpu", "--json", NULL);
    g_autofree char *picks = spell_picks (run->report);
    double error = get_error (check->report, "outputs", "y");

    g_assert_cmpint (run->status, ==, 0);
    g_assert_cmpstr (picks, ==, cases[i][1]);
    g_assert_cmpfloat (error, ==, get_error (run->report, "outputs", "y"));
    g_assert_cmpfloat (error, <=, fb_json_get_real (run->report, "budget", NAN));
    g_assert_true ((error > 0) == (picks[0] == 'q'));
    g_assert_cmpfloat_with_epsilon (get_error (check->report, "nodes", "layers/4/sum"), error,
                                    1e-12);
    g_assert_cmpuint (fb_json_length (fb_json_get_array (check->report, "only_a")), ==, 0);
  }
}

static void
test_many_products (void)
{
  g_autofree char *path = fb_test_graph_file ("a.json", LAYERS);
  g_autoptr (FbTestRun) run =
    fb_test_cli ("quantize", path, "--recipe=w8a16", "-o", "b.json", "--budget=2e-3", "--dim=L=70",
                 "--device=cpu", "--quick", "--json", NULL);
  g_autofree char *picks = spell_picks (run->report);
  JsonObject *layers = fb_json_get_object (fb_json_get_object (run->report, "blocks"), "layers/*");

  g_assert_true (g_regex_match_simple ("^---q{67}$", picks, 0, 0));
  g_assert_cmpuint (fb_json_length (fb_json_get_array (run->report, "choices")), <, 36);
  g_assert_cmpint (fb_json_get_int (layers, "quantized", 0), ==, 67);
  g_assert_cmpint (fb_json_get_int (fb_json_get_object (layers, "weight_bytes"), "b", 0), ==,
                   3 * 32 * 32 * 4 + 67 * (32 * 32 + 32 * 4));
  g_assert_cmpfloat (fb_json_get_real (fb_json_get_object (layers, "time_us"), "b", 0), >, 0);
}

/* A path in the graph, and one on the command line, with the new graph in another folder. */
static void
test_files_resolve (void)
{
  g_autofree char *path = fb_test_graph_file ("a.json", LAYERS);
  g_autoptr (FbTestRun) saved =
    fb_test_cli ("export", path, "--to=torch", "-o", "a.py", "--save-inputs", "values", NULL);
  g_autoptr (GString) graph = g_string_new (LAYERS);

  g_string_replace (graph, "'normal', 'std': 0.2", "'file', 'path': 'values/layers.2.w.npy'", 1);
  g_free (fb_test_graph_file ("a.json", "%s", graph->str));
  g_free (fb_test_write ("far/away/marker", "", 0));

  g_autoptr (FbTestRun) run =
    fb_test_cli ("quantize", path, "--recipe", "FP8_block", "--only", "layers/0", "--only",
                 "layers/4/up", "--input=x=values/x.npy", "-o", "far/away/b.json", NULL);
  g_autoptr (FbTestRun) check = fb_test_cli ("run", "far/away/b.json", "--device=cpu", NULL);
  g_autofree char *written = fb_test_path ("far/away/b.json"), *text = fb_test_read (written);

  g_assert_cmpint (saved->status + run->status + check->status, ==, 0);
  fb_assert_contains (text, "\"../../values/layers.2.w.npy\"");
  fb_assert_contains (run->out, "2 of 2");
  fb_assert_contains (run->err, "layers.0 and layers.4");
}

static void
test_refusals (void)
{
  static const struct {
    const char *option, *message;
    int status;
  } cases[] = {
    { "--recipe=int8", "w8a16, w4a16, fp8", 2 },
    { "--budget=0,02", "such as 0.02", 2 },
    { "--budget=-1", "such as 0.02", 2 },
    { "--budget=nan", "such as 0.02", 2 },
    { "--budget=", "such as 0.02", 2 },
    { "--only=down", "Those are layers/0/up, ", 2 },
    { "--output=./a.json", "would be lost", 2 },
    { "--output=nowhere/b.json", "does not exist", 1 },
    { "--dim=D=0", "error", 1 },
  };
  g_autofree char *path = fb_test_graph_file ("a.json", LAYERS), *output = fb_test_path ("b.json");

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (FbTestRun) run =
      fb_test_cli ("quantize", path, "--recipe=fp8", "--output=b.json", cases[i].option, NULL);

    g_assert_cmpint (run->status, ==, cases[i].status);
    fb_assert_contains (run->err, cases[i].message);
    g_assert_false (g_file_test (output, G_FILE_TEST_EXISTS));
  }
}

static void
test_nothing_to_do (void)
{
  g_autofree char *path =
    fb_test_graph_file ("a.json", "{'id': 'x', 'op': 'input', 'attrs': {'shape': [4, 4]}},"
                                  "{'id': 'y', 'op': 'matmul', 'inputs': {'a': 'x', 'b': 'x'}}");
  g_autoptr (FbTestRun) run =
    fb_test_cli ("quantize", path, "--recipe=fp8", "--budget=1", "-o", "b.json", NULL);

  g_assert_cmpint (run->status, ==, 0);
  fb_assert_contains (run->err, "\"weight\": true");
}

/* One token through wide layers is bound by the weights' bytes, so narrow ones must win. */
static void
test_gpu (void)
{
  g_autofree char *path = fb_test_source ("data/examples/15-llama.fuse.json");
  g_autoptr (FbTestRun) run = fb_test_cli (
    "quantize", path, "--recipe=w8a16", "--budget=0.03", "-o", "b.json", "--dim=D=4096",
    "--dim=L=1", "--dim=S=16", "--device=cuda", "--engines=fastest", "--json", NULL);

  if (run->status == 3) {
    fb_test_skip_without_gpu ("--budget has no GPU to time its choices on");
    return;
  }

  g_autoptr (FbTestRun) check =
    fb_test_cli ("compare", path, "b.json", "--dim=D=4096", "--dim=L=1", "--dim=S=16",
                 "--device=cuda", "--engines=fastest", "--json", NULL);
  g_assert_cmpstr (fb_json_get_string (run->report, "goal", run->out), ==, "time_us");
  g_assert_cmpfloat (get_error (check->report, "outputs", "logits"), >, 0);
  g_assert_cmpfloat (get_error (check->report, "outputs", "logits"), <=, 0.03);
}

void
add_command_tests (void)
{
  g_test_add_func ("/quantize/command/budget", test_budget);
  g_test_add_func ("/quantize/command/many-products", test_many_products);
  g_test_add_func ("/quantize/command/files-resolve", test_files_resolve);
  g_test_add_func ("/quantize/command/refusals", test_refusals);
  g_test_add_func ("/quantize/command/nothing-to-do", test_nothing_to_do);
  g_test_add_func ("/quantize/gpu/budget", test_gpu);
}
