/* Health, comparing, totals, traces and the reference on the device, through the command line. */
#include "rig.h"

#include <math.h>

void add_analysis_tests (const char *device);

/* Each pass multiplies by its own gain, which is 1 but for @gain in pass 17. */
#define PASSES(gain, output)                                                                       \
  "{'fuseboard': 1, 'blocks': {"                                                                   \
  "'inner': {'nodes': [{'id': 'x', 'op': 'argument'},"                                             \
  "{'id': 'gain', 'op': 'input', 'attrs': {'dtype': 'f16', 'shape': [1],"                          \
  " 'fill': {'kind': 'constant', 'value': 1}}},"                                                   \
  "{'id': 'up', 'op': 'mul', 'inputs': {'a': 'x', 'b': 'gain'}, 'attrs': {'dtype': 'f16'}},"       \
  "{'id': 'y', 'op': 'output', 'inputs': {'x': 'up'}}]},"                                          \
  "'layer': {'nodes': [{'id': 'x', 'op': 'argument'},"                                             \
  "{'id': 'mlp', 'op': 'block', 'inputs': {'x': 'x'}, 'attrs': {'block': 'inner'}},"               \
  "{'id': 'sum', 'op': 'reduce', 'inputs': {'x': 'mlp'}, 'attrs': {'mode': 'mean'}},"              \
  "{'id': 'centred', 'op': 'sub', 'inputs': {'a': 'mlp', 'b': 'sum'}},"                            \
  "{'id': 'y', 'op': 'output', 'inputs': {'x': 'centred'}}]}},"                                    \
  "'fills': {'layers.17.mlp.gain': {'kind': 'constant', 'value': " gain "}}, 'nodes': ["           \
  "{'id': 'x', 'op': 'input', 'attrs': {'dtype': 'f16', 'shape': [4],"                             \
  " 'fill': {'kind': 'values', 'values': [-3, -1, 1, 3]}}},"                                       \
  "{'id': 'layers', 'op': 'block', 'inputs': {'x': 'x'}, 'attrs': {'block': 'layer', "             \
  "'repeat': 32}}, {'id': '" output "', 'op': 'output', 'inputs': {'x': 'layers'}}]}"

static gboolean
is_cpu (Rig *rig)
{
  return g_str_equal (text_at (fb_client_get_device (rig->client), "kind"), "cpu");
}

#define DEVICE (is_cpu (rig) ? "--device=cpu" : "--device=cuda")

static FbTestRun *
run_with (Rig *rig, const char *graph, const char *option)
{
  g_autofree char *path = fb_test_graph_file ("g.json", "%s", graph);
  FbTestRun *run = fb_test_cli ("run", path, DEVICE, "--quick", "--json", option, NULL);

  g_assert_cmpstr (run->status == 0 ? "" : run->out, ==, "");
  return run;
}

/* The keys of these objects have slashes. */
static double
figure (JsonObject *report, const char *part, const char *path, const char *key)
{
  return fb_json_get_real (fb_json_get_object (fb_json_as_object (json_at (report, part)), path),
                           key, NAN);
}

static void
test_health (Rig *rig)
{
  g_autoptr (FbTestRun) sound = run_with (rig, PASSES ("2", "y"), "--health");
  g_autoptr (FbTestRun) run = run_with (rig, PASSES ("30000", "y"), "--health");

  g_assert_true (JSON_NODE_HOLDS_NULL (json_at (sound->report, "health/first_bad")));
  g_assert_cmpfloat (figure (sound->report, "health", "layers/16/centred:y", "max"), ==, 3);
  g_assert_cmpfloat (figure (sound->report, "health", "layers/17/mlp/up:y", "min"), ==, -6);
  FB_JSON_EACH_MEMBER (wire, type, fb_json_get_object (sound->report, "tensors"))
    g_assert_cmpfloat (figure (sound->report, "health", wire, "nan"), ==, 0);

  g_assert_cmpstr (text_at (run->report, "health/first_bad"), ==, "layers/17/mlp/up");
  g_assert_cmpfloat (figure (run->report, "health", "layers/17/mlp/up:y", "inf"), ==, 2);
  g_assert_cmpfloat (figure (run->report, "health", "layers/17/mlp/up:y", "max"), ==, 30000);
  g_assert_cmpfloat (figure (run->report, "health", "layers/31/centred:y", "nan"), ==, 4);
  fb_assert_contains (run->out, "begins here: 2 cells are infinite, the first at [0].");
}

