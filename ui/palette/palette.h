#pragma once

#include <gtk/gtk.h>

/* The list of ops, by category, under a search field. Activating a row runs canvas.add-op, and a
 * row is dragged as a GtkStringObject that holds the op's name. */
#define FB_TYPE_PALETTE (fb_palette_get_type ())
G_DECLARE_FINAL_TYPE (FbPalette, fb_palette, FB, PALETTE, GtkBox)
