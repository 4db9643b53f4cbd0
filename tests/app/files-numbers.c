/* Numbers at the edges of their dtypes. The expected ones are PyTorch's, or worked by hand. */
#include "files.h"

#define INPUT(dtype, values)                                                                       \
  "{'id': 'x', 'op': 'input', 'attrs': {'dtype': '" dtype "', "                                    \
  "'fill': {'kind': 'values', 'values': " values "}}},"
#define WITH(op, constant)                                                                         \
  "{'id': 'c', 'op': 'constant', 'attrs': {'value': " constant "}},"                               \
  "{'id': 'y', 'op': '" op "', 'inputs': {'a': 'x', 'b': 'c'}}"
#define THROUGH(op, attrs) "{'id': 'y', 'op': '" op "', 'inputs': {'x': 'x'}, 'attrs': {" attrs "}}"

static FbTestRun *
run_nodes (const char *nodes)
{
  g_autofree char *path = fb_test_graph_file ("numbers.json", "%s", nodes);
  FbTestRun *run = fb_test_cli ("run", path, "--device", "cpu", "--verify", "--json", NULL);

  g_test_message ("%s", nodes);
  g_assert_cmpstr (run->status == 0 ? "" : run->out, ==, "");
  return run;
}

static void
test_values (void)
{
  static const struct {
    const char *nodes;
    double min, max;
  } cases[] = {
    { INPUT ("bf16", "[0.1]") WITH ("eq", "0.1"), 1, 1 },
    { INPUT ("bf16", "[0.1]") WITH ("gt", "0.1"), 0, 0 },
    { INPUT ("f16", "[0.1]") WITH ("ge", "0.1"), 1, 1 },
    { INPUT ("bf16", "[256]") WITH ("ne", "257"), 0, 0 },
    { INPUT ("f8e4m3", "[0.1]") WITH ("eq", "0.1"), 1, 1 },
    { INPUT ("f8e4m3", "[448]") WITH ("lt", "1000"), 1, 1 },
    { INPUT ("i32", "[1]") WITH ("lt", "1.5"), 1, 1 },
    { INPUT ("f32", "[[[0, 1, 2, 3, 4, 5, 6, 7, 8]]]")
        THROUGH ("resample", "'mode': 'nearest', 'scale': 0.3333333333333333"),
      0, 6 },
    { INPUT ("f32", "[[[0, 1, 2]]]")
        THROUGH ("resample", "'mode': 'nearest', 'scale': 0.6666666666666666"),
      0, 1 },
    { INPUT ("f32", "[-8, 9]") THROUGH ("relu", "'slope': -1, 'max': 6"), 6, 8 },
    { INPUT ("i32", "[-8, 9]") THROUGH ("relu", "'slope': -1, 'max': 6"), 6, 8 },
    /* In f32 the operands are 16777216. */
    { INPUT ("i32", "[16777217]") THROUGH ("sin", ""), -0.7795637, -0.7795637 },
    { "{'id': 'x', 'op': 'input', 'attrs': {'shape': [1], 'fill': {'kind': 'constant', 'value': "
      "-1}}}," WITH ("pow", "[16777217, 2]"),
      1, 1 },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (FbTestRun) run = run_nodes (cases[i].nodes);
    JsonObject *y = fb_json_get_object (fb_json_get_object (run->report, "outputs"), "y");

    fb_assert_contains (run->out, "\"diagnostics\": []");
    g_assert_cmpfloat_with_epsilon (fb_json_get_real (y, "min", -99), cases[i].min, 1e-6);
    g_assert_cmpfloat_with_epsilon (fb_json_get_real (y, "max", -99), cases[i].max, 1e-6);
  }
}

static void
test_losses (void)
{
#define SOURCE(op, attrs) "{'id': 'x', 'op': '" op "', 'attrs': {" attrs "}}," THROUGH ("abs", "")
  static const struct {
    const char *nodes, *warning;
  } cases[] = {
    { INPUT ("u8", "[1, 300, -1]") THROUGH ("abs", ""),
      "2 of its values do not fit u8. The first, 300 at [1], becomes 44." },
    { INPUT ("i8", "[[1, 2], [3.5, 4]]") THROUGH ("abs", ""), "3.5 at [1, 0], becomes 3." },
    { INPUT ("f16", "[65510, 70000]") THROUGH ("abs", ""), "70000 at [1], becomes inf." },
    { INPUT ("f8e4m3", "[450, 600]") THROUGH ("abs", ""), "600 at [1], becomes 448." },
    { SOURCE ("input", "'dtype': 'i32', 'fill': {'kind': 'file', 'path': 'ids.npz'}"),
      "4294967297 at [1], becomes 1." },
    { SOURCE ("input", "'dtype': 'u8', 'shape': [300], 'fill': {'kind': 'range'}"),
      "reaches 299, which does not fit u8" },
    { SOURCE ("constant", "'dtype': 'f16', 'value': -1e9"), "does not fit f16, and becomes -inf." },
    { INPUT ("f16", "[0.1, '-inf', 'nan']") THROUGH ("abs", ""), NULL },
    { INPUT ("i8", "[-128.0, 127]") THROUGH ("abs", ""), NULL },
  };
  g_autofree char *maker =
    fb_test_graph_file ("ids.json", INPUT ("i64", "[7, 4294967297]") THROUGH ("identity", ""));
  g_autoptr (FbTestRun) saved = fb_test_cli ("run", maker, "--device=cpu", "--save=ids.npz", NULL);

  g_assert_cmpint (saved->status, ==, 0);
  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (FbTestRun) run = run_nodes (cases[i].nodes);
    JsonArray *diagnostics = fb_json_get_array (run->report, "diagnostics");
    JsonObject *first = fb_json_as_object (fb_json_at (diagnostics, 0));

    g_assert_cmpuint (fb_json_length (diagnostics), ==, cases[i].warning != NULL);
    if (!cases[i].warning)
      continue;
    g_assert_cmpstr (fb_json_get_string (first, "node", NULL), ==, "x");
    fb_assert_contains (fb_json_get_string (first, "message", NULL), cases[i].warning);
  }
}

static void
test_import_through_pipes (void)
{
  g_autofree char *program = fb_test_built ("app/fuseboard");
  g_autofree char *log = fb_test_source ("tests/interop/data/rank-2-matmul.log");
  g_autoptr (FbTestRun) run = fb_test_spawn (
    (const char *[]){ "sh", "-c", "cat \"$1\" | \"$0\" import - -o -", program, log, NULL }, NULL);

  g_assert_cmpint (run->status, ==, 0);
  g_assert_cmpint (fb_json_get_int (run->report, "fuseboard", 0), ==, 1);
  fb_assert_contains (run->out, "\"op\": \"matmul\"");
}

void
add_number_tests (void)
{
  g_test_add_func ("/numbers/values", test_values);
  g_test_add_func ("/numbers/losses", test_losses);
  g_test_add_func ("/import/through-pipes", test_import_through_pipes);
}
