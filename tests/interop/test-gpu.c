/* The exports, run on a GPU through the real cudnn-frontend. */
#include "agree.h"
#include "tools.h"

/* The frontend compiles a kernel for each group, so whole models wait for -m thorough. */
#define MAX_QUICK_NODES 100

static const char *const core_ops[] = {
  "moe_grouped_matmul", "matmul_fp8", "resample", "softmax", "slice", NULL
};

static gboolean
has_gpu (void)
{
  g_autoptr (FbTestRun) doctor = fb_test_cli ("doctor", "--json", NULL);
  FB_JSON_EACH_OBJECT (device, fb_json_get_array (doctor->report, "devices"))
    if (g_str_equal (fb_json_get_string (device, "kind", ""), "cuda"))
      return TRUE;
  fb_test_skip_without_gpu ("There is no GPU");
  return FALSE;
}

static gboolean
uses_cudnn (JsonObject *report)
{
  FB_JSON_EACH_OBJECT (group, fb_json_get_array (report, "groups"))
    if (g_str_equal (fb_json_get_string (group, "by", ""), "cudnn"))
      return TRUE;
  return FALSE;
}

/* Whether the JSON comes without a warning that the frontend or cuDNN will not run it rightly. */
static gboolean
is_promised (FbGraph *graph, JsonObject *report)
{
  g_autoptr (FbExport) export =
    fb_export_new (&(FbExportRequest){ FB_EXPORT_FRONTEND_JSON_1, graph, report }, NULL);
  if (!export)
    return FALSE;
  FB_EACH (FbDiagnostic, warning, export->warnings)
    if (!strstr (warning->message, "pass "))
      return FALSE;
  return TRUE;
}

static void
run_exports (const FbTools *tools, FbExportFormat format, const char *release)
{
  if (!has_gpu ())
    return;
  g_autoptr (GPtrArray) samples = fb_samples_new (), written = g_ptr_array_new ();
  fb_samples_add_examples (samples);
  fb_samples_add (samples, "odd-names", fb_sample_of_odd_names ());
  fb_samples_add_ops (samples, (FbCase){ NULL, FB_BF16, FB_CASE_ALIGNED, FB_CASE_NATIVE },
                      core_ops);

  guint job = 0;
  FB_EACH (FbSample, sample, samples) {
    gboolean is_long = fb_graph_get_nodes (sample->graph)->len > MAX_QUICK_NODES;
    if (!fb_test_in_shard (job++) || (is_long && !g_test_thorough ()))
      continue;
    g_autoptr (JsonObject) report = fb_sample_plan (sample->graph);
    gboolean can_run =
      format == FB_EXPORT_PYTHON ? uses_cudnn (report) : is_promised (sample->graph, report);
    if (can_run && fb_tools_export (sample, (FbExportRequest){ format, .report = report }, TRUE))
      g_ptr_array_add (written, sample);
  }

  g_autofree char *python = fb_tools_torch (tools);
  g_autofree char *frontend = fb_tools_frontend (tools, python, release);
  fb_tools_run (python, "run_exports.py", frontend, NULL);
  g_assert_cmpuint (written->len, >, 0);
  FB_EACH (FbSample, sample, written)
    g_test_message ("%s: %u outputs", sample->name, fb_tools_check (sample, TRUE, FALSE));
}

static void
test_python (gconstpointer tools)
{
  run_exports (tools, FB_EXPORT_PYTHON, FB_FRONTEND_2);
}

static void
test_json (gconstpointer tools)
{
  run_exports (tools, FB_EXPORT_FRONTEND_JSON_1, FB_FRONTEND_1);
}

static void
test_cpp (gconstpointer tools)
{
  if (!has_gpu ())
    return;
  g_autofree char *source = fb_test_source ("tests/interop/data/every-kind.fuse.json");
  g_autoptr (FbGraph) graph = fb_graph_load (source, NULL);
  g_autoptr (JsonObject) report = fb_sample_plan (graph);
  g_autofree char *python = fb_tools_python (tools);
  g_autofree char *frontend = fb_tools_frontend (tools, python, FB_FRONTEND_2);
  FbSample sample = { "graph", graph };

  g_assert_true (
    fb_tools_export (&sample, (FbExportRequest){ FB_EXPORT_CPP, .report = report }, TRUE));
  fb_tools_compile (
    "graph.cpp", frontend,
    (const char *[]){ "-o", "graph", "-l:libcudnn.so.9", "-lcudart", "-lnvrtc", "-lcuda", NULL });
  fb_tools_spawn (
    (const char *[]){ "./graph", "--inputs", "graph.in", "--save", "graph.out", NULL }, frontend);

  /* Only this export can run a resample. */
  static const char *const needed[] = { "pooled", "enlarged", "routed", "quantised", "NULL" };
  for (gsize i = 0; i < G_N_ELEMENTS (needed); i++) {
    g_autofree char *path = g_strconcat (fb_test_folder (), "/graph.out/", needed[i], ".npy", NULL);
    if (!g_file_test (path, G_FILE_TEST_EXISTS))
      g_test_fail_printf ("%s is left out", needed[i]);
  }
  g_test_message ("%u outputs", fb_tools_check (&sample, TRUE, TRUE));
}

int
main (int argc, char **argv)
{
  g_auto (GStrv) environment = g_get_environ ();
  FbTools tools = { environment };

  fb_tools_init (&argc, &argv);
  g_test_add_data_func ("/gpu/python", &tools, test_python);
  g_test_add_data_func ("/gpu/json", &tools, test_json);
  g_test_add_data_func ("/gpu/cpp", &tools, test_cpp);
  return g_test_run ();
}
