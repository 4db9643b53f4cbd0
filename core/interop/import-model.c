#include "interop/import-model.h"

#include "interop/onnx/onnx.h"
#include "interop/pt2/pt2.h"

#include <stdio.h>
#include <string.h>

static const FbModelReader *
find_reader (const char *path)
{
  g_autofree char *name = g_ascii_strdown (path, -1);
  /* To look into a pipe would use up its start. */
  FILE *file = g_file_test (path, G_FILE_TEST_IS_REGULAR) ? fopen (path, "rbe") : NULL;
  char start[5] = "";

  if (file) {
    start[fread (start, 1, 4, file)] = '\0';
    fclose (file);
  }
  if (strcmp (start, "PK\3\4") == 0)
    return &fb_pt2_reader;
  /* An ONNX file starts with its field 1, the format's version. */
  if (start[0] == '\10' || g_str_has_suffix (name, ".onnx"))
    return &fb_onnx_reader;
  return g_str_has_suffix (name, ".pt2") ? &fb_pt2_reader : NULL;
}

gboolean
fb_is_model_file (const char *path)
{
  return find_reader (path) != NULL;
}

FbImportedModel *
fb_import_model (const FbModelImport *import, GError **error)
{
  const FbModelReader *reader = find_reader (import->path);

  return fb_model_import_with (reader ? reader : &fb_pt2_reader, import, error);
}
