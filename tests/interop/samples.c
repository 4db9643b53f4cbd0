#include "samples.h"

#include "base/error.h"
#include "cpu/compare.h"
#include "cpu/cpu.h"
#include "gradient-cases.h"
#include "graph/edit.h"
#include "graph/expand.h"
#include "interop/frontend/import/import.h"
#include "tensor/file.h"

static void
sample_free (FbSample *sample)
{
  g_free (sample->name);
  g_object_unref (sample->graph);
  g_free (sample);
}

GPtrArray *
fb_samples_new (void)
{
  return g_ptr_array_new_with_free_func ((GDestroyNotify)sample_free);
}

void
fb_samples_add (GPtrArray *samples, const char *name, FbGraph *graph)
{
  FbSample sample = { g_strcanon (g_strdup (name), G_CSET_a_2_z G_CSET_DIGITS, '-'), graph };
  g_ptr_array_add (samples, g_memdup2 (&sample, sizeof sample));
}

void
fb_samples_add_examples (GPtrArray *samples)
{
  g_autofree char *folder = fb_test_source ("data/examples");
  g_autoptr (GDir) dir = g_dir_open (folder, 0, NULL);
  guint before = samples->len;

  for (const char *name; (name = g_dir_read_name (dir));) {
    g_autofree char *path = g_build_filename (folder, name, NULL);
    g_autofree char *stem = g_strndup (name, strcspn (name, "."));
    if (g_str_has_suffix (name, ".fuse.json"))
      fb_samples_add (samples, stem, fb_graph_load (path, NULL));
  }
  g_assert_cmpuint (samples->len, >, before);
}

static gboolean
is_among (JsonObject *entry, const char *const *ops)
{
  for (; ops && *ops; ops++)
    if (fb_case_has_op (entry, *ops))
      return TRUE;
  return ops == NULL;
}

void
fb_samples_add_ops (GPtrArray *samples, FbCase form, const char *const *ops)
{
  g_autoptr (JsonObject) table = fb_cases_load ();
  FB_JSON_EACH_OBJECT (entry, fb_json_get_array (table, "cases")) {
    if (!is_among (entry, ops))
      continue;
    form.entry = entry;
    FbGraph *graph = fb_case_graph (&form);
    FbNode *node = fb_graph_find (graph, "node");
    FB_JSON_EACH_MEMBER (port, expected, fb_json_get_object (entry, "expected")) {
      g_autofree char *id = g_strconcat ("out_", port, NULL);
      g_assert_true (fb_graph_connect (graph, node, fb_port_find (node->op->outputs, port),
                                       fb_graph_add (graph, "output", id, NULL), "x", NULL));
      if (form.first_only)
        break;
    }
    g_autofree char *name = g_strdup_printf ("%s-%s-%d%d", fb_json_get_string (entry, "name", ""),
                                             fb_dtype_name (form.dtype), form.size, form.layout);
    fb_samples_add (samples, name, graph);
  }
}

void
fb_samples_add_gradients (GPtrArray *samples)
{
  g_autoptr (JsonObject) table = fb_cases_load ();

  fb_cases_add_gradients (fb_json_get_array (table, "cases"));
  FB_JSON_EACH_OBJECT (entry, fb_json_get_array (table, "cases"))
    FB_JSON_EACH_MEMBER (port, gradients, fb_json_get_object (entry, "gradients")) {
      g_autofree char *name =
        g_strdup_printf ("grad-%s-%s", fb_json_get_string (entry, "name", ""), port);

      fb_samples_add (samples, name, fb_gradient_case_graph (&(FbCase){ entry, FB_F32 }, port));
    }
}

