#pragma once

#include "document/document.h"

#include <gtk/gtk.h>

/* The first page: a card for each example, which runs win.open-example. */
#define FB_TYPE_GALLERY (fb_gallery_get_type ())
G_DECLARE_FINAL_TYPE (FbGallery, fb_gallery, FB, GALLERY, GtkBox)

/* The examples' names, such as "first-graph", in the gallery's order. */
GStrv fb_example_list (void);
FbDocument *fb_example_open (const char *name, GError **error);
