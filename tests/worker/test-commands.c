/* run, plan, sweep and doctor, as a user calls them. */
#include "rig.h"
#include "tensor/file.h"
#include "worker/client/hosts.h"

#define NO_GPU "CUDA_VISIBLE_DEVICES="

/* Runs a line of shell in the test's folder, where `fuseboard` is ours and g.fuse.json doubles. */
static FbTestRun *
shell (const char *line)
{
  g_autofree char *folder = fb_test_built ("app"), *graph = doubling_graph ("y");
  g_autofree char *path = g_strconcat ("PATH=", folder, ":", g_getenv ("PATH"), NULL);

  g_free (fb_test_graph_file ("g.fuse.json", "%s", graph));
  return fb_test_spawn ((const char *[]){ "sh", "-c", line, NULL },
                        (const char *[]){ path, NO_GPU, NULL });
}

static void
test_exit_codes (void)
{
  static const struct {
    const char *arguments;
    int status;
    const char *says;
  } cases[] = {
    { "run g.fuse.json --device CPU --engines Fastest --verify", 0, "\"max_abs\": 0" },
    { "run g.fuse.json --dim M=0", 1, "\"node\": \"x\"" },
    { "run none.fuse.json", 1, "none.fuse.json" },
    { "run g.fuse.json --save g.fuse.json/out", 1, "cannot be made" },
    { "run g.fuse.json --device gpu", 2, "auto, cpu, cuda or cuda:N" },
    { "run g.fuse.json --engines quick", 2, "cudnn-only" },
    { "run g.fuse.json --via \"ssh 'box\"", 2, "no command" },
    { "run g.fuse.json --via ''", 2, "no command" },
    { "run g.fuse.json --device cuda", 3, "NVIDIA" },
    { "run g.fuse.json --via ./no-such-launcher", 3, "no-such-launcher" },
    { "run g.fuse.json --via false", 3, "status 1" },
    { "plan g.fuse.json --target b900", 1, "no profile" },
    { "plan g.fuse.json --target g.fuse.json", 1, "no device profile" },
    { "plan g.fuse.json --target h200 --device cpu", 2, "--target" },
    { "sweep g.fuse.json", 2, "--dim" },
    { "sweep g.fuse.json --dim Q=1,2", 2, "no dimension" },
    { "sweep g.fuse.json --dim M=1 --dim M=2", 2, "twice" },
    { "sweep g.fuse.json --dim M=1..1000 --dim N=1..1000", 2, "100,000" },
    { "sweep g.fuse.json --dim M=1 --jobs 0", 2, "--jobs" },
    { "sweep g.fuse.json --dim M=1 --csv", 2, "--csv" },
    { "sweep g.fuse.json --dim M=0,1", 0, "1 of 2 points failed" },
    { "sweep g.fuse.json --dim M=0", 1, "Every point failed" },
    { "sweep g.fuse.json --dim M=1 --device cuda", 3, "NVIDIA" },
    { "doctor --device cuda", 3, "\"libraries\"" },
    { "doctor --profile gpu.json", 3, "NVIDIA" },
  };

  use_real_worker ();
  for (guint i = 0; i < G_N_ELEMENTS (cases); i++) {
    g_autofree char *line = g_strdup_printf ("fuseboard %s --json", cases[i].arguments);
    g_autoptr (FbTestRun) run = shell (line);

    g_test_message ("%s", line);
    fb_assert_contains (run->out, cases[i].says);
    g_assert_cmpint (run->status, ==, cases[i].status);
    g_assert_cmpint (fb_json_get_bool (run->report, "ok", -1), ==, run->status == 0);
  }
}

static void
test_run_and_plan (void)
{
  use_real_worker ();
  g_autoptr (FbTestRun) run = shell ("fuseboard run g.fuse.json --dim M=5 --json");
  g_autoptr (FbTestRun) plan = shell ("fuseboard plan g.fuse.json --json");
  g_autoptr (FbTestRun) text = shell ("fuseboard run g.fuse.json");

  g_assert_cmpfloat (real_at (run->report, "outputs/y/max"), ==, 38);
  g_assert_cmpfloat (real_at (run->report, "tensors/twice:y/shape/0"), ==, 5);
  fb_assert_contains (text_at (run->report, "device/why"), "NVIDIA");
  g_assert_cmpstr (text_at (plan->report, "groups/0/by"), ==, "cpu");
  g_assert_null (json_at (plan->report, "time_us"));
  g_assert_null (json_at (plan->report, "outputs"));
  g_assert_null (json_at (plan->report, "as_written"));
  fb_assert_contains (text->out, "No GPU is used");
  fb_assert_contains (text->out, "y       f32    [3, 4]    0   22    11    0    0\n");
  g_assert_cmpstr (text->err, ==, "");
}

