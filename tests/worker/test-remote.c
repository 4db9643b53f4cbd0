/* Workers behind a real sshd and a real Slurm. */
#include "rig.h"
#include "servers.h"
#include "worker/sweep/sweep.h"

#include <glib/gstdio.h>
#include <signal.h>

static char *
via_faulty (const Servers *servers)
{
  g_autofree char *path = fb_test_built ("tests/worker/faulty-worker");
  return g_strdup_printf ("%s env FUSEBOARD_WORKER=%s", servers->via, path);
}

static void
check_commands (const Servers *servers)
{
  g_autofree char *text = doubling_graph ("y");
  g_autofree char *graph = fb_test_graph_file ("g.fuse.json", "%s", text);
  g_autofree char *ramp = fb_test_graph_file (
    "ramp.fuse.json",
    "{'id': 'y', 'op': 'input', 'attrs': {'fill': {'kind': 'file', 'path': 'in.npy'}}}");

  /* Every byte value travels there and back. */
  write_ramp ("in.npy", 300000, 0);
  g_autoptr (FbTestRun) run = fb_test_cli ("run", ramp, "--via", servers->via, "--device", "cpu",
                                           "--save", "out", "--json", NULL);
  g_assert_cmpint (run->status, ==, 0);
  g_assert_cmpfloat (real_at (run->report, "outputs/y/max"), ==, 299999);
  g_autoptr (FbTestRun) same =
    fb_test_spawn ((const char *[]){ "cmp", "in.npy", "out/y.npy", NULL }, NULL);
  g_assert_cmpint (same->status, ==, 0);

  g_autoptr (FbTestRun) sweep =
    fb_test_cli ("sweep", graph, "--dim", "M=1..6", "--jobs", "3", "--via", servers->via,
                 "--device", "cpu", "--json", NULL);
  g_assert_cmpint (sweep->status, ==, 0);
  g_assert_cmpuint (fb_json_length (fb_json_get_array (sweep->report, "points")), ==, 6);
  FB_JSON_EACH_OBJECT (point, fb_json_get_array (sweep->report, "points")) {
    g_assert_cmpfloat (real_at (point, "time_us"), >, 0);
    g_assert_cmpstr (text_at (point, "device"), ==, text_at (run->report, "device/name"));
  }

  g_autofree char *nowhere = g_strconcat (servers->via, " env FUSEBOARD_WORKER=/nonexistent", NULL);
  g_autoptr (FbTestRun) missing = fb_test_cli ("run", graph, "--via", nowhere, NULL);
  g_assert_cmpint (missing->status, ==, 3);
  fb_assert_contains (missing->err, "no fuseboard-worker");
}

typedef void (*Cut) (int worker);

static void
check_cut_run (const Servers *servers, Cut cut)
{
  g_autofree char *via = via_faulty (servers), *first = doubling_graph ("y"),
                  *graph = doubling_graph ("wait-in-trial");
  g_autoptr (Rig) rig = rig_new ("cpu", via);

  rig_run (rig, first);
  g_autoptr (FbHandle) pinned = fb_handle_new (rig->client, "y", FB_PROBE_SOON);
  rig_start (rig, graph);
  rig_wait_at_gate (rig);

  int worker = fb_client_get_pid (rig->client);
  cut (worker);
  WAIT_UNTIL (rig->n_states[FB_CLIENT_LOST] > 0 && !is_alive (worker));
  fb_assert_contains (rig->statuses->str, "Reconnecting");
  open_gate ();
  rig_finish (rig);
  assert_doubled (rig, "wait-in-trial");
  g_assert_cmpfloat (real_at (rig->report, "suspects"), ==, 0);
  g_assert_cmpfloat (summarise (pinned).stats.max, ==, 22);

  /* A crash is told from a dropped link, through the launcher. */
  g_autofree char *crashing = doubling_graph ("crash-in-trial");
  g_assert_cmpstr (text_at (rig_run (rig, crashing), "banned/0"), ==, "b");
}

