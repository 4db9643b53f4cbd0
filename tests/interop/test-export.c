#include "base/error.h"
#include "cpu/cpu.h"
#include "graph/expand.h"
#include "graph/flatten.h"
#include "plan/plan.h"
#include "samples.h"
#include "tests.h"

#define LINEAR                                                                                     \
  "{'id': 'x', 'op': 'input', 'attrs': {'dtype': 'bf16', 'shape': [8, 16]}},"                      \
  "{'id': 'w', 'op': 'input', 'attrs': {'dtype': 'bf16', 'shape': [16, 32]}},"                     \
  "{'id': 'mm', 'op': 'matmul', 'inputs': {'a': 'x', 'b': 'w'}}"
#define IMAGE                                                                                      \
  "{'id': 'x', 'op': 'input', 'attrs': {'shape': [1, 4, 6, 6], 'layout': 'channels_last'}}"

typedef struct {
  FbProgram *program;
  GPtrArray *tensors;
} Run;

static FbTensor *
find_in_run (const char *name, gpointer data)
{
  Run *run = data;
  for (guint i = 0; i < run->program->results->len; i++) {
    const FbTensor *tensor = run->tensors->pdata[i];
    if (g_str_equal (((FbResult *)run->program->results->pdata[i])->name, name))
      return fb_tensor_view (tensor, &tensor->type, 0);
  }
  return NULL;
}

static gboolean
names_a_node (const char *message, FbGraph *graph)
{
  FB_EACH (FbNode, node, fb_graph_get_nodes (fb_graph_get_flat (graph))) {
    g_autofree char *before = g_strconcat (node->id, ": ", NULL);
    g_autofree char *after = g_strconcat ("(in ", node->id, ")", NULL);
    if (g_str_has_prefix (message, before) || g_str_has_suffix (message, after))
      return TRUE;
  }
  return FALSE;
}

/* FALSE if the dialect cannot hold it, for which the error must name one of its nodes. */
static gboolean
go_and_return (const FbSample *sample, FbExportFormat format)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (FbExport) export = fb_export_new (&(FbExportRequest){ format, sample->graph }, &error);
  if (!export) {
    g_assert_error (error, FB_ERROR, FB_ERROR_REFUSED);
    if (!names_a_node (error->message, sample->graph))
      g_test_fail_printf ("%s: no node is named in: %s", sample->name, error->message);
    return FALSE;
  }

  g_autoptr (FbGraph) back =
    fb_sample_import (g_bytes_get_data (export->files->pdata[0], NULL), NULL);
  if (!fb_graph_check (back, &error)) {
    g_test_message ("%s: %s", sample->name, error->message);
    g_test_fail ();
    return TRUE;
  }
  g_autoptr (FbProgram) program = fb_graph_expand (back, NULL);
  g_autoptr (GPtrArray) tensors = fb_cpu_run (program, FB_CPU_AS_TYPED, NULL, &error);
  g_assert_no_error (error);
  fb_sample_check (sample, find_in_run, &(Run){ program, tensors }, FALSE, FALSE);
  return TRUE;
}

static void
test_examples_return (void)
{
  static const char *const must_hold[] = { "first-graph",  "grouped-matmul", "fp8-matmul",
                                           "softmax-sink", "slice",          "attention-by-hand" };
  g_autoptr (GPtrArray) samples = fb_samples_new ();
  fb_samples_add_examples (samples);
  fb_samples_add (samples, "odd-names", fb_sample_of_odd_names ());

  FB_EACH (FbSample, sample, samples) {
    gboolean is_held = go_and_return (sample, FB_EXPORT_FRONTEND_JSON);
    for (gsize i = 0; i < G_N_ELEMENTS (must_hold); i++)
      if (g_str_has_suffix (sample->name, must_hold[i]))
        g_assert_true (is_held && go_and_return (sample, FB_EXPORT_FRONTEND_JSON_1));
  }
}

static void
test_ops_return (void)
{
  g_autoptr (GPtrArray) samples = fb_samples_new ();
  guint n_held = 0;
  fb_samples_add_ops (samples, (FbCase){ .dtype = FB_F32, .layout = FB_CASE_DENSE }, NULL);
  fb_samples_add_ops (samples, (FbCase){ .dtype = FB_F32, .layout = FB_CASE_STRIDED }, NULL);
  fb_samples_add_ops (samples, (FbCase){ .dtype = FB_BF16, .layout = FB_CASE_NATIVE }, NULL);
  FB_EACH (FbSample, sample, samples)
    n_held += go_and_return (sample, FB_EXPORT_FRONTEND_JSON);
  g_test_message ("The JSON holds %u of %u", n_held, samples->len);
  g_assert_cmpuint (n_held, >, samples->len / 3);
}

