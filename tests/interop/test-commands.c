/* `fuseboard export` and `fuseboard import`, as a user runs them. */
#include "support/support.h"
#include "tensor/file.h"

#define LINEAR                                                                                     \
  "{'id': 'x', 'op': 'input', 'attrs': {'dtype': 'bf16', 'shape': [8, 16]}},"                      \
  "{'id': 'w', 'op': 'input', 'attrs': {'dtype': 'bf16', 'shape': [16, 32]}},"                     \
  "{'id': 'mm', 'op': 'matmul', 'inputs': {'a': 'x', 'b': 'w'}, 'label': '<b>&</svg>'}"

static char *
read_here (const char *name)
{
  g_autofree char *path = fb_test_path (name);
  return fb_test_read (path);
}

static char *
log_path (const char *name)
{
  g_autofree char *relative = g_strconcat ("tests/interop/data/", name, ".log", NULL);
  return fb_test_source (relative);
}

static void
test_each_format (void)
{
  static const struct {
    const char *format, *content;
  } cases[] = {
    { "frontend-json", "\"json_version\": \"2.0\"" },
    { "frontend-json-1", "\"json_version\": \"1.0\"" },
    { "python", "graph.matmul(" },
    { "cpp", "graph->matmul(" },
    { "Torch", "mm = x @ w" },
    { "svg", "<svg" },
    { "png", "PNG" },
    { "fuseboard", "\"fuseboard\": 1" },
  };
  g_autofree char *graph = fb_test_graph_file ("g.fuse.json", LINEAR);

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (FbTestRun) run =
      fb_test_cli ("export", graph, "--to", cases[i].format, "-o", "out", "--json", NULL);
    g_assert_cmpint (run->status, ==, 0);
    g_assert_cmpstr (
      fb_json_as_string (fb_json_at (fb_json_get_array (run->report, "files"), 0), ""), ==, "out");
    g_autofree char *text = read_here ("out");
    fb_assert_contains (text, cases[i].content);
  }
}

static void
test_pictures (void)
{
  g_autofree char *graph =
    fb_test_graph_file ("g.fuse.json", LINEAR ", {'id': 'u', 'op': 'unheard'}");
  g_autoptr (FbTestRun) svg = fb_test_cli ("export", graph, "--to", "svg", "-o", "-", NULL);
  g_autoptr (GMarkupParseContext) parser =
    g_markup_parse_context_new (&(GMarkupParser){ 0 }, 0, NULL, NULL);
  g_assert_cmpint (svg->status, ==, 0);
  g_assert_true (g_markup_parse_context_parse (parser, svg->out, -1, NULL)
                 && g_markup_parse_context_end_parse (parser, NULL));

  g_autoptr (FbTestRun) png = fb_test_cli ("export", graph, "--to", "png", "-o", "g.png", NULL);
  g_assert_cmpint (png->status, ==, 0);
  g_autofree char *path = fb_test_path ("g.png");
  g_autoptr (FbTensor) pixels = fb_tensor_file_load (path, NULL, NULL);
  gint64 n_dark = 0;
  for (gint64 i = 0; i < fb_type_count (&pixels->type); i++)
    n_dark += fb_tensor_get (pixels, i) < 0.4;
  g_assert_cmpint (pixels->type.shape[3], >, 400);
  g_assert_cmpint (n_dark, >, 500);
}

static void
test_wrong_usage (void)
{
  static const struct {
    const char *arguments[7], *message;
    int status;
  } cases[] = {
    { { "export", "g.fuse.json", "-o", "x" }, "--to must name a format", 2 },
    { { "export", "g.fuse.json", "--to", "mlir", "-o", "x" }, "no format \"mlir\"", 2 },
    { { "export", "g.fuse.json", "--to", "svg" }, "-o must name", 2 },
    { { "export", "g.fuse.json", "--to", "svg", "-o", "./g.fuse.json" }, "would be lost", 2 },
    { { "export", "g.fuse.json", "--to", "svg", "-o", "x", "--per-group" }, "JSON formats", 2 },
    { { "export", "g.fuse.json", "--to", "svg", "-o", "no/such/x" }, "no/such/x", 1 },
    { { "import", "g.fuse.json" }, "-o must name", 2 },
    { { "import", "g.fuse.json", "-o", "g.fuse.json" }, "would be lost", 2 },
    { { "import", "g.fuse.json", "-o", "x" }, "Fuseboard's own", 1 },
    { { "import", "missing.log", "-o", "x" }, "missing.log", 1 },
  };
  g_autofree char *graph = fb_test_graph_file ("g.fuse.json", LINEAR);
  g_autofree char *before = fb_test_read (graph);

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    const char *const *a = cases[i].arguments;
    g_autoptr (FbTestRun) run = fb_test_cli (a[0], a[1], a[2], a[3], a[4], a[5], a[6], NULL);
    fb_assert_contains (run->err, cases[i].message);
    g_assert_cmpint (run->status, ==, cases[i].status);
  }
  g_autofree char *after = fb_test_read (graph);
  g_assert_cmpstr (after, ==, before);
}

