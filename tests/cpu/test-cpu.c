/* The host back end as the worker uses it, and its kernels at sizes that take several blocks and
 * threads. tests/ops has the values of every op. */
#include "agree.h"
#include "base/error.h"
#include "cpu/cpu.h"
#include "graph/expand.h"
#include "support/support.h"
#include "tests.h"

#define RANGE(id, dtype, shape, more)                                                              \
  "{'id': '" id "', 'op': 'input', 'attrs': {'dtype': '" dtype "', 'shape': " shape more           \
  ", 'fill': {'kind': 'range'}}}"

static const char layer[] = "{'id': 'x', 'op': 'input', 'attrs': {'shape': [4, 6]}},"
                            "{'id': 't', 'op': 'transpose', 'inputs': {'x': 'x'}},"
                            "{'id': 'mm', 'op': 'matmul', 'inputs': {'a': 'x', 'b': 't'}},"
                            "{'id': 'act', 'op': 'relu', 'inputs': {'x': 'mm'}}";

FbProgram *
program_of (const char *nodes)
{
  g_autoptr (FbGraph) graph = fb_test_graph ("%s", nodes);
  g_autoptr (GError) error = NULL;

  fb_graph_check (graph, &error);
  g_assert_no_error (error);
  return fb_graph_expand (graph, NULL);
}

static GPtrArray *
run (const char *nodes, GError **error)
{
  g_autoptr (FbProgram) program = program_of (nodes);

  return fb_cpu_run (program, FB_CPU_AS_TYPED, NULL, error);
}

static void
keep_report (JsonObject *report, GPtrArray *tensors, gboolean final, gpointer reports)
{
  fb_json_set (report, "final", fb_json_bool (final));
  fb_json_set (report, "has_tensors", fb_json_bool (tensors != NULL));
  json_array_add_object_element (reports, json_object_ref (report));
}

static void
test_reports (void)
{
  FbBackend *cpu = fb_cpu_backend_new ();
  g_autoptr (FbProgram) program = program_of (layer);
  g_autoptr (JsonArray) reports = json_array_new ();
  g_autoptr (JsonObject) device = cpu->describe (cpu);
  FbRequest request = { program, .effort = FB_EFFORT_PLAN, .live = TRUE, .publish = keep_report,
                        .data = reports };
  g_autoptr (GString) groups = g_string_new (NULL);

  g_assert_cmpstr (fb_json_get_string (device, "kind", NULL), ==, "cpu");
  g_assert_cmpint (fb_json_get_int (device, "memory", 0), >, 1 << 20);
  g_assert_true (cpu->run (cpu, &request, NULL));
  request.effort = FB_EFFORT_TUNED;
  g_assert_true (cpu->run (cpu, &request, NULL));

  JsonObject *plan = json_array_get_object_element (reports, 0);
  JsonObject *last = json_array_get_object_element (reports, json_array_get_length (reports) - 1);
  g_assert_false (fb_json_get_bool (plan, "has_tensors", TRUE));
  g_assert_null (fb_json_get (plan, "time_us"));
  g_assert_true (fb_json_get_bool (last, "final", FALSE));
  g_assert_true (fb_json_get_bool (fb_json_get_object (last, "time_us"), "tuned", FALSE));
  FB_JSON_EACH_OBJECT (group, fb_json_get_array (last, "groups")) {
    g_string_append_printf (
      groups, "%s %s %g %g;",
      fb_json_as_string (fb_json_at (fb_json_get_array (group, "nodes"), 0), ""),
      fb_json_get_string (group, "by", ""), fb_json_get_real (group, "flops", 0),
      fb_json_get_real (group, "bytes", 0));
    g_assert_cmpfloat (fb_json_get_real (group, "time_us", -1), >=, 0);
  }
  g_assert_cmpstr (groups->str, ==, "t view 0 0;mm cpu 192 160;act cpu 16 128;");
  cpu->free (cpu);
}

static GPtrArray *
run_on (FbBackend *cpu, const char *nodes, FbEffort effort)
{
  g_autoptr (FbProgram) program = program_of (nodes);

  return fb_test_run_on (cpu, program, FB_ENGINES_CUDNN, effort, NULL, NULL);
}

