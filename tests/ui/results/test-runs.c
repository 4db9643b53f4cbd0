#include "results/results.h"

#include <signal.h>

void
check_killed_worker (FbWindow *window, const char *dim, gint64 value)
{
  FbRunner *runner = fb_window_get_runner (window);
  FbClient *client = fb_runner_get_client (runner);
  int pid = fb_client_get_pid (client);

  /* Stopped first, so that the run is sure to be in flight. */
  g_assert_cmpint (pid, >, 0);
  kill (pid, SIGSTOP);
  set_dim (window, dim, value);
  FB_UI_WAIT (fb_client_is_running (client));
  fb_ui_settle ();
  g_assert_true (gtk_widget_has_css_class (fb_ui_await (window, "run-summary"), "stale"));
  kill (pid, SIGKILL);
  g_assert_true (fb_json_get_bool (fb_ui_await_report (window), "ok", FALSE));
  g_assert_cmpint (fb_client_get_pid (client), !=, pid);
  g_assert_false (gtk_widget_has_css_class (fb_ui_await (window, "run-summary"), "stale"));
}

static void
test_killed_worker (void)
{
  use_device ("cpu", NULL);

  FbWindow *window = fb_ui_open (COUNTING);
  fb_ui_await_report (window);
  check_killed_worker (window, "M", 10);
  await_text (window, "Max", "36");
}

static gboolean
draw_slowly (GtkWidget *widget, GdkFrameClock *clock, gpointer data)
{
  g_usleep (40000);
  return G_SOURCE_CONTINUE;
}

/* As with software GL and a spinner: the next frame is always due. */
static void
test_slow_renderer (void)
{
  use_device ("cpu", NULL);

  FbWindow *window = fb_ui_open (COUNTING);
  fb_ui_await_report (window);
  guint tick = gtk_widget_add_tick_callback (GTK_WIDGET (window), draw_slowly, NULL, NULL);
  fb_ui_settle ();
  set_dim (window, "M", 10);
  await_text (window, "Max", "36");
  gtk_widget_remove_tick_callback (GTK_WIDGET (window), tick);
}

static void
do_something (FbWindow *window, GRand *rand)
{
  static const char *const pages[] = { "tensor", "tensor", "timings", "sweep" };
  static const char *const actions[][2] = {
    { "tensor.against", "reference" },
    { "tensor.against", "pinned" },
    { "run.device", "cpu" },
    { "run.engines", "fastest" },
  };
  FbRunner *runner = fb_window_get_runner (window);
  FbGraph *graph = fb_ui_graph (window);
  GPtrArray *nodes = fb_graph_get_nodes (graph);
  FbNode *node = nodes->len ? nodes->pdata[g_rand_int (rand) % nodes->len] : NULL;
  GtkWidget *map = fb_ui_find (window, "heat-map");
  guint choice = g_rand_int (rand) % 9, pick = g_rand_int (rand) % 4;
  g_autofree char *id = g_strdup_printf ("n%u", g_rand_int (rand));

  if (!node || choice < 2)
    fb_graph_undo (graph);
  else if (choice == 2)
    set_dim (window, "M", g_rand_int_range (rand, 0, 40));
  else if (choice == 3 && pick == 0)
    fb_graph_remove (graph, &node, 1, TRUE);
  else if (choice == 3)
    fb_graph_rename (graph, node, id, NULL);
  else if (choice == 4)
    fb_runner_probe (runner, node->id, NULL);
  else if (choice == 5)
    g_signal_emit_by_name (runner, "show-page", pages[pick]);
  else if (choice == 6)
    fb_runner_select_group (runner, (int)pick - 1);
  else if (map)
    gtk_widget_activate_action (map, actions[pick][0], "s", actions[pick][1]);
}

/* Answers arrive while what they are about is renamed, removed or moved to another worker. */
static void
test_hurried_user (void)
{
  use_device ("cpu", NULL);

  FbWindow *window = fb_ui_open (COUNTING);
  g_autoptr (GRand) rand = g_rand_new_with_seed (7);

  for (int i = 0; i < 400; i++) {
    do_something (window, rand);
    if (g_rand_boolean (rand))
      fb_ui_settle ();
    else
      g_main_context_iteration (NULL, FALSE);
  }
  while (fb_graph_undo (fb_ui_graph (window)))
    continue;
  set_dim (window, "M", 50);
  fb_runner_probe (fb_window_get_runner (window), "y", NULL);
  await_text (window, "Max", "196");
}