static void
assert_saved (const char *name, const char *key, FbDtype dtype, gint64 position, double value)
{
  g_autofree char *path = fb_test_path (name);
  g_autoptr (FbTensor) tensor = fb_tensor_file_load (path, key, NULL);

  g_assert_nonnull (tensor);
  g_assert_cmpint (tensor->type.dtype, ==, dtype);
  g_assert_cmpfloat (fb_tensor_get (tensor, position), ==, value);
}

static void
test_save (void)
{
  use_real_worker ();
  g_free (fb_test_graph_file ("two.fuse.json",
                              "{'id': 'größe', 'op': 'input', 'attrs': {'dtype': 'bf16', 'shape': "
                              "[2, 3], 'layout': 'col_major', 'fill': {'kind': 'range'}}},"
                              "{'id': 'n', 'op': 'constant', 'attrs': {'value': [7]}}"));
  g_autoptr (FbTestRun) run = shell ("fuseboard run two.fuse.json --save 'new/out dir' && "
                                     "fuseboard run two.fuse.json --save all.safetensors");

  g_assert_cmpint (run->status, ==, 0);
  assert_saved ("new/out dir/größe.npy", NULL, FB_F32, 1, 1);
  assert_saved ("new/out dir/n.npy", NULL, FB_I32, 0, 7);
  assert_saved ("all.safetensors", "größe", FB_BF16, 4, 4);
}

static void
test_miss_is_exit_1 (void)
{
  use_faulty_worker ();
  g_autoptr (FbTestRun) run = shell ("sed 's/\"y\"/\"wrong\"/' g.fuse.json >w.fuse.json; fuseboard "
                                     "run w.fuse.json --verify --save .");

  g_assert_cmpint (run->status, ==, 1);
  fb_assert_contains (run->out, "WRONG");
  assert_saved ("wrong.npy", NULL, FB_F32, 5, 1000);
}

/* Clusters set such a cap. Whichever allocation meets it, the run ends and says so. */
static void
test_address_space_cap (void)
{
  g_autofree char *example = fb_test_source ("data/examples/01-first-graph.fuse.json");

  use_real_worker ();
  for (int rows = 450000; rows <= 750000; rows += 150000) {
    g_autofree char *line = g_strdup_printf (
      "ulimit -v 800000; fuseboard run '%s' --device cpu --dim M=%d", example, rows);
    g_autoptr (FbTestRun) run = shell (line);

    fb_assert_contains (run->err, "memory");
    g_assert_cmpint (run->status, ==, 1);
  }
}

static void
test_sweep_csv (void)
{
  use_real_worker ();
  g_autoptr (FbTestRun) run =
    shell ("fuseboard sweep g.fuse.json --dim 'M=2..4*2' --dim N=0,3 --csv | cut -d, -f1,2,5");

  g_assert_cmpstr (run->out, ==, "M,N,ok\n2,0,false\n2,3,true\n4,0,false\n4,3,true\n");
}

static void
test_saved_host (void)
{
  use_real_worker ();
  g_assert_true (fb_hosts_add ("box", "sh -c 'touch used; exec \"$0\"'", NULL));
  g_autoptr (FbTestRun) run = shell ("fuseboard run g.fuse.json --via box && test -e used");

  g_assert_cmpint (run->status, ==, 0);
}

static void
test_graph_names_no_command (void)
{
  use_real_worker ();
  g_free (fb_test_graph_file ("sly.fuse.json",
                              "{'fuseboard': 1, 'via': 'touch used', 'device': 'cuda', 'nodes': "
                              "[{'id': 'n', 'op': 'constant', 'attrs': {'value': 1}}]}"));
  g_autoptr (FbTestRun) run = shell ("fuseboard run sly.fuse.json && test ! -e used");

  g_assert_cmpint (run->status, ==, 0);
}

