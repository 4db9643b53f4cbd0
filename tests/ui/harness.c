#include "harness.h"

#include "application.h"

#include <glib/gstdio.h>
#include <sys/prctl.h>
#include <time.h>

#define PATIENCE_US (120 * G_USEC_PER_SEC)
#define FOLDER_VARIABLE "FUSEBOARD_UI_TEST_FOLDER"

static void
end_with_parent (gpointer data)
{
  prctl (PR_SET_PDEATHSIG, SIGTERM);
}

/* Without auto-repeat, which a busy machine would set off between a press and its release. */
static void
start_server (const char *screen)
{
  const char *argv[] = { "Xvfb", "-displayfd", "1",        "-screen",    "0",   screen, "-nolisten",
                         "tcp",  "-r",         "-noreset", "-extension", "GLX", NULL };
  g_autoptr (GError) error = NULL;
  char display[16] = ":";
  int out;

  g_spawn_async_with_pipes (NULL, (char **)argv, NULL,
                            G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD
                              | G_SPAWN_STDERR_TO_DEV_NULL,
                            end_with_parent, NULL, NULL, NULL, &out, NULL, &error);
  g_assert_no_error (error);
  for (gsize i = 1; display[i - 1] != '\n'; i++)
    g_assert_true (i + 1 < sizeof display && read (out, display + i, 1) == 1);
  g_setenv ("DISPLAY", g_strchomp (display), TRUE);
}

char *
fb_ui_path (const char *name)
{
  return g_build_filename (g_getenv (FOLDER_VARIABLE), name, NULL);
}

static void
isolate (void)
{
  static const char *const homes[] = { "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME",
                                       "XDG_CACHE_HOME" };
  static const char *const settings[][2] = {
    { "GDK_BACKEND", "x11" },
    { "GSK_RENDERER", "cairo" },
    { "GDK_DEBUG", "gl-disable" },
    { "GSETTINGS_BACKEND", "memory" },
    { "GTK_A11Y", "test" },
    { "GIO_USE_VFS", "local" },
    { "GTK_IM_MODULE", "gtk-im-context-simple" },
    { "ADW_DISABLE_PORTAL", "1" },
    { "DBUS_SESSION_BUS_ADDRESS", "disabled:" },
  };
  g_autofree char *folder = g_dir_make_tmp ("fuseboard-ui-XXXXXX", NULL);
  g_autofree char *worker = fb_test_built ("app/fuseboard-worker");

  g_setenv (FOLDER_VARIABLE, folder, TRUE);
  g_setenv ("FUSEBOARD_WORKER", worker, FALSE);
  for (guint i = 0; i < G_N_ELEMENTS (homes); i++) {
    g_autofree char *path = fb_ui_path (homes[i]);

    g_mkdir_with_parents (path, 0700);
    g_setenv (homes[i], path, TRUE);
  }
  for (guint i = 0; i < G_N_ELEMENTS (settings); i++)
    g_setenv (settings[i][0], settings[i][1], TRUE);
}

void
fb_ui_start (const char *screen)
{
  g_autoptr (GError) error = NULL;

  isolate ();
  if (g_getenv ("WAYLAND_SOCKET")) {
    g_setenv ("GDK_BACKEND", "wayland", TRUE);
    g_setenv ("XDG_RUNTIME_DIR", g_getenv (FOLDER_VARIABLE), TRUE);
  } else {
    start_server (screen);
  }
  g_application_register (G_APPLICATION (fb_application_new ()), NULL, &error);
  g_assert_no_error (error);
  /* Whether a click is double or long must not depend on how busy the machine is. */
  g_object_set (gtk_settings_get_default (), "gtk-enable-animations", FALSE, "gtk-cursor-blink",
                FALSE, "gtk-double-click-time", 0, "gtk-long-press-time", 600000, NULL);
}

void
fb_ui_stop (void)
{
  const char *argv[] = { "rm", "-rf", g_getenv (FOLDER_VARIABLE), NULL };

  fb_ui_close_all ();
  g_spawn_sync (NULL, (char **)argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL, NULL, NULL);
}

void
fb_ui_init (int *argc, char ***argv)
{
  g_test_init (argc, argv, NULL);
  /* GTK warns of what a bare X server lacks, such as a session bus. */
  g_log_set_always_fatal (G_LOG_LEVEL_ERROR | G_LOG_LEVEL_CRITICAL);
  fb_ui_start ("1400x900x24");
}

void
fb_ui_close_all (void)
{
  g_autofree char *state =
    g_build_filename (g_get_user_config_dir (), "fuseboard", "window.ini", NULL);
  GtkWindow *window;

  while ((window = fb_ui_top ())) {
    gtk_window_set_transient_for (window, NULL);
    gtk_window_destroy (window);
  }
  g_unlink (state);
  fb_ui_settle ();
}