static void
test_no_device (void)
{
  use_device ("cuda:99", NULL);

  FbWindow *window = fb_ui_open (COUNTING);
  fb_ui_await (window, "Try Again");
  picture (window, "no-device");
  fb_ui_press ("device");
  fb_ui_press ("CPU");
  await_text (window, "Max", "28");
  g_assert_null (fb_ui_find (window, "Try Again"));
}

static void
test_hosts (void)
{
  use_device ("cpu", NULL);

  g_autofree char *programs = fb_test_built ("app");
  g_autofree char *path = g_strconcat (programs, ":", g_getenv ("PATH"), NULL);
  FbWindow *window = fb_ui_open (COUNTING);

  g_setenv ("PATH", path, TRUE);
  /* Until then the button changes its width, and the menu gains the profiles. */
  await_text (window, "Max", "28");
  fb_ui_press ("device");
  fb_ui_press ("Remote Hosts…");
  FB_UI_WAIT (fb_ui_top () != GTK_WINDOW (window));
  fb_ui_type ("env");
  fb_ui_keys ("Tab");
  fb_ui_type ("a_<box>");
  fb_ui_press ("Add and Connect");
  fb_ui_await_part (window, " on a_<box>");
  fb_ui_await_report (window);
  await_text (window, "Max", "28");

  fb_ui_press ("device");
  fb_ui_await (window, "a_<box>");
  fb_ui_press ("Remote Hosts…");
  FB_UI_WAIT (fb_ui_top () != GTK_WINDOW (window));
  picture (fb_ui_top (), "hosts");
  fb_ui_press ("Remove Host");
  g_assert_null (fb_ui_find (fb_ui_top (), "Saved Hosts"));
}

void
start_sweep (const char *values)
{
  fb_ui_press ("Sweep");
  fb_ui_press ("Values of M");
  fb_ui_keys ("ctrl+a");
  fb_ui_type (values);
  fb_ui_keys ("Return");
}

GStrv
save_sweep (FbWindow *window)
{
  g_autofree char *path = fb_ui_path ("sweep.csv");

  fb_ui_press ("Save CSV…");
  fb_ui_choose_path (path);
  FB_UI_WAIT (g_file_test (path, G_FILE_TEST_EXISTS));

  g_autofree char *csv = fb_test_read (path);
  unlink (path);
  return g_strsplit (g_strchomp (csv), "\n", -1);
}

static void
test_sweep (void)
{
  use_device ("cpu", NULL);

  FbWindow *window = fb_ui_open (COUNTING);

  start_sweep ("many");
  fb_assert_contains (text_of (window, "sweep-status"), "many");

  /* No tensor has an extent of 0. */
  start_sweep ("4, 0, 16");
  fb_ui_await (window, "Start Sweep");
  picture (window, "sweep-gap");

  g_auto (GStrv) lines = save_sweep (window);
  g_assert_cmpuint (g_strv_length (lines), ==, 4);
  g_assert_true (g_str_has_prefix (lines[3], "16,"));

  set_dim (window, "N", 1);
  g_assert_cmpstr (gtk_editable_get_text (GTK_EDITABLE (fb_ui_await (window, "Values of M"))), ==,
                   "4, 0, 16");

  fb_ui_await_report (window);
  start_sweep ("1..20000+1");
  set_dim (window, "M", 10);
  g_assert_false (fb_runner_is_running (fb_window_get_runner (window)));
  fb_ui_press ("Cancel");
  fb_ui_await_report (window);
}

void
add_run_tests (void)
{
  fb_ui_add ("/runs/killed-worker", test_killed_worker);
  fb_ui_add ("/runs/slow-renderer", test_slow_renderer);
  fb_ui_add ("/runs/hurried-user", test_hurried_user);
  fb_ui_add ("/runs/no-device", test_no_device);
  fb_ui_add ("/runs/hosts", test_hosts);
  fb_ui_add ("/runs/sweep", test_sweep);
}
