#pragma once

#include "canvas/canvas.h"

/* The whole graph in small, with the canvas's view marked. Pressing or dragging moves that view. */
#define FB_TYPE_MINIMAP (fb_minimap_get_type ())
G_DECLARE_FINAL_TYPE (FbMinimap, fb_minimap, FB, MINIMAP, GtkDrawingArea)

void fb_minimap_bind (FbMinimap *self, FbCanvas *canvas);
/* Follows the canvas. It hides while all of the graph is in view, or its action is off. */
void fb_minimap_update (FbMinimap *self);
