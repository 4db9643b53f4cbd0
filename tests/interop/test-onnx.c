/* Exported ONNX models against the CPU back end. */
#include "tools.h"

static void
test_runtime (gconstpointer tools)
{
  g_autofree char *python = fb_tools_onnx_runtime (tools);
  g_autoptr (GPtrArray) samples = fb_samples_new ();
  g_autoptr (GPtrArray) exported = g_ptr_array_new ();

  fb_samples_add (samples, "odd-names", fb_sample_of_odd_names ());
  fb_samples_add_ops (samples, (FbCase){ .dtype = FB_F32, .size = FB_CASE_SMALL }, NULL);
  fb_samples_add_gradients (samples);
  if (g_test_thorough ())
    fb_samples_add_ops (samples, (FbCase){ .dtype = FB_BF16, .size = FB_CASE_ODD }, NULL);

  FB_EACH (FbSample, sample, samples) {
    if (fb_tools_export (sample, (FbExportRequest){ FB_EXPORT_ONNX }, TRUE))
      g_ptr_array_add (exported, sample);
    else if (!strstr (sample->name, "bitcast") && !strstr (sample->name, "sdpa-backward")
             && !strstr (sample->name, "conv-backward-weights")
             && !g_str_has_prefix (sample->name, "grad-sdpa")
             && !g_str_has_prefix (sample->name, "grad-conv"))
      g_test_fail_printf ("%s is refused", sample->name);
  }
  g_test_message ("%u of %u are exported", exported->len, samples->len);
  fb_tools_run (python, "run_onnx.py", NULL, NULL);
  FB_EACH (FbSample, sample, exported)
    fb_tools_check (sample, FALSE, FALSE);
}

int
main (int argc, char **argv)
{
  g_auto (GStrv) environment = g_get_environ ();
  FbTools tools = { environment };

  fb_tools_init (&argc, &argv);
  g_test_add_data_func ("/interop/onnx/runtime", &tools, test_runtime);
  return g_test_run ();
}
