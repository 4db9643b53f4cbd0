#pragma once

#include <gtk/gtk.h>

/* The ops by category and the library's blocks, under a search field. Activating a row runs
 * canvas.add-op, and a row is dragged as a GtkStringObject that holds its FbOffer's key. */
#define FB_TYPE_PALETTE (fb_palette_get_type ())
G_DECLARE_FINAL_TYPE (FbPalette, fb_palette, FB, PALETTE, GtkBox)

/* Reads the library again. */
void fb_palette_reload (FbPalette *self);
