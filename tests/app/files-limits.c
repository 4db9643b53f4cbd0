/* Bad files and those at or past the limits, all with 1 GB of address space. */
#include "files.h"

#include <unistd.h>

#define HEAD "{\"fuseboard\": 1, "

static FbTestRun *
check_capped (const char *path)
{
  g_autofree char *program = fb_test_built ("app/fuseboard");

  return fb_test_spawn ((const char *[]){ "sh", "-c",
                                          "ulimit -v 976562 && exec \"$0\" check --json \"$1\"",
                                          program, path, NULL },
                        NULL);
}

static void
assert_refused (char *path, const char *cause)
{
  g_autoptr (FbTestRun) run = check_capped (path);

  assert_refusal (run, 1, cause);
  g_free (path);
}

static char *
write_repeated (const char *start, const char *piece, int count, const char *end)
{
  g_autoptr (GString) text = g_string_new (start);

  for (int i = 0; i < count; i++)
    g_string_append (text, piece);
  return fb_test_write ("g.fuse.json", g_string_append (text, end)->str, -1);
}

static void
test_bad_text (void)
{
  static const char *const cases[][2] = {
    { "", "g.fuse.json: it is empty" },
    { HEAD "\n\"nodes\": [{\"id\": \"x", "g.fuse.json: line 2: the text ends" },
    { HEAD "\n// a comment\n\"nodes\": []}", "line 2: JSON has no comments" },
    { HEAD "\"nodes\": [\n{},\n]}", "line 2: JSON allows no comma" },
    { HEAD "\"seed\": 1,\n\"seed\": 2}", "line 2: the key \"seed\" stands twice" },
    { HEAD "\"seed\": 18446744073709551617}", "does not fit in 64 bits" },
    { "{\"fuseboard\": 2}", "Open it with a newer Fuseboard" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    assert_refused (fb_test_write ("g.fuse.json", cases[i][0], -1), cases[i][1]);
  assert_refused (fb_test_write ("x.npy", "\x93NUMPY\1\0", 8), "x.npy: this is binary data");
  assert_refused (fb_test_path ("gone.fuse.json"), "No such file");
  assert_refused (g_strdup (fb_test_folder ()), "Is a directory");
}

static void
test_bad_graphs (void)
{
  static const char *const cases[][2] = {
    { "'shape': [1]}}, {'id': 'x', 'op': 'neg', 'attrs': {", "Another node has the id x" },
    { "'shape': [1]}}, {'id': 'a', 'op': 'neg', 'inputs': {'x': 'a'", "its own result" },
    { "'shape': [1]}}, {'id': 'a', 'op': 'neg', 'inputs': {'x': 'gone'", "no node has that id" },
    { "'shape': [0]", "an extent of 0" },
    { "'shape': [1, 1, 1, 1, 1, 1, 1, 1, 1]", "at most 8 axes" },
    { "'shape': [1048576, 1048577]", "2^40" },
    { "'shape': [4294967296, 4294967296]", "2^40" },
    { "'shape': ['4294967296*4294967296']", "overflows" },
    { "'shape': ['1/0']", "divides by zero" },
    { "'shape': [1e300]", "overflows" },
  };

  for (guint i = 0; i < G_N_ELEMENTS (cases); i++)
    assert_refused (
      fb_test_graph_file ("g.fuse.json", "{'id': 'x', 'op': 'input', 'attrs': {%s}}", cases[i][0]),
      cases[i][1]);
}

static char *
write_graph_reading (const char *name)
{
  return fb_test_graph_file (
    "g.fuse.json", "{'id': 'x', 'op': 'input', 'attrs': {'fill': {'kind': 'file', 'path': '%s'}}}",
    name);
}

static void
test_lying_headers (void)
{
  static const char npy[] =
    "\x93NUMPY\1\0\x48\0"
    "{'descr': '<f4', 'fortran_order': False, 'shape': (100000, 100000), }  \n"
    "data";
  static const char safetensors[] = "\xff\xff\xff\xff\0\0\0\0{}";

  g_free (fb_test_write ("x.npy", npy, sizeof npy - 1));
  assert_refused (write_graph_reading ("x.npy"), "x.npy");
  g_free (fb_test_write ("x.safetensors", safetensors, sizeof safetensors - 1));
  assert_refused (write_graph_reading ("x.safetensors"), "x.safetensors");
}

static void
test_past_the_limits (void)
{
  char *huge = fb_test_write ("huge.fuse.json", HEAD, -1);

  g_assert_no_errno (truncate (huge, (off_t)8 << 30));
  assert_refused (huge, "larger than 64 MiB");
  assert_refused (write_repeated (HEAD "\"x\": [", "{},", 22000000, "{}]}"), "more than 3 million");
  assert_refused (write_repeated (HEAD "\"x\": ", "[", 60000, ""), "nested more than 64 deep");
  assert_refused (write_repeated (HEAD "\"nodes\": [", "{},", 100000, "{}]}"),
                  "more than 100,000 nodes");
}

static void
test_too_little_memory (void)
{
  assert_refused (write_repeated (HEAD "\"x\": [", "{},", 2999990, "{}]}"), "of memory");
}

/* Last node first, so that ordering has to go down the whole chain. */
static char *
write_chain (const char *first_node)
{
  g_autoptr (GString) nodes = g_string_new (NULL);

  for (int i = FB_MAX_NODES - 1; i > 0; i--)
    g_string_append_printf (nodes, "{'id': 'n%d', 'op': 'neg', 'inputs': {'x': 'n%d'}},\n", i,
                            i - 1);
  return fb_test_graph_file ("chain.fuse.json", "%s{'id': 'n0', %s}", nodes->str, first_node);
}

static void
test_longest_chain (void)
{
  g_autofree char *path = write_chain ("'op': 'constant', 'attrs': {'value': [1.5, 2]}");
  g_autoptr (FbTestRun) checked = check_capped (path);
  g_autoptr (FbTestRun) run = fb_test_cli ("run", path, "--json", "--device", "cpu", NULL);
  JsonObject *last = fb_json_get_object (fb_json_get_object (run->report, "outputs"), "n99999");

  g_assert_cmpint (checked->status, ==, 0);
  g_assert_cmpuint (json_object_get_size (fb_json_get_object (checked->report, "tensors")), ==,
                    FB_MAX_NODES);
  g_assert_cmpfloat (fb_json_get_real (last, "max", 0), ==, -1.5);
}

static void
test_longest_cycle (void)
{
  assert_refused (write_chain ("'op': 'neg', 'inputs': {'x': 'n99999'}"),
                  "n8 → 99990 more → n99999 → n0");
}

void
add_limit_tests (void)
{
  g_test_add_func ("/bad/text", test_bad_text);
  g_test_add_func ("/bad/graphs", test_bad_graphs);
  g_test_add_func ("/bad/lying-headers", test_lying_headers);
  g_test_add_func ("/limits/past", test_past_the_limits);
  g_test_add_func ("/limits/memory", test_too_little_memory);
  g_test_add_func ("/limits/longest-chain", test_longest_chain);
  g_test_add_func ("/limits/longest-cycle", test_longest_cycle);
}
