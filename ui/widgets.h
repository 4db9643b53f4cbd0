/* Small pieces that the editor's panels are made of. */
#pragma once

#include "ops/op.h"

#include <adwaita.h>

#define FB_APP_ID "app.fuseboard.Fuseboard"
#define FB_RESOURCE(path) "/app/fuseboard/Fuseboard/" path

/* Plain text at the start of its space, ellipsized. @css_class is NULL, or names between spaces. */
GtkWidget *fb_label_new (const char *text, const char *css_class);
/* The same, but wrapped. */
GtkWidget *fb_paragraph_new (const char *text, const char *css_class);
/* A flat button whose tooltip is also its accessible name. */
GtkWidget *fb_icon_button_new (const char *icon, const char *tooltip);
/* Buttons in two columns. Each command is a label and an action. */
GtkWidget *fb_command_grid_new (const char *const commands[][2], int count);
/* A dot in the colour that nodes of @op have. */
GtkWidget *fb_op_swatch_new (const FbOp *op);
/* The name that assistive technology reads. It is also the widget's own name, to be found by. */
void fb_widget_set_label (GtkWidget *widget, const char *label);
/* As gtk_widget_set_tooltip_text, which on X11 asks the server where the pointer is at each call.
 */
void fb_widget_set_tip (GtkWidget *widget, const char *text);
void fb_widget_set_class (GtkWidget *widget, const char *css_class, gboolean present);
/* Call before removing what is in @widget: GTK 4.8 stops all shortcuts if the focus goes with it.
 */
void fb_widget_yield_focus (GtkWidget *widget);
void fb_box_clear (GtkBox *box);
gboolean fb_style_is_dark (void);
