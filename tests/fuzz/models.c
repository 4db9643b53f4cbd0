#include "models.h"

#include "graph/file.h"

#include <glib/gstdio.h>

void
fb_fuzz_import_model (const FbModelReader *reader, int fd)
{
  g_autofree char *path = g_strdup_printf ("/proc/self/fd/%d", fd);
  g_autofree char *folder = g_dir_make_tmp ("fuzz-model-XXXXXX", NULL);
  g_autofree char *graph_path = g_build_filename (folder, "model.fuse.json", NULL);
  g_autofree char *weights_path = fb_model_import_weights_path (graph_path);
  g_autoptr (GError) error = NULL;
  g_autoptr (FbImportedModel) imported =
    fb_model_import_with (reader, &(FbModelImport){ path, graph_path }, &error);

  g_assert_true (!imported != !error);
  if (imported) {
    g_autoptr (FbGraph) graph = fb_graph_load (graph_path, &error);
    gboolean is_reported = FALSE;

    g_assert_no_error (error);
    FB_EACH (FbDiagnostic, diagnostic, imported->diagnostics)
      is_reported |= diagnostic->severity == FB_SEVERITY_ERROR;
    g_assert_true (is_reported || !fb_graph_has_errors (graph));
  }
  g_unlink (graph_path);
  g_unlink (weights_path);
  g_assert_cmpint (g_rmdir (folder), ==, 0);
}
