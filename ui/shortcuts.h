/* One table binds the keys, labels the menus with them and fills the shortcuts window. */
#pragma once

#include <gtk/gtk.h>

void fb_shortcuts_add_to_application (GtkApplication *application);
/* Call once it has its application. */
void fb_shortcuts_add_to_window (GtkWidget *window);
/* Those that are plain letters, or that a text field has its own use for. */
void fb_shortcuts_add_to_canvas (GtkWidget *canvas);
GtkWindow *fb_shortcuts_window_new (void);
/* The menu @id of menus.ui, with its items' keys. */
GMenuModel *fb_menu_new (const char *id);
