/* Files as people save and type them give the results of a clean one. */
#include "base/text.h"
#include "files.h"
#include "tensor/file.h"

#include <locale.h>

/* 0, 0.5, 1 and 1.5, each plus 0.25. */
#define CLEAN                                                                                      \
  "{'fuseboard': 1, 'dims': {'N': 4}, 'nodes': [\n"                                                \
  "{'id': 'x', 'op': 'input', 'attrs': {'dtype': 'bf16', 'shape': ['N'], "                         \
  "'fill': {'kind': 'range', 'step': 0.5}}},\n"                                                    \
  "{'id': 'c', 'op': 'constant', 'attrs': {'value': '0.125*2'}},\n"                                \
  "{'id': 'y', 'op': 'add', 'inputs': {'a': 'x', 'b': 'c'}}]}\n"

static void
assert_clean_result (const FbTestRun *run)
{
  JsonObject *y = fb_json_get_object (fb_json_get_object (run->report, "outputs"), "y");

  fb_assert_contains (run->out, "\"diagnostics\": []");
  g_assert_cmpstr (fb_json_get_string (y, "dtype", NULL), ==, "bf16");
  g_assert_cmpfloat (fb_json_get_real (y, "min", 0), ==, 0.25);
  g_assert_cmpfloat (fb_json_get_real (y, "max", 0), ==, 1.75);
  g_assert_cmpfloat (fb_json_get_real (y, "mean", 0), ==, 1);
}

static void
test_variants (void)
{
  static const char *const changes[][2] = {
    { "{'fuseboard'", "\xef\xbb\xbf{'fuseboard'" },
    { "\n", "\r\n" },
    { ", ", "\t,\n\t" },
    { "'N': 4", "'N': 4.0" },
    { "['N']", "[4.0]" },
    { "['N']", "[' 8 / 2 ']" },
    { ": 1,", ": 1.0," },
    { "0.5", "5E-1" },
    { "'add'", "'ADD'" },
    { "'bf16'", "'BFloat16'" },
    { "'range'", "'Range'" },
    { "'nodes'", "'Nodes'" },
    { "'id'", "'ID'" },
    { "'dtype'", "'DType'" },
    { "'kind'", "'Kind'" },
    { "'id': 'y', 'op': 'add', 'inputs': {'a': 'x', 'b': 'c'}",
      "'inputs': {'b': 'c', 'a': 'x:y'}, 'attrs': null, 'op': 'add', 'id': '\\u0079'" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (changes); i++) {
    g_autoptr (GString) text = g_string_new (CLEAN);

    g_assert_cmpuint (g_string_replace (text, changes[i][0], changes[i][1], 0), >, 0);
    g_autofree char *path = fb_test_graph_file ("g.fuse.json", "%s", text->str);
    g_autoptr (FbTestRun) run = fb_test_cli ("run", path, "--json", "--device", "cpu", NULL);
    assert_clean_result (run);
  }
}

static FbTestRun *
run_in_locale (const char *path, const char *locale)
{
  g_autofree char *program = fb_test_built ("app/fuseboard");
  g_autofree char *setting = g_strconcat ("LC_ALL=", locale, NULL);

  return fb_test_spawn ((const char *[]){ program, "run", path, "--json", "--device", "cpu", NULL },
                        (const char *[]){ setting, NULL });
}

static void
test_paths_in_any_script (void)
{
  g_autoptr (GString) text = g_string_new (CLEAN);
  g_autofree char *data = fb_test_write ("мои графы/数据 1.npy", "", 0);
  FbType type = FB_TYPE (FB_F32, 4);
  g_autoptr (FbTensor) x = fb_tensor_new (&type, NULL);

  for (int i = 0; i < 4; i++)
    fb_tensor_set (x, i, i * 0.5);
  g_assert_true (fb_tensor_file_save (data, NULL, (const FbTensor *[]){ x }, 1, NULL));
  g_string_replace (text, "'range', 'step': 0.5", "'file', 'path': '数据 1.npy'", 0);
  g_free (fb_test_graph_file ("мои графы/größe 2.fuse.json", "%s", text->str));

  g_autoptr (FbTestRun) ascii = run_in_locale ("мои графы/größe 2.fuse.json", "C");
  g_autoptr (FbTestRun) utf8 = run_in_locale ("мои графы/größe 2.fuse.json", "C.UTF-8");
  assert_clean_result (ascii);
  assert_clean_result (utf8);
}

static void
test_decimal_comma (void)
{
  g_autofree char *path = fb_test_graph_file ("g.fuse.json", CLEAN);
  g_autoptr (FbTestRun) made = fb_test_spawn (
    (const char *[]){ "sh", "-c", "localedef -i de_DE -f UTF-8 ./de_DE.UTF-8", NULL }, NULL);

  if (made->status != 0) {
    g_test_skip ("A German locale cannot be made here: install the package locales.");
    return;
  }
  g_setenv ("LOCPATH", fb_test_folder (), TRUE);
  g_autoptr (FbTestRun) run = run_in_locale (path, "de_DE.UTF-8");

  /* The editor takes on the whole locale, so the core is tried that way too. */
  g_assert_nonnull (setlocale (LC_ALL, "de_DE.UTF-8"));
  g_autofree char *local = g_strdup_printf ("%.1f", 0.5), *time = fb_format_time (9.8);
  g_autoptr (FbGraph) graph = fb_graph_load (path, NULL);
  g_autofree char *saved = fb_graph_serialize (graph);
  g_autoptr (JsonNode) text = fb_json_string ("0.125*2");
  double real = 0;
  fb_expr_read_real (text, NULL, &real, NULL);
  setlocale (LC_ALL, "C");
  g_unsetenv ("LOCPATH");

  assert_clean_result (run);
  g_assert_cmpstr (local, ==, "0,5");
  g_assert_cmpstr (time, ==, "9.80 µs");
  fb_assert_contains (saved, "\"step\": 0.5}");
  g_assert_cmpfloat (real, ==, 0.25);
}

void
add_ordinary_file_tests (void)
{
  g_test_add_func ("/ordinary/variants", test_variants);
  g_test_add_func ("/ordinary/paths", test_paths_in_any_script);
  g_test_add_func ("/ordinary/decimal-comma", test_decimal_comma);
}
