#pragma once

#include "harness.h"
#include "run/control.h"
#include "viewer/heat-map.h"

/* y = relu (x), where x [4, M] counts up from -3. */
#define COUNTING                                                                                   \
  "{'fuseboard': 1, 'dims': {'M': 8}, 'nodes': ["                                                  \
  "{'id': 'x', 'op': 'input', 'attrs': {'shape': [4, 'M'], 'fill': {'kind': 'range', 'start': "    \
  "-3}}},"                                                                                         \
  "{'id': 'act', 'op': 'relu', 'inputs': {'x': 'x'}},"                                             \
  "{'id': 'y', 'op': 'output', 'inputs': {'x': 'act'}}]}"

/* The windows that open next use @device, in the test's @worker or with NULL the real one. */
void use_device (const char *device, const char *worker);
void set_dim (FbWindow *window, const char *name, gint64 value);
/* The text of the label with that name; "" if none shows. */
const char *text_of (FbWindow *window, const char *name);
#define await_text(window, name, text) FB_UI_WAIT (g_str_equal (text_of (window, name), text))
/* Waits for the widget, scrolls it into view and clicks it. */
void reach (FbWindow *window, const char *name);
/* Waits until the heat map with that name shows current values. */
FbHeatMap *await_map (FbWindow *window, const char *name);
/* Waits until a cell is outlined, and its tooltip starts with @start. */
void await_marked (FbWindow *window, const char *start);
gboolean map_shows_nan (FbHeatMap *map);
/* Saves, closes, and opens the file again. */
FbWindow *reopen (FbWindow *window);
/* Writes NAME.png into the folder $FUSEBOARD_TEST_PICTURES, if that is set. */
void picture (gpointer window, const char *name);

/* Skips the test, and returns TRUE, if the window's device could not be had. */
gboolean skip_without_device (FbWindow *window);

/* Steps that the GPU's tests repeat. */
void check_refusals (const char *device);
void check_killed_worker (FbWindow *window, const char *dim, gint64 value);
/* Over the dimension M. */
void start_sweep (const char *values);
/* The lines of the CSV. */
GStrv save_sweep (FbWindow *window);

void add_tensor_tests (void);
void add_timings_tests (void);
void add_analysis_tests (void);
void add_quantize_tests (void);
void add_gradient_tests (void);
void add_tutorial_tests (void);
void add_run_tests (void);
void add_gpu_tests (void);