static void
test_keeps_inputs (void)
{
  static const char one[] = RANGE ("x", "f32", "[5]", ""), other[] = RANGE ("x", "f32", "[6]", "");
  FbBackend *cpu = fb_cpu_backend_new ();
  GPtrArray *runs[] = { run_on (cpu, one, FB_EFFORT_FIRST), NULL, NULL, NULL, NULL };

  runs[1] = run_on (cpu, other, FB_EFFORT_VALUES); /* a probe, which must not evict it */
  runs[2] = run_on (cpu, one, FB_EFFORT_FIRST);
  runs[3] = run_on (cpu, other, FB_EFFORT_FIRST);
  runs[4] = run_on (cpu, one, FB_EFFORT_FIRST);
  g_assert_true (((FbTensor *)runs[0]->pdata[0])->data == ((FbTensor *)runs[2]->pdata[0])->data);
  g_assert_true (((FbTensor *)runs[0]->pdata[0])->data != ((FbTensor *)runs[4]->pdata[0])->data);
  for (gsize i = 0; i < G_N_ELEMENTS (runs); i++)
    g_ptr_array_unref (runs[i]);
  cpu->free (cpu);
}

static gpointer
cancel_soon (gpointer cancellable)
{
  g_usleep (20000);
  g_cancellable_cancel (cancellable);
  return NULL;
}