static void
test_choice (void)
{
  g_autofree char *first_path = log_path ("rank-2-matmul"), *second_path = log_path ("grouped");
  g_autofree char *first = fb_test_read (first_path), *second = fb_test_read (second_path);
  g_autofree char *both = g_strconcat (first, second, NULL);
  g_autofree char *log = fb_test_write ("both.log", both, -1);

  g_autoptr (FbTestRun) unsure = fb_test_cli ("import", log, "-o", "g.fuse.json", NULL);
  g_assert_cmpint (unsure->status, ==, 2);
  fb_assert_contains (unsure->out, "bf16 [64, 32], bf16 [32, 128]");
  fb_assert_contains (unsure->err, "--graph N");

  g_autoptr (FbTestRun) sure =
    fb_test_cli ("import", log, "--graph", "2", "-o", "g.fuse.json", NULL);
  g_autofree char *text = read_here ("g.fuse.json");
  g_assert_cmpint (sure->status, ==, 0);
  fb_assert_contains (text, "moe_grouped_matmul");
}

/* From the log of a program that found no execution plans to what it should change. */
static void
test_refused_log (gconstpointer name)
{
  g_autofree char *log = log_path (name);
  g_autoptr (FbTestRun) import = fb_test_cli ("import", log, "-o", "g.fuse.json", NULL);
  g_autoptr (FbTestRun) plan =
    fb_test_cli ("plan", "g.fuse.json", "--target", "h200", "--json", NULL);
  g_assert_cmpint (import->status, ==, 0);
  if (plan->status == 3) {
    fb_test_skip_without_gpu ("cuDNN is not installed");
    return;
  }

  JsonObject *rewrite =
    fb_json_as_object (fb_json_at (fb_json_get_array (plan->report, "rewrites"), 0));
  g_assert_false (
    fb_json_get_bool (fb_json_get_object (plan->report, "as_written"), "accepted", TRUE));
  g_assert_true (
    fb_json_get_bool (fb_json_get_object (plan->report, "whole_graph"), "accepted", FALSE));
  g_assert_cmpstr (fb_json_get_string (rewrite, "node", ""), ==,
                   strstr (name, "matmul") ? "mm" : "act");
  fb_assert_contains (fb_json_get_string (rewrite, "message", ""), "rank 3");
}

static void
test_accepted_log (void)
{
  g_autofree char *log = log_path ("grouped");
  g_autoptr (FbTestRun) import = fb_test_cli ("import", log, "-o", "g.fuse.json", NULL);
  g_autoptr (FbTestRun) plan =
    fb_test_cli ("plan", "g.fuse.json", "--target", "h200", "--json", NULL);
  JsonObject *verdict = fb_json_get_object (plan->report, "as_written");

  g_assert_cmpint (import->status, ==, 0);
  if (plan->status == 3)
    fb_test_skip_without_gpu ("cuDNN is not installed");
  else
    g_assert_true (fb_json_get_bool (verdict, "accepted", FALSE));
}

int
main (int argc, char **argv)
{
  fb_test_init (&argc, &argv);
  g_test_add_func ("/commands/each-format", test_each_format);
  g_test_add_func ("/commands/pictures", test_pictures);
  g_test_add_func ("/commands/wrong-usage", test_wrong_usage);
  g_test_add_func ("/commands/choice", test_choice);
  g_test_add_data_func ("/commands/refused/rank-2-matmul", "rank-2-matmul", test_refused_log);
  g_test_add_data_func ("/commands/refused/row-major-sigmoid", "row-major-sigmoid",
                        test_refused_log);
  g_test_add_func ("/commands/accepted", test_accepted_log);
  return g_test_run ();
}