static void
test_doctor (void)
{
  use_real_worker ();
  g_autoptr (FbTestRun) run = shell ("fuseboard doctor --json");

  g_assert_cmpint (run->status, ==, 0);
  g_assert_cmpstr (text_at (run->report, "devices/0/id"), ==, "cpu");
  g_assert_cmpstr (text_at (run->report, "profiles/0"), ==, "h200");
  g_assert_false (fb_json_as_bool (json_at (run->report, "libraries/driver/found"), TRUE));
  FB_JSON_EACH_MEMBER (name, node, fb_json_get_object (run->report, "libraries")) {
    JsonObject *library = fb_json_as_object (node);
    g_assert_nonnull (
      text_at (library, fb_json_get_bool (library, "found", FALSE) ? "path" : "fix"));
  }
}

static void
test_plan_for_a_profile (void)
{
  use_real_worker ();
  g_autofree char *example = fb_test_source ("data/examples/01-first-graph.fuse.json");
  g_autoptr (FbTestRun) run =
    fb_test_cli ("plan", example, "--target", "H200", "--candidates", NULL);

  if (run->status == 3 && (strstr (run->err, "was not found") || strstr (run->err, "build"))) {
    fb_test_skip_without_gpu ("cuDNN or the GPU back end is missing");
    return;
  }
  g_assert_cmpstr (run->err, ==, "");
  g_assert_true (
    g_regex_match_simple ("^1 +mm, biased, act +cudnn ", run->out, G_REGEX_MULTILINE, 0));
  fb_assert_contains (run->out, "\n2 not cuDNN ");
  fb_assert_contains (run->out, "\nas written       refused.");
  fb_assert_contains (run->out, "\nCandidates of group 1");

  /* cuDNN would search for hours, if it were asked about so many readers of one value. */
  g_autoptr (GString) nodes =
    g_string_new ("{'id': 'x', 'op': 'input', 'attrs': {'shape': [1, 8, 8]}}, {'id': 'n0', 'op': "
                  "'tanh', 'inputs': {'x': 'x'}}");
  for (int i = 1; i < 40; i++)
    g_string_append_printf (
      nodes, ", {'id': 'n%d', 'op': 'add', 'inputs': {'a': 'n0', 'b': 'n%d'}}", i, i - 1);
  g_autofree char *fan = fb_test_graph_file ("fan.fuse.json", "%s", nodes->str);
  g_autoptr (FbTestRun) spared = fb_test_cli ("plan", fan, "--target", "h200", NULL);
  fb_assert_contains (spared->out, "cuDNN is not asked");
}

static void
test_copied_build (void)
{
  use_real_worker ();
  g_autoptr (FbTestRun) run = shell (
    "mkdir -p 'a copy/app'; cp \"$(command -v fuseboard)\" 'a copy/app';"
    "'a copy/app/fuseboard' run g.fuse.json; echo status $?;"
    "cp \"$(command -v fuseboard-worker)\" 'a copy/app'; 'a copy/app/fuseboard' run g.fuse.json");

  fb_assert_contains (run->out, "status 3");
  fb_assert_contains (run->err, "fuseboard-worker is missing");
  g_assert_cmpint (run->status, ==, 0);
}

int
main (int argc, char **argv)
{
  fb_test_init (&argc, &argv);
  g_test_add_func ("/commands/exit-codes", test_exit_codes);
  g_test_add_func ("/commands/run-and-plan", test_run_and_plan);
  g_test_add_func ("/commands/save", test_save);
  g_test_add_func ("/commands/miss", test_miss_is_exit_1);
  g_test_add_func ("/commands/address-space-cap", test_address_space_cap);
  g_test_add_func ("/commands/sweep-csv", test_sweep_csv);
  g_test_add_func ("/commands/saved-host", test_saved_host);
  g_test_add_func ("/commands/graph-names-no-command", test_graph_names_no_command);
  g_test_add_func ("/commands/doctor", test_doctor);
  g_test_add_func ("/commands/profile", test_plan_for_a_profile);
  g_test_add_func ("/commands/copied-build", test_copied_build);
  return g_test_run ();
}