/* The first rows see no key, and are zeros. With one key, the softmax reduces nothing. */
static void
test_masked_rows_return (void)
{
  for (int keys = 1; keys <= 2; keys++) {
    g_autoptr (FbGraph) graph =
      fb_test_graph ("{'id': 'q', 'op': 'input', 'attrs': {'shape': [1, 2, 5, 8]}},"
                     "{'id': 'k', 'op': 'input', 'attrs': {'shape': [1, 2, %d, 8]}},"
                     "{'id': 'o', 'op': 'sdpa', 'inputs': {'q': 'q', 'k': 'k', 'v': 'k'},"
                     " 'attrs': {'causal': true, 'align': 'bottom_right'}},"
                     "{'id': 'y', 'op': 'output', 'inputs': {'x': 'o'}}",
                     keys);
    g_assert_true (go_and_return (&(FbSample){ "masked-rows", graph }, FB_EXPORT_FRONTEND_JSON));
  }
}

static void
test_grouped_compute_type (void)
{
  static const char *const cases[][2] = { { "i8", "INT32" }, { "bf16", "FLOAT" } };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (FbGraph) graph = fb_test_graph (
      "{'id': 'x', 'op': 'input', 'attrs': {'dtype': '%s', 'shape': [64, 32]}},"
      "{'id': 'w', 'op': 'input', 'attrs': {'dtype': '%s', 'shape': [1, 32, 16]}},"
      "{'id': 'start', 'op': 'input', 'attrs': {'dtype': 'i32', 'shape': [1], 'fill': {'kind': "
      "'range'}}},"
      "{'id': 'y', 'op': 'moe_grouped_matmul', 'inputs': {'token': 'x', 'weight': 'w', "
      "'first_token_offset': 'start'}}",
      cases[i][0], cases[i][0]);
    g_autoptr (FbExport) export =
      fb_export_new (&(FbExportRequest){ FB_EXPORT_FRONTEND_JSON, graph }, NULL);
    g_autoptr (JsonNode) json =
      fb_json_parse (g_bytes_get_data (export->files->pdata[0], NULL), -1, NULL);
    JsonObject *context = fb_json_get_object (fb_json_as_object (json), "context");

    g_assert_cmpstr (fb_json_get_string (context, "compute_data_type", ""), ==, cases[i][1]);
  }
}

static void
test_expansions_return_as_ops (void)
{
  static const char *const ops[] = { "softmax", "matmul_fp8", NULL };
  g_autoptr (GPtrArray) samples = fb_samples_new ();
  guint n_held = 0;
  fb_samples_add_ops (samples, (FbCase){ .dtype = FB_BF16, .size = FB_CASE_ODD }, ops);

  FB_EACH (FbSample, sample, samples) {
    g_autoptr (FbExport) export =
      fb_export_new (&(FbExportRequest){ FB_EXPORT_FRONTEND_JSON, sample->graph }, NULL);
    if (!export)
      continue;
    g_autoptr (FbGraph) back =
      fb_sample_import (g_bytes_get_data (export->files->pdata[0], NULL), NULL);
    guint n_same = 0;
    FB_EACH (FbNode, node, fb_graph_get_nodes (back))
      n_same += node->op == fb_graph_find (sample->graph, "node")->op;
    if (n_same != 1) {
      g_test_message ("%s comes back in pieces", sample->name);
      g_test_fail ();
    }
    n_held++;
  }
  g_assert_cmpuint (n_held, >, samples->len / 2);
}

static void
test_names_and_ranks (void)
{
  g_autoptr (FbGraph) graph = fb_sample_of_odd_names ();
  g_autofree char *text = fb_sample_export (graph, FB_EXPORT_FRONTEND_JSON_1);
  g_autoptr (FbGraph) back = fb_sample_import (text, NULL);

  FB_EACH (FbNode, node, fb_graph_get_nodes (graph)) {
    const FbNode *twin = fb_graph_find (back, node->id);
    g_assert_nonnull (twin);
    g_assert_true (twin->op == node->op);
    g_assert_cmpstr (twin->label, ==, node->label);
    g_assert_cmpint (fb_node_get_type (twin, 0)->rank, ==, 3);
  }
}

static void
test_refusals (void)
{
  static const struct {
    const char *nodes, *message;
  } cases[] = {
    { IMAGE ", {'id': 'up', 'op': 'resample', 'inputs': {'x': 'x'}, "
            "'attrs': {'mode': 'bilinear', 'scale': 2}}",
      "up: the JSON cannot hold its stride" },
    { IMAGE
      ", {'id': 'cat', 'op': 'concat', 'inputs': {'x0': 'x', 'x1': 'x'}, 'attrs': {'axis': 1}}",
      "cat: cudnn-frontend cannot read a CONCATENATE" },
    { IMAGE ", {'id': 'turn', 'op': 'atan2', 'inputs': {'a': 'x', 'b': 'x'}}", "turn: " },
    { IMAGE ", {'id': 'bad', 'op': 'matmul', 'inputs': {'a': 'x'}}", "bad: " },
    { "", "the graph is empty" },
  };

  for (gsize i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (FbGraph) graph = fb_test_graph ("%s", cases[i].nodes);
    g_autoptr (GError) error = NULL;
    g_assert_null (fb_export_new (&(FbExportRequest){ FB_EXPORT_FRONTEND_JSON, graph }, &error));
    fb_assert_contains (error->message, cases[i].message);
  }
}

