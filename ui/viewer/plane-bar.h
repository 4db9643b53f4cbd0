/* The controls that choose a plane: its two axes, and a slider for each of the others.
 *
 * Its signal "changed" () says that the user has. */
#pragma once

#include "viewer/plane.h"

#include <gtk/gtk.h>

#define FB_TYPE_PLANE_BAR (fb_plane_bar_get_type ())
G_DECLARE_FINAL_TYPE (FbPlaneBar, fb_plane_bar, FB, PLANE_BAR, GtkBox)

/* Keeps the user's choices if the shape is the same. Otherwise it starts from the first slice, or
 * from the worst of all slices if that could hide a value that is not finite. */
void fb_plane_bar_set_tensor (FbPlaneBar *self, const FbType *type, const FbStats *stats);
/* The sliders of the other axes, which need a row of their own. The caller places it, once. */
GtkWidget *fb_plane_bar_get_sliders (FbPlaneBar *self);
const FbPlane *fb_plane_bar_get_plane (FbPlaneBar *self);
/* As fb_plane_locate. */
void fb_plane_bar_locate (FbPlaneBar *self, gint64 position, gint64 cell[2]);
