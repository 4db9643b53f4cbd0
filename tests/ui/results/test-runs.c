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
  g_assert_true (gtk_widget_has_css_class (fb_ui_find (window, "run-summary"), "stale"));
  kill (pid, SIGKILL);
  g_assert_true (fb_json_get_bool (fb_ui_await_report (window), "ok", FALSE));
  g_assert_cmpint (fb_client_get_pid (client), !=, pid);
  g_assert_false (gtk_widget_has_css_class (fb_ui_find (window, "run-summary"), "stale"));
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

static void
test_no_device (void)
{
  use_device ("cuda:99", NULL);

  FbWindow *window = fb_ui_open (COUNTING);
  FB_UI_WAIT (fb_ui_find (window, "Try Again"));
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
  fb_ui_press ("device");
  fb_ui_press ("Remote Hosts…");
  FB_UI_WAIT (fb_ui_top () != GTK_WINDOW (window));
  fb_ui_type ("env");
  fb_ui_keys ("Tab");
  fb_ui_type ("a_<box>");
  fb_ui_press ("Add and Connect");
  FB_UI_WAIT (fb_ui_find_text (window, " on a_<box>"));
  await_text (window, "Max", "28");

  fb_ui_press ("device");
  g_assert_nonnull (fb_ui_find (window, "a_<box>"));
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
  FB_UI_WAIT (fb_ui_find (window, "Start Sweep"));
  picture (window, "sweep-gap");

  g_auto (GStrv) lines = save_sweep (window);
  g_assert_cmpuint (g_strv_length (lines), ==, 4);
  g_assert_true (g_str_has_prefix (lines[3], "16,"));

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
  fb_ui_add ("/runs/no-device", test_no_device);
  fb_ui_add ("/runs/hosts", test_hosts);
  fb_ui_add ("/runs/sweep", test_sweep);
}
