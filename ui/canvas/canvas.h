#pragma once

#include "canvas/picker.h"
#include "draw/paint.h"
#include "run/runner.h"

/* The graph, and every gesture on it. It emits "painted" after each frame, and "library-changed"
 * when it has added a block to the library. */
#define FB_TYPE_CANVAS (fb_canvas_get_type ())
G_DECLARE_FINAL_TYPE (FbCanvas, fb_canvas, FB, CANVAS, GtkWidget)

/* Call once, before it is shown. @picker must lie over it, in the same overlay. */
void fb_canvas_bind (FbCanvas *self, FbRunner *runner, FbPicker *picker);
/* For the window to insert under the prefix "canvas". */
GActionGroup *fb_canvas_get_actions (FbCanvas *self);

const FbView *fb_canvas_get_view (FbCanvas *self);
void fb_canvas_set_view (FbCanvas *self, FbPoint center, double zoom);
/* What it showed last, and the scene. */
const FbPainter *fb_canvas_get_painter (FbCanvas *self);
/* Grows whenever a figure or a wire has changed. */
guint fb_canvas_get_revision (FbCanvas *self);
