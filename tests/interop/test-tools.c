/* The exports, judged by PyTorch, by the real cudnn-frontend and by a C++ compiler. No GPU. */
#include "interop/frontend/import/import.h"
#include "tools.h"

#define NO_CUDNN "cuDNN is not installed"

static void
test_torch (gconstpointer tools)
{
  g_autofree char *python = fb_tools_torch (tools);
  g_autoptr (GPtrArray) samples = fb_samples_new ();
  fb_samples_add_examples (samples);
  fb_samples_add (samples, "odd-names", fb_sample_of_odd_names ());
  fb_samples_add_ops (samples, (FbCase){ .dtype = FB_F32, .size = FB_CASE_SMALL }, NULL);
  fb_samples_add_ops (samples, (FbCase){ .dtype = FB_BF16, .size = FB_CASE_ODD }, NULL);

  FB_EACH (FbSample, sample, samples)
    g_assert_true (fb_tools_export (sample, (FbExportRequest){ FB_EXPORT_TORCH }, TRUE));
  fb_tools_run (python, "run_exports.py", NULL, NULL);
  FB_EACH (FbSample, sample, samples)
    fb_tools_check (sample, FALSE, FALSE);
}

static void
check_loading (const FbTools *tools, const char *release, FbExportFormat format)
{
  g_autoptr (GPtrArray) samples = fb_samples_new ();
  fb_samples_add_examples (samples);
  fb_samples_add (samples, "odd-names", fb_sample_of_odd_names ());

  FB_EACH (FbSample, sample, samples) {
    g_autoptr (JsonObject) report = fb_sample_plan (sample->graph);
    if (!report) {
      fb_test_skip_without_gpu (NO_CUDNN);
      return;
    }
    fb_tools_export (sample, (FbExportRequest){ format, .report = report }, FALSE);
    fb_tools_export (sample, (FbExportRequest){ format, .report = report, .per_group = TRUE },
                     FALSE);
    g_assert_true (
      fb_tools_export (sample, (FbExportRequest){ FB_EXPORT_PYTHON, .report = report }, FALSE));
  }

  /* Each kind of node, whether or not cuDNN has an engine for it. */
  g_autoptr (GPtrArray) ops = fb_samples_new ();
  fb_samples_add_ops (ops, (FbCase){ .dtype = FB_F16, .layout = FB_CASE_NATIVE }, NULL);
  FB_EACH (FbSample, sample, ops)
    fb_tools_export (sample, (FbExportRequest){ format }, FALSE);

  g_autofree char *python = fb_tools_python (tools);
  g_autofree char *frontend = fb_tools_frontend (tools, python, release);
  g_autofree char *profile = fb_test_source ("data/profiles/h200.json");
  fb_tools_run (python, "load_with_frontend.py", frontend, profile);
}

static void
test_loads_1 (gconstpointer tools)
{
  check_loading (tools, FB_FRONTEND_1, FB_EXPORT_FRONTEND_JSON_1);
}

static void
test_loads_2 (gconstpointer tools)
{
  check_loading (tools, FB_FRONTEND_2, FB_EXPORT_FRONTEND_JSON);
}

/* After the frontend's inference each tensor has its shape, and an import warns where ours differs.
 */
static void
check_written (const char *name)
{
  g_autofree char *path = fb_test_path (name), *text = fb_test_read (path);
  g_autoptr (GPtrArray) warnings =
    g_ptr_array_new_with_free_func ((GDestroyNotify)fb_diagnostic_free);
  g_autoptr (FbGraph) graph = fb_sample_import (text, warnings);
  g_autoptr (GError) error = NULL;

  g_test_message ("%s", name);
  fb_graph_check (graph, &error);
  g_assert_no_error (error);
  g_assert_true (fb_graph_find (graph, "y")->op == &fb_op_output);
  FB_EACH (FbDiagnostic, warning, warnings)
    g_assert_null (strstr (warning->message, "is declared as"));
}

static void
check_writing (const FbTools *tools, const char *release)
{
  if (!*FB_NVIDIA_ROOTS) {
    fb_test_skip_without_gpu (NO_CUDNN);
    return;
  }
  g_autofree char *python = fb_tools_python (tools);
  g_autofree char *frontend = fb_tools_frontend (tools, python, release);
  fb_tools_run (python, "write_with_frontend.py", frontend, NULL);

  g_autoptr (GDir) dir = g_dir_open (fb_test_folder (), 0, NULL);
  int count = 0;
  for (const char *name; (name = g_dir_read_name (dir));)
    if (g_str_has_suffix (name, ".json")) {
      check_written (name);
      count++;
    }
  g_assert_cmpint (count, >, 10);
}

static void
test_writes_1 (gconstpointer tools)
{
  check_writing (tools, FB_FRONTEND_1);
}

static void
test_writes_2 (gconstpointer tools)
{
  check_writing (tools, FB_FRONTEND_2);
}

/* The frontend's headers are slow to compile, so one graph has a group of every kind. */
static void
test_cpp (gconstpointer tools)
{
  if (!*FB_NVIDIA_ROOTS) {
    fb_test_skip_without_gpu (NO_CUDNN);
    return;
  }
  g_autofree char *source = fb_test_source ("tests/interop/data/every-kind.fuse.json");
  g_autoptr (FbGraph) graph = fb_graph_load (source, NULL);
  g_autofree char *code = fb_sample_export (graph, FB_EXPORT_CPP);
  static const char *const calls[] = { "pointwise",  "matmul",     "reduction",
                                       "conv_fprop", "conv_dgrad", "resample",
                                       "layernorm",  "rmsnorm",    "moe_grouped_matmul" };
  for (gsize i = 0; i < G_N_ELEMENTS (calls); i++) {
    g_autofree char *call = g_strconcat ("graph->", calls[i], "(", NULL);
    fb_assert_contains (code, call);
  }

  g_autofree char *path = fb_test_write ("graph.cpp", code, -1);
  g_autofree char *python = fb_tools_python (tools);
  g_autofree char *frontend = fb_tools_frontend (tools, python, FB_FRONTEND_2);
  fb_tools_compile (path, frontend, (const char *[]){ "-fsyntax-only", NULL });
}

int
main (int argc, char **argv)
{
  g_auto (GStrv) environment = g_get_environ ();
  FbTools tools = { environment };

  fb_tools_init (&argc, &argv);
  g_test_add_data_func ("/tools/torch", &tools, test_torch);
  g_test_add_data_func ("/tools/frontend-loads-1", &tools, test_loads_1);
  g_test_add_data_func ("/tools/frontend-loads-2", &tools, test_loads_2);
  g_test_add_data_func ("/tools/frontend-writes-1", &tools, test_writes_1);
  g_test_add_data_func ("/tools/frontend-writes-2", &tools, test_writes_2);
  g_test_add_data_func ("/tools/cpp-compiles", &tools, test_cpp);
  return g_test_run ();
}