static void
check_cut_sweep (const Servers *servers, Cut cut)
{
  g_autofree char *faulty = fb_test_built ("tests/worker/faulty-worker");
  g_autofree char *body = g_strdup_printf ("echo $$ >>\"$FAULTY_GATE/pids\"; exec '%s'", faulty);
  g_autofree char *script = write_script ("telling", body), *gate = fb_test_path ("go"),
                  *pids = fb_test_path ("pids");
  g_autofree char *via = g_strdup_printf ("%s env FUSEBOARD_WORKER=%s", servers->via, script);
  g_autofree char *graph = doubling_graph ("wait"), *text = fb_test_graph_text ("%s", graph);
  g_autoptr (FbSweep) sweep =
    fb_sweep_new (&(FbJob){ text, fb_test_folder (), .effort = FB_EFFORT_FIRST }, "cpu", via);

  g_assert_no_errno (g_unlink (gate));
  g_assert_true (fb_sweep_add_dim (sweep, "M", "1..4", NULL));
  fb_sweep_start (sweep, 2);
  WAIT_UNTIL (strstr (fb_sweep_get_status (sweep), "on 2 workers"));

  g_autofree char *numbers = fb_test_read (pids);
  int worker = (int)g_ascii_strtoll (numbers, NULL, 10);
  cut (worker);
  WAIT_UNTIL (!is_alive (worker));
  open_gate ();
  WAIT_UNTIL (g_str_has_prefix (fb_sweep_get_status (sweep), "Ran") || fb_sweep_get_error (sweep));
  FB_JSON_EACH_OBJECT (point, fb_sweep_get_points (sweep))
    g_assert_true (fb_json_get_bool (point, "ok", FALSE));
}

/* Ends the sshd that serves this one connection: the parent of the worker's shell. */
static void
cut_ssh (int worker)
{
  int session = parent_of (parent_of (worker));
  g_autofree char *path = g_strdup_printf ("/proc/%d/comm", session), *name = fb_test_read (path);

  g_assert_true (g_str_has_prefix (name, "sshd"));
  g_assert_no_errno (kill (session, SIGKILL));
}

static void
cancel_job (int worker)
{
  g_autofree char *command = g_strdup_printf (
    "scancel \"$(tr '\\0' '\\n' </proc/%d/environ | sed -n 's/^SLURM_JOB_ID=//p')\"", worker);
  g_autoptr (FbTestRun) run = fb_test_spawn ((const char *[]){ "sh", "-c", command, NULL }, NULL);

  g_assert_cmpint (run->status, ==, 0);
}

static void
test_ssh (void)
{
  use_real_worker ();
  g_autoptr (Servers) servers = start_sshd ();
  if (!servers)
    return;

  check_commands (servers);
  g_autofree char *store = fb_test_path ("remote/fuseboard/files");
  g_assert_true (g_file_test (store, G_FILE_TEST_IS_DIR));
  check_cut_run (servers, cut_ssh);
  check_cut_sweep (servers, cut_ssh);

  g_autofree char *chatty = g_strconcat (servers->via, " 'printf Welcome;'", NULL),
                  *graph = doubling_graph ("y");
  g_autoptr (Rig) rig = rig_new ("cpu", chatty);
  rig_run (rig, graph);
  assert_doubled (rig, "y");
  fb_assert_contains (fb_client_get_status (rig->client), "Welcome");
}

static void
check_queue (const Servers *servers)
{
  g_autofree char *whole_node = g_strconcat (servers->via, " --exclusive", NULL),
                  *graph = doubling_graph ("y");
  g_autoptr (Rig) first = rig_new ("cpu", whole_node);

  rig_run (first, graph);
  g_autoptr (Rig) second = rig_new ("cpu", whole_node);
  rig_start (second, graph);
  WAIT_UNTIL (fb_client_get_state (second->client) == FB_CLIENT_QUEUED);
  g_clear_pointer (&first, rig_free);
  rig_finish (second);
  assert_doubled (second, "y");
}

static void
test_slurm (void)
{
  use_real_worker ();
  g_autoptr (Servers) servers = start_slurm ();
  if (!servers)
    return;

  check_commands (servers);
  check_queue (servers);
  check_cut_run (servers, cancel_job);
  check_cut_sweep (servers, cancel_job);
}

int
main (int argc, char **argv)
{
  fb_test_init (&argc, &argv);
  g_test_add_func ("/ssh", test_ssh);
  g_test_add_func ("/slurm", test_slurm);
  return g_test_run ();
}
