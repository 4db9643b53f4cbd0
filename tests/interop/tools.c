#include "tools.h"

#include "base/error.h"
#include "tensor/file.h"

#include <unistd.h>

/* The line that a script in scripts/ prints. */
static char *
ask_script (const FbTools *tools, const char *script, const char *const *arguments)
{
  g_autoptr (GStrvBuilder) builder = g_strv_builder_new ();
  g_autofree char *path = fb_test_source (script);
  g_autoptr (GError) error = NULL;
  char *out = NULL;
  int status;

  g_strv_builder_add_many (builder, "bash", path, NULL);
  g_strv_builder_addv (builder, (const char **)arguments);
  g_auto (GStrv) argv = g_strv_builder_end (builder);
  if (g_spawn_sync (NULL, argv, tools->environment, G_SPAWN_SEARCH_PATH, NULL, NULL, &out, NULL,
                    &status, &error))
    g_spawn_check_wait_status (status, &error);
  g_assert_no_error (error);
  return g_strstrip (out);
}

void
fb_tools_init (int *argc, char ***argv)
{
  fb_test_init (argc, argv);
  g_autofree char *worker = fb_test_built ("app/fuseboard-worker");
  g_setenv ("FUSEBOARD_WORKER", worker, FALSE);
}

char *
fb_tools_python (const FbTools *tools)
{
  return ask_script (tools, "scripts/python-env", (const char *[]){ "pip", NULL });
}

char *
fb_tools_torch (const FbTools *tools)
{
  return ask_script (tools, "scripts/torch-python", (const char *[]){ NULL });
}

char *
fb_tools_onnx_runtime (const FbTools *tools)
{
  return ask_script (tools, "scripts/python-env",
                     (const char *[]){ "onnxruntime", "onnx", "onnxruntime", NULL });
}

char *
fb_tools_frontend (const FbTools *tools, const char *python, const char *release)
{
  return ask_script (tools, "scripts/cudnn-frontend", (const char *[]){ python, release, NULL });
}

/* Where cuDNN and NVRTC are, and without a driver our stand-in for it, which is enough to plan. */
static char *
library_path (void)
{
  g_autoptr (FbTestRun) doctor = fb_test_cli ("doctor", "--json", NULL);
  JsonObject *libraries = fb_json_get_object (doctor->report, "libraries");
  gboolean has_driver = fb_json_get_bool (fb_json_get_object (libraries, "driver"), "found", FALSE);
  g_autofree char *link = fb_test_path ("libcuda.so.1");
  g_autofree char *stand_in = fb_test_built ("core/worker/libfuseboard-no-driver.so");
  GString *path = g_string_new ("LD_LIBRARY_PATH=");

  g_string_append (path, fb_test_folder ());
  FB_JSON_EACH_MEMBER (name, library, libraries) {
    const char *file = fb_json_get_string (fb_json_as_object (library), "path", NULL);
    if (!file)
      continue;
    g_autofree char *folder = g_path_get_dirname (file);
    g_string_append_printf (path, ":%s", folder);
  }
  if (!has_driver && !g_file_test (link, G_FILE_TEST_EXISTS))
    g_assert_no_errno (symlink (stand_in, link));
  if (g_getenv ("LD_LIBRARY_PATH"))
    g_string_append_printf (path, ":%s", g_getenv ("LD_LIBRARY_PATH"));
  return g_string_free (path, FALSE);
}

void
fb_tools_spawn (const char *const *argv, const char *frontend)
{
  g_autofree char *libraries = frontend ? library_path () : NULL;
  g_autofree char *packages = frontend ? g_strconcat ("PYTHONPATH=", frontend, NULL) : NULL;
  g_autoptr (FbTestRun) run = fb_test_spawn (argv, (const char *[]){ libraries, packages, NULL });
  if (run->status != 0) {
    g_printerr ("%s", run->err);
    g_test_fail_printf ("%s ended with %d", argv[1], run->status);
  }
}

void
fb_tools_run (const char *python, const char *script, const char *frontend, const char *argument)
{
  g_autofree char *relative = g_build_filename ("tests", "interop", script, NULL);
  g_autofree char *path = fb_test_source (relative);
  fb_tools_spawn ((const char *[]){ python, path, fb_test_folder (), argument, NULL }, frontend);
}

void
fb_tools_compile (const char *path, const char *frontend, const char *const *flags)
{
  g_autoptr (GStrvBuilder) builder = g_strv_builder_new ();
  g_auto (GStrv) roots = g_strsplit (FB_NVIDIA_ROOTS, ",", -1);
  g_autofree char *headers = g_build_filename (frontend, "include", NULL);

  /* The frontend's JSON doubles the time to compile, and the exports do not use it. */
  g_strv_builder_add_many (builder, "g++", path, "-std=c++17", "-DCUDNN_FRONTEND_SKIP_JSON_LIB",
                           "-Wall", "-Werror", "-Wno-unused-variable", "-isystem", headers, NULL);
  for (char **root = roots; *root; root++) {
    g_autofree char *include = g_build_filename (*root, "include", NULL);
    g_autofree char *lib = g_strconcat ("-L", *root, "/lib64", NULL);
    g_strv_builder_add_many (builder, "-idirafter", include, lib, NULL);
  }
  g_strv_builder_addv (builder, (const char **)flags);
  g_auto (GStrv) argv = g_strv_builder_end (builder);
  fb_tools_spawn ((const char *const *)argv, NULL);
}

static char *
path_of (const FbSample *sample, const char *suffix)
{
  g_autofree char *name = g_strconcat (sample->name, suffix, NULL);
  return fb_test_path (name);
}

gboolean
fb_tools_export (const FbSample *sample, FbExportRequest request, gboolean with_inputs)
{
  g_autofree char *path = path_of (sample, fb_export_info (request.format)->suffix);
  g_autofree char *inputs = path_of (sample, ".in");
  g_autoptr (GError) error = NULL;

  request.graph = sample->graph;
  g_autoptr (FbExport) export = fb_export_new (&request, &error);
  if (g_error_matches (error, FB_ERROR, FB_ERROR_REFUSED))
    return FALSE;
  g_assert_no_error (error);
  g_auto (GStrv) paths = fb_export_write (export, path, &error);
  if (paths && with_inputs)
    fb_export_inputs (sample->graph, inputs, &error);
  g_assert_no_error (error);
  return TRUE;
}

static FbTensor *
load_saved (const char *name, gpointer folder)
{
  g_autofree char *path = g_strconcat (folder, "/", name, ".npy", NULL);
  return fb_tensor_file_load (path, NULL, NULL);
}

guint
fb_tools_check (const FbSample *sample, gboolean on_gpu, gboolean may_lack)
{
  g_autofree char *folder = path_of (sample, ".out");
  return fb_sample_check (sample, load_saved, folder, on_gpu, may_lack);
}
