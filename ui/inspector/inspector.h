#pragma once

#include "document/document.h"

#include <gtk/gtk.h>

/* Edits what is selected, or else the graph itself, above the graph's dimensions. */
#define FB_TYPE_INSPECTOR (fb_inspector_get_type ())
G_DECLARE_FINAL_TYPE (FbInspector, fb_inspector, FB, INSPECTOR, GtkBox)

void fb_inspector_bind (FbInspector *self, FbDocument *document);
/* Focuses the id or title, or with @past_name the node's main attribute. */
void fb_inspector_focus (FbInspector *self, gboolean past_name);
void fb_inspector_focus_dimensions (FbInspector *self);
/* Under a name that is free, which it focuses. */
void fb_inspector_add_dimension (FbInspector *self);
