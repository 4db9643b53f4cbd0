/* Drives the real window, in this process, on an X server of its own. Pointer and key events come
 * from xdotool through that server. Each call returns once they are handled and a frame is drawn;
 * for anything slower, such as a run, use FB_UI_WAIT. A helper that cannot do its job fails the
 * test. */
#pragma once

#include "canvas/canvas.h"
#include "support.h"
#include "window.h"

/* In place of g_test_init. Starts the server and the application, with a home of their own. After
 * compositor_start there is no X server, and nothing that needs xdotool works. */
void fb_ui_init (int *argc, char ***argv);
/* In place of g_test_add_func. Closes all windows after @test. */
void fb_ui_add (const char *path, GTestFunc test);
/* In place of g_test_run. */
int fb_ui_run (void);
/* For a program that is no test: the first and the last of those, without GLib's framework. */
void fb_ui_start (const char *screen);
void fb_ui_stop (void);
/* Also forgets their sizes and panels. */
void fb_ui_close_all (void);

/* The path of @name in a folder that lasts for the whole program. */
char *fb_ui_path (const char *name);

/* Runs the main loop until @condition holds, and fails after two minutes. */
#define FB_UI_WAIT(condition)                                                                      \
  for (gint64 since_ = g_get_monotonic_time (); !(condition);)                                     \
  fb_ui_iterate (since_, G_STRLOC ": " #condition)
void fb_ui_iterate (gint64 since, const char *what);
/* Handles the events that have been sent, and draws. */
void fb_ui_settle (void);

/* Writes a graph, as fb_test_graph_text takes it, to a file, and shows that in a new window. */
FbWindow *fb_ui_open (const char *format, ...) G_GNUC_PRINTF (1, 2);
/* Writes residual blocks of five nodes, without positions: one deep stack, or for 50 nodes five
 * short ones, which fill the view. Returns the path. */
char *fb_ui_write_model (int n_nodes);
/* The CPU time of the calling thread. */
double fb_ui_thread_ms (void);
/* Takes @document; NULL shows the gallery. A @width of 0 is the default size. */
FbWindow *fb_ui_show (FbDocument *document, int width, int height);
/* The newest window or dialog, which gets the keys. */
GtkWindow *fb_ui_top (void);
FbCanvas *fb_ui_canvas (FbWindow *window);
FbGraph *fb_ui_graph (FbWindow *window);
/* Presses Ctrl+S, and reads the file back. */
FbGraph *fb_ui_save (FbWindow *window);
/* Waits for a report of the graph as it now is. */
JsonObject *fb_ui_await_report (FbWindow *window);

/* The mapped widget under @root that has @name as its name, or else as a label's whole text. */
GtkWidget *fb_ui_find (gpointer root, const char *name);
/* The first mapped label whose text holds @part. Both give NULL if there is none. */
GtkWidget *fb_ui_find_text (gpointer root, const char *part);
/* The same two, once there is such a widget. Results arrive in several answers of the worker's, so
 * a test that needs a widget waits for it. */
GtkWidget *fb_ui_await (gpointer root, const char *name);
GtkWidget *fb_ui_await_part (gpointer root, const char *part);

/* A pixel of an X window. */
typedef struct {
  gulong window;
  int x, y;
} FbSpot;

FbSpot fb_ui_spot (gpointer widget, double x, double y);
FbSpot fb_ui_middle (gpointer widget);
/* A point of the graph, a node's title, and its ports. */
FbSpot fb_ui_point (FbWindow *window, double x, double y);
FbSpot fb_ui_node (FbWindow *window, const char *id);
FbSpot fb_ui_input (FbWindow *window, const char *id, const char *port);
FbSpot fb_ui_output (FbWindow *window, const char *id, const char *port);
/* The middle of the wire into that input. */
FbSpot fb_ui_wire (FbWindow *window, const char *id, const char *port);

/* Any commands of xdotool's, separated by spaces: "keydown shift", "click 4". */
void fb_ui_send (const char *format, ...) G_GNUC_PRINTF (1, 2);
/* "ctrl+z Return". */
void fb_ui_keys (const char *keys);
/* A newline at the end presses Return. */
void fb_ui_type (const char *text);
void fb_ui_move (FbSpot spot);
void fb_ui_click (FbSpot spot);
/* Waits for fb_ui_find to find @name in the top window, and clicks it. */
void fb_ui_press (const char *name);
void fb_ui_double_click (FbSpot spot);
/* Presses @button at @from and moves to @to. fb_ui_drag also lets go, of the first button. */
void fb_ui_hold (int button, FbSpot from, FbSpot to);
void fb_ui_drag (FbSpot from, FbSpot to);

/* Waits for a file dialog, and answers it. */
void fb_ui_choose_path (const char *path);

/* Writes a PNG of @widget as it is now. */
void fb_ui_screenshot (gpointer widget, const char *path);
