/* Random edits with Live on, while the worker is killed at random. Run with -p /soak/cpu or
 * /soak/gpu. */
#include "cpu/compare.h"
#include "cpu/cpu.h"
#include "graph/edit.h"
#include "graph/expand.h"
#include "rig.h"

#include <signal.h>
#include <unistd.h>

typedef struct {
  const char *device;
  int n_edits; /* with kills. More follow without, since a kill would hide a leak */
  int rows, columns;
  int n_stages, n_choices; /* few on a GPU, where each new combination is a kernel to build */
  int edits_per_check;
  double slack_mib; /* well under a tensor for each edit */
} Plan;

typedef struct {
  const Plan *plan;
  Rig *rig;
  FbGraph *graph;
  GRand *random;
  FbHandle *pinned;
  int n_edits, n_kills, n_checks;
} Soak;

static FbNode *
random_stage (Soak *soak)
{
  g_autofree char *id =
    g_strdup_printf ("s%d", g_rand_int_range (soak->random, 0, soak->plan->n_stages));
  return fb_graph_find (soak->graph, id);
}

static void
edit (Soak *soak)
{
  static const char *const ops[] = { "relu", "tanh", "sigmoid", "gelu", "abs", "softmax" };
  static const char *const dtypes[] = { "f32", "bf16", "f16" };
  FbGraph *graph = soak->graph;
  int pick = g_rand_int_range (soak->random, 0, soak->plan->n_choices);

  /* An edit that breaks the graph is undone by the next. */
  if (fb_graph_has_errors (graph)) {
    fb_graph_undo (graph);
    return;
  }
  fb_graph_clear_history (graph);
  switch (g_rand_int_range (soak->random, 0, 6)) {
  case 0:
    fb_graph_set_dim (graph, "M", fb_json_int (soak->plan->rows - 7 * (pick % 3)), NULL);
    break;
  case 1:
    fb_graph_set_node_key (graph, random_stage (soak), "op", fb_json_string (ops[pick]));
    break;
  case 2:
    fb_graph_set_bypass (graph, random_stage (soak), pick == 0);
    break;
  case 3:
    fb_graph_set_attr (graph, fb_graph_find (graph, "y"), "dtype",
                       fb_json_string (dtypes[pick % 3]));
    break;
  case 4:
    fb_graph_set_key (graph, "seed", fb_json_int (g_rand_int (soak->random)));
    break;
  default:
    fb_graph_disconnect (graph, random_stage (soak), "x");
  }
}

static void
check_result (Soak *soak)
{
  JsonObject *report = rig_finish (soak->rig);

  g_assert_no_error (fb_client_get_error (soak->rig->client));
  if (fb_graph_has_errors (soak->graph)) {
    g_assert_null (json_at (report, "outputs/out"));
    return;
  }

  g_autoptr (GError) error = NULL;
  g_autoptr (FbHandle) out = fb_handle_new (soak->rig->client, "out", FB_PROBE_SOON);
  g_autoptr (FbHandle) probe = fb_handle_new (soak->rig->client, "mm", FB_PROBE_SOON);
  g_autoptr (FbTensor) found = download (out, &error);
  g_assert_no_error (error);

  g_autoptr (FbProgram) program = fb_graph_expand (soak->graph, NULL);
  g_autoptr (GPtrArray) expected = fb_cpu_run (program, FB_CPU_WIDE, NULL, NULL);
  const FbTensor *reference = expected->pdata[0];
  g_assert_true (fb_type_same_shape (&found->type, &reference->type));
  FbComparison comparison =
    fb_compare (found, reference,
                fb_tolerance (program, ((FbResult *)program->results->pdata[0])->value, TRUE));
  g_assert_cmpfloat (comparison.rel_l2, <=, comparison.tolerance);
  g_assert_cmpint (summarise (probe).stats.nan, ==, 0);
  g_set_object (&soak->pinned, out);
  soak->n_checks++;
}

static void
make_edits (Soak *soak, int count, gboolean with_kills)
{
  for (int i = 0; i < count; i++) {
    edit (soak);
    g_autofree char *text = fb_graph_serialize (soak->graph);
    rig_start (soak->rig, text);

    /* The next edit comes at any moment of this run. */
    g_usleep (g_rand_int_range (soak->random, 0, 3000));
    while (g_main_context_iteration (NULL, FALSE))
      continue;
    int pid = fb_client_get_pid (soak->rig->client);
    if (with_kills && g_rand_int_range (soak->random, 0, 40) == 0 && pid > 0) {
      int n_lost = soak->rig->n_states[FB_CLIENT_LOST];
      kill (pid, SIGKILL);
      WAIT_UNTIL (soak->rig->n_states[FB_CLIENT_LOST] > n_lost);
      soak->n_kills++;
    }
    if (g_rand_int_range (soak->random, 0, soak->plan->edits_per_check) == 0 || i == count - 1)
      check_result (soak);
    if (++soak->n_edits % (soak->plan->n_edits / 10) == 0)
      g_test_message ("%d edits, %d kills and %d checks at %.1f s", soak->n_edits, soak->n_kills,
                      soak->n_checks, g_test_timer_elapsed ());
  }
}

