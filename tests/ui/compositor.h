/* As much of a Wayland compositor as GTK needs, on a thread of this process. It shows nothing. It
 * is here because neither Xvfb nor a headless Weston can send what a touchpad or a touchscreen
 * does.
 *
 * Points are those of the newest window's surface. Events reach GTK by fb_ui_settle. */
#pragma once

#include "draw/rect.h"

typedef struct _Compositor Compositor;

/* Sets WAYLAND_SOCKET. It lasts as long as the process. */
Compositor *compositor_start (void);

void compositor_move (Compositor *self, FbPoint at);
void compositor_hold_control (Compositor *self, gboolean held);
/* Presses and lets go of one of the KEY_ codes of Linux. */
void compositor_type (Compositor *self, int key);

/* On a touchpad. */
void compositor_scroll (Compositor *self, double dx, double dy);
void compositor_begin_pinch (Compositor *self);
/* @scale counts from the beginning, and @travel from the last call. */
void compositor_pinch (Compositor *self, double scale, FbPoint travel);
void compositor_end_pinch (Compositor *self);

/* On a touchscreen. */
void compositor_press (Compositor *self, int finger, FbPoint at);
void compositor_slide (Compositor *self, int finger, FbPoint at);
void compositor_lift (Compositor *self, int finger);
