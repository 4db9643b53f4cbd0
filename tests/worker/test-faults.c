#include "rig.h"
#include "worker/protocol/protocol.h"

#include <signal.h>

/* Seconds until a hang is seen. A quarter of it is silence, which a loaded machine must not reach.
 */
#define PATIENCE "4"

static void
assert_blamed (Rig *rig, int n_suspects, const char *banned)
{
  g_assert_cmpfloat (real_at (rig->report, "suspects"), ==, n_suspects);
  g_assert_cmpstr (text_at (rig->report, "banned/0"), ==, banned);
  g_assert_null (json_at (rig->report, "banned/1"));
}

static void
test_ban (gconstpointer data)
{
  const char *const *words = data;
  use_faulty_worker ();
  if (g_str_has_prefix (words[0], "spin"))
    g_setenv ("FUSEBOARD_PATIENCE", PATIENCE, TRUE);
  g_autoptr (Rig) rig = rig_new ("cpu", NULL);
  g_autofree char *graph = doubling_graph (words[0]);

  rig_run (rig, graph);
  assert_doubled (rig, words[0]);
  assert_blamed (rig, 2, "b");
  fb_assert_contains (rig->statuses->str, words[1]);
  fb_assert_contains (text_at (rig->report, "diagnostics/0/message"), "restarts");

  int n_lost = rig->n_states[FB_CLIENT_LOST];
  rig_run (rig, graph);
  assert_blamed (rig, 2, "b");
  g_assert_cmpint (rig->n_states[FB_CLIENT_LOST], ==, n_lost);
}

static void
test_outside_kills_ban_nothing (void)
{
  static const int signals[] = { SIGKILL, SIGTERM, SIGKILL, SIGHUP };
  use_faulty_worker ();
  g_autoptr (Rig) rig = rig_new ("cpu", NULL);
  g_autofree char *graph = doubling_graph ("wait-in-trial");

  rig_start (rig, graph);
  for (int i = 0; i < (int)G_N_ELEMENTS (signals); i++) {
    rig_wait_at_gate (rig);
    kill (fb_client_get_pid (rig->client), signals[i]);
    WAIT_UNTIL (rig->n_states[FB_CLIENT_LOST] > i);
  }
  open_gate ();
  rig_finish (rig);
  assert_doubled (rig, "wait-in-trial");
  assert_blamed (rig, 0, NULL);
}

static void
test_hopeless_run (gconstpointer data)
{
  const char *const *words = data;
  use_faulty_worker ();
  if (g_str_equal (words[0], "sleep"))
    g_setenv ("FUSEBOARD_PATIENCE", PATIENCE, TRUE);
  g_autoptr (Rig) rig = rig_new ("cpu", NULL);
  g_autofree char *fatal = doubling_graph (words[0]), *sound = doubling_graph ("y");

  g_assert_false (fb_json_get_bool (rig_run (rig, fatal), "ok", TRUE));
  fb_assert_contains (text_at (rig->report, "diagnostics/0/message"), words[1]);

  rig_run (rig, sound);
  assert_doubled (rig, "y");
  assert_blamed (rig, 0, NULL);
}

static void
test_unheeded_cancel (void)
{
  use_faulty_worker ();
  g_setenv ("FUSEBOARD_PATIENCE", "12", TRUE);
  g_autoptr (Rig) rig = rig_new ("cpu", NULL);
  g_autofree char *deaf = doubling_graph ("deaf-in-trial"), *sound = doubling_graph ("y");

  rig_start (rig, deaf);
  rig_wait_at_gate (rig);
  rig_run (rig, sound);
  assert_doubled (rig, "y");
  assert_blamed (rig, 0, NULL);
  fb_assert_contains (rig->statuses->str, "older run");
}