static void
test_first_bad (Rig *rig)
{
#define NODE(id, op, inputs) ",{'id': '" id "', 'op': '" op "', 'inputs': {" inputs "}}"
#define START                                                                                      \
  "{'id': 'x', 'op': 'input', 'attrs': {'fill': {'kind': 'values', 'values': [1, -1, 100]}}},"     \
  "{'id': 'mask', 'op': 'constant', 'attrs': {'value': [0, '-inf', 0]}}" NODE (                    \
    "masked", "add", "'a': 'mask', 'b': 'x'")
  static const struct {
    const char *nodes, *first_bad;
  } cases[] = {
    { START NODE ("y", "softmax", "'x': 'masked'"), NULL },
    { START, "masked" },
    { START NODE ("big", "exp", "'x': 'x'") NODE ("y", "add", "'a': 'masked', 'b': 'big'"), "big" },
    { START NODE ("root", "sqrt", "'x': 'x'") NODE ("y", "add", "'a': 'mask', 'b': 'root'"),
      "root" },
    { START NODE ("copy", "identity", "'x': 'mask'") NODE ("y", "sub", "'a': 'copy', 'b': 'copy'")
        NODE ("z", "mul", "'a': 'x', 'b': 'x'") NODE ("out", "output", "'x': 'z'"),
      NULL },
    { "{'id': 'x', 'op': 'input', 'attrs': {'fill': {'kind': 'values', 'values': [1, "
      "'nan']}}}" NODE ("y", "neg", "'x': 'x'"),
      "x" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (FbTestRun) run = run_with (rig, cases[i].nodes, "--health");
    g_assert_cmpstr (fb_json_as_string (json_at (run->report, "health/first_bad"), NULL), ==,
                     cases[i].first_bad);
  }
}

/* More primitives than a stage takes, with a view and a far wire that cross every cut. */
static void
test_across_stages (Rig *rig)
{
  g_autoptr (GString) graph = g_string_new (
    "{'id': 'x', 'op': 'input', 'attrs': {'shape': [2, 3], 'fill': {'kind': 'range'}}},"
    "{'id': 'far', 'op': 'neg', 'inputs': {'x': 'x'}},"
    "{'id': 'view', 'op': 'slice', 'inputs': {'x': 'far'}, 'attrs': {'slices': [null, [1, 3]]}},"
    "{'id': 'n0', 'op': 'transpose', 'inputs': {'x': 'view'}},"
    "{'id': 'step', 'op': 'transpose', 'inputs': {'x': 'view'}}");
  const int count = is_cpu (rig) ? 2100 : 20;

  for (int i = 1; i <= count; i++)
    g_string_append_printf (
      graph, ",{'id': 'n%d', 'op': 'add', 'inputs': {'a': 'n%d', 'b': 'step'}}", i, i - 1);

  g_autoptr (FbTestRun) run = run_with (rig, graph->str, "--health");
  for (int i = 0; i <= count; i++) {
    g_autofree char *wire = g_strdup_printf ("n%d:y", i);
    g_assert_cmpfloat (figure (run->report, "health", wire, "min"), ==, -5 * (i + 1));
    g_assert_cmpfloat (figure (run->report, "health", wire, "max"), ==, -(i + 1));
  }
}

static FbTestRun *
run_compare (Rig *rig, const char *a, const char *b)
{
  g_autofree char *path_a = fb_test_graph_file ("a.json", "%s", a);
  g_autofree char *path_b = fb_test_graph_file ("other/b.json", "%s", b);

  return fb_test_cli ("compare", path_a, path_b, DEVICE, "--quick", "--json", NULL);
}

static void
test_compare (Rig *rig)
{
#define SCALED(seed, fill, factor, more)                                                           \
  "{'fuseboard': 1, 'seed': " seed ", 'nodes': ["                                                  \
  "{'id': 'x', 'op': 'input', 'attrs': {'shape': [4]" fill "}},"                                   \
  "{'id': 'noise', 'op': 'input', 'attrs': {'shape': [4]}},"                                       \
  "{'id': 'c', 'op': 'constant', 'attrs': {'value': " factor                                       \
  "}}" NODE ("up", "mul", "'a': 'x', 'b': 'c'") NODE ("root", "sqrt", "'x': 'up'")                 \
    NODE ("y", "output", "'x': 'up'") more "]}"
  g_autoptr (FbTestRun) run =
    run_compare (rig,
                 SCALED ("1", ", 'fill': {'kind': 'values', 'values': [-1, 1, 4, 0]}", "4.0",
                         NODE ("gone", "neg", "'x': 'x'")),
                 SCALED ("2", "", "9.0", NODE ("added", "abs", "'x': 'x'")));

  g_assert_cmpint (run->status, ==, 0);
  g_assert_cmpfloat_with_epsilon (real_at (run->report, "outputs/y/rel_l2"), 1.25, 1e-6);
  g_assert_cmpfloat (real_at (run->report, "outputs/y/max_abs"), ==, 20);
  g_assert_cmpfloat_with_epsilon (real_at (run->report, "nodes/up/rel_l2"), 1.25, 1e-6);
  /* Both have a NaN in the first cell. */
  g_assert_cmpfloat_with_epsilon (real_at (run->report, "nodes/root/rel_l2"), 0.5, 1e-6);
  g_assert_cmpfloat_with_epsilon (real_at (run->report, "nodes/root/max_abs"), 2, 1e-6);
  g_assert_cmpfloat (real_at (run->report, "nodes/x/max_abs"), ==, 0);
  g_assert_cmpfloat (real_at (run->report, "nodes/noise/max_abs"), ==, 0);
  g_assert_cmpstr (text_at (run->report, "only_a/0"), ==, "gone");
  g_assert_cmpstr (text_at (run->report, "only_b/0"), ==, "added");
  g_assert_true (fb_json_is_number (json_at (run->report, "time_us/b")));
  g_assert_cmpfloat (real_at (run->report, "memory/a"), >=, 32);
  fb_assert_contains (run->out, "takes the first one's fills for: x.");
}

static void
test_compare_blocks (Rig *rig)
{
  g_autoptr (GString) changed = g_string_new (PASSES ("2", "y"));
  g_assert_cmpuint (g_string_replace (changed, "'op': 'mul'", "'op': 'div'", 1), ==, 1);
  g_autoptr (FbTestRun) run = run_compare (rig, PASSES ("2", "y"), changed->str);
  g_autoptr (FbTestRun) broken = run_compare (rig, PASSES ("2", "y"), "{'id': 'y', 'op': 'neg'}");

  const char *first = NULL;
  FB_JSON_EACH_MEMBER (path, gap, fb_json_get_object (run->report, "nodes"))
    if (!first && fb_json_get_real (fb_json_as_object (gap), "max_abs", 0) > 0)
      first = path;
  g_assert_cmpstr (first, ==, "layers/17/mlp/up");
  g_assert_cmpfloat (figure (run->report, "nodes", "layers/16/centred", "max_abs"), ==, 0);
  g_assert_cmpfloat (figure (run->report, "nodes", "layers/17/mlp/up", "max_abs"), ==, 4.5);
  g_assert_cmpfloat_with_epsilon (real_at (run->report, "outputs/y/rel_l2"), 0.75, 1e-6);
  g_assert_cmpint (broken->status, ==, 1);
  fb_assert_contains (text_at (broken->report, "diagnostics/0/file"), "b.json");
}

static void
test_totals_and_trace (Rig *rig)
{
  g_autoptr (FbTestRun) run = run_with (rig, PASSES ("2", "y"), "--trace=trace.json");
  g_autofree char *path = fb_test_path ("trace.json");
  g_autoptr (JsonObject) trace = fb_json_load (path, NULL);
  double of_groups = 0, of_ops = 0, end = 0;
  int depth = 0, deepest = 0;

  FB_JSON_EACH_OBJECT (group, fb_json_get_array (run->report, "groups"))
    of_groups += fb_json_get_real (group, "time_us", 0);
  FB_JSON_EACH_MEMBER (op, total, fb_json_as_object (json_at (run->report, "totals/ops")))
    of_ops += fb_json_get_real (fb_json_as_object (total), "time_us", 0);
  g_assert_cmpfloat_with_epsilon (of_ops, of_groups, 0.1);
  g_assert_cmpfloat_with_epsilon (figure (run->report, "totals/blocks", "layers/*", "time_us"),
                                  of_groups, 0.1);

  FB_JSON_EACH_OBJECT (event, fb_json_get_array (trace, "traceEvents")) {
    const char *phase = fb_json_get_string (event, "ph", "");
    g_assert_cmpfloat_with_epsilon (fb_json_get_real (event, "ts", -1), end, 1e-6);
    end += fb_json_get_real (event, "dur", 0);
    depth += g_str_equal (phase, "B") - g_str_equal (phase, "E");
    deepest = MAX (deepest, depth);
  }
  g_assert_cmpint (depth, ==, 0);
  g_assert_cmpfloat_with_epsilon (end, of_groups, 0.1);
  if (is_cpu (rig)) {
    g_assert_cmpint (deepest, ==, 2);
    g_assert_cmpfloat (figure (run->report, "totals/blocks", "layers/*/mlp", "groups"), ==, 32);
    g_assert_cmpfloat (real_at (run->report, "totals/ops/reduce/groups"), ==, 32);
  }
}

/* Wherever it is computed, the reference is the same but for the order of its sums. */
static void
test_reference_on_device (Rig *rig)
{
  static const char *const examples[] = { "03-fp8-matmul", "08-attention-sink", "11-moe-layer" };

  for (gsize i = 0; i < G_N_ELEMENTS (examples); i++) {
    g_autofree char *name = g_strdup_printf ("data/examples/%s.fuse.json", examples[i]);
    g_autofree char *path = fb_test_source (name);
    g_autoptr (FbTestRun) here =
      fb_test_cli ("run", path, DEVICE, "--quick", "--json", "--reference=cpu", NULL);
    g_autoptr (FbTestRun) there =
      fb_test_cli ("run", path, DEVICE, "--quick", "--json", "--reference=device", NULL);

    g_assert_cmpstr (there->status == 0 ? "" : there->out, ==, "");
    FB_JSON_EACH_MEMBER (id, output, fb_json_get_object (there->report, "outputs")) {
      JsonObject *own = fb_json_get_object (fb_json_get_object (here->report, "outputs"), id);
      double expected = real_at (own, "error/rel_l2");
      g_assert_cmpfloat_with_epsilon (real_at (fb_json_as_object (output), "error/rel_l2"),
                                      expected, 0.05 * expected + 1e-12);
    }
  }

  /* The sum of 1 and 1e-9 is 1 in f32, so all of the difference is lost. */
  g_autofree char *path = fb_test_graph_file (
    "lossy.json",
    "{'id': 'x', 'op': 'constant', 'attrs': {'dtype': 'f32', 'value': [1, 1]}},"
    "{'id': 'tiny', 'op': 'constant', 'attrs': {'dtype': 'f32', 'value': [1e-9, 1e-9]}}" NODE (
      "sum", "add", "'a': 'x', 'b': 'tiny'") NODE ("y", "sub", "'a': 'sum', 'b': 'x'"));
  g_autoptr (FbTestRun) miss =
    fb_test_cli ("run", path, DEVICE, "--quick", "--json", "--reference=device", NULL);
  g_assert_cmpint (miss->status, ==, 1);
  g_assert_cmpfloat (real_at (miss->report, "outputs/y/error/rel_l2"), ==, 1);
}

/* The 32 gains are one row. Nothing but the product, its mean and their difference is alive. */
static void
test_peak (Rig *rig)
{
  g_autoptr (FbTestRun) run = run_with (rig, PASSES ("2", "y"), NULL);
  JsonObject *largest = fb_json_as_object (json_at (run->report, "peak/inputs/tensors/0"));

  g_assert_cmpfloat (real_at (run->report, "peak/inputs/bytes"), ==, 32 * 2 + 4 * 2);
  g_assert_cmpstr (text_at (largest, "node"), ==, "layers/0/mlp/gain");
  g_assert_cmpstr (text_at (largest, "passes"), ==, "layers/*/mlp/gain");
  g_assert_cmpfloat (real_at (largest, "count"), ==, 32);
  g_assert_cmpfloat (real_at (run->report, "peak/bytes"), ==,
                     real_at (run->report, is_cpu (rig) ? "memory" : "live_memory"));
  if (!is_cpu (rig))
    return;
  g_assert_cmpstr (text_at (run->report, "peak/node"), ==, "layers/0/centred");
  g_assert_cmpfloat (real_at (run->report, "peak/computed/bytes"), ==, 8 + 2 + 8);
}

/* Each weight fits, and all of them do not. */
static void
test_too_many_weights (Rig *rig)
{
  gint64 passes = (gint64)real_at (fb_client_get_device (rig->client), "memory") / (256 << 20) + 2;
  g_autofree char *path = fb_test_graph_file (
    "g.json",
    "{'fuseboard': 1, 'blocks': {'layer': {'nodes': [{'id': 'x', 'op': 'argument'},"
    "{'id': 'w', 'op': 'input', 'attrs': {'shape': [8192, 8192]}},"
    "{'id': 'mm', 'op': 'matmul', 'inputs': {'a': 'x', 'b': 'w'}},"
    "{'id': 'y', 'op': 'output', 'inputs': {'x': 'mm'}}]}}, 'nodes': ["
    "{'id': 'x', 'op': 'input', 'attrs': {'shape': [1, 8192]}},"
    "{'id': 'layers', 'op': 'block', 'inputs': {'x': 'x'}, 'attrs': {'block': 'layer', "
    "'repeat': %" G_GINT64_FORMAT "}}]}",
    passes);
  g_autoptr (FbTestRun) run = fb_test_cli ("run", path, "--device=cpu", NULL);

  g_assert_cmpint (run->status, !=, 0);
  fb_assert_contains (run->err, "The inputs and weights need");
}

/* script gives the command a terminal. */
static void
test_progress (void)
{
  use_real_worker ();
  g_autofree char *path = fb_test_graph_file (
    "g.json", "{'id': 'x', 'op': 'input', 'attrs': {'shape': [4]}}" NODE ("y", "neg", "'x': 'x'"));
  g_autofree char *program = fb_test_built ("app/fuseboard");
  g_autofree char *quoted = g_shell_quote (program), *graph = g_shell_quote (path);
  g_autofree char *command =
    g_strdup_printf ("TERM=xterm %s run %s --device=cpu --health", quoted, graph);
  g_autoptr (FbTestRun) shown =
    fb_test_spawn ((const char *[]){ "script", "-qec", command, "/dev/null", NULL }, NULL);
  g_autoptr (FbTestRun) piped = fb_test_cli ("run", path, "--device=cpu", "--health", NULL);

  g_assert_cmpint (shown->status, ==, 0);
  fb_assert_contains (shown->out, "░ Checking every tensor, 0 of 2");
  g_assert_cmpstr (piped->err, ==, "");
}

static void
test_estimate (void)
{
  use_real_worker ();
  g_autofree char *path = fb_test_graph_file ("g.json", "%s", PASSES ("2", "y"));
  g_autoptr (FbTestRun) run = fb_test_cli ("plan", path, "--target=h200", "--json", NULL);
  int n_kernels = 0;

  if (run->status == 3) {
    fb_test_skip_without_gpu ("cuDNN is not installed");
    return;
  }
  FB_JSON_EACH_OBJECT (group, fb_json_get_array (run->report, "groups"))
    n_kernels += !g_str_equal (fb_json_get_string (group, "by", ""), "view");
  g_assert_cmpint (n_kernels, >, 0);
  g_assert_cmpfloat (real_at (run->report, "estimate_us"), >, n_kernels);
  g_assert_cmpfloat (real_at (run->report, "estimate_us"), <, 5 * n_kernels);
}

void
add_analysis_tests (const char *device)
{
  add_device_test ("/analysis/health", device, test_health);
  add_device_test ("/analysis/first-bad", device, test_first_bad);
  add_device_test ("/analysis/across-stages", device, test_across_stages);
  add_device_test ("/analysis/compare", device, test_compare);
  add_device_test ("/analysis/compare-blocks", device, test_compare_blocks);
  add_device_test ("/analysis/totals-and-trace", device, test_totals_and_trace);
  add_device_test ("/analysis/peak", device, test_peak);
  add_device_test ("/analysis/reference-on-device", device, test_reference_on_device);
  if (g_str_equal (device, "cpu"))
    add_device_test ("/analysis/too-many-weights", device, test_too_many_weights);
  g_test_add_func ("/analysis/progress", test_progress);
  g_test_add_func ("/analysis/estimate", test_estimate);
}
