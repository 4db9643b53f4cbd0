/* The JSON schema, in the hands of a validator from PyPI. */
#include "support/support.h"

static const char validate[] =
  "import json, sys, jsonschema\n"
  "schema, *graphs = (json.load(open(path, encoding='utf-8')) for path in sys.argv[1:])\n"
  "jsonschema.Draft7Validator.check_schema(schema)\n"
  "for graph in graphs: print(int(jsonschema.Draft7Validator(schema).is_valid(graph)), end='')\n";

static const char *const wrong[] = {
  "{'id': 'a', 'op': 'sofmax'}",
  "{'id': 'a:b', 'op': 'softmax'}",
  "{'id': 'a', 'op': 'softmax', 'attrs': {'axes': 1}}",
  "{'id': 'a', 'op': 'softmax', 'attrs': {'axis': 1.5}}",
  "{'id': 'a', 'op': 'add', 'inputs': {'x': 'b'}}",
  "{'id': 'a', 'op': 'cast'}",
  "{'id': 'a', 'op': 'reduce', 'attrs': {'mode': 'median'}}",
  "{'id': 'a', 'op': 'slice', 'attrs': {'slices': [[1]]}}",
  "{'id': 'a', 'op': 'input', 'attrs': {'fill': {'kind': 'normal', 'low': 0}}}",
};

static void
test_schema (void)
{
  g_autofree char *setup = fb_test_source ("scripts/python-env"),
                  *examples = fb_test_source ("data/examples");
  g_autoptr (GPtrArray) argv = g_ptr_array_new_null_terminated (32, g_free, TRUE);
  g_autoptr (GDir) folder = g_dir_open (examples, 0, NULL);
  g_autoptr (GString) verdicts = g_string_new (NULL);
  g_autoptr (FbTestRun) python =
    fb_test_spawn ((const char *[]){ "bash", setup, "schema", "jsonschema>=4,<5", NULL }, NULL);

  g_assert_cmpint (python->status, ==, 0);
  g_ptr_array_add (argv, g_strchomp (g_strdup (python->out)));
  g_ptr_array_add (argv, g_strdup ("-c"));
  g_ptr_array_add (argv, g_strdup (validate));
  g_ptr_array_add (argv, fb_test_source ("data/fuseboard.schema.json"));
  for (const char *name; (name = g_dir_read_name (folder));)
    if (g_str_has_suffix (name, ".fuse.json")) {
      g_ptr_array_add (argv, g_build_filename (examples, name, NULL));
      g_string_append_c (verdicts, '1');
    }
  for (gsize i = 0; i < G_N_ELEMENTS (wrong); i++) {
    g_autofree char *name = g_strdup_printf ("%zu.fuse.json", i);

    g_ptr_array_add (argv, fb_test_graph_file (name, "%s", wrong[i]));
    g_string_append_c (verdicts, '0');
  }

  g_autoptr (FbTestRun) run = fb_test_spawn ((const char *const *)argv->pdata, NULL);
  g_assert_cmpstr (run->err, ==, "");
  g_assert_cmpstr (run->out, ==, verdicts->str);
}

int
main (int argc, char **argv)
{
  fb_test_init (&argc, &argv);
  g_test_add_func ("/ops/schema", test_schema);
  return g_test_run ();
}