static void
test_stopped_worker (void)
{
  use_faulty_worker ();
  g_setenv ("FUSEBOARD_PATIENCE", PATIENCE, TRUE);
  g_autoptr (Rig) rig = rig_new ("cpu", NULL);
  g_autofree char *graph = doubling_graph ("wait-in-trial");

  rig_start (rig, graph);
  rig_wait_at_gate (rig);
  int pid = fb_client_get_pid (rig->client);
  kill (pid, SIGSTOP);
  WAIT_UNTIL (rig->n_states[FB_CLIENT_LOST] > 0);
  open_gate ();
  rig_finish (rig);
  assert_doubled (rig, "wait-in-trial");
  assert_blamed (rig, 0, NULL);
  WAIT_UNTIL (!is_alive (pid));
}

static void
test_stray_output (void)
{
  use_faulty_worker ();
  g_autoptr (Rig) rig = rig_new ("cpu", NULL);
  g_autofree char *graph = doubling_graph ("chat");

  rig_run (rig, graph);
  assert_doubled (rig, "chat");
  g_assert_cmpint (rig->n_states[FB_CLIENT_LOST], ==, 0);
}

static void
append_frame (GString *stream, const char *head, guint64 payload_size)
{
  g_autofree char *json = g_strdelimit (g_strdup (head), "'", '"');
  guint32 size = strlen (json);

  g_string_append (stream, "\211FBW");
  g_string_append_len (stream, (const char *)&size, sizeof size);
  g_string_append_len (stream, (const char *)&payload_size, sizeof payload_size);
  g_string_append (stream, json);
}

/* A worker that is ready, says @more, and then waits. */
static void
use_scripted_worker (const GString *more)
{
  g_autoptr (GString) stream = g_string_new (FB_GREETING FB_PROTOCOL "\n");

  append_frame (stream, "{'type': 'ready', 'device': 7}", 0);
  g_string_append_len (stream, more->str, (gssize)more->len);
  g_free (fb_test_write ("stream", stream->str, (gssize)stream->len));
  g_autofree char *script =
    write_script ("scripted", "cat \"$FAULTY_GATE/stream\"; exec cat 3>&1 >/dev/null");
  use_worker (script);
}

static void
test_nonsense (void)
{
  static const char *const heads[] = { NULL, "{'type': ", "[]", "{'type': 'greetings'}",
                                       "{'type': 'report', 'report': 3}" };

  for (guint i = 0; i < G_N_ELEMENTS (heads); i++) {
    g_autoptr (GString) more = g_string_new (heads[i] ? "" : "Segmentation fault (core dumped)\n");
    if (heads[i])
      append_frame (more, heads[i], 0);
    use_scripted_worker (more);

    g_autoptr (Rig) rig = rig_new ("cpu", NULL);
    fb_assert_contains (text_at (rig_run (rig, ""), "diagnostics/0/message"), "nonsense");
    WAIT_UNTIL (fb_client_get_state (rig->client) == FB_CLIENT_FAILED);
  }
}

static void
test_lying_answers (void)
{
  static const char *const tensors[] = {
    "{'dtype': 'f32', 'shape': [1000], 'strides': [1]}",
    "{'dtype': 'f32', 'shape': [0], 'strides': [1]}",
    "{'dtype': 'f32', 'shape': [4294967296, 4294967296], 'strides': [1, 1]}", "null"
  };

  for (guint i = 0; i < G_N_ELEMENTS (tensors); i++) {
    /* The handle has the id 1, and the question 2. */
    g_autofree char *head =
      g_strdup_printf ("{'type': 'answer', 'id': 2, 'tensor': %s}", tensors[i]);
    g_autoptr (GString) more = g_string_new (NULL);
    g_autoptr (GError) error = NULL;

    append_frame (more, head, 0);
    use_scripted_worker (more);
    g_autoptr (Rig) rig = rig_new ("cpu", NULL);
    g_autoptr (FbHandle) handle = fb_handle_new_file (rig->client, "any.npy", NULL);
    g_assert_null (download (handle, &error));
    fb_assert_contains (error->message, "The worker sent a t");
  }
}