static void
run_test (gconstpointer test)
{
  ((GTestFunc)test) ();
  fb_ui_close_all ();
}

void
fb_ui_add (const char *path, GTestFunc test)
{
  g_test_add_data_func (path, test, run_test);
}

int
fb_ui_run (void)
{
  int status = g_test_run ();

  fb_ui_stop ();
  return status;
}

static gboolean
wake (gpointer data)
{
  return G_SOURCE_CONTINUE;
}

void
fb_ui_iterate (gint64 since, const char *what)
{
  guint timer = g_timeout_add (20, wake, NULL);

  if (g_get_monotonic_time () - since > PATIENCE_US)
    g_error ("Waited in vain for %s", what);
  g_main_context_iteration (NULL, TRUE);
  g_source_remove (timer);
}

GtkWindow *
fb_ui_top (void)
{
  GListModel *windows = gtk_window_get_toplevels ();

  for (guint i = g_list_model_get_n_items (windows); i-- > 0;) {
    g_autoptr (GtkWindow) window = g_list_model_get_item (windows, i);

    if (gtk_widget_get_visible (GTK_WIDGET (window)))
      return window;
  }
  return NULL;
}

/* Bounded, since a run in flight may never let the loop go quiet. */
static void
drain (void)
{
  gdk_display_sync (gdk_display_get_default ());
  for (int i = 0; i < 200 && g_main_context_iteration (NULL, FALSE); i++)
    continue;
  FB_UI_WAIT (!fb_ui_top () || gtk_widget_get_mapped (GTK_WIDGET (fb_ui_top ())));
}

static void
on_frame (gboolean *drawn)
{
  *drawn = TRUE;
}

void
fb_ui_settle (void)
{
  g_autoptr (GdkFrameClock) clock = NULL;
  GtkWindow *window;
  gboolean drawn = FALSE;

  drain ();
  if (!(window = fb_ui_top ()))
    return;
  clock = g_object_ref (gtk_widget_get_frame_clock (GTK_WIDGET (window)));
  g_signal_connect_swapped (clock, "after-paint", G_CALLBACK (on_frame), &drawn);
  gdk_frame_clock_request_phase (clock, GDK_FRAME_CLOCK_PHASE_AFTER_PAINT);
  FB_UI_WAIT (drawn || fb_ui_top () != window);
  g_signal_handlers_disconnect_by_data (clock, &drawn);
  drain ();
}

FbWindow *
fb_ui_show (FbDocument *document, int width, int height)
{
  FbWindow *window = fb_window_new (GTK_APPLICATION (g_application_get_default ()));

  if (width)
    gtk_window_set_default_size (GTK_WINDOW (window), width, height);
  if (document)
    fb_window_open_document (window, document);
  gtk_window_present (GTK_WINDOW (window));
  g_clear_object (&document);
  FB_UI_WAIT (gtk_widget_get_width (GTK_WIDGET (window)) > 0);
  fb_ui_settle ();
  return window;
}

FbWindow *
fb_ui_open (const char *format, ...)
{
  g_autofree char *path = fb_ui_path ("graph.fuse.json"), *given = NULL, *text = NULL;
  g_autoptr (GFile) file = g_file_new_for_path (path);
  g_autoptr (GError) error = NULL;
  FbDocument *document;
  va_list args;

  va_start (args, format);
  given = g_strdup_vprintf (format, args);
  va_end (args);
  text = fb_test_graph_text ("%s", given);
  g_assert_true (g_file_set_contents (path, text, -1, NULL));
  document = fb_document_open (file, &error);
  g_assert_no_error (error);
  return fb_ui_show (document, 0, 0);
}

char *
fb_ui_write_model (int n_nodes)
{
  g_autoptr (GString) nodes = g_string_new (NULL);
  g_autofree char *text = NULL;
  char *path = fb_ui_path ("model.fuse.json");

  for (int i = 0; i < n_nodes / 5; i++) {
    int source = n_nodes > 50 ? i - 1 : i % 2 ? i - 1 : -1;
    g_autofree char *x =
      source < 0 ? g_strdup_printf ("w%d", i) : g_strdup_printf ("sum%d", source);

    g_string_append_printf (nodes,
                            "%s{'id': 'w%d', 'op': 'input', 'attrs': {'shape': [8, 8]}},"
                            "{'id': 'norm%d', 'op': 'rms_norm', 'inputs': {'x': '%s'}},"
                            "{'id': 'mm%d', 'op': 'matmul', 'inputs': {'a': 'norm%d', 'b': 'w%d'}},"
                            "{'id': 'act%d', 'op': 'gelu', 'inputs': {'x': 'mm%d'}},"
                            "{'id': 'sum%d', 'op': 'add', 'inputs': {'a': 'act%d', 'b': '%s'}}",
                            i ? "," : "", i, i, x, i, i, i, i, i, i, i, x);
  }
  text = fb_test_graph_text ("%s", nodes->str);
  g_file_set_contents (path, text, -1, NULL);
  return path;
}

