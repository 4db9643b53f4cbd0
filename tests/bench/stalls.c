/* The longest that the window leaves input unanswered while it opens, runs, backs up, saves,
 * reloads and closes a large graph: the longest turn of the main loop, frames included. */
#include "harness.h"

#include <stdio.h>

/* Long enough for a draft to be written, and for what a step leaves to be done later. */
#define AFTERMATH_US (2 * G_USEC_PER_SEC)

/* A source that is never ready, and so sees each wait of the loop begin and end. */
typedef struct {
  GSource source;
  double woke_cpu, woke_wall;
  double longest_cpu, longest_wall;
} Meter;

static gboolean
before_wait (GSource *source, int *timeout)
{
  Meter *meter = (Meter *)source;

  meter->longest_cpu = MAX (meter->longest_cpu, fb_ui_thread_ms () - meter->woke_cpu);
  meter->longest_wall = MAX (meter->longest_wall, g_get_monotonic_time () / 1e3 - meter->woke_wall);
  return FALSE;
}

static gboolean
after_wait (GSource *source)
{
  Meter *meter = (Meter *)source;

  meter->woke_cpu = fb_ui_thread_ms ();
  meter->woke_wall = g_get_monotonic_time () / 1e3;
  return FALSE;
}

static void
restart (Meter *meter)
{
  meter->longest_cpu = meter->longest_wall = 0;
  after_wait (&meter->source);
}

static void
report (Meter *meter, const char *step)
{
  gint64 end = g_get_monotonic_time () + AFTERMATH_US;

  FB_UI_WAIT (g_get_monotonic_time () > end);
  printf ("  %-22s %6.0f %6.0f\n", step, meter->longest_cpu, meter->longest_wall);
  restart (meter);
}

static void
set_dtype (FbWindow *window, const char *dtype)
{
  FbGraph *graph = fb_ui_graph (window);

  fb_graph_set_attr (graph, fb_graph_find (graph, "act1"), "dtype", fb_json_string (dtype));
}

static void
bench (Meter *meter, int n_nodes)
{
  g_autofree char *path = fb_ui_write_model (n_nodes), *text = NULL;
  g_autoptr (GFile) file = g_file_new_for_path (path);
  FbWindow *window = fb_ui_show (NULL, 0, 0);
  GtkWidget *widget = GTK_WIDGET (window);

  g_file_get_contents (path, &text, NULL, NULL);
  printf ("\n%d nodes: the longest stall in ms, of CPU and by the clock\n", n_nodes);
  restart (meter);
  fb_window_open_file (window, file);
  FB_UI_WAIT (fb_window_get_document (window));
  fb_ui_await_report (window);
  report (meter, "open and run");

  set_dtype (window, "bf16");
  fb_ui_await_report (window);
  report (meter, "edit, draft and run");

  gtk_widget_activate_action (widget, "panels.page", "s", "timings");
  report (meter, "show the timings");

  gtk_widget_activate_action (widget, "run.live", NULL);
  restart (meter);
  set_dtype (window, "f16");
  report (meter, "edit and draft");

  gtk_widget_activate_action (widget, "win.save", NULL);
  FB_UI_WAIT (!fb_document_get_modified (fb_window_get_document (window)));
  report (meter, "save");

  g_file_set_contents (path, text, -1, NULL);
  restart (meter);
  FB_UI_WAIT (!fb_node_get_attr (fb_graph_find (fb_ui_graph (window), "act1"), "dtype"));
  report (meter, "reload");

  gtk_widget_activate_action (widget, "run.live", NULL);
  restart (meter);
  fb_ui_close_all ();
  report (meter, "close");
}

/* The arguments are node counts. */
int
main (int argc, char **argv)
{
  static const char *const usual[] = { "5000", "50000", NULL };
  GSourceFuncs functions = { .prepare = before_wait, .check = after_wait };
  g_autoptr (GSource) meter = g_source_new (&functions, sizeof (Meter));

  setvbuf (stdout, NULL, _IOLBF, 0);
  fb_ui_start ("1500x940x24");
  g_source_set_priority (meter, G_MININT);
  g_source_attach (meter, NULL);
  for (const char *const *count = argc > 1 ? (const char *const *)argv + 1 : usual; *count; count++)
    bench ((Meter *)meter, CLAMP (strtol (*count, NULL, 10), 50, FB_MAX_NODES));
  g_source_destroy (meter);
  fb_ui_stop ();
  return 0;
}