static void
test_failure_and_retry (void)
{
  g_autofree char *later = fb_test_path ("later"), *graph = doubling_graph ("y");
  g_autofree char *worker = fb_test_built ("app/fuseboard-worker"),
                  *quoted = g_shell_quote (worker);
  use_worker (later);
  g_autoptr (Rig) rig = rig_new ("cpu", NULL);

  rig_run (rig, graph);
  g_assert_error (fb_client_get_error (rig->client), FB_ERROR, FB_ERROR_DEVICE);
  g_assert_cmpint (fb_client_get_state (rig->client), ==, FB_CLIENT_FAILED);
  fb_assert_contains (fb_client_get_status (rig->client), later);

  g_free (write_script ("later", quoted));
  rig_run (rig, graph);
  assert_doubled (rig, "y");
}

/* Even one that is stopped, or deaf to its cancel. */
static void
test_worker_ends_with_parent (gconstpointer via)
{
  g_autofree char *faulty = fb_test_built ("tests/worker/faulty-worker"),
                  *quoted = g_shell_quote (faulty);
  g_autofree char *body = g_strdup_printf (
    "echo $$ >\"$FAULTY_GATE/new\"; mv \"$FAULTY_GATE/new\" \"$FAULTY_GATE/pid\"; exec %s", quoted);
  g_autofree char *script = write_script ("telling", body), *pid_file = fb_test_path ("pid");
  g_autofree char *text = doubling_graph ("spin"),
                  *graph = fb_test_graph_file ("g.fuse.json", "%s", text);
  g_autofree char *program = fb_test_built ("app/fuseboard");

  use_worker (script);
  g_autoptr (GSubprocess) parent =
    g_subprocess_new (0, NULL, program, "run", graph, via ? "--via" : NULL, via, NULL);
  WAIT_UNTIL (g_file_test (pid_file, G_FILE_TEST_EXISTS));
  g_autofree char *number = fb_test_read (pid_file);
  int pid = (int)g_ascii_strtoll (number, NULL, 10);

  g_usleep (G_USEC_PER_SEC / 2);
  g_assert_true (is_alive (pid));
  if (!via)
    kill (pid, SIGSTOP);
  g_subprocess_force_exit (parent);
  WAIT_UNTIL (!is_alive (pid));
}

void
add_fault_tests (void)
{
  static const char *const bans[][2] = { { "crash-in-trial", "crashed" },
                                         { "fault-in-trial", "illegal memory access" },
                                         { "spin-in-trial", "hung" } };
  static const char *const hopeless[][2] = { { "crash", "crashed" },
                                             { "sleep", "hung" },
                                             { "hoard-in-trial", "out of memory" } };

  for (guint i = 0; i < G_N_ELEMENTS (bans); i++) {
    g_autofree char *ban = g_strconcat ("/faults/ban/", bans[i][0], NULL);
    g_autofree char *give_up = g_strconcat ("/faults/give-up/", hopeless[i][0], NULL);
    g_test_add_data_func (ban, bans[i], test_ban);
    g_test_add_data_func (give_up, hopeless[i], test_hopeless_run);
  }
  g_test_add_func ("/faults/outside-kills", test_outside_kills_ban_nothing);
  g_test_add_func ("/faults/unheeded-cancel", test_unheeded_cancel);
  g_test_add_func ("/faults/stopped", test_stopped_worker);
  g_test_add_func ("/faults/stray-output", test_stray_output);
  g_test_add_func ("/faults/nonsense", test_nonsense);
  g_test_add_func ("/faults/lying-answers", test_lying_answers);
  g_test_add_func ("/faults/retry", test_failure_and_retry);
  g_test_add_data_func ("/faults/orphan/local", NULL, test_worker_ends_with_parent);
  g_test_add_data_func ("/faults/orphan/via", "env", test_worker_ends_with_parent);
}