double
fb_ui_thread_ms (void)
{
  struct timespec now;

  clock_gettime (CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

FbCanvas *
fb_ui_canvas (FbWindow *window)
{
  return FB_CANVAS (fb_ui_find (window, "Graph"));
}

FbGraph *
fb_ui_graph (FbWindow *window)
{
  return fb_document_get_graph (fb_window_get_document (window));
}

FbGraph *
fb_ui_save (FbWindow *window)
{
  FbDocument *document = fb_window_get_document (window);
  g_autoptr (GError) error = NULL;
  FbGraph *graph;

  fb_ui_keys ("ctrl+s");
  FB_UI_WAIT (!fb_document_get_modified (document));
  graph = fb_graph_load (g_file_peek_path (fb_document_get_file (document)), &error);
  g_assert_no_error (error);
  return graph;
}

JsonObject *
fb_ui_await_report (FbWindow *window)
{
  FbRunner *runner = fb_window_get_runner (window);

  FB_UI_WAIT (fb_runner_get_report (runner) && !fb_runner_is_stale (runner)
              && !fb_runner_is_running (runner));
  fb_ui_settle ();
  return fb_runner_get_report (runner);
}

typedef enum { BY_NAME, BY_TEXT, BY_PART } Match;

static GtkWidget *
search (GtkWidget *widget, const char *text, Match match)
{
  const char *label = GTK_IS_LABEL (widget) ? gtk_label_get_text (GTK_LABEL (widget)) : "";
  GtkWidget *found = NULL;

  if (!gtk_widget_get_mapped (widget))
    return NULL;
  if (match == BY_PART
        ? strstr (label, text) != NULL
        : g_str_equal (match == BY_NAME ? gtk_widget_get_name (widget) : label, text))
    return widget;
  for (GtkWidget *child = gtk_widget_get_first_child (widget); child && !found;
       child = gtk_widget_get_next_sibling (child))
    found = search (child, text, match);
  return found;
}

GtkWidget *
fb_ui_find (gpointer root, const char *name)
{
  GtkWidget *found = search (root, name, BY_NAME);

  return found ? found : search (root, name, BY_TEXT);
}

GtkWidget *
fb_ui_find_text (gpointer root, const char *part)
{
  return search (root, part, BY_PART);
}

static GtkWidget *
await (GtkWidget *(*find) (gpointer, const char *), gpointer root, const char *text)
{
  for (gint64 since = g_get_monotonic_time (); !find (root, text);)
    fb_ui_iterate (since, text);
  return find (root, text);
}

GtkWidget *
fb_ui_await (gpointer root, const char *name)
{
  return await (fb_ui_find, root, name);
}

GtkWidget *
fb_ui_await_part (gpointer root, const char *part)
{
  return await (fb_ui_find_text, root, part);
}

void
fb_ui_screenshot (gpointer widget, const char *path)
{
  GtkNative *native = gtk_widget_get_native (widget);
  g_autoptr (GdkPaintable) paintable = gtk_widget_paintable_new (GTK_WIDGET (native));
  g_autoptr (GskRenderNode) node = NULL;
  g_autoptr (GdkTexture) texture = NULL;
  GtkSnapshot *snapshot = gtk_snapshot_new ();
  graphene_rect_t bounds, whole;

  /* The paintable has an image only from the next frame on. */
  gtk_widget_queue_draw (widget);
  fb_ui_settle ();
  g_assert_true (gtk_widget_compute_bounds (widget, GTK_WIDGET (native), &bounds));
  g_assert_true (gtk_widget_compute_bounds (GTK_WIDGET (native), GTK_WIDGET (native), &whole));
  gtk_snapshot_translate (snapshot, &whole.origin);
  gdk_paintable_snapshot (paintable, snapshot, whole.size.width, whole.size.height);
  node = gtk_snapshot_free_to_node (snapshot);
  if (widget == native)
    bounds =
      GRAPHENE_RECT_INIT (0, 0, gtk_widget_get_width (widget), gtk_widget_get_height (widget));
  texture = gsk_renderer_render_texture (gtk_native_get_renderer (native), node, &bounds);
  g_assert_true (gdk_texture_save_to_png (texture, path));
}
