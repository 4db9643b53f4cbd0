/* Whatever cudnn-frontend JSON imports is a graph that saves and opens again. */
#include "fuzz.h"
#include "graph/file.h"
#include "interop/frontend/import/import.h"

int
LLVMFuzzerTestOneInput (const guint8 *data, size_t size)
{
  g_autoptr (GPtrArray) warnings =
    g_ptr_array_new_with_free_func ((GDestroyNotify)fb_diagnostic_free);
  g_autoptr (GPtrArray) all = fb_import_scan ((const char *)data, size, warnings, NULL);

  if (!all)
    return 0;
  FB_EACH (FbFoundGraph, found, all) {
    g_autoptr (GError) error = NULL;
    g_autoptr (FbGraph) graph = fb_import_graph (found, warnings, &error);

    g_assert_true (!graph != !error);
    if (!graph)
      continue;
    g_autofree char *text = fb_graph_serialize (graph);
    G_GNUC_UNUSED g_autoptr (FbGraph) again = fb_graph_parse (text, -1, NULL, &error);
    g_assert_no_error (error);
  }
  return 0;
}
