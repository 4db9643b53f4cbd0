/* waiting DEVICE ENGINES [[--interrupt] GRAPH]...
 *
 * Sends the graphs to one worker in turn, as the editor does after each edit. Prints a line for
 * each: the milliseconds until the first report with outputs, the first with a time too, and the
 * tuned one. With --interrupt, the next graph is sent 100 ms into this one's tuning. */

#include "base/json.h"
#include "worker/client/client.h"

typedef struct {
  gint64 numbers, first, last;
} Arrivals;

static void
on_report (FbClient *client, JsonObject *report, gboolean final, Arrivals *arrivals)
{
  gint64 now = g_get_monotonic_time ();

  if (!arrivals->numbers && fb_json_get (report, "outputs"))
    arrivals->numbers = now;
  if (!arrivals->first && fb_json_get (report, "outputs") && fb_json_get (report, "time_us"))
    arrivals->first = now;
  if (final)
    arrivals->last = now;
}

static gboolean
time_run (FbClient *client, FbJob job, const char *path, gboolean interrupt, GError **error)
{
  g_autofree char *text = NULL, *folder = g_path_get_dirname (path);
  Arrivals arrivals = { 0 };

  if (!g_file_get_contents (path, &text, NULL, error))
    return FALSE;
  job.graph = text;
  job.folder = folder;

  gulong handler = g_signal_connect (client, "report", G_CALLBACK (on_report), &arrivals);
  gint64 start = g_get_monotonic_time ();
  fb_client_run (client, &job);
  while (!arrivals.last && !(interrupt && arrivals.first))
    g_main_context_iteration (NULL, TRUE);
  if (!arrivals.last) {
    g_usleep (100000);
    arrivals.last = g_get_monotonic_time ();
  }
  g_signal_handler_disconnect (client, handler);

  if (fb_client_get_error (client)) {
    g_propagate_prefixed_error (error, g_error_copy (fb_client_get_error (client)), "%s: ", path);
    return FALSE;
  }
  g_print ("%.1f %.1f %.1f\n", (arrivals.numbers - start) / 1e3, (arrivals.first - start) / 1e3,
           (arrivals.last - start) / 1e3);
  return TRUE;
}

int
main (int argc, char **argv)
{
  FbJob job = { .effort = FB_EFFORT_TUNED, .live = TRUE };

  if (argc < 4 || !fb_engines_parse (argv[2], &job.engines)) {
    g_printerr ("Usage: waiting DEVICE ENGINES [[--interrupt] GRAPH]...\n");
    return 2;
  }

  g_autoptr (FbClient) client = fb_client_new (argv[1], NULL);
  for (int i = 3; i < argc; i++) {
    g_autoptr (GError) error = NULL;
    gboolean interrupt = i + 1 < argc && g_str_equal (argv[i], "--interrupt");

    i += interrupt;
    if (!time_run (client, job, argv[i], interrupt, &error)) {
      g_printerr ("%s\n", error->message);
      return 1;
    }
  }
  return 0;
}