static double
resident_mib (int pid)
{
  g_autofree char *path = g_strdup_printf ("/proc/%d/status", pid), *status = fb_test_read (path);
  const char *line =
    strstr (status, "RssAnon:") ? strstr (status, "RssAnon:") : strstr (status, "VmRSS:");

  return g_ascii_strtod (strchr (line, ':') + 1, NULL) / 1024;
}

/* The process's own, or the whole card's where a container hides who uses it. */
static double
gpu_mib (const Plan *plan, int pid)
{
  if (g_str_equal (plan->device, "cpu"))
    return 0;

  g_autofree char *command = g_strdup_printf (
    "ask() { nvidia-smi --format=csv,noheader,nounits \"$@\"; };"
    "ask --query-compute-apps=pid,used_memory | sed -n 's/^%d, //p' | grep '^[1-9]' ||"
    "{ ask --id=0 --query-gpu=memory.used && echo on the whole card; }",
    pid);
  g_autoptr (FbTestRun) run = fb_test_spawn ((const char *[]){ "sh", "-c", command, NULL }, NULL);
  g_assert_cmpint (run->status, ==, 0);
  g_test_message ("nvidia-smi: %s", g_strdelimit (run->out, "\n", ' '));
  return g_ascii_strtod (run->out, NULL);
}

static void
assert_flat (const char *what, double before, double after, double slack)
{
  g_test_message ("%s: %.1f MiB, and then %.1f MiB", what, before, after);
  g_assert_cmpfloat (after, <=, before + slack);
}

static void
test_soak (gconstpointer data)
{
  const Plan *plan = data;
  g_autoptr (Rig) rig = rig_new_ready (plan->device);
  if (!rig)
    return;

  g_autoptr (GRand) random = g_rand_new_with_seed (9);
  g_autoptr (FbGraph) graph =
    fb_test_graph ("{'fuseboard': 1, 'dims': {'M': %d, 'N': %d}, 'nodes': ["
                   "{'id': 'x', 'op': 'input', 'attrs': {'dtype': 'bf16', 'shape': ['M', 32]}},"
                   "{'id': 'w', 'op': 'input', 'attrs': {'dtype': 'bf16', 'shape': [32, 'N'], "
                   "'fill': {'kind': 'normal', 'std': 0.2}}},"
                   "{'id': 'mm', 'op': 'matmul', 'inputs': {'a': 'x', 'b': 'w'}}, {'id': 's0', "
                   "'op': 'relu', 'inputs': {'x': 'mm'}},"
                   "{'id': 's1', 'op': 'tanh', 'inputs': {'x': 's0'}}, {'id': 's2', 'op': "
                   "'softmax', 'inputs': {'x': 's1'}},"
                   "{'id': 'y', 'op': 'add', 'inputs': {'a': 's2', 'b': 'mm'}}, {'id': 'out', "
                   "'op': 'output', 'inputs': {'x': 'y'}}]}",
                   plan->rows, plan->columns);
  Soak soak = { plan, rig, graph, random };
  int n_edits = plan->n_edits;

  g_test_timer_start ();
  make_edits (&soak, n_edits / 10, TRUE);
  double client = resident_mib (getpid ());
  make_edits (&soak, n_edits - n_edits / 10, TRUE);

  make_edits (&soak, n_edits / 4, FALSE);
  int pid = fb_client_get_pid (rig->client);
  double worker = resident_mib (pid), gpu = gpu_mib (plan, pid);
  make_edits (&soak, n_edits / 2, FALSE);

  g_test_message ("%d kills, %d results checked", soak.n_kills, soak.n_checks);
  g_assert_cmpint (soak.n_kills, >, n_edits / 100);
  g_assert_cmpint (fb_client_get_pid (rig->client), ==, pid);
  assert_flat ("client", client, resident_mib (getpid ()), plan->slack_mib);
  assert_flat ("worker", worker, resident_mib (pid), plan->slack_mib);
  if (gpu > 0)
    assert_flat ("GPU", gpu, gpu_mib (plan, pid), plan->slack_mib);
  g_clear_object (&soak.pinned);
}

int
main (int argc, char **argv)
{
  static const Plan on_cpu = { "cpu", 2000, 96, 256, 3, 6, 3, 8 },
                    on_gpu = { "cuda", 300, 512, 1024, 1, 2, 6, 64 };

  fb_test_init (&argc, &argv);
  g_test_add_data_func ("/soak/cpu", &on_cpu, test_soak);
  g_test_add_data_func ("/soak/gpu", &on_gpu, test_soak);
  return g_test_run ();
}