FbGraph *
fb_sample_of_odd_names (void)
{
  return fb_test_graph (
    "{'fuseboard': 1, 'title': 'coding: rot13 \\'\\'\\' \\\\', 'note': 'a\\nraise SystemExit(9)',"
    " 'nodes': ["
    "{'id': 'class', 'op': 'input', 'attrs': {'dtype': 'f16', 'shape': [16, 32]}},"
    "{'id': '重み', 'op': 'input', 'attrs': {'dtype': 'f16', 'shape': [32, 16]}},"
    "{'id': 'assert', 'op': 'input', 'attrs': {'dtype': 'f16', 'shape': [16]}},"
    "{'id': 'torch', 'op': 'matmul', 'inputs': {'a': 'class', 'b': '重み'},"
    " 'label': '<b>&amp; \\' */ ?\?/', 'note': 'x\\r#error\\u2028raise SystemExit(9) \\\\'},"
    "{'id': '1.a-b', 'op': 'add', 'inputs': {'a': 'torch', 'b': 'assert'}},"
    "{'id': '1_a.b', 'op': 'relu', 'inputs': {'x': '1.a-b'}},"
    "{'id': 'NULL', 'op': 'output', 'inputs': {'x': '1_a.b'}},"
    "{'id': 'größe', 'op': 'output', 'inputs': {'x': '1_a.b'}}]}");
}

static void
keep_result (GObject *source, GAsyncResult *result, gpointer data)
{
  *(GAsyncResult **)data = g_object_ref (result);
}

JsonObject *
fb_sample_plan (FbGraph *graph)
{
  g_autoptr (GAsyncResult) result = NULL;
  g_autoptr (GError) error = NULL;

  fb_export_plan (graph, NULL, NULL, keep_result, &result);
  while (!result)
    g_main_context_iteration (NULL, TRUE);
  JsonObject *report = fb_export_plan_finish (result, &error);
  if (!report)
    g_assert_error (error, FB_ERROR, FB_ERROR_DEVICE);
  return report;
}

char *
fb_sample_export (FbGraph *graph, FbExportFormat format)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (FbExport) export = fb_export_new (&(FbExportRequest){ format, graph }, &error);
  g_assert_no_error (error);
  GBytes *bytes = export->files->pdata[0];
  return g_strndup (g_bytes_get_data (bytes, NULL), g_bytes_get_size (bytes));
}

FbGraph *
fb_sample_import (const char *text, GPtrArray *warnings)
{
  g_autoptr (GError) error = NULL;
  g_autoptr (GPtrArray) found = fb_import_scan (text, strlen (text), warnings, &error);
  g_assert_no_error (error);
  g_assert_cmpuint (found->len, ==, 1);
  FbGraph *graph = fb_import_graph (found->pdata[0], warnings, &error);
  g_assert_no_error (error);
  return graph;
}

static void
compare (const FbSample *sample, const char *name, const FbTensor *found, const FbTensor *expected,
         double tolerance)
{
  if (!fb_tensor_file_fits (&found->type, &expected->type)) {
    g_autofree char *shape = fb_type_format_shape (&found->type);
    g_test_message ("%s: %s has the shape %s", sample->name, name, shape);
    g_test_fail ();
    return;
  }

  FbType flat = fb_type (found->type.dtype, found->type.rank, found->type.shape);
  FbType shaped = fb_type (found->type.dtype, expected->type.rank, expected->type.shape);
  g_autoptr (FbTensor) dense = fb_tensor_convert (found, &flat, NULL);
  g_autoptr (FbTensor) view = fb_tensor_view (dense, &shaped, 0);
  FbComparison comparison = fb_compare (view, expected, tolerance);
  if (!comparison.ok) {
    g_test_message ("%s: %s is off by %g, where %g is allowed", sample->name, name,
                    comparison.rel_l2, tolerance);
    g_test_fail ();
  }
}

guint
fb_sample_check (const FbSample *sample, FbOutputFinder find, gpointer data, gboolean on_gpu,
                 gboolean may_lack)
{
  g_autoptr (FbProgram) program = fb_graph_expand (sample->graph, NULL);
  g_autoptr (GPtrArray) expected = fb_cpu_run (program, FB_CPU_AS_TYPED, NULL, NULL);
  guint count = 0;

  for (guint i = 0; i < program->results->len; i++) {
    const FbResult *result = program->results->pdata[i];
    g_autoptr (FbTensor) found = find (result->name, data);
    if (found) {
      compare (sample, result->name, found, expected->pdata[i],
               fb_tolerance (program, result->value, on_gpu && program->tf32));
      count++;
    } else if (!may_lack) {
      g_test_message ("%s: %s is missing", sample->name, result->name);
      g_test_fail ();
    }
  }
  return count;
}
