/* What a frame of the real window costs, and how long the editor takes to show a graph.
 *
 * Frames are the median CPU time of the main thread, with GTK's software renderer on an X server of
 * its own, once the graph has run. "canvas" ends when the canvas has drawn itself, and "frame" when
 * the renderer has finished too. */
#include "harness.h"

#include <math.h>
#include <stdio.h>

#define STEPS 24
#define STARTS 3

static int
ascending (const void *a, const void *b)
{
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double
median (double *values, int count)
{
  qsort (values, count, sizeof *values, ascending);
  return values[count / 2];
}

/* From the command to its window on the screen, as xdotool sees it. @busy gets the CPU time of its
 * main thread until then, which other work on the machine hardly changes. */
static double
time_start (const char *path, double *busy)
{
  g_autofree char *editor = fb_test_built ("app/fuseboard-editor");
  gint64 start = g_get_monotonic_time ();
  g_autoptr (GSubprocess) process =
    g_subprocess_new (G_SUBPROCESS_FLAGS_STDERR_SILENCE, NULL, editor, path, NULL);
  const char *argv[] = { "xdotool", "search", "--onlyvisible", "--name", "^model$", NULL };
  g_autofree char *counters =
    g_strdup_printf ("/proc/%s/schedstat", g_subprocess_get_identifier (process));
  g_autofree char *text = NULL;
  int status = 1;

  while (status) {
    g_usleep (10000);
    g_spawn_sync (NULL, (char **)argv, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL, NULL,
                  NULL, NULL, NULL, &status, NULL);
  }
  start = g_get_monotonic_time () - start;
  *busy =
    g_file_get_contents (counters, &text, NULL, NULL) ? g_ascii_strtod (text, NULL) / 1e6 : NAN;
  g_subprocess_force_exit (process);
  g_subprocess_wait (process, NULL, NULL);
  return start / 1e3;
}

typedef enum { PAN, ZOOM, DRAG } Motion;

/* Of the first frame after a step; later ones only sharpen the nodes. */
typedef struct {
  double began, canvas, frame;
} Cost;

static void
on_frame_begins (Cost *cost)
{
  cost->began = fb_ui_thread_ms ();
}

static void
on_canvas_painted (Cost *cost)
{
  if (cost->canvas == 0)
    cost->canvas = fb_ui_thread_ms () - cost->began;
}

static void
on_frame_ends (Cost *cost)
{
  if (cost->canvas > 0 && cost->frame == 0)
    cost->frame = fb_ui_thread_ms () - cost->began;
}

static void
measure (FbWindow *window, const char *id, Motion motion, double zoom)
{
  FbCanvas *canvas = fb_ui_canvas (window);
  GdkFrameClock *clock = gtk_widget_get_frame_clock (GTK_WIDGET (canvas));
  const FbNode *node = fb_graph_find (fb_ui_graph (window), id);
  FbPoint center = { node->x, node->y };
  double own[STEPS], whole[STEPS];
  Cost cost = { 0 };
  FbSpot spot;

  fb_canvas_set_view (canvas, center, zoom);
  for (int i = 0; i < 12; i++)
    fb_ui_settle ();
  spot = fb_ui_node (window, id);
  if (motion == DRAG)
    fb_ui_hold (1, spot, (FbSpot){ spot.window, spot.x + 15, spot.y });
  g_signal_connect_swapped (clock, "before-paint", G_CALLBACK (on_frame_begins), &cost);
  g_signal_connect_swapped (canvas, "painted", G_CALLBACK (on_canvas_painted), &cost);
  g_signal_connect_swapped (clock, "after-paint", G_CALLBACK (on_frame_ends), &cost);
  for (int i = 0; i < STEPS; i++) {
    cost = (Cost){ 0 };
    if (motion == DRAG)
      fb_ui_move ((FbSpot){ spot.window, spot.x + 18 + 3 * i, spot.y + i });
    else if (motion == PAN)
      fb_canvas_set_view (canvas, (FbPoint){ center.x + (i + 1) * 8 / zoom, center.y }, zoom);
    else
      fb_canvas_set_view (canvas, center, zoom * pow (1.004, i + 1));
    FB_UI_WAIT (cost.frame > 0);
    own[i] = cost.canvas;
    whole[i] = cost.frame;
  }
  g_signal_handlers_disconnect_by_data (clock, &cost);
  g_signal_handlers_disconnect_by_data (canvas, &cost);
  if (motion == DRAG)
    fb_ui_send ("key Escape mouseup 1 key Escape");
  printf ("  %6.1f %6.1f", median (own, STEPS), median (whole, STEPS));
}

static double
time_edit (FbWindow *window, const char *id)
{
  FbGraph *graph = fb_ui_graph (window);
  double times[STEPS];

  for (int i = 0; i < STEPS; i++) {
    double start = fb_ui_thread_ms ();

    fb_graph_set_attr (graph, fb_graph_find (graph, id), "dtype",
                       i % 2 ? NULL : fb_json_string ("bf16"));
    times[i] = fb_ui_thread_ms () - start;
  }
  return median (times, STEPS);
}

static void
set_live (FbWindow *window, gboolean live)
{
  g_action_group_change_action_state (fb_runner_get_actions (fb_window_get_runner (window)), "live",
                                      g_variant_new_boolean (live));
}

static void
bench (int n_nodes)
{
  g_autofree char *path = fb_ui_write_model (n_nodes),
                  *id = g_strdup_printf ("act%d", n_nodes / 10);
  g_autoptr (GFile) file = g_file_new_for_path (path);
  double starts[STARTS], busy[STARTS], zooms[] = { 1, 0.45, 0.25, 0.12, 0 },
                                       opening = fb_ui_thread_ms ();
  FbDocument *document = fb_document_open (file, NULL);
  FbWindow *window;

  opening = fb_ui_thread_ms () - opening;
  for (int i = 0; i < STARTS; i++)
    starts[i] = time_start (path, &busy[i]);
  printf ("\n%d nodes: read and laid out in %.0f ms; window shown after %.0f ms (%.0f ms of CPU)\n",
          n_nodes, opening, median (starts, STARTS), median (busy, STARTS));
  window = fb_ui_show (document, 0, 0);

  fb_ui_await_report (window);
  set_live (window, FALSE);
  fb_ui_keys ("Home");
  zooms[G_N_ELEMENTS (zooms) - 1] = fb_canvas_get_view (fb_ui_canvas (window))->zoom;
  printf ("%8s  %13s  %13s  %13s   (canvas and frame, ms)\n", "zoom", "pan", "zoom", "drag");
  for (guint i = n_nodes > 50 ? 0 : G_N_ELEMENTS (zooms) - 1; i < G_N_ELEMENTS (zooms); i++) {
    printf ("%7.1f%%", 100 * zooms[i]);
    for (Motion motion = PAN; motion <= DRAG; motion++)
      measure (window, id, motion, zooms[i]);
    printf ("\n");
  }
  printf ("an edit, inferred and taken in by the window: %.2f ms\n", time_edit (window, id));
  set_live (window, TRUE);
  fb_ui_close_all ();
}

/* The arguments are node counts. */
int
main (int argc, char **argv)
{
  static const char *const usual[] = { "50", "5000", "50000", NULL };

  setvbuf (stdout, NULL, _IOLBF, 0);
  fb_ui_start ("1500x940x24");
  for (const char *const *count = argc > 1 ? (const char *const *)argv + 1 : usual; *count; count++)
    bench (CLAMP (strtol (*count, NULL, 10), 50, FB_MAX_NODES));
  fb_ui_stop ();
  return 0;
}
