/* Graphs with blocks, in the worker and behind the commands. */
#include "rig.h"
#include "tensor/file.h"
#include "worker/protocol/candidates.h"

/* x is 1 and 2, and pass p multiplies it by w, which is p + 2 unless it has another @fill. */
#define SCALING(fill)                                                                              \
  "{'fuseboard': 1, 'dims': {'L': 3}, 'blocks': {'scale': {'nodes': ["                             \
  "{'id': 'x', 'op': 'argument'},"                                                                 \
  "{'id': 'w', 'op': 'input', 'attrs': {'shape': [1], 'fill': " fill "}},"                         \
  "{'id': 'product', 'op': 'mul', 'inputs': {'a': 'x', 'b': 'w'}},"                                \
  "{'id': 'y', 'op': 'output', 'inputs': {'x': 'product'}}]}}, 'nodes': ["                         \
  "{'id': 'x', 'op': 'input', 'attrs': {'shape': [2], 'fill': {'kind': 'range', 'start': 1}}},"    \
  "{'id': 'layers', 'op': 'block', 'inputs': {'x': 'x'}, 'attrs': {'block': 'scale', 'repeat': "   \
  "'L'}}, {'id': 'y', 'op': 'output', 'inputs': {'x': 'layers'}}]}"
#define COUNTING SCALING ("{'kind': 'constant', 'value': 'pass+2'}")

static void
test_probes (Rig *rig)
{
  static const struct {
    const char *wire;
    double max;
  } cases[] = { { "layers/1/product", 12 }, { "layers/1/x:y", 4 }, { "layers/2/w:y", 4 },
                { "layers/0/y", 4 },        { "layers:y", 48 },    { "layers", 48 } };

  g_assert_cmpfloat (real_at (rig_run (rig, COUNTING), "outputs/y/max"), ==, 48);
  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autoptr (FbHandle) handle = fb_handle_new (rig->client, cases[i].wire, FB_PROBE_SOON);

    g_assert_cmpfloat (summarise (handle).stats.max, ==, cases[i].max);
  }
}

/* w is 5 in the passes from @first on. */
static void
write_checkpoint (int first)
{
  const char *const keys[] = { "layers.0.w", "layers.1.w", "layers.2.w" };
  g_autofree char *path = fb_test_path ("model.safetensors");
  FbType type = FB_TYPE (FB_F32, 1);
  g_autoptr (FbTensor) w = fb_tensor_new (&type, NULL);

  fb_tensor_set (w, 0, 5);
  g_assert_true (
    fb_tensor_file_save (path, keys + first, (const FbTensor *[]){ w, w, w }, 3 - first, NULL));
}

/* Behind a launcher the files are uploaded. */
static void
test_weights (void)
{
  g_autofree char *counting = fb_test_graph_file ("counting.fuse.json", COUNTING);
  g_autofree char *filed = fb_test_graph_file (
    "filed.fuse.json", SCALING ("{'kind': 'file', 'path': 'model.safetensors'}"));

  use_real_worker ();
  write_checkpoint (0);
  g_autoptr (FbTestRun) whole =
    fb_test_cli ("run", filed, "--device", "cpu", "--via", "env", "--json", NULL);
  g_assert_cmpfloat (real_at (whole->report, "outputs/y/max"), ==, 250);

  write_checkpoint (1);
  g_autoptr (FbTestRun) part = fb_test_cli ("run", counting, "--device", "cpu", "--via", "env",
                                            "--inputs", "model.safetensors", "--json", NULL);
  g_assert_cmpfloat (real_at (part->report, "outputs/y/max"), ==, 100);
  fb_assert_contains (part->out, "x and layers.0.w");

  g_autoptr (FbTestRun) one =
    fb_test_cli ("run", counting, "--device", "cpu", "--input",
                 "layers/0/w=model.safetensors:layers.2.w", "--json", NULL);
  g_assert_cmpfloat (real_at (one->report, "outputs/y/max"), ==, 120);
}

static void
test_commands (void)
{
  g_autofree char *graph = fb_test_graph_file ("g.fuse.json", COUNTING);

  use_real_worker ();
  g_autoptr (FbTestRun) run = fb_test_cli ("run", graph, "--device", "cpu", NULL);
  fb_assert_contains (run->out, "layers/*/product");

  g_autoptr (FbTestRun) sweep =
    fb_test_cli ("sweep", graph, "--device", "cpu", "--dim", "L=0,2", "--json", NULL);
  g_assert_cmpstr (text_at (sweep->report, "points/0/diagnostics/0/node"), ==, "layers");
  g_assert_cmpfloat (real_at (sweep->report, "points/1/time_us"), >, 0);

  g_autoptr (FbTestRun) export =
    fb_test_cli ("export", graph, "--to", "fuseboard", "--flatten", "-o", "flat.fuse.json", NULL);
  g_autoptr (FbTestRun) flat =
    fb_test_cli ("run", "flat.fuse.json", "--device", "cpu", "--json", NULL);
  g_assert_cmpint (export->status, ==, 0);
  g_assert_cmpfloat (real_at (flat->report, "outputs/y/max"), ==, 48);
  fb_assert_contains (flat->out, "layers.2.product:y");

  g_autoptr (FbTestRun) table = fb_test_cli ("run", "flat.fuse.json", "--device", "cpu", NULL);
  fb_assert_contains (table->out, "layers.*.product");
}

static void
test_candidates_once (void)
{
  g_autoptr (JsonObject) report =
    fb_test_object ("{'groups': [{'nodes': ['v']}, {'nodes': ['a'], 'key': 'k', 'candidates': [1]},"
                    "{'nodes': ['b'], 'key': 'k', 'candidates': [1]},"
                    "{'nodes': ['l/0/c'], 'key': 'k', 'candidates': [1]},"
                    "{'nodes': ['l/0/d'], 'key': 'j', 'candidates': [2]}]}");
  g_autofree char *before = fb_json_format_object (report, FB_JSON_LINE), *after = NULL;

  fb_report_list_candidates_once (report, TRUE);
  g_assert_nonnull (json_at (report, "groups/2/candidates"));
  g_assert_null (json_at (report, "groups/3/candidates"));
  g_assert_cmpfloat (real_at (report, "groups/3/candidates_of"), ==, 1);
  fb_report_list_candidates_once (report, FALSE);
  g_assert_null (json_at (report, "groups/2/candidates"));

  fb_report_restore_candidates (report);
  after = fb_json_format_object (report, FB_JSON_LINE);
  g_assert_cmpstr (after, ==, before);
}

void
add_block_device_tests (const char *device)
{
  add_device_test ("/blocks/probes", device, test_probes);
}

void
add_block_tests (void)
{
  g_test_add_func ("/blocks/weights", test_weights);
  g_test_add_func ("/blocks/commands", test_commands);
  g_test_add_func ("/blocks/candidates-once", test_candidates_once);
}