/* A report in which cuDNN runs the first group alone, and refuses the whole. */
static JsonObject *
report_on (FbGraph *graph)
{
  g_autoptr (FbProgram) program = fb_graph_expand (graph, NULL);
  g_autoptr (FbPlan) plan = fb_plan_new (program, NULL, NULL);
  return fb_test_object (
    "{'whole_graph': {'accepted': false, 'why': 'two kernels'}, 'groups': ["
    "{'key': '%s', 'by': 'cudnn', 'candidates': "
    "[{'id': 'e7', 'by': 'cudnn', 'state': 'wrong', 'engine': 7, 'knobs': {'TILE_M': 3}}]},"
    "{'key': '%s', 'by': 'kernel', 'why': 'no engine for rows'}]}",
    ((FbGroup *)plan->groups->pdata[0])->key, ((FbGroup *)plan->groups->pdata[1])->key);
}

static const char *
first_warning (const FbExport *export)
{
  g_assert_cmpuint (export->warnings->len, >, 0);
  return ((FbDiagnostic *)export->warnings->pdata[0])->message;
}

static void
test_groups (void)
{
  g_autoptr (FbGraph) graph =
    fb_test_graph (LINEAR ", {'id': 'p', 'op': 'softmax', 'inputs': {'x': 'mm'}}");
  g_autoptr (JsonObject) report = report_on (graph);
  FbExportRequest request = { FB_EXPORT_FRONTEND_JSON, graph, report };

  g_autoptr (FbExport) whole = fb_export_new (&request, NULL);
  g_assert_true (whole->offers_groups);
  fb_assert_contains (first_warning (whole), "two kernels");

  request.per_group = TRUE;
  g_autoptr (FbExport) parts = fb_export_new (&request, NULL);
  g_autofree char *path = fb_test_path ("a.b.json");
  g_auto (GStrv) paths = fb_export_write (parts, path, NULL);
  g_assert_cmpuint (g_strv_length (paths), ==, 1);
  g_assert_true (g_str_has_suffix (paths[0], "/a.b-group1.json"));
  fb_assert_contains (first_warning (parts), "Group 2 (p) has no file");

  request = (FbExportRequest){ FB_EXPORT_CPP, graph, report };
  g_autoptr (FbExport) cpp = fb_export_new (&request, NULL);
  fb_assert_contains (g_bytes_get_data (cpp->files->pdata[0], NULL),
                      "Group 2 (p) is left out: no engine for rows");

  request.report = NULL;
  g_autoptr (FbExport) unasked = fb_export_new (&request, NULL);
  fb_assert_contains (first_warning (unasked), "cuDNN could not be asked");
}

static void
test_reproducer (void)
{
  g_autoptr (FbGraph) graph =
    fb_test_graph (LINEAR ", {'id': 'p', 'op': 'softmax', 'inputs': {'x': 'mm'}}");
  g_autoptr (JsonObject) report = report_on (graph);
  JsonObject *group = fb_json_as_object (fb_json_at (fb_json_get_array (report, "groups"), 0));
  FbExportRequest request = {
    FB_EXPORT_PYTHON,
    graph,
    report,
    .group = fb_json_get_string (group, "key", NULL),
    .candidate = fb_json_as_object (fb_json_at (fb_json_get_array (group, "candidates"), 0)),
  };

  g_autoptr (FbExport) export = fb_export_new (&request, NULL);
  const char *code = g_bytes_get_data (export->files->pdata[0], NULL);
  fb_assert_contains (code, "create_execution_plan(7, {cudnn.knob_type.TILE_M: 3})");
  fb_assert_contains (code, "mm = x @ w");
  g_assert_null (strstr (code, "softmax"));

  g_autoptr (GError) error = NULL;
  request.group = "gone";
  g_assert_null (fb_export_new (&request, &error));
  fb_assert_contains (error->message, "no longer has that group");
}

void
fb_add_export_tests (void)
{
  g_test_add_func ("/export/examples-return", test_examples_return);
  g_test_add_func ("/export/ops-return", test_ops_return);
  g_test_add_func ("/export/masked-rows-return", test_masked_rows_return);
  g_test_add_func ("/export/grouped-compute-type", test_grouped_compute_type);
  g_test_add_func ("/export/expansions-return-as-ops", test_expansions_return_as_ops);
  g_test_add_func ("/export/names-and-ranks", test_names_and_ranks);
  g_test_add_func ("/export/refusals", test_refusals);
  g_test_add_func ("/export/groups", test_groups);
  g_test_add_func ("/export/reproducer", test_reproducer);
}