/* One primitive that would take hours. */
static void
test_cancel (void)
{
  g_autoptr (FbProgram) program = program_of (RANGE (
    "x", "f32", "[1, 1, 1]", "") ", {'id': 'p', 'op': 'resample', 'inputs': {'x': 'x'}, 'attrs': "
                                 "{'mode': 'max', 'window': 1e6, 'padding': 1.5e6, 'stride': 1}}");
  g_autoptr (GCancellable) cancellable = g_cancellable_new ();
  g_autoptr (GError) error = NULL;
  GThread *thread = g_thread_new ("cancel", cancel_soon, cancellable);

  g_assert_null (fb_cpu_run (program, FB_CPU_AS_TYPED, cancellable, &error));
  g_assert_error (error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
  g_thread_join (thread);
}

static void
test_too_large (void)
{
  g_autoptr (GError) error = NULL;

  g_assert_null (run (
    RANGE ("a", "f64", "[1e6, 1]", "") "," RANGE (
      "b", "f64", "[1e6]", "") ", {'id': 'outer', 'op': 'mul', 'inputs': {'a': 'a', 'b': 'b'}}",
    &error));
  g_assert_error (error, FB_ERROR, FB_ERROR_NO_MEMORY);
  fb_assert_contains (error->message, "outer: needs 7.28 TiB of memory");
}

static void
test_bad_index (void)
{
  static const char *const cases[][2] = {
    { "'gather', 'inputs': {'x': 'x', 'indices': 'i'}", "pick: indices[3] is 3" },
    { "'gather_elements', 'inputs': {'x': 'x', 'indices': 'i'}", "pick: indices[3] is 3" },
    { "'scatter', 'inputs': {'x': 'x', 'indices': 'i', 'updates': 'i'}", "pick: indices[3] is 3" },
    { "'cross_entropy', 'inputs': {'logits': 'm', 'targets': 'i'}",
      "pick: targets[3] is 3, but must be a class from 0 to 2" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (GError) error = NULL;
    g_autofree char *nodes = g_strdup_printf (
      RANGE ("x", "f32", "[3]", "") "," RANGE ("m", "f32", "[4, 3]", "") "," RANGE (
        "i", "i32", "[4]", "") ", {'id': 'pick', 'op': %s}",
      cases[i][0]);

    g_assert_null (run (nodes, &error));
    g_assert_error (error, FB_ERROR, FB_ERROR_INVALID);
    fb_assert_contains (error->message, cases[i][1]);
  }
}

static void
test_scalars (void)
{
  g_autoptr (GPtrArray) results =
    run (RANGE ("x", "f64", "[2]", "") "," RANGE (
           "n", "i64", "[2]",
           "") ","
               "{'id': 'tenth', 'op': 'constant', 'attrs': {'value': 0.1}},"
               "{'id': 'big', 'op': 'constant', 'attrs': {'value': 9007199254740993}},"
               "{'id': 'a', 'op': 'mul', 'inputs': {'a': 'x', 'b': 'tenth'}},"
               "{'id': 'b', 'op': 'add', 'inputs': {'a': 'n', 'b': 'big'}}",
         NULL);

  g_assert_cmpfloat (fb_tensor_get (results->pdata[0], 1), ==, 0.1);
  g_assert_cmpint (fb_tensor_get_int (results->pdata[1], 0), ==, 9007199254740993);
}

/* With a[i, k] = i·K + k and b[k, j] = k·N + j, the product has a closed form. */
static void
check_product (gint64 m, gint64 k, gint64 n, const char *dtype, const char *layout,
               const char *result)
{
  g_autofree char *nodes = g_strdup_printf (
    RANGE ("a", "%s", "[%d, %d]", ", 'layout': '%s'") "," RANGE (
      "b", "i32", "[%d, %d]",
      ", 'layout': '%s'") ","
                          "{'id': 'mm', 'op': 'matmul', 'inputs': {'a': 'a', 'b': 'b'}},"
                          "{'id': 'y', 'op': 'output', 'inputs': {'x': 'mm'}, 'attrs': {'layout': "
                          "'%s'}}",
    dtype, (int)m, (int)k, layout, (int)k, (int)n, layout, result);
  g_autoptr (GPtrArray) results = run (nodes, NULL);
  gint64 sum = k * (k - 1) / 2, squares = sum * (2 * k - 1) / 3;

  for (gint64 i = 0; i < m; i++)
    for (gint64 j = 0; j < n; j++)
      g_assert_cmpint (fb_tensor_get_int (results->pdata[0], i * n + j), ==,
                       i * k * (n * sum + k * j) + n * squares + j * sum);
}

static void
test_large_products (void)
{
  check_product (2051, 3, 19, "f64", "row_major", "col_major");
  check_product (3, 19, 2051, "f64", "col_major", "row_major");
  check_product (70, 2051, 131, "f64", "row_major", "row_major");
  check_product (131, 2051, 70, "f64", "col_major", "col_major");
  check_product (5, 2051, 33, "i64", "col_major", "row_major");
}

static void
test_large_maps (void)
{
  g_autoptr (GPtrArray) results = run (
    RANGE ("x", "f64", "[3, 301, 700]", ", 'layout': 'col_major'") "," RANGE (
      "row", "i32", "[700]", "") ","
                                 "{'id': 'start', 'op': 'sub', 'inputs': {'a': 'x', 'b': 'row'}},"
                                 "{'id': 'down', 'op': 'reduce', 'inputs': {'x': 'x'}, 'attrs': "
                                 "{'mode': 'sum', 'axes': [1]}},"
                                 "{'id': 'along', 'op': 'reduce', 'inputs': {'x': 'x'}, 'attrs': "
                                 "{'mode': 'mean', 'axes': [2]}}",
    NULL);

  for (gint64 i = 0; i < 3 * 301 * 700; i++)
    g_assert_cmpint (fb_tensor_get_int (results->pdata[0], i), ==, i - i % 700);
  for (gint64 i = 0; i < 3 * 700; i++)
    g_assert_cmpint (fb_tensor_get_int (results->pdata[1], i), ==,
                     301 * ((i / 700 * 301 + 150) * 700 + i % 700));
  for (gint64 i = 0; i < 3 * 301; i++)
    g_assert_cmpfloat (fb_tensor_get (results->pdata[2], i), ==, (double)i * 700 + 349.5);
}

/* More pixels than are unfolded at a time. Over x[i] = i, taps of 0, 1, … sum in closed form. */
static void
test_large_conv (void)
{
  g_autoptr (GPtrArray) results = run (
    RANGE ("x", "f64", "[1, 1, 12000]", "") "," RANGE (
      "w", "f64", "[1, 1, 100]", "") ","
                                     "{'id': 'y', 'op': 'conv', 'inputs': {'x': 'x', 'w': 'w'}}",
    NULL);

  for (gint64 o = 0; o < 11901; o++)
    g_assert_cmpint (fb_tensor_get_int (results->pdata[0], o), ==, o * 4950 + 328350);
}

int
main (int argc, char **argv)
{
  fb_test_init (&argc, &argv);
  g_test_add_func ("/cpu/reports", test_reports);
  g_test_add_func ("/cpu/keeps-inputs", test_keeps_inputs);
  g_test_add_func ("/cpu/cancel", test_cancel);
  g_test_add_func ("/cpu/too-large", test_too_large);
  g_test_add_func ("/cpu/bad-index", test_bad_index);
  g_test_add_func ("/cpu/scalars", test_scalars);
  g_test_add_func ("/cpu/large/products", test_large_products);
  g_test_add_func ("/cpu/large/maps", test_large_maps);
  g_test_add_func ("/cpu/large/conv", test_large_conv);
  add_compare_tests ();
  return g_test_run ();
}
